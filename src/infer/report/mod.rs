//! The reported elements: which they are, what formulas say of them, and what their draws add.

mod keep;
mod pool;
mod record;
mod verdict;

pub use keep::data as labelled_data;
pub use pool::pool;
pub use record::{Recorder, Recording};

use std::sync::Arc;

use super::bind::{Instance, Request, name_of};
use super::elements::Elements;
use super::exact::{Answer, Solution, Summed};
use super::forward::Pick;
use super::site::Site;
use crate::compile::Plan;
use crate::eval::{Domain, Values};
use crate::fault::{Fault, Result};
use crate::memory;
use crate::model::{NodeId, Role};
use crate::posterior::{Covariance, Moments, Packed, Posterior, Sampling, Summaries, Summary, Variable};

const MOST_REPORTED: usize = 1 << 24;
/// About what each reported element holds at the peak, and what a number does that has only its draws.
const SUMMARY_BYTES: usize = 400;
const DRAWN_BYTES: usize = 128;
const MOST_FOR_COVARIANCE: usize = 2_000;

pub struct Report {
    subjects: Vec<Subject>,
    /// Present if the draws are kept: the elements that are kept though they are not reported.
    state: Option<Vec<Elements>>,
    wants_covariance: bool,
    /// The places, among all the elements, of those whose covariances have a formula.
    covered: Vec<usize>,
    /// Among those, row by row.
    covariances: Vec<Option<f64>>,
}

struct Subject {
    elements: Elements,
    /// By element, or empty if there is no formula to ask.
    known: Vec<Known>,
    /// In their place, if a junction tree has given the labels of all the elements.
    summed: Option<(Vec<String>, Vec<f64>)>,
}

enum Known {
    Nothing,
    /// The mean and the standard deviation.
    Moments(Option<f64>, Option<f64>),
    All(Summary),
}

/// The nodes that were named, or else the latent nodes and the scalar `let`s that depend on one.
pub fn choose(instance: &Instance, only: Option<&[String]>) -> Result<Vec<NodeId>> {
    let model = instance.model;
    let is_latent =
        |node: NodeId| model[node].is_random() && !model[node].is_observed() && instance.is_open(&model.element(node));
    let Some(names) = only else {
        let follows = |node: NodeId| {
            model[node].axes.is_empty()
                && model[node].body().is_some()
                && instance.forms.random_in([&model.element(node)]).into_iter().any(is_latent)
        };
        let nodes = Vec::from_iter(model.node_ids().filter(|&node| is_latent(node) || follows(node)));
        return check_size(instance, &nodes, DRAWN_BYTES).map(|()| nodes);
    };
    let mut nodes = Vec::new();
    for name in names {
        let node = model.named(name, "--only")?;
        if matches!(model[node].role, Role::Data) {
            let fault = Fault::new(format!("--only names `{name}`, which is data and has no posterior"));
            return Err(fault.at(model[node].span, "declared here"));
        }
        nodes.extend(Some(node).filter(|node| !nodes.contains(node)));
    }
    check_size(instance, &nodes, DRAWN_BYTES).map(|()| nodes)
}

fn check_size(instance: &Instance, nodes: &[NodeId], bytes_each: usize) -> Result<()> {
    let Some(&largest) = nodes.iter().max_by_key(|&&node| instance.len(node)) else { return Ok(()) };
    let count = nodes.iter().fold(0_usize, |count, &node| count.saturating_add(instance.len(node)));
    let outcome = match count {
        ..=MOST_REPORTED => memory::check(count, bytes_each, || format!("the summaries of {count} elements")),
        _ => Err(Fault::new(format!("the result would have {count} elements, and the limit is {MOST_REPORTED}"))
            .help("name fewer nodes with --only; --predict gives the cells that a file lists")),
    };
    outcome.map_err(|fault| fault.at(instance.model[largest].span, format!("this has {}", instance.len(largest))))
}

