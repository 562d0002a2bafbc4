//! Forward-backward, for a graph whose factors each have one variable, or two that are numbered in turn.
//!
//! The passes work in place on scaled weights, and know no edge cases: they give up if a sum is too faint to trust.

use std::ops::Range;
use std::sync::Arc;

use rayon::prelude::*;
use rustc_hash::FxHashMap;

use super::fold;
use super::graph::FactorGraph;
use super::tree::{Link, NONE, most_cells};
use super::weights::{add_strided, pick};
use crate::numeric::random::Rng;
use crate::numeric::simd::vectorize;
use crate::numeric::transition::{FAINT, Transition, exponentiate, fits_registers, weigh};
use crate::numeric::vector::{axpy, sum};
use crate::structure::Lists;

/// The states that make a task for a thread.
const SPAN: usize = 1 << 15;

pub struct Chains {
    /// By variable: where its states start among those of all.
    firsts: Vec<u32>,
    /// By variable: the offset and the stride of each factor that involves it alone.
    alone: Lists<(u32, u32)>,
    /// By variable: the place among its stretch's links of the one to the next variable.
    onward: Vec<u32>,
    stretches: Vec<Stretch>,
    /// The offsets of the factors with no variable.
    constants: Vec<u32>,
}

/// Some whole chains. The graph alone decides them, so that no sum depends on the number of threads.
struct Stretch {
    variables: Range<usize>,
    /// A uniform stretch with a chain that is folded has its link, and then the transpose.
    links: Vec<Link>,
    /// Its variables are of one size, which fits the registers, and share any matrix.
    is_uniform: bool,
}

#[derive(Clone)]
pub struct Passes {
    chains: Arc<Chains>,
    /// By variable: its filtered weights after `collect`, and its marginal after `distribute`.
    pub beliefs: Vec<f64>,
    /// By variable: the logarithm of what its weights were divided by. At the end of a chain, that of the chain's sum.
    shifts: Vec<f64>,
    /// By stretch and link.
    matrices: Vec<Vec<Transition>>,
}

impl Chains {
    /// None unless the graph is a set of chains, which a junction tree could also hold.
    pub fn of(graph: &FactorGraph) -> Option<Self> {
        let single = |(terms, &offset): ((&[u32], &[u32]), &usize)| match terms {
            (&[variable], &[stride]) => Some((variable, (offset as u32, stride))),
            _ => None,
        };
        let factors = graph.scopes.iter().zip(graph.strides.iter()).zip(&graph.offsets);
        let alone = || Lists::grouped(graph.sizes.len(), factors.filter_map(single));
        let (linked, alone) = if graph.len() > SPAN {
            rayon::join(|| Self::linked(graph), alone)
        } else {
            (Self::linked(graph), alone())
        };
        Some(Self { alone, ..linked? })
    }

    /// All but the factors of one variable.
    fn linked(graph: &FactorGraph) -> Option<Self> {
        let (mut onward, mut constants) = (vec![NONE; graph.sizes.len()], Vec::new());
        for (scope, factor) in graph.scopes.iter().zip(0..) {
            match *scope {
                [] => constants.push(graph.offsets[factor as usize] as u32),
                [_] => {}
                [a, b] if a.abs_diff(b) == 1 && onward[a.min(b) as usize] == NONE => onward[a.min(b) as usize] = factor,
                _ => return None,
            }
        }
        if 3 * graph.sizes.iter().map(|&size| size as usize).sum::<usize>() > 2 * most_cells() {
            return None;
        }
        let (mut firsts, mut stretches) = (Vec::with_capacity(onward.len() + 1), Vec::new());
        let (mut start, mut links, mut known) = (0, Vec::new(), FxHashMap::default());
        firsts.push(0);
        for (variable, next) in onward.iter_mut().enumerate() {
            firsts.push(firsts[variable] + graph.sizes[variable]);
            if *next != NONE {
                let link = Link::of(graph, *next as usize, [variable as u32, variable as u32 + 1]);
                let count = links.len() as u32;
                *next = if links.last() == Some(&link) { count - 1 } else { *known.entry(link).or_insert(count) };
                if *next == count {
                    links.push(link);
                }
            } else if (firsts[variable + 1] - firsts[start]) as usize >= SPAN || variable + 1 == graph.sizes.len() {
                let (size, variables) = (graph.sizes[start], start..variable + 1);
                let is_even = graph.sizes[variables.clone()].iter().all(|&other| other == size);
                let is_uniform = links.len() <= 1 && is_even && fits_registers(size as usize);
                if is_uniform && fold::seam(variables.len(), size as usize).is_some() {
                    links.extend(links.first().map(Link::transposed));
                }
                stretches.push(Stretch { variables, links: std::mem::take(&mut links), is_uniform });
                start = variable + 1;
                known.clear();
            }
        }
        Some(Self { firsts, alone: Lists::default(), onward, stretches, constants })
    }

