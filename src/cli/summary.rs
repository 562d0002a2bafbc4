//! `bn summary`: the result of a saved run, or of several as one.

use std::path::PathBuf;

use clap::Args;

use super::input::Source;
use super::{Failure, options, saved, streams};
use crate::fault::Fault;
use crate::infer;
use crate::posterior::saved::{Options, Saved};
use crate::posterior::{Draws, Labelled};
use crate::render::{Run, json, summary};

const EXAMPLES: &str = "\
Several runs of one model on the same data are pooled as further chains.

Examples:
  bn summary fit --only w
  bn summary part-1 part-2 --json";

#[derive(Args)]
#[command(after_help = EXAMPLES)]
pub struct Summary {
    /// Folders that `bn run --out` wrote
    #[arg(value_name = "RUN", required = true)]
    pub runs: Vec<PathBuf>,
    /// The nodes to show [default: all that the run reported]
    #[arg(long, value_name = "NAME,…", value_delimiter = ',', value_parser = options::name)]
    only: Vec<String>,
    /// Print the result as JSON, with every element
    #[arg(long)]
    json: bool,
}

impl Summary {
    pub fn execute(&self, first: &Saved, source: &Source) -> Result<(), Failure> {
        let mut run = if self.runs.len() == 1 { saved::result(first)? } else { self.pool(first, source)? };
        let variables = &mut run.posterior.variables;
        if let Some(name) = self.only.iter().find(|name| variables.iter().all(|variable| variable.name != **name)) {
            let names = || variables.iter().map(|variable| variable.name.as_str());
            let fault = Fault::new(format!("--only names `{name}`, which the run did not report"));
            return Err(fault.help("name it with `--only` in `bn run`").suggest(name, names()).into());
        }
        variables.retain(|variable| self.only.is_empty() || self.only.contains(&variable.name));
        let named =
            if self.only.is_empty() { first.manifest.options.only.as_deref().unwrap_or_default() } else { &self.only };
        let printed = match self.json {
            true => streams::print(|out| json::run(out, &run, false)),
            false => streams::print_text(|terminal| summary::run(&run, named, terminal)),
        };
        streams::warn(&run.warnings);
        Ok(printed?)
    }

    fn pool(&self, first: &Saved, source: &Source) -> Result<Run, Failure> {
        let (data, mut parts, mut streams) = (first.data()?, Vec::new(), Vec::new());
        for path in &self.runs {
            let other = Saved::open(path)?;
            if let Some(what) = difference(first, &data, &other)? {
                let message = format!(
                    "`{}` and `{}` differ in their {what}, so they cannot be pooled",
                    first.path.display(),
                    path.display()
                );
                return Err(Fault::new(message).into());
            }
            for stream in other.manifest.stored.chains.iter().map(|&chain| (other.manifest.seed, chain)) {
                if streams.contains(&stream) {
                    let message = format!("`{}` repeats chain {} of seed {}", path.display(), stream.1 + 1, stream.0);
                    return Err(Fault::new(message)
                        .help("give each run its own `--seed`, or its own `--first-chain`")
                        .into());
                }
                streams.push(stream);
            }
            parts.push(other);
        }
        // In the order of one process, so that the sums round alike however the runs are listed.
        parts.sort_by_key(|part| (part.manifest.seed, part.manifest.stored.chains.first().copied()));
        let all = parts.iter().map(Saved::draws).collect::<Result<Vec<_>, _>>()?;
        let draws = Draws::pooled(&all)
            .ok_or_else(|| Fault::new("the runs store different nodes, so they cannot be pooled"))?;
        let mut run = saved::result(first)?;
        run.posterior = saved::study(first, source, |study, _| {
            if study.plan.is_exact() || study.plan.goal.is_estimate() {
                return Err(Fault::new("only Markov chains can be pooled, and these runs have none")
                    .help("summarise each alone")
                    .into());
            }
            Ok(infer::pool(study.instance, study.plan, study.posterior, &draws))
        })?;
        let is_cut = all.iter().any(|own| own.each > draws.each);
        run.posterior.notes.push(format!(
            "This pools the draws of {} runs{}. Fits, covariances and predictions are not pooled.",
            all.len(),
            if is_cut { ", with each chain cut to the shortest" } else { "" }
        ));
        // The draws do not show what went wrong in making them.
        for part in &parts {
            let troubles = saved::result(part)?.warnings.into_iter().filter(|text| text.contains("NUTS transitions"));
            run.posterior.warnings.extend(troubles.map(|text| format!("in `{}`, {text}", part.path.display())));
        }
        run.seed = run.seed.filter(|&seed| streams.iter().all(|stream| stream.0 == seed));
        Ok(Run { warnings: run.posterior.warnings.clone(), ..run })
    }
}

/// What makes another run one of a different posterior, or with draws of a different kind.
fn difference(first: &Saved, data: &[Labelled], other: &Saved) -> Result<Option<&'static str>, Fault> {
    let (a, b, theirs) = (&first.manifest, &other.manifest, other.data()?);
    let sorted = |options: &Options| {
        [&options.set, &options.given, &options.interventions]
            .map(|pairs| pairs.iter().cloned().collect::<std::collections::BTreeMap<_, _>>())
    };
    let bits = |node: &Labelled| Vec::from_iter(node.values.iter().map(|value| value.to_bits()));
    let is_same = |(a, b): (&Labelled, &Labelled)| (&a.name, &a.elements, bits(a)) == (&b.name, &b.elements, bits(b));
    let checks = [
        (a.model.checksum == b.model.checksum, "model"),
        (sorted(&a.options) == sorted(&b.options), "constants or evidence"),
        (a.plates == b.plates && data.len() == theirs.len() && data.iter().zip(&theirs).all(is_same), "data"),
        (a.plan == b.plan, "plan"),
        (a.options.thin * a.stored.stride == b.options.thin * b.stored.stride, "thinning"),
    ];
    Ok(checks.into_iter().find(|check| !check.0).map(|check| check.1))
}
