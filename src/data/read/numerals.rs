//! Rows of short, plain numerals, which are most rows of most large files. They are split and read in one pass, with no
//! branch on the length of a cell.

use std::ops::Range;

/// The cells that are read at a time: few enough to stay in the first cache.
const MOST_CELLS: usize = 1024;

/// Up to 15 digits, and their power of ten, are exact as floats, so one division rounds as `parse` would.
const MOST_DIGITS: usize = 15;
const POWERS: [u32; 9] = [1, 10, 100, 1000, 10_000, 100_000, 1_000_000, 10_000_000, 100_000_000];

/// Room for a sign, two words of digits, a point and a line end.
const WINDOW: usize = 24;

pub struct Numerals {
    separator: u8,
    width: usize,
    /// Row after row.
    cells: Vec<Numeral>,
}

pub struct Numeral {
    pub value: f64,
    pub bytes: Range<usize>,
}

impl Numerals {
    /// None if the separator could be part of a numeral.
    pub fn new(separator: u8, width: usize) -> Option<Self> {
        let is_distinct = !matches!(separator, b'0'..=b'9' | b'.' | b'-');
        (is_distinct && width > 0).then(|| Self { separator, width, cells: Vec::new() })
    }

    /// Reads some whole rows from `at`, up to the first that is not plain. Gives where the next row starts.
    pub fn read(&mut self, text: &[u8], mut at: usize) -> usize {
        self.cells.clear();
        while self.cells.len() < MOST_CELLS
            && let Some(next) = self.read_row(text, at)
        {
            at = next;
        }
        self.cells.truncate(self.cells.len() / self.width * self.width);
        at
    }

    pub fn rows(&self) -> std::slice::ChunksExact<'_, Numeral> {
        self.cells.chunks_exact(self.width)
    }

    #[inline(always)]
    fn read_row(&mut self, text: &[u8], mut at: usize) -> Option<usize> {
        for left in (0..self.width).rev() {
            let window = text.get(at..)?.first_chunk::<WINDOW>()?;
            let (value, len) = numeral(window)?;
            let gap = match (left, window[len]) {
                (1.., next) if next == self.separator => 1,
                (0, b'\n') => 1,
                (0, b'\r') if window[len + 1] == b'\n' => 2,
                _ => return None,
            };
            self.cells.push(Numeral { value, bytes: at..at + len });
            at += len + gap;
        }
        Some(at)
    }
}

/// The numeral that the window starts with, and its length. Only its first digits are read if it has many.
#[inline(always)]
fn numeral(window: &[u8; WINDOW]) -> Option<(f64, usize)> {
    let sign = usize::from(window[0] == b'-');
    let (head, leading) = digits(window[sign..].first_chunk()?);
    let point = usize::from(window[sign + leading] == b'.');
    let (tail, trailing) = digits(window[sign + leading + point..].first_chunk()?);
    let whole = head * u64::from(POWERS[trailing]) + tail;
    let size = whole as i64 as f64 / f64::from(POWERS[trailing * point]);
    (leading > 0 && leading + trailing <= MOST_DIGITS)
        .then_some((f64::from_bits(size.to_bits() | (sign as u64) << 63), sign + leading + point + trailing))
}

/// The value of the digits that the word starts with, and how many they are.
#[inline(always)]
fn digits(word: &[u8; 8]) -> (u64, usize) {
    let every = |byte: u8| u64::from_ne_bytes([byte; 8]);
    let bytes = u64::from_le_bytes(*word) ^ every(b'0');
    let count = ((bytes.wrapping_add(every(0x80 - 10)) | bytes) & every(0x80)).trailing_zeros() / 8;
    // Neighbours merge into numbers of two digits, of four, and of eight.
    let ones = bytes.unbounded_shl(64 - 8 * count);
    let twos = (ones * 10 + (ones >> 8)) & 0x00ff_00ff_00ff_00ff;
    let fours = (twos * 100 + (twos >> 16)) & 0x0000_ffff_0000_ffff;
    ((fours & 0xffff_ffff) * 10_000 + (fours >> 32), count as usize)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::numeric::simd::testing::seeded;

    proptest! {
        #![proptest_config(seeded(2000))]

        #[test]
        fn a_cell_is_read_as_the_standard_library_does_or_left(cell in r"-?[0-9]{0,17}\.?[0-9]{0,10}|[-.0-9e/: é]{0,6}") {
            let (text, mut numerals) = (format!("1,{cell}\r\n{:WINDOW$}", ""), Numerals::new(b',', 2).unwrap());
            let end = numerals.read(text.as_bytes(), 0);
            if let Some([_, found]) = numerals.rows().next() {
                prop_assert_eq!(Ok(found.value.to_bits()), cell.parse().map(f64::to_bits));
                prop_assert_eq!((&text[found.bytes.clone()], end), (&cell[..], cell.len() + 4));
            } else {
                prop_assert!(end == 0 && (cell.len() > 8 || !cell.bytes().all(|byte| byte.is_ascii_digit()) || cell.is_empty()));
            }
        }
    }
}
