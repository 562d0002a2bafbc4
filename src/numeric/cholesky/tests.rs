//! The dense factor against nalgebra's decompositions.

use nalgebra::{DMatrix, DVector};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use rand::{RngExt, SeedableRng};
use rand_xoshiro::Xoshiro256PlusPlus;

use super::{Cholesky, NotPositive};

fn random(rows: usize, columns: usize, seed: u64) -> DMatrix<f64> {
    let mut rng = Xoshiro256PlusPlus::seed_from_u64(seed);
    DMatrix::from_fn(rows, columns, |_, _| rng.random_range(-1.0..1.0))
}

fn positive_definite(n: usize, seed: u64) -> DMatrix<f64> {
    let x = random(n, n, seed);
    &x * x.transpose() + DMatrix::identity(n, n)
}

fn close(actual: &DMatrix<f64>, expected: &DMatrix<f64>) -> bool {
    (actual - expected).norm() <= 1e-11 * expected.norm()
}

fn order() -> impl Strategy<Value = usize> {
    prop_oneof![3 => 1..9_usize, 3 => 9..70_usize, 1 => 190..300_usize]
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 48, rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

    #[test]
    fn agrees_with_nalgebra(n in order(), count in prop_oneof![Just(1), 0..20_usize, 190..210_usize], seed: u64) {
        let a = positive_definite(n, seed);
        let mut lower_only = a.clone();
        lower_only.fill_upper_triangle(f64::NAN, 1);
        let mut factor = Cholesky::new(n);
        factor.factor(lower_only.as_slice()).unwrap();
        let reference = a.cholesky().unwrap();
        let (l, inverse) = (reference.l(), reference.inverse());
        prop_assert!(close(factor.lower(), &l));
        prop_assert!((factor.log_det() - reference.ln_determinant()).abs() < 1e-9);

        let x = random(n, count, !seed);
        let after = |operation: fn(&Cholesky, &mut [f64])| {
            let mut x = x.clone();
            operation(&factor, x.as_mut_slice());
            x
        };
        prop_assert!(close(&after(Cholesky::mul_lower), &(&l * &x)));
        prop_assert!(close(&after(Cholesky::mul_upper), &(l.transpose() * &x)));
        prop_assert!(close(&(&l * after(Cholesky::solve_lower)), &x));
        prop_assert!(close(&(l.transpose() * after(Cholesky::solve_upper)), &x));
        prop_assert!(close(&after(Cholesky::solve), &(&inverse * &x)));

        let mut ours = DMatrix::zeros(n, n);
        factor.inverse(ours.as_mut_slice());
        prop_assert!(close(&ours, &inverse));
        prop_assert!((DVector::from(factor.inverse_diagonal()) - inverse.diagonal()).norm() < 1e-11);
    }

    #[test]
    fn a_bad_element_fails_at_its_row(n in order(), i: usize, j: usize, kind in 0..3_usize) {
        let (i, j) = (i % n, j % (i % n + 1));
        let mut a = positive_definite(n, 1);
        a[(i, j)] = [f64::NAN, f64::INFINITY, -1e9][kind];
        prop_assert_eq!(Cholesky::new(n).factor(a.as_slice()), Err(NotPositive { pivot: i }));
    }

    #[test]
    fn rcond_is_near_the_ratio_of_singular_values(n in 2..40_usize, digits in 0..12, seed: u64) {
        let mut x = random(n + 5, n, seed);
        x.set_column(n - 1, &(x.column(0) + x.column(n - 1) * 0.1_f64.powi(digits)));
        x.column_iter_mut().for_each(|mut column| { column.normalize_mut(); });
        let singular = x.singular_values();
        let mut l = x.qr().r().transpose();
        l.row_mut(0).scale_mut(1e170);
        l.row_mut(1).scale_mut(1e-170);
        let ratio = Cholesky::from_lower(l).rcond() / (singular.min() / singular.max());
        prop_assert!((0.99..3.0).contains(&ratio), "{ratio}");
    }
}

#[test]
fn a_zero_pivot_names_the_dependent_variables() {
    let factor = Cholesky::from_lower(DMatrix::from_row_slice(3, 3, &[2.0, 0.0, 0.0, 1.0, 1.0, 0.0, 7.0, 0.0, 0.0]));
    let direction = factor.null_direction();
    assert_eq!(factor.rcond(), 0.0);
    assert!((direction[0] * direction[2] + 0.5).abs() < 1e-12 && direction[1].abs() < 1e-12);
}

#[test]
fn a_long_run_of_zero_pivots_does_not_overflow() {
    let l = DMatrix::from_fn(60, 60, |i, j| f64::from(i == j + 1));
    assert!((Cholesky::from_lower(l).null_direction()[0].abs() - 1.0).abs() < 1e-12);
    assert_eq!(Cholesky::new(3).rcond(), 0.0);
}

#[test]
fn the_determinant_may_be_out_of_range() {
    for scale in [1e-300, 1e300] {
        let mut factor = Cholesky::new(9);
        factor.factor(DMatrix::from_diagonal_element(9, 9, scale).as_slice()).unwrap();
        assert!((factor.log_det() - 9.0 * f64::ln(scale)).abs() < 1e-9);
    }
}

#[test]
fn an_empty_matrix_has_a_factor() {
    let mut factor = Cholesky::new(0);
    factor.factor(&[]).unwrap();
    factor.solve(&mut []);
    assert_eq!((factor.log_det(), factor.rcond(), factor.inverse_diagonal()), (0.0, 1.0, vec![]));
}
