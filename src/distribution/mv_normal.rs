//! The multivariate normal family.

use super::multivariate::{JointLaw, Marginal};
use super::root::Root;
use super::{Family, MatrixSpread, Spread};
use crate::numeric::random::Rng;
use crate::numeric::vector::{axpy, dot};
use rand::RngExt;
use rand_distr::StandardNormal;
use std::f64::consts::TAU;

#[derive(Clone)]
pub struct MvNormal {
    spread: MatrixSpread,
    mean: Vec<f64>,
    cov: Root,
    residual: Vec<f64>,
}

impl MvNormal {
    pub fn new(spread: MatrixSpread, dim: usize) -> Self {
        Self { spread, mean: vec![f64::NAN; dim], cov: Root::new(dim), residual: vec![0.0; dim] }
    }
}

impl JointLaw for MvNormal {
    fn set(&mut self, argument: usize, value: &[f64]) -> Result<(), String> {
        if argument == 1 {
            return self.cov.set(value, self.spread == MatrixSpread::Precision);
        }
        self.mean.copy_from_slice(value);
        Ok(())
    }

    fn log_density(&mut self, x: &[f64]) -> f64 {
        self.residual.copy_from_slice(x);
        axpy(-1.0, &self.mean, &mut self.residual);
        self.cov.whiten(&mut self.residual);
        -0.5 * (x.len() as f64 * TAU.ln() + self.cov.log_det() + dot(&self.residual, &self.residual))
    }

    fn draw(&mut self, rng: &mut Rng, out: &mut [f64]) {
        out.fill_with(|| rng.sample(StandardNormal));
        self.cov.colour(out);
        axpy(1.0, &self.mean, out);
    }

    fn mode(&mut self, out: &mut [f64]) -> bool {
        out.copy_from_slice(&self.mean);
        true
    }

    fn marginal(&mut self, element: usize) -> Marginal {
        let variance = self.cov.dense()[element * (self.mean.len() + 1)];
        Marginal::named(Family::Normal(Spread::Var), &[self.mean[element], variance])
    }
}
