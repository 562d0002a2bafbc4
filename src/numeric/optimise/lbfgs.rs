//! Limited-memory BFGS, uphill.

use std::collections::VecDeque;
use std::mem::swap;

use super::curvature::Preconditioner;
use super::line_search::{Landing, search};
use super::surface::{Point, Surface};
use crate::numeric::vector::{axpy, dot};

const MEMORY: usize = 20;
/// In vast problems, reading more secants than this costs more than the gradients that they save.
const SHORT_MEMORY: usize = 6;
/// The share of the log density that a step must promise, in many dimensions.
const ENOUGH: f64 = 1e-11;
/// Past so many dimensions, it must also promise this much for each, which is an error of 3e-5 standard deviations.
const VAST: (usize, f64) = (10_000, 1e-9);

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
    for _ in 0..iterations {
        let mut weights = [0.0; MEMORY];
        scratch.copy_from_slice(&point.gradient);
        for (secant, weight) in memory.iter().zip(&mut weights).rev() {
            *weight = dot(&secant.step, &scratch) / secant.product;
            axpy(-*weight, &secant.fall, &mut scratch);
        }
        preconditioner.apply(scale, &scratch, &mut direction);
        for (secant, weight) in memory.iter().zip(weights) {
            axpy(weight - dot(&secant.fall, &direction) / secant.product, &secant.step, &mut direction);
        }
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
        subtract(&point.position, &next.position, &mut secant.step);
        subtract(&next.gradient, &point.gradient, &mut secant.fall);
        secant.product = dot(&secant.step, &secant.fall);
        preconditioner.apply(1.0, &secant.fall, &mut scratch);
        let new_scale = secant.product / dot(&secant.fall, &scratch);
        if new_scale.is_normal() && secant.product > 1e-10 * dot(&secant.step, &next.gradient).abs() {
            scale = new_scale;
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

fn subtract(a: &[f64], b: &[f64], out: &mut [f64]) {
    out.iter_mut().zip(a.iter().zip(b)).for_each(|(out, (a, b))| *out = a - b);
}
