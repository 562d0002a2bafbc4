//! `--method map` and `mle`, their objectives, and predictions at an estimate.

use std::f64::consts::TAU;

use nalgebra::{DMatrix, DVector};
use serde_json::Value;

use crate::joint::{Joint, Law, assert_predicts, constant};
use crate::{Project, assert_close, table};

const X: [f64; 5] = [1.0, 2.0, 3.0, 4.0, 5.0];
const Y: [f64; 5] = [1.1, 1.9, 3.4, 3.9, 5.2];

fn run(model: &str, options: &str) -> Value {
    let project = Project::new(model).file("data.csv", table(&[("x", &X), ("y", &Y)]));
    project.file("new.csv", "x,y\n5.5,5\n7,6\n").json(&format!("run model.bn --data data.csv --seed 1 {options}"))
}

fn estimate(run: &Value, name: &str) -> f64 {
    run["variables"][name]["estimate"].as_f64().unwrap()
}

fn normal(mean: f64, variance: f64) -> Law {
    Law { mean, scale: variance.sqrt(), df: f64::INFINITY }
}

const REGRESSION: &str = "plate n
    plate k = 2
    data x[n]
    w[k] ~ Normal(0, precision = 3)
    tau ~ Gamma(2, rate = 1)
    observe y[n] ~ Normal(w[1] + w[2] * x[n], precision = tau)";

/// The weights that a ridge penalty gives, and their sum of squared residuals.
fn ridge(penalty: f64) -> (DVector<f64>, f64) {
    let (design, y) = (DMatrix::from_fn(5, 2, |n, k| X[n].powi(k as i32)), DVector::from_row_slice(&Y));
    let w = (design.tr_mul(&design) + DMatrix::identity(2, 2) * penalty).try_inverse().unwrap() * design.tr_mul(&y);
    let squares = (y - design * &w).norm_squared();
    (w, squares)
}

#[test]
fn maximum_likelihood_is_least_squares() {
    let (run, (w, squares)) = (run(REGRESSION, "--method mle --predict new.csv"), ridge(0.0));
    assert_close(&run["variables"]["w[2]"]["estimate"], w[1], 1e-9);
    assert_close(&run["variables"]["tau"]["estimate"], 5.0 / squares, 1e-7);
    assert_close(&run["objective"], -2.5 * ((TAU * squares / 5.0).ln() + 1.0), 1e-9);
    let laws = [5.5, 7.0].map(|x| normal(w[0] + w[1] * x, squares / 5.0));
    assert_predicts(&run["predictions"]["y"], &laws, &[5.0, 6.0], 1e-7);
}

#[test]
fn the_posterior_mode_is_stationary_and_its_objective_has_every_constant() {
    let run = run(REGRESSION, "--method map");
    let tau = estimate(&run, "tau");
    let (w, squares) = ridge(3.0 / tau);
    assert_close(&run["variables"]["w[1]"]["estimate"], w[0], 1e-9);
    assert_close(&tau.into(), (2.0 + 2.5 - 1.0) / (1.0 + squares / 2.0), 1e-9);
    let priors = w.iter().map(|&w| normal(0.0, 1.0 / 3.0).log_density(w)).sum::<f64>() + tau.ln() - tau;
    assert_close(&run["objective"], priors + 2.5 * (tau / TAU).ln() - tau * squares / 2.0, 1e-9);
}

#[test]
fn the_most_likely_covariance_is_that_of_the_sample() {
    let rows = DMatrix::from_fn(5, 2, |n, d| [X[n] - 3.0, Y[n] - 3.1][d]);
    let cov = rows.tr_mul(&rows) / 5.0;
    let precision = cov.clone().try_inverse().unwrap();
    for (prior, keyword, expected) in [("InvWishart", "cov", &cov), ("Wishart", "precision", &precision)] {
        let model = format!(
            "plate n
            plate d = {{x, y}}
            plate e = d
            M[d, e] ~ {prior}(4, 1)
            mu[d] ~ Normal(0, sd = 1)
            observe Z[n, d] ~ MvNormal(mu, {keyword} = M)"
        );
        let run = run(&model, "--method mle");
        assert_close(&run["variables"]["M[x,y]"]["estimate"], expected[(0, 1)], 1e-7);
        assert_close(&run["objective"], -2.5 * (2.0 * TAU.ln() + cov.determinant().ln() + 2.0), 1e-8);
    }
}

/// With unit precisions, the mode takes 1 from each singular value that it keeps.
#[test]
fn the_mode_of_a_factorisation_shrinks_the_singular_values() {
    let model = "plate i
        plate j
        plate k = 1
        U[i, k] ~ Normal(0, sd = 1)
        V[j, k] ~ Normal(0, sd = 1)
        observe R[i, j] ~ Normal(dot(U[i], V[j]), sd = 1)";
    let project = Project::new(model).file("R.csv", "5,3,1\n4,1,2\n");
    let run = project.json("run model.bn --data R=R.csv --method map --seed 1");
    let svd = DMatrix::<f64>::from_row_slice(2, 3, &[5.0, 3.0, 1.0, 4.0, 1.0, 2.0]).svd(true, true);
    let (kept, dropped): (f64, f64) = (svd.singular_values[0] - 1.0, svd.singular_values[1]);
    let cell = kept * svd.u.unwrap()[(1, 0)] * svd.v_t.unwrap()[(0, 2)];
    assert_close(&(estimate(&run, "U[2,1]") * estimate(&run, "V[3,1]")).into(), cell, 1e-6);
    assert_close(&run["objective"], -0.5 * (11.0 * TAU.ln() + 1.0 + dropped * dropped + 2.0 * kept), 1e-8);
}

#[test]
fn an_unseen_label_takes_the_mode_of_its_prior() {
    let model = "plate n\nplate x\ndata x[n]: x\na[x] ~ Normal(4, sd = 3)\nobserve y[n] ~ Normal(a[x[n]], sd = 1)";
    let run = run(model, "--method map --predict new.csv");
    assert_predicts(&run["predictions"]["y"], &[normal(4.0, 1.0); 2], &[5.0, 6.0], 1e-9);
}

#[test]
fn a_forecast_at_an_estimate_gathers_the_noise_of_each_step() {
    let model = "plate t\np ~ Flat()\nobserve y[t] ~ Normal(p * y[t - 1], sd = 1) where not first(t)";
    let run = run(model, "--method mle --predict new.csv");
    let p = estimate(&run, "p");
    let laws = [normal(p * Y[4], 1.0), normal(p * p * Y[4], 1.0 + p * p)];
    assert_predicts(&run["predictions"]["y"], &laws, &[5.0, 6.0], 1e-9);
}

#[test]
fn a_cause_is_predicted_from_its_effect_at_an_estimate() {
    let model = "plate n
        m ~ Flat()
        b ~ Flat()
        observe x[n] ~ Normal(m, var = 2)
        observe y[n] ~ Normal(b * x[n], var = 1)";
    let (run, mut joint) = (run(model, "--method mle --predict new.csv"), Joint::new());
    let x = joint.normal(constant(3.0), 2.0);
    let y = joint.normal(estimate(&run, "b") * x, 1.0);
    let laws = [5.0, 6.0].map(|value| joint.given(&[y], &[value]).law(x));
    assert_predicts(&run["predictions"]["x"], &laws, &[5.5, 7.0], 1e-9);
}
