//! Forward-backward over some chains.
//!
//! The passes work in place on scaled weights, and know no edge cases: they give up if underflow may have changed a sum.

use std::ops::Range;
use std::sync::Arc;

use rayon::prelude::*;

use super::weigh::{Emissions, Tables};
use super::{Chains, SPAN, Stretch, cut, fold};
use crate::infer::discrete::tree::Link;
use crate::infer::discrete::weights::{add_strided, pick};
use crate::numeric::random::Rng;
use crate::numeric::simd::vectorize;
use crate::numeric::transition::{FAINT, Transition, Way};
use crate::numeric::vector::{axpy, sum};

#[derive(Clone)]
pub struct Passes {
    chains: Arc<Chains>,
    /// By variable: its filtered weights after `collect`, and its marginal after `distribute`.
    pub beliefs: Vec<f64>,
    /// By stretch and variable: the logarithm of what its weights were divided by. At the end of a chain, that of the
    /// chain's sum, which is all that a folded stretch keeps.
    shifts: Vec<Vec<f64>>,
    /// By stretch and link.
    matrices: Vec<Vec<Transition>>,
}

impl Chains {
    /// The log of the sum over one stretch.
    fn collect(
        &self,
        Stretch { variables, lengths, is_uniform, seam, .. }: &Stretch,
        tables: Tables,
        matrices: &[Transition],
        mut weights: &mut [f64],
        shifts: &mut Vec<f64>,
    ) -> Option<f64> {
        shifts.resize(if seam.is_some() { 1 } else { variables.len() }, 0.0);
        let (size, mut shifts) = (self.size(variables.start), &mut shifts[..]);
        if let (Some(seam), [matrix, transpose]) = (*seam, matrices) {
            let weigh = |block: Range<usize>, weights: &mut [f64]| {
                let mut shifts = vec![0.0; block.len()];
                let block = variables.start + block.start..variables.start + block.end;
                self.weigh(block, true, tables, weights, &mut shifts).map(|()| sum(&shifts))
            };
            shifts[0] = fold::filter([matrix, transpose], weights, (seam, size), &weigh)?;
            return Some(shifts[0]);
        }
        self.weigh(variables.clone(), *is_uniform, tables, weights, shifts)?;
        let ([matrix], true) = (matrices, is_uniform) else {
            return self.forwards(variables.clone(), matrices, weights, shifts);
        };
        let filter = |len: usize| {
            let shifts = cut(&mut shifts, len);
            shifts[len - 1] = sum(shifts) + matrix.filter(cut(&mut weights, len * size))?;
            Some(shifts[len - 1])
        };
        lengths.iter().map(filter).sum()
    }

    fn distribute(&self, stretch: &Stretch, matrices: &mut [Transition], mut beliefs: &mut [f64], is_counted: bool) {
        let (variables, size) = (stretch.variables.clone(), self.size(stretch.variables.start));
        match (matrices, stretch.seam) {
            ([matrix, transpose], Some(seam)) => fold::smooth([matrix, transpose], beliefs, (seam, size), is_counted),
            ([matrix], _) if stretch.is_uniform => {
                for len in stretch.lengths.iter().rev() {
                    let chain;
                    (beliefs, chain) = beliefs.split_at_mut(beliefs.len() - len * size);
                    matrix.smooth(chain, Way::Along, is_counted);
                }
            }
            (matrices, _) => self.backwards(variables, matrices, beliefs, is_counted),
        }
    }

    /// A step at a time, for a stretch that is not uniform.
    fn forwards(
        &self,
        variables: Range<usize>,
        matrices: &[Transition],
        mut weights: &mut [f64],
        shifts: &mut [f64],
    ) -> Option<f64> {
        let (mut carried, mut sums, mut total, mut chain) = (Vec::new(), Vec::new(), 0.0, 0.0);
        for (variable, shift) in variables.zip(shifts) {
            let own = cut(&mut weights, self.size(variable));
            chain += *shift;
            if let Some(matrix) = matrices.get(self.onward(variable)) {
                sums.resize(self.size(variable + 1), 0.0);
                let (scale, is_sound) = matrix.forwards((!carried.is_empty()).then_some(&carried), own, &mut sums);
                chain += is_sound.then_some(scale + matrix.peak)?;
                std::mem::swap(&mut carried, &mut sums);
                continue;
            }
            own.iter_mut().zip(carried.drain(..)).for_each(|(weight, sum)| *weight *= sum);
            let sum = Some(own.iter().sum::<f64>()).filter(|&sum| sum >= FAINT)?;
            own.iter_mut().for_each(|weight| *weight /= sum);
            *shift = std::mem::take(&mut chain) + sum.ln();
            total += *shift;
        }
        Some(total)
    }

    fn backwards(&self, variables: Range<usize>, matrices: &mut [Transition], beliefs: &mut [f64], is_counted: bool) {
        let (first, mut sums) = (self.firsts.at(variables.start), Vec::new());
        for variable in variables.rev() {
            let Some(matrix) = matrices.get_mut(self.onward(variable)) else { continue };
            let (own, next) = beliefs[self.firsts.at(variable) - first..].split_at_mut(self.size(variable));
            // Finding the sums again is quicker than fetching them from memory.
            sums.resize(self.size(variable + 1), 0.0);
            matrix.forwards(None, own, &mut sums);
            matrix.backwards(own, &sums, &next[..sums.len()], is_counted);
        }
    }
}

