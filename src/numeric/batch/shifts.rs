//! The shifts of blocks that all observe every row of a table: a matrix product with few columns.
#![allow(unsafe_code)]

use rayon::prelude::*;

use super::padded;
use super::plan::TASK_COST;
use crate::numeric::simd::{Isa, MAX_LANES, dispatch};

/// The most blocks in one tile.
const MAX_HEIGHT: usize = 8;

/// Adds `scale` · `weights` · `table` to `extra`. Each block has a row of `dim` values in `extra`, and a row of
/// `weights` with one value for each padded row of `table`.
pub fn shifts(weights: &[f64], table: &[f64], dim: usize, scale: f64, extra: &mut [f64]) {
    if weights.is_empty() || extra.is_empty() {
        return;
    }
    let rows = weights.len() / (extra.len() / dim);
    let add = |(weights, extra): (&[f64], &mut [f64])| dispatch!(simd => add_product(simd, weights, table, dim, scale, extra));
    let span = TASK_COST.div_ceil(rows * dim.div_ceil(MAX_LANES)).next_multiple_of(MAX_HEIGHT);
    if extra.len() < 2 * span * dim {
        add((weights, extra));
    } else {
        weights.par_chunks(span * rows).zip(extra.par_chunks_mut(span * dim)).for_each(add);
    }
}

#[inline(always)]
fn add_product<S: Isa>(simd: S, weights: &[f64], table: &[f64], dim: usize, scale: f64, extra: &mut [f64]) {
    let (rows, height) = (weights.len() / (extra.len() / dim), S::REGISTERS / 4);
    for (weights, extra) in weights.chunks(height * rows).zip(extra.chunks_mut(height * dim)) {
        let product = Product { weights, table: &table[..rows * padded(dim)], rows, dim, scale };
        for first in (0..dim).step_by(2 * S::LANES) {
            if dim - first > S::LANES {
                product.add_tile::<S, 2>(simd, first, extra);
            } else {
                product.add_tile::<S, 1>(simd, first, extra);
            }
        }
    }
}

/// The product for the few blocks of one tile.
struct Product<'a> {
    weights: &'a [f64],
    table: &'a [f64],
    rows: usize,
    dim: usize,
    scale: f64,
}

impl Product<'_> {
    /// Adds `WIDTH` registers of columns, from column `first`.
    #[inline(always)]
    #[expect(clippy::needless_range_loop, reason = "constant ranges unroll, which keeps the tile in registers")]
    fn add_tile<S: Isa, const WIDTH: usize>(&self, simd: S, first: usize, extra: &mut [f64]) {
        let Self { rows, dim, scale, .. } = *self;
        let height = S::REGISTERS / 4;
        // A short tile repeats its last block.
        let mut weights = [self.weights; MAX_HEIGHT];
        for block in 0..height {
            weights[block] = &self.weights[(block * rows).min(self.weights.len() - rows)..][..rows];
        }
        let mut totals = [[simd.splat(0.0); WIDTH]; MAX_HEIGHT];
        for (r, row) in (0..rows).zip(self.table.chunks_exact(padded(dim))) {
            let mut x = [simd.load_head(&row[first + (WIDTH - 1) * S::LANES..]); WIDTH];
            if WIDTH == 2 {
                x[0] = simd.load(&row[first..]);
            }
            for block in 0..height {
                // SAFETY: each block's weights were cut to `rows` values.
                let weight = simd.splat(unsafe { *weights[block].get_unchecked(r) });
                for k in 0..WIDTH {
                    totals[block][k] = x[k].mul_add(weight, totals[block][k]);
                }
            }
        }
        for block in 0..height {
            if let Some(row) = extra.get_mut(block * dim..(block + 1) * dim) {
                for k in 0..WIDTH {
                    let out = &mut row[first + k * S::LANES..];
                    totals[block][k].mul_add(simd.splat(scale), simd.load_head(out)).store_head(out);
                }
            }
        }
    }
}
