//! Tunes the step size to a mean acceptance probability, by dual averaging.

const ACCEPTANCE: f64 = 0.8;
const HIGHEST_ACCEPTANCE: f64 = 0.95;

/// How firmly the iterates are held to the restart. A loose hold makes them swing, and since acceptance falls
/// steeply above the right size, their average then ends well below it.
const SHRINKAGE: f64 = 0.25;
const DELAY: f64 = 5.0;
const FORGETTING: f64 = 0.75;

/// No logarithm of a step size goes beyond this, either way.
const LIMIT: f64 = 200.0;

#[derive(Clone)]
pub struct StepSize {
    wanted: f64,
    count: f64,
    /// The sum of the acceptance probabilities' excesses over what is wanted.
    excess: f64,
    log_centre: f64,
    log_current: f64,
    log_average: f64,
}

impl StepSize {
    pub fn new() -> Self {
        Self { wanted: ACCEPTANCE, count: 0.0, excess: 0.0, log_centre: 0.0, log_current: 0.0, log_average: 0.0 }
    }

    pub fn current(&self) -> f64 {
        self.log_current.exp()
    }

    pub fn average(&self) -> f64 {
        self.log_average.exp()
    }

    pub fn restart(&mut self, size: f64) {
        let log = size.ln().clamp(-LIMIT, LIMIT);
        *self = Self { wanted: self.wanted, log_centre: log, log_current: log, log_average: log, ..Self::new() };
    }

    pub fn learn(&mut self, acceptance: f64) {
        self.count += 1.0;
        self.excess += acceptance - self.wanted;
        let shift = self.excess * self.count.sqrt() / (SHRINKAGE * (self.count + DELAY));
        self.log_current = (self.log_centre + shift).clamp(-LIMIT, LIMIT);
        self.log_average += (self.log_current - self.log_average) * self.count.powf(-FORGETTING);
    }

    /// Asks for fewer rejections, after a divergence has shown a region that needs shorter steps.
    pub fn be_warier(&mut self) {
        self.wanted += 0.4 * (HIGHEST_ACCEPTANCE - self.wanted);
    }
}
