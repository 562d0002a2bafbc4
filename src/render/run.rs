//! A finished run: everything that its summary or its JSON tells. It needs no model, so a saved run can fill it too.

use std::time::{Duration, Instant};

use serde_json::Value;

use crate::compile::Goal;
use crate::posterior::Posterior;

pub struct Run {
    pub goal: Goal,
    /// For each step of the plan: its JSON, and a line of text.
    pub steps: Value,
    pub plan: Vec<String>,
    pub posterior: Posterior,
    /// Which column fed which name.
    pub data: Vec<String>,
    /// Those of the data as well as those of the posterior.
    pub warnings: Vec<String>,
    /// Present if the result depends on it.
    pub seed: Option<u64>,
    pub seconds: Seconds,
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Seconds {
    /// Reading files.
    pub load: Duration,
    /// Checking the model and planning.
    pub compile: Duration,
    /// All numerical work.
    pub inference: Duration,
    /// All three, and what lies between them.
    pub total: Duration,
    /// When the result was ready, if this process made it. The time since then is added to a total that is written.
    pub ready: Option<Instant>,
}
