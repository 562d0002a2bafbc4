//! Probabilities kept beside their complements, because either one may be too near 1 to give the other.

use std::f64::consts::LN_2;

/// A probability `p`, its complement `q`, and their logarithms, which outlive an underflow of either.
#[derive(Clone, Copy, Debug)]
pub struct Chance {
    pub p: f64,
    pub q: f64,
    pub ln_p: f64,
    pub ln_q: f64,
}

impl Chance {
    pub fn new(p: f64) -> Self {
        Self { p, q: 1.0 - p, ln_p: p.ln(), ln_q: (-p).ln_1p() }
    }

    pub fn from_logit(logit: f64) -> Self {
        let odds = (-logit.abs()).exp();
        let (q, ln_q) = (1.0 / (1.0 + odds), -odds.ln_1p());
        let unlikely = Self { p: odds * q, q, ln_p: ln_q - logit.abs(), ln_q };
        if logit > 0.0 { unlikely.flip() } else { unlikely }
    }

    /// The chance a / (a + b).
    pub fn from_weights(a: f64, b: f64) -> Self {
        Self { p: a / (a + b), q: b / (a + b), ..Self::from_logit(a.ln() - b.ln()) }
    }

    pub fn flip(self) -> Self {
        Self { p: self.q, q: self.p, ln_p: self.ln_q, ln_q: self.ln_p }
    }
}

/// The logarithms of P(X ≤ x) and of P(X > x).
#[derive(Clone, Copy, Debug)]
pub struct Tails {
    pub lower: f64,
    pub upper: f64,
}

impl Tails {
    pub const BELOW_ALL: Self = Self { lower: f64::NEG_INFINITY, upper: 0.0 };
    pub const ABOVE_ALL: Self = Self { lower: 0.0, upper: f64::NEG_INFINITY };

    pub fn from_lower(lower: f64) -> Self {
        // Rounding can lift a probability just past 1.
        let lower = lower.clamp(f64::NEG_INFINITY, 0.0);
        Self { lower, upper: ln_one_minus_exp(lower) }
    }

    pub fn from_upper(upper: f64) -> Self {
        Self::from_lower(upper).flip()
    }

    pub fn flip(self) -> Self {
        Self { lower: self.upper, upper: self.lower }
    }

    /// Whether the lower tail is the smaller, and so the one that holds the digits.
    pub fn is_left(self) -> bool {
        self.lower < self.upper
    }

    /// The logarithm of the probability between this point and one to its right.
    pub fn ln_mass_until(self, right: Self) -> f64 {
        let (whole, part) = if self.is_left() { (right.lower, self.lower) } else { (self.upper, right.upper) };
        if part >= whole { f64::NEG_INFINITY } else { whole + ln_one_minus_exp(part - whole) }
    }

    /// The point with these tails, in a distribution whose tails and log density `evaluate` gives.
    ///
    /// This is Newton's method on the logarithm of the smaller tail, which is concave if the density is log-concave.
    pub(super) fn locate(self, start: f64, evaluate: impl Fn(f64) -> (Self, f64)) -> f64 {
        let (mut lo, mut hi) = (f64::NEG_INFINITY, f64::INFINITY);
        if self.lower == f64::NEG_INFINITY || self.upper == f64::NEG_INFINITY {
            return if self.is_left() { lo } else { hi };
        }
        let (mut x, mut reach) = (start, 1.0);
        for _ in 0..400 {
            let (tails, ln_density) = evaluate(x);
            let (tail, shortfall) = match self.is_left() {
                true => (tails.lower, self.lower - tails.lower),
                false => (tails.upper, tails.upper - self.upper),
            };
            if shortfall.is_nan() {
                return f64::NAN;
            }
            *(if shortfall > 0.0 { &mut lo } else { &mut hi }) = x;
            let step = (shortfall * (tail - ln_density).exp()).clamp(-reach, reach);
            if shortfall.abs() < 1e-9 || x + step == x {
                return x + step;
            }
            x = if lo < x + step && x + step < hi { x + step } else { lo.midpoint(hi) };
            if x == lo || x == hi {
                break;
            }
            reach *= 2.0;
        }
        x
    }
}

impl From<Chance> for Tails {
    fn from(chance: Chance) -> Self {
        Self { lower: chance.ln_p, upper: chance.ln_q }
    }
}

/// ln(eᵃ + eᵇ).
pub fn ln_add(a: f64, b: f64) -> f64 {
    if a == b { a + LN_2 } else { a.max(b) + (-(a - b).abs()).exp().ln_1p() }
}

/// ln(1 − eˣ), for x ≤ 0.
pub fn ln_one_minus_exp(x: f64) -> f64 {
    if x > -LN_2 { (-x.exp_m1()).ln() } else { (-x.exp()).ln_1p() }
}

/// The logarithm of a power, with 0⁰ = 1.
pub fn times_ln(exponent: f64, ln_base: f64) -> f64 {
    if exponent == 0.0 { 0.0 } else { exponent * ln_base }
}
