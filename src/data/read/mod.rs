//! The file formats. A new format of table implements `Table` and takes its extensions in `open`.

mod blocks;
mod bytes;
mod delimited;
mod json;
mod matrix;
mod number;
mod numerals;
mod parquet;
mod records;
mod scan;
mod typed;
mod workbook;

use std::path::Path;

pub use delimited::Delimited;
pub use json::Json;
pub use matrix::matrix;
pub use number::is_missing;
pub use typed::{Column, Typed};

use super::Options;
use super::supply::{Source, Values};
use crate::fault::{EXPECTS_PANIC, Fault};
use crate::model::ValueType;
use blocks::Blocks;

pub enum File {
    Text(Delimited),
    Json(Json),
    Table(Box<dyn Table>),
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
    let extension = |path: &Path| path.extension().unwrap_or_default().to_string_lossy().to_lowercase();
    let (name, is_packed) = (path.display().to_string(), extension(path) == "gz");
    let refuse = |what: &str, help: &str| Err(Fault::new(format!("{name} is {what} that bn cannot read")).help(help));
    let text = |name: String, bytes: bytes::Bytes, is_json: bool, options: &Options| match is_json {
        true => Json::parse(Blocks::new(name, bytes, &Options { separator: None, ..options.clone() })?).map(File::Json),
        false => Delimited::open(Blocks::new(name, bytes, options)?, options).map(File::Text),
    };
    match if is_packed { extension(&path.with_extension("")) } else { extension(path) }.as_str() {
        _ if path == Path::new("-") => {
            let all = bytes::standard_input()?;
            text("standard input".to_owned(), bytes::held(all), all.trim_ascii_start().starts_with(b"{"), options)
        }
        "xlsx" | "xlsm" | "parquet" | "pq" | "tar" if is_packed => refuse("packed in a way", "unpack it first"),
        "xlsx" | "xlsm" => {
            let sheet = workbook::first_sheet(path, options.decimal.unwrap_or('.'))?;
            let options = Options { encoding: None, separator: Some("\t".to_owned()), ..options.clone() };
            text(name, bytes::held(sheet), false, &options)
        }
        "parquet" | "pq" => Ok(File::Table(Box::new(parquet::Parquet::open(path)?))),
        "xls" | "xlsb" | "ods" | "numbers" => refuse("a kind of spreadsheet", "save the sheet as xlsx or CSV"),
        "rds" | "rdata" | "rda" | "feather" | "pkl" | "sav" | "dta" => {
            refuse("in a format", "save the table as CSV or Parquet")
        }
        "zip" | "bz2" | "xz" | "zst" | "7z" => refuse("compressed in a way", "unpack it first, or use gzip"),
        end if is_packed => text(name, bytes::gunzipped(path)?, end == "json", options),
        end => text(name, Box::new(bytes::file(path)?), end == "json", options),
    }
}

/// Runs the reader of a binary format. Those of other crates panic on some damaged files.
fn guarded<T, E: std::fmt::Display>(name: &str, format: &str, read: impl FnOnce() -> Result<T, E>) -> Result<T, Fault> {
    EXPECTS_PANIC.set(true);
    let outcome = std::panic::catch_unwind(std::panic::AssertUnwindSafe(read));
    EXPECTS_PANIC.set(false);
    let outcome =
        outcome.map_or_else(|_| Err("it is damaged".to_owned()), |read| read.map_err(|error| error.to_string()));
    outcome.map_err(|problem| {
        Fault::new(format!("cannot read {name} as {format}: {problem}")).help("save it again, or as CSV")
    })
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
