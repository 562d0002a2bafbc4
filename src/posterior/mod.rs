//! What a run found: summaries, draws and their diagnostics.

pub mod diagnostics;
mod draws;
mod packed;
mod report;
pub mod saved;
mod verification;
mod views;

pub use draws::{Draws, Labelled};
pub use packed::Packed;
pub use report::{
    Classes, Covariance, Joint, Moments, Posterior, Prediction, Probs, Sampling, Score, Summaries, Summary, Variable,
};
pub use verification::{Check, Verification};
pub use views::{Along, Curve, Matrix, Setting, Sweep, Trace};
