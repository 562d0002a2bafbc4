//! The absolute values of the Student-t and Cauchy families. `Mirrored` makes them whole.

use super::gamma::draw_ln_gamma;
use super::law::{HALF_LINE, Law, keep_positive};
use crate::numeric::random::Rng;
use crate::numeric::special::{Chance, Tails, beta_tails, invert_beta, ln_beta};
use rand::RngExt;
use rand_distr::StandardNormal;
use std::f64::consts::{FRAC_2_PI, FRAC_PI_2, LN_2};

pub struct HalfStudentT {
    pub df: f64,
    pub scale: f64,
}

impl HalfStudentT {
    /// t² / (df + t²), which is Beta(1/2, df/2).
    fn share(&self, x: f64) -> Chance {
        Chance::from_logit(2.0 * (x.ln() - self.scale.ln()) - self.df.ln())
    }

    /// The log density at 0, for a scale of 1.
    fn ln_height(&self) -> f64 {
        LN_2 - ln_beta(0.5, 0.5 * self.df) - 0.5 * self.df.ln()
    }
}

impl Law for HalfStudentT {
    fn support(&self) -> (f64, f64) {
        HALF_LINE
    }

    fn log_density(&self, x: f64) -> f64 {
        self.ln_height() + 0.5 * (self.df + 1.0) * self.share(x).ln_q - self.scale.ln()
    }

    fn tails(&self, x: f64) -> Tails {
        beta_tails(0.5, 0.5 * self.df, self.share(x))
    }

    fn invert(&self, tails: Tails) -> f64 {
        self.scale * self.df.sqrt() * (0.5 * invert_beta(0.5, 0.5 * self.df, tails)).exp()
    }

    fn draw(&self, rng: &mut Rng) -> f64 {
        let shape = 0.5 * self.df;
        let sd = (0.5 * (shape.ln() - draw_ln_gamma(shape, rng))).exp();
        keep_positive(self.scale * sd * rng.sample::<f64, _>(StandardNormal).abs())
    }

    fn mean(&self) -> Option<f64> {
        (self.df > 1.0).then(|| self.scale * self.ln_height().exp() * self.df / (self.df - 1.0))
    }

    fn variance(&self) -> Option<f64> {
        let mean = self.mean()?;
        (self.df > 2.0).then(|| self.scale * self.scale * self.df / (self.df - 2.0) - mean * mean)
    }

    fn mode(&self) -> Option<f64> {
        Some(0.0)
    }
}

pub struct HalfCauchy {
    pub scale: f64,
}

impl Law for HalfCauchy {
    fn support(&self) -> (f64, f64) {
        HALF_LINE
    }

    fn log_density(&self, x: f64) -> f64 {
        (FRAC_2_PI * self.scale).ln() - 2.0 * x.hypot(self.scale).ln()
    }

    fn tails(&self, x: f64) -> Tails {
        if x < self.scale {
            Tails::from_lower((FRAC_2_PI * x.atan2(self.scale)).ln())
        } else {
            Tails::from_upper((FRAC_2_PI * self.scale.atan2(x)).ln())
        }
    }

    fn invert(&self, tails: Tails) -> f64 {
        let slope = |tail: f64| (FRAC_PI_2 * tail.exp()).tan();
        if tails.is_left() { self.scale * slope(tails.lower) } else { self.scale / slope(tails.upper) }
    }

    fn mean(&self) -> Option<f64> {
        None
    }

    fn variance(&self) -> Option<f64> {
        None
    }

    fn mode(&self) -> Option<f64> {
        Some(0.0)
    }
}
