//! `--data NAME=FILE`: a file that holds nothing but one matrix, vector or number.

use std::rc::Rc;
use std::sync::Arc;

use rustc_hash::FxHashSet;

use super::Request;
use super::delimited::{Delimited, Layout, SEPARATORS, names};
use super::records::{NO_SEPARATOR, Records, filled_width};
use super::scan::scan;
use crate::data::supply::{Contents, IndexColumn, Key, Supply, Values};
use crate::data::{counted, quoted};
use crate::fault::Fault;
use crate::model::{Model, NodeId};

pub fn matrix(text: Delimited, model: &Model, id: NodeId, warnings: &mut Vec<String>) -> Result<Contents, Fault> {
    let node = &model[id];
    let layout = find_layout(&text, node.axes.len())?;
    let named = !layout.header.is_empty();
    let columns: Vec<String> = layout.header.iter().take(layout.least).skip(1).cloned().collect();
    let mut seen = FxHashSet::default();
    if let Some(name) = columns.iter().find(|&name| name.is_empty() || !seen.insert(name)) {
        let which = if name.is_empty() { "no name".into() } else { format!("the name {} twice", quoted(name)) };
        return Err(Fault::new(format!(
            "{}, line {}: the columns of the matrix have {which}",
            text.name(),
            layout.line
        ))
        .help("an empty corner cell marks a matrix with names; write `NA` if the first value is missing"));
    }

    let mut requests = vec![Request::new((usize::from(named)..layout.least).map(Some).collect(), node.values)];
    requests.extend(named.then(|| Request::labels(0)));
    let width = requests[0].columns.len();
    let mut sheet = scan(text, &layout, &requests, warnings)?;
    let down = match sheet.values.split_off(1).pop() {
        Some(Values::Labels(cells)) => Key::Column(Arc::new(IndexColumn { name: "row names".into(), cells })),
        _ => Key::Rows,
    };
    let across = if named { Key::Header(columns.clone()) } else { Key::Places(width) };
    let keys = match (node.axes.len(), sheet.rows, width) {
        (2, _, _) => vec![down, across],
        (1, _, 1) => vec![down],
        (1, 1, _) => vec![across],
        (0, 1, 1) => Vec::new(),
        (plates, rows, _) => {
            let (file, shape) =
                (&sheet.source.name, format!("{} and {}", counted(rows, "row"), counted(width, "column")));
            return Err(Fault::new(format!(
                "{file} has {shape}, but `{}` is over {}",
                node.name,
                counted(plates, "plate")
            ))
            .at(node.span, "has another shape")
            .help("use a table with a column for the variable and for each plate, or JSON"));
        }
    };
    let mut contents = Contents::new(Rc::new(sheet.source), sheet.rows);
    let (source, values) = (contents.source.clone(), sheet.values.remove(0));
    contents.supplies.push(Supply { node: id, source, columns, rows: sheet.rows, keys, values });
    Ok(contents)
}

fn find_layout(text: &Delimited, plates: usize) -> Result<Layout, Fault> {
    let mut cells = Vec::new();
    for separator in text.separators().into_iter().chain([NO_SEPARATOR]) {
        let mut records = Records::new(&text.head, separator);
        let mut first = records.next_filled(&mut cells);
        // Only a row of several values can be told from a title.
        while first.is_some()
            && (cells[0].starts_with("# ") || (plates == 2 && separator != NO_SEPARATOR && is_title(&cells)))
        {
            first = records.next_filled(&mut cells);
        }
        let width = cells.len();
        let Some(first) = first.filter(|_| width > 1 || separator == NO_SEPARATOR) else { continue };
        if cells[0].is_empty() {
            return Ok(Layout::below(names(&cells), separator, &records));
        }
        // Down the lines of a vector, commas are decimal.
        if plates < 2 && separator == b',' && (plates == 0 || records.next_filled(&mut cells).is_some()) {
            continue;
        }
        let (header, start, line) = (Vec::new(), first.start, first.line);
        return Ok(Layout { header, separator, start, line, least: width, most: width, keeps_blanks: true });
    }
    Err(Fault::new(format!("{} has no rows that can be read", text.name())).help("look for a quote that never closes"))
}

/// A phrase alone in its row, which no other separator would split, or the line in which Excel names the separator.
fn is_title(cells: &[&str]) -> bool {
    let is_phrase = cells[0].starts_with(char::is_alphabetic) && cells[0].contains(' ');
    let is_alone = filled_width(cells) == 1 && !cells[0].bytes().any(|byte| SEPARATORS.contains(&byte));
    (is_phrase && is_alone) || cells[0].starts_with("sep=")
}
