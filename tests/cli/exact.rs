//! Gaussian posteriors by formula, with a known scale and with an unknown one, and the same models by Gibbs sampling.

use nalgebra::{DMatrix, DVector};
use serde_json::Value;

use crate::joint::{Joint, Law, Var, assert_drawn, constant};
use crate::{Project, X, Y, assert_close, table};

/// Checks the formulas, the evidence and the covariances, and then a chain.
#[track_caller]
fn assert_posterior(project: &Project, options: &str, joint: &Joint, expected: &[(&str, Var)]) {
    let exact = project.json(&format!("run model.bn --cov --seed 1 {options}"));
    let chain = project.json(&format!("run model.bn --method sample --seed 1 --draws 2000 {options}"));
    assert_close(&exact["log_evidence"], joint.log_evidence(), 1e-8);
    for &(name, var) in expected {
        let law = joint.law(var);
        law.assert_exact(&exact, name);
        assert_drawn(&chain, name, law.mean, law.sd(), f64::INFINITY);
        for &(other_name, other) in expected {
            assert_close(covariance(&exact, name, other_name), joint.covariance(var, other), 1e-8);
        }
    }
}

fn covariance<'a>(run: &'a Value, a: &str, b: &str) -> &'a Value {
    let place = |name| run["covariance"]["names"].as_array().unwrap().iter().position(|found| found == name).unwrap();
    &run["covariance"]["matrix"][place(a)][place(b)]
}

#[test]
fn a_weighted_regression_with_lets_gaps_and_evidence() {
    let model = "plate n
        data x[n]
        a ~ Normal(1, var = 4 * v)
        b ~ Normal(a / 2, sd = sqrt(v))
        let c = 2 * a - b + 3
        barren ~ Normal(c, precision = 4 / v)
        observe y[n] ~ Normal(a + b * x[n], var = v * n / 4)";
    for (project, mut joint) in Joint::each_scale(model) {
        let project = project.file("data.csv", table(&[("x", &X), ("y", &Y)]));
        let a = joint.normal(constant(1.0), 4.0);
        let b = joint.normal(a / 2.0, 1.0);
        let c = 2.0 * a - b + constant(3.0);
        let barren = joint.normal(c, 0.25);
        let y: Vec<Var> = X.iter().zip(1..).map(|(&x, n)| joint.normal(a + b * x, f64::from(n) / 4.0)).collect();
        joint.observe(&y, &Y);
        let expected = [("a", a), ("c", c), ("b", b), ("barren", barren), ("y[3]", y[2])];
        assert_posterior(&project, "--data data.csv --only a,b,c,barren,y", &joint, &expected);
        joint.observe(&[b, barren, y[2]], &[0.4, 1.0, 2.0]);
        let options = "--data data.csv --given b=0.4 --given barren=1 --given y[3]=2";
        assert_posterior(&project, options, &joint, &expected[..2]);
    }
}

/// So many rows in a narrow basis are sorted, and summed without their negligible products.
#[test]
fn a_long_regression_on_a_local_basis_matches_the_dense_sums() {
    let (rows, size) = (75_000, 41);
    let x = Vec::from_iter((0..rows).map(|n| 100.0 * (f64::from(n) * 0.754_877).fract().powi(2)));
    let y = Vec::from_iter(x.iter().zip(0..).map(|(x, n)| match n % 17 {
        0 => f64::NAN,
        _ => (x / 5.0).sin() + 0.3 * f64::from(n).sin(),
    }));
    let (most, mut precision, mut shift) =
        (x.iter().copied().fold(0.0, f64::max), DMatrix::identity(size, size), DVector::zeros(size));
    for (&x, &y) in x.iter().zip(&y).filter(|(_, y)| !y.is_nan()) {
        let bell = |k: usize| (-0.3 * (x - most * (k - 1) as f64 / 39.0).powi(2)).exp();
        let row = DVector::from_fn(size, |k, _| if k == 0 { 1.0 } else { bell(k) });
        precision.ger(1.0 + x / 50.0, &row, &row, 1.0);
        shift.axpy((1.0 + x / 50.0) * y, &row, 1.0);
    }
    let covariance = precision.try_inverse().unwrap();
    let model = "plate n
        plate k = 40
        data x[n]
        let centre[k] = linspace(k, 0, max[n](x[n]))
        let phi[n, k] = rbf(x[n], centre[k], 0.3)
        a ~ Normal(0, sd = 1)
        w[k] ~ Normal(0, sd = 1)
        observe y[n] ~ Normal(a + sum[k](w[k] * phi[n, k]), precision = 1 + x[n] / 50)";
    let project = Project::new(model).file("data.csv", table(&[("x", &x), ("y", &y)]));
    let run = project.json("run model.bn --data data.csv --only a,w");
    for (k, mean) in (&covariance * shift).iter().enumerate() {
        let found = &run["variables"][if k == 0 { "a".to_owned() } else { format!("w[{k}]") }];
        assert_close(&found["mean"], *mean, 1e-8);
        assert_close(&found["sd"], covariance[(k, k)].sqrt(), 1e-8);
    }
}

