//! The beta-binomial family: trials that share one chance, which is drawn from a beta distribution.

use super::count::{Binomial, ln_choose, search};
use super::gamma::draw_ln_gamma;
use super::law::Law;
use crate::numeric::random::Rng;
use crate::numeric::special::{Chance, Tails, beta_tails, ln_add, ln_beta_kernel, ln_rising};

/// Past this many trials, a tail is quicker to integrate than to sum.
const MANY_TRIALS: f64 = 5000.0;

pub struct BetaBinomial {
    pub n: f64,
    pub a: f64,
    pub b: f64,
}

impl BetaBinomial {
    /// The log probability of one sequence of trials with `k` successes.
    pub fn ln_sequence(&self, k: f64) -> f64 {
        ln_rising(self.a, k) + ln_rising(self.b, self.n - k) - ln_rising(self.a + self.b, self.n)
    }

    /// ln P(X ≤ k), for `k` below `n`.
    fn ln_lower(&self, k: f64) -> f64 {
        let &Self { n, a, b } = self;
        if n > MANY_TRIALS {
            // There are at most k successes if the chance is below the (k + 1)th least of n uniform draws.
            return ln_beta_below([a, b], [k + 1.0, n - k]);
        }
        // Horner's rule on the ratios of neighbours gives the tail in units of its last term.
        let (mut sum, mut unit, mut ln_unit) = (1.0, 1.0, 0.0);
        for j in (0..k as u32).map(f64::from) {
            sum = unit + sum * ((j + 1.0) / (j + a)) * ((n - j - 1.0 + b) / (n - j));
            if sum > 1e50 {
                (sum, unit, ln_unit) = (1.0, unit / sum, ln_unit + sum.ln());
            }
        }
        self.log_density(k) + ln_unit + sum.ln()
    }
}

impl Law for BetaBinomial {
    fn support(&self) -> (f64, f64) {
        (0.0, self.n)
    }

    fn log_density(&self, k: f64) -> f64 {
        ln_choose(self.n, k) + self.ln_sequence(k)
    }

    fn tails(&self, k: f64) -> Tails {
        let tails = Tails::from_lower(self.ln_lower(k));
        if tails.is_left() {
            return tails;
        }
        Tails::from_upper(Self { n: self.n, a: self.b, b: self.a }.ln_lower(self.n - k - 1.0))
    }

    fn invert(&self, tails: Tails) -> f64 {
        search(self, tails)
    }

    fn draw(&self, rng: &mut Rng) -> f64 {
        let logit = draw_ln_gamma(self.a, rng) - draw_ln_gamma(self.b, rng);
        Binomial { n: self.n, chance: Chance::from_logit(logit) }.draw(rng)
    }

    fn mean(&self) -> Option<f64> {
        Some(self.n * (self.a / (self.a + self.b)))
    }

    fn variance(&self) -> Option<f64> {
        let total = self.a + self.b;
        Some(self.mean()? * (self.b / total) * ((total + self.n) / (total + 1.0)))
    }

    /// None if the density is flat, or peaks at both ends.
    fn mode(&self) -> Option<f64> {
        let (a, b) = (self.a - 1.0, self.b - 1.0);
        if a > 0.0 && b > 0.0 {
            return Some(((self.n + 1.0) * (a / (a + b))).floor().min(self.n));
        }
        (a != b && a.max(b) >= 0.0).then_some(if a > b { self.n } else { 0.0 })
    }
}

/// ln P(X < Y) for independent beta draws with these shapes.
///
/// The integral is over the logit of the narrower draw. Its integrand is log-concave, and smooth on the scale of its
/// peak, so that the trapezium rule on a grid which widens away from the peak converges quickly.
fn ln_beta_below(x: [f64; 2], y: [f64; 2]) -> f64 {
    const STEP: f64 = 1.0 / 16.0;
    let is_x_narrower = 1.0 / x[0] + 1.0 / x[1] < 1.0 / y[0] + 1.0 / y[1];
    let integrand = |logit: f64| {
        let at = Chance::from_logit(logit);
        match is_x_narrower {
            true => ln_beta_kernel(x[0], x[1], at) + beta_tails(y[0], y[1], at).upper,
            false => ln_beta_kernel(y[0], y[1], at) + beta_tails(x[0], x[1], at).lower,
        }
    };
    let (mut lo, mut hi) = (-700.0, 700.0);
    while hi - lo > 1e-9 {
        let (left, right) = (lo + 0.45 * (hi - lo), lo + 0.55 * (hi - lo));
        if integrand(left) < integrand(right) { lo = left } else { hi = right }
    }
    let (peak, mut width) = (integrand(lo), 1.0);
    while width > 1e-9 && integrand(lo - width).min(integrand(lo + width)) < peak - 1.0 {
        width *= 0.5;
    }
    let nodes = (-96..=96).map(|i| STEP * f64::from(i));
    nodes.map(|u| integrand(lo + width * u.sinh()) + (STEP * width * u.cosh()).ln()).fold(f64::NEG_INFINITY, ln_add)
}
