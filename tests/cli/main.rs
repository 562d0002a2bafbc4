//! Tests of the `bn` binary as a user runs it, and the helpers that they share.

mod clusters;
mod commands;
mod conjugate;
mod discrete;
mod docs;
mod effects;
mod estimates;
mod exact;
mod faults;
mod figures;
mod general;
mod gibbs;
mod hidden;
mod install;
mod joint;
mod library;
mod limits;
mod mistakes;
mod mutants;
mod networks;
mod pairs;
mod predict;
mod ratings;
mod saved;
mod search;
mod simulate;
mod structure;
mod tables;

use std::path::Path;
use std::process::Command;

use serde_json::Value;
use tempfile::TempDir;

/// An input, and a response with a gap.
const X: [f64; 8] = [0.35, 0.82, -0.3, -1.3, 0.91, 0.45, -0.54, 1.58];
const Y: [f64; 8] = [0.36, 0.99, f64::NAN, -0.74, 0.55, -0.16, -0.48, 1.6];

/// A temporary folder that holds `model.bn` and its data, and in which `bn` runs.
struct Project {
    folder: TempDir,
}

/// What one run of `bn` gave.
#[derive(Debug)]
struct Outcome {
    status: Option<i32>,
    stdout: String,
    stderr: String,
}

impl Project {
    fn new(model: impl AsRef<[u8]>) -> Self {
        Self { folder: TempDir::new().unwrap() }.file("model.bn", model)
    }

    fn file(self, name: &str, contents: impl AsRef<[u8]>) -> Self {
        let path = self.folder.path().join(name);
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(path, contents).unwrap();
        self
    }

    /// Runs `bn` with arguments split at spaces outside quotes, as in `project.bn("run model.bn --data data.csv")`.
    fn bn(&self, arguments: &str) -> Outcome {
        Outcome::of(&mut command(self.folder.path(), arguments))
    }

    /// The result of a command that must succeed, to which `--json` is added.
    #[track_caller]
    fn json(&self, arguments: &str) -> Value {
        self.bn(&format!("{arguments} --json")).json()
    }
}

impl Outcome {
    fn of(command: &mut Command) -> Self {
        let output = command.output().unwrap();
        let [stdout, stderr] = [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
        Self { status: output.status.code(), stdout, stderr }
    }

    /// The standard output of a command that must succeed.
    #[track_caller]
    fn text(self) -> String {
        assert_eq!(self.status, Some(0), "{}", self.stderr);
        self.stdout
    }

    #[track_caller]
    fn json(self) -> Value {
        serde_json::from_str(&self.text()).unwrap()
    }

    /// Asserts an exit status, no result, and a message that holds each of `words`.
    #[track_caller]
    fn fails(&self, status: i32, words: &[&str]) {
        assert_eq!((self.status, self.stdout.as_str()), (Some(status), ""), "{}", self.stderr);
        assert_mentions(&self.stderr, words);
    }
}

fn command(folder: &Path, arguments: &str) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_bn"));
    let words = arguments
        .split('"')
        .enumerate()
        .flat_map(|(place, part)| if place % 2 == 0 { part.split_whitespace().collect() } else { vec![part] });
    command.current_dir(folder).args(words);
    command
}

/// A CSV file of named columns, in which NaN is a missing value.
fn table(columns: &[(&str, &[f64])]) -> String {
    let cell = |value: f64| if value.is_nan() { "NA".to_owned() } else { value.to_string() };
    let header: Vec<String> = columns.iter().map(|column| column.0.to_owned()).collect();
    let rows = (0..columns[0].1.len()).map(|row| columns.iter().map(|column| cell(column.1[row])).collect());
    std::iter::once(header).chain(rows).map(|cells| cells.join(",") + "\n").collect()
}

/// Asserts that a JSON value is a number within `tolerance` of `expected`.
#[track_caller]
fn assert_close(value: &Value, expected: f64, tolerance: f64) {
    let close = value.as_f64().is_some_and(|number| (number - expected).abs() <= tolerance);
    assert!(close, "{value} is not within {tolerance} of {expected}");
}

#[track_caller]
fn assert_mentions(text: &str, words: &[&str]) {
    for word in words {
        assert!(text.contains(word), "`{word}` is not in:\n{text}");
    }
}
