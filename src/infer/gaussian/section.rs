//! One block's section through a sum of squares that has other unknowns too. It costs nothing per row.

use std::ops::Range;
use std::sync::Arc;

use super::columns::{Columns, NO_COLUMN};
use super::origin::Origin;
use super::polynomial::Polynomial;
use super::quadratic::Quadratic;
use super::squares::{Reader, Squares};
use crate::eval::Values;
use crate::fault::Result;
use crate::model::{Model, NodeId};
use crate::numeric::compressed::Compressed;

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
    /// By span: its multiplier.
    stretch: Vec<f64>,
    /// By column of the block, before the multipliers.
    shift: Vec<f64>,
}

/// The entries of the whole, by how many of their two columns are the block's.
struct Parts {
    spans: Vec<Span>,
    within: Vec<f64>,
    /// How many of those in turn lie between two spans.
    segments: Vec<(usize, [usize; 2])>,
    /// With a row for each column of the block.
    across: Compressed,
    /// Absent if the constant is not wanted.
    outside: Option<Polynomial>,
}

/// The columns of one of the block's nodes.
struct Span {
    in_whole: Range<usize>,
    in_block: Range<usize>,
}

/// In order of the work that it calls for.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Change {
    Nothing,
    Shift,
    Matrix,
}

impl Section {
    pub fn new(reader: Reader, block: &Columns, keeps_constant: bool) -> Self {
        let (whole, columns) = (&reader.squares.quadratic, &reader.squares.columns);
        let (inside, others): (Vec<NodeId>, Vec<NodeId>) =
            columns.nodes().into_iter().partition(|&node| block.has(node));
        let span = |&node: &NodeId| Span { in_whole: columns.range(node), in_block: block.range(node) };
        let spans: Vec<Span> = inside.iter().map(span).collect();
        let (mut own, mut span_of) = (vec![NO_COLUMN; columns.len()], vec![0; block.len()]);
        for (place, Span { in_whole, in_block }) in spans.iter().enumerate() {
            own[in_whole.clone()].iter_mut().zip(in_block.clone()).for_each(|(to, at)| *to = at as u32);
            span_of[in_block.clone()].fill(place);
        }
        let is_own = |column: u32| own[column as usize] != NO_COLUMN;
        let mut quadratic = Quadratic::new(block.len());
        for (i, j, value) in whole.terms().filter(|&(i, j, _)| is_own(i) && is_own(j)) {
            quadratic.entries.push((own[i as usize], own[j as usize]));
            quadratic.values.push(value);
        }
        let between = |&(i, j): &(u32, u32)| [i, j].map(|column| span_of[column as usize]);
        let segments = quadratic.entries.chunk_by(|a, b| between(a) == between(b));
        let segments = segments.map(|entries| (entries.len(), between(&entries[0]))).collect();
        let crossing = whole.terms().filter(|&(i, j, _)| is_own(i) != is_own(j));
        let crossing = crossing.map(|(i, j, value)| match is_own(i) {
            true => (own[i as usize], j, value),
            false => (own[j as usize], i, value),
        });
        let outside = keeps_constant.then(|| {
            let terms = whole.terms().filter(|&(i, j, _)| !is_own(i) && !is_own(j));
            Polynomial::new(columns.len(), terms)
        });
        let (within, across) = (quadratic.values.clone(), Compressed::new(block.len(), crossing));
        Self {
            stretch: vec![1.0; spans.len()],
            parts: Arc::new(Parts { spans, within, segments, across, outside }),
            quadratic,
            size: 0.0,
            multipliers: vec![f64::NAN; reader.multipliers.len()],
            reader,
            versions: others.into_iter().map(|node| (node, 0)).collect(),
            shift: Vec::new(),
        }
    }

    pub fn squares(&self) -> &Arc<Squares> {
        &self.reader.squares
    }

    /// Takes the sums about this point of the block, and the present values of the other nodes.
    pub fn recentre(&mut self, model: &Model, values: &Values, point: &[f64]) -> Result<()> {
        self.reader.origin = None;
        self.reader.gather(values);
        let mut whole = self.reader.x.clone();
        for Span { in_whole, in_block } in &self.parts.spans {
            whole[in_whole.clone()].copy_from_slice(&point[in_block.clone()]);
        }
        self.reader.origin = Some(Origin::new(model, values, self.squares().residuals.clone(), whole)?);
        self.shift.clear();
        Ok(())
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
            match self.parts.spans.iter().position(|span| span.in_whole == *columns) {
                None => has_moved = true,
                Some(span) => (self.stretch[span], has_stretched) = (*seen, true),
            }
        }
        if has_moved {
            self.condition(values);
        }
        let Self { quadratic: Quadratic { values, shift, .. }, stretch, parts, .. } = self;
        if has_stretched {
            let mut first = 0;
            for &(len, [a, b]) in &parts.segments {
                multiply(stretch[a] * stretch[b], &parts.within[first..][..len], &mut values[first..]);
                first += len;
            }
        } else if !has_moved {
            return Change::Nothing;
        }
        for (Span { in_block, .. }, &stretch) in parts.spans.iter().zip(&*stretch) {
            multiply(stretch, &self.shift[in_block.clone()], &mut shift[in_block.clone()]);
        }
        if has_stretched { Change::Matrix } else { Change::Shift }
    }

    /// Moves the other unknowns into the shift and the constant.
    fn condition(&mut self, values: &Values) {
        self.reader.gather(values);
        let (Parts { spans, across, outside, .. }, Reader { squares, origin, x, .. }) =
            (&*self.parts, &mut self.reader);
        let (shift, constant) = squares.about(origin.as_ref());
        self.shift.resize(self.quadratic.shift.len(), 0.0);
        for Span { in_whole, in_block } in spans {
            self.shift[in_block.clone()].copy_from_slice(&shift[in_whole.clone()]);
            x[in_whole.clone()].fill(0.0);
        }
        across.times(x, |row, part| self.shift[row] -= part);
        if let Some(outside) = outside {
            (self.quadratic.constant, self.size) = outside.at(x, (shift, constant));
        }
    }
}

fn multiply(multiple: f64, from: &[f64], to: &mut [f64]) {
    to.iter_mut().zip(from).for_each(|(to, from)| *to = multiple * from);
}
