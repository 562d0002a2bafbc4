//! The Cholesky factors of the matrices of an MvNormal factor, which whiten its residuals.

use crate::distribution::MatrixSpread;
use crate::eval::{Context, Domain, Evaluator, Values};
use crate::fault::Result;
use crate::infer::laws::bad_argument;
use crate::model::{FactorId, Index, Model, Term};
use crate::numeric::cholesky::Cholesky;
use crate::numeric::vector::is_all_nan;

/// Shares of the diagonal that may be added to a latent covariance, such as a smooth kernel's, that rounding has
/// made singular.
const JITTERS: [f64; 3] = [1e-13, 1e-11, 1e-9];

#[derive(Clone)]
pub struct Roots {
    factor: FactorId,
    spread: MatrixSpread,
    /// The rows that have matrices of their own: a single one, if they share it.
    rows: Domain,
    matrices: Evaluator,
    roots: Vec<Cholesky>,
    may_jitter: bool,
}

impl Roots {
    pub fn new(
        context: Context,
        factor: FactorId,
        domain: &Domain,
        spread: MatrixSpread,
        over: [Index; 2],
        matrix: &Term,
    ) -> Self {
        let values = context.values;
        let rows = if matrix.has_any(domain.indices()) { domain.clone() } else { Domain::grid(&[], values) };
        let matrices = context.array(&rows.across(&over, values), matrix.clone());
        let is_latent = is_all_nan(values.get(context.model[factor].node));
        let roots = vec![Cholesky::new(values.size(over[0])); rows.len()];
        Self { factor, spread, rows, matrices, roots, may_jitter: is_latent && spread == MatrixSpread::Cov }
    }

    pub fn is_shared(&self) -> bool {
        self.rows.indices().is_empty()
    }

    pub fn side(&self) -> usize {
        self.roots.first().map_or(1, Cholesky::dim)
    }

    /// Factors the matrices again if they have changed.
    pub fn update(&mut self, model: &Model, values: &Values) -> Result<()> {
        if !self.matrices.update(values) {
            return Ok(());
        }
        let matrices = self.matrices.cached().chunks_exact(self.side().pow(2));
        for (row, (root, matrix)) in self.roots.iter_mut().zip(matrices).enumerate() {
            if !factor_with_jitter(root, matrix, self.may_jitter) {
                self.matrices.invalidate();
                return Err(bad_argument(
                    model,
                    values,
                    self.factor,
                    1,
                    &self.rows,
                    row,
                    "must be positive definite, but is not",
                ));
            }
        }
        Ok(())
    }

    /// Makes the noise of a row white, in each column of a matrix.
    pub fn whiten(&self, row: usize, columns: &mut [f64]) {
        match self.spread {
            MatrixSpread::Cov => self.root(row).solve_lower(columns),
            MatrixSpread::Precision => self.root(row).mul_upper(columns),
        }
    }

    /// Multiplies each column of a matrix by the precision of a row.
    pub fn weigh(&self, row: usize, columns: &mut [f64]) {
        self.whiten(row, columns);
        match self.spread {
            MatrixSpread::Cov => self.root(row).solve_upper(columns),
            MatrixSpread::Precision => self.root(row).mul_lower(columns),
        }
    }

    /// The logarithm of the determinant of a row's precision.
    pub fn log_det(&self, row: usize) -> f64 {
        self.root(row).log_det() * if self.spread == MatrixSpread::Cov { -1.0 } else { 1.0 }
    }

    fn root(&self, row: usize) -> &Cholesky {
        &self.roots[if self.is_shared() { 0 } else { row }]
    }
}

/// False if the matrix is not positive definite.
pub fn factor_with_jitter(root: &mut Cholesky, matrix: &[f64], may_jitter: bool) -> bool {
    let side = root.dim();
    root.factor(matrix).is_ok()
        || may_jitter
            && JITTERS.iter().any(|jitter| {
                let mut raised = matrix.to_vec();
                raised.iter_mut().step_by(side + 1).for_each(|entry| *entry *= 1.0 + jitter);
                root.factor(&raised).is_ok()
            })
}
