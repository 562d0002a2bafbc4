//! Vector kernels, factorisations and special functions.

pub mod arrow;
pub mod batch;
pub mod cholesky;
pub mod compressed;
pub mod gram;
pub mod iterative;
pub mod nuts;
pub mod optimise;
pub mod product;
pub mod qr;
pub mod random;
pub mod series;
pub mod simd;
pub mod sparse;
pub mod special;
pub mod spline;
pub mod transition;
mod triangular;
pub mod vector;
