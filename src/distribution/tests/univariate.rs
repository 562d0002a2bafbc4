//! Every univariate family against reference values, and its draws against its CDF.

use super::reference::{EXTREMES, LEVELS, ROWS};
use super::{INF, assert_close, fits};
use crate::distribution::Family::*;
use crate::distribution::{Link::*, Pace::*, Spread::*, Univariate};
use crate::numeric::random::stream;

fn draws(law: &Univariate, count: usize) -> Vec<f64> {
    let mut rng = stream(1, &[]);
    (0..count).map(|_| law.draw(&mut rng)).collect()
}

fn laws() -> impl Iterator<Item = Univariate> {
    ROWS.iter().map(|row| Univariate::new(row.family, row.arguments))
}

#[test]
fn densities_probabilities_and_moments_match_scipy() {
    for (row, law) in ROWS.iter().zip(laws()) {
        for (level, [x, log_density, cdf]) in LEVELS.into_iter().zip(row.points) {
            assert_close(law.quantile(level), x, 1e-10, law);
            assert_close(law.log_density(x), log_density, 1e-8, law);
            assert_close(law.cdf(x), cdf, 1e-8, law);
        }
        for (found, expected) in [law.mean(), law.variance()].into_iter().zip(row.moments) {
            assert_close(found.unwrap_or(INF), expected.unwrap_or(INF), 1e-10, law);
        }
    }
}

#[test]
fn extreme_parameters_and_far_tails_match_mpmath() {
    for &(family, arguments, x, [log_density, lower, upper]) in EXTREMES {
        let law = Univariate::new(family, arguments);
        assert_close(law.log_density(x), log_density, 1e-9, (law, x));
        assert_close(law.cdf(x), lower.exp(), 1e-8, (law, x));

        // Truncation divides the density by a tail, which shows the tail even where it underflows.
        let next = if law.is_discrete() { x + 1.0 } else { x };
        for (part, at, tail) in [(law.within(-INF, x), x, lower), (law.within(next, INF), next, upper)] {
            let found = law.log_density(at) - part.log_density(at);
            assert!((found - tail).abs() < 1e-9 + 1e-11 * tail.abs(), "{part:?}: found {found}, expected {tail}");
        }
        if (-700.0..-1e-4).contains(&lower) && !law.is_discrete() {
            assert_close(law.quantile(lower.exp()), x, 1e-8, (law, x));
        }
    }
}

#[test]
fn quantiles_invert_the_cdf_far_in_the_tails() {
    for &(family, arguments, x, [_, lower, upper]) in EXTREMES.iter().filter(|row| row.3[1].min(row.3[2]) < -5.0) {
        let whole = Univariate::new(family, arguments);
        let law = if lower < upper { whole.within(-INF, x) } else { whole.within(x, INF) };
        let median = law.quantile(0.5);
        if law.is_discrete() {
            assert!(law.cdf(median - 1.0) < 0.5 && law.cdf(median) >= 0.5, "{law:?}");
        } else {
            assert_close(law.cdf(median), 0.5, 1e-6, law);
        }
    }
}

#[test]
fn a_count_is_the_quantile_of_its_own_cdf() {
    for law in laws().filter(Univariate::is_discrete) {
        for k in LEVELS.map(|level| law.quantile(level)) {
            assert_eq!(law.quantile(law.cdf(k)), k, "{law:?}");
        }
    }
}

#[test]
fn draws_follow_the_cdf_and_reject_a_slightly_wrong_law() {
    for law in laws() {
        let sample = draws(&law, 20_000);
        assert!(fits(&sample, &law), "{law:?}");
        let mut arguments = law.arguments().to_vec();
        arguments.iter_mut().rev().take(1).for_each(|last| *last *= 1.4);
        assert!(!fits(&sample, &Univariate::new(law.family(), &arguments)), "{law:?}");
    }
    let sample = draws(&Univariate::new(Normal(Sd), &[0.0, 1.0]), 20_000);
    assert!(!fits(&sample, &Univariate::new(Normal(Sd), &[0.06, 1.0])));
}

