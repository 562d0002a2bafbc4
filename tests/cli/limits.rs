//! Input past a limit, and a machine that does not cooperate.

use std::process::Stdio;

use super::{Outcome, Project, assert_close, command};

const MEAN: &str = "plate n\nmu ~ Normal(0, sd = 1)\nobserve y[n] ~ Normal(mu, sd = 1)";

/// `x0` is random, and each further `let` is `step` of the last, which stands in it as `@`.
fn ladder(head: &str, rungs: usize, step: &str, read: &str) -> Project {
    let lets = (0..rungs).map(|rung| format!("let x{}{head} = {}\n", rung + 1, step.replace('@', &format!("x{rung}"))));
    let lets = String::from_iter(lets);
    Project::new(format!(
        "plate t = 3\nx0{head} ~ Normal(0, sd = 1)\n{lets}y ~ Normal(x{rungs}{read}, sd = 1)\ngiven y = 1"
    ))
}

#[test]
fn a_model_that_is_too_large_is_refused() {
    for (model, words) in [
        ("plate i = 1e6\nplate j = 1e6\nx[i, j] ~ Normal(0, sd = 1)", "1000000 × 1000000"),
        ("plate n = 1e8\nx[n] ~ Normal(0, sd = 1)", "memory budget"),
        ("plate i = 1e9\nx: i ~ Categorical(1 / size(i))", "memory budget"),
        ("plate i = 1e9\nplate j = 1e9\nm ~ Flat()\nscore m * i * j", "a `score`"),
        ("plate i = 1e9\nplate j = 1e9\ny ~ Normal(sum[i, j](sin(i * j)), sd = 1)", "a reduction"),
        ("plate i = 1e5\nplate j = i\nx[i] ~ MvNormal(0, cov = 1)", "an argument of `x`"),
        ("plate i = 1e5\na: i ~ Categorical(1 / size(i))\nb: i ~ Categorical(logits = a * i)", "the table of `b`"),
    ] {
        Project::new(model).bn("run model.bn --memory 1GB").fails(1, &[words]);
    }
    ladder("[t]", 60, "@[max(t - 1, 1)] * @[min(t + 1, 3)]", "[1]").bn("check model.bn").fails(1, &["multiply"]);
}

#[test]
fn a_let_that_is_read_twice_is_worked_out_once() {
    let result = ladder("", 60, "@ + @", " / 2 ^ 60").json("run model.bn --only x0");
    assert_close(&result["variables"]["x0"]["mean"], 0.5, 1e-9);
}

/// A random walk with a statement for each step.
fn walk(steps: usize, noise: &str, rest: &str) -> Project {
    let statements = String::from_iter((1..=steps).map(|step| format!("x{step} ~ Normal(x{}, {noise})\n", step - 1)));
    Project::new(format!("x0 ~ Normal(0, {noise})\n{statements}{rest}"))
}

#[test]
fn thousands_of_statements_fit_in_a_small_budget() {
    // Pinned at its end, the walk is a Brownian bridge.
    let bridge = walk(2999, "sd = 1", "given x2999 = 30");
    let result = bridge.json("run model.bn --memory 200MB");
    assert_close(&result["variables"]["x999"]["mean"], 10.0, 1e-7);
    assert_close(&result["variables"]["x999"]["sd"], (1000.0_f64 * 2000.0 / 3000.0).sqrt(), 1e-7);
    let explained = bridge.bn("explain model.bn --memory 200MB").text();
    assert!(explained.contains("0 elsewhere") && explained.len() < 3000 * 500, "{}", explained.len());

    let free = walk(
        1999,
        "sd = 1",
        "t ~ Gamma(1, rate = 1)\nu ~ Exponential(rate = t)\nv ~ Normal(u + exp(x0), sd = 1)\nw ~ Normal(v, sd = 1)",
    );
    let result = free.json("run model.bn --draws 10");
    assert_close(&result["variables"]["x1999"]["sd"], 2000.0_f64.sqrt(), 1e-7);
}

