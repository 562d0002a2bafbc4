//! The exponential function. It is one long chain of operations, so several registers take each step together.

use std::f64::consts::LOG2_E;

use super::{LN_2_HIGH, LN_2_LOW, TWO_TO_52};
use crate::numeric::simd::{Isa, Pack, dispatch};

const TOGETHER: usize = 4;
const LEAST: f64 = -708.0;
const MOST: f64 = 710.0;

/// An array like `$like`, with the value of `$body` at each place `$at`. A closure might be compiled without SIMD.
macro_rules! each {
    ($at:ident in $like:ident => $body:expr) => {{
        let mut packs = $like;
        for ($at, pack) in packs.iter_mut().enumerate() {
            *pack = $body;
        }
        packs
    }};
}

/// The exponential of each value, within 2 ulp. Arguments below -708 give 0, never a slow subnormal.
pub fn exp(x: &[f64], out: &mut [f64]) {
    dispatch!(simd => exp_of(simd, x, out, #[inline(always)] |x| x));
}

/// `exp(scale · (x − centre)²)` for each value.
pub fn bell(scale: f64, centre: f64, x: &[f64], out: &mut [f64]) {
    dispatch!(simd => exp_of(simd, x, out, #[inline(always)] move |x| (x - centre) * (x - centre) * scale));
}

#[inline(always)]
fn exp_of<S: Isa>(simd: S, x: &[f64], out: &mut [f64], argument: impl Fn(Pack<S>) -> Pack<S>) {
    let (width, blank) = (TOGETHER * S::LANES, [simd.splat(0.0); TOGETHER]);
    for (x, out) in x.chunks_exact(width).zip(out.chunks_exact_mut(width)) {
        let found = exp_packs(simd, each!(i in blank => argument(simd.load(&x[i * S::LANES..]))));
        for (i, found) in found.into_iter().enumerate() {
            found.store(&mut out[i * S::LANES..]);
        }
    }
    let done = x.len() - x.len() % width;
    super::map(
        simd,
        &x[done..],
        &mut out[done..],
        #[inline(always)]
        |x| exp_pack(simd, argument(x)),
    );
}

#[inline(always)]
pub fn exp_pack<S: Isa>(simd: S, x: Pack<S>) -> Pack<S> {
    exp_packs(simd, [x])[0]
}

#[inline(always)]
fn exp_packs<S: Isa, const N: usize>(simd: S, x: [Pack<S>; N]) -> [Pack<S>; N] {
    let (least, most) = (simd.splat(LEAST), simd.splat(MOST));
    let clamped = each!(i in x => x[i].if_below(least, least, most.if_below(x[i], most, x[i])));
    let found = match by_table(simd, clamped) {
        Some(found) => found,
        None => by_series(simd, clamped),
    };
    each!(i in x => x[i].if_below(least, simd.splat(0.0), found[i]))
}

/// exp(x) = 2ᵏ exp(r), where k is the multiple of 1/16 nearest to x / ln 2.
#[inline(always)]
fn by_table<S: Isa, const N: usize>(simd: S, x: [Pack<S>; N]) -> Option<[Pack<S>; N]> {
    let [rounded, k, r] = reduce(simd, x, 1.5 * TWO_TO_52 / 16.0);
    // Taylor's series, with its even and odd terms apart so that fewer wait.
    let square = each!(i in x => r[i] * r[i]);
    let even = Pack::polynomials(square, &[1.0 / 2.0, 1.0 / 24.0, 1.0 / 720.0]);
    let odd = Pack::polynomials(square, &[1.0 / 6.0, 1.0 / 120.0, 1.0 / 5040.0]);
    let higher = each!(i in x => odd[i].mul_add(r[i], even[i]));
    let excess = each!(i in x => higher[i].mul_add(square[i], r[i]));
    Some(each!(i in x => simd.times_power_of_two(excess[i], k[i], rounded[i])?))
}

/// exp(x) = 2ᵏ exp(r), where k is the integer nearest to x / ln 2.
#[inline(always)]
fn by_series<S: Isa, const N: usize>(simd: S, x: [Pack<S>; N]) -> [Pack<S>; N] {
    /// 1 + r + r² q(r), where q interpolates at the Chebyshev nodes of |r| ≤ ln 2 / 2.
    const SERIES: [f64; 12] = [
        1.0,
        1.0,
        0.5000000000000001,
        0.16666666666666669,
        0.04166666666662416,
        0.008333333333330063,
        0.0013888888917199863,
        0.00019841269863042963,
        2.4801521317484083e-05,
        2.7557268476553695e-06,
        2.7620078203806394e-07,
        2.5100377619606372e-08,
    ];
    // The low bits of the rounded sum are the exponent field of 2ᵏ⁻¹, which is finite even when k is 1024.
    let [rounded, _, r] = reduce(simd, x, TWO_TO_52 + 1022.0);
    let series = Pack::polynomials(r, &SERIES);
    each!(i in x => series[i] * 2.0 * Pack::from_bits(simd, simd.shift_left(rounded[i].to_bits(), 52)))
}

/// The sum of x / ln 2 and the rounder, which rounds the quotient to k; k itself; and r = x − k ln 2.
#[inline(always)]
fn reduce<S: Isa, const N: usize>(simd: S, x: [Pack<S>; N], rounder: f64) -> [[Pack<S>; N]; 3] {
    let rounded = each!(i in x => x[i].mul_add(simd.splat(LOG2_E), simd.splat(rounder)));
    let k = each!(i in x => rounded[i] - rounder);
    let rough = each!(i in x => k[i].mul_add(simd.splat(-LN_2_HIGH), x[i]));
    [rounded, k, each!(i in x => k[i].mul_add(simd.splat(-LN_2_LOW), rough[i]))]
}
