//! The steps for nodes that take few values, and for the parameters that are found with those summed out.

use super::Planner;
use crate::compile::{Cost, Discrete, General, Separation, Update};
use crate::fault::Fault;
use crate::model::{Extent, Field, NodeId, ValueType};

/// The most settings of discrete nodes for each of which a Gaussian block is solved.
const MOST_SETTINGS: f64 = 1024.0;

impl Planner<'_> {
    /// The unknown nodes that a field has, and those that its terms read.
    pub(super) fn unknowns_of(&self, field: &Field) -> Vec<NodeId> {
        let mut nodes = self.forms.random_in(field.scores.iter().map(|&place| &self.model.scores[place].term));
        nodes.extend(&field.nodes);
        nodes.retain(|&node| self.facts.is_unknown(node));
        nodes
    }

    /// The sum over the nodes of a part that take few values, with the terms of any field in that part.
    pub(super) fn sum(&self, part: &[NodeId]) -> Discrete {
        let model = self.model;
        let nodes: Vec<NodeId> = part.iter().copied().filter(|&node| model.is_finite(node)).collect();
        let is_reached = |field: &&Field| self.unknowns_of(field).iter().any(|node| part.contains(node));
        let reached: Vec<&Field> = model.fields.iter().filter(is_reached).collect();
        let is_in = |&place: &usize| match model.field_of(place) {
            Some(field) => reached.iter().any(|&other| std::ptr::eq(field, other)),
            None => self.forms.mentions(&model.scores[place].term, &nodes),
        };
        let (factors, scores) = (self.factors(&nodes), (0..model.scores.len()).filter(is_in).collect());
        Discrete { is_joint: self.cost(&nodes) <= Cost::Heavy, nodes, factors, scores, ..Discrete::default() }
    }

    pub(super) fn cost(&self, nodes: &[NodeId]) -> Cost {
        nodes.iter().map(|node| self.facts.costs[node.0]).max().unwrap_or(Cost::Slight)
    }

    /// The density of some continuous nodes with a sum taken inside it.
    pub(super) fn marginal(&self, nodes: &[NodeId], sum: &Discrete) -> General {
        let mut general = self.general(nodes);
        general.factors.retain(|id| !sum.factors.contains(id));
        general.scores.retain(|place| !sum.scores.contains(place));
        General {
            summed: Some(Discrete { is_joint: true, ..sum.clone() }),
            separation: Separation::default(),
            ..general
        }
    }

    /// Whether a node is in one of the terms of a sum.
    pub(super) fn is_inside(&self, node: NodeId, sum: &Discrete) -> bool {
        self.touching[node.0].iter().any(|id| sum.factors.contains(id))
            || sum.scores.iter().any(|&place| self.forms.mentions(&self.model.scores[place].term, &[node]))
    }

    /// Nodes that are jointly Gaussian once a few discrete ones are fixed.
    pub(super) fn switched(&self, nodes: &[NodeId]) -> Option<Update> {
        let (model, sum) = (self.model, self.sum(nodes));
        let gaussian: Vec<NodeId> = nodes.iter().copied().filter(|&node| self.is_gaussian(node)).collect();
        let size = |plate: crate::model::PlateId| match (&self.facts.sizes, &model[model[plate].set].extent) {
            (Some(sizes), _) => sizes[plate.0] as f64,
            (None, Extent::Count(count)) => *count as f64,
            (None, Extent::Labels(labels)) => labels.len() as f64,
            _ => f64::INFINITY,
        };
        let settings = |&node: &NodeId| {
            let states = if let ValueType::Label(plate) = model[node].values {
                size(plate)
            } else {
                model.counts(node).unwrap_or(1) as f64
            };
            states.powf(model[node].axes.iter().map(|axis| size(axis.plate)).product())
        };
        let is_mixed = !sum.nodes.is_empty() && !gaussian.is_empty() && sum.nodes.len() + gaussian.len() == nodes.len();
        let is_few =
            is_mixed && sum.scores.is_empty() && sum.nodes.iter().map(settings).product::<f64>() <= MOST_SETTINGS;
        Some(Update::Switched(
            Discrete { factors: self.factors(nodes), ..sum },
            is_few.then(|| self.block(gaussian).ok())??,
        ))
    }

    /// A field's normaliser would change with each value of a discrete parent.
    pub(super) fn check_fields(&self) -> Result<(), Fault> {
        for field in &self.model.fields {
            let is_parent = |node: &NodeId| self.model.is_discrete(*node) && !field.nodes.contains(node);
            if let Some(parent) = self.unknowns_of(field).into_iter().find(is_parent) {
                let fault = Fault::new(format!(
                    "a field depends on `{}`, which is discrete and unknown",
                    self.model[parent].name
                ));
                return Err(fault.at(field.span, "this field").help("give it a value, or declare it inside the field"));
            }
        }
        Ok(())
    }
}
