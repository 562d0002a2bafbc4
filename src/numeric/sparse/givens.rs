//! The same factor made from the rows of a least-squares problem, by rotating one row at a time into the triangle.
//!
//! It is the R of a QR factorisation, so its error grows with the condition number and not with its square. The
//! rotations are Gentleman's, which need no square roots and give LDLᵀ directly.

use std::sync::Arc;

use super::SparseCholesky;
use super::pattern::Pattern;

#[derive(Clone)]
pub struct SparseQr {
    /// Until `finish`, its tail too is held as pivots and unit columns.
    factor: SparseCholesky,
    /// In elimination order. The solution has `Lᵀx = targets`.
    targets: Vec<f64>,
}

impl SparseQr {
    /// Without rows. Any two columns of a row must be an entry of the pattern that `blank` was analysed for.
    pub fn new(blank: SparseCholesky) -> Self {
        Self { targets: vec![0.0; blank.work.len()], factor: blank }
    }

    pub fn order(&self) -> usize {
        self.targets.len()
    }

    pub fn is_like(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.factor.pattern, &other.factor.pattern)
    }

    /// Adds `weight · (coefficients · x − target)²` to the sum of squares. Repeats add.
    pub fn add(&mut self, weight: f64, coefficients: impl Iterator<Item = (u32, f64)>, target: f64) {
        let mut first = usize::MAX;
        for (column, coefficient) in coefficients.filter(|&(_, coefficient)| coefficient != 0.0) {
            let place = self.factor.pattern.position[column as usize] as usize;
            self.factor.work[place] += coefficient;
            first = first.min(place);
        }
        self.rotate(weight, first, target);
    }

    /// Adds a multiple of the sum of squares of one that `is_like` it.
    pub fn merge(&mut self, multiple: f64, other: &Self) {
        let (pattern, values) = (&*other.factor.pattern, &other.factor.values);
        for (j, &target) in other.targets.iter().enumerate() {
            let (pivot, first) = places(pattern, j);
            self.factor.work[j] = 1.0;
            below(pattern, j).zip(&values[first..]).for_each(|(i, &l)| self.factor.work[i] = l);
            self.rotate(multiple * values[pivot], j, target);
        }
    }

    /// Gives the factor and the solution. A column that the others span has a pivot of about zero.
    pub fn finish(self) -> (SparseCholesky, Vec<f64>) {
        let Self { mut factor, targets: mut y } = self;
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
            j = below(pattern, j).next().unwrap_or(usize::MAX);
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
