//! The full conditional of a Gaussian block: accumulate its precision and shift, factor, and solve.
//!
//! A `Design` turns a factor into the rows of a least-squares problem, and `Residuals` whitens them. A `Quadratic`
//! sums them, once and for all if they never change (`Squares`), a `Stratum` at a time.
//! If they span several blocks, each takes its `Section`. A `System` adds up its factors and hands them to a `Solver`.
//! Many small independent blocks take the `Batch` route instead.

mod batch;
mod columns;
mod conditional;
mod design;
mod factor;
mod faults;
mod keys;
mod local;
mod origin;
mod polynomial;
mod pools;
mod quadratic;
mod residuals;
mod roots;
mod section;
mod shift;
mod solver;
mod squares;
mod strata;
mod system;

pub use batch::Batch;
pub use columns::{Columns, NO_COLUMN, address};
pub use conditional::Conditional;
pub use design::{Design, Rows};
pub use roots::Roots;
pub use shift::{Relief, Shifter};
pub use solver::Inverse;
pub use squares::{Reader, Squares, Store};
pub use system::{Purpose, System};
