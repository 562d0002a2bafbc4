//! The planner. It sets barren nodes aside, splits what is left into independent parts, and tries for each a closed
//! form and then a Gibbs sweep.

use petgraph::unionfind::UnionFind;

use super::block::{Block, Linear};
use super::conjugacy::{Conjugate, Prior};
use super::facts::Facts;
use super::form::Forms;
use super::plan::{Goal, Method, Plan, Step, Update};
use super::refusal::{Refusal, with_article};
use super::symmetry;
use crate::distribution::Family;
use crate::fault::Fault;
use crate::model::{FactorId, Model, NodeId, Role};

/// The dense elimination, in multiply-adds a sweep, that joining crossed nodes into one block may cost.
const JOINT_BLOCK_BUDGET: f64 = 1e7;

pub fn plan(model: &Model, mut facts: Facts, goal: Goal) -> Result<Plan, Vec<Fault>> {
    check_directed(model)?;
    let forms = Forms::new(model);
    if goal == Goal::Mle {
        for (factor, active) in model.factors.iter().zip(&mut facts.active) {
            let is_root_prior = !model[factor.node].is_observed() && forms.random_in(factor.terms()).is_empty();
            let constrained = factor.bounds.is_some() || factor.ordered;
            *active &= !is_root_prior || constrained || !facts.unknown[factor.node.0];
        }
    }
    let planner = Planner::new(&forms, &facts);
    let (mut steps, mut faults, mut jointly_gaussian) = (Vec::new(), Vec::new(), Vec::new());
    for part in &planner.independent_parts() {
        match planner.closed_form(part, goal) {
            Some(Update::Gaussian(_)) => jointly_gaussian.extend(part),
            Some(update) => steps.push(Step { method: Method::ClosedForm, update }),
            None => match planner.sweep(part) {
                Ok(updates) => {
                    let method = if goal.is_estimate() { Method::ConditionalMode } else { Method::Gibbs };
                    steps.extend(updates.into_iter().map(|update| Step { method, update }));
                }
                Err(refused) => faults.extend(refused),
            },
        }
    }
    if !faults.is_empty() {
        return Err(faults);
    }
    // Independent Gaussian parts are solved as one, so that a sum across them is exact too.
    jointly_gaussian.sort();
    if let Some(update) = planner.closed_form(&jointly_gaussian, goal) {
        steps.insert(0, Step { method: Method::ClosedForm, update });
    }
    planner.add_barren(&mut steps, goal);
    let rotations = symmetry::rotations(&forms, &facts, &steps);
    Ok(Plan { goal, steps, facts, rotations })
}

