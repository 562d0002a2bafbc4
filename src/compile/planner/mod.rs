//! The planner. It sets barren nodes aside, splits what is left into independent parts, and tries for each a closed
//! form and then a sweep.

mod blocks;
mod collapse;
mod groups;
mod shifts;
mod sums;
mod sweep;

use petgraph::unionfind::UnionFind;
use rustc_hash::FxHashSet;

use super::block::{Block, Linear};
use super::conjugacy::{Conjugate, Prior};
use super::facts::{Cost, Facts};
use super::form::Forms;
use super::plan::{Discrete, Goal, Method, Plan, Step, Update};
use super::refusal::{Refusal, with_article};
use super::{relabelling, symmetry};
use crate::distribution::Family;
use crate::fault::Fault;
use crate::model::{FactorId, Model, NodeId, Role};

pub fn plan(model: &Model, mut facts: Facts, goal: Goal) -> Result<Plan, Vec<Fault>> {
    check_distributions(model)?;
    let forms = Forms::new(model);
    if goal == Goal::Mle {
        for (factor, active) in model.factors.iter().zip(&mut facts.active) {
            let is_root_prior = !model[factor.node].is_observed()
                && !model.is_discrete(factor.node)
                && forms.random_in(factor.terms()).is_empty();
            *active &= !is_root_prior || !facts.unknown[factor.node.0];
        }
    }
    let planner = Planner::new(&forms, &facts);
    planner.check_fields()?;
    let (steps, rotations, refusals, sums, mixtures, centring) = Default::default();
    let mut plan = Plan { goal, steps, facts: facts.clone(), rotations, refusals, sums, mixtures, centring };
    let (mut jointly_gaussian, mut discrete, mut rest) = (Vec::new(), Vec::new(), Vec::new());
    for part in planner.independent_parts() {
        match planner.closed_form(&part, goal) {
            Some(Update::Gaussian(_)) => jointly_gaussian.extend(part),
            Some(Update::Discrete(_)) => discrete.extend(part),
            Some(update) => plan.steps.push(Step { method: Method::ClosedForm, update }),
            None => rest.push(part),
        }
    }
    // Other discrete nodes join the switches if they are few, so that a node below both is a mixture too.
    let switched = |nodes: Vec<NodeId>| {
        (goal == Goal::Posterior && !rest.is_empty() && model.fields.is_empty()).then(|| planner.switched(&nodes))?
    };
    let all = switched([rest.concat(), discrete.clone()].concat()).inspect(|_| discrete.clear());
    match all.or_else(|| switched(rest.concat())) {
        Some(update) => plan.steps.push(Step { method: Method::JunctionTree, update }),
        None => rest.iter().try_for_each(|part| planner.sweep(part, &mut plan))?,
    }
    // Independent Gaussian parts are solved as one, so that a sum across them is exact too.
    jointly_gaussian.sort();
    if let Some(update @ Update::Gaussian(_)) = planner.closed_form(&jointly_gaussian, goal) {
        plan.steps.insert(0, Step { method: Method::ClosedForm, update });
    }
    discrete.sort();
    let mut sum = planner.sum(&discrete);
    sum.scores.extend(
        model.fields.iter().filter(|field| planner.unknowns_of(field).is_empty()).flat_map(|field| &field.scores),
    );
    let place = plan.steps.len();
    planner.add_barren(&mut plan.steps, &mut sum, goal);
    if !sum.nodes.is_empty() || !sum.barren.is_empty() || !sum.scores.is_empty() {
        let step = Step { method: Method::JunctionTree, update: Update::Discrete(sum.clone()) };
        plan.steps.splice(place..place, (!step.update.nodes().is_empty()).then_some(step));
        plan.sums.push(sum);
    }
    plan.rotations = symmetry::rotations(&forms, &facts, &plan.steps);
    plan.rotations.extend(relabelling::relabellings(&forms, &facts));
    Ok(plan)
}

