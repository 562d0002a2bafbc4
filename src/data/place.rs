//! Turns the labels of a supply into positions on sized plates.

use std::sync::Arc;

use super::labels::{Coded, Finder, is_absent};
use super::read::is_missing;
use super::supply::{IndexColumn, Key, Supply, Values};
use super::{Note, counted, quoted, some_of};
use crate::fault::Fault;
use crate::model::{Axis, Extent, Labels, Model, Node, PlateId, ValueType};
use crate::numeric::vector::count_nan;

/// The position of a row whose label is missing.
const NOWHERE: u32 = u32::MAX;

/// A node's values in the order of the file, each with a position on every axis.
pub struct Placed<'a> {
    pub node: &'a Node,
    pub axes: Vec<&'a Axis>,
    pub along: Vec<Along>,
    pub width: usize,
    pub values: Vec<f64>,
    /// With its values taken out.
    pub supply: Supply,
}

/// How positions on one axis follow from rows and columns.
pub enum Along {
    /// The row's number, counted from here.
    Rows(u32),
    /// The position of each distinct label, and the column of labels.
    Labels(Vec<u32>, Arc<IndexColumn>),
    /// The position of each place in a row. One place spans `stride` values.
    Across { positions: Vec<u32>, stride: usize },
}

/// `first_row` gives the position of the first row on a plate that counts them.
pub fn place<'a>(
    model: &'a Model,
    axes: &'a [Axis],
    mut supply: Supply,
    first_row: impl Fn(PlateId) -> usize,
) -> Result<Placed<'a>, Fault> {
    let node = &model[supply.node];
    let values = std::mem::replace(&mut supply.values, Values::Numbers(Vec::new()));
    let target = |plate: PlateId| Target { model, plate, axis: &axes[plate.0], supply: &supply };
    let values = match (values, node.values) {
        (Values::Numbers(positions), ValueType::Label(plate)) => target(plate).check_positions(positions)?,
        (Values::Numbers(numbers), _) => numbers,
        (Values::Labels(coded), ValueType::Label(plate)) => {
            let positions = target(plate).find(&coded, |cell| supply.locate(cell))?;
            let value = |position: u32| if position == NOWHERE { f64::NAN } else { f64::from(position + 1) };
            coded.codes.iter().map(|&code| value(positions[code as usize])).collect()
        }
        (Values::Labels(_), _) => unreachable!("labels are read only for nodes that have them as values"),
    };
    let width = supply.width();
    let mut stride = width;
    let along = supply.keys.iter().zip(&node.axes).map(|(key, axis)| {
        stride /= key.across().unwrap_or(1).max(1);
        target(axis.plate).along(key, first_row(axis.plate), stride)
    });
    let along = along.collect::<Result<_, _>>()?;
    let axes = node.axes.iter().map(|axis| &axes[axis.plate.0]).collect();
    Ok(Placed { node, axes, along, width, values, supply })
}

impl Along {
    #[inline]
    pub fn position(&self, row: usize, column: usize) -> u32 {
        match self {
            Self::Rows(first) => first + row as u32,
            Self::Labels(positions, column) => positions[column.cells.codes[row] as usize],
            Self::Across { positions, stride } => positions[column / stride % positions.len()],
        }
    }
}

