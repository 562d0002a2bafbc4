//! A distribution of one number: a family, its arguments, and the bounds that it is truncated to.

use super::beta_binomial::BetaBinomial;
use super::count::{Binomial, NegBinomial, Poisson};
use super::gamma::{Beta, Gamma, InvGamma};
use super::law::Law;
use super::lkj::Correlation;
use super::normal::{HalfNormal, LogNormal, Normal};
use super::range::quote;
use super::student::{HalfCauchy, HalfStudentT};
use super::symmetric::{Flat, Logistic, Mirrored, Uniform};
use super::weibull::{Exponential, Weibull};
use super::{Family, Link, Pace};
use crate::numeric::random::Rng;
use crate::numeric::special::{Chance, Tails, ln_add};
use rand::RngExt;
use rand_distr::Open01;

/// A member of a family that `is_univariate`. With `Lkj`, it is the correlation in a 2 × 2 draw.
#[derive(Clone, Copy, Debug)]
pub struct Univariate {
    family: Family,
    arguments: [f64; 3],
    /// The bounds of `within`, as they were given.
    bounds: (f64, f64),
    /// Present if the bounds cut off part of a proper distribution.
    cut: Option<Cut>,
}

/// The tails of the whole distribution at each bound, and the logarithm of the probability between them.
#[derive(Clone, Copy, Debug)]
struct Cut {
    start: Tails,
    end: Tails,
    ln_mass: f64,
}

impl Univariate {
    /// Unchecked: `Range::check` judges each argument, and `check` judges them together.
    pub fn new(family: Family, arguments: &[f64]) -> Self {
        debug_assert_eq!(arguments.len(), family.parameters().len());
        let arguments = std::array::from_fn(|i| arguments.get(i).copied().unwrap_or(0.0));
        Self { family, arguments, bounds: (f64::NEG_INFINITY, f64::INFINITY), cut: None }
    }

    /// Truncated to [lo, hi], in place of any earlier bounds, and renormalised unless it is `Flat`.
    pub fn within(self, lo: f64, hi: f64) -> Self {
        let mut bounded = Self { bounds: (lo, hi), cut: None, ..self };
        let (lo, hi) = bounded.support();
        if bounded.with_law(|law| law.support()) != (lo, hi) {
            let start = self.whole_tails(if self.is_discrete() { lo - 1.0 } else { lo });
            let end = self.whole_tails(hi);
            bounded.cut = Some(Cut { start, end, ln_mass: start.ln_mass_until(end) });
        }
        bounded
    }

    /// Judges the conditions between arguments. The error completes "the distribution of x …".
    pub fn check(&self) -> Result<(), String> {
        let ([a, b, _], (lo, hi)) = (self.arguments, self.bounds);
        if self.family == Family::Uniform && a >= b {
            return Err(format!("must have lo below hi, but has lo = {} and hi = {}", quote(a), quote(b)));
        }
        let ordered = lo < hi || (lo == hi && self.is_discrete());
        let problem = if !ordered {
            "must have its lower bound below its upper bound, but is"
        } else if self.cut.is_some_and(|cut| !cut.ln_mass.is_finite()) {
            "has no probability"
        } else {
            return Ok(());
        };
        Err(format!("{problem} within ({}, {})", quote(lo), quote(hi)))
    }

    pub fn family(&self) -> Family {
        self.family
    }

    #[cfg(test)]
    pub fn arguments(&self) -> &[f64] {
        &self.arguments[..self.family.parameters().len()]
    }

    pub fn is_discrete(&self) -> bool {
        self.family.is_count()
    }

    /// The least and the greatest value.
    pub fn support(&self) -> (f64, f64) {
        let (least, greatest) = self.with_law(|law| law.support());
        let (lo, hi) = (self.bounds.0.max(least), self.bounds.1.min(greatest));
        if self.is_discrete() { (lo.ceil(), hi.floor()) } else { (lo, hi) }
    }

