//! The draws of any elements: those that the run stored, a `let`, or the mean of an observed node.

use std::sync::Arc;

use super::{Study, mean_of};
use crate::eval::Domain;
use crate::fault::{Fault, Result};
use crate::infer::bind::{Request, name_of};
use crate::infer::chain::{self, Watchers};
use crate::infer::elements::Elements;
use crate::infer::exact::Solution;
use crate::infer::report::{Recorder, Recording};
use crate::infer::site::Site;
use crate::model::{NodeId, Role};
use crate::posterior::Trace;

impl Study<'_> {
    pub fn traces(&self, elements: &[(NodeId, usize)]) -> Result<Vec<Trace>> {
        if self.plan.goal.is_estimate() {
            return Err(Fault::new("an estimate has no draws")
                .help("only a posterior has them, so leave out `--method map` or `mle`"));
        }
        elements.iter().map(|&(node, element)| self.trace(node, element)).collect()
    }

    fn trace(&self, node: NodeId, element: usize) -> Result<Trace> {
        let centred = self.instance.centred(self.plan)?;
        let instance = centred.as_ref().unwrap_or(self.instance);
        let (model, values) = (instance.model, &instance.values);
        let name = name_of(model, values, node, element);
        let trace = |name: String, column: Vec<f64>, stride: usize, mark| {
            let each = column.chunks(column.len() / self.draws.chains.len()).map(<[f64]>::to_vec);
            Trace {
                name,
                chains: self.draws.chains.iter().copied().zip(each).collect(),
                stride,
                mark,
                labels: instance.labels(node).into_iter().filter(|_| !model[node].is_observed()).collect(),
            }
        };
        if let Some(stored) = self.draws.node(&model[node].name)
            && let Some(place) = stored.place(element)
        {
            return Ok(trace(name, stored.column(place).collect(), self.draws.stride, None));
        }
        let axes = &model[node].axes;
        let position =
            |axis: usize| Arc::new(vec![(element / values.count(&axes[axis + 1..]) % values.size(axes[axis])) as u32]);
        let domain = if axes.is_empty() {
            Domain::grid(axes, values)
        } else {
            Domain::list(axes, values, (0..axes.len()).map(position).collect())
        };
        let (one, known) =
            (Elements { node, domain: domain.clone() }, instance.context().evaluate(&domain, &model.element(node))[0]);
        let (name, request, mark) = if model[node].is_observed() {
            let mean = one.pieces(instance, |_| true).first().and_then(|piece| mean_of(&model[piece.factor]));
            let fault = || {
                Fault::new(format!("the distribution of `{name}` has no argument that is its mean"))
                    .help("define a `let` for what to plot")
            };
            let request = Request { node, domain, terms: vec![(mean.ok_or_else(fault)?, Vec::new())] };
            (format!("mean of {name}"), request, Some((known, "observed")).filter(|_| !known.is_nan()))
        } else if matches!(model[node].role, Role::Data) || !known.is_nan() {
            return Err(
                Fault::new(format!("`{name}` is known, so it has no draws")).at(model[node].span, "declared here")
            );
        } else {
            (name, one.request(model), None)
        };
        let (site, sampling) = (Site::new(instance, &instance.scope), self.settings.sampling_for(self.plan));
        let recorders = vec![Recorder::new(instance, &[request], &[], sampling)?];
        let watchers = Watchers { recorders, fit: None, troubles: Vec::new(), mixtures: Vec::new() };
        let solution = Solution::new(&site, self.plan)?;
        let seen = chain::run(&site, self.plan, &solution, &[], watchers, sampling, &self.settings, self.meter)?;
        let stride = if self.settings.stored.is_some() { self.draws.stride } else { 1 };
        Ok(trace(name, Recording(&seen.recorders).columns(0..1), stride, mark))
    }
}
