//! Doubles a Hamiltonian trajectory until it turns back, and draws one of its points by their weights.
//!
//! Momenta and forces are in the metric's whitened coordinates, where the mass matrix is the identity.

use std::mem::swap;

use rand::RngExt;

use super::metric::Metric;
use super::window::Windows;
use super::{MAX_DEPTH, Target};
use crate::numeric::random::{Rng, fill_normal};
use crate::numeric::special::ln_add;
use crate::numeric::vector::{axpy, dot};

/// The energy error at which a trajectory has diverged.
const DIVERGENCE: f64 = 1000.0;

/// A step whose energy error is larger has strayed too far to say much of the target's shape.
const STRAYED: f64 = 10.0;

#[derive(Clone)]
pub struct Trajectory {
    pub start: Point,
    pub draw: Point,
    log_density: f64,
    /// The draw from the subtree being built.
    candidate: Point,
    /// The point that a leapfrog step left, kept only for a scout.
    previous: Point,
    /// The end that is growing, and the other.
    head: End,
    tail: End,
    whole: Span,
    /// The finished parts of the subtree being built, largest first.
    parts: Vec<Span>,
    scratch: Vec<f64>,
}

#[derive(Clone)]
pub struct Point {
    pub position: Vec<f64>,
    pub gradient: Vec<f64>,
}

/// How a trajectory went.
#[derive(Default)]
pub struct Travel {
    /// The mean over its points.
    pub acceptance: f64,
    pub diverged: bool,
    pub left_support: bool,
    /// The depth at which it was cut short, if it neither turned nor diverged.
    pub unfinished_depth: Option<usize>,
}

#[derive(Clone)]
struct End {
    point: Point,
    momentum: Vec<f64>,
    force: Vec<f64>,
}

/// The momenta of consecutive points: the outermost two, and the sum of all.
#[derive(Clone)]
struct Span {
    first: Vec<f64>,
    last: Vec<f64>,
    sum: Vec<f64>,
}

impl Trajectory {
    pub fn new(dim: usize) -> Self {
        let zeros = || vec![0.0; dim];
        let point = || Point { position: zeros(), gradient: zeros() };
        let end = || End { point: point(), momentum: zeros(), force: zeros() };
        let span = || Span { first: zeros(), last: zeros(), sum: zeros() };
        Self {
            start: point(),
            draw: point(),
            log_density: 0.0,
            candidate: point(),
            previous: point(),
            head: end(),
            tail: end(),
            whole: span(),
            parts: vec![span(); MAX_DEPTH],
            scratch: zeros(),
        }
    }

    pub fn start_at(&mut self, position: &[f64], target: &mut Target) -> Option<()> {
        self.start.position.copy_from_slice(position);
        self.log_density = target(position, &mut self.start.gradient);
        (self.log_density.is_finite() && self.start.gradient.iter().all(|g| g.is_finite())).then_some(())
    }

    /// Doubles or halves `size` to about the longest single step from the start that is likely to be accepted.
    pub fn search(&mut self, mut size: f64, metric: &Metric, target: &mut Target, rng: &mut Rng) -> f64 {
        let mut is_accepted = |size: f64| {
            let energy = self.launch(metric, rng);
            self.head.leapfrog(size, metric, target, &mut self.scratch) - energy < 0.5
        };
        let grows = is_accepted(size);
        // From far out in a tail, any step that lands nearer is accepted, so growth is held to the natural size.
        for _ in 0..200 {
            if grows && (size > 0.7 || !is_accepted(2.0 * size)) {
                break;
            }
            size *= if grows { 2.0 } else { 0.5 };
            if !grows && is_accepted(size) {
                break;
            }
        }
        size.min(1.4)
    }

