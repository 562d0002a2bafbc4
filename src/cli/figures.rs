//! Which nodes and elements a figure shows, for `plot`, `sweep` and `report`.

use std::path::Path;

use rustc_hash::FxHashMap;
use serde_json::Value;

use super::streams;
use crate::fault::{Fault, Result, listed};
use crate::infer::Study;
use crate::model::{NodeId, ValueType};
use crate::posterior::{Summary, Trace, Variable};
use crate::render::figure::{Bars, Interval};
use crate::render::terminal::counted;

const MOST_TRACES: usize = 12;
const MOST_INTERVALS: usize = 100;
const MOST_BARS: usize = 2_000;
const MOST_PANELS: usize = 24;

/// The values to compare a posterior with.
#[derive(Default)]
pub enum Truth {
    #[default]
    Unknown,
    Value(f64),
    ByName(FxHashMap<String, f64>),
}

/// Chooses by name, or else whatever suits. It remembers how many elements did not fit.
pub struct Chooser<'a> {
    pub study: &'a Study<'a>,
    pub truth: &'a Truth,
    pub left_out: usize,
}

impl Truth {
    /// A number, or either kind of file in which `bn simulate` gives the latent values.
    pub fn read(given: Option<&str>) -> Result<Self> {
        let Some(given) = given else { return Ok(Self::Unknown) };
        if let Some(value) = given.trim().parse().ok().filter(|value: &f64| value.is_finite()) {
            return Ok(Self::Value(value));
        }
        let fault = |problem: &dyn std::fmt::Display| {
            Fault::new(format!("cannot read the true values in `{given}`: {problem}"))
                .help("`--truth` takes a number, or a file that `bn simulate` wrote")
        };
        let values = match Path::new(given).extension().is_some_and(|end| end.eq_ignore_ascii_case("json")) {
            true => {
                let all: Value = serde_json::from_slice(&std::fs::read(given).map_err(|error| fault(&error))?)
                    .map_err(|error| fault(&error))?;
                let entries = all["truth"].as_object().ok_or_else(|| fault(&"it has no object `truth`"))?;
                entries.iter().filter_map(|(name, value)| Some((name.clone(), value.as_f64()?))).collect()
            }
            false => crate::data::named_values(Path::new(given))?.into_iter().collect(),
        };
        Ok(Self::ByName(values))
    }

    fn of(&self, name: &str) -> Option<f64> {
        match self {
            Self::Unknown => None,
            Self::Value(value) => Some(*value),
            Self::ByName(values) => values.get(name).copied(),
        }
    }
}

impl<'a> Chooser<'a> {
    pub fn new(study: &'a Study<'a>, truth: &'a Truth) -> Self {
        Self { study, truth, left_out: 0 }
    }

    /// The observed nodes that a kind of figure suits.
    pub fn observed(&self, suits: impl Fn(NodeId) -> bool) -> Vec<NodeId> {
        let model = self.study.instance.model;
        let mut nodes: Vec<NodeId> =
            model.node_ids().filter(|&node| model[node].is_observed() && suits(node)).collect();
        // An input that is given a distribution is seldom what the model is about.
        nodes
            .sort_by_key(|&node| !model.factors_of(node).any(|id| model[id].terms().any(|term| model.is_random(term))));
        nodes
    }

    /// The one node of a fit or a heat map.
    pub fn node(&self, names: &[String], needs: &str, suits: impl Fn(NodeId) -> bool) -> Result<NodeId> {
        match names {
            [] => self.observed(suits).first().copied().ok_or_else(|| {
                Fault::new(format!("the model has no observed number over {needs}"))
                    .help("name a node, or choose another kind of figure")
            }),
            [name] => self.study.instance.model.named(name, "the figure"),
            _ => Err(Fault::new(format!("this figure shows one node, and {} are named", listed(names)))),
        }
    }

    pub fn has_labels(&self, names: &[String]) -> Result<bool> {
        let model = self.study.instance.model;
        let takes_labels = |node: NodeId| {
            model[node].is_random() && !model[node].is_observed() && model[node].values != ValueType::Number
        };
        let nodes: Vec<NodeId> = self.ranges(names, |_| true)?.into_iter().map(|pair| pair.0).collect();
        Ok(!nodes.is_empty() && nodes.into_iter().all(takes_labels))
    }

    /// With no names: some elements of each node that cannot rotate, and some cells of each product of those that can.
    pub fn traces(&mut self, names: &[String]) -> Result<Vec<Trace>> {
        let (study, mut elements) = (self.study, Vec::new());
        let (model, values) = (study.instance.model, &study.instance.values);
        let mut ranges = self.ranges(names, |variable| !variable.rotates && !is_discrete(variable))?;
        if names.is_empty() {
            let products = study
                .plan
                .rotations
                .iter()
                .filter(|found| found.relabelled.is_none())
                .map(|found| model[found.factor].node);
            ranges.extend(
                products.map(|node| (node, (0..3).map(|third| values.count(&model[node].axes) * third / 3).collect())),
            );
            ranges = if ranges.is_empty() { self.ranges(names, |_| true)? } else { ranges };
        }
        let room = if names.is_empty() { MOST_TRACES / 2 } else { MOST_TRACES };
        let fits = |each: &usize| ranges.iter().map(|(_, places)| places.len().min(*each)).sum::<usize>() <= room;
        let each = (1..=room).rfind(fits).unwrap_or(1);
        for (node, places) in &ranges {
            elements.extend(places.iter().take(each).map(|&element| (*node, element)));
        }
        elements.dedup();
        elements.truncate(MOST_TRACES);
        self.left_out += ranges.iter().map(|(_, places)| places.len()).sum::<usize>() - elements.len();
        let mut traces = study.traces(&elements)?;
        for trace in &mut traces {
            trace.mark = self.truth.of(&trace.name).map(|value| (value, "true value")).or(trace.mark);
        }
        non_empty(traces, "unknown")
    }

