//! Estimates that are found by their gradient, and densities that have no maximum.

use crate::{Project, assert_close};

const GROUPS: &str = "plate n
    data x[n]
    a ~ Normal(0, sd = 1)
    b ~ Normal(0, sd = 1)
    observe y[n] ~ Bernoulli(logit = a + b * x[n])";
const RUN: &str = "run model.bn --data data.csv";

#[test]
fn a_logistic_regression_on_two_groups_finds_their_log_odds() {
    let project = Project::new(GROUPS).file("data.csv", "x,y\n0,1\n0,0\n0,0\n1,1\n1,1\n1,1\n1,0\n");
    let run = project.json(&format!("{RUN} --method mle --grid x=0:1:1"));
    assert_close(&run["variables"]["a"]["estimate"], 0.5_f64.ln(), 1e-6);
    assert_close(&run["variables"]["b"]["estimate"], 6_f64.ln(), 1e-6);
    assert_close(&run["objective"], (4.0 / 27.0 * 27.0 / 256.0_f64).ln(), 1e-10);
    assert_close(&run["predictions"]["y"]["probs"][1]["1"], 0.75, 1e-6);
}

#[test]
fn the_mode_is_that_of_the_node_as_declared() {
    // Below the censoring point the density of r is r² · exp(−6 r), and a Jacobian would make that a cube.
    let model = "plate n
        data seen[n]
        r ~ Exponential(rate = 1)
        observe t[n] ~ Exponential(rate = r) censored (t[n], inf) if not seen[n]";
    let project = Project::new(model).file("data.csv", "t,seen\n1,1\n1.5,1\n2.5,0\n");
    assert_close(&project.json(&format!("{RUN} --method map"))["variables"]["r"]["estimate"], 2.0 / 6.0, 1e-6);
    assert_close(&project.json(&format!("{RUN} --method mle"))["variables"]["r"]["estimate"], 2.0 / 5.0, 1e-6);
}

#[test]
fn separable_classes_have_a_mode_but_no_most_likely_value() {
    let project = Project::new(GROUPS).file("data.csv", "x,y\n-2,0\n-1,0\n1,1\n2,1\n");
    project.bn(&format!("{RUN} --method mle")).fails(1, &["no maximum", "`b` runs to infinity", "separable"]);
    assert_close(&project.json(&format!("{RUN} --method map"))["variables"]["a"]["estimate"], 0.0, 1e-6);
}

#[test]
fn the_scale_of_a_hierarchy_runs_to_zero() {
    let project = Project::new(include_str!("../../examples/schools.bn"));
    project.bn("run model.bn --method map --seed 1").fails(1, &["no maximum", "`tau` runs to 0"]);
}

#[test]
fn a_start_chooses_between_modes_and_must_be_possible() {
    let project = Project::new("a ~ Uniform(-5, 5)\ny ~ Normal(a * a, sd = 0.1)\ngiven y = 4");
    for start in [-1.0, 1.0] {
        let run = project.json(&format!("run model.bn --method map --init a={start}"));
        assert_close(&run["variables"]["a"]["estimate"], 2.0 * start, 1e-6);
    }
    project.bn("run model.bn --init a=7").fails(1, &["`a` is 7", "probability zero"]);
    project.bn("run model.bn --init b=1").fails(1, &["`b`"]);
}

#[test]
fn a_density_with_steps_earns_a_warning() {
    let project = Project::new("a ~ Normal(0, sd = 3)\ny ~ Normal(floor(a), sd = 1)\ngiven y = 4");
    crate::assert_mentions(&project.bn("run model.bn --method map --seed 1").stderr, &["jumps", "`a`"]);
}
