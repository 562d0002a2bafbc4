//! `bn learn`, and network files as models.

use serde_json::json;

use crate::{Project, assert_close, assert_mentions};

#[test]
fn tables_are_counts_with_the_prior_added() {
    let project = Project::new("node b: {no, yes}\na -> b").file("data.csv", "a,b\n<5,yes\n<5,yes\n<5,no\n12+,no\n");
    let learnt = project.json("learn model.bn --data data.csv --prior 0");
    assert_eq!(learnt["tables"]["a"], json!({"labels": ["12+", "<5"], "parents": [], "probs": [[0.25, 0.75]]}));
    assert_close(&learnt["log_likelihood"], (0.25 * 0.25 * 0.5 * 0.5_f64).ln(), 1e-12);
    for file in ["learnt.bn", "learnt.xmlbif"] {
        project.bn(&format!("learn model.bn --data data.csv -o {file}")).text();
        assert_close(&project.json(&format!("run {file} --given a=<5"))["variables"]["b"]["probs"]["yes"], 0.6, 1e-12);
    }
    assert_mentions(&project.bn("convert learnt.xmlbif learnt.bif").stderr, &["cannot hold", "`12+`"]);
    project.bn("learn model.bn --data data.csv -o model.bn").fails(1, &["would be lost"]);
}

#[test]
fn missing_parents_are_filled_in_by_em() {
    // With b always seen, the maximum has P(b) from all rows and P(a | b) from the complete ones.
    let rows = "a,b\nx,u\nx,u\ny,u\nx,v\ny,v\ny,v\ny,v\n,u\n,u\nNA,u\n";
    let learnt = Project::new("a -> b").file("data.csv", rows).json("learn model.bn --data data.csv --prior 0");
    let [with_u, with_v] = [0.6 * 2.0 / 3.0, 0.4 / 4.0];
    assert_close(&learnt["tables"]["a"]["probs"][0][0], with_u + with_v, 1e-7);
    assert_close(&learnt["tables"]["b"]["probs"][0][0], with_u / (with_u + with_v), 1e-7);
}

#[test]
fn a_uai_file_takes_the_evidence_beside_it() {
    let project =
        Project::new("").file("f.uai", "MARKOV\n2\n2 3\n1\n2 1 0\n6\n1 2 3 4 5 6\n").file("f.uai.evid", "1 1 2\n");
    let run = project.json("run f.uai");
    assert_close(&run["variables"]["x0"]["probs"]["1"], 6.0 / 11.0, 1e-12);
    assert_close(&run["log_evidence"], (11.0 / 21.0_f64).ln(), 1e-12);
    project.bn("convert f.uai f.bif").fails(1, &["only directed"]);
}
