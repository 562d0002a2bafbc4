//! The densities of families with a positive-definite matrix among their operands.

use super::term::HALF_LN_TAU;
use super::{Operand, finite_or_impossible};
use crate::distribution::lkj::ln_normaliser;
use crate::distribution::range::has_unit_diagonal;
use crate::distribution::{MatrixSpread, Range};
use crate::numeric::cholesky::Cholesky;
use crate::numeric::product::add_columns;
use crate::numeric::simd::vectorize;
use crate::numeric::special::{digamma, ln_multi_gamma};
use crate::numeric::vector::{axpy, dot};
use std::f64::consts::LN_2;

#[derive(Clone)]
pub struct Matrices {
    dim: usize,
    value: Factored,
    argument: Factored,
    /// Column-major matrices to work in.
    work: [Vec<f64>; 2],
}

/// A matrix and its factor, which is found again only when the matrix changes.
#[derive(Clone)]
struct Factored {
    matrix: Vec<f64>,
    cholesky: Cholesky,
    /// NaN if the matrix is not positive definite.
    log_det: f64,
    /// Empty until asked for.
    inverse: Vec<f64>,
}

impl Matrices {
    pub fn new(dim: usize) -> Self {
        let blank = Factored { matrix: vec![], cholesky: Cholesky::new(dim), log_det: f64::NAN, inverse: vec![] };
        Self { dim, value: blank.clone(), argument: blank, work: Default::default() }
    }

    pub fn normal_total(&mut self, spread: MatrixSpread, rows: usize, operands: &mut [Operand]) -> f64 {
        let (dim, run) = (self.dim, if operands[2].is_shared { rows } else { 1 });
        let mut total = 0.0;
        for start in (0..rows).step_by(run) {
            let height = self.whiten(spread, operands, start, run);
            let [gaps, pulls] = &mut self.work;
            total += run as f64 * height - 0.5 * dot(pulls, pulls);
            if !total.is_finite() || dim == 0 {
                break;
            }
            match spread {
                MatrixSpread::Cov => self.argument.cholesky.solve_upper(pulls),
                MatrixSpread::Precision => self.argument.cholesky.mul_lower(pulls),
            }
            for (operand, sign) in operands.iter_mut().zip([-1.0, 1.0]) {
                for (row, pull) in (start..).zip(pulls.chunks_exact(dim)) {
                    let Some(slopes) = operand.row_slopes(row, dim) else { break };
                    axpy(sign, pull, slopes);
                }
            }
            if let Some(slopes) = operands[2].row_slopes(start, dim * dim) {
                let (columns, half) = if spread == MatrixSpread::Cov { (pulls, 0.5) } else { (gaps, -0.5) };
                add_square(slopes, dim, half, columns);
                axpy(-half * run as f64, self.argument.inverse(), slopes);
            }
        }
        total
    }

    pub fn normal_each(&mut self, spread: MatrixSpread, operands: &[Operand], out: &mut [f64]) {
        let run = if operands[2].is_shared { out.len() } else { 1 };
        for (start, out) in (0..).step_by(run).zip(out.chunks_mut(run)) {
            let height = self.whiten(spread, operands, start, run);
            for (row, out) in out.iter_mut().enumerate() {
                let white = &self.work[1][row * self.dim..][..self.dim];
                *out = finite_or_impossible(height - 0.5 * dot(white, white));
            }
        }
    }

    /// Leaves the residuals of rows that share a matrix in `work`, plain and whitened. Returns the greatest log density.
    fn whiten(&mut self, spread: MatrixSpread, operands: &[Operand], start: usize, run: usize) -> f64 {
        let (dim, [gaps, white]) = (self.dim, &mut self.work);
        gaps.clear();
        for row in start..start + run {
            gaps.extend(operands[0].row(row, dim).iter().zip(operands[1].row(row, dim)).map(|(x, mean)| x - mean));
        }
        white.clone_from(gaps);
        let log_det = self.argument.set(operands[2].row(start, dim * dim));
        match spread {
            _ if log_det.is_nan() => {}
            MatrixSpread::Cov => self.argument.cholesky.solve_lower(white),
            MatrixSpread::Precision => self.argument.cholesky.mul_upper(white),
        }
        (if spread == MatrixSpread::Cov { -0.5 } else { 0.5 }) * log_det - dim as f64 * HALF_LN_TAU
    }

