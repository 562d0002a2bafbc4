//! The distinct design rows of a factor, laid out for the batched kernel to gather.

use std::sync::Arc;

use rayon::prelude::*;

use crate::eval::{Domain, Evaluator, Values};
use crate::infer::site::Site;
use crate::model::{Index, Term};
use crate::numeric::batch;
use crate::numeric::vector::copy_rows;

/// The rows that one task copies.
const SPAN: usize = 1024;

/// `Σ over summed of coefficient · block[coordinate]`, where the coordinate counts from 0.
#[derive(Clone)]
pub struct Piece {
    pub coefficient: Term,
    pub coordinate: Term,
    pub summed: Vec<Index>,
}

#[derive(Clone)]
pub struct Table {
    pub rows: usize,
    /// They are made by the first update.
    pub cells: batch::Table,
    pub stride: usize,
    pieces: Vec<(Evaluator, Placement)>,
}

#[derive(Clone)]
enum Placement {
    /// The same adjacent coordinates in every row, which no other piece uses.
    Run { first: usize, len: usize },
    /// The cell that each coefficient adds to.
    Scattered(Arc<Vec<usize>>),
}

impl Table {
    pub fn new(site: &Site, rows: &Domain, pieces: &[Piece], dim: usize, stride: usize) -> Self {
        let values = &site.instance.values;
        let coordinates = |piece: &Piece, rows: &Domain| {
            site.instance.context().evaluate(&rows.across(&piece.summed, values), &piece.coordinate)
        };
        let mut used = vec![false; dim];
        let mut run_of = |piece: &Piece| {
            let found =
                (!piece.coordinate.has_any(rows.indices())).then(|| coordinates(piece, &Domain::grid(&[], values)))?;
            let (first, len) = (*found.first()? as usize, found.len());
            let is_free = used.get_mut(first..first + len)?.iter_mut().all(|used| !std::mem::replace(used, true));
            (is_free && found.iter().zip(first..).all(|(&found, wanted)| found == wanted as f64))
                .then_some(Placement::Run { first, len })
        };
        let scattered = |piece: &Piece| {
            let width = values.count(&piece.summed);
            // A coordinate outside the block lies under a guard that fails, so its coefficient is zero.
            let cell = |(at, coordinate): (usize, f64)| at / width * stride + (coordinate as usize).min(dim - 1);
            Placement::Scattered(Arc::new(coordinates(piece, rows).into_iter().enumerate().map(cell).collect()))
        };
        let runs: Option<Vec<Placement>> = pieces.iter().map(&mut run_of).collect();
        let placements = runs.unwrap_or_else(|| pieces.iter().map(scattered).collect());
        let evaluators = pieces
            .iter()
            .map(|piece| site.context().array(&rows.across(&piece.summed, values), piece.coefficient.clone()));
        Self { rows: rows.len(), cells: batch::Table::default(), stride, pieces: evaluators.zip(placements).collect() }
    }

    /// Tells whether anything has changed.
    pub fn update(&mut self, values: &Values) -> bool {
        if self.cells.is_empty() {
            self.cells = batch::Table::zeros(self.rows * self.stride);
        }
        let mut changed = false;
        for (evaluator, placement) in &mut self.pieces {
            match *placement {
                Placement::Run { first, len } => {
                    changed |= evaluator.visit_if_changed(values, |coefficients| {
                        let spans =
                            self.cells.par_chunks_mut(SPAN * self.stride).zip(coefficients.par_chunks(SPAN * len));
                        spans.for_each(|(rows, runs)| copy_rows(runs, len, &mut rows[first..], self.stride));
                    });
                }
                Placement::Scattered(_) => changed |= evaluator.update(values),
            }
        }
        if changed && matches!(self.pieces[0].1, Placement::Scattered(_)) {
            self.cells.fill(0.0);
            for (evaluator, placement) in &self.pieces {
                let Placement::Scattered(cells) = placement else { continue };
                cells.iter().zip(evaluator.cached()).for_each(|(&cell, coefficient)| self.cells[cell] += coefficient);
            }
        }
        changed
    }
}
