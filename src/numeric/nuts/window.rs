//! Gathers the secants of warm-up, and estimates a metric from the last two windows of them.
//!
//! A secant is a move and the change of gradient over it. Both ends belong to one transition, so within a Gibbs
//! sweep secants measure the conditional target, where the spread of the draws would measure the wider marginal.

use std::mem::replace;

use nalgebra::DMatrix;

use super::metric::{Metric, geometric_mean};
use super::trajectory::Point;
use crate::numeric::vector::dot;

/// Up to this dimension every axis may be stretched, and up to the next a few may.
pub const DENSE: usize = 128;
const LOW_RANK: usize = 4000;
const MOST_AXES: usize = 24;

/// The most that one window may multiply a scale by, since a tail can be nearly straight.
const GROWTH: f64 = 1e3;

/// Between walls the gradient says little of the width, so a variance is held to this multiple of the one seen.
const WALLED: f64 = 2.0;

#[derive(Clone)]
pub struct Windows {
    dim: usize,
    older: Window,
    newer: Window,
    /// The latest secants, each a move followed by its change of gradient, in a ring.
    ring: Vec<f64>,
    capacity: usize,
    written: usize,
}

#[derive(Clone)]
struct Window {
    secants: usize,
    draws: usize,
    walls: usize,
    sums: Vec<Sums>,
}

/// For one coordinate, the draws' mean, and sums of squares.
#[derive(Clone, Copy, Default)]
struct Sums {
    mean: f64,
    deviations: f64,
    moves: f64,
    changes: f64,
}

impl Windows {
    pub fn new(dim: usize) -> Self {
        let capacity = match dim {
            ..=DENSE => 512,
            _ if dim <= LOW_RANK => 48,
            _ => 0,
        };
        let ring = vec![0.0; 2 * dim * capacity];
        Self { dim, older: Window::new(dim), newer: Window::new(dim), ring, capacity, written: 0 }
    }

    pub fn add_draw(&mut self, position: &[f64], met_wall: bool) {
        self.newer.draws += 1;
        self.newer.walls += usize::from(met_wall);
        let weight = 1.0 / self.newer.draws as f64;
        for (sums, x) in self.newer.sums.iter_mut().zip(position) {
            let deviation = x - sums.mean;
            sums.mean += weight * deviation;
            sums.deviations += deviation * (x - sums.mean);
        }
    }

    pub fn add_secant(&mut self, from: &Point, to: &Point) {
        if from.position == to.position {
            return;
        }
        let slot = self.written.checked_rem(self.capacity).map(|slot| 2 * self.dim * slot);
        for (i, sums) in self.newer.sums.iter_mut().enumerate() {
            let (moved, change) = (to.position[i] - from.position[i], to.gradient[i] - from.gradient[i]);
            sums.moves += moved * moved;
            sums.changes += change * change;
            if let Some(slot) = slot {
                (self.ring[slot + i], self.ring[slot + self.dim + i]) = (moved, change);
            }
        }
        self.newer.secants += 1;
        self.written += 1;
    }

    /// Estimates the metric that replaces `old`, and opens a new window.
    pub fn close(&mut self, old: &Metric) -> Metric {
        let draws = self.older.draws + self.newer.draws;
        let is_walled = draws >= 4 && 5 * (self.older.walls + self.newer.walls) > draws;
        let mut metric = Metric::diagonal((0..self.dim).map(|i| self.scale(i, old.scales[i], is_walled)).collect());
        self.add_stretches(&mut metric, is_walled);
        self.older = replace(&mut self.newer, Window::new(self.dim));
        metric
    }

    fn scale(&self, i: usize, old: f64, is_walled: bool) -> f64 {
        let (a, b) = (self.older.sums[i], self.newer.sums[i]);
        let mut variance = ((a.moves + b.moves) / (a.changes + b.changes)).sqrt();
        if is_walled {
            let (m, n) = (self.older.draws as f64, self.newer.draws as f64);
            let between = (a.mean - b.mean).powi(2) * m * n / (m + n);
            variance = variance.min(WALLED * (a.deviations + b.deviations + between) / (m + n - 1.0));
        }
        if variance.is_normal() { variance.sqrt().min(GROWTH * old) } else { old }
    }

    /// Adds the correlations that stand out from the noise, or none if the arithmetic fails.
    fn add_stretches(&self, metric: &mut Metric, is_walled: bool) -> Option<()> {
        let (dim, count) = (self.dim, (self.older.secants + self.newer.secants).min(self.capacity));
        if dim < 2 || count < 6 {
            return None;
        }
        let secant = |j: usize| &self.ring[2 * dim * ((self.written - 1 - j) % self.capacity)..];
        let mut x = DMatrix::from_fn(dim, count, |i, j| secant(j)[i] / metric.scales[i]);
        let mut g = DMatrix::from_fn(dim, count, |i, j| secant(j)[dim + i] * metric.scales[i]);
        // In these units, a move along a whitened axis has a variance near 1.
        let unit = (x.dot(&g).abs() / (dim * count) as f64).sqrt();
        x /= unit;
        g /= unit;
        let (bend, sparsity) = (bend(&x, &g), dim as f64 / count as f64);
        if !bend.is_finite() {
            return None;
        }
        let ridge = bend * sparsity * sparsity.min(1.0) + 1e-12 * (x.norm_squared() + g.norm_squared()) / count as f64;
        let (axes, mut variances) = geometric_mean(&x, &g, ridge)?;
        if is_walled {
            for (variance, moves) in variances.iter_mut().zip((x.transpose() * &axes).column_iter()) {
                *variance = variance.min((WALLED * (unit * moves.norm()).powi(2) / count as f64).max(1.0));
            }
        }
        let (least, most_axes) = if dim <= DENSE { (0.1, dim) } else { (0.7, MOST_AXES) };
        let noise = (1.5 * (bend * sparsity).sqrt()).min(1.5);
        let strength = |k: &usize| variances[*k].ln().abs();
        let mut kept: Vec<usize> = (0..variances.len()).filter(|k| strength(k) > noise.max(least)).collect();
        kept.sort_by(|a, b| strength(b).total_cmp(&strength(a)));
        for k in kept.into_iter().take(most_axes) {
            metric.stretch(axes.column(k).as_slice(), variances[k]);
        }
        Some(())
    }
}

impl Window {
    fn new(dim: usize) -> Self {
        Self { secants: 0, draws: 0, walls: 0, sums: vec![Sums::default(); dim] }
    }
}

/// The variance of the part of a whitened gradient that is not linear. A constant Hessian, being symmetric, would
/// make xᵢ·gⱼ equal xⱼ·gᵢ. Neighbouring secants share an end, so they are not compared.
fn bend(x: &DMatrix<f64>, g: &DMatrix<f64>) -> f64 {
    let (dim, count) = x.shape();
    let product = |i: usize, j: usize| dot(x.column(i).as_slice(), g.column(j).as_slice());
    let pairs = (0..count).flat_map(|i| [(i, (i + count / 2) % count), (i, (i + count / 3) % count)]);
    pairs.map(|(i, j)| (product(i, j) - product(j, i)).powi(2)).sum::<f64>() / (4 * count * dim) as f64
}
