//! The compiler and inference engine behind the `bn` command. `docs/architecture.md` is the map.

mod cli;
mod compile;
mod data;
mod distribution;
mod eval;
mod fault;
mod infer;
mod model;
mod numeric;
mod posterior;
mod render;
mod structure;
mod syntax;

/// The entry point of the `bn` binary, and no part of the library's interface.
#[doc(hidden)]
pub use cli::main;
