//! The Gram matrix XᵀX of a tall matrix that arrives a few rows at a time.

use std::cell::RefCell;
use std::ops::Range;

use super::simd::tile::{Tile, with_height};
use super::simd::{Isa, Pack, Table, dispatch};

/// Rows taken at a time: enough to pay for summing a tile's lanes, few enough to keep one panel in the first cache.
pub const SLAB: usize = 256;

/// Columns whose slab fits in the second cache. A multiple of every tile's side.
const BAND: usize = 192;

/// Smaller values count as zero, because their products would be subnormal, which many processors handle slowly.
const NEGLIGIBLE: f64 = 1e-150;

/// A slab's product of two columns is left out below this share of a typical one's. Even 100,000 such slabs would not
/// add up to the rounding error of the rest.
const IMMATERIAL: f64 = 1e-21;

thread_local! {
    static PANELS: RefCell<Table> = RefCell::default();
}

type Column<'f, 'a> = &'f dyn Fn(usize) -> &'a [f64];

#[derive(Clone, Debug)]
pub struct Gram {
    size: usize,
    /// The lower triangle, row after row.
    lower: Vec<f64>,
    /// By column, if some products may be left out.
    typical: Vec<f64>,
}

impl Gram {
    pub fn new(size: usize) -> Self {
        Self::sparing(size, &[])
    }

    /// One that leaves out products too small to count, given each column's sum of squares over a slab's worth of its
    /// rows. With no such sums it leaves out nothing.
    pub fn sparing(size: usize, typical: &[f64]) -> Self {
        Self { size, lower: vec![0.0; row_start(size)], typical: typical.to_vec() }
    }

    /// Adds XᵀX, where column j of X is `columns[j * stride..][..rows]`.
    pub fn add(&mut self, columns: &[f64], stride: usize, rows: usize) {
        self.add_columns(&|j| &columns[j * stride..], rows);
    }

    /// The same for columns that lie anywhere.
    pub fn add_columns(&mut self, column: Column, rows: usize) {
        PANELS.with_borrow_mut(|panels| {
            for first in (0..rows).step_by(SLAB) {
                dispatch!(simd => self.add_slab(simd, column, first..rows.min(first + SLAB), panels));
            }
        });
    }

    pub fn merge(&mut self, other: &Gram) {
        assert_eq!(self.size, other.size);
        self.lower.iter_mut().zip(&other.lower).for_each(|(total, part)| *total += part);
    }

    pub fn get(&self, i: usize, j: usize) -> f64 {
        self.lower[row_start(i.max(j)) + i.min(j)]
    }

    pub fn diagonal(&self) -> Vec<f64> {
        (0..self.size).map(|i| self.get(i, i)).collect()
    }

    /// Each lane sums its own share of the rows. A panel interleaves the registers of one tile's columns.
    #[inline(always)]
    fn add_slab<S: Isa>(&mut self, simd: S, column: Column, rows: Range<usize>, panels: &mut Table) {
        let (size, steps) = (self.size, rows.len().div_ceil(S::LANES));
        let panels = simd.as_packs(panels.first(size.next_multiple_of(S::TILE) * steps * S::LANES));
        // By panel: how its squares compare with the typical ones. A NaN leaves nothing out.
        let mut shares = vec![0.0; self.typical.len().div_ceil(S::TILE)];
        for j in 0..size {
            let panel = &mut panels[(j - j % S::TILE) * steps..][..S::TILE * steps];
            let squares = copy_column(simd, &column(j)[rows.clone()], panel, j % S::TILE);
            if let Some(typical) = self.typical.get(j) {
                shares[j / S::TILE] += squares.sum() / (typical + f64::MIN_POSITIVE);
            }
        }
        let is_immaterial = |i: usize, j: usize| {
            !shares.is_empty() && shares[i / S::TILE] * shares[j / S::TILE] < IMMATERIAL * IMMATERIAL
        };
        for band in (0..size).step_by(BAND) {
            for i in (band..size).step_by(S::TILE) {
                with_height!(S::TILE.min(size - i), HEIGHT => {
                    for j in (band..i.min(band + BAND)).step_by(S::TILE) {
                        if !is_immaterial(i, j) {
                            self.add_tile::<_, HEIGHT, false>(simd, panels, steps, i, j);
                        }
                    }
                    if i < band + BAND && !is_immaterial(i, i) {
                        self.add_tile::<_, HEIGHT, true>(simd, panels, steps, i, i);
                    }
                });
            }
        }
    }

