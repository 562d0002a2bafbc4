//! Which Gaussian nodes are drawn together, and which nodes are drawn with their children integrated out.

use super::Planner;
use crate::compile::{Block, Linear, Noise, Sufficient, Update};
use crate::model::{FactorId, NodeId, Term};

/// The dense elimination, in multiply-adds a sweep, that joining crossed nodes into one block may cost.
const JOINT_BLOCK_BUDGET: f64 = 1e7;

/// The same for a block that is factored again at each point that a collapsed step tries.
const COLLAPSING_BUDGET: f64 = 1e6;

/// The most elements of a node that is collapsed, and of the fixed effects that join each crossed factor.
const MOST_COLLAPSED: f64 = 4.0;
const MOST_FIXED_EFFECTS: f64 = 100.0;

impl Planner<'_> {
    /// Joins the blocks of single nodes as far as that pays, and gives each with the cost of its dense elimination.
    pub(super) fn joined_blocks(&self, blocks: Vec<Block>) -> Vec<(Block, f64)> {
        let blocks = self.joined(blocks, |a, b, joint| {
            joint.is_batched() && [a, b].iter().all(|part| part.batch[0].len() == joint.batch[0].len())
        });
        let pieces: Vec<(NodeId, f64, bool)> =
            blocks.iter().map(|block| (block.nodes[0], self.size(&block.nodes), self.is_dense(block))).collect();
        // All but the largest of the sparse pieces may fill in.
        let cost = |joint: &Block| {
            let own = || pieces.iter().filter(|(node, ..)| joint.nodes.contains(node));
            let spared = own().filter(|(.., is_dense)| !is_dense).map(|&(_, size, _)| size).fold(0.0, f64::max);
            (own().map(|&(_, size, _)| size).sum::<f64>() - spared).powi(3) / 3.0
        };
        let fixed: Vec<Block> = blocks
            .iter()
            .filter(|block| !block.is_batched() && self.size(&block.nodes) <= MOST_FIXED_EFFECTS)
            .cloned()
            .collect();
        let is_affordable =
            |joint: &Block| cost(joint) <= JOINT_BLOCK_BUDGET && joint.has_known_design(self.forms, self.facts);
        let blocks = self.joined(blocks, |a, b, joint| !a.is_batched() && !b.is_batched() || is_affordable(joint));

        // Crossed factors too large for one block are drawn one at a time, each together with the fixed effects. Alone,
        // a factor and the intercept would only trade small amounts.
        let with_fixed = |block: Block| {
            let grow = |block: Block, other: &Block| self.union(&block, other).filter(is_affordable).unwrap_or(block);
            let block = fixed.iter().fold(block, grow);
            let cost = cost(&block);
            (block, cost)
        };
        blocks.into_iter().map(with_fixed).collect()
    }

    /// Those of the `candidates` that mix badly given the block, and can be drawn with it integrated out.
    pub(super) fn collapsible(&self, block: &Block, cost: f64, candidates: &[NodeId]) -> Vec<NodeId> {
        let in_block = |id: &FactorId| block.factors.iter().any(|linear| linear.gaussian.factor == *id);
        let in_noise = |linear: &Linear, node| self.forms.mentions(linear.gaussian.noise.term(), &[node]);
        let in_design = |linear: &Linear, node| {
            linear.residual.atoms.iter().flat_map(|atom| atom.terms()).any(|term| self.forms.mentions(term, &[node]))
        };
        let is_prior = |linear: &Linear| {
            linear.is_prior(self.model, block) && !self.facts.pinned[self.model[linear.gaussian.factor].node.0]
        };
        // With nearly an unknown for each observation, the noise of the observations is as entangled as a prior's.
        let is_saturated =
            |linear: &Linear| 4.0 * self.size(&block.nodes) >= self.facts.count(&linear.gaussian.scope());
        let sufficient = |linear: &Linear| Sufficient::of(self.forms, self.facts, linear);
        // A scale that multiplies a standardised effect stands for the sd of that effect's prior.
        let multiplies = |linear: &Linear, node| {
            let has_it = |(member, multiplier): &(NodeId, Term)| {
                block.nodes.contains(member)
                    && !self.model[*member].axes.is_empty()
                    && self.forms.mentions(multiplier, &[node])
            };
            sufficient(linear).is_some_and(|sufficient| sufficient.multipliers.iter().any(has_it))
        };
        let is_entangled = |&node: &NodeId| {
            let binds = |linear: &Linear| match is_prior(linear) {
                true => in_noise(linear, node) || in_design(linear, node),
                false => in_noise(linear, node) && is_saturated(linear) || multiplies(linear, node),
            };
            let stays_inside = self.touching[node.0].iter().all(|id| self.model[*id].node == node || in_block(id));
            self.can_collapse(node) && stays_inside && block.factors.iter().any(binds)
        };
        let nodes: Vec<NodeId> = candidates.iter().copied().filter(is_entangled).collect();

        // A mean that moves with other unknowns would have to be summed over the data again at every point.
        let is_settled = block.factors.iter().all(|linear| {
            let is_held =
                |node: &NodeId| !self.facts.is_unknown(*node) || block.nodes.contains(node) || nodes.contains(node);
            self.forms.random_in([&linear.gaussian.mean]).iter().all(is_held) || sufficient(linear).is_some()
        });
        // A node that is more than a scale, such as a length scale, hardly moves at all otherwise.
        let pays = cost <= COLLAPSING_BUDGET || nodes.iter().any(|&node| !self.is_only_a_scale(node));
        if is_settled && pays { nodes } else { Vec::new() }
    }

    /// The parents of a conjugate array, if one of them has no update of its own and all can be drawn with the array
    /// integrated out.
    pub(super) fn hyperparameters(&self, update: &Update, candidates: &[NodeId], refused: &[NodeId]) -> Vec<NodeId> {
        let Update::Conjugate(conjugate) = update else { return Vec::new() };
        let mut parents = self.forms.random_in(conjugate.priors.iter().flat_map(|(_, parameters)| parameters));
        parents.retain(|&node| self.facts.is_unknown(node));
        let is_array = self.model[conjugate.node].axes.len() > conjugate.prior.family().rank();
        let can_move = |&node: &NodeId| candidates.contains(&node) && self.can_collapse(node);
        if is_array && parents.iter().any(|node| refused.contains(node)) && parents.iter().all(can_move) {
            parents
        } else {
            Vec::new()
        }
    }

    fn can_collapse(&self, node: NodeId) -> bool {
        let is_scalar = |id: FactorId| self.model[id].family.rank() == 0 && !self.model[id].ordered;
        self.model.factors_of(node).all(is_scalar) && self.size(&[node]) <= MOST_COLLAPSED && !self.is_scored(node)
    }

    /// Joins blocks that share a factor and stay Gaussian together, wherever `pays` for the two and their union.
    fn joined(&self, mut waiting: Vec<Block>, pays: impl Fn(&Block, &Block, &Block) -> bool) -> Vec<Block> {
        let mut done = Vec::new();
        while !waiting.is_empty() {
            let mut block = waiting.remove(0);
            let union =
                |block: &Block, other: &Block| self.union(block, other).filter(|joint| pays(block, other, joint));
            while let Some((place, joint)) =
                waiting.iter().enumerate().find_map(|(place, other)| Some((place, union(&block, other)?)))
            {
                waiting.remove(place);
                block = joint;
            }
            done.push(block);
        }
        done
    }

    /// None unless the blocks are apart, share a factor, and stay Gaussian together.
    fn union(&self, block: &Block, other: &Block) -> Option<Block> {
        let factors = self.factors(&other.nodes);
        let adjacent = self.factors(&block.nodes).iter().any(|id| factors.contains(id));
        let mut nodes = [&block.nodes[..], &other.nodes].concat();
        nodes.sort();
        (adjacent && !block.nodes.contains(&other.nodes[0])).then(|| self.block(nodes).ok())?
    }

    /// Whether single rows tie all of an unbatched block together.
    fn is_dense(&self, block: &Block) -> bool {
        let ties = |linear: &Linear| {
            let is_long = |index| self.facts.count(&[index]) * 2.0 >= self.size(&block.nodes);
            let spans = matches!(linear.gaussian.noise, Noise::Matrix { over, .. } if is_long(over[0]));
            spans || linear.residual.atoms.iter().any(|atom| atom.summed.iter().copied().any(is_long))
        };
        !block.is_batched() && block.factors.iter().any(ties)
    }
}
