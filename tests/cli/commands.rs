//! The commands' options, output and exit status, and the bundled models.

use std::f64::consts::TAU;
use std::path::Path;
use std::process::Stdio;

use serde_json::{Value, json};

use crate::{Outcome, Project, assert_close, assert_mentions, command};

/// With the three rows of `slope()`, b has precision 2 + 14 and mean 16 / 16.
const SLOPE: &str = "\
const alpha = 2
plate n
data x[n]
b ~ Normal(0, precision = alpha)
observe y[n] ~ Normal(b * x[n], precision = 1)
";

const UNKNOWN_NOISE: &str = "\
plate n
mu ~ Normal(0, sd = 10)
tau ~ Gamma(2, rate = 1)
observe y[n] ~ Normal(mu, precision = tau)
";

fn slope() -> Project {
    Project::new(SLOPE).file("data.csv", "x,y\n1,1\n2,3\n3,3\n")
}

fn many_means(count: usize) -> Project {
    let model = "plate n\nm[n] ~ Normal(0, sd = 1)\nobserve y[n] ~ Normal(m[n], sd = 1)\n";
    Project::new(model).file("data.csv", format!("y\n{}", "2\n".repeat(count)))
}

/// Runs `bn` in the root of the repository.
fn bundled(arguments: &str) -> Outcome {
    Outcome::of(&mut command(Path::new(env!("CARGO_MANIFEST_DIR")), arguments))
}

fn without_seconds(mut result: Value) -> Value {
    result.as_object_mut().unwrap().remove("seconds");
    result
}

#[test]
fn an_exact_run_gives_the_documented_json() {
    let result = slope().json("run model.bn --data data.csv");
    let keys = Vec::from_iter(result.as_object().unwrap().keys().map(String::as_str)).join(" ");
    assert_eq!(keys, "format exact plan log_evidence variables fit data notes warnings seconds");
    assert_eq!(result["plan"], json!([{"variables": ["b"], "method": "closed-form"}]));
    assert_eq!(result["exact"], true);
    for (key, expected) in [("mean", 1.0), ("sd", 0.25), ("q5", 0.588_786_593), ("q50", 1.0), ("q95", 1.411_213_407)] {
        assert_close(&result["variables"]["b"][key], expected, 1e-8);
    }
    // y has covariance I + x xᵀ / 2, with determinant 8, and its quadratic form is 19 - 16.
    assert_close(&result["log_evidence"], -0.5 * (3.0 * TAU.ln() + 8_f64.ln() + 3.0), 1e-10);
    assert_close(&result["fit"]["y"]["rmse"], 3_f64.recip().sqrt(), 1e-10);

    let seconds = |key: &str| result["seconds"][key].as_f64().unwrap();
    assert!(seconds("load") + seconds("compile") + seconds("inference") <= seconds("total"));
}

#[test]
fn the_summary_tells_data_posterior_fit_and_predictions() {
    let text = slope().file("new.csv", "x,y\n4,5\n").bn("run model.bn --data data.csv --predict new.csv").text();
    let words = text.split_whitespace().collect::<Vec<_>>().join(" ");
    let expected = ["data.csv, 3 rows", "Posterior, exact", "b 1.000 0.250 0.589 1.000 1.411", "log evidence -5.297"];
    assert_mentions(&words, &expected);
    assert_mentions(&words, &["Predictions of y", "4 4.00 1.41", "RMSE over 1 scored row 1.000"]);
    assert!(!text.contains("seed") && !text.contains('\x1b'), "{text}");
}

#[test]
fn set_and_given_change_the_model() {
    let set = slope().json("run model.bn --data data.csv --set alpha=18");
    assert_close(&set["variables"]["b"]["mean"], 0.5, 1e-12);

    let pair = Project::new("a ~ Normal(0, sd = 1)\nb ~ Normal(a, sd = 1)\n");
    assert_close(&pair.json("run model.bn --given b=-3")["variables"]["a"]["mean"], -1.5, 1e-12);
    slope().bn("run model.bn --data data.csv --set alpah=1").fails(1, &["alpah", "alpha"]);
}

#[test]
fn estimates_replace_moments() {
    let result = slope().json("run model.bn --data data.csv --method mle");
    assert_close(&result["variables"]["b"]["estimate"], 16.0 / 14.0, 1e-10);
    assert_close(&result["objective"], -0.5 * (3.0 * TAU.ln() + 19.0 - 256.0 / 14.0), 1e-10);
    assert_mentions(&slope().bn("run model.bn --data data.csv --method map").text(), &["a posteriori", "estimate"]);
}