#[test]
fn a_block_of_many_statements_keeps_its_digits() {
    let result = walk(
        20,
        "sd = 1e-7",
        "m ~ Normal(0, sd = 1)\nz ~ Normal(m + x20, sd = 1e-7)\nw ~ Normal(z, sd = 1)\ngiven w = 2",
    )
    .json("run model.bn");
    assert_close(&result["variables"]["m"]["mean"], 1.0, 1e-9);
    assert_close(&result["variables"]["z"]["sd"], 0.5_f64.sqrt(), 1e-9);
}

#[test]
fn the_budget_covers_a_file_and_a_result() {
    let project = Project::new(MEAN).file("long.csv", format!("y\n{}", "1\n".repeat(3_000_000)));
    project.bn("run model.bn --data long.csv --memory 40MB").fails(1, &["memory budget", "--memory"]);
    project.bn("run model.bn --memory lots").fails(2, &["500MB"]);
    let wide = Project::new("plate n = 1e6\nx[n] ~ Normal(0, sd = 1)");
    wide.bn("run model.bn --memory 200MB").fails(1, &["summaries of 1000000 elements"]);
}

#[test]
fn standard_input_is_a_table_or_json() {
    for text in ["y\n1\n5\n", " {\"y\": [1, 5]}"] {
        let project = Project::new(MEAN).file("piped", text);
        let piped = std::fs::File::open(project.folder.path().join("piped")).unwrap();
        let result = Outcome::of(command(project.folder.path(), "run model.bn --data - --json").stdin(piped)).json();
        assert_close(&result["variables"]["mu"]["mean"], 2.0, 1e-12);
    }
    Project::new(MEAN).bn("run model.bn --data -").fails(1, &["standard input is empty"]);
}

#[test]
fn a_closed_pipe_is_no_fault_and_the_run_is_saved() {
    let project = Project::new("plate n = 2000\nx[n] ~ Normal(0, sd = 1)");
    let mut run = command(project.folder.path(), "run model.bn --json --draws 5 --out fit");
    let mut child = run.stdout(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap();
    drop(child.stdout.take());
    assert_eq!(child.wait().unwrap().code(), Some(0));
    assert_close(&project.json("summary fit")["variables"]["x[7]"]["sd"], 1.0, 1e-12);

    let mut export = command(project.folder.path(), "export fit");
    let mut child = export.stdout(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap();
    drop(child.stdout.take());
    assert_eq!(child.wait().unwrap().code(), Some(0));
}

#[test]
fn a_file_that_cannot_be_read_is_named() {
    let project = Project::new(MEAN).file("folder.csv/inside", "");
    project.bn("run model.bn --data folder.csv").fails(1, &["cannot read folder.csv"]);
    project.bn("run folder.csv").fails(1, &["cannot read the model `folder.csv`"]);
}

#[cfg(target_os = "linux")]
#[test]
fn a_full_disk_is_a_fault_that_loses_nothing() {
    let project = Project::new(MEAN).file("y.csv", "y\n1\n5\n").file("draws.csv", "earlier");
    let full = std::fs::File::create("/dev/full").unwrap();
    let mut run = command(project.folder.path(), "run model.bn --data y.csv --out fit");
    Outcome::of(run.stdout(full)).fails(1, &["cannot write the result"]);

    // A limit on the size of a file fails a write part of the way through, as a full disk does.
    let cramped = |arguments: &str| {
        let script = format!("trap '' XFSZ; ulimit -f 4; exec \"$0\" {arguments}");
        let mut shell = std::process::Command::new("sh");
        Outcome::of(shell.current_dir(project.folder.path()).args(["-c", &script, env!("CARGO_BIN_EXE_bn")]))
    };
    cramped("export fit -o draws.csv").fails(1, &["cannot write `draws.csv`"]);
    assert_eq!(std::fs::read_to_string(project.folder.path().join("draws.csv")).unwrap(), "earlier");
    assert_eq!(cramped("run model.bn --data y.csv --draws 2000 --out fit --force").status, Some(1));
    assert_eq!(project.bn("export fit").text().lines().count(), 4001);
}
