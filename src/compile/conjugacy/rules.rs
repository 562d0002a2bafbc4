//! The conjugacy table: where each prior may stand in a child, and what that child then adds to its parameters.

use super::{Compound, Prior, Statistic};
use crate::compile::gaussian::Noise;
use crate::distribution::{Family, Link, MatrixSpread, Pace};
use crate::model::{Binary, Index, Term};

/// Where in a child the node stands.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Slot {
    /// The precision of a scalar Gaussian, however the model wrote it.
    Precision,
    Matrix(MatrixSpread),
    Argument(Family, usize),
}

/// The slot holds `coefficient · node^power`, and then each child adds `contribute(…)` to the parameters. A probability
/// takes no coefficient.
#[derive(Debug)]
pub struct Rule {
    pub prior: Prior,
    pub slot: Slot,
    pub power: f64,
    /// The slot's name in "the … of z is a multiple of …".
    pub role: &'static str,
    pub(super) contribute: fn(&Child) -> Addition,
}

/// A child, as a rule sees it.
pub(super) struct Child {
    pub family: Family,
    /// For a Gaussian child, the value less the mean.
    pub value: Term,
    pub arguments: Vec<Term>,
    pub own: Option<Index>,
    pub coefficient: Term,
    pub is_complement: bool,
    pub noise: Option<Noise>,
}

/// What goes to the first parameter and to the second, and the child's predictive unless it is Gaussian.
type Addition = (Term, Statistic, Option<Compound>);

const fn rule(prior: Prior, slot: Slot, power: f64, role: &'static str, contribute: fn(&Child) -> Addition) -> Rule {
    Rule { prior, slot, power, role, contribute }
}

const POISSON_RATE: Slot = Slot::Argument(Family::Poisson(Link::Identity), 0);
const EXPONENTIAL_RATE: Slot = Slot::Argument(Family::Exponential(Pace::Rate), 0);
const EXPONENTIAL_SCALE: Slot = Slot::Argument(Family::Exponential(Pace::Scale), 0);
const GAMMA_RATE: Slot = Slot::Argument(Family::Gamma(Pace::Rate), 1);
const GAMMA_SCALE: Slot = Slot::Argument(Family::Gamma(Pace::Scale), 1);
const INV_GAMMA_SCALE: Slot = Slot::Argument(Family::InvGamma, 1);

pub(super) static RULES: &[Rule] = &[
    rule(Prior::Beta, Slot::Argument(Family::Bernoulli(Link::Identity), 0), 1.0, "probability", successes),
    rule(Prior::Beta, Slot::Argument(Family::Binomial(Link::Identity), 1), 1.0, "probability", successes),
    rule(Prior::Dirichlet, Slot::Argument(Family::Categorical(Link::Identity), 0), 1.0, "probability vector", labels),
    rule(Prior::Dirichlet, Slot::Argument(Family::Multinomial, 1), 1.0, "probability vector", labels),
    rule(Prior::Gamma, Slot::Precision, 1.0, "precision", half_square),
    rule(Prior::Gamma, Slot::Matrix(MatrixSpread::Precision), 1.0, "precision", half_quadratic_form),
    rule(Prior::Gamma, Slot::Matrix(MatrixSpread::Cov), -1.0, "precision", half_quadratic_form),
    rule(Prior::Gamma, POISSON_RATE, 1.0, "rate", events),
    rule(Prior::Gamma, EXPONENTIAL_RATE, 1.0, "rate", waiting_time),
    rule(Prior::Gamma, EXPONENTIAL_SCALE, -1.0, "rate", waiting_time),
    rule(Prior::Gamma, GAMMA_RATE, 1.0, "rate", waiting_time),
    rule(Prior::Gamma, GAMMA_SCALE, -1.0, "rate", waiting_time),
    rule(Prior::Gamma, INV_GAMMA_SCALE, 1.0, "scale", reciprocal),
    rule(Prior::InvGamma, Slot::Precision, -1.0, "variance", half_square),
    rule(Prior::InvGamma, Slot::Matrix(MatrixSpread::Precision), -1.0, "covariance", half_quadratic_form),
    rule(Prior::InvGamma, Slot::Matrix(MatrixSpread::Cov), 1.0, "covariance", half_quadratic_form),
    rule(Prior::InvGamma, POISSON_RATE, -1.0, "inverse rate", events),
    rule(Prior::InvGamma, EXPONENTIAL_RATE, -1.0, "scale", waiting_time),
    rule(Prior::InvGamma, EXPONENTIAL_SCALE, 1.0, "scale", waiting_time),
    rule(Prior::InvGamma, GAMMA_RATE, -1.0, "scale", waiting_time),
    rule(Prior::InvGamma, GAMMA_SCALE, 1.0, "scale", waiting_time),
    rule(Prior::InvGamma, INV_GAMMA_SCALE, -1.0, "inverse scale", reciprocal),
    rule(Prior::Wishart, Slot::Matrix(MatrixSpread::Precision), 1.0, "precision", outer_product),
    rule(Prior::InvWishart, Slot::Matrix(MatrixSpread::Cov), 1.0, "covariance", outer_product),
];

