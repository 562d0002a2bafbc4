//! The joint mode, found by moving each step in turn to the mode of its full conditional.

use super::site::Site;
use super::sweep::Sweep;
use super::{Meter, Progress};
use crate::compile::{Method, Plan};
use crate::eval::Values;
use crate::fault::Result;
use crate::model::NodeId;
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
    let mut sweep = Sweep::new(site, plan, &[])?;
    let mut values = site.start(&mut stream(seed, &[]))?;
    let searched = plan.steps.iter().filter(|step| step.method == Method::ConditionalMode);
    let searched: Vec<NodeId> = searched.flat_map(|step| step.update.nodes()).collect();
    let objective =
        |sweep: &Sweep, values: &Values| site.log_density(values, &sweep.store, |id| plan.facts.is_active(id));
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
    posterior.objective = Some(objective(&sweep, &values)?);
    if !plan.rotations.is_empty() {
        let names = site.names(&plan.rotations[0].factors);
        posterior.notes.push(format!(
            "Only the product of {names} is determined, and another --seed may find another local maximum."
        ));
    }
    Ok(values)
}

fn has_settled(before: &[f64], after: &[f64]) -> bool {
    // `max` passes over the NaN of an element that takes no part.
    let largest = after.iter().fold(0.0, |largest: f64, x| largest.max(x.abs()));
    before.iter().zip(after).fold(0.0, |moved: f64, (a, b)| moved.max((a - b).abs())) <= SETTLED * largest
}
