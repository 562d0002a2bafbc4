//! Tests of the front end, from text to a model or its faults.

mod faults;
mod lowering;
mod robustness;

use crate::fault::Fault;
use crate::model::{Model, Overrides};

/// Checks a case. Its lines that start with `--set` or `--given` stand for those options.
fn check(case: &str) -> Result<Model, Vec<Fault>> {
    let options = |option: &str| {
        let pairs = case.lines().filter_map(|line| line.strip_prefix(option)?.split_once('='));
        pairs.map(|(name, value)| (name.to_owned(), value.to_owned())).collect()
    };
    let text = case.split_once("\n--").map_or(case, |(text, _)| text);
    crate::model::check(
        text,
        &Overrides {
            sets: options("--set "),
            givens: options("--given "),
            inits: options("--init "),
            interventions: options("--do "),
        },
    )
}

fn model(case: &str) -> Model {
    check(case).unwrap_or_else(|faults| panic!("{case}\n{faults:#?}"))
}

/// Each case, followed by what `outcome` makes of it.
fn transcript(cases: &[&str], outcome: impl Fn(&str) -> Vec<String>) -> String {
    let entry = |case: &&str| {
        let lines = case.lines().map(|line| format!("> {line}")).chain(outcome(case));
        lines.map(|line| line.trim_end().to_owned() + "\n").collect::<String>()
    };
    cases.iter().map(entry).collect::<Vec<_>>().join("\n")
}
