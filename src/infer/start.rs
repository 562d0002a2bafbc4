//! Where a chain or a search starts: near the centre of the priors if the density is finite there, and else further out.

use super::bind::name_of;
use super::discrete::Network;
use super::forward::{Forward, Pick, Scatter};
use super::gaussian::Store;
use super::general::seek;
use super::site::Site;
use crate::compile::{Plan, Update};
use crate::eval::Values;
use crate::fault::{Fault, Result};
use crate::model::{Model, NodeId};
use crate::numeric::random::Rng;

const ATTEMPTS: usize = 200;

const SPREAD: f64 = Scatter::NEAR.spread;
const TIMID: Scatter = Scatter { spread: 1e-4, shift: 0.0, heeds_priors: false };
pub fn find(site: &Site, plan: &Plan, rng: &mut Rng) -> Result<Values> {
    let mut values = possible(site, plan, rng)?;
    for mixture in
        plan.mixtures.iter().filter(|mixture| !site.model.inits.iter().any(|init| mixture.nodes.contains(&init.node)))
    {
        seek(site, mixture, &mut values, rng)?;
        for sum in mixture.summed.iter() {
            Network::of(site, sum)?.draw(site, &mut values, true, rng)?;
        }
    }
    Ok(values)
}

fn possible(site: &Site, plan: &Plan, rng: &mut Rng) -> Result<Values> {
    let (model, unknown) = (site.model, &site.scope.unknown);
    let given = site.instance.with_inits()?;
    for init in &model.inits {
        let is_set = |&element: &usize| !given.get(init.node)[element].is_nan();
        if !unknown.elements(init.node).any(|element| is_set(&element)) {
            let name = name_of(model, &given, init.node, 0);
            let name = if init.element.is_empty() { &model[init.node].name } else { &name };
            return Err(Fault::new(format!("`--init {}` has no effect: no step moves `{name}`", init.text)));
        }
    }
    let open = unknown.filter(|node, element| !model[node].is_random() || given.get(node)[element].is_nan());
    let mut forward = Forward::new(site.instance, &open);
    let nodes: Vec<NodeId> = model.node_ids().filter(|&node| unknown.any(node)).collect();
    // A conjugate step can leave from anywhere, and the others need a density to stand on.
    let needs_density =
        !plan.sums.is_empty() || plan.steps.iter().any(|step| matches!(step.update, Update::General(_)));
    let mut networks: Vec<Network> = plan.sums.iter().map(|sum| Network::of(site, sum)).collect::<Result<_>>()?;
    let mut attempt = |scatter: Scatter| {
        let mut values = given.clone();
        forward.run(model, &mut values, &mut Pick::Start(rng, scatter))?;
        networks.iter_mut().try_for_each(|network| network.draw(site, &mut values, true, rng))?;
        site.check_arguments(&values, &nodes)?;
        if !needs_density && model.inits.is_empty() {
            return Ok((values, 0.0));
        }
        check_order(model, &values)?;
        site.log_density(&values, &Store::default(), &[], |id| plan.facts.is_active(id)).map(|height| (values, height))
    };
    let first: Result<(Values, f64)> = attempt(Scatter::NEAR);
    if !needs_density || nodes.iter().all(|&node| model.is_finite(node)) && !plan.sums.is_empty() {
        return first.map(|(values, _)| values);
    }
    // A slope of 1 on an input of 1,000, or a shape of 100, is a cliff that no gradient leads down.
    let fault = match (first, attempt(TIMID)) {
        (Ok((_, height)), Ok((timid, other))) if height < 10.0 * other.min(0.0) - 100.0 => return Ok(timid),
        (Ok((values, _)), _) | (_, Ok((values, _))) => return Ok(values),
        (Err(fault), _) => fault,
    };
    (1..ATTEMPTS).find_map(|count| attempt(scatter(count)).ok()).map(|(values, _)| values).ok_or_else(|| Fault {
        message: format!("no start with a finite density was found: {}", fault.message),
        help: Some(match model.inits.is_empty() {
            true => "check the data against the model, or choose a start with `--init NAME=VALUE`".to_owned(),
            false => "check that the values of `--init` are possible".to_owned(),
        }),
        ..fault
    })
}

/// Ever wider, in turn at random and with everything moved up or down together, as when each of many bounds must clear
/// its own data.
fn scatter(attempt: usize) -> Scatter {
    let reach = (attempt / 4) as f64 * 0.5;
    match attempt % 4 {
        0 => Scatter { spread: SPREAD + reach, ..Scatter::NEAR },
        1 => Scatter { shift: reach, ..Scatter::NEAR },
        2 => Scatter { shift: -reach, ..Scatter::NEAR },
        _ => Scatter { spread: SPREAD * (-0.3 * reach).exp(), ..Scatter::NEAR },
    }
}

pub fn check_order(model: &Model, values: &Values) -> Result<()> {
    for factor in model.factors.iter().filter(|factor| factor.ordered) {
        let (stored, len) =
            (values.get(factor.node), model[factor.node].axes.last().map_or(1, |&axis| values.size(axis)));
        if let Some(element) =
            (1..stored.len()).find(|&element| element % len > 0 && stored[element - 1] > stored[element])
        {
            let [before, after] = [element - 1, element].map(|element| name_of(model, values, factor.node, element));
            return Err(Fault::new(format!("`{before}` is above `{after}`")).at(factor.span, "this is `ordered`"));
        }
    }
    Ok(())
}
