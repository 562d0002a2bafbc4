//! A list of whole numbers that takes no memory while they go up in equal steps.
//!
//! Most columns of a long chain do, and the first touch of their memory would cost more than the sum over the chain.

use std::ops::Range;
use std::sync::OnceLock;

use super::simd::vectorize;

#[derive(Clone, Debug, Default)]
pub struct Series {
    /// Absent while the steps are equal.
    listed: Option<Vec<u32>>,
    first: u32,
    step: u32,
    len: usize,
    /// How long a list is expected to grow.
    room: usize,
    /// The equal steps, for whoever has asked for a slice.
    written: OnceLock<Vec<u32>>,
}

impl Series {
    pub fn with_capacity(room: usize) -> Self {
        Self { room, ..Self::default() }
    }

    pub fn stepping(first: u32, step: u32, len: usize) -> Self {
        Self { first, step, len, ..Self::default() }
    }

    #[inline(always)]
    pub fn len(&self) -> usize {
        self.len
    }

    pub fn is_empty(&self) -> bool {
        self.len == 0
    }

    /// The first number, if each of the others is known to be `step` more than the one before.
    pub fn first_by(&self, step: u32) -> Option<u32> {
        (self.listed.is_none() && (self.len == 1 || self.len > 1 && self.step == step)).then_some(self.first)
    }

    #[inline(always)]
    pub fn get(&self, place: usize) -> Option<u32> {
        match &self.listed {
            Some(listed) => listed.get(place).copied(),
            None => (place < self.len).then(|| self.first + place as u32 * self.step),
        }
    }

    #[inline(always)]
    pub fn at(&self, place: usize) -> usize {
        self.get(place).expect("a place in the series") as usize
    }

    pub fn iter(&self) -> impl DoubleEndedIterator<Item = usize> + ExactSizeIterator {
        (0..self.len).map(|place| self.at(place))
    }

    /// None while the steps are equal.
    pub fn listed(&self) -> Option<&[u32]> {
        self.listed.as_deref()
    }

    /// It writes equal steps out, once.
    pub fn as_slice(&self) -> &[u32] {
        self.listed
            .as_ref()
            .unwrap_or_else(|| self.written.get_or_init(|| steps(self.first, self.step, self.len).collect()))
    }

    pub fn contains(&self, number: u32) -> bool {
        self.listed.as_ref().map_or_else(|| self.place(number as usize).is_some(), |listed| listed.contains(&number))
    }

    pub fn is_sorted(&self) -> bool {
        self.listed.as_ref().is_none_or(|all| all_pairs(all, &all[1.min(all.len())..], |a, b| a <= b))
    }

    /// Whether the two differ in every place.
    pub fn avoids(&self, other: &Self) -> bool {
        match self.first_by(self.step).zip(other.first_by(self.step)) {
            Some((own, other)) => own != other,
            None => all_pairs(self.as_slice(), other.as_slice(), |a, b| a != b),
        }
    }

    pub fn sum(&self) -> usize {
        match &self.listed {
            Some(listed) => listed.iter().map(|&number| number as usize).sum(),
            None => self.len * (self.first as usize + self.iter().next_back().unwrap_or(0)) / 2,
        }
    }

    /// If it is sorted: how many of its numbers are less than this one.
    #[inline(always)]
    pub fn count_below(&self, bound: usize) -> usize {
        match (&self.listed, bound.saturating_sub(self.first as usize), self.step as usize) {
            (Some(listed), ..) => listed.partition_point(|&number| (number as usize) < bound),
            (None, 0, _) => 0,
            (None, _, 0) => self.len,
            (None, above, step) => above.div_ceil(step).min(self.len),
        }
    }

    /// If it is sorted: the first place of a number.
    pub fn place(&self, number: usize) -> Option<usize> {
        Some(self.count_below(number)).filter(|&place| self.get(place).is_some_and(|found| found as usize == number))
    }

    pub fn push(&mut self, number: u32) {
        self.extend_by(number, 0, 1);
    }

    /// Adds `count` numbers that go up by `step`.
    pub fn extend_by(&mut self, first: u32, step: u32, count: usize) {
        if count == 0 {
            return;
        }
        let joint = match self.iter().next_back() {
            None => Some(step),
            Some(last) => first.checked_sub(last as u32).filter(|&gap| self.len == 1 || gap == self.step),
        };
        match joint.filter(|&joint| self.listed.is_none() && (count == 1 || joint == step)) {
            Some(joint) => (self.first, self.step) = (if self.len == 0 { first } else { self.first }, joint),
            None => self.list().extend(steps(first, step, count)),
        }
        (self.len, self.written) = (self.len + count, OnceLock::new());
    }

