//! Adler's over-relaxation, for factors of a product, which plain Gibbs draws move only slowly along their ridge.
//!
//! With mean ψ and covariance Σ, the step from x to Normal(ψ + α(x − ψ), (1 − α²)Σ) leaves Normal(ψ, Σ) as it is. That is
//! x moved past a draw from Normal(ψ, Σ / [`SHARPNESS`]), so the kernels need only a multiple of every precision.

use crate::numeric::simd::vectorize;
use crate::numeric::vector::sum;

/// The elements that make a task for a thread.
pub const SPAN: usize = 1 << 14;

/// α. A stronger one gains on means, but loses on variances.
const CORRELATION: f64 = -0.5;

pub const SHARPNESS: f64 = (1.0 - CORRELATION) / (1.0 + CORRELATION);

#[inline(always)]
pub fn overshoot(old: f64, drawn: f64) -> f64 {
    drawn + CORRELATION * (old - drawn)
}

/// Gives the sum of the results, which costs little on the thread that has them in its cache.
pub fn overshoot_all(old: &[f64], drawn: &mut [f64]) -> f64 {
    if old.len() > 2 * SPAN {
        let (old, drawn) = (old.split_at(old.len() / 2), drawn.split_at_mut(old.len() / 2));
        let (early, late) = rayon::join(|| overshoot_all(old.0, drawn.0), || overshoot_all(old.1, drawn.1));
        return early + late;
    }
    vectorize(
        #[inline(always)]
        || old.iter().zip(&mut *drawn).for_each(|(&old, drawn)| *drawn = overshoot(old, *drawn)),
    );
    sum(drawn)
}
