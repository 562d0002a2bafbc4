//! The conformance suite. A distribution joins it with a row in `reference::ROWS` or in `multivariate::ROWS`.

mod constraint;
mod density;
mod multivariate;
mod reference;
mod univariate;

use super::{Range, Univariate};

const INF: f64 = f64::INFINITY;

#[track_caller]
fn assert_close(found: f64, expected: f64, tolerance: f64, context: impl std::fmt::Debug) {
    let close = found == expected || (found / expected - 1.0).abs() <= tolerance;
    assert!(close, "{context:?}: found {found:e}, expected {expected:e}");
}

/// Compares a slope with a five-point difference of `f`, which takes the distance moved.
#[track_caller]
fn assert_slope(found: f64, step: f64, mut f: impl FnMut(f64) -> f64, context: impl std::fmt::Debug) {
    let expected = (8.0 * (f(step) - f(-step)) - (f(2.0 * step) - f(-2.0 * step))) / (12.0 * step);
    let tolerance = 1e-6 * expected.abs() + 1e-12 * (10.0 + f(0.0).abs()) / step;
    assert!((found - expected).abs() <= tolerance, "{context:?}: found {found:e}, expected {expected:e}");
}

/// Kolmogorov's test on a grid of quantiles. It rejects the true law less than once in 100,000 times.
fn fits(draws: &[f64], law: &Univariate) -> bool {
    let n = draws.len() as f64;
    let misfit = |x: f64| (draws.iter().filter(|&&draw| draw <= x).count() as f64 / n - law.cdf(x)).abs();
    (1..20).all(|i| misfit(law.quantile(f64::from(i) / 20.0)) < 2.5 / n.sqrt())
}

#[test]
fn a_value_out_of_range_is_quoted() {
    let rows: &[(Range, &[f64], &str)] = &[
        (Range::Real, &[f64::NAN], "must be finite, but is NaN"),
        (Range::Positive, &[-4.75], "must be positive, but is -4.75"),
        (Range::Positive, &[INF], "must be finite, but is inf"),
        (Range::NonNegative, &[-1e-30], "must be zero or more, but is -1e-30"),
        (Range::Probability, &[1.0 + f64::EPSILON], "must be between 0 and 1, but is 1.0000000000000002"),
        (Range::Count, &[2.5], "must be a whole number, zero or more, but is 2.5"),
        (Range::PositiveVector, &[1.0, 0.0], "must be positive, but element 2 is 0"),
        (Range::Simplex, &[0.7, 0.2], "must sum to 1, but sums to 0.9"),
        (Range::Simplex, &[1.5, -0.5], "must be zero or more, but element 2 is -0.5"),
        (Range::PositiveDefinite, &[1.0, 0.0, 0.0, -2.0], "must be positive definite, but element [2,2] is -2"),
        (
            Range::PositiveDefinite,
            &[1.0, 0.5, 0.4, 1.0],
            "must be symmetric, but element [1,2] is 0.5 and element [2,1] is 0.4",
        ),
    ];
    for &(range, value, message) in rows {
        assert_eq!(range.check(value).unwrap_err(), message);
    }
}

#[test]
fn edges_and_rounding_are_in_range() {
    assert_eq!(Range::Probability.check(&[0.0, 1.0]), Ok(()));
    assert_eq!(Range::Count.check(&[0.0]), Ok(()));
    assert_eq!(Range::Simplex.check(&[0.3333, 0.3333, 0.3333, 0.0]), Ok(()));
    assert_eq!(Range::PositiveDefinite.check(&[1.0, 1e-17, -1e-17, 1.0]), Ok(()));
}
