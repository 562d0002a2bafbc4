//! Whole passes over a chain whose steps all share one square matrix, with the states held in registers.
#![expect(clippy::needless_range_loop, reason = "constant ranges unroll, which keeps the states in registers")]

use std::f64::consts::LN_2;

use pulp::Scalar128b;

use super::{FAINT, Padded, Transition};
use crate::numeric::simd::{Isa, MAX_LANES, Pack, dispatch, lanes};
use crate::numeric::vector::exp;

const MOST_REGISTERS: usize = 8;

/// The weights are rescaled only when their sum leaves this range, so that a step need not wait for that sum.
const TAME: std::ops::Range<f64> = 1e-10..1e10;

/// More than underflow can take from a tame weight in one step.
const UNDERFLOW: f64 = 1e-290;

/// The share of a chain's sum that underflow may have taken, if that sum is to be trusted.
pub const NEGLIGIBLE: f64 = 1e-40;

/// The steps whose pairs are counted together.
const BATCH: usize = 16;

/// The logarithms that are exponentiated together, in full registers whatever the number of states.
const TILE: usize = 1024;

/// The way back asks for its weights so many numbers ahead, since a long chain's have left the caches.
const AHEAD: usize = 512;

/// Evaluates `$body` with `$states` bound to the [`States`] that suit so many. A few go in narrow registers with their
/// number known, which keeps them out of memory from step to step.
macro_rules! with_states {
    ($size:expr, $states:ident => $body:expr) => {
        dispatch!(simd => match $size {
            2 => with_states!(@ Scalar128b, 2, $states, $body, 1),
            3 => with_states!(@ simd.narrow(), 3, $states, $body, 1 2),
            4 => with_states!(@ simd.narrow(), 4, $states, $body, 1 2),
            size => with_states!(@ simd, size, $states, $body, 1 2 3 4 5 6 7 8),
        })
    };
    (@ $simd:expr, $size:expr, $states:ident, $body:expr, $($each:literal)*) => {
        match registers($simd, $size) {
            $($each => {
                let $states = States::<_, $each>::new($simd, $size);
                $body
            })*
            _ => unreachable!("`fits_registers` allows no more"),
        }
    };
}

/// The order in which the variables of a chain lie in memory.
#[derive(Clone, Copy)]
pub enum Way {
    Along,
    Against,
}

impl Way {
    #[inline(always)]
    fn place(self, step: usize, last: usize) -> usize {
        match self {
            Self::Along => step,
            Self::Against => last - step,
        }
    }
}

/// Whether the functions of this module take variables with so many states.
pub fn fits_registers(size: usize) -> bool {
    (1..=MOST_REGISTERS * lanes()).contains(&size)
}

/// Replaces the logarithms of each variable by their exponentials less their greatest, and writes that greatest.
pub fn exponentiate_each(weights: &mut [f64], peaks: &mut [f64]) {
    let size = weights.len() / peaks.len();
    let (rows, mut lowered) = (TILE / size, [0.0; TILE]);
    for (weights, peaks) in weights.chunks_mut(rows * size).zip(peaks.chunks_mut(rows)) {
        let lowered = &mut lowered[..weights.len()];
        with_states!(size, states => states.lower(weights, peaks, lowered));
        exp(lowered, weights);
    }
}

/// Copies one of the `rows` for each of the `places`, which count from `first`.
pub fn pick_rows(rows: &[f64], places: &[u32], first: u32, out: &mut [f64]) {
    let size = out.len() / places.len();
    with_states!(size, states => for (&place, out) in places.iter().zip(out.chunks_exact_mut(states.size)) {
        states.store(states.load(&rows[(place - first) as usize * states.size..]), out);
    });
}

