//! Which nodes move together by their gradient.

use std::collections::BTreeSet;

use super::Planner;
use crate::compile::{Block, Gaussian};
use crate::model::{FactorId, NodeId, Term};

/// A conjugate node with more elements than this, and than the nodes that it is entangled with, stays out of their NUTS step.
pub(super) const MOST_ABSORBED: f64 = 500.0;

type Group = BTreeSet<NodeId>;

impl Planner<'_> {
    /// Sorts continuous nodes with no conjugate update into sets that move together. A set also takes in the conjugate
    /// nodes that would otherwise hold it back, and those keep their Gibbs steps as well.
    pub(super) fn entangled_groups(&self, refused: &[NodeId]) -> Vec<Vec<NodeId>> {
        let (scales, others): (Vec<NodeId>, Vec<NodeId>) =
            refused.iter().partition(|&&node| self.is_only_a_scale(node));
        let (refused, mut covered, mut groups) = (Group::from_iter(refused.iter().copied()), Group::new(), Vec::new());
        for seed in others {
            if !covered.contains(&seed) {
                let group = self.group_around(seed, &refused);
                covered.extend(&group);
                groups.retain(|earlier: &Vec<NodeId>| !earlier.iter().all(|node| group.contains(node)));
                groups.push(Vec::from_iter(group));
            }
        }
        groups.extend(scales.into_iter().filter(|node| !covered.contains(node)).map(|node| vec![node]));
        groups
    }

    fn group_around(&self, seed: NodeId, refused: &Group) -> Group {
        let (mut group, mut size, mut waiting, mut linked) = (Group::new(), 0.0, vec![seed], Group::new());
        loop {
            if waiting.is_empty() {
                waiting.extend(linked.extract_if(.., |&node| self.size(&[node]) <= MOST_ABSORBED.max(size)));
            }
            let Some(member) = waiting.pop() else { return group };
            if !group.insert(member) {
                continue;
            }
            size += self.size(&[member]);
            for score in self.model.scores.iter().filter(|score| self.forms.mentions(&score.term, &[member])) {
                waiting.extend(self.forms.random_in([&score.term]).into_iter().filter(|node| refused.contains(node)));
            }
            for &id in &self.touching[member.0] {
                for &node in self.unknowns[id.0].iter().filter(|node| !group.contains(node)) {
                    if refused.contains(&node) {
                        waiting.push(node);
                    } else if !self.model.is_discrete(node) && self.holds_back(node, member, id) {
                        linked.insert(node);
                    }
                }
            }
        }
    }

    /// A node trades off against one that shares a residual with it, or any other child if it is a scalar. The parents
    /// of an array make a funnel with it.
    fn holds_back(&self, node: NodeId, other: NodeId, id: FactorId) -> bool {
        let child = self.model[id].node;
        let shares = |residual: Term| [node, other].iter().all(|&each| self.forms.mentions(&residual, &[each]));
        let is_parent = child == other && !self.model[child].axes.is_empty() && !self.facts.pinned[child.0];
        let is_partner = || {
            child != node
                && self.model[node].axes.is_empty()
                && self.model[id].terms().any(|term| self.forms.mentions(term, &[other]))
        };
        is_parent || Gaussian::of(self.model, id).map_or_else(is_partner, |gaussian| shares(gaussian.residual()))
    }

    /// Gaussian scalars that multiply one another lie on a curved ridge, along which Gibbs steps only creep.
    pub(super) fn multiplied_scalars<'b>(&self, blocks: impl Iterator<Item = &'b Block>) -> Vec<NodeId> {
        let small: Vec<&Block> =
            blocks.filter(|block| block.nodes.iter().all(|&node| self.model[node].axes.is_empty())).collect();
        let all: Group = small.iter().flat_map(|block| &block.nodes).copied().collect();
        let is_multiplied = |block: &&&Block| {
            let coefficients = block.factors.iter().flat_map(|linear| &linear.mean.atoms).map(|atom| &atom.coefficient);
            self.forms.random_in(coefficients).iter().any(|node| all.contains(node))
        };
        Vec::from_iter(Group::from_iter(small.iter().filter(is_multiplied).flat_map(|block| &block.nodes).copied()))
    }
}
