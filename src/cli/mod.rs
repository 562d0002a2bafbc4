//! The command line: arguments, streams and exit status.

mod check;
mod explain;
mod input;
mod networks;
mod options;
mod progress;
mod run;
mod simulate;
mod streams;
mod structure;
mod verify;

use std::io;
use std::process::ExitCode;

use clap::{Parser, Subcommand};

use crate::fault::Fault;
use crate::numeric::simd;
use input::Source;

/// Terms are walked recursively, and a long sum is a deep tree. Only the pages that are touched cost memory.
const STACK_BYTES: usize = 256 << 20;
const MALFORMED_COMMAND_LINE: u8 = 2;

const EXAMPLES: &str = "\
Examples:
  bn run models/basis.bn --grid x=0:100:10    Fit a model and predict along a grid
  bn explain models/pmf.bn --steps            Derive its sampler line by line
  bn check model.bn --data table.csv          Find every error before a long run";

/// From a Bayesian model and its data to the posterior, with the mathematics shown
#[derive(Parser)]
#[command(name = "bn", version, after_help = EXAMPLES)]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Report every error in a model and its data
    Check(check::Check),
    /// Show the plan and its mathematics, in the model's own symbols
    Explain(explain::Explain),
    /// Infer the posterior and summarise it
    Run(Box<run::Run>),
    /// Draw a data set from the model, with the latent values behind it
    Simulate(simulate::Simulate),
    /// Show the factorisation, blankets, moral graph, cliques and parameter count
    Structure(structure::Structure),
    /// Say whether the graph implies an independence, and why
    Query(structure::Query),
    /// Fill in the tables of a discrete network from data
    Learn(networks::Learn),
    /// Write a discrete network in another format
    Convert(networks::Convert),
    /// Test the compiled sampler against the model itself
    Verify(verify::Verify),
}

/// Why a command stopped short.
enum Failure {
    Faults(Vec<Fault>),
    Output(io::Error),
}

pub fn main() -> ExitCode {
    let command = match Cli::try_parse() {
        Ok(cli) => cli.command,
        Err(error) if error.use_stderr() => {
            streams::remark(&error.to_string());
            return ExitCode::from(MALFORMED_COMMAND_LINE);
        }
        Err(help) => help.exit(),
    };
    let mut source = Source::default();
    let faults = match execute(&command, &mut source) {
        Ok(()) => return ExitCode::SUCCESS,
        // The reader has seen all that it wants, as in `bn run … | head`.
        Err(Failure::Output(error)) if error.kind() == io::ErrorKind::BrokenPipe => return ExitCode::SUCCESS,
        Err(Failure::Output(error)) => vec![Fault::new(format!("cannot write the result: {error}"))],
        Err(Failure::Faults(faults)) => faults,
    };
    streams::report(&faults, &source);
    ExitCode::FAILURE
}

/// Leaves the model's text in `source`, for the faults that point into it.
fn execute(command: &Command, source: &mut Source) -> Result<(), Failure> {
    simd::check_environment().map_err(Fault::new)?;
    let (model, threads) = match command {
        Command::Check(check) => (&check.model, None),
        Command::Explain(explain) => (&explain.model, None),
        Command::Run(run) => (&run.model, run.threads),
        Command::Simulate(simulate) => (&simulate.model, None),
        Command::Structure(structure) => (&structure.model, None),
        Command::Query(query) => (&query.graph.model, None),
        Command::Learn(learn) => (&learn.model, None),
        Command::Convert(convert) => (&convert.model, None),
        Command::Verify(verify) => (&verify.model, verify.threads),
    };
    *source = Source::read(&model.path)?;
    source.read_network(&model.path)?;
    let source = &*source;

    // rayon reads 0 as one thread for each processor.
    let pool = rayon::ThreadPoolBuilder::new().num_threads(threads.unwrap_or(0)).stack_size(STACK_BYTES).build();
    let pool = pool.map_err(|error| Fault::new(format!("cannot start threads: {error}")).help("try `--threads 1`"))?;
    pool.install(|| match command {
        Command::Check(check) => check.execute(source),
        Command::Explain(explain) => explain.execute(source),
        Command::Run(run) => run.execute(source),
        Command::Simulate(simulate) => simulate.execute(source),
        Command::Structure(structure) => structure.execute(source),
        Command::Query(query) => query.execute(source),
        Command::Learn(learn) => learn.execute(source),
        Command::Convert(convert) => convert.execute(source),
        Command::Verify(verify) => verify.execute(source),
    })
}

impl From<Fault> for Failure {
    fn from(fault: Fault) -> Self {
        Self::Faults(vec![fault])
    }
}

impl From<Vec<Fault>> for Failure {
    fn from(faults: Vec<Fault>) -> Self {
        Self::Faults(faults)
    }
}

impl From<io::Error> for Failure {
    fn from(error: io::Error) -> Self {
        Self::Output(error)
    }
}
