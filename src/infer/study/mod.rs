//! Further questions to a finished run: predictions, other nodes, and the numbers behind figures.

mod curve;
mod matrix;
mod traces;

use std::sync::Arc;

use super::replay::Replay;
use super::site::Site;
use super::{Instance, Meter, Settings, run};
use crate::compile::Plan;
use crate::data::{self, Cells, NewRows};
use crate::distribution::{Family, Link};
use crate::eval::Domain;
use crate::fault::{Fault, Result};
use crate::model::{Factor, NodeId, Term, Unary};
use crate::posterior::{Draws, Posterior, Prediction, Sampling, Variable};

pub struct Study<'a> {
    pub instance: &'a Instance<'a>,
    pub plan: &'a Plan,
    pub posterior: &'a Posterior,
    pub reading: data::Options,
    draws: Arc<Draws>,
    settings: Settings,
    meter: Meter<'a>,
}

impl<'a> Study<'a> {
    /// `settings` are those that made the draws.
    pub fn new(
        (instance, plan): (&'a Instance<'a>, &'a Plan),
        (posterior, draws): (&'a Posterior, Arc<Draws>),
        settings: &Settings,
        reading: data::Options,
        meter: Meter<'a>,
    ) -> Self {
        let mut settings = Settings {
            target: settings.target.clone(),
            ..Settings::new(settings.sampling, settings.chains.clone(), settings.seed)
        };
        // An exact posterior is solved again, which gives formulas where its draws would give estimates.
        if !plan.is_exact() && Replay::new(&Site::new(instance, &instance.scope), plan, &draws).is_some() {
            if !plan.goal.is_estimate() {
                settings.sampling = Sampling { chains: draws.chains.len(), warmup: 0, draws: draws.each, thin: 1 };
            }
            settings.stored = Some(draws.clone());
        }
        Self { instance, plan, posterior, reading, draws, settings, meter }
    }

    /// Whether a new question has to run the chains again from their seed, because they did not keep every unknown.
    pub fn must_refit(&self) -> bool {
        !self.plan.is_exact() && self.settings.stored.is_none()
    }

    /// The result holds the predictions alone.
    pub fn predict(&self, new: NewRows, target: Option<&str>) -> Result<Posterior> {
        let target = target.map(str::to_owned).or(self.settings.target.clone());
        let settings = Settings { only: Some(Vec::new()), target, ..self.settings.clone() };
        let Posterior { predictions, warnings, exact, .. } =
            run(self.instance, self.plan, &settings, Some(new), self.meter)?;
        Ok(Posterior { predictions, warnings, exact, ..Posterior::default() })
    }

    /// The summaries of any node, whether or not the run reported it.
    pub fn variable(&self, node: NodeId) -> Result<Variable> {
        let name = &self.instance.model[node].name;
        if let Some(known) = self.posterior.variables.iter().find(|variable| variable.name == *name) {
            return Ok(known.clone());
        }
        let settings = Settings { only: Some(vec![name.clone()]), ..self.settings.clone() };
        let found = run(self.instance, self.plan, &settings, None, self.meter)?.variables.pop();
        found.ok_or_else(|| Fault::new(format!("every element of `{name}` has a value, so it has no posterior")))
    }

    /// The node that a name such as `w`, `U[3]` or `R[5,5]` belongs to, and the places of its elements.
    pub fn elements(&self, name: &str) -> Result<(NodeId, std::ops::Range<usize>)> {
        let (model, values) = (self.instance.model, &self.instance.values);
        let parts = name.strip_suffix(']').and_then(|name| name.split_once('[')).filter(|_| model.find(name).is_none());
        let node = model.named(parts.map_or(name, |parts| parts.0.trim()), "the figure")?;
        let (axes, mut first) = (&model[node].axes, 0);
        let labels: Vec<&str> = parts.map_or(Vec::new(), |parts| parts.1.splitn(axes.len().max(1), ',').collect());
        if labels.len() > axes.len() {
            return Err(Fault::new(format!("`{}` is a single value, so it has no element `{name}`", model[node].name)));
        }
        for (label, index) in labels.iter().zip(axes) {
            let (axis, label) = (values.axis(index.plate), label.trim().trim_matches('"'));
            let fault = || {
                Fault::new(format!(
                    "`{label}` is not a label of `{}`, so there is no `{name}`",
                    model[index.plate].name
                ))
                .help(format!(
                    "its labels run from `{}` to `{}`",
                    axis.label(0),
                    axis.label(axis.size() - 1)
                ))
            };
            first = first * axis.size() + axis.position(label).ok_or_else(fault)?;
        }
        let width = values.count(&axes[labels.len()..]);
        Ok((node, first * width..(first + 1) * width))
    }

    /// Some of a node's own elements, as rows to predict.
    fn own_rows(&self, node: NodeId, cells: &Domain) -> NewRows {
        let column = |axis| (0..cells.len()).map(|row| cells.position(row, axis) as u32).collect();
        let (positions, mut all) =
            ((0..cells.indices().len()).map(column).collect(), vec![None; self.instance.model.nodes.len()]);
        all[node.0] =
            Some(Cells { positions, values: vec![f64::NAN; cells.len()], row: (0..cells.len() as u32).collect() });
        NewRows { axes: self.instance.values.axes().to_vec(), cells: all, rows: cells.len(), notes: Vec::new() }
    }

    /// The predictive mean and standard deviation on each row.
    fn moments(&self, node: NodeId, new: NewRows) -> Result<[Vec<f64>; 2]> {
        let found = self.predict(new, Some(&self.instance.model[node].name))?.predictions.pop();
        let numbers = |list: Vec<Option<f64>>| list.into_iter().map(|value| value.unwrap_or(f64::NAN)).collect();
        Ok(found.map(|Prediction { mean, sd, .. }| [mean, sd].map(numbers)).unwrap_or_default())
    }

    fn refusal(&self, node: NodeId, figure: &str, needs: &str) -> Fault {
        let node = &self.instance.model[node];
        Fault::new(format!("{figure} needs {needs}, and `{}` is not one", node.name)).at(node.span, "declared here")
    }
}

/// The mean of a statement's distribution, where that is a term.
fn mean_of(factor: &Factor) -> Option<Term> {
    let argument = |place: usize| factor.arguments[place].term.clone();
    let linked = |link: Link, inverse: Unary, place: usize| match link {
        Link::Identity => argument(place),
        Link::Canonical => Term::unary(inverse, argument(place)),
    };
    match factor.family {
        _ if factor.bounds.is_some() => None,
        Family::Normal(_) | Family::MvNormal(_) | Family::Laplace | Family::Logistic | Family::NegBinomial => {
            Some(argument(0))
        }
        Family::StudentT => Some(argument(1)),
        Family::Poisson(link) => Some(linked(link, Unary::Exp, 0)),
        Family::Bernoulli(link) => Some(linked(link, Unary::Sigmoid, 0)),
        Family::Binomial(link) => Some(argument(0) * linked(link, Unary::Sigmoid, 1)),
        _ => None,
    }
}
