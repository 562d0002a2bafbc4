//! Questions about discrete nodes, answered by a junction tree over them and whichever barren nodes are asked about.

use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::{Answer, Solution};
use crate::compile::{Discrete, Goal};
use crate::distribution::Family;
use crate::eval::Domain;
use crate::fault::{Fault, Result};
use crate::infer::bind::{Instance, Marks, Request, name_of, stepped};
use crate::infer::discrete::{Brief, Layout, Network};
use crate::infer::elements::{Elements, Piece};
use crate::infer::laws::shown;
use crate::infer::site::Site;
use crate::model::{Factor, FactorId, NodeId};
use crate::numeric::vector::is_all_nan;
use crate::posterior::Joint;

/// A setting of some elements, and its probability.
type Share = (Vec<f64>, f64);

/// Past this many cells, each node gets a tree of its own, with only its ancestors and those of the evidence.
const MOST_AT_ONCE: usize = 1 << 25;
const MOST_JOINT_CELLS: usize = 100_000;

pub enum Summed {
    /// Element by element, one for each state.
    Probs(Vec<f64>),
    Answers(Vec<Option<Answer>>),
}

/// The unknowns that some questions need, and those of their nodes that can be summed over.
struct Reach {
    needed: Marks,
    is_summable: Vec<bool>,
}

impl Solution {
    /// For each of the `asked` that is discrete, or has only discrete unknowns above it.
    pub fn sum_out(
        &mut self,
        instance: &Instance,
        asked: &[&Elements],
        is_filtered: bool,
    ) -> Result<Vec<Option<Summed>>> {
        let model = instance.model;
        let mut found: Vec<Option<Summed>> = asked.iter().map(|_| None).collect();
        if self.goal != Goal::Posterior
            || !model.node_ids().any(|node| model[node].is_random() && model.is_finite(node))
        {
            return if is_filtered { Err(not_exact("--filter")) } else { Ok(found) };
        }
        let pieces: Vec<Vec<Piece>> = asked.iter().map(|elements| probes(instance, elements)).collect();
        let requests = |place: usize| match model[asked[place].node].is_random() && model.is_finite(asked[place].node) {
            true if instance.scope.unknown.count(asked[place].node) == asked[place].len() => Vec::new(),
            true => vec![asked[place].request(model)],
            false => pieces[place].iter().map(|piece| piece.request(instance)).collect(),
        };
        let reach = self.reach(instance, &Vec::from_iter((0..asked.len()).flat_map(requests)))?;
        let is_open = |&place: &usize| {
            let parents = instance.forms.random_in(pieces[place].iter().flat_map(|piece| model[piece.factor].terms()));
            let parents: Vec<NodeId> = parents.into_iter().filter(|&parent| reach.needed.any(parent)).collect();
            reach.is_summable[asked[place].node.0]
                || !parents.is_empty() && parents.iter().all(|parent| reach.is_summable[parent.0])
        };
        let open: Vec<usize> = (0..asked.len()).filter(is_open).collect();

        let mut batches = vec![open.clone()];
        while let Some(batch) = batches.pop().filter(|batch| !batch.is_empty()) {
            let is_first = batch.len() == open.len();
            if batch.iter().all(|&place| found[place].is_some()) {
                continue;
            }
            let own = if is_first { None } else { Some(self.reach(instance, &requests(batch[0]))?) };
            let rows = |piece: &Piece| (piece.factor, piece.domain.clone());
            let probes: Vec<(FactorId, Domain)> = batch.iter().flat_map(|&place| &pieces[place]).map(rows).collect();
            let most = if batch.len() > 1 { MOST_AT_ONCE } else { usize::MAX };
            let brief = Brief { probes: &probes, ..Brief::default() };
            let is_solved =
                self.with_network(instance, own.as_ref().unwrap_or(&reach), brief, most, |site, network| {
                    let filtered = is_filtered.then(|| filtered(site, network)).transpose()?;
                    network.distribute(!probes.is_empty());
                    for &place in &open {
                        if found[place].is_none() && (batch.contains(&place) || pieces[place].is_empty()) {
                            found[place] = read(network, asked[place], &pieces[place], filtered.as_deref());
                        }
                    }
                    Ok(())
                })?;
            if is_solved.is_none() && batch.len() > 1 {
                batches.extend(batch.iter().map(|&place| vec![place]));
            }
        }
        let is_smoothed = |(elements, found): &(&&Elements, &Option<Summed>)| {
            model[elements.node].is_random() && !matches!(found, Some(Summed::Probs(_)))
        };
        if is_filtered && open.is_empty() {
            Err(not_exact("--filter"))
        } else if let Some((elements, _)) = asked.iter().zip(&found).find(is_smoothed).filter(|_| is_filtered) {
            let name = &model[elements.node].name;
            Err(Fault::new(format!("--filter covers only the discrete nodes that are summed over, and not `{name}`"))
                .help("name those alone with `--only`"))
        } else {
            Ok(found)
        }
    }

