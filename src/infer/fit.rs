//! How far each observed node lies from the posterior mean of its likelihood's mean.

use super::bind::censored;
use super::elements::Piece;
use super::laws::Laws;
use super::site::Site;
use crate::compile::Plan;
use crate::distribution::Family;
use crate::eval::{Context, Domain, Evaluator, Values};
use crate::fault::Result;
use crate::model::{FactorId, Model, NodeId, ValueType};
use crate::numeric::vector::axpy;
use crate::posterior::{Summary, Variable};

/// The most elements of a statement that are looked at: once, and in many draws.
const MOST_ONCE: usize = 50_000;
const MOST_REPEATEDLY: usize = 10_000;

#[derive(Clone)]
pub struct Fit {
    samples: Vec<Sample>,
    states: f64,
}

#[derive(Clone)]
struct Sample {
    factor: FactorId,
    /// How many elements each of the sample stands for.
    weight: f64,
    observed: Vec<f64>,
    mean: Mean,
    totals: Vec<f64>,
}

#[derive(Clone)]
enum Mean {
    Argument(Evaluator),
    /// With the place of each element in its draw.
    Law(Box<Laws>, Vec<usize>),
}

impl Fit {
    /// The errors at one state. If it holds posterior means, a mean that is not linear in them is left out, and
    /// so is one that depends on nodes that were summed out.
    pub fn at(site: &Site, values: &Values, of_means: bool) -> Result<Vec<(String, f64)>> {
        let is_summed = |node: &NodeId| site.scope.unknown.any(*node) && site.model.is_finite(*node);
        let mut fit = Self::new(site, site.instance.context(), MOST_ONCE, |id| {
            !site.instance.forms.random_in(site.model[id].terms()).iter().any(is_summed)
        });
        let is_known = |id: FactorId| !site.model[id].terms().any(|term| site.varies(term));
        let is_linear = |id: FactorId| {
            let (factor, forms) = (&site.model[id], &site.instance.forms);
            let is_affine = |term| {
                forms
                    .affine(
                        term,
                        &Vec::from_iter(site.model.node_ids().filter(|&node| site.scope.unknown.any(node))),
                        &[],
                    )
                    .is_ok()
            };
            factor.family.is_count() && factor.terms().all(is_affine)
        };
        fit.samples.retain(|sample| {
            !of_means || matches!(sample.mean, Mean::Argument(_)) || is_known(sample.factor) || is_linear(sample.factor)
        });
        fit.add(site.model, values)?;
        Ok(fit.errors(site.model))
    }

    /// The errors with each factor of a product at its own posterior mean. None if there are none, or they are not reported.
    pub fn of_means(site: &Site, plan: &Plan, variables: &[Variable]) -> Option<Vec<(String, f64)>> {
        let (model, mut values) = (site.model, site.instance.values.clone());
        let products = Vec::from_iter(plan.rotations.iter().filter(|rotation| rotation.relabelled.is_none()));
        let is_reported = |node: &NodeId| variables.iter().any(|variable| variable.name == model[*node].name);
        if products.is_empty() || !products.iter().flat_map(|rotation| &rotation.factors).all(is_reported) {
            return None;
        }
        for variable in variables {
            let stored = values.get_mut(model.find(&variable.name)?);
            for (element, summary) in variable.elements.iter().zip(variable.summaries.iter()) {
                if let (Summary::Exact(moments) | Summary::Drawn { moments, .. }, Some(value)) =
                    (summary, stored.get_mut(element))
                {
                    *value = moments.mean.unwrap_or(f64::NAN);
                }
            }
        }
        let mut fit = Self::new(site, site.instance.context(), MOST_REPEATEDLY, |id| {
            products.iter().any(|rotation| rotation.factor == id)
        });
        fit.add(model, &values).ok().map(|()| fit.errors(model))
    }

    pub fn for_chains(site: &Site) -> Self {
        Self::new(site, site.context(), MOST_REPEATEDLY, |_| true)
    }

