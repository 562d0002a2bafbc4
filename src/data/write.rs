//! A data set as a table or as JSON, in a form that `load` reads back.

use std::io::{self, Write};

use serde_json::{Map, Value};

use super::Options;
use super::names::{Names, Purpose, Sought, fits};
use crate::fault::Fault;
use crate::model::{Axis, Extent, Index, Labels, Model, NodeId, PlateId, ValueType};

pub struct Writer<'a> {
    names: Names<'a>,
    axes: &'a [Axis],
    /// By node: every element, or none if the node is not written.
    arrays: &'a [Vec<f64>],
}

/// One table with a row for each combination of `rows`.
pub struct Layout {
    rows: Vec<Index>,
    columns: Vec<(String, Column)>,
}

enum Column {
    Labels(usize),
    Sequences(usize),
    /// With its position on the last axis, if that is spread over columns.
    Node(NodeId, Option<usize>),
}

impl<'a> Writer<'a> {
    pub fn new(
        model: &'a Model,
        axes: &'a [Axis],
        arrays: &'a [Vec<f64>],
        options: &'a Options,
    ) -> Result<Self, Vec<Fault>> {
        Ok(Self { names: Names::new(model, options, Purpose::Simulate)?, axes, arrays })
    }

    /// None unless the observed nodes share their plates, and the inputs are over those too.
    pub fn layout(&self) -> Option<Layout> {
        let model = self.names.model;
        let row_axes =
            |node: NodeId| &model[node].axes[..model[node].axes.len() - usize::from(self.wide(node).is_some())];
        let rows = row_axes(self.names.nodes().find(|&node| model[node].is_observed())?).to_vec();
        let mut columns = Vec::new();
        for (place, plate) in rows.iter().map(|axis| axis.plate).enumerate() {
            let counts_rows = rows.len() == 1
                && matches!(self.axes[plate.0].labels, Labels::Count(_))
                && self.names.stated_for(plate).is_none();
            match self.names.of_sequences(plate) {
                Some(_) if rows.len() > 1 => return None,
                Some(name) => columns.push((name.to_owned(), Column::Sequences(place))),
                None if counts_rows => {}
                None => columns.push((self.names.of_plate(plate).to_owned(), Column::Labels(place))),
            }
        }
        for node in self.names.nodes() {
            let fits = if model[node].is_observed() {
                row_axes(node) == rows
            } else {
                row_axes(node).iter().all(|axis| rows.contains(axis))
            };
            match (self.wide(node), self.names.of_node(node)) {
                (Some(names), _) if fits => {
                    columns.extend(names.into_iter().zip(0..).map(|(name, at)| (name, Column::Node(node, Some(at)))))
                }
                (None, Sought::Column(name)) if fits => columns.push((name.to_owned(), Column::Node(node, None))),
                _ => return None,
            }
        }
        let repeats = (1..columns.len()).any(|at| columns[..at].iter().any(|(name, _)| *name == columns[at].0));
        (!repeats).then_some(Layout { rows, columns })
    }

    pub fn table(&self, out: impl Write, layout: &Layout, separator: u8) -> io::Result<()> {
        let (model, mut table) = (self.names.model, csv::WriterBuilder::new().delimiter(separator).from_writer(out));
        table.write_record(layout.columns.iter().map(|(name, _)| name))?;
        let size = |axis: &Index| self.axes[axis.plate.0].size();
        for row in 0..layout.rows.iter().map(size).product() {
            let position = |place: usize| {
                row / layout.rows[place + 1..].iter().map(size).product::<usize>() % size(&layout.rows[place])
            };
            let value = |node: NodeId, last: Option<usize>| {
                let along =
                    |axis: &Index| layout.rows.iter().position(|own| own == axis).map(position).or(last).unwrap_or(0);
                self.arrays[node.0][model[node].axes.iter().fold(0, |element, axis| element * size(axis) + along(axis))]
            };
            let is_outcome = |(_, column): &(String, Column)| matches!(*column, Column::Node(node, last) if model[node].is_observed() && !value(node, last).is_nan());
            if layout.rows.len() > 1 && !layout.columns.iter().any(is_outcome) {
                continue;
            }
            let axis = |place: usize| &self.axes[layout.rows[place].plate.0];
            table.write_record(layout.columns.iter().map(|(_, column)| match *column {
                Column::Labels(place) => axis(place).label(position(place)).into_owned(),
                Column::Sequences(place) => sequence_number(axis(place), position(place)).to_string(),
                Column::Node(node, last) => match (value(node, last), model[node].values) {
                    (value, _) if value.is_nan() => "NA".to_owned(),
                    (value, ValueType::Label(plate)) => self.axes[plate.0].label(value as usize - 1).into_owned(),
                    (value, _) => number(value).to_string(),
                },
            }))?;
        }
        table.flush()
    }

    /// A key for each node. Its arrays have no labels, so a label that the model does not list becomes its position.
    pub fn object(&self) -> Map<String, Value> {
        let (model, mut object) = (self.names.model, Map::new());
        for node in self.names.nodes() {
            let cell = |&value: &f64| match model[node].values {
                ValueType::Label(plate)
                    if !value.is_nan() && matches!(model[model[plate].set].extent, Extent::Labels(_)) =>
                {
                    self.axes[plate.0].label(value as usize - 1).into()
                }
                _ => number(value),
            };
            let mut items: Vec<Value> = self.arrays[node.0].iter().map(cell).collect();
            for axis in model[node].axes.iter().rev() {
                items = items.chunks(self.axes[axis.plate.0].size()).map(Value::from).collect();
            }
            object.extend(items.pop().map(|array| (model[node].name.clone(), array)));
        }
        for (plate, axis) in self.axes.iter().enumerate() {
            let numbers = || Value::from_iter((0..axis.size()).map(|position| sequence_number(axis, position)));
            object.extend(self.names.of_sequences(PlateId(plate)).map(|key| (key.to_owned(), numbers())));
        }
        object
    }

    /// The columns that a node's last axis is spread over, if it is.
    fn wide(&self, node: NodeId) -> Option<Vec<String>> {
        let axes = &self.names.model[node].axes;
        let axis = &self.axes[axes.last()?.plate.0];
        let labels = (0..axis.size()).map(|at| axis.label(at).into_owned());
        match self.names.of_node(node) {
            Sought::List(list) if labels.clone().all(|label| list.contains(&label)) => Some(labels.collect()),
            Sought::List(list) => Some(list.to_vec()).filter(|list| list.len() == axis.size()),
            Sought::Pattern(pattern) => Some(
                labels.map(|label| if fits(pattern, &label) { label } else { pattern.replace('*', &label) }).collect(),
            ),
            Sought::Column(_) => self.names.labels_as_columns(node).filter(|_| axes.len() > 1).map(<[String]>::to_vec),
        }
    }
}

/// Whole numbers have no point, and NaN is null.
pub fn number(value: f64) -> Value {
    if value.fract() == 0.0 && value.abs() < 1e15 { (value as i64).into() } else { value.into() }
}

fn sequence_number(axis: &Axis, position: usize) -> usize {
    axis.starts.as_ref().map_or(1, |starts| starts.partition_point(|&start| start as usize <= position))
}
