//! The gamma and beta functions, and the ratios of them that plain logarithms would lose to cancellation.

use super::Chance;
use std::f64::consts::{PI, TAU};
use std::sync::LazyLock;

/// From here on, five terms of Stirling's series are exact to rounding.
const STIRLING_SHAPE: f64 = 15.0;

pub fn ln_gamma(x: f64) -> f64 {
    libm::lgamma(x)
}

/// Most counts are small, so theirs are looked up.
#[inline]
pub fn ln_factorial(count: f64) -> f64 {
    static SMALL: LazyLock<[f64; 256]> = LazyLock::new(|| std::array::from_fn(|count| ln_gamma(count as f64 + 1.0)));
    if f64::from(count as u8) == count { SMALL[usize::from(count as u8)] } else { ln_gamma(count + 1.0) }
}

/// The slope of `ln_gamma`, for a positive `x`.
pub fn digamma(mut x: f64) -> f64 {
    let mut steps = 0.0;
    while (0.0..STIRLING_SHAPE).contains(&x) {
        steps += (2.0 * x + 1.0) / (x * (x + 1.0));
        x += 2.0;
    }
    x.ln() - 0.5 / x - stirling_slope(x) - steps
}

/// ln Γ(x + rise) − ln Γ(x), which keeps its digits however great `x` is.
pub fn ln_rising(x: f64, rise: f64) -> f64 {
    if rise == 0.0 {
        return 0.0;
    }
    if x < STIRLING_SHAPE {
        return ln_gamma(x + rise) - ln_gamma(x);
    }
    (x - 0.5) * (rise / x).ln_1p() + rise * ((x + rise).ln() - 1.0) + (stirling(x + rise) - stirling(x))
}

/// The slope of `ln_rising` in `x`.
pub fn digamma_rise(x: f64, rise: f64) -> f64 {
    if rise == 0.0 {
        return 0.0;
    }
    if x < STIRLING_SHAPE {
        return digamma(x + rise) - digamma(x);
    }
    (rise / x).ln_1p() + 0.5 * rise / (x + rise) / x + (stirling_slope(x) - stirling_slope(x + rise))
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
    0.5 * (a / TAU).ln() - stirling(a)
}

/// What Stirling's formula leaves out of ln Γ(x).
fn stirling(x: f64) -> f64 {
    let small = 1.0 / (x * x);
    [1188.0, -1680.0, 1260.0, -360.0, 12.0].iter().fold(0.0, |sum, c| sum * small + 1.0 / c) / x
}

/// How fast `stirling` falls.
fn stirling_slope(x: f64) -> f64 {
    let small = 1.0 / (x * x);
    [132.0, -240.0, 252.0, -120.0, 12.0].iter().fold(0.0, |sum, c| (sum + 1.0 / c) * small)
}
