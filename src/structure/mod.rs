//! Graphs and the questions that they answer alone: independence, blankets, cliques and elimination orders.

mod elimination;
mod graph;
mod ground;
mod junction;
mod lists;
mod outline;
mod parameters;
mod query;
mod separators;
#[cfg(test)]
mod tests;

pub use elimination::{Elimination, eliminate};
pub use graph::Graph;
pub use ground::ground;
pub use junction::JunctionTree;
pub use lists::Lists;
pub use outline::Outline;
pub use query::{Finding, Junction, Passage, Query};
