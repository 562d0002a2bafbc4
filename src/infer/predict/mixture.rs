//! The predictive as a mixture: one component for each draw, which is the target's own distribution given that draw.

use std::f64::consts::TAU;

use super::Target;
use super::blend::{Blend, Component};
use super::sums::Sums;
use crate::compile::Gaussian;
use crate::distribution::Family;
use crate::eval::{Context, Evaluator, Values};
use crate::fault::Result;
use crate::infer::bind::censored;
use crate::infer::elements::Piece;
use crate::infer::forward::{Forward, Pick};
use crate::infer::laws::{self, Law, Laws, draws_on};
use crate::infer::site::Site;
use crate::model::Model;
use crate::numeric::simd::vectorize;
use crate::numeric::vector;

/// Few enough rows for every column to stay in the first cache.
const BLOCK: usize = 256;

#[derive(Clone)]
pub struct Mixture {
    pub(super) blend: Blend,
    /// Present if the discrete unknowns are summed out, which then describes the target.
    pub(super) sums: Option<Sums>,
    /// On the extended plates.
    values: Values,
    forward: Forward,
    /// By piece of the target.
    sources: Vec<Source>,
    /// The elements that are inferred with the rest, and so have a value in each draw but no distribution of their own.
    drawn: Vec<u32>,
    /// By piece of the evidence, with its values.
    weighers: Vec<(Laws, Vec<f64>)>,
    /// Present if the evidence depends on the target, whose density then needs the rest drawn again at its held values.
    again: Option<Forward>,
    component: Component,
}

#[derive(Clone)]
enum Source {
    /// The mean and the variance.
    Gaussian([Evaluator; 2]),
    Laws(Box<Laws>),
}

impl Mixture {
    pub(super) fn new(target: &Target) -> Self {
        let (instance, node) = (&target.extension.instance, target.node());
        let (model, fitted) = (instance.model, &instance.scope.unknown);
        let scope = target.needed.clone().into();
        let site = Site::new(instance, &scope);
        let new = target
            .needed
            .without(fitted)
            .only(|node| !target.sums.as_ref().is_some_and(|sums| sums.nodes.contains(&node)));

        let ancestors = model
            .ancestors(target.evidence.pieces.iter().map(|piece| model[piece.factor].node), |parent| new.any(parent));
        let is_cause = new.any(node) && ancestors.contains(&node);
        let spans_rows = target.extension.spans_rows(node);
        let is_drawn = |element| fitted.has(node, element) || (is_cause || spans_rows) && new.has(node, element);
        let is_recursive = model.order.iter().any(|group| group.recursive && group.nodes.contains(&node));
        let can_pin = is_cause && !spans_rows && !is_recursive && target.evidence.has_one_target_a_group();
        let weigher = |piece: &Piece| {
            let draws = piece.draws(model, &instance.values);
            (Laws::new(site.context(), piece.factor, &draws), draws_on(model, &instance.values, piece.factor, &draws))
        };
        Self {
            blend: Blend::new(target.held.len(), target.labels.len()),
            sums: target.sums.clone(),
            values: instance.values.clone(),
            forward: Forward::new(instance, &new),
            sources: target
                .pieces
                .iter()
                .filter(|_| target.sums.is_none())
                .map(|piece| Source::new(site.context(), piece))
                .collect(),
            drawn: (0..target.held.len() as u32)
                .filter(|&row| target.sums.is_none() && is_drawn(target.elements.domain.element(row as usize)))
                .collect(),
            weighers: target.evidence.pieces.iter().map(weigher).collect(),
            again: can_pin.then(|| Forward::new(instance, &new.only(|other| other != node))),
            component: Component::new(target.held.len(), target.labels.len()),
        }
    }

    /// Adds the component at these values of the fitted unknowns.
    pub fn add(&mut self, model: &Model, target: &Target, fitted: &Values, pick: &mut Pick) -> Result<()> {
        let (node, domain) = (target.node(), &target.elements.domain);
        target.extension.embed(fitted, &mut self.values);
        self.forward.run(model, &mut self.values, pick)?;
        self.describe(model, target, pick)?;
        let weights = self.weigh(model, target)?;
        for &row in &self.drawn {
            let (row, component) = (row as usize, &mut self.component);
            let x = self.values.get(node)[domain.element(row)];
            (component.mean[row], component.variance[row]) = (x, 0.0);
            (component.below[row], component.log_density[row]) = (f64::from(x <= target.held[row]), f64::NAN);
            let probs = &mut component.probs[row * target.labels.len()..];
            probs.iter_mut().zip(&target.labels).for_each(|(p, (value, _))| *p = f64::from(x == *value));
        }
        if !weights.is_empty() {
            self.component.log_density.iter_mut().zip(&weights).for_each(|(density, weight)| *density += weight);
            self.component.log_weight = weights;
        }
        if let Some(again) = &mut self.again {
            let stored = self.values.get_mut(node);
            for row in self.drawn.iter().map(|&row| row as usize).filter(|&row| !target.held[row].is_nan()) {
                stored[domain.element(row)] = target.held[row];
            }
            again.run(model, &mut self.values, pick)?;
            let mut first = self.component.clone();
            self.describe(model, target, pick)?;
            let densities = self.weigh(model, target)?.into_iter().zip(&self.component.log_density);
            first.log_density = densities.map(|(weight, density)| weight + density).collect();
            self.component = first;
        }
        self.blend.add(&self.component);
        Ok(())
    }

    pub fn merge(&mut self, other: &Self) {
        self.blend.merge(&other.blend);
        self.sums.iter_mut().zip(&other.sums).for_each(|(sums, more)| sums.merge(more));
    }

