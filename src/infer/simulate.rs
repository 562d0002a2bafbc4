//! Draws the latent nodes and the observations together, from the model alone.

use super::bind::{Instance, Marks, Request, name_of};
use super::chain::Chain;
use super::elements::Elements;
use super::forward::{Forward, Pick};
use super::site::Site;
use super::{report, start};
use crate::compile::Goal;
use crate::distribution::Family;
use crate::eval::{Context, Domain, Values};
use crate::fault::{Fault, Result};
use crate::model::{FactorId, NodeId, Origin, Role};
use crate::numeric::random::{Rng, stream};

/// The sweeps that stand in for an exact draw, where evidence or a score weighs on the prior.
const SWEEPS: usize = 2_000;

/// The draws that may be rejected for breaking an order.
const MOST_REJECTED: usize = 100_000;

pub struct Simulation {
    /// By node: every element of an input or an observed node, with NaN for a missing one.
    pub arrays: Vec<Vec<f64>>,
    /// The name of each latent element, its node and its value.
    pub truth: Vec<(String, NodeId, f64)>,
    pub warnings: Vec<String>,
}

/// A model with its observations taken away.
pub(super) struct Blank<'m> {
    pub instance: Instance<'m>,
    pub outcomes: Marks,
    /// The outcomes, the latent nodes, and what lies between them.
    needed: Marks,
}

/// The cells that the data have are drawn afresh, or every cell of a node that they lack.
pub fn simulate(instance: &Instance, seed: u64) -> Result<Simulation, Vec<Fault>> {
    let model = instance.model;
    let mut warnings = Vec::new();
    for node in model.nodes.iter().filter(|node| node.is_observed()) {
        if let Some(Origin::Expression(term)) = &node.origin {
            let fault = Fault::new(format!(
                "`{}` is computed from other columns, so a draw of it could not be read back",
                node.name
            ));
            return Err(fault
                .at(term.span(), "this cannot be undone")
                .help("leave out the `from` to simulate the node itself")
                .into());
        }
    }
    for factor in model.factors.iter().filter(|factor| factor.censoring.is_some()) {
        warnings.push(format!("the values of `{}` are written as drawn, with no censoring", model[factor.node].name));
    }
    let blank = Blank::new(instance, |_| false)?;
    let (instance, weighed) = (&blank.instance, &blank.instance.scope.unknown);
    let mut values = instance.values.clone();
    if model.node_ids().any(|node| weighed.any(node)) {
        let (site, plan) = (Site::new(instance, &instance.scope), super::plan(instance, Goal::Posterior)?);
        let (mut chain, start) = Chain::new(instance, &plan, SWEEPS / 2, seed, 0)?;
        values = start;
        (0..if plan.is_exact() { 1 } else { SWEEPS }).try_for_each(|_| chain.step(&site, &mut values))?;
    }
    Site::new(instance, &instance.scope).check_known_factors()?;
    Forward::new(instance, &blank.needed.without(weighed)).run(
        model,
        &mut values,
        &mut Pick::Draw(&mut stream(seed, &[])),
    )?;

    let whole = |node: NodeId| {
        Context::once(model, &values).evaluate(&Domain::grid(&model[node].axes, &values), &model.element(node))
    };
    let written = |node: NodeId| match model[node].role {
        Role::Data => whole(node),
        Role::Random { observed: true } => {
            let kept = instance.values.get(node).iter().zip(values.get(node)).enumerate();
            kept.map(|(element, (&kept, &drawn))| if blank.outcomes.has(node, element) { drawn } else { kept })
                .collect()
        }
        _ => Vec::new(),
    };
    let is_latent = |&node: &NodeId| model[node].is_random() && !model[node].is_observed();
    let reported = report::choose(instance, None)?;
    let mut truth = Vec::new();
    for node in model.node_ids().filter(|node| is_latent(node) || reported.contains(node)) {
        let finite = whole(node).into_iter().enumerate().filter(|(_, value)| value.is_finite());
        truth.extend(finite.map(|(element, value)| (name_of(model, &values, node, element), node, value)));
    }
    Ok(Simulation { arrays: model.node_ids().map(written).collect(), truth, warnings })
}

