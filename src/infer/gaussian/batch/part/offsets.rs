//! The part of the targets that goes with the table's row, such as an intercept or a bias of the other factor.
//!
//! It is held once for each row and summed straight into the shifts, so that the targets can be the data itself.

use rayon::prelude::*;

use crate::model::{Binary, Kind, Model, Term, Unary};
use crate::numeric::batch::{Observations, padded};
use crate::numeric::simd::vectorize;

/// The multiply-adds that are worth handing to a thread.
const TASK_WORK: usize = 1 << 18;

/// Rows that are read together, so that their trips to memory overlap.
const ROWS: usize = 4;

/// Terms share their parts, so a short model can be a sum of very many.
const MOST_OPENED: usize = 100;

/// A term as the sum of its summands that are `chosen`, and the sum of the rest.
pub fn separate(model: &Model, term: &Term, chosen: &mut impl FnMut(&Term) -> bool) -> [Term; 2] {
    fn visit(model: &Model, term: &Term, chosen: &mut impl FnMut(&Term) -> bool, left: &mut usize) -> [Term; 2] {
        *left = left.saturating_sub(1);
        match term.kind() {
            _ if chosen(term) => [term.clone(), Term::number(0.0)],
            _ if *left == 0 => [Term::number(0.0), term.clone()],
            Kind::Unary(Unary::Neg, a) => visit(model, a, chosen, left).map(|part| -part),
            Kind::Binary(op @ (Binary::Add | Binary::Sub), a, b) => {
                let ([a, rest_a], [b, rest_b]) = (visit(model, a, chosen, left), visit(model, b, chosen, left));
                if *op == Binary::Add { [a + b, rest_a + rest_b] } else { [a - b, rest_a - rest_b] }
            }
            Kind::Ref(..) if let Some(body) = model.unfold(term) => visit(model, &body, chosen, left),
            _ => [Term::number(0.0), term.clone()],
        }
    }
    visit(model, term, chosen, &mut { MOST_OPENED })
}

/// Adds Σ w · offset · x over the observations of each block to its `dim` values in `shifts`.
pub fn add_shifts(part: &Observations, offsets: &[f64], dim: usize, shifts: &mut [f64]) {
    let blocks = part.starts.len() - 1;
    let span = (TASK_WORK * blocks).div_ceil((part.ids.len() * dim).max(1)).max(1);
    let add = |(task, shifts): (usize, &mut [f64])| {
        vectorize(
            #[inline(always)]
            || {
                for (shift, run) in shifts.chunks_exact_mut(dim).zip(part.starts[task * span..].windows(2)) {
                    add_block(part, offsets, run[0] as usize..run[1] as usize, shift);
                }
            },
        );
    };
    if span >= blocks { add((0, shifts)) } else { shifts.par_chunks_mut(span * dim).enumerate().for_each(add) }
}

#[inline(always)]
fn add_block(part: &Observations, offsets: &[f64], run: std::ops::Range<usize>, shift: &mut [f64]) {
    let dim = shift.len();
    for first in run.clone().step_by(ROWS) {
        let (mut weights, mut rows) = ([0.0; ROWS], [&[][..]; ROWS]);
        for (at, (weight, row)) in (first..).zip(weights.iter_mut().zip(&mut rows)) {
            // Past the end, the last row is repeated with no weight.
            let id = part.ids[at.min(run.end - 1)] as usize;
            *row = &part.table[id * padded(dim)..][..dim];
            if at < run.end {
                *weight = part.scale * offsets[id] * part.weights.map_or(1.0, |weights| weights[at]);
            }
        }
        let [a, b, c, d] = rows;
        for ((((total, a), b), c), d) in shift.iter_mut().zip(a).zip(b).zip(c).zip(d) {
            *total += (weights[0] * a + weights[1] * b) + (weights[2] * c + weights[3] * d);
        }
    }
}
