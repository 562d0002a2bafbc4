//! The regularised incomplete gamma and beta functions, and their inverses.
//!
//! Each is a kernel over a continued fraction. The fractions are written in the distance from the mean, so that
//! nothing cancels at large shapes.

use super::gamma::{beta_deviance, deviance};
use super::{Chance, Tails, ln_beta_kernel, ln_gamma_kernel, normal_tails};

/// Near the mean a fraction takes more terms as the shape grows. Past this shape, a skewed normal has ten digits there.
const NEARLY_NORMAL: f64 = 1e10;

/// The tails of Gamma(a, 1) at `x`. `ln_x` stands in where `x` has underflowed.
pub fn gamma_tails(a: f64, x: f64, ln_x: f64) -> Tails {
    if x == f64::INFINITY {
        return Tails::ABOVE_ALL;
    }
    let gap = x - a;
    if a > NEARLY_NORMAL
        && let Some(tails) = central_tails(deviance(a, gap, ln_x), gap, 2.0 / a.sqrt())
    {
        return tails;
    }
    let kernel = ln_gamma_kernel(a, x, ln_x);
    if gap >= 1.0 {
        return Tails::from_upper(kernel - ln_fraction(gap + 1.0, |m| (m * (a - m), gap + 2.0 * m + 1.0)));
    }
    let fraction = ln_fraction(a / (a + 1.0) * (1.0 - gap), |m| {
        let span = a + (2.0 * m - 1.0);
        let ratio = x / span;
        ((a + (m - 1.0)) * m * ratio * ratio, m + m * ratio + (a + m) / (span + 2.0) * (1.0 - gap + 2.0 * m))
    });
    Tails::from_lower(kernel - fraction)
}

/// The logarithm of the point at which Gamma(a, 1) has these tails.
pub fn invert_gamma(a: f64, tails: Tails) -> f64 {
    tails.locate(a.ln_1p(), |ln_x| (gamma_tails(a, ln_x.exp(), ln_x), ln_gamma_kernel(a, ln_x.exp(), ln_x)))
}

/// The tails of Beta(a, b) at `x`.
pub fn beta_tails(a: f64, b: f64, x: Chance) -> Tails {
    let gap = b * x.p - a * x.q;
    if a.min(b) > NEARLY_NORMAL {
        let skewness = 2.0 * ((b / a).sqrt() - (a / b).sqrt()) / (a + b).sqrt();
        if let Some(tails) = central_tails(beta_deviance(a, b, x), gap, skewness) {
            return tails;
        }
    }
    match gap < x.q - x.p {
        true => Tails::from_lower(ln_lower_beta(a, b, x)),
        false => Tails::from_upper(ln_lower_beta(b, a, x.flip())),
    }
}

/// The logit of the point at which Beta(a, b) has these tails.
pub fn invert_beta(a: f64, b: f64, tails: Tails) -> f64 {
    tails.locate(a.ln_1p() - b.ln_1p(), |logit| {
        let x = Chance::from_logit(logit);
        (beta_tails(a, b, x), ln_beta_kernel(a, b, x))
    })
}

/// DiDonato and Morris's fraction, which converges quickly for x < (a + 1) / (a + b + 2).
fn ln_lower_beta(a: f64, b: f64, x: Chance) -> f64 {
    // This exceeds 2x, but can round to 0, where Lentz's method cannot start.
    let room = (1.0 - (b * x.p - a * x.q)).max(1e-30);
    let fraction = ln_fraction(a / (a + 1.0) * room, |m| {
        let span = a + (2.0 * m - 1.0);
        let shared = m * ((b - m) * x.p);
        let numerator = (a + (m - 1.0)) / span * ((a + b + (m - 1.0)) * x.p / span) * shared;
        (numerator, m + shared / span + (a + m) / (span + 2.0) * (room + m * (1.0 + x.q)))
    });
    ln_beta_kernel(a, b, x) - fraction
}

/// The signed root of the deviance is nearly normal, about a mean that the skewness sets. None beyond ten deviations.
fn central_tails(deviance: f64, gap: f64, skewness: f64) -> Option<Tails> {
    (deviance < 50.0).then(|| normal_tails((2.0 * deviance.abs()).sqrt().copysign(gap) + skewness / 6.0))
}

/// ln(first + a₁ / (b₁ + a₂ / (b₂ + …))) by Lentz's method, where `term(m)` is (aₘ, bₘ).
fn ln_fraction(first: f64, term: impl Fn(f64) -> (f64, f64)) -> f64 {
    let (mut value, mut numerators, mut denominators) = (first, first, 0.0);
    for m in 1..1_000_000 {
        let (a, b) = term(f64::from(m));
        numerators = b + a / numerators;
        denominators = 1.0 / (b + a * denominators);
        let change = numerators * denominators;
        value *= change;
        if (change - 1.0).abs() <= 2.0 * f64::EPSILON || change.is_nan() {
            return value.ln();
        }
    }
    f64::NAN
}