impl Transition {
    /// Turns the weights of each variable of a chain into its filtered weights, of which the last sum to 1. Gives the
    /// logarithm of the sum over the chain, unless underflow may have changed it.
    pub fn filter(&self, weights: &mut [f64]) -> Option<f64> {
        let mut lost = Vec::new();
        self.filter_part(weights, Way::Along, &mut lost).filter(|_| lost.iter().sum::<f64>() <= NEGLIGIBLE)
    }

    /// The same for part of a chain. Across a matrix with gaps, a state whose weight underflows may matter later, so
    /// `lost` carries a bound on what each lacks from the first variable to the last. Otherwise it stays empty.
    pub fn filter_part(&self, weights: &mut [f64], way: Way, lost: &mut Vec<f64>) -> Option<f64> {
        let size = self.ratios.len();
        lost.resize(if self.has_gaps { size } else { 0 }, UNDERFLOW);
        with_states!(size, states => states.filter(self, weights, way, lost))
    }

    /// Turns what `filter` left into the marginals.
    pub fn smooth(&mut self, beliefs: &mut [f64], way: Way, is_counted: bool) {
        let size = self.ratios.len();
        if is_counted && self.pairs.lines.is_empty() {
            self.pairs.resize(size, size);
        }
        with_states!(size, states => states.smooth(self, beliefs, way, is_counted));
    }
}

#[inline(always)]
fn registers<S: Isa>(_: S, size: usize) -> usize {
    size.div_ceil(S::LANES)
}

/// How a number for each state lies in `N` registers.
#[derive(Clone, Copy)]
struct States<S: Isa, const N: usize> {
    simd: S,
    size: usize,
}

/// The same in memory, where one number at a time can be spread over a register.
#[derive(Clone, Copy)]
#[repr(align(64))]
struct Spilt<const N: usize>([[f64; MAX_LANES]; N]);

impl<S: Isa, const N: usize> States<S, N> {
    const EMPTY: Spilt<N> = Spilt([[0.0; MAX_LANES]; N]);

    #[inline(always)]
    fn new(simd: S, size: usize) -> Self {
        Self { simd, size }
    }

    /// Writes the greatest of each variable's logarithms, and each less that greatest.
    #[inline(always)]
    fn lower(self, logs: &[f64], peaks: &mut [f64], lowered: &mut [f64]) {
        let (simd, zero) = (self.simd, self.simd.splat(0.0));
        // Lanes of the last register that stand for no state must not give the peak.
        let present = simd.load_head(&[1.0; MAX_LANES][..self.size - (N - 1) * S::LANES]);
        let absent = zero.if_below(present, zero, simd.splat(f64::NEG_INFINITY));
        for ((logs, lowered), peak) in logs.chunks_exact(self.size).zip(lowered.chunks_exact_mut(self.size)).zip(peaks)
        {
            let (mut own, mut greatest) = (self.load(logs), simd.splat(f64::MIN));
            own[N - 1] = own[N - 1] + absent;
            for k in 0..N {
                greatest = greatest.if_below(own[k], own[k], greatest);
            }
            *peak = greatest.greatest();
            for k in 0..N {
                own[k] = own[k] - *peak;
            }
            self.store(own, lowered);
        }
    }

