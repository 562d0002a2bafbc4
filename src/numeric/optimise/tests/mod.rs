mod diagnoses;
mod maxima;

use rand::RngExt;

use super::*;
use crate::numeric::random::{fill_normal, stream};
use crate::numeric::vector::axpy;

const SEEDS: u64 = 20;

/// Maximises from the origin for seed 0, and otherwise from a random start.
fn solve(dim: usize, seed: u64, target: &mut Target) -> (Vec<f64>, Outcome) {
    let mut rng = stream(seed, &[1]);
    let mut x: Vec<f64> = (0..dim).map(|_| if seed == 0 { 0.0 } else { rng.random_range(-2.0..2.0) }).collect();
    let outcome = maximise(&mut x, target).unwrap();
    (x, outcome)
}

fn normals(seed: u64, count: usize) -> Vec<f64> {
    let mut values = vec![0.0; count];
    fill_normal(&mut stream(seed, &[2]), &mut values);
    values
}

/// A row of regressors and its response.
type Row = (Vec<f64>, f64);

/// Makes each row from its number and three standard normal draws.
fn rows(seed: u64, count: usize, row: impl Fn(usize, &[f64]) -> Row) -> Vec<Row> {
    normals(seed, 3 * count).chunks(3).enumerate().map(|(i, z)| row(i, z)).collect()
}

/// `family` gives the log density of a response and its slope in the linear predictor.
fn glm(rows: &[Row], family: fn(f64, f64) -> (f64, f64)) -> impl FnMut(&[f64], &mut [f64]) -> f64 {
    move |x, g| {
        g.fill(0.0);
        let terms = rows.iter().map(|(row, y)| {
            let (value, slope) = family(dot(row, x), *y);
            axpy(slope, row, g);
            value
        });
        terms.sum()
    }
}

fn bernoulli(eta: f64, y: f64) -> (f64, f64) {
    (y * eta - eta.max(0.0) - (-eta.abs()).exp().ln_1p(), y - 1.0 / (1.0 + (-eta).exp()))
}

fn poisson(eta: f64, y: f64) -> (f64, f64) {
    (y * eta - eta.exp(), y - eta.exp())
}

fn normal(eta: f64, y: f64) -> (f64, f64) {
    (-0.5 * (y - eta).powi(2), y - eta)
}

/// The coefficients, then log σ.
fn regression(rows: &[Row]) -> impl FnMut(&[f64], &mut [f64]) -> f64 {
    move |x, g| {
        let (last, count) = (x.len() - 1, rows.len() as f64);
        let precision = (-2.0 * x[last]).exp();
        let value = precision * glm(rows, normal)(&x[..last], &mut g[..last]);
        g.iter_mut().for_each(|g| *g *= precision);
        g[last] = -2.0 * value - count;
        value - count * x[last]
    }
}

#[track_caller]
fn assert_maximum((x, outcome): (Vec<f64>, Outcome), expected: &[f64], tolerance: f64) {
    assert_eq!(outcome, Outcome::Maximum, "at {x:?}");
    for (x, expected) in x.iter().zip(expected) {
        let size = if *expected == 0.0 { 1.0 } else { expected.abs() };
        assert!((x - expected).abs() <= tolerance * size, "{x} is not {expected}");
    }
}

/// Coordinates beyond the end of `expected` are expected to be 0.
#[track_caller]
fn assert_level((x, outcome): (Vec<f64>, Outcome), expected: &[f64], ridge: bool) {
    let Outcome::Level { direction, is_ridge } = &outcome else { panic!("{outcome:?} at {x:?}") };
    let cosine: f64 = direction.iter().zip(unit(expected.to_vec())).map(|(a, b)| a * b).sum();
    assert!(*is_ridge == ridge && (if ridge { cosine.abs() } else { cosine }) > 0.95, "{outcome:?} at {x:?}");
}

#[track_caller]
fn assert_unbounded((x, outcome): (Vec<f64>, Outcome), coordinate: usize, sign: f64) {
    let is_right = matches!(&outcome, Outcome::Unbounded { direction } if sign * direction[coordinate] > 0.95);
    assert!(is_right, "{outcome:?} at {x:?}");
}
