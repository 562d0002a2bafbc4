//! Vector kernels, factorisations and special functions.

pub mod cholesky;
mod product;
pub mod random;
pub mod simd;
pub mod special;
mod triangular;
pub mod vector;
