//! What a run found: summaries, draws and their diagnostics.

pub mod diagnostics;
mod report;
mod verification;

pub use report::{
    Classes, Covariance, Joint, Moments, Posterior, Prediction, Probs, Sampling, Score, Summaries, Summary, Variable,
};
pub use verification::{Check, Verification};
