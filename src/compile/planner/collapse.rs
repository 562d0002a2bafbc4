//! Which nodes are drawn with their children integrated out.

use std::collections::BTreeMap;

use super::Planner;
use crate::compile::{Block, Element, General, Linear, Sufficient, Update};
use crate::model::{FactorId, Kind, NodeId, Term};

/// The dense elimination, in multiply-adds, that a block may cost if it is factored at each point that a step tries.
const COLLAPSING_BUDGET: f64 = 1e6;

/// The most elements of a node that is collapsed.
const MOST_COLLAPSED: f64 = 4.0;

/// A smaller block is no burden to NUTS.
const FEWEST_EFFECTS: f64 = 10.0;
/// Up to this size NUTS learns every correlation, so it moves several coefficients better than slices do.
const MOST_FOR_DENSE_METRIC: f64 = crate::numeric::nuts::DENSE as f64;

/// A node that might be collapsed, or one element of it.
pub(super) struct Candidate {
    pub node: NodeId,
    pub element: Option<Element>,
    /// The factors that read it, apart from the node's own.
    children: Vec<FactorId>,
}

impl Planner<'_> {
    /// The node, and then any elements that stand for scalars.
    pub(super) fn candidates(&self, node: NodeId) -> Vec<Candidate> {
        let whole = Candidate { node, element: None, children: self.children(node).collect() };
        let elements = self.elements(&whole).unwrap_or_default();
        std::iter::once(whole).chain(elements).collect()
    }

    /// None unless each child reads one element of a vector, by its label.
    fn elements(&self, whole: &Candidate) -> Option<Vec<Candidate>> {
        let (model, node, mut found) = (self.model, whole.node, BTreeMap::new());
        if model[node].axes.len() != 1 || self.facts.pinned[node.0] {
            return None;
        }
        for &id in &whole.children {
            let at = self.forms.sole_positions(model[id].terms(), node, &[]).pop()??;
            let Kind::Label(plate, label) = at.kind() else { return None };
            let place = model.label_position(*plate, label)?;
            let element = Some(Element { node, place, term: Term::reference(node, vec![at.clone()]) });
            found.entry(place).or_insert(Candidate { node, element, children: Vec::new() }).children.push(id);
        }
        Some(found.into_values().collect())
    }

    /// The density of some candidates, with the nodes of an update integrated out.
    pub(super) fn collapsed(&self, chosen: &[&Candidate], update: &Update) -> General {
        let (mut nodes, integrated) = (Vec::from_iter(chosen.iter().map(|own| own.node)), update.nodes());
        nodes.dedup();
        let mut general = self.general(&[&nodes[..], &integrated].concat());
        let inside = self.factors(&integrated);
        general.factors.retain(|id| {
            inside.binary_search(id).is_ok()
                || chosen.iter().any(|own| own.node == self.model[*id].node || own.children.contains(id))
        });
        let elements = chosen.iter().filter_map(|own| own.element.clone()).collect();
        General { nodes, elements, integrated, ..general }
    }

    /// Those of the `candidates` that mix badly given the block, and can be drawn with it integrated out.
    pub(super) fn collapsible<'c>(&self, block: &Block, cost: f64, candidates: &'c [Candidate]) -> Vec<&'c Candidate> {
        let in_block = |id: &FactorId| {
            let place = block.factors.binary_search_by_key(id, |linear| linear.gaussian.factor);
            place.ok().map(|place| &block.factors[place])
        };
        let own = |candidate: &'c Candidate| candidate.children.iter().filter_map(in_block);
        let in_noise = |linear: &Linear, node| self.forms.mentions(linear.gaussian.noise.term(), &[node]);
        let in_design = |linear: &Linear, node| {
            linear.residual.atoms.iter().flat_map(|atom| atom.terms()).any(|term| self.forms.mentions(term, &[node]))
        };
        let is_prior = |linear: &Linear| {
            linear.is_prior(self.model, block) && !self.facts.pinned[self.model[linear.gaussian.factor].node.0]
        };
        // With nearly an unknown for each observation, the noise of the observations is as entangled as a prior's.
        let size = self.size(&block.nodes);
        let is_saturated = |candidate: &'c Candidate| {
            let noisy = own(candidate).filter(|linear| !is_prior(linear) && in_noise(linear, candidate.node));
            let rows: f64 = noisy.map(|linear| self.facts.count(&linear.gaussian.scope())).sum();
            rows > 0.0 && 4.0 * size >= rows
        };
        let sufficient = |linear: &Linear| Sufficient::of(self.forms, self.facts, linear);
        // A scale that multiplies a standardised effect stands for the sd of that effect's prior.
        let multiplies = |linear: &Linear, node| {
            let has_it = |(member, multiplier): &(NodeId, Term)| {
                block.has(*member) && !self.model[*member].axes.is_empty() && self.forms.mentions(multiplier, &[node])
            };
            sufficient(linear).is_some_and(|sufficient| sufficient.multipliers.iter().any(has_it))
        };
        // A few coefficients with priors of another family trade off against the effects, as Gaussian ones would.
        let shifts = |linear: &Linear, node| {
            let is_plain = |(member, multiplier): &(NodeId, Term)| *member == node && multiplier.is(1.0);
            sufficient(linear).is_some_and(|sufficient| sufficient.multipliers.iter().any(is_plain))
        };
        let is_location = |&candidate: &&'c Candidate| {
            let is_whole = candidate.element.is_none() && own(candidate).next().is_some();
            is_whole && own(candidate).all(|linear| shifts(linear, candidate.node))
        };
        let has_effects = size >= FEWEST_EFFECTS && !self.is_dense(block);
        let mut locations =
            Vec::from_iter(candidates.iter().filter(|own| has_effects && is_location(own)).map(|own| own.node));
        if self.size(&locations) > if size > MOST_FOR_DENSE_METRIC { MOST_COLLAPSED } else { 1.0 } {
            locations.clear();
        }
        let is_entangled = |&candidate: &&'c Candidate| {
            let node = candidate.node;
            let binds = |linear: &Linear| match is_prior(linear) {
                true => in_noise(linear, node) || in_design(linear, node),
                false => multiplies(linear, node),
            };
            let stays_inside = candidate.children.iter().all(|id| in_block(id).is_some());
            stays_inside
                && self.can_collapse(candidate)
                && (own(candidate).any(binds) || is_saturated(candidate) || locations.contains(&node))
        };
        let mut chosen = Vec::from_iter(candidates.iter().filter(is_entangled));
        chosen.dedup_by(|next, kept| next.node == kept.node && kept.element.is_none());
        let nodes = Vec::from_iter(chosen.iter().map(|own| own.node));

        // A mean that moves with other unknowns would have to be summed over the data again at every point.
        let is_settled = block.factors.iter().all(|linear| {
            let is_held = |node: &NodeId| !self.facts.is_unknown(*node) || block.has(*node) || nodes.contains(node);
            self.forms.random_in([&linear.gaussian.mean]).iter().all(is_held) || sufficient(linear).is_some()
        });
        // A node that is more than a scale, such as a length scale, hardly moves at all otherwise.
        let is_more = |node: &NodeId| !self.is_only_a_scale(*node) && !locations.contains(node);
        let pays = cost <= COLLAPSING_BUDGET || nodes.iter().any(is_more);
        // A location leaves the matrix alone, so it always pays.
        chosen.into_iter().filter(|own| is_settled && (pays || locations.contains(&own.node))).collect()
    }

    /// The parents of a conjugate array, if one of them has no update of its own and all can be drawn with the array
    /// integrated out.
    pub(super) fn hyperparameters<'c>(
        &self,
        update: &Update,
        candidates: &'c [Candidate],
        refused: &[NodeId],
    ) -> Vec<&'c Candidate> {
        let Update::Conjugate(conjugate) = update else { return Vec::new() };
        let mut parents = self.forms.random_in(conjugate.priors.iter().flat_map(|(_, parameters)| parameters));
        parents.retain(|&node| self.facts.is_unknown(node));
        let is_array = self.model[conjugate.node].axes.len() > conjugate.prior.family().rank();
        let whole =
            |&node: &NodeId| candidates.iter().find(|own| own.node == node).filter(|own| self.can_collapse(own));
        if is_array && parents.iter().any(|node| refused.contains(node)) {
            parents.iter().map(whole).collect::<Option<_>>().unwrap_or_default()
        } else {
            Vec::new()
        }
    }

    fn can_collapse(&self, &Candidate { node, ref element, .. }: &Candidate) -> bool {
        let is_scalar = |id: FactorId| self.model[id].family.rank() == 0 && !self.model[id].ordered;
        let is_small = element.is_some() || self.size(&[node]) <= MOST_COLLAPSED;
        self.model.factors_of(node).all(is_scalar) && is_small && !self.is_scored(node)
    }
}
