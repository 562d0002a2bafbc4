//! Every multivariate family against SciPy's density, and its draws against its marginals.

use super::{INF, assert_close, fits};
use crate::distribution::Family::{self, *};
use crate::distribution::{Link, MatrixSpread, Multivariate, Univariate};
use crate::numeric::random::stream;
use nalgebra::DMatrix;
use std::f64::consts::LN_2;

const MEAN: &[f64] = &[1.0, -2.0, 0.5];
const PROBS: &[f64] = &[0.2, 0.5, 0.3];
const SCALE: &[f64] = &[2.0, 0.6, -0.3, 0.6, 1.0, 0.2, -0.3, 0.2, 1.5];
const VECTOR: &[f64] = &[0.3, -1.0, 2.0];
const MATRIX: &[f64] = &[3.0, -0.5, 0.4, -0.5, 2.0, 0.7, 0.4, 0.7, 4.0];

/// A family of dimension 3, its arguments, a value, and the log density there.
type Row = (Family, &'static [&'static [f64]], &'static [f64], f64);

pub const ROWS: &[Row] = &[
    (Categorical(Link::Identity), &[&[0.19999, 0.499975, 0.299985]], &[2.0], -LN_2),
    (Categorical(Link::Canonical), &[MEAN], &[2.0], -3.50459690234),
    (MvNormal(MatrixSpread::Cov), &[MEAN, SCALE], VECTOR, -4.51611944579),
    (MvNormal(MatrixSpread::Precision), &[MEAN, SCALE], VECTOR, -5.23101265515),
    (Dirichlet, &[&[2.0, 3.5, 1.5]], PROBS, 1.5547675813),
    (Dirichlet, &[&[0.05, 0.8, 2.0]], PROBS, -2.09805440478),
    (Multinomial, &[&[12.0], PROBS], &[3.0, 9.0, 0.0], -5.67301081599),
    (Wishart, &[&[5.5], SCALE], MATRIX, -11.7483087145),
    (InvWishart, &[&[14.0], SCALE], MATRIX, -56.0044741027),
    (Lkj, &[&[2.5]], &[1.0, 0.3, -0.2, 0.3, 1.0, 0.5, -0.2, 0.5, 1.0], -1.16270541799),
    (OrderedLogistic, &[&[0.4], &[-0.5, 1.5]], &[2.0], -0.773902657716),
];

/// A distribution, a value, and the log density there.
fn cases() -> Vec<(Multivariate, &'static [f64], f64)> {
    let mut by_inverse = law(Wishart, 3, &[&[5.5], MATRIX]);
    by_inverse.marginal(0);
    by_inverse.set_inverse_scale(SCALE).unwrap();
    let rows = ROWS.iter().map(|&(family, arguments, x, expected)| (law(family, 3, arguments), x, expected));
    rows.chain([(by_inverse, MATRIX, -10.1996904823)]).collect()
}

pub fn law(family: Family, dim: usize, arguments: &[&[f64]]) -> Multivariate {
    let mut law = Multivariate::new(family, dim);
    arguments.iter().enumerate().for_each(|(i, value)| law.set(i, value).unwrap());
    law
}

/// A draw to a column.
fn draws(law: &mut Multivariate, len: usize, count: usize) -> DMatrix<f64> {
    let (mut rng, mut sample) = (stream(2, &[]), DMatrix::from_element(len, count, f64::NAN));
    sample.as_mut_slice().chunks_mut(len).for_each(|out| law.draw(&mut rng, out));
    sample
}

/// Whether the average lies within 4.5 standard errors of `expected`.
fn averages(values: impl Iterator<Item = f64>, expected: f64) -> bool {
    let (sum, squares) = values.map(|x| x - expected).fold((0.0, 0.0), |(sum, squares), x| (sum + x, squares + x * x));
    sum.abs() < 4.5 * squares.sqrt()
}

#[test]
fn densities_match_scipy() {
    for (case, (mut law, x, expected)) in cases().into_iter().enumerate() {
        assert_close(law.log_density(x), expected, 1e-10, case);
    }
    assert_eq!(law(Categorical(Link::Canonical), 2, &[&[1000.0, -1000.0]]).log_density(&[2.0]), -2000.0);
}