    fn new(site: &Site, context: Context, most: usize, is_kept: impl Fn(FactorId) -> bool) -> Self {
        let is_scored = |&id: &FactorId| {
            let node = &site.model[site.model[id].node];
            node.is_observed()
                && !matches!(node.values, ValueType::Label(_))
                && !site.domain(id).is_empty()
                && site.model[id].family != Family::Flat
                && is_kept(id)
        };
        Self {
            samples: site.model.factor_ids().filter(is_scored).map(|id| Sample::new(site, context, id, most)).collect(),
            states: 0.0,
        }
    }

    pub fn add(&mut self, model: &Model, values: &Values) -> Result<()> {
        self.states += 1.0;
        self.samples.iter_mut().try_for_each(|Sample { mean, totals, .. }| match mean {
            Mean::Argument(evaluator) => {
                axpy(1.0, evaluator.array(values), totals);
                Ok(())
            }
            Mean::Law(laws, places) => laws.each(model, values, |row, mut law| {
                totals[row] += law.marginal(places[row]).mean.unwrap_or(f64::NAN);
                Ok(())
            }),
        })
    }

    pub fn merge(&mut self, other: &Self) {
        self.states += other.states;
        self.samples
            .iter_mut()
            .zip(&other.samples)
            .for_each(|(sample, more)| axpy(1.0, &more.totals, &mut sample.totals));
    }

    /// The root mean square error of each node whose likelihood has a mean.
    pub fn errors(&self, model: &Model) -> Vec<(String, f64)> {
        let of_node = |node| {
            let (mut count, mut squares) = (0.0, 0.0);
            for Sample { weight, observed, totals, .. } in
                self.samples.iter().filter(|sample| model[sample.factor].node == node)
            {
                count += weight * observed.len() as f64;
                squares += weight
                    * observed.iter().zip(totals).map(|(y, total)| (y - total / self.states).powi(2)).sum::<f64>();
            }
            Some((model[node].name.clone(), (squares / count).sqrt())).filter(|(_, error)| error.is_finite())
        };
        model.node_ids().filter_map(of_node).collect()
    }
}

impl Sample {
    fn new(site: &Site, context: Context, id: FactorId, most: usize) -> Self {
        let (factor, values) = (&site.model[id], &site.instance.values);
        let [all, _] = &censored::split(site.model, values, id, site.domain(id));
        let width = values.count(&factor.own).max(1);
        let rows = spread_over(all, most.div_ceil(width));
        let cells = rows.across(&factor.own, values);
        let mut observed = site.instance.context().evaluate(&cells, &site.model.element(factor.node));
        let domain = cells.filter(|row| !observed[row].is_nan());
        observed.retain(|value| !value.is_nan());
        let mean = match factor.family {
            Family::Normal(_) | Family::MvNormal(_) if factor.bounds.is_none() => {
                Mean::Argument(context.array(&domain, factor.arguments[0].term.clone()))
            }
            _ => {
                let places = (0..domain.len()).map(|row| domain.element(row) % width).collect();
                let draws = Piece { factor: id, places: Vec::new(), domain }.draws(site.model, values);
                Mean::Law(Laws::new(context, id, &draws).into(), places)
            }
        };
        Self {
            factor: id,
            weight: all.len() as f64 / rows.len().max(1) as f64,
            totals: vec![0.0; observed.len()],
            observed,
            mean,
        }
    }
}

/// At most so many rows, one from each equal stretch. Their places in the stretches follow the golden ratio, so that
/// they keep step with no axis.
pub fn spread_over(domain: &Domain, most: usize) -> Domain {
    if domain.len() <= most {
        return domain.clone();
    }
    let stretch = domain.len() as f64 / most as f64;
    let row = |place: usize| ((place as f64 + (place as f64 * 0.618_033_988_749_895).fract()) * stretch) as u32;
    domain.select(&(0..most).map(row).collect::<Vec<_>>())
}
