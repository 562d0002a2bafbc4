//! The target, with some coordinates held still.

use std::ops::Range;

use super::Target;
use crate::numeric::random::{Rng, stream};
use crate::numeric::vector::sum;

pub struct Surface<'a, 'b> {
    target: &'a mut Target<'b>,
    /// The coordinate that a profile holds fixed.
    pub held: Option<usize>,
    /// The coordinates that press against a wall.
    pinned: Vec<usize>,
    /// For probing. Its seed is fixed, so an answer depends on the problem alone.
    pub rng: Rng,
    dim: usize,
}

#[derive(Clone)]
pub struct Point {
    pub position: Vec<f64>,
    /// Zero in the coordinates held still.
    pub gradient: Vec<f64>,
    /// Infinite wherever the density or its gradient is not finite.
    pub value: f64,
}

impl<'a, 'b> Surface<'a, 'b> {
    pub fn new(dim: usize, target: &'a mut Target<'b>) -> Self {
        Self { target, held: None, pinned: Vec::new(), rng: stream(0, &[]), dim }
    }

    pub fn at(&mut self, position: Vec<f64>) -> Point {
        let mut point = Point { position, gradient: vec![0.0; self.dim], value: 0.0 };
        self.evaluate(&mut point);
        point
    }

    pub fn evaluate(&mut self, point: &mut Point) {
        point.value = (self.target)(&point.position, &mut point.gradient);
        let is_finite = || sum(&point.gradient).is_finite() || point.gradient.iter().all(|g| g.is_finite());
        if point.value != f64::INFINITY && (point.value.is_nan() || !is_finite()) {
            point.value = f64::NEG_INFINITY;
        }
        self.clear_still(&mut point.gradient);
    }

    /// Puts `to` at `length` times `direction` from `from`.
    pub fn step(&mut self, from: &Point, length: f64, direction: &[f64], to: &mut Point) {
        for ((to, from), d) in to.position.iter_mut().zip(&from.position).zip(direction) {
            *to = from + length * d;
        }
        self.evaluate(to);
    }

    /// Zeroes the coordinates that are held still.
    pub fn clear_still(&self, vector: &mut [f64]) {
        self.pinned.iter().chain(&self.held).for_each(|&i| vector[i] = 0.0);
    }

    /// Pins the coordinates that cannot move uphill without leaving the support, so that the rest can slide.
    pub fn pin_to_walls(&mut self, point: &mut Point) {
        self.pinned.clear();
        self.evaluate(point);
        let mut pinned = Vec::new();
        self.find_blocked(point, 0..self.dim, &mut point.clone(), &mut pinned);
        self.pinned = pinned;
        self.clear_still(&mut point.gradient);
    }

    /// The uphill direction in the coordinates that press against a wall, if any do.
    pub fn way_into_walls(&mut self, point: &Point) -> Option<Vec<f64>> {
        let (mut blocked, mut direction) = (Vec::new(), vec![0.0; self.dim]);
        self.find_blocked(point, 0..self.dim, &mut point.clone(), &mut blocked);
        blocked.iter().for_each(|&i| direction[i] = point.gradient[i].signum());
        (!blocked.is_empty()).then_some(direction)
    }

    /// Frees the pinned coordinates. If the density has a pole at their wall, returns the way to it.
    pub fn release_walls(&mut self, point: &mut Point) -> Option<Vec<f64>> {
        let pinned = std::mem::take(&mut self.pinned);
        self.evaluate(point);
        let mut direction = vec![0.0; self.dim];
        let mut probe = point.clone();
        for i in pinned {
            // By a pole the slope goes as 1 / distance, where by a plain wall it hardly changes.
            let (x, slope) = (point.position[i], point.gradient[i]);
            probe.position[i] = x - 100.0 * nudge(x, slope);
            self.evaluate(&mut probe);
            if probe.is_inside() && point.value - probe.value > 0.1 && probe.gradient[i].abs() < 0.1 * slope.abs() {
                direction[i] = slope.signum();
            }
            probe.position[i] = x;
        }
        direction.iter().any(|d| *d != 0.0).then_some(direction)
    }

    fn find_blocked(&mut self, point: &Point, range: Range<usize>, probe: &mut Point, blocked: &mut Vec<usize>) {
        probe.position.copy_from_slice(&point.position);
        range.clone().for_each(|i| probe.position[i] += nudge(point.position[i], point.gradient[i]));
        self.evaluate(probe);
        if !probe.is_inside() && range.len() == 1 {
            blocked.push(range.start);
        } else if !probe.is_inside() {
            let middle = range.start.midpoint(range.end);
            self.find_blocked(point, range.start..middle, probe, blocked);
            self.find_blocked(point, middle..range.end, probe, blocked);
        }
    }
}

/// A very short step uphill.
fn nudge(x: f64, slope: f64) -> f64 {
    if slope == 0.0 { 0.0 } else { (1e-10 * (1.0 + x.abs())).copysign(slope) }
}

impl Point {
    pub fn is_inside(&self) -> bool {
        self.value.is_finite()
    }

    /// A change of value that may be no more than the error of a long sum.
    pub fn rounding(&self) -> f64 {
        1e-14 * (1.0 + self.value.abs())
    }

    pub fn offset_from(&self, other: &Self) -> Vec<f64> {
        self.position.iter().zip(&other.position).map(|(a, b)| a - b).collect()
    }
}
