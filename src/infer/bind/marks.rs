//! A set of elements of the model's nodes.

use crate::model::{Model, NodeId};
use crate::numeric::series::Series;
use crate::numeric::vector::count_true;

/// By node, a flag for each place in its dense array. A node with no marks takes no memory.
#[derive(Clone, Debug, PartialEq)]
pub struct Marks(Vec<Vec<bool>>);

impl Marks {
    pub fn none(model: &Model) -> Self {
        Self(vec![Vec::new(); model.nodes.len()])
    }

    pub fn any(&self, node: NodeId) -> bool {
        !self.0[node.0].is_empty()
    }

    pub fn has(&self, node: NodeId, element: usize) -> bool {
        self.test(node)(element)
    }

    /// `has` for one node.
    pub fn test(&self, node: NodeId) -> impl Fn(usize) -> bool {
        let flags = &self.0[node.0][..];
        move |element| flags.get(element) == Some(&true)
    }

    /// No element from this one on is marked.
    pub fn extent(&self, node: NodeId) -> usize {
        self.0[node.0].len()
    }

    pub fn count(&self, node: NodeId) -> usize {
        count_true(&self.0[node.0])
    }

    pub fn elements(&self, node: NodeId) -> impl Iterator<Item = usize> {
        self.0[node.0].iter().enumerate().filter(|&(_, &marked)| marked).map(|(element, _)| element)
    }

    /// The same elements, at once.
    pub fn listed(&self, node: NodeId) -> Series {
        match self.count(node) {
            all if all == self.0[node.0].len() => Series::stepping(0, 1, all),
            _ => self.elements(node).collect(),
        }
    }

    /// Marks one of a node's `len` elements, and tells whether that is news.
    #[inline]
    pub fn mark(&mut self, node: NodeId, len: usize, element: usize) -> bool {
        let flags = &mut self.0[node.0];
        if flags.len() != len {
            flags.resize(len, false);
        }
        !std::mem::replace(&mut flags[element], true)
    }

    pub fn mark_all(&mut self, node: NodeId, len: usize) {
        self.0[node.0] = vec![true; len];
    }

    /// The marks of the nodes that are kept.
    pub fn only(&self, keep: impl Fn(NodeId) -> bool) -> Self {
        Self(
            self.0
                .iter()
                .enumerate()
                .map(|(node, flags)| if keep(NodeId(node)) { flags.clone() } else { Vec::new() })
                .collect(),
        )
    }

    pub fn without(&self, other: &Self) -> Self {
        let rest = |(own, other): (&Vec<bool>, &Vec<bool>)| {
            let mut rest = own.clone();
            rest.iter_mut().zip(other).for_each(|(own, other)| *own &= !other);
            if rest.contains(&true) { rest } else { Vec::new() }
        };
        Self(self.0.iter().zip(&other.0).map(rest).collect())
    }

    pub fn filter(&self, keep: impl Fn(NodeId, usize) -> bool) -> Self {
        let kept = |(node, flags): (usize, &Vec<bool>)| {
            let kept = Vec::from_iter(flags.iter().enumerate().map(|(at, &marked)| marked && keep(NodeId(node), at)));
            if kept.contains(&true) { kept } else { Vec::new() }
        };
        Self(self.0.iter().enumerate().map(kept).collect())
    }
}
