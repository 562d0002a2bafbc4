//! Moves rows into vector lanes and back.
#![allow(unsafe_code)]

use super::Observations;
use crate::numeric::simd::{Isa, MAX_LANES, Pack};

/// Reads the observations of one block into each lane as √w (x, t), with zeros once a block has run out.
/// Value k of observation r goes to `out[k * spacing + r]`. Returns the length of the longest block.
#[inline(always)]
pub fn gather<S: Isa>(
    simd: S,
    part: &Observations,
    blocks: &[u32],
    zeros: &[f64],
    out: &mut [Pack<S>],
    spacing: usize,
) -> usize {
    let (dim, stride) = (zeros.len(), part.stride);
    let (mut starts, mut lens) = ([0; MAX_LANES], [0; MAX_LANES]);
    for (lane, &block) in blocks.iter().enumerate() {
        (starts[lane], lens[lane]) = (part.of(block).start, part.of(block).len());
    }
    let longest = lens.into_iter().fold(0, usize::max);
    let root_scale = simd.splat(part.scale.sqrt());
    for r in 0..longest {
        let mut rows = [zeros; MAX_LANES];
        let [mut targets, mut weights] = [[0.0; MAX_LANES]; 2];
        for lane in 0..S::LANES {
            if r < lens[lane] {
                let at = starts[lane] + r;
                (rows[lane], targets[lane]) = (&part.table[part.ids[at] as usize * stride..], part.target(at));
                weights[lane] = part.weights.map_or(1.0, |weights| weights[at]);
            }
        }
        let root = if part.weights.is_some() { simd.load(&weights).sqrt() * root_scale } else { root_scale };
        let out = &mut out[r..][..dim * spacing + 1];
        // SAFETY: k is below `dim`, and `out` was cut to reach further than that.
        for_each_column(
            simd,
            &rows,
            dim,
            #[inline(always)]
            |k, column| unsafe { *out.get_unchecked_mut(k * spacing) = column * root },
        );
        out[dim * spacing] = simd.load(&targets) * root;
    }
    longest
}

/// Visits the first `len` columns of the rows, one row a lane. `visit` must be an `#[inline(always)]` closure.
#[inline(always)]
fn for_each_column<S: Isa>(simd: S, rows: &[&[f64]; MAX_LANES], len: usize, mut visit: impl FnMut(usize, Pack<S>)) {
    let mut starts = [std::ptr::null(); MAX_LANES];
    for lane in 0..S::LANES {
        starts[lane] = rows[lane][..len].as_ptr();
    }
    for first in (0..len / 4).map(|quad| 4 * quad) {
        // SAFETY: every row was cut to `len` values.
        let [a, b, c, d] = unsafe { simd.read_columns(&starts, first) };
        visit(first, a);
        visit(first + 1, b);
        visit(first + 2, c);
        visit(first + 3, d);
    }
    for k in len - len % 4..len {
        let mut column = [0.0; MAX_LANES];
        for lane in 0..S::LANES {
            // SAFETY: as above.
            column[lane] = unsafe { *starts[lane].add(k) };
        }
        visit(k, simd.load(&column));
    }
}

/// Puts `row(lane)` in each of the first `count` lanes of x, and the last of those rows in any other lanes.
#[inline(always)]
pub fn load_rows<'a, S: Isa>(simd: S, x: &mut [Pack<S>], count: usize, row: impl Fn(usize) -> &'a [f64]) {
    let mut rows = [&[][..]; MAX_LANES];
    for (lane, slot) in rows[..S::LANES].iter_mut().enumerate() {
        *slot = row(lane.min(count - 1));
    }
    for_each_column(
        simd,
        &rows,
        x.len(),
        #[inline(always)]
        |k, column| x[k] = column,
    );
}

/// Writes each lane of x to the start of its row, as far as that row reaches.
#[inline(always)]
pub fn store_rows<S: Isa>(simd: S, x: &[Pack<S>], rows: &mut [&mut [f64]; MAX_LANES]) {
    for first in (0..x.len().div_ceil(S::LANES)).map(|square| square * S::LANES) {
        let mut square = [&[0.0; MAX_LANES][..]; MAX_LANES];
        for (k, values) in square[..S::LANES].iter_mut().enumerate() {
            *values = x.get(first + k).map_or(*values, Pack::lanes);
        }
        for_each_column(
            simd,
            &square,
            S::LANES,
            #[inline(always)]
            |lane, values| {
                if let Some(out) = rows[lane].get_mut(first..) {
                    values.store_head(out);
                }
            },
        );
    }
}