#[test]
fn draws_at_extreme_parameters_are_valid_and_follow_the_cdf() {
    let mut extremes: Vec<_> = EXTREMES.iter().map(|row| (row.0, row.1)).collect();
    extremes.dedup();
    for (family, arguments) in extremes {
        let law = Univariate::new(family, arguments);
        let sample = draws(&law, 4000);
        assert!(sample.iter().all(|&x| law.log_density(x).is_finite()), "{law:?}");
        // Some quantiles of these laws are beyond a float, so the probes are the reference points.
        for &(.., x, [_, lower, _]) in EXTREMES.iter().filter(|row| (row.0, row.1) == (family, arguments)) {
            let share = sample.iter().filter(|&&draw| draw <= x).count() as f64 / 4000.0;
            assert!((share - lower.exp()).abs() < 0.03, "{law:?} at {x}: {share}");
        }
    }
}

#[test]
fn modes_are_peaks() {
    for (row, law) in ROWS.iter().zip(laws()) {
        assert_eq!(law.mode().is_some(), row.has_mode, "{law:?}");
        let Some(mode) = law.mode() else { continue };
        let step = if law.is_discrete() { 1.0 } else { 1e-4 };
        // Two neighbouring counts may tie.
        let peak = law.log_density(mode) + if law.is_discrete() { 1e-12 } else { 0.0 };
        assert!([mode - step, mode + step].iter().all(|&x| law.log_density(x) < peak), "{law:?}");
    }
    assert_eq!(Univariate::new(Normal(Sd), &[0.0, 1.0]).within(2.0, 3.0).mode(), Some(2.0));
    assert_eq!(Univariate::new(Beta, &[0.5, 0.5]).within(0.2, 0.9).mode(), Some(0.9));
    assert_eq!(Univariate::new(Gamma(Rate), &[0.5, 1.0]).within(0.0, 1.0).mode(), None);
    assert_eq!(Univariate::new(Uniform, &[0.0, 1.0]).within(0.2, 0.9).mode(), None);
}

#[test]
fn nothing_lies_outside_the_support() {
    for law in laws() {
        let (lo, hi) = law.support();
        assert_eq!([lo - 1.0, hi + 1.0].map(|x| law.log_density(x)), [-INF; 2], "{law:?}");
        assert_eq!([lo - 1.0, hi].map(|x| law.cdf(x)), [0.0, 1.0], "{law:?}");
        assert_eq!([0.0, 1.0].map(|p| law.quantile(p)), [lo, hi], "{law:?}");
        assert!(!law.log_density(lo).is_nan() && !law.log_density(hi).is_nan() && law.quantile(1.5).is_nan());
        assert_eq!(law.log_density(0.5) == -INF, law.is_discrete(), "{law:?}");
        assert!(law.is_discrete() || law.cdf(lo) == 0.0, "{law:?}");
    }
    assert_eq!(Univariate::new(Gamma(Rate), &[1.0, 3.0]).log_density(0.0), 3.0_f64.ln());
    assert_close(Univariate::new(Beta, &[3.0, 1.0]).log_density(1.0), 3.0_f64.ln(), 1e-14, "Beta at 1");
}

#[test]
fn certain_counts_take_one_value() {
    let rows: [(_, &[f64], _); 6] = [
        (Bernoulli(Identity), &[1.0], 1.0),
        (Binomial(Identity), &[5.0, 0.0], 0.0),
        (Binomial(Identity), &[5.0, 1.0], 5.0),
        (Binomial(Identity), &[0.0, 0.3], 0.0),
        (Poisson(Identity), &[0.0], 0.0),
        (NegBinomial, &[0.0, 2.0], 0.0),
    ];
    for (family, arguments, k) in rows {
        let law = Univariate::new(family, arguments);
        assert_eq!([k - 1.0, k, k + 1.0].map(|x| law.log_density(x)), [-INF, 0.0, -INF], "{law:?}");
        assert_eq!([k - 1.0, k].map(|x| law.cdf(x)), [0.0, 1.0], "{law:?}");
        assert_eq!([law.quantile(0.5), draws(&law, 1)[0], law.mode().unwrap()], [k; 3], "{law:?}");
    }
}

