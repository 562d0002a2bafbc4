//! Which factors the data and the priors allow to be centred.

use crate::compile::{self, Placement, Plan};
use crate::eval::Domain;
use crate::infer::bind::{Instance, Marks, Request};
use crate::infer::forward::{Forward, Pick, Scatter};
use crate::infer::site::Site;
use crate::infer::tape::is_finite_somewhere;
use crate::model::{FactorId, NodeId, Term};
use crate::numeric::random::stream;
use crate::numeric::vector::is_all_nan;

/// Priors that reach this spread in a few thousand draws, or this share of the offset, may go far lower in a long chain.
const LEAST_SPREAD: f64 = 1e-7;
const LEAST_SHARE: f64 = 1e-11;
const MOST_PRIOR_DRAWS: usize = 1 << 12;
const MOST_DRAWN_ELEMENTS: usize = 1 << 15;

/// Centres what the data allow.
pub fn centred(instance: &Instance, plan: Plan, fewest_products: f64) -> Plan {
    compile::centred(instance.model, plan, fewest_products, &|node, placement, spread| {
        is_defined(instance, node, placement) && keeps_from_zero(instance, node, &spread, &placement.offset)
    })
}

/// Whether every element of a node has a placement, from what is already inferred.
fn is_defined(instance: &Instance, node: NodeId, placement: &Placement) -> bool {
    let (known, term) = (&instance.scope.unknown, placement.applied(instance.model, node));
    let (read, domain) =
        (instance.forms.random_in([&term]), Domain::grid(&instance.model[node].axes, &instance.values));
    let needed =
        instance.trace(Some(known), &[Request { node, domain: domain.clone(), terms: vec![(term, Vec::new())] }]);
    needed.is_ok_and(|needed| read.iter().all(|&read| read == node || needed.count(read) == known.count(read)))
        && is_finite_somewhere(&Site::new(instance, &instance.scope), &domain, &placement.probe())
}

/// A placed value keeps only some digits of the declared one, and none once its spread nears the rounding of its offset.
fn keeps_from_zero(instance: &Instance, node: NodeId, spread: &Term, offset: &Term) -> bool {
    let (model, mut values, mut rng) = (instance.model, instance.values.clone(), stream(0, &[]));
    let unknowns = |term: &Term| {
        let above = model.lineage([term]);
        instance.scope.unknown.only(|node| above.contains(&node))
    };
    let [mut spreads, mut offsets] =
        [spread, offset].map(|term| instance.context().array(&Domain::grid(term.free(), &values), term.clone()));
    let start =
        Forward::new(instance, &unknowns(offset)).run(model, &mut values, &mut Pick::Start(&mut rng, Scatter::NEAR));
    let least = offsets.array(&values).iter().fold(LEAST_SPREAD, |least, offset| least.max(LEAST_SHARE * offset.abs()));
    let drawn = unknowns(spread);
    let draws = match model.node_ids().map(|node| drawn.count(node)).sum() {
        0 => 1,
        elements => MOST_DRAWN_ELEMENTS.div_ceil(elements).min(MOST_PRIOR_DRAWS),
    };
    let mut forward = Forward::new(instance, &drawn);
    let stays = |_| {
        forward.run(model, &mut values, &mut Pick::Draw(&mut rng)).is_ok()
            && !spreads.array(&values).iter().any(|&sd| sd < least)
    };
    start.is_ok() && !is_weighed(instance, &drawn, node) && (0..draws).all(stays)
}

/// Whether a score, or evidence other than that on `node`, could take these elements far from their priors.
fn is_weighed(instance: &Instance, elements: &Marks, node: NodeId) -> bool {
    let Instance { model, forms, values, .. } = instance;
    let reads = |nodes: Vec<NodeId>| !nodes.contains(&node) && nodes.into_iter().any(|node| elements.any(node));
    let is_evidence = |id: &FactorId| !is_all_nan(values.get(model[*id].node));
    model.scores.iter().any(|score| reads(forms.random_in([&score.term])))
        || model.factor_ids().filter(is_evidence).any(|id| reads(forms.random_in(model[id].terms())))
}
