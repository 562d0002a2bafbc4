//! The passes over a long chain with a shared matrix. Each half is filtered from its own end, on its own thread, and the
//! step across the seam joins them.
//!
//! A half is weighed as it is filtered, a block at a time, so that no weight has to come from memory or another core.

use std::ops::Range;

use crate::numeric::transition::{NEGLIGIBLE, Transition, Way};

/// The fewest states in a chain that is worth two threads, and the states of a block.
const LONG: usize = 1 << 16;
const BLOCK: usize = 1 << 14;

/// Writes the weights of some variables, counted from the first of the chain, and gives the logarithm of all that they
/// were divided by.
pub type Weigh<'a> = &'a (dyn Fn(Range<usize>, &mut [f64]) -> Option<f64> + Sync);

/// The first variable of the second half, if a chain of so many variables is folded.
pub fn seam(len: usize, size: usize) -> Option<usize> {
    (len * size >= LONG).then_some(len / 2)
}

/// The logarithm of the sum over the chain. It leaves the marginal of the variable at the seam.
pub fn filter(
    [matrix, transpose]: [&Transition; 2],
    weights: &mut [f64],
    (seam, size): (usize, usize),
    weigh: Weigh,
) -> Option<f64> {
    let (early, late) = weights.split_at_mut(seam * size);
    let weigh_late =
        |variables: Range<usize>, out: &mut [f64]| weigh(seam + variables.start..seam + variables.end, out);
    let (early, late) = rayon::join(
        || filter_half(matrix, Way::Along, early, size, weigh),
        || filter_half(transpose, Way::Against, late, size, &weigh_late),
    );
    let ((early, lost_early), (late, lost_late), pair) = (early?, late?, across(weights, seam, size));
    let mut lost = 0.0;
    for (from, before) in lost_early.iter().enumerate() {
        for (to, after) in lost_late.iter().enumerate() {
            lost += matrix.get(from, to) * (before * (pair[size + to] + after) + pair[from] * after);
        }
    }
    let joint = matrix.filter(pair).filter(|joint| lost <= NEGLIGIBLE * (joint - matrix.peak).exp())?;
    Some(early + late + joint)
}

/// Turns what `filter` left into the marginals.
pub fn smooth(
    [matrix, transpose]: [&mut Transition; 2],
    beliefs: &mut [f64],
    (seam, size): (usize, usize),
    is_counted: bool,
) {
    matrix.smooth(across(beliefs, seam, size), Way::Along, is_counted);
    let (early, late) = beliefs.split_at_mut(seam * size);
    rayon::join(|| matrix.smooth(early, Way::Along, is_counted), || transpose.smooth(late, Way::Against, is_counted));
}

/// The logarithm of its sum, and any bounds on what its last weights have lost.
fn filter_half(
    matrix: &Transition,
    way: Way,
    weights: &mut [f64],
    size: usize,
    weigh: Weigh,
) -> Option<(f64, Vec<f64>)> {
    let (len, block, mut total, mut lost) = (weights.len() / size, BLOCK / size, 0.0, Vec::new());
    let variables = |steps: Range<usize>| match way {
        Way::Along => steps,
        Way::Against => len - steps.end..len - steps.start,
    };
    let states = |variables: Range<usize>| variables.start * size..variables.end * size;
    for first in (0..len).step_by(block) {
        let end = len.min(first + block);
        total += weigh(variables(first..end), &mut weights[states(variables(first..end))])?;
        // The last variable of the block before is filtered already, and carries the chain on.
        total += matrix.filter_part(&mut weights[states(variables(first.saturating_sub(1)..end))], way, &mut lost)?;
    }
    Some((total, lost))
}

/// The two variables that meet at the seam, as a chain.
fn across(weights: &mut [f64], seam: usize, size: usize) -> &mut [f64] {
    &mut weights[(seam - 1) * size..][..2 * size]
}
