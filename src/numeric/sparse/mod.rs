//! The Cholesky factorisation of a sparse positive-definite matrix, analysed once and refactored often.
//!
//! After reordering, the columns fall into a sparse *head* and a *tail* that fills in enough to be treated as
//! dense. The head is kept as LDLᵀ with a unit diagonal, which takes square roots and divisions out of the chain
//! of dependences along a band. The tail is an ordinary dense factor of what the head leaves.

mod givens;
mod inverse;
mod ordering;
mod pattern;
#[cfg(test)]
mod tests;

use std::collections::BTreeMap;
use std::sync::Arc;

pub use givens::SparseQr;
pub use inverse::SelectedInverse;
use pattern::Pattern;

use super::cholesky::{NotPositive, check_pivot, factor_in_place, log_product};
use super::product::Block;
use super::random::{fill_normal, stream};
use super::triangular::Operation;
use super::vector::axpy;

/// Shorter runs are not worth a call to the vector kernel.
const LONG_RUN: usize = 12;

#[derive(Clone)]
pub struct SparseCholesky {
    pattern: Arc<Pattern>,
    /// Laid out as `Pattern::split` describes.
    values: Vec<f64>,
    /// The matrix's own diagonal, in elimination order.
    diagonal: Vec<f64>,
    work: Vec<f64>,
}

/// The factor would have this many entries, counting its diagonal.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct TooMuchFill {
    pub entries: usize,
}

impl SparseCholesky {
    /// Orders the columns and lays out the factor. `entries` lists one triangle, in any order and either
    /// orientation; repeats add.
    pub fn analyse(n: usize, entries: &[(u32, u32)], max_fill: usize) -> Result<Self, TooMuchFill> {
        let pattern = Arc::new(Pattern::new(n, entries, max_fill)?);
        Ok(Self { values: vec![0.0; pattern.storage()], diagonal: vec![0.0; n], work: vec![0.0; n], pattern })
    }

    /// Factors the matrix that has one of `values` at each analysed entry.
    pub fn factor(&mut self, values: &[f64]) -> Result<(), NotPositive> {
        let pattern = &*self.pattern;
        assert_eq!(values.len(), pattern.slots.len());
        self.values.fill(0.0);
        for (&slot, value) in pattern.slots.iter().zip(values) {
            self.values[slot as usize] += value;
        }
        let [pivots, below, tail] = pattern.split_mut(&mut self.values);
        let (head_diagonal, tail_diagonal) = self.diagonal.split_at_mut(pattern.head);
        head_diagonal.copy_from_slice(pivots);
        tail_diagonal.iter_mut().zip(tail.iter().step_by(pattern.tail + 1)).for_each(|(to, from)| *to = *from);

        let failure = |j: usize| NotPositive { pivot: pattern.order[j] as usize };
        factor_head(pattern, pivots, below, &mut self.work).map_err(|at| failure(at.pivot))?;
        reduce_tail(pattern, pivots, below, tail);
        factor_in_place(tail, pattern.tail).map_err(|at| failure(pattern.head + at.pivot))
    }

    pub fn order(&self) -> usize {
        self.work.len()
    }

    /// ln det A.
    pub fn log_det(&self) -> f64 {
        log_product(self.squared_pivots())
    }

    /// The column whose squared pivot kept the smallest share of its diagonal entry, and that share.
    pub fn weakest_pivot(&self) -> (usize, f64) {
        let shares = self.squared_pivots().zip(&self.diagonal).map(|(pivot, entry)| pivot / entry);
        let columns = self.pattern.order.iter().map(|&column| column as usize);
        columns.zip(shares).reduce(|weakest, next| if next.1 < weakest.1 { next } else { weakest }).unwrap_or((0, 1.0))
    }

    /// About the least share that `xᵀAx` can be of its diagonal's part, and that `x`, by one inverse iteration. A pivot
    /// overstates it by as many times as there are columns in that direction.
    pub fn flattest(&mut self) -> (f64, Vec<f64>) {
        let mut x = vec![0.0; self.work.len()];
        fill_normal(&mut stream(0, &[]), &mut x);
        x.iter_mut().zip(&self.pattern.position).for_each(|(x, &place)| *x *= self.diagonal[place as usize].sqrt());
        let form = self.substitute(&mut x, None);
        (form / self.diagonal_form(), x)
    }

