//! Terms, evaluated a column at a time over chunks of a domain.
//!
//! Evaluation never fails. An index that leaves its plate, or a missing value, gives NaN, which an untaken branch
//! discards; whoever finds one in a result explains it.

mod code;
mod domain;
mod evaluator;
mod lower;
mod machine;
mod scalar;
mod stage;
#[cfg(test)]
mod tests;
mod values;

pub use domain::Domain;
pub use evaluator::{Evaluator, Output};
pub use lower::Context;
pub use machine::Chunk;
pub use stage::apply_matrix;
pub use values::Values;