impl Child {
    /// The trials or the shape, which is 1 in a family that has only the argument that holds the node.
    fn size(&self) -> Term {
        if let [size, _] = &self.arguments[..] { size.clone() } else { Term::number(1.0) }
    }
}

fn successes(child: &Child) -> Addition {
    let (hits, misses) = (child.value.clone(), child.size() - child.value.clone());
    let (first, second) = if child.is_complement { (misses, hits) } else { (hits, misses) };
    (first, Statistic::Scalar(second), Some(Compound::BetaBinomial { trials: child.size() }))
}

fn labels(child: &Child) -> Addition {
    let statistic = match child.own {
        Some(own) => Statistic::Counts { label: Term::index(own), weight: child.value.clone() },
        None => Statistic::Counts { label: child.value.clone(), weight: Term::number(1.0) },
    };
    (Term::number(0.0), statistic, Some(Compound::DirichletMultinomial { trials: child.size() }))
}

fn events(child: &Child) -> Addition {
    let exposure = child.coefficient.clone();
    (child.value.clone(), Statistic::Scalar(exposure.clone()), Some(Compound::NegBinomial { exposure }))
}

fn waiting_time(child: &Child) -> Addition {
    let is_scale = matches!(child.family, Family::Gamma(Pace::Scale) | Family::Exponential(Pace::Scale));
    let rate = child.coefficient.clone().pow(if is_scale { -1.0 } else { 1.0 });
    let statistic = Statistic::Scalar(rate.clone() * child.value.clone());
    (child.size(), statistic, Some(Compound::BetaPrime { shape: child.size(), rate, is_reciprocal: false }))
}

fn reciprocal(child: &Child) -> Addition {
    let rate = child.coefficient.clone();
    let statistic = Statistic::Scalar(rate.clone() / child.value.clone());
    (child.size(), statistic, Some(Compound::BetaPrime { shape: child.size(), rate, is_reciprocal: true }))
}

fn half_square(child: &Child) -> Addition {
    let square = Term::binary(Binary::Pow, child.value.clone(), Term::number(2.0));
    (Term::number(0.5), Statistic::Scalar(Term::number(0.5) * (child.coefficient.clone() * square)), None)
}

fn half_quadratic_form(child: &Child) -> Addition {
    let Some(Noise::Matrix { spread, over, .. }) = child.noise else { unreachable!("the slot is a matrix") };
    let noise = Noise::Matrix { spread, over, matrix: child.coefficient.clone() };
    (Term::number(0.5).sum(over[0]), Statistic::Quadratic { vector: child.value.clone(), noise }, None)
}

fn outer_product(child: &Child) -> Addition {
    let Some(Noise::Matrix { spread, over, .. }) = child.noise else { unreachable!("the slot is a matrix") };
    let weight = child.coefficient.clone().pow(if spread == MatrixSpread::Cov { -1.0 } else { 1.0 });
    (Term::number(1.0), Statistic::Outer { weight, index: over[0], vector: child.value.clone() }, None)
}