    /// What the diagonal of A alone makes of `xᵀAx`, where `x` is the result of the last solve.
    pub fn diagonal_form(&self) -> f64 {
        self.work.iter().zip(&self.diagonal).map(|(x, entry)| entry * x * x).sum()
    }

    /// As `inverse_form`, for an `x` with few entries. It visits only the columns that those lead to.
    pub fn inverse_form_of(&self, entries: &[(u32, f64)]) -> f64 {
        let (pattern, mut y, mut form) = (&*self.pattern, BTreeMap::new(), 0.0);
        let ([pivots, below, tail], mut rest) = (pattern.split(&self.values), vec![0.0; pattern.tail]);
        entries.iter().for_each(|&(column, x)| *y.entry(pattern.position[column as usize]).or_insert(0.0) += x);
        while let Some((j, solved)) = y.pop_first() {
            let Some(pivot) = pivots.get(j as usize) else {
                rest[j as usize - pattern.head] = solved;
                continue;
            };
            let span = pattern.column(j as usize);
            pattern.rows[span.clone()]
                .iter()
                .zip(&below[span])
                .for_each(|(&i, l)| *y.entry(i).or_insert(0.0) -= l * solved);
            form += solved * solved / pivot;
        }
        Operation::SolveLower.on_columns(Block::new(tail, pattern.tail, pattern.tail, pattern.tail), &mut rest);
        form + rest.iter().map(|y| y * y).sum::<f64>()
    }

    /// x ← A⁻¹x
    pub fn solve(&mut self, x: &mut [f64]) {
        self.substitute(x, None);
    }

    /// shift ← A⁻¹ shift + PᵀL⁻ᵀ noise. Standard normal noise makes it a draw with precision A.
    pub fn sample(&mut self, shift: &mut [f64], noise: &[f64]) {
        assert_eq!(shift.len(), noise.len());
        self.substitute(shift, Some(noise));
    }

    /// xᵀA⁻¹x, by the first half of a solve, whose result it leaves in `work`.
    pub fn inverse_form(&mut self, x: &[f64]) -> f64 {
        let (pattern, y) = (&*self.pattern, &mut self.work[..]);
        assert_eq!(x.len(), y.len());
        let [pivots, below, tail] = pattern.split(&self.values);
        y.iter_mut().zip(&pattern.order).for_each(|(y, &i)| *y = x[i as usize]);
        let mut form = 0.0;
        for (j, pivot) in pivots.iter().enumerate() {
            let (solved, span) = (y[j], pattern.column(j));
            pattern.rows[span.clone()].iter().zip(&below[span]).for_each(|(&i, l)| y[i as usize] -= l * solved);
            y[j] = solved / pivot;
            form += solved * y[j];
        }
        let rest = &mut y[pattern.head..];
        Operation::SolveLower.on_columns(Block::new(tail, pattern.tail, pattern.tail, pattern.tail), rest);
        form + rest.iter().map(|y| y * y).sum::<f64>()
    }

    /// Gives the `inverse_form`.
    fn substitute(&mut self, x: &mut [f64], noise: Option<&[f64]>) -> f64 {
        let form = self.inverse_form(x);
        let (pattern, y) = (&*self.pattern, &mut self.work[..]);
        let [pivots, below, tail] = pattern.split(&self.values);
        let (head, tail) = (pattern.head, Block::new(tail, pattern.tail, pattern.tail, pattern.tail));
        let column = |j| pattern.rows[pattern.column(j)].iter().map(|&i| i as usize).zip(&below[pattern.column(j)]);
        if let Some(noise) = noise {
            y.iter_mut().zip(noise).zip(pivots).for_each(|((y, z), pivot)| *y += z / pivot.sqrt());
            axpy(1.0, &noise[head..], &mut y[head..]);
        }
        Operation::SolveUpper.on_columns(tail, &mut y[head..]);
        for j in (0..head).rev() {
            y[j] = column(j).rfold(y[j], |rest, (i, l)| rest - l * y[i]);
        }
        y.iter().zip(&pattern.order).for_each(|(y, &i)| x[i as usize] = *y);
        form
    }

