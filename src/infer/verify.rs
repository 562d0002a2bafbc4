//! A joint-distribution test of the compiled sampler.
//!
//! Latent values that are drawn from the prior are an exact draw from the posterior of the data that they give. A right
//! sampler started there stays in the posterior, however slowly it mixes. So any quantity has one distribution before
//! and after some sweeps, and independent replicates test that. Each quantity is taken as its rank among the draws of a
//! separate chain on the same data, which puts every replicate on one scale and takes nothing on trust.

use std::sync::atomic::{AtomicU64, Ordering};

use rayon::prelude::*;

use super::bind::{Instance, name_of};
use super::chain::Chain;
use super::simulate::Blank;
use super::site::Site;
use super::{Meter, Progress, laws};
use crate::compile::Plan;
use crate::distribution::{Family, Spread, Univariate};
use crate::eval::Values;
use crate::fault::{Fault, Result};
use crate::model::{FactorId, Model, NodeId};
use crate::numeric::random::stream;
use crate::posterior::{Check, Verification};

/// The chance that a right sampler fails, over all the checks.
const FALSE_ALARM: f64 = 1e-3;

/// The sweeps of one replicate after its warm-up: of the separate chain, and from the true values.
const REFERENCE_SWEEPS: usize = 40;
const TESTED_SWEEPS: usize = 10;

const MOST_WATCHED: usize = 8;

/// A log density may be constant but for rounding, as that of `Uniform(a, a + 1)` is. Ranks must not follow that noise.
const GRAIN: f64 = 1e-9;

/// Beside an observation this large, rounding hides what the smaller terms of a model do.
const LARGEST_OUTCOME: f64 = 1e12;
const MOST_LOST: f64 = 0.1;

pub struct Trial {
    pub replicates: usize,
    pub warmup: usize,
    pub seed: u64,
}

enum Quantity {
    Element(NodeId, usize),
    LogDensity(FactorId),
}

type Planner<'a> = &'a (dyn Fn(&Instance) -> Result<Plan, Vec<Fault>> + Sync);

/// The `instance` gives the sizes, the inputs and which cells are observed. Gives one of the plans that were tested.
pub fn verify(
    instance: &Instance,
    planner: Planner,
    trial: &Trial,
    meter: Meter,
) -> Result<(Plan, Verification), Vec<Fault>> {
    let model = instance.model;
    planner(instance)?;
    check_generative(model)?;
    let given = instance.given()?;
    let is_fixed = |node: NodeId| {
        !model[node].is_random() || !model[node].is_observed() && given.count(node) == instance.len(node)
    };
    let blank = Blank::new(instance, |node| {
        model[node].is_observed() || !model.ancestors([node], |_| true).into_iter().all(is_fixed)
    })?;
    let prior = blank.prior();

    let typical = blank.observing(&prior.clone()(&mut stream(trial.seed, &[]))?)?;
    let (plan, quantities) = (planner(&typical)?, quantities(&typical));
    if quantities.is_empty() {
        return Err(Fault::new("nothing observed depends on a latent node, so there is no sampler to test").into());
    }
    let done = AtomicU64::new(0);
    let replicate = |prior: &mut dyn FnMut(&mut _) -> Result<Values>, number: usize| {
        let total = trial.replicates as u64;
        meter(Progress { done: done.fetch_add(1, Ordering::Relaxed), total, warming_up: false });
        shifts(&blank, prior(&mut stream(trial.seed, &[number as u64]))?, planner, &quantities, trial, number)
    };
    let results: Vec<Result<_>> =
        (0..trial.replicates).into_par_iter().map_with(prior, |prior, number| replicate(prior, number)).collect();
    let (kept, lost): (Vec<_>, Vec<_>) = results.into_iter().partition(Result::is_ok);
    if let Some(Err(fault)) = lost.first().filter(|_| lost.len() as f64 > MOST_LOST * trial.replicates as f64) {
        let message = format!(
            "{} of {} simulated data sets could not be fitted; in the first, {}",
            lost.len(),
            trial.replicates,
            fault.message
        );
        let help = "vague priors simulate extreme data; narrow them for this test, or fix those nodes with `--given`";
        return Err(Fault { message, ..fault.clone() }.help(help).into());
    }
    let kept: Vec<Vec<[f64; 2]>> = kept.into_iter().flatten().collect();
    Ok((plan, judge(&blank.instance, &quantities, &kept, lost.len())))
}

/// The test needs exact draws from the model's own joint distribution.
fn check_generative(model: &Model) -> Result<()> {
    if let Some(score) = model.scores.first() {
        let fault = Fault::new("a `score` has no normaliser, so the model cannot be drawn from exactly");
        return Err(fault
            .at(score.span, "this one")
            .help("write the term as a distribution, or leave it out for this test"));
    }
    let unnormalised = model.unnormalised();
    for factor in &model.factors {
        let reads_own = |term: &crate::model::Term| term.nodes().contains(&factor.node);
        if factor.family == Family::Flat && !factor.ordered && unnormalised.contains(&factor.node) {
            let fault = Fault::new(format!(
                "the prior of `{}` is not normalised, so it cannot be drawn from exactly",
                model[factor.node].name
            ));
            return Err(fault
                .at(factor.family_span, "its bounds are random")
                .help("write `Uniform(lo, hi)` for this test"));
        } else if let Some(found) =
            factor.censoring.as_ref().filter(|found| !reads_own(&found.condition) || found.bounds.iter().any(reads_own))
        {
            let fault = Fault::new(format!(
                "the model does not say how `{}` comes to be censored, so that cannot be simulated",
                model[factor.node].name
            ));
            return Err(fault
                .at(found.span, "this")
                .help("censor at a known limit for this test, as in `censored (c, inf) if y[n] >= c`"));
        }
    }
    Ok(())
}

