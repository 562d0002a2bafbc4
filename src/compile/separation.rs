//! Along which axes the elements of a node are independent given the rest, whatever their distribution.

use rustc_hash::FxHashSet;

use super::form::Forms;
use crate::model::{Index, Kind, NodeId, Term};

/// The axes on which each term of a density reads one position of a node.
#[derive(Clone, Debug, Default)]
pub struct Separation {
    /// Their places among the node's axes.
    pub axes: Vec<usize>,
    /// By term: its position on each.
    pub positions: Vec<Vec<Term>>,
}

impl Separation {
    /// From what `sole_positions` gives for each term.
    pub fn common(terms: &[Vec<Option<Term>>], rank: usize) -> Self {
        let axes: Vec<usize> = (0..rank).filter(|&axis| terms.iter().all(|at| at[axis].is_some())).collect();
        let positions = terms.iter().map(|at| axes.iter().filter_map(|&axis| at[axis].clone()).collect()).collect();
        Self { axes, positions }
    }
}

impl Forms<'_> {
    /// For each axis of a node, the one position that these terms read, if it is free in `rows` alone.
    pub fn sole_positions<'t>(
        &self,
        terms: impl IntoIterator<Item = &'t Term>,
        node: NodeId,
        rows: &[Index],
    ) -> Vec<Option<Term>> {
        let none = vec![None; self.model[node].axes.len()];
        let mut pending: Vec<(Term, Vec<Index>)> =
            terms.into_iter().map(|term| (term.clone(), rows.to_vec())).collect();
        let (mut found, mut seen) = (None, FxHashSet::default());
        while let Some((term, mut rows)) = pending.pop() {
            if !self.mentions(&term, &[node]) || !seen.insert((term.clone(), rows.clone())) {
                continue;
            }
            match term.kind() {
                Kind::Ref(read, at) if *read == node && !at.iter().any(|at| self.mentions(at, &[node])) => {
                    let found: &mut Vec<Option<Term>> =
                        found.get_or_insert_with(|| at.iter().cloned().map(Some).collect());
                    for (found, at) in found.iter_mut().zip(at) {
                        found.take_if(|found| found != at || !at.free().iter().all(|index| rows.contains(index)));
                    }
                }
                Kind::Ref(read, _) if *read == node || self.model.is_recursive_let(*read) => return none,
                kind => {
                    rows.retain(|index| !kind.bound().contains(index));
                    let parts = self
                        .model
                        .unfold(&term)
                        .map_or_else(|| kind.children().into_iter().cloned().collect(), |body| vec![body]);
                    pending.extend(parts.into_iter().map(|part| (part, rows.clone())));
                }
            }
        }
        found.unwrap_or(none)
    }
}
