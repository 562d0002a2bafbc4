//! `bn simulate` and `bn verify`.

use crate::{Project, assert_close, assert_mentions};

const LINE: &str = "plate n
    data x[n]
    a ~ Normal(0, sd = 3)
    b ~ Normal(0, sd = 3)
    s ~ HalfNormal(1)
    observe y[n] ~ Normal(a + b * x[n], sd = s)";

fn read(project: &Project, name: &str) -> String {
    std::fs::read_to_string(project.folder.path().join(name)).unwrap()
}

#[test]
fn a_fit_recovers_the_values_written_beside_the_data() {
    let project = Project::new(LINE);
    project.bn("simulate model.bn --grid x=0:10:0.01 --given b=2 --seed 1 -o line.csv").text();
    assert_eq!(read(&project, "line.csv").lines().count(), 1002);
    let (run, truth) = (project.json("run model.bn --data line.csv --seed 1"), read(&project, "line.truth.csv"));
    assert_mentions(&truth, &["\na,", "\nb,2\n", "\ns,"]);
    for (name, value) in truth.lines().skip(1).map(|line| line.split_once(',').unwrap()) {
        let found = &run["variables"][name];
        assert_close(&found["mean"], value.parse().unwrap(), 4.0 * found["sd"].as_f64().unwrap());
    }
}

#[test]
fn nodes_over_different_plates_are_read_back_from_json() {
    let model = "plate i
        plate j
        plate side = {heads, tails}
        q[side] ~ Dirichlet(1)
        observe toss[i]: side ~ Categorical(q)
        observe count[j] ~ Binomial(3, q[\"heads\"])";
    let project = Project::new(model);
    let simulate = "simulate model.bn --size i=400 --size j=7 --seed 2";
    project.bn(&format!("{simulate} -o data.csv")).fails(1, &["data.json"]);
    project.bn(&format!("{simulate} -o data.json")).text();
    let truth = project.json(simulate)["truth"]["q[heads]"].as_f64().unwrap();
    assert_close(&project.json("run model.bn --data data.json --seed 1")["variables"]["q[heads]"]["mean"], truth, 0.1);
}

#[test]
fn the_data_of_a_model_is_never_written_over() {
    let project = Project::new(LINE).file("data.csv", "x,y\n1,2\n");
    project.bn("simulate model.bn --data data.csv -o data.csv").fails(1, &["data.csv", "would be lost"]);
    assert_eq!(read(&project, "data.csv"), "x,y\n1,2\n");
}

#[test]
fn a_right_sampler_passes_and_an_improper_prior_is_refused() {
    let options = "model.bn --grid x=0:3:1 --seed 1";
    assert_eq!(Project::new(LINE).json(&format!("verify {options} --replicates 100"))["passed"], true);
    let improper = Project::new(LINE.replace("b ~ Normal(0, sd = 3)", "b ~ Flat()"));
    for command in ["simulate", "verify"] {
        improper.bn(&format!("{command} {options}")).fails(1, &["`b`", "improper prior"]);
    }
}

#[test]
fn a_density_that_is_constant_but_for_rounding_does_not_drift() {
    let model = "a ~ Uniform(0.2, 2)\nb ~ Uniform(a, a + 1)\nc ~ Uniform(b, b + 1)\nobserve y ~ Normal(c, sd = a)";
    assert_eq!(Project::new(model).json("verify model.bn --seed 1")["passed"], true);
}
