//! How near a factor is to singular, and in which direction, whatever the units of its variables.

use nalgebra::{DMatrix, DVector};

use super::Cholesky;
use crate::numeric::vector::{axpy, dot};

/// Steps of power iteration. After k of them, a start that overlaps the answer by c errs by at most c^(-1/2k).
const STEPS: usize = 4;
/// Smaller pivots are raised to this, which is far below rounding error.
const SMALLEST_PIVOT: f64 = 1e-30;
/// A solve shrinks its vector on passing this, since only the direction matters.
const LARGEST_ELEMENT: f64 = 1e60;

impl Cholesky {
    /// An O(n²) estimate of the smallest over the largest singular value of L with its rows scaled to unit length.
    pub fn rcond(&self) -> f64 {
        if self.dim() == 0 {
            return 1.0;
        }
        let scaled = self.with_unit_rows();
        let weakest = scaled.stretch(scaled.weakest_direction());
        let strongest = scaled.stretch(scaled.dominant_direction(|x| {
            scaled.mul_upper(x);
            scaled.mul_lower(x);
        }));
        if weakest.is_nan() {
            return 0.0;
        }
        // The pivots bound the smallest singular value from above, and the unit rows bound the largest from below.
        weakest.min(scaled.lower.diagonal().amin()) / strongest.max(1.0)
    }

    /// Roughly the unit vector that Lᵀ shrinks most, in the scaled coordinates of `rcond`.
    pub fn null_direction(&self) -> Vec<f64> {
        self.with_unit_rows().weakest_direction().data.into()
    }

    fn with_unit_rows(&self) -> Self {
        let mut lower = self.lower.clone();
        // Dividing by the largest element first keeps the squares in range.
        divide_rows(&mut lower, |largest, x| largest.max(x.abs()), |largest| largest);
        divide_rows(&mut lower, |sum, x| sum + x * x, f64::sqrt);
        Self { lower }
    }

    fn stretch(&self, mut direction: DVector<f64>) -> f64 {
        self.mul_upper(direction.as_mut_slice());
        direction.norm()
    }

    fn weakest_direction(&self) -> DVector<f64> {
        let (n, l) = (self.dim(), self.block());
        self.dominant_direction(|x| {
            for j in 0..n {
                divide_by_pivot(x, j, l.at(j, j));
                axpy(-x[j], l.below(j + 1, j), &mut x[j + 1..]);
            }
            for j in (0..n).rev() {
                x[j] -= dot(l.below(j + 1, j), &x[j + 1..]);
                divide_by_pivot(x, j, l.at(j, j));
            }
        })
    }

    fn dominant_direction(&self, apply: impl Fn(&mut [f64])) -> DVector<f64> {
        // An irregular start is orthogonal to none of the contrasts that designs produce.
        let mut x = DVector::from_fn(self.dim(), |i, _| 0.5 + libm::sin(((i + 1) as f64).powi(2)));
        for _ in 0..STEPS {
            apply(x.as_mut_slice());
            x.normalize_mut();
        }
        x
    }
}

/// Divides each row that is not zero by a size folded from its elements.
fn divide_rows(lower: &mut DMatrix<f64>, fold: impl Fn(f64, f64) -> f64, finish: impl Fn(f64) -> f64) {
    let n = lower.nrows();
    let mut sizes = vec![0.0; n];
    for j in 0..n {
        let column = &mut lower.as_mut_slice()[j * n..][j..n];
        sizes[j..].iter_mut().zip(column).for_each(|(size, x)| *size = fold(*size, *x));
    }
    sizes.iter_mut().for_each(|size| *size = if *size > 0.0 { finish(*size) } else { 1.0 });
    for j in 0..n {
        lower.as_mut_slice()[j * n..][j..n].iter_mut().zip(&sizes[j..]).for_each(|(x, size)| *x /= size);
    }
}

fn divide_by_pivot(x: &mut [f64], j: usize, pivot: f64) {
    x[j] /= pivot.abs().max(SMALLEST_PIVOT).copysign(pivot);
    let size = x[j].abs();
    if size > LARGEST_ELEMENT {
        x.iter_mut().for_each(|x| *x /= size);
    }
}
