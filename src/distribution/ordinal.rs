//! The ordered logistic family: a label that tells between which cutpoints a logistic draw fell.

use super::Link;
use super::multivariate::{JointLaw, Marginal};
use super::simplex::Categorical;
use crate::numeric::random::Rng;
use crate::numeric::special::{Chance, ln_one_minus_exp};

#[derive(Clone)]
pub struct OrderedLogistic {
    location: f64,
    cutpoints: Vec<f64>,
    ln_probs: Vec<f64>,
    labels: Categorical,
}

/// The cutpoints on either side of the label at this index.
pub fn interval(cutpoints: &[f64], label: usize) -> [f64; 2] {
    let below = label.checked_sub(1).map_or(f64::NEG_INFINITY, |below| cutpoints[below]);
    [below, cutpoints.get(label).copied().unwrap_or(f64::INFINITY)]
}

/// The log probability of an interval is the sum of this and `ln_sides`, in which nothing cancels.
pub fn ln_width([lo, hi]: [f64; 2]) -> f64 {
    ln_one_minus_exp(lo - hi)
}

/// ln P(X > lo) + ln P(X ≤ hi), and its slopes in the two ends.
pub fn ln_sides(location: f64, ends: [f64; 2]) -> (f64, [f64; 2]) {
    let [lo, hi] = ends.map(|end| Chance::from_logit(end - location));
    (lo.ln_q + hi.ln_p, [-lo.p, hi.q])
}

impl OrderedLogistic {
    pub fn new(dim: usize) -> Self {
        let (cutpoints, labels) = (vec![f64::NAN; dim.saturating_sub(1)], Categorical::new(Link::Canonical, dim));
        Self { location: f64::NAN, cutpoints, ln_probs: vec![f64::NAN; dim], labels }
    }

    fn ln_prob(&self, label: usize) -> f64 {
        let ends = interval(&self.cutpoints, label);
        ln_width(ends) + ln_sides(self.location, ends).0
    }
}

impl JointLaw for OrderedLogistic {
    fn set(&mut self, argument: usize, value: &[f64]) -> Result<(), String> {
        if argument == 0 {
            self.location = value[0];
        } else {
            self.cutpoints.copy_from_slice(value);
        }
        (0..self.ln_probs.len()).for_each(|label| self.ln_probs[label] = self.ln_prob(label));
        self.labels.set(0, &self.ln_probs)
    }

    fn log_density(&mut self, x: &[f64]) -> f64 {
        self.labels.log_density(x)
    }

    fn draw(&mut self, rng: &mut Rng, out: &mut [f64]) {
        self.labels.draw(rng, out);
    }

    fn mode(&mut self, out: &mut [f64]) -> bool {
        self.labels.mode(out)
    }

    fn marginal(&mut self, element: usize) -> Marginal {
        self.labels.marginal(element)
    }
}
