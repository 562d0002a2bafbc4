//! What is known by formula about one number.

use crate::distribution::{Family, Link, Marginal, Spread, Univariate};

/// A moment that does not exist is absent.
#[derive(Clone, Debug)]
pub struct Answer {
    pub mean: Option<f64>,
    pub variance: Option<f64>,
    /// Absent if only the moments have a formula.
    pub law: Option<Curve>,
    /// Of each label, for an element that takes labels.
    pub probs: Vec<f64>,
}

/// One distribution, or a finite mixture with the weight of each.
#[derive(Clone, Debug)]
pub enum Curve {
    One(Stretched),
    Mixture(Vec<(f64, Stretched)>),
}

/// `location + stretch · standard`, perhaps warped.
#[derive(Clone, Copy, Debug)]
pub struct Stretched {
    standard: Univariate,
    location: f64,
    stretch: f64,
    warp: Warp,
}

#[derive(Clone, Copy, Debug)]
enum Warp {
    None,
    /// The exponential of the whole.
    Exponential,
    /// The odds of the standard in its place. The distribution of its complement keeps the digits of the upper tail.
    Odds(Univariate),
}

impl Answer {
    pub(super) fn named(marginal: Marginal) -> Self {
        let law = marginal.law.map(|law| Curve::One(Stretched::new(law, 0.0, 1.0)));
        Self { mean: marginal.mean, variance: marginal.variance, law, probs: Vec::new() }
    }

    pub(super) fn of_labels(probs: Vec<f64>) -> Self {
        Self { mean: None, variance: None, law: None, probs }
    }

    /// A Student t, or with infinite degrees of freedom a Gaussian.
    pub(super) fn student(df: f64, location: f64, squared_scale: f64) -> Self {
        let standard = match df.is_finite() {
            true => Univariate::new(Family::StudentT, &[df, 0.0, 1.0]),
            false => Univariate::new(Family::Normal(Spread::Sd), &[0.0, 1.0]),
        };
        // An empty sum is −0, which would be printed with its sign.
        let (location, squared_scale) = (location + 0.0, squared_scale + 0.0);
        let law = Some(Curve::One(Stretched::new(standard, location, squared_scale.sqrt())));
        Self {
            mean: (df > 1.0).then_some(location),
            variance: inflation(df).map(|by| by * squared_scale),
            law,
            probs: Vec::new(),
        }
    }

    /// Of the exponential of a Gaussian or a Student t, which for the latter has no moments.
    pub(super) fn exponential(self) -> Option<Self> {
        let Some(Curve::One(law)) = self.law else { return None };
        let law = Some(law).filter(|law| matches!(law.standard.family(), Family::Normal(_) | Family::StudentT))?;
        let spread = Some(law.stretch.powi(2)).filter(|_| law.standard.family() != Family::StudentT);
        let mean = spread.map(|spread| (law.location + 0.5 * spread).exp());
        let variance = mean.zip(spread).map(|(mean, spread)| mean * mean * spread.exp_m1());
        Some(Self { mean, variance, law: Some(Curve::One(Stretched { warp: Warp::Exponential, ..law })), ..self })
    }

    /// The weights need not sum to 1.
    pub(super) fn mixed(parts: &[(f64, Self)]) -> Self {
        let total: f64 = parts.iter().map(|part| part.0).sum();
        let shares = || parts.iter().map(|(weight, answer)| (weight / total, answer));
        let mean: Option<f64> = shares().map(|(share, answer)| Some(share * answer.mean?)).sum();
        let variance =
            shares().map(|(share, answer)| Some(share * (answer.variance? + (answer.mean? - mean?).powi(2)))).sum();
        let one = |(share, answer): (f64, &Self)| {
            if let Some(Curve::One(law)) = answer.law { Some((share, law)) } else { None }
        };
        let labels = 0..parts.first().map_or(0, |part| part.1.probs.len());
        let probs = labels.map(|label| shares().map(|(share, answer)| share * answer.probs[label]).sum()).collect();
        Self { mean, variance, law: shares().map(one).collect::<Option<_>>().map(Curve::Mixture), probs }
    }

    pub fn of_laws(laws: Vec<(f64, Univariate)>) -> Self {
        Self::mixed(&Vec::from_iter(laws.into_iter().map(|(weight, law)| (weight, Self::named(Marginal::of(law))))))
    }

