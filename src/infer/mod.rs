//! Executes a plan: by formula wherever there is one, and by drawing for whatever is left.

mod bind;
mod centring;
mod chain;
mod conjugate;
mod discrete;
mod elements;
mod estimate;
mod exact;
mod fit;
mod forward;
mod gaussian;
mod general;
mod laws;
mod predict;
mod replay;
mod report;
mod simulate;
mod site;
mod start;
mod study;
mod sweep;
mod tape;
#[cfg(test)]
mod tests;
mod verify;

pub use bind::Instance;
pub use discrete::{Learnt, check_tables, costed, hopeful_plan, learn, outline, plan, tabulate};
pub use report::{labelled_data, pool};
pub use simulate::{Simulation, simulate};
pub use study::Study;
pub use verify::{Trial, verify};

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use crate::compile::{Goal, Plan};
use crate::data::NewRows;
use crate::eval::Values;
use crate::fault::{Fault, Result};
use crate::model::NodeId;
use crate::posterior::{Draws, Posterior, Sampling};
use chain::Watchers;
use exact::Solution;
use fit::Fit;
use forward::Pick;
use predict::Target;
use replay::Replay;
use report::{Recorder, Report};
use site::Site;

/// The numbers that are kept of an exact posterior whose summary needs no draws.
const SPARE_DRAWS: usize = 1 << 23;

#[derive(Clone)]
pub struct Settings {
    pub sampling: Sampling,
    /// The number of each chain, from 0.
    pub chains: Vec<u64>,
    pub seed: u64,
    /// The nodes to report, in place of the usual ones.
    pub only: Option<Vec<String>>,
    /// The one node to predict.
    pub target: Option<String>,
    pub covariance: bool,
    pub decode: bool,
    /// Each element of a chain is given only what comes up to it.
    pub filter: bool,
    /// The names of some elements, for each table of them together.
    pub joints: Vec<Vec<String>>,
    /// The result is to hold the draws.
    pub keeps: bool,
    /// The draws or the estimate of an earlier run, which take the place of its chains or its search.
    pub stored: Option<Arc<Draws>>,
    /// Once it is set, the chains end with the draws that they have.
    pub stop: Arc<AtomicBool>,
}

impl Settings {
    pub fn new(sampling: Sampling, chains: Vec<u64>, seed: u64) -> Self {
        let (only, target, covariance, decode, filter, joints, keeps, stored, stop) = Default::default();
        Self { sampling, chains, seed, only, target, covariance, decode, filter, joints, keeps, stored, stop }
    }

    /// The draws of an exact posterior are independent.
    fn sampling_for(&self, plan: &Plan) -> Sampling {
        if plan.is_exact() { Sampling { warmup: 0, thin: 1, ..self.sampling } } else { self.sampling }
    }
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
    let declared = dense.as_ref().unwrap_or(instance);
    let centred = declared.centred(plan)?;
    let instance = centred.as_ref().unwrap_or(declared);
    let site = Site::new(instance, &instance.scope);
    let mut posterior = Posterior { exact: plan.is_exact(), ..Posterior::default() };
    // At an estimate, what depends on a discrete unknown still has a distribution.
    let is_summed = |&node: &NodeId| {
        let above = instance.forms.random_in([&instance.model.element(node)]);
        plan.goal.is_estimate()
            && above
                .iter()
                .any(|&node| instance.model.is_finite(node) && instance.is_open(&instance.model.element(node)))
    };
    let (summed, nodes): (Vec<NodeId>, Vec<NodeId>) = nodes.into_iter().partition(is_summed);
    let mut report = Report::new(instance, &nodes, settings.covariance, &mut posterior.warnings)?;
    if settings.keeps {
        let is_whole = settings.only.is_none() && !plan.is_exact() || plan.goal.is_estimate();
        report.keep(instance, &if is_whole { replay::state(&site, plan) } else { Vec::new() });
    }
    let targets = match &new {
        Some(new) => predict::targets(instance, new, settings.target.as_deref(), &mut posterior.warnings)?,
        None => Vec::new(),
    };
    site.check_known_factors()?;
    let crawling: Vec<NodeId> = instance.model.node_ids().filter(|&node| plan.crawls(node)).collect();
    posterior.notes.extend((!crawling.is_empty()).then(|| {
        format!(
            "A junction tree over {} would be too large, so Gibbs sampling draws one element at a time.",
            site.names(&crawling[..crawling.len().min(8)])
        )
    }));
    if !plan.goal.is_estimate() {
        let targets = new.iter().flat_map(|new| targets.iter().map(move |&node| Target::new(instance, new, node)));
        find_posterior(&site, plan, settings, report, targets.collect::<Result<_>>()?, meter, &mut posterior)?;
        let site = Site::new(declared, &declared.scope);
        posterior.fit_of_means = Fit::of_means(&site, plan, &posterior.variables).unwrap_or_default();
        return Ok(posterior);
    }

