//! Some elements of a Gaussian vector, given the rest.

use super::roots::factor_with_jitter;
use crate::distribution::{Family, MatrixSpread};
use crate::eval::Values;
use crate::fault::Result;
use crate::infer::laws::{Laws, bad_argument};
use crate::model::Model;
use crate::numeric::cholesky::Cholesky;
use crate::numeric::random::{Rng, fill_normal};

#[derive(Clone, Default)]
pub struct Conditional {
    /// What `root` was made from.
    matrix: Vec<f64>,
    wanted: Vec<bool>,
    /// The given elements, and then the wanted ones.
    order: Vec<usize>,
    n_given: usize,
    /// Of the covariance, in that order.
    root: Option<Cholesky>,
}

impl Conditional {
    /// Takes the matrix of a loaded row of an MvNormal.
    pub fn prepare(&mut self, model: &Model, values: &Values, laws: &Laws, row: usize, wanted: &[bool]) -> Result<()> {
        let (matrix, side) = (laws.argument(1, row), wanted.len());
        if self.matrix == matrix && self.wanted == wanted {
            return Ok(());
        }
        let mut order: Vec<usize> = (0..side).collect();
        order.sort_by_key(|&element| wanted[element]);
        let mut cov: Vec<f64> = order.iter().flat_map(|&i| order.iter().map(move |&j| matrix[i * side + j])).collect();
        let (mut root, mut definite) = (Cholesky::new(side), true);
        if model[laws.factor].family == Family::MvNormal(MatrixSpread::Precision) {
            definite = root.factor(&cov).map(|()| root.inverse(&mut cov)).is_ok();
        }
        if !(definite && factor_with_jitter(&mut root, &cov, true)) {
            return Err(bad_argument(
                model,
                values,
                laws.factor,
                1,
                &laws.domain,
                row,
                "must be positive definite, but is not",
            ));
        }
        let n_given = wanted.iter().filter(|&&wanted| !wanted).count();
        *self = Self { matrix: matrix.to_vec(), wanted: wanted.to_vec(), order, n_given, root: Some(root) };
        Ok(())
    }

    /// Replaces the wanted elements of a vector with a draw, or without a stream with their means.
    pub fn fill(&self, mean: &[f64], vector: &mut [f64], rng: Option<&mut Rng>) {
        let Some(root) = &self.root else { return };
        let (given, wanted) = self.order.split_at(self.n_given);
        let mut white: Vec<f64> = given.iter().map(|&element| vector[element] - mean[element]).collect();
        white.resize(vector.len(), 0.0);
        root.solve_lower(&mut white);
        match rng {
            Some(rng) => fill_normal(rng, &mut white[self.n_given..]),
            None => white[self.n_given..].fill(0.0),
        }
        root.mul_lower(&mut white);
        wanted.iter().zip(&white[self.n_given..]).for_each(|(&element, shift)| vector[element] = mean[element] + shift);
    }
}
