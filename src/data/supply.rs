//! What a file holds for the model, in one form for every format.

use std::rc::Rc;
use std::sync::Arc;

use super::labels::Coded;
use super::quoted;
use crate::model::{NodeId, PlateId};

/// The most rows of a file, labels of a plate, or elements of an array that is held whole.
pub const MOST_ELEMENTS: usize = 1 << 30;

pub struct Contents {
    pub source: Rc<Source>,
    pub rows: usize,
    pub supplies: Vec<Supply>,
    /// The columns that index plates.
    pub indices: Vec<(PlateId, Arc<IndexColumn>)>,
    /// For each `by` plate whose column is here, the rows at which its sequences start.
    pub starts: Vec<(PlateId, Vec<u32>)>,
}

/// The values of one node: `rows` rows of equal width.
pub struct Supply {
    pub node: NodeId,
    pub source: Rc<Source>,
    /// The names of the columns, or of the JSON key.
    pub columns: Vec<String>,
    pub rows: usize,
    /// One for each axis of the node.
    pub keys: Vec<Key>,
    pub values: Values,
}

/// What tells a value's position on one axis.
#[derive(Clone)]
pub enum Key {
    /// The number of its row.
    Rows,
    /// The label that its row has in a column.
    Column(Arc<IndexColumn>),
    /// Its place within the row, out of this many.
    Places(usize),
    /// The name of its column, among those that the model chose and ordered.
    Wide(Vec<String>),
    /// The name of its column in a matrix.
    Header(Vec<String>),
}

pub struct IndexColumn {
    pub name: String,
    pub cells: Coded,
}

pub enum Values {
    /// NaN is missing. For a node whose values are labels, these are positions from 1.
    Numbers(Vec<f64>),
    Labels(Coded),
}

/// Where rows came from, for messages.
pub struct Source {
    pub name: String,
    /// Empty unless the rows are lines of text.
    pub lines: Lines,
}

/// The line of each row, kept only where it does not follow from the row before.
#[derive(Default)]
pub struct Lines(Vec<(usize, usize)>);

impl Contents {
    pub fn new(source: Rc<Source>, rows: usize) -> Self {
        Self { source, rows, supplies: Vec::new(), indices: Vec::new(), starts: Vec::new() }
    }
}

impl Supply {
    /// How many values a row holds.
    pub fn width(&self) -> usize {
        self.keys.iter().filter_map(Key::across).product()
    }

    /// The file, line and column of a value.
    pub fn locate(&self, cell: usize) -> String {
        let width = self.width().max(1);
        let column = match &self.columns[..] {
            [] => (cell % width + 1).to_string(),
            columns => quoted(&columns[cell % width % columns.len()]),
        };
        self.source.locate(cell / width, &column)
    }
}

impl Key {
    /// The length of an axis that runs within a row.
    pub fn across(&self) -> Option<usize> {
        match self {
            Self::Rows | Self::Column(_) => None,
            Self::Places(count) => Some(*count),
            Self::Wide(names) | Self::Header(names) => Some(names.len()),
        }
    }
}

impl Source {
    pub fn without_lines(name: &str) -> Self {
        Self { name: name.to_owned(), lines: Lines::default() }
    }

    /// "line 7", or "row 6" where there are no lines.
    pub fn row(&self, row: usize) -> String {
        self.lines.of(row).map_or_else(|| format!("row {}", row + 1), |line| format!("line {line}"))
    }

    pub fn locate(&self, row: usize, column: &str) -> String {
        match self.lines.of(row) {
            Some(line) => format!("{}, line {line}, column {column}", self.name),
            None => format!("{}, row {} of {column}", self.name, row + 1),
        }
    }
}

impl Lines {
    pub fn push(&mut self, row: usize, line: usize) {
        if self.0.last().is_none_or(|&(last_row, last_line)| last_line + (row - last_row) != line) {
            self.0.push((row, line));
        }
    }

    /// Adds the lines of a stretch that begins at this row and line.
    pub fn append(&mut self, other: &Self, first_row: usize, first_line: usize) {
        other.0.iter().for_each(|&(row, line)| self.push(first_row + row, first_line + line));
    }

    fn of(&self, row: usize) -> Option<usize> {
        let (first_row, line) = self.0[..self.0.partition_point(|&(first, _)| first <= row)].last()?;
        Some(line + (row - first_row))
    }
}

/// The rows at which a column's value changes.
pub fn changes<T: PartialEq>(cells: &[T]) -> Vec<u32> {
    (0..cells.len()).filter(|&row| row == 0 || cells[row] != cells[row - 1]).map(|row| row as u32).collect()
}
