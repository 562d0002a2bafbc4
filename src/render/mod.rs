//! What the user reads: formulas, tables, JSON and diagnostics.

pub mod explain;
pub mod fault;
pub mod json;
mod math;
mod run;
pub mod summary;
pub mod terminal;

pub use run::{Run, Seconds};
