//! The same factor made from the rows of a least-squares problem, by rotating one row at a time into the triangle.
//!
//! It is the R of a QR factorisation, so its error grows with the condition number and not with its square. The
//! rotations are Gentleman's, which need no square roots and give LDLᵀ directly.

use std::ops::Range;
use std::sync::Arc;

use super::SparseCholesky;
use super::pattern::Pattern;

/// So many coefficients may wait, or so many for each entry of the factor if that is more.
const MOST_WAITING: usize = 1 << 22;
const WAITING_FOR_AN_ENTRY: usize = 8;

#[derive(Clone)]
pub struct SparseQr {
    /// Until `finish`, its tail too is held as pivots and unit columns.
    factor: SparseCholesky,
    /// In elimination order. The solution has `Lᵀx = targets`.
    targets: Vec<f64>,
    /// Rows wait so that they can be taken in order of their first column. Along a chain each then comes to nothing
    /// in a few rotations, where it would otherwise run to the end.
    waiting: Vec<Row>,
    coefficients: Vec<(u32, f64)>,
}

#[derive(Clone)]
struct Row {
    first: u32,
    coefficients: Range<usize>,
    weight: f64,
    target: f64,
}

impl SparseQr {
    /// Without rows. Any two columns of a row must be an entry of the pattern that `blank` was analysed for.
    pub fn new(blank: SparseCholesky) -> Self {
        Self { targets: vec![0.0; blank.order()], factor: blank, waiting: Vec::new(), coefficients: Vec::new() }
    }

    pub fn order(&self) -> usize {
        self.targets.len()
    }

    /// About the most multiplications that a row takes.
    pub fn row_cost(&self) -> usize {
        let pattern = &self.factor.pattern;
        (0..pattern.head).map(|j| pattern.column(j).len() + 1).fold(pattern.tail, usize::max).pow(2)
    }

    pub fn is_like(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.factor.pattern, &other.factor.pattern)
    }

    /// Adds `weight · (coefficients · x − target)²` to the sum of squares. Repeats add.
    pub fn add(&mut self, weight: f64, coefficients: impl Iterator<Item = (u32, f64)>, target: f64) {
        let (start, position) = (self.coefficients.len(), &self.factor.pattern.position);
        let placed = coefficients.map(|(column, coefficient)| (position[column as usize], coefficient));
        self.coefficients.extend(placed.filter(|&(_, coefficient)| coefficient != 0.0));
        let first = self.coefficients[start..].iter().map(|&(place, _)| place).min();
        let coefficients = start..self.coefficients.len();
        self.waiting.extend(first.map(|first| Row { first, coefficients, weight, target }));
        if self.coefficients.len() > MOST_WAITING.max(WAITING_FOR_AN_ENTRY * self.factor.values.len()) {
            self.settle();
        }
    }

    /// Adds a multiple of the sum of squares of one that `is_like` it.
    pub fn merge(&mut self, multiple: f64, other: &mut Self) {
        other.settle();
        let (pattern, values) = (&*other.factor.pattern, &other.factor.values);
        for (j, &target) in other.targets.iter().enumerate().filter(|&(j, _)| values[places(pattern, j).0] != 0.0) {
            let (pivot, first) = places(pattern, j);
            let row = [(j, 1.0)].into_iter().chain(below(pattern, j).zip(values[first..].iter().copied()));
            self.add(multiple * values[pivot], row.map(|(i, l)| (pattern.order[i], l)), target);
        }
    }

    /// Gives the factor and the solution. A column that the others span has a pivot of about zero.
    pub fn finish(mut self) -> (SparseCholesky, Vec<f64>) {
        self.settle();
        let Self { mut factor, targets: mut y, .. } = self;
        let (pattern, values, mut x) = (&*factor.pattern, &mut factor.values, vec![0.0; y.len()]);
        for j in (0..y.len()).rev() {
            let (pivot, first) = places(pattern, j);
            factor.diagonal[j] += values[pivot];
            for (i, l) in below(pattern, j).zip(&values[first..]) {
                y[j] -= l * y[i];
                factor.diagonal[i] += values[pivot] * l * l;
            }
            x[pattern.order[j] as usize] = y[j];
            if j >= pattern.head {
                let root = std::mem::replace(&mut values[pivot], 1.0).sqrt();
                values[pivot..][..y.len() - j].iter_mut().for_each(|l| *l *= root);
            }
        }
        (factor, x)
    }

    fn settle(&mut self) {
        let (mut rows, coefficients) = (std::mem::take(&mut self.waiting), std::mem::take(&mut self.coefficients));
        rows.sort_by_key(|row| row.first);
        for row in rows {
            coefficients[row.coefficients].iter().for_each(|&(place, x)| self.factor.work[place as usize] += x);
            self.rotate(row.weight, row.first as usize, row.target);
        }
    }

    /// Takes the row in `work` up the elimination tree from column `j`, and leaves `work` clear.
    fn rotate(&mut self, mut weight: f64, mut j: usize, mut target: f64) {
        let SparseCholesky { pattern, values, work, .. } = &mut self.factor;
        while j < work.len() {
            let ((pivot, first), lead) = (places(pattern, j), std::mem::take(&mut work[j]));
            let gain = weight * lead * lead;
            if gain != 0.0 {
                let grown = values[pivot] + gain;
                let (kept, taken) = (values[pivot] / grown, weight * lead / grown);
                let turn = |x: &mut f64, l: &mut f64| (*x, *l) = (*x - lead * *l, kept * *l + taken * *x);
                match j < pattern.head {
                    true => below(pattern, j).zip(&mut values[first..]).for_each(|(i, l)| turn(&mut work[i], l)),
                    false => work[j + 1..].iter_mut().zip(&mut values[first..]).for_each(|(x, l)| turn(x, l)),
                }
                turn(&mut target, &mut self.targets[j]);
                (values[pivot], weight) = (grown, weight * kept);
            }
            if weight == 0.0 {
                return below(pattern, j).for_each(|i| work[i] = 0.0);
            }
            j = below(pattern, j).find(|&i| work[i] != 0.0).unwrap_or(usize::MAX);
        }
    }
}

/// Where the pivot of column `j` is stored, and the first of the entries below it.
fn places(pattern: &Pattern, j: usize) -> (usize, usize) {
    if j < pattern.head {
        return (j, pattern.head + pattern.column(j).start);
    }
    let pivot = pattern.head + pattern.rows.len() + pattern.in_tail(j as u32, j as u32);
    (pivot, pivot + 1)
}

/// The rows of those entries.
fn below(pattern: &Pattern, j: usize) -> impl Iterator<Item = usize> {
    let (sparse, dense) = if j < pattern.head { (pattern.column(j), 0..0) } else { (0..0, j + 1..pattern.order.len()) };
    pattern.rows[sparse].iter().map(|&i| i as usize).chain(dense)
}