impl Placed<'_> {
    pub fn note(&self) -> Note {
        Note {
            name: self.node.name.clone(),
            file: self.supply.source.name.clone(),
            columns: self.supply.columns.clone(),
            rows: self.supply.rows,
            missing: count_nan(&self.values),
        }
    }

    /// A warning if the last column has no values at all, as when every row ends in a separator.
    pub fn empty_column(&self) -> Option<String> {
        let last = self.width.checked_sub(1).filter(|_| self.supply.rows > 1)?;
        self.values[last..].iter().step_by(self.width).all(|value| value.is_nan()).then(|| {
            let which = if last == 0 { "" } else { "the last column of " };
            format!("{}: {which}`{}` has only missing values", self.supply.source.name, self.node.name)
        })
    }

    /// The rows that have all their labels. Another row is a fault if it has a value, or if every row is `needed`.
    pub fn rows(&self, needed: bool) -> Result<impl Iterator<Item = usize> + Clone, Fault> {
        let gaps = self.along.iter().filter_map(|along| match along {
            Along::Labels(positions, column) if positions.contains(&NOWHERE) => Some((along, column)),
            _ => None,
        });
        let gaps: Vec<_> = gaps.collect();
        for (along, column) in &gaps {
            let has_value = |row: usize| self.values[row * self.width..][..self.width].iter().any(|v| !v.is_nan());
            let lost = |&row: &usize| along.position(row, 0) == NOWHERE && (needed || has_value(row));
            if let Some(row) = (0..self.supply.rows).find(lost) {
                let place = self.supply.source.locate(row, &quoted(&column.name));
                let label = &column.cells.labels[column.cells.codes[row] as usize];
                let cause = if label.is_empty() { "is empty".into() } else { format!("`{label}` means missing") };
                let cell = if label.is_empty() { "the cell " } else { "" };
                return Err(Fault::new(format!("{place}: {cell}{cause}, so `{}` has no label there", self.node.name))
                    .help("give every row its label, or remove the row"));
            }
        }
        Ok((0..self.supply.rows).filter(move |&row| gaps.iter().all(|(along, _)| along.position(row, 0) != NOWHERE)))
    }

    /// Refuses two cells that stand for one element, unless they may.
    pub fn check_repeat(&self, first: usize, second: usize) -> Result<(), Fault> {
        let (a, b) = (self.values[first], self.values[second]);
        if may_repeat(self.node, a, b) {
            return Ok(());
        }
        let (row, column) = (first / self.width, first % self.width);
        let labels =
            self.along.iter().zip(&self.axes).map(|(along, axis)| axis.label(along.position(row, column) as usize));
        let element = match &labels.collect::<Vec<_>>()[..] {
            [] => self.node.name.clone(),
            labels => format!("{}[{}]", self.node.name, labels.join(",")),
        };
        let source = &self.supply.source;
        let (here, there) = (source.row(row), source.row(second / self.width));
        let shown = |value: f64| if value.is_nan() { "missing".to_owned() } else { value.to_string() };
        let message = match self.node.values {
            _ if self.node.is_observed() => format!("`{element}` is on both {here} and {there}"),
            ValueType::Label(_) => format!("`{element}` has one label on {here} and another on {there}"),
            _ => format!("`{element}` is {} on {here} but {} on {there}", shown(a), shown(b)),
        };
        Err(Fault::new(format!("{}: {message}", source.name))
            .at(self.node.span, "has one value for each element")
            .help("remove one of the rows or, if both are meant, declare it over a plate that counts the rows"))
    }
}

/// Only an input may list an element twice, and only with the same value.
pub fn may_repeat(node: &Node, a: f64, b: f64) -> bool {
    !node.is_observed() && (a == b || (a.is_nan() && b.is_nan()))
}

/// A plate that a supply refers to.
struct Target<'a> {
    model: &'a Model,
    plate: PlateId,
    axis: &'a Axis,
    supply: &'a Supply,
}

