//! Special functions.

pub fn normal_cdf(x: f64) -> f64 {
    0.5 * libm::erfc(-x * std::f64::consts::FRAC_1_SQRT_2)
}

pub fn normal_quantile(p: f64) -> f64 {
    todo!("{p}")
}