#[test]
fn a_model_without_data_gives_its_prior() {
    let model = "plate k = 2\na ~ Normal(1, var = v)\nb[k] ~ Normal(k * a, var = 2 * v)\nlet total = sum[k](b[k])";
    for (project, mut joint) in Joint::each_scale(model) {
        let a = joint.normal(constant(1.0), 1.0);
        let b = [joint.normal(a, 2.0), joint.normal(2.0 * a, 2.0)];
        assert_posterior(&project, "", &joint, &[("a", a), ("b[2]", b[1]), ("total", b[0] + b[1])]);
    }
}

#[test]
fn one_scale_is_found_behind_branches_and_lists() {
    let model = "plate t
        plate k = 2
        w[k] ~ MvNormal(0, cov = diag([v, 2 * v]))
        s[t] ~ Normal(if first(t) then w[1] else s[t - 1] + w[2], var = if first(t) then 9 * v else v)
        observe y[t] ~ Normal(s[t], var = v)";
    for (project, mut joint) in Joint::each_scale(model) {
        let project = project.file("data.csv", table(&[("x", &X), ("y", &Y)]));
        let w = [1.0, 2.0].map(|variance| joint.normal(constant(0.0), variance));
        let mut s = vec![joint.normal(w[0], 9.0)];
        (1..Y.len()).for_each(|t| s.push(joint.normal(s[t - 1] + w[1], 1.0)));
        let y: Vec<Var> = s.iter().map(|&s| joint.normal(s, 1.0)).collect();
        joint.observe(&y, &Y);
        assert_posterior(&project, "--data data.csv", &joint, &[("w[2]", w[1]), ("s[3]", s[2]), ("s[8]", s[7])]);
    }
}

/// Its 60 unknowns, with a banded precision, take the sparse factorisation.
#[test]
fn a_long_vector_state_space_with_a_gap() {
    let series: Vec<f64> = (0..30).map(|t| if t / 5 == 2 { f64::NAN } else { f64::from(t).sin() }).collect();
    let matrix = DMatrix::from_row_slice(2, 2, &[0.5, 0.1, 0.1, 0.2]);
    let precision = matrix.clone().try_inverse().unwrap();
    for (noise, cov) in [("cov = v * Q", matrix), ("precision = Q / v", precision)] {
        let model = format!(
            "plate t
            plate i = 2
            plate j = i
            const A[i, j] = [[0.5, 1], [0, 0.3]]
            const Q[i, j] = [[0.5, 0.1], [0.1, 0.2]]
            s[t, i] ~ MvNormal([1, 0], cov = 4 * v) where first(t)
            s[t, i] ~ MvNormal(sum[j](A[i, j] * s[t - 1, j]), {noise}) where not first(t)
            observe y[t] ~ Normal(s[t, 1], var = v / 2)"
        );
        for (project, mut joint) in Joint::each_scale(&model) {
            let project = project.file("data.csv", table(&[("y", &series)]));
            let mut s = vec![joint.vector(&[constant(1.0), constant(0.0)], &(DMatrix::identity(2, 2) * 4.0))];
            (0..29).for_each(|t| s.push(joint.vector(&[0.5 * s[t][0] + s[t][1], 0.3 * s[t][1]], &cov)));
            let y: Vec<Var> = s.iter().map(|s| joint.normal(s[0], 0.5)).collect();
            joint.observe(&y, &series);
            joint.observe(&[s[3][1]], &[0.3]);
            let expected = [("s[4,1]", s[3][0]), ("s[13,2]", s[12][1]), ("s[30,1]", s[29][0])];
            assert_posterior(&project, "--data data.csv --given s[4,2]=0.3", &joint, &expected);
        }
    }
}