    fn squared_pivots(&self) -> impl Iterator<Item = f64> {
        let [pivots, _, tail] = self.pattern.split(&self.values);
        pivots.iter().copied().chain(tail.iter().step_by(self.pattern.tail + 1).map(|pivot| pivot * pivot))
    }
}

/// Finishes each head column in turn, by subtracting the earlier columns that have an entry in its row.
fn factor_head(pattern: &Pattern, pivots: &mut [f64], below: &mut [f64], work: &mut [f64]) -> Result<(), NotPositive> {
    work.fill(0.0);
    for j in 0..pattern.head {
        let span = pattern.column(j);
        let (earlier, column) = below[..span.end].split_at_mut(span.start);
        let rows = &pattern.rows[span];
        let (mut pivot, mut scattered) = (pivots[j], false);
        for &(k, at) in pattern.row(j) {
            let (k, at) = (k as usize, at as usize);
            let weight = earlier[at] * pivots[k];
            pivot -= weight * earlier[at];
            let rest = at + 1..pattern.column(k).end;
            let (rest_rows, rest) = (&pattern.rows[rest.clone()], &earlier[rest]);
            // These rows are among column j's, so if the last one is in its place, all are.
            if rest_rows.last() == rows[..rest.len()].last() {
                subtract(weight, rest, &mut column[..rest.len()]);
            } else {
                rest_rows.iter().zip(rest).for_each(|(&i, l)| work[i as usize] += weight * l);
                scattered = true;
            }
        }
        if scattered {
            column.iter_mut().zip(rows).for_each(|(l, &i)| *l -= std::mem::take(&mut work[i as usize]));
        }
        pivots[j] = check_pivot(pivot, j)?;
        column.iter_mut().for_each(|l| *l /= pivot);
    }
    Ok(())
}

/// Subtracts from the tail the outer product of each head column's part in it.
fn reduce_tail(pattern: &Pattern, pivots: &[f64], below: &[f64], tail: &mut [f64]) {
    for &(j, first) in &pattern.into_tail {
        let span = first as usize..pattern.column(j as usize).end;
        let (rows, column, pivot) = (&pattern.rows[span.clone()], &below[span], pivots[j as usize]);
        // One or two entries are the usual case in a hierarchy, where loops would cost more than the arithmetic.
        match (rows, column) {
            (&[i], &[x]) => tail[pattern.in_tail(i, i)] -= x * pivot * x,
            (&[i, k], &[x, y]) => {
                tail[pattern.in_tail(i, i)] -= x * pivot * x;
                tail[pattern.in_tail(k, i)] -= x * pivot * y;
                tail[pattern.in_tail(k, k)] -= y * pivot * y;
            }
            _ => subtract_outer_product(pattern, rows, column, pivot, tail),
        }
    }
}

#[inline(never)]
fn subtract_outer_product(pattern: &Pattern, rows: &[u32], column: &[f64], pivot: f64, tail: &mut [f64]) {
    for (at, (&k, l)) in rows.iter().zip(column).enumerate() {
        let (rows, column, weight) = (&rows[at..], &column[at..], l * pivot);
        let target = &mut tail[pattern.in_tail(k, k)..];
        if rows.len() >= LONG_RUN && (rows[rows.len() - 1] - k) as usize == rows.len() - 1 {
            axpy(-weight, column, &mut target[..rows.len()]);
        } else {
            rows.iter().zip(column).for_each(|(&i, l)| target[(i - k) as usize] -= weight * l);
        }
    }
}

#[inline(always)]
fn subtract(weight: f64, x: &[f64], y: &mut [f64]) {
    if x.len() >= LONG_RUN { axpy(-weight, x, y) } else { y.iter_mut().zip(x).for_each(|(y, x)| *y -= weight * x) }
}
