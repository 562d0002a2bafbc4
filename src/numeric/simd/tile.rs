//! A tile of a lower triangle held in registers: the inner loop of Gram matrices and of Cholesky factors.
#![allow(unsafe_code)]

use super::{Isa, Pack};

const MAX_TILE: usize = 4;

/// Evaluates `$body` with the constant `$name` equal to `$height`, which is from 1 to [`Isa::TILE`].
macro_rules! with_height {
    ($height:expr, $name:ident => $body:expr) => {
        match $height {
            1 => {
                const $name: usize = 1;
                $body
            }
            2 => {
                const $name: usize = 2;
                $body
            }
            3 => {
                const $name: usize = 3;
                $body
            }
            _ => {
                const $name: usize = 4;
                $body
            }
        }
    };
}
pub(in crate::numeric) use with_height;

/// `HEIGHT` rows of [`Isa::TILE`] columns, or on the diagonal a lower triangle of that side. Indexed column first.
pub struct Tile<S: Isa, const HEIGHT: usize, const DIAGONAL: bool>(pub [[Pack<S>; HEIGHT]; MAX_TILE]);

#[expect(clippy::needless_range_loop, reason = "constant ranges unroll, which keeps the tile in registers")]
impl<S: Isa, const HEIGHT: usize, const DIAGONAL: bool> Tile<S, HEIGHT, DIAGONAL> {
    pub const WIDTH: usize = if DIAGONAL { HEIGHT } else { S::TILE };

    /// Whether the tile has this entry.
    #[inline(always)]
    pub fn holds(row: usize, column: usize) -> bool {
        !DIAGONAL || row >= column
    }

    #[inline(always)]
    pub fn zeros(simd: S) -> Self {
        Self([[simd.splat(0.0); HEIGHT]; MAX_TILE])
    }

    /// Reads the tile whose columns start at `corner[0]`, `corner[stride]` and so on.
    #[inline(always)]
    pub fn load(simd: S, corner: &[Pack<S>], stride: usize) -> Self {
        let mut tile = Self::zeros(simd);
        assert!(fits(corner, stride, Self::WIDTH, HEIGHT));
        for column in 0..Self::WIDTH {
            for row in 0..HEIGHT {
                if Self::holds(row, column) {
                    // SAFETY: asserted above.
                    tile.0[column][row] = unsafe { *corner.get_unchecked(column * stride + row) };
                }
            }
        }
        tile
    }

    #[inline(always)]
    pub fn store(&self, corner: &mut [Pack<S>], stride: usize) {
        assert!(fits(corner, stride, Self::WIDTH, HEIGHT));
        for column in 0..Self::WIDTH {
            for row in 0..HEIGHT {
                if Self::holds(row, column) {
                    // SAFETY: asserted above.
                    unsafe { *corner.get_unchecked_mut(column * stride + row) = self.0[column][row] };
                }
            }
        }
    }

    /// Adds, or subtracts, `left[step * stride + row] * right[step * stride + column]` over the steps.
    /// A diagonal tile takes both factors from `left`.
    #[inline(always)]
    pub fn update<const SUBTRACT: bool>(&mut self, left: &[Pack<S>], right: &[Pack<S>], stride: usize, steps: usize) {
        assert!(steps == 0 || (fits(left, stride, steps, HEIGHT) && fits(right, stride, steps, Self::WIDTH)));
        for step in 0..steps {
            // SAFETY: asserted above.
            let a = unsafe { *left.as_ptr().add(step * stride).cast::<[Pack<S>; HEIGHT]>() };
            for column in 0..Self::WIDTH {
                // SAFETY: asserted above.
                let b = if DIAGONAL { a[column] } else { unsafe { *right.get_unchecked(step * stride + column) } };
                for row in 0..HEIGHT {
                    if Self::holds(row, column) {
                        let total = &mut self.0[column][row];
                        *total = if SUBTRACT { total.sub_product(a[row], b) } else { a[row].mul_add(b, *total) };
                    }
                }
            }
        }
    }
}

/// Whether `values` has `count` runs of `len`, `stride` apart.
#[inline(always)]
fn fits<T>(values: &[T], stride: usize, count: usize, len: usize) -> bool {
    (count - 1) * stride + len <= values.len()
}
