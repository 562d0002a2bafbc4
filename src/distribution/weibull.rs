//! The exponential family and its powers, the Weibull family.

use super::law::{HALF_LINE, Law, keep_positive};
use crate::numeric::random::Rng;
use crate::numeric::special::{Tails, ln_gamma, times_ln};
use rand::RngExt;
use rand_distr::Exp1;

pub struct Exponential {
    pub rate: f64,
}

impl Law for Exponential {
    fn support(&self) -> (f64, f64) {
        HALF_LINE
    }

    fn log_density(&self, x: f64) -> f64 {
        self.rate.ln() - self.rate * x
    }

    fn tails(&self, x: f64) -> Tails {
        Tails::from_upper(-self.rate * x)
    }

    fn invert(&self, tails: Tails) -> f64 {
        hazard(tails) / self.rate
    }

    fn draw(&self, rng: &mut Rng) -> f64 {
        keep_positive(rng.sample::<f64, _>(Exp1) / self.rate)
    }

    fn mean(&self) -> Option<f64> {
        Some(1.0 / self.rate)
    }

    fn variance(&self) -> Option<f64> {
        Some(self.rate.powi(-2))
    }

    fn mode(&self) -> Option<f64> {
        Some(0.0)
    }
}

pub struct Weibull {
    pub shape: f64,
    pub scale: f64,
}

/// Below this logarithm, a cumulative hazard equals the lower tail to rounding, and may underflow.
const LN_SLIGHT: f64 = -40.0;

impl Law for Weibull {
    fn support(&self) -> (f64, f64) {
        HALF_LINE
    }

    fn log_density(&self, x: f64) -> f64 {
        let ln_z = x.ln() - self.scale.ln();
        (self.shape / self.scale).ln() + times_ln(self.shape - 1.0, ln_z) - (self.shape * ln_z).exp()
    }

    fn tails(&self, x: f64) -> Tails {
        let ln_hazard = self.shape * (x.ln() - self.scale.ln());
        if ln_hazard < LN_SLIGHT { Tails::from_lower(ln_hazard) } else { Tails::from_upper(-ln_hazard.exp()) }
    }

    fn invert(&self, tails: Tails) -> f64 {
        let ln_hazard = if tails.lower < LN_SLIGHT { tails.lower } else { hazard(tails).ln() };
        self.scale * (ln_hazard / self.shape).exp()
    }

    fn draw(&self, rng: &mut Rng) -> f64 {
        keep_positive(self.scale * rng.sample::<f64, _>(Exp1).powf(1.0 / self.shape))
    }

    fn mean(&self) -> Option<f64> {
        Some(self.scale * ln_gamma(1.0 + 1.0 / self.shape).exp())
    }

    fn variance(&self) -> Option<f64> {
        let ln_ratio = ln_gamma(1.0 + 2.0 / self.shape) - 2.0 * ln_gamma(1.0 + 1.0 / self.shape);
        Some(self.mean()?.powi(2) * ln_ratio.exp_m1())
    }

    fn mode(&self) -> Option<f64> {
        (self.shape >= 1.0).then(|| self.scale * (1.0 - 1.0 / self.shape).powf(1.0 / self.shape))
    }
}

/// The cumulative hazard, −ln P(X > x), from whichever tail holds the digits.
fn hazard(tails: Tails) -> f64 {
    if tails.is_left() { -Tails::from_lower(tails.lower).upper } else { -tails.upper }
}
