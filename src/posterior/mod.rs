//! What a run found: summaries, draws and their diagnostics.

pub mod diagnostics;
mod report;

pub use report::{Covariance, Moments, Posterior, Prediction, Sampling, Score, Summary, Variable};
