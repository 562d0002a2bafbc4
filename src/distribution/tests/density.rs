//! Every family's density over columns against its law, and its slopes against finite differences.

use super::reference::{EXTREMES, ROWS, Row};
use super::{INF, assert_close, assert_slope, multivariate};
use crate::distribution::Family::{self, *};
use crate::distribution::{Density, Link::*, Operand, Range, Spread::*, Univariate};
use crate::numeric::random::stream;
use crate::numeric::simd::testing::on_every_level;

/// The first is taken a row at a time. The second fills more than one block of columns, and leaves a part register.
const LENGTHS: [usize; 2] = [3, 267];

/// A density on some rows, and the range of each operand. Anything that cannot move a little is a `Count`.
#[derive(Clone)]
struct Case {
    family: Family,
    density: Density,
    rows: usize,
    operands: Vec<Operand>,
    ranges: Vec<Range>,
}

fn operand(values: &[f64], is_shared: bool) -> Operand {
    Operand { values: values.to_vec(), slopes: vec![f64::NAN; values.len()], is_shared, varies: true }
}

/// Shared, or slightly different on each row.
fn spread(values: &[f64], range: Range, rows: usize, is_shared: bool) -> Operand {
    let is_fixed = matches!(range, Range::Count | Range::Simplex);
    let stretch = |row: usize| if is_fixed { 1.0 } else { 1.0 + 1e-3 * (row % 7) as f64 };
    let rows = 0..if is_shared { 1 } else { rows };
    operand(&rows.flat_map(|row| values.iter().map(move |x| x * stretch(row))).collect::<Vec<_>>(), is_shared)
}

impl Case {
    /// `leading` gives the operands before the arguments. Bit i of `sharing` shares the ith operand after those.
    fn new(family: Family, rows: usize, leading: Vec<Operand>, rest: &[&[f64]], sharing: usize) -> Self {
        let own = if family.is_count() || leading[0].values.len() == rows && !family.is_univariate() {
            Range::Count
        } else {
            [Range::Real, Range::RealVector, Range::PositiveDefinite][family.rank()]
        };
        let density = if leading.len() == 2 { Density::censored(family) } else { Density::new(family, 3) };
        let (mut ranges, mut operands) = (vec![own; leading.len()], leading);
        for (at, values) in rest.iter().enumerate() {
            let range = family.parameters().get(at).map_or(own, |parameter| parameter.range);
            operands.push(spread(values, range, rows, sharing >> at & 1 == 1));
            ranges.push(range);
        }
        Self { family, density, rows, operands, ranges }
    }

    /// Counts that are data let a density leave out their factorials.
    fn fix_counts(&mut self) {
        for (operand, _) in self.operands.iter_mut().zip(&self.ranges).filter(|pair| *pair.1 == Range::Count) {
            *operand = Operand { varies: false, slopes: Vec::new(), ..operand.clone() };
        }
    }

    fn total(&mut self) -> f64 {
        self.density.total(self.rows, &mut self.operands)
    }

    fn each(&mut self) -> Vec<f64> {
        let mut out = vec![f64::NAN; self.rows];
        self.density.each(&self.operands, &mut out);
        out
    }

    fn on(&self, at: usize, row: usize) -> &[f64] {
        let Operand { values, is_shared, .. } = &self.operands[at];
        if *is_shared { values } else { values.chunks(values.len() / self.rows).nth(row).unwrap() }
    }

    /// The law on a row, where the arguments start at operand `first`.
    fn law(&self, first: usize, row: usize) -> Univariate {
        let numbers: Vec<_> = (first..self.operands.len()).map(|at| self.on(at, row)[0]).collect();
        let (arguments, bounds) = numbers.split_at(self.family.parameters().len());
        let law = Univariate::new(self.family, arguments);
        if let &[lo, hi] = bounds { law.within(lo, hi) } else { law }
    }

