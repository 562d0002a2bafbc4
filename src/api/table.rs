//! Data from memory.

use crate::data::{Column, Typed};

/// Named columns of one length, which a model reads as it would a CSV file.
#[derive(Clone, Debug, Default)]
pub struct Table(Typed);

impl Table {
    /// A table with no columns.
    pub fn new() -> Self {
        Self::default()
    }

    /// Adds a column of numbers, in which NaN is a missing value.
    #[must_use]
    pub fn numbers(self, name: &str, values: impl IntoIterator<Item = f64>) -> Self {
        self.with(name, Column::Numbers(values.into_iter().collect()))
    }

    /// Adds a column of labels, in which an empty one is missing.
    #[must_use]
    pub fn labels(self, name: &str, labels: impl IntoIterator<Item = impl Into<String>>) -> Self {
        self.with(name, Column::Texts(labels.into_iter().map(Into::into).collect()))
    }

    /// Messages call them "table 1" and so on.
    pub(super) fn named(tables: &[Self]) -> Vec<Typed> {
        tables
            .iter()
            .zip(1..)
            .map(|(table, place)| Typed { name: format!("table {place}"), ..table.0.clone() })
            .collect()
    }

    fn with(mut self, name: &str, column: Column) -> Self {
        self.0.header.push(crate::syntax::normalised(name));
        self.0.columns.push(column.into());
        self
    }
}
