//! Which Gaussian nodes are drawn together.

use std::collections::BTreeSet;

use rustc_hash::FxHashMap;

use super::Planner;
use crate::compile::{Block, Linear, Noise};
use crate::model::NodeId;

/// The dense elimination, in multiply-adds a sweep, that joining crossed nodes into one block may cost.
const JOINT_BLOCK_BUDGET: f64 = 1e7;

/// The most elements of the fixed effects that join each crossed factor.
const MOST_FIXED_EFFECTS: f64 = 100.0;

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
    pub(super) fn is_dense(&self, block: &Block) -> bool {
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
