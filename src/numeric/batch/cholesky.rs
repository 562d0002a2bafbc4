//! Builds, factors and solves one small symmetric system in each vector lane.
#![allow(unsafe_code)]
#![expect(clippy::needless_range_loop, reason = "constant ranges unroll, which keeps a tile in registers")]

use crate::numeric::simd::tile::{Tile, with_height};
use crate::numeric::simd::{Isa, MAX_LANES, Pack, Table};

/// The lower triangle of a matrix of side `size`, column after column, with a right-hand side as one more row.
/// Factoring that row with the rest is forward substitution.
pub struct System<'a, S: Isa> {
    simd: S,
    size: usize,
    entries: &'a mut [Pack<S>],
}

/// The distance between the columns of a system. An odd one spreads them over the sets of the cache.
#[inline(always)]
pub fn stride(size: usize) -> usize {
    (size + 1) | 1
}

impl<'a, S: Isa> System<'a, S> {
    /// A system whose entries are yet to be set.
    #[inline(always)]
    pub fn new(simd: S, size: usize, space: &'a mut Table) -> Self {
        let entries = simd.as_packs(space.first((size + 1) * stride(size) * S::LANES));
        // Tiles work on this corner too, and what an earlier system left there might be a slow subnormal.
        entries[size * stride(size) + size] = simd.splat(0.0);
        Self { simd, size, entries }
    }

    /// Sets the matrix to `entry(row, column)` in every lane.
    #[inline(always)]
    pub fn fill(&mut self, entry: impl Fn(usize, usize) -> f64) {
        for column in 0..self.size {
            for row in column..self.size {
                *self.at(row, column) = self.simd.splat(entry(row, column));
            }
        }
    }

    /// Sets a row to `shared` plus, in each lane, the values from `start` in that lane's own part of `own`.
    #[inline(always)]
    pub fn set_row(&mut self, row: usize, shared: &[f64], own: &[f64], start: usize) {
        let (simd, stride, part) = (self.simd, stride(self.size), own.len() / S::LANES);
        let len = shared.len();
        assert!(row <= self.size && len <= self.size && start + len.next_multiple_of(4) <= part);
        let mut rows = [own.as_ptr(); MAX_LANES];
        for lane in 0..S::LANES {
            rows[lane] = own.as_ptr().wrapping_add(lane * part);
        }
        for first in (0..len.div_ceil(4)).map(|quad| 4 * quad) {
            // SAFETY: asserted above.
            let columns = unsafe { simd.read_columns(&rows, start + first) };
            for k in 0..4 {
                if first + k < len {
                    // SAFETY: the assertion keeps the row and the column inside the system.
                    unsafe {
                        *self.entries.get_unchecked_mut((first + k) * stride + row) = columns[k] + shared[first + k]
                    };
                }
            }
        }
    }

    #[inline(always)]
    pub fn at(&mut self, row: usize, column: usize) -> &mut Pack<S> {
        &mut self.entries[column * stride(self.size) + row]
    }

    #[inline(always)]
    pub fn right_side(&mut self, column: usize) -> &mut Pack<S> {
        self.at(self.size, column)
    }

    /// Adds v vᵀ for the `count` vectors v that lie `spacing` apart, each ending in its entry for the right-hand side.
    #[inline(never)]
    pub fn add_squares(&mut self, vectors: &[Pack<S>], spacing: usize, count: usize) {
        let (simd, size, entries) = (self.simd, self.size, &mut *self.entries);
        simd.enter(
            #[inline(always)]
            move || {
                let stride = stride(size);
                for i in (0..size + 1).step_by(S::TILE) {
                    with_height!(S::TILE.min(size + 1 - i), HEIGHT => {
                        for j in (0..i).step_by(S::TILE) {
                            let mut tile = Tile::<S, HEIGHT, false>::load(simd, &entries[j * stride + i..], stride);
                            tile.update::<false>(&vectors[i..], &vectors[j..], spacing, count);
                            tile.store(&mut entries[j * stride + i..], stride);
                        }
                        let mut tile = Tile::<S, HEIGHT, true>::load(simd, &entries[i * stride + i..], stride);
                        tile.update::<false>(&vectors[i..], &vectors[i..], spacing, count);
                        tile.store(&mut entries[i * stride + i..], stride);
                    });
                }
            },
        );
    }

    /// Replaces the matrix by its Cholesky factor L, with reciprocals on the diagonal, and the right-hand side h by L⁻¹h.
    /// Returns 0 in the lanes where every pivot exceeds `smallest_pivot` times its diagonal entry, and 1 elsewhere.
    #[inline(never)]
    pub fn factor(&mut self, smallest_pivot: f64) -> Pack<S> {
        let (simd, size, entries) = (self.simd, self.size, &mut *self.entries);
        simd.enter(#[inline(always)] move || {
            let mut failed = simd.splat(0.0);
            for j in (0..size).step_by(S::TILE) {
                with_height!(S::TILE.min(size + 1 - j), HEIGHT => {
                    failed = factor_diagonal::<S, HEIGHT>(simd, entries, size, j, smallest_pivot, failed);
                });
                for i in (j + S::TILE..size + 1).step_by(S::TILE) {
                    with_height!(S::TILE.min(size + 1 - i), HEIGHT => factor_below::<S, HEIGHT>(simd, entries, stride(size), i, j));
                }
            }
            failed
        })
    }

    /// Replaces x by L⁻ᵀx, once the system is factored.
    #[inline(always)]
    pub fn solve_transposed(&self, x: &mut [Pack<S>]) {
        substitute::<S, _, true>(self.simd, self.entries, x);
    }
}