fn smooth_curve(step_sd: f64, y: &[f64]) -> Project {
    let model = format!(
        "plate t
        a[t] ~ Flat() where t < 3
        a[t] ~ Normal(2 * a[t - 1] - a[t - 2], sd = {step_sd:e}) where t > 2
        observe y[t] ~ Normal(a[t], sd = 1)
        let last = a[{}]",
        y.len()
    );
    Project::new(model).file("data.csv", table(&[("y", y)]))
}

/// Its second differences are so nearly zero that it is a straight line.
#[test]
fn a_long_stiff_curve_is_the_line_of_least_squares() {
    let y = Vec::from_iter((0..3000).map(|t| 0.01 * f64::from(t) + f64::from(t * t).sin()));
    let centred = || y.iter().zip(0..).map(|(y, t)| (f64::from(t) - 1499.5, y));
    let (squares, products) = centred().fold((0.0, 0.0), |(tt, ty), (t, y)| (tt + t * t, ty + t * y));
    let mean = y.iter().sum::<f64>() / 3000.0 + 1499.5 * products / squares;
    let sd = (1.0 / 3000.0 + 1499.5 * 1499.5 / squares).sqrt();
    for step_sd in [3e-8, 1e-10] {
        let project = smooth_curve(step_sd, &y);
        let run = project.json("run model.bn --data data.csv");
        assert_close(&run["variables"]["last"]["mean"], mean, 1e-5);
        assert_close(&run["variables"]["last"]["sd"], sd, 1e-5);
        let chain = project.json("run model.bn --data data.csv --only last --method sample --seed 1");
        assert_drawn(&chain, "last", mean, sd, f64::INFINITY);
    }
    let lone = Vec::from_iter((0..3000).map(|t| if t == 2999 { 1.0 } else { f64::NAN }));
    smooth_curve(1.0, &lone).bn("run model.bn --data data.csv").fails(1, &["improper", "a["]);
}

#[test]
fn a_curve_moves_with_data_that_are_far_from_zero() {
    let [near, far] = [0.0, 1e8].map(|level| {
        let y = Vec::from_iter((0..3000).map(|t| level + f64::from(t * t).sin()));
        smooth_curve(1.1e-3, &y).json("run model.bn --data data.csv")["variables"]["last"]["mean"].clone()
    });
    assert_close(&far, 1e8 + near.as_f64().unwrap(), 1e-4);
}

#[test]
fn many_vague_effects_and_their_intercept_are_proper_and_their_sum_is_sharp() {
    let model = "plate n
        mu ~ Normal(0, sd = 1e6)
        a[n] ~ Normal(0, sd = 1e6)
        observe y[n] ~ Normal(mu + a[n], sd = 0.1)
        let own = mu + a[3]";
    let y = Vec::from_iter((0..2999).map(f64::from));
    let run = Project::new(model).file("data.csv", table(&[("y", &y)])).json("run model.bn --data data.csv");
    assert_close(&run["variables"]["mu"]["sd"], 1e6 / 3000_f64.sqrt(), 1e-2);
    assert_close(&run["variables"]["own"]["mean"], 2.0, 1e-6);
    assert_close(&run["variables"]["own"]["sd"], 0.1, 1e-6);
}

