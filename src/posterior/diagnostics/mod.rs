//! Summarises the draws of one element, and judges whether its chains have converged.
//!
//! The estimators are those of R's `posterior` package: rank-normalised split R-hat, and effective sample sizes
//! by Geyer's initial monotone sequence.

mod mixing;
mod ranks;
#[cfg(test)]
mod tests;

use mixing::Chains;
use ranks::Ranks;

use crate::numeric::simd::vectorize;

/// Each half of a chain needs two draws to have a variance.
const FEWEST_DRAWS: usize = 4;

/// A diagnostic is absent when the draws are too few, or what it looks at is constant or not finite.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Convergence {
    pub rhat: Option<f64>,
    pub ess_bulk: Option<f64>,
    pub ess_tail: Option<f64>,
    pub mcse_mean: Option<f64>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Description {
    pub mean: f64,
    /// Zero for a single draw.
    pub sd: f64,
    /// At 5, 50 and 95%, interpolated as R's type 7.
    pub quantiles: [f64; 3],
    pub convergence: Convergence,
}

/// The tables and scratch space for describing many elements of one run.
#[derive(Clone)]
pub struct Diagnoser {
    draws: usize,
    /// The draws as half chains, followed by the middle draws that chains of odd length have left over.
    split: Vec<f64>,
    ranks: Ranks,
    halves: Chains,
}

impl Diagnoser {
    pub fn new(chains: usize, draws: usize) -> Self {
        assert!(chains > 0 && draws > 0);
        let (total, in_halves) = (chains * draws, 2 * chains * (draws / 2));
        Self {
            draws,
            split: vec![0.0; total],
            ranks: Ranks::new(total, in_halves),
            halves: Chains::new(2 * chains, draws / 2),
        }
    }

    /// Describes draws given chain after chain. A NaN among them makes every figure NaN or absent.
    pub fn describe(&mut self, values: &[f64]) -> Description {
        assert_eq!(values.len(), self.split.len());
        self.split.copy_from_slice(values);
        let (mean, squares) = mixing::centre(&mut self.split);
        if mean.is_nan() && values.iter().any(|x| x.is_nan()) {
            return Description { mean, sd: mean, quantiles: [mean; 3], convergence: Convergence::default() };
        }
        let sd = (squares / (values.len() - 1).max(1) as f64).sqrt();
        self.split_chains(values);
        self.ranks.sort(&self.split);
        let quantiles = [0.05, 0.5, 0.95].map(|p| self.ranks.quantile(p));
        let convergence = if self.draws < FEWEST_DRAWS { Convergence::default() } else { self.judge(sd, quantiles) };
        Description { mean, sd, quantiles, convergence }
    }

    fn split_chains(&mut self, values: &[f64]) {
        let (half, chains) = (self.draws / 2, values.len() / self.draws);
        let (halves, middles) = self.split.split_at_mut(2 * half * chains);
        for (c, chain) in values.chunks_exact(self.draws).enumerate() {
            halves[2 * c * half..][..half].copy_from_slice(&chain[..half]);
            halves[(2 * c + 1) * half..][..half].copy_from_slice(&chain[self.draws - half..]);
        }
        middles.iter_mut().zip(values.chunks_exact(self.draws)).for_each(|(middle, chain)| *middle = chain[half]);
    }

    fn judge(&mut self, sd: f64, [low, median, high]: [f64; 3]) -> Convergence {
        let Self { split, ranks, halves, .. } = self;
        ranks.drop_middles();
        halves.load(|out| ranks.normal_scores(out));
        let (bulk_rhat, ess_bulk) = (halves.rhat(), halves.ess());
        let folded_rhat = median.is_finite().then(|| halves.load(|out| ranks.folded_scores(median, out)).rhat());
        // Draws split evenly between two values fold to a constant, which must not hide chains that are stuck apart.
        let rhat = bulk_rhat
            .zip(folded_rhat.flatten())
            .map(|(bulk, folded)| bulk.max(folded))
            .or(bulk_rhat.filter(|&bulk| bulk > 1.1));
        if !sd.is_finite() {
            return Convergence { rhat, ess_bulk, ess_tail: None, mcse_mean: None };
        }

        let [below_low, below_high] = [low, high].map(|bound| halves.load(|out| indicate(split, bound, out)).ess());
        let ess_tail = below_low.zip(below_high).map(|(low, high)| low.min(high));
        let ess_mean = halves.load(|out| out.copy_from_slice(&split[..out.len()])).ess();
        Convergence { rhat, ess_bulk, ess_tail, mcse_mean: ess_mean.map(|ess| sd / ess.sqrt()) }
    }
}

fn indicate(values: &[f64], bound: f64, out: &mut [f64]) {
    vectorize(
        #[inline(always)]
        || out.iter_mut().zip(values).for_each(|(out, &x)| *out = f64::from(x <= bound)),
    );
}
