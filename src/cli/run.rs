//! `bn run`: from a model and its data to a posterior.

use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use clap::Args;
use signal_hook::consts::SIGINT;
use signal_hook::flag;

use super::input::{self, Remarks, Source};
use super::options::{self, ChainOptions, DataOptions, Method, ModelOptions, count};
use super::progress::Meter;
use super::{Failure, INTERRUPTED, saved, streams};
use crate::compile::{self, Plan, Step};
use crate::data::{self, Grid, NewRows, NewSource};
use crate::fault::Fault;
use crate::infer::{self, Instance, Settings};
use crate::model::Overrides;
use crate::posterior::Posterior;
use crate::posterior::Sampling;
use crate::posterior::saved::{Destination, Options};
use crate::render::{self, Seconds, explain, json, summary};

const EXAMPLES: &str = "\
--set, --given, --data, --column, --size and --grid may be repeated.

Examples:
  bn run models/basis.bn --set alpha=0.1 --grid x=0:100:10
  bn run models/pmf.bn --data train.csv --predict test.csv --seed 1 --json
  bn run models/pmf.bn --out ratings";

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

    /// Draws to keep from each chain
    #[arg(long, value_name = "N", default_value_t = 1000, value_parser = count(1..=Sampling::MOST_SWEEPS), help_heading = "Inference")]
    draws: usize,
    #[command(flatten)]
    pub chains: ChainOptions,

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

    /// Save the run in a folder, for summary, predict, plot, report and export; Ctrl-C then keeps the draws so far
    #[arg(long, value_name = "DIR", help_heading = "Output")]
    out: Option<PathBuf>,
    /// Replace the run that is in that folder
    #[arg(long, requires = "out", help_heading = "Output")]
    force: bool,
    /// Print the result as JSON, with every element
    #[arg(long, help_heading = "Output")]
    json: bool,
}

impl Run {
    pub fn execute(&self, source: &Source) -> Result<(), Failure> {
        let started = Instant::now();
        let mut seconds = Seconds { load: source.time_to_read, ..Seconds::default() };

        let model = timed(&mut seconds.compile, || source.check(&self.model))?;
        let destination = self.out.as_ref().map(|path| Destination::new(path, self.force)).transpose()?;
        let mut dataset = timed(&mut seconds.load, || input::load(&model, &self.model.path, &self.data))?;
        let load_new = |new| data::load_new(&model, &dataset.axes, &new, &self.data.for_reading());
        let mut new_rows = timed(&mut seconds.load, || self.new_source().map(load_new).transpose())?;
        if let Some(rows) = &mut new_rows {
            dataset.notes.append(&mut rows.notes);
        }
        let arrays = destination.as_ref().map(|_| dataset.arrays.clone());
        let (instance, Remarks { notes, mut warnings }) =
            timed(&mut seconds.inference, || input::bind(&model, dataset))?;
        streams::warn(&warnings);

        let settings = self.settings();
        let (plan, posterior) = self.infer(&instance, &settings, new_rows, &mut seconds)?;
        (seconds.total, seconds.ready) = (source.time_to_read + started.elapsed(), Some(Instant::now()));

        let early = warnings.len();
        warnings.extend_from_slice(&posterior.warnings);
        warnings.extend(
            posterior
                .is_interrupted
                .then(|| "the run was interrupted, so it has fewer draws than were asked for".to_owned()),
        );
        let run = render::Run {
            goal: plan.goal,
            steps: json::steps(&model, &plan),
            plan: if self.json && destination.is_none() { Vec::new() } else { explain::brief(&model, &plan) },
            seed: rests_on_seed(&plan, &posterior).then_some(settings.seed),
            posterior,
            data: notes,
            warnings,
            seconds,
        };
        // A result that cannot be saved is still printed.
        let save = |(to, arrays): (_, Vec<_>)| {
            let data = infer::labelled_data(&model, instance.values.axes(), &arrays);
            saved::save(to, source, &instance, data, &run, (self.options(source), settings.seed))
        };
        let saved = destination.as_ref().zip(arrays).map_or(Ok(()), save);
        let printed = match self.json {
            true => streams::print(|out| json::run(out, &run, false)),
            false => {
                streams::print_text(|terminal| summary::run(&run, self.only.as_deref().unwrap_or_default(), terminal))
            }
        };
        // These come last, where a long summary cannot scroll them out of sight.
        streams::warn(&run.warnings[early..]);
        match (saved?, &self.out) {
            ((), Some(path)) if run.posterior.is_interrupted => Err(Failure::Interrupted(Fault::new(format!(
                "interrupted; the draws so far are saved in `{}`",
                path.display()
            )))),
            _ => Ok(printed?),
        }
    }

