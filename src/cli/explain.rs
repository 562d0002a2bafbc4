//! `bn explain`: the plan and its mathematics.

use clap::{Args, ValueEnum};

use super::input::{self, Remarks, Source};
use super::options::{DataOptions, Method, ModelOptions};
use super::{Failure, streams};
use crate::compile::{self, Facts};
use crate::render::explain::{Notation, explain};
use crate::render::json;
use crate::render::terminal::printable_lines;

const EXAMPLES: &str = "\
No data is needed. With --data, the plan is the one that `bn run` would follow on it, missing cells and all.

Examples:
  bn explain models/basis.bn --steps
  bn explain models/pmf.bn --format latex > pmf.tex";

#[derive(Args)]
#[command(after_help = EXAMPLES)]
pub struct Explain {
    /// Derive each result line by line
    #[arg(long)]
    steps: bool,

    /// How to write the formulas
    #[arg(long, value_enum, default_value = "text")]
    format: Format,

    /// Explain the plan that `bn run` follows with this method
    #[arg(long, value_enum, default_value = "auto")]
    method: Method,

    /// Print the result as JSON
    #[arg(long)]
    json: bool,

    #[command(flatten)]
    pub model: ModelOptions,

    #[command(flatten)]
    data: DataOptions,
}

#[derive(Clone, Copy, ValueEnum)]
enum Format {
    Text,
    Latex,
}

impl Explain {
    pub fn execute(&self, source: &Source) -> Result<(), Failure> {
        let model = source.check(&self.model)?;
        let (facts, Remarks { warnings, .. }) = if self.data.files.is_empty() {
            (Facts::assumed(&model), Remarks::unread(&self.data))
        } else {
            let (instance, remarks) = input::bind(&model, input::load(&model, &self.model.path, &self.data)?)?;
            (instance.facts(), remarks)
        };
        streams::warn(&warnings);
        let plan = compile::plan(&model, facts, self.method.into())?;

        let notation = match self.format {
            Format::Text => Notation::Text,
            Format::Latex => Notation::Latex,
        };
        if self.json {
            Ok(streams::print(|out| json::explain(out, &model, &plan, notation, self.steps, &warnings))?)
        } else {
            let text = explain(&model, &plan, notation, self.steps);
            Ok(streams::print_text(|_| printable_lines(text.trim_end()) + "\n")?)
        }
    }
}
