//! `bn verify`: tests the compiled sampler against the model itself.

use clap::Args;

use super::input::{self, Source};
use super::options::{self, DataOptions, DesignOptions, Method, ModelOptions, count};
use super::progress::Meter;
use super::{Failure, streams};
use crate::compile;
use crate::fault::Fault;
use crate::infer::{self, Instance, Trial};
use crate::render::{json, summary};

const EXAMPLES: &str = "\
The data gives only the sizes, the inputs and which cells are observed. Small sizes test the most in a given time.

Examples:
  bn verify examples/schools.bn
  bn verify models/linear.bn --grid x=0:10:1 --replicates 2000";

#[derive(Args)]
#[command(after_help = EXAMPLES, allow_negative_numbers = true)]
pub struct Verify {
    #[command(flatten)]
    pub model: ModelOptions,

    #[command(flatten)]
    data: DataOptions,

    #[command(flatten)]
    design: DesignOptions,

    /// auto tests the plan that `run` uses, and sample forces a chain
    #[arg(long, value_enum, default_value = "auto", help_heading = "Test")]
    method: Method,

    /// Data sets to simulate and fit; four times as many find a fault half the size
    #[arg(long, value_name = "N", default_value_t = 500, value_parser = count(50..=1_000_000), help_heading = "Test")]
    replicates: usize,

    /// Sweeps that tune the sampler on each data set
    #[arg(long, value_name = "N", default_value_t = 150, value_parser = count(0..=1_000_000), help_heading = "Test")]
    warmup: usize,

    /// Threads to work on [default: one for each processor]
    #[arg(long, value_name = "N", value_parser = count(1..=options::MOST_THREADS), help_heading = "Test")]
    pub threads: Option<usize>,

    /// Print the result as JSON
    #[arg(long, help_heading = "Output")]
    json: bool,
}

impl Verify {
    pub fn execute(&self, source: &Source) -> Result<(), Failure> {
        let goal = compile::Goal::from(self.method);
        if goal.is_estimate() {
            return Err(Fault::new("an estimate has no sampler to test").help("leave out `--method`").into());
        }
        let model = source.check(&self.model)?;
        let (instance, remarks) =
            input::bind(&model, input::load_design(&model, &self.model.path, &self.data, &self.design.grid)?)?;
        streams::warn(&remarks.warnings);

        let trial = Trial { replicates: self.replicates, warmup: self.warmup, seed: options::seed(self.design.seed) };
        let (planner, meter) = (|instance: &Instance| infer::plan(instance, goal), Meter::start());
        let (plan, found) = infer::verify(&instance, &planner, &trial, &|progress| meter.show(progress))?;
        drop(meter);
        if self.json {
            streams::print(|out| json::verify(out, &model, &plan, &found, trial.seed))?;
        } else {
            streams::print_text(|terminal| summary::verify(&model, &plan, &found, trial.seed, terminal))?;
        }
        if found.passed() { Ok(()) } else { Err(Fault::new("the sampler does not agree with the model").into()) }
    }
}
