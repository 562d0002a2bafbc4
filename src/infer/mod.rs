//! Executes a plan: by formula wherever there is one, and by drawing for whatever is left.

mod bind;
mod chain;
mod conjugate;
mod elements;
mod estimate;
mod exact;
mod fit;
mod forward;
mod gaussian;
mod general;
mod laws;
mod predict;
mod report;
mod simulate;
mod site;
mod start;
mod sweep;
mod tape;
#[cfg(test)]
mod tests;
mod verify;

pub use bind::Instance;
pub use simulate::{Simulation, simulate};
pub use verify::{Trial, verify};

use crate::compile::{self, Goal, Plan};
use crate::data::NewRows;
use crate::eval::Values;
use crate::fault::Result;
use crate::posterior::{Posterior, Sampling};
use chain::Watchers;
use exact::Solution;
use fit::Fit;
use forward::Pick;
use predict::Target;
use report::Report;
use site::Site;

pub struct Settings {
    pub sampling: Sampling,
    pub seed: u64,
    /// The nodes to report, in place of the usual ones.
    pub only: Option<Vec<String>>,
    /// The one node to predict.
    pub target: Option<String>,
    pub covariance: bool,
}

/// Sweeps made, over all chains.
#[derive(Clone, Copy)]
pub struct Progress {
    pub done: u64,
    pub total: u64,
    pub warming_up: bool,
}

type Meter<'a> = &'a (dyn Fn(Progress) + Sync);

pub fn run(
    instance: &Instance,
    plan: &Plan,
    settings: &Settings,
    new: Option<NewRows>,
    meter: Meter,
) -> Result<Posterior> {
    let nodes = report::choose(instance, settings.only.as_deref())?;
    let dense = instance.with_dense(&nodes)?;
    let instance = dense.as_ref().unwrap_or(instance);
    let site = Site::new(instance, &instance.scope);
    let mut posterior = Posterior { exact: plan.is_exact(), ..Posterior::default() };
    let report = Report::new(instance, &nodes, settings.covariance, &mut posterior.warnings)?;
    let targets = match &new {
        Some(new) => predict::targets(instance, new, settings.target.as_deref(), &mut posterior.warnings)?,
        None => Vec::new(),
    };
    site.check_known_factors()?;
    if !plan.goal.is_estimate() {
        let targets = new.iter().flat_map(|new| targets.iter().map(move |&node| Target::new(instance, new, node)));
        find_posterior(&site, plan, settings, report, targets.collect::<Result<_>>()?, meter, &mut posterior)?;
        return Ok(posterior);
    }

    let mut values = estimate::climb(&site, plan, settings.seed, meter, &mut posterior)?;
    if let Some(new) = &new {
        let known = instance.with_estimate(&values)?;
        for node in targets {
            predict_at_estimate(&known, &values, Target::new(&known, new, node)?, settings, meter, &mut posterior)?;
        }
    }
    posterior.fit = Fit::at(&site, &values, false)?;
    report.estimates(instance, &mut values, &mut posterior)?;
    Ok(posterior)
}

/// `known` has the estimate as given values. What a new row still leaves open is inferred as usual.
fn predict_at_estimate(
    known: &Instance,
    values: &Values,
    target: Target,
    settings: &Settings,
    meter: Meter,
    posterior: &mut Posterior,
) -> Result<()> {
    if target.rests_on_latents() {
        let mut mixture = target.mixture();
        mixture.add(known.model, &target, values, &mut Pick::Mode)?;
        posterior.predictions.push(target.finish(Some(&mixture), &mut posterior.warnings)?);
        return Ok(());
    }
    let plan = compile::plan(known.model, known.facts(), Goal::Posterior).map_err(|mut faults| faults.remove(0))?;
    let (name, mut found) = (&known.model[target.node()].name, Posterior::default());
    let nothing = Report::new(known, &[], false, &mut found.warnings)?;
    find_posterior(&Site::new(known, &known.scope), &plan, settings, nothing, vec![target], meter, &mut found)?;
    posterior.predictions.append(&mut found.predictions);
    posterior.warnings.append(&mut found.warnings);
    let note = |_| format!("The prediction of {name} averages draws at the estimate, with seed {}.", settings.seed);
    posterior.notes.extend(found.sampling.map(note));
    Ok(())
}

fn find_posterior(
    site: &Site,
    plan: &Plan,
    settings: &Settings,
    mut report: Report,
    mut targets: Vec<Target>,
    meter: Meter,
    posterior: &mut Posterior,
) -> Result<()> {
    let mut solution = Solution::new(site, plan)?;
    report.ask(site.instance, &mut solution)?;
    targets.iter_mut().try_for_each(|target| target.ask(&mut solution))?;
    if plan.is_exact() {
        posterior.log_evidence = solution.log_evidence(site)?;
        posterior.fit = Fit::at(site, &solution.values, true)?;
    }

    let mut seen = None;
    if !plan.is_exact() || report.needs_draws() || targets.iter().any(Target::needs_draws) {
        let independent = Sampling { warmup: 0, thin: 1, ..settings.sampling };
        let sampling = if plan.is_exact() { independent } else { settings.sampling };
        let watchers = Watchers {
            troubles: Vec::new(),
            recorders: vec![report.recorder(site, plan, sampling)?],
            fit: (!plan.is_exact()).then(|| Fit::for_chains(site)),
            mixtures: targets.iter().map(|target| target.needs_draws().then(|| target.mixture())).collect(),
        };
        seen = Some(chain::run(site, plan, &solution, &targets, watchers, sampling, settings.seed, meter)?);
        posterior.sampling = Some(sampling);
    }

    for (place, target) in targets.iter().enumerate() {
        let mixture = seen.as_ref().and_then(|seen| seen.mixtures[place].as_ref());
        posterior.predictions.push(target.finish(mixture, &mut posterior.warnings)?);
    }
    posterior.warnings.extend(seen.iter().flat_map(|seen| &seen.troubles).flat_map(|troubles| troubles.warnings(site)));
    if let Some(fit) = seen.as_ref().and_then(|seen| seen.fit.as_ref()) {
        posterior.fit = fit.errors(site.model);
    }
    report.finish(site.instance, plan, seen.as_ref().map_or(&[], |seen| &seen.recorders), posterior);
    Ok(())
}
