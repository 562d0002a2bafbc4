//! Finds the maximum of a log density, or the direction in which it has none.

mod curvature;
mod diagnosis;
mod lbfgs;
mod line_search;
mod spans;
mod surface;
#[cfg(test)]
mod tests;

use super::random::{Rng, fill_normal};
use curvature::Preconditioner;
use lbfgs::Stop;
use surface::{Point, Surface};

use super::vector::dot;

/// Returns the log density at a position, which is −∞ or NaN outside the support, and writes its gradient.
type Target<'a> = dyn FnMut(&[f64], &mut [f64]) -> f64 + 'a;

/// Up to this dimension a Hessian is worth its cost.
const NEWTON: usize = 300;
const ROUNDS: usize = 100;
const APPROACHES: usize = 20;

#[derive(Clone, Debug, PartialEq)]
pub enum Outcome {
    Maximum,
    /// The density is no lower, and bounded, arbitrarily far along this unit direction: a plateau at infinity, or a
    /// ridge if it is level the opposite way too. Of a curved ridge this is the tangent.
    Level {
        direction: Vec<f64>,
        is_ridge: bool,
    },
    /// The density grows without bound along this unit direction.
    Unbounded {
        direction: Vec<f64>,
    },
    /// The iterations ran out.
    Unfinished,
}

/// Leaves the best point in `position`. None if the density or its gradient is not finite at the start.
pub fn maximise(position: &mut [f64], target: &mut Target) -> Option<Outcome> {
    search(position, target, true)
}

/// The same for a density that is known to fall away in every direction, so that a large problem needs no diagnosis.
pub fn maximise_confined(position: &mut [f64], target: &mut Target) -> Option<Outcome> {
    search(position, target, position.len() <= NEWTON)
}

fn search(position: &mut [f64], target: &mut Target, is_surveyed: bool) -> Option<Outcome> {
    let mut surface = Surface::new(position.len(), target);
    let mut point = surface.at(position.to_vec());
    if !point.is_inside() {
        return None;
    }
    if position.is_empty() {
        return Some(Outcome::Maximum);
    }
    let mut widths = vec![1.0; position.len()];
    let mut outcome = Outcome::Unfinished;
    // The diagnosis looks around the summit, and may find that it was a saddle or a shelf.
    for _ in 0..10 {
        outcome = climb(&mut surface, &mut point, &mut widths, ROUNDS);
        if outcome != Outcome::Maximum || !is_surveyed {
            break;
        }
        outcome = diagnosis::survey(&mut surface, &mut point, &widths);
        if outcome != Outcome::Unfinished {
            break;
        }
    }
    if outcome == Outcome::Maximum && widths.len() <= NEWTON {
        polish(&mut surface, &mut point, &widths);
    }
    position.copy_from_slice(&point.position);
    Some(outcome)
}

/// Climbs only until the density levels off, and then steps aside by about a standard deviation. That is a place for a
/// chain to start. It gives the height of the climb, or NaN with the position as it was if the climb escapes.
pub fn approach(position: &mut [f64], target: &mut Target, rng: &mut Rng) -> f64 {
    let mut surface = Surface::new(position.len(), target);
    let (mut point, mut widths) = (surface.at(position.to_vec()), vec![1.0; position.len()]);
    for round in (0..APPROACHES).filter(|_| !position.is_empty()) {
        let before = point.value;
        if !point.is_inside()
            || lbfgs::ascend(&mut surface, &mut point, &Preconditioner::Diagonal(widths.clone()), 25) == Stop::Escaped
        {
            return f64::NAN;
        }
        curvature::equilibrate(&mut surface, &point, &mut widths);
        if round > 0 && point.value - before < 1.0 {
            break;
        }
    }
    let (mut step, mut aside) = (vec![0.0; position.len()], point.clone());
    fill_normal(rng, &mut step);
    step.iter_mut().zip(&widths).for_each(|(step, width)| *step *= width.min(1.0));
    let is_near = |&length: &f64| {
        surface.step(&point, length, &step, &mut aside);
        aside.is_inside() && point.value - aside.value < 5.0 + step.len() as f64
    };
    let found = [1.0, 0.3, 0.1, 0.01, 0.0].into_iter().find(is_near);
    position.copy_from_slice(if found.is_some() { &aside.position } else { &point.position });
    point.value
}

