//! Beta, Dirichlet and Gamma posteriors, evidence and predictives against the textbook formulas.

use libm::lgamma;
use serde_json::json;

use crate::joint::assert_drawn;
use crate::{Project, assert_close};

const RUN: &str = "run model.bn --data data.csv --predict new.csv --seed 1";

fn ln_beta(weights: &[f64]) -> f64 {
    weights.iter().map(|&weight| lgamma(weight)).sum::<f64>() - lgamma(weights.iter().sum())
}

#[test]
fn a_beta_counts_successes_and_failures_and_swaps_them_for_a_complement() {
    let model = "plate n
        data m[n]
        p ~ Beta(2, 3)
        observe y[n] ~ Binomial(m[n], p)
        observe z[n] ~ Bernoulli(1 - p)";
    let project = Project::new(model).file("data.csv", "m,y,z\n4,1,1\n3,3,1\n5,2,0\n").file("new.csv", "m,y\n6,2\n");
    let (a, b) = (2.0 + 6.0 + 1.0, 3.0 + 6.0 + 2.0_f64);
    let (mean, sd) = (a / (a + b), (a * b / (a + b + 1.0)).sqrt() / (a + b));
    let run = project.json(&format!("{RUN} --target y"));
    assert_close(&run["variables"]["p"]["mean"], mean, 1e-12);
    assert_close(&run["variables"]["p"]["sd"], sd, 1e-12);
    assert_close(&run["log_evidence"], 40_f64.ln() + ln_beta(&[a, b]) - ln_beta(&[2.0, 3.0]), 1e-10);

    let predicted = &run["predictions"]["y"];
    assert_close(&predicted["mean"][0], 6.0 * mean, 1e-10);
    assert_close(&predicted["sd"][0], (6.0 * (a + b + 6.0)).sqrt() * sd, 1e-10);
    assert_close(&predicted["log_density"], 15_f64.ln() + ln_beta(&[a + 2.0, b + 4.0]) - ln_beta(&[a, b]), 1e-10);
    assert_drawn(&project.json(&format!("{RUN} --method sample")), "p", mean, sd, f64::INFINITY);
}

#[test]
fn a_dirichlet_for_each_group_predicts_labels() {
    let model = "plate n
        plate g
        plate colour = {red, green, blue}
        data g[n]: g
        q[g, colour] ~ Dirichlet([1, 2, 0.5])
        observe c[n]: colour ~ Categorical(q[g[n]])";
    let project = Project::new(model)
        .file("data.csv", "g,c\na,red\na,red\na,blue\nb,green\n")
        .file("new.csv", "g,c\na,red\nb,blue\nunseen,green\n");
    let evidence = ln_beta(&[3.0, 2.0, 1.5]) + ln_beta(&[1.0, 3.0, 0.5]) - 2.0 * ln_beta(&[1.0, 2.0, 0.5]);
    let run = project.json(RUN);
    assert_close(&run["log_evidence"], evidence, 1e-10);
    assert_close(&run["variables"]["q[a,blue]"]["mean"], 1.5 / 6.5, 1e-12);

    let held = [3.0 / 6.5, 0.5 / 4.5, 2.0 / 3.5];
    for (run, tolerance) in [(run, 0.01), (project.json(&format!("{RUN} --method sample")), 0.02)] {
        let predicted = &run["predictions"]["c"];
        assert_eq!(predicted["label"], json!(["red", "green", "green"]));
        assert_close(&predicted["accuracy"], 2.0 / 3.0, 1e-12);
        for (row, label) in ["red", "blue", "green"].into_iter().enumerate() {
            assert_close(&predicted["probs"][row][label], held[row], tolerance);
        }
    }
}

#[test]
fn a_gamma_rate_gives_a_negative_binomial_and_a_lomax() {
    let model = "plate n
        data e[n]
        r ~ Gamma(2, rate = 1)
        observe y[n] ~ Poisson(e[n] * r)
        observe t[n] ~ Exponential(scale = 2 / r)";
    let project = Project::new(model).file("data.csv", "e,y,t\n2,3,1\n0.5,0,4\n");
    let (shape, rate) = (2.0 + 3.0 + 2.0, 1.0 + 2.5 + 2.5_f64);

    let project = project.file("new.csv", "e,y\n3,2\n");
    let run = project.json(&format!("{RUN} --target y"));
    let constants = (8.0 / 6.0 / 4.0_f64).ln();
    assert_close(&run["log_evidence"], constants + lgamma(shape) - shape * rate.ln(), 1e-10);
    let (mean, share) = (3.0 * shape / rate, 3.0 / (rate + 3.0));
    let mass = (shape * (shape + 1.0) / 2.0 * share * share).ln() + shape * (1.0 - share).ln();
    assert_close(&run["predictions"]["y"]["sd"][0], (mean + mean * mean / shape).sqrt(), 1e-10);
    assert_close(&run["predictions"]["y"]["log_density"], mass, 1e-10);

    let run = project.file("new.csv", "e,t\n3,5\n").json(&format!("{RUN} --target t"));
    let density = (shape / (2.0 * rate)).ln() - (shape + 1.0) * (5.0 / (2.0 * rate)).ln_1p();
    assert_close(&run["predictions"]["t"]["mean"][0], 2.0 * rate / (shape - 1.0), 1e-10);
    assert_close(&run["predictions"]["t"]["log_density"], density, 1e-10);
}

#[test]
fn more_successes_than_trials_are_named() {
    let project = Project::new("plate n\np ~ Beta(1, 1)\nobserve y[n] ~ Binomial(3, p)").file("data.csv", "y\n1\n4\n");
    for method in ["auto", "sample", "map"] {
        project
            .bn(&format!("run model.bn --data data.csv --method {method}"))
            .fails(1, &["`y[2]`", "probability zero"]);
    }
}
