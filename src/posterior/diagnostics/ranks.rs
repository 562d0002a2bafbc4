//! Quantiles and normal scores, all from one sort of the draws.

use std::sync::Arc;

use crate::numeric::simd::vectorize;
use crate::numeric::special::normal_quantile;

/// The radix sort makes two passes, each on a digit of this many bits.
const DIGIT_BITS: u32 = 10;
const DIGITS: usize = 1 << DIGIT_BITS;
/// Adding this leaves a small number's nearest integer in the low bits of the sum, which vectorises as a cast does not.
const ROUNDER: f64 = (1_u64 << 52) as f64;
/// Each step of a merge waits on the one before, so this many stretches are merged side by side.
const STRETCHES: usize = 4;

#[derive(Clone, Copy, Default)]
struct Draw {
    value: f64,
    index: u32,
    /// The value's place between the extremes, coarsely, for the radix sort.
    key: u32,
}

#[derive(Clone)]
pub struct Ranks {
    /// How many draws get a score. Those with a later index count only toward the quantiles.
    scored: usize,
    /// The normal score at every whole and half rank, since ties share the mean of their ranks.
    scores: Arc<[f64]>,
    sorted: Vec<Draw>,
    folded: Vec<Draw>,
    keys: Vec<u32>,
    by_low_digit: Vec<u32>,
}

impl Ranks {
    pub fn new(total: usize, scored: usize) -> Self {
        assert!(u32::try_from(total).is_ok());
        let blom = |rank: f64| normal_quantile((rank - 0.375) / (scored as f64 + 0.25));
        let scores = (2..=2 * scored).map(|twice| blom(twice as f64 / 2.0)).collect();
        Self {
            scored,
            scores,
            sorted: Vec::new(),
            folded: vec![Draw::default(); scored],
            keys: vec![0; total],
            by_low_digit: vec![0; total],
        }
    }

    /// Sorts by a coarse key, then by value wherever the key was too coarse. No value may be NaN.
    pub fn sort(&mut self, values: &[f64]) {
        let Self { sorted, keys, by_low_digit, .. } = self;
        let (least, greatest) = extremes(values);
        let scale = (DIGITS * DIGITS - 1) as f64 / (greatest - least);
        vectorize(
            #[inline(always)]
            || {
                keys.iter_mut()
                    .zip(values)
                    .for_each(|(key, x)| *key = ((x - least) * scale + ROUNDER).to_bits() as u32);
            },
        );

        let digits = |key: u32| [key, key >> DIGIT_BITS].map(|digit| digit as usize % DIGITS);
        let (mut lows, mut highs) = ([0; DIGITS], [0; DIGITS]);
        for [low, high] in keys.iter().map(|&key| digits(key)) {
            lows[low] += 1;
            highs[high] += 1;
        }
        let (mut low_place, mut high_place) = (places(&mut lows), places(&mut highs));
        for (index, &key) in keys.iter().enumerate() {
            by_low_digit[low_place(digits(key)[0])] = index as u32;
        }
        sorted.resize(values.len(), Draw::default());
        for &index in by_low_digit.iter() {
            let key = keys[index as usize];
            sorted[high_place(digits(key)[1])] = Draw { value: values[index as usize], index, key };
        }
        for_runs(sorted, |a, b| a.key == b.key, |_, run| run.sort_unstable_by(|a, b| a.value.total_cmp(&b.value)));
    }

    pub fn quantile(&self, p: f64) -> f64 {
        // Counting from one rounds as R does, which decides the side of the quantile that a draw falls on.
        let rank = 1.0 + (self.sorted.len() - 1) as f64 * p;
        let [below, above] = [rank.floor(), rank.ceil()].map(|rank| self.sorted[rank as usize - 1].value);
        if below == above { below } else { (1.0 - rank.fract()) * below + rank.fract() * above }
    }

    /// Leaves only the draws that get a score.
    pub fn drop_middles(&mut self) {
        if self.sorted.len() > self.scored {
            self.sorted.retain(|draw| (draw.index as usize) < self.scored);
        }
    }

    pub fn normal_scores(&mut self, out: &mut [f64]) {
        score(&mut self.sorted, &self.scores, out);
    }

    /// The normal scores of the distances from `median`. The farthest draw is at one end of the sorted ones, so
    /// shrinking a window from whichever end is farther sorts the distances too.
    pub fn folded_scores(&mut self, median: f64, out: &mut [f64]) {
        let (sorted, folded) = (&self.sorted[..], &mut self.folded[..]);
        let left_is_farther = |left: usize, right: usize| median - sorted[left].value > sorted[right].value - median;
        let steps = sorted.len().div_ceil(STRETCHES);
        let mut windows: [_; STRETCHES] = std::array::from_fn(|stretch| {
            let length = (steps * (stretch + 1)).min(sorted.len());
            (first_failure(sorted.len() - length, |left| left_is_farther(left, left + length)), length - 1)
        });
        for step in 0..steps {
            for (left, first_rank) in &mut windows {
                let rank = *first_rank - step;
                let from_left = left_is_farther(*left, *left + rank);
                let draw = sorted[*left + std::hint::select_unpredictable(from_left, 0, rank)];
                folded[rank] = Draw { value: (draw.value - median).abs(), ..draw };
                *left += usize::from(from_left);
            }
        }
        score(folded, &self.scores, out);
    }
}

fn score(ascending: &mut [Draw], scores: &[f64], out: &mut [f64]) {
    ascending.iter().zip(scores.chunks(2)).for_each(|(draw, score)| out[draw.index as usize] = score[0]);
    for_runs(
        ascending,
        |a, b| a.value == b.value,
        |first, ties| {
            let score = scores[2 * first + ties.len() - 1];
            ties.iter().for_each(|draw| out[draw.index as usize] = score);
        },
    );
}

/// Visits each run of two or more alike draws, with the index at which it starts.
fn for_runs(draws: &mut [Draw], alike: impl Fn(&Draw, &Draw) -> bool, mut visit: impl FnMut(usize, &mut [Draw])) {
    let mut first = 0;
    while let Some(skipped) = draws[first..].windows(2).position(|pair| alike(&pair[0], &pair[1])) {
        first += skipped;
        let length = draws[first..].iter().take_while(|draw| alike(&draws[first], draw)).count();
        visit(first, &mut draws[first..][..length]);
        first += length;
    }
}

/// The first index at which `holds` stops holding, or else `end`.
fn first_failure(mut end: usize, holds: impl Fn(usize) -> bool) -> usize {
    let mut start = 0;
    while start < end {
        let middle = start.midpoint(end);
        if holds(middle) { start = middle + 1 } else { end = middle }
    }
    start
}

fn extremes(values: &[f64]) -> (f64, f64) {
    // Integers in the same order as the values reduce in vector registers, where floats would not.
    let ordered = |bits: i64| bits ^ ((bits >> 63) & i64::MAX);
    let (least, greatest) = vectorize(
        #[inline(always)]
        || {
            let keys = values.iter().map(|x| ordered(x.to_bits() as i64));
            keys.fold((i64::MAX, i64::MIN), |(least, greatest), key| (least.min(key), greatest.max(key)))
        },
    );
    (f64::from_bits(ordered(least) as u64), f64::from_bits(ordered(greatest) as u64))
}

/// Hands out consecutive places for each digit, given how many keys have it.
fn places(counts: &mut [u32; DIGITS]) -> impl FnMut(usize) -> usize {
    let mut start = 0;
    for count in counts.iter_mut() {
        start += std::mem::replace(count, start);
    }
    |digit| {
        counts[digit] += 1;
        counts[digit] as usize - 1
    }
}
