//! render

pub mod explain;
mod math;
