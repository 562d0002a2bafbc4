//! Factors a precision by the route that its pattern and its conditioning call for, and solves with it.

use nalgebra::DMatrix;

use crate::numeric::arrow::{Addend, Arrow};
use crate::numeric::cholesky::Cholesky;
use crate::numeric::iterative::ConjugateGradients;
use crate::numeric::random::{Rng, fill_normal};
use crate::numeric::sparse::{SelectedInverse, SparseCholesky};
use crate::numeric::vector::{axpy, dot};

/// Up to this order, the dense factor is the faster whatever the pattern.
const ALWAYS_DENSE: usize = 16;

/// No route depends on the size of a share above this.
const WATCHED: f64 = 1e-8;

/// A variance that is a smaller share than this of its terms is found by a solve.
const CANCELLATION: f64 = 1e-9;

#[derive(Clone)]
pub enum Solver {
    Dense { matrix: Vec<f64>, root: Cholesky },
    Arrow(Box<Arrow>),
    Sparse { values: Vec<f64>, root: Box<SparseCholesky> },
    Iterative(Box<ConjugateGradients>),
}

/// Answers questions about the covariance, and keeps what several of them need.
#[derive(Default)]
pub struct Inverse {
    diagonal: Vec<f64>,
    selected: Option<SelectedInverse>,
}

impl Solver {
    /// Only a sparse factor gives many variances quickly, so one `for_variances` is never an arrow.
    pub fn new(order: usize, addends: &[Addend], most_fill: usize, for_variances: bool) -> Self {
        let entries: Vec<(u32, u32)> = addends.iter().flat_map(|addend| addend.entries).copied().collect();
        if order <= ALWAYS_DENSE || entries.len() * 5 >= order * order {
            return Self::Dense { matrix: vec![0.0; order * order], root: Cholesky::new(order) };
        }
        if !for_variances && let Some(arrow) = Arrow::analyse(order, addends) {
            return Self::Arrow(arrow.into());
        }
        match SparseCholesky::analyse(order, &entries, most_fill) {
            Ok(root) => Self::Sparse { values: Vec::new(), root: root.into() },
            Err(_) => Self::Iterative(ConjugateGradients::new(order, entries).into()),
        }
    }

    /// Adopts the triangle of a QR factorisation.
    pub fn from_upper(upper: &DMatrix<f64>, order: usize) -> Self {
        Self::Dense { matrix: Vec::new(), root: Cholesky::from_lower(upper.view((0, 0), (order, order)).transpose()) }
    }

    /// Gives the column whose pivot kept the least of its diagonal entry, and that share: zero if it failed. In a
    /// sparse factor, the share is that of the flattest direction if it could matter.
    pub fn factor(&mut self, addends: &[Addend]) -> (usize, f64) {
        match self {
            Self::Dense { matrix, root } => {
                let order = root.dim();
                matrix.fill(0.0);
                for &Addend { scale, entries, values, .. } in addends {
                    for (&(i, j), value) in entries.iter().zip(values) {
                        matrix[i.min(j) as usize * order + i.max(j) as usize] += scale * value;
                    }
                }
                if let Err(failure) = root.factor(matrix) {
                    return (failure.pivot, 0.0);
                }
                let shares = (0..order).map(|j| (j, root.lower()[(j, j)].powi(2) / matrix[j * (order + 1)]));
                shares.fold((0, 1.0), |weakest, next| if next.1 < weakest.1 { next } else { weakest })
            }
            Self::Arrow(arrow) => arrow.factor(addends).unwrap_or_else(|failure| (failure.pivot, 0.0)),
            Self::Sparse { values, root } => {
                values.clear();
                addends.iter().for_each(|addend| values.extend(addend.values.iter().map(|value| addend.scale * value)));
                if let Err(failure) = root.factor(values) {
                    return (failure.pivot, 0.0);
                }
                let (column, share) = root.weakest_pivot();
                let may_hide_less = share < WATCHED * root.order() as f64;
                (column, if may_hide_less { share.min(root.flattest().0) } else { share })
            }
            Self::Iterative(iterative) => {
                let values =
                    addends.iter().flat_map(|addend| addend.values.iter().map(move |value| addend.scale * value));
                iterative.load(values).map_or_else(|column| (column, 0.0), |()| (0, 1.0))
            }
        }
    }

    pub fn dense_root(&self) -> Option<&Cholesky> {
        match self {
            Self::Dense { root, .. } => Some(root),
            Self::Arrow(_) | Self::Sparse { .. } | Self::Iterative(_) => None,
        }
    }

    pub fn log_det(&self) -> f64 {
        match self {
            Self::Dense { root, .. } => root.log_det(),
            Self::Arrow(arrow) => arrow.log_det(),
            Self::Sparse { root, .. } => root.log_det(),
            Self::Iterative(_) => f64::NAN,
        }
    }

