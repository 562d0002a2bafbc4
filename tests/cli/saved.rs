//! Saved runs: what they give back, what they refuse to replace, and what damage does.

use std::fs;

use serde_json::{Value, json};

use super::{Project, assert_close, assert_mentions};

const GROUPS: &str = "plate n\nplate g\ndata g[n]: g\nmu ~ Normal(0, sd = 5)\ntau ~ Gamma(2, rate = 2)\n\
    a[g] ~ Normal(mu, precision = tau)\nlet twice = 2 * mu\nobserve y[n] ~ StudentT(5, a[g[n]], 1)";
const RUN: &str = "run model.bn --data data.csv --seed 3 --warmup 100 --draws 200";

fn groups() -> Project {
    Project::new(GROUPS).file("data.csv", "g,y\nb,1\nb,2\nc,0\nc,NA\nc,1\nd,4\n").file("new.csv", "g,y\nc,0.5\nz,3\n")
}

fn models() -> Project {
    Project::new("").with_copy("models", ".").with_copy("examples", ".")
}

#[test]
fn a_summary_and_a_prediction_are_those_of_the_run_itself() {
    let project = models();
    let cases = [
        ("basis.bn --cov", "--grid x=0:100:7"),
        ("linear.bn --method sample --thin 2", "--grid x=0:9:3"),
        ("pmf.bn", "--predict pmf-test.csv"),
        ("bpmf.bn --only mu_u", "--predict bpmf-test.csv"),
        ("naive-bayes.bn", "--predict naive-bayes-test.csv --target kind"),
        ("crf.bn --method map --only T", "--predict crf-test.csv"),
        ("hmm.bn", "--grid t=201:203:1"),
        ("hmm.bn --method mle --decode", "--grid t=201:203:1"),
        ("local-level.bn --only level,reading", "--grid day=61:63:1"),
    ];
    for (model, rows) in cases {
        let run = format!("run {model} --seed 5 --warmup 50 --draws 60");
        let (mut plain, mut saved) =
            (project.json(&format!("{run} {rows}")), project.json(&format!("{run} {rows} --out r --force")));
        let mut read = project.json("summary r");
        // The printed total goes on after the run is saved.
        assert!(read["seconds"]["total"].take().as_f64() <= saved["seconds"]["total"].take().as_f64());
        assert_eq!(read, saved, "{model}");
        assert_eq!(project.bn("summary r").text(), project.bn(&format!("{run} {rows}")).text(), "{model}");
        (plain["seconds"], saved["seconds"]) = (Value::Null, Value::Null);
        assert_eq!(plain, saved, "{model}");
        project.bn(&format!("{run} --out r --force")).text();
        assert!(plain["predictions"].is_object());
        assert_eq!(project.json(&format!("predict r {rows}"))["predictions"], plain["predictions"], "{model}");
    }
}

#[test]
fn a_run_needs_neither_its_model_file_nor_its_data_file() {
    let project = groups().file("net.uai", "MARKOV 2 2 2 1 2 0 1 4 1 2 3 4").file("net.uai.evid", "1 0 1");
    let expected = project.json(&format!("{RUN} --predict new.csv --out r"));
    project.bn("run net.uai --joint x1 --out n").text();
    ["model.bn", "data.csv", "net.uai", "net.uai.evid"]
        .iter()
        .for_each(|name| fs::remove_file(project.folder.path().join(name)).unwrap());
    let found = project.bn("predict r --data new.csv --json");
    assert!(!found.stderr.contains("again"));
    assert_eq!(found.json()["predictions"], expected["predictions"]);
    assert_close(&project.json("summary n")["variables"]["x1"]["probs"]["1"], 4.0 / 7.0, 1e-12);
    assert_mentions(&project.bn("report n").text(), &["--given x0=1", "0.571"]);
}

#[test]
fn exported_draws_have_the_means_of_the_summary() {
    let project = groups();
    let summary = project.json(&format!("{RUN} --out r"));
    let text = project.bn("export r").text();
    let rows: Vec<Vec<&str>> = text.lines().map(|line| line.split(',').collect()).collect();
    assert_eq!(rows[0], [".chain", ".iteration", ".draw", "mu", "tau", "a[b]", "a[c]", "a[d]", "twice"]);
    assert_eq!((rows.len(), &rows[202][..3]), (801, &["2", "2", "202"][..]));
    for (column, name) in rows[0].iter().enumerate().skip(3) {
        let mean = rows[1..].iter().map(|row| row[column].parse::<f64>().unwrap()).sum::<f64>() / 800.0;
        assert_close(&summary["variables"][name]["mean"], mean, 1e-10);
    }
    project.bn("export r --format stan-csv --only a -o stan").text();
    let second = fs::read_to_string(project.folder.path().join("stan/chain-2.csv")).unwrap();
    let lines = Vec::from_iter(second.lines().filter(|line| !line.starts_with('#')));
    assert_eq!((lines.len(), lines[0], lines[2]), (201, "a.1,a.2,a.3", &*rows[202][5..8].join(",")));
}

#[test]
fn pooled_runs_are_the_chains_of_one() {
    let project = groups();
    let whole = project.json(RUN);
    for (options, name) in [("", "a"), ("--first-chain 3", "b"), ("--first-chain 3 --given mu=0", "c")] {
        project.bn(&format!("{RUN} --chains 2 {options} --out {name}")).text();
    }
    assert_eq!(project.json("summary a b")["variables"], whole["variables"]);
    project.bn("summary a a").fails(1, &["repeats chain 1 of seed 3"]);
    project.bn("summary a c").fails(1, &["`a` and `c`", "evidence"]);
}

