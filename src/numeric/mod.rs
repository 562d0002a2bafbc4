//! Vector kernels, factorisations and special functions.

pub mod random;
pub mod special;
