//! Files to columns, and columns to sized plates and arrays. `docs/data.md` gives the rules.
//!
//! Each file is searched for the model's names (`names`, `table`) and read (`read`) into one `Supply` a node, whatever
//! its format. The supplies together size the plates (`plates`), and each is then laid out over them (`arrays`).

mod arrays;
mod dates;
mod grid;
mod labels;
mod names;
mod new_rows;
mod order;
mod place;
mod plates;
mod read;
mod search;
mod supply;
mod table;
#[cfg(test)]
mod tests;
mod write;

use std::fmt;
use std::path::PathBuf;

pub use dates::DateOrder;
pub use grid::Grid;
pub use new_rows::{Cells, NewRows, NewSource, load_new};
pub use read::{Column, Typed};
pub use write::{Writer, number};

use crate::fault::Fault;
use crate::model::{Array, Axis, Model};
use names::{Names, Purpose};

/// `--data [NAME=]FILE`.
#[derive(Clone, Debug)]
pub struct Input {
    pub name: Option<String>,
    pub path: PathBuf,
}

#[derive(Clone, Debug, Default)]
pub struct Options {
    /// `--column NAME=COLUMN`.
    pub columns: Vec<(String, String)>,
    /// `--size PLATE=N`.
    pub sizes: Vec<(String, usize)>,
    pub encoding: Option<String>,
    /// The decimal mark. The other of `.` and `,` then marks thousands.
    pub decimal: Option<char>,
    /// What stands between cells. A space is any run of spaces.
    pub separator: Option<String>,
    /// The names of the columns, for files that have no header.
    pub header: Option<Vec<String>>,
    pub dates: Option<DateOrder>,
}

#[derive(Clone, Debug)]
pub struct Dataset {
    /// By plate, aliases included.
    pub axes: Vec<Axis>,
    /// By node: the values of each `data` or `observe` node that a file supplies.
    pub arrays: Vec<Option<Array>>,
    pub notes: Vec<Note>,
    pub warnings: Vec<String>,
}

/// Which columns fed a name.
#[derive(Clone, Debug, PartialEq)]
pub struct Note {
    pub name: String,
    pub file: String,
    /// Empty for a bare matrix.
    pub columns: Vec<String>,
    pub rows: usize,
    /// How many cells had no value.
    pub missing: usize,
}

/// Sizes every plate of the model, and finds the values of its `data` and `observe` nodes.
pub fn load(model: &Model, inputs: &[Input], options: &Options) -> Result<Dataset, Vec<Fault>> {
    gather(&Names::new(model, options, Purpose::Fit)?, inputs, &[], options)
}

/// The same from tables in memory.
pub fn load_tables(model: &Model, tables: Vec<Typed>) -> Result<Dataset, Vec<Fault>> {
    let (options, mut warnings) = (Options::default(), Vec::new());
    let files = search::read_tables(&Names::new(model, &options, Purpose::Fit)?, tables, &mut warnings)?;
    lay_out(model, files, &vec![None; model.plates.len()], &options, warnings)
}

/// The same for a simulation, where observed nodes may be absent and grids may stand in for inputs.
pub fn load_design(model: &Model, inputs: &[Input], grids: &[Grid], options: &Options) -> Result<Dataset, Vec<Fault>> {
    gather(&Names::new(model, options, Purpose::Simulate)?, inputs, grids, options)
}

/// The same for a graph, which needs only the sizes.
pub fn load_sizes(model: &Model, inputs: &[Input], options: &Options) -> Result<Dataset, Vec<Fault>> {
    gather(&Names::new(model, options, Purpose::Sizes)?, inputs, &[], options)
}

