//! `bn structure` and `bn query`.

use serde_json::json;

use crate::{Project, assert_mentions};

#[test]
fn the_diamond_in_full() {
    let project = Project::new(include_str!("../../models/diamond.bn"));
    insta::assert_snapshot!(
        ["structure model.bn", "query model.bn \"x2 _|_ x3 | x1\"", "query model.bn \"x2 _|_ x3 | x1, x4\"",]
            .map(|command| project.bn(command).text())
            .join("\n")
    );
}

#[test]
fn a_sigmoid_unit_has_a_weight_for_each_parent() {
    let found = Project::new(include_str!("../../models/sigmoid-belief.bn")).json("structure model.bn");
    assert_eq!((&found["free_parameters"], &found["joint_parameters"]), (&json!(2 + 3 * 3 + 4 * 4), &json!(511)));
}

#[test]
fn plates_are_unrolled_and_a_selection_reads_every_element() {
    let project = Project::new(include_str!("../../models/hmm.bn"));
    let ask = |query: &str| project.json(&format!("query model.bn --size t=3 \"{query}\""));
    assert_eq!(ask("y[1] _|_ y[3] | y[2], A")["independent"], true);
    assert_eq!(ask("y[1] _|_ y[3] | y[2], A[1]")["path"], json!(["y[1]", "y[2]", "A[2]", "y[3]"]));
    assert_eq!(
        project.json("structure model.bn --size t=3")["blankets"]["x[2]"],
        json!(["mu[1]", "mu[2]", "tau", "y[2]"])
    );
    project.bn("query model.bn --size t=3 \"y[1] _|_ tua\"").fails(1, &["`tua`", "`tau`"]);
    project.bn("query model.bn y[1]").fails(2, &["_|_"]);
}

#[test]
fn the_normaliser_of_a_field_joins_its_parents() {
    let model = "a ~ Normal(0, sd = 1)
        b ~ Normal(0, sd = 1)
        field {
          node x, y: binary
          score a * x
          score b * y
          score x * y
        }";
    let project = Project::new(model);
    assert_eq!(project.json("query model.bn \"a _|_ b\"")["independent"], true);
    assert_eq!(project.json("query model.bn \"a _|_ b | x, y\"")["independent"], false);
    assert_mentions(&project.bn("query model.bn \"a _|_ y | x, b\"").text(), &["Yes", "x is on the path and is given"]);
}