#[test]
fn truncation_renormalises_and_includes_its_bounds() {
    for whole in laws() {
        // Draws come by rejection in the wide window, and by inversion in the narrow one.
        for levels in [[0.3, 0.9], [0.95, 0.99]] {
            let [lo, hi] = levels.map(|level| whole.quantile(level));
            let law = whole.within(lo, hi);
            let before = whole.cdf(if whole.is_discrete() { lo - 1.0 } else { lo });
            let (mass, middle) = (whole.cdf(hi) - before, law.quantile(0.5));
            for x in [lo, middle, hi] {
                assert_close(law.log_density(x).exp(), whole.log_density(x).exp() / mass, 1e-10, law);
            }
            assert_close(law.cdf(middle), (whole.cdf(middle) - before) / mass, 1e-10, law);
            assert_eq!([law.log_density(lo - 1.0), law.cdf(lo - 1.0), law.cdf(hi + 1.0)], [-INF, 0.0, 1.0]);
            assert_eq!(law.mean().is_some(), mass == 1.0, "{law:?}");

            let sample = draws(&law, 2000);
            assert!(law.check().is_ok() && sample.iter().all(|x| (lo..=hi).contains(x)), "{law:?}");
            assert!(fits(&sample, &law), "{law:?}");
        }
    }
}

#[test]
fn flat_is_never_renormalised() {
    let flat = Univariate::new(Flat, &[]);
    for improper in [flat, flat.within(0.0, INF)] {
        assert_eq!((improper.log_density(7.0), improper.check()), (0.0, Ok(())));
        assert!(draws(&improper, 1)[0].is_nan() && improper.cdf(1.0).is_nan());
    }
    let bounded = flat.within(1.0, 5.0);
    assert_eq!([0.5, 1.0, 5.0].map(|x| bounded.log_density(x)), [-INF, 0.0, 0.0]);
    assert!(fits(&draws(&bounded, 5000), &Univariate::new(Uniform, &[1.0, 5.0])));
}

#[test]
fn conflicting_arguments_are_refused() {
    let poisson = Univariate::new(Poisson(Identity), &[2.0]);
    let rows = [
        (Univariate::new(Uniform, &[2.0, 1.0]), "must have lo below hi, but has lo = 2 and hi = 1"),
        (poisson.within(3.0, 1.0), "must have its lower bound below its upper bound, but is within (3, 1)"),
        (poisson.within(f64::NAN, 1.0), "must have its lower bound below its upper bound, but is within (NaN, 1)"),
        (poisson.within(1.2, 1.8), "has no probability within (1.2, 1.8)"),
        (Univariate::new(HalfNormal, &[1.0]).within(-INF, 0.0), "has no probability within (-inf, 0)"),
    ];
    for (law, message) in rows {
        assert_eq!(law.check().unwrap_err(), message);
    }
}

#[test]
fn bad_arguments_never_panic_and_nan_has_no_density() {
    for row in ROWS {
        for bad in [f64::NAN, -1.0, 0.0, INF] {
            let law = Univariate::new(row.family, &[bad; 3][..row.arguments.len()]);
            for law in [law, law.within(0.5, 2.0)] {
                let answers = [law.log_density(1.0), law.cdf(0.7), law.quantile(0.3), draws(&law, 1)[0]];
                assert!(!bad.is_nan() || !answers[0].is_finite(), "{law:?}");
            }
        }
    }
}
