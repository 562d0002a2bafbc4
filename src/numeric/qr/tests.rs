//! The streamed triangle against XᵀX, and against a stiff problem whose answer is known.

use nalgebra::{DMatrix, DVector};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use rand::{RngExt, SeedableRng};
use rand_xoshiro::Xoshiro256PlusPlus;

use super::StreamedQr;

/// Streams `x` in batches, dealt between two triangles that are merged at the end.
fn triangle(mut x: DMatrix<f64>, batch: usize) -> DMatrix<f64> {
    let (n, p) = x.shape();
    let mut halves = [StreamedQr::new(p), StreamedQr::new(p)];
    for first in (0..n).step_by(batch) {
        halves[usize::from(first > n / 2)].add(&mut x.as_mut_slice()[first..], n, batch.min(n - first));
    }
    let [mut whole, other] = halves;
    whole.merge(&other);
    whole.upper()
}

fn width() -> impl Strategy<Value = usize> {
    prop_oneof![2..20_usize, 90..170_usize]
}

fn batch() -> impl Strategy<Value = usize> {
    prop_oneof![1..12_usize, 12..300_usize, Just(2000)]
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 48, rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

    #[test]
    fn squares_to_the_gram_matrix(
        p in prop_oneof![Just(1), width()],
        n in prop_oneof![1..100_usize, 500..700_usize],
        batch in batch(),
        seed: u64,
    ) {
        let mut rng = Xoshiro256PlusPlus::seed_from_u64(seed);
        let mut x = DMatrix::from_fn(n, p, |_, _| rng.random_range(-1.0..1.0));
        for j in 1..p {
            match rng.random_range(0..8) {
                0 => x.column_mut(j).fill(0.0),
                1 => x.set_column(j, &x.column(rng.random_range(0..j)).into_owned()),
                _ => {}
            }
        }
        let scales: Vec<f64> = (0..p).map(|_| [1e-200, 1.0, 1e200][rng.random_range(0..3)]).collect();
        let r = triangle(DMatrix::from_fn(n, p, |i, j| x[(i, j)] * scales[j]), batch);
        let r = DMatrix::from_fn(p, p, |i, j| r[(i, j)] / scales[j]);
        prop_assert!(r == r.upper_triangle() && r.diagonal().min() >= 0.0);
        prop_assert!((r.tr_mul(&r) - x.tr_mul(&x)).norm() < 1e-13 * x.norm_squared());
    }

    #[test]
    fn light_rows_survive_heavy_ones(p in width(), batch in batch(), place in 0..3_usize, seed: u64) {
        // Small integers and a power of two keep the response exact, so the solution is known.
        let mut rng = Xoshiro256PlusPlus::seed_from_u64(seed);
        let (n, heavy) = (3 * p + 10, p / 2);
        let solution = DVector::from_fn(p, |_, _| f64::from(rng.random_range(-9..10)));
        let mut x = DMatrix::from_fn(n, p + 1, |_, _| f64::from(rng.random_range(-99..100)));
        x.rows_mut(place * (n - heavy) / 2, heavy).scale_mut(2.0_f64.powi(30));
        x.set_column(p, &(x.columns(0, p) * &solution));
        let r = triangle(x, batch);
        let found = r.view((0, 0), (p, p)).solve_upper_triangular(&r.view((0, p), (p, 1))).unwrap();
        prop_assert!((found - solution).norm() < 1e-11);
    }
}

#[test]
fn a_nan_reaches_the_triangle() {
    assert!(triangle(DMatrix::from_element(1, 1, f64::NAN), 1)[0].is_nan());
}
