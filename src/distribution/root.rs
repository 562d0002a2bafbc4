//! A positive-definite argument, held as a triangular square root.

use crate::numeric::cholesky::Cholesky;

/// A matrix S = RRᵀ. R is the Cholesky factor L of S, or L⁻ᵀ if S was given by its inverse.
#[derive(Clone)]
pub struct Root {
    cholesky: Cholesky,
    inverted: bool,
    log_det: f64,
    /// S itself. It is empty until asked for, if finding it takes an inversion.
    dense: Vec<f64>,
}

impl Root {
    pub fn new(dim: usize) -> Self {
        Self { cholesky: Cholesky::new(dim), inverted: false, log_det: f64::NAN, dense: Vec::with_capacity(dim * dim) }
    }

    /// Takes S, or S⁻¹ if `inverted`.
    pub fn set(&mut self, matrix: &[f64], inverted: bool) -> Result<(), String> {
        self.cholesky.factor(matrix).map_err(|failure| {
            let side = failure.pivot + 1;
            format!("must be positive definite, but its leading {side} × {side} block is singular or indefinite")
        })?;
        self.inverted = inverted;
        self.log_det = if inverted { -self.cholesky.log_det() } else { self.cholesky.log_det() };
        self.dense.clear();
        if !inverted {
            self.dense.extend_from_slice(matrix);
        }
        Ok(())
    }

    /// ln det S.
    pub fn log_det(&self) -> f64 {
        self.log_det
    }

    /// x ← Rx, for each column. Standard normal columns come out with covariance S.
    pub fn colour(&self, x: &mut [f64]) {
        if self.inverted { self.cholesky.solve_upper(x) } else { self.cholesky.mul_lower(x) }
    }

    /// x ← R⁻¹x, for each column.
    pub fn whiten(&self, x: &mut [f64]) {
        if self.inverted { self.cholesky.mul_upper(x) } else { self.cholesky.solve_lower(x) }
    }

    pub fn dense(&mut self) -> &[f64] {
        if self.dense.is_empty() {
            self.dense.resize(self.cholesky.dim().pow(2), 0.0);
            self.cholesky.inverse(&mut self.dense);
        }
        &self.dense
    }
}
