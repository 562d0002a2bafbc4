//! Vector kernels, factorisations and special functions.

pub mod cholesky;
mod product;
pub mod qr;
pub mod random;
pub mod simd;
pub mod sparse;
pub mod special;
mod triangular;
pub mod vector;
