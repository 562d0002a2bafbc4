//! The steps in closed form, solved, and the questions that they answer by formula.
//!
//! A question becomes a linear `Combination` of the solved unknowns, plus perhaps the noise of the element asked about.
//! If it needs unknowns that no observation depends on, the model is planned and solved again with those included.

mod answer;
mod combination;
mod compound;
mod moments;
mod question;
mod sums;
mod switches;

use std::sync::Arc;

pub use answer::Answer;
pub use sums::Summed;
use switches::Switches;

use super::conjugate::Tally;
use super::discrete::Network;
use super::gaussian::{Columns, Inverse, Purpose, Store, System};
use super::site::Site;
use crate::compile::{Block, Conjugate, Discrete, Goal, Method, Plan, Update};
use crate::distribution::Family;
use crate::eval::Values;
use crate::fault::Result;
use crate::model::NodeId;
use crate::numeric::random::Rng;

pub struct Solution {
    pub parts: Vec<Part>,
    /// Each Gaussian at its mean, and each scale at its pivot.
    pub values: Values,
    is_whole: bool,
    /// By node: it is barren, and has no closed form to add to this one.
    is_drawn: Vec<bool>,
    goal: Goal,
    /// The discrete nodes that are independent of all others, and the terms that they or a block's switches are in.
    sum: Option<Discrete>,
    summed: Vec<Discrete>,
    /// `log_summed` still lacks the total of `sum`.
    lacks_total: bool,
    /// Of those terms, unless a field is too wide.
    log_summed: Option<f64>,
    log_partition: Option<f64>,
    store: Store,
    /// The unknowns of all the parts in turn, and their `values`.
    columns: Arc<Columns>,
    centre: Vec<f64>,
    /// By part: its first column, and what it has worked out of its covariance.
    firsts: Vec<usize>,
    inverses: Vec<Inverse>,
}

/// Unknowns that are independent of all others: a Gaussian block, a conjugate node, a block and the node that scales it
/// or those that switch it, or discrete nodes.
#[derive(Clone, Default)]
pub struct Part {
    system: Option<System>,
    tally: Option<Tally>,
    switches: Option<Switches>,
    network: Option<Network>,
}

impl Solution {
    pub fn new(site: &Site, plan: &Plan) -> Result<Self> {
        let mut solution = Self::begin(site, plan)?;
        solution.finish(site).map(|()| solution)
    }

    /// Leaves the sum over the discrete nodes for `finish`, since `sum_out` may do a wider one in its place.
    pub fn begin(site: &Site, plan: &Plan) -> Result<Self> {
        let (mut values, mut store) = (site.scanned()?, Store::default());
        let (mut parts, mut nodes, mut firsts, mut len) = (Vec::new(), Vec::new(), Vec::new(), 0);
        let mut add = |part: Part, own: &[NodeId]| {
            parts.push(part);
            firsts.push(len);
            nodes.extend_from_slice(own);
            len += own.iter().map(|&node| site.scope.unknown.count(node)).sum::<usize>();
        };
        let steps = || plan.steps.iter().filter(|step| step.method == Method::ClosedForm);
        // Nodes on different branches of an argument are solved apart, but the argument is checked whole.
        for step in steps() {
            if let Update::Conjugate(conjugate) = &step.update {
                Tally::new(site, conjugate, &store)?.reset(&mut values);
            }
        }
        for step in steps() {
            let (block, conjugate) = match &step.update {
                Update::Gaussian(block) => (Some(block), None),
                Update::Conjugate(conjugate) => (None, Some(conjugate)),
                Update::Scaled(block, conjugate) => (Some(block), Some(conjugate)),
                _ => continue,
            };
            add(Part::solve(site, block, conjugate, &mut values, &mut store)?, &step.update.nodes());
        }
        let (mut summed, mut log_summed) = (Vec::new(), Some(0.0));
        for step in &plan.steps {
            let Update::Switched(sum, block) = &step.update else { continue };
            let mut system = System::new(site, block, Purpose::Answers, &mut Store::default())?;
            let switches = Switches::new(site, sum, &mut system, &mut values)?;
            (summed, log_summed) = (vec![sum.clone()], Some(switches.log_total));
            add(Part { system: Some(system), switches: Some(switches), ..Part::default() }, &block.nodes);
        }
        let sum = plan.sums.last().filter(|sum| plan.goal == Goal::Posterior && plan.is_alone(sum)).cloned();
        if let Some(sum) = &sum {
            summed.push(sum.clone());
            add(Part::default(), &[]);
        }
        let (columns, mut centre) = (Arc::new(Columns::new(site, &nodes)), Vec::new());
        columns.gather(&values, &mut centre);
        let inverses = parts.iter().map(|_| Inverse::default()).collect();
        let mut is_drawn = vec![false; site.model.nodes.len()];
        let forward = plan.steps.iter().filter(|step| step.method == Method::Forward);
        forward.flat_map(|step| step.update.nodes()).for_each(|node| is_drawn[node.0] = true);
        Ok(Self {
            parts,
            is_drawn,
            values,
            is_whole: plan.is_exact(),
            goal: plan.goal,
            lacks_total: sum.is_some(),
            sum,
            summed,
            log_summed,
            log_partition: None,
            store,
            columns,
            centre,
            firsts,
            inverses,
        })
    }

