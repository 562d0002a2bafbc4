//! Conjugate gradients, for a sparse positive-definite matrix whose factor would be too large.

use std::sync::Arc;

use super::vector::{axpy, dot};

/// The residual at which a solve ends, relative to the right-hand side, in the preconditioner's norm.
const TOLERANCE: f64 = 1e-12;
const MOST_ITERATIONS: usize = 5_000;

#[derive(Clone)]
pub struct ConjugateGradients {
    /// One triangle, in any order and either orientation. Repeats add.
    entries: Arc<Vec<(u32, u32)>>,
    values: Vec<f64>,
    /// The reciprocals of the diagonal, which are the preconditioner.
    weights: Vec<f64>,
    work: [Vec<f64>; 3],
}

impl ConjugateGradients {
    pub fn new(order: usize, entries: Vec<(u32, u32)>) -> Self {
        let zeros = vec![0.0; order];
        Self {
            entries: Arc::new(entries),
            values: Vec::new(),
            weights: zeros.clone(),
            work: [zeros.clone(), zeros.clone(), zeros],
        }
    }

    /// Takes a value for each entry. It fails with a column whose diagonal is not positive.
    pub fn load(&mut self, values: impl Iterator<Item = f64>) -> Result<(), usize> {
        self.values.clear();
        self.values.extend(values);
        self.weights.fill(0.0);
        for (&(i, j), value) in self.entries.iter().zip(&mut self.values) {
            if i == j {
                self.weights[i as usize] += *value;
                // The product adds every entry to both triangles.
                *value *= 0.5;
            }
        }
        self.weights.iter_mut().for_each(|weight| *weight = weight.recip());
        self.weights.iter().position(|weight| !(weight.is_finite() && *weight > 0.0)).map_or(Ok(()), Err)
    }

    /// x ← A⁻¹x. If it does not converge, x is left large along the directions in which A is nearly singular.
    pub fn solve(&mut self, x: &mut [f64]) -> bool {
        let Self { entries, values, weights, work: [residual, direction, product] } = self;
        residual.copy_from_slice(x);
        x.fill(0.0);
        direction.fill(0.0);
        let (mut first, mut last) = (None, f64::INFINITY);
        for _ in 0..MOST_ITERATIONS {
            let size: f64 = residual.iter().zip(&*weights).map(|(r, weight)| r * r * weight).sum();
            if size <= TOLERANCE.powi(2) * *first.get_or_insert(size) {
                return true;
            }
            let keep = size / std::mem::replace(&mut last, size);
            direction
                .iter_mut()
                .zip(&*residual)
                .zip(&*weights)
                .for_each(|((d, r), weight)| *d = keep * *d + r * weight);
            product.fill(0.0);
            for (&(i, j), value) in entries.iter().zip(&*values) {
                product[i as usize] += value * direction[j as usize];
                product[j as usize] += value * direction[i as usize];
            }
            let (curvature, length) = (
                dot(direction, product),
                direction.iter().zip(&*weights).map(|(d, weight)| d * d / weight).sum::<f64>(),
            );
            if curvature.is_nan() || curvature <= f64::EPSILON * length {
                x.copy_from_slice(direction);
                return false;
            }
            axpy(size / curvature, direction, x);
            axpy(-size / curvature, product, residual);
        }
        false
    }
}

#[cfg(test)]
mod tests {
    use nalgebra::{DMatrix, DVector};

    use super::*;

    /// The Laplacian of a ring, plus a ridge.
    fn ring(order: u32, ridge: f64) -> (ConjugateGradients, DMatrix<f64>) {
        let edge =
            |i: u32| [((i, i), 1.0 + ridge), (((i + 1) % order, (i + 1) % order), 1.0), ((i, (i + 1) % order), -1.0)];
        let (entries, values): (Vec<_>, Vec<_>) = (0..order).flat_map(edge).unzip();
        let mut dense = DMatrix::zeros(order as usize, order as usize);
        for (&(i, j), value) in entries.iter().zip(&values) {
            dense[(i as usize, j as usize)] += value;
            dense[(j as usize, i as usize)] = dense[(i as usize, j as usize)];
        }
        let mut solver = ConjugateGradients::new(order as usize, entries);
        solver.load(values.into_iter()).unwrap();
        (solver, dense)
    }

    #[test]
    fn it_agrees_with_a_dense_solve() {
        let (mut solver, dense) = ring(60, 0.01);
        let mut x = DVector::from_fn(60, |i, _| (i as f64).sin() + 0.3);
        let wanted = dense.lu().solve(&x).unwrap();
        assert!(solver.solve(x.as_mut_slice()));
        assert!((x - wanted).amax() < 1e-8);
    }

    #[test]
    fn a_singular_matrix_fails_along_its_null_direction() {
        let mut x: Vec<f64> = (0..60).map(|i| f64::from(i).sin() + 0.3).collect();
        assert!(!ring(60, 0.0).0.solve(&mut x));
        assert!(x.iter().all(|each| (each / x[0] - 1.0).abs() < 1e-3));
    }
}
