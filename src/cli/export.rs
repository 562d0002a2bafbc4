//! `bn export`: the draws of a saved run as tables.

use std::path::PathBuf;

use clap::{Args, ValueEnum};

use super::{Failure, options, streams};
use crate::fault::Fault;
use crate::posterior::saved::Saved;
use crate::render::export;

const EXAMPLES: &str = "\
Examples:
  bn export fit -o draws.csv                         For pandas.read_csv, or R's posterior::as_draws_df
  bn export fit --format stan-csv -o chains          Writes chains/chain-1.csv and so on";

#[derive(Args)]
#[command(after_help = EXAMPLES)]
pub struct Export {
    /// A folder that `bn run --out` wrote
    #[arg(value_name = "RUN")]
    pub run: PathBuf,
    /// The file to write, or for stan-csv the folder [default for csv: standard output]
    #[arg(short, long, value_name = "PATH", required_if_eq("format", "stan-csv"))]
    output: Option<PathBuf>,
    #[arg(long, value_enum, default_value = "csv")]
    format: Format,
    /// The nodes to write [default: all that the run stored]
    #[arg(long, value_name = "NAME,…", value_delimiter = ',', value_parser = options::name)]
    only: Vec<String>,
}

#[derive(Clone, Copy, ValueEnum)]
enum Format {
    /// One table, with a row for each draw and a column for each element
    Csv,
    /// A file for each chain, as CmdStan writes them
    StanCsv,
}

impl Export {
    pub fn execute(&self, saved: &Saved) -> Result<(), Failure> {
        let mut draws = saved.draws()?;
        if let Some(name) = self.only.iter().find(|name| draws.node(name).is_none()) {
            let fault = Fault::new(format!("--only names `{name}`, which the run did not store"));
            return Err(fault.suggest(name, draws.nodes.iter().map(|node| node.name.as_str())).into());
        }
        draws.nodes.retain(|node| self.only.is_empty() || self.only.contains(&node.name));
        if draws.nodes.is_empty() {
            return Err(Fault::new("the run has no unknowns, so there are no draws to write").into());
        }
        match (self.format, &self.output) {
            (Format::StanCsv, Some(folder)) => {
                std::fs::create_dir_all(folder)
                    .map_err(|error| Fault::new(format!("cannot make the folder `{}`: {error}", folder.display())))?;
                let names = Vec::from_iter(draws.chains.iter().map(|chain| format!("chain-{}.csv", chain + 1)));
                let present = folder
                    .read_dir()
                    .into_iter()
                    .flatten()
                    .flatten()
                    .map(|entry| entry.file_name().display().to_string());
                let is_stale =
                    |name: &String| name.starts_with("chain-") && name.ends_with(".csv") && !names.contains(name);
                if let Some(name) = present.filter(is_stale).min() {
                    let message =
                        format!("`{}` holds {name}, which would pass for a chain of this run", folder.display());
                    return Err(Fault::new(message).help("choose another folder").into());
                }
                for (place, name) in names.iter().enumerate() {
                    streams::save(&folder.join(name), &saved.files(), |out| {
                        export::stan_chain(out, &saved.manifest, &draws, place)
                    })?;
                }
            }
            (_, Some(path)) => streams::save(path, &saved.files(), |out| export::draws(out, &draws))?,
            (_, None) => streams::print(|out| export::draws(out, &draws))?,
        }
        Ok(())
    }
}
