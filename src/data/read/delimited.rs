//! Text tables: finding the header and the separator.

use std::cmp::Reverse;

use super::blocks::{Blocks, as_text, not_text};
use super::records::{NO_SEPARATOR, Records, filled_width, undouble};
use super::scan::scan;
use super::{Request, Sheet, Table};
use crate::data::Options;
use crate::data::labels::nfc;
use crate::data::names::fold;
use crate::data::supply::Source;
use crate::fault::Fault;

pub const SEPARATORS: [u8; 3] = [b'\t', b';', b','];

/// How many rows may stand above the header.
const MOST_TITLES: usize = 1000;

/// How many rows after a likely header are searched for a better one.
const PATIENCE: usize = 20;

/// A text file whose first block has been read.
pub struct Delimited {
    pub(super) head: String,
    pub(super) blocks: Blocks,
    pub(super) decimal: Option<char>,
}

/// Where the rows of data start, and what shape they have.
#[derive(Default)]
pub struct Layout {
    /// A name for each cell of a row. Empty for a matrix without names.
    pub header: Vec<String>,
    pub(super) separator: u8,
    /// The byte and the line, from 0, of the first row of data.
    pub(super) start: usize,
    pub(super) line: usize,
    /// The least cells that a row has, and the most that it fills.
    pub(super) least: usize,
    pub(super) most: usize,
    /// An empty row between others is a row of missing values.
    pub(super) keeps_blanks: bool,
}

struct Headed(Delimited, Layout);

impl Delimited {
    pub(super) fn open(mut blocks: Blocks, options: &Options) -> Result<Self, Fault> {
        if let Some(mark) = options.decimal.filter(|mark| !['.', ','].contains(mark)) {
            return Err(Fault::new(format!("`--decimal {mark}`: the decimal mark is `.` or `,`")));
        }
        // Two blocks, so that the first row of data is at hand even after a very long header.
        let mut head = blocks.next()?.unwrap_or_default();
        head.extend(blocks.next()?.unwrap_or_default());
        let head = as_text(&head).map_err(|line| not_text(&blocks.name, line + 1))?.to_owned();
        if head.trim().is_empty() {
            return Err(Fault::new(format!("{} is empty", blocks.name)));
        }
        Ok(Self { head, blocks, decimal: options.decimal })
    }

    pub fn name(&self) -> &str {
        &self.blocks.name
    }

    pub(super) fn separators(&self) -> Vec<u8> {
        self.blocks.separator.map_or_else(|| SEPARATORS.to_vec(), |stated| vec![stated])
    }

    /// The layout of a file whose columns have these names. A first row made of them is its own header.
    pub fn under(&self, header: &[String]) -> Layout {
        let header: Vec<String> = header.iter().map(|name| nfc(name.trim()).into_owned()).collect();
        let layout = |separator: u8| {
            let (top, mut cells) = (Records::new(&self.head, separator), Vec::new());
            let mut second = top.clone();
            second.next_filled(&mut cells);
            let own = names(&cells);
            let is_own = !own.is_empty() && own.iter().all(|cell| header.iter().any(|name| fold(name) == fold(cell)));
            let rank = (is_own, filled_width(&cells) == header.len(), cells.len());
            (
                rank,
                if is_own {
                    Layout::below(own, separator, &second)
                } else {
                    Layout::below(header.clone(), separator, &top)
                },
            )
        };
        self.separators().into_iter().map(layout).max_by_key(|pair| pair.0).map(|pair| pair.1).unwrap_or_default()
    }

    /// Takes as the header the first row that scores highest under any separator or, if none scores, the widest.
    pub fn find_header(&self, score: impl Fn(&[String]) -> (usize, usize)) -> Layout {
        let (mut best, mut best_rank) = (Layout::default(), None);
        let mut cells = Vec::new();
        for separator in self.separators() {
            let mut records = Records::new(&self.head, separator);
            let (mut left, mut top) = (MOST_TITLES, 0);
            while left > 0
                && let Some(record) = records.next_filled(&mut cells)
            {
                let header = names(&cells);
                let (found, exact) = score(&header);
                left = if found > top { PATIENCE } else { left - 1 };
                top = top.max(found);
                let words = header.iter().filter(|cell| cell.starts_with(char::is_alphabetic)).count();
                let rank = (found, exact, if found == 0 { words } else { 0 }, Reverse(record.line), header.len());
                if Some(rank) > best_rank {
                    (best, best_rank) = (Layout::below(header, separator, &records), Some(rank));
                }
            }
        }
        self.allow_row_names(&mut best);
        best
    }

    pub fn with_layout(self, layout: Layout) -> impl Table + use<> {
        Headed(self, layout)
    }

    /// R's `write.table` starts each row with a name, for which the header has no cell.
    fn allow_row_names(&self, layout: &mut Layout) {
        let body = &self.head[layout.start..];
        let (mut records, mut cells) = (Records::new(body, layout.separator), Vec::new());
        let mut seen = Vec::new();
        while seen.len() < PATIENCE
            && let Some(record) = records.next_filled(&mut cells)
        {
            // Between commas, an extra cell is more likely a decimal comma, unless the name is quoted as R does it.
            let is_name = layout.separator != b',' || body[record.start..].starts_with('"');
            if !is_name || filled_width(&cells) != layout.most + 1 || seen.contains(&cells[0]) {
                return;
            }
            seen.push(cells[0]);
        }
        if !seen.is_empty() {
            layout.header.insert(0, String::new());
            (layout.least, layout.most) = (layout.most + 1, layout.most + 1);
        }
    }
}

impl Layout {
    /// The layout of the rows below a header that has just been read.
    pub(super) fn below(header: Vec<String>, separator: u8, records: &Records) -> Self {
        let separator = if header.len() == 1 { NO_SEPARATOR } else { separator };
        let (least, most) = (filled_width(&header), header.len());
        Self { header, separator, start: records.at, line: records.line, least, most, keeps_blanks: least == 1 }
    }
}

impl Table for Headed {
    fn name(&self) -> &str {
        self.0.name()
    }

    fn header(&self) -> &[String] {
        &self.1.header
    }

    fn read(self: Box<Self>, requests: &[Request], warnings: &mut Vec<String>) -> Result<Sheet, Fault> {
        if requests.is_empty() {
            return Ok(Sheet { source: Source::without_lines(self.name()), rows: 0, values: Vec::new() });
        }
        scan(self.0, &self.1, requests, warnings)
    }
}

pub(super) fn names(cells: &[&str]) -> Vec<String> {
    cells.iter().map(|cell| nfc(&undouble(cell)).into_owned()).collect()
}