    /// Does the part of a solve that many draws can share.
    pub fn begin(&self, shift: &mut [f64]) {
        match self {
            Self::Dense { root, .. } => root.solve_lower(shift),
            Self::Arrow(arrow) => arrow.solve_lower(shift),
            Self::Sparse { .. } | Self::Iterative(_) => {}
        }
    }

    /// hᵀA⁻¹h, from what `begin` made of h. None without a factor.
    pub fn explained(&mut self, begun: &[f64]) -> Option<f64> {
        match self {
            Self::Dense { .. } | Self::Arrow(_) => Some(dot(begun, begun)),
            Self::Sparse { root, .. } => Some(root.inverse_form(begun)),
            Self::Iterative(_) => None,
        }
    }

    /// Whether rounding could move the mean by so many sds, given the share of the flattest direction.
    pub fn may_stray(&mut self, begun: &[f64], share: f64, sds: f64) -> bool {
        // The error is about ε √(xᵀDx / share) for the diagonal D, and xᵀDx is at most xᵀAx / share.
        let most = (sds / f64::EPSILON).powi(2) * share;
        let is_far = self.explained(begun).is_some_and(|explained| explained > most * share);
        let (Self::Sparse { root, .. }, true) = (self, is_far) else { return is_far };
        root.solve(&mut begun.to_vec());
        root.diagonal_form() > most
    }

    /// Turns what `begin` gave into the mean, or with a stream into a draw. An iterative solver needs the noise
    /// in the shift already, and gives false if it does not converge.
    pub fn finish(&mut self, x: &mut [f64], rng: Option<&mut Rng>, noise: &mut Vec<f64>) -> bool {
        let noise = rng.map(|rng| {
            noise.resize(x.len(), 0.0);
            fill_normal(rng, noise);
            &noise[..]
        });
        match (self, noise) {
            (Self::Dense { root, .. }, noise) => {
                noise.inspect(|noise| axpy(1.0, noise, x));
                root.solve_upper(x);
            }
            (Self::Arrow(arrow), noise) => {
                noise.inspect(|noise| axpy(1.0, noise, x));
                arrow.solve_upper(x);
            }
            (Self::Sparse { root, .. }, Some(noise)) => root.sample(x, noise),
            (Self::Sparse { root, .. }, None) => root.solve(x),
            (Self::Iterative(iterative), _) => return iterative.solve(x),
        }
        true
    }

    /// The covariances among some linear forms, row by row.
    pub fn covariances(&mut self, order: usize, forms: &[&[(u32, f64)]]) -> Vec<f64> {
        let mut images = vec![0.0; forms.len() * order];
        for (image, form) in images.chunks_exact_mut(order).zip(forms) {
            form.iter().for_each(|&(column, coefficient)| image[column as usize] = coefficient);
        }
        match self {
            Self::Dense { root, .. } => {
                root.solve_lower(&mut images);
                images.chunks_exact(order).flat_map(|a| images.chunks_exact(order).map(move |b| dot(a, b))).collect()
            }
            _ => {
                for image in images.chunks_exact_mut(order) {
                    self.begin(image);
                    if !self.finish(image, None, &mut Vec::new()) {
                        image.fill(f64::NAN);
                    }
                }
                let against = |image: &[f64], form: &[(u32, f64)]| {
                    form.iter().map(|&(column, c)| c * image[column as usize]).sum::<f64>()
                };
                images
                    .chunks_exact(order)
                    .flat_map(|image| forms.iter().map(move |form| against(image, form)))
                    .collect()
            }
        }
    }

    pub fn variance(&mut self, order: usize, form: &[(u32, f64)], inverse: &mut Inverse) -> f64 {
        let quick = match (&*self, form) {
            (Self::Iterative(_), _) => return f64::NAN,
            (Self::Dense { root, .. }, &[(column, coefficient)]) => {
                if inverse.diagonal.is_empty() {
                    inverse.diagonal = root.inverse_diagonal();
                }
                Some(coefficient * coefficient * inverse.diagonal[column as usize])
            }
            (Self::Sparse { root, .. }, _) if form.len().pow(2) <= order.max(4) => {
                let selected = inverse.selected.get_or_insert_with(|| root.selected_inverse());
                let pairs = form.iter().flat_map(|a| form.iter().map(move |b| (a, b)));
                let mut terms = pairs.map(|(a, b)| Some(a.1 * b.1 * selected.get(a.0 as usize, b.0 as usize)?));
                let total = terms.try_fold((0.0, 0.0), |(sum, size), term| Some((sum + term?, size + term?.abs())));
                total.map(|(sum, size)| if sum >= CANCELLATION * size { sum } else { root.inverse_form_of(form) })
            }
            _ => None,
        };
        quick.unwrap_or_else(|| self.covariances(order, &[form])[0]).max(0.0)
    }
}
