//! Tests of the `bn` binary as a user runs it, and the helpers that they share.

mod commands;

use std::path::Path;
use std::process::Command;

use serde_json::Value;
use tempfile::TempDir;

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

    /// Runs `bn` with arguments split at spaces, as in `project.bn("run model.bn --data data.csv")`.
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
    command.current_dir(folder).args(arguments.split_whitespace());
    command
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