    #[inline(always)]
    fn filter(self, matrix: &Transition, weights: &mut [f64], way: Way, lost: &mut [f64]) -> Option<f64> {
        let (size, mut spilt) = (self.size, Self::EMPTY);
        let last = weights.len() / size - 1;
        let at = |step: usize| way.place(step, last) * size;
        let (mut own, mut exponents) = (self.load(&weights[at(0)..]), 0);
        let mut bounds = Self::EMPTY;
        if matrix.has_gaps {
            self.spill(self.load(lost), &mut bounds);
        }
        for step in 0..last {
            let total = self.total(own);
            if !TAME.contains(&total) {
                // A power of two brings them near to 1 with no rounding, and needs no logarithm.
                let exponent = (Some(total).filter(|&total| total >= FAINT)?.to_bits() >> 52) as i64 - 1023;
                let scale = f64::from_bits(((1023 - exponent) as u64) << 52);
                own = self.scaled(own, scale);
                if matrix.has_gaps {
                    self.spill(self.scaled(self.load(bounds.0.as_flattened()), scale), &mut bounds);
                }
                exponents += exponent;
            }
            // A load that followed the store beside it would have to wait.
            let next = self.load(&weights[at(step + 1)..]);
            self.store(own, &mut weights[at(step)..]);
            self.spill(own, &mut spilt);
            own = self.times(next, self.product(&spilt, &matrix.forward));
            if matrix.has_gaps {
                self.carry(&mut bounds, matrix, next)?;
            }
        }
        let total = self.total(own);
        self.store(self.scaled(own, total.recip()), &mut weights[at(last)..]);
        lost.iter_mut().zip(bounds.0.as_flattened()).for_each(|(lost, bound)| *lost = bound / total);
        (total >= FAINT).then(|| total.ln() + exponents as f64 * LN_2 + last as f64 * matrix.peak)
    }

    /// Takes the bounds on what was lost one step on. None if they are so large that their own underflow would count.
    #[inline(always)]
    fn carry(self, bounds: &mut Spilt<N>, matrix: &Transition, next: [Pack<S>; N]) -> Option<()> {
        let is_tame = self.total(self.load(bounds.0.as_flattened())) < TAME.end;
        let mut sums = self.product(bounds, &matrix.forward);
        for k in 0..N {
            sums[k] = sums[k].mul_add(next[k], self.simd.splat(UNDERFLOW));
        }
        self.spill(sums, bounds);
        is_tame.then_some(())
    }

    #[inline(always)]
    fn smooth(self, matrix: &mut Transition, beliefs: &mut [f64], way: Way, is_counted: bool) {
        let (size, [mut owns, mut ratios], mut held) = (self.size, [[Self::EMPTY; BATCH]; 2], 0);
        let last = beliefs.len() / size - 1;
        let at = |step: usize| way.place(step, last) * size;
        let mut shares = self.load(&beliefs[at(last)..]);
        // Past the start of a short chain lies the next one to be smoothed.
        let ahead = match way {
            Way::Along => beliefs.as_ptr().wrapping_sub(AHEAD),
            Way::Against => beliefs.as_ptr().wrapping_add(AHEAD),
        };
        let mut coming = self.load(&beliefs[at(last.saturating_sub(1))..]);
        let mut ratio = self.times(shares, self.inverse_sums(coming, matrix));
        for step in (0..last).rev() {
            let own = std::mem::replace(&mut coming, self.load(&beliefs[at(step.saturating_sub(1))..]));
            for line in 0..(N * S::LANES).div_ceil(MAX_LANES) {
                self.simd.prefetch(ahead.wrapping_add(at(step) + line * MAX_LANES));
            }
            self.store(shares, &mut beliefs[at(step + 1)..]);
            let mut spilt = Self::EMPTY;
            self.spill(ratio, &mut spilt);
            if is_counted {
                self.spill(own, &mut owns[held]);
                self.spill(ratio, &mut ratios[held]);
            }
            // Only one product waits for the sums, and no division does.
            let onward = self.times(own, self.inverse_sums(coming, matrix));
            let sums = self.product(&spilt, &matrix.backward);
            (shares, ratio) = (self.times(sums, own), self.times(sums, onward));
            held += usize::from(is_counted);
            if held == BATCH || step == 0 && held > 0 {
                self.count(&owns[..held], &ratios[..held], &mut matrix.pairs);
                held = 0;
            }
        }
        self.store(shares, &mut beliefs[at(0)..]);
    }

