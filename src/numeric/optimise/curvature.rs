//! Measures curvature by finite differences of the gradient.

use nalgebra::DMatrix;
use rand::RngExt;

use super::surface::{Point, Surface};
use crate::numeric::vector::{axpy, dot};

/// A difference spans this share of a coordinate's width.
const SPAN: f64 = 1e-4;

/// A width is held to this times (1 + the coordinate's size), which keeps differences local on a plateau.
const WIDEST: f64 = 1e3;

/// An eigenvalue of the equilibrated Hessian below this is mostly error.
const FLATTEST: f64 = 1e-11;

/// A guess at the inverse of the negated Hessian.
pub enum Preconditioner {
    /// The square roots of a diagonal.
    Diagonal(Vec<f64>),
    /// B, for B Bᵀ.
    Factor(DMatrix<f64>),
}

impl Preconditioner {
    pub fn apply(&self, scale: f64, vector: &[f64], out: &mut [f64]) {
        match self {
            Self::Diagonal(widths) => {
                out.iter_mut().zip(vector).zip(widths).for_each(|((out, v), width)| *out = scale * width * (width * v));
            }
            Self::Factor(factor) => {
                out.fill(0.0);
                for column in factor.as_slice().chunks_exact(vector.len()) {
                    axpy(scale * dot(column, vector), column, out);
                }
            }
        }
    }
}

/// Adjusts `widths` until the Hessian scaled by them has rows of about unit length. Random probes measure all rows
/// at once, so the number of gradients does not grow with the dimension.
pub fn equilibrate(surface: &mut Surface, point: &Point, widths: &mut [f64]) {
    const PROBES: usize = 4;
    let dim = widths.len();
    let (mut probe, mut step, mut squares) = (point.clone(), vec![0.0; dim], vec![0.0; dim]);
    for _ in 0..10 {
        squares.fill(0.0);
        for _ in 0..PROBES {
            for ((step, width), x) in step.iter_mut().zip(&*widths).zip(&point.position) {
                // With equal sizes, the entries of one among many rows would cancel in every probe.
                let size = if dim > super::NEWTON { surface.rng.random_range(0.5..1.5) } else { 1.0 };
                *step = span(*width, *x) * if surface.rng.random() { size } else { -size };
            }
            surface.clear_still(&mut step);
            let Some(length) = step_inside(surface, point, &step, &mut probe) else { return };
            for i in (0..dim).filter(|&i| step[i] != 0.0) {
                squares[i] +=
                    ((probe.gradient[i] - point.gradient[i]) / (length * step[i]) * widths[i].powi(2)).powi(2);
            }
        }
        let mut is_settled = true;
        for i in (0..dim).filter(|&i| step[i] != 0.0) {
            let factor = (squares[i] / PROBES as f64).powf(-0.25).clamp(1e-8, 1e3);
            let width = (widths[i] * factor).clamp(1e-100, WIDEST * (1.0 + point.position[i].abs()));
            if width.is_finite() {
                is_settled &= (0.4..2.5).contains(&(width / widths[i]));
                widths[i] = width;
            }
        }
        if is_settled {
            return;
        }
    }
}

/// The inverse Hessian with each eigenvalue replaced by its size, so that a step leads away from a saddle.
pub fn newton(surface: &mut Surface, point: &Point, widths: &[f64]) -> Option<Preconditioner> {
    let dim = widths.len();
    let (mut ahead, mut behind, mut step) = (point.clone(), point.clone(), vec![0.0; dim]);
    let mut hessian = DMatrix::identity(dim, dim);
    for j in 0..dim {
        step.fill(0.0);
        step[j] = span(widths[j], point.position[j]);
        surface.clear_still(&mut step);
        if step[j] == 0.0 {
            continue;
        }
        surface.step(point, 1.0, &step, &mut ahead);
        surface.step(point, -1.0, &step, &mut behind);
        let [a, b] = [&ahead, &behind].map(|side| if side.is_inside() { side } else { point });
        let spanned = a.position[j] - b.position[j];
        for i in (0..dim).filter(|_| spanned > 0.0) {
            hessian[(i, j)] = (b.gradient[i] - a.gradient[i]) * widths[i] * (widths[j] / spanned);
        }
    }
    if !hessian.iter().all(|h: &f64| h.is_finite()) {
        return None;
    }
    let eigen = ((&hessian + hessian.transpose()) * 0.5).try_symmetric_eigen(f64::EPSILON, 100 * dim)?;
    let entry = |i, j| widths[i] * eigen.eigenvectors[(i, j)] / eigen.eigenvalues[j].abs().max(FLATTEST).sqrt();
    Some(Preconditioner::Factor(DMatrix::from_fn(dim, dim, entry)))
}

/// Steps forwards, backwards or less far, whichever first stays in the support, and returns the multiple taken.
pub fn step_inside(surface: &mut Surface, from: &Point, step: &[f64], to: &mut Point) -> Option<f64> {
    [1.0, -1.0, 1e-2, -1e-2, 1e-4, -1e-4].into_iter().find(|&length| {
        surface.step(from, length, step, to);
        to.is_inside()
    })
}

/// The step of a difference, never so short that rounding swallows it.
fn span(width: f64, x: f64) -> f64 {
    (SPAN * width).max(1e-14 * x.abs())
}
