//! The families of distributions, as numbers in and numbers out.

mod beta_binomial;
mod constraint;
mod count;
mod density;
mod gamma;
mod law;
mod lkj;
mod multivariate;
mod mv_normal;
mod normal;
mod ordinal;
mod range;
mod root;
mod simplex;
mod student;
mod symmetric;
mod univariate;
mod weibull;
mod wishart;

#[cfg(test)]
mod tests;

pub use constraint::Constraint;
pub use density::{Components, Density, Operand};
pub use multivariate::{Marginal, Multivariate};
pub use range::{is_whole, quote};
pub use univariate::Univariate;

/// A family, with the parameterisation that the model chose. Arguments come in the order of `Family::parameters`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Family {
    Normal(Spread),
    StudentT,
    Cauchy,
    Laplace,
    Logistic,
    Uniform,
    Flat,
    Gamma(Pace),
    InvGamma,
    Exponential(Pace),
    LogNormal(Spread),
    Weibull,
    HalfNormal,
    HalfCauchy,
    HalfStudentT,
    Beta,
    Bernoulli(Link),
    Binomial(Link),
    BetaBinomial,
    Poisson(Link),
    NegBinomial,
    Categorical(Link),
    OrderedLogistic,
    MvNormal(MatrixSpread),
    Dirichlet,
    Multinomial,
    Wishart,
    InvWishart,
    Lkj,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Spread {
    Sd,
    Var,
    Precision,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum MatrixSpread {
    Cov,
    Precision,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Pace {
    Rate,
    Scale,
}

/// Whether an argument is a probability or rate, or its logit or logarithm.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Link {
    Identity,
    Canonical,
}

/// An argument of a family: its keyword, and the values that it may take.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Parameter {
    pub name: &'static str,
    pub range: Range,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Range {
    Real,
    Positive,
    NonNegative,
    Probability,
    Count,
    RealVector,
    PositiveVector,
    Increasing,
    Simplex,
    PositiveDefinite,
}

impl Range {
    /// The number of axes of such a value: 0, 1 or 2.
    pub fn rank(self) -> usize {
        match self {
            Self::RealVector | Self::PositiveVector | Self::Increasing | Self::Simplex => 1,
            Self::PositiveDefinite => 2,
            _ => 0,
        }
    }
}

macro_rules! parameters {
    ($($name:literal: $range:ident),*) => { &[$(Parameter { name: $name, range: Range::$range }),*] };
}

impl Family {
    pub fn name(self) -> &'static str {
        self.signature().0
    }

    pub fn parameters(self) -> &'static [Parameter] {
        self.signature().1
    }

    /// How many trailing axes one draw covers: 0, 1 or 2.
    pub fn rank(self) -> usize {
        match self {
            Self::MvNormal(_) | Self::Dirichlet | Self::Multinomial => 1,
            Self::Wishart | Self::InvWishart | Self::Lkj => 2,
            _ => 0,
        }
    }

    /// The least and the greatest value of an element, whatever the arguments.
    pub fn support(self) -> (f64, f64) {
        match self {
            Self::Binomial(_) | Self::BetaBinomial => (0.0, f64::INFINITY),
            Self::Uniform => (f64::NEG_INFINITY, f64::INFINITY),
            _ if !self.is_univariate() => (f64::NEG_INFINITY, f64::INFINITY),
            _ => Univariate::new(self, &[1.0; 3][..self.parameters().len()]).support(),
        }
    }

    /// Whether the value and every argument are single numbers, so that the family is a `Univariate`.
    pub fn is_univariate(self) -> bool {
        self.rank() == 0 && self.parameters().iter().all(|parameter| parameter.range.rank() == 0)
    }

    /// Whether a draw is a label of the node's type.
    pub fn is_label(self) -> bool {
        matches!(self, Self::Categorical(_) | Self::OrderedLogistic)
    }

    pub fn is_count(self) -> bool {
        matches!(
            self,
            Self::Bernoulli(_)
                | Self::Binomial(_)
                | Self::BetaBinomial
                | Self::Poisson(_)
                | Self::NegBinomial
                | Self::Multinomial
        )
    }

    fn signature(self) -> (&'static str, &'static [Parameter]) {
        let gaussian = |spread| -> &'static [Parameter] {
            match spread {
                Spread::Sd => parameters!("mean": Real, "sd": Positive),
                Spread::Var => parameters!("mean": Real, "var": Positive),
                Spread::Precision => parameters!("mean": Real, "precision": Positive),
            }
        };
        match self {
            Self::Normal(spread) => ("Normal", gaussian(spread)),
            Self::StudentT => ("StudentT", parameters!("df": Positive, "location": Real, "scale": Positive)),
            Self::Cauchy => ("Cauchy", parameters!("location": Real, "scale": Positive)),
            Self::Laplace => ("Laplace", parameters!("location": Real, "scale": Positive)),
            Self::Logistic => ("Logistic", parameters!("location": Real, "scale": Positive)),
            Self::Uniform => ("Uniform", parameters!("lo": Real, "hi": Real)),
            Self::Flat => ("Flat", parameters!()),
            Self::Gamma(Pace::Rate) => ("Gamma", parameters!("shape": Positive, "rate": Positive)),
            Self::Gamma(Pace::Scale) => ("Gamma", parameters!("shape": Positive, "scale": Positive)),
            Self::InvGamma => ("InvGamma", parameters!("shape": Positive, "scale": Positive)),
            Self::Exponential(Pace::Rate) => ("Exponential", parameters!("rate": Positive)),
            Self::Exponential(Pace::Scale) => ("Exponential", parameters!("scale": Positive)),
            Self::LogNormal(spread) => ("LogNormal", gaussian(spread)),
            Self::Weibull => ("Weibull", parameters!("shape": Positive, "scale": Positive)),
            Self::HalfNormal => ("HalfNormal", parameters!("scale": Positive)),
            Self::HalfCauchy => ("HalfCauchy", parameters!("scale": Positive)),
            Self::HalfStudentT => ("HalfStudentT", parameters!("df": Positive, "scale": Positive)),
            Self::Beta => ("Beta", parameters!("a": Positive, "b": Positive)),
            Self::Bernoulli(Link::Identity) => ("Bernoulli", parameters!("p": Probability)),
            Self::Bernoulli(Link::Canonical) => ("Bernoulli", parameters!("logit": Real)),
            Self::Binomial(Link::Identity) => ("Binomial", parameters!("n": Count, "p": Probability)),
            Self::Binomial(Link::Canonical) => ("Binomial", parameters!("n": Count, "logit": Real)),
            Self::BetaBinomial => ("BetaBinomial", parameters!("n": Count, "a": Positive, "b": Positive)),
            Self::Poisson(Link::Identity) => ("Poisson", parameters!("rate": NonNegative)),
            Self::Poisson(Link::Canonical) => ("Poisson", parameters!("log_rate": Real)),
            Self::NegBinomial => ("NegBinomial", parameters!("mean": NonNegative, "dispersion": Positive)),
            Self::Categorical(Link::Identity) => ("Categorical", parameters!("probs": Simplex)),
            Self::Categorical(Link::Canonical) => ("Categorical", parameters!("logits": RealVector)),
            Self::OrderedLogistic => ("OrderedLogistic", parameters!("location": Real, "cutpoints": Increasing)),
            Self::MvNormal(MatrixSpread::Cov) => ("MvNormal", parameters!("mean": RealVector, "cov": PositiveDefinite)),
            Self::MvNormal(MatrixSpread::Precision) => {
                ("MvNormal", parameters!("mean": RealVector, "precision": PositiveDefinite))
            }
            Self::Dirichlet => ("Dirichlet", parameters!("concentration": PositiveVector)),
            Self::Multinomial => ("Multinomial", parameters!("n": Count, "probs": Simplex)),
            Self::Wishart => ("Wishart", parameters!("df": Positive, "scale": PositiveDefinite)),
            Self::InvWishart => ("InvWishart", parameters!("df": Positive, "scale": PositiveDefinite)),
            Self::Lkj => ("LKJ", parameters!("eta": Positive)),
        }
    }
}