    /// Of what filtered weights send on. Finding those sums again is quicker than fetching them from memory.
    #[inline(always)]
    fn inverse_sums(self, own: [Pack<S>; N], matrix: &Transition) -> [Pack<S>; N] {
        let mut spilt = Self::EMPTY;
        self.spill(own, &mut spilt);
        let mut sums = self.product(&spilt, &matrix.forward);
        for k in 0..N {
            // A sum of zero has a share of zero, which must stay a number.
            sums[k] = self.simd.splat(1.0) / (sums[k] + UNDERFLOW);
        }
        sums
    }

    #[inline(always)]
    fn count(self, owns: &[Spilt<N>], ratios: &[Spilt<N>], pairs: &mut Padded) {
        for (row, lines) in pairs.lines.chunks_exact_mut(pairs.stride).enumerate() {
            let (lines, mut totals) = (&mut lines[..(N * S::LANES).div_ceil(MAX_LANES)], [self.simd.splat(0.0); N]);
            for (own, ratios) in owns.iter().zip(ratios) {
                let weight = self.simd.splat(own.0.as_flattened()[row]);
                for k in 0..N {
                    totals[k] = self.simd.load(&ratios.0.as_flattened()[k * S::LANES..]).mul_add(weight, totals[k]);
                }
            }
            for k in 0..N {
                let out = &mut lines[k * S::LANES / MAX_LANES].0[k * S::LANES % MAX_LANES..];
                (self.simd.load(out) + totals[k]).store(out);
            }
        }
    }

    /// Odd and even rows are summed apart, so that few additions wait.
    #[inline(always)]
    fn product(self, vector: &Spilt<N>, matrix: &Padded) -> [Pack<S>; N] {
        let (simd, stride) = (self.simd, (N * S::LANES).div_ceil(MAX_LANES));
        let (lines, whole) = (&matrix.lines[..self.size * stride], (N - 1) * S::LANES);
        assert!(self.size > whole && self.size <= N * S::LANES);
        // Adding to -0 changes nothing, so the compiler leaves that addition out.
        let [mut even, mut odd] = [[simd.splat(-0.0); N]; 2];
        macro_rules! add {
            ($totals:ident, $row:expr) => {
                let weight = simd.splat(vector.0.as_flattened()[$row]);
                for k in 0..N {
                    let line = &lines[$row * stride + k * S::LANES / MAX_LANES];
                    $totals[k] = simd.load(&line.0[k * S::LANES % MAX_LANES..]).mul_add(weight, $totals[k]);
                }
            };
        }
        for pair in 0..N * S::LANES / 2 {
            if 2 * pair >= self.size {
                break;
            }
            add!(even, 2 * pair);
            if 2 * pair + 1 < self.size {
                add!(odd, 2 * pair + 1);
            }
        }
        for k in 0..N {
            even[k] = even[k] + odd[k];
        }
        even
    }

    #[inline(always)]
    fn load(self, from: &[f64]) -> [Pack<S>; N] {
        let from = &from[..self.size];
        let mut packs = [self.simd.load_head(&from[(N - 1) * S::LANES..]); N];
        for k in 0..N - 1 {
            packs[k] = self.simd.load(&from[k * S::LANES..]);
        }
        packs
    }

    #[inline(always)]
    fn store(self, packs: [Pack<S>; N], out: &mut [f64]) {
        let out = &mut out[..self.size];
        for k in 0..N - 1 {
            packs[k].store(&mut out[k * S::LANES..]);
        }
        packs[N - 1].store_head(&mut out[(N - 1) * S::LANES..]);
    }

    #[inline(always)]
    fn spill(self, packs: [Pack<S>; N], out: &mut Spilt<N>) {
        for k in 0..N {
            packs[k].store(&mut out.0.as_flattened_mut()[k * S::LANES..]);
        }
    }

    #[inline(always)]
    fn total(self, packs: [Pack<S>; N]) -> f64 {
        let mut total = packs[0];
        for k in 1..N {
            total = total + packs[k];
        }
        total.sum()
    }

    #[inline(always)]
    fn times(self, mut packs: [Pack<S>; N], factors: [Pack<S>; N]) -> [Pack<S>; N] {
        for k in 0..N {
            packs[k] = packs[k] * factors[k];
        }
        packs
    }

