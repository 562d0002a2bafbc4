//! The Gram matrix XᵀX of a tall matrix that arrives a few rows at a time.

use std::cell::RefCell;
use std::ops::Range;

use super::simd::tile::{Tile, with_height};
use super::simd::{Isa, Pack, Table, dispatch};

/// Rows taken at a time: enough to pay for summing a tile's lanes, few enough to keep one panel in the first cache.
const SLAB: usize = 256;

/// Columns whose slab fits in the second cache. A multiple of every tile's side.
const BAND: usize = 192;

/// Smaller values count as zero, because their products would be subnormal, which many processors handle slowly.
const NEGLIGIBLE: f64 = 1e-150;

thread_local! {
    static PANELS: RefCell<Table> = RefCell::default();
}

type Column<'f, 'a> = &'f dyn Fn(usize) -> &'a [f64];

#[derive(Clone, Debug)]
pub struct Gram {
    size: usize,
    /// The lower triangle, row after row.
    lower: Vec<f64>,
}

impl Gram {
    pub fn new(size: usize) -> Self {
        Self { size, lower: vec![0.0; row_start(size)] }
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

    /// Each lane sums its own share of the rows. A panel interleaves the registers of one tile's columns.
    #[inline(always)]
    fn add_slab<S: Isa>(&mut self, simd: S, column: Column, rows: Range<usize>, panels: &mut Table) {
        let (size, steps) = (self.size, rows.len().div_ceil(S::LANES));
        let panels = simd.as_packs(panels.first(size.next_multiple_of(S::TILE) * steps * S::LANES));
        for j in 0..size {
            let panel = &mut panels[(j - j % S::TILE) * steps..][..S::TILE * steps];
            copy_column(simd, &column(j)[rows.clone()], panel, j % S::TILE);
        }
        for band in (0..size).step_by(BAND) {
            for i in (band..size).step_by(S::TILE) {
                with_height!(S::TILE.min(size - i), HEIGHT => {
                    for j in (band..i.min(band + BAND)).step_by(S::TILE) {
                        self.add_tile::<_, HEIGHT, false>(simd, panels, steps, i, j);
                    }
                    if i < band + BAND {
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

#[inline(always)]
fn copy_column<S: Isa>(simd: S, column: &[f64], panel: &mut [Pack<S>], place: usize) {
    let (negligible, zero) = (simd.splat(NEGLIGIBLE), simd.splat(0.0));
    let whole = column.chunks_exact(S::LANES);
    if !whole.remainder().is_empty() {
        let x = simd.load_head(whole.remainder());
        panel[whole.len() * S::TILE + place] = x.abs().if_below(negligible, zero, x);
    }
    for (values, step) in whole.zip(panel.chunks_exact_mut(S::TILE)) {
        let x = simd.load(values);
        step[place] = x.abs().if_below(negligible, zero, x);
    }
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
    fn tiny_values_vanish_and_nan_does_not() {
        on_every_level(1, || {
            let mut gram = Gram::new(3);
            gram.add(&[1e-160, -1e-160, 1.0, 2.0, f64::NAN, 0.0], 2, 2);
            assert_eq!([gram.get(0, 0), gram.get(1, 1)], [0.0, 5.0]);
            assert!(gram.get(1, 2).is_nan());
        });
    }
}
