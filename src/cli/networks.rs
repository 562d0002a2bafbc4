//! `bn convert` and `bn learn`: discrete networks as files.

use std::io::Write;
use std::path::{Path, PathBuf};

use clap::Args;
use flate2::Compression;
use flate2::write::GzEncoder;

use super::input::{self, Source};
use super::options::{self, DataOptions, ModelOptions};
use super::{Failure, streams};
use crate::data;
use crate::fault::{Fault, Span};
use crate::infer::{self, Instance};
use crate::model::network::{Format, Network, Table, Variable};
use crate::model::{Array, Extent, Index, Model, Node, NodeId, Plate, PlateId, Role, ValueType};
use crate::render::json;

const CONVERT_EXAMPLES: &str = "\
The formats are .bn, .bif, .xmlbif and .uai, each gzipped if its name ends in .gz. Evidence is not written.

Examples:
  bn convert models/sprinkler.bn sprinkler.bif";

const LEARN_EXAMPLES: &str = "\
The model gives the arrows, and any labels that it lists; its own tables are ignored. The data has a column for each node.

Examples:
  bn learn models/diamond.bn --data models/diamond.csv
  bn learn asia.bif --data patients.csv --prior 0 -o learnt.bif";

#[derive(Args)]
#[command(after_help = CONVERT_EXAMPLES)]
pub struct Convert {
    #[command(flatten)]
    pub model: ModelOptions,

    /// The file to write
    #[arg(value_name = "OUT")]
    output: PathBuf,

    #[command(flatten)]
    data: DataOptions,
}

#[derive(Args)]
#[command(after_help = LEARN_EXAMPLES, allow_negative_numbers = true)]
pub struct Learn {
    /// Write the network to a .bn, .bif, .xmlbif or .uai file [default: a .bn model on standard output]
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,

    /// The count that each cell starts with; 0 gives maximum likelihood
    #[arg(long, value_name = "COUNT", default_value_t = 1.0, value_parser = options::weight)]
    prior: f64,

    /// Chooses the start when cells are missing
    #[arg(long, value_name = "N", default_value_t = 1)]
    seed: u64,

    /// Print the tables as JSON
    #[arg(long)]
    json: bool,

    #[command(flatten)]
    pub model: ModelOptions,

    #[command(flatten)]
    data: DataOptions,
}

impl Convert {
    pub fn execute(&self, source: &Source) -> Result<(), Failure> {
        let model = source.check(&self.model)?;
        let network = match &source.network {
            Some(network) if self.model.interventions.is_empty() => network.clone(),
            _ if !self.model.interventions.is_empty() => {
                return Err(Fault::new("a network file cannot hold an intervention").help("leave out `--do`").into());
            }
            _ => {
                let dataset = input::load_design(&model, &self.model.path, &self.data, &[])?;
                infer::tabulate(&Instance::new(&model, dataset.axes, dataset.arrays)?)?
            }
        };
        streams::warn(&Vec::from_iter(
            (!model.givens.is_empty()).then(|| "the evidence is left out of the file".to_owned()),
        ));
        Ok(save(&network, &self.output, &input::protected(&model, &self.model.path, &self.data))?)
    }
}