    #[track_caller]
    fn check_values(&mut self, expected: impl Fn(&Self, usize) -> f64) {
        let each = self.each();
        for (row, found) in each.iter().enumerate() {
            let expected = expected(self, row);
            assert!((found - expected).abs() < 1e-9, "{:?}: found {found}, expected {expected}", self.family);
        }
        assert!((self.total() - each.iter().sum::<f64>()).abs() < 1e-9, "{:?}", self.family);
    }

    /// Slopes are found with every operand varying, and then with one. Differences come from whole densities.
    fn check_slopes(&mut self) {
        let varied: Vec<_> = self.operands.iter().map(|operand| operand.varies).collect();
        self.total();
        let together = self.operands.clone();
        for at in (0..varied.len()).filter(|&at| varied[at]) {
            let mut alone = self.operands.clone();
            alone.iter_mut().enumerate().for_each(|(i, operand)| operand.varies = i == at);
            alone[at].slopes.fill(f64::NAN);
            let (before, len) = (self.density.total(self.rows, &mut alone), alone[at].values.len());
            let slopes = alone[at].slopes.clone();
            for (element, &x) in together[at].values.iter().enumerate().filter(|(i, _)| *i == 0 || i + 9 >= len) {
                let context = (self.family, self.rows, together.len(), at, element);
                if self.ranges[at] == Range::Count || x.is_infinite() {
                    assert_eq!([slopes[element], together[at].slopes[element]], [0.0; 2], "{context:?}");
                    continue;
                }
                let is_matrix = self.ranges[at] == Range::PositiveDefinite;
                let mirror = if is_matrix { element / 9 * 9 + element % 3 * 3 + element % 9 / 3 } else { element };
                // The diagonal of a correlation matrix cannot move.
                if x == 1.0 && is_matrix && at == 0 {
                    continue;
                }
                let mut total = |operands: &mut [Operand], step: f64| {
                    operands[at].values[element] += 0.5 * step;
                    operands[at].values[mirror] += 0.5 * step;
                    let total = self.density.total(self.rows, operands);
                    operands[at].values.clone_from(&together[at].values);
                    total
                };
                let step = 1e-5 * if x == 0.0 { 1.0 } else { x.abs() };
                let (whole, mut all) = (total(&mut self.operands, 0.0), together.clone());
                for found in [slopes[element], together[at].slopes[element]] {
                    assert_slope(found, step, |step| total(&mut all, step), context);
                }
                let changes = [total(&mut all, step) - whole, total(&mut alone, step) - before];
                assert!((changes[0] - changes[1]).abs() < 1e-9, "{context:?} drops a term that varies");
            }
        }
    }
}

/// Values from the middle of the distribution, under each way to share the arguments.
fn univariate_cases(row: &Row, rows: usize, bounds: &[f64], is_censored: bool) -> Vec<Case> {
    let law = Univariate::new(row.family, row.arguments);
    let column = |from: f64| {
        let points = [0.0, 0.06, 0.15].map(|level| law.quantile(from + level));
        operand(&points.into_iter().cycle().take(rows).collect::<Vec<_>>(), false)
    };
    let leading = match is_censored {
        true => [0.25, 0.6].map(|from| Operand { varies: false, ..column(from) }).to_vec(),
        false => vec![column(0.41)],
    };
    let rest: Vec<_> = row.arguments.iter().chain(bounds).map(std::slice::from_ref).collect();
    let sharings = if bounds.is_empty() { (0..1 << rest.len()).collect() } else { vec![0, 31] };
    sharings.into_iter().map(|sharing| Case::new(row.family, rows, leading.clone(), &rest, sharing)).collect()
}

/// None, both, and each alone.
fn truncations(row: &Row) -> [Vec<f64>; 4] {
    let [lo, hi] = [0.28, 0.85].map(|level| Univariate::new(row.family, row.arguments).quantile(level));
    [vec![], vec![lo, hi], vec![lo, INF], vec![-INF, hi]]
}

#[test]
fn univariate_densities_and_slopes_are_right() {
    for row in ROWS {
        let whole = LENGTHS.map(|rows| univariate_cases(row, rows, &[], false));
        let truncated = truncations(row).map(|bounds| univariate_cases(row, 9, &bounds, false));
        for mut case in whole.into_iter().chain(truncated).flatten() {
            case.check_values(|case, row| case.law(1, row).log_density(case.on(0, row)[0]));
            case.check_slopes();
        }
    }
}

