//! The families that take or give a vector of probabilities: categorical, multinomial and Dirichlet.

use super::count::Binomial;
use super::gamma::{SAFE_SHAPE, draw_gamma, draw_ln_gamma};
use super::law::Law;
use super::multivariate::{JointLaw, Marginal};
use super::range::is_whole;
use super::{Family, Link};
use crate::numeric::random::Rng;
use crate::numeric::special::{Chance, ln_factorial, ln_gamma, times_ln};
use rand::RngExt;

#[derive(Clone)]
pub struct Categorical {
    probs: Vec<f64>,
    /// Kept if the argument is logits, whose probabilities may underflow.
    ln_probs: Option<Vec<f64>>,
}

impl Categorical {
    pub fn new(link: Link, dim: usize) -> Self {
        Self { probs: vec![f64::NAN; dim], ln_probs: (link == Link::Canonical).then(|| vec![f64::NAN; dim]) }
    }
}

impl JointLaw for Categorical {
    fn set(&mut self, _: usize, value: &[f64]) -> Result<(), String> {
        self.probs.copy_from_slice(value);
        if let Some(ln_probs) = &mut self.ln_probs {
            let peak = exponentiate(&mut self.probs);
            let ln_total = self.probs.iter().sum::<f64>().ln();
            ln_probs.iter_mut().zip(value).for_each(|(ln_p, logit)| *ln_p = logit - peak - ln_total);
        }
        normalise(&mut self.probs);
        Ok(())
    }

    fn log_density(&mut self, x: &[f64]) -> f64 {
        let position = x[0] as usize;
        if position as f64 != x[0] || !(1..=self.probs.len()).contains(&position) {
            return f64::NEG_INFINITY;
        }
        self.ln_probs.as_ref().map_or_else(|| self.probs[position - 1].ln(), |ln_probs| ln_probs[position - 1])
    }

    fn draw(&mut self, rng: &mut Rng, out: &mut [f64]) {
        let mut rest: f64 = rng.random();
        let hit = self.probs.iter().position(|p| {
            rest -= p;
            rest < 0.0
        });
        // Rounding can leave the sum just short of 1.
        out[0] = (hit.unwrap_or_else(|| argmax(self.probs.iter().copied())) + 1) as f64;
    }

    fn mode(&mut self, out: &mut [f64]) -> bool {
        out[0] = (argmax(self.probs.iter().copied()) + 1) as f64;
        true
    }

    fn marginal(&mut self, _: usize) -> Marginal {
        let weighted = || (1..).map(f64::from).zip(&self.probs);
        let mean: f64 = weighted().map(|(k, p)| p * k).sum();
        Marginal { mean: Some(mean), variance: Some(weighted().map(|(k, p)| p * (k - mean).powi(2)).sum()), law: None }
    }
}

#[derive(Clone)]
pub struct Multinomial {
    n: f64,
    probs: Vec<f64>,
}

impl Multinomial {
    pub fn new(dim: usize) -> Self {
        Self { n: f64::NAN, probs: vec![f64::NAN; dim] }
    }
}

impl JointLaw for Multinomial {
    fn set(&mut self, argument: usize, value: &[f64]) -> Result<(), String> {
        if argument == 0 {
            self.n = value[0];
        } else {
            self.probs.copy_from_slice(value);
            normalise(&mut self.probs);
        }
        Ok(())
    }

    fn log_density(&mut self, counts: &[f64]) -> f64 {
        if counts.iter().any(|&k| k < 0.0 || k != k.floor()) || counts.iter().sum::<f64>() != self.n {
            return f64::NEG_INFINITY;
        }
        let seen = counts.iter().zip(&self.probs).filter(|&(&k, _)| k > 0.0);
        ln_factorial(self.n) + seen.map(|(&k, p)| k * p.ln() - ln_factorial(k)).sum::<f64>()
    }

    /// Each count is binomial, given the later ones.
    fn draw(&mut self, rng: &mut Rng, out: &mut [f64]) {
        // Until its turn, a slot holds the probability of all earlier slots. Subtracting from 1 would lose small ones.
        let mut earlier = 0.0;
        for (slot, p) in out.iter_mut().zip(&self.probs) {
            (*slot, earlier) = (earlier, earlier + p);
        }
        let mut n = self.n;
        for (slot, &p) in out.iter_mut().zip(&self.probs).rev() {
            *slot = if n > 0.0 { Binomial { n, chance: Chance::from_weights(p, *slot) }.draw(rng) } else { 0.0 };
            n -= *slot;
        }
    }

