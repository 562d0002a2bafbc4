//! `bn run`: from a model and its data to a posterior.

use std::path::PathBuf;
use std::time::{Duration, Instant};

use clap::Args;

use super::input::{self, Remarks, Source};
use super::options::{self, DataOptions, Method, ModelOptions, count};
use super::progress::Meter;
use super::{Failure, streams};
use crate::compile;
use crate::data::{self, Grid, NewSource};
use crate::infer::{self, Settings};
use crate::posterior::Sampling;
use crate::render::{self, Seconds, json, summary};

const MOST_CHAINS: usize = 1_000;
const MOST_SWEEPS: usize = 100_000_000;
const MOST_THINNING: usize = 1_000_000;

const EXAMPLES: &str = "\
--set, --given, --data, --column, --size and --grid may be repeated.

Examples:
  bn run models/basis.bn --set alpha=0.1 --grid x=0:100:10
  bn run models/pmf.bn --data train.csv --predict test.csv --seed 1 --json";

#[derive(Args)]
#[command(after_help = EXAMPLES, allow_negative_numbers = true)]
pub struct Run {
    #[command(flatten)]
    pub model: ModelOptions,

    #[command(flatten)]
    data: DataOptions,

    /// auto is exact where it can be, sample forces a chain, and map and mle give an estimate
    #[arg(long, value_enum, default_value = "auto", help_heading = "Inference")]
    method: Method,

    /// Markov chains to run
    #[arg(long, value_name = "N", default_value_t = 4, value_parser = count(1..=MOST_CHAINS), help_heading = "Inference")]
    chains: usize,

    /// Sweeps to discard at the start of each chain
    #[arg(long, value_name = "N", default_value_t = 1000, value_parser = count(0..=MOST_SWEEPS), help_heading = "Inference")]
    warmup: usize,

    /// Draws to keep from each chain
    #[arg(long, value_name = "N", default_value_t = 1000, value_parser = count(1..=MOST_SWEEPS), help_heading = "Inference")]
    draws: usize,

    /// Sweeps for each draw that is kept
    #[arg(long, value_name = "N", default_value_t = 1, value_parser = count(1..=MOST_THINNING), help_heading = "Inference")]
    thin: usize,

    /// One seed gives one result, whatever the thread count [default: drawn and printed]
    #[arg(long, value_name = "N", help_heading = "Inference")]
    seed: Option<u64>,

    /// Threads to work on [default: one for each processor]
    #[arg(long, value_name = "N", value_parser = count(1..=options::MOST_THREADS), help_heading = "Inference")]
    pub threads: Option<usize>,

    /// Predict the rows of a file, and score those that hold a value
    #[arg(long, value_name = "FILE", group = "new_rows", help_heading = "Prediction")]
    predict: Option<PathBuf>,

    /// Predict along a grid, which includes HI
    #[arg(long, value_name = "NAME=LO:HI:STEP", value_parser = options::grid, group = "new_rows", help_heading = "Prediction")]
    grid: Vec<Grid>,

    /// Predict this observed node alone
    #[arg(long, value_name = "NAME", value_parser = options::name, requires = "new_rows", help_heading = "Prediction")]
    target: Option<String>,

    /// The nodes to report [default: the latent nodes and the scalar lets that depend on them]
    #[arg(long, value_name = "NAME,…", value_delimiter = ',', value_parser = options::name, help_heading = "Output")]
    only: Option<Vec<String>>,

    /// Add the posterior covariance matrix of the reported elements
    #[arg(long, help_heading = "Output")]
    cov: bool,

    /// Add the jointly most probable values of the discrete latent nodes
    #[arg(long, help_heading = "Output")]
    decode: bool,

    /// Give each step of a hidden chain only the observations up to it
    #[arg(long, help_heading = "Output")]
    filter: bool,

    /// Add the joint distribution of some discrete elements, as in "a,y[3]"
    #[arg(long, value_name = "NAME,…", value_parser = options::name, help_heading = "Output")]
    joint: Vec<String>,

    /// Print the result as JSON, with every element
    #[arg(long, help_heading = "Output")]
    json: bool,
}

impl Run {
    pub fn execute(&self, source: &Source) -> Result<(), Failure> {
        let started = Instant::now();
        let mut seconds = Seconds { load: source.time_to_read, ..Seconds::default() };

        let model = timed(&mut seconds.compile, || source.check(&self.model))?;
        let mut dataset = timed(&mut seconds.load, || input::load(&model, &self.model.path, &self.data))?;
        let load_new = |new| data::load_new(&model, &dataset.axes, &new, &self.data.for_reading());
        let mut new_rows = timed(&mut seconds.load, || self.new_source().map(load_new).transpose())?;
        if let Some(rows) = &mut new_rows {
            dataset.notes.append(&mut rows.notes);
        }
        let (instance, Remarks { notes, mut warnings }) =
            timed(&mut seconds.inference, || input::bind(&model, dataset))?;
        streams::warn(&warnings);

        let plan = timed(&mut seconds.compile, || infer::plan(&instance, self.method.into()))?;
        let settings = self.settings();
        let posterior = timed(&mut seconds.inference, || {
            let meter = Meter::start();
            infer::run(&instance, &plan, &settings, new_rows, &|progress| meter.show(progress))
        })?;
        seconds.total = source.time_to_read + started.elapsed();

        // A search for the mode starts from a random point.
        let searched = plan
            .steps
            .iter()
            .any(|step| matches!(step.method, compile::Method::ConditionalMode | compile::Method::Lbfgs));
        let seed = (posterior.sampling.is_some() || searched).then_some(settings.seed);
        warnings.extend_from_slice(&posterior.warnings);
        let run = render::Run {
            model: &model,
            plan: &plan,
            posterior: &posterior,
            data: &notes,
            warnings: &warnings,
            seed,
            seconds,
        };
        let printed = if self.json {
            streams::print(|out| json::run(out, &run))
        } else {
            streams::print_text(|terminal| summary::run(&run, self.only.as_deref().unwrap_or_default(), terminal))
        };
        // These come last, where a long summary cannot scroll them out of sight.
        streams::warn(&posterior.warnings);
        Ok(printed?)
    }

    fn new_source(&self) -> Option<NewSource> {
        match &self.predict {
            Some(file) => Some(NewSource::File(file.clone())),
            None => (!self.grid.is_empty()).then(|| NewSource::Grid(self.grid.clone())),
        }
    }

    fn settings(&self) -> Settings {
        Settings {
            sampling: Sampling { chains: self.chains, warmup: self.warmup, draws: self.draws, thin: self.thin },
            seed: options::seed(self.seed),
            only: self.only.clone(),
            target: self.target.clone(),
            covariance: self.cov,
            decode: self.decode,
            filter: self.filter,
            joints: self.joint.iter().map(|names| options::split_names(names)).collect(),
        }
    }
}

/// Does some work, and adds the time that it took to an account.
fn timed<T>(account: &mut Duration, work: impl FnOnce() -> T) -> T {
    let started = Instant::now();
    let result = work();
    *account += started.elapsed();
    result
}
