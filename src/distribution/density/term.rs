//! The log density of one number in each univariate family, and its slopes.

use super::power_slope;
use crate::distribution::beta_binomial::BetaBinomial;
use crate::distribution::count::ln_choose;
use crate::distribution::{Family, Link, Pace, Spread};
use crate::numeric::special::{
    Chance, digamma, digamma_rise, ln_beta, ln_beta_kernel, ln_factorial, ln_gamma, ln_gamma_kernel, ln_rising,
    times_ln,
};
use std::f64::consts::{LN_2, PI};

pub const HALF_LN_TAU: f64 = 0.9189385332046728;

/// Past this shape, the terms of a gamma or beta density cancel too far to be added plainly.
pub const GREAT_SHAPE: f64 = 1e5;

/// A log density, and its slopes in the value and in each argument.
pub struct Term(pub f64, pub [f64; 4]);

const IMPOSSIBLE: Term = Term(f64::NEG_INFINITY, [0.0; 4]);

/// Remembers the costly functions of the last arguments, so that rows which share those pay once.
#[derive(Clone)]
pub struct Terms {
    family: Family,
    ln_scale: Memo<f64, f64>,
    normaliser: Memo<[f64; 2], [f64; 3]>,
}

#[derive(Clone)]
struct Memo<K, V>(Option<(K, V)>);

impl<K: Copy + PartialEq, V: Copy> Memo<K, V> {
    #[inline(always)]
    fn get(&mut self, key: K, find: impl FnOnce(K) -> V) -> V {
        match self.0 {
            Some((known, value)) if known == key => value,
            _ => self.0.insert((key, find(key))).1,
        }
    }
}

impl Terms {
    pub fn new(family: Family) -> Self {
        Self { family, ln_scale: Memo(None), normaliser: Memo(None) }
    }

    /// The arguments are in range. `varies` tells of the value and of each argument.
    #[inline]
    pub fn at(&mut self, x: f64, [a, b, c]: [f64; 3], varies: [bool; 4]) -> Term {
        if !x.is_finite() {
            return IMPOSSIBLE;
        }
        match self.family {
            Family::Normal(spread) => self.normal(x - a, spread, b),
            Family::StudentT => self.student(a, x - b, c),
            Family::Cauchy => self.located(x - a, b, cauchy),
            Family::Laplace => self.located(x - a, b, |z| (-z.abs() - LN_2, if z == 0.0 { 0.0 } else { -z.signum() })),
            Family::Logistic => self.located(x - a, b, logistic),
            Family::Uniform if a <= x && x <= b => Term(-self.ln(b - a), [0.0, 1.0 / (b - a), 1.0 / (a - b), 0.0]),
            Family::Uniform => IMPOSSIBLE,
            Family::Flat => Term(0.0, [0.0; 4]),
            _ if x < 0.0 => IMPOSSIBLE,
            Family::Gamma(Pace::Rate) => self.gamma(x, a, b),
            Family::Gamma(Pace::Scale) => self.gamma(x, a, 1.0 / b).inverted(2, b),
            Family::InvGamma => {
                let Term(value, [slope, shape, scale, _]) = self.gamma(1.0 / x, a, b);
                Term(value - 2.0 * x.ln(), [-(slope / x + 2.0) / x, shape, scale, 0.0])
            }
            Family::Exponential(Pace::Rate) => Term(self.ln(a) - a * x, [-a, 1.0 / a - x, 0.0, 0.0]),
            Family::Exponential(Pace::Scale) => Term(-self.ln(a) - x / a, [-1.0 / a, (x / a - 1.0) / a, 0.0, 0.0]),
            Family::LogNormal(spread) => {
                let ln_x = x.ln();
                let Term(value, [slope, mean, width, _]) = self.normal(ln_x - a, spread, b);
                Term(value - ln_x, [(slope - 1.0) / x, mean, width, 0.0])
            }
            Family::Weibull => self.weibull(x, a, b),
            Family::HalfNormal => self.normal(x, Spread::Sd, a).folded(1),
            Family::HalfCauchy => self.located(x, a, cauchy).folded(1),
            Family::HalfStudentT => self.student(a, x, b).folded(2),
            Family::Beta if x <= 1.0 => self.beta(x, a, b),
            _ if x != x.floor() => IMPOSSIBLE,
            Family::Bernoulli(link) if x <= 1.0 => {
                let (value, slope) = trials(x, 1.0 - x, link, a);
                Term(value, [0.0, slope, 0.0, 0.0])
            }
            Family::Binomial(link) if x <= a => {
                let (value, slope) = trials(x, a - x, link, b);
                Term(value + if varies[0] || varies[1] { ln_choose(a, x) } else { 0.0 }, [0.0, 0.0, slope, 0.0])
            }
            Family::BetaBinomial if x <= a => beta_binomial(x, a, b, c, varies),
            Family::Poisson(link) => {
                let (value, slope) = match link {
                    Link::Identity => (times_ln(x, self.ln(a)) - a, power_slope(x, a) - 1.0),
                    Link::Canonical => (x * a - a.exp(), x - a.exp()),
                };
                Term(value - if varies[0] { ln_factorial(x) } else { 0.0 }, [0.0, slope, 0.0, 0.0])
            }
            Family::NegBinomial => negative_binomial(x, a, b, varies),
            _ => IMPOSSIBLE,
        }
    }

