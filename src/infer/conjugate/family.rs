//! A member of a conjugate family, given by the two parameters that children add to.

use crate::compile::Prior;
use crate::distribution::{Marginal, Multivariate, Univariate};
use crate::numeric::cholesky::Cholesky;
use crate::numeric::random::Rng;

pub const TOO_FEW: &str = "too few observations bear on it, or the rest of the model fits them exactly";

#[derive(Clone)]
pub struct Member {
    pub prior: Prior,
    side: usize,
    first: f64,
    second: Vec<f64>,
    /// Of the elements of `second`.
    total: f64,
    is_proper: bool,
    joint: Option<Multivariate>,
}

impl Member {
    pub fn new(prior: Prior, side: usize) -> Self {
        let joint = (prior.family().rank() > 0).then(|| Multivariate::new(prior.family(), side));
        Self { prior, side, first: f64::NAN, second: Vec::new(), total: f64::NAN, is_proper: false, joint }
    }

    /// The first parameter of a constant density, and each element of its second.
    pub fn flat(&self) -> (f64, f64) {
        match self.prior {
            Prior::Beta => (1.0, 1.0),
            Prior::Dirichlet => (0.0, 1.0),
            Prior::Gamma => (1.0, 0.0),
            Prior::InvGamma => (-1.0, 0.0),
            Prior::Wishart => (self.side as f64 + 1.0, 0.0),
            Prior::InvWishart => (-(self.side as f64 + 1.0), 0.0),
        }
    }

    /// An element of a value inside the support: 1, the identity, or even odds.
    pub fn neutral(&self, element: usize) -> f64 {
        match self.prior {
            Prior::Beta => 0.5,
            Prior::Dirichlet => 1.0 / self.side as f64,
            _ => f64::from(element.is_multiple_of(self.side + 1)),
        }
    }

    /// What so many Gaussian scalars add to the first parameter.
    pub fn count_of(&self, scalars: usize) -> f64 {
        scalars as f64 / if self.joint.is_some() { self.side as f64 } else { 2.0 }
    }

    /// False if a parameter is not finite. The density may still be improper, and then it can only have a mode.
    pub fn set(&mut self, first: f64, second: &[f64]) -> bool {
        if self.first != first || self.second != second {
            self.first = first;
            second.clone_into(&mut self.second);
            self.total = second.iter().sum();
            self.is_proper = match &mut self.joint {
                None => first > 0.0 && second[0] > 0.0,
                Some(joint) if self.prior == Prior::Dirichlet => joint.set(0, second).is_ok(),
                Some(joint) if self.prior == Prior::Wishart => {
                    joint.set(0, &[first]).and_then(|()| joint.set_inverse_scale(second)).is_ok()
                }
                Some(joint) => joint.set(0, &[first]).and_then(|()| joint.set(1, second)).is_ok(),
            };
        }
        first.is_finite() && second.iter().all(|value| value.is_finite())
    }

    /// False if the density is improper.
    pub fn draw(&mut self, rng: &mut Rng, out: &mut [f64]) -> bool {
        match &mut self.joint {
            _ if !self.is_proper => {}
            Some(joint) => joint.draw(rng, out),
            None => out[0] = self.scalar().draw(rng),
        }
        self.is_proper
    }

    /// False if the density is flat or unbounded, or rises towards a value that it cannot take.
    pub fn mode(&mut self, out: &mut [f64]) -> bool {
        match (self.prior, &mut self.joint) {
            (Prior::Dirichlet, Some(joint)) => self.is_proper && joint.mode(out),
            (Prior::Beta | Prior::Gamma, _) => {
                let mode = self.is_proper.then(|| self.scalar().mode()).flatten();
                mode.filter(|mode| mode.is_finite()).map(|mode| out[0] = mode).is_some()
            }
            _ => self.balance(self.first - self.flat().0, out),
        }
    }