impl Passes {
    pub fn new(chains: Arc<Chains>) -> Self {
        let matrices = chains.stretches.iter().map(|stretch| vec![Transition::default(); stretch.links.len()]);
        Self {
            beliefs: Vec::new(),
            shifts: vec![Vec::new(); chains.stretches.len()],
            matrices: matrices.collect(),
            chains,
        }
    }

    /// The logarithm of the sum over all states, unless a weight on the way was too faint or an emission was NaN.
    pub fn collect(&mut self, logs: &[f64], emissions: Option<Emissions>) -> Option<f64> {
        let (chains, tables) = (self.chains.clone(), Tables { logs, emissions });
        if self.beliefs.is_empty() {
            self.beliefs = vec![0.0; chains.n_states()];
        }
        let totals: Vec<Option<f64>> = self
            .tasks()
            .map(|(stretch, matrices, weights, shifts)| {
                for (matrix, &link) in matrices.iter_mut().zip(&stretch.links) {
                    Link { offset: tables.place(link.offset), ..link }.load(matrix, logs);
                }
                chains.collect(stretch, tables, matrices, weights, shifts)
            })
            .collect();
        let constants: f64 = chains.constants.iter().map(|&offset| logs[tables.place(offset as usize)]).sum();
        Some(constants + totals.into_iter().sum::<Option<f64>>()?)
    }

    /// Finds the marginals, once after each `collect`. It adds `weight` times each cell's expected count to any `counts`.
    pub fn distribute(&mut self, counts: Option<&mut [f64]>, weight: f64) {
        let (chains, is_counted) = (self.chains.clone(), counts.is_some());
        self.tasks()
            .for_each(|(stretch, matrices, beliefs, _)| chains.distribute(stretch, matrices, beliefs, is_counted));
        let Some(counts) = counts else { return };
        chains.constants.iter().for_each(|&offset| counts[offset as usize] += weight);
        let links = chains.stretches.iter().flat_map(|stretch| &stretch.links);
        self.matrices.iter_mut().flatten().zip(links).for_each(|(matrix, link)| link.settle(matrix, counts, weight));
        let len = chains.len();
        // A second copy of the counts pays only if many variables share each cell.
        if chains.n_states() < SPAN.max(2 * counts.len()) {
            return self.count_alone(0..len, counts, weight);
        }
        let mut late = vec![0.0; counts.len()];
        rayon::join(
            || self.count_alone(0..len / 2, counts, weight),
            || self.count_alone(len / 2..len, &mut late, weight),
        );
        axpy(1.0, &late, counts);
    }

    fn count_alone(&self, variables: Range<usize>, counts: &mut [f64], weight: f64) {
        vectorize(
            #[inline(always)]
            || {
                for band in &self.chains.alone {
                    for (variable, offset) in band.each_among(variables.clone()) {
                        add_strided(weight, self.marginal(variable), &mut counts[offset..], band.slots[0].stride);
                    }
                }
            },
        );
    }

    #[inline(always)]
    pub fn marginal(&self, variable: usize) -> &[f64] {
        &self.beliefs[self.chains.states(variable..variable + 1)]
    }

    /// What the chain that ends in this variable adds to the result of `collect`.
    pub fn log_total(&self, root: usize) -> f64 {
        let place = self.chains.stretches.partition_point(|stretch| stretch.variables.end <= root);
        let shifts = &self.shifts[place];
        shifts[shifts.len() + root - self.chains.stretches[place].variables.end]
    }

    /// Straight after `collect`: a joint draw, outwards from where the filtering of each chain ended.
    pub fn choose(&self, mut rng: Option<&mut Rng>, states: &mut [u32]) {
        let (chains, mut weights) = (&self.chains, Vec::new());
        let mut draw = |variable: usize, neighbour: Option<(&Transition, usize)>| {
            self.marginal(variable).clone_into(&mut weights);
            if let Some((matrix, neighbour)) = neighbour {
                let other = states[neighbour] as usize;
                weights.iter_mut().enumerate().for_each(|(state, weight)| *weight *= matrix.get(state, other));
            }
            states[variable] = pick(&weights, rng.as_deref_mut());
        };
        for (stretch, matrices) in chains.stretches.iter().zip(&self.matrices).rev() {
            let mut end = stretch.variables.end;
            for len in stretch.lengths.iter().rev() {
                let start = end - len;
                let root = start + stretch.seam.unwrap_or(len - 1);
                draw(root, None);
                (start..root).rev().for_each(|at| draw(at, Some((&matrices[chains.onward(at)], at + 1))));
                (root + 1..end).for_each(|at| draw(at, Some((&matrices[1], at - 1))));
                end = start;
            }
        }
    }

    /// Each stretch with its own matrices, beliefs and shifts.
    fn tasks(&mut self) -> impl ParallelIterator<Item = (&Stretch, &mut [Transition], &mut [f64], &mut Vec<f64>)> {
        let (chains, mut beliefs) = (&*self.chains, &mut self.beliefs[..]);
        let tasks = chains.stretches.iter().zip(&mut self.matrices).zip(&mut self.shifts).map(
            |((stretch, matrices), shifts)| {
                let states = chains.states(stretch.variables.clone()).len();
                (stretch, &mut matrices[..], cut(&mut beliefs, states), shifts)
            },
        );
        Vec::from_iter(tasks).into_par_iter()
    }
}