    pub fn intervals(&mut self, names: &[String]) -> Result<Vec<Interval>> {
        let is_steady = |variable: &Variable| !variable.rotates && !is_discrete(variable);
        let has_steady = self.study.posterior.variables.iter().any(is_steady);
        let mut intervals = Vec::new();
        for (variable, places) in
            self.summaries(names, |variable| if has_steady { is_steady(variable) } else { !is_discrete(variable) })?
        {
            for (place, name) in places.into_iter().map(|place| (place, variable.element_name(place))) {
                let (centre, ends) = match variable.summaries.get(place) {
                    Summary::Exact(moments) | Summary::Drawn { moments, .. } => {
                        (moments.quantiles[1], Some([0, 2].map(|at| moments.quantiles[at])))
                    }
                    Summary::Estimate(estimate) => (estimate, None),
                    Summary::Probs(_) => {
                        return Err(
                            Fault::new(format!("`{name}` takes labels, so it has no interval")).help("plot `bars`")
                        );
                    }
                };
                intervals.push(Interval { truth: self.truth.of(&name), name, centre, ends });
            }
        }
        self.left_out += intervals.split_off(intervals.len().min(MOST_INTERVALS)).len();
        non_empty(intervals, "unknown number")
    }

    pub fn bars(&mut self, names: &[String]) -> Result<Vec<Bars>> {
        let (model, mut all) = (self.study.instance.model, Vec::new());
        for (variable, mut places) in self.summaries(names, is_discrete)?.into_iter().filter(|pair| !pair.1.is_empty())
        {
            self.left_out += places.split_off(places.len().min(MOST_BARS)).len();
            let shares = |&place: &usize| match variable.summaries.get(place) {
                Summary::Probs(probs) => Ok(probs.iter().map(|(label, p)| (label.to_owned(), p)).unzip()),
                _ => Err(Fault::new(format!("`{}` does not take labels, so it has no bars", variable.name))
                    .help("plot `hist`")),
            };
            let (mut labels, probs): (Vec<Vec<String>>, Vec<Vec<f64>>) =
                places.iter().map(shares).collect::<Result<_>>()?;
            let axes = model.find(&variable.name).into_iter().flat_map(|node| &model[node].axes);
            let plates = Vec::from_iter(axes.map(|axis| model[axis.plate].name.as_str())).join(", ");
            let inside = |&place: &usize| {
                let name = variable.element_name(place);
                name[variable.name.len() + 1..name.len() - 1].to_owned()
            };
            let along = (places.len() > 1).then(|| (plates, places.iter().map(inside).collect()));
            let name = if along.is_some() { variable.name.clone() } else { variable.element_name(places[0]) };
            all.push(Bars { name, labels: labels.swap_remove(0), along, probs });
        }
        self.left_out += all.split_off(all.len().min(MOST_PANELS)).iter().map(|bars| bars.probs.len()).sum::<usize>();
        non_empty(all, "discrete unknown")
    }

    pub fn remark(&self) {
        if self.left_out > 0 {
            let more = counted(self.left_out, "more element");
            streams::remark(&format!("The figure has no room for {more}; name those to show.\n"));
        }
    }

    /// The elements that are named, or else those of each reported node that suits.
    fn ranges(&self, names: &[String], suits: impl Fn(&Variable) -> bool) -> Result<Vec<(NodeId, Vec<usize>)>> {
        const MOST_NAMED: usize = 1 << 20;
        let reported = self.study.posterior.variables.iter().filter(|variable| names.is_empty() && suits(variable));
        let reported =
            reported.map(|variable| Ok((self.study.elements(&variable.name)?.0, variable.elements.iter().collect())));
        let named = names
            .iter()
            .map(|name| self.study.elements(name).map(|(node, range)| (node, range.take(MOST_NAMED).collect())));
        reported.chain(named).collect()
    }

    /// The same, as places among the summaries of each node.
    fn summaries(&self, names: &[String], suits: impl Fn(&Variable) -> bool) -> Result<Vec<(Variable, Vec<usize>)>> {
        let find = |(node, elements): (NodeId, Vec<usize>)| {
            let variable = self.study.variable(node)?;
            let places = elements.iter().filter_map(|&element| variable.elements.place(element)).collect();
            Ok((variable, places))
        };
        self.ranges(names, suits)?.into_iter().map(find).collect()
    }
}

pub fn is_discrete(variable: &Variable) -> bool {
    matches!(variable.summaries.iter().next(), Some(Summary::Probs(_)))
}

fn non_empty<T>(items: Vec<T>, what: &str) -> Result<Vec<T>> {
    if items.is_empty() { Err(Fault::new(format!("there is no {what} to show"))) } else { Ok(items) }
}
