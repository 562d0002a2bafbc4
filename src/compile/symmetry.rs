//! Nodes that the data identify only through their product, as the factors of a matrix are.

use super::block::{Block, Linear};
use super::facts::Facts;
use super::form::Forms;
use super::plan::{Step, Update};
use crate::model::{FactorId, NodeId, PlateId, Term};

/// Chains may settle on different rotations or numberings of `nodes` and all be right, so convergence is judged on an
/// argument of `factor`.
#[derive(Clone, Debug)]
pub struct Rotation {
    pub factor: FactorId,
    pub watched: Term,
    /// The plate whose labels can be swapped, if that is the symmetry.
    pub relabelled: Option<PlateId>,
    /// The nodes that are multiplied.
    pub factors: Vec<NodeId>,
    /// Those, and their ancestors over the plate that the product sums out.
    pub nodes: Vec<NodeId>,
}

pub(super) fn rotations(forms: &Forms, facts: &Facts, steps: &[Step]) -> Vec<Rotation> {
    let model = forms.model;
    let blocks: Vec<&Block> = steps
        .iter()
        .filter_map(|step| match &step.update {
            Update::Gaussian(block) => Some(block),
            _ => None,
        })
        .collect();
    // By node: every use of it in the mean of another node, and the means of its own statements.
    let (mut uses, mut means) = (vec![Vec::new(); model.nodes.len()], vec![Vec::new(); model.nodes.len()]);
    for Linear { gaussian, mean, .. } in blocks.iter().flat_map(|block| &block.factors) {
        let own = model[gaussian.factor].node;
        mean.atoms
            .iter()
            .filter(|atom| atom.node != own)
            .for_each(|atom| uses[atom.node.0].push((gaussian.factor, atom)));
        means[own.0].push(&gaussian.mean);
    }
    let uses = |node: NodeId| uses[node.0].iter().copied();
    // A node is anchored by a value of its own, or by any use that is not a product with another loose node.
    let mut loose: Vec<NodeId> = blocks.iter().flat_map(|block| &block.nodes).copied().collect();
    // A product with no sum can only change sign, which a prior mean other than zero settles.
    let has_side = |node: NodeId| {
        let is_known = |mean: &Term| !forms.random_in([mean]).into_iter().any(|parent| facts.is_unknown(parent));
        means[node.0].iter().any(|mean| is_known(mean) && model.constant(mean) != Some(0.0))
    };
    loose.retain(|&node| {
        !facts.pinned[node.0] && (!has_side(node) || uses(node).any(|(_, atom)| !atom.summed.is_empty()))
    });
    while let Some(place) =
        loose.iter().position(|&node| uses(node).any(|(_, atom)| !forms.mentions(&atom.coefficient, &loose)))
    {
        loose.remove(place);
    }

    let mut found: Vec<Rotation> = Vec::new();
    for &node in &loose {
        for (factor, atom) in uses(node) {
            let place = found.iter().position(|known| known.factor == factor).unwrap_or_else(|| {
                let watched = model[factor].arguments[0].term.clone();
                found.push(Rotation { factor, watched, relabelled: None, factors: Vec::new(), nodes: Vec::new() });
                found.len() - 1
            });
            let rotation = &mut found[place];
            if !rotation.factors.contains(&node) {
                rotation.factors.push(node);
                let summed: Vec<PlateId> = atom.summed.iter().map(|index| model[index.plate].set).collect();
                add_with_ancestors(forms, facts, node, &summed, &mut rotation.nodes);
            }
        }
    }
    found.iter_mut().for_each(|rotation| rotation.nodes.sort());
    found
}

fn add_with_ancestors(forms: &Forms, facts: &Facts, node: NodeId, summed: &[PlateId], nodes: &mut Vec<NodeId>) {
    let model = forms.model;
    if nodes.contains(&node) {
        return;
    }
    nodes.push(node);
    for parent in forms.random_parents(node) {
        if facts.is_unknown(parent) && model[parent].axes.iter().any(|axis| summed.contains(&model[axis.plate].set)) {
            add_with_ancestors(forms, facts, parent, summed, nodes);
        }
    }
}
