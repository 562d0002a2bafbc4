//! The table of a factor's design rows, held only by a chain that is running, and not at all if a node is that table.

use std::sync::Arc;

use super::super::table::{Piece, Table};
use crate::eval::{Domain, Values};
use crate::infer::site::Site;
use crate::model::{Array, Kind, NodeId, Term};
use crate::numeric::batch::{NARROW_ROW, SHORTEST_ROW, aligned, padded};

/// Rows that are read so often repay a copy that aligns them.
const READS_FOR_A_COPY: usize = 16;

#[derive(Clone)]
pub enum Design {
    Computed(Table),
    Node { node: NodeId, rows: usize, dim: usize, version: u64, cells: Arc<Vec<f64>> },
}

impl Design {
    /// Only rows that are `gathered` can do without padding. It tells how many a sweep reads.
    pub fn new(site: &Site, rows: &Domain, pieces: &[Piece], dim: usize, gathered: Option<usize>) -> Self {
        let stride = if gathered.is_some() { aligned(dim) } else { padded(dim) };
        let repays_copy = |reads: usize| dim > NARROW_ROW && reads >= READS_FOR_A_COPY * rows.len();
        if (stride == dim || gathered.is_some_and(|reads| dim >= SHORTEST_ROW && !repays_copy(reads)))
            && let Some(node) = whole_node(site, rows, pieces, dim)
        {
            return Self::Node { node, rows: rows.len(), dim, version: 0, cells: Arc::default() };
        }
        Self::Computed(Table::new(site, rows, pieces, dim, stride))
    }

    pub fn rows(&self) -> usize {
        match self {
            Self::Computed(table) => table.rows,
            Self::Node { rows, .. } => *rows,
        }
    }

    /// Tells whether anything has changed.
    pub fn update(&mut self, values: &Values) -> bool {
        match self {
            Self::Computed(table) => table.update(values),
            Self::Node { node, version, cells, .. } => {
                if let Some(Array::Dense(current)) = values.array(*node) {
                    *cells = current.clone();
                }
                std::mem::replace(version, values.version(*node)) != *version
            }
        }
    }

    /// Lets go of the node until the next update, so that its own step can write it in place.
    pub fn release(&mut self) {
        if let Self::Node { cells, .. } = self {
            *cells = Arc::default();
        }
    }

    /// The length of a row of the cells.
    pub fn stride(&self) -> usize {
        match self {
            Self::Computed(table) => table.stride,
            Self::Node { dim, .. } => *dim,
        }
    }

    pub fn cells(&self) -> &[f64] {
        match self {
            Self::Computed(table) => &table.cells,
            Self::Node { cells, .. } => cells,
        }
    }
}

/// The dense node whose elements are the rows, in order.
fn whole_node(site: &Site, rows: &Domain, pieces: &[Piece], dim: usize) -> Option<NodeId> {
    let ([Piece { coefficient, coordinate, summed }], values) = (pieces, &site.instance.values) else { return None };
    let Kind::Ref(node, at) = coefficient.kind() else { return None };
    let indices = [rows.indices(), summed].concat();
    let is_whole = rows.is_grid()
        && matches!(values.array(*node), Some(Array::Dense(_)))
        && at.iter().map(Term::as_index).eq(indices.iter().copied().map(Some))
        && site.model[*node].axes.iter().zip(&indices).all(|(&axis, &index)| values.size(axis) == values.size(index));
    let coordinates = || site.instance.context().evaluate(&Domain::grid(summed, values), coordinate);
    let fills_row = || !coordinate.has_any(rows.indices()) && coordinates().into_iter().eq((0..dim).map(|k| k as f64));
    (is_whole && fills_row()).then_some(*node)
}
