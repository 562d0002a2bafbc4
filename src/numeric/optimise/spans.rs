//! Passes over long vectors, shared among the threads.

use std::ops::Range;

use rayon::prelude::*;

use crate::numeric::simd::vectorize;
use crate::numeric::vector::{axpy, dot};

/// The coordinates that make a task for a thread.
const SPAN: usize = 1 << 13;

/// Adds any multiple of a vector, and gives the product of the result with any `other`.
pub fn change_and_dot(vector: &mut [f64], change: Option<(f64, &[f64])>, other: Option<&[f64]>) -> f64 {
    sum_by_spans(vector, |rows, own| {
        change.inspect(|&(multiple, by)| axpy(multiple, &by[rows.clone()], own));
        other.map_or(0.0, |other| dot(&other[rows], own))
    })
}

/// Replaces each element of `out` by a function of it and those of `a` and `b`. Gives its product with any `other`.
pub fn combine(
    out: &mut [f64],
    [a, b]: [&[f64]; 2],
    other: Option<&[f64]>,
    function: impl Fn(f64, f64, f64) -> f64 + Sync,
) -> f64 {
    sum_by_spans(out, |rows, out| {
        let each = out.iter_mut().zip(a[rows.clone()].iter().zip(&b[rows.clone()]));
        vectorize(
            #[inline(always)]
            || each.for_each(|(out, (&a, &b))| *out = function(*out, a, b)),
        );
        other.map_or(0.0, |other| dot(&other[rows], out))
    })
}

/// The spans are fixed, so the sum does not depend on the number of threads.
fn sum_by_spans(vector: &mut [f64], visit: impl Fn(Range<usize>, &mut [f64]) -> f64 + Sync) -> f64 {
    if vector.len() <= 2 * SPAN {
        return visit(0..vector.len(), vector);
    }
    let spans = vector.par_chunks_mut(SPAN).enumerate();
    spans.map(|(place, own)| visit(place * SPAN..place * SPAN + own.len(), own)).collect::<Vec<_>>().iter().sum()
}
