//! The other observed nodes of a new row, as far as they say something about the node to predict.

use petgraph::unionfind::UnionFind;

use crate::fault::{Fault, Result};
use crate::infer::bind::{Extension, Held, Instance, Request, row_name};
use crate::infer::elements::{Elements, Piece};
use crate::model::NodeId;

/// A group is a new row, or a new sequence. Evidence informs its own group alone.
#[derive(Clone, Default)]
pub struct Evidence {
    pub pieces: Vec<Piece>,
    /// By piece: the group of each element.
    pub groups: Vec<Vec<u32>>,
    pub n_groups: usize,
    /// The group of each predicted element, if there is any evidence.
    target_groups: Vec<u32>,
}

impl Evidence {
    /// `predicted` are the pieces of the target.
    pub fn new(extension: &Extension, predicted: &[Piece]) -> Result<Self> {
        let Extension { instance, target, others, .. } = extension;
        let supplied = |held: &'_ Held| {
            let is_news =
                |element| instance.supplied.has(held.node, element) && !instance.scope.unknown.has(held.node, element);
            Elements { node: held.node, domain: held.domain.clone() }.pieces(instance, is_news)
        };
        let mut found: Vec<(&Held, Piece)> =
            others.iter().flat_map(|held| supplied(held).into_iter().map(move |piece| (held, piece))).collect();
        if found.is_empty() {
            return Ok(Self::default());
        }

        // Evidence matters if a path of unknown nodes joins its distribution to the target's.
        let model = instance.model;
        let requests: Vec<Request> =
            predicted.iter().chain(found.iter().map(|(_, piece)| piece)).map(|piece| piece.request(instance)).collect();
        let unknown = instance.trace(Some(&instance.scope.unknown), &requests)?;
        let unknown_parents = |factor: usize| {
            instance.forms.random_in(model.factors[factor].terms()).into_iter().filter(|&node| unknown.any(node))
        };
        let mut joined = UnionFind::new(model.nodes.len());
        for (id, factor) in model.factors.iter().enumerate() {
            let own = Some(factor.node).filter(|&node| unknown.any(node) || node == target.node);
            let nodes: Vec<NodeId> = unknown_parents(id).chain(own).collect();
            nodes.windows(2).for_each(|pair| _ = joined.union(pair[0].0, pair[1].0));
        }
        found.retain(|(_, piece)| unknown_parents(piece.factor.0).any(|parent| joined.equiv(parent.0, target.node.0)));
        found.iter().try_for_each(|(_, piece)| check_whole_vectors(instance, piece))?;
        if found.is_empty() {
            return Ok(Self::default());
        }

        let group_of_row = groups_of_rows(instance, target, others);
        let group = |held: &Held, place: u32| group_of_row[held.rows[place as usize] as usize];
        Ok(Self {
            groups: found
                .iter()
                .map(|(held, piece)| piece.places.iter().map(|&place| group(held, place)).collect())
                .collect(),
            pieces: found.into_iter().map(|(_, piece)| piece).collect(),
            n_groups: group_of_row.len(),
            target_groups: (0..target.rows.len() as u32).map(|place| group(target, place)).collect(),
        })
    }

    pub fn group_of_target(&self, place: u32) -> Option<usize> {
        self.target_groups.get(place as usize).map(|&group| group as usize)
    }

    pub(super) fn has_one_target_a_group(&self) -> bool {
        let mut seen = vec![false; self.n_groups];
        self.target_groups.iter().all(|&group| !std::mem::replace(&mut seen[group as usize], true))
    }
}

/// A row stands for itself, or for the sequence of which it is the first.
fn groups_of_rows(instance: &Instance, target: &Held, others: &[Held]) -> Vec<u32> {
    let rows = others.iter().chain([target]).flat_map(|held| &held.rows).max().map_or(0, |&last| last + 1);
    let mut groups: Vec<u32> = (0..rows).collect();
    if let Some(axis) = target
        .domain
        .indices()
        .first()
        .map(|index| instance.values.axis(index.plate))
        .filter(|axis| axis.starts.is_some())
    {
        for (place, &row) in target.rows.iter().enumerate() {
            let position = target.domain.position(place, 0);
            groups[row as usize] = row.saturating_sub((position - axis.sequence(position).start) as u32);
        }
    }
    groups
}

fn check_whole_vectors(instance: &Instance, piece: &Piece) -> Result<()> {
    let (model, values) = (instance.model, &instance.values);
    let factor = &model[piece.factor];
    let (width, draws) = (values.count(&factor.own), piece.draws(model, values));
    let is_partial = |&row: &usize| {
        values.get(factor.node)[draws.element(row) * width..][..width].iter().any(|value| value.is_nan())
    };
    match (0..draws.len()).find(is_partial) {
        Some(row) => Err(Fault::new(format!(
            "a new row gives only part of `{}`",
            row_name(model, values, factor.node, &draws, row)
        ))
        .at(factor.span, "its elements are drawn as one")
        .help("give all of its values in that row, or none")),
        None => Ok(()),
    }
}
