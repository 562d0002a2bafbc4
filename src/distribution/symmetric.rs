//! Symmetric families: the mirror images of laws on the half line, the logistic, and the uniform.

use super::law::{Law, REAL_LINE};
use crate::numeric::random::Rng;
use crate::numeric::special::{Chance, Tails};
use rand::RngExt;
use std::f64::consts::{LN_2, PI};

/// A draw of `distance`, to either side of `location`.
pub struct Mirrored<L> {
    pub location: f64,
    pub distance: L,
}

impl<L: Law> Law for Mirrored<L> {
    fn support(&self) -> (f64, f64) {
        REAL_LINE
    }

    fn log_density(&self, x: f64) -> f64 {
        self.distance.log_density((x - self.location).abs()) - LN_2
    }

    fn tails(&self, x: f64) -> Tails {
        let far = self.distance.tails((x - self.location).abs()).upper - LN_2;
        if x < self.location { Tails::from_lower(far) } else { Tails::from_upper(far) }
    }

    fn invert(&self, tails: Tails) -> f64 {
        let (far, side) = if tails.is_left() { (tails.lower, -1.0) } else { (tails.upper, 1.0) };
        self.location + side * self.distance.invert(Tails::from_upper(far + LN_2))
    }

    fn draw(&self, rng: &mut Rng) -> f64 {
        let side = if rng.random() { -1.0 } else { 1.0 };
        self.location + side * self.distance.draw(rng)
    }

    fn mean(&self) -> Option<f64> {
        self.distance.mean().and(Some(self.location))
    }

    fn variance(&self) -> Option<f64> {
        Some(self.distance.variance()? + self.distance.mean()?.powi(2))
    }

    fn mode(&self) -> Option<f64> {
        Some(self.location)
    }
}

pub struct Logistic {
    pub location: f64,
    pub scale: f64,
}

impl Law for Logistic {
    fn support(&self) -> (f64, f64) {
        REAL_LINE
    }

    fn log_density(&self, x: f64) -> f64 {
        let tails = self.tails(x);
        tails.lower + tails.upper - self.scale.ln()
    }

    fn tails(&self, x: f64) -> Tails {
        Chance::from_logit((x - self.location) / self.scale).into()
    }

    fn invert(&self, tails: Tails) -> f64 {
        self.location + self.scale * (tails.lower - tails.upper)
    }

    fn mean(&self) -> Option<f64> {
        Some(self.location)
    }

    fn variance(&self) -> Option<f64> {
        Some((PI * self.scale).powi(2) / 3.0)
    }

    fn mode(&self) -> Option<f64> {
        Some(self.location)
    }
}

pub struct Uniform {
    pub lo: f64,
    pub hi: f64,
}

impl Law for Uniform {
    fn support(&self) -> (f64, f64) {
        (self.lo, self.hi)
    }

    fn log_density(&self, _: f64) -> f64 {
        -(self.hi - self.lo).ln()
    }

    fn tails(&self, x: f64) -> Tails {
        Chance::from_weights(x - self.lo, self.hi - x).into()
    }

    fn invert(&self, tails: Tails) -> f64 {
        let width = self.hi - self.lo;
        if tails.is_left() { self.lo + width * tails.lower.exp() } else { self.hi - width * tails.upper.exp() }
    }

    fn mean(&self) -> Option<f64> {
        Some(self.lo.midpoint(self.hi))
    }

    fn variance(&self) -> Option<f64> {
        Some((self.hi - self.lo).powi(2) / 12.0)
    }

    fn mode(&self) -> Option<f64> {
        None
    }
}

/// A density of 1 between two bounds. It is uniform if both are finite, and otherwise has no probabilities.
pub struct Flat(pub Uniform);

impl Flat {
    fn proper(&self) -> Option<&Uniform> {
        (self.0.hi - self.0.lo).is_finite().then_some(&self.0)
    }
}

impl Law for Flat {
    fn support(&self) -> (f64, f64) {
        self.0.support()
    }

    fn log_density(&self, _: f64) -> f64 {
        0.0
    }

    fn tails(&self, x: f64) -> Tails {
        self.proper().map_or(Tails::from_lower(f64::NAN), |law| law.tails(x))
    }

    fn invert(&self, tails: Tails) -> f64 {
        self.proper().map_or(f64::NAN, |law| law.invert(tails))
    }

    fn mean(&self) -> Option<f64> {
        None
    }

    fn variance(&self) -> Option<f64> {
        None
    }

    fn mode(&self) -> Option<f64> {
        None
    }
}