    /// From the probabilities of 0, 1, 2 and so on.
    pub fn of_counts(probs: &[f64]) -> Self {
        Self::mixed(&Vec::from_iter(
            probs.iter().zip(0..).filter(|(p, _)| **p > 0.0).map(|(&p, count)| (p, Self::of_count(count))),
        ))
    }

    pub(super) fn of_count(count: usize) -> Self {
        Self::named(Marginal::of(Univariate::new(Family::Binomial(Link::Identity), &[count as f64, 1.0])))
    }

    /// The mean and the standard deviation, if they exist and a float can hold them.
    pub fn moments(&self) -> (Option<f64>, Option<f64>) {
        (self.mean.filter(|mean| mean.is_finite()), self.variance.map(f64::sqrt).filter(|sd| sd.is_finite()))
    }
}

/// The variance of a Student t of unit scale.
pub(super) fn inflation(df: f64) -> Option<f64> {
    (df > 2.0).then(|| 1.0 / (1.0 - 2.0 / df))
}

impl Curve {
    pub fn quantile(&self, p: f64) -> f64 {
        let parts = match self {
            Self::One(law) => return law.quantile(p),
            Self::Mixture(parts) => parts,
        };
        let ends = parts.iter().map(|(_, law)| law.quantile(p));
        let (mut lo, mut hi) = ends.fold((f64::MAX, f64::MIN), |(lo, hi), end| (lo.min(end), hi.max(end)));
        for _ in 0..80 {
            let middle = lo.midpoint(hi);
            *if self.cdf(middle) < p { &mut lo } else { &mut hi } = middle;
        }
        if parts.iter().all(|(_, law)| law.standard.is_discrete()) { hi.round() } else { hi }
    }

    pub fn cdf(&self, y: f64) -> f64 {
        match self {
            Self::One(law) => law.cdf(y),
            Self::Mixture(parts) => parts.iter().map(|(weight, law)| weight * law.cdf(y)).sum(),
        }
    }

    pub fn log_density(&self, y: f64) -> f64 {
        match self {
            Self::One(law) => law.log_density(y),
            Self::Mixture(parts) => crate::infer::discrete::normalise(&mut Vec::from_iter(
                parts.iter().map(|(weight, law)| weight.ln() + law.log_density(y)),
            )),
        }
    }
}

impl Stretched {
    pub(super) fn new(standard: Univariate, location: f64, stretch: f64) -> Self {
        Self { standard, location, stretch, warp: Warp::None }
    }

    /// A scaled beta prime distribution.
    pub(super) fn odds(a: f64, b: f64, stretch: f64) -> Self {
        let [standard, complement] = [[a, b], [b, a]].map(|weights| Univariate::new(Family::Beta, &weights));
        Self { standard, location: 0.0, stretch, warp: Warp::Odds(complement) }
    }

    fn cdf(&self, y: f64) -> f64 {
        let x = match self.warp {
            Warp::None => y,
            Warp::Exponential => y.max(0.0).ln(),
            Warp::Odds(_) => return self.standard.cdf(y.max(0.0) / (y.max(0.0) + self.stretch)),
        };
        match self.stretch {
            0.0 => f64::from(x >= self.location),
            stretch if stretch < 0.0 => 1.0 - self.standard.cdf((x - self.location) / stretch),
            stretch => self.standard.cdf((x - self.location) / stretch),
        }
    }

    fn quantile(&self, p: f64) -> f64 {
        let x = self.location + self.stretch * self.standard.quantile(if self.stretch < 0.0 { 1.0 - p } else { p });
        match self.warp {
            Warp::None => x,
            Warp::Exponential => x.exp(),
            Warp::Odds(complement) => x / complement.quantile(1.0 - p),
        }
    }

    fn log_density(&self, y: f64) -> f64 {
        let stretched =
            |x: f64| self.standard.log_density((x - self.location) / self.stretch) - self.stretch.abs().ln();
        match self.warp {
            Warp::None => stretched(y),
            Warp::Exponential if y > 0.0 => stretched(y.ln()) - y.ln(),
            Warp::Odds(complement) if y >= 0.0 => {
                let whole = y + self.stretch;
                let inner = if y < self.stretch {
                    self.standard.log_density(y / whole)
                } else {
                    complement.log_density(self.stretch / whole)
                };
                inner + self.stretch.ln() - 2.0 * whole.ln()
            }
            _ => f64::NEG_INFINITY,
        }
    }
}