    /// The two families differ in which of the value and the scale is divided by the other.
    pub fn wishart(&mut self, is_inverse: bool, operands: &[Operand], row: usize) -> f64 {
        let (df, p, size) = (operands[1].at(row), self.dim as f64, self.dim * self.dim);
        let log_dets = self.value.set(operands[0].row(row, size)) + self.argument.set(operands[2].row(row, size));
        if log_dets.is_nan() || !Range::Positive.admits(df - (p - 1.0)) {
            return f64::NEG_INFINITY;
        }
        let (above, below) = if is_inverse { (&self.argument, &self.value) } else { (&self.value, &self.argument) };
        let ratio = &mut self.work[0];
        ratio.clear();
        ratio.extend_from_slice(above.cholesky.lower().as_slice());
        below.cholesky.solve_lower(ratio);
        let normaliser = if operands[1].varies { ln_multi_gamma(self.dim, 0.5 * df) } else { 0.0 };
        0.5 * (df * (above.log_det - below.log_det - p * LN_2) - (p + 1.0) * self.value.log_det - dot(ratio, ratio))
            - normaliser
    }

    pub fn add_wishart(&mut self, is_inverse: bool, operands: &mut [Operand], row: usize) {
        let (df, dim, p) = (operands[1].at(row), self.dim, self.dim as f64);
        let (value, scale) = ((&mut self.value, 0, p + 1.0), (&mut self.argument, 2, 0.0));
        let ((above, above_at, above_power), (below, below_at, below_power)) =
            if is_inverse { (scale, value) } else { (value, scale) };
        if let Some([slope]) = operands[1].row_slopes(row, 1) {
            let digammas: f64 = (0..dim).map(|i| digamma(0.5 * (df - i as f64))).sum();
            *slope += 0.5 * (above.log_det - below.log_det - p * LN_2 - digammas);
        }
        if let Some(slopes) = operands[above_at].row_slopes(row, dim * dim) {
            axpy(0.5 * (df - above_power), above.inverse(), slopes);
            axpy(-0.5, below.inverse(), slopes);
        }
        if let Some(slopes) = operands[below_at].row_slopes(row, dim * dim) {
            below.cholesky.solve_upper(&mut self.work[0]);
            add_square(slopes, dim, 0.5, &self.work[0]);
            axpy(-0.5 * (df + below_power), below.inverse(), slopes);
        }
    }

    pub fn lkj(&mut self, operands: &[Operand], row: usize) -> f64 {
        let (value, eta) = (operands[0].row(row, self.dim * self.dim), operands[1].at(row));
        if !Range::Positive.admits(eta) || !has_unit_diagonal(value) {
            return f64::NEG_INFINITY;
        }
        (eta - 1.0) * self.value.set(value) - if operands[1].varies { ln_normaliser(self.dim, eta).0 } else { 0.0 }
    }

    pub fn add_lkj(&mut self, operands: &mut [Operand], row: usize) {
        let eta = operands[1].at(row);
        if let Some(slopes) = operands[0].row_slopes(row, self.dim * self.dim) {
            axpy(eta - 1.0, self.value.inverse(), slopes);
        }
        if let Some([slope]) = operands[1].row_slopes(row, 1) {
            *slope += self.value.log_det - ln_normaliser(self.dim, eta).1;
        }
    }
}

impl Factored {
    /// Returns the log determinant.
    fn set(&mut self, matrix: &[f64]) -> f64 {
        if self.matrix != matrix {
            self.matrix.clear();
            self.matrix.extend_from_slice(matrix);
            self.inverse.clear();
            let is_definite = Range::PositiveDefinite.check(matrix).is_ok() && self.cholesky.factor(matrix).is_ok();
            self.log_det = if is_definite { self.cholesky.log_det() } else { f64::NAN };
        }
        if matrix.is_empty() { 0.0 } else { self.log_det }
    }

    fn inverse(&mut self) -> &[f64] {
        if self.inverse.is_empty() {
            self.inverse.resize(self.matrix.len(), 0.0);
            self.cholesky.inverse(&mut self.inverse);
        }
        &self.inverse
    }
}

/// out += weight · CCᵀ.
fn add_square(out: &mut [f64], dim: usize, weight: f64, columns: &[f64]) {
    vectorize(
        #[inline(always)]
        || {
            for (j, out) in out.chunks_exact_mut(dim.max(1)).enumerate() {
                add_columns(out, columns, dim, columns.len() / dim, |k| weight * columns[k * dim + j]);
            }
        },
    );
}