#[test]
fn the_absent_cells_of_a_sparse_table() {
    let model = "plate u
        plate m
        a[u] ~ Normal(0, var = v)
        b[m] ~ Normal(0, var = 2 * v)
        observe r[u, m] ~ Normal(a[u] + b[m], var = v / 4)";
    let cells: Vec<(usize, usize)> = (0..20).flat_map(|u| [(u, u), (u, (u + 7) % 20)]).collect();
    let column = |of: fn(usize, usize) -> f64| cells.iter().map(|&(u, m)| of(u, m)).collect::<Vec<_>>();
    let ratings = column(|u, m| ((3 * u + m) as f64).cos());
    let data = table(&[("u", &column(|u, _| u as f64)), ("m", &column(|_, m| m as f64)), ("r", &ratings)]);
    for (project, mut joint) in Joint::each_scale(model) {
        let [a, b] = [1.0, 2.0].map(|variance| [(); 20].map(|()| joint.normal(constant(0.0), variance)));
        let r: Vec<Var> = cells.iter().map(|&(u, m)| joint.normal(a[u] + b[m], 0.25)).collect();
        joint.observe(&r, &ratings);
        let absent = joint.normal(a[19] + b[3], 0.25);
        let run = project.file("data.csv", &data).json("run model.bn --data data.csv --only r");
        joint.law(absent).assert_exact(&run, "r[19,3]");
        assert_eq!(run["variables"].as_object().unwrap().len(), 400 - cells.len());
    }
}

#[test]
fn log_normal_observations_add_their_jacobian_and_a_curved_let_is_drawn() {
    let model = "plate n
        data x[n]
        b ~ Normal(0, var = v)
        let square = b ^ 2
        observe y[n] ~ LogNormal(b * x[n], var = v)";
    for (project, mut joint) in Joint::each_scale(model) {
        let project = project.file("data.csv", table(&[("x", &X), ("y", &Y.map(f64::exp))]));
        let b = joint.normal(constant(0.0), 1.0);
        let logs = X.map(|x| joint.normal(b * x, 1.0));
        joint.observe(&logs, &Y);
        let (run, law) = (project.json("run model.bn --data data.csv --seed 1 --cov"), joint.law(b));
        law.assert_exact(&run, "b");
        let jacobian: f64 = Y.iter().filter(|y| !y.is_nan()).sum();
        assert_close(&run["log_evidence"], joint.log_evidence() - jacobian, 1e-8);
        let (variance, kurtosis) = (law.sd().powi(2), 3.0 + 6.0 / (law.df - 4.0));
        let spread = (4.0 * law.mean.powi(2) * variance + (kurtosis - 1.0) * variance.powi(2)).sqrt();
        assert_drawn(&run, "square", law.mean.powi(2) + variance, spread, f64::INFINITY);
        assert_close(covariance(&run, "b", "b"), variance, 1e-8);
        assert_close(&(covariance(&run, "b", "square").as_f64().unwrap() / variance).into(), 2.0 * law.mean, 0.2);
    }
}

/// Far from the origin, the normal equations would lose every digit, so the second run takes QR.
#[test]
fn flat_priors_with_gamma_noise_give_the_textbook_student_t() {
    let (x, y) = ([1.0, 2.0, 3.0, 4.0, 5.0], [1.1, 1.9, 3.4, 3.9, 5.2]);
    let mean = y.iter().sum::<f64>() / 5.0;
    let slope = x.iter().zip(y).map(|(x, y)| (x - 3.0) * y).sum::<f64>() / 10.0;
    let squares: f64 = x.iter().zip(y).map(|(x, y)| (y - mean - slope * (x - 3.0)).powi(2)).sum();
    let (shape, rate) = (2.0 + (5.0 - 2.0) / 2.0, 1.0 + squares / 2.0);
    for origin in [0.0, 1e7] {
        let model = "plate n
            data x[n]
            a ~ Flat()
            b ~ Flat()
            tau ~ Gamma(2, rate = 1)
            observe y[n] ~ Normal(a + b * x[n], precision = tau)";
        let project = Project::new(model).file("data.csv", table(&[("x", &x.map(|x| x + origin)), ("y", &y)]));
        let run = project.json("run model.bn --data data.csv");
        Law { mean: slope, scale: (rate / shape / 10.0).sqrt(), df: 2.0 * shape }.assert_exact(&run, "b");
        assert_close(&run["variables"]["tau"]["mean"], shape / rate, 1e-7);
        assert!(run.get("log_evidence").is_none_or(Value::is_null));
    }
}

#[test]
fn a_moment_that_does_not_exist_is_null() {
    let run = Project::new("tau ~ Gamma(0.75, rate = 1)\na ~ Normal(2, precision = tau)").json("run model.bn");
    assert_close(&run["variables"]["a"]["mean"], 2.0, 1e-12);
    assert!(run["variables"]["a"]["sd"].is_null());
}
