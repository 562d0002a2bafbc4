//! The linear map that whitens the target: a scale for each coordinate, and a stretch along a few axes.

use nalgebra::{DMatrix, DVector};

use crate::numeric::vector::{axpy, dot};

/// A position is S (I + U diag(stretches) Uᵀ) times a whitened one, where S is diagonal and U is orthonormal.
#[derive(Clone)]
pub struct Metric {
    pub scales: Vec<f64>,
    /// The columns of U, end to end.
    axes: Vec<f64>,
    stretches: Vec<f64>,
}

impl Metric {
    pub fn diagonal(scales: Vec<f64>) -> Self {
        Self { scales, axes: Vec::new(), stretches: Vec::new() }
    }

    /// Exact for independent Gaussians one unit from their means.
    pub fn from_gradient(gradient: &[f64]) -> Self {
        let scale = |g: &f64| if *g == 0.0 { 1.0 } else { g.abs().sqrt().recip().min(1e6) };
        Self::diagonal(gradient.iter().map(scale).collect())
    }

    /// Multiplies the variance along a unit `axis`, at right angles to any earlier one.
    pub fn stretch(&mut self, axis: &[f64], variance: f64) {
        self.axes.extend_from_slice(axis);
        self.stretches.push(variance.sqrt() - 1.0);
    }

    /// Moves `position` for `time` with a whitened `momentum`.
    pub fn drift(&self, time: f64, momentum: &[f64], position: &mut [f64], scratch: &mut [f64]) {
        self.apply_stretches(momentum, scratch);
        for ((x, v), scale) in position.iter_mut().zip(&*scratch).zip(&self.scales) {
            *x += time * scale * v;
        }
    }

    /// The gradient in whitened coordinates.
    pub fn force(&self, gradient: &[f64], force: &mut [f64], scratch: &mut [f64]) {
        for ((scaled, g), scale) in scratch.iter_mut().zip(gradient).zip(&self.scales) {
            *scaled = scale * g;
        }
        self.apply_stretches(scratch, force);
    }

    fn apply_stretches(&self, x: &[f64], out: &mut [f64]) {
        out.copy_from_slice(x);
        for (axis, stretch) in self.axes.chunks_exact(x.len()).zip(&self.stretches) {
            axpy(stretch * dot(axis, x), axis, out);
        }
    }
}

/// The axes and variances of the Σ for which Σ (G Gᵀ/n + ridge) Σ = X Xᵀ/n + ridge, where X and G hold n moves and
/// the changes of gradient over them. This geometric mean is a Gaussian's covariance however the moves are spread.
/// The variance is 1 along every axis left out.
pub fn geometric_mean(x: &DMatrix<f64>, g: &DMatrix<f64>, ridge: f64) -> Option<(DMatrix<f64>, DVector<f64>)> {
    let (dim, count) = x.shape();
    if 2 * count < dim {
        let mut both = x.clone().resize_horizontally(2 * count, 0.0);
        both.columns_mut(count, count).copy_from(g);
        let (basis, within) = both.qr().unpack();
        let (axes, variances) =
            geometric_mean(&within.columns(0, count).into(), &within.columns(count, count).into(), ridge)?;
        return Some((basis * axes, variances));
    }
    let moment = |a: &DMatrix<f64>| a * a.transpose() / count as f64 + DMatrix::identity(dim, dim) * ridge;
    let eigen = |a: DMatrix<f64>| a.try_symmetric_eigen(f64::EPSILON, 100 * dim);
    // With L Lᵀ the gradients' moment and C the moves', Σ = L⁻ᵀ (Lᵀ C L)^½ L⁻¹.
    let factor = moment(g).cholesky()?.unpack();
    let mut inner = eigen(factor.transpose() * moment(x) * &factor)?;
    for (mut column, value) in inner.eigenvectors.column_iter_mut().zip(&inner.eigenvalues) {
        column *= value.max(ridge * ridge).powf(0.25);
    }
    let half = factor.tr_solve_lower_triangular(&inner.eigenvectors)?;
    let mean = eigen(&half * half.transpose())?;
    mean.eigenvalues.iter().all(|v| v.is_finite() && *v > 0.0).then_some((mean.eigenvectors, mean.eigenvalues))
}