    /// The jointly most probable values of the discrete latent nodes, by name.
    pub fn decode(&mut self, instance: &Instance) -> Result<Vec<(String, String)>> {
        let model = instance.model;
        let late: Vec<NodeId> = model
            .node_ids()
            .filter(|&node| model[node].is_random() && !model[node].is_observed() && model.is_discrete(node))
            .collect();
        let reach = self
            .reach(instance, &Vec::from_iter(late.iter().map(|&node| Elements::open(instance, node).request(model))))?;
        let late: Vec<NodeId> = late.into_iter().filter(|&node| reach.needed.any(node)).collect();
        let mut values = instance.values.clone();
        if late.is_empty() {
            return Err(Fault::new("--decode needs a discrete latent node, and the model has none without a value"));
        } else if late.iter().all(|node| reach.is_summable[node.0]) {
            let brief = Brief { late: &late, ..Brief::default() };
            let chosen = self.with_network(instance, &reach, brief, usize::MAX, |_, network| {
                network.choose(&mut values, None);
                Ok(())
            })?;
            chosen.ok_or_else(|| not_exact("--decode"))?;
        } else {
            let elements: Vec<(NodeId, usize)> =
                late.iter().flat_map(|&node| reach.needed.elements(node).map(move |element| (node, element))).collect();
            let shares = self.switched(instance, &reach, &elements)?.ok_or_else(|| not_exact("--decode"))?;
            let best = shares.iter().rev().max_by(|a, b| a.1.total_cmp(&b.1)).map_or(&[][..], |best| &best.0);
            elements.iter().zip(best).for_each(|(&(node, element), &value)| values.get_mut(node)[element] = value);
        }
        let entry = |node: NodeId, element: usize| {
            (name_of(model, &values, node, element), shown(model, &values, node, values.get(node)[element]))
        };
        Ok(late.iter().flat_map(|&node| reach.needed.elements(node).map(move |element| entry(node, element))).collect())
    }

    /// The distribution of some discrete elements together.
    pub fn joint(&mut self, instance: &Instance, elements: &[(NodeId, usize)]) -> Result<Joint> {
        let (model, values) = (instance.model, &instance.values);
        if elements.iter().fold(1, |cells: usize, &(node, _)| cells.saturating_mul(instance.states(node).1))
            > MOST_JOINT_CELLS
        {
            return Err(Fault::new(format!("--joint asks for a table of more than {MOST_JOINT_CELLS} cells")));
        }
        let request = |&(node, element): &(NodeId, usize)| {
            Elements { node, domain: Domain::grid(&model[node].axes, values).select(&[element as u32]) }.request(model)
        };
        let reach = self.reach(instance, &Vec::from_iter(elements.iter().map(request)))?;
        let settings = elements.iter().fold(vec![Vec::new()], |all: Vec<Vec<f64>>, &(node, _)| {
            let (least, size) = instance.states(node);
            all.iter()
                .flat_map(|setting| (0..size).map(move |state| [&setting[..], &[least + state as f64]].concat()))
                .collect()
        });
        let probs: Option<Vec<f64>> = if elements.iter().all(|(node, _)| reach.is_summable[node.0]) {
            self.with_network(
                instance,
                &reach,
                Brief { joint: elements, ..Brief::default() },
                usize::MAX,
                |_, network| {
                    network.distribute(true);
                    Ok(network.counts[network.layout.joint.clone()].to_vec())
                },
            )?
        } else {
            let share = |shares: &[(Vec<f64>, f64)], setting: &Vec<f64>| {
                shares.iter().find(|share| share.0 == *setting).map_or(0.0, |share| share.1)
            };
            self.switched(instance, &reach, elements)?
                .map(|shares| settings.iter().map(|setting| share(&shares, setting)).collect())
        };
        let labels = |setting: &Vec<f64>| {
            elements.iter().zip(setting).map(|(&(node, _), &value)| shown(model, values, node, value)).collect()
        };
        Ok(Joint {
            names: elements.iter().map(|&(node, element)| name_of(model, values, node, element)).collect(),
            rows: settings.iter().map(labels).zip(probs.ok_or_else(|| not_exact("--joint"))?).collect(),
        })
    }

