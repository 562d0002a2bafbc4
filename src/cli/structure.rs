//! `bn structure` and `bn query`: what the graph says, whatever the distributions.

use clap::Args;

use super::input::{self, Source};
use super::options::{DataOptions, ModelOptions, split_names};
use super::{Failure, streams};
use crate::data;
use crate::fault::Fault;
use crate::model::{Model, Role};
use crate::render::{json, summary};
use crate::structure::{self, Graph, Outline};

const STRUCTURE_EXAMPLES: &str = "\
Plates are unrolled, so each needs a size: from the model, from --size, or from the data.

Examples:
  bn structure models/diamond.bn
  bn structure models/hmm.bn --size t=4";

const QUERY_EXAMPLES: &str = "\
Only what follows the bar is conditioned on, whatever is marked `observe`. The name of an array stands for all of it.

Examples:
  bn query models/collider.bn \"a _|_ b\"
  bn query models/hmm.bn \"y[1] _|_ y[3] | y[2]\" --size t=4";

#[derive(Args)]
#[command(after_help = STRUCTURE_EXAMPLES)]
pub struct Structure {
    /// Print the result as JSON
    #[arg(long)]
    json: bool,

    #[command(flatten)]
    pub model: ModelOptions,

    #[command(flatten)]
    data: DataOptions,
}

#[derive(Args)]
#[command(after_help = QUERY_EXAMPLES)]
pub struct Query {
    #[command(flatten)]
    pub graph: Structure,

    /// An independence, as in "a, b _|_ c | d"
    #[arg(value_name = "QUERY", value_parser = sides)]
    sides: [Vec<String>; 3],
}

impl Structure {
    pub fn execute(&self, source: &Source) -> Result<(), Failure> {
        let graph = self.unroll(source)?;
        let outline = Outline::of(&graph)?;
        match self.json {
            true => Ok(streams::print(|out| json::structure(out, &graph, &outline))?),
            false => Ok(streams::print_text(|terminal| summary::structure(&graph, &outline, terminal))?),
        }
    }

    /// A size replaces the model's sources.
    fn unroll(&self, source: &Source) -> Result<Graph, Vec<Fault>> {
        let model = source.check(&self.model)?;
        let files = if self.data.sizes.is_empty() {
            input::inputs(&model, &self.model.path, &self.data)
        } else {
            self.data.files.clone()
        };
        ground(&model, &files, &self.data.for_reading())
    }
}

impl Query {
    pub fn execute(&self, source: &Source) -> Result<(), Failure> {
        let graph = self.graph.unroll(source)?;
        let query = query(&graph, &self.sides)?;
        let finding = query.answer(&graph);
        match self.graph.json {
            true => Ok(streams::print(|out| json::query(out, &graph, &finding))?),
            false => Ok(streams::print_text(|terminal| summary::query(&graph, &query, &finding, terminal))?),
        }
    }
}

pub fn ground(model: &Model, files: &[data::Input], reading: &data::Options) -> Result<Graph, Vec<Fault>> {
    let mut dataset = data::load_sizes(model, files, reading)?;
    streams::warn(&dataset.warnings);
    for (array, node) in dataset.arrays.iter_mut().zip(&model.nodes) {
        array.take_if(|_| !matches!(node.role, Role::Data));
    }
    Ok(structure::ground(model, &dataset.axes, &dataset.arrays)?)
}

pub fn query(graph: &Graph, sides: &[Vec<String>; 3]) -> Result<structure::Query, Fault> {
    let (mut is_named, mut sets) = (vec![false; graph.len()], [const { Vec::new() }; 3]);
    for (names, set) in sides.iter().zip(&mut sets) {
        for name in names {
            set.extend(vertices(graph, name)?);
        }
        set.sort_unstable();
        set.dedup();
        if let Some(&twice) = set.iter().find(|&&vertex| std::mem::replace(&mut is_named[vertex as usize], true)) {
            return Err(Fault::new(format!("the query has `{}` in two of its parts", graph.name(twice))));
        }
    }
    let [left, right, given] = sets;
    Ok(structure::Query { left, right, given })
}

/// Whether an element is `whole` itself, or starts with its labels.
pub fn is_within(element: &str, whole: &str) -> bool {
    let (stem, next) = whole.strip_suffix(']').map_or((whole, '['), |open| (open, ','));
    element == whole || element.strip_prefix(stem).is_some_and(|rest| rest.starts_with(next))
}

/// One element, or all that start with these labels.
pub fn vertices(graph: &Graph, name: &str) -> Result<Vec<u32>, Fault> {
    let found: Vec<u32> = (0..graph.len() as u32).filter(|&vertex| is_within(graph.name(vertex), name)).collect();
    let names = graph.vertices.iter().map(|vertex| vertex.name.as_str());
    let fault = || {
        let fault = Fault::new(format!("the query names `{name}`, which is not a random node of the graph"));
        fault.help("`bn structure` lists the nodes; constants, data and `let`s are looked through").suggest(name, names)
    };
    if found.is_empty() { Err(fault()) } else { Ok(found) }
}

pub fn sides(text: &str) -> Result<[Vec<String>; 3], String> {
    const SHAPE: &str =
        "expected names on both sides of `_|_`, and then any others after `|`, as in \"a, b _|_ c | d\"";
    let (left, rest) = ["_|_", "⊥", "⫫"].iter().find_map(|sign| text.split_once(sign)).ok_or(SHAPE)?;
    let (right, given) = rest.split_once('|').unwrap_or((rest, ""));
    let sides = [left, right, given].map(split_names);
    if sides[0].is_empty() || sides[1].is_empty() { Err(SHAPE.to_owned()) } else { Ok(sides) }
}