    /// Leaves the next state in `draw`. A `scout` is shown each leapfrog step.
    pub fn run(
        &mut self,
        size: f64,
        max_depth: usize,
        metric: &Metric,
        mut scout: Option<&mut Windows>,
        target: &mut Target,
        rng: &mut Rng,
    ) -> Travel {
        let energy = self.launch(metric, rng);
        self.tail.copy_from(&self.head);
        self.draw.copy_from(&self.start);
        self.whole.set(&self.head.momentum);
        let mut travel = Travel { unfinished_depth: Some(max_depth), ..Travel::default() };
        let (mut size, mut steps, mut log_weight) = (size, 0.0, 0.0);
        'doubling: for depth in 0..max_depth {
            if rng.random() {
                size = -size;
                swap(&mut self.head, &mut self.tail);
                swap(&mut self.whole.first, &mut self.whole.last);
            }
            let mut new_log_weight = f64::NEG_INFINITY;
            for leaf in 0..1_usize << depth {
                if scout.is_some() {
                    self.previous.copy_from(&self.head.point);
                }
                let error = self.head.leapfrog(size, metric, target, &mut self.scratch) - energy;
                steps += 1.0;
                if error > DIVERGENCE {
                    (travel.diverged, travel.left_support) = (true, error == f64::INFINITY);
                    travel.unfinished_depth = None;
                    break 'doubling;
                }
                travel.acceptance += (-error).min(0.0).exp();
                if let Some(scout) = scout.as_mut().filter(|_| error < STRAYED) {
                    scout.add_secant(&self.previous, &self.head.point);
                }
                new_log_weight = ln_add(new_log_weight, -error);
                if leaf == 0 || rng.random::<f64>() < (-error - new_log_weight).exp() {
                    self.candidate.copy_from(&self.head.point);
                }
                if self.push_turns(leaf) {
                    travel.unfinished_depth = None;
                    break 'doubling;
                }
            }
            // Favouring the new half keeps the target, and carries the draw farther.
            if rng.random::<f64>() < (new_log_weight - log_weight).exp() {
                swap(&mut self.draw, &mut self.candidate);
            }
            log_weight = ln_add(log_weight, new_log_weight);
            if self.whole.join_turns(&mut self.parts[0]) {
                travel.unfinished_depth = None;
                break;
            }
        }
        travel.acceptance /= steps;
        travel
    }

    /// Puts the head at the start with a fresh momentum, and returns its energy.
    fn launch(&mut self, metric: &Metric, rng: &mut Rng) -> f64 {
        self.head.point.copy_from(&self.start);
        metric.force(&self.start.gradient, &mut self.head.force, &mut self.scratch);
        fill_normal(rng, &mut self.head.momentum);
        0.5 * dot(&self.head.momentum, &self.head.momentum) - self.log_density
    }

    /// Adds the head as the subtree's leaf number `leaf`. Parts of equal size join, as the bits of a counter carry.
    fn push_turns(&mut self, leaf: usize) -> bool {
        let top = leaf.count_ones() as usize;
        self.parts[top].set(&self.head.momentum);
        (0..leaf.trailing_ones() as usize).any(|carry| {
            let (earlier, later) = self.parts.split_at_mut(top - carry);
            earlier[top - carry - 1].join_turns(&mut later[0])
        })
    }
}

impl Point {
    fn copy_from(&mut self, other: &Self) {
        self.position.copy_from_slice(&other.position);
        self.gradient.copy_from_slice(&other.gradient);
    }
}

impl End {
    fn copy_from(&mut self, other: &Self) {
        self.point.copy_from(&other.point);
        self.momentum.copy_from_slice(&other.momentum);
        self.force.copy_from_slice(&other.force);
    }

    /// Returns the new energy, which is +∞ wherever the density or its gradient is not finite.
    fn leapfrog(&mut self, size: f64, metric: &Metric, target: &mut Target, scratch: &mut [f64]) -> f64 {
        axpy(0.5 * size, &self.force, &mut self.momentum);
        metric.drift(size, &self.momentum, &mut self.point.position, scratch);
        let log_density = target(&self.point.position, &mut self.point.gradient);
        metric.force(&self.point.gradient, &mut self.force, scratch);
        axpy(0.5 * size, &self.force, &mut self.momentum);
        let energy = 0.5 * dot(&self.momentum, &self.momentum) - log_density;
        if energy.is_finite() { energy } else { f64::INFINITY }
    }
}

impl Span {
    fn set(&mut self, momentum: &[f64]) {
        self.first.copy_from_slice(momentum);
        self.last.copy_from_slice(momentum);
        self.sum.copy_from_slice(momentum);
    }

    /// Absorbs the span that follows, and tells whether the two make a U-turn. Each is also tried with the nearest
    /// point of the other, which catches an orbit that has come full circle.
    fn join_turns(&mut self, next: &mut Self) -> bool {
        let turns = |a: &[f64], b: &[f64], sum: &[f64], more: &[f64]| {
            dot(a, sum) + dot(a, more) <= 0.0 || dot(b, sum) + dot(b, more) <= 0.0
        };
        let turned = turns(&self.first, &next.last, &self.sum, &next.sum)
            || turns(&self.first, &next.first, &self.sum, &next.first)
            || turns(&self.last, &next.last, &next.sum, &self.last);
        axpy(1.0, &next.sum, &mut self.sum);
        swap(&mut self.last, &mut next.last);
        turned
    }
}
