//! Plate notation: a node for each declared array, inside a box for each plate that it repeats over.

use super::{Diagram, Edge, Label, Plate, Shape};
use crate::model::{Extent, Index, Kind, Model, NodeId, Role, Score, Term};

impl Diagram {
    pub fn of_plates(model: &Model) -> Self {
        let is_fixed = |node: NodeId| matches!(model[node].role, Role::Const { .. } | Role::Data);
        let is_table = |node: NodeId| matches!(model[node].role, Role::Table(_));
        let arrows = model.node_ids().filter(|&node| !is_fixed(node));
        let arrows = arrows.flat_map(|child| model.parents(child).map(move |parent| (parent, child, true)));
        let links = model.links.iter().map(|&(a, b)| (a, b, false));
        let mut pairs: Vec<_> = arrows.chain(links).filter(|pair| !is_table(pair.0)).collect();
        pairs.sort();
        (0..model.scores.len()).for_each(|place| pairs.extend(of_score(model, place)));

        let (mut diagram, mut places) = (Self::default(), vec![None; model.nodes.len()]);
        let is_used = |node: NodeId| pairs.iter().any(|pair| pair.0 == node);
        for id in model.node_ids().filter(|&id| !is_table(id) && (!is_fixed(id) || is_used(id))) {
            let shape = match model[id].role {
                Role::Let(_) => Shape::Deterministic,
                Role::Random { .. } | Role::Bare => Shape::Random,
                _ => Shape::Dot,
            };
            let is_given = model.givens.iter().any(|given| given.node == id && given.element.is_empty());
            let indices: Vec<&str> = repeats(model, id).iter().map(|axis| model[axis.plate].name.as_str()).collect();
            let label = Label::of(&model[id].name, &indices.join(","));
            places[id.0] = Some(diagram.add(label, shape, model[id].is_observed() || is_given));
        }
        for (a, b, is_directed) in pairs {
            if let (Some(a), Some(b)) = (places[a.0], places[b.0]) {
                diagram.join(if is_directed { Edge::arrow(a, b) } else { Edge::link(a, b) });
            }
        }
        for (place, plate) in model.plates.iter().enumerate() {
            let inside = model.node_ids().filter(|&id| repeats(model, id).iter().any(|axis| axis.plate.0 == place));
            let members: Vec<usize> = inside.filter_map(|id| places[id.0]).collect();
            let size = if let Extent::Count(count) = model[plate.set].extent { Some(count) } else { None };
            diagram.plates.extend((!members.is_empty()).then_some(Plate {
                label: Label::of(&plate.name, ""),
                size,
                members,
            }));
        }
        // Of two plates with the same members, the one that was declared first is the outer.
        diagram.plates.reverse();
        diagram.plates.sort_by_key(|plate| plate.members.len());
        diagram
    }
}

/// The axes of a node, less those that one draw covers.
fn repeats(model: &Model, node: NodeId) -> &[Index] {
    let rank = model.factors_of(node).map(|id| model[id].indices.len()).min();
    &model[node].axes[..rank.unwrap_or(model[node].axes.len())]
}

/// A term ties together the nodes of its field, which depend on whatever else it reads. With no field it ties them all.
fn of_score(model: &Model, place: usize) -> Vec<(NodeId, NodeId, bool)> {
    let Score { term, .. } = &model.scores[place];
    let is_member = |node: NodeId| match model.field_of(place) {
        Some(field) => field.nodes.contains(&node),
        None => model.is_random(&model.element(node)),
    };
    let (mut references, mut pending): (Vec<(NodeId, Term)>, _) = (Vec::new(), vec![term.clone()]);
    while let Some(term) = pending.pop() {
        pending.extend(term.kind().children().into_iter().cloned());
        let Kind::Ref(node, _) = *term.kind() else { continue };
        let hides_member = !is_member(node) && model.ancestors([node], |_| true).into_iter().any(is_member);
        match model.unfold(&term).filter(|_| hides_member) {
            Some(body) => pending.push(body),
            None if references.iter().any(|known| known.1 == term) => {}
            None => references.push((node, term)),
        }
    }
    let (members, others): (Vec<NodeId>, Vec<NodeId>) =
        references.iter().map(|pair| pair.0).partition(|&node| is_member(node));
    let ties = members.iter().enumerate().flat_map(|(place, &a)| members[..place].iter().map(move |&b| (a, b, false)));
    let arrows = others.iter().flat_map(|&parent| members.iter().map(move |&child| (parent, child, true)));
    ties.chain(arrows).collect()
}
