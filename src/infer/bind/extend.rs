//! An instance whose plates have grown to hold new rows, and the way from the fitted instance into it.

use std::ops::Range;
use std::sync::Arc;

use super::{Instance, Marks, pinned, row_name};
use crate::compile::Forms;
use crate::data::{Cells, NewRows};
use crate::eval::{Domain, Values};
use crate::fault::{Fault, Result};
use crate::model::{Array, Model, NodeId, Origin, Role};

/// The elements of an observed node in the new rows.
#[derive(Clone)]
pub struct Held {
    pub node: NodeId,
    /// Over all the node's axes.
    pub domain: Domain,
    /// NaN where the new rows have no value.
    pub values: Vec<f64>,
    /// The new row that each belongs to.
    pub rows: Vec<u32>,
}

pub struct Extension<'m> {
    /// Its scope has the fitted unknowns alone, and no domains.
    pub instance: Instance<'m>,
    pub target: Held,
    /// The other observed nodes that the new rows index.
    pub others: Vec<Held>,
    /// The fitted unknowns: a node, some adjacent elements of it, and where they start on the extended plates.
    runs: Vec<(NodeId, Range<usize>, usize)>,
}

impl<'m> Extension<'m> {
    /// The new rows, with the values of every observed node but `target`.
    pub fn new(fitted: &Instance<'m>, new: &NewRows, target: NodeId) -> Result<Self> {
        let model = fitted.model;
        let mut values = Values::new(new.axes.clone(), vec![None; model.nodes.len()]);
        for node in model.node_ids() {
            match fitted.values.array(node) {
                Some(Array::Dense(_)) if fitted.len(node) != values.count(&model[node].axes) => {
                    pinned::densify(model, &mut values, node)?;
                    embed(model, &fitted.values, &mut values, node);
                }
                Some(array) => values.set(node, array.clone()),
                None => {}
            }
        }
        let cells = || model.node_ids().filter_map(|node| Some((node, new.cells[node.0].as_ref()?)));
        for (node, cells) in cells().filter(|&(node, _)| matches!(model[node].role, Role::Data)) {
            add_data(model, &mut values, node, cells)?;
        }

        for &node in model.order.iter().flat_map(|group| &group.nodes) {
            if let (Role::Data, Some(Origin::Expression(term))) = (&model[node].role, &model[node].origin) {
                pinned::compute(model, &mut values, node, term)?;
            }
        }
        let (mut held, mut supplied) = (Vec::new(), Marks::none(model));
        for (node, cells) in cells().filter(|&(node, _)| model[node].is_observed()) {
            let domain = domain_of(model, &values, node, cells);
            let found = match &model[node].origin {
                Some(Origin::Expression(term)) => pinned::derive(model, &values, node, term, &domain)?,
                _ => cells.values.clone(),
            };
            // One vector that spans the rows would let them inform each other.
            let spans_rows = spans_rows(model, &values, node);
            if node != target && !spans_rows && matches!(values.array(node), Some(Array::Dense(_))) {
                let stored = values.get_mut(node);
                for (element, &value) in (0..domain.len()).map(|row| domain.element(row)).zip(&found) {
                    if stored[element].is_nan() && !value.is_nan() {
                        stored[element] = value;
                        supplied.mark(node, stored.len(), element);
                    }
                }
            }
            if node == target || !spans_rows {
                held.push(Held { node, domain, values: found, rows: cells.row.clone() });
            }
        }

        let mut instance = Instance::bound(Forms::new(model), values, supplied)?;
        let mut runs: Vec<(NodeId, Range<usize>, usize)> = Vec::new();
        for node in model.node_ids().filter(|&node| fitted.scope.unknown.any(node)) {
            let (run, len) = (run_length(model, &fitted.values, &instance.values, node), instance.len(node));
            let starts: Vec<usize> = run_starts(model, &fitted.values, &instance.values, node, run).collect();
            for (from, to) in
                fitted.scope.unknown.elements(node).map(|element| (element, starts[element / run] + element % run))
            {
                instance.scope.unknown.mark(node, len, to);
                match runs.last_mut() {
                    Some((last, range, start)) if *last == node && range.end == from && *start + range.len() == to => {
                        range.end += 1
                    }
                    _ => runs.push((node, from..from + 1, to)),
                }
            }
        }
        let place = held.iter().position(|held| held.node == target).expect("the new rows index the target");
        Ok(Self { instance, target: held.remove(place), others: held, runs })
    }

