//! The steps along a chain, forwards and backwards, through a matrix that many of them share.

mod chain;

use std::f64::consts::LN_2;

pub use chain::{NEGLIGIBLE, Way, exponentiate_each, fits_registers, pick_rows};

use super::simd::{Isa, MAX_LANES, Pack, dispatch};
use super::vector::exp_pack;

/// A sum of exponentials below this may have lost its leading term.
pub const FAINT: f64 = 1e-250;

/// While no entry of a matrix is a smaller share than this of the greatest, every state is refilled at each step.
const GAP: f64 = 1e-20;

/// The exponentials of a matrix of logarithms, less their greatest.
#[derive(Clone, Default)]
pub struct Transition {
    pub peak: f64,
    has_gaps: bool,
    forward: Padded,
    /// The transpose.
    backward: Padded,
    /// Laid out as `forward`: the sums of the products of the vectors on its two sides.
    pairs: Padded,
    ratios: Vec<f64>,
}

/// A matrix whose rows each fill whole cache lines.
#[derive(Clone, Default)]
struct Padded {
    lines: Vec<Line>,
    stride: usize,
}

#[derive(Clone, Copy, Default)]
#[repr(align(64))]
struct Line([f64; MAX_LANES]);

impl Transition {
    pub fn load(&mut self, [rows, columns]: [usize; 2], log: impl Fn(usize, usize) -> f64) {
        let cells = || (0..rows).flat_map(|row| (0..columns).map(move |column| (row, column)));
        self.peak = cells().map(|(row, column)| log(row, column)).fold(f64::MIN, f64::max);
        self.forward.resize(rows, columns);
        self.backward.resize(columns, rows);
        self.ratios.resize(columns, 0.0);
        for (row, column) in cells() {
            let value = (log(row, column) - self.peak).exp();
            self.forward.set(row, column, value);
            self.backward.set(column, row, value);
        }
        self.has_gaps = cells().any(|(row, column)| self.get(row, column) < GAP);
    }

    #[inline]
    pub fn get(&self, row: usize, column: usize) -> f64 {
        self.forward.get(row, column)
    }

    /// Multiplies the `weights` by any `carried` sums, rescaled, and writes their sums over the matrix.
    /// Gives the logarithm of what they were divided by, and whether no sum is faint.
    pub fn forwards(&self, carried: Option<&[f64]>, weights: &mut [f64], sums: &mut [f64]) -> (f64, bool) {
        dispatch!(simd => self.forwards_with(simd, carried, weights, sums))
    }

    /// Turns the weights into the distribution of this state, given that of the next. The share of a faint sum is left out.
    pub fn backwards(&mut self, weights: &mut [f64], sums: &[f64], shares: &[f64], is_counted: bool) {
        if is_counted && self.pairs.lines.is_empty() {
            self.pairs.resize(weights.len(), sums.len());
        }
        dispatch!(simd => self.backwards_with(simd, weights, sums, shares, is_counted))
    }

    /// Visits the expected count of each cell over the steps that were counted, and forgets them.
    pub fn settle(&mut self, mut visit: impl FnMut(usize, usize, f64)) {
        for row in 0..self.pairs.lines.len() / self.forward.stride.max(1) {
            for column in 0..self.ratios.len() {
                visit(row, column, self.get(row, column) * self.pairs.get(row, column));
            }
        }
        self.pairs.lines.clear();
    }

    #[inline(always)]
    fn forwards_with<S: Isa>(
        &self,
        simd: S,
        carried: Option<&[f64]>,
        weights: &mut [f64],
        sums: &mut [f64],
    ) -> (f64, bool) {
        let mut shift = 0.0;
        if let Some(carried) = carried {
            let mut total = simd.splat(0.0);
            for at in starts::<S>(carried.len()) {
                total = total + read(simd, carried, at);
            }
            // A power of two brings them near to 1 with no rounding, and needs no logarithm.
            let exponent = (total.sum().to_bits() >> 52) as i64 - 1023;
            let scale = f64::from_bits(((1023 - exponent) as u64) << 52);
            for at in starts::<S>(carried.len()) {
                write(read(simd, weights, at) * (read(simd, carried, at) * scale), weights, at);
            }
            shift = exponent as f64 * LN_2;
        }
        self.forward.product(
            simd,
            weights,
            sums.len(),
            #[inline(always)]
            |at, sum| write(sum, sums, at),
        );
        let mut is_sound = true;
        for &sum in &*sums {
            is_sound &= sum >= FAINT;
        }
        (shift, is_sound)
    }