impl<'m> Blank<'m> {
    /// Evidence stays, except on the nodes that are `redrawn`.
    pub fn new(instance: &Instance<'m>, redrawn: impl Fn(NodeId) -> bool) -> Result<Self> {
        let model = instance.model;
        let stored: Vec<NodeId> = model
            .node_ids()
            .filter(|&node| model[node].is_random() || matches!(model[node].role, Role::Data))
            .collect();
        let dense = instance.with_dense(&stored)?;
        let full = dense.as_ref().unwrap_or(instance);
        let (given, mut values, mut outcomes, mut requests) =
            (full.given()?, full.values.clone(), Marks::none(model), Vec::new());
        let all = |node: NodeId| Elements { node, domain: Domain::grid(&model[node].axes, &full.values) };
        for node in model.node_ids().filter(|&node| model[node].is_random()) {
            let (known, is_observed) = (full.values.get(node), model[node].is_observed());
            let is_evidence = |element: usize| given.has(node, element) && !redrawn(node);
            let is_seen = |element: usize| !known[element].is_nan() && !is_evidence(element);
            let counts_itself = |&id: &FactorId| {
                model[id].family == Family::Multinomial && model[id].arguments[0].term.nodes().contains(&node)
            };
            if let Some(id) = model.factors_of(node).find(counts_itself) {
                let fault = Fault::new(format!("`{}` cannot be drawn without the number of trials", model[node].name));
                return Err(fault.at(model[id].family_span, "this has no `n`").help("write `Multinomial(n, probs)`"));
            }
            let is_absent = is_observed && !(0..known.len()).any(is_seen);
            for piece in all(node)
                .pieces(full, |element| !is_evidence(element) && (is_seen(element) || is_absent || !is_observed))
            {
                for element in
                    piece.places.iter().map(|&place| place as usize).filter(|&element| is_observed || is_seen(element))
                {
                    outcomes.mark(node, known.len(), element);
                }
                requests.push(Request { domain: piece.domain, ..all(node).request(model) });
            }
            let cleared = values.get_mut(node);
            outcomes.elements(node).for_each(|element| cleared[element] = f64::NAN);
        }
        let instance = full.with_values(values)?;
        let lets = report::choose(&instance, None)?.into_iter().filter(|&node| !model[node].is_random());
        requests.extend(lets.map(|node| all(node).request(model)));
        let blank = Self { needed: instance.trace(Some(&instance.scope.unknown), &requests)?, instance, outcomes };
        blank.check_proper().map(|()| blank)
    }

    /// Gives exact draws, provided that nothing but orders weighs on the prior.
    pub fn prior(&self) -> impl FnMut(&mut Rng) -> Result<Values> + Clone {
        let (instance, mut forward) = (&self.instance, Forward::new(&self.instance, &self.needed).heedless_of_order());
        move |rng| {
            let (mut values, mut rejected) = (instance.values.clone(), 0);
            loop {
                forward.run(instance.model, &mut values, &mut Pick::Draw(rng))?;
                match start::check_order(instance.model, &values) {
                    Err(_) if rejected < MOST_REJECTED => rejected += 1,
                    checked => return checked.map(|()| values),
                }
            }
        }
    }

    /// The model with these values of its outcomes observed.
    pub fn observing(&self, drawn: &Values) -> Result<Instance<'m>> {
        let mut values = self.instance.values.clone();
        for node in self.instance.model.node_ids().filter(|&node| self.outcomes.any(node)) {
            let stored = values.get_mut(node);
            self.outcomes.elements(node).for_each(|element| stored[element] = drawn.get(node)[element]);
        }
        self.instance.with_values(values)
    }

    fn check_proper(&self) -> Result<()> {
        let Instance { model, .. } = self.instance;
        let scope = self.instance.scope_of(self.needed.clone());
        for id in model.factor_ids().filter(|&id| model[id].family == Family::Flat && !model.is_finite(model[id].node))
        {
            let (factor, all) = (&model[id], &scope.domains[id.0]);
            let rows = all.filter(|row| self.needed.has(factor.node, all.element(row)));
            let is_infinite =
                |bound| self.instance.context().evaluate(&rows, bound).iter().any(|bound| bound.is_infinite());
            if !rows.is_empty() && factor.bounds.as_ref().is_none_or(|bounds| bounds.iter().any(is_infinite)) {
                let name = &model[factor.node].name;
                return Err(Fault::new(format!("`{name}` has an improper prior, from which nothing can be drawn"))
                    .at(factor.family_span, "this does not integrate to 1")
                    .help(format!(
                        "use a proper prior such as `Normal(0, sd = 10)`, or fix it with `--given {name}=VALUE`"
                    )));
            }
        }
        Ok(())
    }
}