impl Report {
    pub fn new(
        instance: &Instance,
        nodes: &[NodeId],
        wants_covariance: bool,
        warnings: &mut Vec<String>,
    ) -> Result<Self> {
        let (model, mut subjects) = (instance.model, Vec::new());
        for &node in nodes {
            let elements = match model[node].is_random() {
                true => Elements::open(instance, node),
                false => Elements { node, domain: Domain::grid(&model[node].axes, &instance.values) },
            };
            match elements.len() {
                0 => warnings
                    .push(format!("`{}` has no element without a value, so it is not reported", model[node].name)),
                _ => subjects.push(Subject { elements, known: Vec::new(), summed: None }),
            }
        }
        let count: usize = subjects.iter().map(|subject| subject.elements.len()).sum();
        if wants_covariance && count > MOST_FOR_COVARIANCE {
            let message = format!("--cov would cover {count} elements, and the limit is {MOST_FOR_COVARIANCE}");
            return Err(Fault::new(message).help("name fewer nodes with --only"));
        }
        Ok(Self { subjects, state: None, wants_covariance, covered: Vec::new(), covariances: Vec::new() })
    }

    /// Takes whatever a formula can give.
    pub fn ask(&mut self, instance: &Instance, solution: &mut Solution, is_filtered: bool) -> Result<()> {
        let asked: Vec<&Elements> = self.subjects.iter().map(|subject| &subject.elements).collect();
        let has_formulas = solution.has_formulas();
        let nodes = asked.iter().map(|elements| elements.node);
        let larger = nodes.filter(|&node| has_formulas || instance.model.is_finite(node));
        check_size(instance, &Vec::from_iter(larger), SUMMARY_BYTES)?;
        let mut summed = solution.sum_out(instance, &asked, is_filtered)?;
        let (rest, slots): (Vec<&Elements>, Vec<_>) =
            asked.into_iter().zip(&mut summed).filter(|(_, found)| found.is_none() && has_formulas).unzip();
        for (slot, answers) in slots.into_iter().zip(solution.answers_apart(instance, &rest)?) {
            *slot = Some(Summed::Answers(answers));
        }
        for (Subject { elements, known, summed }, found) in self.subjects.iter_mut().zip(summed) {
            let labels: Vec<String> = instance.labels(elements.node).into_iter().map(|(_, label)| label).collect();
            let answers = match found {
                Some(Summed::Probs(probs)) if !labels.is_empty() => {
                    match self.wants_covariance {
                        true => known.extend(Summaries::of_probs(labels, probs).iter().map(Known::All)),
                        false => *summed = Some((labels, probs)),
                    }
                    continue;
                }
                Some(Summed::Probs(probs)) => {
                    probs.chunks(instance.states(elements.node).1).map(|probs| Some(Answer::of_counts(probs))).collect()
                }
                Some(Summed::Answers(answers)) => answers,
                None => continue,
            };
            *known = answers
                .into_iter()
                .map(|answer| answer.map_or(Known::Nothing, |answer| Known::from(answer, &labels)))
                .collect();
        }
        if self.wants_covariance { self.ask_covariances(instance, solution) } else { Ok(()) }
    }

    fn ask_covariances(&mut self, instance: &Instance, solution: &mut Solution) -> Result<()> {
        let (mut asked, mut places, mut first) = (Vec::new(), Vec::new(), 0);
        for subject @ Subject { elements, known, .. } in &self.subjects {
            if !subject.is_unanswered() && !known.iter().any(|known| matches!(known, Known::Nothing)) {
                asked.push(elements);
                places.push(first..first + elements.len());
            }
            first += elements.len();
        }
        let (is_linear, covariances) = solution.covariance(instance, &asked)?;
        self.covered = places.into_iter().zip(is_linear).filter(|pair| pair.1).flat_map(|pair| pair.0).collect();
        self.covariances = covariances;
        Ok(())
    }

    pub fn needs_draws(&self) -> bool {
        self.subjects.iter().any(|subject| self.is_drawn(subject))
    }

    /// Has the draws of the reported elements kept, and those of the unknown elements of these nodes.
    pub fn keep(&mut self, instance: &Instance, nodes: &[NodeId]) {
        let unknown = |&node: &NodeId| {
            let all = Domain::grid(&instance.model[node].axes, &instance.values);
            Elements { node, domain: all.filter(|element| instance.scope.unknown.has(node, element)) }
        };
        let is_new = |node: &&NodeId| self.subjects.iter().all(|subject| subject.elements.node != **node);
        self.state = Some(nodes.iter().filter(is_new).map(unknown).collect());
    }

    /// How many elements are recorded only to be kept.
    pub fn n_only_kept(&self) -> usize {
        self.only_kept().iter().map(|elements| elements.len()).sum()
    }