impl Target<'_> {
    fn along(&self, key: &Key, first_row: usize, stride: usize) -> Result<Along, Fault> {
        let positions = match key {
            Key::Rows => {
                self.check_length(self.supply.rows, self.axis.size() - first_row, "row")?;
                return Ok(Along::Rows(first_row as u32));
            }
            Key::Column(column) => {
                let positions =
                    self.find(&column.cells, |row| self.supply.source.locate(row, &quoted(&column.name)))?;
                return Ok(Along::Labels(positions, column.clone()));
            }
            Key::Places(count) => self.in_order(*count)?,
            Key::Wide(names) | Key::Header(names) => {
                let finder = Finder::new(self.axis);
                let found: Vec<Option<u32>> = names.iter().map(|name| finder.find(name)).collect();
                // Columns that the model lists, or that fill a numbered plate, need not bear its labels.
                let ordered = matches!(key, Key::Wide(_)) || matches!(self.axis.labels, Labels::Count(_));
                match found.iter().position(Option::is_none) {
                    None => found.into_iter().flatten().collect(),
                    Some(_) if ordered && found.iter().all(Option::is_none) => self.in_order(names.len())?,
                    Some(at) => return Err(self.unknown(&format!("{}, header", self.supply.source.name), &names[at])),
                }
            }
        };
        Ok(Along::Across { positions, stride })
    }

    /// The position of each distinct label.
    fn find(&self, coded: &Coded, locate: impl Fn(usize) -> String) -> Result<Vec<u32>, Fault> {
        let finder = Finder::new(self.axis);
        let position = |(code, label): (usize, &String)| match finder.find(label) {
            Some(position) => Ok(position),
            None if is_absent(label) || (is_missing(label) && !self.resembles_label(label)) => Ok(NOWHERE),
            None => Err(self.unknown(&locate(coded.first_cell(code)), label)),
        };
        coded.labels.iter().enumerate().map(position).collect()
    }

    /// `None` is a slip for the label `none`, and not a missing value.
    fn resembles_label(&self, text: &str) -> bool {
        matches!(&self.axis.labels, Labels::Text(labels) if labels.iter().any(|label| label.eq_ignore_ascii_case(text)))
    }

    fn in_order(&self, count: usize) -> Result<Vec<u32>, Fault> {
        self.check_length(count, self.axis.fitted, "column")?;
        Ok((0..count as u32).collect())
    }

    fn check_length(&self, found: usize, size: usize, noun: &str) -> Result<(), Fault> {
        if found == size {
            return Ok(());
        }
        let (node, plate) = (&self.model[self.supply.node], &self.model[self.plate]);
        let (file, found) = (&self.supply.source.name, counted(found, noun));
        let fault = Fault::new(format!("{file}: `{}` has {found}, but `{}` has size {size}", node.name, plate.name));
        let fault = fault.at(node.span, format!("over `{}`", plate.name));
        Err(match self.model[plate.set].extent {
            Extent::Data => fault.help(format!("everything over `{}`, and any `--size`, must agree", plate.name)),
            _ => fault.at(self.model[plate.set].span, format!("has size {size}")),
        })
    }

    fn check_positions(&self, positions: Vec<f64>) -> Result<Vec<f64>, Fault> {
        let size = self.axis.size();
        let is_wrong = |&at: &f64| !at.is_nan() && (at.fract() != 0.0 || at < 1.0 || at > size as f64);
        let Some(cell) = positions.iter().position(is_wrong) else { return Ok(positions) };
        let (place, name) = (self.supply.locate(cell), &self.model[self.plate].name);
        Err(Fault::new(format!("{place}: `{}` is not a position on the plate `{name}`", positions[cell]))
            .help(format!("positions run from 1 to {size}; write a label itself as text, in quotes")))
    }

    fn unknown(&self, place: &str, label: &str) -> Fault {
        let plate = &self.model[self.model[self.plate].set];
        let fault = Fault::new(format!("{place}: {} is not a label of `{}`", quoted(label), plate.name));
        let fault = fault.at(plate.span, "this plate");
        match &self.axis.labels {
            Labels::Count(count) if plate.extent == Extent::Data => fault.help(format!(
                "its labels are 1 to {count}, unless each table over it has a column `{}` that names them",
                plate.name
            )),
            Labels::Count(count) => fault.help(format!("its labels are 1 to {count}")),
            Labels::Text(labels) => {
                let fault = fault.help(format!("its labels are {}", some_of(labels.iter())));
                fault.suggest(label, labels.iter().map(String::as_str))
            }
        }
    }
}
