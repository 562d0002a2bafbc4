//! The compiler and inference engine behind the `bn` command.
//!
//! Work goes in four steps: [`Model::parse`] checks the text of a model, [`Model::bind`] gives it data from [`Table`]s,
//! [`Bound::plan`] chooses how to solve it, and [`Plan::run`] gives a [`Posterior`]. This is `examples/regression.rs`:
//!
//! ```
#![doc = include_str!("../examples/regression.rs")]
//! ```
#![warn(missing_docs)]

mod api;
mod cli;
mod compile;
mod data;
mod distribution;
mod eval;
mod fault;
mod infer;
mod memory;
mod model;
mod numeric;
mod posterior;
mod render;
mod structure;
mod syntax;
mod threads;

pub use api::{Bound, Element, Error, Method, Model, Options, Plan, Posterior, Table};
/// The entry point of the `bn` binary, and no part of the library's interface.
#[doc(hidden)]
pub use cli::main;