    #[inline(always)]
    fn add_tile<S: Isa, const HEIGHT: usize, const DIAGONAL: bool>(
        &mut self,
        simd: S,
        panels: &[Pack<S>],
        steps: usize,
        i: usize,
        j: usize,
    ) {
        let mut tile = Tile::<S, HEIGHT, DIAGONAL>::zeros(simd);
        tile.update::<false>(&panels[i * steps..], &panels[j * steps..], S::TILE, steps);
        for row in 0..HEIGHT {
            let totals = &mut self.lower[row_start(i + row) + j..][..if DIAGONAL { row + 1 } else { S::TILE }];
            for (total, column) in totals.iter_mut().zip(&tile.0) {
                *total += column[row].sum();
            }
        }
    }
}

/// Gives the sums of its squares.
#[inline(always)]
fn copy_column<S: Isa>(simd: S, column: &[f64], panel: &mut [Pack<S>], place: usize) -> Pack<S> {
    let (negligible, zero) = (simd.splat(NEGLIGIBLE), simd.splat(0.0));
    let (whole, mut squares) = (column.chunks_exact(S::LANES), [zero; 2]);
    if !whole.remainder().is_empty() {
        let x = simd.load_head(whole.remainder());
        let x = x.abs().if_below(negligible, zero, x);
        (panel[whole.len() * S::TILE + place], squares[0]) = (x, x * x);
    }
    for (values, step) in whole.zip(panel.chunks_exact_mut(S::TILE)) {
        let x = simd.load(values);
        let x = x.abs().if_below(negligible, zero, x);
        (step[place], squares) = (x, [squares[1], x.mul_add(x, squares[0])]);
    }
    squares[0] + squares[1]
}

fn row_start(row: usize) -> usize {
    row * (row + 1) / 2
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::numeric::random::{fill_normal, stream};
    use crate::numeric::simd::testing::{on_every_level, seeded};

    proptest! {
        #![proptest_config(seeded(48))]

        #[test]
        fn matches_its_twin(seed: u64, size in prop_oneof![9 => 1..30_usize, 1 => 190..210_usize], rows in 0..600_usize, gap in 0..9_usize) {
            let stride = rows + gap;
            let mut x = vec![f64::NAN; size * stride];
            (0..size).for_each(|j| fill_normal(&mut stream(seed, &[j as u64]), &mut x[j * stride..][..rows]));
            let grams = on_every_level(1, || {
                let (mut gram, mut other) = (Gram::new(size), Gram::new(size));
                gram.add(&x, stride, rows / 4);
                other.add(&x[rows / 4..], stride, rows - rows / 4);
                gram.merge(&other);
                gram
            });
            for (i, j) in (0..size * size).map(|at| (at / size, at % size)) {
                let wanted: f64 = (0..rows).map(|r| x[i * stride + r] * x[j * stride + r]).sum();
                prop_assert!(grams.iter().all(|gram| (gram.get(i, j) - wanted).abs() < 1e-10));
            }
        }
    }

    #[test]
    fn sparing_leaves_out_only_what_rounding_would() {
        let (size, rows) = (60, 40 * SLAB);
        // Bells of very different heights, along sorted rows.
        let entry =
            |j: usize, r: usize| 1e9_f64.powi(j as i32 % 5 - 2) * (-(r as f64 / 170.0 - j as f64).powi(2)).exp();
        let x = Vec::from_iter((0..size * rows).map(|at| entry(at / rows, at % rows)));
        let typical =
            Vec::from_iter((0..size).map(|j| (0..rows).step_by(40).map(|r| entry(j, r).powi(2)).sum::<f64>()));
        on_every_level(1, || {
            let [mut whole, mut spared] = [Gram::new(size), Gram::sparing(size, &typical)];
            [&mut whole, &mut spared].into_iter().for_each(|gram| gram.add(&x, rows, rows));
            for (i, j) in (0..size * size).map(|at| (at / size, at % size)) {
                let bound = 1e-15 * (whole.get(i, i) * whole.get(j, j)).sqrt();
                assert!((spared.get(i, j) - whole.get(i, j)).abs() <= bound);
            }
            assert!(whole.get(0, 20) > 0.0 && spared.get(0, 20) == 0.0);
        });
    }

    #[test]
    fn tiny_values_vanish_and_nan_does_not() {
        on_every_level(1, || {
            let mut gram = Gram::new(3);
            gram.add(&[1e-160, -1e-160, 1.0, 2.0, f64::NAN, 0.0], 2, 2);
            assert_eq!([gram.get(0, 0), gram.get(1, 1)], [0.0, 5.0]);
            assert!(gram.get(1, 2).is_nan());
        });
    }
}