    pub fn n_states(&self) -> usize {
        self.firsts[self.onward.len()] as usize
    }

    pub fn can_start_from(&self, cells: &Range<usize>) -> bool {
        let has_own = |(views, &first): (&[(u32, u32)], &u32)| views.contains(&(cells.start as u32 + first, 1));
        cells.len() == self.n_states()
            && self.stretches.iter().all(|stretch| stretch.is_uniform)
            && self.alone.iter().zip(&self.firsts).all(has_own)
    }

    /// By variable: the last one of its chain.
    pub fn roots(&self) -> Vec<u32> {
        let mut roots: Vec<u32> = (0..self.onward.len() as u32).collect();
        for variable in (0..roots.len()).rev().filter(|&variable| self.onward[variable] != NONE) {
            roots[variable] = roots[variable + 1];
        }
        roots
    }

    #[inline(always)]
    fn size(&self, variable: usize) -> usize {
        (self.firsts[variable + 1] - self.firsts[variable]) as usize
    }

    #[inline(always)]
    fn states(&self, variables: Range<usize>) -> Range<usize> {
        self.firsts[variables.start] as usize..self.firsts[variables.end] as usize
    }

    /// Exponentiates the factors that involve each variable alone, which can be done in any order.
    fn weigh(
        &self,
        variables: Range<usize>,
        is_uniform: bool,
        (logs, held): (&[f64], &Range<usize>),
        mut weights: &mut [f64],
        shifts: &mut [f64],
    ) {
        if weights.len() > 2 * SPAN && variables.len() > 1 {
            let middle = variables.start.midpoint(variables.end);
            let (early, late) = (variables.start..middle, middle..variables.end);
            let weights = weights.split_at_mut(self.states(early.clone()).len());
            let shifts = shifts.split_at_mut(early.len());
            rayon::join(
                || self.weigh(early, is_uniform, (logs, held), weights.0, shifts.0),
                || self.weigh(late, is_uniform, (logs, held), weights.1, shifts.1),
            );
            return;
        }
        if is_uniform {
            return weigh(logs, held, variables.map(|variable| &self.alone[variable]), weights, shifts);
        }
        let mut sum = Vec::new();
        for (variable, shift) in variables.zip(shifts) {
            let own = cut(&mut weights, self.size(variable));
            if let [(offset, 1)] = self.alone[variable] {
                *shift = exponentiate(&logs[offset as usize..][..own.len()], own);
                continue;
            }
            sum.clear();
            sum.resize(own.len(), 0.0);
            for &(offset, stride) in &self.alone[variable] {
                let view = &logs[offset as usize..];
                sum.iter_mut().enumerate().for_each(|(state, sum)| *sum += view[state * stride as usize]);
            }
            *shift = exponentiate(&sum, own);
        }
    }

    /// The length of each chain of a stretch.
    fn split(&self, variables: Range<usize>) -> impl DoubleEndedIterator<Item = usize> {
        self.onward[variables].split_inclusive(|&link| link == NONE).map(<[u32]>::len)
    }

    /// As `forwards`, for a uniform stretch with a matrix.
    fn filter(
        &self,
        variables: Range<usize>,
        matrices: &[Transition],
        mut weights: &mut [f64],
        mut shifts: &mut [f64],
    ) -> Option<f64> {
        let size = self.size(variables.start);
        let filter = |len: usize| {
            let shifts = cut(&mut shifts, len);
            shifts[len - 1] = sum(shifts) + fold::filter(matrices, cut(&mut weights, len * size), size)?;
            Some(shifts[len - 1])
        };
        self.split(variables).map(filter).sum()
    }