#[test]
fn a_grid_includes_its_end_and_a_file_is_scored() {
    let project = slope().file("new.csv", "x,y\n4,5\n");
    let grid = &project.json("run model.bn --data data.csv --grid x=-4:4:4 --target y")["predictions"]["y"];
    for (row, (mean, variance)) in [(-4.0, 2.0), (0.0, 1.0), (4.0, 2.0)].into_iter().enumerate() {
        assert_close(&grid["mean"][row], mean, 1e-10);
        assert_close(&grid["sd"][row], f64::sqrt(variance), 1e-10);
    }
    assert_eq!(grid.get("rmse"), None);

    let scored = &project.json("run model.bn --data data.csv --predict new.csv")["predictions"]["y"];
    assert_close(&scored["rmse"], 1.0, 1e-10);
    assert_close(&scored["log_density"], -0.5 * ((2.0 * TAU).ln() + 0.5), 1e-10);
    assert_close(&scored["coverage_90"], 1.0, 0.0);
}

#[test]
fn the_covariance_names_its_rows() {
    let project =
        Project::new("a ~ Normal(0, sd = 1)\nb ~ Normal(0, sd = 1)\ny ~ Normal(a + b, sd = 1)\ngiven y = 1\n");
    let covariance = &project.json("run model.bn --cov")["covariance"];
    assert_eq!(covariance["names"], json!(["a", "b"]));
    assert_close(&covariance["matrix"][0][0], 2.0 / 3.0, 1e-12);
    assert_close(&covariance["matrix"][1][0], -1.0 / 3.0, 1e-12);
    assert_mentions(&project.bn("run model.bn --cov").text(), &["Covariance", "0.667  -0.333"]);
}

#[test]
fn a_drawn_seed_repeats_the_run_on_any_thread_count() {
    let project = Project::new(UNKNOWN_NOISE).file("data.csv", "y\n1\n2\n4\n");
    let run = "run model.bn --data data.csv --warmup 50 --draws 100";
    let first = without_seconds(project.json(&format!("{run} --threads 1")));
    let seed = first["seed"].as_u64().unwrap();
    assert_eq!(first, without_seconds(project.json(&format!("{run} --threads 3 --seed {seed}"))));
    assert_ne!(first["variables"], project.json(&format!("{run} --seed {}", seed + 1))["variables"]);
    assert_mentions(&project.bn(&format!("{run} --seed 7")).text(), &["4 chains of 100 draws", "--seed 7", "R-hat"]);
}

#[test]
fn a_large_array_is_abbreviated_unless_asked_for() {
    let project = many_means(100);
    let text = project.bn("run model.bn --data data.csv").text();
    assert_mentions(&text, &["m[1] ", "… 92 more", "m[100] ", "--only m"]);
    assert!(!text.contains("m[50]"), "{text}");
    assert_mentions(&project.bn("run model.bn --data data.csv --only m").text(), &["m[50] "]);
    assert_eq!(project.json("run model.bn --data data.csv")["variables"].as_object().unwrap().len(), 100);
}

#[test]
fn a_closed_pipe_is_no_error() {
    // The output is far more than a pipe holds, so the write fails however the two processes are scheduled.
    let project = many_means(20_000);
    let mut command = command(project.folder.path(), "run model.bn --data data.csv --json");
    let mut child = command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    drop(child.stdout.take());
    let output = child.wait_with_output().unwrap();
    assert_eq!((output.status.code(), &*String::from_utf8_lossy(&output.stderr)), (Some(0), ""));
}

#[test]
fn a_source_lies_beside_the_model_and_data_replaces_it() {
    let project =
        slope().file("sub/model.bn", format!("source \"data.csv\"\n{SLOPE}")).file("sub/data.csv", "x,y\n1,6\n");
    assert_close(&project.json("run sub/model.bn")["variables"]["b"]["mean"], 2.0, 1e-12);
    assert_close(&project.json("run sub/model.bn --data data.csv")["variables"]["b"]["mean"], 1.0, 1e-12);
}

#[test]
fn a_file_that_exists_is_not_split_at_its_equals_sign() {
    let project = Project::new(SLOPE).file("run=1.csv", "x,y\n1,6\n");
    assert_close(&project.json("run model.bn --data run=1.csv")["variables"]["b"]["mean"], 2.0, 1e-12);
}

#[test]
fn check_says_which_column_fed_which_name() {
    let project = Project::new(SLOPE).file("data.csv", "x,height\n1,1\n2,NA\n");
    let text = project.bn("check model.bn --data data.csv --column y=height").text();
    assert_mentions(&text, &["`height`", "1 missing", "No errors"]);
    assert_mentions(&project.bn("check model.bn").text(), &["no data was read"]);
    assert_eq!(project.json("check model.bn")["nodes"], json!(["alpha", "x", "b", "y"]));
    project.bn("check model.bn --data data.csv").fails(1, &["`y`"]);
}

#[test]
fn check_reports_every_error_on_the_editors_line() {
    for end in ["\n", "\r\n", "\r"] {
        let model = "\u{feff}slope ~ Normal(0, sd = 1)\n\nb ~ Normal(slpoe, sd = 1)\n\n\nc ~ Nromal(0, sd = 1)\n";
        let outcome = Project::new(model.replace('\n', end)).bn("check model.bn");
        outcome.fails(1, &["model.bn:3:12", "`slope`", "model.bn:6:5", "`Normal(mean", "2 errors"]);
    }
}

