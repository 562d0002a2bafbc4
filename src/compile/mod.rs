//! From a checked model to a plan: what each term does with its unknowns, which pairs are conjugate, and in what steps
//! the posterior is found. It works on symbols, and never sees a data value.

mod block;
mod centring;
mod conjugacy;
mod derivative;
mod facts;
mod form;
mod gaussian;
mod plan;
mod planner;
mod refusal;
mod relabelling;
mod separation;
mod sufficient;
mod symmetry;
#[cfg(test)]
mod tests;

pub use block::{Block, Linear};
pub use centring::{Centring, Change, Placement, Signal, centrable, centred};
pub use conjugacy::{Compound, Conjugate, Contribution, Prior, Statistic};
pub use facts::{Cost, Facts};
pub use form::{Affine, Atom, Forms};
pub use gaussian::{Gaussian, Noise};
pub use plan::{Bucket, Discrete, Element, Elimination, General, Goal, Method, Plan, Shift, Slope, Step, Update};
pub use planner::plan;
pub use separation::Separation;
pub use sufficient::Sufficient;
pub use symmetry::Rotation;
