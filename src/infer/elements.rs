//! Some elements of one node, which someone has asked about.

use std::sync::Arc;

use super::bind::{Instance, Request, Statement};
use crate::eval::{Domain, Values};
use crate::model::{FactorId, Model, NodeId};
use crate::numeric::vector::count_nan;

#[derive(Clone)]
pub struct Elements {
    pub node: NodeId,
    /// Over all the node's axes.
    pub domain: Domain,
}

/// Those of them that one statement declares.
#[derive(Clone)]
pub struct Piece {
    pub factor: FactorId,
    /// Their places among all the elements, in order.
    pub places: Vec<u32>,
    pub domain: Domain,
}

impl Elements {
    /// Those of a node that have a statement and no value.
    pub fn open(instance: &Instance, node: NodeId) -> Self {
        let (all, values) = (Domain::grid(&instance.model[node].axes, &instance.values), instance.values.get(node));
        let guards = instance.model.factors_of(node).map(|id| instance.model[id].guard.as_ref());
        let Some(guards) = guards.collect::<Option<Vec<_>>>() else {
            let is_whole = count_nan(values) == all.len();
            return Self { node, domain: if is_whole { all } else { all.filter(|element| values[element].is_nan()) } };
        };
        let mut is_covered = vec![false; all.len()];
        for guard in guards {
            is_covered.iter_mut().zip(instance.holds(&all, guard)).for_each(|(any, holds)| *any |= holds);
        }
        Self { node, domain: all.filter(|element| is_covered[element] && values[element].is_nan()) }
    }

    pub fn len(&self) -> usize {
        self.domain.len()
    }

    /// Sorts the elements that are `wanted`, by their place in the node, among its statements.
    pub fn pieces(&self, instance: &Instance, wanted: impl Fn(usize) -> bool) -> Vec<Piece> {
        let piece = |factor: FactorId| {
            let holds = instance.model[factor].guard.as_ref().map(|guard| instance.holds(&self.domain, guard));
            let is_covered = |row: usize| holds.as_ref().is_none_or(|holds| holds[row]);
            let rows = (0..self.len()).filter(|&row| is_covered(row) && wanted(self.domain.element(row)));
            let places: Vec<u32> = rows.map(|row| row as u32).collect();
            (!places.is_empty()).then(|| Piece { factor, domain: self.domain.select(&places), places })
        };
        instance.model.factors_of(self.node).filter_map(piece).collect()
    }

    /// Asks for the values of the elements themselves.
    pub fn request(&self, model: &Model) -> Request {
        Request {
            node: self.node,
            domain: self.domain.clone(),
            terms: vec![(model.declared_element(self.node), Vec::new())],
        }
    }
}

impl Piece {
    /// For each element, the row of the statement that draws it.
    pub fn draws(&self, model: &Model, values: &Values) -> Domain {
        let (indices, len) = (&model[self.factor].indices, self.domain.len());
        let column = |axis| Arc::new((0..len).map(|row| self.domain.position(row, axis) as u32).collect());
        match indices.len() {
            count if count == self.domain.indices().len() => self.domain.clone(),
            0 => Domain::grid(&[], values).select(&vec![0; len]),
            count => Domain::list(indices, values, (0..count).map(column).collect()),
        }
    }

    /// Asks for the arguments of their distribution.
    pub fn request(&self, instance: &Instance) -> Request {
        let Statement { node, terms, .. } = Statement::of_factor(instance.model, self.factor);
        Request { node, domain: self.draws(instance.model, &instance.values), terms }
    }
}