    fn reach(&self, instance: &Instance, requests: &[Request]) -> Result<Reach> {
        let (model, solved) = (instance.model, &instance.scope.unknown);
        let needed = if requests.is_empty() { solved.clone() } else { instance.trace(Some(solved), requests)? };
        let is_own = |node: NodeId| self.sum.as_ref().is_some_and(|sum| sum.nodes.contains(&node));
        let may_be = |node: NodeId| {
            self.goal == Goal::Posterior && needed.any(node) && model[node].is_random() && model.is_finite(node)
        };
        let mut is_summable: Vec<bool> =
            model.node_ids().map(|node| may_be(node) && (is_own(node) || !solved.any(node))).collect();
        let parents: Vec<Vec<NodeId>> =
            model.factors.iter().map(|factor| instance.forms.random_in(factor.terms())).collect();
        while let Some((factor, _)) = model.factors.iter().zip(&parents).find(|(factor, parents)| {
            is_summable[factor.node.0] && parents.iter().any(|&parent| needed.any(parent) && !is_summable[parent.0])
        }) {
            is_summable[factor.node.0] = false;
        }
        Ok(Reach { needed, is_summable })
    }

    /// Asks a solved network over all that is summable, unless its tree would have more than `most` cells.
    fn with_network<T: Send>(
        &mut self,
        instance: &Instance,
        reach: &Reach,
        brief: Brief,
        most: usize,
        ask: impl FnOnce(&Site, &mut Network) -> Result<T> + Send,
    ) -> Result<Option<T>> {
        let (model, solved) = (instance.model, &instance.scope.unknown);
        let mut summable = model.node_ids().filter(|node| reach.is_summable[node.0]);
        let is_plain = brief.probes.is_empty() && brief.joint.is_empty() && brief.late.is_empty();
        let whole = Site::new(instance, &instance.scope);
        if self.sum.is_some() && is_plain && summable.all(|node| reach.needed.count(node) == solved.count(node)) {
            self.finish(&whole)?;
            let network = self.parts.last_mut().and_then(|part| part.network.as_mut());
            return network.map(|network| ask(&whole, network)).transpose();
        }
        let (sum, values) = (self.sum.clone().unwrap_or_default(), self.values.clone());
        let is_in = |id: &FactorId| reach.is_summable[model[*id].node.0] || sum.factors.contains(id);
        let factors: Vec<FactorId> = model.factor_ids().filter(is_in).collect();
        let has_same_total = brief.late.is_empty() && adds_only_barren(instance, &sum, reach, &factors);
        // The sum's factors read its own elements of a node, even if others of them cannot be summed.
        let nodes =
            Vec::from_iter(model.node_ids().filter(|node| reach.is_summable[node.0] || sum.nodes.contains(node)));
        let wider = || {
            let needed = reach.needed.filter(|node, element| reach.is_summable[node.0] || solved.has(node, element));
            let scope = instance.scope_of(needed);
            let site = Site::new(instance, &scope);
            let layout = Layout::new(&site, &Brief { nodes: &nodes, factors: &factors, scores: &sum.scores, ..brief });
            let Some(layout) = layout.filter(|layout| layout.scheme.cells().is_some_and(|cells| cells <= most)) else {
                return Ok(None);
            };
            let mut network = Network::alone(&site, Arc::new(layout))?;
            let total = network.solve(&site, &values)?;
            Ok(Some((total, ask(&site, &mut network)?)))
        };
        let found = match has_same_total {
            true => wider(),
            false => {
                let (found, own) = rayon::join(wider, || self.total(&whole));
                own.and(found)
            }
        };
        match found {
            Ok(Some((total, _))) if has_same_total => self.take_total(Some(total)),
            // A fault in the evidence's own sum comes first.
            _ => self.total(&whole)?,
        }
        Ok(found?.map(|(_, answer)| answer))
    }

