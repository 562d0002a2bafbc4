//! Families of counts. A Bernoulli draw is a binomial one with a single trial.

use super::gamma::Gamma;
use super::law::{HALF_LINE, Law};
use crate::numeric::random::Rng;
use crate::numeric::special::{
    Chance, Tails, beta_tails, gamma_tails, ln_beta_kernel, ln_factorial, ln_gamma_kernel, ln_rising, times_ln,
};
use rand::RngExt;
use rand_distr::{Open01, StandardNormal};

pub struct Binomial {
    pub n: f64,
    pub chance: Chance,
}

impl Law for Binomial {
    fn support(&self) -> (f64, f64) {
        (0.0, self.n)
    }

    fn log_density(&self, k: f64) -> f64 {
        let rest = self.n - k;
        if k == 0.0 || rest == 0.0 {
            return times_ln(k, self.chance.ln_p) + times_ln(rest, self.chance.ln_q);
        }
        ln_beta_kernel(k, rest, self.chance) + (self.n / k / rest).ln()
    }

    fn tails(&self, k: f64) -> Tails {
        beta_tails(k + 1.0, self.n - k, self.chance).flip()
    }

    fn invert(&self, tails: Tails) -> f64 {
        search(self, tails)
    }

    fn draw(&self, rng: &mut Rng) -> f64 {
        let Chance { p, q, .. } = self.chance;
        if self.n == 1.0 {
            return f64::from(rng.random::<f64>() < p);
        }
        // `rand_distr` raises a rounded 1 − p to the power n, which multiplies the error by n.
        if self.n > 1e10 {
            return self.invert(Chance::new(rng.sample(Open01)).into());
        }
        let rarer = rand_distr::Binomial::new(self.n as u64, p.min(q)).map_or(f64::NAN, |law| rng.sample(law) as f64);
        if p <= q { rarer } else { self.n - rarer }
    }

    fn mean(&self) -> Option<f64> {
        Some(self.n * self.chance.p)
    }

    fn variance(&self) -> Option<f64> {
        Some(self.n * self.chance.p * self.chance.q)
    }

    fn mode(&self) -> Option<f64> {
        Some(((self.n + 1.0) * self.chance.p).floor().min(self.n))
    }
}

pub struct Poisson {
    pub rate: f64,
    pub ln_rate: f64,
}

impl Law for Poisson {
    fn support(&self) -> (f64, f64) {
        HALF_LINE
    }

    fn log_density(&self, k: f64) -> f64 {
        if k == 0.0 { -self.rate } else { ln_gamma_kernel(k, self.rate, self.ln_rate) - k.ln() }
    }

    fn tails(&self, k: f64) -> Tails {
        gamma_tails(k + 1.0, self.rate, self.ln_rate).flip()
    }

    fn invert(&self, tails: Tails) -> f64 {
        search(self, tails)
    }

    fn draw(&self, rng: &mut Rng) -> f64 {
        draw_poisson(self.rate, rng)
    }

    fn mean(&self) -> Option<f64> {
        Some(self.rate)
    }

    fn variance(&self) -> Option<f64> {
        Some(self.rate)
    }

    fn mode(&self) -> Option<f64> {
        Some(self.rate.floor())
    }
}

pub struct NegBinomial {
    pub mean: f64,
    pub dispersion: f64,
}

impl NegBinomial {
    fn success(&self) -> Chance {
        Chance::from_weights(self.dispersion, self.mean)
    }
}

impl Law for NegBinomial {
    fn support(&self) -> (f64, f64) {
        HALF_LINE
    }

    fn log_density(&self, k: f64) -> f64 {
        if k == 0.0 {
            return self.dispersion * self.success().ln_p;
        }
        ln_beta_kernel(self.dispersion, k, self.success()) - k.ln()
    }

    fn tails(&self, k: f64) -> Tails {
        beta_tails(self.dispersion, k + 1.0, self.success())
    }

    fn invert(&self, tails: Tails) -> f64 {
        search(self, tails)
    }

    fn draw(&self, rng: &mut Rng) -> f64 {
        let frailty = Gamma { shape: self.dispersion, rate: self.dispersion }.draw(rng);
        draw_poisson(self.mean * frailty, rng)
    }

    fn mean(&self) -> Option<f64> {
        Some(self.mean)
    }

    fn variance(&self) -> Option<f64> {
        Some(self.mean + self.mean * self.mean / self.dispersion)
    }

    fn mode(&self) -> Option<f64> {
        Some((self.mean - self.mean / self.dispersion).max(0.0).floor())
    }
}

pub fn ln_choose(n: f64, k: f64) -> f64 {
    let k = k.min(n - k);
    ln_rising(n - k + 1.0, k) - ln_factorial(k)
}

fn draw_poisson(rate: f64, rng: &mut Rng) -> f64 {
    if rate == 0.0 {
        return 0.0;
    }
    // `rand_distr` refuses rates past 2⁶⁴. Well before that, the skewness is too small for any sample to show.
    if rate > 1e15 {
        return (rate * (1.0 + rng.sample::<f64, _>(StandardNormal) / rate.sqrt())).round();
    }
    rand_distr::Poisson::new(rate).map_or(f64::NAN, |law| rng.sample(law))
}

/// The least count that reaches `target`: stride away from the mean until it is bracketed, then bisect.
pub fn search(law: &impl Law, target: Tails) -> f64 {
    // Without slack, rounding would decide the quantile of a probability that a count attains exactly.
    const SLACK: f64 = 1e-12;
    let (mut short, mut enough) = (-1.0, law.support().1);
    let mut k = law.mean().map_or(0.0, f64::floor).min(enough - 1.0);
    let mut stride = law.variance().map_or(1.0, f64::sqrt).min(k).max(k * 1e-15).ceil().max(1.0);
    while short < k && k < enough {
        let tails = law.tails(k);
        let excess = if target.is_left() { tails.lower - target.lower } else { target.upper - tails.upper };
        if excess.is_nan() {
            return f64::NAN;
        }
        if excess >= -SLACK {
            (enough, k) = (k, k - stride);
        } else {
            (short, k) = (k, k + stride);
        }
        if k <= short || k >= enough {
            k = short.midpoint(enough).floor();
        }
        stride *= 2.0;
    }
    enough
}
