//! Quantiles and normal scores, all from one sort of the draws.

use std::sync::Arc;

use crate::numeric::simd::vectorize;
use crate::numeric::special::normal_quantile;

/// The radix sort makes two passes, each on a digit of this many bits.
const DIGIT_BITS: u32 = 10;
const DIGITS: usize = 1 << DIGIT_BITS;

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
    spare: Vec<Draw>,
}

impl Ranks {
    pub fn new(total: usize, scored: usize) -> Self {
        assert!(u32::try_from(total).is_ok());
        let blom = |rank: f64| normal_quantile((rank - 0.375) / (scored as f64 + 0.25));
        let scores = (2..=2 * scored).map(|twice| blom(twice as f64 / 2.0)).collect();
        Self { scored, scores, sorted: Vec::new(), spare: vec![Draw::default(); total] }
    }

    /// Sorts by a coarse key, then by value wherever the key was too coarse. No value may be NaN.
    pub fn sort(&mut self, values: &[f64]) {
        let (least, greatest) = extremes(values);
        let scale = (DIGITS * DIGITS - 1) as f64 / (greatest - least);
        let draw =
            |(index, &value): (usize, &f64)| Draw { value, index: index as u32, key: ((value - least) * scale) as u32 };
        self.sorted.clear();
        self.sorted.extend(values.iter().enumerate().map(draw));

        let low = |draw: &Draw| draw.key as usize % DIGITS;
        let high = |draw: &Draw| (draw.key >> DIGIT_BITS) as usize % DIGITS;
        let (mut lows, mut highs) = ([0; DIGITS], [0; DIGITS]);
        for draw in &self.sorted {
            lows[low(draw)] += 1;
            highs[high(draw)] += 1;
        }
        distribute(&self.sorted, &mut self.spare, &mut lows, low);
        distribute(&self.spare, &mut self.sorted, &mut highs, high);
        for run in self.sorted.chunk_by_mut(|a, b| a.key == b.key).filter(|run| run.len() > 1) {
            run.sort_unstable_by(|a, b| a.value.total_cmp(&b.value));
        }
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

    pub fn normal_scores(&self, out: &mut [f64]) {
        self.score(&self.sorted, out);
    }

    /// The normal scores of the distances from `median`. The farthest draw left is always at one end or the other.
    pub fn folded_scores(&mut self, median: f64, out: &mut [f64]) {
        let (mut left, mut right) = (0, self.scored);
        for folded in self.spare[..self.scored].iter_mut().rev() {
            let from_left = median - self.sorted[left].value > self.sorted[right - 1].value - median;
            let draw = self.sorted[std::hint::select_unpredictable(from_left, left, right - 1)];
            *folded = Draw { value: (draw.value - median).abs(), ..draw };
            left += usize::from(from_left);
            right -= usize::from(!from_left);
        }
        self.score(&self.spare[..self.scored], out);
    }

    fn score(&self, ascending: &[Draw], out: &mut [f64]) {
        let mut first = 0;
        for ties in ascending.chunk_by(|a, b| a.value == b.value) {
            let score = self.scores[2 * first + ties.len() - 1];
            ties.iter().for_each(|draw| out[draw.index as usize] = score);
            first += ties.len();
        }
    }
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

/// One stable pass of the radix sort, given how many draws have each digit.
fn distribute(from: &[Draw], to: &mut [Draw], counts: &mut [u32; DIGITS], digit: impl Fn(&Draw) -> usize) {
    let mut start = 0;
    for count in counts.iter_mut() {
        start += std::mem::replace(count, start);
    }
    for draw in from {
        let next = &mut counts[digit(draw)];
        to[*next as usize] = *draw;
        *next += 1;
    }
}