    /// Fills the component with each element's distribution given its parents.
    fn describe(&mut self, model: &Model, target: &Target, pick: &mut Pick) -> Result<()> {
        let Self { values, component, .. } = self;
        for (source, piece) in self.sources.iter_mut().zip(&target.pieces) {
            match source {
                Source::Gaussian([mean, variance]) => {
                    let moments = mean.array(values).chunks(BLOCK).zip(variance.array(values).chunks(BLOCK));
                    let mut is_valid = true;
                    for (moments, places) in moments.zip(piece.places.chunks(BLOCK)) {
                        is_valid &= describe_gaussian(moments, places, &target.held, component);
                    }
                    if !is_valid || self.blend.is_empty() {
                        let draws = piece.draws(model, values);
                        (0..2).try_for_each(|place| {
                            laws::check_argument(Context::once(model, values), piece.factor, place, &draws)
                        })?;
                    }
                }
                Source::Laws(laws) => {
                    let (width, is_cut) =
                        (values.count(&model[piece.factor].own), model[piece.factor].bounds.is_some());
                    laws.each(model, values, |row, mut law| {
                        let (place, mut marginal) =
                            (piece.places[row] as usize, law.marginal(piece.domain.element(row) % width));
                        let probs = &mut component.probs[place * target.labels.len()..];
                        probs
                            .iter_mut()
                            .zip(&target.labels)
                            .for_each(|(p, &(value, _))| *p = law.log_density(&[value]).exp());
                        // A truncated distribution has no formula for its moments.
                        if let (true, Law::One(law), Pick::Draw(rng)) = (is_cut, &law, &mut *pick) {
                            (marginal.mean, marginal.variance) = (Some(law.draw(rng)), Some(0.0));
                        }
                        let (held, law) = (target.held[place], marginal.law.filter(|_| !target.held[place].is_nan()));
                        component.mean[place] = marginal.mean.unwrap_or(f64::NAN);
                        component.variance[place] = marginal.variance.unwrap_or(f64::NAN);
                        component.below[place] = law.map_or(f64::NAN, |law| law.cdf(held));
                        component.log_density[place] = law.map_or(f64::NAN, |law| law.log_density(held));
                        Ok(())
                    })?;
                }
            }
        }
        Ok(())
    }

    /// For each predicted element, the log likelihood of the evidence in its group. Empty if there is none.
    fn weigh(&mut self, model: &Model, target: &Target) -> Result<Vec<f64>> {
        let evidence = &target.evidence;
        let mut totals = vec![0.0; evidence.n_groups];
        self.sums
            .iter_mut()
            .try_for_each(|sums| sums.describe(target, &self.values, &mut self.component, &mut totals))?;
        let is_summed = |laws: &Laws| self.sums.as_ref().is_some_and(|sums| sums.factors.contains(&laws.factor));
        for ((laws, draws), groups) in
            self.weighers.iter_mut().zip(&evidence.groups).filter(|((laws, _), _)| !is_summed(laws))
        {
            // A vector is listed once for each of its elements.
            let width = self.values.count(&model[laws.factor].own);
            let intervals = censored::intervals(model, &self.values, laws.factor, &laws.domain);
            laws.each(model, &self.values, |row, mut law| {
                totals[groups[row] as usize] += law
                    .log_likelihood(&draws[row * width..][..width], intervals.get(row).copied().flatten())
                    / width as f64;
                Ok(())
            })?;
        }
        Ok((0..target.held.len() as u32).map_while(|place| Some(totals[evidence.group_of_target(place)?])).collect())
    }
}

impl Source {
    fn new(context: Context, piece: &Piece) -> Self {
        let factor = &context.model[piece.factor];
        let is_plain = factor.bounds.is_none() && !matches!(factor.family, Family::LogNormal(_));
        match Gaussian::of(context.model, piece.factor).filter(|_| is_plain) {
            Some(gaussian) => Self::Gaussian(
                [gaussian.mean.clone(), gaussian.variance()].map(|term| context.array(&piece.domain, term)),
            ),
            None => Self::Laws(Laws::new(context, piece.factor, &piece.draws(context.model, context.values)).into()),
        }
    }
}

/// False if a mean or a variance is out of range.
fn describe_gaussian(
    (means, variances): (&[f64], &[f64]),
    places: &[u32],
    held: &[f64],
    component: &mut Component,
) -> bool {
    let mut columns = [[0.0; BLOCK]; 3];
    let [scores, below, logs] = columns.each_mut().map(|column| &mut column[..places.len()]);
    scores.iter_mut().zip(places).for_each(|(score, &place)| *score = held[place as usize]);
    vector::ln(variances, logs);
    let is_valid = (vector::sum(means) + vector::sum(logs)).is_finite();
    vectorize(
        #[inline(always)]
        || {
            for ((score, log), (mean, variance)) in scores.iter_mut().zip(&mut *logs).zip(means.iter().zip(variances)) {
                *score = (*score - mean) / variance.sqrt();
                *log = -0.5 * (*score * *score + *log + TAU.ln());
            }
        },
    );
    vector::normal_cdf(scores, below);
    let Component { mean, variance, below: all_below, log_density, .. } = component;
    let (first, is_run) = (places[0] as usize, (places[places.len() - 1] - places[0]) as usize == places.len() - 1);
    for (from, to) in [(means, mean), (variances, variance), (below, all_below), (logs, log_density)] {
        match is_run {
            true => to[first..][..from.len()].copy_from_slice(from),
            false => from.iter().zip(places).for_each(|(value, &place)| to[place as usize] = *value),
        }
    }
    is_valid
}
