//! The first visible sheet of an xlsx file, written out as text so that it follows the rules of any other table.

use std::io::BufReader;
use std::path::Path;

use calamine::{DataRef, Reader, SheetVisible, Xlsx, XlsxError};

use super::{bytes, guarded};
use crate::data::dates;
use crate::fault::Fault;

/// A line for each row of the sheet, with tabs between the cells and this decimal mark in the numbers.
pub fn first_sheet(path: &Path, decimal: char) -> Result<Vec<u8>, Fault> {
    let (name, file) = (path.display().to_string(), bytes::file(path)?);
    let (most, mut size) = (bytes::most_unpacked(&file), 0);
    let mut cells = guarded(&name, "xlsx", || {
        let (mut book, mut cells) = (Xlsx::new(BufReader::new(file))?, Vec::new());
        let first = book.sheets_metadata().iter().find(|sheet| sheet.visible == SheetVisible::Visible);
        let (first, mut blanks) =
            (first.map(|sheet| sheet.name.clone()).unwrap_or_default(), rustc_hash::FxHashSet::default());
        let mut reader = book.worksheet_cells_reader(&first)?;
        while let Some(cell) = reader.next_cell()?.filter(|_| size <= most) {
            let text = written(cell.get_value(), decimal);
            size += text.len() as u64 + 8;
            cells.extend((!text.is_empty()).then_some((cell.get_position(), text)));
            blanks.extend(matches!(cell.get_value(), DataRef::Empty).then_some(cell.get_position()));
        }
        drop(reader);
        // A formula that no spreadsheet has worked out yet is no missing value, so it stands as its text.
        let mut reader = book.worksheet_cells_reader(&first)?;
        while !blanks.is_empty()
            && let Some(cell) = reader.next_formula()?
        {
            if blanks.remove(&cell.get_position()) && !cell.get_value().is_empty() {
                cells.push((cell.get_position(), written(&DataRef::String(format!("={}", cell.get_value())), decimal)));
            }
        }
        Ok::<_, XlsxError>(cells)
    })?;
    cells.sort_by_key(|cell| cell.0);
    let columns = || cells.iter().map(|cell| cell.0.1);
    let (Some(left), Some(right)) = (columns().min(), columns().max()) else {
        return Err(Fault::new(format!("the first sheet of {name} is empty")));
    };
    let rows = || cells.chunk_by(|a, b| a.0.0 == b.0.0);
    if size + rows().count() as u64 * u64::from(right - left) + cells.last().map_or(0, |last| u64::from(last.0.0))
        > most
    {
        return Err(Fault::new(format!("cannot read {name}: {}", bytes::too_packed(most))));
    }
    let (mut text, mut line) = (Vec::new(), 0);
    for row in rows() {
        let mut column = left;
        text.extend(std::iter::repeat_n(b'\n', (row[0].0.0 - line) as usize));
        for ((_, place), cell) in row {
            text.extend(std::iter::repeat_n(b'\t', (place - column) as usize).chain(cell.bytes()));
            column = *place;
        }
        text.extend(std::iter::repeat_n(b'\t', (right - column) as usize));
        line = row[0].0.0;
    }
    Ok(text)
}

fn written(cell: &DataRef, decimal: char) -> String {
    let quoted = |text: &str| match text.replace(|c: char| c.is_control(), " ") {
        text if text.contains(['"', ',', ';']) => format!("\"{}\"", text.replace('"', "\"\"")),
        text => text.trim().to_owned(),
    };
    // A spreadsheet shows 15 digits, and that is what its user takes a label to be.
    let number = |value: f64| {
        let shown =
            format!("{value:.14e}").parse().ok().filter(|short: &f64| short.to_string().len() < 13).unwrap_or(value);
        quoted(&shown.to_string().replace('.', &decimal.to_string()))
    };
    match cell {
        DataRef::Empty => String::new(),
        DataRef::Int(value) => value.to_string(),
        DataRef::Float(value) => number(*value),
        DataRef::Bool(value) => value.to_string().to_uppercase(),
        DataRef::String(text) | DataRef::DateTimeIso(text) | DataRef::DurationIso(text) => quoted(text),
        DataRef::SharedString(text) => quoted(text),
        DataRef::DateTime(time) => {
            time.as_datetime().filter(|_| !time.is_duration()).map_or_else(|| number(time.as_f64()), dates::written)
        }
        DataRef::Error(error) => error.to_string(),
    }
}
