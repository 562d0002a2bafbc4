//! Models and data that have no posterior, or none that `bn` can find.

use crate::{Outcome, Project, assert_mentions};

fn run(model: &str, options: &str) -> Outcome {
    let project = Project::new(format!("plate n\ndata x[n]\na ~ Normal(0, sd = 1)\n{model}"))
        .file("data.csv", "x,y\n1,1.1\n2,1.9\n3,3.2\n")
        .file("new.csv", "x,y\n-1,-1\n");
    project.bn(&format!("run model.bn --data data.csv --seed 1 {options}"))
}

#[track_caller]
fn fails_by_every_method(model: &str, words: &[&str]) {
    for method in ["auto", "sample", "map"] {
        run(model, &format!("--method {method}")).fails(1, words);
    }
}

#[test]
fn an_argument_out_of_range_is_named_with_its_element() {
    fails_by_every_method("observe y[n] ~ Normal(a, sd = 1.5 - x[n])", &["sd of `y[2]`", "-0.5", "model.bn:4"]);
    fails_by_every_method("observe y[n] ~ Normal(a * log(3 - x[n]), sd = 1)", &["mean of `y[3]`", "finite"]);
    let scaled = "t ~ Gamma(1, rate = 1)\nobserve y[n] ~ Normal(a, precision = t * (2.5 - x[n]))";
    fails_by_every_method(scaled, &["precision of `y[3]`", "positive"]);
    fails_by_every_method("s ~ InvGamma(1, 1)\nobserve y[n] ~ Normal(a, sd = -sqrt(s))", &["sd of `y", "positive"]);
    let indefinite = "plate d = 2\nb[d] ~ MvNormal(0, cov = [[1, 2], [2, 1]])\nobserve y[n] ~ Normal(b[1], sd = 1)";
    fails_by_every_method(indefinite, &["cov of `b`", "positive definite"]);
}

#[test]
fn an_overflow_is_called_one() {
    fails_by_every_method("observe y[n] ~ Normal(a * x[n] * 1e200, sd = 1)", &["`a`", "overflows"]);
    fails_by_every_method("observe y[n] ~ Normal(a, sd = 1e-200)", &["`a`", "overflows"]);
}

#[test]
fn an_improper_posterior_names_its_nodes() {
    let collinear = "b ~ Flat()\nc ~ Flat()\nobserve y[n] ~ Normal(a + b * x[n] + c * 2 * x[n], sd = 1)";
    fails_by_every_method(collinear, &["improper", "`b`", "`c`"]);
    run("b ~ Flat()\nobserve y[n] ~ Normal(a, sd = 1)", "").fails(1, &["improper", "`b`"]);
}

#[test]
fn a_perfect_fit_has_no_most_likely_precision() {
    let model = "t ~ Gamma(1, rate = 1)\nobserve z[n] from 0.1 * x[n] ~ Normal(a * x[n], precision = t)";
    run(model, "--method mle").fails(1, &["`t`", "no maximum"]);
}

#[test]
fn impossible_evidence_is_quoted() {
    let model = "t ~ Gamma(2, rate = 1)\nobserve y[n] ~ Normal(a, precision = t)";
    run(model, "--given t=-1").fails(1, &["`t`", "-1", "probability zero"]);
    run(model, "--given y[1]=5").fails(1, &["y[1]=5", "1.1"]);
}

#[test]
fn new_rows_are_checked_too() {
    for method in ["auto", "sample", "map"] {
        let options = format!("--predict new.csv --method {method}");
        run("observe y[n] ~ Normal(a, sd = x[n])", &options).fails(1, &["sd of `y[4]`", "-1"]);
        let impossible = run("observe y[n] ~ LogNormal(a, sd = 1)", &options);
        assert_mentions(&impossible.stderr, &["`y[4]`", "-1", "probability zero"]);
    }
}
