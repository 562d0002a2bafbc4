//! The gamma and beta functions, and the ratios of them that plain logarithms would lose to cancellation.

use super::Chance;
use std::f64::consts::{PI, TAU};

/// From here on, five terms of Stirling's series are exact to rounding.
const STIRLING_SHAPE: f64 = 15.0;

pub fn ln_gamma(x: f64) -> f64 {
    libm::lgamma(x)
}

/// The logarithm of the multivariate gamma function, which normalises a Wishart density.
pub fn ln_multi_gamma(dim: usize, x: f64) -> f64 {
    (0..dim).map(|i| 0.5 * i as f64 * PI.ln() + ln_gamma(x - 0.5 * i as f64)).sum()
}

pub fn ln_beta(a: f64, b: f64) -> f64 {
    if a + b < STIRLING_SHAPE {
        return ln_gamma(a) + ln_gamma(b) - ln_gamma(a + b);
    }
    ln_peak(a + b) - ln_peak(a) - ln_peak(b) - a * (b / a).ln_1p() - b * (a / b).ln_1p()
}

/// ln(xᵃ e⁻ˣ / Γ(a)): the log density of ln X, for X ~ Gamma(a, 1). `ln_x` stands in where `x` has underflowed.
pub fn ln_gamma_kernel(a: f64, x: f64, ln_x: f64) -> f64 {
    ln_peak(a) - deviance(a, x - a, ln_x)
}

/// ln(pᵃ qᵇ / B(a, b)): the log density of logit X, for X ~ Beta(a, b).
pub fn ln_beta_kernel(a: f64, b: f64, x: Chance) -> f64 {
    ln_peak(a) + ln_peak(b) - ln_peak(a + b) - beta_deviance(a, b, x)
}

/// How far the gamma kernel at x = a + gap lies below its peak: x − a − a ln(x / a).
pub(super) fn deviance(a: f64, gap: f64, ln_x: f64) -> f64 {
    if gap == f64::INFINITY {
        return gap;
    }
    gap - a * if gap.abs() < 0.5 * a { (gap / a).ln_1p() } else { ln_x - a.ln() }
}

/// How far the beta kernel at `x` lies below its peak.
pub(super) fn beta_deviance(a: f64, b: f64, x: Chance) -> f64 {
    let (gap, ln_total) = (b * x.p - a * x.q, (a + b).ln());
    deviance(a, gap, ln_total + x.ln_p) + deviance(b, -gap, ln_total + x.ln_q)
}

/// The gamma kernel at its peak, x = a.
fn ln_peak(a: f64) -> f64 {
    if a < STIRLING_SHAPE {
        return a * a.ln() - a - ln_gamma(a);
    }
    let series = [1188.0, -1680.0, 1260.0, -360.0, 12.0].iter().fold(0.0, |sum, c| sum / (a * a) + 1.0 / c);
    0.5 * (a / TAU).ln() - series / a
}