    /// The log height of a standard Student-t density, and its slope in `df`.
    pub fn student_normaliser(&mut self, df: f64) -> [f64; 3] {
        self.normaliser.get([df, 0.0], |_| {
            let half = 0.5 * df;
            [ln_rising(half, 0.5) - 0.5 * (df.ln() + PI.ln()), 0.5 * (digamma_rise(half, 0.5) - 1.0 / df), 0.0]
        })
    }

    /// −ln Γ(shape), and its slope.
    pub fn gamma_normaliser(&mut self, shape: f64) -> [f64; 3] {
        self.normaliser.get([shape, 0.0], |_| [-ln_gamma(shape), -digamma(shape), 0.0])
    }

    /// −ln B(a, b), and its slopes.
    pub fn beta_normaliser(&mut self, a: f64, b: f64) -> [f64; 3] {
        self.normaliser.get([a, b], |_| [-ln_beta(a, b), digamma_rise(a, b), digamma_rise(b, a)])
    }

    #[inline]
    fn ln(&mut self, scale: f64) -> f64 {
        self.ln_scale.get(scale, f64::ln)
    }

    /// `standard` gives the log density and its slope for a location of 0 and a scale of 1.
    #[inline(always)]
    fn located(&mut self, gap: f64, scale: f64, standard: impl FnOnce(f64) -> (f64, f64)) -> Term {
        let z = gap / scale;
        let (value, slope) = standard(z);
        Term(value - self.ln(scale), [slope / scale, -slope / scale, -(slope * z + 1.0) / scale, 0.0])
    }

    #[inline]
    fn normal(&mut self, gap: f64, spread: Spread, width: f64) -> Term {
        let (pull, power) = match spread {
            Spread::Sd => return self.located(gap, width, |z| (-0.5 * z * z - HALF_LN_TAU, -z)),
            Spread::Var => (gap / width, 0.5),
            Spread::Precision => (gap * width, -0.5),
        };
        let value = -0.5 * gap * pull - power * self.ln(width) - HALF_LN_TAU;
        Term(value, [-pull, pull, power * (gap * pull - 1.0) / width, 0.0])
    }

    fn student(&mut self, df: f64, gap: f64, scale: f64) -> Term {
        let [height, height_slope, _] = self.student_normaliser(df);
        let mut df_slope = 0.0;
        let Term(value, [x, location, scale, _]) = self.located(gap, scale, |z| {
            let (ln_spread, slope) = (ln_1p_square(z / df.sqrt()), -(df + 1.0) / (df / z + z));
            df_slope = height_slope - 0.5 * (ln_spread + slope * z / df);
            (height - 0.5 * (df + 1.0) * ln_spread, slope)
        });
        Term(value, [x, df_slope, location, scale])
    }

    fn gamma(&mut self, x: f64, shape: f64, rate: f64) -> Term {
        let ([height, height_slope, _], ln_x, ln_rate) = (self.gamma_normaliser(shape), x.ln(), self.ln(rate));
        let value = match shape > GREAT_SHAPE {
            true => ln_gamma_kernel(shape, x * rate, ln_x + ln_rate) - ln_x,
            false => height + shape * ln_rate + times_ln(shape - 1.0, ln_x) - rate * x,
        };
        Term(value, [power_slope(shape - 1.0, x) - rate, height_slope + ln_rate + ln_x, shape / rate - x, 0.0])
    }

