//! Solves and products with a lower-triangular matrix L.

use super::product::{Block, add_columns, add_product};
use super::simd::vectorize;
use super::vector::{axpy, dot};

/// Up to this order, plain loops beat vector instructions on a single vector.
const SCALAR_ORDER: usize = 32;
/// The order at which recursion hands over to column operations.
const LEAF_ORDER: usize = 32;
/// Fewer vectors than this do not repay being transposed.
const FEW_VECTORS: usize = 8;
/// How many vectors are worked on side by side.
const BATCH: usize = 192;

#[derive(Clone, Copy, PartialEq)]
pub enum Operation {
    /// x ← L⁻¹x
    SolveLower,
    /// x ← L⁻ᵀx
    SolveUpper,
    /// x ← Lx
    MulLower,
    /// x ← Lᵀx
    MulUpper,
}

use Operation::{MulLower, MulUpper, SolveLower, SolveUpper};

impl Operation {
    /// Acts on each column of the column-major `x`.
    #[inline(always)]
    pub fn on_columns(self, l: Block, x: &mut [f64]) {
        if x.len() == l.rows { self.on_vector(l, x) } else { self.on_matrix(l, x) }
    }

    /// Acts on each row of the column-major `x`, so that vector lanes run across independent problems.
    pub fn on_rows(self, l: Block, x: &mut [f64]) {
        let (n, count) = (l.rows, x.len() / l.rows);
        if n <= LEAF_ORDER {
            return vectorize(
                #[inline(always)]
                || self.on_short_rows(l, x, count),
            );
        }
        let half = (n / 2).next_multiple_of(8);
        let (head, tail) = x.split_at_mut(half * count);
        let (l_head, l_tail) = (l.part((0, 0), half, half), l.part((half, half), n - half, n - half));
        let corner = l.part((half, 0), n - half, half);

        if self.runs_forward() {
            self.on_rows(l_head, head)
        } else {
            self.on_rows(l_tail, tail)
        }
        if self.is_lower() {
            add_product(tail, count, self.sign(), Block::new(head, count, count, half), corner.transpose());
        } else {
            add_product(head, count, self.sign(), Block::new(tail, count, count, n - half), corner);
        }
        if self.runs_forward() { self.on_rows(l_tail, tail) } else { self.on_rows(l_head, head) }
    }

    fn on_matrix(self, l: Block, x: &mut [f64]) {
        let n = l.rows;
        assert!(x.len().is_multiple_of(n));
        if x.len() < FEW_VECTORS * n {
            return x.chunks_exact_mut(n).for_each(|column| self.on_vector(l, column));
        }
        let mut rows = vec![0.0; x.len().min(BATCH * n)];
        for batch in x.chunks_mut(BATCH * n) {
            let rows = &mut rows[..batch.len()];
            transpose(batch, n, rows);
            self.on_rows(l, rows);
            transpose(rows, batch.len() / n, batch);
        }
    }

    #[inline(always)]
    fn on_short_rows(self, l: Block, x: &mut [f64], count: usize) {
        let (n, sign) = (l.rows, self.sign());
        for step in 0..n {
            let j = if self.runs_forward() { step } else { n - 1 - step };
            let (before, rest) = x.split_at_mut(j * count);
            let (column, after) = rest.split_at_mut(count);
            let pivot = l.at(j, j);
            if !self.solves() {
                column.iter_mut().for_each(|x| *x *= pivot);
            }
            if self.is_lower() {
                add_columns(column, before, count, j, |k| sign * l.at(j, k));
            } else {
                add_columns(column, after, count, n - 1 - j, |k| sign * l.at(j + 1 + k, j));
            }
            if self.solves() {
                column.iter_mut().for_each(|x| *x /= pivot);
            }
        }
    }

