//! The verdict of `bn verify`.

use super::Page;
use super::table::{Column, Table};
use crate::compile::Plan;
use crate::fault::listed;
use crate::model::Model;
use crate::posterior::{Check, Verification};
use crate::render::explain;
use crate::render::terminal::{Terminal, counted, printable};

const SHOWN: usize = 10;

pub fn verify(model: &Model, plan: &Plan, found: &Verification, seed: u64, terminal: Terminal) -> String {
    let mut page = Page { text: String::new(), terminal };
    page.section("Plan", explain::brief(model, plan).iter().map(|line| printable(line)).collect());

    let mut checks: Vec<&Check> = found.checks.iter().collect();
    checks.sort_by(|a, b| b.size().total_cmp(&a.size()));
    let mut table =
        Table::new([Column::text(""), Column::number("location"), Column::number("spread"), Column::text("")]);
    for check in checks.iter().take(SHOWN) {
        let words = [(check.location, "too low", "too high"), (check.spread, "too narrow", "too wide")];
        let faults = words
            .into_iter()
            .filter(|(score, ..)| score.abs() > found.limit)
            .map(|(score, less, more)| if score < 0.0 { less } else { more });
        table.row([
            check.name.clone(),
            format!("{:.1}", check.location),
            format!("{:.1}", check.spread),
            listed(faults),
        ]);
    }
    if checks.len() > SHOWN {
        table.remark(format!("… {} nearer to 0, which --json gives", checks.len() - SHOWN));
    }
    let sets = counted(found.replicates, "simulated data set");
    page.section(
        &format!("Drift from the true values, in standard errors, over {sets} (--seed {seed})"),
        table.lines(),
    );

    let mut notes = Vec::new();
    notes.extend((found.lost > 0).then(|| format!("Another {} could not be fitted.", counted(found.lost, "data set"))));
    let still: Vec<&str> = checks.iter().filter(|check| !check.moved).map(|check| check.name.as_str()).collect();
    notes
        .extend((!still.is_empty()).then(|| format!("The test says nothing of {}, which never moved.", listed(still))));
    page.section("Notes", page.prose(&notes));

    page.heading(&match found.passed() {
        true => format!("Passed: the sampler agrees with the model. No drift is past {:.1}.", found.limit),
        false => format!(
            "Failed: the sampler drifts from the posterior. A right one goes past {:.1} once in 1,000 tests.",
            found.limit
        ),
    });
    page.text
}