    pub fn recorder(&self, site: &Site, plan: &Plan, sampling: Sampling) -> Result<Recorder> {
        let [drawn, kept] = [self.drawn(), self.only_kept()].map(|list| requests(site.instance, &list));
        Recorder::new(site.instance, &[drawn, verdict::products(site, plan)].concat(), &kept, sampling)
    }

    /// Reports the values at a mode.
    pub fn estimates(self, instance: &Instance, values: &mut Values, posterior: &mut Posterior) -> Result<()> {
        let all: Vec<&Elements> = self.subjects.iter().map(|subject| &subject.elements).collect();
        check_size(instance, &Vec::from_iter(all.iter().map(|elements| elements.node)), SUMMARY_BYTES)?;
        let (state, once) =
            (Vec::from_iter(self.state.iter().flatten()), Sampling { chains: 1, warmup: 0, draws: 1, thin: 1 });
        let mut recorder = Recorder::new(instance, &requests(instance, &all), &requests(instance, &state), once)?;
        recorder.record(instance.model, values, &mut [Pick::Mode, Pick::Mode])?;
        if self.state.is_some() {
            posterior.draws =
                Some(keep::draws(instance, &Recording(std::slice::from_ref(&recorder)), [&all, &state]).into());
        }
        let mut found = recorder.last().iter();
        for elements in all {
            let summaries = found.by_ref().take(elements.len()).map(|&x| x.is_finite().then_some(Summary::Estimate(x)));
            posterior.variables.push(variable(instance, elements, summaries, &mut posterior.warnings));
        }
        posterior.warnings.extend(self.wants_covariance.then(|| "--cov has no effect on a point estimate".to_owned()));
        Ok(())
    }

    pub fn finish(mut self, instance: &Instance, plan: &Plan, recorders: &[Recorder], posterior: &mut Posterior) {
        let draws = Recording(recorders);
        if self.state.is_some() {
            posterior.draws = Some(keep::draws(instance, &draws, [&self.drawn(), &self.only_kept()]).into());
        }
        let (described, mut first) = (Arc::new(draws.describe()), 0);
        let is_drawn: Vec<bool> = self.subjects.iter().map(|subject| self.is_drawn(subject)).collect();
        let (mut names, mut stuck) = (Vec::new(), Vec::new());
        let is_crawling =
            |node: NodeId| plan.crawls(node) && !plan.rotations.iter().any(|found| found.nodes.contains(&node));
        for (subject, is_drawn) in self.subjects.drain(..).zip(is_drawn) {
            let is_unanswered = subject.is_unanswered();
            let Subject { elements, mut known, summed } = subject;
            let (labels, places) = (instance.labels(elements.node), first..first + elements.len());
            let mut whole = summed.map(|(labels, probs)| Summaries::of_probs(labels, probs));
            if is_unanswered && labels.is_empty() && described[places.clone()].iter().all(Packed::is_finite) {
                whole = Some(Summaries::Drawn(described.clone(), places));
            } else if is_unanswered {
                known.resize_with(elements.len(), || Known::Nothing);
            }
            let summary = |(place, known): (usize, Known)| match known {
                Known::All(summary) => Some(summary),
                _ if !labels.is_empty() => {
                    let rhat =
                        described[first + place].description().convergence.rhat.filter(|_| is_crawling(elements.node));
                    stuck.extend(rhat.map(|rhat| (rhat, elements.node, elements.domain.element(place))));
                    draws.frequencies(first + place, &labels)
                }
                Known::Moments(mean, sd) => drawn(&described[first + place], Some((mean, sd))),
                Known::Nothing => drawn(&described[first + place], None),
            };
            let mut variable =
                variable(instance, &elements, known.into_iter().enumerate().map(summary), &mut posterior.warnings);
            if let Some(summaries) = whole {
                let runs = elements.domain.element_runs().into_iter();
                runs.for_each(|run| variable.elements.extend_by(run.start as u32, 1, run.len()));
                variable.summaries = summaries;
            }
            variable.rotates = plan.rotations.iter().any(|rotation| rotation.nodes.contains(&elements.node));
            posterior.variables.push(variable);
            let listed = 0..if self.wants_covariance { elements.len() } else { 0 };
            names.extend(
                listed
                    .map(|row| name_of(instance.model, &instance.values, elements.node, elements.domain.element(row))),
            );
            first += if is_drawn { elements.len() } else { 0 };
        }
        if self.wants_covariance {
            let side = names.len();
            let mut values = if self.covered.len() < side { draws.covariances(side) } else { vec![None; side * side] };
            let cells = self.covered.iter().flat_map(|row| self.covered.iter().map(move |column| row * side + column));
            cells.zip(self.covariances).for_each(|(cell, exact)| values[cell] = exact);
            values.iter_mut().for_each(|value| *value = value.filter(|value| value.is_finite()));
            posterior.covariance = Some(Covariance { names, values });
        }
        posterior.notes.extend(draws.note());
        if !plan.is_exact() {
            let worst = stuck.into_iter().max_by(|a, b| a.0.total_cmp(&b.0));
            let label =
                worst.map(|(rhat, node, element)| (rhat, name_of(instance.model, &instance.values, node, element)));
            let products = Vec::from_iter(described[first..].iter().map(Packed::description));
            verdict::judge(instance.model, plan, &products, label, posterior);
        }
    }