#[test]
fn draws_match_the_marginals_and_reject_slightly_wrong_ones() {
    for (case, (mut law, x, _)) in cases().into_iter().enumerate() {
        for (element, values) in draws(&mut law, x.len(), 40_000).row_iter().enumerate() {
            let (values, marginal): (Vec<_>, _) = (values.iter().copied().collect(), law.marginal(element));
            let (mean, variance) = (marginal.mean.unwrap(), marginal.variance.unwrap());
            if variance == 0.0 {
                assert!(values.iter().all(|&x| x == mean), "{case}");
                continue;
            }
            let squares = || values.iter().map(|x| (x - mean).powi(2));
            assert!(averages(values.iter().copied(), mean) && averages(squares(), variance), "{case}: {marginal:?}");
            assert!(!averages(values.iter().copied(), mean + 0.05 * variance.sqrt()), "{case}: {marginal:?}");
            assert!(!averages(squares(), 1.3 * variance), "{case}: {marginal:?}");
            assert!(marginal.law.is_none_or(|law| fits(&values, &law)), "{case}: {marginal:?}");
        }
    }
}

#[test]
fn normal_draws_have_the_whole_covariance() {
    let given = DMatrix::from_row_slice(3, 3, SCALE);
    for (spread, cov) in [(MatrixSpread::Cov, given.clone()), (MatrixSpread::Precision, given.try_inverse().unwrap())] {
        let sample = draws(&mut law(MvNormal(spread), 3, &[&[0.0; 3], SCALE]), 3, 20_000);
        for (i, j) in [(0, 0), (1, 1), (2, 2), (0, 1), (0, 2), (1, 2)] {
            assert!(averages(sample.column_iter().map(|x| x[i] * x[j]), cov[(i, j)]), "{spread:?} at {i}, {j}");
        }
    }
}

#[test]
fn large_wishart_draws_are_symmetric_and_have_their_mean() {
    const DIM: usize = 35;
    let scale = DMatrix::from_fn(DIM, DIM, |i, j| 0.6_f64.powi(i.abs_diff(j) as i32));
    let [direct, inverse] = [Wishart, InvWishart].map(|family| law(family, DIM, &[&[60.0], scale.as_slice()]));
    let mut by_inverse = direct.clone();
    by_inverse.set_inverse_scale(scale.clone().try_inverse().unwrap().as_slice()).unwrap();
    for (mut law, factor) in [(direct, 60.0), (by_inverse, 60.0), (inverse, 1.0 / 24.0)] {
        let sample = draws(&mut law, DIM * DIM, 300);
        assert!(sample.row_iter().zip(&scale).all(|(values, s)| averages(values.iter().copied(), factor * s)));
        let first = DMatrix::from_column_slice(DIM, DIM, sample.column(0).as_slice());
        assert!(first == first.transpose() && law.log_density(first.as_slice()).is_finite());
    }
}

#[test]
fn correlation_draws_follow_their_density_in_five_dimensions() {
    let [mut wide, mut narrow] = [0.7, 1.7].map(|eta| law(Lkj, 5, &[&[eta]]));
    let sample = draws(&mut wide, 25, 10_000);
    // A ratio of two densities has a mean of 1 only if both are normalised and the draws are from the second.
    let ratios = sample.as_slice().chunks(25).map(|x| (narrow.log_density(x) - wide.log_density(x)).exp());
    let ratios: Vec<_> = ratios.collect();
    assert!(averages(ratios.iter().copied(), 1.0) && !averages(ratios.iter().copied(), 1.15));
    let (last, beta) = (wide.marginal(23).law.unwrap(), Univariate::new(Beta, &[2.2, 2.2]));
    assert!(fits(&sample.row(23).iter().copied().collect::<Vec<_>>(), &last));
    assert_close(last.cdf(0.4), beta.cdf(0.7), 1e-12, "marginal");
    assert_close(last.log_density(0.4), beta.log_density(0.7) - LN_2, 1e-12, "marginal");
}

#[test]
fn ordinal_labels_keep_their_digits_far_from_the_cutpoints() {
    let mut far = law(OrderedLogistic, 3, &[&[1000.0], &[0.0, LN_2]]);
    assert_close(far.log_density(&[1.0]), -1000.0, 1e-14, "first");
    assert_close(far.log_density(&[2.0]), -1000.0, 1e-14, "second");
    assert_eq!(far.set(1, &[2.0, 2.0]).unwrap_err(), "must increase, but element 1 is 2 and element 2 is 2");
}

