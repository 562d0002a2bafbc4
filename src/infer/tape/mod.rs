//! The log density in some nodes, and its gradient in reverse mode.
//!
//! Forwards, recursive `let`s are scanned, shared parts of terms are computed as arrays of their own (`Cut`), and each
//! `Input` fills an operand of a density. Backwards, a density's slopes go through each input's Jacobian into the
//! adjoints of the arrays that it reads, and so on to the nodes.

mod cut;
mod field;
mod finite;
mod input;
mod link;
mod logistic;
mod scan;
mod summand;

use std::sync::Arc;

pub use cut::pull_back_cholesky;
pub use finite::is_finite_somewhere;
pub use input::{Input, Workshop};

use super::discrete::{Layout, Network};
use super::gaussian::Columns;
use super::site::Site;
use crate::compile::{Discrete, Forms};
use crate::eval::Values;
use crate::fault::Result;
use crate::model::{FactorId, Model, NodeId};
use crate::numeric::series::Series;
use cut::{Cut, Cutter};
use scan::Scan;
pub use summand::Draft;
use summand::Summand;

#[derive(Clone)]
pub struct Tape {
    /// The unknown elements of the nodes, and then the elements of the arrays between them and the densities.
    pub columns: Arc<Columns>,
    /// By column. The caller writes those of the nodes, here and in the values.
    pub x: Vec<f64>,
    pub adjoint: Vec<f64>,
    nodes: Vec<NodeId>,
    /// The `ordered` nodes, with the length of their last axis.
    ordered: Vec<(NodeId, usize)>,
    scan: Scan,
    cuts: Vec<Cut>,
    summands: Vec<Summand>,
    network: Option<Box<Network>>,
}

impl Tape {
    /// The sum of these factors and scores, up to terms that do not involve the nodes.
    pub fn new(
        site: &Site,
        nodes: &[NodeId],
        factors: &[FactorId],
        scores: &[usize],
        summed: Option<&Discrete>,
        with_gradient: bool,
    ) -> Result<Self> {
        let (model, instance) = (site.model, site.instance);
        let follows = |&node: &NodeId| {
            !model[node].is_random()
                && site.scope.unknown.any(node)
                && instance.forms.mentions(&model.element(node), nodes)
        };
        let scanned: Vec<NodeId> = model.node_ids().filter(follows).collect();
        let mut drafts: Vec<Draft> = factors.iter().flat_map(|&id| Draft::linked(site, id)).collect();
        drafts.extend(scores.iter().map(|&place| Draft::of_score(site, place).or_logistic(site)));
        let independent = summed.and_then(|sum| field::independent(site, sum));
        let layout = summed.filter(|_| independent.is_none()).map(|sum| Layout::narrow(site, sum)).transpose()?;
        drafts.extend(independent);
        let (annexed, mut values) = layout.as_ref().map_or_else(
            || (Model { lookup: None, ..model.clone() }, instance.values.clone()),
            |layout| layout.annex(site),
        );
        let mut sheets: Vec<Draft> =
            layout.iter().flat_map(|layout| &layout.sheets).map(|sheet| sheet.draft.clone()).collect();
        let sized = values.clone();
        let mut cutter = Cutter::new(site, nodes, annexed, &sized);
        drafts.iter_mut().chain(&mut sheets).for_each(|draft| draft.cut(&mut cutter, &sized));
        let (derived, cuts) = cutter.finish();

        let size = |node: NodeId| sized.count(&derived[node].axes);
        cuts.iter().for_each(|cut| values.put(cut.node, &vec![0.0; size(cut.node)]));
        let stored = nodes.iter().chain(&scanned).map(|&node| (node, size(node), site.scope.unknown.listed(node)));
        let temporary = cuts.iter().map(|cut| (cut.node, size(cut.node), Series::stepping(0, 1, size(cut.node))));
        let (columns, forms) = (Arc::new(Columns::of_elements(stored.chain(temporary))), Forms::new(&derived));
        let workshop = Workshop::new(site, &forms, &values, columns.nodes(), &columns, with_gradient);

        let is_ordered = |node: &&NodeId| model.factors_of(**node).any(|id| model[id].ordered);
        let last_axis = |&node: &NodeId| Some((node, instance.values.size(*model[node].axes.last()?)));
        Ok(Self {
            x: vec![0.0; columns.len()],
            adjoint: vec![0.0; columns.len()],
            nodes: nodes.to_vec(),
            ordered: nodes.iter().filter(is_ordered).filter_map(last_axis).collect(),
            scan: Scan::new(site, &workshop, &scanned)?,
            cuts: cuts.iter().map(|draft| Cut::new(&workshop, draft)).collect::<Result<_>>()?,
            summands: drafts.iter().map(|draft| Summand::new(&workshop, draft)).collect::<Result<_>>()?,
            network: layout
                .map(|layout| Network::new(site, &workshop, layout, sheets.iter()).map(Box::new))
                .transpose()?,
            columns,
        })
    }

