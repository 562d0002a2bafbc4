//! `bn plot`: one figure of a saved run.

use std::path::PathBuf;

use clap::{Args, ValueEnum};

use super::figures::{Chooser, Truth};
use super::input::Source;
use super::{Failure, options, saved, streams};
use crate::data::Grid;
use crate::fault::Fault;
use crate::posterior::saved::Saved;
use crate::render::figure;

const EXAMPLES: &str = "\
Examples:
  bn plot fit fit --grid x=0:100:0.1 --basis -o fit.svg
  bn plot ratings heatmap -o ratings.png
  bn plot ratings hist \"R[5,5]\" -o cell.png
  bn plot fit forest w --truth line.truth.csv -o weights.svg";

#[derive(Args)]
#[command(after_help = EXAMPLES, allow_negative_numbers = true)]
pub struct Plot {
    /// A folder that `bn run --out` wrote
    #[arg(value_name = "RUN")]
    pub run: PathBuf,
    #[arg(value_enum)]
    kind: Kind,
    /// Nodes or elements, as in w or "R[5,5]" [default: those that suit the figure]
    #[arg(value_name = "NAME")]
    names: Vec<String>,
    /// A .svg or .png file [default: SVG on standard output]
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
    /// For a fit: the input to run along, and one value for each other input [default: the range of the data]
    #[arg(long, value_name = "NAME=LO:HI:STEP", value_parser = options::grid)]
    grid: Vec<Grid>,
    /// For a fit: add the basis functions
    #[arg(long)]
    basis: bool,
    /// For hist and forest: mark the true value, or those in a file that `bn simulate` wrote
    #[arg(long, value_name = "VALUE|FILE")]
    truth: Option<String>,
    /// A line above the figure
    #[arg(long, value_name = "TEXT")]
    title: Option<String>,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Kind {
    /// The data, with the predictive mean and its band
    Fit,
    /// An observed matrix, its posterior mean and their difference; or the mean of any node over two plates
    Heatmap,
    /// The draws of an element. For an observed one, those of its mean
    Hist,
    /// The draws of each chain in turn
    Trace,
    /// Medians and 90% intervals
    Forest,
    /// The probabilities of a discrete node's labels
    Bars,
}

impl Plot {
    pub fn execute(&self, saved: &Saved, source: &Source) -> Result<(), Failure> {
        let idle = [
            ("--grid", !self.grid.is_empty() && self.kind != Kind::Fit),
            ("--basis", self.basis && self.kind != Kind::Fit),
            ("--truth", self.truth.is_some() && !matches!(self.kind, Kind::Hist | Kind::Forest)),
        ];
        if let Some((option, _)) = idle.iter().find(|pair| pair.1) {
            return Err(Fault::new(format!("`{option}` does not apply to this kind of figure")).into());
        }
        let truth = Truth::read(self.truth.as_deref())?;
        let names: Vec<String> = self.names.iter().flat_map(|names| options::split_names(names)).collect();
        let drawing = saved::study(saved, source, |study, run| {
            let mut chooser = Chooser::new(study, &truth);
            if matches!(self.kind, Kind::Fit | Kind::Heatmap) {
                saved::remark_on_draws(saved, study);
            }
            let drawing = match self.kind {
                Kind::Fit => figure::fit(&study.curve(
                    chooser.node(&names, "one plate", |node| study.has_curve(node))?,
                    &self.grid,
                    self.basis,
                )?),
                Kind::Heatmap => {
                    figure::heatmap(&study.matrix(chooser.node(&names, "two plates", |node| study.has_matrix(node))?)?)
                }
                Kind::Hist if !chooser.has_labels(&names)? => figure::histograms(
                    &Vec::from_iter(chooser.traces(&names)?.into_iter().map(|trace| (String::new(), trace))),
                    None,
                ),
                Kind::Hist | Kind::Bars => figure::bars(&chooser.bars(&names)?),
                Kind::Trace => figure::traces(&chooser.traces(&names)?),
                Kind::Forest => figure::forest(&chooser.intervals(&names)?),
            };
            chooser.remark();
            streams::warn(&run.warnings);
            Ok(figure::titled(drawing, self.title.as_deref().unwrap_or_default()))
        })?;
        streams::draw(&drawing, self.output.as_deref(), &saved.files())
    }
}
