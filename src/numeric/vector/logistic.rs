//! The logistic function, its integral, and the log likelihood of a logistic regression in one pass.

use std::f64::consts::LN_2;

use super::{exp_pack, ln_pack, map, scaled_ln};
use crate::numeric::simd::{Isa, Pack, dispatch};

/// A product of this many factors between 1 and 2 cannot overflow, so one logarithm serves them all.
const FACTORS: usize = 1000;

pub fn sigmoid(x: &[f64], out: &mut [f64]) {
    dispatch!(simd => map(simd, x, out, #[inline(always)] |x| simd.splat(1.0) / (exp_pack(simd, -x) + 1.0)));
}

/// ln(1 + exp(x)) of each value.
pub fn softplus(x: &[f64], out: &mut [f64]) {
    dispatch!(simd => map(simd, x, out, #[inline(always)] |x| {
        let (zero, odds) = (simd.splat(0.0), exp_pack(simd, -x.abs()));
        let whole = odds + 1.0;
        // The last term gives back what rounding took from the sum.
        x.if_below(zero, zero, x) + ln_pack(simd, whole) + (odds - (whole - 1.0)) / whole
    }));
}

/// The sum of the Bernoulli log probabilities, within 2⁻⁵² a row. Writes the slope in each logit.
///
/// It is not finite unless every outcome is 0 or 1 and every logit is finite.
pub fn bernoulli_logit(outcomes: &[f64], logits: &[f64], slopes: &mut [f64]) -> f64 {
    assert!(outcomes.len() == logits.len() && slopes.len() == logits.len());
    dispatch!(simd => {
        let mut total = 0.0;
        let len = FACTORS * lanes(simd);
        for ((outcomes, logits), slopes) in outcomes.chunks(len).zip(logits.chunks(len)).zip(slopes.chunks_mut(len)) {
            total += run(simd, outcomes, logits, slopes);
        }
        total
    })
}

#[inline(always)]
fn lanes<S: Isa>(_: S) -> usize {
    S::LANES
}

#[inline(always)]
fn run<S: Isa>(simd: S, outcomes: &[f64], logits: &[f64], slopes: &mut [f64]) -> f64 {
    let zero = simd.splat(0.0);
    let mut sums = Sums { linear: zero, product: simd.splat(1.0), strays: zero };
    let (outcomes, logits) = (outcomes.chunks_exact(S::LANES), logits.chunks_exact(S::LANES));
    let mut slopes = slopes.chunks_exact_mut(S::LANES);
    let (last_outcomes, last_logits) = (outcomes.remainder(), logits.remainder());
    for ((outcomes, logits), slopes) in outcomes.zip(logits).zip(slopes.by_ref()) {
        sums.add(simd, simd.load(outcomes), simd.load(logits)).store(slopes);
    }
    // Each empty lane of a last register counts as an even chance.
    let mut padding = 0.0;
    if !last_logits.is_empty() {
        sums.add(simd, simd.load_head(last_outcomes), simd.load_head(last_logits)).store_head(slopes.into_remainder());
        padding = (S::LANES - last_logits.len()) as f64 * LN_2;
    }
    if sums.strays.sum() == 0.0 {
        (sums.linear - scaled_ln(simd, sums.product, zero)).sum() + padding
    } else {
        f64::NAN
    }
}

/// ln p = y η − max(η, 0) − ln(1 + exp(−|η|)).
struct Sums<S: Isa> {
    linear: Pack<S>,
    product: Pack<S>,
    /// Zero while every outcome is 0 or 1.
    strays: Pack<S>,
}

impl<S: Isa> Sums<S> {
    /// Returns the slope.
    #[inline(always)]
    fn add(&mut self, simd: S, outcome: Pack<S>, logit: Pack<S>) -> Pack<S> {
        let (zero, odds, less_one) = (simd.splat(0.0), exp_pack(simd, -logit.abs()), outcome - 1.0);
        let (surprise, whole) = (logit.if_below(zero, outcome, less_one), odds + 1.0);
        self.linear = surprise.mul_add(logit, self.linear);
        self.product = self.product * whole;
        self.strays = self.strays + (outcome * less_one).abs();
        surprise + logit.if_below(zero, -odds, odds) / whole
    }
}