#[test]
fn modes_beat_draws_and_their_own_neighbours() {
    for (case, (mut law, x, _)) in cases().into_iter().enumerate() {
        let mut mode = x.to_vec();
        // Only the sparse Dirichlet is unbounded.
        assert_eq!(law.mode(&mut mode), case != 5, "{case}");
        let peak = if case == 5 { continue } else { law.log_density(&mode) };
        for draw in draws(&mut law, x.len(), 500).as_slice().chunks(x.len()) {
            let near: Vec<_> = mode.iter().zip(draw).map(|(m, x)| m + 1e-3 * (x - m)).collect();
            assert!(
                law.log_density(draw).is_finite() && law.log_density(draw).max(law.log_density(&near)) <= peak,
                "{case}"
            );
        }
    }
    assert!(!law(Wishart, 3, &[&[4.0], SCALE]).mode(&mut [0.0; 9]));
    assert!(!law(Dirichlet, 2, &[&[1.0, 1.0]]).mode(&mut [0.0; 2]));
}

#[test]
fn a_tiny_concentration_gives_valid_draws() {
    let mut sparse = law(Dirichlet, 3, &[&[0.001, 0.001, 0.002]]);
    let sample = draws(&mut sparse, 3, 4000);
    assert!(sample.as_slice().chunks(3).all(|x| sparse.log_density(x).is_finite()));
    assert!(sample.row_iter().zip([0.25, 0.25, 0.5]).all(|(values, mean)| averages(values.iter().copied(), mean)));
}

#[test]
fn impossible_labels_are_never_drawn() {
    let probs: &[f64] = &[0.0, 0.4, 0.0, 0.6, 0.0];
    assert!(draws(&mut law(Categorical(Link::Identity), 5, &[probs]), 1, 200).iter().all(|&k| k == 2.0 || k == 4.0));
    let counts = draws(&mut law(Multinomial, 5, &[&[7.0], probs]), 5, 200);
    assert!(counts.column_iter().all(|k| k[1] + k[3] == 7.0 && k.sum() == 7.0));
}

#[test]
fn values_outside_the_support_have_no_density() {
    let rows: [(_, &[&[f64]], &[f64]); 10] = [
        (OrderedLogistic, &[&[0.0], &[0.0, 1.0]], &[4.0]),
        (Lkj, &[&[2.0]], SCALE),
        (Lkj, &[&[2.0]], &[1.0, 0.9, -0.9, 0.9, 1.0, 0.9, -0.9, 0.9, 1.0]),
        (Categorical(Link::Identity), &[PROBS], &[0.0]),
        (Categorical(Link::Identity), &[PROBS], &[1.5]),
        (Categorical(Link::Identity), &[PROBS], &[4.0]),
        (Dirichlet, &[PROBS], &[0.2, 0.2, 0.2]),
        (Multinomial, &[&[4.0], PROBS], &[1.0, 1.0, 1.0]),
        (MvNormal(MatrixSpread::Cov), &[MEAN, SCALE], &[0.0, INF, 0.0]),
        (Wishart, &[&[4.0], SCALE], &[1.0; 9]),
    ];
    for (family, arguments, x) in rows {
        assert_eq!(law(family, 3, arguments).log_density(x), -INF, "{family:?} at {x:?}");
    }
}

#[test]
fn an_inverse_wishart_lacks_moments_at_few_degrees_of_freedom() {
    for (df, expected) in [(4.0, (false, false)), (6.0, (true, false)), (6.5, (true, true))] {
        for marginal in [0, 1].map(|element| law(InvWishart, 3, &[&[df], SCALE]).marginal(element)) {
            assert_eq!((marginal.mean.is_some(), marginal.variance.is_some()), expected, "{df}");
        }
    }
}

#[test]
fn bad_arguments_are_refused() {
    let refusal = |argument, value: &[f64]| Multivariate::new(Wishart, 2).set(argument, value).unwrap_err();
    assert_eq!(refusal(0, &[1.0]), "must be above 1 for a 2 × 2 matrix, but is 1");
    assert_eq!(refusal(1, SCALE), "must have 4 elements, but has 9");
    assert_eq!(
        refusal(1, &[1.0, 2.0, 2.0, 1.0]),
        "must be positive definite, but its leading 2 × 2 block is singular or indefinite"
    );
}