/// The numbers in a table with the columns `variable` and `value`, read as any other table is.
pub fn named_values(path: &std::path::Path) -> Result<Vec<(String, f64)>, Fault> {
    let text = "plate row\nplate name\nplate text\ndata name_of[row]: name from \"variable\"\ndata text_of[row]: text from \"value\"";
    let first = |mut faults: Vec<Fault>| Fault { labels: Vec::new(), ..faults.remove(0) };
    let model = crate::model::check(text, &Default::default()).map_err(first)?;
    let Dataset { axes, arrays, .. } =
        load(&model, &[Input { name: None, path: path.to_owned() }], &Options::default()).map_err(first)?;
    let [Some(Array::Dense(names)), Some(Array::Dense(values))] = &arrays[..] else { return Ok(Vec::new()) };
    let label = |plate: usize, position: f64| Some(axes[plate].label((position as usize).checked_sub(1)?));
    let pair = |(&name, &value)| Some((label(1, name)?.into_owned(), label(2, value)?.parse().ok()?));
    Ok(names.iter().zip(values.iter()).filter_map(pair).collect())
}

fn gather(names: &Names, inputs: &[Input], grids: &[Grid], options: &Options) -> Result<Dataset, Vec<Fault>> {
    let (model, mut warnings) = (names.model, Vec::new());
    let sizes = plates::stated_sizes(model, options)?;
    let files = search::read_inputs(names, inputs, grids, options, &mut warnings)?;
    lay_out(model, files, &sizes, options, warnings)
}

fn lay_out(
    model: &Model,
    files: Vec<supply::Contents>,
    sizes: &[Option<usize>],
    options: &Options,
    warnings: Vec<String>,
) -> Result<Dataset, Vec<Fault>> {
    let axes = plates::size(model, &files, sizes, options.dates)?;
    let mut dataset = Dataset { axes, arrays: vec![None; model.nodes.len()], notes: Vec::new(), warnings };
    let supplies = files.into_iter().flat_map(|file| file.supplies);
    all(supplies.map(|supply| {
        let node = supply.node;
        let placed = place::place(model, &dataset.axes, supply, |_| 0)?;
        dataset.notes.push(placed.note());
        dataset.warnings.extend(placed.empty_column());
        dataset.arrays[node.0] = Some(arrays::build(placed)?);
        Ok(())
    }))?;
    Ok(dataset)
}

/// Every value, or else every distinct fault.
fn all<T>(results: impl IntoIterator<Item = Result<T, Fault>>) -> Result<Vec<T>, Vec<Fault>> {
    let (mut values, mut faults) = (Vec::new(), Vec::new());
    for result in results {
        match result {
            Ok(value) => values.push(value),
            Err(fault) if faults.contains(&fault) => {}
            Err(fault) => faults.push(fault),
        }
    }
    if faults.is_empty() { Ok(values) } else { Err(faults) }
}

/// Text from a file in backticks, on one short line.
fn quoted(text: &str) -> String {
    const SHOWN: usize = 60;
    let shown: String = text.chars().take(SHOWN).map(|c| if c.is_control() { ' ' } else { c }).collect();
    format!("`{shown}{}`", if text.chars().nth(SHOWN).is_some() { "…" } else { "" })
}

/// The first few of some names, quoted, as a sentence would list them.
fn some_of<S: AsRef<str>>(names: impl IntoIterator<Item = S>) -> String {
    const SHOWN: usize = 12;
    let mut names = names.into_iter();
    let mut words: Vec<String> = names.by_ref().take(SHOWN).map(|name| quoted(name.as_ref())).collect();
    match names.count() {
        0 => {}
        rest => words.push(format!("{rest} more")),
    }
    crate::fault::listed(words)
}

/// "1 row", "2 rows".
fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

impl fmt::Display for Note {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: ", self.name)?;
        match &self.columns[..] {
            [] => {}
            [first, _, _, _, .., last] => write!(f, "{} columns, `{first}` to `{last}`, of ", self.columns.len())?,
            columns => write!(f, "{} of ", some_of(columns))?,
        }
        write!(f, "{}, {}", self.file, counted(self.rows, "row"))?;
        if self.missing > 0 {
            write!(f, ", {} missing", self.missing)?;
        }
        Ok(())
    }
}
