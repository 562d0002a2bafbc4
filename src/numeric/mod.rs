//! Vector kernels, factorisations and special functions.

pub mod random;
pub mod simd;
pub mod special;
pub mod vector;
