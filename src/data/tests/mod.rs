//! Tests of reading data, each a small model and the files that a user might give it.

mod dates;
mod formats;
mod json;
mod new_rows;
mod shapes;
mod text;

use tempfile::TempDir;

use super::*;
use crate::model::{Overrides, check};

const NA: f64 = f64::NAN;
const LINE: &str = "plate n\ndata x[n]\nobserve y[n] ~ Normal(x[n], sd = 1)";
const SERIES: &str = "plate t\nobserve y[t] ~ Normal(0, sd = 1)";
const RATINGS: &str = "plate user\nplate movie\nobserve R[user, movie] ~ Normal(0, sd = 1)";

/// A model, and the files and options given with it.
struct Case {
    model: Model,
    folder: TempDir,
    inputs: Vec<Input>,
    options: Options,
}

struct Loaded {
    model: Model,
    data: Dataset,
}

fn model(text: &str) -> Case {
    let model = check(text, &Overrides::default()).unwrap();
    Case { model, folder: TempDir::new().unwrap(), inputs: Vec::new(), options: Options::default() }
}

impl Case {
    /// `argument` is `[NAME=]FILE`.
    fn file(mut self, argument: &str, content: impl AsRef<[u8]>) -> Self {
        let (name, file) = argument.split_once('=').map_or((None, argument), |(name, file)| (Some(name.into()), file));
        let path = self.folder.path().join(file);
        std::fs::write(&path, content).unwrap();
        self.inputs.push(Input { name, path });
        self
    }

    fn csv(self, content: impl AsRef<[u8]>) -> Self {
        self.file("data.csv", content)
    }

    fn with(mut self, change: impl FnOnce(&mut Options)) -> Self {
        change(&mut self.options);
        self
    }

    #[track_caller]
    fn load(&self) -> Loaded {
        Loaded { model: self.model.clone(), data: load(&self.model, &self.inputs, &self.options).unwrap() }
    }

    #[track_caller]
    fn fails(&self, words: &[&str]) {
        assert_mentions(&load(&self.model, &self.inputs, &self.options).unwrap_err(), words);
    }
}

impl Loaded {
    fn array(&self, name: &str) -> &Array {
        self.data.arrays[self.model.find(name).unwrap().0].as_ref().unwrap()
    }

    #[track_caller]
    fn has(&self, name: &str, expected: &[f64]) -> &Self {
        let Array::Dense(values) = self.array(name) else { panic!("`{name}` is sparse") };
        assert_same(values, expected);
        self
    }

    #[track_caller]
    fn has_labels(&self, plate: &str, expected: &str) -> &Self {
        assert_eq!(spelled(axis(&self.model, &self.data.axes, plate)), expected);
        self
    }
}

fn axis<'a>(model: &Model, axes: &'a [Axis], plate: &str) -> &'a Axis {
    &axes[model.plates.iter().position(|other| other.name == plate).unwrap()]
}

fn spelled(axis: &Axis) -> String {
    (0..axis.size()).map(|position| axis.label(position)).collect::<Vec<_>>().join(" ")
}

/// Equality under which a missing value equals another.
#[track_caller]
fn assert_same(values: &[f64], expected: &[f64]) {
    assert_eq!(format!("{values:?}"), format!("{expected:?}"));
}

#[track_caller]
fn assert_mentions(faults: &[Fault], words: &[&str]) {
    let text: String =
        faults.iter().map(|f| format!("{} ({})\n", f.message, f.help.as_deref().unwrap_or(""))).collect();
    for word in words {
        assert!(text.contains(word), "no {word:?} in: {text}");
    }
}
