//! Spellings of one model must come to the same numbers, which a small interpreter works out from the plan's terms.

use super::Case;
use crate::compile::{Atom, Goal, Noise, Statistic, Update};
use crate::model::{Index, Kind, PlateFn, Reduction, Term};

/// Every plate has two labels, and every input is a fixed function of its positions.
fn value(case: &Case, term: &Term) -> f64 {
    let of = |term: &Term| value(case, term);
    match term.kind() {
        Kind::Number(number) => *number,
        Kind::Label(_, label) => label.parse().unwrap(),
        Kind::Size(_) => 2.0,
        Kind::Plate(PlateFn::First, _, position) => f64::from(of(position) == 1.0),
        Kind::Ref(node, at) => match (case.model.unfold(term), case.model[*node].name.as_str()) {
            (Some(body), _) => of(&body),
            (None, "x") => 3.0 * of(&at[0]),
            (None, "X") => 10.0 * of(&at[0]) + of(&at[1]),
            (None, "g") => 3.0 - of(&at[0]),
            (None, "y") => 5.0,
            (None, name) => panic!("`{name}` should not be in this term"),
        },
        Kind::Unary(op, a) => op.apply(of(a)),
        Kind::Binary(op, a, b) => op.apply(of(a), of(b)),
        Kind::If(condition, a, b) => of(if of(condition) != 0.0 { a } else { b }),
        Kind::Pick(position, items, _) => of(&items[of(position) as usize - 1]),
        Kind::Reduce(Reduction::Sum, index, body) => [1.0, 2.0].iter().map(|&at| of(&pin(body, &[*index], at))).sum(),
        kind => panic!("no case needs {kind:?}"),
    }
}

fn pin(term: &Term, indices: &[Index], position: f64) -> Term {
    term.substitute(&indices.iter().map(|&index| (index, Term::number(position))).collect::<Vec<_>>())
}

fn assert_close<const N: usize>(found: [f64; N], expected: [f64; N], spelling: &str) {
    assert!(found.iter().zip(expected).all(|(a, b)| (a - b).abs() < 1e-12), "{spelling}: {found:?}");
}

/// The offset, and the coefficients of `w[1]` and `w[2]`, in the mean of `y[1]`.
fn first_row(mean: &str) -> [f64; 3] {
    let (lets, mean) = mean.rsplit_once(';').unwrap_or(("", mean));
    let case = Case::new(&format!("{lets}; w[k] ~ Normal(0, sd = 1); observe y[n] ~ Normal({mean}, sd = 1)"));
    let plan = case.plan(Goal::Posterior);
    let Update::Gaussian(block) = &plan.steps[0].update else { panic!("{mean} is not Gaussian") };
    let linear = &block.factors[1];
    let in_row = |term: &Term| value(&case, &pin(term, &linear.gaussian.rows, 1.0));
    let share = |atom: &Atom, element: f64| {
        let is_at = Term::binary(crate::model::Binary::Eq, atom.at[0].clone(), Term::number(element));
        let term = (is_at * atom.coefficient.clone()).guarded(atom.guard.as_ref(), 0.0);
        in_row(&atom.summed.iter().fold(term, |term, &index| term.sum(index)))
    };
    let coefficient = |element| linear.mean.atoms.iter().map(|atom| share(atom, element)).sum();
    [in_row(&linear.mean.offset), coefficient(1.0), coefficient(2.0)]
}

#[test]
fn every_spelling_of_a_mean_has_the_same_coefficients() {
    for mean in [
        "3 + dot(w, X[n])",
        "dot(X[n], w) + x[n]",
        "sum[k](w[k] * X[n, k] + 1.5)",
        "3 + 2 * mean[k](X[n, k] * w[k])",
        "w[1] * X[n, 1] + 3 + X[n, 2] * w[2]",
        "11 * (w[1] + w[2]) + w[2] + 3",
        "-(-6 - sum[k](2 * w[k] * X[n, k])) / 2",
        "sum[k]((w[k] + 1) * X[n, k]) - 20",
        "3 + sum[k, l]((k == l) * w[l] * X[n, k])",
        "3 + sum[k](if first(k) then 11 * w[k] else 12 * w[k] ^ 1)",
        "if x[n] > 4 then w[1] else 3 + dot(w, X[n])",
        "3 + dot([w[2], w[1]], [12, 11])",
        "let part[n, k] = w[k] * X[n, k]; let total[n] = sum[k](part[n, k]); total[n] + 3",
        // The inner sum and the outer one use the same index, and must not be confused.
        "let total = sum[k](w[k]); sum[k](total * (k + 4)) + w[2] + 3",
        "let total = sum[k](w[k] * (10 + k)); sum[k](total * k / 3) + 3",
    ] {
        assert_close(first_row(mean), [3.0, 11.0, 12.0], mean);
    }
}