#[inline(always)]
fn factor_diagonal<S: Isa, const HEIGHT: usize>(
    simd: S,
    entries: &mut [Pack<S>],
    size: usize,
    j: usize,
    smallest_pivot: f64,
    mut failed: Pack<S>,
) -> Pack<S> {
    let stride = stride(size);
    let mut tile = Tile::<S, HEIGHT, true>::load(simd, &entries[j * stride + j..], stride);
    let original = tile.0;
    tile.update::<true>(&entries[j..], &entries[j..], stride, j);
    let l = &mut tile.0;
    for column in 0..HEIGHT {
        // The corner below the last column belongs to no equation.
        if column == HEIGHT - 1 && j + column == size {
            break;
        }
        let pivot = l[column][column];
        failed = (original[column][column].abs() * smallest_pivot).if_below(pivot, failed, simd.splat(1.0));
        l[column][column] = simd.inverse_sqrt(pivot);
        for row in 0..HEIGHT {
            if row > column {
                l[column][row] = l[column][row] * l[column][column];
            }
        }
        for later in 0..HEIGHT {
            for row in 0..HEIGHT {
                if column < later && later <= row {
                    l[later][row] = l[later][row].sub_product(l[column][row], l[column][later]);
                }
            }
        }
    }
    tile.store(&mut entries[j * stride + j..], stride);
    failed
}

#[inline(always)]
fn factor_below<S: Isa, const HEIGHT: usize>(simd: S, entries: &mut [Pack<S>], stride: usize, i: usize, j: usize) {
    let mut tile = Tile::<S, HEIGHT, false>::load(simd, &entries[j * stride + i..], stride);
    tile.update::<true>(&entries[i..], &entries[j..], stride, j);
    let l = &mut tile.0;
    for column in 0..S::TILE {
        let diagonal = &entries[(j + column) * stride + j..][..S::TILE];
        for row in 0..HEIGHT {
            l[column][row] = l[column][row] * diagonal[column];
            for later in 0..S::TILE {
                if later > column {
                    l[later][row] = l[later][row].sub_product(l[column][row], diagonal[later]);
                }
            }
        }
    }
    tile.store(&mut entries[j * stride + i..], stride);
}

/// An entry of a factor, which either differs between the lanes or is shared by them.
pub trait Entry<S: Isa>: Copy {
    fn spread(self, simd: S) -> Pack<S>;
}

impl<S: Isa> Entry<S> for Pack<S> {
    #[inline(always)]
    fn spread(self, _: S) -> Pack<S> {
        self
    }
}

impl<S: Isa> Entry<S> for f64 {
    #[inline(always)]
    fn spread(self, simd: S) -> Pack<S> {
        simd.splat(self)
    }
}

/// Replaces x by L⁻¹x or by L⁻ᵀx, for a factor laid out as [`System::factor`] leaves it.
#[inline(never)]
pub fn substitute<S: Isa, E: Entry<S>, const TRANSPOSED: bool>(simd: S, factor: &[E], x: &mut [Pack<S>]) {
    simd.enter(
        #[inline(always)]
        move || {
            let size = x.len();
            match size % 4 {
                0 => {}
                odd => with_height!(odd, HEIGHT => substitute_rows::<S, E, TRANSPOSED, HEIGHT>(simd, factor, x, 0)),
            }
            for first in (size % 4..size).step_by(4) {
                substitute_rows::<S, E, TRANSPOSED, 4>(simd, factor, x, first);
            }
        },
    );
}

/// Finds several unknowns together, so that their sums overlap. They are counted from the end if `TRANSPOSED`.
#[inline(always)]
fn substitute_rows<S: Isa, E: Entry<S>, const TRANSPOSED: bool, const HEIGHT: usize>(
    simd: S,
    factor: &[E],
    x: &mut [Pack<S>],
    first: usize,
) {
    let (size, stride) = (x.len(), stride(x.len()));
    assert!(first + HEIGHT <= size && size * stride <= factor.len());
    let place = |i: usize| if TRANSPOSED { size - 1 - i } else { i };
    let entry = |i: usize, k: usize| {
        let at = if TRANSPOSED { place(i) * stride + place(k) } else { k * stride + i };
        // SAFETY: i and k are below `first + HEIGHT`, so the assertion above covers the entry.
        unsafe { factor.get_unchecked(at) }
    };
    let mut totals = [simd.splat(0.0); HEIGHT];
    for row in 0..HEIGHT {
        totals[row] = x[place(first + row)];
    }
    for k in 0..first {
        let known = x[place(k)];
        for row in 0..HEIGHT {
            totals[row] = totals[row].sub_product(entry(first + row, k).spread(simd), known);
        }
    }
    for row in 0..HEIGHT {
        let known = totals[row] * entry(first + row, first + row).spread(simd);
        x[place(first + row)] = known;
        for later in 0..HEIGHT {
            if later > row {
                totals[later] = totals[later].sub_product(entry(first + later, first + row).spread(simd), known);
            }
        }
    }
}
