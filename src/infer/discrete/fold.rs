//! The passes over one chain with a shared matrix. A long chain is folded: each half is filtered from its own end, on
//! its own thread, and the step across the seam joins them.
//!
//! `matrices` holds the matrix and, if the chain is long, its transpose.

use crate::numeric::transition::{Transition, Way};

/// The fewest states in a chain that is worth two threads.
const LONG: usize = 1 << 16;

/// The first variable of the second half, if a chain of so many variables is folded.
pub fn seam(len: usize, size: usize) -> Option<usize> {
    (len * size >= LONG).then_some(len / 2)
}

/// The logarithm of the sum over the chain. It leaves the marginal of the variable at the seam, or else of the last.
pub fn filter(matrices: &[Transition], weights: &mut [f64], size: usize) -> Option<f64> {
    let (Some(seam), [matrix, transpose]) = (seam(weights.len() / size, size), matrices) else {
        return matrices[0].filter(weights, Way::Along);
    };
    let (early, late) = weights.split_at_mut(seam * size);
    let (early, late) = rayon::join(|| matrix.filter(early, Way::Along), || transpose.filter(late, Way::Against));
    Some(early? + late? + matrix.filter(across(weights, seam, size), Way::Along)?)
}

/// Turns what `filter` left into the marginals.
pub fn smooth(matrices: &mut [Transition], beliefs: &mut [f64], size: usize, is_counted: bool) {
    let (Some(seam), [matrix, transpose]) = (seam(beliefs.len() / size, size), &mut *matrices) else {
        return matrices[0].smooth(beliefs, Way::Along, is_counted);
    };
    matrix.smooth(across(beliefs, seam, size), Way::Along, is_counted);
    let (early, late) = beliefs.split_at_mut(seam * size);
    rayon::join(|| matrix.smooth(early, Way::Along, is_counted), || transpose.smooth(late, Way::Against, is_counted));
}

/// The two variables that meet at the seam, as a chain.
fn across(weights: &mut [f64], seam: usize, size: usize) -> &mut [f64] {
    &mut weights[(seam - 1) * size..][..2 * size]
}