    pub fn extend_from_slice(&mut self, numbers: &[u32]) {
        match self.listed.is_none().then(|| step_of(numbers)).flatten() {
            Some(step) => self.extend_by(numbers[0], step, numbers.len()),
            None if numbers.is_empty() => {}
            None => {
                self.list().extend_from_slice(numbers);
                self.len += numbers.len();
            }
        }
    }

    /// Adds the numbers in some places of another.
    pub fn extend_from(&mut self, other: &Self, places: Range<usize>) {
        match &other.listed {
            Some(listed) => self.extend_from_slice(&listed[places]),
            None if places.is_empty() => {}
            None => self.extend_by(other.at(places.start) as u32, other.step, places.len()),
        }
    }

    fn list(&mut self) -> &mut Vec<u32> {
        self.listed.get_or_insert_with(|| {
            let mut listed = Vec::with_capacity(self.room.max(self.len));
            listed.extend(steps(self.first, self.step, self.len));
            listed
        })
    }
}

impl From<Vec<u32>> for Series {
    fn from(listed: Vec<u32>) -> Self {
        match step_of(&listed) {
            Some(step) => Self::stepping(listed[0], step, listed.len()),
            None => Self { len: listed.len(), listed: Some(listed).filter(|all| !all.is_empty()), ..Self::default() },
        }
    }
}

impl FromIterator<usize> for Series {
    fn from_iter<I: IntoIterator<Item = usize>>(numbers: I) -> Self {
        Vec::from_iter(numbers.into_iter().map(|number| number as u32)).into()
    }
}

/// What there is from each of some numbers up to the next, if that is always the same.
fn step_of(numbers: &[u32]) -> Option<u32> {
    let (first, rest) = numbers.split_first()?;
    let Some(second) = rest.first() else { return Some(0) };
    second.checked_sub(*first).filter(|&step| all_pairs(numbers, rest, |a, b| (a <= b) & (b.wrapping_sub(a) == step)))
}

fn steps(first: u32, step: u32, len: usize) -> impl Iterator<Item = u32> {
    (0..len as u32).map(move |place| first + place * step)
}

/// Whether a test holds in every place that two columns share. It never stops early, which lets it use vectors.
#[inline(always)]
fn all_pairs(a: &[u32], b: &[u32], holds: impl Fn(u32, u32) -> bool) -> bool {
    vectorize(
        #[inline(always)]
        || a.iter().zip(b).fold(true, |all, (&a, &b)| all & holds(a, b)),
    )
}

#[cfg(test)]
mod tests {
    use rand::RngExt;

    use super::*;
    use crate::numeric::random::stream;

    #[test]
    fn it_answers_as_a_plain_list_would() {
        let (mut rng, mut unlisted) = (stream(1, &[]), 0);
        for _ in 0..5000 {
            let (mut series, mut plain, usual) = (Series::default(), Vec::<u32>::new(), rng.random_range(0..3));
            for _ in 0..rng.random_range(0..5) {
                let mut mostly = |usual: u32| if rng.random_bool(0.9) { usual } else { rng.random_range(0..6) };
                let (first, step) = (mostly(plain.last().map_or(2, |last| last + usual)), mostly(usual));
                let more = Vec::from_iter((0..rng.random_range(0..4)).map(|place| first + place * step));
                match rng.random_range(0..4) {
                    0 => series.extend_by(first, step, more.len()),
                    1 => series.extend_from_slice(&more),
                    2 => series.extend_from(&Series::stepping(first, step, 9), 0..more.len()),
                    _ => more.iter().for_each(|&number| series.push(number)),
                }
                plain.extend(more);
                assert_eq!(series.as_slice(), plain);
            }
            assert!(series.iter().eq(plain.iter().map(|&number| number as usize)));
            assert_eq!((series.sum(), series.is_sorted()), (plain.iter().sum::<u32>() as usize, plain.is_sorted()));
            let is_even = plain.windows(2).all(|pair| pair[1] == pair[0] + usual);
            assert_eq!(series.first_by(usual), plain.first().copied().filter(|_| is_even));
            unlisted += usize::from(is_even && plain.len() > 3);
            for number in 0..30 {
                assert_eq!(series.contains(number), plain.contains(&number));
                let other = Series::stepping(number, usual, plain.len());
                assert_eq!(series.avoids(&other), plain.iter().zip(other.as_slice()).all(|(a, b)| a != b));
                if plain.is_sorted() {
                    assert_eq!(series.count_below(number as usize), plain.partition_point(|&own| own < number));
                    assert_eq!(series.place(number as usize), plain.iter().position(|&own| own == number));
                }
            }
        }
        assert!(unlisted > 500);
    }
}
