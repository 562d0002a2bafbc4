//! Sums w x xᵀ and w t x over one block's observations, in register tiles fed straight from the table.
#![allow(unsafe_code)]
#![expect(clippy::needless_range_loop, reason = "constant ranges unroll, which keeps a tile in registers")]

use std::ops::Range;

use super::{NARROW_ROW, Observations, Problem, Table, Targets, padded};
use crate::numeric::simd::{Isa, MAX_LANES, Pack};

/// Every tile passes over the same chunk of rows, whose values should stay in the first cache.
const CHUNK_VALUES: usize = 2048;

/// The wide rows of a larger table are asked for a chunk ahead, and those of a light first pass so many rows ahead.
const CACHED_VALUES: usize = 1 << 19;
const ROWS_AHEAD: usize = 12;

/// Rows of moments are padded like those of a table. The lower triangle of Σ w x xᵀ comes first.
#[inline(always)]
pub fn target_row(dim: usize) -> usize {
    padded(dim)
}

#[inline(always)]
pub fn moments_len(dim: usize) -> usize {
    (target_row(dim) + 1) * padded(dim)
}

/// Writes the moments of each block to `out`, [`moments_len`] apart.
#[inline(never)]
pub fn sum_moments<S: Isa>(simd: S, problem: &Problem, blocks: &[u32], weighted: &mut Weighted, out: &mut [f64]) {
    simd.enter(
        #[inline(always)]
        move || {
            let dim = problem.dim;
            let chunk_len = (CHUNK_VALUES / padded(dim)).max(32);
            for (lane, (&block, out)) in blocks.iter().zip(out.chunks_exact_mut(moments_len(dim))).enumerate() {
                let mut fresh = true;
                for part in problem.parts {
                    let Range { mut start, end } = part.of(block);
                    // A block with no observations still needs its zeros.
                    while fresh || start < end {
                        let span = start..end.min(start + chunk_len);
                        start = span.end;
                        // Sorting scatters the blocks, so the processor cannot guess what is read next.
                        let next = blocks.get(lane + 1).filter(|_| start == end).map_or(start..end, |&b| part.of(b));
                        prefetch(simd, part, next.clone());
                        let (ids, targets, table) = match (part.weights, part.offsets, part.targets) {
                            (None, None, Targets::Plain(all)) => (&part.ids[span.clone()], &all[span], part.table),
                            (None, ..) => (&part.ids[span.clone()], weighted.shift(part, span), part.table),
                            (Some(weights), ..) => weighted.copy(simd, part, weights, span, dim),
                        };
                        let stride = if part.weights.is_some() { padded(dim) } else { part.stride };
                        let (coming, scale, out) = (&part.ids[next], part.scale, simd.as_packs(out));
                        if table.len() > CACHED_VALUES && dim > 2 * MAX_LANES {
                            Chunk::<true> { ids, coming, targets, table, stride, dim, scale, fresh }.add(simd, out);
                        } else {
                            Chunk::<false> { ids, coming, targets, table, stride, dim, scale, fresh }.add(simd, out);
                        }
                        fresh = false;
                    }
                }
            }
        },
    );
}

/// Asks for the first few of these observations.
#[inline(always)]
fn prefetch<S: Isa>(simd: S, part: &Observations, span: Range<usize>) {
    for at in (span.start..span.end.min(span.start + 64)).step_by(16) {
        simd.prefetch(part.ids.as_ptr().wrapping_add(at));
        match part.targets {
            Targets::Plain(targets) => {
                simd.prefetch(targets.as_ptr().wrapping_add(at));
                simd.prefetch(targets.as_ptr().wrapping_add(at + 8));
            }
            Targets::Coded { codes, .. } => simd.prefetch(codes.as_ptr().wrapping_add(at)),
        }
    }
}

/// Observations of unit weight.
#[derive(Clone, Copy)]
struct Chunk<'a, const IS_FAR: bool> {
    ids: &'a [u32],
    /// Those of the next chunk. If the table is far, each band asks for its own part of their rows.
    coming: &'a [u32],
    targets: &'a [f64],
    table: &'a [f64],
    stride: usize,
    dim: usize,
    scale: f64,
    /// Whether the sums replace what is there.
    fresh: bool,
}

