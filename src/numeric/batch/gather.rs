//! Moves rows into vector lanes and back.
#![allow(unsafe_code)]

use std::ops::Range;

use super::{Observations, padded};
use crate::numeric::simd::{Isa, MAX_LANES, Pack};

/// The observations that each lane has still to read.
pub struct Runs([Range<usize>; MAX_LANES]);

/// Where column k of step r goes: to `r * step + k * column`.
#[derive(Clone, Copy)]
pub struct Layout {
    pub step: usize,
    pub column: usize,
}

impl Runs {
    /// One block in each lane.
    #[inline(always)]
    pub fn of_blocks(part: &Observations, blocks: &[u32]) -> Self {
        Self(std::array::from_fn(|lane| blocks.get(lane).map_or(0..0, |&block| part.of(block))))
    }

    /// One block's observations, shared out between the lanes.
    pub fn spread(all: Range<usize>, lanes: usize) -> Self {
        let bound = |lane| all.end.min(all.start + lane * all.len().div_ceil(lanes));
        Self(std::array::from_fn(|lane| bound(lane)..bound(lane + 1)))
    }

    #[inline(always)]
    pub fn longest(&self) -> usize {
        self.0.iter().fold(0, |longest, run| longest.max(run.len()))
    }

    /// Reads the next `steps` observations of each lane as √w (x, t), which has `zeros.len()` columns or one more.
    /// A lane that has run out gives zeros. Columns between t and the padded length are overwritten.
    #[inline(never)]
    pub fn gather<S: Isa>(&mut self, simd: S, source: &Source, steps: usize, out: &mut [Pack<S>], layout: Layout) {
        simd.enter(
            #[inline(always)]
            || gather(simd, &self.0, source, steps, out, layout),
        );
        self.0.iter_mut().for_each(|run| run.start += steps);
    }
}

pub struct Source<'a> {
    pub part: Observations<'a>,
    pub dim: usize,
    /// A padded row of zeros.
    pub zeros: &'a [f64],
}

#[inline(always)]
fn gather<S: Isa>(
    simd: S,
    runs: &[Range<usize>; MAX_LANES],
    source: &Source,
    steps: usize,
    out: &mut [Pack<S>],
    layout: Layout,
) {
    let Source { part: Observations { ids, targets, weights, scale, table, .. }, dim, zeros } = *source;
    let stride = padded(dim);
    let table_rows = table.len() / stride;
    assert!(zeros.len() >= stride && runs.iter().all(|run| run.end <= ids.len().min(targets.len())));
    let root_scale = simd.splat(scale.sqrt());
    for step in 0..steps {
        let mut rows = [zeros.as_ptr(); MAX_LANES];
        let mut target = [0.0; MAX_LANES];
        for lane in 0..S::LANES {
            let at = runs[lane].start + step;
            if at < runs[lane].end {
                // SAFETY: every run was checked to end inside both slices.
                let (id, value) = unsafe { (*ids.get_unchecked(at) as usize, *targets.get_unchecked(at)) };
                assert!(id < table_rows);
                (rows[lane], target[lane]) = (table.as_ptr().wrapping_add(id * stride), value);
            }
        }
        let root = match weights {
            None => root_scale,
            Some(weights) => {
                let mut weight = [0.0; MAX_LANES];
                for lane in 0..S::LANES {
                    let at = runs[lane].start + step;
                    weight[lane] = if at < runs[lane].end { weights[at] } else { 0.0 };
                }
                simd.load(&weight).sqrt() * root_scale
            }
        };
        let out = &mut out[step * layout.step..][..(stride - 1).max(dim) * layout.column + 1];
        for first in (0..stride).step_by(4) {
            // SAFETY: each pointer leads to `stride` values of the table or of `zeros`, and `out` was cut to fit them.
            unsafe {
                for (k, column) in simd.read_columns(&rows, first).into_iter().enumerate() {
                    *out.get_unchecked_mut((first + k) * layout.column) = column * root;
                }
            }
        }
        out[dim * layout.column] = simd.load(&target) * root;
    }
}

/// Puts `row(lane)` in each of the first `count` lanes of x, and zeros in the others.
#[inline(always)]
pub fn load_rows<'a, S: Isa>(simd: S, x: &mut [Pack<S>], count: usize, row: impl Fn(usize) -> &'a [f64]) {
    x.fill(simd.splat(0.0));
    for lane in 0..count.min(S::LANES) {
        x.iter_mut().zip(row(lane)).for_each(|(x, &value)| x.lanes_mut()[lane] = value);
    }
}

#[inline(always)]
pub fn store_lane<S: Isa>(x: &[Pack<S>], lane: usize, row: &mut [f64]) {
    row.iter_mut().zip(x).for_each(|(value, x)| *value = x.lanes()[lane]);
}