    let mut values = instance.values.clone();
    match settings.stored.as_ref().and_then(|stored| Replay::new(&site, plan, stored)) {
        Some(mut replay) => replay.load(instance.model, 0, &mut values)?,
        None => values = estimate::climb(&site, plan, settings.seed, meter, &mut posterior)?,
    }
    if let Some(new) = &new {
        let known = instance.with_estimate(&values)?;
        for node in targets {
            predict_at_estimate(&known, &values, Target::new(&known, new, node)?, settings, meter, &mut posterior)?;
        }
    }
    posterior.fit = Fit::at(&site, &values, false)?;
    report.estimates(instance, &mut values, &mut posterior)?;
    if !summed.is_empty() || settings.decode || settings.filter || !settings.joints.is_empty() {
        let known = instance.with_estimate(&values)?;
        let report = Report::new(&known, &summed, false, &mut posterior.warnings)?;
        at_estimate(&known, settings, report, Vec::new(), meter, &mut posterior)?;
    }
    Ok(posterior)
}

/// Runs a hopeful plan that is one exact sum, and gives None if that fails. To cost the sum would take a tree over the
/// ancestors of the evidence, which the tree that answers the questions makes needless.
pub fn run_uncosted(instance: &Instance, plan: &Plan, settings: &Settings, meter: Meter) -> Option<Posterior> {
    let is_one_sum = matches!(&plan.sums[..], [sum] if plan.is_alone(sum));
    (is_one_sum && plan.is_exact()).then(|| run(instance, plan, settings, None, meter).ok())?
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
    let nothing = Report::new(known, &[], false, &mut posterior.warnings)?;
    let settings = Settings { decode: false, filter: false, joints: Vec::new(), ..settings.clone() };
    at_estimate(known, &settings, nothing, vec![target], meter, posterior)
}

fn at_estimate(
    known: &Instance,
    settings: &Settings,
    report: Report,
    targets: Vec<Target>,
    meter: Meter,
    posterior: &mut Posterior,
) -> Result<()> {
    let (plan, mut found) =
        (plan(known, Goal::Posterior).map_err(|mut faults| faults.remove(0))?, Posterior::default());
    let settings = Settings { keeps: false, stored: None, ..settings.clone() };
    find_posterior(&Site::new(known, &known.scope), &plan, &settings, report, targets, meter, &mut found)?;
    posterior.predictions.append(&mut found.predictions);
    posterior.variables.append(&mut found.variables);
    posterior.decoded.append(&mut found.decoded);
    posterior.joints.append(&mut found.joints);
    posterior.warnings.append(&mut found.warnings);
    let note = format!("What the estimate leaves unknown is averaged over draws, with seed {}.", settings.seed);
    posterior.notes.extend(found.sampling.map(|_| note).filter(|note| !posterior.notes.contains(note)));
    Ok(())
}

