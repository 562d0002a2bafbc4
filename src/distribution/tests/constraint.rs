//! Each map from free coordinates against its inverse, and against finite differences.

use super::assert_slope;
use crate::distribution::Constraint::{self, *};
use crate::distribution::Range;
use crate::numeric::vector::dot;
use nalgebra::DMatrix;

/// A constraint, a dimension, and free coordinates.
fn cases() -> impl Iterator<Item = (Constraint, usize, Vec<f64>)> {
    let sizes = [(1, 1.0), (2, 1.0), (3, 0.0), (3, 1e-3), (4, 1.5), (7, 0.6)];
    [Simplex, PositiveDefinite, Correlation].into_iter().flat_map(move |constraint| {
        sizes.map(|(dim, reach)| {
            (constraint, dim, (0..constraint.free_len(dim)).map(|i| reach * (2.3 * i as f64 + 1.0).sin()).collect())
        })
    })
}

/// The value and its log Jacobian, once coordinate `at` has moved by `step`.
fn moved(constraint: Constraint, dim: usize, free: &[f64], at: usize, step: f64) -> (Vec<f64>, f64) {
    let free: Vec<_> = free.iter().enumerate().map(|(i, y)| if i == at { y + step } else { *y }).collect();
    let mut value = vec![f64::NAN; if constraint == Simplex { dim } else { dim * dim }];
    let ln_jacobian = constraint.constrain(&free, &mut value);
    (value, ln_jacobian)
}

#[test]
fn values_are_in_the_support_and_map_back() {
    for (constraint, dim, free) in cases() {
        let (value, mut back) = (moved(constraint, dim, &free, 0, 0.0).0, vec![f64::NAN; free.len()]);
        if constraint == Simplex {
            assert_eq!(Range::Simplex.check(&value), Ok(()));
        } else {
            let matrix = DMatrix::from_column_slice(dim, dim, &value);
            assert!(matrix == matrix.transpose() && matrix.clone().cholesky().is_some());
            assert!(constraint != Correlation || matrix.diagonal().iter().all(|&x| x == 1.0));
        }
        constraint.unconstrain(&value, &mut back);
        assert!(free.iter().zip(&back).all(|(a, b)| (a - b).abs() < 1e-10), "{constraint:?}: {free:?}, {back:?}");
    }
}

#[test]
fn zeros_give_the_centre() {
    assert!(moved(Simplex, 4, &[0.0; 3], 0, 0.0).0.iter().all(|p| (p - 0.25).abs() < 1e-15));
    assert_eq!(moved(PositiveDefinite, 2, &[0.0; 3], 0, 0.0).0, [1.0, 0.0, 0.0, 1.0]);
    assert_eq!(moved(Correlation, 2, &[0.0], 0, 0.0).0, [1.0, 0.0, 0.0, 1.0]);
}

#[test]
fn the_jacobian_is_the_determinant_of_finite_differences() {
    for (constraint, dim, free) in cases() {
        let is_kept = |at: &usize| match constraint {
            Simplex => at + 1 < dim,
            PositiveDefinite => at % dim <= at / dim,
            Correlation => at % dim < at / dim,
        };
        let kept: Vec<_> = (0..dim * dim).filter(is_kept).collect();
        let jacobian = DMatrix::from_fn(kept.len(), free.len(), |i, j| {
            let [below, above] = [-1e-5, 1e-5].map(|step| moved(constraint, dim, &free, j, step).0[kept[i]]);
            (above - below) / 2e-5
        });
        let found = moved(constraint, dim, &free, 0, 0.0).1;
        assert!((found - jacobian.determinant().abs().ln()).abs() < 1e-7, "{constraint:?} in {dim}: {found}");
    }
}

#[test]
fn pulled_slopes_match_finite_differences() {
    for ((constraint, dim, free), jacobian) in cases().flat_map(|case| [(case.clone(), false), (case, true)]) {
        let len = moved(constraint, dim, &free, 0, 0.0).0.len();
        let slopes: Vec<_> = (0..len).map(|i| (1.7 * i as f64).cos()).collect();
        let mut found = vec![f64::NAN; free.len()];
        constraint.pull_back(&free, &slopes, jacobian, &mut found);
        for (at, &found) in found.iter().enumerate() {
            let f = |step| {
                let (value, ln_jacobian) = moved(constraint, dim, &free, at, step);
                dot(&value, &slopes) + f64::from(jacobian) * ln_jacobian
            };
            assert_slope(found, 1e-3, f, (constraint, dim, at, jacobian));
        }
    }
}

#[test]
fn far_coordinates_keep_a_finite_jacobian_and_slopes() {
    for (constraint, far) in [(Simplex, 900.0), (Simplex, -900.0), (PositiveDefinite, -900.0), (Correlation, 900.0)] {
        let mut found = vec![far; constraint.free_len(3)];
        let (value, ln_jacobian) = moved(constraint, 3, &found, 0, 0.0);
        constraint.pull_back(&found.clone(), &value, true, &mut found);
        assert!(value.iter().chain(&found).chain([&ln_jacobian]).all(|x| x.is_finite()), "{constraint:?}");
    }
}