    /// False if the density is improper. Probabilities scale nothing, and go to their mean.
    pub fn pivot(&mut self, out: &mut [f64]) -> bool {
        match self.prior {
            _ if !self.is_proper => return false,
            // Rounding to 1 would make a failure impossible.
            Prior::Beta => out[0] = (self.first / (self.first + self.total)).min(1.0_f64.next_down()),
            Prior::Dirichlet => out.iter_mut().zip(&self.second).for_each(|(p, weight)| *p = weight / self.total),
            Prior::Gamma | Prior::InvGamma => return self.balance(self.first, out),
            Prior::Wishart | Prior::InvWishart => return self.balance(self.degrees_of_freedom(), out),
        }
        true
    }

    /// Why `mode` found none.
    pub fn without_mode(&self) -> (&'static str, &'static str) {
        let (first, second) = self.flat();
        match self.prior {
            _ if self.first == first && self.second.iter().all(|&value| value == second) => {
                ("has no estimate: the density is the same at every value", "no observation bears on it")
            }
            Prior::Beta | Prior::Dirichlet => (
                "has no estimate: the density has no maximum, and keeps rising as a probability runs to 0 or to 1",
                "an outcome that was never seen needs a prior weight of at least 1",
            ),
            _ => (
                "has no estimate: the density has no maximum, and keeps rising as it runs to 0 or to infinity",
                TOO_FEW,
            ),
        }
    }

    /// The two parameters of a scalar, or those of the Beta that an element of a Dirichlet follows.
    pub fn parameters(&self, element: usize) -> [f64; 2] {
        let (own, weights) = (self.second[element], &self.second);
        match self.prior {
            // Subtracting the one weight that dominates the total would lose the digits of the others.
            Prior::Dirichlet if own > 0.5 * self.total => {
                [own, weights[..element].iter().chain(&weights[element + 1..]).sum()]
            }
            Prior::Dirichlet => [own, self.total - own],
            _ => [self.first, own],
        }
    }

    pub fn degrees_of_freedom(&self) -> f64 {
        if self.joint.is_some() { self.first - self.side as f64 + 1.0 } else { 2.0 * self.first }
    }

    pub fn log_density(&mut self, x: &[f64]) -> f64 {
        match &mut self.joint {
            Some(joint) => joint.log_density(x),
            None => self.scalar().log_density(x[0]),
        }
    }

    pub fn marginal(&mut self, element: usize) -> Marginal {
        match &mut self.joint {
            Some(joint) => joint.marginal(element),
            None => Marginal::of(self.scalar()),
        }
    }

    /// Between two elements of one draw. None if it does not exist.
    pub fn covariance(&mut self, a: usize, b: usize) -> Option<f64> {
        if a == b {
            return self.marginal(a).variance;
        } else if self.prior == Prior::Dirichlet {
            return Some(-(self.second[a] / self.total) * (self.second[b] / self.total) / (self.total + 1.0));
        }
        let (side, df) = (self.side, self.first);
        let (i, j, k, l) = (a / side, a % side, b / side, b % side);
        let mut mean = |row: usize, column: usize| self.marginal(row * side + column).mean;
        let (direct, crossed) = (mean(i, j)? * mean(k, l)?, mean(i, k)? * mean(j, l)? + mean(i, l)? * mean(j, k)?);
        let spare = df - side as f64;
        match self.prior {
            Prior::Wishart => Some(crossed / df),
            _ => (spare > 3.0).then(|| (2.0 * direct + (spare - 1.0) * crossed) / (spare * (spare - 3.0))),
        }
    }

    fn scalar(&self) -> Univariate {
        Univariate::new(self.prior.family(), &[self.first, self.second[0]])
    }

    /// The variance, or its inverse, that the second parameter gives when shared among `count`.
    fn balance(&self, count: f64, out: &mut [f64]) -> bool {
        let mut root = Cholesky::new(self.side);
        let variance: Vec<f64> = self.second.iter().map(|total| total / count).collect();
        if count <= 0.0 || root.factor(&variance).is_err() {
            return false;
        }
        match self.prior {
            Prior::Gamma => out[0] = count / self.second[0],
            Prior::Wishart => root.inverse(out),
            _ => out.copy_from_slice(&variance),
        }
        out.iter().all(|value| value.is_finite())
    }
}