    #[inline(always)]
    fn backwards_with<S: Isa>(&mut self, simd: S, weights: &mut [f64], sums: &[f64], shares: &[f64], is_counted: bool) {
        for at in starts::<S>(sums.len()) {
            let sum = read(simd, sums, at);
            let ratio =
                sum.if_below(simd.splat(FAINT), simd.splat(0.0), simd.splat(1.0) / sum) * read(simd, shares, at);
            write(ratio, &mut self.ratios, at);
            if is_counted {
                for (row, &weight) in self.pairs.lines.chunks_exact_mut(self.pairs.stride).zip(&*weights) {
                    let pair = &mut row[at / MAX_LANES].0[at % MAX_LANES..];
                    ratio.mul_add(simd.splat(weight), simd.load(pair)).store(pair);
                }
            }
        }
        self.backward.product(
            simd,
            &self.ratios,
            weights.len(),
            #[inline(always)]
            |at, sum| write(sum * read(simd, weights, at), weights, at),
        );
    }
}

/// Writes the exponentials of the logarithms less their greatest, and gives that greatest.
pub fn exponentiate(logs: &[f64], weights: &mut [f64]) -> f64 {
    dispatch!(simd => exponentiate_with(simd, logs, weights))
}

#[inline(always)]
fn exponentiate_with<S: Isa>(simd: S, logs: &[f64], weights: &mut [f64]) -> f64 {
    let (whole, mut peaks, mut peak) = (logs.chunks_exact(S::LANES), simd.splat(f64::MIN), f64::MIN);
    for &log in whole.remainder() {
        peak = if log > peak { log } else { peak };
    }
    for logs in whole {
        peaks = peaks.if_below(simd.load(logs), simd.load(logs), peaks);
    }
    for &log in peaks.lanes() {
        peak = if log > peak { log } else { peak };
    }
    for at in starts::<S>(logs.len()) {
        write(exp_pack(simd, read(simd, logs, at) - peak), weights, at);
    }
    peak
}

#[inline(always)]
fn starts<S: Isa>(len: usize) -> impl Iterator<Item = usize> {
    (0..len.div_ceil(S::LANES)).map(|pack| pack * S::LANES)
}

#[inline(always)]
fn read<S: Isa>(simd: S, x: &[f64], at: usize) -> Pack<S> {
    if at + S::LANES <= x.len() { simd.load(&x[at..]) } else { simd.load_head(&x[at..]) }
}

#[inline(always)]
fn write<S: Isa>(pack: Pack<S>, out: &mut [f64], at: usize) {
    if at + S::LANES <= out.len() { pack.store(&mut out[at..]) } else { pack.store_head(&mut out[at..]) }
}

impl Padded {
    fn resize(&mut self, rows: usize, columns: usize) {
        self.stride = columns.div_ceil(MAX_LANES);
        self.lines.resize(rows * self.stride, Line::default());
    }

    fn set(&mut self, row: usize, column: usize, value: f64) {
        self.lines[row * self.stride + column / MAX_LANES].0[column % MAX_LANES] = value;
    }

    #[inline]
    fn get(&self, row: usize, column: usize) -> f64 {
        self.lines[row * self.stride + column / MAX_LANES].0[column % MAX_LANES]
    }

