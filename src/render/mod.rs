//! What the user reads: formulas, tables, figures, diagrams, JSON and diagnostics.

pub mod canvas;
pub mod diagram;
pub mod explain;
pub mod export;
pub mod fault;
pub mod figure;
pub mod json;
mod math;
pub mod png;
pub mod report;
mod run;
pub mod summary;
pub mod terminal;

pub use run::{Run, Seconds};
