//! Finds a step that meets the strong Wolfe conditions, or the best that a kink or a wall allows.

use std::mem::swap;

use super::surface::{Point, Surface};
use crate::numeric::vector::dot;

/// The shares of the first slope that a step must realise, and may have left.
const GAIN: f64 = 1e-4;
const SLOPE: f64 = 0.9;

/// No step moves a coordinate by more than this times (1 + its size), lest it leap the summit onto a plateau.
const REACH: f64 = 2.0;
const TRIALS: usize = 100;

#[derive(Clone, Copy, PartialEq)]
pub enum Landing {
    Moved,
    /// The density was still rising where the support ended.
    Wall,
    /// The density rose until it overflowed.
    Overflow,
    Stuck,
}

#[derive(Clone, Copy)]
struct Trial {
    length: f64,
    value: f64,
    slope: f64,
}

/// Leaves in `best` the point reached, which is `from` if nothing was better. `direction` must lead uphill.
pub fn search(surface: &mut Surface, from: &Point, direction: &[f64], best: &mut Point, probe: &mut Point) -> Landing {
    let first = dot(&from.gradient, direction);
    let shorten = |longest: f64, (x, d): (&f64, &f64)| {
        let reach = REACH * (1.0 + x.abs());
        if longest * d.abs() > reach { reach / d.abs() } else { longest }
    };
    let longest = from.position.iter().zip(direction).fold(f64::MAX, shorten);
    best.value = from.value;
    // The density is rising at `near`, and has a summit or an end before `far`.
    let (mut near, mut far) = (Trial { length: 0.0, value: from.value, slope: first }, None);
    let mut length = longest.min(1.0);
    for count in 0..TRIALS {
        surface.step(from, length, direction, probe);
        let trial = Trial { length, value: probe.value, slope: dot(&probe.gradient, direction) };
        let is_lost = probe.position == from.position;
        // Close to the summit the gain is lost in rounding, and only the slope can guide.
        let has_gained = probe.is_inside() && trial.value >= from.value + GAIN * length * first - from.rounding();
        let is_rising = has_gained && trial.slope > 0.0;
        // Beyond a kink the slope never gets small, so there the weak condition has to do.
        let is_enough = trial.slope <= SLOPE * first && (trial.slope >= -SLOPE * first || count >= 3);
        let is_done = has_gained && (is_enough || (is_rising && length >= longest));
        if is_done || (has_gained && trial.value > best.value) {
            swap(best, probe);
        }
        if is_done {
            return Landing::Moved;
        }
        if is_rising {
            near = trial;
        } else {
            far = Some(trial);
        }
        length = match far {
            None => (4.0 * length).min(longest),
            Some(far) if is_lost || far.length - near.length <= 1e-13 * far.length => break,
            Some(far) => between(near, far),
        };
    }
    if best.value <= from.value {
        best.position.copy_from_slice(&from.position);
        best.gradient.copy_from_slice(&from.gradient);
    }
    match far.map(|far| far.value) {
        Some(f64::INFINITY) => Landing::Overflow,
        Some(f64::NEG_INFINITY) => Landing::Wall,
        _ if best.value > from.value => Landing::Moved,
        _ => Landing::Stuck,
    }
}

/// The summit of the parabola through both ends, kept away from them.
fn between(near: Trial, far: Trial) -> f64 {
    let width = far.length - near.length;
    let share = if far.value.is_finite() {
        0.5 * near.slope * width / (near.value + near.slope * width - far.value)
    } else if near.length == 0.0 {
        0.1
    } else {
        0.5
    };
    near.length + width * if share > 0.0 { share.clamp(0.1, 0.7) } else { 0.5 }
}