#[test]
fn columns_agree_with_single_rows_on_every_instruction_set() {
    on_every_level(1, || {
        for mut case in ROWS.iter().flat_map(|row| univariate_cases(row, 267, &[], false)) {
            case.fix_counts();
            let (each, total) = (case.each(), case.total());
            assert!((total - each.iter().sum::<f64>()).abs() < 1e-12 * total.abs() + 1e-10, "{:?}", case.family);
            for row in [0, 1, 2, 255, 256, 266] {
                let single =
                    |(at, whole): (_, &Operand)| Operand { varies: whole.varies, ..operand(case.on(at, row), false) };
                let mut single: Vec<_> = case.operands.iter().enumerate().map(single).collect();
                let mut pairs = vec![(each[row], case.density.total(1, &mut single))];
                let slopes = case.operands.iter().zip(&single).filter(|(whole, _)| whole.varies && !whole.is_shared);
                pairs.extend(slopes.map(|(whole, single)| (whole.slopes[row], single.slopes[0])));
                assert!(
                    pairs.iter().all(|(a, b)| (a - b).abs() < 1e-11 * (1.0 + b.abs())),
                    "{:?}: {pairs:?}",
                    case.family
                );
            }
        }
    });
}

#[test]
fn a_long_logistic_regression_does_not_overflow() {
    on_every_level(1, || {
        let mut case = Case::new(Bernoulli(Canonical), 20_003, vec![operand(&[1.0; 20_003], false)], &[&[0.0]], 0);
        case.fix_counts();
        assert_close(case.total(), -20_003.0 * std::f64::consts::LN_2, 1e-13, "total");
        assert!(case.operands[1].slopes.iter().all(|&slope| slope == 0.5));
    });
}

#[test]
fn censored_densities_and_slopes_are_right() {
    for row in ROWS {
        for mut case in truncations(row).iter().flat_map(|bounds| univariate_cases(row, 3, bounds, true)) {
            case.check_values(|case, row| {
                let (law, lo, hi) = (case.law(2, row), case.on(0, row)[0], case.on(1, row)[0]);
                let expected = (law.cdf(hi) - law.cdf(lo - f64::from(law.is_discrete()))).ln();
                assert!((law.log_mass(lo, hi) - expected).abs() < 1e-9, "{law:?}");
                expected
            });
            case.check_slopes();
        }
    }
}

#[test]
fn joint_densities_and_slopes_are_right() {
    for &(family, arguments, x, _) in multivariate::ROWS {
        for (rows, sharing) in [1, 11].into_iter().flat_map(|rows| (0..4).map(move |sharing| (rows, sharing))) {
            let (mut law, mut rng) = (multivariate::law(family, 3, arguments), stream(3, &[]));
            let mut values = x.repeat(rows);
            // A sparse Dirichlet draws values too near 0 for differences.
            if family != Dirichlet {
                values.chunks_mut(x.len()).skip(1).for_each(|out| law.draw(&mut rng, out));
            }
            let mut case = Case::new(family, rows, vec![operand(&values, false)], arguments, sharing);
            case.check_values(|case, row| {
                let arguments: Vec<_> = (1..case.operands.len()).map(|at| case.on(at, row)).collect();
                multivariate::law(family, 3, &arguments).log_density(case.on(0, row))
            });
            case.check_slopes();
        }
    }
}

#[test]
fn extreme_parameters_and_far_tails_keep_their_digits() {
    for &(family, arguments, x, [log_density, lower, upper]) in EXTREMES {
        let rest: Vec<_> = arguments.iter().map(std::slice::from_ref).collect();
        let next = x + f64::from(family.is_count());
        for (ends, expected) in [(vec![x], log_density), (vec![-INF, x], lower), (vec![next, INF], upper)] {
            let leading = ends.iter().map(|&end| operand(&[end; 9], false)).collect();
            let mut case = Case::new(family, 9, leading, &rest, 7);
            // The terms of a great count cancel.
            let tolerance = 1e-8 * (1.0 + expected.abs()) + if family.is_count() { 1e-14 * x } else { 0.0 };
            for found in [case.total() / 9.0, case.each()[8]] {
                assert!((found - expected).abs() < tolerance, "{family:?} {arguments:?} at {ends:?}: {found}");
            }
            assert!(case.operands.iter().flat_map(|operand| &operand.slopes).all(|slope| !slope.is_nan()));
        }
    }
}

