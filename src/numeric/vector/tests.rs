//! The vector kernels against scalar loops.

use proptest::collection::vec;
use proptest::prelude::*;

use super::*;
use crate::numeric::simd::testing::{on_every_level, seeded};

/// Checks `kernel` against `twin`, within an error that may depend on the true value.
fn check(kernel: fn(&[f64], &mut [f64]), twin: fn(f64) -> f64, tolerance: fn(f64) -> f64, x: &[f64]) {
    on_every_level(1, || {
        let mut out = vec![0.0; x.len()];
        kernel(x, &mut out);
        for (&x, &found) in x.iter().zip(&out) {
            let wanted = twin(x);
            let close = wanted.is_finite() && (found - wanted).abs() <= tolerance(wanted);
            assert!(
                close || found == wanted || (found.is_nan() && wanted.is_nan()),
                "{found:e}, not {wanted:e}, at {x:e}"
            );
        }
    });
}

fn two_ulp(x: f64) -> f64 {
    2.0 * (x.abs().next_up() - x.abs())
}

fn check_all(x: &[f64]) {
    check(exp, |x| if x < -708.0 { 0.0 } else { x.exp() }, two_ulp, x);
    check(ln, f64::ln, two_ulp, x);
    let near = |wanted| 3.0 * two_ulp(wanted) + 1e-307;
    check(sigmoid, |x| if x < 0.0 { x.exp() / (1.0 + x.exp()) } else { 1.0 / (1.0 + (-x).exp()) }, near, x);
    check(softplus, |x| if x > 40.0 { x } else { x.exp().ln_1p() }, near, x);
    for x in [x.to_vec(), x.iter().map(|x| x * 1500.0).collect()] {
        check(sin, f64::sin, |_| two_ulp(1.0), &x);
        check(cos, f64::cos, |_| two_ulp(1.0), &x);
    }
    check(normal_cdf, |x| 0.5 * libm::erfc(-x * FRAC_1_SQRT_2), |_| 1.5e-7, x);
}

#[test]
fn functions_are_right_at_the_edges() {
    let edges =
        [0.0, 5e-324, 1e-310, f64::MIN_POSITIVE, 1.0, 708.0, 709.78, 709.79, 746.0, f64::MAX, f64::INFINITY, f64::NAN];
    check_all(&edges);
    check_all(&edges.map(|x| -x));
}

#[test]
fn functions_are_right_on_a_fine_grid() {
    check_all(&(-50_000..50_000).map(|i| f64::from(i) * 1.234567e-4).collect::<Vec<_>>());
}

fn plain_dot(a: &[f64], b: &[f64]) -> f64 {
    a.iter().zip(b).map(|(a, b)| a * b).sum()
}

proptest! {
    #![proptest_config(seeded(64))]

    #[test]
    fn functions_match_their_twins(x in vec(prop_oneof![-750.0..750.0, any::<u64>().prop_map(f64::from_bits)], 0..300)) {
        check_all(&x);
    }

    #[test]
    fn reductions_match_their_twins(pairs in vec((-1.0..1.0, -1.0..1.0), 0..100), alpha in -2.0..2.0) {
        let (a, b): (Vec<f64>, Vec<f64>) = pairs.into_iter().unzip();
        on_every_level(1, || {
            assert!((dot(&a, &b) - plain_dot(&a, &b)).abs() < 1e-13);
            assert!((sum(&a) - a.iter().sum::<f64>()).abs() < 1e-13);
            let mut y = b.clone();
            axpy(alpha, &a, &mut y);
            assert!((0..a.len()).all(|i| (y[i] - (alpha * a[i] + b[i])).abs() < 1e-15));
        });
    }

    #[test]
    fn copies_match_their_twins(len in 1..20_usize, gap in 0..9_usize, rows in 1..9_usize) {
        let from = Vec::from_iter((0..rows * len).map(|at| at as f64));
        on_every_level(1, || {
            // The last row ends with its run.
            let (stride, mut column) = (len + gap, vec![0.0; rows]);
            let mut out = vec![f64::NAN; rows * stride - gap];
            copy_rows(&from, len, &mut out, stride);
            assert!(out.chunks(stride).map(|row| &row[..len]).eq(from.chunks(len)));
            assert_eq!(count_nan(&out), (rows - 1) * gap);
            copy_strided(&from, len, &mut column);
            assert!(column.iter().eq(from.iter().step_by(len)));
        });
    }

    #[test]
    fn dots_match_their_twin(
        len in 0..70_usize,
        a in vec(-1.0..1.0, 50..200),
        b in vec(-1.0..1.0, 50..200),
        at in vec((prop_oneof![9 => 0..100_usize, 1 => Just(usize::MAX / 2)], 0..100_usize), 0..40),
    ) {
        let (a_at, b_at): (Vec<_>, Vec<_>) = at.iter().copied().unzip();
        on_every_level(1, || {
            let mut out = vec![0.0; at.len()];
            dots(len, &a, &a_at, &b, &b_at, &mut out);
            for (&(i, j), found) in at.iter().zip(out) {
                match (a.get(i..i + len), b.get(j..j + len)) {
                    (Some(a), Some(b)) => assert!((found - plain_dot(a, b)).abs() < 1e-13),
                    _ => assert!(found.is_nan()),
                }
            }
        });
    }
}
