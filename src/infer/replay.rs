//! Stored draws in the place of a chain.

use super::centring::Conversion;
use super::forward::{Forward, Pick};
use super::site::Site;
use crate::compile::Plan;
use crate::eval::Values;
use crate::fault::Result;
use crate::model::{Model, NodeId};
use crate::posterior::{Draws, Labelled};

#[derive(Clone)]
pub struct Replay<'a> {
    /// Each unknown element, with its place among those that are stored.
    nodes: Vec<(NodeId, &'a Labelled, Vec<[usize; 2]>)>,
    centring: Conversion,
    lets: Forward,
}

impl<'a> Replay<'a> {
    /// None unless the draws have every unknown.
    pub fn new(site: &Site, plan: &Plan, draws: &'a Draws) -> Option<Self> {
        let (model, unknown) = (site.model, &site.scope.unknown);
        let find = |node: NodeId| {
            let stored = draws.node(&model[node].name)?;
            let is_alike = stored
                .axes
                .iter()
                .map(|axis| &axis.1)
                .eq(model[node].axes.iter().map(|axis| site.instance.values.axis(axis.plate)));
            let places = unknown.elements(node).map(|element| Some([element, stored.place(element)?]));
            Some((node, stored, is_alike.then(|| places.collect::<Option<_>>())??))
        };
        let nodes = state(site, plan).into_iter().map(find).collect::<Option<_>>()?;
        let lets = Forward::new(site.instance, &unknown.only(|node| !model[node].is_random()));
        Some(Self { nodes, centring: Conversion::to_held(site, plan), lets })
    }

    /// Counts the draws of all the chains in turn.
    pub fn load(&mut self, model: &Model, draw: usize, values: &mut Values) -> Result<()> {
        for (node, stored, places) in &self.nodes {
            let (from, to) = (&stored.values[draw * stored.width()..], values.get_mut(*node));
            places.iter().for_each(|&[element, place]| to[element] = from[place]);
        }
        self.centring.apply(values);
        self.lets.run(model, values, &mut Pick::Mode)
    }
}

/// The nodes whose unknown elements make up one draw, or an estimate.
pub fn state(site: &Site, plan: &Plan) -> Vec<NodeId> {
    let model = site.model;
    let is_summed = |node: NodeId| plan.goal.is_estimate() && model.is_finite(node);
    model
        .node_ids()
        .filter(|&node| model[node].is_random() && site.scope.unknown.any(node) && !is_summed(node))
        .collect()
}
