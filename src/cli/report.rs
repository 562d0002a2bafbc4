//! `bn report`: a saved run as one page, with the figures that suit its model.

use std::io::Write;
use std::path::{Path, PathBuf};

use clap::Args;

use super::figures::{Chooser, Truth, is_discrete};
use super::input::Source;
use super::{Failure, saved, streams};
use crate::infer::Study;
use crate::posterior::saved::Saved;
use crate::render::canvas::Canvas;
use crate::render::diagram::Diagram;
use crate::render::report::Report as Page;
use crate::render::terminal::counted;
use crate::render::{explain, figure};

/// Of each kind.
const MOST_FIGURES: usize = 3;
/// A node with more elements has a forest plot to itself.
const FEW: usize = 4;

const EXAMPLES: &str = "\
Examples:
  bn run models/basis.bn --out fit
  bn report fit -o fit.html";

#[derive(Args)]
#[command(after_help = EXAMPLES)]
pub struct Report {
    /// A folder that `bn run --out` wrote
    #[arg(value_name = "RUN")]
    pub run: PathBuf,
    /// The file to write [default: standard output]
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
    /// Derive each result line by line
    #[arg(long)]
    steps: bool,
    /// The heading [default: the name of the model]
    #[arg(long, value_name = "TEXT")]
    title: Option<String>,
}

impl Report {
    pub fn execute(&self, saved: &Saved, source: &Source) -> Result<(), Failure> {
        let (manifest, options) = (&saved.manifest, &saved.manifest.options);
        let name = Path::new(&manifest.model.source).file_name().unwrap_or_default().to_string_lossy();
        let changes = [("set", &options.set), ("given", &options.given), ("do", &options.interventions)];
        let changes = changes
            .iter()
            .flat_map(|(option, pairs)| pairs.iter().map(move |(name, value)| format!("--{option} {name}={value}")));
        let html = saved::study(saved, source, |study, run| {
            let (model, mut plan) = (study.instance.model, study.plan.clone());
            super::explain::add_trees(&mut plan, study.instance);
            let page = Page {
                title: self.title.as_deref().unwrap_or(&name),
                program: &manifest.program,
                source: &source.text,
                options: changes.collect(),
                diagram: Diagram::of_plates(model).drawing().ok(),
                derivation: explain::html(model, &plan, self.steps),
                run,
                figures: figures(study),
            };
            Ok(page.html())
        })?;
        match &self.output {
            Some(path) => Ok(streams::save(path, &saved.files(), |out| out.write_all(html.as_bytes()))?),
            None => Ok(streams::print(|out| out.write_all(html.as_bytes()))?),
        }
    }
}

/// A figure that does not suit the model is left out, as is one that would need the chains to run again.
fn figures(study: &Study) -> Vec<(String, Canvas)> {
    let (model, variables, mut figures) = (study.instance.model, &study.posterior.variables, Vec::new());
    let choose = || Chooser::new(study, &Truth::Unknown);
    let caption = |text: &str, chooser: &Chooser| match chooser.left_out {
        0 => format!("{text}."),
        more => format!("{text}, without {}.", counted(more, "further element")),
    };
    for node in choose().observed(|_| !study.must_refit()).into_iter().take(MOST_FIGURES) {
        let name = &model[node].name;
        figures.extend(
            study
                .curve(node, &[], false)
                .ok()
                .map(|curve| (format!("The data on {name}, and what the model predicts."), figure::fit(&curve))),
        );
        figures.extend(
            study
                .matrix(node)
                .ok()
                .map(|matrix| (format!("{name}, its mean and their difference."), figure::heatmap(&matrix))),
        );
    }
    let steady = || variables.iter().filter(|variable| !variable.rotates);
    let is_matrix = |variable: &&crate::posterior::Variable| variable.axes.len() == 2 && variable.elements.len() > 24;
    for node in steady().filter(is_matrix).take(MOST_FIGURES).filter_map(|variable| model.find(&variable.name)) {
        figures.extend(study.matrix(node).ok().map(|matrix| (format!("{}.", matrix.title), figure::heatmap(&matrix))));
    }
    let numbers = steady().filter(|variable| !is_matrix(variable) && !is_discrete(variable));
    let (small, large): (Vec<_>, Vec<_>) =
        numbers.map(|variable| (variable.elements.len(), variable.name.clone())).partition(|pair| pair.0 <= FEW);
    let small: Vec<String> = small.into_iter().map(|pair| pair.1).collect();
    let mut chooser = choose();
    let histograms = Some(&small).filter(|names| !names.is_empty()).and_then(|names| chooser.traces(names).ok());
    let alone = large.into_iter().filter(|pair| pair.0 <= 60).take(MOST_FIGURES).map(|pair| vec![pair.1]);
    for names in alone.chain((histograms.is_none() && !small.is_empty()).then_some(small)) {
        let mut chooser = choose();
        figures.extend(chooser.intervals(&names).ok().map(|found| {
            (caption(&format!("The elements of {}", names.join(", ")), &chooser), figure::forest(&found))
        }));
    }
    let untitled = histograms.map(|traces| Vec::from_iter(traces.into_iter().map(|trace| (String::new(), trace))));
    figures.extend(
        untitled.map(|traces| (caption("Draws from the posterior", &chooser), figure::histograms(&traces, None))),
    );
    let labelled = Vec::from_iter(
        steady().filter(|variable| is_discrete(variable) && !is_matrix(variable)).map(|variable| variable.name.clone()),
    );
    let mut chooser = choose();
    let bars = Some(&labelled).filter(|names| !names.is_empty()).and_then(|names| chooser.bars(names).ok());
    figures.extend(bars.map(|bars| (caption("The probability of each label", &chooser), figure::bars(&bars))));
    let is_traced = !study.plan.is_exact() && (!study.must_refit() || study.plan.rotations.is_empty());
    let traces = is_traced.then(|| choose().traces(&[]).ok()).flatten();
    figures.extend(traces.map(|traces| {
        (
            "Traces of some elements. Chains that have converged overlap, and do not drift.".to_owned(),
            figure::traces(&traces),
        )
    }));
    figures
}
