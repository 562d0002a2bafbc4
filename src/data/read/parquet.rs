//! Parquet files, of which only the columns in use are read.

use std::fs::File;
use std::path::Path;
use std::sync::Arc;

use chrono::DateTime;
use parquet::basic::{LogicalType, TimeUnit, Type as Physical};
use parquet::file::reader::{FileReader, SerializedFileReader};
use parquet::record::Field;
use parquet::schema::types::{Type, TypePtr};

use super::typed::{Column, Typed};
use super::{Request, Sheet, Table, bytes, guarded};
use crate::data::labels::nfc;
use crate::data::{dates, quoted};
use crate::fault::Fault;
use crate::memory;
use serde_json::Value;

pub struct Parquet {
    name: String,
    header: Vec<String>,
    fields: Vec<TypePtr>,
    /// What pandas says of its frame, or null.
    frame: Value,
    /// The start and the step of each column after the fields: pandas keeps an evenly spaced index as these alone.
    ranges: Vec<[f64; 2]>,
    reader: SerializedFileReader<File>,
}

impl Parquet {
    pub fn open(path: &Path) -> Result<Self, Fault> {
        let (name, file) = (path.display().to_string(), bytes::file(path)?);
        let reader = guarded(&name, "Parquet", || SerializedFileReader::new(file))?;
        let fields = reader.metadata().file_metadata().schema().get_fields().to_vec();
        let mut entries = reader.metadata().file_metadata().key_value_metadata().into_iter().flatten();
        let frame = entries
            .find(|entry| entry.key == "pandas")
            .and_then(|entry| serde_json::from_str(entry.value.as_ref()?).ok());
        let frame: Value = frame.unwrap_or_default();
        let range = |index: &Value| {
            Some((index["name"].as_str()?.to_owned(), [index["start"].as_f64()?, index["step"].as_f64()?]))
        };
        let (indices, ranges): (Vec<String>, _) =
            frame["index_columns"].as_array().into_iter().flatten().filter_map(range).unzip();
        let names = fields.iter().map(|field| field.name()).chain(indices.iter().map(String::as_str));
        Ok(Self {
            name,
            header: names.map(|name| nfc(name.trim()).into_owned()).collect(),
            fields,
            frame,
            ranges,
            reader,
        })
    }

    /// What a column holds, if that has no reading as a number or a label.
    fn obstacle(&self, field: &Type) -> Option<&'static str> {
        let mut described = self.frame["columns"].as_array().into_iter().flatten();
        match described
            .find(|column| column["field_name"] == field.name())
            .and_then(|column| column["numpy_type"].as_str())
        {
            Some(kind) if kind.starts_with("timedelta") => Some("durations"),
            Some(kind) if kind.starts_with("period") => Some("periods"),
            _ => (!field.is_primitive()).then_some("lists or records"),
        }
    }

    fn column(&self, place: usize, rows: usize) -> Result<Column, Fault> {
        if let Some([start, step]) = place.checked_sub(self.fields.len()).map(|range| self.ranges[range]) {
            return Ok(Column::Numbers((0..rows).map(|row| start + step * row as f64).collect()));
        }
        let (field, about) = (&self.fields[place], self.reader.metadata().file_metadata());
        if let Some(what) = self.obstacle(field) {
            return Err(Fault::new(format!("{}: the column {} holds {what}", self.name, quoted(field.name())))
                .help("save it as numbers, dates or text, with one value in each cell"));
        }
        let is_in_nanoseconds = matches!(field.get_basic_info().logical_type_ref(), Some(LogicalType::Timestamp(time)) if time.unit == TimeUnit::NANOS);
        let text = |cell: Field| match cell {
            Field::Null => String::new(),
            Field::Str(text) => text,
            Field::Bytes(bytes) => String::from_utf8_lossy(bytes.data()).into_owned(),
            Field::Float(number) => number.to_string(),
            Field::Long(count) if is_in_nanoseconds => {
                dates::written(DateTime::from_timestamp_nanos(count).naive_utc())
            }
            Field::TimestampMillis(count) if let Some(moment) = DateTime::from_timestamp_millis(count) => {
                dates::written(moment.naive_utc())
            }
            Field::TimestampMicros(count) if let Some(moment) = DateTime::from_timestamp_micros(count) => {
                dates::written(moment.naive_utc())
            }
            other => other.to_string(),
        };
        guarded(&self.name, "Parquet", || {
            let alone = Type::group_type_builder(about.schema().name()).with_fields(vec![field.clone()]).build()?;
            let cells = self
                .reader
                .get_row_iter(Some(alone))?
                .map(|row| row.map(|row| row.into_columns().pop().map_or(Field::Null, |cell| cell.1)));
            // Anything else goes by its text, so that a long identifier keeps its digits and a short float gains none.
            match field.get_physical_type() {
                Physical::DOUBLE => cells
                    .map(|cell| cell.map(|cell| if let Field::Double(x) = cell { x } else { f64::NAN }))
                    .collect::<Result<_, _>>()
                    .map(Column::Numbers),
                _ => cells.map(|cell| cell.map(text)).collect::<Result<_, _>>().map(Column::Texts),
            }
        })
    }
}

impl Table for Parquet {
    fn name(&self) -> &str {
        &self.name
    }

    fn header(&self) -> &[String] {
        &self.header
    }

    fn read(self: Box<Self>, requests: &[Request], warnings: &mut Vec<String>) -> Result<Sheet, Fault> {
        let is_used = |place: usize| requests.iter().any(|request| request.columns.contains(&Some(place)));
        let rows = self
            .reader
            .metadata()
            .row_groups()
            .iter()
            .fold(0_usize, |rows, group| rows.saturating_add(group.num_rows().max(0) as usize));
        let bytes = |place: usize| {
            if self
                .fields
                .get(place)
                .is_none_or(|field| field.is_primitive() && field.get_physical_type() == Physical::DOUBLE)
            {
                16
            } else {
                48
            }
        };
        memory::check(rows, (0..self.header.len()).filter(|&place| is_used(place)).map(bytes).sum(), || {
            format!("the {rows} rows of {}", self.name)
        })?;
        let column = |place: usize| {
            if is_used(place) { self.column(place, rows) } else { Ok(Column::Numbers(Vec::new())) }.map(Arc::new)
        };
        let columns = (0..self.header.len()).map(column).collect::<Result<_, _>>()?;
        Box::new(Typed { name: self.name, header: self.header, columns }).read(requests, warnings)
    }
}
