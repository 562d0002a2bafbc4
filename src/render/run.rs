//! A finished run: everything that its summary or its JSON tells.

use std::time::Duration;

use crate::compile::Plan;
use crate::model::Model;
use crate::posterior::Posterior;

pub struct Run<'a> {
    pub model: &'a Model,
    pub plan: &'a Plan,
    pub posterior: &'a Posterior,
    /// Which column fed which name.
    pub data: &'a [String],
    /// Those of the data as well as those of the posterior.
    pub warnings: &'a [String],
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
    pub total: Duration,
}
