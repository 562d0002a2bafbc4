//! The weights of one variable's states.

use rand::RngExt;

use crate::numeric::random::Rng;

/// Turns log weights into probabilities, or into zeros if none is possible, and gives their log total.
pub fn normalise(logs: &mut [f64]) -> f64 {
    let peak = logs.iter().copied().fold(f64::MIN, f64::max);
    logs.iter_mut().for_each(|log| *log = if *log == peak { 1.0 } else { (*log - peak).exp() });
    let total: f64 = logs.iter().sum();
    let scale = 1.0 / total.max(1.0);
    logs.iter_mut().for_each(|weight| *weight *= scale);
    peak + total.ln()
}

/// A draw by these weights, or without a stream the first of the greatest.
pub fn pick(weights: &[f64], rng: Option<&mut Rng>) -> u32 {
    let greatest = || (0..weights.len()).rev().max_by(|&a, &b| weights[a].total_cmp(&weights[b])).unwrap_or(0);
    let drawn = rng.and_then(|rng| {
        let mut left = rng.random::<f64>() * weights.iter().sum::<f64>();
        weights.iter().position(|weight| {
            left -= weight;
            left < 0.0
        })
    });
    drawn.unwrap_or_else(greatest) as u32
}

/// Adds a multiple of the weights to every `stride`th cell of a view.
#[inline(always)]
pub fn add_strided(multiple: f64, weights: &[f64], view: &mut [f64], stride: u32) {
    match stride {
        1 => view.iter_mut().zip(weights).for_each(|(cell, weight)| *cell += multiple * weight),
        _ => weights.iter().enumerate().for_each(|(state, weight)| view[state * stride as usize] += multiple * weight),
    }
}
