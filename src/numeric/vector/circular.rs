//! Sines and cosines, in plain arithmetic that vectorises.

use std::f64::consts::FRAC_2_PI;

use super::TWO_TO_52;
use crate::numeric::simd::vectorize;

/// π/2 in three parts. The first two have 33 bits, so their products with a count of quarter turns are exact up to
/// an angle of `MOST`.
const QUARTER: [f64; 3] = [1.570_796_326_734_125_6, 6.077_100_506_303_966e-11, 2.022_266_248_795_950_6e-21];
const MOST: f64 = 1e6;

/// The sine of each value, within 2 ulp of 1.
pub fn sin(x: &[f64], out: &mut [f64]) {
    turned(0, f64::sin, x, out);
}

pub fn cos(x: &[f64], out: &mut [f64]) {
    turned(1, f64::cos, x, out);
}

/// The sine so many quarter turns further on.
fn turned(quarters: u64, exact: fn(f64) -> f64, x: &[f64], out: &mut [f64]) {
    let are_near = vectorize(
        #[inline(always)]
        || {
            out.iter_mut().zip(x).for_each(|(out, &x)| *out = near(x, quarters));
            x.iter().fold(true, |all, x| all & (x.abs() <= MOST))
        },
    );
    if !are_near {
        out.iter_mut().zip(x).filter(|(_, x)| x.abs() > MOST).for_each(|(out, &x)| *out = exact(x));
    }
}

#[inline(always)]
fn near(x: f64, quarters: u64) -> f64 {
    let rounded = x * FRAC_2_PI + 1.5 * TWO_TO_52;
    let (count, quadrant) = (rounded - 1.5 * TWO_TO_52, rounded.to_bits().wrapping_add(quarters));
    let rest = x - count * QUARTER[0] - count * QUARTER[1] - count * QUARTER[2];
    let (sine, cosine) = (rest * series::<1>(rest * rest), series::<0>(rest * rest));
    f64::from_bits(if quadrant & 1 == 0 { sine } else { cosine }.to_bits() ^ (quadrant & 2) << 62)
}

/// Taylor's `Σ (−square)ᵏ / (2k + ODD)!`, which nine terms settle within an eighth of a turn.
#[inline(always)]
fn series<const ODD: u32>(square: f64) -> f64 {
    let mut total = 1.0;
    for k in (1..9).rev() {
        total = 1.0 - total * (square * f64::from((2 * k + ODD) * (2 * k + ODD - 1)).recip());
    }
    total
}
