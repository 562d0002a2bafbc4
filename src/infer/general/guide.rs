//! A rough copy of one number's posterior, from warm-up, over whose quantiles a slice needs no stepping out
//! (Heiner, Johnson, Christensen and Dahl, 2024).

/// The draws that are left out as the approach, and the fewest that a guide is fitted to.
const APPROACH: usize = 50;
const FEWEST: usize = 100;

/// The scale, in standard deviations, at which it overlaps most with a Normal.
const NARROWING: f64 = 0.92;

/// A Student's t with four degrees of freedom: its tails are heavy, and its quantiles have a formula.
#[derive(Clone, Copy)]
pub struct Guide {
    centre: f64,
    scale: f64,
}

/// The mean and the squared deviations of the draws in a window. Each window is as long as all before it, and the
/// last takes what is left.
#[derive(Clone, Default)]
pub struct Fitting {
    count: usize,
    mean: f64,
    squares: f64,
}

impl Guide {
    /// The coordinate at a rank, which is a probability stretched to run from −1 to 1.
    pub fn at(self, rank: f64) -> f64 {
        // The rank is (3s − s³) / 2, where s = t / √(4 + t²).
        let s = 2.0 * (rank.asin() / 3.0).sin();
        self.centre + self.scale * 2.0 * s / ((1.0 - s) * (1.0 + s)).sqrt()
    }

    /// Up to a constant.
    pub fn log_density(self, z: f64) -> f64 {
        -2.5 * (4.0 + ((z - self.centre) / self.scale).powi(2)).ln()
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
        if self.count < FEWEST || made < warmup && (2 * self.count < seen || warmup - made < seen) {
            return None;
        }
        let Self { count, mean, squares } = std::mem::take(self);
        let scale = NARROWING * (squares / count as f64).sqrt();
        scale.is_normal().then_some(Guide { centre: mean, scale })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_density_is_the_slope_of_the_rank() {
        let guide = Guide { centre: 3.0, scale: 0.5 };
        let ratio =
            |rank: f64| (guide.at(rank + 1e-7) - guide.at(rank - 1e-7)) * guide.log_density(guide.at(rank)).exp();
        assert!([-0.999, -0.6, 0.2, 0.95].iter().all(|&rank| (ratio(rank) / ratio(0.0) - 1.0).abs() < 1e-6));
    }
}
