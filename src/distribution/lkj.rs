//! The LKJ family of correlation matrices, whose density is a power of the determinant.

use super::gamma::draw_ln_gamma;
use super::law::Law;
use super::multivariate::{JointLaw, Marginal};
use super::range::has_unit_diagonal;
use super::{Family, Range};
use crate::numeric::cholesky::Cholesky;
use crate::numeric::random::Rng;
use crate::numeric::special::{Chance, Tails, beta_tails, digamma_rise, invert_beta, ln_beta, times_ln};
use crate::numeric::vector::dot;

/// The logit of a partial correlation this near ±1 still leaves a matrix that can be factored.
const FARTHEST_LOGIT: f64 = 30.0;

#[derive(Clone)]
pub struct Lkj {
    dim: usize,
    eta: f64,
    /// The factor of the value whose density is asked.
    value: Cholesky,
    /// The factor of a draw, row by row.
    root: Vec<f64>,
}

impl Lkj {
    pub fn new(dim: usize) -> Self {
        Self { dim, eta: f64::NAN, value: Cholesky::new(dim), root: vec![0.0; dim * dim] }
    }
}

impl JointLaw for Lkj {
    fn set(&mut self, _: usize, value: &[f64]) -> Result<(), String> {
        self.eta = value[0];
        Ok(())
    }

    fn log_density(&mut self, x: &[f64]) -> f64 {
        if Range::PositiveDefinite.check(x).is_err() || !has_unit_diagonal(x) || self.value.factor(x).is_err() {
            return f64::NEG_INFINITY;
        }
        (self.eta - 1.0) * self.value.log_det() - ln_normaliser(self.dim, self.eta).0
    }

    /// Each element of the factor takes a share of what is left of its row, and the shares are independent.
    fn draw(&mut self, rng: &mut Rng, out: &mut [f64]) {
        let dim = self.dim;
        for i in 0..dim {
            let mut rest = 1.0;
            for j in 0..i {
                let half_logit = 0.5 * Correlation { shape: partial_shape(dim, self.eta, j) }.draw_logit(rng);
                self.root[i * dim + j] = rest * half_logit.tanh();
                rest /= half_logit.cosh();
                let product = dot(&self.root[i * dim..][..=j], &self.root[j * dim..][..=j]);
                (out[i * dim + j], out[j * dim + i]) = (product, product);
            }
            (self.root[i * dim + i], out[i * dim + i]) = (rest, 1.0);
        }
    }

    fn mode(&mut self, out: &mut [f64]) -> bool {
        out.fill(0.0);
        out.iter_mut().step_by(self.dim + 1).for_each(|x| *x = 1.0);
        self.eta > 1.0 || self.dim == 1
    }

    fn marginal(&mut self, element: usize) -> Marginal {
        if element.is_multiple_of(self.dim + 1) {
            return Marginal { mean: Some(1.0), variance: Some(0.0), law: None };
        }
        Marginal::named(Family::Lkj, &[partial_shape(self.dim, self.eta, 0)])
    }
}

/// The logarithm of the integral of the determinant to the power `eta` − 1, and its slope in `eta`.
pub fn ln_normaliser(dim: usize, eta: f64) -> (f64, f64) {
    (0..dim.saturating_sub(1)).fold((0.0, 0.0), |(value, slope), given| {
        let (count, shape) = ((dim - 1 - given) as f64, partial_shape(dim, eta, given));
        (value + count * ln_beta(0.5, shape), slope - count * digamma_rise(shape, 0.5))
    })
}

/// The shape of a partial correlation with this many other variables given.
fn partial_shape(dim: usize, eta: f64, given: usize) -> f64 {
    eta + 0.5 * (dim - 2 - given) as f64
}

/// Beta(shape, shape) stretched over [−1, 1]: the correlation in a 2 × 2 draw of LKJ(shape).
pub struct Correlation {
    pub shape: f64,
}

impl Correlation {
    fn draw_logit(&self, rng: &mut Rng) -> f64 {
        (draw_ln_gamma(self.shape, rng) - draw_ln_gamma(self.shape, rng)).clamp(-FARTHEST_LOGIT, FARTHEST_LOGIT)
    }
}

impl Law for Correlation {
    fn support(&self) -> (f64, f64) {
        (-1.0, 1.0)
    }

    fn log_density(&self, x: f64) -> f64 {
        times_ln(self.shape - 1.0, x.ln_1p() + (-x).ln_1p()) - ln_beta(0.5, self.shape)
    }

    fn tails(&self, x: f64) -> Tails {
        beta_tails(self.shape, self.shape, Chance::from_weights(1.0 + x, 1.0 - x))
    }

    fn invert(&self, tails: Tails) -> f64 {
        (0.5 * invert_beta(self.shape, self.shape, tails)).tanh()
    }

    fn draw(&self, rng: &mut Rng) -> f64 {
        (0.5 * self.draw_logit(rng)).tanh()
    }

    fn mean(&self) -> Option<f64> {
        Some(0.0)
    }

    fn variance(&self) -> Option<f64> {
        Some(1.0 / (2.0 * self.shape + 1.0))
    }

    fn mode(&self) -> Option<f64> {
        (self.shape > 1.0).then_some(0.0)
    }
}