impl<const IS_FAR: bool> Chunk<'_, IS_FAR> {
    /// Covers the triangle with bands as high as a register is wide. The last band also takes the targets.
    /// It goes first, because it has the most arithmetic to do while the rows arrive.
    #[inline(always)]
    fn add<S: Isa>(self, simd: S, out: &mut [Pack<S>]) {
        let last = (self.dim - 1) / S::LANES;
        // A short second band would only wait for its rows, so the first is summed in the same pass.
        if last == 1 && S::REGISTERS >= 32 && self.dim <= NARROW_ROW {
            match self.dim - S::LANES {
                ..=2 => self.add_tile::<S, 2, 2, true, true>(simd, 1, 0, out),
                3 => self.add_tile::<S, 3, 2, true, true>(simd, 1, 0, out),
                _ => self.add_tile::<S, 4, 2, true, true>(simd, 1, 0, out),
            };
            return;
        }
        match self.dim - last * S::LANES {
            1 if S::LANES >= 4 => self.add_band::<S, 1, true>(simd, last, out),
            ..=2 if S::LANES > 2 => self.add_band::<S, 2, true>(simd, last, out),
            3 if S::LANES == 4 => self.add_band::<S, 3, true>(simd, last, out),
            ..=4 if S::LANES > 4 => self.add_band::<S, 4, true>(simd, last, out),
            _ => self.add_band::<S, MAX_LANES, true>(simd, last, out),
        }
        // Alone, the four sums of the first band would wait on one another.
        let is_paired = S::LANES == 4 && last >= 2;
        if is_paired {
            self.add_tile::<S, MAX_LANES, 2, false, true>(simd, 1, 0, out);
        }
        for band in if is_paired { 2 } else { 0 }..last {
            self.add_band::<S, MAX_LANES, false>(simd, band, out);
        }
    }

    #[inline(always)]
    fn add_band<S: Isa, const HEIGHT: usize, const TARGETS: bool>(self, simd: S, band: usize, out: &mut [Pack<S>]) {
        let mut first = 0;
        while first <= band {
            // A tile of one register's width waits on its loads, so four are split evenly.
            first += match band + 1 - first {
                1 => self.add_tile::<S, HEIGHT, 1, TARGETS, false>(simd, band, first, out),
                3 | 5.. if const { S::REGISTERS >= 32 || !TARGETS || HEIGHT <= 3 } => {
                    self.add_tile::<S, HEIGHT, 3, TARGETS, false>(simd, band, first, out)
                }
                _ => self.add_tile::<S, HEIGHT, 2, TARGETS, false>(simd, band, first, out),
            };
        }
    }

    /// Adds up to `HEIGHT` rows of a band, `WIDTH` registers wide from register `first`, and with `APEX` the
    /// first band too. Returns the width.
    #[inline(always)]
    fn add_tile<S: Isa, const HEIGHT: usize, const WIDTH: usize, const TARGETS: bool, const APEX: bool>(
        self,
        simd: S,
        band: usize,
        first: usize,
        out: &mut [Pack<S>],
    ) -> usize {
        let (stride, height, top) = (self.stride, HEIGHT.min(S::LANES), band * S::LANES);
        assert!(S::LANES <= stride && top + if TARGETS { 1 } else { S::LANES } <= stride);
        assert!(first + WIDTH <= band + 1 && out.len() * S::LANES >= moments_len(self.dim));
        // Rows with no padding end within the last band, which then starts early and leaves out part of a register.
        let early = if TARGETS { top.min(stride - height) } else { top };
        let (last, spacing) = (stride - (first + WIDTH - 1) * S::LANES, padded(self.dim) / S::LANES);
        let starts_end = (self.table.len() + 1).saturating_sub(stride);
        let mut squares = [[simd.splat(0.0); WIDTH]; HEIGHT];
        let mut shifts = [simd.splat(0.0); WIDTH];
        let coming = if first == 0 && (APEX || top.is_multiple_of(MAX_LANES)) { self.coming } else { &[] };
        let outruns_rows = TARGETS && (APEX || (S::LANES == 4 && HEIGHT <= 3 && first == 0));
        // With one register to spare, a value that is loaded early would put a sum in memory.
        let is_tight = const { TARGETS && (HEIGHT + 2) * WIDTH + 1 == S::REGISTERS };
        let mut apex = [simd.splat(0.0); MAX_LANES];
        for (at, (&id, &target)) in self.ids.iter().zip(self.targets).enumerate() {
            if IS_FAR && let Some(&later) = coming.get(at) {
                simd.prefetch(self.table.as_ptr().wrapping_add(later as usize * stride + top));
            }
            if outruns_rows && let Some(&later) = self.ids.get(at + ROWS_AHEAD) {
                let row = self.table.as_ptr().wrapping_add(later as usize * stride);
                simd.prefetch(row);
                simd.prefetch(row.wrapping_add(stride - 1));
            }
            let start = id as usize * stride;
            assert!(start < starts_end);
            let row = self.table.as_ptr().wrapping_add(start);
            let mut x = [simd.splat(0.0); WIDTH];
            for k in 0..WIDTH {
                let from = row.wrapping_add((first + k) * S::LANES);
                x[k] = match TARGETS && k == WIDTH - 1 {
                    // SAFETY: the row has `stride` values, and the assertions keep the tile inside them.
                    true if APEX => simd.load_few::<HEIGHT>(unsafe { std::slice::from_raw_parts(from, last) }),
                    // SAFETY: as above.
                    true => simd.load_head(unsafe { std::slice::from_raw_parts(from, last) }),
                    // SAFETY: as above.
                    false => unsafe { simd.read(from) },
                };
                if TARGETS {
                    shifts[k] = x[k].mul_add(simd.splat(target), shifts[k]);
                    if is_tight {
                        simd.settle(shifts[k]);
                    }
                }
            }
            for i in 0..height {
                // SAFETY: as above.
                let value = simd.splat(unsafe { *row.add(early + i) });
                for k in 0..WIDTH {
                    squares[i][k] = x[k].mul_add(value, squares[i][k]);
                    if is_tight {
                        simd.settle(squares[i][k]);
                    }
                }
            }
            for i in 0..if APEX { S::LANES } else { 0 } {
                // SAFETY: as above.
                apex[i] = x[0].mul_add(simd.splat(unsafe { *row.add(i) }), apex[i]);
            }
        }
        for i in 0..if APEX { S::LANES } else { 0 } {
            self.store(simd, [apex[i]], &mut out[i * spacing..]);
        }
        for i in 0..height {
            if early + i >= top {
                self.store(simd, squares[i], &mut out[(early + i) * spacing + first..]);
            }
        }
        if TARGETS {
            self.store(simd, shifts, &mut out[target_row(self.dim) * spacing + first..]);
        }
        WIDTH
    }

    #[inline(always)]
    fn store<S: Isa, const WIDTH: usize>(self, simd: S, sums: [Pack<S>; WIDTH], out: &mut [Pack<S>]) {
        let out = &mut out[..WIDTH];
        for k in 0..WIDTH {
            out[k] = sums[k].mul_add(simd.splat(self.scale), if self.fresh { simd.splat(0.0) } else { out[k] });
        }
    }
}