    /// No count of a mode is below the floor of its mean. Each remaining trial goes where it gains the most.
    fn mode(&mut self, out: &mut [f64]) -> bool {
        out.iter_mut().zip(&self.probs).for_each(|(k, p)| *k = (self.n * p).floor());
        for _ in 0..out.len().min((self.n - out.iter().sum::<f64>()) as usize) {
            out[argmax(out.iter().zip(&self.probs).map(|(k, p)| p / (k + 1.0)))] += 1.0;
        }
        true
    }

    fn marginal(&mut self, element: usize) -> Marginal {
        Marginal::named(Family::Binomial(Link::Identity), &[self.n, self.probs[element]])
    }
}

#[derive(Clone)]
pub struct Dirichlet {
    concentration: Vec<f64>,
    total: f64,
    /// Found when a density first needs it, since a Gibbs step only draws.
    ln_normaliser: Option<f64>,
}

impl Dirichlet {
    pub fn new(dim: usize) -> Self {
        Self { concentration: vec![f64::NAN; dim], total: f64::NAN, ln_normaliser: None }
    }
}

impl JointLaw for Dirichlet {
    fn set(&mut self, _: usize, value: &[f64]) -> Result<(), String> {
        self.concentration.copy_from_slice(value);
        (self.total, self.ln_normaliser) = (value.iter().sum(), None);
        Ok(())
    }

    fn log_density(&mut self, x: &[f64]) -> f64 {
        let sum: f64 = x.iter().sum();
        let impossible = |(&p, &a): (&f64, &f64)| p < 0.0 || (p == 0.0 && a > 1.0);
        if !is_whole(sum) || x.iter().zip(&self.concentration).any(impossible) {
            return f64::NEG_INFINITY;
        }
        let ln_normaliser = *self
            .ln_normaliser
            .get_or_insert_with(|| self.concentration.iter().map(|&a| ln_gamma(a)).sum::<f64>() - ln_gamma(self.total));
        x.iter().zip(&self.concentration).map(|(p, a)| times_ln(a - 1.0, (p / sum).ln())).sum::<f64>() - ln_normaliser
    }

    /// No element is 0, where the density of the draw itself could be unbounded.
    fn draw(&mut self, rng: &mut Rng, out: &mut [f64]) {
        let in_logs = self.concentration.iter().any(|&a| a < SAFE_SHAPE);
        for (weight, &a) in out.iter_mut().zip(&self.concentration) {
            *weight = if in_logs { draw_ln_gamma(a, rng) } else { draw_gamma(a, rng) };
        }
        if in_logs {
            exponentiate(out);
        }
        normalise(out);
        out.iter_mut().for_each(|p| *p = p.clamp(f64::MIN_POSITIVE, 1.0));
    }

    fn mode(&mut self, out: &mut [f64]) -> bool {
        if let [only] = out {
            *only = 1.0;
            return true;
        }
        out.iter_mut().zip(&self.concentration).for_each(|(p, a)| *p = a - 1.0);
        let peaked = out.iter().all(|&p| p >= 0.0) && out.iter().any(|&p| p > 0.0);
        normalise(out);
        peaked
    }

    fn marginal(&mut self, element: usize) -> Marginal {
        if self.concentration.len() == 1 {
            return Marginal { mean: Some(1.0), variance: Some(0.0), law: None };
        }
        let own = self.concentration[element];
        // Subtracting the one element that dominates the total would lose the others' digits.
        let others = if own > 0.5 * self.total {
            self.concentration[..element].iter().chain(&self.concentration[element + 1..]).sum()
        } else {
            self.total - own
        };
        Marginal::named(Family::Beta, &[own, others])
    }
}

fn normalise(weights: &mut [f64]) {
    let total: f64 = weights.iter().sum();
    weights.iter_mut().for_each(|weight| *weight /= total);
}

/// Turns logarithms into weights, of which the greatest is 1. Returns the greatest logarithm.
fn exponentiate(logs: &mut [f64]) -> f64 {
    let peak = logs.iter().copied().fold(f64::NEG_INFINITY, f64::max);
    logs.iter_mut().for_each(|x| *x = (*x - peak).exp());
    peak
}

/// The index of the first of the greatest values.
fn argmax(values: impl Iterator<Item = f64>) -> usize {
    values.enumerate().min_by(|(_, a), (_, b)| b.total_cmp(a)).map_or(0, |(index, _)| index)
}
