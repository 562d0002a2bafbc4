//! What the planner needs to know of the data: which nodes are left to infer, and how large things are.

use crate::model::{FactorId, Index, Model, NodeId};

#[derive(Clone, Debug, PartialEq)]
pub struct Facts {
    /// By node: it has an element with no value on which something observed depends.
    pub unknown: Vec<bool>,
    /// By node: it has an element with a value, from the data or from evidence.
    pub pinned: Vec<bool>,
    /// By node: some vector or matrix of it has values for only part of its elements.
    pub ragged: Vec<bool>,
    /// By factor: it covers an element that is observed or unknown.
    pub active: Vec<bool>,
    /// By factor: how many draws it covers. Without data, one.
    pub rows: Vec<usize>,
    /// By plate. Without data, a plate is taken to be small.
    pub sizes: Option<Vec<usize>>,
    /// By node: that of the sum that it is in.
    pub costs: Vec<Cost>,
}

/// How often a sum over discrete nodes can be afforded.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Cost {
    /// For every gradient of a chain.
    Slight,
    /// In every sweep.
    Moderate,
    /// Once, or in a search.
    Heavy,
    TooWide,
    /// Even the table of one statement is too large.
    Untabulated,
}

impl Facts {
    /// The facts if every observed node turns out to be complete.
    pub fn assumed(model: &Model) -> Self {
        let mut pinned: Vec<bool> = model.nodes.iter().map(|node| node.is_observed()).collect();
        let mut whole = pinned.clone();
        let mut ragged = vec![false; model.nodes.len()];
        for given in &model.givens {
            let cuts_a_draw = |id: FactorId| given.element.len() > model[id].indices.len();
            ragged[given.node.0] |= model.factors_of(given.node).any(cuts_a_draw);
            pinned[given.node.0] = true;
            whole[given.node.0] |= given.element.is_empty();
        }
        let mut needed = pinned.clone();
        model.unnormalised().into_iter().for_each(|node| needed[node.0] = true);
        model.scores.iter().flat_map(|score| score.term.nodes()).for_each(|node| needed[node.0] = true);
        for group in model.order.iter().rev() {
            if group.nodes.iter().any(|node| needed[node.0]) {
                for &node in &group.nodes {
                    needed[node.0] = true;
                    model.parents(node).for_each(|parent| needed[parent.0] = true);
                }
            }
        }
        Self {
            unknown: model.node_ids().map(|id| model[id].is_random() && needed[id.0] && !whole[id.0]).collect(),
            active: model.factors.iter().map(|factor| needed[factor.node.0]).collect(),
            ragged: ragged.iter().zip(&whole).map(|(&ragged, &whole)| ragged && !whole).collect(),
            pinned,
            rows: vec![1; model.factors.len()],
            sizes: None,
            costs: vec![Cost::Slight; model.nodes.len()],
        }
    }

    pub fn is_unknown(&self, node: NodeId) -> bool {
        self.unknown[node.0]
    }

    pub fn is_active(&self, factor: FactorId) -> bool {
        self.active[factor.0]
    }

    /// How many combinations these indices have.
    pub fn count(&self, indices: &[Index]) -> f64 {
        self.sizes.as_ref().map_or(1.0, |sizes| indices.iter().map(|index| sizes[index.plate.0] as f64).product())
    }
}