/// Space for a chunk of weighted observations, rewritten as √w x and √w t so that the tiles need no weights.
#[derive(Default)]
pub struct Weighted {
    ids: Vec<u32>,
    targets: Table,
    table: Table,
}

impl Weighted {
    /// The targets alone, decoded and with their offsets.
    #[inline(always)]
    fn shift(&mut self, part: &Observations, span: Range<usize>) -> &[f64] {
        let shifted = self.targets.first(span.len());
        let (outs, ids) = (shifted.iter_mut(), &part.ids[span.clone()]);
        if let (Targets::Plain(all), Some(offsets)) = (part.targets, part.offsets) {
            outs.zip(&all[span]).zip(ids).for_each(|((out, target), &id)| *out = target + offsets[id as usize]);
        } else {
            outs.zip(span).for_each(|(out, at)| *out = part.target(at));
        }
        shifted
    }

    #[inline(always)]
    fn copy<S: Isa>(
        &mut self,
        simd: S,
        part: &Observations,
        weights: &[f64],
        span: Range<usize>,
        dim: usize,
    ) -> (&[u32], &[f64], &[f64]) {
        let (len, stride) = (span.len(), padded(dim));
        self.ids.extend(self.ids.len() as u32..len as u32);
        let (targets, table) = (self.targets.first(len), self.table.first(len * stride));
        for (r, at) in span.enumerate() {
            let (root, row) = (weights[at].sqrt(), &part.table[part.ids[at] as usize * part.stride..][..dim]);
            targets[r] = root * part.target(at);
            for (out, x) in table[r * stride..][..stride].chunks_exact_mut(S::LANES).zip(row.chunks(S::LANES)) {
                (simd.load_head(x) * root).store(out);
            }
        }
        (&self.ids[..len], targets, table)
    }
}
