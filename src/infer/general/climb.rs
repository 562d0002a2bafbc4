//! The maximum of the density over some nodes, or the reason why it has none.

use super::chart::Chart;
use super::stranded;
use crate::compile::General;
use crate::distribution::Family;
use crate::eval::Values;
use crate::fault::{Fault, Result, listed};
use crate::infer::bind::name_of;
use crate::infer::site::Site;
use crate::model::{FactorId, NodeId};
use crate::numeric::optimise::{Outcome, maximise, maximise_confined};

/// An element is named if it makes up this share of the largest in a direction.
const DOMINANT: f64 = 0.05;
const MOST_NAMED: usize = 6;

/// How far a coordinate is pushed to put its element on the bound that it runs to.
const ONTO_THE_BOUND: f64 = 100.0;
const AT_THE_BOUND: f64 = 8.0;

#[derive(Clone)]
pub struct Climb {
    nodes: Vec<NodeId>,
    chart: Chart,
    position: Vec<f64>,
    /// Every node has a Gaussian prior with known arguments.
    is_confined: bool,
    pub is_unfinished: bool,
}

impl Climb {
    pub fn new(site: &Site, general: &General) -> Result<Self> {
        let chart = Chart::new(site, general, false)?;
        let confines = |id: FactorId| {
            let factor = &site.model[id];
            let is_kept = general.factors.contains(&id) && !factor.terms().any(|term| site.varies(term));
            is_kept && matches!(factor.family, Family::Normal(_) | Family::MvNormal(_))
        };
        let is_confined = general.nodes.iter().all(|&node| site.model.factors_of(node).all(confines));
        Ok(Self {
            is_confined,
            nodes: general.nodes.clone(),
            position: vec![0.0; chart.len()],
            chart,
            is_unfinished: false,
        })
    }

    pub fn run(&mut self, site: &Site, values: &mut Values) -> Result<()> {
        let Self { chart, position, .. } = self;
        chart.enter(values, position);
        let search = if self.is_confined { maximise_confined } else { maximise };
        let outcome = search(position, &mut |z, gradient| chart.log_density(site.model, values, z, gradient));
        let outcome = outcome.ok_or_else(|| stranded(site, values, &self.nodes))?;
        chart.leave(site.model, values, position);
        self.is_unfinished = matches!(outcome, Outcome::Unfinished);
        match outcome {
            Outcome::Maximum | Outcome::Unfinished => Ok(()),
            Outcome::Level { direction, is_ridge } => self.explain_level(site, values, &direction, is_ridge),
            Outcome::Unbounded { direction } => {
                // A scale that has collapsed is the cause, and the last steps of the climb only follow it.
                let is_bounded = |place: usize, z: f64| z.abs() > AT_THE_BOUND && !chart.limit(place, z).is_infinite();
                let collapsed: Vec<f64> =
                    position.iter().enumerate().map(|(place, &z)| if is_bounded(place, z) { z } else { 0.0 }).collect();
                let direction = if collapsed.iter().any(|&z| z != 0.0) { collapsed } else { direction };
                let help = "a scale can shrink until the rest fits exactly; give it a prior that vanishes at 0, such as \
                            `Gamma(2, rate = …)` for an sd, or leave out `--method` to sample the posterior";
                Err(self
                    .fault(site, &direction, "the density has no maximum: it grows without limit as ", true)
                    .help(help))
            }
        }
    }

    /// A density that levels off towards a bound has its maximum there, since bounds are included.
    fn explain_level(&mut self, site: &Site, values: &mut Values, direction: &[f64], is_ridge: bool) -> Result<()> {
        let leading = dominant(direction);
        if leading.iter().all(|&place| self.chart.limit(place, direction[place]).is_finite()) {
            let before = self.position.clone();
            leading.iter().for_each(|&place| self.position[place] += ONTO_THE_BOUND * direction[place].signum());
            let mut height = |z: &[f64]| self.chart.log_density(site.model, values, z, &mut vec![0.0; z.len()]);
            if !(height(&self.position) - height(&before)).is_sign_positive() {
                self.position = before;
            }
            self.chart.leave(site.model, values, &self.position);
            return Ok(());
        }
        Err(match is_ridge {
            true => self
                .fault(
                    site,
                    direction,
                    "the density has no single maximum: nothing determines a combination of ",
                    false,
                )
                .help("drop a column that repeats others, or use `--method map` with a proper prior"),
            false => self.fault(site, direction, "the density has no maximum: it keeps rising as ", true).help(
                "this happens when the classes are separable, or a group has only zeros; use `--method map` with a \
                 proper prior, such as `Normal(0, sd = 2.5)`",
            ),
        })
    }

    fn fault(&self, site: &Site, direction: &[f64], opening: &str, with_limits: bool) -> Fault {
        let (leading, mut nodes) = (dominant(direction), Vec::new());
        let mut parts: Vec<String> = Vec::new();
        for &place in leading.iter().take(MOST_NAMED) {
            let (node, element) = self.chart.element(place);
            nodes.extend(Some(node).filter(|node| !nodes.contains(node)));
            let name = name_of(site.model, &site.instance.values, node, element);
            parts.push(match self.chart.limit(place, direction[place]) {
                _ if !with_limits => format!("`{name}`"),
                limit if limit.is_nan() => format!("`{name}` becomes singular"),
                limit if limit.is_finite() => format!("`{name}` runs to {limit}"),
                limit => format!("`{name}` runs to {}infinity", if limit < 0.0 { "minus " } else { "" }),
            });
        }
        parts.extend((leading.len() > MOST_NAMED).then(|| format!("{} more", leading.len() - MOST_NAMED)));
        site.declared(Fault::new(format!("{opening}{}", listed(parts))), &nodes)
    }
}

/// The largest first.
pub fn dominant(direction: &[f64]) -> Vec<usize> {
    let largest = direction.iter().fold(0.0, |largest: f64, x| largest.max(x.abs()));
    let mut places: Vec<usize> =
        (0..direction.len()).filter(|&place| direction[place].abs() >= DOMINANT * largest).collect();
    places.sort_by(|&a, &b| direction[b].abs().total_cmp(&direction[a].abs()));
    places
}
