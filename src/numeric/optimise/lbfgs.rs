//! Limited-memory BFGS, uphill.

use std::collections::VecDeque;
use std::mem::swap;

use super::curvature::Preconditioner;
use super::line_search::{Landing, search};
use super::spans::{change_and_dot, combine};
use super::surface::{Point, Surface};
use crate::numeric::vector::dot;

const MEMORY: usize = 20;
/// In vast problems, reading more secants than this costs more than the gradients that they save.
const SHORT_MEMORY: usize = 4;
/// The share of the log density that a step must promise, in many dimensions.
const ENOUGH: f64 = 1e-11;
/// Past so many dimensions, it must also promise this much for each.
const VAST: (usize, f64) = (10_000, 1e-9);
/// One secant leaves a coordinate at least this share of its curvature.
const LEAST_KEPT: f64 = 1e-4;

/// A coordinate or a log density that is still gaining beyond this is on its way to infinity.
pub const HORIZON: f64 = 1e60;

#[derive(Clone, Copy, PartialEq)]
pub enum Stop {
    Converged,
    /// No step gains, though the gradient promises that one should, as at a kink.
    Stalled,
    Wall,
    Escaped,
    OutOfIterations,
}

/// A step, the fall of the gradient over it, and their product.
struct Secant {
    step: Vec<f64>,
    fall: Vec<f64>,
    product: f64,
}

pub fn ascend(surface: &mut Surface, point: &mut Point, preconditioner: &Preconditioner, iterations: usize) -> Stop {
    let zeros = || vec![0.0; point.position.len()];
    let (mut direction, mut scratch) = (zeros(), zeros());
    let most = if direction.len() > VAST.0 { SHORT_MEMORY } else { MEMORY };
    let mut spare: Vec<Secant> = (0..=most).map(|_| Secant { step: zeros(), fall: zeros(), product: 0.0 }).collect();
    let mut memory: VecDeque<Secant> = VecDeque::with_capacity(MEMORY + 1);
    let (mut next, mut probe) = (point.clone(), point.clone());
    let (mut scale, mut idle) = (1.0, 0);
    // With so short a memory, each coordinate learns a scale of its own.
    let mut variances: Option<Vec<f64>> = match preconditioner {
        Preconditioner::Diagonal(widths) if most == SHORT_MEMORY => Some(widths.iter().map(|w| w * w).collect()),
        _ => None,
    };
    for _ in 0..iterations {
        // Each change is made in the pass that takes the next product.
        let (mut weights, mut change) = ([0.0; MEMORY], None);
        scratch.copy_from_slice(&point.gradient);
        for (secant, weight) in memory.iter().zip(&mut weights).rev() {
            *weight = change_and_dot(&mut scratch, change, Some(&secant.step)) / secant.product;
            change = Some((-*weight, &secant.fall[..]));
        }
        change_and_dot(&mut scratch, change.take(), None);
        match &variances {
            Some(variances) => _ = combine(&mut direction, [variances, &scratch], None, |_, variance, x| variance * x),
            None => preconditioner.apply(scale, &scratch, &mut direction),
        }
        for (secant, weight) in memory.iter().zip(weights) {
            let product = change_and_dot(&mut direction, change, Some(&secant.fall));
            change = Some((weight - product / secant.product, &secant.step));
        }
        change_and_dot(&mut direction, change, None);
        surface.clear_still(&mut direction);
        let mut promise = dot(&direction, &point.gradient);
        if !promise.is_finite() {
            // The gradient is too steep to square, but its signs still lead uphill.
            direction.iter_mut().zip(&point.gradient).for_each(|(d, g)| *d = g.clamp(-1.0, 1.0));
            promise = dot(&direction, &point.gradient);
        }
        // In many dimensions no Newton step will add the last digits, and L-BFGS would take long to.
        let for_each = if direction.len() > VAST.0 { VAST.1 * direction.len() as f64 } else { 0.0 };
        let enough = f64::max(ENOUGH * point.value.abs(), for_each);
        if promise < if direction.len() > super::NEWTON { enough } else { 1e-22 } {
            return Stop::Converged;
        }
        let landing = search(surface, point, &direction, &mut next, &mut probe);
        swap(point, &mut next);
        idle = if point.value - next.value > point.rounding() { 0 } else { idle + 1 };
        match landing {
            Landing::Overflow => return Stop::Escaped,
            _ if point.value > HORIZON => return Stop::Escaped,
            Landing::Wall => return Stop::Wall,
            Landing::Moved if idle < 3 => {}
            _ if promise < 100.0 * point.rounding() => return Stop::Converged,
            _ => return Stop::Stalled,
        }
        if point.value - next.value > 1e-3 && dot(&point.position, &point.position) > HORIZON * HORIZON {
            return Stop::Escaped;
        }
        let Some(mut secant) = spare.pop() else { break };
        let gap = |_, a, b| a - b;
        let first_slope = combine(&mut secant.step, [&point.position, &next.position], Some(&next.gradient), gap);
        secant.product = combine(&mut secant.fall, [&next.gradient, &point.gradient], Some(&secant.step), gap);
        let mut new_scale = secant.product;
        if variances.is_none() {
            preconditioner.apply(1.0, &secant.fall, &mut scratch);
            new_scale /= dot(&secant.fall, &scratch);
        }
        if new_scale.is_normal() && secant.product > 1e-10 * first_slope.abs() {
            scale = new_scale;
            let is_whole = secant.product > 0.1 * first_slope;
            variances.iter_mut().for_each(|variances| secant.teach(variances, is_whole, &mut scratch));
            memory.push_back(secant);
        } else {
            spare.push(secant);
        }
        if memory.len() > most {
            spare.extend(memory.pop_front());
        }
    }
    Stop::OutOfIterations
}

impl Secant {
    /// Keeps the diagonal of the BFGS update, rescaled to fit this secant. Unlike the secants in memory,
    /// that remembers the whole climb. A step that was cut short gives only the scale, or else the coordinates that cut it
    /// would take ever more of each step.
    fn teach(&self, variances: &mut [f64], is_whole: bool, scratch: &mut [f64]) {
        let Self { step, fall, product } = self;
        let stiffening = combine(scratch, [variances, fall], Some(fall), |_, variance, fall| variance * fall) / product;
        if !is_whole {
            return variances.iter_mut().for_each(|variance| *variance /= stiffening);
        }
        let share = combine(scratch, [variances, step], Some(step), |_, variance, step| step / variance).recip();
        let inverse = product.recip();
        if (stiffening * share * inverse).is_normal() {
            combine(variances, [step, fall], None, |variance, step, fall| {
                let kept = f64::max(variance - share * step * step, LEAST_KEPT * variance);
                variance / (stiffening * kept / variance + variance * fall * fall * inverse)
            });
        }
    }
}