/// Some elements of each unknown node, and the log density of each statement, which ties them to the data.
fn quantities(instance: &Instance) -> Vec<Quantity> {
    let (model, site, mut all) = (instance.model, Site::new(instance, &instance.scope), Vec::new());
    let unknown = &instance.scope.unknown;
    for node in model.node_ids().filter(|&node| model[node].is_random()) {
        let step = unknown.count(node).div_ceil(MOST_WATCHED).max(1);
        all.extend(unknown.elements(node).step_by(step).map(|element| Quantity::Element(node, element)));
    }
    let varies = |&id: &FactorId| unknown.any(model[id].node) || model[id].terms().any(|term| site.varies(term));
    all.extend(model.factor_ids().filter(|&id| !site.domain(id).is_empty()).filter(varies).map(Quantity::LogDensity));
    all
}

/// For each quantity, how far the sweeps from the truth move its rank, and its distance from the middle rank.
fn shifts(
    blank: &Blank,
    mut truth: Values,
    planner: Planner,
    quantities: &[Quantity],
    trial: &Trial,
    number: usize,
) -> Result<Vec<[f64; 2]>> {
    let model = blank.instance.model;
    for node in model.node_ids() {
        if let Some(element) =
            blank.outcomes.elements(node).find(|&element| truth.get(node)[element].abs() > LARGEST_OUTCOME)
        {
            let fault =
                Fault::new(format!("`{}` is {:.1e}", name_of(model, &truth, node, element), truth.get(node)[element]));
            return Err(fault.at(model[node].span, "too large to leave any digits for the rest"));
        }
    }
    let instance = blank.observing(&truth)?;
    let (site, plan) =
        (Site::new(&instance, &instance.scope), planner(&instance).map_err(|mut faults| faults.remove(0))?);
    let measure = |values: &Values| -> Vec<f64> {
        let of = |quantity: &Quantity| match *quantity {
            Quantity::Element(node, element) if instance.scope.unknown.has(node, element) => values.get(node)[element],
            Quantity::Element(..) => 0.0,
            Quantity::LogDensity(id) => {
                (laws::log_density(model, values, id, site.domain(id)).unwrap_or(f64::NEG_INFINITY) / GRAIN).round()
            }
        };
        quantities.iter().map(of).collect()
    };
    let warmup = if plan.is_exact() { 0 } else { trial.warmup };
    let (mut chain, mut values) = Chain::new(&instance, &plan, warmup, trial.seed, number as u64)?;
    (0..warmup).try_for_each(|_| chain.step(&site, &mut values))?;
    let mut walk = |values: &mut Values, sweeps: usize| {
        (0..sweeps).map(|_| chain.step(&site, values).map(|()| measure(values))).collect::<Result<Vec<_>>>()
    };
    let (reference, before) = (walk(&mut values, REFERENCE_SWEEPS)?, measure(&truth));
    let after = walk(&mut truth, TESTED_SWEEPS)?;

    let shift = |place: usize| {
        let side = |x: f64, other: f64| f64::from(x > other) - f64::from(x < other);
        let rank = |draw: &Vec<f64>| reference.iter().map(|other| side(draw[place], other[place])).sum::<f64>();
        let moved = |shape: fn(f64) -> f64| after.iter().map(|draw| shape(rank(draw)) - shape(rank(&before))).sum();
        [moved(|rank| rank), moved(f64::abs)]
    };
    Ok((0..quantities.len()).map(shift).collect())
}

fn judge(instance: &Instance, quantities: &[Quantity], replicates: &[Vec<[f64; 2]>], lost: usize) -> Verification {
    let model = instance.model;
    let check = |(place, quantity): (usize, &Quantity)| {
        // Scaled by its own squares, the sum has tails no heavier than a Gaussian's even if few shifts are not zero.
        let score = |which: usize| {
            let shifts = || replicates.iter().map(|shifts| shifts[place][which]);
            shifts().sum::<f64>() / shifts().map(|shift| shift * shift).sum::<f64>().sqrt().max(1.0)
        };
        let (name, moved) = match *quantity {
            Quantity::Element(node, element) => (
                name_of(model, &instance.values, node, element),
                replicates.iter().any(|shifts| shifts[place][0] != 0.0),
            ),
            Quantity::LogDensity(id) if model.factors_of(model[id].node).count() > 1 => (
                format!("log density of {} on line {}", model[model[id].node].name, model.quote(model[id].span).0),
                true,
            ),
            Quantity::LogDensity(id) => (format!("log density of {}", model[model[id].node].name), true),
        };
        Check { name, location: score(0), spread: score(1), moved }
    };
    let standard = Univariate::new(Family::Normal(Spread::Sd), &[0.0, 1.0]);
    let limit = -standard.quantile(FALSE_ALARM / (4 * quantities.len()) as f64);
    Verification {
        replicates: replicates.len(),
        lost,
        limit,
        checks: quantities.iter().enumerate().map(check).collect(),
    }
}