fn check_distributions(model: &Model) -> Result<(), Fault> {
    if let Some(node) = model.nodes.iter().find(|node| matches!(node.role, Role::Bare)) {
        let fault = Fault::new(format!("`{}` has no distribution, so there is nothing to infer", node.name));
        return Err(fault.at(node.span, "declared here").help("give it one with `~`"));
    }
    Ok(())
}

struct Planner<'a> {
    model: &'a Model,
    forms: &'a Forms<'a>,
    facts: &'a Facts,
    /// By node: the active factors that declare or mention it, if it is unknown.
    touching: Vec<Vec<FactorId>>,
    /// By factor: the unknown nodes that it declares or mentions, if it is active.
    unknowns: Vec<Vec<NodeId>>,
}

impl<'a> Planner<'a> {
    fn new(forms: &'a Forms<'a>, facts: &'a Facts) -> Self {
        let model = forms.model;
        let (mut touching, mut unknowns) = (vec![Vec::new(); model.nodes.len()], Vec::new());
        for id in model.factor_ids() {
            let mut nodes = forms.random_around(id);
            nodes.retain(|&node| facts.is_active(id) && facts.is_unknown(node));
            nodes.iter().for_each(|node| touching[node.0].push(id));
            unknowns.push(nodes);
        }
        Self { model, forms, facts, touching, unknowns }
    }

    fn independent_parts(&self) -> Vec<Vec<NodeId>> {
        let mut joined = UnionFind::new(self.model.nodes.len());
        let mut scored: Vec<Vec<NodeId>> =
            self.model.scores.iter().map(|score| self.forms.random_in([&score.term])).collect();
        scored.iter_mut().for_each(|nodes| nodes.retain(|&node| self.facts.is_unknown(node)));
        scored.extend(self.model.fields.iter().map(|field| self.unknowns_of(field)));
        for pair in self.unknowns.iter().chain(&scored).flat_map(|nodes| nodes.windows(2)) {
            joined.union(pair[0].0, pair[1].0);
        }
        let mut parts = vec![Vec::new(); self.model.nodes.len()];
        for node in self.model.node_ids().filter(|&node| self.facts.is_unknown(node)) {
            parts[joined.find(node.0)].push(node);
        }
        parts.retain(|part| !part.is_empty());
        parts.sort();
        parts
    }

    fn closed_form(&self, part: &[NodeId], goal: Goal) -> Option<Update> {
        let (gaussian, others): (Vec<_>, Vec<_>) = part.iter().partition(|&&node| self.is_gaussian(node));
        match (gaussian.is_empty(), others.as_slice()) {
            _ if goal == Goal::Sample => None,
            (true, _) if part.iter().all(|&node| self.model.is_finite(node)) && self.cost(part) <= Cost::Heavy => {
                Some(Update::Discrete(Discrete::default()))
            }
            (false, []) => self.block(gaussian).ok().map(Update::Gaussian),
            (true, &[node]) => self.conjugate(node).ok().map(Update::Conjugate),
            (false, &[node]) if goal == Goal::Posterior => {
                let (block, scale) = (self.block(gaussian).ok()?, self.conjugate(node).ok()?);
                self.scales_all(&block, &scale).then_some(Update::Scaled(block, scale))
            }
            _ => None,
        }
    }

