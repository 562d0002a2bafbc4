//! `bn simulate`: a data set drawn from the model, and the latent values behind it.

use std::io::{self, Write};
use std::path::PathBuf;

use clap::Args;
use serde_json::Value;

use super::input::{self, Source};
use super::options::{self, DataOptions, DesignOptions, ModelOptions};
use super::{Failure, streams};
use crate::data::{self, Writer};
use crate::fault::Fault;
use crate::infer::{self, Instance, Simulation};
use crate::model::{NodeId, ValueType};
use crate::render::export::inert;

const EXAMPLES: &str = "\
Examples:
  bn simulate models/linear.bn --grid x=0:10:0.5 -o line.csv    Also writes line.truth.csv
  bn simulate models/pmf.bn --size user=20 --size movie=30 --json
  bn simulate models/basis.bn --given w=1 --seed 1";

#[derive(Args)]
#[command(after_help = EXAMPLES, allow_negative_numbers = true)]
pub struct Simulate {
    #[command(flatten)]
    pub model: ModelOptions,

    #[command(flatten)]
    data: DataOptions,

    #[command(flatten)]
    design: DesignOptions,

    /// Write a .csv or .tsv table, with the latent values in a second file beside it, or a .json file with both
    #[arg(short, long, value_name = "FILE", help_heading = "Output")]
    output: Option<PathBuf>,

    /// Write JSON even if the data fits one table
    #[arg(long, help_heading = "Output")]
    json: bool,
}

impl Simulate {
    pub fn execute(&self, source: &Source) -> Result<(), Failure> {
        let model = source.check(&self.model)?;
        let (instance, remarks) =
            input::bind(&model, input::load_design(&model, &self.model.path, &self.data, &self.design.grid)?)?;
        let seed = options::seed(self.design.seed);
        let simulation = infer::simulate(&instance, seed)?;
        streams::warn(&[&remarks.warnings[..], &simulation.warnings].concat());

        let reading = self.data.for_reading();
        let writer = Writer::new(&model, instance.values.axes(), &simulation.arrays, &reading)?;
        let extension =
            self.output.as_ref().and_then(|path| path.extension()).map(|end| end.to_string_lossy().to_lowercase());
        let is_json = self.json || extension.as_deref() == Some("json");
        let separator = if extension.as_deref() == Some("tsv") { b'\t' } else { b',' };
        let inputs = input::protected(&model, &self.model.path, &self.data);
        let truth = truth(&instance, &simulation);

        let note = match (writer.layout().filter(|_| !is_json), &self.output) {
            (Some(layout), Some(path)) => {
                let beside = path.with_extension(format!("truth.{}", extension.as_deref().unwrap_or("csv")));
                streams::save(path, &inputs, |out| writer.table(out, &layout, separator))?;
                streams::save(&beside, &inputs, |out| truth_table(out, &truth, separator))?;
                format!("Wrote {}, and the latent values to {}", path.display(), beside.display())
            }
            (Some(layout), None) => {
                streams::print(|out| writer.table(out, &layout, separator))?;
                "With -o or --json the latent values are written too".to_owned()
            }
            (None, Some(path)) if !is_json => {
                let fault = Fault::new(
                    "the data of this model does not fit one table, since its nodes are over different plates",
                );
                return Err(fault.help(format!("write `-o {}`", path.with_extension("json").display())).into());
            }
            (None, path) => {
                let mut object = writer.object();
                let key = std::iter::successors(Some("truth".to_owned()), |key| Some(format!("{key}_")))
                    .find(|key| !object.contains_key(key));
                object.extend(key.map(|key| (key, Value::from_iter(truth))));
                let write = |out: &mut dyn Write| writeln!(out, "{}", Value::Object(object));
                match path {
                    Some(path) => streams::save(path, &inputs, write)?,
                    None => streams::print(|out| write(out))?,
                }
                "The latent values are under \"truth\"".to_owned()
            }
        };
        streams::remark(&format!("{note} (--seed {seed}).\n"));
        Ok(())
    }
}

/// By the names that `bn run` gives the elements.
fn truth(instance: &Instance, simulation: &Simulation) -> Vec<(String, Value)> {
    let shown = |node: NodeId, value: f64| match instance.model[node].values {
        ValueType::Label(plate) => instance.values.axis(plate).label(value as usize - 1).into(),
        _ => data::number(value),
    };
    simulation.truth.iter().map(|(name, node, value)| (name.clone(), shown(*node, *value))).collect()
}

fn truth_table(out: &mut dyn Write, truth: &[(String, Value)], separator: u8) -> io::Result<()> {
    let mut table = csv::WriterBuilder::new().delimiter(separator).from_writer(out);
    table.write_record(["variable", "value"])?;
    for (name, value) in truth {
        let value = value.as_str().map_or_else(|| value.to_string(), str::to_owned);
        table.write_record([&*inert(name), &*inert(&value)])?;
    }
    table.flush()
}