#[test]
fn only_a_run_is_replaced_and_only_by_force() {
    let project = groups().file("thesis/chapter.tex", "mine").file("other/run.json", "{\"format\": 1}");
    let read = |name: &str| fs::read_to_string(project.folder.path().join(name)).unwrap();
    for name in ["thesis", "other", "data.csv", "."] {
        project.bn(&format!("{RUN} --out {name} --force")).fails(1, &["not a saved run"]);
    }
    project.bn(&format!("{RUN} --out deep/r")).text();
    project.bn("plot deep/r trace -o deep/r/mine.svg").text();
    let before = read("deep/r/summary.json");
    project.bn(&format!("{RUN} --out deep/r")).fails(1, &["already holds a run", "--force"]);
    project.bn(&format!("{RUN} --out deep/r --force --given tau=-1")).fails(1, &["tau"]);
    project.bn("export deep/r -o deep/r/summary.json").fails(1, &["would be lost"]);
    assert_eq!(read("deep/r/summary.json"), before);
    project.bn(&format!("{RUN} --out deep/r --force --only mu")).text();
    assert!(
        read("deep/r/summary.json") != before
            && read("deep/r/mine.svg").starts_with("<svg")
            && read("thesis/chapter.tex") == "mine"
    );
    assert_eq!(project.folder.path().join("deep").read_dir().unwrap().count(), 1);
}

#[test]
fn damage_is_named() {
    let project = groups();
    project.bn(&format!("{RUN} --out r")).text();
    let flip: fn(Vec<u8>) -> Vec<u8> = |bytes| [&[!bytes[0]], &bytes[1..]].concat();
    let halve: fn(Vec<u8>) -> Vec<u8> = |bytes| bytes[..bytes.len() / 2].to_vec();
    for name in [
        "run.json",
        "summary.json",
        "model.bn",
        "draws.zarr/zarr.json",
        "draws.zarr/posterior/mu/c.1.0",
        "draws.zarr/observed_data/y/c.0",
    ] {
        let path = project.folder.path().join("r").join(name);
        let sound = fs::read(&path).unwrap();
        for damage in [flip, halve] {
            fs::write(&path, damage(sound.clone())).unwrap();
            project.bn("predict r --data new.csv").fails(1, &["`r`", name.trim_start_matches("draws.zarr/")]);
        }
        fs::write(&path, sound).unwrap();
    }
    let path = project.folder.path().join("r/run.json");
    fs::write(&path, fs::read_to_string(&path).unwrap().replace("\"format\": 1", "\"format\": 99")).unwrap();
    project.bn("summary r").fails(1, &["format 99"]);
}

#[cfg(unix)]
#[test]
fn an_interrupt_keeps_the_draws_so_far() {
    use std::process::{Command, Stdio};

    let project = groups();
    // The signal may come before the first draw, and a longer wait is then tried.
    let interrupted = |wait: &u64| {
        let mut run = super::command(
            project.folder.path(),
            "run model.bn --data data.csv --seed 3 --warmup 100 --draws 1000000 --chains 2 --out r",
        );
        let mut child = run.stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap();
        std::thread::sleep(std::time::Duration::from_millis(*wait));
        Command::new("sh").args(["-c", &format!("kill -INT {}", child.id())]).status().unwrap();
        child.wait().unwrap().code() == Some(130) && project.folder.path().join("r").exists()
    };
    assert!([300, 1_500, 6_000].iter().any(interrupted));
    let (cut, rows) = (project.json("summary r"), project.bn("export r").text());
    assert_eq!(cut["interrupted"], true);
    assert_eq!(cut["fit"], serde_json::json!({}));
    let last: Vec<usize> =
        rows.lines().last().unwrap().split(',').take(2).map(|count| count.parse().unwrap()).collect();
    let manifest: Value = serde_json::from_slice(&fs::read(project.folder.path().join("r/run.json")).unwrap()).unwrap();
    let first = manifest["stored"]["chains"][0].as_u64().unwrap() + 1;
    let same = format!(
        "run model.bn --data data.csv --seed 3 --warmup 100 --chains {} --draws {} --first-chain {first}",
        last[0], last[1]
    );
    assert_eq!(project.json(&same)["variables"], cut["variables"]);
}

/// The folders under `tests/runs` were saved by released versions, and never change.
#[test]
fn a_run_of_format_1_opens_whole() {
    let project = Project::new("").with_copy("tests/runs/format-1", "r").file("new.csv", "user,film\nann,Up\n");
    let saved: Value =
        serde_json::from_slice(&fs::read(project.folder.path().join("r/summary.json")).unwrap()).unwrap();
    let found = project.json("summary r");
    ["variables", "fit", "plan", "seed", "warnings", "covariance"]
        .iter()
        .for_each(|key| assert_eq!(found[key], saved[key]));
    assert_eq!(project.bn("export r").text().lines().count(), 41);
    let predicted = project.bn("predict r --data new.csv --json");
    assert!(!predicted.stderr.contains("again"));
    assert_close(
        &predicted.json()["predictions"]["R"]["mean"][0],
        saved["predictions"]["R"]["mean"][0].as_f64().unwrap(),
        1e-9,
    );
    assert_eq!(found["predictions"]["R"]["scored"], json!(1));
    assert_mentions(&project.bn("report r").text(), &["Observed R", "<math", "ann"]);
}