/// The discrete elements that `--joint` names.
fn named_elements(instance: &Instance, names: &[String]) -> Result<Vec<(NodeId, usize)>> {
    let (model, mut found) = (instance.model, Vec::new());
    for name in names {
        let node =
            model.find(name).map_or_else(|| model.named(name.split('[').next().unwrap_or(name), "--joint"), Ok)?;
        let is_named = |&element: &usize| {
            model[node].name == *name || bind::name_of(model, &instance.values, node, element) == *name
        };
        let is_open = |&element: &usize| instance.values.get(node).get(element).is_some_and(|value| value.is_nan());
        let own: Vec<_> =
            (0..instance.len(node)).filter(is_named).filter(is_open).map(|element| (node, element)).collect();
        if own.is_empty() || !model[node].is_random() || !model.is_finite(node) {
            return Err(Fault::new(format!("--joint names `{name}`, which is not a discrete element without a value"))
                .at(model[node].span, "declared here"));
        }
        found.extend(own.into_iter().filter(|element| !found.contains(element)).collect::<Vec<_>>());
    }
    Ok(found)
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
    let mut solution = Solution::begin(site, plan)?;
    report.ask(site.instance, &mut solution, settings.filter)?;
    solution.total(site)?;
    posterior.notes.extend(
        settings
            .filter
            .then(|| "Each element is filtered: it is given the observations up to its own step.".to_owned()),
    );
    if settings.decode {
        posterior.decoded = solution.decode(site.instance)?;
    }
    for names in &settings.joints {
        posterior.joints.push(solution.joint(site.instance, &named_elements(site.instance, names)?)?);
    }
    targets.iter_mut().try_for_each(|target| target.ask(&mut solution))?;
    if plan.is_exact() {
        posterior.log_evidence = solution.log_evidence(site)?;
        posterior.log_partition = solution.log_partition(site);
        posterior.fit = Fit::at(site, &solution.values, true)?;
    }

    let mut seen = None;
    let needs_draws = !plan.is_exact() || report.needs_draws() || targets.iter().any(Target::needs_draws);
    if needs_draws || settings.keeps {
        solution.finish(site)?;
        let mut sampling = settings.sampling_for(plan);
        if !needs_draws {
            sampling.draws = (SPARE_DRAWS / (report.n_only_kept() * sampling.chains).max(1)).clamp(1, sampling.draws);
        }
        let watchers = Watchers {
            troubles: Vec::new(),
            recorders: vec![report.recorder(site, plan, sampling)?],
            fit: (!plan.is_exact()).then(|| Fit::for_chains(site)),
            mixtures: targets.iter().map(|target| target.needs_draws().then(|| target.mixture())).collect(),
        };
        let found = seen.insert(chain::run(site, plan, &solution, &targets, watchers, sampling, settings, meter)?);
        if settings.stop.load(Ordering::Relaxed) {
            let nothing = || Fault::new("the run was interrupted before its first draw, so nothing was saved");
            sampling = Recorder::trim(&mut found.recorders, sampling).ok_or_else(nothing)?;
            // They would rest on draws that were trimmed, and so differ from those that the saved run gives.
            targets.clear();
            // It is spread over the draws that were asked for, so it may have seen hardly any.
            found.fit = None;
            posterior.is_interrupted = true;
        }
        posterior.sampling = needs_draws.then_some(sampling);
    }

    for (place, target) in targets.iter().enumerate() {
        let mixture = seen.as_ref().and_then(|seen| seen.mixtures[place].as_ref());
        posterior.predictions.push(target.finish(mixture, &mut posterior.warnings)?);
    }
    posterior.warnings.extend(seen.iter().flat_map(|seen| &seen.troubles).flat_map(|troubles| troubles.warnings(site)));
    if let Some(fit) = seen.as_ref().and_then(|seen| seen.fit.as_ref()) {
        posterior.fit = fit.errors(site.model);
    }
    if settings.only.as_ref().is_some_and(Vec::is_empty) {
        return Ok(());
    }
    // The summaries can reuse the memory of the tables.
    drop(solution);
    report.finish(site.instance, plan, seen.as_ref().map_or(&[], |seen| &seen.recorders), posterior);
    Ok(())
}
