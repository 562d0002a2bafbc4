//! The Wishart family and its inverse.

use super::gamma::Gamma;
use super::law::Law;
use super::multivariate::{JointLaw, Marginal};
use super::range::quote;
use super::root::Root;
use super::{Family, Pace, Range};
use crate::numeric::cholesky::Cholesky;
use crate::numeric::product::{Block, add_product};
use crate::numeric::random::Rng;
use crate::numeric::special::ln_multi_gamma;
use crate::numeric::vector::{axpy, dot};
use rand::RngExt;
use rand_distr::StandardNormal;
use std::f64::consts::LN_2;

#[derive(Clone)]
pub struct Wishart {
    /// Whether this is the inverse Wishart.
    inverse: bool,
    dim: usize,
    df: f64,
    scale: Root,
    /// The factor of the value whose density is asked.
    value: Cholesky,
    /// A column-major matrix to work in.
    work: Vec<f64>,
}

impl Wishart {
    pub fn new(inverse: bool, dim: usize) -> Self {
        Self {
            inverse,
            dim,
            df: f64::NAN,
            scale: Root::new(dim),
            value: Cholesky::new(dim),
            work: vec![0.0; dim * dim],
        }
    }

    pub fn set_inverse_scale(&mut self, value: &[f64]) -> Result<(), String> {
        self.scale.set(value, true)
    }

    /// Draws Bartlett's lower-triangular A, for which AAᵀ is Wishart with the identity as its scale.
    fn draw_bartlett(&mut self, rng: &mut Rng) {
        for (j, column) in self.work.chunks_exact_mut(self.dim).enumerate() {
            column[..j].fill(0.0);
            column[j] = draw_chi(self.df - j as f64, rng);
            column[j + 1..].fill_with(|| rng.sample(StandardNormal));
        }
    }

    /// Draws A⁻ᵀ, by forward substitution with each element of A drawn as it is needed.
    fn draw_inverse_bartlett(&mut self, rng: &mut Rng) {
        for j in 0..self.dim {
            let (earlier, rest) = self.work.split_at_mut(j * self.dim);
            let (column, pivot) = (&mut rest[..self.dim], draw_chi(self.df - j as f64, rng));
            column.fill(0.0);
            column[j] = 1.0 / pivot;
            for other in earlier.chunks_exact(self.dim) {
                axpy(rng.sample::<f64, _>(StandardNormal) / pivot, &other[..j], &mut column[..j]);
            }
        }
    }
}

impl JointLaw for Wishart {
    fn set(&mut self, argument: usize, value: &[f64]) -> Result<(), String> {
        if argument == 1 {
            return self.scale.set(value, false);
        }
        let (df, dim) = (value[0], self.dim);
        if df <= dim as f64 - 1.0 {
            return Err(format!("must be above {} for a {dim} × {dim} matrix, but is {}", dim - 1, quote(df)));
        }
        self.df = df;
        Ok(())
    }

    fn log_density(&mut self, x: &[f64]) -> f64 {
        if Range::PositiveDefinite.check(x).is_err() || self.value.factor(x).is_err() {
            return f64::NEG_INFINITY;
        }
        // The trace of S⁻¹X, or of X⁻¹S, is the sum of squares of one root divided by the other.
        let mut log_det_ratio = self.value.log_det() - self.scale.log_det();
        if self.inverse {
            log_det_ratio = -log_det_ratio;
            self.work.fill(0.0);
            self.work.iter_mut().step_by(self.dim + 1).for_each(|x| *x = 1.0);
            self.scale.colour(&mut self.work);
            self.value.solve_lower(&mut self.work);
        } else {
            self.work.copy_from_slice(self.value.lower().as_slice());
            self.scale.whiten(&mut self.work);
        }
        let (p, trace) = (self.dim as f64, dot(&self.work, &self.work));
        0.5 * (self.df * (log_det_ratio - p * LN_2) - (p + 1.0) * self.value.log_det() - trace)
            - ln_multi_gamma(self.dim, 0.5 * self.df)
    }

    fn draw(&mut self, rng: &mut Rng, out: &mut [f64]) {
        if self.inverse {
            self.draw_inverse_bartlett(rng)
        } else {
            self.draw_bartlett(rng)
        }
        self.scale.colour(&mut self.work);
        let root = Block::new(&self.work, self.dim, self.dim, self.dim);
        out.fill(0.0);
        add_product(out, self.dim, 1.0, root, root.transpose());
    }

    fn mode(&mut self, out: &mut [f64]) -> bool {
        let p = self.dim as f64;
        let factor = if self.inverse { 1.0 / (self.df + p + 1.0) } else { self.df - p - 1.0 };
        out.iter_mut().zip(self.scale.dense()).for_each(|(x, s)| *x = factor * s);
        factor > 0.0
    }

    fn marginal(&mut self, element: usize) -> Marginal {
        let (i, j, scale) = (element / self.dim, element % self.dim, self.scale.dense());
        let (own, diagonals) = (scale[element], scale[i * (self.dim + 1)] * scale[j * (self.dim + 1)]);
        let (df, spare) = (self.df, self.df - self.dim as f64);
        let (mean, variance) = match (self.inverse, i == j) {
            (false, true) => return Marginal::named(Family::Gamma(Pace::Scale), &[0.5 * df, 2.0 * own]),
            (true, true) => return Marginal::named(Family::InvGamma, &[0.5 * (spare + 1.0), 0.5 * own]),
            (false, false) => (Some(df * own), Some(df * (own * own + diagonals))),
            (true, false) => {
                let spread = (spare + 1.0) * own * own + (spare - 1.0) * diagonals;
                let variance = spread / (spare * (spare - 1.0).powi(2) * (spare - 3.0));
                ((spare > 1.0).then_some(own / (spare - 1.0)), (spare > 3.0).then_some(variance))
            }
        };
        Marginal { mean, variance, law: None }
    }
}

fn draw_chi(df: f64, rng: &mut Rng) -> f64 {
    Gamma { shape: 0.5 * df, rate: 0.5 }.draw(rng).sqrt()
}