    #[inline(always)]
    fn on_vector(self, l: Block, x: &mut [f64]) {
        let n = x.len();
        if n > SCALAR_ORDER {
            return self.on_long_vector(l, x);
        }
        for step in 0..n {
            let j = if self.runs_forward() { step } else { n - 1 - step };
            // The element finished last is added last and the division waits for nothing, so that steps overlap.
            let others = if self.is_lower() {
                (0..j).fold(0.0, |sum, k| sum + l.at(j, k) * x[k])
            } else {
                l.below(j + 1, j).iter().zip(&x[j + 1..]).rfold(0.0, |sum, (l, x)| sum + l * x)
            };
            x[j] = if self.solves() { (x[j] - others) * l.at(j, j).recip() } else { x[j] * l.at(j, j) + others };
        }
    }

    fn on_long_vector(self, l: Block, x: &mut [f64]) {
        let n = x.len();
        vectorize(
            #[inline(always)]
            || {
                for step in 0..n {
                    let j = if self.runs_forward() { step } else { n - 1 - step };
                    let (pivot, column) = (l.at(j, j), l.below(j + 1, j));
                    let (head, tail) = x.split_at_mut(j + 1);
                    match self {
                        SolveLower => {
                            head[j] *= pivot.recip();
                            axpy(-head[j], column, tail);
                        }
                        MulLower => {
                            axpy(head[j], column, tail);
                            head[j] *= pivot;
                        }
                        SolveUpper => head[j] = (head[j] - dot(column, tail)) * pivot.recip(),
                        MulUpper => head[j] = head[j] * pivot + dot(column, tail),
                    }
                }
            },
        );
    }

    fn solves(self) -> bool {
        matches!(self, SolveLower | SolveUpper)
    }

    fn is_lower(self) -> bool {
        matches!(self, SolveLower | MulLower)
    }

    /// A solve reads the elements it has finished, and a product those it has not yet overwritten.
    fn runs_forward(self) -> bool {
        self.solves() == self.is_lower()
    }

    fn sign(self) -> f64 {
        if self.solves() { -1.0 } else { 1.0 }
    }
}

/// Writes (LLᵀ)⁻¹ in full.
pub fn inverse_of_square(l: Block, out: &mut [f64]) {
    let n = l.rows;
    for_inverse_columns(l, |start, trailing, rows| {
        SolveUpper.on_rows(trailing, rows);
        for (i, row) in (start..).zip(rows.chunks_exact(rows.len() / trailing.rows)) {
            for (j, &value) in (start..=i).zip(row) {
                out[i + j * n] = value;
                out[j + i * n] = value;
            }
        }
    });
}

/// The diagonal of (LLᵀ)⁻¹.
pub fn inverse_diagonal_of_square(l: Block) -> Vec<f64> {
    let mut diagonal = vec![0.0; l.rows];
    for_inverse_columns(l, |start, trailing, rows| {
        for row in rows.chunks_exact(rows.len() / trailing.rows) {
            diagonal[start..].iter_mut().zip(row).for_each(|(sum, x)| *sum += x * x);
        }
    });
    diagonal
}

/// Visits the columns of L⁻¹ in transposed batches. Those from `start` on are zero above `start`,
/// so they involve only the trailing block of L.
fn for_inverse_columns(l: Block, mut visit: impl FnMut(usize, Block, &mut [f64])) {
    let mut rows = Vec::new();
    for start in (0..l.rows).step_by(BATCH) {
        let order = l.rows - start;
        let (count, trailing) = (order.min(BATCH), l.part((start, start), order, order));
        rows.clear();
        rows.resize(count * order, 0.0);
        (0..count).for_each(|j| rows[j * (count + 1)] = 1.0);
        SolveLower.on_rows(trailing, &mut rows);
        visit(start, trailing, &mut rows);
    }
}

fn transpose(from: &[f64], rows: usize, to: &mut [f64]) {
    let columns = from.len() / rows;
    // Eight columns at a time fill whole cache lines of the result.
    for (first, group) in (0..).step_by(8).zip(from.chunks(8 * rows)) {
        let width = group.len() / rows;
        for (i, row) in to.chunks_exact_mut(columns).enumerate() {
            row[first..first + width].iter_mut().enumerate().for_each(|(j, x)| *x = group[i + j * rows]);
        }
    }
}
