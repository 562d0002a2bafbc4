//! Splits text into rows of trimmed cells.
//!
//! Unlike a general CSV reader, this keeps empty lines, which can be missing values, counts lines as an editor does
//! whatever ends them, and reports a quote that never closes.

use std::borrow::Cow;

/// The separator of a file with one column.
pub const NO_SEPARATOR: u8 = b'\n';

#[derive(Clone)]
pub struct Records<'a> {
    text: &'a str,
    separator: u8,
    /// The byte and the line, both from 0, at which the next row starts.
    pub at: usize,
    pub line: usize,
}

#[derive(Clone, Copy)]
pub struct Record {
    pub start: usize,
    pub line: usize,
    /// Some cell was in quotes.
    pub has_quotes: bool,
}

pub enum BadQuote {
    /// The text ends inside the quotes.
    Open,
    /// The quotes take in a line end, and then close in the middle of a cell.
    Stray,
}

impl<'a> Records<'a> {
    pub fn new(text: &'a str, separator: u8) -> Self {
        Self { text, separator, at: 0, line: 0 }
    }

    /// Puts the next row in `cells`, with doubled quotes still doubled. After a bad quote, it stays at that row.
    #[inline(always)]
    pub fn next(&mut self, cells: &mut Vec<&'a str>) -> Result<Option<Record>, BadQuote> {
        let bytes = self.text.as_bytes();
        if self.at == bytes.len() {
            return Ok(None);
        }
        cells.clear();
        let mut record = Record { start: self.at, line: self.line, has_quotes: false };
        let (mut at, mut lines) = (self.at, 1);
        loop {
            let mut end = self.cell_end(at);
            let mut cell = trim(&self.text[at..end]);
            if cell.starts_with('"') {
                (cell, end) = self.quoted(at)?;
                lines += count_lines(cell.as_bytes());
                cell = trim(cell);
                record.has_quotes = true;
            }
            cells.push(cell);
            if matches!(bytes.get(end), None | Some(b'\n' | b'\r')) {
                (self.at, self.line) = (end + line_end(&bytes[end..]), self.line + lines);
                return Ok(Some(record));
            }
            at = end + 1;
        }
    }

    /// The next row that has something in it. A bad quote ends the search.
    pub fn next_filled(&mut self, cells: &mut Vec<&'a str>) -> Option<Record> {
        loop {
            let record = self.next(cells).ok()??;
            if !is_blank(cells) {
                return Some(record);
            }
        }
    }

    /// The next separator or line end. Cells are too short for `memchr`, so this looks at one word at a time.
    #[inline(always)]
    fn cell_end(&self, mut at: usize) -> usize {
        const ONES: u64 = u64::from_ne_bytes([1; 8]);
        let (bytes, ends) = (self.text.as_bytes(), [self.separator, b'\n', b'\r']);
        while let Some(&word) = bytes[at..].first_chunk::<8>() {
            // The lowest byte with its top bit set is the first that equals one of the ends.
            let differences = ends.map(|end| u64::from_le_bytes(word) ^ (ONES * u64::from(end)));
            let hits = differences.iter().fold(0, |hits, &x| hits | (x.wrapping_sub(ONES) & !x)) & (ONES << 7);
            if hits != 0 {
                return at + hits.trailing_zeros() as usize / 8;
            }
            at += 8;
        }
        at + bytes[at..].iter().take_while(|byte| !ends.contains(byte)).count()
    }

    /// What the quotes of the cell at `from` hold, and where the cell ends.
    fn quoted(&self, from: usize) -> Result<(&'a str, usize), BadQuote> {
        let bytes = self.text.as_bytes();
        let next_quote = |from: usize| memchr::memchr(b'"', &bytes[from..]).map(|at| from + at).ok_or(BadQuote::Open);
        let open = next_quote(from)?;
        let mut close = next_quote(open + 1)?;
        while bytes.get(close + 1) == Some(&b'"') {
            close = next_quote(close + 2)?;
        }
        let (inside, end) = (&self.text[open + 1..close], self.cell_end(close + 1));
        if trim(&self.text[close + 1..end]).is_empty() {
            Ok((inside, end))
        } else if inside.contains(['\n', '\r']) {
            Err(BadQuote::Stray)
        } else {
            // The quotes are part of the text, as in: "Jaws" (1975).
            Ok((&self.text[open..end], end))
        }
    }
}

pub fn is_blank(cells: &[&str]) -> bool {
    cells.iter().all(|cell| cell.is_empty())
}

/// How many cells a row has, without the empty ones at its end.
pub fn filled_width<S: AsRef<str>>(cells: &[S]) -> usize {
    cells.iter().rposition(|cell| !cell.as_ref().is_empty()).map_or(0, |last| last + 1)
}

pub fn undouble(cell: &str) -> Cow<'_, str> {
    if cell.contains('"') { Cow::Owned(cell.replace("\"\"", "\"")) } else { Cow::Borrowed(cell) }
}

pub fn count_lines(mut bytes: &[u8]) -> usize {
    let mut lines = 0;
    while let Some(at) = memchr::memchr2(b'\n', b'\r', bytes) {
        bytes = &bytes[at + line_end(&bytes[at..])..];
        lines += 1;
    }
    lines
}

/// The length of the line end that `bytes` starts with. Windows makes CR CR LF of a CR LF written in text mode.
#[inline]
fn line_end(bytes: &[u8]) -> usize {
    match bytes {
        [] => 0,
        [b'\r', b'\n', ..] => 2,
        [b'\r', b'\r', b'\n', ..] => 3,
        _ => 1,
    }
}

#[inline(always)]
fn trim(cell: &str) -> &str {
    match cell.as_bytes() {
        [first, .., last] if first.is_ascii_graphic() && last.is_ascii_graphic() => cell,
        [only] if only.is_ascii_graphic() => cell,
        _ => trim_padding(cell),
    }
}

/// Also removes zero-width spaces, stray byte-order marks and the end-of-file mark of DOS.
#[cold]
fn trim_padding(cell: &str) -> &str {
    cell.trim_matches(|c: char| c.is_whitespace() || matches!(c, '\u{200b}' | '\u{feff}' | '\u{1a}'))
}