    /// Whether the block's precision is the scale (or its inverse) times something known, in every factor.
    fn scales_all(&self, block: &Block, scale: &Conjugate) -> bool {
        let is_matrix = scale.prior.family().rank() == 2;
        let is_scaled = |linear: &Linear| {
            let mut found = scale.contributions.iter().filter(|found| found.factor == linear.gaussian.factor);
            let whole = found.next().is_some_and(|found| found.guard.is_none() && found.at.is_empty());
            whole && !self.forms.mentions(&linear.gaussian.mean, &[scale.node])
        };
        // Under a matrix scale, each residual's k-th element must use only k-th elements, with weights that ignore k.
        let is_kronecker = |linear: &Linear| {
            let own = linear.gaussian.own();
            linear.residual.atoms.iter().all(|atom| {
                let Some((last, rest)) = atom.at.split_last() else { return false };
                let mut others = rest.iter().chain(&atom.guard).chain([&atom.coefficient]);
                last.as_index() == own && !others.any(|term| term.has_any(own.as_slice()))
            })
        };
        // A `Flat` node is declared an element at a time, so any value of it may cut a vector short.
        let complete = || {
            let is_flat = |node: NodeId| self.model.factors_of(node).any(|id| self.model[id].family == Family::Flat);
            block.factors.iter().all(|linear| !self.facts.ragged[self.model[linear.gaussian.factor].node.0])
                && block.nodes.iter().all(|&node| !(is_flat(node) && self.facts.pinned[node.0]))
        };
        let own_prior = scale.priors.iter().all(|&(id, _)| self.unknowns[id.0] == [scale.node]);
        let apart = |id: FactorId| {
            block.factors.iter().any(|linear| linear.gaussian.factor == id) || self.unknowns[id.0].len() == 1
        };
        own_prior
            && scale.contributions.iter().all(|found| found.at.is_empty() && apart(found.factor))
            && block.factors.iter().all(is_scaled)
            && (!is_matrix || complete() && block.factors.iter().all(is_kronecker))
    }

    /// A barren node is in closed form when it only carries the Gaussian of its parents forward, and joins the sum if it
    /// and its parents are discrete.
    fn add_barren(&self, steps: &mut Vec<Step>, sum: &mut Discrete, goal: Goal) {
        let switched = steps
            .iter()
            .filter(|step| matches!(step.update, Update::Switched(..)))
            .flat_map(|step| step.update.nodes());
        let mut mixed: FxHashSet<NodeId> = switched.collect();
        let mut gaussian = match steps.first() {
            Some(Step { method: Method::ClosedForm, update: Update::Gaussian(block) }) => {
                block.nodes.iter().copied().collect()
            }
            _ => FxHashSet::default(),
        };
        let is_barren =
            |node: NodeId| self.model[node].is_random() && !self.facts.is_unknown(node) && !self.facts.pinned[node.0];
        let mut in_sum = vec![false; self.model.nodes.len()];
        sum.nodes.iter().for_each(|node| in_sum[node.0] = true);
        for node in self.model.order.iter().flat_map(|group| &group.nodes).copied().filter(|&node| is_barren(node)) {
            let mut parents = self.forms.random_parents(node);
            parents.retain(|&parent| parent != node && (self.facts.is_unknown(parent) || is_barren(parent)));
            let is_summed = |parent: &NodeId| in_sum[parent.0];
            if goal == Goal::Posterior && self.model.is_finite(node) && parents.iter().all(is_summed) {
                sum.barren.push(node);
                in_sum[node.0] = true;
                continue;
            }
            let is_linear = |id: FactorId| {
                let mut nodes = self.forms.random_around(id);
                nodes.retain(|&other| mixed.contains(&other) && self.is_gaussian(other));
                Linear::new(self.forms, id, &nodes).is_ok()
            };
            let is_mixed =
                !parents.is_empty() && parents.iter().all(|parent| is_summed(parent) || mixed.contains(parent));
            if goal == Goal::Posterior
                && is_mixed
                && self.is_gaussian(node)
                && self.model.factors_of(node).all(is_linear)
            {
                mixed.insert(node);
                steps.push(Step { method: Method::JunctionTree, update: Update::Barren(node) });
                continue;
            }
            gaussian.insert(node);
            let carries = |id: FactorId| {
                let factor = &self.model[id];
                let known = |parent: &NodeId| {
                    gaussian.contains(parent) || !(self.facts.is_unknown(*parent) || is_barren(*parent))
                };
                self.forms.random_in(factor.terms()).iter().all(known)
                    && matches!(Linear::among(self.forms, id, |other| gaussian.contains(&other)), Ok(Some(_)))
            };
            let exact = goal == Goal::Posterior && self.model.factors_of(node).all(carries);
            if !exact {
                gaussian.remove(&node);
            }
            steps.push(Step {
                method: if exact { Method::ClosedForm } else { Method::Forward },
                update: Update::Barren(node),
            });
        }
    }

