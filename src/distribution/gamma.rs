//! The gamma family, its reciprocal, and the beta family, which is one gamma draw's share of two.

use super::law::{HALF_LINE, Law, keep_positive};
use crate::numeric::random::Rng;
use crate::numeric::special::{
    Chance, Tails, beta_tails, gamma_tails, invert_beta, invert_gamma, ln_beta, ln_beta_kernel, ln_gamma_kernel,
    times_ln,
};
use rand::RngExt;
use rand_distr::Exp1;

/// The least shape whose draws are too unlikely to underflow to be worth taking in logarithms.
pub const SAFE_SHAPE: f64 = 0.1;

pub struct Gamma {
    pub shape: f64,
    pub rate: f64,
}

impl Law for Gamma {
    fn support(&self) -> (f64, f64) {
        HALF_LINE
    }

    fn log_density(&self, x: f64) -> f64 {
        if x == 0.0 {
            return times_ln(self.shape - 1.0, x.ln()) + self.rate.ln();
        }
        ln_gamma_kernel(self.shape, x * self.rate, x.ln() + self.rate.ln()) - x.ln()
    }

    fn tails(&self, x: f64) -> Tails {
        gamma_tails(self.shape, x * self.rate, x.ln() + self.rate.ln())
    }

    fn invert(&self, tails: Tails) -> f64 {
        (invert_gamma(self.shape, tails) - self.rate.ln()).exp()
    }

    fn draw(&self, rng: &mut Rng) -> f64 {
        keep_positive(if self.shape < SAFE_SHAPE {
            (draw_ln_gamma(self.shape, rng) - self.rate.ln()).exp()
        } else {
            draw_gamma(self.shape, rng) / self.rate
        })
    }

    fn mean(&self) -> Option<f64> {
        Some(self.shape / self.rate)
    }

    fn variance(&self) -> Option<f64> {
        Some(self.shape / self.rate / self.rate)
    }

    fn mode(&self) -> Option<f64> {
        (self.shape >= 1.0).then(|| (self.shape - 1.0) / self.rate)
    }
}

pub struct InvGamma {
    pub shape: f64,
    pub scale: f64,
}

impl Law for InvGamma {
    fn support(&self) -> (f64, f64) {
        HALF_LINE
    }

    fn log_density(&self, x: f64) -> f64 {
        if x == 0.0 {
            return f64::NEG_INFINITY;
        }
        ln_gamma_kernel(self.shape, self.scale / x, self.scale.ln() - x.ln()) - x.ln()
    }

    fn tails(&self, x: f64) -> Tails {
        gamma_tails(self.shape, self.scale / x.abs(), self.scale.ln() - x.ln()).flip()
    }

    fn invert(&self, tails: Tails) -> f64 {
        (self.scale.ln() - invert_gamma(self.shape, tails.flip())).exp()
    }

    fn draw(&self, rng: &mut Rng) -> f64 {
        1.0 / Gamma { shape: self.shape, rate: self.scale }.draw(rng)
    }

    fn mean(&self) -> Option<f64> {
        (self.shape > 1.0).then(|| self.scale / (self.shape - 1.0))
    }

    fn variance(&self) -> Option<f64> {
        let mean = self.mean()?;
        (self.shape > 2.0).then(|| mean * mean / (self.shape - 2.0))
    }

    fn mode(&self) -> Option<f64> {
        Some(self.scale / (self.shape + 1.0))
    }
}

pub struct Beta {
    pub a: f64,
    pub b: f64,
}

impl Law for Beta {
    fn support(&self) -> (f64, f64) {
        (0.0, 1.0)
    }

    fn log_density(&self, x: f64) -> f64 {
        let (&Self { a, b }, x) = (self, Chance::new(x));
        if x.p == 0.0 || x.q == 0.0 {
            return times_ln(a - 1.0, x.ln_p) + times_ln(b - 1.0, x.ln_q) - ln_beta(a, b);
        }
        ln_beta_kernel(a, b, x) - x.ln_p - x.ln_q
    }

    fn tails(&self, x: f64) -> Tails {
        beta_tails(self.a, self.b, Chance::new(x))
    }

    fn invert(&self, tails: Tails) -> f64 {
        Chance::from_logit(invert_beta(self.a, self.b, tails)).p
    }

    /// Never 0 or 1, where the density of the draw itself could be unbounded.
    fn draw(&self, rng: &mut Rng) -> f64 {
        let logit = draw_ln_gamma(self.a, rng) - draw_ln_gamma(self.b, rng);
        Chance::from_logit(logit).p.clamp(f64::MIN_POSITIVE, 1.0_f64.next_down())
    }

    fn mean(&self) -> Option<f64> {
        Some(self.a / (self.a + self.b))
    }

    fn variance(&self) -> Option<f64> {
        let total = self.a + self.b;
        Some(self.a / total * (self.b / total) / (total + 1.0))
    }

    fn mode(&self) -> Option<f64> {
        let (a, b) = (self.a - 1.0, self.b - 1.0);
        (a >= 0.0 && b >= 0.0 && a + b > 0.0).then(|| a / (a + b))
    }
}

/// A draw of Gamma(shape, 1). It may underflow below `SAFE_SHAPE`.
pub fn draw_gamma(shape: f64, rng: &mut Rng) -> f64 {
    rand_distr::Gamma::new(shape, 1.0).map_or(f64::NAN, |gamma| rng.sample(gamma))
}

/// The logarithm of a draw of Gamma(shape, 1), which is Gamma(shape + 1, 1) times a uniform to the power 1 / shape.
pub fn draw_ln_gamma(shape: f64, rng: &mut Rng) -> f64 {
    if shape >= 1.0 {
        return draw_gamma(shape, rng).ln();
    }
    draw_gamma(shape + 1.0, rng).ln() - (rng.sample::<f64, _>(Exp1) / shape).min(f64::MAX)
}
