//! The discrete unknowns of new rows, summed out: a class given its features, a sequence's tags, or a hidden state.

use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::Target;
use super::blend::Component;
use crate::eval::Values;
use crate::fault::Result;
use crate::infer::bind::{Marks, Scope, Statement};
use crate::infer::discrete::{Brief, Layout, Network};
use crate::infer::exact::Answer;
use crate::infer::site::Site;
use crate::model::{FactorId, NodeId};
use crate::numeric::vector::axpy;

#[derive(Clone)]
pub struct Sums {
    network: Network,
    scope: Arc<Scope>,
    pub nodes: Vec<NodeId>,
    pub factors: Vec<FactorId>,
    /// By predicted element: its variable, or if it is a number its probe.
    places: Arc<Vec<u32>>,
    /// What the evidence of each group comes to: connected parts by their roots, and factors with no variable.
    roots: Vec<(u32, u32)>,
    constants: Vec<(usize, u32)>,
    /// Over the draws, if predicted labels depend on one another.
    log_totals: Vec<f64>,
    draws: f64,
}

impl Sums {
    /// None if there is nothing to sum, or a new number lies between the discrete nodes, or the rows would inform each other.
    pub fn new(target: &Target) -> Result<Option<Self>> {
        let (instance, own) = (&target.extension.instance, target.node());
        let (model, fitted, is_finite) = (instance.model, &instance.scope.unknown, instance.model.is_finite(own));
        let mut needed: Marks = target.needed.clone();
        if is_finite {
            let elements = (0..target.elements.len()).map(|row| target.elements.domain.element(row));
            elements
                .filter(|&element| instance.values.get(own).get(element).is_some_and(|value| value.is_nan()))
                .for_each(|element| _ = needed.mark(own, instance.len(own), element));
        }
        let nodes: Vec<NodeId> = model
            .node_ids()
            .filter(|&node| model[node].is_random() && model.is_finite(node) && needed.any(node))
            .collect();
        let reads = |id: FactorId| model[id].terms().any(|term| instance.forms.mentions(term, &nodes));
        let is_new_number = |node: NodeId| !model.is_finite(node) && needed.count(node) > fitted.count(node);
        let in_field = model.fields.iter().any(|field| field.nodes.contains(&own));
        let mut asked = target.pieces.iter().chain(&target.evidence.pieces);
        let is_hard = |id: FactorId| {
            is_new_number(model[id].node) && reads(id)
                || model[id].node == own && !is_finite && !model[id].family.is_univariate()
        };
        let is_held = |row: usize| is_finite && needed.has(own, target.elements.domain.element(row));
        let is_whole = if is_finite {
            (0..target.held.len()).all(is_held)
        } else {
            target.pieces.iter().map(|piece| piece.places.len()).sum::<usize>() == target.held.len()
        };
        if !(in_field || asked.any(|piece| reads(piece.factor))) || model.factor_ids().any(is_hard) || !is_whole {
            return Ok(None);
        }

        let is_evidence = |id: FactorId| target.evidence.pieces.iter().any(|piece| piece.factor == id);
        let rows = |id: FactorId| {
            let node = model[id].node;
            instance.rows(&Statement::of_factor(model, id), true, |element| {
                needed.has(node, element) || is_evidence(id) && instance.supplied.has(node, element)
            })
        };
        let scope = Arc::new(Scope { domains: model.factor_ids().map(rows).collect(), unknown: needed });
        let factors: Vec<FactorId> =
            model.factor_ids().filter(|&id| nodes.contains(&model[id].node) || reads(id)).collect();
        let scores: Vec<usize> = (0..model.scores.len())
            .filter(|&place| instance.forms.mentions(&model.scores[place].term, &nodes))
            .collect();
        let probes: Vec<_> =
            target.pieces.iter().filter(|_| !is_finite).map(|piece| (piece.factor, piece.domain.clone())).collect();
        let site = Site::new(instance, &scope);
        let layout = Layout::new(
            &site,
            &Brief { nodes: &nodes, factors: &factors, scores: &scores, probes: &probes, ..Brief::default() },
        );
        let Some(layout) = layout.filter(|layout| layout.scheme.cells().is_some()) else { return Ok(None) };
        let network = Network::alone(&site, Arc::new(layout))?;

        let elements = (0..target.elements.len()).map(|row| target.elements.domain.element(row));
        let by_element = |id, is_probe| {
            FxHashMap::from_iter(network.factors_of(id, is_probe).map(|(factor, element)| (element, factor)))
        };
        let probed: FxHashMap<usize, usize> = probes.iter().flat_map(|(id, _)| by_element(*id, true)).collect();
        let place = |element: usize| {
            if is_finite { network.layout.variables.of(own)[element] } else { probed[&element] as u32 }
        };
        let places: Vec<u32> = elements.map(place).collect();

        let (of_variable, of_factor) = network.roots();
        let root_of =
            |&place: &u32| if is_finite { Some(of_variable[place as usize]) } else { of_factor[place as usize] };
        let (mut roots, mut constants) = (Vec::new(), Vec::new());
        for (piece, groups) in target
            .evidence
            .pieces
            .iter()
            .zip(&target.evidence.groups)
            .filter(|(piece, _)| factors.contains(&piece.factor))
        {
            let (found, width) = (by_element(piece.factor, false), instance.values.count(&model[piece.factor].own));
            for (factor, &group) in groups
                .iter()
                .enumerate()
                .filter_map(|(row, group)| Some((*found.get(&(piece.domain.element(row) / width))?, group)))
            {
                match of_factor[factor] {
                    Some(root) => roots.push((root, group)),
                    None => constants.push((factor, group)),
                }
            }
        }
        roots.sort_unstable();
        roots.dedup();
        constants.dedup();
        let group_of =
            |root: u32| roots.binary_search_by_key(&root, |pair| pair.0).ok().map(|place| roots[place].1 as usize);
        let crosses = |(row, place): (usize, &u32)| {
            root_of(place)
                .and_then(group_of)
                .is_some_and(|group| Some(group) != target.evidence.group_of_target(row as u32))
        };
        let is_fitted = |&variable: &usize| {
            fitted.has(network.layout.variables.element(variable).0, network.layout.variables.element(variable).1)
        };
        let reaches_fit =
            (0..of_variable.len()).filter(is_fitted).any(|variable| group_of(of_variable[variable]).is_some());
        if roots.windows(2).any(|pair| pair[0].0 == pair[1].0) || places.iter().enumerate().any(crosses) || reaches_fit
        {
            return Ok(None);
        }
        let mut own_roots: Vec<u32> = places.iter().filter_map(root_of).filter(|_| is_finite).collect();
        own_roots.sort_unstable();
        let log_totals =
            vec![0.0; if own_roots.windows(2).any(|pair| pair[0] == pair[1]) { network.layout.n_logs } else { 0 }];
        Ok(Some(Self {
            network,
            scope,
            nodes,
            factors,
            places: places.into(),
            roots,
            constants,
            log_totals,
            draws: 0.0,
        }))
    }

