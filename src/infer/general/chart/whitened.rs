//! Non-centring of Gaussian vectors: each is its mean plus a root of its covariance times the coordinates. Warm-up undoes
//! it if the data pin the vectors down.

use nalgebra::{DMatrix, DVectorView};

use super::{Draft, Map, Point, Spread, on};
use crate::compile::{Gaussian, Noise};
use crate::distribution::{MatrixSpread, Operand};
use crate::infer::site::Site;
use crate::infer::tape::pull_back_cholesky;
use crate::model::FactorId;
use crate::numeric::cholesky::Cholesky;

/// The mean posterior variance of the coordinates below which the vectors themselves are the better ones.
const PINNED_DOWN: f64 = 0.3;

#[derive(Clone)]
pub struct Whitened {
    spread: MatrixSpread,
    side: usize,
    is_centred: bool,
    /// One for each matrix, and what they were made from.
    roots: Vec<Cholesky>,
    matrices: Vec<f64>,
    is_definite: bool,
    spreads: Vec<Spread>,
}

impl Whitened {
    pub fn draft(site: &Site, id: FactorId) -> Option<Draft> {
        let Gaussian { mean, noise: Noise::Matrix { spread, over, matrix }, .. } = Gaussian::of(site.model, id)? else {
            return None;
        };
        let (rows, side) = (site.domain(id).clone(), site.instance.values.size(over[0]));
        let spreads = vec![Spread::default(); rows.len() * side];
        let map = Self {
            spread,
            side,
            is_centred: false,
            roots: Vec::new(),
            matrices: Vec::new(),
            is_definite: false,
            spreads,
        };
        Some(Draft { map: Box::new(map), rows, terms: vec![(mean, over[..1].to_vec()), (matrix, over.to_vec())] })
    }

    fn factor(&mut self, matrices: &[f64]) -> bool {
        if self.matrices != matrices {
            matrices.clone_into(&mut self.matrices);
            let each = matrices.chunks_exact(self.side * self.side);
            self.roots.resize_with(each.len(), || Cholesky::new(self.side));
            self.is_definite = self.roots.iter_mut().zip(each).all(|(root, matrix)| root.factor(matrix).is_ok());
        }
        self.is_definite
    }

    fn root(&self, row: usize) -> &Cholesky {
        &self.roots[row.min(self.roots.len() - 1)]
    }

    /// The power of a root's determinant in the Jacobian.
    fn sign(&self) -> f64 {
        if self.spread == MatrixSpread::Cov { 1.0 } else { -1.0 }
    }
}

impl Map for Whitened {
    fn boxed(&self) -> Box<dyn Map> {
        Box::new(self.clone())
    }

    fn constrain(&mut self, operands: &[Operand], z: &[f64], x: &mut [f64]) -> f64 {
        x.copy_from_slice(z);
        if self.is_centred {
            return 0.0;
        } else if !self.factor(&operands[1].values) {
            return f64::NAN;
        }
        for (row, x) in x.chunks_exact_mut(self.side).enumerate() {
            match self.spread {
                MatrixSpread::Cov => self.root(row).mul_lower(x),
                MatrixSpread::Precision => self.root(row).solve_upper(x),
            }
            x.iter_mut().zip(&operands[0].values[on(&operands[0], row, self.side)]).for_each(|(x, mean)| *x += mean);
        }
        let rows_each = (x.len() / self.side / self.roots.len()) as f64;
        0.5 * self.sign() * rows_each * self.roots.iter().map(Cholesky::log_det).sum::<f64>()
    }

    fn unconstrain(&mut self, operands: &[Operand], x: &[f64], z: &mut [f64]) {
        z.copy_from_slice(x);
        if self.is_centred || !self.factor(&operands[1].values) {
            return;
        }
        for (row, z) in z.chunks_exact_mut(self.side).enumerate() {
            z.iter_mut().zip(&operands[0].values[on(&operands[0], row, self.side)]).for_each(|(z, mean)| *z -= mean);
            match self.spread {
                MatrixSpread::Cov => self.root(row).solve_lower(z),
                MatrixSpread::Precision => self.root(row).mul_upper(z),
            }
        }
    }

    fn pull_back(&mut self, operands: &mut [Operand], point: Point, slopes: &mut [f64], gradient: &mut [f64]) {
        gradient.copy_from_slice(slopes);
        let (side, [means, matrices]) = (self.side, operands) else { return };
        if self.is_centred {
            return;
        }
        let mut in_roots = vec![DMatrix::zeros(side, side); if matrices.varies { self.roots.len() } else { 0 }];
        for (row, (gradient, slopes)) in gradient.chunks_exact_mut(side).zip(slopes.chunks_exact(side)).enumerate() {
            let (own, root, of_mean) = (row * side..(row + 1) * side, self.root(row), on(means, row, side));
            match self.spread {
                MatrixSpread::Cov => root.mul_upper(gradient),
                MatrixSpread::Precision => root.solve_lower(gradient),
            }
            means
                .slopes
                .get_mut(of_mean.clone())
                .into_iter()
                .flatten()
                .zip(slopes)
                .for_each(|(total, slope)| *total += slope);
            let Some(in_root) = in_roots.get_mut(row.min(self.roots.len() - 1)) else { continue };
            let view = |vector| DVectorView::from_slice(vector, side);
            match self.spread {
                MatrixSpread::Cov => in_root.ger(1.0, &view(slopes), &view(&point.z[own]), 1.0),
                MatrixSpread::Precision => {
                    in_root.ger(1.0, &(view(&means.values[of_mean]) - view(&point.x[own])), &view(gradient), 1.0)
                }
            }
            (0..side).for_each(|at| in_root[(at, at)] += self.sign() * point.jacobian / root.lower()[(at, at)]);
        }
        for ((root, in_root), out) in
            self.roots.iter().zip(&in_roots).zip(matrices.slopes.chunks_exact_mut(side * side))
        {
            out.copy_from_slice(pull_back_cholesky(root.lower(), in_root).as_slice());
        }
    }

    fn can_learn(&self) -> bool {
        true
    }

    fn observe(&mut self, operands: &[Operand], x: &[f64]) {
        let mut z = x.to_vec();
        self.unconstrain(operands, x, &mut z);
        self.spreads.iter_mut().zip(z).for_each(|(spread, z)| spread.add(z));
    }

    fn settle(&mut self) {
        self.is_centred =
            self.spreads.iter().map(|spread| spread.variance()).sum::<f64>() < PINNED_DOWN * self.spreads.len() as f64;
    }
}
