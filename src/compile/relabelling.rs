//! Plates whose labels the model treats alike, so that chains may number the same clusters or hidden units differently.

use rustc_hash::FxHashSet;

use super::facts::Facts;
use super::form::Forms;
use super::symmetry::Rotation;
use crate::model::{Binary, Kind, Model, NodeId, PlateId, Term, ValueType};

pub(super) fn relabellings(forms: &Forms, facts: &Facts) -> Vec<Rotation> {
    let model = forms.model;
    if !model.node_ids().any(|node| facts.is_unknown(node) && !model.is_finite(node)) {
        return Vec::new();
    }
    let of_plate = |set: PlateId| {
        let over: Vec<NodeId> = model
            .node_ids()
            .filter(|&node| model[node].is_random() && plates(model, node).any(|plate| plate == set))
            .collect();
        let nodes: Vec<NodeId> = over.iter().copied().filter(|&node| facts.is_unknown(node)).collect();
        let [hidden, parameters] =
            [true, false].map(|is_finite| nodes.iter().any(|&node| model.is_finite(node) == is_finite));
        let is_anchored = |&node: &NodeId| facts.pinned[node.0] || model.factors_of(node).any(|id| model[id].ordered);
        if !hidden || !parameters || over.iter().any(is_anchored) {
            return None;
        }
        let active = || model.factor_ids().filter(|&id| facts.is_active(id));
        let terms = active()
            .flat_map(|id| model[id].terms().chain(&model[id].guard))
            .chain(model.scores.iter().map(|score| &score.term));
        let mut seen = FxHashSet::default();
        terms.into_iter().all(|term| treats_alike(model, term, set, &mut seen)).then_some(())?;

        let (factor, argument) = active().filter(|&id| facts.pinned[model[id].node.0]).find_map(|id| {
            Some((id, model[id].arguments.iter().find(|argument| forms.mentions(&argument.term, &nodes))?))
        })?;
        // Of a label's probabilities, that of the label that was seen.
        let spare = argument.inner.iter().filter(|index| !model[factor].own.contains(index));
        let seen = if model[factor].own.is_empty() { model.element(model[factor].node) } else { Term::number(1.0) };
        let watched = argument.term.substitute(&Vec::from_iter(spare.map(|&index| (index, seen.clone()))));
        Some(Rotation { factor, watched, factors: Vec::new(), nodes, relabelled: Some(set) })
    };
    (0..model.plates.len()).map(PlateId).filter(|&plate| model[plate].set == plate).filter_map(of_plate).collect()
}

/// Those of its axes, and that of its labels.
fn plates(model: &Model, node: NodeId) -> impl Iterator<Item = PlateId> {
    let own = if let ValueType::Label(plate) = model[node].values { Some(plate) } else { None };
    model[node].axes.iter().map(|axis| axis.plate).chain(own).map(|plate| model[plate].set)
}

/// False if the term names a label of the plate, does arithmetic on one, or reads data over them.
fn treats_alike(model: &Model, term: &Term, set: PlateId, seen: &mut FxHashSet<Term>) -> bool {
    let is_label = |term: &Term| match term.kind() {
        Kind::Index(index) => model[index.plate].set == set,
        Kind::Ref(node, _) => matches!(model[*node].values, ValueType::Label(plate) if model[plate].set == set),
        _ => false,
    };
    match term.kind() {
        _ if is_label(term) => false,
        _ if !seen.insert(term.clone()) => true,
        Kind::Ref(node, at) => {
            let fits = |(at, axis): (&Term, &crate::model::Index)| {
                if model[axis.plate].set == set { is_label(at) } else { treats_alike(model, at, set, seen) }
            };
            at.iter().zip(&model[*node].axes).all(fits)
                && match model[*node].body() {
                    Some(body) => treats_alike(model, body, set, seen),
                    None => model[*node].is_random() || plates(model, *node).all(|plate| plate != set),
                }
        }
        Kind::Binary(Binary::Eq | Binary::Ne, a, b) if is_label(a) && is_label(b) => true,
        Kind::Pick(position, items, _) if is_label(position) => {
            // Two shares of one symmetric Beta are alike too, but telling so takes more than their terms.
            items.iter().all(|item| *item == items[0]) || items.iter().all(|item| model.is_random(item))
        }
        Kind::Entry(entry) => treats_alike(model, &entry.spelt_out(model, None), set, seen),
        kind => kind.children().into_iter().all(|child| treats_alike(model, child, set, seen)),
    }
}
