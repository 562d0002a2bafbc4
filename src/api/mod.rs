//! The public interface: parse, bind, plan and run. Each type wraps a private one, so that those are free to change.

mod posterior;
mod table;

use std::sync::LazyLock;

pub use posterior::{Element, Posterior};
pub use table::Table;

use crate::compile::{self, Goal};
use crate::fault::Fault;
use crate::infer::{self, Instance, Settings};
use crate::model::{self, Overrides};
use crate::posterior::Sampling;
use crate::render::explain::{self, Notation};
use crate::render::terminal::Terminal;
use crate::{data, render, threads};

/// A checked model.
pub struct Model(model::Model);

/// A model with its data.
pub struct Bound<'m> {
    instance: Instance<'m>,
    warnings: Vec<String>,
}

/// How a bound model will be solved.
pub struct Plan<'b> {
    bound: &'b Bound<'b>,
    plan: compile::Plan,
}

/// What to find, as `--method` says on the command line.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Method {
    /// The posterior, exactly wherever there is a formula.
    #[default]
    Auto,
    /// The posterior, by Markov chains.
    Sample,
    /// The mode of the posterior.
    Map,
    /// The maximum of the likelihood.
    Mle,
}

/// The seed and the length of a run. Start from [`Options::default`] and set the fields.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Options {
    /// One seed gives one result. The default is 0.
    pub seed: u64,
    /// From 1 to 1,000. The default is 4.
    pub chains: usize,
    /// The sweeps that each chain discards. The default is 1,000.
    pub warmup: usize,
    /// The draws that each chain keeps, at least 1. The default is 1,000.
    pub draws: usize,
}

/// The faults in a model, its data or a run. It displays as `bn` would print them.
#[derive(Clone)]
pub struct Error(String);

impl Model {
    /// Checks the text of a model. Any `source` statements are ignored.
    pub fn parse(text: &str) -> Result<Self, Error> {
        Self::parse_with(text, &[])
    }

    /// The same, with new values for some constants, as `--set` gives them: `&[("alpha", 0.1)]`.
    pub fn parse_with(text: &str, constants: &[(&str, f64)]) -> Result<Self, Error> {
        let sets = constants.iter().map(|(name, value)| ((*name).to_owned(), value.to_string())).collect();
        work(text, || model::check(text, &Overrides { sets, ..Overrides::default() })).map(Self)
    }

    /// Finds each `data` and `observe` node among the tables, by the rules for files.
    pub fn bind(&self, tables: &[Table]) -> Result<Bound<'_>, Error> {
        work(&self.0.text, || {
            let data::Dataset { axes, arrays, mut warnings, .. } = data::load_tables(&self.0, Table::named(tables))?;
            let instance = Instance::new(&self.0, axes, arrays)?;
            warnings.extend(instance.warnings());
            Ok(Bound { instance, warnings })
        })
    }
}

impl Bound<'_> {
    /// Chooses a closed form, or the steps of a sampler or a search.
    pub fn plan(&self, method: Method) -> Result<Plan<'_>, Error> {
        let goal = match method {
            Method::Auto => Goal::Posterior,
            Method::Sample => Goal::Sample,
            Method::Map => Goal::Map,
            Method::Mle => Goal::Mle,
        };
        work(&self.instance.model.text, || infer::plan(&self.instance, goal)).map(|plan| Plan { bound: self, plan })
    }
}

impl Plan<'_> {
    /// Whether the posterior has a formula.
    pub fn is_exact(&self) -> bool {
        self.plan.is_exact()
    }

    /// The mathematics, as `bn explain` prints it.
    pub fn explain(&self) -> String {
        let model = self.bound.instance.model;
        work(&model.text, || Ok(explain::explain(model, &self.plan, Notation::Text, false)))
            .unwrap_or_else(|error| error.0)
    }

    /// Infers every latent node, and every scalar `let` that depends on one.
    pub fn run(&self, options: &Options) -> Result<Posterior, Error> {
        let (instance, &Options { seed, chains, warmup, draws }) = (&self.bound.instance, options);
        work(&instance.model.text, || {
            if !(1..=Sampling::MOST_CHAINS).contains(&chains) || draws == 0 || warmup.max(draws) > Sampling::MOST_SWEEPS
            {
                let limits = format!(
                    "1 to {} chains, and 1 to {} draws and sweeps of warm-up",
                    Sampling::MOST_CHAINS,
                    Sampling::MOST_SWEEPS
                );
                return Err(Fault::new(format!("a run has {limits}")).into());
            }
            let settings =
                Settings::new(Sampling { chains, warmup, draws, thin: 1 }, (0..chains as u64).collect(), seed);
            let mut found = infer::run(instance, &self.plan, &Settings { keeps: true, ..settings }, None, &|_| {})?;
            found.warnings.splice(..0, self.bound.warnings.iter().cloned());
            Ok(Posterior::new(found))
        })
    }
}

impl Default for Options {
    fn default() -> Self {
        Self { seed: 0, chains: 4, warmup: 1_000, draws: 1_000 }
    }
}

impl std::fmt::Display for Error {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        f.write_str(&self.0)
    }
}

/// The same as `Display`, since that is what `main` prints when it returns an error.
impl std::fmt::Debug for Error {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        f.write_str(&self.0)
    }
}

impl std::error::Error for Error {}

/// Runs on threads of the library's own, whose stacks are deep enough for any model that passes the limits.
fn work<T: Send>(text: &str, job: impl FnOnce() -> Result<T, Vec<Fault>> + Send) -> Result<T, Error> {
    static POOL: LazyLock<Result<rayon::ThreadPool, Fault>> = LazyLock::new(|| threads::pool(None));
    let outcome = POOL.as_ref().map_err(|fault| vec![fault.clone()]).and_then(|pool| pool.install(job));
    outcome.map_err(|faults| {
        Error(render::fault::faults(&faults, "model", text, Terminal::default()).trim_end().to_owned())
    })
}