    /// Visits a vector times the matrix, a register at a time with its first column.
    #[inline(always)]
    fn product<S: Isa>(&self, simd: S, vector: &[f64], columns: usize, mut visit: impl FnMut(usize, Pack<S>)) {
        for line in (0..self.stride).step_by(4) {
            for lane in starts::<S>(columns.min(MAX_LANES)) {
                match self.stride - line {
                    1 => self.sums::<S, 1>(simd, vector, [line, lane, columns], &mut visit),
                    2 => self.sums::<S, 2>(simd, vector, [line, lane, columns], &mut visit),
                    3 => self.sums::<S, 3>(simd, vector, [line, lane, columns], &mut visit),
                    _ => self.sums::<S, 4>(simd, vector, [line, lane, columns], &mut visit),
                }
            }
        }
    }

    /// The same for one register in each of `N` lines. Odd and even rows are summed apart, so that few additions wait.
    #[inline(always)]
    fn sums<S: Isa, const N: usize>(
        &self,
        simd: S,
        vector: &[f64],
        [line, lane, columns]: [usize; 3],
        visit: &mut impl FnMut(usize, Pack<S>),
    ) {
        let (lane, [mut even, mut odd]) = (lane % MAX_LANES / S::LANES * S::LANES, [[simd.splat(0.0); N]; 2]);
        let (pairs, last) = vector.as_chunks::<2>();
        for (weights, rows) in pairs.iter().zip(self.lines.chunks_exact(2 * self.stride)) {
            let (first, second) = (&rows[line..][..N], &rows[self.stride + line..][..N]);
            for at in 0..N {
                even[at] = simd.load(&first[at].0[lane..]).mul_add(simd.splat(weights[0]), even[at]);
                odd[at] = simd.load(&second[at].0[lane..]).mul_add(simd.splat(weights[1]), odd[at]);
            }
        }
        for at in 0..N {
            if let &[weight] = last {
                let row = &self.lines[2 * pairs.len() * self.stride + line + at];
                even[at] = simd.load(&row.0[lane..]).mul_add(simd.splat(weight), even[at]);
            }
            if (line + at) * MAX_LANES + lane < columns {
                visit((line + at) * MAX_LANES + lane, even[at] + odd[at]);
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use rand::RngExt;

    use super::*;
    use crate::numeric::random::stream;
    use crate::numeric::simd::testing::on_every_level;

    #[test]
    fn both_steps_match_plain_loops() {
        on_every_level(1, || {
            let mut rng = stream(1, &[]);
            for _ in 0..200 {
                let (rows, columns) = (rng.random_range(1..50), rng.random_range(1..50));
                let mut draw = |len, range: std::ops::Range<f64>| {
                    Vec::from_iter((0..len).map(|_| rng.random_range(range.clone())))
                };
                let (matrix, logs) = (draw(rows * columns, -9.0..9.0), draw(rows, -30.0..30.0));
                let (carried, shares) = (draw(rows, 1e-90..1e-80), draw(columns, 0.0..1.0));
                let joint =
                    |row: usize, column: usize| carried[row] * (logs[row] + matrix[row * columns + column]).exp();
                let total = |column| (0..rows).map(|row| joint(row, column)).sum::<f64>();
                let pair = |row, column| joint(row, column) / total(column) * shares[column];
                let near = |a: f64, b: f64| assert!((a / b - 1.0).abs() < 1e-12, "{a} is not {b}");

                let mut step = Transition::default();
                let (mut weights, mut sums, mut marginal) = (vec![0.0; rows], vec![0.0; columns], vec![0.0; rows]);
                step.load([rows, columns], |row, column| matrix[row * columns + column]);
                let peak = exponentiate(&logs, &mut weights);
                let (shift, is_sound) = step.forwards(Some(&carried), &mut weights, &mut sums);
                assert!(is_sound);
                (0..columns).for_each(|column| near(sums[column] * (peak + shift + step.peak).exp(), total(column)));
                marginal.clone_from(&weights);
                step.backwards(&mut marginal, &sums, &shares, true);
                (0..rows).for_each(|row| near(marginal[row], (0..columns).map(|column| pair(row, column)).sum()));
                step.settle(|row, column, count| near(count, pair(row, column)));
            }
        });
    }
}