#[test]
fn a_censored_slope_is_the_hazard_far_in_the_tail() {
    let ends = vec![operand(&[100.0], false), operand(&[INF], false)];
    let mut case = Case::new(Normal(Sd), 1, ends, &[&[0.0], &[1.0]], 3);
    assert_close(case.total(), -5005.524208694205, 1e-13, "tail");
    assert_close(case.operands[2].slopes[0], 100.00999800099926, 1e-10, "hazard");
}

#[test]
fn a_bad_operand_spoils_only_its_own_row() {
    let joint = multivariate::ROWS
        .iter()
        .map(|&(family, arguments, x, _)| Case::new(family, 9, vec![operand(&x.repeat(9), false)], arguments, 0));
    let bounded = ROWS.iter().map(|row| univariate_cases(row, 9, &truncations(row)[1], false).remove(0));
    let plain = ROWS.iter().flat_map(|row| univariate_cases(row, 9, &[], false));
    let fixed = plain.clone().filter(|case| case.family.is_count()).map(|mut case| {
        case.fix_counts();
        case
    });
    for mut case in plain.chain(fixed).chain(bounded).chain(joint) {
        let good = case.each();
        for at in 0..case.operands.len() {
            for bad in [f64::NAN, -INF, INF, -1.0, 0.0, 0.5, 1.0, 1e308, 5e-324] {
                let kept = std::mem::replace(&mut case.operands[at].values[0], bad);
                let (each, total, context) = (case.each(), case.total(), (case.family, at, bad));
                let range = at.checked_sub(1).and_then(|at| case.family.parameters().get(at)).map(|p| p.range);
                let is_outside = at == 0 && case.family.is_univariate() && case.law(1, 0).log_density(bad) == -INF;
                if bad.is_nan() || range.is_some_and(|range| !range.admits(bad)) || is_outside && bad != 1e308 {
                    assert!([each[0], total] == [-INF; 2] || bad == 5e-324, "{context:?}");
                }
                assert!(total < INF && each.iter().all(|&x| x < INF), "{context:?}");
                assert!(case.operands.iter().flat_map(|operand| &operand.slopes).all(|x| !x.is_nan()), "{context:?}");
                assert!(case.operands[at].is_shared || (each[8] - good[8]).abs() < 1e-9, "{context:?}");
                case.operands[at].values[0] = kept;
            }
        }
    }
}

#[test]
fn edges_have_their_density_and_poles_have_none() {
    let rows: [(_, _, &[&[f64]], _); 9] = [
        (Flat, 2.0, &[&[1.0], &[5.0]], 0.0),
        (Flat, 0.5, &[&[1.0], &[INF]], -INF),
        (Uniform, 1.0, &[&[1.0], &[1.0]], -INF),
        (Bernoulli(Identity), 1.0, &[&[1.0]], 0.0),
        (Bernoulli(Canonical), 0.0, &[&[800.0]], -800.0),
        (Poisson(Identity), 0.0, &[&[0.0]], 0.0),
        (NegBinomial, 0.0, &[&[0.0], &[2.0]], 0.0),
        (Beta, 0.0, &[&[0.5], &[2.0]], -INF),
        (HalfNormal, 0.0, &[&[1.0], &[-1.0], &[0.0]], -INF),
    ];
    for (family, x, rest, expected) in rows {
        let mut case = Case::new(family, 8, vec![operand(&[x; 8], false)], rest, 7);
        assert_eq!([case.total() / 8.0, case.each()[0]], [expected; 2], "{family:?}");
    }
}