/// Runs rounds of L-BFGS, each from a fresh measure of the curvature, until they gain nothing. With the Hessian as
/// that measure, a round begins with a damped Newton step. `widths` follows each coordinate's conditional deviation.
fn climb(surface: &mut Surface, point: &mut Point, widths: &mut [f64], rounds: usize) -> Outcome {
    let is_small = widths.len() <= NEWTON;
    let mut preconditioner = Preconditioner::Diagonal(widths.to_vec());
    let (mut idle, mut has_met_wall) = (0, false);
    for round in 0..rounds {
        let before = point.clone();
        let iterations = if is_small { 50 + widths.len() } else { 20 << (3 * round).min(6) };
        let stop = lbfgs::ascend(surface, point, &preconditioner, iterations);
        if point.value > lbfgs::HORIZON {
            // Such a value swamps the other terms, so the coordinates that it ignores may have strayed anywhere.
            let gains = point.gradient.iter().zip(&point.position).map(|(slope, x)| slope * (1.0 + x.abs()));
            return Outcome::Unbounded { direction: unit(gains.collect()) };
        } else if stop == Stop::Escaped {
            let direction = surface.way_into_walls(point).unwrap_or_else(|| point.offset_from(&before));
            return Outcome::Unbounded { direction: unit(direction) };
        }
        if let Some(direction) = diagnosis::spike(surface, point) {
            return Outcome::Unbounded { direction };
        }
        has_met_wall |= stop == Stop::Wall;
        if has_met_wall {
            surface.pin_to_walls(point);
        }
        let has_gained = point.value - before.value > 1e-11 + 10.0 * point.rounding();
        idle = if has_gained || round == 0 { 0 } else { idle + 1 };
        if idle == 2 || (stop == Stop::Converged && (idle == 1 || !is_small && round > 0)) {
            let pole = if has_met_wall { surface.release_walls(point) } else { None };
            return pole.map_or(Outcome::Maximum, |direction| Outcome::Unbounded { direction: unit(direction) });
        }
        curvature::equilibrate(surface, point, widths);
        let wants_newton = is_small && (idle > 0 || (stop != Stop::Wall && (round > 0 || stop == Stop::Converged)));
        let newton = if wants_newton { curvature::newton(surface, point, widths) } else { None };
        preconditioner = newton.unwrap_or_else(|| Preconditioner::Diagonal(widths.to_vec()));
    }
    Outcome::Unfinished
}

/// Takes Newton steps for as long as they shrink the gradient, which rounding spoils much later than the density.
fn polish(surface: &mut Surface, point: &mut Point, widths: &[f64]) {
    let Some(newton) = curvature::newton(surface, point, widths) else { return };
    let (mut step, mut next, lowest) = (vec![0.0; widths.len()], point.clone(), point.value - 1e-4);
    newton.apply(1.0, &point.gradient, &mut step);
    for _ in 0..5 {
        let decrement = dot(&step, &point.gradient);
        surface.step(point, 1.0, &step, &mut next);
        newton.apply(1.0, &next.gradient, &mut step);
        if !(next.is_inside() && next.value > lowest && dot(&step, &next.gradient) < 0.25 * decrement) {
            return;
        }
        std::mem::swap(point, &mut next);
    }
}

fn unit(mut vector: Vec<f64>) -> Vec<f64> {
    let length = vector.iter().fold(f64::MIN_POSITIVE, |length, x| length.hypot(*x));
    vector.iter_mut().for_each(|x| *x /= length);
    vector
}
