//! The command line: arguments, streams and exit status.

mod check;
mod explain;
mod export;
mod figures;
mod graph;
mod input;
mod networks;
mod new;
mod options;
mod plot;
mod predict;
mod progress;
mod report;
mod run;
mod saved;
mod simulate;
mod streams;
mod structure;
mod summary;
mod sweep;
mod verify;
mod watchdog;

use std::io::{self, Write};
use std::process::ExitCode;

use clap::{CommandFactory, Parser, Subcommand};

use crate::fault::{EXPECTS_PANIC, Fault};
use crate::numeric::simd;
use crate::{memory, threads};
use input::Source;

const MALFORMED_COMMAND_LINE: u8 = 2;
const INTERRUPTED: u8 = 130;

const EXAMPLES: &str = "\
Examples:
  bn new demo --from basis                    Write out a model and its data
  bn run demo/basis.bn --grid x=0:100:10      Fit it and predict along a grid
  bn explain demo/basis.bn --steps            Derive its posterior line by line
  bn check model.bn --data table.csv          Find every error before a long run";

/// From a Bayesian model and its data to the posterior, with the mathematics shown
#[derive(Parser)]
#[command(name = "bn", version, after_help = EXAMPLES)]
struct Cli {
    #[command(subcommand)]
    command: Command,
    /// The most memory to use, such as 8GB [default: four fifths of the machine's]
    #[arg(long, global = true, value_name = "SIZE", value_parser = options::memory, help_heading = "Resources")]
    memory: Option<usize>,
}

#[derive(Subcommand)]
enum Command {
    /// Write out a bundled model with its data
    New(new::New),
    /// Report every error in a model and its data
    Check(check::Check),
    /// Show the plan and its mathematics, in the model's own symbols
    Explain(explain::Explain),
    /// Infer the posterior and summarise it
    Run(Box<run::Run>),
    /// Run once for each combination of some settings, and compare
    Sweep(Box<sweep::Sweep>),
    /// Summarise a saved run, or pool several
    Summary(summary::Summary),
    /// Predict new rows from a saved run
    Predict(predict::Predict),
    /// Draw a figure of a saved run
    Plot(plot::Plot),
    /// Write a saved run as one HTML page
    Report(report::Report),
    /// Write the draws of a saved run as CSV
    Export(export::Export),
    /// Draw the model as a diagram
    Graph(graph::Graph),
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
    /// Print the script that completes commands in a shell
    #[command(
        after_help = "Examples:\n  source <(bn completions bash)\n  bn completions fish > ~/.config/fish/completions/bn.fish"
    )]
    Completions { shell: clap_complete::Shell },
}

/// Why a command stopped short.
enum Failure {
    Faults(Vec<Fault>),
    Output(io::Error),
    /// With what became of the run.
    Interrupted(Fault),
}

/// Does what the arguments of the process say.
pub fn main() -> ExitCode {
    let Cli { command, memory } = match Cli::try_parse() {
        Ok(cli) => cli,
        Err(error) if error.use_stderr() => {
            streams::remark(&error.to_string());
            return ExitCode::from(MALFORMED_COMMAND_LINE);
        }
        Err(help) => help.exit(),
    };
    let usual = std::panic::take_hook();
    std::panic::set_hook(Box::new(move |panic| {
        if !EXPECTS_PANIC.get() {
            usual(panic)
        }
    }));
    memory.into_iter().for_each(memory::set_budget);
    watchdog::start();
    let mut source = Source::default();
    let faults = match execute(&command, &mut source) {
        Ok(()) => return ExitCode::SUCCESS,
        // The reader has seen all that it wants, as in `bn run … | head`.
        Err(Failure::Output(error)) if streams::is_closed(&error) => return ExitCode::SUCCESS,
        Err(Failure::Output(error)) => vec![Fault::new(format!("cannot write the result: {error}"))],
        Err(Failure::Faults(faults)) => faults,
        Err(Failure::Interrupted(fault)) => {
            streams::remark(&format!("bn: {}\n", fault.message));
            return ExitCode::from(INTERRUPTED);
        }
    };
    streams::report(&faults, &source);
    ExitCode::FAILURE
}

/// Leaves the model's text in `source`, for the faults that point into it.
fn execute(command: &Command, source: &mut Source) -> Result<(), Failure> {
    streams::warn(simd::check_environment().map_err(Fault::new)?.as_slice());
    let threads = match command {
        Command::Run(run) => run.chains.threads,
        Command::Sweep(sweep) => sweep.chains.threads,
        Command::Verify(verify) => verify.threads,
        _ => None,
    };
    threads::pool(threads)?.install(|| match command {
        Command::New(new) => new.execute(),
        Command::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(*shell, &mut Cli::command(), "bn", &mut script);
            Ok(streams::print(|out| out.write_all(&script))?)
        }
        Command::Check(check) => check.execute(source.load(&check.model.path)?),
        Command::Explain(explain) => explain.execute(source.load(&explain.model.path)?),
        Command::Run(run) => run.execute(source.load(&run.model.path)?),
        Command::Sweep(sweep) => sweep.execute(source.load(&sweep.model.path)?),
        Command::Summary(summary) => summary.execute(&saved::open(&summary.runs[0], source)?, source),
        Command::Predict(predict) => predict.execute(&saved::open(&predict.run, source)?, source),
        Command::Plot(plot) => plot.execute(&saved::open(&plot.run, source)?, source),
        Command::Report(report) => report.execute(&saved::open(&report.run, source)?, source),
        Command::Export(export) => export.execute(&saved::open(&export.run, source)?),
        Command::Graph(graph) => graph.execute(source.load(&graph.model.path)?),
        Command::Simulate(simulate) => simulate.execute(source.load(&simulate.model.path)?),
        Command::Structure(structure) => structure.execute(source.load(&structure.model.path)?),
        Command::Query(query) => query.execute(source.load(&query.graph.model.path)?),
        Command::Learn(learn) => learn.execute(source.load(&learn.model.path)?),
        Command::Convert(convert) => convert.execute(source.load(&convert.model.path)?),
        Command::Verify(verify) => verify.execute(source.load(&verify.model.path)?),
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
