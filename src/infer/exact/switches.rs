//! A Gaussian block that is solved once for each setting of a few discrete unknowns, which makes it a mixture.

use std::sync::Arc;

use crate::compile::Discrete;
use crate::eval::{Context, Values};
use crate::fault::Result;
use crate::infer::discrete::{normalise, pick};
use crate::infer::gaussian::{Columns, System};
use crate::infer::laws;
use crate::infer::site::Site;
use crate::model::FactorId;
use crate::numeric::random::Rng;

#[derive(Clone)]
pub struct Switches {
    pub columns: Arc<Columns>,
    /// The settings that are possible, and their probabilities.
    pub settings: Arc<Vec<Vec<f64>>>,
    pub weights: Vec<f64>,
    /// Of the factors that the switches and the block are in, with both integrated out.
    pub log_total: f64,
}

impl Switches {
    pub fn new(site: &Site, sum: &Discrete, system: &mut System, values: &mut Values) -> Result<Self> {
        let (model, columns) = (site.model, Columns::new(site, &sum.nodes));
        let all = (0..columns.len()).fold(vec![Vec::new()], |all: Vec<Vec<f64>>, column| {
            let (least, size) = site.instance.states(columns.element(column).0);
            all.iter()
                .flat_map(|setting| (0..size).map(move |state| [&setting[..], &[least + state as f64]].concat()))
                .collect()
        });
        let block = system.columns().nodes();
        let is_gaussian = |id: &FactorId| {
            block.contains(&model[*id].node)
                || model[*id].terms().any(|term| site.instance.forms.mentions(term, &block))
        };
        let (gaussian, discrete): (Vec<FactorId>, Vec<FactorId>) = sum.factors.iter().copied().partition(is_gaussian);
        let total = |ids: &[FactorId], values: &Values| {
            ids.iter().map(|&id| laws::log_density(model, values, id, site.domain(id))).sum::<Result<f64>>()
        };
        let check = |id: FactorId, first: usize, values: &Values| {
            (first..model[id].arguments.len())
                .try_for_each(|place| laws::check_argument(Context::once(model, values), id, place, site.domain(id)))
        };

        let (mut settings, mut weights) = (Vec::new(), Vec::new());
        for setting in all {
            columns.scatter(&setting, values);
            discrete.iter().try_for_each(|&id| check(id, 0, values))?;
            let Ok(prior) = total(&discrete, values) else { continue };
            gaussian.iter().try_for_each(|&id| check(id, 1, values))?;
            system.advance(site, values, None)?;
            weights.push(prior + total(&gaussian, values)? - system.log_peak());
            settings.push(setting);
        }
        let first = settings
            .first()
            .ok_or_else(|| site.impossible(&format!("no values of {} fit it", site.names(&sum.nodes))))?;
        columns.scatter(first, values);
        Ok(Self { columns: columns.into(), settings: settings.into(), log_total: normalise(&mut weights), weights })
    }

    pub fn draw(&self, values: &mut Values, rng: &mut Rng) {
        self.columns.scatter(&self.settings[pick(&self.weights, Some(rng)) as usize], values);
    }
}