impl Learn {
    pub fn execute(&self, source: &Source) -> Result<(), Failure> {
        let model = source.check(&self.model)?;
        let (nodes, rows) = columns_of(&model)?;
        let dataset =
            data::load(&rows, &input::inputs(&model, &self.model.path, &self.data), &self.data.for_reading())?;
        streams::warn(&dataset.warnings);

        let (mut network, mut columns) = (Network { is_directed: true, ..Network::default() }, Vec::new());
        for (node, array) in rows.nodes.iter().zip(&dataset.arrays) {
            let Some(Array::Dense(values)) = array else {
                return Err(Fault::new(format!("the data must have `{}` as a column of one table", node.name)).into());
            };
            let (labels, shift) = match node.values {
                ValueType::Label(plate) => (
                    (0..dataset.axes[plate.0].size()).map(|at| dataset.axes[plate.0].label(at).into_owned()).collect(),
                    0.0,
                ),
                _ => (vec!["0".to_owned(), "1".to_owned()], 1.0),
            };
            network.variables.push(Variable { name: node.name.clone(), labels, span: node.span });
            columns.push(Vec::from_iter(values.iter().map(|value| value + shift)));
        }
        for (own, &node) in nodes.iter().enumerate() {
            let parents = model
                .ancestors([node], |_| false)
                .into_iter()
                .chain([node])
                .filter(|&above| above == node || !nodes.contains(&above));
            let mut scope: Vec<usize> = parents
                .flat_map(|above| model.parents(above))
                .filter_map(|parent| nodes.binary_search(&parent).ok())
                .collect();
            scope.sort_unstable();
            scope.dedup();
            scope.push(own);
            let width = network.cells(&[own]).max(1);
            network.tables.push(Table {
                values: vec![1.0 / width as f64; network.check_scope(&scope, model[node].span)?],
                scope,
                span: model[node].span,
            });
        }
        let mut network = network.checked()?;
        let learnt =
            infer::learn(&mut network, &Vec::from_iter(columns.iter().map(Vec::as_slice)), self.prior, self.seed)?;
        streams::warn(&learnt.warnings);

        if let Some(path) = &self.output {
            save(&network, path, &input::protected(&model, &self.model.path, &self.data))?;
        }
        if self.json {
            return Ok(streams::print(|out| json::learn(out, &network, &learnt))?);
        } else if self.output.is_none() {
            let (text, warning) = Format::Bn.write(&network)?;
            streams::warn(warning.as_slice());
            streams::print(|out| out.write_all(text.as_bytes()))?;
        }
        let by = if learnt.missing > 0 {
            format!(", with {} missing cells, in {} steps of EM", learnt.missing, learnt.iterations)
        } else {
            String::new()
        };
        let (rows, fit) = (columns[0].len(), learnt.log_likelihood);
        streams::remark(&format!(
            "Learnt {} tables from {rows} rows{by}. The log likelihood is {fit:.3}.\n",
            nodes.len()
        ));
        Ok(())
    }
}

/// The nodes of a network, and a model in which each is a column of labels.
fn columns_of(model: &Model) -> Result<(Vec<NodeId>, Model), Fault> {
    let nodes: Vec<NodeId> =
        model.node_ids().filter(|&node| matches!(model[node].role, Role::Random { .. } | Role::Bare)).collect();
    if !model.links.is_empty() || !model.scores.is_empty() || nodes.is_empty() {
        return Err(Fault::new("`bn learn` fills in the tables of a directed network")
            .help("give a field's weights priors, and use `bn run --method map`"));
    }
    let mut rows = Model {
        nodes: Vec::new(),
        factors: Vec::new(),
        givens: Vec::new(),
        plates: Vec::new(),
        lookup: None,
        ..model.clone()
    };
    let mut add_plate = |name: &str, span: Span, extent: Extent| {
        let set = PlateId(rows.plates.len());
        rows.plates.push(Plate { name: name.to_owned(), span, set, extent, column: None, sequences: None });
        set
    };
    // No column can have this name, so the plate counts the rows.
    let axes = vec![Index::new(add_plate("the rows\n", Span::default(), Extent::Data))];
    let mut columns = Vec::new();
    for node in nodes.iter().map(|&node| &model[node]) {
        let values = match node.values {
            ValueType::Binary if node.axes.is_empty() => ValueType::Binary,
            ValueType::Label(plate) if node.axes.is_empty() => {
                ValueType::Label(add_plate(&node.name, node.span, model[model[plate].set].extent.clone()))
            }
            ValueType::Number if node.axes.is_empty() && !node.is_random() => {
                ValueType::Label(add_plate(&node.name, node.span, Extent::Data))
            }
            _ => {
                let fault = Fault::new(format!("`{}` is not a single label, so it has no table to learn", node.name));
                return Err(fault
                    .at(node.span, "declared here")
                    .help("for any other model, give the parameters priors and use `bn run`"));
            }
        };
        columns.push(Node { axes: axes.clone(), role: Role::Data, values, ..node.clone() });
    }
    Ok((nodes, Model { nodes: columns, order: Vec::new(), ..rows }))
}

fn save(network: &Network, path: &Path, protected: &[PathBuf]) -> Result<(), Fault> {
    let (format, is_packed) = Format::of(path);
    let unknown = || streams::unknown_format(path, ".bn, .bif, .xmlbif or .uai");
    let (text, warning) = format.ok_or_else(unknown)?.write(network)?;
    streams::warn(warning.as_slice());
    streams::save(path, protected, |out| {
        if !is_packed {
            return out.write_all(text.as_bytes());
        }
        let mut packer = GzEncoder::new(out, Compression::default());
        packer.write_all(text.as_bytes()).and_then(|()| packer.try_finish())
    })
}