    fn drawn(&self) -> Vec<&Elements> {
        self.subjects.iter().filter(|subject| self.is_drawn(subject)).map(|subject| &subject.elements).collect()
    }

    fn only_kept(&self) -> Vec<&Elements> {
        let exact = self.subjects.iter().filter(|subject| self.state.is_some() && !self.is_drawn(subject));
        exact.map(|subject| &subject.elements).chain(self.state.iter().flatten()).collect()
    }

    fn is_drawn(&self, subject: &Subject) -> bool {
        self.wants_covariance && self.covered.len() < self.subjects.iter().map(|each| each.elements.len()).sum()
            || subject.is_unanswered()
            || subject.known.iter().any(|known| !matches!(known, Known::All(_)))
    }
}

impl Subject {
    fn is_unanswered(&self) -> bool {
        self.known.is_empty() && self.summed.is_none()
    }
}

impl Known {
    fn from(answer: Answer, labels: &[String]) -> Self {
        if let Some(summary) = Summaries::of_probs(labels.to_vec(), answer.probs.clone()).iter().next() {
            return Self::All(summary);
        }
        let (mean, sd) = answer.moments();
        let quantiles = answer.law.map(|law| [0.05, 0.5, 0.95].map(|p| law.quantile(p).clamp(f64::MIN, f64::MAX)));
        match quantiles.filter(|quantiles| !quantiles.iter().any(|x| x.is_nan())) {
            Some(quantiles) => Self::All(Summary::Exact(Moments { mean, sd, quantiles })),
            None => Self::Moments(mean, sd),
        }
    }
}

fn requests(instance: &Instance, all: &[&Elements]) -> Vec<Request> {
    all.iter().map(|elements| elements.request(instance.model)).collect()
}

/// None if the draws are not numbers.
fn drawn(described: &Packed, exact: Option<(Option<f64>, Option<f64>)>) -> Option<Summary> {
    described.is_finite().then(|| described.summary(exact))
}

/// Leaves out, with a warning, the elements that have no summary.
fn variable(
    instance: &Instance,
    elements: &Elements,
    summaries: impl Iterator<Item = Option<Summary>>,
    warnings: &mut Vec<String>,
) -> Variable {
    let node = &instance.model[elements.node];
    let axes = node.axes.iter().map(|axis| instance.values.axis(axis.plate).clone()).collect();
    let (mut kept, mut lost, mut found) = (Vec::new(), Vec::new(), Vec::new());
    for (row, summary) in summaries.enumerate() {
        if summary.is_some() { &mut kept } else { &mut lost }.push(elements.domain.element(row));
        found.extend(summary);
    }
    if let Some(&element) = lost.first() {
        let name = name_of(instance.model, &instance.values, elements.node, element);
        let others =
            if lost.len() > 1 { format!(", as are {} more of its elements", lost.len() - 1) } else { String::new() };
        warnings.push(format!(
            "`{name}` is left out{others}: it is not always a finite number, as happens with the logarithm or the root \
             of a negative value, or a division by zero"
        ));
    }
    Variable {
        name: node.name.clone(),
        axes,
        elements: kept.into_iter().collect(),
        summaries: Summaries::Each(found),
        rotates: false,
    }
}