    /// The log of the sum over one stretch.
    fn forwards(
        &self,
        variables: Range<usize>,
        matrices: &[Transition],
        mut weights: &mut [f64],
        shifts: &mut [f64],
    ) -> Option<f64> {
        let (mut carried, mut sums, mut total, mut chain) = (Vec::new(), Vec::new(), 0.0, 0.0);
        for (variable, shift) in variables.zip(shifts) {
            let own = cut(&mut weights, self.size(variable));
            chain += *shift;
            if let Some(matrix) = matrices.get(self.onward[variable] as usize) {
                sums.resize(self.size(variable + 1), 0.0);
                let (scale, is_sound) = matrix.forwards((!carried.is_empty()).then_some(&carried), own, &mut sums);
                chain += is_sound.then_some(scale + matrix.peak)?;
                std::mem::swap(&mut carried, &mut sums);
                continue;
            }
            own.iter_mut().zip(carried.drain(..)).for_each(|(weight, sum)| *weight *= sum);
            let sum = Some(own.iter().sum::<f64>()).filter(|&sum| sum >= FAINT)?;
            own.iter_mut().for_each(|weight| *weight /= sum);
            *shift = std::mem::take(&mut chain) + sum.ln();
            total += *shift;
        }
        Some(total)
    }

    fn backwards(&self, variables: Range<usize>, matrices: &mut [Transition], beliefs: &mut [f64], is_counted: bool) {
        let (first, mut sums) = (self.firsts[variables.start], Vec::new());
        for variable in variables.rev() {
            let Some(matrix) = matrices.get_mut(self.onward[variable] as usize) else { continue };
            let (own, next) = beliefs[(self.firsts[variable] - first) as usize..].split_at_mut(self.size(variable));
            // Finding the sums again is quicker than fetching them from memory.
            sums.resize(self.size(variable + 1), 0.0);
            matrix.forwards(None, own, &mut sums);
            matrix.backwards(own, &sums, &next[..sums.len()], is_counted);
        }
    }
}

impl Passes {
    pub fn new(chains: Arc<Chains>) -> Self {
        let matrices = chains.stretches.iter().map(|stretch| vec![Transition::default(); stretch.links.len()]);
        Self { beliefs: Vec::new(), shifts: Vec::new(), matrices: matrices.collect(), chains }
    }

    /// The logarithm of the sum over all states, unless a weight on the way was too faint. The beliefs stand in for
    /// the cells that are `held`.
    pub fn collect(&mut self, logs: &[f64], held: Range<usize>) -> Option<f64> {
        let chains = self.chains.clone();
        if self.beliefs.is_empty() {
            self.beliefs = vec![0.0; chains.n_states()];
        }
        self.shifts.resize(chains.onward.len(), 0.0);
        let totals: Vec<Option<f64>> = self
            .tasks()
            .map(|(Stretch { variables, links, is_uniform }, matrices, weights, shifts)| {
                matrices.iter_mut().zip(links).for_each(|(matrix, link)| link.load(matrix, logs));
                chains.weigh(variables.clone(), *is_uniform, (logs, &held), weights, shifts);
                match matrices {
                    [_, ..] if *is_uniform => chains.filter(variables.clone(), matrices, weights, shifts),
                    _ => chains.forwards(variables.clone(), matrices, weights, shifts),
                }
            })
            .collect();
        let constants: f64 = chains.constants.iter().map(|&offset| logs[offset as usize]).sum();
        Some(constants + totals.into_iter().sum::<Option<f64>>()?)
    }

