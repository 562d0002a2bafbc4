//! A rough copy of one number's posterior, from warm-up, over whose quantiles a slice needs no stepping out
//! (Heiner, Johnson, Christensen and Dahl, 2024).

use std::f64::consts::SQRT_2;

/// The draws that are left out as the approach, and the fewest that a guide is fitted to.
const APPROACH: usize = 50;
const FEWEST: usize = 100;

/// The scale, in standard deviations, at which it overlaps most with a Normal.
const NARROWING: f64 = 0.85;

/// A Student's t with two degrees of freedom: its tails are heavy, and its quantiles cost one square root.
#[derive(Clone, Copy)]
pub struct Guide {
    centre: f64,
    scale: f64,
}

/// The mean and the squared deviations of the draws in a window. Each window is twice as long as the last.
#[derive(Clone, Default)]
pub struct Fitting {
    count: usize,
    mean: f64,
    squares: f64,
}

impl Guide {
    /// The coordinate at a rank, which is a probability stretched to run from −1 to 1.
    pub fn at(self, rank: f64) -> f64 {
        self.centre + self.scale * SQRT_2 * rank / ((1.0 - rank) * (1.0 + rank)).sqrt()
    }

    /// Up to a constant.
    pub fn log_density(self, z: f64) -> f64 {
        -1.5 * (2.0 + ((z - self.centre) / self.scale).powi(2)).ln()
    }
}

impl Fitting {
    /// Takes the `made`th of so many draws of `warmup`, and gives a new guide at the end of a window.
    pub fn add(&mut self, z: f64, made: usize, warmup: usize) -> Option<Guide> {
        let seen = made.checked_sub(APPROACH + 1)? + 1;
        self.count += 1;
        let step = z - self.mean;
        self.mean += step / self.count as f64;
        self.squares += step * (z - self.mean);
        if self.count < FEWEST || made < warmup && 2 * self.count < seen {
            return None;
        }
        let Self { count, mean, squares } = std::mem::take(self);
        let scale = NARROWING * (squares / count as f64).sqrt();
        scale.is_normal().then_some(Guide { centre: mean, scale })
    }
}
