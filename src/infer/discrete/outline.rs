//! A layout as others see it: as a derivation to print, and as a network to write.

use std::sync::Arc;

use super::layout::{Brief, Layout, Source};
use super::{Network, plan};
use crate::compile::{Bucket, Discrete, Elimination, Goal};
use crate::eval::Domain;
use crate::fault::{Fault, Result};
use crate::infer::bind::{Instance, Marks, Scope, Statement, name_of, row_name};
use crate::infer::elements::Elements;
use crate::infer::site::Site;
use crate::model::NodeId;
use crate::model::network::{self, Variable};
use crate::numeric::vector::is_all_nan;

const BUCKETS_SHOWN: usize = 12;

/// The junction tree of a step, with its barren nodes. An observed node that has no data is taken to be complete.
pub fn outline(instance: &Instance, sum: &Discrete) -> Option<Elimination> {
    let (model, nodes) = (instance.model, [&sum.nodes[..], &sum.barren].concat());
    let mut unknown = instance.scope.unknown.clone();
    for &node in nodes.iter().filter(|&&node| !model[node].is_observed()) {
        let open = instance.values.get(node).iter().enumerate().filter(|(_, value)| value.is_nan());
        open.for_each(|(element, _)| _ = unknown.mark(node, instance.len(node), element));
    }
    let rows = |id| {
        let (statement, lacks_data) =
            (Statement::of_factor(model, id), is_all_nan(instance.values.get(model[id].node)));
        instance.rows(&statement, true, |element| lacks_data || unknown.has(statement.node, element))
    };
    let scope = Scope { domains: model.factor_ids().map(rows).collect(), unknown };
    let factors: Vec<_> =
        model.factor_ids().filter(|id| sum.factors.contains(id) || sum.barren.contains(&model[*id].node)).collect();
    let layout = Layout::new(
        &Site::new(instance, &scope),
        &Brief { nodes: &nodes, factors: &factors, scores: &sum.scores, ..Brief::default() },
    )?;
    let tree = layout.scheme.tree()?;

    let name = |&variable: &u32| {
        let (node, element) = layout.variables.element(variable as usize);
        name_of(model, &instance.values, node, element)
    };
    let factor = |&factor: &u32| {
        let sheet = layout.sheet_of(factor as usize)?;
        let own = match sheet.source {
            Source::Factor(id) => Some(row_name(
                model,
                &instance.values,
                model[id].node,
                &sheet.rows,
                factor as usize - sheet.factors.start,
            )),
            _ => None,
        };
        let others =
            tree.graph.scopes[factor as usize].iter().map(name).filter(|other| Some(other) != own.as_ref()).collect();
        Some((own, others))
    };
    let bucket = |step: usize| Bucket {
        clique: tree.cliques[step].iter().map(name).collect(),
        factors: tree.factors[step].iter().take(BUCKETS_SHOWN).filter_map(factor).collect(),
        children: tree.children[step].iter().map(|&child| child as usize).collect(),
    };
    let sizes = || tree.cliques.iter().map(|clique| tree.graph.cells(clique));
    Some(Elimination {
        first: (0..tree.buckets.len().min(BUCKETS_SHOWN)).map(bucket).collect(),
        variables: tree.buckets.len(),
        widest: tree.cliques.iter().map(<[u32]>::len).max().unwrap_or(0),
        largest: sizes().max().unwrap_or(0),
        cells: sizes().sum(),
    })
}

