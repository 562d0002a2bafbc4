//! The result of testing a sampler against its model.

#[derive(Clone, Debug)]
pub struct Verification {
    pub replicates: usize,
    /// Further simulated data sets, which were too extreme to fit.
    pub lost: usize,
    /// The largest size of a score that passes.
    pub limit: f64,
    pub checks: Vec<Check>,
}

/// Each score is standard normal under a right sampler, and positive if the sampler makes that feature too large.
#[derive(Clone, Debug)]
pub struct Check {
    pub name: String,
    pub location: f64,
    pub spread: f64,
    /// A sampler that never moves keeps every distribution.
    pub moved: bool,
}

impl Verification {
    pub fn passed(&self) -> bool {
        self.checks.iter().all(|check| check.size() <= self.limit)
    }
}

impl Check {
    pub fn size(&self) -> f64 {
        self.location.abs().max(self.spread.abs())
    }
}
