//! What is asked about each node again and again, worked out once so that a model of many statements stays quick.

use rustc_hash::FxHashMap;

use super::{FactorId, Model, NodeId};

#[derive(Debug)]
pub struct Lookup {
    pub(super) factors: Vec<Vec<FactorId>>,
    pub(super) is_recursive_let: Vec<bool>,
    pub(super) names: FxHashMap<String, NodeId>,
}

impl Lookup {
    pub fn of(model: &Model) -> Self {
        let (mut factors, mut is_recursive_let) = (vec![Vec::new(); model.nodes.len()], vec![false; model.nodes.len()]);
        model.factor_ids().for_each(|id| factors[model[id].node.0].push(id));
        for &node in model.order.iter().filter(|group| group.recursive).flat_map(|group| &group.nodes) {
            is_recursive_let[node.0] = model.is_recursive_let(node);
        }
        Self { factors, is_recursive_let, names: model.node_ids().map(|id| (model[id].name.clone(), id)).collect() }
    }
}