#[test]
fn an_unreadable_model_is_a_fault() {
    slope().bn("check modle.bn").fails(1, &["cannot read", "modle.bn"]);
    Project::new(b"plate n\n# caf\xe9\n").bn("check model.bn").fails(1, &["UTF-8", "line 2", "0xE9"]);
}

#[test]
fn control_characters_in_labels_are_not_sent() {
    let model = "plate town\nm[town] ~ Normal(0, sd = 1)\nobserve y[town] ~ Normal(m[town], sd = 1)\n";
    let text = Project::new(model).file("data.csv", "town,y\na\x1b[2Jb,1\n").bn("run model.bn --data data.csv").text();
    assert!(text.contains("m[a␛[2Jb]") && !text.contains('\x1b'), "{text}");
}

#[test]
fn explain_needs_no_data() {
    let project = Project::new(format!("source \"absent.csv\"\n{SLOPE}"));
    let text = project.bn("explain model.bn").text();
    assert_mentions(&text, &["Normal", "alpha"]);
    assert!(project.bn("explain model.bn --steps").text().lines().count() > text.lines().count());
    assert_mentions(&project.bn("explain model.bn --format latex").text(), &["\\alpha"]);

    let result = project.json("explain model.bn --method sample");
    assert_eq!((&result["exact"], &result["plan"][0]["method"]), (&json!(false), &json!("gibbs")));
    assert!(result["plan"][0]["formulas"][0].is_string());
}

#[test]
fn an_option_with_no_effect_earns_a_warning() {
    let outcome = slope().bn("explain model.bn --size n=3 --json");
    assert_mentions(&outcome.stderr, &["warning: `--size` has no effect"]);
    assert_eq!(outcome.json()["warnings"].as_array().unwrap().len(), 1);
}

#[test]
fn a_malformed_command_line_has_its_own_status() {
    let project = slope();
    for (options, word) in [
        ("--chains 0", "from 1 to"),
        ("--draws 0", "from 1 to"),
        ("--draws 99999999999999999999", "100,000,000"),
        ("--warmup -1", "from 0 to"),
        ("--thin 0", "--thin"),
        ("--threads 0", "--threads"),
        ("--seed 1.5", "--seed"),
        ("--set alpha", "`=`"),
        ("--given =1", "a name"),
        ("--size n=0", "from 1 to"),
        ("--grid x=0:1", "LO:HI:STEP"),
        ("--grid x=0:1:0", "above 0"),
        ("--grid x=0:1:-1", "above 0"),
        ("--grid x=2:1:1", "upwards"),
        ("--grid x=0:NaN:1", "finite"),
        ("--grid x=0:1:1 --predict data.csv", "cannot be used with"),
        ("--target y", "--predict"),
        ("--only b,,y", "the name of a node"),
        ("--decimal ;", "`.` or `,`"),
        ("--method nuts", "auto, sample, map, mle"),
        ("--chians 2", "--chains"),
    ] {
        project.bn(&format!("run model.bn --data data.csv {options}")).fails(2, &[word]);
    }
}

#[test]
fn every_bundled_model_runs_as_it_stands_and_as_its_comments_say() {
    for folder in ["models", "examples"] {
        let entries = std::fs::read_dir(Path::new(env!("CARGO_MANIFEST_DIR")).join(folder)).unwrap();
        let paths = entries.map(|entry| entry.unwrap().path());
        let models = Vec::from_iter(paths.filter(|path| path.extension().is_some_and(|extension| extension == "bn")));
        assert!(!models.is_empty());
        for path in models {
            let model = format!("{folder}/{}", path.file_name().unwrap().display());
            let text = std::fs::read_to_string(&path).unwrap();
            if text.contains(['~']) || text.contains("field {") {
                let result = bundled(&format!("run {model} --seed 1 --json")).json();
                assert_eq!(result["warnings"], json!([]), "{model}");
                assert_mentions(&bundled(&format!("explain {model} --steps")).text(), &["Joint distribution"]);
            }
            for line in text.lines().filter_map(|line| line.strip_prefix("#   bn ")) {
                assert!(!bundled(line.split('#').next().unwrap()).text().is_empty());
            }
        }
    }
}

#[test]
fn the_bundled_models_recover_what_made_their_data() {
    let line = bundled("run models/linear.bn --json").json();
    assert_close(&line["variables"]["slope"]["mean"], 0.8, 0.08);

    let curve = bundled("run models/basis.bn --grid x=50:50:1 --json").json();
    assert_close(&curve["predictions"]["z"]["mean"][0], 5_f64.sin() + 0.5, 0.2);

    // Held-out error cannot beat the noise, and should come near it.
    for (model, noise) in [("pmf", 0.5), ("bpmf", 0.4)] {
        let result =
            bundled(&format!("run models/{model}.bn --predict models/{model}-test.csv --seed 1 --json")).json();
        assert_close(&result["predictions"]["R"]["rmse"], 1.2 * noise, 0.35 * noise);
    }
}
