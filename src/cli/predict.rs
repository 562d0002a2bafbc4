//! `bn predict`: new rows, from a saved run.

use std::path::PathBuf;
use std::time::Instant;

use clap::Args;

use super::input::Source;
use super::{Failure, options, saved, streams};
use crate::data::{self, Grid, NewSource};
use crate::fault::{Fault, listed};
use crate::posterior::saved::Saved;
use crate::render::{Run, Seconds, export, json, summary};

const EXAMPLES: &str = "\
The result is the one that --predict or --grid would have given in the run itself.
The file is read with the options of the run, unless others are given.

Examples:
  bn predict fit --grid x=0:100:0.1 -o curve.csv
  bn predict ratings --data models/pmf-test.csv";

#[derive(Args)]
#[command(after_help = EXAMPLES, allow_negative_numbers = true, group = clap::ArgGroup::new("rows").required(true))]
pub struct Predict {
    /// A folder that `bn run --out` wrote
    #[arg(value_name = "RUN")]
    pub run: PathBuf,
    /// Predict the rows of a file, and score those that hold a value
    #[arg(long, alias = "predict", value_name = "FILE", group = "rows")]
    data: Option<PathBuf>,
    /// Predict along a grid, which includes HI
    #[arg(long, value_name = "NAME=LO:HI:STEP", value_parser = options::grid, group = "rows")]
    grid: Vec<Grid>,
    /// Predict this observed node alone
    #[arg(long, value_name = "NAME", value_parser = options::name)]
    target: Option<String>,
    /// Read a variable or a plate from a column of another name [default: as the run did]
    #[arg(long = "column", value_name = "NAME=COLUMN", value_parser = options::pair)]
    columns: Vec<(String, String)>,
    #[command(flatten)]
    format: options::FormatOptions,
    /// Also write every row to a CSV file
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
    /// Print the result as JSON
    #[arg(long)]
    json: bool,
}

impl Predict {
    pub fn execute(&self, saved: &Saved, source: &Source) -> Result<(), Failure> {
        let started = Instant::now();
        let run = saved::study(saved, source, |study, run| {
            let mut reading = self.format.over(study.reading.clone());
            reading.columns.retain(|(name, _)| self.columns.iter().all(|new| new.0 != *name));
            reading.columns.extend_from_slice(&self.columns);
            let rows = self.data.clone().map_or_else(|| NewSource::Grid(self.grid.clone()), NewSource::File);
            let new = data::load_new(study.instance.model, study.instance.values.axes(), &rows, &reading)?;
            let (data, load) = (new.notes.iter().map(ToString::to_string).collect(), started.elapsed());
            saved::remark_on_draws(saved, study);
            let posterior = study.predict(new, self.target.as_deref())?;
            let mut warnings = run.warnings.clone();
            warnings.extend(posterior.warnings.iter().filter(|warning| !run.warnings.contains(warning)).cloned());
            let (total, ready) = (started.elapsed(), Some(Instant::now()));
            let seconds = Seconds { load, inference: total - load, total, ready, ..Seconds::default() };
            Ok(Run { steps: run.steps.clone(), plan: Vec::new(), posterior, data, warnings, seconds, ..*run })
        })?;
        if let Some(path) = &self.output {
            let [prediction] = &run.posterior.predictions[..] else {
                let names = listed(run.posterior.predictions.iter().map(|each| format!("`{}`", each.name)));
                return Err(Fault::new(format!("a table holds one node, and {names} are predicted"))
                    .help("choose with `--target`")
                    .into());
            };
            let protected =
                [saved.files(), Vec::from_iter(self.data.iter().flat_map(|path| path.canonicalize()))].concat();
            streams::save(path, &protected, |out| export::prediction(out, prediction))?;
        }
        let printed = match self.json {
            true => streams::print(|out| json::run(out, &run, false)),
            false => streams::print_text(|terminal| summary::run(&run, &[], terminal)),
        };
        streams::warn(&run.warnings);
        Ok(printed?)
    }
}