    /// Fills the component with each element's distribution given its group's evidence, and adds to `totals` the log
    /// probability of that evidence.
    pub fn describe(
        &mut self,
        target: &Target,
        values: &Values,
        component: &mut Component,
        totals: &mut [f64],
    ) -> Result<()> {
        let instance = &target.extension.instance;
        let is_finite = instance.model.is_finite(target.node());
        self.network.update(&Site::new(instance, &self.scope), values)?;
        self.network.collect();
        self.network.distribute(!is_finite);
        self.roots.iter().for_each(|&(root, group)| totals[group as usize] += self.network.log_total(root));
        self.constants.iter().for_each(|&(factor, group)| totals[group as usize] += self.network.constant(factor));
        if !self.log_totals.is_empty() {
            axpy(1.0, &self.network.logs, &mut self.log_totals);
            self.draws += 1.0;
        }

        let labels = target.labels.len();
        for (row, (&place, &held)) in self.places.iter().zip(&target.held).enumerate() {
            let answer = match is_finite {
                true if labels > 0 => {
                    let probs = &mut component.probs[row * labels..][..labels];
                    probs.copy_from_slice(self.network.marginal(place));
                    let p = probs[labels - 1];
                    (component.mean[row], component.variance[row], component.log_density[row]) =
                        (p, p * (1.0 - p), 0.0);
                    continue;
                }
                true => Some(Answer::of_counts(self.network.marginal(place))),
                false => self.network.mixture(place as usize).map(Answer::of_laws),
            };
            let law = answer.as_ref().and_then(|answer| answer.law.as_ref()).filter(|_| !held.is_nan());
            component.mean[row] = answer.as_ref().and_then(|answer| answer.mean).unwrap_or(f64::NAN);
            component.variance[row] = answer.as_ref().and_then(|answer| answer.variance).unwrap_or(f64::NAN);
            (component.below[row], component.log_density[row]) =
                law.map_or((f64::NAN, f64::NAN), |law| (law.cdf(held), law.log_density(held)));
        }
        Ok(())
    }

    pub fn merge(&mut self, other: &Self) {
        axpy(1.0, &other.log_totals, &mut self.log_totals);
        self.draws += other.draws;
    }

    /// The labels that are jointly most probable under the mean of the tables, unless they are independent.
    pub fn decode(&self, own: NodeId) -> Option<Vec<usize>> {
        let logs: Vec<f64> = self.log_totals.iter().map(|total| total / self.draws).collect();
        let is_late = |variable: u32| self.network.layout.variables.range(own).contains(&(variable as usize));
        let states = (!logs.is_empty()).then(|| self.network.decode(&logs, &is_late))??;
        Some(self.places.iter().map(|&variable| states[variable as usize] as usize).collect())
    }
}
