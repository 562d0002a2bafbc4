//! A hoisted term: an array that is computed once, and again only when a node that it reads has changed.

use std::sync::Arc;

use rayon::prelude::*;

use super::code::{Code, Slot};
use super::{Values, machine, scalar};
use crate::model::{MatrixOp, NodeId, Reduction};
use crate::numeric::cholesky::Cholesky;

/// The operations that make a span of rows worth handing to a thread.
const SPAN_WORK: usize = 1 << 16;
const MAX_SPANS: usize = 64;

#[derive(Clone, Debug)]
pub struct Stage {
    code: Arc<Code>,
    finish: Finish,
    pub watch: Watch,
    array: Arc<Vec<f64>>,
}

/// What becomes of the rows of a stage's code.
#[derive(Clone, Copy, Debug)]
pub enum Finish {
    Keep,
    /// Each run of `extent` rows is reduced to one of `len` values.
    Fold {
        reduction: Reduction,
        extent: usize,
        len: usize,
    },
    /// Each run of `side`² rows is a matrix.
    Matrix {
        op: MatrixOp,
        side: usize,
    },
}

/// Tells whether any of some nodes has changed.
#[derive(Clone, Debug)]
pub struct Watch(Vec<(NodeId, u64)>, bool);

impl Watch {
    pub fn new(nodes: &[NodeId]) -> Self {
        Self(nodes.iter().map(|&node| (node, 0)).collect(), true)
    }

    pub fn reset(&mut self) {
        self.1 = true;
    }

    /// True on the first call, and whenever a node differs from the last call's.
    pub fn changed(&mut self, values: &Values) -> bool {
        let mut changed = std::mem::take(&mut self.1);
        for (node, seen) in &mut self.0 {
            changed |= std::mem::replace(seen, values.version(*node)) != *seen;
        }
        changed
    }
}

impl Stage {
    pub fn new(code: Code, finish: Finish, reads: &[NodeId]) -> Self {
        Self { code: Arc::new(code), finish, watch: Watch::new(reads), array: Arc::default() }
    }

    pub fn array(&self) -> &[f64] {
        &self.array
    }

    pub fn compute(&mut self, earlier: &[Stage], values: &Values) {
        let (code, array) = (&*self.code, Arc::make_mut(&mut self.array));
        if let Finish::Fold { reduction, extent, len } = self.finish {
            array.clear();
            array.resize(len, reduction.identity());
            return machine::run(code, earlier, values, 0..code.domain.len(), &mut |chunk| {
                let (mut row, mut rest) = (chunk.rows.start, chunk.column(0));
                while !rest.is_empty() {
                    let (run, later) = rest.split_at(rest.len().min(extent - row % extent));
                    let op = reduction.operator();
                    let part = run.iter().fold(reduction.identity(), |total, &term| op.apply(total, term));
                    array[row / extent] = op.apply(array[row / extent], part);
                    (row, rest) = (row + run.len(), later);
                }
            });
        }
        array.resize(code.domain.len() * width(code, 0), 0.0);
        fill(code, earlier, values, array);
        if let Finish::Matrix { op, side } = self.finish {
            array.chunks_exact_mut((side * side).max(1)).for_each(|matrix| apply_matrix(op, side, matrix));
        }
    }
}

pub fn width(code: &Code, output: usize) -> usize {
    match code.results[output] {
        Slot::Register(_) => 1,
        Slot::Stored { width, .. } => width,
    }
}

/// The rows in each piece of parallel work. It depends on the code alone, so sums keep their order on any thread count.
pub fn span(code: &Code) -> usize {
    (SPAN_WORK / code.work.max(1)).max(code.domain.len().div_ceil(MAX_SPANS)).max(1).next_multiple_of(code.chunk)
}

/// Writes the first output row by row, inner indices fastest.
pub fn fill(code: &Code, stages: &[Stage], values: &Values, out: &mut [f64]) {
    if let [only] = out
        && let Some(value) = scalar::run(code, stages, values)
    {
        *only = value;
        return;
    }
    let (width, span) = (width(code, 0), span(code));
    let part = |first: usize, out: &mut [f64]| {
        machine::run(code, stages, values, first..first + out.len() / width, &mut |chunk| {
            let out = &mut out[(chunk.rows.start - first) * width..][..chunk.len() * width];
            if width == 1 {
                return out.copy_from_slice(chunk.column(0));
            }
            for place in 0..width {
                out.chunks_exact_mut(width).zip(chunk.inner(0, place)).for_each(|(row, &value)| row[place] = value);
            }
        });
    };
    match out.len() {
        0 => {}
        len if len <= span * width => part(0, out),
        _ => out.par_chunks_mut(span * width).enumerate().for_each(|(piece, out)| part(piece * span, out)),
    }
}

/// Replaces a matrix, held row by row, with a function of it, or with NaN if it has none.
pub fn apply_matrix(op: MatrixOp, side: usize, matrix: &mut [f64]) {
    let entry = |row: usize, column: usize| matrix[row * side + column];
    let symmetric = (0..side).all(|row| {
        (0..row).all(|column| {
            let scale = (entry(row, row) * entry(column, column)).abs().sqrt();
            (entry(row, column) - entry(column, row)).abs() <= 1e-10 * scale
        })
    });
    let mut cholesky = Cholesky::new(side);
    let definite = symmetric && cholesky.factor(matrix).is_ok();
    match op {
        MatrixOp::Cholesky if definite => matrix.copy_from_slice(cholesky.lower().transpose().as_slice()),
        MatrixOp::Cholesky => matrix.fill(f64::NAN),
        MatrixOp::Inverse if definite => cholesky.inverse(matrix),
        // Read by columns this is the transpose, whose inverse is the transpose of the one wanted.
        MatrixOp::Inverse => match nalgebra::DMatrix::from_column_slice(side, side, matrix).lu().try_inverse() {
            Some(inverse) => matrix.copy_from_slice(inverse.as_slice()),
            None => matrix.fill(f64::NAN),
        },
    }
}