    /// −∞ outside the support, and everywhere if the bounds hold no probability.
    pub fn log_density(&self, x: f64) -> f64 {
        if x.is_nan() {
            return x;
        }
        let (lo, hi) = self.bounds;
        let ln_mass = self.cut.map_or(0.0, |cut| cut.ln_mass);
        if x < lo || x > hi || x.is_infinite() || ln_mass.is_infinite() || (self.is_discrete() && x != x.floor()) {
            return f64::NEG_INFINITY;
        }
        self.with_law(|law| {
            let (least, greatest) = law.support();
            if x < least || x > greatest { f64::NEG_INFINITY } else { law.log_density(x) - ln_mass }
        })
    }

    /// P(X ≤ x). NaN for an improper `Flat`.
    pub fn cdf(&self, x: f64) -> f64 {
        let tails = self.whole_tails(x);
        self.cut.map_or(tails.lower, |cut| cut.start.ln_mass_until(tails) - cut.ln_mass).exp().clamp(0.0, 1.0)
    }

    /// ln P(lo ≤ X ≤ hi), with all its digits far in either tail. For `Flat` it is the logarithm of a length.
    pub fn log_mass(&self, lo: f64, hi: f64) -> f64 {
        let ((least, greatest), whole) = (self.support(), self.cut.map_or(0.0, |cut| cut.ln_mass));
        let (from, to) = (lo.max(least), hi.min(greatest));
        if lo.is_nan() || hi.is_nan() || from > to || whole.is_infinite() {
            return f64::NEG_INFINITY;
        }
        if self.family == Family::Flat {
            return if from == to { f64::NEG_INFINITY } else { (to - from).ln() };
        }
        let start = self.whole_tails(if self.is_discrete() { from.ceil() - 1.0 } else { from });
        start.ln_mass_until(self.whole_tails(to)) - whole
    }

    /// The least x with P(X ≤ x) ≥ p. NaN if `p` is not a probability.
    pub fn quantile(&self, p: f64) -> f64 {
        let (lo, hi) = self.support();
        if !(0.0..=1.0).contains(&p) || lo > hi {
            return f64::NAN;
        }
        if p == 0.0 || p == 1.0 {
            return if p == 0.0 { lo } else { hi };
        }
        let share = Tails::from(Chance::new(p));
        let target = self.cut.map_or(share, |cut| Tails {
            lower: ln_add(cut.start.lower, share.lower + cut.ln_mass),
            upper: ln_add(cut.end.upper, share.upper + cut.ln_mass),
        });
        self.with_law(|law| law.invert(target)).clamp(lo, hi)
    }

    /// NaN for an improper `Flat`. A value too small or too large for a float becomes the nearest that is not.
    pub fn draw(&self, rng: &mut Rng) -> f64 {
        let Some(cut) = self.cut else { return self.with_law(|law| law.draw(rng)) };
        let (lo, hi) = self.support();
        // A few rejections cost less than one inversion. Either gives an exact draw, so one can follow the other.
        if cut.ln_mass > -2.0 {
            let inside = |x: &f64| (lo..=hi).contains(x);
            if let Some(x) = self.with_law(|law| (0..32).map(|_| law.draw(rng)).find(inside)) {
                return x;
            }
        }
        let x = self.quantile(rng.sample(Open01)).clamp(f64::MIN, f64::MAX);
        match self.is_discrete() {
            false if x == 0.0 && hi > 0.0 => f64::MIN_POSITIVE.min(hi),
            false if x == 1.0 && self.family == Family::Beta => x.next_down(),
            _ => x,
        }
    }

    /// None if it does not exist, or if the distribution is truncated.
    pub fn mean(&self) -> Option<f64> {
        self.with_law(|law| law.mean()).filter(|_| self.cut.is_none())
    }

    /// None if it does not exist, or if the distribution is truncated.
    pub fn variance(&self) -> Option<f64> {
        self.with_law(|law| law.variance()).filter(|_| self.cut.is_none())
    }

