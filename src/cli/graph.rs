//! `bn graph`: the model as a diagram.

use std::io::Write;
use std::path::PathBuf;

use clap::{Args, ValueEnum};

use super::input::{self, Source};
use super::options::{DataOptions, ModelOptions, split_names};
use super::{Failure, streams, structure};
use crate::fault::{Fault, listed};
use crate::model::{Extent, Model};
use crate::render::diagram::{Diagram, View};
use crate::render::png;
use crate::structure::Graph as Unrolled;

/// The size of a plate that nothing else settles.
const SAMPLE_SIZE: usize = 3;

const EXAMPLES: &str = "\
All but the plain diagram unroll the plates. One that has no size from the model, --size or --data gets 3.

Examples:
  bn graph models/pmf.bn -o pmf.svg
  bn graph models/hmm.bn --unroll --size t=5 --blanket \"y[3]\" -o hmm.png
  bn graph models/sprinkler.bn --as moral -o moral.tex
  bn graph models/sprinkler.bn --query \"sprinkler _|_ rain | cloudy, wet\" --format mermaid";

#[derive(Args)]
#[command(after_help = EXAMPLES)]
pub struct Graph {
    /// Which graph to draw
    #[arg(long = "as", value_enum, default_value = "dag")]
    kind: Kind,
    /// Draw a node for each element, in the place of plates
    #[arg(long)]
    unroll: bool,
    /// Highlight some nodes and their Markov blanket
    #[arg(long, value_name = "NAME,…", conflicts_with = "query")]
    blanket: Option<String>,
    /// Shade what an independence query gives, and highlight a path that it leaves open
    #[arg(long, alias = "path", value_name = "QUERY", value_parser = structure::sides)]
    query: Option<[Vec<String>; 3]>,
    /// A .svg, .png, .dot, .tex or .mmd file [default: standard output]
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
    /// [default: by the name of the file, or svg]
    #[arg(long, value_enum)]
    format: Option<Format>,
    #[command(flatten)]
    pub model: ModelOptions,
    #[command(flatten)]
    data: DataOptions,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Kind {
    /// The model's own graph, directed or not
    Dag,
    /// With the edges that moralisation adds dashed
    Moral,
    /// With a square for each factor
    Factor,
    /// The cliques of a triangulation, joined through their separators
    Junction,
}

#[derive(Clone, Copy, ValueEnum)]
enum Format {
    Svg,
    Png,
    #[value(alias = "gv")]
    Dot,
    #[value(alias = "tex")]
    Tikz,
    #[value(alias = "mmd")]
    Mermaid,
}

impl Graph {
    pub fn execute(&self, source: &Source) -> Result<(), Failure> {
        let format = match (self.format, &self.output) {
            (None, Some(path)) => Format::from_str(&path.extension().unwrap_or_default().to_string_lossy(), true)
                .map_err(|_| streams::unknown_format(path, ".svg, .png, .dot, .tex or .mmd"))?,
            (format, _) => format.unwrap_or(Format::Svg),
        };
        let model = source.check(&self.model)?;
        let is_plain = self.kind == Kind::Dag && !self.unroll && self.blanket.is_none() && self.query.is_none();
        let diagram = if is_plain { Diagram::of_plates(&model) } else { self.unrolled(&model)? };
        let bytes = match format {
            Format::Svg => diagram.drawing()?.svg().into_bytes(),
            Format::Png => png::png(&diagram.drawing()?)?,
            Format::Dot => diagram.dot().into_bytes(),
            Format::Tikz => diagram.tikz()?.into_bytes(),
            Format::Mermaid => diagram.mermaid().into_bytes(),
        };
        match &self.output {
            Some(path) => Ok(streams::save(path, &input::protected(&model, &self.model.path, &self.data), |out| {
                out.write_all(&bytes)
            })?),
            None => Ok(streams::print(|out| out.write_all(&bytes))?),
        }
    }

    fn unrolled(&self, model: &Model) -> Result<Diagram, Vec<Fault>> {
        let mut reading = self.data.for_reading();
        let is_open = |name: &String| self.data.files.is_empty() && self.data.sizes.iter().all(|size| size.0 != *name);
        let open: Vec<&String> = model
            .plates
            .iter()
            .filter(|plate| plate.extent == Extent::Data && is_open(&plate.name))
            .map(|plate| &plate.name)
            .collect();
        reading.sizes.extend(open.iter().map(|&name| (name.clone(), SAMPLE_SIZE)));
        if !open.is_empty() {
            streams::remark(&format!(
                "Drawn with {SAMPLE_SIZE} positions on {}; --size chooses another number.\n",
                listed(open)
            ));
        }
        let graph = structure::ground(model, &self.data.files, &reading)?;
        if self.kind == Kind::Junction && (self.blanket.is_some() || self.query.is_some()) {
            return Err(Fault::new("a junction tree has cliques, and no single nodes to highlight").into());
        }
        let query = self.query.as_ref().map(|sides| structure::query(&graph, sides)).transpose()?;
        let is_shaded = |vertex: u32| {
            query.as_ref().map_or_else(|| has_value(model, &graph, vertex), |query| query.given.contains(&vertex))
        };
        let view = match self.kind {
            Kind::Dag => View::Graph,
            Kind::Moral => View::Moral,
            Kind::Factor => View::Factor,
            Kind::Junction => View::Junction,
        };
        let mut diagram = Diagram::unrolled(&graph, view, &Vec::from_iter((0..graph.len() as u32).map(is_shaded)))?;
        if let Some(names) = &self.blanket {
            let subjects: Vec<Vec<u32>> =
                split_names(names).iter().map(|name| structure::vertices(&graph, name)).collect::<Result<_, _>>()?;
            diagram.mark_blanket(&graph, &subjects.concat())?;
        }
        if let Some(query) = query {
            let finding = query.answer(&graph);
            let open = finding.paths.iter().filter(|_| !finding.is_independent).flatten();
            diagram.mark_path(&[query.left, query.right].concat(), &Vec::from_iter(open.map(|passage| passage.vertex)));
            if finding.is_independent {
                streams::remark("No path is open, so the two sides are independent.\n");
            }
        }
        Ok(diagram)
    }
}

/// Whether it is observed or given.
fn has_value(model: &Model, graph: &Unrolled, vertex: u32) -> bool {
    let is_within = |whole: &str| structure::is_within(graph.name(vertex), whole);
    let is_given = |given: &crate::model::Given| match &given.element[..] {
        [] => is_within(&model[given.node].name),
        labels => is_within(&format!("{}[{}]", model[given.node].name, labels.join(","))),
    };
    model.nodes.iter().any(|node| node.is_observed() && is_within(&node.name)) || model.givens.iter().any(is_given)
}