    /// Puts the fitted unknowns into values on the extended plates. A node that has not grown is shared.
    pub fn embed(&self, fitted: &Values, extended: &mut Values) {
        for (node, range, start) in &self.runs {
            let is_whole = [fitted, &*extended].iter().all(|values| values.get(*node).len() == range.len());
            match fitted.array(*node).filter(|_| is_whole) {
                Some(array) => extended.set(*node, array.clone()),
                None => {
                    extended.get_mut(*node)[*start..][..range.len()].copy_from_slice(&fitted.get(*node)[range.clone()])
                }
            }
        }
    }

    pub fn spans_rows(&self, node: NodeId) -> bool {
        spans_rows(self.instance.model, &self.instance.values, node)
    }
}

/// Whether one draw of a node covers both fitted and new positions, as a Gaussian process does.
fn spans_rows(model: &Model, values: &Values, node: NodeId) -> bool {
    model.factors_of(node).flat_map(|id| &model[id].own).any(|own| values.axis(own.plate).fitted < values.size(*own))
}

fn embed(model: &Model, fitted: &Values, extended: &mut Values, node: NodeId) {
    let run = run_length(model, fitted, extended, node);
    let starts = run_starts(model, fitted, extended, node, run);
    let target = extended.get_mut(node);
    for (start, source) in starts.zip(fitted.get(node).chunks_exact(run)) {
        target[start..][..run].copy_from_slice(source);
    }
}

/// How many elements at a time stay together: those from the last axis that grew.
fn run_length(model: &Model, fitted: &Values, extended: &Values, node: NodeId) -> usize {
    let axes = &model[node].axes;
    let grown = axes.iter().rposition(|&axis| fitted.size(axis) != extended.size(axis));
    fitted.count(&axes[grown.unwrap_or(0)..]).max(1)
}

fn run_starts(
    model: &Model,
    fitted: &Values,
    extended: &Values,
    node: NodeId,
    run: usize,
) -> impl Iterator<Item = usize> + use<> {
    let sizes: Vec<(usize, usize)> =
        model[node].axes.iter().rev().map(|&axis| (fitted.size(axis), extended.size(axis))).collect();
    (0..fitted.count(&model[node].axes)).step_by(run).map(move |mut element| {
        let (mut place, mut stride) = (0, 1);
        for &(old, new) in &sizes {
            place += element % old * stride;
            (element, stride) = (element / old, stride * new);
        }
        place
    })
}

fn domain_of(model: &Model, values: &Values, node: NodeId, cells: &Cells) -> Domain {
    match model[node].axes.as_slice() {
        [] => Domain::grid(&[], values).select(&vec![0; cells.values.len()]),
        axes => Domain::list(axes, values, cells.positions.iter().cloned().map(Arc::new).collect()),
    }
}

fn add_data(model: &Model, values: &mut Values, node: NodeId, cells: &Cells) -> Result<()> {
    let domain = domain_of(model, values, node, cells);
    let old = crate::eval::Context::once(model, values).evaluate(&domain, &model.element(node));
    let present = || (0..domain.len()).filter(|&row| !cells.values[row].is_nan());
    if let Some(row) = present().find(|&row| !old[row].is_nan() && old[row] != cells.values[row]) {
        let name = row_name(model, values, node, &domain, row);
        return Err(Fault::new(format!(
            "`{name}` is {} in the new rows, but was {} in the fit",
            cells.values[row], old[row]
        ))
        .help("a label that the fit has seen keeps its data; give the new row a new label"));
    }
    let Some(Array::Sparse { positions, values: stored }) = values.array(node).cloned() else {
        let stored = values.get_mut(node);
        present().for_each(|row| stored[domain.element(row)] = cells.values[row]);
        return Ok(());
    };
    let fitted = Domain::cells(&model[node].axes, values, &positions);
    let mut all: Vec<(&Domain, usize, f64)> =
        stored.iter().enumerate().map(|(row, &value)| (&fitted, row, value)).collect();
    all.extend(present().map(|row| (&domain, row, cells.values[row])));
    all.sort_by_key(|(domain, row, _)| domain.element(*row));
    all.dedup_by_key(|(domain, row, _)| domain.element(*row));
    let column = |axis| Arc::new(all.iter().map(|(domain, row, _)| domain.position(*row, axis) as u32).collect());
    let merged = Arc::new(all.iter().map(|&(.., value)| value).collect());
    values.set(node, Array::Sparse { positions: (0..positions.len()).map(column).collect(), values: merged });
    Ok(())
}
