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
    /// nodes that would otherwise hold it back, and those keep their Gibbs steps as well. The nodes `apart` join none.
    pub(super) fn entangled_groups(&self, refused: &[NodeId], apart: &[NodeId]) -> Vec<Vec<NodeId>> {
        let (scales, others): (Vec<NodeId>, Vec<NodeId>) =
            refused.iter().partition(|&&node| self.is_only_a_scale(node));
        let (refused, mut covered, mut groups) = (Group::from_iter(refused.iter().copied()), Group::new(), Vec::new());
        for seed in others {
            if !covered.contains(&seed) {
                let group = self.group_around(seed, &refused, apart);
                covered.extend(&group);
                groups.retain(|earlier: &Vec<NodeId>| !earlier.iter().all(|node| group.contains(node)));
                groups.push(Vec::from_iter(group));
            }
        }
        groups.extend(scales.into_iter().filter(|node| !covered.contains(node)).map(|node| vec![node]));
        groups
    }

    fn group_around(&self, seed: NodeId, refused: &Group, apart: &[NodeId]) -> Group {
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
                for &node in self.unknowns[id.0].iter().filter(|node| !group.contains(node) && !apart.contains(node)) {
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

    /// Whether a node is only compared or rounded, as a change point is, so that no gradient can guide it.
    pub(super) fn is_only_a_threshold(&self, node: NodeId) -> bool {
        let of_children = self.children(node).flat_map(|id| self.model[id].terms());
        let terms = of_children.chain(self.model.scores.iter().map(|score| &score.term));
        let mut terms = terms.filter(|term| self.forms.mentions(term, &[node])).peekable();
        let is_level = |term| self.forms.partials(term, &[node], &[]).is_ok_and(|slopes| slopes.atoms.is_empty());
        self.model[self.first_factor(node)].family.rank() == 0 && terms.peek().is_some() && terms.all(is_level)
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
