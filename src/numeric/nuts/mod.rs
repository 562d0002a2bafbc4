//! The No-U-Turn sampler, which learns its step size and metric during warm-up.
//!
//! Nothing about the density outlives a transition, so the caller may change the position and the target between two.

mod metric;
mod step_size;
#[cfg(test)]
mod tests;
mod trajectory;
mod window;

use metric::Metric;
use step_size::StepSize;
use trajectory::{Trajectory, Travel};
pub use window::DENSE;
use window::Windows;

use super::random::Rng;

/// Returns the log density at a position, which is −∞ or NaN outside the support, and writes its gradient.
type Target<'a> = dyn FnMut(&[f64], &mut [f64]) -> f64 + 'a;

const MAX_DEPTH: usize = 10;

/// The first transitions keep to short trees and learn from every leapfrog step, since a gradient spent on a poor
/// metric is better spent on improving it.
const SCOUTING: usize = 16;
const SCOUTING_DEPTH: usize = 4;

/// A shorter warm-up is made up to this length within the first call.
const SHORTEST_WARMUP: usize = 50;

#[derive(Clone)]
pub struct Nuts {
    trajectory: Trajectory,
    metric: Metric,
    step_size: StepSize,
    /// None once warm-up is over.
    windows: Option<Windows>,
    /// The transitions of warm-up: those made, all of them, and those that the first call adds.
    done: usize,
    warmup: usize,
    shortfall: usize,
    next_update: usize,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Transition {
    /// The energy error passed its limit, as it also does where a trajectory leaves the support.
    pub diverged: bool,
    pub reached_max_depth: bool,
}

impl Nuts {
    /// A sampler that adapts during its first `warmup` transitions, and is a fixed kernel after them.
    pub fn new(dim: usize, warmup: usize) -> Self {
        Self {
            trajectory: Trajectory::new(dim),
            metric: Metric::diagonal(vec![1.0; dim]),
            step_size: StepSize::new(),
            windows: Some(Windows::new(dim)),
            done: 0,
            warmup: warmup.max(SHORTEST_WARMUP),
            shortfall: SHORTEST_WARMUP.saturating_sub(warmup),
            next_update: 1,
        }
    }

    /// Moves `position` by one transition. None if the density or its gradient is not finite at the start.
    pub fn step(&mut self, position: &mut [f64], target: &mut Target, rng: &mut Rng) -> Option<Transition> {
        if position.is_empty() {
            return target(position, &mut []).is_finite().then(Transition::default);
        }
        while self.shortfall > 0 {
            self.transition(position, target, rng)?;
            self.shortfall -= 1;
        }
        let travel = self.transition(position, target, rng)?;
        Some(Transition { diverged: travel.diverged, reached_max_depth: travel.unfinished_depth == Some(MAX_DEPTH) })
    }

    fn transition(&mut self, position: &mut [f64], target: &mut Target, rng: &mut Rng) -> Option<Travel> {
        self.trajectory.start_at(position, target)?;
        let is_scouting = self.done < SCOUTING;
        if self.done == 0 {
            self.metric = Metric::from_gradient(&self.trajectory.start.gradient);
        }
        if is_scouting {
            self.step_size.restart(self.trajectory.search(self.step_size.current(), &self.metric, target, rng));
        }
        let (depth, scout) = if is_scouting { (SCOUTING_DEPTH, self.windows.as_mut()) } else { (self.depth(), None) };
        let travel = self.trajectory.run(self.step_size.current(), depth, &self.metric, scout, target, rng);
        position.copy_from_slice(&self.trajectory.draw.position);
        self.adapt(&travel);
        Some(travel)
    }

    /// Trees may deepen as the metric improves.
    fn depth(&self) -> usize {
        if self.windows.is_some() { (SCOUTING_DEPTH + self.done / SCOUTING).min(MAX_DEPTH) } else { MAX_DEPTH }
    }

    fn adapt(&mut self, travel: &Travel) {
        let Some(windows) = &mut self.windows else { return };
        self.done += 1;
        windows.add_draw(&self.trajectory.draw.position, travel.left_support);
        if self.done > SCOUTING {
            windows.add_secant(&self.trajectory.start, &self.trajectory.draw);
        }
        self.step_size.learn(travel.acceptance);
        if travel.diverged && !travel.left_support && 2 * self.done > self.warmup.max(4 * SCOUTING) {
            self.step_size.be_warier();
        }
        // What follows the last metric is left for the step size to settle.
        let last_update = self.warmup - (self.warmup / 5).max(20);
        if self.done == self.next_update {
            self.metric = windows.close(&self.metric);
            self.step_size.restart(self.step_size.average());
            let next = if self.done < SCOUTING { self.done + 1 + self.done / 6 } else { self.done * 3 / 2 };
            self.next_update = if next * 5 / 4 > last_update { last_update } else { next };
        }
        if self.done == self.warmup {
            self.step_size.restart(self.step_size.average());
            self.windows = None;
        }
    }
}
