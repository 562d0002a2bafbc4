//! Mathematics for people: terms and formulas as Unicode text and as LaTeX.

mod expr;
mod names;
mod page;
mod print;
mod scope;

pub use expr::{Domain, Expr, Fence, Glyph, glyph, phrase};
pub use names::spare_name;
pub use page::{Formula, Page, table};
pub use scope::Scope;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Notation {
    Text,
    /// Needs `amsmath` alone.
    Latex,
}
