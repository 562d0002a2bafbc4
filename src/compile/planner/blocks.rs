//! Which Gaussian nodes are drawn together, and which nodes are drawn with their children integrated out.

use std::collections::BTreeSet;

use rustc_hash::FxHashMap;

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

/// A smaller block is no burden to NUTS.
const FEWEST_EFFECTS: f64 = 10.0;
/// Up to this size NUTS learns every correlation, so it moves several coefficients better than slices do.
const MOST_FOR_DENSE_METRIC: f64 = crate::numeric::nuts::DENSE as f64;

impl Planner<'_> {
    /// Joins the blocks of single nodes as far as that pays, and gives each with the cost of its dense elimination.
    pub(super) fn joined_blocks(&self, blocks: Vec<Block>) -> Vec<(Block, f64)> {
        let (batched, mut blocks): (Vec<Block>, Vec<Block>) = blocks.into_iter().partition(Block::is_batched);
        blocks.extend(self.joined(batched, |a, b| {
            self.union(a, b).filter(|joint| [a, b].iter().all(|part| part.batch[0].len() == joint.batch[0].len()))
        }));
        blocks.sort_by_key(|block| block.nodes[0]);
        let pieces: FxHashMap<NodeId, (f64, bool)> =
            blocks.iter().map(|block| (block.nodes[0], (self.size(&block.nodes), self.is_dense(block)))).collect();
        // All but the largest of the sparse pieces may fill in.
        let cost = |blocks: &[&Block]| {
            let own = || blocks.iter().flat_map(|block| &block.nodes).filter_map(|node| pieces.get(node));
            let spared = own().filter(|(_, is_dense)| !is_dense).map(|&(size, _)| size).fold(0.0, f64::max);
            (own().map(|&(size, _)| size).sum::<f64>() - spared).powi(3) / 3.0
        };
        let fixed: Vec<Block> = blocks
            .iter()
            .filter(|block| !block.is_batched() && self.size(&block.nodes) <= MOST_FIXED_EFFECTS)
            .cloned()
            .collect();
        let affordable = |a: &Block, b: &Block| {
            let joint = (cost(&[a, b]) <= JOINT_BLOCK_BUDGET).then(|| self.union(a, b))?;
            joint.filter(|joint| joint.has_known_design(self.forms, self.facts))
        };
        let blocks = self.joined(blocks, affordable);

        // Crossed factors too large for one block are drawn one at a time, each together with the fixed effects. Alone,
        // a factor and the intercept would only trade small amounts.
        let places = places_of(&fixed);
        let with_fixed = |mut block: Block| {
            let beside = |nodes| self.neighbours(nodes).filter_map(|node| places.get(&node).copied());
            let mut waiting: BTreeSet<usize> =
                self.neighbours(&block.nodes).filter_map(|node| places.get(&node).copied()).collect();
            while let Some(place) = waiting.pop_first() {
                let other = &fixed[place];
                let may_join = !block.has(other.nodes[0]) && self.stays_gaussian(|node| block.has(node), other);
                if let Some(joint) = may_join.then(|| affordable(&block, other)).flatten() {
                    waiting.extend(beside(&other.nodes).filter(|&later| later > place));
                    block = joint;
                }
            }
            let cost = cost(&[&block]);
            (block, cost)
        };
        blocks.into_iter().map(with_fixed).collect()
    }

    /// Those of the `candidates` that mix badly given the block, and can be drawn with it integrated out.
    pub(super) fn collapsible(&self, block: &Block, cost: f64, candidates: &[NodeId]) -> Vec<NodeId> {
        let in_block = |id: &FactorId| {
            let place = block.factors.binary_search_by_key(id, |linear| linear.gaussian.factor);
            place.ok().map(|place| &block.factors[place])
        };
        let own = |node: NodeId| self.touching[node.0].iter().filter_map(in_block);
        let in_noise = |linear: &Linear, node| self.forms.mentions(linear.gaussian.noise.term(), &[node]);
        let in_design = |linear: &Linear, node| {
            linear.residual.atoms.iter().flat_map(|atom| atom.terms()).any(|term| self.forms.mentions(term, &[node]))
        };
        let is_prior = |linear: &Linear| {
            linear.is_prior(self.model, block) && !self.facts.pinned[self.model[linear.gaussian.factor].node.0]
        };
        // With nearly an unknown for each observation, the noise of the observations is as entangled as a prior's.
        let size = self.size(&block.nodes);
        let is_saturated = |node| {
            let noisy = own(node).filter(|linear| !is_prior(linear) && in_noise(linear, node));
            let rows: f64 = noisy.map(|linear| self.facts.count(&linear.gaussian.scope())).sum();
            rows > 0.0 && 4.0 * size >= rows
        };
        let sufficient = |linear: &Linear| Sufficient::of(self.forms, self.facts, linear);
        // A scale that multiplies a standardised effect stands for the sd of that effect's prior.
        let multiplies = |linear: &Linear, node| {
            let has_it = |(member, multiplier): &(NodeId, Term)| {
                block.has(*member) && !self.model[*member].axes.is_empty() && self.forms.mentions(multiplier, &[node])
            };
            sufficient(linear).is_some_and(|sufficient| sufficient.multipliers.iter().any(has_it))
        };
        // A few coefficients with priors of another family trade off against the effects, as Gaussian ones would.
        let shifts = |linear: &Linear, node| {
            let is_plain = |(member, multiplier): &(NodeId, Term)| *member == node && multiplier.is(1.0);
            sufficient(linear).is_some_and(|sufficient| sufficient.multipliers.iter().any(is_plain))
        };
        let is_location = |&node: &NodeId| own(node).next().is_some() && own(node).all(|linear| shifts(linear, node));
        let has_effects = size >= FEWEST_EFFECTS && !self.is_dense(block);
        let mut locations = Vec::from_iter(candidates.iter().copied().filter(|node| has_effects && is_location(node)));
        if self.size(&locations) > if size > MOST_FOR_DENSE_METRIC { MOST_COLLAPSED } else { 1.0 } {
            locations.clear();
        }
        let is_entangled = |&node: &NodeId| {
            let binds = |linear: &Linear| match is_prior(linear) {
                true => in_noise(linear, node) || in_design(linear, node),
                false => multiplies(linear, node),
            };
            let stays_inside =
                self.touching[node.0].iter().all(|id| self.model[*id].node == node || in_block(id).is_some());
            self.can_collapse(node)
                && stays_inside
                && (own(node).any(binds) || is_saturated(node) || locations.contains(&node))
        };
        let nodes: Vec<NodeId> = candidates.iter().copied().filter(is_entangled).collect();

        // A mean that moves with other unknowns would have to be summed over the data again at every point.
        let is_settled = block.factors.iter().all(|linear| {
            let is_held = |node: &NodeId| !self.facts.is_unknown(*node) || block.has(*node) || nodes.contains(node);
            self.forms.random_in([&linear.gaussian.mean]).iter().all(is_held) || sufficient(linear).is_some()
        });
        // A node that is more than a scale, such as a length scale, hardly moves at all otherwise.
        let is_more = |node: &NodeId| !self.is_only_a_scale(*node) && !locations.contains(node);
        let pays = cost <= COLLAPSING_BUDGET || nodes.iter().any(is_more);
        // A location leaves the matrix alone, so it always pays.
        nodes.into_iter().filter(|node| is_settled && (pays || locations.contains(node))).collect()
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

    /// Joins blocks that share a factor and stay Gaussian together: always if neither is batched, and otherwise where
    /// `join` gives their union.
    fn joined(&self, blocks: Vec<Block>, join: impl Fn(&Block, &Block) -> Option<Block>) -> Vec<Block> {
        let (places, mut is_taken, mut done) = (places_of(&blocks), vec![false; blocks.len()], Vec::new());
        let beside = |place: usize| self.neighbours(&blocks[place].nodes).filter_map(|node| places.get(&node).copied());
        for first in 0..blocks.len() {
            if std::mem::replace(&mut is_taken[first], true) {
                continue;
            }
            // The block lags behind its members until it is needed, since making it takes time for each of them.
            let (mut block, mut declined) = (blocks[first].clone(), Vec::new());
            let mut members: BTreeSet<NodeId> = block.nodes.iter().copied().collect();
            let mut waiting: BTreeSet<usize> = beside(first).collect();
            while let Some(place) = waiting.pop_first() {
                let other = &blocks[place];
                if is_taken[place] || !self.stays_gaussian(|node| members.contains(&node), other) {
                    continue;
                }
                if block.is_batched() || other.is_batched() {
                    block = self.caught_up(block, &members);
                    let Some(joint) = join(&block, other) else {
                        declined.push(place);
                        continue;
                    };
                    if block.is_batched() && !joint.is_batched() {
                        waiting.extend(declined.drain(..));
                    }
                    block = joint;
                }
                is_taken[place] = true;
                members.extend(&other.nodes);
                waiting.extend(beside(place));
            }
            done.push(self.caught_up(block, &members));
        }
        done
    }

    fn caught_up(&self, block: Block, members: &BTreeSet<NodeId>) -> Block {
        if block.nodes.len() == members.len() {
            return block;
        }
        self.block(members.iter().copied().collect()).expect("each member kept its factors Gaussian")
    }

    /// Whether a Gaussian block with these members can take in another.
    fn stays_gaussian(&self, is_member: impl Fn(NodeId) -> bool, other: &Block) -> bool {
        let is_joint = |node: NodeId| is_member(node) || other.has(node);
        self.factors(&other.nodes).into_iter().all(|id| Linear::among(self.forms, id, is_joint).is_ok())
    }

    fn union(&self, block: &Block, other: &Block) -> Option<Block> {
        let mut nodes = [&block.nodes[..], &other.nodes].concat();
        nodes.sort();
        self.block(nodes).ok()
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

/// By node: the place of its block.
fn places_of(blocks: &[Block]) -> FxHashMap<NodeId, usize> {
    blocks.iter().zip(0..).flat_map(|(block, place)| block.nodes.iter().map(move |&node| (node, place))).collect()
}