    fn is_gaussian(&self, node: NodeId) -> bool {
        !self.model.is_finite(node)
            && matches!(
                self.model[self.first_factor(node)].family,
                Family::Normal(_) | Family::MvNormal(_) | Family::Flat
            )
    }

    fn first_factor(&self, node: NodeId) -> FactorId {
        let active = self.model.factors_of(node).find(|&id| self.facts.is_active(id));
        active.or_else(|| self.model.factors_of(node).next()).expect("a random node outside a field has a factor")
    }

    fn block(&self, nodes: Vec<NodeId>) -> Result<Block, Refusal> {
        nodes.iter().try_for_each(|&node| self.check_plain(node))?;
        let factors = self.factors(&nodes);
        Block::new(self.forms, nodes, &factors)
    }

    /// What no conjugate update covers, even where maximum likelihood has dropped the prior.
    fn check_plain(&self, node: NodeId) -> Result<(), Refusal> {
        if let Some(score) = self.model.scores.iter().find(|score| self.forms.mentions(&score.term, &[node])) {
            return Err(Refusal::new("a `score` depends on it", score.span, "this belongs to no family"));
        }
        self.model.factors_of(node).try_for_each(|id| Refusal::if_constrained(self.model, &self.model[id], &[node]))
    }

    fn is_scored(&self, node: NodeId) -> bool {
        self.model.scores.iter().any(|score| self.forms.mentions(&score.term, &[node]))
    }

    fn conjugate(&self, node: NodeId) -> Result<Conjugate, Refusal> {
        self.check_plain(node)?;
        let factor = &self.model[self.first_factor(node)];
        let Some(prior) = Prior::of(factor.family) else {
            let reason = format!("its prior is {}", with_article(factor.family));
            let refusal = Refusal::new(reason, factor.family_span, "no rule pairs this prior with a child");
            return Err(Refusal { help: self.conjugate_prior(node), ..refusal });
        };
        if self.facts.ragged[node.0] {
            let label = format!("given part of a matrix, the rest is not {}", with_article(factor.family));
            return Err(Refusal::new("only some of its elements have values", factor.span, label));
        }
        Conjugate::new(self.forms, node, prior, &self.touching[node.0])
    }

    /// The prior that all of a node's children would be conjugate to.
    fn conjugate_prior(&self, node: NodeId) -> Option<&'static str> {
        let children: Vec<FactorId> = self.children(node).collect();
        let priors: &[(Prior, &str)] = match self.model[self.first_factor(node)].family.rank() {
            _ if self.model.is_discrete(node) => return None,
            0 => &[
                (Prior::Beta, "give it a Beta prior"),
                (Prior::Gamma, "give it a Gamma prior"),
                (Prior::InvGamma, "give it an InvGamma prior"),
            ],
            _ => &[(Prior::Wishart, "give it a Wishart prior"), (Prior::InvWishart, "give it an InvWishart prior")],
        };
        let fits = |&&(prior, _): &&(Prior, &str)| Conjugate::new(self.forms, node, prior, &children).is_ok();
        if Block::new(self.forms, vec![node], &children).is_ok() {
            Some("give it a Normal prior")
        } else if let Some(&(_, advice)) = priors.iter().find(fits) {
            Some(advice)
        } else {
            let advice =
                "put a Gamma prior on the precision or an InvGamma prior on the variance, and make this a `let`";
            self.is_only_a_scale(node).then_some(advice)
        }
    }

    fn factors(&self, nodes: &[NodeId]) -> Vec<FactorId> {
        let mut factors: Vec<FactorId> = nodes.iter().flat_map(|node| &self.touching[node.0]).copied().collect();
        factors.sort();
        factors.dedup();
        factors
    }

    /// The unknowns that share a factor with these, some of them more than once.
    fn neighbours(&self, nodes: &[NodeId]) -> impl Iterator<Item = NodeId> {
        self.factors(nodes).into_iter().flat_map(|id| &self.unknowns[id.0]).copied()
    }

    fn size(&self, nodes: &[NodeId]) -> f64 {
        nodes.iter().map(|&node| self.facts.count(&self.model[node].axes)).sum()
    }
}
