//! The description of an element's draws in nine numbers, for results with millions of elements.

use super::diagnostics::{Convergence, Description};
use super::{Moments, Summary};

/// NaN stands for a diagnostic that is absent.
#[derive(Clone, Copy, Debug, Default)]
pub struct Packed([f64; 9]);

impl From<Description> for Packed {
    fn from(Description { mean, sd, quantiles: [low, median, high], convergence }: Description) -> Self {
        let Convergence { rhat, ess_bulk, ess_tail, mcse_mean } = convergence;
        let [rhat, bulk, tail, mcse] = [rhat, ess_bulk, ess_tail, mcse_mean].map(|x| x.unwrap_or(f64::NAN));
        Self([mean, sd, low, median, high, rhat, bulk, tail, mcse])
    }
}

impl Packed {
    pub fn description(&self) -> Description {
        let [mean, sd, low, median, high, diagnostics @ ..] = self.0;
        let [rhat, ess_bulk, ess_tail, mcse_mean] = diagnostics.map(|x| Some(x).filter(|x| !x.is_nan()));
        let convergence = Convergence { rhat, ess_bulk, ess_tail, mcse_mean };
        Description { mean, sd, quantiles: [low, median, high], convergence }
    }

    /// Whether the draws are numbers, without which there is no summary.
    pub fn is_finite(&self) -> bool {
        self.description().quantiles.iter().all(|x| x.is_finite())
    }

    /// With the mean and the standard deviation of a formula, if there is one.
    pub fn summary(&self, exact: Option<(Option<f64>, Option<f64>)>) -> Summary {
        let Description { mean, sd, quantiles, convergence } = self.description();
        let finite = |x: f64| Some(x).filter(|x| x.is_finite());
        let (mean, sd) = exact.unwrap_or((finite(mean), finite(sd)));
        Summary::Drawn {
            moments: Moments { mean, sd, quantiles },
            rhat: convergence.rhat.and_then(finite),
            ess_bulk: convergence.ess_bulk,
            ess_tail: convergence.ess_tail,
            mcse_mean: convergence.mcse_mean.and_then(finite),
        }
    }
}