    fn infer(
        &self,
        instance: &Instance,
        settings: &Settings,
        new_rows: Option<NewRows>,
        seconds: &mut Seconds,
    ) -> Result<(Plan, Posterior), Failure> {
        let goal = self.method.into();
        let hopeful = timed(&mut seconds.compile, || infer::hopeful_plan(instance, goal))?;
        let meter = Meter::start();
        let show = |progress| meter.show(progress);
        if new_rows.is_none()
            && let Some(posterior) =
                timed(&mut seconds.inference, || infer::run_uncosted(instance, &hopeful, settings, &show))
        {
            return Ok((hopeful, posterior));
        }
        let plan = timed(&mut seconds.compile, || infer::costed(instance, hopeful, goal))?;
        if self.out.is_some() && !plan.is_exact() && !plan.goal.is_estimate() {
            stop_at_interrupt(&settings.stop)?;
        }
        match timed(&mut seconds.inference, || infer::run(instance, &plan, settings, new_rows, &show)) {
            Ok(posterior) => Ok((plan, posterior)),
            Err(fault) if settings.stop.load(Ordering::Relaxed) => Err(Failure::Interrupted(fault)),
            Err(fault) => Err(fault.into()),
        }
    }

    fn options(&self, source: &Source) -> Options {
        let (Overrides { sets, givens, inits, interventions }, reading) =
            (source.overrides(&self.model), self.data.for_reading());
        Options {
            set: sets,
            given: givens,
            interventions,
            init: inits,
            column: reading.columns,
            encoding: reading.encoding,
            decimal: reading.decimal,
            separator: reading.separator,
            header: reading.header,
            dates: reading.dates,
            method: self.method.name(),
            warmup: self.chains.warmup,
            draws: self.draws,
            thin: self.chains.thin,
            only: self.only.clone(),
            target: self.target.clone(),
        }
    }

    fn new_source(&self) -> Option<NewSource> {
        match &self.predict {
            Some(file) => Some(NewSource::File(file.clone())),
            None => (!self.grid.is_empty()).then(|| NewSource::Grid(self.grid.clone())),
        }
    }

    fn settings(&self) -> Settings {
        Settings {
            only: self.only.clone(),
            target: self.target.clone(),
            covariance: self.cov,
            decode: self.decode,
            filter: self.filter,
            joints: self.joint.iter().map(|names| options::split_names(names)).collect(),
            keeps: self.out.is_some(),
            ..self.chains.settings(self.draws, options::seed(self.chains.seed))
        }
    }
}

/// A search for the mode starts from a random point, so it does too.
pub fn rests_on_seed(plan: &Plan, posterior: &Posterior) -> bool {
    let is_search = |step: &Step| matches!(step.method, compile::Method::ConditionalMode | compile::Method::Lbfgs);
    posterior.sampling.is_some() || plan.steps.iter().any(is_search)
}

/// Ctrl-C sets the flag. A second one ends the process at once.
fn stop_at_interrupt(stop: &Arc<AtomicBool>) -> Result<(), Fault> {
    flag::register_conditional_shutdown(SIGINT, INTERRUPTED.into(), stop.clone())
        .and_then(|_| flag::register(SIGINT, stop.clone()))
        .map(drop)
        .map_err(|error| Fault::new(format!("cannot listen for Ctrl-C: {error}")))
}

/// Does some work, and adds the time that it took to an account.
fn timed<T>(account: &mut Duration, work: impl FnOnce() -> T) -> T {
    let started = Instant::now();
    let result = crate::threads::attended(work);
    *account += started.elapsed();
    result
}