    pub fn finish(&mut self, site: &Site) -> Result<()> {
        // The last part is to be the network of `sum`.
        let (Some(sum), Some(part @ Part { network: None, .. })) = (&self.sum, self.parts.last_mut()) else {
            return Ok(());
        };
        let (network, total) = Network::solved(site, sum, &self.values)?;
        let [own, log_partition] = part.network.insert(network).normalised(total);
        self.log_partition = log_partition;
        self.take_total(own);
        Ok(())
    }

    /// As much of `finish` as anything but a draw needs.
    pub fn total(&mut self, site: &Site) -> Result<()> {
        if self.lacks_total { self.finish(site) } else { Ok(()) }
    }

    fn take_total(&mut self, own: Option<f64>) {
        if std::mem::take(&mut self.lacks_total) {
            self.log_summed = self.log_summed.zip(own).map(|(switched, own)| switched + own);
        }
    }

    /// The joint density over the posterior density, which is the same at any point. An improper prior leaves it undefined.
    pub fn log_evidence(&mut self, site: &Site) -> Result<Option<f64>> {
        let model = site.model;
        if model.factor_ids().any(|id| {
            model[id].family == Family::Flat
                && !model.is_finite(model[id].node)
                && site.scope.unknown.any(model[id].node)
        }) {
            return Ok(None);
        }
        let mut total =
            site.log_density(&self.values, &self.store, &self.summed, |_| true)? + self.log_summed.unwrap_or(f64::NAN);
        for Part { system, tally, .. } in self.parts.iter_mut().filter(|part| part.switches.is_none()) {
            total -= system.as_ref().map_or(0.0, System::log_peak);
            total -= tally.as_mut().map_or(0.0, |tally| tally.log_density(&self.values));
        }
        Ok(Some(total + 0.0).filter(|total| total.is_finite()))
    }

    /// Of the model's field, if it has one and its terms are known.
    pub fn log_partition(&self, site: &Site) -> Option<f64> {
        self.log_partition.filter(|_| site.model.fields.len() == 1)
    }

    /// Whether a node is solved as probabilities, so that `values` has their mean.
    pub fn has_probabilities(&self, node: NodeId) -> Option<crate::compile::Prior> {
        let prior = self.parts.iter().filter_map(|part| part.tally.as_ref()).find(|tally| tally.node == node)?.prior();
        matches!(prior, crate::compile::Prior::Beta | crate::compile::Prior::Dirichlet).then_some(prior)
    }
}

impl Part {
    fn solve(
        site: &Site,
        block: Option<&Block>,
        conjugate: Option<&Conjugate>,
        values: &mut Values,
        store: &mut Store,
    ) -> Result<Self> {
        let mut system = block.map(|block| System::new(site, block, Purpose::Answers, store)).transpose()?;
        let mut tally = conjugate.map(|conjugate| Tally::new(site, conjugate, store)).transpose()?;
        if let Some(tally) = &mut tally {
            tally.reset(values);
            site.check_arguments(values, &[tally.node])?;
            // The block's mean is the same at any scale, and the residuals there are what the scale has to explain.
            system.iter_mut().try_for_each(|system| system.advance(site, values, None))?;
            tally.gather(site, values)?;
            system.iter().for_each(|system| tally.integrate_out(system.columns().len()));
            tally.pivot(site, values)?;
        }
        system.iter_mut().try_for_each(|system| system.advance(site, values, None))?;
        Ok(Self { system, tally, ..Self::default() })
    }

    /// An independent draw from the posterior.
    pub fn draw(&mut self, site: &Site, values: &mut Values, rng: &mut Rng) -> Result<()> {
        self.network.iter_mut().for_each(|network| network.choose(values, Some(rng)));
        self.switches.iter().for_each(|switches| switches.draw(values, rng));
        self.tally.iter_mut().try_for_each(|tally| tally.draw(site, values, rng))?;
        self.system.iter_mut().try_for_each(|system| system.advance(site, values, Some(rng)))
    }
}
