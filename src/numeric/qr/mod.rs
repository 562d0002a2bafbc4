//! The triangle R of a QR factorisation, updated as rows stream past.
//!
//! Each Householder reflection pivots on the largest element of its column. Without that, a heavy row that
//! arrives late would swamp what the light rows have already put in R.

#[cfg(test)]
mod tests;

use nalgebra::DMatrix;

use super::product::{Block, add_product};
use super::simd::vectorize;
use super::triangular::Operation;
use super::vector::{axpy, dot};

/// Rows folded in at once, few enough that a panel stays in cache.
const CHUNK: usize = 512;
/// Reflections gathered into one matrix product.
const PANEL: usize = 32;
/// With no more columns than this, or fewer rows than `FEW_ROWS`, gathering them does not pay.
const FEW_COLUMNS: usize = 96;
const FEW_ROWS: usize = 8;

#[derive(Clone, Debug)]
pub struct StreamedQr {
    p: usize,
    /// R, row after row.
    triangle: Vec<f64>,
}

impl StreamedQr {
    pub fn new(p: usize) -> Self {
        Self { p, triangle: vec![0.0; p * p] }
    }

    /// Folds in the rows whose column j is `columns[j * stride..][..rows]`, and destroys them.
    pub fn add(&mut self, columns: &mut [f64], stride: usize, rows: usize) {
        for first in (0..rows).step_by(CHUNK) {
            let mut chunk = Chunk { data: &mut columns[first..], stride, rows: CHUNK.min(rows - first) };
            if self.p <= FEW_COLUMNS || chunk.rows < FEW_ROWS {
                (0..self.p).for_each(|j| _ = self.eliminate(&mut chunk, j, self.p));
            } else {
                (0..self.p).step_by(PANEL).for_each(|start| self.eliminate_panel(&mut chunk, start));
            }
        }
    }

    /// Folds in every row that `other` has seen.
    pub fn merge(&mut self, other: &StreamedQr) {
        assert_eq!(self.p, other.p);
        self.add(other.upper().as_mut_slice(), self.p, self.p);
    }

    /// R, with RᵀR = XᵀX and no negative element on its diagonal.
    pub fn upper(&self) -> DMatrix<f64> {
        let sign = |i: usize| 1.0_f64.copysign(self.triangle[i * self.p + i]);
        DMatrix::from_fn(self.p, self.p, |i, j| if i <= j { sign(i) * self.triangle[i * self.p + j] } else { 0.0 })
    }

    /// Reflects column j of the chunk into row j of R, and carries along the columns before `end`.
    /// The reflection's vector is 1 in that row of R, and the rest of it is left in the chunk's column.
    fn eliminate(&mut self, chunk: &mut Chunk, j: usize, end: usize) -> Option<Reflection> {
        let row = &mut self.triangle[j * self.p..][..self.p];
        let largest = largest_magnitude(chunk.column(j));
        if largest < f64::MIN_POSITIVE {
            chunk.column(j).fill(0.0);
            return None;
        }
        let pivot = (largest > row[j].abs()).then(|| chunk.column(j).iter().position(|x| x.abs() == largest)).flatten();
        if let Some(i) = pivot {
            chunk.swap_row(i, j, &mut row[j..end]);
        }

        // The pivot is now the largest element, so ratios to it can be squared safely.
        let vector = chunk.column(j);
        scale(vector, row[j].recip());
        let growth = (1.0 + dot(vector, vector)).sqrt();
        scale(vector, (1.0 + growth).recip());
        let tau = 1.0 + growth.recip();
        row[j] *= -growth;

        let (vector, later) = chunk.data[j * chunk.stride..].split_at_mut(chunk.rows);
        for (k, top) in (1..).zip(&mut row[j + 1..end]) {
            let column = &mut later[k * chunk.stride - chunk.rows..][..chunk.rows];
            let weight = tau * (*top + dot(vector, column));
            *top -= weight;
            axpy(-weight, vector, column);
        }
        Some(Reflection { pivot, tau })
    }

    /// Eliminates a panel, then applies its reflections to the later columns at once as I − V K⁻¹ Vᵀ.
    /// K is the lower triangle of VᵀV with 1/τ on its diagonal.
    fn eliminate_panel(&mut self, chunk: &mut Chunk, start: usize) {
        let (p, end) = (self.p, self.p.min(start + PANEL));
        // V's rows that lie in R. A row swapped up from the chunk brings its earlier elements of V along.
        let mut top = [0.0; PANEL * PANEL];
        let mut taus = [1.0; PANEL];
        let mut reflected = false;
        for (k, j) in (start..end).enumerate() {
            let Some(Reflection { pivot, tau }) = self.eliminate(chunk, j, end) else { continue };
            (top[k * PANEL + k], taus[k], reflected) = (1.0, tau, true);
            if let Some(i) = pivot {
                chunk.swap_row(i, start, &mut top[k * PANEL..][..k]);
                chunk.swap_row(i, end, &mut self.triangle[j * p..][end..p]);
            }
        }
        if !reflected || end == p {
            return;
        }

        let (stride, rows, remaining) = (chunk.stride, chunk.rows, p - end);
        let (panel, later) = chunk.data[start * stride..].split_at_mut(PANEL * stride);
        let later_in_r = &mut self.triangle[start * p + end..];
        let (top, bottom) = (Block::new(&top, PANEL, PANEL, PANEL).transpose(), Block::new(panel, stride, rows, PANEL));

        let mut k = [0.0; PANEL * PANEL];
        add_product(&mut k, PANEL, 1.0, top.transpose(), top);
        add_product(&mut k, PANEL, 1.0, bottom.transpose(), bottom);
        k.iter_mut().step_by(PANEL + 1).zip(taus).for_each(|(diagonal, tau)| *diagonal = tau.recip());

        // One row of weights for each later column.
        let mut weights = vec![0.0; remaining * PANEL];
        add_product(&mut weights, remaining, 1.0, Block::new(later_in_r, p, remaining, PANEL), top);
        add_product(&mut weights, remaining, 1.0, Block::new(later, stride, rows, remaining).transpose(), bottom);
        Operation::SolveLower.on_rows(Block::new(&k, PANEL, PANEL, PANEL), &mut weights);
        let weights = Block::new(&weights, remaining, remaining, PANEL);
        add_product(later_in_r, p, -1.0, weights, top.transpose());
        add_product(later, stride, -1.0, bottom, weights.transpose());
    }
}

/// I − τvvᵀ, applied after swapping the chunk's row `pivot` into R.
struct Reflection {
    pivot: Option<usize>,
    tau: f64,
}

struct Chunk<'a> {
    data: &'a mut [f64],
    stride: usize,
    rows: usize,
}

impl Chunk<'_> {
    fn column(&mut self, j: usize) -> &mut [f64] {
        &mut self.data[j * self.stride..][..self.rows]
    }

    /// Exchanges `other` with row i, from column `first` on.
    fn swap_row(&mut self, i: usize, first: usize, other: &mut [f64]) {
        for (j, x) in (first..).zip(other) {
            std::mem::swap(x, &mut self.data[i + j * self.stride]);
        }
    }
}

/// Compares bits, which vectorises and lets a NaN win.
fn largest_magnitude(x: &[f64]) -> f64 {
    f64::from_bits(vectorize(
        #[inline(always)]
        || x.iter().fold(0, |largest, x| x.abs().to_bits().max(largest)),
    ))
}

fn scale(x: &mut [f64], factor: f64) {
    vectorize(
        #[inline(always)]
        || x.iter_mut().for_each(|x| *x *= factor),
    );
}
