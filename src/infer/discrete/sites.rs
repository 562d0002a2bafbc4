//! Gibbs sampling of one variable at a time, for a graph that is too wide for a junction tree.

use std::sync::Arc;

use super::graph::FactorGraph;
use super::weights::{normalise, pick};
use crate::numeric::random::Rng;
use crate::structure::Lists;

/// What an impossible cell costs while a possible state is still being sought.
const PENALTY: f64 = -8.0;
const MOST_REPAIRS: usize = 2_000;

#[derive(Clone)]
pub struct Sites {
    /// By variable: its factors.
    around: Arc<Lists<u32>>,
    weights: Vec<f64>,
}

impl Sites {
    pub fn new(graph: &FactorGraph) -> Self {
        let pairs = graph
            .scopes
            .iter()
            .zip(0..)
            .flat_map(|(scope, factor)| scope.iter().map(move |&variable| (variable, factor)));
        Self { around: Arc::new(Lists::grouped(graph.sizes.len(), pairs)), weights: Vec::new() }
    }

    pub fn sweep(&mut self, graph: &FactorGraph, logs: &[f64], states: &mut [u32], rng: &mut Rng) {
        self.sweep_by(graph, |cell| logs[cell], states, rng);
    }

    /// Moves to states that are possible. False if it finds none.
    pub fn repair(&mut self, graph: &FactorGraph, logs: &[f64], states: &mut [u32], rng: &mut Rng) -> bool {
        (0..MOST_REPAIRS).any(|_| {
            let is_possible = (0..graph.len()).all(|factor| logs[graph.cell(factor, states)].is_finite());
            if !is_possible {
                self.sweep_by(graph, |cell| if logs[cell].is_finite() { 0.0 } else { PENALTY }, states, rng);
            }
            is_possible
        })
    }

    fn sweep_by(&mut self, graph: &FactorGraph, log: impl Fn(usize) -> f64, states: &mut [u32], rng: &mut Rng) {
        for variable in 0..states.len() {
            states[variable] = 0;
            self.weights.clear();
            self.weights.resize(graph.size(variable as u32), 0.0);
            for factor in self.around[variable].iter().map(|&factor| factor as usize) {
                let (first, stride) = (graph.cell(factor, states), graph.stride(factor, variable as u32));
                self.weights.iter_mut().enumerate().for_each(|(state, weight)| *weight += log(first + state * stride));
            }
            normalise(&mut self.weights);
            states[variable] = pick(&self.weights, Some(rng));
        }
    }
}
