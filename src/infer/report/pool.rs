//! One summary of the chains of several runs.

use rayon::prelude::*;

use super::{drawn, verdict};
use crate::compile::Plan;
use crate::infer::bind::Instance;
use crate::posterior::diagnostics::Diagnoser;
use crate::posterior::{Draws, Posterior, Sampling, Summaries, Summary, Variable};

/// Describes the same elements as `first`, which is the result of one of the runs.
pub fn pool(instance: &Instance, plan: &Plan, first: &Posterior, draws: &Draws) -> Posterior {
    let diagnoser = || Diagnoser::new(draws.chains.len(), draws.each);
    let pooled = |variable: &Variable| {
        let (stored, labels) = (draws.node(&variable.name)?, instance.labels(instance.model.find(&variable.name)?));
        let describe = |diagnoser: &mut Diagnoser, place: usize| {
            let element = variable.elements.at(place);
            let column: Vec<f64> = stored.column(stored.place(element)?).collect();
            let share =
                |value: f64| column.iter().filter(|&&drawn| drawn == value).count() as f64 / column.len() as f64;
            let (labels, probs) = labels.iter().map(|(value, label)| (label.clone(), share(*value))).unzip();
            let summary = match variable.summaries.get(place) {
                Summary::Drawn { .. } => drawn(&diagnoser.describe(&column).into(), None)?,
                Summary::Probs(_) => Summaries::of_probs(labels, probs).iter().next()?,
                exact => exact,
            };
            Some((element, summary))
        };
        let (elements, summaries): (Vec<usize>, _) =
            (0..variable.elements.len()).into_par_iter().map_init(diagnoser, describe).flatten().unzip();
        Some(Variable {
            elements: elements.into_iter().collect(),
            summaries: Summaries::Each(summaries),
            ..variable.clone()
        })
    };
    let sampling = |own: Sampling| Sampling {
        chains: draws.chains.len(),
        draws: draws.each,
        thin: own.thin * draws.stride,
        ..own
    };
    let variables = first.variables.iter().filter_map(pooled).collect();
    let mut posterior = Posterior { variables, sampling: first.sampling.map(sampling), ..Posterior::default() };
    let width = draws.watched.len() / draws.len();
    let cell =
        |place: usize| Vec::from_iter(draws.watched.iter().copied().skip(place).step_by(width).take(draws.len()));
    let products: Vec<_> = (0..width).map(|place| diagnoser().describe(&cell(place))).collect();
    verdict::judge(instance.model, plan, &products, None, &mut posterior);
    posterior
}