    /// Takes in whatever other steps have changed.
    pub fn enter(&mut self, values: &mut Values) {
        self.nodes.iter().for_each(|&node| self.columns.gather_node(node, values, &mut self.x));
        self.cuts.iter_mut().for_each(|cut| cut.enter(values));
        self.summands.iter_mut().for_each(|summand| summand.enter(values));
        self.network.iter_mut().for_each(|network| network.enter(values));
    }

    /// Brings the recursive `let`s up to date with the nodes.
    pub fn settle(&mut self, model: &Model, values: &mut Values) {
        self.scan.forward(model, &self.columns, values, &mut self.x);
    }

    /// −∞ outside the support. With a gradient, it leaves that in `adjoint`.
    pub fn total(&mut self, model: &Model, values: &mut Values, with_gradient: bool) -> f64 {
        let is_sorted = |&(node, len): &(NodeId, usize)| {
            values.get(node).chunks(len).all(|vector| !vector.windows(2).any(|pair| pair[0] > pair[1]))
        };
        if !self.ordered.iter().all(is_sorted) {
            return f64::NEG_INFINITY;
        }
        self.forward(model, values);
        let total: f64 = self.summands.iter_mut().map(|summand| summand.total(values, &self.x, with_gradient)).sum();
        let total = total + self.network.as_mut().map_or(0.0, |network| network.total(values, &self.x, with_gradient));
        if !total.is_finite() {
            return f64::NEG_INFINITY;
        }
        if with_gradient {
            self.adjoint.fill(0.0);
            self.summands.iter_mut().for_each(|summand| summand.backward(values, &mut self.adjoint));
            self.network.iter_mut().for_each(|network| network.backward(values, &mut self.adjoint));
            self.cuts.iter_mut().rev().for_each(|cut| cut.backward(values, &self.x, &mut self.adjoint));
            self.scan.backward(values, &mut self.adjoint);
        }
        total
    }

    /// Visits the log density on each row of each summand in turn.
    pub fn each(&mut self, model: &Model, values: &mut Values, mut visit: impl FnMut(usize, &[f64])) {
        self.forward(model, values);
        self.summands.iter_mut().enumerate().for_each(|(place, summand)| visit(place, summand.each(values, &self.x)));
    }

    /// For each summand: its place among the factors and then the scores, and its rows.
    pub fn summands(site: &Site, factors: &[FactorId], scores: &[usize]) -> Vec<(usize, crate::eval::Domain)> {
        let of_factors = factors.iter().map(|&id| Draft::of_factor(site, id));
        let drafts = of_factors.chain(scores.iter().map(|&place| vec![Draft::of_score(site, place)])).enumerate();
        drafts.flat_map(|(place, drafts)| drafts.into_iter().map(move |draft| (place, draft.domain))).collect()
    }

    fn forward(&mut self, model: &Model, values: &mut Values) {
        self.settle(model, values);
        self.cuts.iter_mut().for_each(|cut| cut.forward(values, &mut self.x));
    }
}
