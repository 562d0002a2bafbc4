//! The Cholesky factorisation A = LLᵀ of a dense positive-definite matrix.

mod condition;
#[cfg(test)]
mod tests;

use nalgebra::DMatrix;

use super::product::{Block, add_columns, add_product};
use super::simd::vectorize;
use super::triangular::{self, Operation};

/// Panels up to this wide are factored a column at a time.
const PANEL: usize = 48;

/// The factor L. Solves and products work in place, on a vector or on each column of a column-major matrix.
#[derive(Clone, Debug)]
pub struct Cholesky {
    lower: DMatrix<f64>,
}

/// The first pivot that was not a finite positive number.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct NotPositive {
    pub pivot: usize,
}

impl Cholesky {
    /// Storage for a factor of order `n`.
    pub fn new(n: usize) -> Self {
        Self { lower: DMatrix::zeros(n, n) }
    }

    /// Adopts the lower triangle of a square matrix as the factor.
    pub fn from_lower(mut lower: DMatrix<f64>) -> Self {
        assert!(lower.is_square());
        lower.fill_upper_triangle(0.0, 1);
        Self { lower }
    }

    /// Factors the column-major `a`, of which only the lower triangle is read.
    pub fn factor(&mut self, a: &[f64]) -> Result<(), NotPositive> {
        let n = self.dim();
        let l = self.lower.as_mut_slice();
        assert_eq!(a.len(), l.len());
        match n {
            1 => factor_small::<1>(a, l),
            2 => factor_small::<2>(a, l),
            3 => factor_small::<3>(a, l),
            4 => factor_small::<4>(a, l),
            5 => factor_small::<5>(a, l),
            6 => factor_small::<6>(a, l),
            7 => factor_small::<7>(a, l),
            8 => factor_small::<8>(a, l),
            _ => {
                l.copy_from_slice(a);
                let outcome = factor_in_place(l, n);
                (1..n).for_each(|j| l[j * n..][..j].fill(0.0));
                outcome
            }
        }
    }

    pub fn dim(&self) -> usize {
        self.lower.nrows()
    }

    pub fn lower(&self) -> &DMatrix<f64> {
        &self.lower
    }

    /// ln det A.
    pub fn log_det(&self) -> f64 {
        2.0 * log_product(self.lower.as_slice().iter().step_by(self.dim() + 1).copied())
    }

    /// x ← A⁻¹x
    #[cfg(test)]
    pub fn solve(&self, x: &mut [f64]) {
        self.solve_lower(x);
        self.solve_upper(x);
    }

    /// x ← L⁻¹x
    pub fn solve_lower(&self, x: &mut [f64]) {
        Operation::SolveLower.on_columns(self.block(), x);
    }

    /// x ← L⁻ᵀx
    pub fn solve_upper(&self, x: &mut [f64]) {
        Operation::SolveUpper.on_columns(self.block(), x);
    }

    /// x ← Lx
    pub fn mul_lower(&self, x: &mut [f64]) {
        Operation::MulLower.on_columns(self.block(), x);
    }

    /// x ← Lᵀx
    pub fn mul_upper(&self, x: &mut [f64]) {
        Operation::MulUpper.on_columns(self.block(), x);
    }

    /// The diagonal of A⁻¹: the marginal variances, when A is a precision.
    pub fn inverse_diagonal(&self) -> Vec<f64> {
        triangular::inverse_diagonal_of_square(self.block())
    }

    /// Writes A⁻¹, exactly symmetric. To apply it to something, use `solve`.
    pub fn inverse(&self, out: &mut [f64]) {
        assert_eq!(out.len(), self.lower.len());
        triangular::inverse_of_square(self.block(), out);
    }

    #[inline(always)]
    fn block(&self) -> Block<'_> {
        Block::new(self.lower.as_slice(), self.dim(), self.dim(), self.dim())
    }
}

/// Replaces the lower triangle of `a` with its factor, and uses the upper triangle as scratch.
pub(super) fn factor_in_place(a: &mut [f64], n: usize) -> Result<(), NotPositive> {
    factor_columns(a, n, 0, n)
}

/// The logarithm of a product, taking a logarithm only when the running product nears the end of the range.
pub(super) fn log_product(factors: impl Iterator<Item = f64>) -> f64 {
    let (mut sum, mut product) = (0.0, 1.0_f64);
    for factor in factors {
        let next = product * factor;
        if next.is_normal() {
            product = next;
        } else {
            sum += product.ln() + factor.ln();
            product = 1.0;
        }
    }
    sum + product.ln()
}

/// A NaN or an infinity anywhere in a row reaches that row's pivot, so this one test catches them all.
#[inline(always)]
pub(super) fn check_pivot(value: f64, pivot: usize) -> Result<f64, NotPositive> {
    if value > 0.0 && value < f64::INFINITY { Ok(value) } else { Err(NotPositive { pivot }) }
}

/// With the order a constant, the loops unroll and the bounds checks go.
fn factor_small<const N: usize>(a: &[f64], l: &mut [f64]) -> Result<(), NotPositive> {
    let (a, l) = (&a[..N * N], &mut l[..N * N]);
    for j in 0..N {
        let reduced = |l: &[f64], i: usize| (0..j).fold(a[i + j * N], |x, k| x - l[i + k * N] * l[j + k * N]);
        let pivot = check_pivot(reduced(l, j), j)?.sqrt();
        l[j + j * N] = pivot;
        for i in j + 1..N {
            l[i + j * N] = reduced(l, i) / pivot;
        }
    }
    Ok(())
}

/// Factors `width` whole columns, of which the leftmost is column `first`. Earlier columns are already subtracted.
fn factor_columns(columns: &mut [f64], n: usize, first: usize, width: usize) -> Result<(), NotPositive> {
    if width <= PANEL {
        return vectorize(
            #[inline(always)]
            || factor_panel(columns, n, first, width),
        );
    }
    let half = (width / 2).next_multiple_of(8);
    let middle = first + half;
    let (left, right) = columns.split_at_mut(half * n);
    factor_columns(left, n, first, half)?;
    subtract_square(&mut right[middle..], n, width - half, Block::new(&left[middle..], n, n - middle, half));
    factor_columns(right, n, middle, width - half)
}

#[inline(always)]
fn factor_panel(columns: &mut [f64], n: usize, first: usize, width: usize) -> Result<(), NotPositive> {
    for done in 0..width {
        let j = first + done;
        let (left, right) = columns.split_at_mut(done * n);
        let column = &mut right[j..n];
        if done > 0 {
            add_columns(column, &left[j..], n, done, |k| -left[j + k * n]);
        }
        let pivot = check_pivot(column[0], j)?.sqrt();
        let scale = pivot.recip();
        column.iter_mut().for_each(|x| *x *= scale);
        column[0] = pivot;
    }
    Ok(())
}

/// Subtracts the first `width` columns of AAᵀ from C, skipping most of what lies above the diagonal.
fn subtract_square(c: &mut [f64], stride: usize, width: usize, a: Block) {
    let rows = |first, count| a.part((first, 0), count, a.columns);
    if width <= 2 * PANEL {
        return add_product(c, stride, -1.0, a, rows(0, width).transpose());
    }
    let half = (width / 2).next_multiple_of(8);
    let below = rows(half, a.rows - half);
    subtract_square(c, stride, half, rows(0, half));
    add_product(&mut c[half..], stride, -1.0, below, rows(0, half).transpose());
    subtract_square(&mut c[half + half * stride..], stride, width - half, below);
}
