//! Elementary functions and reductions over slices, a register at a time.
#![allow(unsafe_code)]

mod circular;
mod exponential;
mod logistic;

pub use circular::{cos, sin};
pub(super) use exponential::exp_pack;
pub use exponential::{bell, exp};
pub use logistic::{bernoulli_logit, sigmoid, softplus};

use std::f64::consts::FRAC_1_SQRT_2;

use super::simd::{Isa, Pack, dispatch, vectorize};
use super::special::ln_factorial;

/// Below this length a plain loop is quicker than the call into a kernel.
const SHORT: usize = 4;

/// ln 2 in two parts. The first ends in zero bits, so its product with an exponent is exact.
const LN_2_HIGH: f64 = 0.6931471803691238;
const LN_2_LOW: f64 = 1.9082149292705877e-10;

/// Neighbouring doubles are 1 apart from here up, so the low bits of a sum with it hold an integer.
const TWO_TO_52: f64 = (1_u64 << 52) as f64;

/// The natural logarithm of each value, within 2 ulp.
pub fn ln(x: &[f64], out: &mut [f64]) {
    dispatch!(simd => map(simd, x, out, #[inline(always)] |x| ln_pack(simd, x)));
}

/// The standard normal distribution function of each value, within 1.5e-7. The tails have no relative accuracy.
pub fn normal_cdf(x: &[f64], out: &mut [f64]) {
    dispatch!(simd => map(simd, x, out, #[inline(always)] |x| normal_cdf_pack(simd, x)));
}

#[inline]
pub fn dot(a: &[f64], b: &[f64]) -> f64 {
    debug_assert_eq!(a.len(), b.len());
    if a.len() < SHORT {
        return a.iter().zip(b).fold(0.0, |total, (a, b)| total + a * b);
    }
    dispatch!(simd => dot_with(simd, a, b))
}

#[inline]
pub fn sum(x: &[f64]) -> f64 {
    if x.len() < SHORT {
        return x.iter().fold(0.0, |total, x| total + x);
    }
    dispatch!(simd => sum_with(simd, x))
}

/// How many of the values are NaN.
pub fn count_nan(x: &[f64]) -> usize {
    vectorize(
        #[inline(always)]
        || x.iter().map(|x| usize::from(x.is_nan())).sum(),
    )
}

pub fn is_all_nan(x: &[f64]) -> bool {
    x.chunks(1024).all(|chunk| count_nan(chunk) == chunk.len())
}

#[inline]
pub fn count_true(flags: &[bool]) -> usize {
    // Sums of a byte's width vectorise best.
    let count = |flags: &[bool]| usize::from(flags.iter().map(|&flag| u8::from(flag)).sum::<u8>());
    flags.chunks(192).map(count).sum()
}

/// `y += alpha * x`.
#[inline]
pub fn axpy(alpha: f64, x: &[f64], y: &mut [f64]) {
    debug_assert_eq!(x.len(), y.len());
    if x.len() < SHORT {
        return y.iter_mut().zip(x).for_each(|(y, x)| *y += alpha * x);
    }
    dispatch!(simd => axpy_with(simd, alpha, x, y));
}

/// `out[r]` is the dot product of the `len` values from `a_at[r]` and from `b_at[r]`, or NaN if either runs out.
pub fn dots(len: usize, a: &[f64], a_at: &[usize], b: &[f64], b_at: &[usize], out: &mut [f64]) {
    dispatch!(simd => dots_with(simd, len, (a, a_at), (b, b_at), out));
}

/// Copies every `step`th value, from the first.
pub fn copy_strided(from: &[f64], step: usize, out: &mut [f64]) {
    assert!(out.is_empty() || (out.len() - 1).saturating_mul(step) < from.len());
    for (place, out) in out.iter_mut().enumerate() {
        // SAFETY: asserted above.
        *out = unsafe { *from.get_unchecked(place * step) };
    }
}

/// Copies each run of `len` values to its own row of `out`. The rows are `stride` apart.
pub fn copy_rows(from: &[f64], len: usize, out: &mut [f64], stride: usize) {
    dispatch!(simd => copy_rows_with(simd, from, len, out, stride));
}

#[inline(always)]
fn copy_rows_with<S: Isa>(simd: S, from: &[f64], len: usize, out: &mut [f64], stride: usize) {
    for (run, row) in from.chunks_exact(len).zip(out.chunks_mut(stride)) {
        for (run, row) in run.chunks(S::LANES).zip(row[..len].chunks_mut(S::LANES)) {
            simd.load_head(run).store_head(row);
        }
    }
}

/// Writes a row for each x, of `height − (scale · (x − centre))² / 2` for each parabola.
pub fn parabolas(all: [&[f64]; 3], x: &[f64], out: &mut [f64]) {
    dispatch!(simd => curves(simd, all, x, out, #[inline(always)] |[centre, scale, height], x| {
        let z = (simd.splat(x) - centre) * scale;
        height - z * 0.5 * z
    }));
}

/// Writes a row for each count, of its log probability under each Poisson rate, which comes with its logarithm.
pub fn poisson_rows(all: [&[f64]; 2], counts: &[f64], out: &mut [f64]) {
    let counts = Vec::from_iter(counts.iter().map(|&count| (count, ln_factorial(count))));
    dispatch!(simd => curves(simd, all, &counts, out, #[inline(always)] |[rate, ln_rate], (count, divisor)| {
        // A rate of zero may give a count of zero.
        let power = simd.splat(0.0).if_below(simd.splat(count), ln_rate * count, simd.splat(0.0));
        power - rate - divisor
    }));
}

/// Writes a row for each x, with the value of each curve. There is a list for each parameter of the curves.
#[inline(always)]
fn curves<S: Isa, X: Copy, const N: usize>(
    simd: S,
    all: [&[f64]; N],
    x: &[X],
    out: &mut [f64],
    curve: impl Fn([Pack<S>; N], X) -> Pack<S>,
) {
    let (width, mut own) = (all[0].len(), [simd.splat(0.0); N]);
    for first in (0..width).step_by(S::LANES) {
        for (own, all) in own.iter_mut().zip(all) {
            *own = simd.load_head(&all[first..]);
        }
        let lanes = first..width.min(first + S::LANES);
        for (&x, row) in x.iter().zip(out.chunks_exact_mut(width)) {
            curve(own, x).store_head(&mut row[lanes.clone()]);
        }
    }
}

/// `function` must be an `#[inline(always)]` closure. A named function would be called through a shim that has no SIMD.
#[inline(always)]
fn map<S: Isa>(simd: S, x: &[f64], out: &mut [f64], function: impl Fn(Pack<S>) -> Pack<S>) {
    assert_eq!(x.len(), out.len());
    let (mut x, mut out) = (x.chunks_exact(S::LANES), out.chunks_exact_mut(S::LANES));
    for (x, out) in x.by_ref().zip(out.by_ref()) {
        function(simd.load(x)).store(out);
    }
    if !x.remainder().is_empty() {
        function(simd.load_head(x.remainder())).store_head(out.into_remainder());
    }
}

#[inline(always)]
fn ln_pack<S: Isa>(simd: S, x: Pack<S>) -> Pack<S> {
    let (zero, smallest, infinity) = (simd.splat(0.0), simd.splat(f64::MIN_POSITIVE), simd.splat(f64::INFINITY));
    let normal = x.if_below(smallest, x * TWO_TO_52, x);
    let logarithm = scaled_ln(simd, normal, x.if_below(smallest, simd.splat(-52.0), zero));
    let outside = x.if_below(zero, simd.splat(f64::NAN), x - infinity);
    zero.if_below(x, x.if_below(infinity, logarithm, x), outside)
}

/// ln(x 2^exponent) for a positive, normal x. With x = 2ᵏ(1 + f) and s = f / (2 + f), ln(1 + f) is 2 atanh(s).
#[inline(always)]
pub(super) fn scaled_ln<S: Isa>(simd: S, x: Pack<S>, exponent: Pack<S>) -> Pack<S> {
    /// The minimax polynomial of fdlibm for (2 atanh(s) - 2s) / s³, in s².
    const SERIES: [f64; 7] = [
        0.6666666666666735,
        0.3999999999940942,
        0.2857142874366239,
        0.22222198432149784,
        0.1818357216161805,
        0.15313837699209373,
        0.14798198605116586,
    ];
    // Moving the bits makes the exponent step at √½, not at 1, which keeps f small.
    let moved = simd.add_u64s(x.to_bits(), simd.splat_u64s(1_f64.to_bits() - FRAC_1_SQRT_2.to_bits()));
    let field = simd.or_u64s(simd.shift_right(moved, 52), simd.splat_u64s(TWO_TO_52.to_bits()));
    let k = Pack::from_bits(simd, field) - (TWO_TO_52 + 1023.0) + exponent;
    let fraction = simd.and_u64s(moved, simd.splat_u64s((1 << 52) - 1));
    let f = Pack::from_bits(simd, simd.add_u64s(fraction, simd.splat_u64s(FRAC_1_SQRT_2.to_bits()))) - 1.0;
    let s = f / (f + 2.0);
    let square = s * s;
    // 2s = f - sf, which leaves the exact f as the leading term.
    let correction = square.mul_add(square.polynomial(&SERIES), -f);
    k.mul_add(simd.splat(LN_2_HIGH), s.mul_add(correction, k * LN_2_LOW) + f)
}

/// Formula 26.2.19 of Abramowitz and Stegun, which needs no exponential.
#[inline(always)]
fn normal_cdf_pack<S: Isa>(simd: S, x: Pack<S>) -> Pack<S> {
    const SERIES: [f64; 7] = [1.0, 0.049867347, 0.0211410061, 0.0032776263, 0.0000380036, 0.0000488906, 0.000005383];
    let mut power = x.abs().polynomial(&SERIES);
    for _ in 0..4 {
        power = power * power;
    }
    let tail = simd.splat(0.5) / power;
    x.if_below(simd.splat(0.0), tail, simd.splat(1.0) - tail)
}

/// Four running totals hide the latency of the additions.
#[inline(always)]
fn dot_with<S: Isa>(simd: S, a: &[f64], b: &[f64]) -> f64 {
    let (mut a, mut b) = (a.chunks_exact(4 * S::LANES), b[..a.len()].chunks_exact(4 * S::LANES));
    let mut totals = [simd.splat(0.0); 4];
    totals[0] = short_dot(simd, a.remainder(), b.remainder());
    for (a, b) in a.by_ref().zip(b.by_ref()) {
        for (i, total) in totals.iter_mut().enumerate() {
            *total = simd.load(&a[i * S::LANES..]).mul_add(simd.load(&b[i * S::LANES..]), *total);
        }
    }
    ((totals[0] + totals[1]) + (totals[2] + totals[3])).sum()
}

/// The dot product, not yet summed across the lanes.
#[inline(always)]
fn short_dot<S: Isa>(simd: S, a: &[f64], b: &[f64]) -> Pack<S> {
    let (a, b) = (a.chunks_exact(S::LANES), b[..a.len()].chunks_exact(S::LANES));
    let mut total = simd.splat(0.0);
    if !a.remainder().is_empty() {
        total = simd.load_head(a.remainder()) * simd.load_head(b.remainder());
    }
    for (a, b) in a.zip(b) {
        total = simd.load(a).mul_add(simd.load(b), total);
    }
    total
}

/// Values, and where each row's share of them starts.
type Rows<'a> = (&'a [f64], &'a [usize]);

/// Each arm passes a constant count of whole registers, so that a short row needs no loop.
#[inline(always)]
fn dots_with<S: Isa>(simd: S, len: usize, a: Rows, b: Rows, out: &mut [f64]) {
    let rest = len % S::LANES;
    match len / S::LANES {
        0 => dot_rows(simd, 0, rest, a, b, out),
        1 => dot_rows(simd, 1, rest, a, b, out),
        2 => dot_rows(simd, 2, rest, a, b, out),
        3 => dot_rows(simd, 3, rest, a, b, out),
        4 => dot_rows(simd, 4, rest, a, b, out),
        whole => dot_rows(simd, whole, rest, a, b, out),
    }
}

#[inline(always)]
fn dot_rows<S: Isa>(simd: S, whole: usize, rest: usize, (a, a_at): Rows, (b, b_at): Rows, out: &mut [f64]) {
    let (split, len) = (whole * S::LANES, whole * S::LANES + rest);
    let (Some(a_last), Some(b_last)) = (a.len().checked_sub(len), b.len().checked_sub(len)) else {
        return out.fill(f64::NAN);
    };
    for ((out, &i), &j) in out.iter_mut().zip(a_at).zip(b_at) {
        if i > a_last || j > b_last {
            *out = f64::NAN;
            continue;
        }
        // SAFETY: both rows have just been found to be in range.
        let (a, b) = unsafe { (a.get_unchecked(i..i + len), b.get_unchecked(j..j + len)) };
        let mut total =
            if rest > 0 { simd.load_head(&a[split..]) * simd.load_head(&b[split..]) } else { simd.splat(0.0) };
        for k in 0..whole {
            // SAFETY: a row has `whole` full registers.
            total = unsafe {
                simd.read(a.as_ptr().add(k * S::LANES)).mul_add(simd.read(b.as_ptr().add(k * S::LANES)), total)
            };
        }
        *out = total.sum();
    }
}

#[inline(always)]
fn sum_with<S: Isa>(simd: S, x: &[f64]) -> f64 {
    let blocks = x.chunks_exact(4 * S::LANES);
    let mut totals = [simd.splat(0.0); 4];
    for rest in blocks.remainder().chunks(S::LANES) {
        totals[0] = totals[0] + simd.load_head(rest);
    }
    for block in blocks {
        for (i, total) in totals.iter_mut().enumerate() {
            *total = *total + simd.load(&block[i * S::LANES..]);
        }
    }
    ((totals[0] + totals[1]) + (totals[2] + totals[3])).sum()
}

#[inline(always)]
fn axpy_with<S: Isa>(simd: S, alpha: f64, x: &[f64], y: &mut [f64]) {
    let (mut y, mut x) = (y[..x.len()].chunks_exact_mut(S::LANES), x.chunks_exact(S::LANES));
    for (x, y) in x.by_ref().zip(y.by_ref()) {
        simd.load(x).mul_add(simd.splat(alpha), simd.load(y)).store(y);
    }
    // A masked store would stall the next call's load of the same values.
    for (x, y) in x.remainder().iter().zip(y.into_remainder()) {
        *y += alpha * x;
    }
}

#[cfg(test)]
mod tests;