#[test]
fn a_data_index_reads_its_own_element() {
    let case = Case::new("mu[group] ~ Normal(0, sd = 1); observe y[n] ~ Normal(2 * mu[g[n]], sd = 1)");
    let Update::Gaussian(block) = &case.plan(Goal::Posterior).steps[0].update else { panic!("not Gaussian") };
    let (rows, atom) = (&block.factors[1].gaussian.rows, &block.factors[1].mean.atoms[0]);
    assert_eq!([1.0, 2.0].map(|row| value(&case, &pin(&atom.at[0], rows, row))), [2.0, 1.0]);
    assert!(atom.coefficient.is(2.0));
}

#[test]
fn every_spelling_of_independent_noise_has_the_same_precision() {
    for prior in [
        "Normal(0, sd = 2)",
        "Normal(0, var = 4)",
        "Normal(0, precision = 0.25)",
        "MvNormal(0, cov = 4)",
        "MvNormal(0, precision = 0.25)",
        "MvNormal(0, cov = diag([4, 9]))",
        "MvNormal(0, precision = inverse(diag([4, 9])))",
        "MvNormal(0, cov = 2 * diag([4, 9]) / 2)",
    ] {
        let case = Case::new(&format!("w[k] ~ {prior}; observe y[k] ~ Normal(w[k], sd = 1)"));
        let plan = case.plan(Goal::Posterior);
        assert_eq!(case.outline(&plan), "closed-form Normal(w) by k", "{prior}");
        let Update::Gaussian(block) = &plan.steps[0].update else { unreachable!() };
        let gaussian = &block.factors[0].gaussian;
        let Noise::Scalar { precision } = &gaussian.noise else { panic!("{prior} is not diagonal") };
        assert_close([value(&case, &pin(precision, &gaussian.rows, 1.0))], [0.25], prior);
    }
}

/// The two parameters of the node `t`, given `y[1]` alone.
fn parameters(prior: &str, child: &str) -> [f64; 2] {
    let case = Case::new(&format!("t ~ {prior}; observe y[n] ~ {child}"));
    let plan = case.plan(Goal::Posterior);
    let Update::Conjugate(conjugate) = &plan.steps[0].update else { panic!("{child} is not from the table") };
    let mut totals = conjugate.priors[0].1.each_ref().map(|term| value(&case, term));
    for added in &conjugate.contributions {
        let Statistic::Scalar(statistic) = &added.statistic else { panic!("{child} is not scalar") };
        for (total, term) in totals.iter_mut().zip([&added.count, statistic]) {
            *total += value(&case, &pin(&term.clone().guarded(added.guard.as_ref(), 0.0), &added.rows, 1.0));
        }
    }
    totals
}

#[test]
fn every_spelling_of_a_scale_adds_the_same_to_its_parameters() {
    // The residual is 5 − 3, and the precision 4 t: the shape gains ½, and the rate ½ · 4 · 2².
    for noise in [
        "precision = 4 * t",
        "precision = t * (x[n] + 1)",
        "precision = t + 3 * t",
        "precision = sum[k](2 * t)",
        "precision = (2 * t) ^ 2 / t",
        "precision = if first(n) then 4 * t else 1",
        "var = 1 / (4 * t)",
        "var = t ^ (-1) / 4",
        "sd = 0.5 / sqrt(t)",
        "sd = (4 * t) ^ (-0.5)",
        "sd = sqrt(0.25 / t)",
    ] {
        assert_close(parameters("Gamma(1, scale = 0.5)", &format!("Normal(x[n], {noise})")), [1.5, 10.0], noise);
    }
    for noise in ["var = t / 4", "sd = sqrt(t) / 2", "precision = 4 / t"] {
        assert_close(parameters("InvGamma(1, 2)", &format!("Normal(x[n], {noise})")), [1.5, 10.0], noise);
    }
}

#[test]
fn a_child_adds_nothing_where_it_does_not_use_the_scale() {
    let child = "Normal(0, precision = if first(n) then 1 else t)";
    assert_eq!(parameters("Exponential(rate = 2)", child), [1.0, 2.0]);
}

#[test]
fn a_gamma_child_adds_its_shape_and_its_scaled_value() {
    assert_eq!(parameters("Gamma(1, rate = 2)", "Gamma(7, rate = t * x[n])"), [8.0, 17.0]);
}

#[test]
fn an_inverse_turns_a_covariance_into_a_precision() {
    for (prior, noise, weight) in [
        ("Wishart", "precision = 2 * P", 2.0),
        ("Wishart", "cov = inverse(P) / 2", 2.0),
        ("Wishart", "cov = inverse(P / 2)", 0.5),
        ("InvWishart", "cov = 4 * P", 0.25),
        ("InvWishart", "precision = 4 * inverse(P)", 4.0),
    ] {
        let case = Case::new(&format!("P[k, l] ~ {prior}(3, 1); observe y[n, k] ~ MvNormal(0, {noise})"));
        let Update::Conjugate(conjugate) = &case.plan(Goal::Posterior).steps[0].update else { panic!("{noise}") };
        let Statistic::Outer { weight: found, .. } = &conjugate.contributions[0].statistic else { panic!("{noise}") };
        assert_close([value(&case, found)], [weight], noise);
    }
}
