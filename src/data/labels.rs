//! Columns of labels: interning them, ordering them and finding them on a plate.

use std::borrow::Cow;
use std::cmp::Ordering;

use rustc_hash::FxHashMap;
use unicode_normalization::{UnicodeNormalization, is_nfc};

use crate::model::{Axis, Labels};

/// A column of labels, each cell an index into the distinct ones.
#[derive(Clone, Debug, Default)]
pub struct Coded {
    /// In the order of their first cells.
    pub labels: Vec<String>,
    pub codes: Vec<u32>,
}

impl Coded {
    /// The first cell that holds a label.
    pub fn first_cell(&self, code: usize) -> usize {
        self.codes.iter().position(|&other| other as usize == code).unwrap_or(0)
    }
}

/// Builds a `Coded`. Most labels in large files are small whole numbers, which stand for themselves and need no hashing.
#[derive(Default)]
pub struct Interner {
    texts: FxHashMap<String, u32>,
    /// A whole number, or `TEXT` plus the label's number in `texts`.
    cells: Vec<u32>,
}

const TEXT: u32 = 10_000_000;

impl Interner {
    pub fn push(&mut self, label: &str) {
        let cell = small_whole(label).unwrap_or_else(|| self.intern(&nfc(label)));
        self.cells.push(cell);
    }

    pub fn append(&mut self, other: &Self) {
        let mut renumbered = vec![0; other.texts.len()];
        for (text, &cell) in &other.texts {
            renumbered[(cell - TEXT) as usize] = self.intern(text);
        }
        let cells = other.cells.iter();
        self.cells.extend(cells.map(|&cell| cell.checked_sub(TEXT).map_or(cell, |text| renumbered[text as usize])));
    }

    pub fn truncate(&mut self, cells: usize) {
        self.cells.truncate(cells);
    }

    pub fn finish(self) -> Coded {
        let mut texts = vec![String::new(); self.texts.len()];
        for (text, cell) in self.texts {
            texts[(cell - TEXT) as usize] = text;
        }
        let (mut labels, mut codes) = (Vec::new(), self.cells);
        let wholes = codes.iter().filter(|&&cell| cell < TEXT).max().map_or(0, |&most| most as usize + 1);
        // Codes from 1, so that the pages of numbers that never occur stay untouched.
        let mut seen = vec![0; wholes + texts.len()];
        for cell in &mut codes {
            let text = cell.checked_sub(TEXT).map(|text| text as usize);
            let code = &mut seen[text.map_or(*cell as usize, |text| wholes + text)];
            if *code == 0 {
                labels.push(text.map_or_else(|| cell.to_string(), |text| std::mem::take(&mut texts[text])));
                *code = labels.len() as u32;
            }
            *cell = *code - 1;
        }
        Coded { labels, codes }
    }

    fn intern(&mut self, text: &str) -> u32 {
        if let Some(&cell) = self.texts.get(text) {
            return cell;
        }
        let cell = TEXT + self.texts.len() as u32;
        self.texts.insert(text.to_owned(), cell);
        cell
    }
}

/// A number below `TEXT`, written as `to_string` would write it.
fn small_whole(label: &str) -> Option<u32> {
    match label.as_bytes() {
        [] | [b'0', _, ..] => None,
        digits if digits.len() > TEXT.ilog10() as usize => None,
        digits => digits.iter().try_fold(0, |sum, d| d.is_ascii_digit().then(|| sum * 10 + u32::from(d - b'0'))),
    }
}

pub fn nfc(text: &str) -> Cow<'_, str> {
    if text.is_ascii() || is_nfc(text) { Cow::Borrowed(text) } else { Cow::Owned(text.nfc().collect()) }
}

/// Whether a cell in a column of labels has no value. `.`, `?` and `none` are words here, unlike among numbers.
pub fn is_absent(label: &str) -> bool {
    matches!(label, "" | "NA" | "N/A" | "n/a" | "#N/A" | "<NA>" | "NaN" | "NULL")
}

/// The value of a numeric label.
pub fn value(label: &str) -> Option<f64> {
    let value = if label.contains(',') { label.replace(',', ".").parse() } else { label.parse::<f64>() };
    value.ok().filter(|value| value.is_finite())
}

/// The distinct labels that are present: numbers by value, then text in natural order.
pub fn sorted<'a>(labels: impl IntoIterator<Item = &'a str>) -> Vec<String> {
    let present = labels.into_iter().filter(|label| !is_absent(label));
    let mut keyed: Vec<(f64, &str)> = present.map(|label| (value(label).unwrap_or(f64::INFINITY), label)).collect();
    keyed.sort_unstable_by(|a, b| a.0.total_cmp(&b.0).then_with(|| natural(a.1, b.1)).then_with(|| a.1.cmp(b.1)));
    keyed.dedup();
    keyed.into_iter().map(|(_, label)| label.to_owned()).collect()
}

/// By code point, with each run of digits compared by value.
fn natural(a: &str, b: &str) -> Ordering {
    /// The leading digits without their zeros, and what follows them.
    fn digits(text: &[u8]) -> (&[u8], &[u8]) {
        let (run, rest) = text.split_at(text.iter().take_while(|byte| byte.is_ascii_digit()).count());
        (&run[run.iter().take_while(|&&byte| byte == b'0').count()..], rest)
    }
    let (mut a, mut b) = (a.as_bytes(), b.as_bytes());
    while let (Some(x), Some(y)) = (a.first(), b.first()) {
        let order;
        if x.is_ascii_digit() && y.is_ascii_digit() {
            let (run_a, run_b);
            ((run_a, a), (run_b, b)) = (digits(a), digits(b));
            order = (run_a.len(), run_a).cmp(&(run_b.len(), run_b));
        } else {
            (order, a, b) = (x.cmp(y), &a[1..], &b[1..]);
        }
        if order.is_ne() {
            return order;
        }
    }
    a.len().cmp(&b.len())
}

/// Finds labels on a plate in constant time.
pub enum Finder<'a> {
    Count(usize),
    Text(FxHashMap<&'a str, u32>),
}

impl<'a> Finder<'a> {
    pub fn new(axis: &'a Axis) -> Self {
        match &axis.labels {
            Labels::Count(count) => Self::Count(*count),
            Labels::Text(labels) => Self::Text(labels.iter().map(String::as_str).zip(0..).collect()),
        }
    }

    /// The position from 0. `3.0` finds `3`: a column of whole numbers is often saved so once it has a gap.
    pub fn find(&self, label: &str) -> Option<u32> {
        let whole = label.strip_suffix(".0").unwrap_or(label);
        match self {
            Self::Count(count) => whole.parse::<u32>().ok()?.checked_sub(1).filter(|&at| (at as usize) < *count),
            Self::Text(positions) => positions.get(label).or_else(|| positions.get(whole)).copied(),
        }
    }
}
