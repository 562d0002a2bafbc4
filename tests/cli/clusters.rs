//! Separate processes, which must give what one would. GNU parallel starts them where it is installed.

use std::process::Command;

use serde_json::Value;

use super::{Outcome, Project, assert_mentions};

impl Project {
    /// Runs `bn` once for each of the values, which take the place of `{}`, and gives the outputs in order.
    fn in_parallel(&self, arguments: &str, values: &[&str]) -> String {
        let version = Command::new("parallel").arg("--version").output();
        if !version.is_ok_and(|output| output.stdout.starts_with(b"GNU parallel")) {
            return values.iter().map(|value| self.bn(&arguments.replace("{}", value)).text()).collect();
        }
        let mut parallel = Command::new("parallel");
        parallel.current_dir(self.folder.path()).env("PARALLEL_HOME", self.folder.path());
        parallel.args(["--plain", "--quote", "--keep-order", "--jobs", "2", env!("CARGO_BIN_EXE_bn")]);
        Outcome::of(parallel.args(arguments.split_whitespace()).arg(":::").args(values)).text()
    }

    /// Every stored number as it is printed, without the numbers of the chain and the draw.
    fn draws(&self, run: &str) -> Vec<String> {
        let text = self.bn(&format!("export {run}")).text();
        text.lines().skip(1).map(|line| line.splitn(4, ',').last().unwrap().to_owned()).collect()
    }
}

fn models() -> Project {
    Project::new("").with_copy("models", ".").with_copy("examples", ".")
}

#[test]
fn separate_chains_are_those_of_one_process_to_the_last_bit() {
    let project = models();
    for (model, method) in [
        ("basis.bn --method sample", "gibbs"),
        ("bpmf.bn", "gibbs"),
        ("pmf.bn --set L=8", "gibbs"),
        ("schools.bn", "collapsed"),
        ("survival.bn", "nuts"),
        ("mixture.bn", "gibbs"),
        ("hmm.bn", "gibbs"),
    ] {
        let run = format!("run {model} --seed 7 --warmup 40 --draws 25 --force");
        let whole = project.json(&format!("{run} --chains 3 --threads 2 --out whole"));
        assert_mentions(&whole["plan"].to_string(), &[method]);
        let part = format!("{run} --chains 1 --first-chain {{}} --threads {{}} --out part-{{}}");
        project.in_parallel(&part, &["1", "2", "3"]);
        let parts = ["part-1", "part-2", "part-3"].map(|part| project.draws(part));
        assert_eq!(parts.concat(), project.draws("whole"), "{model}");
        assert_eq!(project.json("summary part-3 part-1 part-2")["variables"], whole["variables"], "{model}");
    }
}

#[test]
fn separate_points_are_those_of_one_sweep() {
    let (project, common) = (models(), "pmf.bn --predict pmf-test.csv --seed 7 --warmup 40 --draws 25");
    let sweep = project.json(&format!("sweep {common} --set L=1,2,3"));
    let text = project.in_parallel(&format!("run {common} --set L={{}} --threads 1 --json"), &["1", "2", "3"]);
    let points: Vec<Value> = serde_json::Deserializer::from_str(&text).into_iter().map(Result::unwrap).collect();
    assert_eq!(points.len(), 3);
    for (point, row) in points.iter().zip(sweep["runs"].as_array().unwrap()) {
        let scores = [&point["fit"]["R"]["rmse"], &point["predictions"]["R"]["rmse"]];
        assert!(scores.iter().all(|score| score.is_number()));
        assert_eq!(scores, [&row["train_rmse"], &row["test_rmse"]]);
    }
}

#[test]
fn pooling_keeps_the_divergences_of_each_run() {
    let project = Project::new("a ~ Normal(0, sd = 1)\nb ~ Normal(0, sd = 1)\nscore -1e6 * max(a + b, 0)");
    let run = "run model.bn --seed 7 --chains 1";
    let own = project.json(&format!("{run} --out a"))["warnings"].clone();
    project.bn(&format!("{run} --first-chain 2 --out b")).text();
    let divergent = own.as_array().unwrap().iter().filter_map(Value::as_str).find(|text| text.contains("diverged"));
    let pooled = project.json("summary b a")["warnings"].to_string();
    assert_mentions(&pooled, &[&format!("in `a`, {}", divergent.unwrap())]);
}