/// The tables of a discrete model, with a variable for each element. Its observations and evidence are left out.
pub fn tabulate(instance: &Instance) -> Result<network::Network, Vec<Fault>> {
    let model = instance.model;
    plan(instance, Goal::Posterior)?;
    let nodes: Vec<NodeId> = model.node_ids().filter(|&node| model[node].is_random()).collect();
    if let Some(&node) = nodes.iter().find(|&&node| !model.is_finite(node)) {
        let fault = Fault::new(format!("`{}` does not take labels, so it has no table", model[node].name));
        return Err(fault
            .at(model[node].span, "declared here")
            .help("a network file holds only discrete nodes with known tables")
            .into());
    }
    let too_many = || Fault::new("a node has too many parents for its table to be written out");
    let filled = fill(instance, &nodes, &Vec::from_iter(0..model.scores.len()))?.ok_or_else(too_many)?;
    let layout = &filled.layout;
    let variable = |column: usize| {
        let (node, element) = layout.variables.element(column);
        let (least, size) = instance.states(node);
        let labels =
            (0..size).map(|state| crate::infer::laws::shown(model, &instance.values, node, least + state as f64));
        Variable {
            name: name_of(model, &instance.values, node, element),
            labels: labels.collect(),
            span: model[node].span,
        }
    };
    let (mut graph, mut tables) =
        (super::graph::FactorGraph { sizes: layout.graph().sizes.clone(), ..Default::default() }, Vec::new());
    for (sheet, factor) in
        layout.sheets.iter().flat_map(|sheet| sheet.factors.clone().map(move |factor| (sheet, factor)))
    {
        let (own, span) = match sheet.source {
            Source::Score(place) => (None, model.scores[place].span),
            Source::Factor(id) | Source::Probe(id) => (
                Some(layout.variables.of(model[id].node)[sheet.rows.element(factor - sheet.factors.start)]),
                model[id].span,
            ),
        };
        let mut terms: Vec<(u32, u32)> =
            layout.graph().scopes[factor].iter().copied().zip(layout.graph().strides[factor].iter().copied()).collect();
        terms.sort_by_key(|term| Some(term.0) == own);
        graph.push(layout.graph().offsets[factor], &mut terms);
        // Fifteen digits undo the rounding of the logarithm.
        let value = |cell: usize| format!("{:.14e}", filled.logs[cell].exp()).parse().unwrap_or(f64::NAN);
        let values = graph.view(graph.len() - 1).into_iter().map(value).collect();
        tables.push(network::Table { scope: terms.iter().map(|term| term.0 as usize).collect(), values, span });
    }
    let network = network::Network {
        variables: (0..layout.variables.len()).map(variable).collect(),
        tables,
        is_directed: model.scores.is_empty(),
    };
    Ok(network.checked()?)
}

/// Checks every row of the tables that depend on labels alone, which a run does only for the rows that it needs.
pub fn check_tables(instance: &Instance) -> Result<()> {
    let model = instance.model;
    let mut has_table = vec![false; model.nodes.len()];
    for &node in model.order.iter().flat_map(|group| &group.nodes) {
        has_table[node.0] = model[node].is_random()
            && model.is_finite(node)
            && model[node].axes.is_empty()
            && instance.forms.random_parents(node).iter().all(|parent| has_table[parent.0]);
    }
    fill(instance, &Vec::from_iter(model.node_ids().filter(|node| has_table[node.0])), &[]).map(drop)
}

/// The tables of these nodes and scores, whatever values the nodes have. None if one is too large.
fn fill(instance: &Instance, nodes: &[NodeId], scores: &[usize]) -> Result<Option<Network>> {
    let (model, mut values, mut requests) = (instance.model, instance.values.clone(), Vec::new());
    for &node in nodes {
        values.set_dense(node, vec![f64::NAN; instance.len(node)]);
        requests.push(Elements { node, domain: Domain::grid(&model[node].axes, &values) }.request(model));
    }
    let instance = instance.with_values(values)?;
    let scope = instance.scope_of(instance.trace(Some(&Marks::none(model)), &requests)?);
    let (site, factors) =
        (Site::new(&instance, &scope), Vec::from_iter(nodes.iter().flat_map(|&node| model.factors_of(node))));
    let Some(layout) = Layout::new(&site, &Brief { nodes, factors: &factors, scores, ..Brief::default() }) else {
        return Ok(None);
    };
    let mut filled = Network::alone(&site, Arc::new(layout))?;
    filled.update(&site, &instance.values).map(|()| Some(filled))
}
