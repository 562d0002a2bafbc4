//! `bn check`: every error in a model and its data, with no inference.

use clap::Args;

use super::input::{self, Remarks, Source};
use super::options::{DataOptions, ModelOptions};
use super::{Failure, streams};
use crate::data::{self, Dataset};
use crate::infer::{self, Instance};
use crate::render::{json, summary};

const EXAMPLES: &str = "\
The data is checked too, if --data or a `source` statement names any.

Examples:
  bn check model.bn
  bn check model.bn --data survey.csv --column y=income";

#[derive(Args)]
#[command(after_help = EXAMPLES)]
pub struct Check {
    /// Print the result as JSON
    #[arg(long)]
    json: bool,

    #[command(flatten)]
    pub model: ModelOptions,

    #[command(flatten)]
    data: DataOptions,
}

impl Check {
    pub fn execute(&self, source: &Source) -> Result<(), Failure> {
        let model = source.check(&self.model)?;
        let has_data = !self.data.files.is_empty() || !model.sources.is_empty();
        let Remarks { notes, warnings } = if has_data {
            let (instance, remarks) = input::bind(&model, input::load(&model, &self.model.path, &self.data)?)?;
            infer::check_tables(&instance)?;
            remarks
        } else {
            // A model whose plates wait for data has nothing more to check.
            if let Ok(Dataset { axes, arrays, .. }) = data::load_design(&model, &[], &[], &data::Options::default()) {
                infer::check_tables(&Instance::new(&model, axes, arrays)?)?;
            }
            Remarks::unread(&self.data)
        };
        streams::warn(&warnings);

        let notes = has_data.then_some(&notes[..]);
        if self.json {
            Ok(streams::print(|out| json::check(out, &model, notes, &warnings))?)
        } else {
            Ok(streams::print_text(|terminal| summary::check(&source.name, &model, notes, terminal))?)
        }
    }
}
