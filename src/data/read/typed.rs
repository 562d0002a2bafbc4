//! Columns whose cells are numbers or text already: those that a program supplies, and those of a Parquet file.

use std::sync::Arc;

use super::number::{Flaw, binary, read_text};
use super::{Reading, Request, Sheet, Table};
use crate::data::labels::Interner;
use crate::data::supply::{Source, Values};
use crate::data::{counted, quoted};
use crate::fault::Fault;

#[derive(Clone, Debug, Default)]
pub struct Typed {
    pub name: String,
    pub header: Vec<String>,
    pub columns: Vec<Arc<Column>>,
}

#[derive(Debug)]
pub enum Column {
    /// NaN is missing.
    Numbers(Vec<f64>),
    Texts(Vec<String>),
}

impl Column {
    fn len(&self) -> usize {
        match self {
            Self::Numbers(numbers) => numbers.len(),
            Self::Texts(texts) => texts.len(),
        }
    }

    fn text(&self, row: usize) -> String {
        match self {
            Self::Numbers(numbers) if numbers[row].is_nan() => String::new(),
            Self::Numbers(numbers) => numbers[row].to_string(),
            Self::Texts(texts) => texts[row].trim().to_owned(),
        }
    }

    fn number(&self, row: usize) -> Result<f64, Flaw> {
        match self {
            Self::Numbers(numbers) => Some(numbers[row]).filter(|number| !number.is_infinite()).ok_or(Flaw::NotFinite),
            Self::Texts(texts) => read_text(&texts[row]),
        }
    }
}

impl Table for Typed {
    fn name(&self) -> &str {
        &self.name
    }

    fn header(&self) -> &[String] {
        &self.header
    }

    fn read(self: Box<Self>, requests: &[Request], _: &mut Vec<String>) -> Result<Sheet, Fault> {
        let (source, mut used) =
            (Source::without_lines(&self.name), requests.iter().flat_map(|request| &request.columns).flatten());
        let Some(&first) = used.next() else { return Ok(Sheet { source, rows: 0, values: Vec::new() }) };
        let rows = self.columns[first].len();
        if let Some(&other) = used.find(|&&column| self.columns[column].len() != rows) {
            let [a, b] = [first, other].map(|column| {
                format!("{} has {}", quoted(&self.header[column]), counted(self.columns[column].len(), "row"))
            });
            return Err(Fault::new(format!("{}: {a}, but {b}", self.name))
                .help("give the columns of each plate a table of their own"));
        } else if rows == 0 {
            return Err(Fault::new(format!("{} has no rows", self.name)));
        }
        let answer = |request: &Request| {
            let cells = (0..rows).flat_map(|row| request.columns.iter().map(move |&column| (row, column)));
            if request.reading == Reading::Labels {
                let mut labels = Interner::default();
                cells.for_each(|(row, column)| {
                    labels.push(&column.map(|column| self.columns[column].text(row)).unwrap_or_default())
                });
                return Ok(Values::Labels(labels.finish()));
            }
            let number = |(row, column): (usize, Option<usize>)| {
                let Some(column) = column else { return Ok(f64::NAN) };
                let value = self.columns[column].number(row);
                let value = if request.reading == Reading::Binary {
                    value.and_then(binary).map_err(|_| Flaw::NotBinary)
                } else {
                    value
                };
                value.map_err(|flaw| {
                    flaw.fault(&source.locate(row, &quoted(&self.header[column])), &self.columns[column].text(row))
                })
            };
            cells.map(number).collect::<Result<_, _>>().map(Values::Numbers)
        };
        Ok(Sheet { values: requests.iter().map(answer).collect::<Result<_, _>>()?, source, rows })
    }
}
