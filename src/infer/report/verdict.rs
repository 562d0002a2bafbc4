//! Judges whether the chains have converged, on what the data identify.

use crate::compile::{Plan, Rotation};
use crate::fault::listed;
use crate::infer::bind::Request;
use crate::infer::fit::spread_over;
use crate::infer::site::Site;
use crate::model::{Model, NodeId};
use crate::posterior::diagnostics::Description;
use crate::posterior::{Posterior, Summary};

const HIGHEST_RHAT: f64 = 1.03;
/// A label that seldom changes has a noisy R-hat.
const HIGHEST_FOR_LABELS: f64 = 1.1;
const LOWEST_ESS: f64 = 200.0;

/// The cells of each product that stand in for its factors.
const WATCHED: usize = 12;

/// The worst of some elements: its figure and its name, and how many are past the limit.
#[derive(Default)]
struct Worst {
    found: Option<(f64, String)>,
    count: usize,
}

/// For each rotation, some cells of the mean that its factors multiply to.
pub fn products(site: &Site, plan: &Plan) -> Vec<Request> {
    let product = |rotation: &Rotation| {
        let factor = &site.model[rotation.factor];
        let cells = spread_over(site.domain(rotation.factor), WATCHED).across(&factor.own, &site.instance.values);
        // A short domain repeats its cells, so that every rotation has the same number.
        let cells = spread_over(&cells, WATCHED);
        let domain = cells.select(&(0..WATCHED).map(|row| (row % cells.len()) as u32).collect::<Vec<_>>());
        Request { node: factor.node, domain, terms: vec![(rotation.watched.clone(), Vec::new())] }
    };
    plan.rotations.iter().map(product).collect()
}

/// `products` describes what the function of that name asked for. `label` has the highest R-hat among the labels that
/// are drawn one at a time.
pub fn judge(
    model: &Model,
    plan: &Plan,
    products: &[Description],
    label: Option<(f64, String)>,
    posterior: &mut Posterior,
) {
    let (mut high, mut low, mut judged) = (Worst::default(), Worst::default(), false);
    let mut look = |rhat: Option<f64>, ess: Option<f64>, name: &dyn Fn() -> String| {
        judged |= rhat.is_some();
        rhat.filter(|&rhat| rhat > HIGHEST_RHAT).into_iter().for_each(|rhat| high.add(rhat, name));
        ess.filter(|&ess| ess < LOWEST_ESS).into_iter().for_each(|ess| low.add(-ess, name));
    };
    if let Some((rhat, name)) = label.filter(|label| label.0 > HIGHEST_FOR_LABELS) {
        look(Some(rhat), None, &|| format!("`{name}`"));
    }
    for variable in posterior.variables.iter().filter(|variable| !variable.rotates) {
        for (place, summary) in variable.summaries.iter().enumerate() {
            if let Summary::Drawn { rhat, ess_bulk, .. } = summary {
                look(rhat, ess_bulk, &|| format!("`{}`", variable.element_name(place)));
            }
        }
    }
    for (rotation, cells) in plan.rotations.iter().zip(products.chunks_exact(WATCHED)) {
        let child = &model[model[rotation.factor].node].name;
        let figures = || cells.iter().map(|cell| cell.convergence);
        figures().for_each(|found| look(found.rhat, found.ess_bulk, &|| format!("a cell of the mean of `{child}`")));
        let rhat = figures().filter_map(|found| found.rhat).reduce(f64::max);
        let ess = figures().filter_map(|found| found.ess_bulk).reduce(f64::min);
        let found =
            rhat.zip(ess).map(|(rhat, ess)| format!(": R-hat is at most {rhat:.3} and the bulk ESS at least {ess:.0}"));
        let names = |nodes: &[NodeId]| listed(nodes.iter().map(|&node| &model[node].name));
        if let Some(plate) = rotation.relabelled {
            posterior.notes.push(format!(
                "The labels of {} can be swapped without changing the model, so the summaries of {} may mix them. \
                 Convergence is judged on the distribution of {child}{}. `ordered` on one parameter gives the labels a meaning.",
                model[plate].name,
                names(&rotation.nodes),
                found.unwrap_or_default()
            ));
            continue;
        }
        posterior.notes.push(format!(
            "{} can rotate or change sign without changing the product of {}, so their own means and R-hat say little. \
             Convergence is judged on cells of the mean of {child}{}.",
            names(&rotation.nodes),
            if rotation.nodes.len() == rotation.factors.len() {
                "the two".to_owned()
            } else {
                names(&rotation.factors)
            },
            found.unwrap_or_default()
        ));
    }

    if let Some((rhat, name)) = &high.found {
        posterior.warnings.push(format!(
            "the chains have not converged: R-hat is {rhat:.2} for {name}{}; raise --warmup and --draws, or if the posterior has several modes start in one with --init",
            high.others(&format!("above {HIGHEST_RHAT}"))
        ));
    }
    if let Some((ess, name)) = &low.found {
        posterior.warnings.push(format!(
            "the draws are too few to trust: the bulk ESS is {:.0} for {name}{}; raise --draws",
            (-ess).floor(),
            low.others(&format!("below {LOWEST_ESS}"))
        ));
    }
    if !judged && posterior.sampling.is_some_and(|sampling| sampling.draws < 4) {
        posterior.warnings.push("convergence cannot be judged on fewer than 4 draws a chain".to_owned());
    }
}

impl Worst {
    fn add(&mut self, badness: f64, name: &dyn Fn() -> String) {
        self.count += 1;
        if self.found.as_ref().is_none_or(|(worst, _)| badness > *worst) {
            self.found = Some((badness, name()));
        }
    }

    fn others(&self, past: &str) -> String {
        if self.count > 1 { format!(", and {past} for {} more", self.count - 1) } else { String::new() }
    }
}
