//! The normal family, its exponential and its absolute value.

use super::Spread;
use super::law::{HALF_LINE, Law, REAL_LINE, keep_positive};
use crate::numeric::random::Rng;
use crate::numeric::special::{Tails, invert_normal, ln_normal_density, normal_tails};
use rand::RngExt;
use rand_distr::StandardNormal;
use std::f64::consts::{FRAC_1_SQRT_2, FRAC_2_PI, LN_2, PI};

pub struct Normal {
    mean: f64,
    sd: f64,
}

impl Normal {
    pub fn new(mean: f64, spread: Spread, value: f64) -> Self {
        Self { mean, sd: spread.sd(value) }
    }
}

impl Spread {
    /// The standard deviation that a value of this kind stands for.
    pub(super) fn sd(self, value: f64) -> f64 {
        match self {
            Self::Sd => value,
            Self::Var => value.sqrt(),
            Self::Precision => 1.0 / value.sqrt(),
        }
    }
}

impl Law for Normal {
    fn support(&self) -> (f64, f64) {
        REAL_LINE
    }

    fn log_density(&self, x: f64) -> f64 {
        ln_normal_density((x - self.mean) / self.sd) - self.sd.ln()
    }

    fn tails(&self, x: f64) -> Tails {
        normal_tails((x - self.mean) / self.sd)
    }

    fn invert(&self, tails: Tails) -> f64 {
        self.mean + self.sd * invert_normal(tails)
    }

    fn draw(&self, rng: &mut Rng) -> f64 {
        self.mean + self.sd * rng.sample::<f64, _>(StandardNormal)
    }

    fn mean(&self) -> Option<f64> {
        Some(self.mean)
    }

    fn variance(&self) -> Option<f64> {
        Some(self.sd * self.sd)
    }

    fn mode(&self) -> Option<f64> {
        Some(self.mean)
    }
}

pub struct LogNormal {
    pub log: Normal,
}

impl Law for LogNormal {
    fn support(&self) -> (f64, f64) {
        HALF_LINE
    }

    fn log_density(&self, x: f64) -> f64 {
        if x == 0.0 { f64::NEG_INFINITY } else { self.log.log_density(x.ln()) - x.ln() }
    }

    fn tails(&self, x: f64) -> Tails {
        self.log.tails(x.ln())
    }

    fn invert(&self, tails: Tails) -> f64 {
        self.log.invert(tails).exp()
    }

    fn draw(&self, rng: &mut Rng) -> f64 {
        keep_positive(self.log.draw(rng).exp())
    }

    fn mean(&self) -> Option<f64> {
        Some((self.log.mean + 0.5 * self.log.variance()?).exp())
    }

    fn variance(&self) -> Option<f64> {
        Some(self.log.variance()?.exp_m1() * self.mean()?.powi(2))
    }

    fn mode(&self) -> Option<f64> {
        Some((self.log.mean - self.log.variance()?).exp())
    }
}

pub struct HalfNormal {
    pub scale: f64,
}

impl Law for HalfNormal {
    fn support(&self) -> (f64, f64) {
        HALF_LINE
    }

    fn log_density(&self, x: f64) -> f64 {
        LN_2 + ln_normal_density(x / self.scale) - self.scale.ln()
    }

    fn tails(&self, x: f64) -> Tails {
        let z = x / self.scale;
        if z < 1.0 {
            Tails::from_lower(libm::erf(z * FRAC_1_SQRT_2).ln())
        } else {
            Tails::from_upper(LN_2 + normal_tails(z).upper)
        }
    }

    fn invert(&self, tails: Tails) -> f64 {
        let p = tails.lower.exp();
        if p < 1e-4 {
            // Adding so small a probability to one half would lose its digits: use the series of the inverse.
            return self.scale * p / FRAC_2_PI.sqrt() * (1.0 + PI / 12.0 * p * p);
        }
        self.scale * invert_normal(Tails::from_upper(tails.upper - LN_2))
    }

    fn draw(&self, rng: &mut Rng) -> f64 {
        self.scale * rng.sample::<f64, _>(StandardNormal).abs()
    }

    fn mean(&self) -> Option<f64> {
        Some(self.scale * FRAC_2_PI.sqrt())
    }

    fn variance(&self) -> Option<f64> {
        Some(self.scale * self.scale * (1.0 - FRAC_2_PI))
    }

    fn mode(&self) -> Option<f64> {
        Some(0.0)
    }
}
