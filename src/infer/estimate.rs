//! The joint mode, found by moving each step in turn to the mode of its full conditional.

use rustc_hash::FxHashSet;

use super::discrete::Network;
use super::site::Site;
use super::sweep::Sweep;
use super::{Meter, Progress, start};
use crate::compile::{Method, Plan};
use crate::eval::Values;
use crate::fault::Result;
use crate::model::{Binary, Kind, NodeId, Term, Unary};
use crate::numeric::random::stream;
use crate::posterior::Posterior;

const MOST_SWEEPS: usize = 20_000;

/// The search ends when no node moves by more than this share of its largest element.
const SETTLED: f64 = 1e-12;

/// Rounding can keep an ill-conditioned search moving, and a matrix factorisation creeps along its ridge. So it also
/// ends when a stretch of sweeps adds less than this share to the objective.
const STRETCH: usize = 100;
const STALLED: f64 = 1e-10;

/// Gives the values at the mode, and leaves its objective in the posterior.
pub fn climb(site: &Site, plan: &Plan, seed: u64, meter: Meter, posterior: &mut Posterior) -> Result<Values> {
    let mut sweep = Sweep::new(site, plan, &[], 0)?;
    let mut values = start::find(site, plan, &mut stream(seed, &[]))?;
    // Only conditional modes need a second sweep, and then a search by gradient takes turns with them.
    let takes_turns = plan.steps.iter().any(|step| step.method == Method::ConditionalMode);
    let searched =
        plan.steps.iter().filter(|step| takes_turns && matches!(step.method, Method::ConditionalMode | Method::Lbfgs));
    let searched: Vec<NodeId> = searched.flat_map(|step| step.update.nodes()).collect();
    let objective = |sweep: &Sweep, values: &Values| {
        site.log_density(values, &sweep.store, &plan.sums, |id| plan.facts.is_active(id))
    };

    let mut reached = f64::NEG_INFINITY;
    for made in 1..=MOST_SWEEPS {
        let before: Vec<Vec<f64>> = searched.iter().map(|&node| values.get(node).to_vec()).collect();
        sweep.climb(site, &mut values)?;
        meter(Progress { done: made as u64, total: MOST_SWEEPS as u64, warming_up: false });
        if searched.iter().zip(&before).all(|(&node, before)| has_settled(before, values.get(node))) {
            break;
        }
        if made % STRETCH == 0 {
            let before = std::mem::replace(&mut reached, objective(&sweep, &values)?);
            if reached - before <= STALLED * reached.abs() {
                break;
            } else if made == MOST_SWEEPS {
                posterior.warnings.push(format!(
                    "the estimate has not settled after {MOST_SWEEPS} sweeps: the last {STRETCH} still added {:.1e} to \
                     the log density, which may have no maximum",
                    reached - before
                ));
            }
        }
    }
    if sweep.is_unfinished() {
        let advice = "the search for the maximum ran out of iterations; rescale the data, or start nearer with --init";
        posterior.warnings.push(advice.to_owned());
    }
    let stepped = stepped_nodes(site);
    if !stepped.is_empty() {
        posterior.warnings.push(format!(
            "the density jumps as {} crosses a threshold, which a gradient cannot see, so this may not be the maximum; \
             compare several values of --init, or leave out --method to sample the posterior",
            site.names(&stepped)
        ));
    }
    posterior.objective = Some(objective(&sweep, &values)?);
    for sum in &plan.sums {
        let mut network = Network::of(site, sum)?;
        let total = network.solve(site, &values)?;
        let [own, _] = network.normalised(total);
        posterior.objective = posterior.objective.zip(own).map(|(rest, own)| rest + own);
    }
    posterior.notes.extend(plan.rotations.first().map(|rotation| match rotation.relabelled {
        Some(plate) => format!(
            "The labels of `{}` can be swapped, and another --seed may number them differently.",
            site.model[plate].name
        ),
        None => format!(
            "Only the product of {} is determined, and another --seed may find another local maximum.",
            site.names(&rotation.factors)
        ),
    }));
    Ok(values)
}

fn has_settled(before: &[f64], after: &[f64]) -> bool {
    // `max` passes over the NaN of an element that takes no part.
    let largest = after.iter().fold(0.0, |largest: f64, x| largest.max(x.abs()));
    before.iter().zip(after).fold(0.0, |moved: f64, (a, b)| moved.max((a - b).abs())) <= SETTLED * largest
}

/// The continuous unknowns that are compared or rounded on the way to a density.
fn stepped_nodes(site: &Site) -> Vec<NodeId> {
    let (model, forms) = (site.model, &site.instance.forms);
    let factors = model.factor_ids().filter(|&id| !site.domain(id).is_empty()).flat_map(|id| model[id].terms());
    let mut pending: Vec<&Term> = factors.chain(model.scores.iter().map(|score| &score.term)).collect();
    let (mut seen, mut steps) = (FxHashSet::default(), Vec::new());
    while let Some(term) = pending.pop() {
        match term.kind() {
            _ if !site.varies(term) || !seen.insert(term) => {}
            Kind::Unary(Unary::Floor, _) | Kind::Binary(Binary::Lt | Binary::Le | Binary::Gt | Binary::Ge, ..) => {
                steps.push(term)
            }
            Kind::Ref(node, at) => pending.extend(at.iter().chain(model[*node].body())),
            kind => pending.extend(kind.children()),
        }
    }
    forms
        .random_in(steps)
        .into_iter()
        .filter(|&node| site.scope.unknown.any(node) && !model.is_discrete(node))
        .collect()
}