    /// The probability of each setting of some elements, if all are switches of a Gaussian block.
    fn switched(
        &mut self,
        instance: &Instance,
        reach: &Reach,
        elements: &[(NodeId, usize)],
    ) -> Result<Option<Vec<Share>>> {
        let mut shares: Vec<Share> = Vec::new();
        self.reaching(instance, reach.needed.clone(), |_, view, weight| {
            let setting: Vec<f64> = elements.iter().map(|&(node, element)| view.values.get(node)[element]).collect();
            match shares.iter_mut().find(|share| share.0 == setting) {
                Some(share) => share.1 += weight,
                None => shares.push((setting, weight)),
            }
            Ok(())
        })?;
        Ok(Some(shares)
            .filter(|shares| shares.first().is_some_and(|share| !share.0.iter().any(|value| value.is_nan()))))
    }
}

/// Whether these factors are those of the sum, and others that have no value and so add up to 1.
fn adds_only_barren(instance: &Instance, sum: &Discrete, reach: &Reach, factors: &[FactorId]) -> bool {
    let is_barren = |factor: &Factor| {
        !factor.ordered && factor.family != Family::Flat && is_all_nan(instance.values.get(factor.node))
    };
    instance.model.scores.is_empty()
        && sum.nodes.iter().all(|node| reach.is_summable[node.0])
        && factors.iter().all(|id| is_barren(&instance.model[*id]) || sum.factors.contains(id))
}

/// The statements of elements that are numbers, and on which nothing observed depends.
fn probes(instance: &Instance, asked: &Elements) -> Vec<Piece> {
    let (model, node) = (instance.model, asked.node);
    let is_plain =
        |id: FactorId| model[id].family.is_univariate() && model[id].family != Family::Flat && !model[id].ordered;
    let may_mix = model[node].is_random()
        && !model.is_finite(node)
        && !instance.scope.unknown.any(node)
        && model.factors_of(node).all(is_plain);
    if may_mix { asked.pieces(instance, |_| true) } else { Vec::new() }
}

/// None unless the network has all the elements.
fn read(network: &mut Network, asked: &Elements, pieces: &[Piece], filtered: Option<&[Vec<f64>]>) -> Option<Summed> {
    let elements = (0..asked.len()).map(|row| asked.domain.element(row));
    if !pieces.is_empty() {
        let factors: FxHashMap<usize, usize> = pieces
            .iter()
            .flat_map(|piece| network.factors_of(piece.factor, true))
            .map(|(factor, element)| (element, factor))
            .collect();
        return Some(Summed::Answers(
            elements.map(|element| network.mixture(*factors.get(&element)?).map(Answer::of_laws)).collect(),
        ));
    }
    if filtered.is_none()
        && network.layout.variables.nodes() == [asked.node]
        && network.layout.variables.len() == asked.len()
    {
        return Some(Summed::Probs(network.take_marginals()));
    }
    let (columns, mut probs) = (network.layout.variables.of(asked.node), Vec::new());
    for element in elements {
        let variable = *columns.get(element).filter(|&&column| (column as usize) < network.layout.variables.len())?;
        let marginal = filtered.map_or_else(|| network.marginal(variable), |all| &all[variable as usize]);
        probs.reserve_exact(if probs.is_empty() { asked.len() * marginal.len() } else { 0 });
        probs.extend_from_slice(marginal);
    }
    Some(Summed::Probs(probs))
}

fn filtered(site: &Site, network: &mut Network) -> Result<Vec<Vec<f64>>> {
    let &[plate] = &stepped(site.model)[..] else {
        return Err(Fault::new("--filter needs one plate that the model steps along, as in `y[t - 1]`"));
    };
    if let Some(score) = site.model.scores.first() {
        return Err(Fault::new("--filter needs a directed model").at(score.span, "this term has no direction in time"));
    }
    network.filtered(site, plate).ok_or_else(|| not_exact("--filter"))
}

fn not_exact(option: &str) -> Fault {
    Fault::new(format!("{option} needs discrete nodes that can be summed over exactly, and these cannot")).help(
        "fix any unknown parameters with `--given`, or estimate them with `--method map`; `bn explain` shows whether the sum is too wide",
    )
}
