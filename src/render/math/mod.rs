//! Mathematics for people: terms and formulas as Unicode text, LaTeX and MathML.

mod expr;
mod mathml;
mod names;
mod page;
mod print;
mod scope;

pub use expr::{Domain, Expr, Fence, Glyph, glyph, phrase};
pub use names::{Taken, latex_name, latex_words, spare_name, symbol};
pub use page::{Formula, Page, table};
pub use scope::Scope;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Notation {
    Text,
    /// Needs `amsmath` alone.
    Latex,
}