    /// Finds the marginals, once after each `collect`. It adds `weight` times each cell's expected count to any `counts`.
    pub fn distribute(&mut self, counts: Option<&mut [f64]>, weight: f64) {
        let (chains, is_counted) = (self.chains.clone(), counts.is_some());
        self.tasks().for_each(|(Stretch { variables, is_uniform, .. }, matrices, mut beliefs, _)| match matrices {
            [_, ..] if *is_uniform => {
                let size = chains.size(variables.start);
                chains
                    .split(variables.clone())
                    .for_each(|len| fold::smooth(matrices, cut(&mut beliefs, len * size), size, is_counted));
            }
            _ => chains.backwards(variables.clone(), matrices, beliefs, is_counted),
        });
        let Some(counts) = counts else { return };
        chains.constants.iter().for_each(|&offset| counts[offset as usize] += weight);
        let links = chains.stretches.iter().flat_map(|stretch| &stretch.links);
        self.matrices.iter_mut().flatten().zip(links).for_each(|(matrix, link)| link.settle(matrix, counts, weight));
        let len = chains.onward.len();
        // A second copy of the counts pays only if many variables share each cell.
        if chains.n_states() < SPAN.max(2 * counts.len()) {
            return self.count_alone(0..len, counts, weight);
        }
        let mut late = vec![0.0; counts.len()];
        rayon::join(
            || self.count_alone(0..len / 2, counts, weight),
            || self.count_alone(len / 2..len, &mut late, weight),
        );
        axpy(1.0, &late, counts);
    }

    fn count_alone(&self, variables: Range<usize>, counts: &mut [f64], weight: f64) {
        vectorize(
            #[inline(always)]
            || {
                for variable in variables {
                    for &(offset, stride) in &self.chains.alone[variable] {
                        add_strided(weight, self.marginal(variable), &mut counts[offset as usize..], stride);
                    }
                }
            },
        );
    }

    #[inline(always)]
    pub fn marginal(&self, variable: usize) -> &[f64] {
        &self.beliefs[self.chains.states(variable..variable + 1)]
    }

    /// What the chain that ends in this variable adds to the result of `collect`.
    pub fn log_total(&self, root: usize) -> f64 {
        self.shifts[root]
    }

    /// Straight after `collect`: a joint draw, outwards from where the filtering of each chain ended.
    pub fn choose(&self, mut rng: Option<&mut Rng>, states: &mut [u32]) {
        let (chains, mut weights) = (&self.chains, Vec::new());
        let mut draw = |variable: usize, neighbour: Option<(&Transition, usize)>| {
            self.marginal(variable).clone_into(&mut weights);
            if let Some((matrix, neighbour)) = neighbour {
                let other = states[neighbour] as usize;
                weights.iter_mut().enumerate().for_each(|(state, weight)| *weight *= matrix.get(state, other));
            }
            states[variable] = pick(&weights, rng.as_deref_mut());
        };
        for (stretch, matrices) in chains.stretches.iter().zip(&self.matrices).rev() {
            let mut end = stretch.variables.end;
            for len in chains.split(stretch.variables.clone()).rev() {
                let (start, seam) = (end - len, fold::seam(len, chains.size(end - 1)).filter(|_| stretch.is_uniform));
                let root = start + seam.unwrap_or(len - 1);
                draw(root, None);
                (start..root).rev().for_each(|at| draw(at, Some((&matrices[chains.onward[at] as usize], at + 1))));
                (root + 1..end).for_each(|at| draw(at, Some((&matrices[1], at - 1))));
                end = start;
            }
        }
    }

    /// Each stretch with its own matrices, beliefs and shifts.
    fn tasks(&mut self) -> impl ParallelIterator<Item = (&Stretch, &mut [Transition], &mut [f64], &mut [f64])> {
        let (chains, mut beliefs, mut shifts) = (&*self.chains, &mut self.beliefs[..], &mut self.shifts[..]);
        let tasks = chains.stretches.iter().zip(&mut self.matrices).map(|(stretch, matrices)| {
            let states = chains.states(stretch.variables.clone()).len();
            (stretch, &mut matrices[..], cut(&mut beliefs, states), cut(&mut shifts, stretch.variables.len()))
        });
        Vec::from_iter(tasks).into_par_iter()
    }
}

/// Takes the first numbers off a slice.
#[inline(always)]
fn cut<'a>(numbers: &mut &'a mut [f64], len: usize) -> &'a mut [f64] {
    let (first, rest) = std::mem::take(numbers).split_at_mut(len);
    *numbers = rest;
    first
}
