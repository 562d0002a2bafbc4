//! The results that are about graphs and tables.

use std::io::{self, Write};

use serde_json::{Value, json};

use super::document;
use crate::infer::Learnt;
use crate::model::network::Network;
use crate::render::summary::reasons;
use crate::structure::{Finding, Graph, Outline, Passage};

/// The result of `bn structure`.
pub fn structure(out: &mut impl Write, graph: &Graph, outline: &Outline) -> io::Result<()> {
    let pairs =
        |edges: &mut dyn Iterator<Item = (u32, u32)>| Value::from_iter(edges.map(|(a, b)| names(graph, &[a, b])));
    let moral = || outline.moral_edges.iter();
    let count = |place: usize| {
        outline
            .parameters
            .map(|counts| if counts[place] < 9e15 { json!(counts[place] as u64) } else { json!(counts[place]) })
    };
    document(out, |top| {
        top.field("nodes", names(graph, &Vec::from_iter(0..graph.len() as u32)))?;
        top.field("edges", pairs(&mut graph.arrows().chain(outline.links.iter().copied())))?;
        top.field("undirected_edges", pairs(&mut outline.links.iter().copied()))?;
        top.block("blankets", |blankets| {
            graph
                .vertices
                .iter()
                .zip(&outline.blankets)
                .try_for_each(|(vertex, blanket)| blankets.field(&vertex.name, names(graph, blanket)))
        })?;
        top.field("v_structures", Value::from_iter(outline.v_structures.iter().map(|found| names(graph, found))))?;
        top.field("moral_edges", pairs(&mut moral().map(|edge| (edge.0, edge.1))))?;
        top.field("added_edges", pairs(&mut moral().filter(|edge| edge.2).map(|edge| (edge.0, edge.1))))?;
        top.field("maximal_cliques", Value::from_iter(outline.cliques.iter().map(|clique| names(graph, clique))))?;
        top.field("free_parameters", count(0))?;
        top.field("joint_parameters", count(1))?;
        top.field("warnings", json!([]))
    })
}

/// The result of `bn query`.
pub fn query(out: &mut impl Write, graph: &Graph, finding: &Finding) -> io::Result<()> {
    let path = |path: &[Passage]| names(graph, &Vec::from_iter(path.iter().map(|passage| passage.vertex)));
    let blocked = finding.paths.iter().map(|found| json!({"path": path(found), "reasons": reasons(graph, found)}));
    let open = finding.paths.first().filter(|_| !finding.is_independent);
    document(out, |top| {
        top.field("independent", finding.is_independent)?;
        top.optional("path", open.map(|open| path(open)))?;
        top.optional("reasons", open.map(|open| reasons(graph, open)))?;
        top.optional("blocked", finding.is_independent.then(|| Value::from_iter(blocked)))?;
        top.field("separators", Value::from_iter(finding.separators.iter().map(|set| names(graph, set))))?;
        top.field("warnings", json!([]))
    })
}

/// The result of `bn learn`.
pub fn learn(out: &mut impl Write, network: &Network, learnt: &Learnt) -> io::Result<()> {
    document(out, |top| {
        top.block("tables", |tables| {
            network.variables.iter().zip(&network.tables).try_for_each(|(variable, table)| {
                let parents = Vec::from_iter(
                    table.scope[..table.scope.len() - 1].iter().map(|&parent| &network.variables[parent].name),
                );
                let rows = Vec::from_iter(table.values.chunks(variable.labels.len()));
                tables.field(&variable.name, json!({"labels": variable.labels, "parents": parents, "probs": rows}))
            })
        })?;
        top.field("log_likelihood", learnt.log_likelihood)?;
        top.field("missing", learnt.missing)?;
        top.field("iterations", learnt.iterations)?;
        top.field("warnings", &learnt.warnings[..])
    })
}

fn names(graph: &Graph, vertices: &[u32]) -> Value {
    Value::from_iter(vertices.iter().map(|&vertex| graph.name(vertex)))
}