    /// None where the density is unbounded or flat.
    pub fn mode(&self) -> Option<f64> {
        let (lo, hi) = self.support();
        if let Some(mode) = self.with_law(|law| law.mode()) {
            return Some(mode.max(lo).min(hi));
        }
        // With no peak inside, the density is greatest at a bound.
        self.cut?;
        let (left, right) = (self.log_density(lo), self.log_density(hi));
        (left.max(right).is_finite() && (left - right).abs() > 1e-12).then_some(if left > right { lo } else { hi })
    }

    /// The tails at any `x`, before truncation.
    fn whole_tails(&self, x: f64) -> Tails {
        let x = if self.is_discrete() { x.floor() } else { x };
        self.with_law(|law| match law.support() {
            (least, _) if x < least || x == f64::NEG_INFINITY => Tails::BELOW_ALL,
            (_, greatest) if x >= greatest => Tails::ABOVE_ALL,
            _ => law.tails(x),
        })
    }

    /// The one place that maps a family and its parameterisation to the mathematics.
    #[inline(always)]
    fn with_law<T>(&self, ask: impl FnOnce(&dyn Law) -> T) -> T {
        let [a, b, c] = self.arguments;
        let rate = |pace, value: f64| if pace == Pace::Rate { value } else { 1.0 / value };
        let chance = |link, value| if link == Link::Identity { Chance::new(value) } else { Chance::from_logit(value) };
        match self.family {
            Family::Normal(spread) => ask(&Normal::new(a, spread, b)),
            Family::StudentT => ask(&Mirrored { location: b, distance: HalfStudentT { df: a, scale: c } }),
            Family::Cauchy => ask(&Mirrored { location: a, distance: HalfCauchy { scale: b } }),
            Family::Laplace => ask(&Mirrored { location: a, distance: Exponential { rate: 1.0 / b } }),
            Family::Logistic => ask(&Logistic { location: a, scale: b }),
            Family::Uniform => ask(&Uniform { lo: a, hi: b }),
            Family::Flat => ask(&Flat(Uniform { lo: self.bounds.0, hi: self.bounds.1 })),
            Family::Gamma(pace) => ask(&Gamma { shape: a, rate: rate(pace, b) }),
            Family::InvGamma => ask(&InvGamma { shape: a, scale: b }),
            Family::Exponential(pace) => ask(&Exponential { rate: rate(pace, a) }),
            Family::LogNormal(spread) => ask(&LogNormal { log: Normal::new(a, spread, b) }),
            Family::Weibull => ask(&Weibull { shape: a, scale: b }),
            Family::HalfNormal => ask(&HalfNormal { scale: a }),
            Family::HalfCauchy => ask(&HalfCauchy { scale: a }),
            Family::HalfStudentT => ask(&HalfStudentT { df: a, scale: b }),
            Family::Beta => ask(&Beta { a, b }),
            Family::Bernoulli(link) => ask(&Binomial { n: 1.0, chance: chance(link, a) }),
            Family::Binomial(link) => ask(&Binomial { n: a, chance: chance(link, b) }),
            Family::Poisson(Link::Identity) => ask(&Poisson { rate: a, ln_rate: a.ln() }),
            Family::Poisson(Link::Canonical) => ask(&Poisson { rate: a.exp(), ln_rate: a }),
            Family::NegBinomial => ask(&NegBinomial { mean: a, dispersion: b }),
            Family::BetaBinomial => ask(&BetaBinomial { n: a, a: b, b: c }),
            Family::Lkj => ask(&Correlation { shape: a }),
            Family::Categorical(_)
            | Family::OrderedLogistic
            | Family::MvNormal(_)
            | Family::Dirichlet
            | Family::Multinomial
            | Family::Wishart
            | Family::InvWishart => {
                unreachable!("{} is multivariate", self.family.name())
            }
        }
    }
}
