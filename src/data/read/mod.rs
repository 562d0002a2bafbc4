//! The file formats. A new format of table implements `Table` and takes its extensions in `open`.

mod blocks;
mod delimited;
mod json;
mod matrix;
mod number;
mod records;
mod scan;

use std::path::Path;

pub use delimited::Delimited;
pub use json::Json;
pub use matrix::matrix;
pub use number::is_missing;

use super::Options;
use super::supply::{Source, Values};
use crate::fault::Fault;
use crate::model::ValueType;
use blocks::Blocks;

pub enum File {
    Text(Delimited),
    Json(Json),
}

/// Named columns, which are read once, and only as far as they are asked for.
pub trait Table {
    fn name(&self) -> &str;
    fn header(&self) -> &[String];
    fn read(self: Box<Self>, requests: &[Request], warnings: &mut Vec<String>) -> Result<Sheet, Fault>;
}

/// Columns to be read side by side into one array. A column that is `None` reads as missing.
pub struct Request {
    pub columns: Vec<Option<usize>>,
    pub reading: Reading,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Reading {
    Numbers,
    Binary,
    Labels,
}

/// The answer to each request.
pub struct Sheet {
    pub source: Source,
    pub rows: usize,
    pub values: Vec<Values>,
}

pub fn open(path: &Path, options: &Options) -> Result<File, Fault> {
    let extension = path.extension().unwrap_or_default().to_string_lossy().to_lowercase();
    let refuse = |what: &str, help: &str| {
        Err(Fault::new(format!("{} is {what}, which bn cannot read", path.display())).help(help))
    };
    match extension.as_str() {
        _ if path == Path::new("-") => refuse("standard input", "save the data to a file"),
        "xlsx" | "xlsm" | "xls" | "ods" => refuse("a spreadsheet", "save the sheet as CSV"),
        "parquet" | "pq" => refuse("a Parquet file", "save the table as CSV"),
        "gz" | "zip" | "bz2" | "xz" | "zst" => refuse("compressed", "unpack it first"),
        "json" => Json::parse(Blocks::open(path, options)?).map(File::Json),
        _ => Delimited::open(Blocks::open(path, options)?, options).map(File::Text),
    }
}

impl Request {
    pub fn new(columns: Vec<Option<usize>>, values: ValueType) -> Self {
        let reading = match values {
            ValueType::Number => Reading::Numbers,
            ValueType::Binary => Reading::Binary,
            ValueType::Label(_) => Reading::Labels,
        };
        Self { columns, reading }
    }

    pub fn labels(column: usize) -> Self {
        Self { columns: vec![Some(column)], reading: Reading::Labels }
    }
}