    #[inline(always)]
    fn scaled(self, packs: [Pack<S>; N], factor: f64) -> [Pack<S>; N] {
        self.times(packs, [self.simd.splat(factor); N])
    }
}

#[cfg(test)]
mod tests {
    use rand::RngExt;

    use super::*;
    use crate::numeric::random::stream;
    use crate::numeric::simd::testing::on_every_level;
    use crate::numeric::special::ln_add;

    #[test]
    fn a_state_may_underflow_only_if_it_never_matters() {
        on_every_level(1, || {
            let mut matrix = Transition::default();
            matrix.load([2, 2], |i, j| f64::from(i == j).ln());
            let chain = |returns: usize| [[1.0, 1e-100].repeat(4), [1e-100, 1.0].repeat(returns)].concat();
            let mut beliefs = chain(1);
            assert!((matrix.filter(&mut beliefs).unwrap() - 1e-100_f64.ln()).abs() < 1e-9);
            matrix.smooth(&mut beliefs, Way::Along, false);
            assert!(beliefs.iter().zip([1.0, 0.0].repeat(5)).all(|(p, expected)| (p - expected).abs() < 1e-12));
            assert_eq!([4, 9].map(|returns| matrix.filter(&mut chain(returns))), [None; 2]);
        });
    }

    #[test]
    fn a_chain_matches_the_recursions_in_logarithms() {
        on_every_level(1, || {
            let mut rng = stream(1, &[]);
            for size in (1..70).filter(|&size| fits_registers(size)) {
                let (len, states) = (rng.random_range(1..40), || 0..size);
                let logs = Vec::from_iter((0..(2 * len + size) * size).map(|_| rng.random_range(-40.0..40.0)));
                let own = |t: usize, i: usize| logs[t * size + i];
                let is_gap = |i: usize, j: usize| size % 3 == 0 && !(i..i + 2).contains(&j);
                let link = |i, j| if is_gap(i, j) { f64::NEG_INFINITY } else { logs[(2 * len + i) * size + j] };
                let sum = |term: &dyn Fn(usize) -> f64| states().map(term).reduce(ln_add).unwrap();
                let (mut alpha, mut beta) = (vec![Vec::from_iter(states().map(|i| own(0, i)))], vec![vec![0.0; size]]);
                for t in 1..len {
                    alpha.push(states().map(|j| own(t, j) + sum(&|i| alpha[t - 1][i] + link(i, j))).collect());
                    beta.insert(0, states().map(|i| sum(&|j| link(i, j) + own(len - t, j) + beta[0][j])).collect());
                }
                let total = sum(&|i| alpha[len - 1][i]);

                let (mut matrix, mut beliefs, mut peaks) =
                    (Transition::default(), logs[..len * size].to_vec(), vec![0.0; len]);
                matrix.load([size, size], link);
                exponentiate_each(&mut beliefs, &mut peaks);
                assert!((matrix.filter(&mut beliefs).unwrap() + peaks.iter().sum::<f64>() - total).abs() < 1e-9);
                matrix.smooth(&mut beliefs, Way::Along, true);
                for (at, p) in beliefs.iter().enumerate() {
                    assert!(
                        (p - (alpha[at / size][at % size] + beta[at / size][at % size] - total).exp()).abs() < 1e-10
                    );
                }
                let pair =
                    |t: usize, i: usize, j| (alpha[t - 1][i] + link(i, j) + own(t, j) + beta[t][j] - total).exp();
                let mut counted = 0.0;
                matrix.settle(|i, j, count| {
                    assert!((count - (1..len).map(|t| pair(t, i, j)).sum::<f64>()).abs() < 1e-9);
                    counted += count;
                });
                assert!((counted - (len - 1) as f64).abs() < 1e-9);
            }
        });
    }
}
