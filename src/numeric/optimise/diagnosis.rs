//! Tells a true maximum from a place where the climb merely stopped.

use rand::RngExt;

use super::curvature::step_inside;
use super::surface::{Point, Surface};
use super::{Outcome, climb, unit};
use crate::numeric::vector::dot;

/// The rounds given to each climb that only checks the first.
const ROUNDS: usize = 12;

/// Log densities that differ by less are level.
const LEVEL: f64 = 1e-6;

/// Where a walk along the profile of one coordinate ended.
enum Walk {
    Fell,
    Rose(Point),
    /// The unit directions of its first step and of its end.
    Level {
        tangent: Vec<f64>,
        heading: Vec<f64>,
    },
}

/// A scale that runs to 0 ends in a peak narrower than the spacing of the numbers. If `point` is on one, returns the
/// direction in which it narrows further.
pub fn spike(surface: &mut Surface, point: &Point) -> Option<Vec<f64>> {
    let step: Vec<f64> =
        point.position.iter().map(|x| (1e-13 * x.abs() + 1e-30) * surface.rng.random_range(-2.0..2.0)).collect();
    let (mut centre, mut ahead, mut behind) = (point.clone(), point.clone(), point.clone());
    for is_retry in [false, true] {
        surface.step(&centre, 1.0, &step, &mut ahead);
        surface.step(&centre, -1.0, &step, &mut behind);
        if ahead.is_inside() && behind.is_inside() {
            break;
        } else if is_retry {
            return None;
        }
        // The sides of the peak overflow once a log scale nears the end of the exponential's range.
        centre.position.iter_mut().filter(|x| (300.0..750.0).contains(&x.abs())).for_each(|x| *x /= 4.0);
        surface.evaluate(&mut centre);
    }
    if !centre.is_inside() || centre.value - ahead.value.max(behind.value) < 1.0 + 1e-6 * centre.value.abs() {
        return None;
    }
    // The gradient of a narrow coordinate is odd about the peak. That of its scale is even, and asks for more width.
    let narrowing = |i: usize| {
        let (a, b) = (ahead.gradient[i] - centre.gradient[i], behind.gradient[i] - centre.gradient[i]);
        if a * b > 0.0 && (a + b).abs() * (1.0 + centre.position[i].abs()) > 1.0 { -(a + b) } else { 0.0 }
    };
    let direction: Vec<f64> = (0..step.len()).map(narrowing).collect();
    direction.iter().any(|d| *d != 0.0).then(|| unit(direction))
}

/// Looks for a level way out from a summit. If it finds higher ground, it moves there and returns `Unfinished`.
pub fn survey(surface: &mut Surface, summit: &mut Point, widths: &[f64]) -> Outcome {
    for suspect in [slack, drift] {
        let Some((direction, lead)) = suspect(surface, summit, widths) else { continue };
        let walks = [1.0, -1.0].map(|sign| walk(surface, summit, widths, &direction, lead, sign));
        match walks {
            [Walk::Rose(higher), _] | [_, Walk::Rose(higher)] => {
                *summit = surface.at(higher.position);
                return Outcome::Unfinished;
            }
            [Walk::Level { tangent, heading }, Walk::Level { heading: back, .. }] if dot(&heading, &back) < -0.99 => {
                return Outcome::Level { direction: tangent, is_ridge: true };
            }
            [Walk::Level { heading, .. }, _] | [_, Walk::Level { heading, .. }] => {
                return Outcome::Level { direction: heading, is_ridge: false };
            }
            [Walk::Fell, Walk::Fell] => {}
        }
    }
    Outcome::Maximum
}

/// The way onwards for the coordinates that are far wider than they are large, and the one that leads it.
fn slack(_: &mut Surface, summit: &Point, widths: &[f64]) -> Option<(Vec<f64>, usize)> {
    let onwards = |(x, width): (&f64, &f64)| if *width > 100.0 * x.abs() && x.abs() > 1e-6 * width { *x } else { 0.0 };
    let direction: Vec<f64> = summit.position.iter().zip(widths).map(onwards).collect();
    let lead = largest(direction.iter().copied(), 0.0)?;
    Some((direction, lead))
}

/// Steps off the summit and climbs back. What is left of the step lies along the directions that are level.
fn drift(surface: &mut Surface, summit: &Point, widths: &[f64]) -> Option<(Vec<f64>, usize)> {
    let sizes: Vec<f64> = widths.iter().zip(&summit.position).map(|(w, x)| 0.1 * w.min(1.0 + x.abs())).collect();
    let step: Vec<f64> = sizes.iter().map(|size| size * surface.rng.random_range(-1.0..1.0)).collect();
    let mut other = summit.clone();
    let length = step_inside(surface, summit, &step, &mut other)?;
    climb(surface, &mut other, &mut widths.to_vec(), ROUNDS);
    surface.release_walls(&mut other);
    let direction = other.offset_from(summit);
    let lead = largest(direction.iter().zip(&sizes).map(|(d, size)| d / (length * size)), 1e-3)?;
    Some((direction, lead))
}

/// Moves the coordinate `lead` ever farther, starting along `sign` times `direction`, while the rest keep up.
fn walk(surface: &mut Surface, summit: &Point, widths: &[f64], direction: &[f64], lead: usize, sign: f64) -> Walk {
    let (size, width) = (summit.position[lead].abs(), widths[lead]);
    // Much farther than this, rounding the position would itself lower the density.
    let far = (1e6 * width).max(100.0 * size);
    let tolerance = LEVEL + 100.0 * summit.rounding();
    let mut course: Vec<f64> = direction.iter().map(|d| sign * d / direction[lead].abs()).collect();
    let (mut here, mut next, mut widths) = (summit.clone(), summit.clone(), widths.to_vec());
    let (mut stride, mut distance, mut tangent) = (0.1 * size.max(width.min(1.0)), 0.0, None);
    while distance < far {
        surface.held = Some(lead);
        surface.step(&here, stride, &course, &mut next);
        if next.is_inside() && next.value < summit.value - 1e-3 * tolerance {
            climb(surface, &mut next, &mut widths, ROUNDS);
            surface.release_walls(&mut next);
        }
        surface.held = None;
        if !next.is_inside() && distance > 50.0 {
            // An exponential has overflowed, long after the density stopped changing.
            break;
        } else if !next.is_inside() || next.value < summit.value - tolerance {
            return Walk::Fell;
        } else if next.value > summit.value + tolerance {
            return Walk::Rose(next);
        }
        course = next.offset_from(&here).iter().map(|d| d / stride).collect();
        tangent.get_or_insert_with(|| unit(course.clone()));
        here.clone_from(&next);
        distance += stride;
        stride *= 3.0;
    }
    tangent.map_or(Walk::Fell, |tangent| Walk::Level { tangent, heading: unit(here.offset_from(summit)) })
}

/// The index of the value of greatest size, if that is above `least`.
fn largest(values: impl Iterator<Item = f64>, least: f64) -> Option<usize> {
    values.map(f64::abs).enumerate().filter(|(_, v)| *v > least).max_by(|a, b| a.1.total_cmp(&b.1)).map(|(i, _)| i)
}
