//! Special functions.

mod normal;

pub use normal::{normal_cdf, normal_quantile};
