//! A NUTS step for some nodes together.

use super::approach::approach;
use super::chart::Chart;
use super::stranded;
use crate::compile::General;
use crate::eval::Values;
use crate::fault::Result;
use crate::infer::site::Site;
use crate::model::NodeId;
use crate::numeric::nuts::Nuts;
use crate::numeric::random::Rng;

/// The share of the warm-up after which the chart is settled, and the share that is too early to learn from.
const CHART_SETTLES: f64 = 0.3;
const CHART_LEARNS: f64 = 0.1;
const FEWEST_TO_LEARN: usize = 15;

#[derive(Clone)]
pub struct Joint {
    chart: Chart,
    nuts: Nuts,
    position: Vec<f64>,
    warmup: usize,
    /// The transitions from which the chart learns.
    learning: std::ops::Range<usize>,
    made: usize,
    pub troubles: Troubles,
}

/// Counts of the transitions after warm-up.
#[derive(Clone, Default)]
pub struct Troubles {
    pub nodes: Vec<NodeId>,
    pub transitions: usize,
    pub divergent: usize,
    pub too_deep: usize,
}

impl Joint {
    pub fn new(site: &Site, general: &General, warmup: usize) -> Result<Self> {
        let chart = Chart::new(site, general, true)?;
        let [first, last] = [CHART_LEARNS, CHART_SETTLES].map(|share| (share * warmup as f64) as usize);
        let learning = if chart.can_learn() && last - first >= FEWEST_TO_LEARN { first..last } else { 0..0 };
        Ok(Self {
            nuts: Nuts::new(chart.len(), if learning.is_empty() { warmup } else { learning.end }),
            position: vec![0.0; chart.len()],
            chart,
            warmup,
            learning,
            made: 0,
            troubles: Troubles { nodes: general.nodes.clone(), ..Troubles::default() },
        })
    }

    pub fn draw(&mut self, site: &Site, values: &mut Values, rng: &mut Rng) -> Result<()> {
        self.chart.enter(values, &mut self.position);
        if self.made == 0 {
            approach(site, &mut self.chart, values, &mut self.position, true, rng)?;
        }
        let Self { chart, nuts, position, troubles, .. } = self;
        let transition =
            nuts.step(position, &mut |z, gradient| chart.log_density(site.model, values, z, gradient), rng);
        let transition = transition.ok_or_else(|| stranded(site, values, &troubles.nodes))?;
        chart.leave(site.model, values, position);
        if self.learning.contains(&self.made) {
            chart.observe(values);
        }
        self.made += 1;
        if self.made == self.learning.end {
            // The coordinates change, and with them all that the sampler has learnt.
            chart.settle();
            *nuts = Nuts::new(position.len(), self.warmup - self.made);
        } else if self.made > self.warmup {
            troubles.transitions += 1;
            troubles.divergent += usize::from(transition.diverged);
            troubles.too_deep += usize::from(transition.reached_max_depth);
        }
        Ok(())
    }
}

impl Troubles {
    pub fn merge(&mut self, other: &Self) {
        self.transitions += other.transitions;
        self.divergent += other.divergent;
        self.too_deep += other.too_deep;
    }

    pub fn warnings(&self, site: &Site) -> Vec<String> {
        let (names, all) = (site.names(&self.nodes), self.transitions);
        let divergent = (self.divergent > 0).then(|| {
            format!(
                "{} of {all} NUTS transitions of {names} diverged, so the draws may miss a narrow part of the posterior; \
                 try a longer --warmup or narrower priors on the scales, and state any limit with `within` or `ordered`",
                self.divergent
            )
        });
        let too_deep = (self.too_deep * 10 > all).then(|| {
            format!(
                "{} of {all} NUTS transitions of {names} were cut short at the longest trajectory; the data may not \
                 identify some combination of them, so try narrower priors",
                self.too_deep
            )
        });
        divergent.into_iter().chain(too_deep).collect()
    }
}
