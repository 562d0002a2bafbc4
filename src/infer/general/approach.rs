//! Brings a start near to the data, and among the modes of a mixture finds a high one.

use super::chart::Chart;
use super::climb::dominant;
use super::runaway;
use crate::compile::General;
use crate::distribution::Family;
use crate::eval::Values;
use crate::fault::Result;
use crate::infer::forward::{Forward, Pick};
use crate::infer::site::Site;
use crate::model::{Factor, NodeId};
use crate::numeric::optimise::{self, Outcome, maximise};
use crate::numeric::random::Rng;

/// The most coordinates that are searched for a way in which flat priors leave the posterior improper.
const MOST_SURVEYED: usize = 300;
/// The starts that are tried under hidden labels: as many as make up so many labels, within these limits.
const LABELS_TRIED: usize = 20_000;
const STARTS: (usize, usize) = (3, 8);

/// Moves a position that the chart has entered. Parents of continuous nodes stay, since the density may peak where
/// those collapse. Gives the height that it reached.
pub fn approach(
    site: &Site,
    chart: &mut Chart,
    values: &mut Values,
    position: &mut [f64],
    is_surveyed: bool,
    rng: &mut Rng,
) -> Result<f64> {
    let model = site.model;
    let is_latent = |factor: &&Factor| {
        site.scope.unknown.any(factor.node) && !model[factor.node].is_observed() && !model.is_discrete(factor.node)
    };
    let parents_of = |factor: &Factor| {
        let parents = site.instance.forms.random_in(factor.arguments.iter().map(|argument| &argument.term));
        Vec::from_iter(parents.into_iter().filter(|&parent| parent != factor.node))
    };
    let parents: Vec<NodeId> = model.factors.iter().filter(is_latent).flat_map(parents_of).collect();
    let elements: Vec<(NodeId, usize)> = (0..position.len()).map(|place| chart.element(place)).collect();
    let free: Vec<usize> = (0..position.len()).filter(|&place| !parents.contains(&elements[place].0)).collect();
    let (mut whole, mut slopes) = (position.to_vec(), position.to_vec());
    let mut target = |z: &[f64], gradient: &mut [f64]| {
        free.iter().zip(z).for_each(|(&place, &z)| whole[place] = z);
        let height = chart.log_density(model, values, &whole, &mut slopes);
        gradient.iter_mut().zip(&free).for_each(|(slope, &place)| *slope = slopes[place]);
        height
    };
    let mut z: Vec<f64> = free.iter().map(|&place| position[place]).collect();

    let is_flat = |&(node, _): &(NodeId, usize)| model.factors_of(node).any(|id| model[id].family == Family::Flat);
    if is_surveyed
        && free.len() <= MOST_SURVEYED
        && elements.iter().any(is_flat)
        && let Some(Outcome::Level { direction, .. } | Outcome::Unbounded { direction }) =
            maximise(&mut z.clone(), &mut target)
    {
        let leading: Vec<(NodeId, usize)> =
            dominant(&direction).into_iter().map(|place| elements[free[place]]).collect();
        if !leading.is_empty() && leading.iter().all(is_flat) {
            return Err(runaway(site, &leading));
        }
    }
    let height = optimise::approach(&mut z, &mut target, rng);
    free.iter().zip(z).for_each(|(&place, z)| position[place] = z);
    Ok(height)
}

/// Tries several starts for nodes under hidden labels, and keeps the best. From the prior alone, one label may take
/// all the data and the others never get any. So all but the first start are fitted to random labels.
pub fn seek(site: &Site, marginal: &General, values: &mut Values, rng: &mut Rng) -> Result<()> {
    let Some(sum) = &marginal.summed else { return Ok(()) };
    let (factors, scores) =
        ([&marginal.factors[..], &sum.factors].concat(), [&marginal.scores[..], &sum.scores].concat());
    let mut charts = [
        Chart::new(site, &General { factors, scores, summed: None, ..marginal.clone() }, true)?,
        Chart::new(site, marginal, true)?,
    ];
    let mut labels = Forward::new(site.instance, &site.scope.unknown.only(|node| sum.nodes.contains(&node)));
    let count: usize = sum.nodes.iter().map(|&node| site.scope.unknown.count(node)).sum();
    let mut best = (f64::NEG_INFINITY, values.clone());
    for start in 0..(LABELS_TRIED / count.max(1)).clamp(STARTS.0, STARTS.1) {
        let (mut tried, mut height) = (values.clone(), f64::NAN);
        if start > 0 && labels.run(site.model, &mut tried, &mut Pick::Draw(rng)).is_err() {
            continue;
        }
        for chart in &mut charts[usize::from(start == 0)..] {
            let mut position = vec![0.0; chart.len()];
            chart.enter(&mut tried, &mut position);
            height = approach(site, chart, &mut tried, &mut position, false, rng)?;
            chart.leave(site.model, &mut tried, &position);
        }
        best = if height > best.0 { (height, tried) } else { best };
    }
    *values = best.1;
    Ok(())
}
