//! Special functions. Probabilities travel as logarithms, so that they keep their digits far in the tails.

mod gamma;
mod incomplete;
mod normal;
mod probability;

pub use gamma::{
    digamma, digamma_rise, ln_beta, ln_beta_kernel, ln_factorial, ln_gamma, ln_gamma_kernel, ln_multi_gamma, ln_rising,
};
pub use incomplete::{beta_tails, gamma_tails, invert_beta, invert_gamma};
pub use normal::{invert_normal, ln_normal_density, normal_cdf, normal_quantile, normal_tails};
pub use probability::{Chance, Tails, ln_add, ln_one_minus_exp, times_ln};
