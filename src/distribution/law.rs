//! What every univariate family provides. `Univariate` adds the edges of the support, and truncation.

use crate::numeric::random::Rng;
use crate::numeric::special::{Chance, Tails};
use rand::RngExt;
use rand_distr::Open01;

/// Arguments are unchecked: bad ones give meaningless numbers, but never a panic or an endless loop.
pub trait Law {
    /// The ends of the support, both included.
    fn support(&self) -> (f64, f64);

    /// `x` is finite and in the support.
    fn log_density(&self, x: f64) -> f64;

    /// `x` is finite and in the support, but is not its upper end.
    fn tails(&self, x: f64) -> Tails;

    /// The least point whose lower tail reaches that of `tails`. Neither tail is empty.
    fn invert(&self, tails: Tails) -> f64;

    fn draw(&self, rng: &mut Rng) -> f64 {
        self.invert(Chance::new(rng.sample(Open01)).into())
    }

    fn mean(&self) -> Option<f64>;

    fn variance(&self) -> Option<f64>;

    /// None where the density is unbounded or flat.
    fn mode(&self) -> Option<f64>;
}

pub const REAL_LINE: (f64, f64) = (f64::NEG_INFINITY, f64::INFINITY);
pub const HALF_LINE: (f64, f64) = (0.0, f64::INFINITY);

/// The nearest positive number that is finite and has a finite reciprocal.
pub fn keep_positive(x: f64) -> f64 {
    x.clamp(f64::MIN_POSITIVE, 1.0 / f64::MIN_POSITIVE)
}