fn check_directed(model: &Model) -> Result<(), Fault> {
    if let Some(node) = model.nodes.iter().find(|node| matches!(node.role, Role::Bare)) {
        let fault = Fault::new(format!("`{}` has no distribution, so there is nothing to infer", node.name));
        return Err(fault.at(node.span, "declared here").help("give it one with `~`"));
    }
    let mut undirected = model.fields.iter().map(|field| field.span).chain(model.scores.iter().map(|score| score.span));
    match undirected.next() {
        Some(span) => Err(Fault::new("a `field` or a `score` has no conjugate update")
            .at(span, "this is not a distribution")
            .help("bn needs a closed form or a conjugate full conditional for every unknown node")),
        None => Ok(()),
    }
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
            let mut nodes = forms.random_in(model[id].terms().chain([&model.element(model[id].node)]));
            nodes.retain(|&node| facts.is_active(id) && facts.is_unknown(node));
            nodes.iter().for_each(|node| touching[node.0].push(id));
            unknowns.push(nodes);
        }
        Self { model, forms, facts, touching, unknowns }
    }

    fn independent_parts(&self) -> Vec<Vec<NodeId>> {
        let mut joined = UnionFind::new(self.model.nodes.len());
        for pair in self.unknowns.iter().flat_map(|nodes| nodes.windows(2)) {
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

    /// A conjugate update for every node: the Gaussian blocks, and then the rest.
    fn sweep(&self, part: &[NodeId]) -> Result<Vec<Update>, Vec<Fault>> {
        let (mut blocks, mut others, mut faults) = (Vec::new(), Vec::new(), Vec::new());
        for &node in part {
            let found = match self.is_gaussian(node) {
                true => self.block(vec![node]).map(|block| blocks.push(block)),
                false => self.conjugate(node).map(|conjugate| others.push(Update::Conjugate(conjugate))),
            };
            faults.extend(found.err().map(|refusal| refusal.into_fault(self.model, node)));
        }
        if !faults.is_empty() {
            return Err(faults);
        }
        let blocks = self.joined(blocks, |a, b, joint| {
            joint.is_batched() && [a, b].iter().all(|part| part.batch[0].len() == joint.batch[0].len())
        });
        let sizes: Vec<(NodeId, f64)> = blocks.iter().map(|block| (block.nodes[0], self.size(block))).collect();
        let blocks = self.joined(blocks, |a, b, joint| {
            // All but the largest of the batches may fill in.
            let parts = sizes.iter().filter(|(node, _)| joint.nodes.contains(node)).map(|&(_, size)| size);
            let dense = parts.clone().sum::<f64>() - parts.fold(0.0, f64::max);
            let cheap = dense.powi(3) / 3.0 <= JOINT_BLOCK_BUDGET;
            !a.is_batched() && !b.is_batched() || cheap && joint.has_known_design(self.forms, self.facts)
        });
        Ok(blocks.into_iter().map(Update::Gaussian).chain(others).collect())
    }

    /// Joins blocks that share a factor and stay Gaussian together, wherever `pays` for the two and their union.
    fn joined(&self, mut waiting: Vec<Block>, pays: impl Fn(&Block, &Block, &Block) -> bool) -> Vec<Block> {
        let mut done = Vec::new();
        while !waiting.is_empty() {
            let mut block = waiting.remove(0);
            let union = |block: &Block, other: &Block| {
                let factors = self.factors(&other.nodes);
                let adjacent = self.factors(&block.nodes).iter().any(|id| factors.contains(id));
                let mut nodes = [&block.nodes[..], &other.nodes].concat();
                nodes.sort();
                adjacent.then(|| self.block(nodes).ok())?.filter(|joint| pays(block, other, joint))
            };
            while let Some((place, joint)) =
                waiting.iter().enumerate().find_map(|(place, other)| Some((place, union(&block, other)?)))
            {
                waiting.remove(place);
                block = joint;
            }
            done.push(block);
        }
        done
    }

    /// A barren node is in closed form when it only carries the Gaussian of its parents forward.
    fn add_barren(&self, steps: &mut Vec<Step>, goal: Goal) {
        let mut gaussian = match steps.first() {
            Some(Step { method: Method::ClosedForm, update: Update::Gaussian(block) }) => block.nodes.clone(),
            _ => Vec::new(),
        };
        let is_barren =
            |node: NodeId| self.model[node].is_random() && !self.facts.is_unknown(node) && !self.facts.pinned[node.0];
        for node in self.model.order.iter().flat_map(|group| &group.nodes).copied().filter(|&node| is_barren(node)) {
            gaussian.push(node);
            let carries = |id: FactorId| {
                let factor = &self.model[id];
                let known = |parent: &NodeId| {
                    gaussian.contains(parent) || !(self.facts.is_unknown(*parent) || is_barren(*parent))
                };
                self.forms.random_in(factor.terms()).iter().all(known)
                    && Refusal::if_constrained(self.model, factor, &[node]).is_ok()
                    && Linear::new(self.forms, id, &gaussian).is_ok()
            };
            let exact = goal == Goal::Posterior && self.model.factors_of(node).all(carries);
            if !exact {
                gaussian.pop();
            }
            steps.push(Step {
                method: if exact { Method::ClosedForm } else { Method::Forward },
                update: Update::Barren(node),
            });
        }
    }

    fn is_gaussian(&self, node: NodeId) -> bool {
        matches!(self.model[self.first_factor(node)].family, Family::Normal(_) | Family::MvNormal(_) | Family::Flat)
    }

    fn first_factor(&self, node: NodeId) -> FactorId {
        let active = self.model.factors_of(node).find(|&id| self.facts.is_active(id));
        active.or_else(|| self.model.factors_of(node).next()).expect("a random node outside a field has a factor")
    }

    fn block(&self, nodes: Vec<NodeId>) -> Result<Block, Refusal> {
        let factors = self.factors(&nodes);
        Block::new(self.forms, nodes, &factors)
    }

    fn conjugate(&self, node: NodeId) -> Result<Conjugate, Refusal> {
        let factor = &self.model[self.first_factor(node)];
        let Some(prior) = Prior::of(factor.family) else {
            let reason = format!("its prior is {}", with_article(factor.family));
            return Err(Refusal::new(reason, factor.family_span, "no rule pairs this prior with a child").help(
                "the conjugate priors are Normal, MvNormal and Flat for a mean, Gamma and Wishart for a precision, \
                 and InvGamma and InvWishart for a variance",
            ));
        };
        if self.facts.ragged[node.0] {
            let label = format!("given part of a matrix, the rest is not {}", with_article(factor.family));
            return Err(Refusal::new("only some of its elements have values", factor.span, label));
        }
        Conjugate::new(self.forms, node, prior, &self.touching[node.0])
    }

    fn factors(&self, nodes: &[NodeId]) -> Vec<FactorId> {
        let mut factors: Vec<FactorId> = nodes.iter().flat_map(|node| &self.touching[node.0]).copied().collect();
        factors.sort();
        factors.dedup();
        factors
    }

    fn size(&self, block: &Block) -> f64 {
        block.nodes.iter().map(|&node| self.facts.count(&self.model[node].axes)).sum()
    }
}
