//! A centred model has the density of the declared one, and its chains keep the declared posterior.

use std::sync::Arc;

use super::{joint, model, simulated, unobserved};
use crate::compile::{self, Centring, Goal, Plan};
use crate::infer::centring::{Conversion, centred};
use crate::infer::site::Site;
use crate::infer::{Instance, Trial, verify};
use crate::model::Term;

const COMMON: &str = "plate i = 4; plate j = 3; plate k = 2; plate l = k; V[j, k] ~ Normal(0.5, sd = 1)
    mu[k] ~ Normal(0, sd = 1); s[k] ~ LogNormal(0, sd = 0.4); P[k, l] ~ Wishart(6, scale = 0.2)";

/// The prior of `U`, its placed row, and the log of the Jacobian of one row from `s` and the determinant of `P`.
type Spelling = (&'static str, &'static str, fn(&[f64], f64) -> f64);

const SPELLINGS: [Spelling; 6] = [
    ("MvNormal(1, precision = P)", "mu[k] + U[i, k]", |_, _| 0.0),
    ("Normal(k, var = 2)", "s[k] * (U[i, k] - i * mu[k])", |s, _| (s[0] * s[1]).ln()),
    ("MvNormal(mu, cov = 3)", "U[i, k] / s[1] + sum[l](l * mu[l])", |s, _| -2.0 * s[0].ln()),
    ("Normal(0, sd = 1)", "mu[k] + dot(cholesky(P)[k], U[i])", |_, det| 0.5 * det.ln()),
    ("MvNormal(0, cov = 1)", "mu[k] + dot(cholesky(inverse(P))[k], U[i])", |_, det| -0.5 * det.ln()),
    ("Normal(0, sd = 1)", "s[k] * sum[l](U[i, l] * cholesky(P)[k, l])", |s, det| (s[0] * s[1] * det.sqrt()).ln()),
];

fn statements((prior, row, _): &Spelling, noise: f64) -> String {
    format!("{COMMON}; U[i, k] ~ {prior}; let W[i, k] = {row}; observe y[i, j] ~ Normal(dot(W[i], V[j]), sd = {noise})")
}

/// However small the data.
fn plan(instance: &Instance) -> Plan {
    centred(instance, compile::plan(instance.model, instance.facts(), Goal::Sample).unwrap(), 0.0)
}

#[test]
fn a_spread_that_may_vanish_beside_its_offset_is_not_centred() {
    for (scale, is_centred) in [
        ("t ~ HalfNormal(1)", true),
        ("p ~ Gamma(0.5, rate = 0.01); let t = 1 / sqrt(p)", true),
        ("t ~ Gamma(0.3, rate = 0.3)", false),
        ("p ~ Normal(0, sd = 20); let t = exp(p)", false),
        ("t ~ HalfNormal(1); observe z ~ Normal(log(t), sd = 1)", false),
        ("t ~ HalfNormal(1); given t = 1e-20", false),
    ] {
        for (prior, row) in [("1", "t * U[i]"), ("t", "U[i]")] {
            let model = model(&format!(
                "{COMMON}; {scale}; U[i, k] ~ Normal(0, sd = {prior}); observe y[i, j] ~ Normal(dot(mu + {row}, V[j]), sd = 1)"
            ));
            assert_eq!(plan(&simulated(&model, 1).0).centring.is_some(), is_centred, "{scale} in {row}");
        }
    }
}

#[test]
fn the_densities_differ_by_the_jacobian() {
    for spelling in &SPELLINGS {
        let model = model(&format!("{}; let own = U[2, 1] * U[1, 2]", statements(spelling, 1.0)));
        let (declared, points) = simulated(&model, 1);
        let plan = plan(&declared);
        let centred = declared.centred(&plan).unwrap().expect(spelling.1);
        let [before, after] = [&declared, &centred].map(|instance| Site::new(instance, &instance.scope));
        let [u, s, p, own] = ["U", "s", "P", "own"].map(|name| model.find(name).unwrap());
        for point in points {
            let mut held = point.clone();
            Conversion::to_held(&after, &plan).apply(&mut held);
            let p = point.get(p);
            let jacobian = 4.0 * spelling.2(point.get(s), p[0] * p[3] - p[1] * p[2]);
            assert!((joint(&before, &point) - joint(&after, &held) - jacobian).abs() < 1e-9, "{}", spelling.1);
            let product = after.context().scalar(&model.element(own)).scalar(&held);
            assert!((product - point.get(u)[2] * point.get(u)[1]).abs() < 1e-12, "{}", spelling.1);
            Conversion::to_declared(&after).apply(&mut held);
            assert!(held.get(u).iter().zip(point.get(u)).all(|(a, b)| (a - b).abs() < 1e-12), "{}", spelling.1);
        }
    }
}

/// `error` is added to the mean of the centred prior.
fn passes(statements: &str, error: f64) -> bool {
    let model = model(statements);
    let planner = |instance: &Instance| {
        let mut plan = plan(instance);
        let Some(mut centring) = plan.centring.take() else { return Ok(plan) };
        let Centring { model, changes } = Arc::get_mut(&mut centring).unwrap();
        let prior = model.factors_of(changes[0].node).next().unwrap();
        let mean = &mut model.factors[prior.0].arguments[0].term;
        *mean = mean.clone() + Term::number(error);
        let steps = compile::plan(model, plan.facts, Goal::Sample)?;
        Ok(Plan { centring: Some(centring), ..steps })
    };
    let trial = Trial { replicates: 150, warmup: 24, seed: 1 };
    let (plan, found) = verify(&unobserved(&model), &planner, &trial, &|_| {}).unwrap();
    assert!(plan.centring.is_some(), "{statements}");
    found.passed()
}

#[test]
fn chains_keep_the_posterior_whether_or_not_the_declared_steps_are_woven_in() {
    for spelling in [&SPELLINGS[0], &SPELLINGS[1], &SPELLINGS[4]] {
        for noise in [0.7, 30.0] {
            assert!(passes(&statements(spelling, noise), 0.0), "{} with noise {noise}", spelling.1);
        }
    }
    assert!(!passes(&statements(&SPELLINGS[0], 2.0), 1.0));
}
