//! One block's section through a sum of squares that has other unknowns too. It costs nothing per row.

use std::ops::Range;
use std::sync::Arc;

use super::columns::{Columns, NO_COLUMN};
use super::quadratic::Quadratic;
use super::squares::Reader;
use crate::eval::Values;
use crate::model::NodeId;

#[derive(Clone)]
pub struct Section {
    /// Over the block's columns. Its constant is kept only if that was asked for.
    pub quadratic: Quadratic,
    /// Of the terms that cancelled to give the constant.
    pub size: f64,
    reader: Reader,
    parts: Arc<Parts>,
    /// The other nodes, and the multipliers, as they were last seen.
    versions: Vec<(NodeId, u64)>,
    multipliers: Vec<f64>,
    /// By column of the block: its multiplier, and its shift before that.
    stretch: Vec<f64>,
    shift: Vec<f64>,
}

/// The entries of the whole, by how many of their two columns are the block's.
struct Parts {
    /// By column of the whole: that of the block.
    own: Vec<u32>,
    within: Vec<f64>,
    /// In compressed rows, with a row for each column of the block.
    starts: Vec<u32>,
    others: Vec<u32>,
    across: Vec<f64>,
    /// Absent if the constant is not wanted.
    outside: Option<Quadratic>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Change {
    Nothing,
    Shift,
    Matrix,
}

impl Section {
    pub fn new(reader: Reader, block: &Columns, keeps_constant: bool) -> Self {
        let (whole, columns) = (&reader.squares.quadratic, &reader.squares.columns);
        let (mut own, mut versions) = (vec![NO_COLUMN; columns.len()], Vec::new());
        for node in columns.nodes() {
            match block.has(node) {
                true => own[columns.range(node)].iter_mut().zip(block.range(node)).for_each(|(to, at)| *to = at as u32),
                false => versions.push((node, 0)),
            }
        }
        let (mut quadratic, mut starts) = (Quadratic::new(block.len()), vec![0; block.len() + 1]);
        let mut outside = keeps_constant.then(|| Quadratic::new(0));
        let entries = || whole.entries.iter().zip(&whole.values).map(|(&(i, j), &value)| (i, j, value));
        let crossing = |(i, j, value): (u32, u32, f64)| match (own[i as usize], own[j as usize]) {
            (NO_COLUMN, NO_COLUMN) => None,
            (row, NO_COLUMN) => Some((row as usize, j, value)),
            (NO_COLUMN, row) => Some((row as usize, i, value)),
            _ => None,
        };
        for (i, j, value) in entries() {
            let (part, entry) = match (own[i as usize], own[j as usize]) {
                (NO_COLUMN, NO_COLUMN) => (outside.as_mut(), (i, j)),
                (NO_COLUMN, _) | (_, NO_COLUMN) => continue,
                entry => (Some(&mut quadratic), entry),
            };
            if let Some(part) = part {
                part.entries.push(entry);
                part.values.push(value);
            }
        }
        if let Some(outside) = &mut outside {
            (outside.shift, outside.constant) = (whole.shift.clone(), whole.constant);
        }
        entries().filter_map(crossing).for_each(|(row, ..)| starts[row + 1] += 1);
        (0..block.len()).for_each(|row| starts[row + 1] += starts[row]);
        let (mut next, count) = (starts.clone(), starts[block.len()] as usize);
        let (mut others, mut across) = (vec![0; count], vec![0.0; count]);
        for (row, other, value) in entries().filter_map(crossing) {
            (others[next[row] as usize], across[next[row] as usize]) = (other, value);
            next[row] += 1;
        }
        Self {
            parts: Arc::new(Parts { own, within: quadratic.values.clone(), starts, others, across, outside }),
            quadratic,
            size: 0.0,
            multipliers: vec![f64::NAN; reader.multipliers.len()],
            reader,
            versions,
            stretch: vec![1.0; block.len()],
            shift: Vec::new(),
        }
    }

    pub fn count(&self) -> f64 {
        self.reader.squares.count
    }

    pub fn update(&mut self, values: &Values) -> Change {
        let (mut has_moved, mut has_stretched) = (self.shift.is_empty(), false);
        for (node, seen) in &mut self.versions {
            has_moved |= std::mem::replace(seen, values.version(*node)) != *seen;
        }
        for ((columns, multiplier), seen) in self.reader.multipliers.iter_mut().zip(&mut self.multipliers) {
            if std::mem::replace(seen, multiplier.scalar(values)) == *seen || Range::is_empty(columns) {
                continue;
            }
            match self.parts.own[columns.start] {
                NO_COLUMN => has_moved = true,
                first => {
                    self.stretch[first as usize..][..columns.len()].fill(*seen);
                    has_stretched = true;
                }
            }
        }
        if has_moved {
            self.condition(values);
        }
        let Self { quadratic: Quadratic { entries, values, shift, .. }, stretch, parts, .. } = self;
        if has_stretched {
            for ((value, within), &(i, j)) in values.iter_mut().zip(&parts.within).zip(&*entries) {
                *value = within * stretch[i as usize] * stretch[j as usize];
            }
        } else if !has_moved {
            return Change::Nothing;
        }
        shift.iter_mut().zip(&self.shift).zip(&*stretch).for_each(|((to, from), stretch)| *to = from * stretch);
        if has_stretched { Change::Matrix } else { Change::Shift }
    }

    /// Moves the other unknowns into the shift and the constant.
    fn condition(&mut self, values: &Values) {
        self.reader.gather(values);
        let (Parts { own, starts, others, across, outside, .. }, Reader { squares, x, .. }) =
            (&*self.parts, &mut self.reader);
        self.shift.clear();
        self.shift.extend(starts.windows(2).map(|run| {
            let run = run[0] as usize..run[1] as usize;
            -gathered_dot(&across[run.clone()], &others[run], x)
        }));
        for ((&own, x), shift) in own.iter().zip(&mut *x).zip(&squares.quadratic.shift) {
            if own != NO_COLUMN {
                self.shift[own as usize] += shift;
                *x = 0.0;
            }
        }
        if let Some(outside) = outside {
            (self.quadratic.constant, self.size) = outside.at(x);
        }
    }
}

/// `Σ weights[k] · x[places[k]]`, in four running totals.
#[inline]
fn gathered_dot(weights: &[f64], places: &[u32], x: &[f64]) -> f64 {
    let ((weights, last_weights), (places, last_places)) = (weights.as_chunks::<4>(), places.as_chunks::<4>());
    let mut totals = [0.0; 4];
    for (weights, places) in weights.iter().zip(places) {
        totals = std::array::from_fn(|k| totals[k] + weights[k] * x[places[k] as usize]);
    }
    let rest: f64 = last_weights.iter().zip(last_places).map(|(weight, &place)| weight * x[place as usize]).sum();
    (totals[0] + totals[1]) + (totals[2] + totals[3]) + rest
}
