//! The result of a run, element by element.

use std::sync::OnceLock;

use rustc_hash::FxHashMap;

use crate::posterior::{self, Moments, Summary};

/// The result of a run.
pub struct Posterior {
    found: posterior::Posterior,
    /// By name: a node, and the place of the element among those that it reports.
    places: OnceLock<FxHashMap<String, (usize, usize)>>,
}

/// What is known of one element, such as `w[3]`.
#[derive(Clone, Copy)]
pub struct Element<'p> {
    posterior: &'p posterior::Posterior,
    node: usize,
    place: usize,
}

impl Posterior {
    pub(super) fn new(found: posterior::Posterior) -> Self {
        Self { found, places: OnceLock::new() }
    }

    /// The element with this name, as `bn run` writes it: `mu`, `w[3]`, `A[sun,rain]`.
    pub fn get(&self, name: &str) -> Option<Element<'_>> {
        let places = self
            .places
            .get_or_init(|| self.elements().map(|element| (element.name(), (element.node, element.place))).collect());
        places.get(name).map(|&(node, place)| Element { posterior: &self.found, node, place })
    }

    /// Every element, node by node.
    pub fn elements(&self) -> impl Iterator<Item = Element<'_>> {
        let (posterior, nodes) = (&self.found, self.found.variables.iter().enumerate());
        nodes.flat_map(move |(node, variable)| {
            (0..variable.elements.len()).map(move |place| Element { posterior, node, place })
        })
    }

    /// The log probability of the data, where it is exact.
    pub fn log_evidence(&self) -> Option<f64> {
        self.found.log_evidence
    }

    /// Reasons to doubt the result, such as chains that have not converged.
    pub fn warnings(&self) -> &[String] {
        &self.found.warnings
    }
}

impl Element<'_> {
    /// Its node's name, and its labels in brackets.
    pub fn name(&self) -> String {
        self.posterior.variables[self.node].element_name(self.place)
    }

    /// The posterior mean, or the estimate. None for a label, and where the mean does not exist.
    pub fn mean(&self) -> Option<f64> {
        if let Summary::Estimate(estimate) = self.summary() { Some(estimate) } else { self.moments()?.mean }
    }

    /// The posterior standard deviation, if there is one.
    pub fn sd(&self) -> Option<f64> {
        self.moments()?.sd
    }

    /// The 5%, 50% and 95% quantiles. None for a label or an estimate.
    pub fn quantiles(&self) -> Option<[f64; 3]> {
        self.moments().map(|moments| moments.quantiles)
    }

    /// The probability of each label, for an element that takes labels or is binary.
    pub fn probabilities(&self) -> Option<Vec<(String, f64)>> {
        let Summary::Probs(probs) = self.summary() else { return None };
        Some(probs.iter().map(|(label, p)| (label.to_owned(), p)).collect())
    }

    /// R-hat, for a number that was sampled.
    pub fn rhat(&self) -> Option<f64> {
        if let Summary::Drawn { rhat, .. } = self.summary() { rhat } else { None }
    }

    /// The bulk effective sample size, for a number that was sampled.
    pub fn ess(&self) -> Option<f64> {
        if let Summary::Drawn { ess_bulk, .. } = self.summary() { ess_bulk } else { None }
    }

    /// The draws, chain after chain: those that a saved run would store. A label is its position from 1.
    pub fn draws(&self) -> Vec<f64> {
        let variable = &self.posterior.variables[self.node];
        let stored = self.posterior.draws.as_ref().and_then(|draws| draws.node(&variable.name));
        stored
            .and_then(|stored| Some(stored.column(stored.place(variable.elements.at(self.place))?).collect()))
            .unwrap_or_default()
    }

    fn summary(&self) -> Summary {
        self.posterior.variables[self.node].summaries.get(self.place)
    }

    fn moments(&self) -> Option<Moments> {
        if let Summary::Exact(moments) | Summary::Drawn { moments, .. } = self.summary() { Some(moments) } else { None }
    }
}
