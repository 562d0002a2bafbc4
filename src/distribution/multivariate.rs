//! A distribution with a vector or a matrix among its arguments, and the storage that it works in.

use super::lkj::Lkj;
use super::mv_normal::MvNormal;
use super::ordinal::OrderedLogistic;
use super::simplex::{Categorical, Dirichlet, Multinomial};
use super::wishart::Wishart;
use super::{Family, Range, Univariate};
use crate::numeric::random::Rng;

/// A family of labels, or one of rank 1 or 2. Set every argument before asking anything of it.
///
/// A label is a slice of one: its position, from 1.
#[derive(Clone)]
pub struct Multivariate {
    family: Family,
    dim: usize,
    kind: Kind,
}

/// What is known exactly about one element of a draw.
#[derive(Clone, Copy, Debug)]
pub struct Marginal {
    pub mean: Option<f64>,
    pub variance: Option<f64>,
    pub law: Option<Univariate>,
}

/// What every multivariate family provides. Arguments reach it in range and of the right size.
pub(super) trait JointLaw {
    fn set(&mut self, argument: usize, value: &[f64]) -> Result<(), String>;
    fn log_density(&mut self, x: &[f64]) -> f64;
    fn draw(&mut self, rng: &mut Rng, out: &mut [f64]);
    fn mode(&mut self, out: &mut [f64]) -> bool;
    fn marginal(&mut self, element: usize) -> Marginal;
}

#[derive(Clone)]
enum Kind {
    Categorical(Categorical),
    Dirichlet(Dirichlet),
    Multinomial(Multinomial),
    MvNormal(MvNormal),
    Wishart(Wishart),
    Lkj(Lkj),
    OrderedLogistic(OrderedLogistic),
}

impl Multivariate {
    /// `dim` is the length of the vector, the side of the matrix, or the number of labels.
    pub fn new(family: Family, dim: usize) -> Self {
        let kind = match family {
            Family::Categorical(link) => Kind::Categorical(Categorical::new(link, dim)),
            Family::Dirichlet => Kind::Dirichlet(Dirichlet::new(dim)),
            Family::Multinomial => Kind::Multinomial(Multinomial::new(dim)),
            Family::MvNormal(spread) => Kind::MvNormal(MvNormal::new(spread, dim)),
            Family::Wishart | Family::InvWishart => Kind::Wishart(Wishart::new(family == Family::InvWishart, dim)),
            Family::Lkj => Kind::Lkj(Lkj::new(dim)),
            Family::OrderedLogistic => Kind::OrderedLogistic(OrderedLogistic::new(dim)),
            _ => unreachable!("{} is univariate", family.name()),
        };
        Self { family, dim, kind }
    }

    /// Checks and keeps one argument, so that a matrix shared by many rows is factored once.
    ///
    /// The error completes a phrase such as "the cov of x …".
    pub fn set(&mut self, argument: usize, value: &[f64]) -> Result<(), String> {
        self.check(self.family.parameters()[argument].range, value)?;
        self.law().set(argument, value)
    }

    /// Gives a Wishart's scale by its inverse, as a conjugate update produces it.
    pub fn set_inverse_scale(&mut self, value: &[f64]) -> Result<(), String> {
        self.check(Range::PositiveDefinite, value)?;
        match &mut self.kind {
            Kind::Wishart(wishart) if self.family == Family::Wishart => wishart.set_inverse_scale(value),
            _ => unreachable!("{} has no inverse scale", self.family.name()),
        }
    }

    /// −∞ outside the support.
    pub fn log_density(&mut self, x: &[f64]) -> f64 {
        match x.iter().find(|x| !x.is_finite()) {
            Some(x) => -x.abs(),
            None => self.law().log_density(x),
        }
    }

    pub fn draw(&mut self, rng: &mut Rng, out: &mut [f64]) {
        self.law().draw(rng, out);
    }

    /// False if the density is unbounded or flat, or peaks outside the support.
    pub fn mode(&mut self, out: &mut [f64]) -> bool {
        self.law().mode(out)
    }

    /// `element` is an index into a draw.
    pub fn marginal(&mut self, element: usize) -> Marginal {
        self.law().marginal(element)
    }

    fn check(&self, range: Range, value: &[f64]) -> Result<(), String> {
        let len =
            if range == Range::Increasing { self.dim.saturating_sub(1) } else { self.dim.pow(range.rank() as u32) };
        if value.len() != len {
            return Err(format!("must have {len} elements, but has {}", value.len()));
        }
        range.check(value)
    }

    fn law(&mut self) -> &mut dyn JointLaw {
        match &mut self.kind {
            Kind::Categorical(law) => law,
            Kind::Dirichlet(law) => law,
            Kind::Multinomial(law) => law,
            Kind::MvNormal(law) => law,
            Kind::Wishart(law) => law,
            Kind::Lkj(law) => law,
            Kind::OrderedLogistic(law) => law,
        }
    }
}

impl Marginal {
    pub(super) fn named(family: Family, arguments: &[f64]) -> Self {
        Self::of(Univariate::new(family, arguments))
    }

    pub fn of(law: Univariate) -> Self {
        Self { mean: law.mean(), variance: law.variance(), law: Some(law) }
    }
}