    fn weibull(&mut self, x: f64, shape: f64, scale: f64) -> Term {
        let ln_scale = self.ln(scale);
        let ([ln_shape, ..], ln_z) = (self.normaliser.get([shape, 0.0], |_| [shape.ln(); 3]), x.ln() - ln_scale);
        let hazard = (shape * ln_z).exp();
        let slope = if shape == 1.0 { -1.0 / scale } else { (shape - 1.0 - shape * hazard) / x };
        let slopes = [slope, 1.0 / shape + ln_z * (1.0 - hazard), shape * (hazard - 1.0) / scale, 0.0];
        Term(ln_shape - ln_scale + times_ln(shape - 1.0, ln_z) - hazard, slopes)
    }

    fn beta(&mut self, x: f64, a: f64, b: f64) -> Term {
        let ([height, a_slope, b_slope], x) = (self.beta_normaliser(a, b), Chance::new(x));
        let value = match a.min(b) > GREAT_SHAPE {
            true => ln_beta_kernel(a, b, x) - x.ln_p - x.ln_q,
            false => height + times_ln(a - 1.0, x.ln_p) + times_ln(b - 1.0, x.ln_q),
        };
        Term(value, [power_slope(a - 1.0, x.p) - power_slope(b - 1.0, x.q), a_slope + x.ln_p, b_slope + x.ln_q, 0.0])
    }
}

impl Term {
    /// The density of the absolute value, which has no location. The scale takes the location's place, `at`.
    fn folded(mut self, at: usize) -> Self {
        self.1[at] = std::mem::take(&mut self.1[at + 1]);
        Self(self.0 + LN_2, self.1)
    }

    /// Turns the slope in a rate into the slope in `scale`, its reciprocal.
    fn inverted(mut self, at: usize, scale: f64) -> Self {
        self.1[at] = -self.1[at] / scale / scale;
        self
    }
}

fn cauchy(z: f64) -> (f64, f64) {
    (-PI.ln() - ln_1p_square(z), -2.0 / (1.0 / z + z))
}

fn logistic(z: f64) -> (f64, f64) {
    let chance = Chance::from_logit(z);
    (chance.ln_p + chance.ln_q, chance.q - chance.p)
}

/// ln(1 + z²), even where the square would overflow.
fn ln_1p_square(z: f64) -> f64 {
    if z.abs() < 1e100 { (z * z).ln_1p() } else { 2.0 * z.abs().ln() }
}

/// The log probability of one sequence of trials, and its slope in the probability or the logit.
fn trials(successes: f64, failures: f64, link: Link, argument: f64) -> (f64, f64) {
    let chance = if link == Link::Identity { Chance::new(argument) } else { Chance::from_logit(argument) };
    let slope = match link {
        Link::Identity => power_slope(successes, chance.p) - power_slope(failures, chance.q),
        Link::Canonical => successes * chance.q - failures * chance.p,
    };
    (times_ln(successes, chance.ln_p) + times_ln(failures, chance.ln_q), slope)
}

fn beta_binomial(k: f64, n: f64, a: f64, b: f64, varies: [bool; 4]) -> Term {
    let orders = if varies[0] || varies[1] { ln_choose(n, k) } else { 0.0 };
    let whole = digamma_rise(a + b, n);
    let slopes = [0.0, 0.0, digamma_rise(a, k) - whole, digamma_rise(b, n - k) - whole];
    Term(orders + BetaBinomial { n, a, b }.ln_sequence(k), slopes)
}

fn negative_binomial(k: f64, mean: f64, dispersion: f64, varies: [bool; 4]) -> Term {
    let (total, ln_excess) = (mean + dispersion, (mean / dispersion).ln_1p());
    let mut value = times_ln(k, -(dispersion / mean).ln_1p()) - dispersion * ln_excess;
    let mut slopes = [0.0, power_slope(k, mean) - (k + dispersion) / total, 0.0, 0.0];
    if varies[0] || varies[2] {
        value += ln_rising(dispersion, k) - if varies[0] { ln_factorial(k) } else { 0.0 };
        slopes[2] = digamma_rise(dispersion, k) - ln_excess + (mean - k) / total;
    }
    Term(value, slopes)
}
