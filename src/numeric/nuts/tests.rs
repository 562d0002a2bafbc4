use rand::RngExt;

use super::*;
use crate::numeric::random::{fill_normal, stream};
use crate::posterior::diagnostics::Diagnoser;

const WARMUP: usize = 500;

/// The draws of each coordinate, and the gradients that they cost with warm-up counted.
struct Run {
    draws: Vec<Vec<f64>>,
    gradients: usize,
    divergences: usize,
}

fn sample(start: &[f64], warmup: usize, count: usize, seed: u64, target: &mut Target) -> Run {
    let (mut nuts, mut position, mut rng) = (Nuts::new(start.len(), warmup), start.to_vec(), stream(seed, &[]));
    let mut run = Run { draws: vec![Vec::new(); start.len()], gradients: 0, divergences: 0 };
    for i in 0..warmup + count {
        let mut counted = |x: &[f64], g: &mut [f64]| {
            run.gradients += 1;
            target(x, g)
        };
        let transition = nuts.step(&mut position, &mut counted, &mut rng).unwrap();
        if i >= warmup {
            run.divergences += usize::from(transition.diverged);
            run.draws.iter_mut().zip(&position).for_each(|(draws, x)| draws.push(*x));
        }
    }
    run
}

impl Run {
    /// Gradients for each effective draw of the worst coordinate.
    fn cost(&self) -> f64 {
        let mut diagnoser = Diagnoser::new(1, self.draws[0].len());
        let ess = self.draws.iter().map(|draws| diagnoser.describe(draws).convergence.ess_bulk.unwrap_or(0.0));
        self.gradients as f64 / ess.fold(f64::INFINITY, f64::min)
    }
}

/// The mean of `function` must be within four standard errors of `expected`, and those must be small.
#[track_caller]
fn assert_mean(draws: &[f64], function: impl Fn(f64) -> f64, expected: f64) {
    let values: Vec<f64> = draws.iter().map(|&x| function(x)).collect();
    let found = Diagnoser::new(1, values.len()).describe(&values);
    let error = found.convergence.mcse_mean.unwrap();
    assert!(error < 0.07 * found.sd, "poor mixing: {found:?}");
    assert!((found.mean - expected).abs() < 4.0 * error, "{} ± {error} is not {expected}", found.mean);
}

#[track_caller]
fn assert_normal(draws: &[f64], mean: f64, sd: f64) {
    assert_mean(draws, |x| (x - mean) / sd, 0.0);
    assert_mean(draws, |x| ((x - mean) / sd).powi(2), 1.0);
}

/// A stationary autoregression, with each coordinate multiplied by its scale.
fn gaussian(scales: &[f64], correlation: f64) -> impl FnMut(&[f64], &mut [f64]) -> f64 {
    move |x, g| {
        let mut total = 0.0;
        for i in 0..x.len() {
            let (mean, variance) =
                if i == 0 { (0.0, 1.0) } else { (correlation * x[i - 1] / scales[i - 1], 1.0 - correlation.powi(2)) };
            let residual = x[i] / scales[i] - mean;
            total -= 0.5 * residual * residual / variance;
            g[i] = -residual / variance / scales[i];
            if i > 0 {
                g[i - 1] += correlation * residual / variance / scales[i - 1];
            }
        }
        total
    }
}

/// From 10^−decades to 10^decades.
fn scales(dim: usize, decades: f64) -> Vec<f64> {
    (0..dim).map(|i| 10_f64.powf(decades * (2.0 * i as f64 / (dim - 1) as f64 - 1.0))).collect()
}

/// Correlated features far from 0, under a wide prior.
fn logistic(rows: usize, dim: usize) -> impl FnMut(&[f64], &mut [f64]) -> f64 {
    let (mut rng, mut features) = (stream(7, &[]), vec![0.0; rows * dim]);
    fill_normal(&mut rng, &mut features);
    let mut outcomes = Vec::new();
    for row in features.chunks_mut(dim) {
        (1..dim).for_each(|j| row[j] = 0.9 * row[j - 1] + 0.44 * row[j] + 0.1);
        row[0] = 1.0;
        let odds = row.iter().enumerate().map(|(j, x)| x * (j as f64).cos() * 0.5).sum::<f64>().exp();
        outcomes.push(f64::from(rng.random::<f64>() < odds / (1.0 + odds)));
    }
    move |x, g| {
        use crate::numeric::vector::{axpy, dot};
        g.iter_mut().zip(x).for_each(|(g, x)| *g = -x / 25.0);
        let mut total = -dot(x, x) / 50.0;
        for (row, y) in features.chunks(dim).zip(&outcomes) {
            let eta = dot(row, x);
            total += y * eta - eta.max(0.0) - (-eta.abs()).exp().ln_1p();
            axpy(y - 1.0 / (1.0 + (-eta).exp()), row, g);
        }
        total
    }
}

/// The mean, log τ and the standardised effects, under Normal(0, 5) and half-Cauchy(0, 5) priors.
fn eight_schools(x: &[f64], g: &mut [f64]) -> f64 {
    let (y, sd) = ([28.0, 8.0, -3.0, 7.0, -1.0, 1.0, 18.0, 12.0], [15.0, 10.0, 16.0, 11.0, 9.0, 11.0, 10.0, 18.0]);
    let tau = x[1].exp();
    let mut total = -x[0] * x[0] / 50.0 + x[1] - (tau * tau / 25.0).ln_1p();
    (g[0], g[1]) = (-x[0] / 25.0, 1.0 - 2.0 * tau * tau / (25.0 + tau * tau));
    for j in 0..8 {
        let z = (y[j] - x[0] - tau * x[j + 2]) / sd[j];
        total -= 0.5 * (z * z + x[j + 2] * x[j + 2]);
        g[0] += z / sd[j];
        g[1] += z / sd[j] * tau * x[j + 2];
        g[j + 2] = z / sd[j] * tau - x[j + 2];
    }
    total
}

/// x₀ ~ Normal(0, 1) and x₁ ~ Normal(x₀², 1).
fn banana(x: &[f64], g: &mut [f64]) -> f64 {
    let residual = x[1] - x[0] * x[0];
    (g[0], g[1]) = (2.0 * x[0] * residual - x[0], -residual);
    -0.5 * (x[0] * x[0] + residual * residual)
}

/// x₀ ~ Normal(0, 1) is the log variance of the rest.
fn funnel(x: &[f64], g: &mut [f64]) -> f64 {
    let (precision, count) = ((-x[0]).exp(), (x.len() - 1) as f64);
    let squares = precision * x[1..].iter().map(|x| x * x).sum::<f64>();
    g.iter_mut().zip(x).for_each(|(g, x)| *g = -precision * x);
    g[0] = 0.5 * (squares - count) - x[0];
    -0.5 * (x[0] * x[0] + count * x[0] + squares)
}

/// Independent, with three degrees of freedom.
fn student(x: &[f64], g: &mut [f64]) -> f64 {
    g.iter_mut().zip(x).for_each(|(g, x)| *g = -4.0 * x / (3.0 + x * x));
    x.iter().map(|x| -2.0 * (x * x / 3.0).ln_1p()).sum()
}

/// The logarithms of independent Gamma(3, 1) variables, with one tail straight and the other very steep.
fn log_gamma(x: &[f64], g: &mut [f64]) -> f64 {
    g.iter_mut().zip(x).for_each(|(g, x)| *g = 3.0 - x.exp());
    x.iter().map(|x| 3.0 * x - x.exp()).sum()
}

/// Uniform(0, 0.001), Exponential(1) and Normal(0, 100).
fn walled(x: &[f64], g: &mut [f64]) -> f64 {
    if !(0.0..0.001).contains(&x[0]) || x[1] < 0.0 {
        g.fill(f64::NAN);
        return if x[1] < 0.0 { f64::NAN } else { f64::NEG_INFINITY };
    }
    g.copy_from_slice(&[0.0, -1.0, -x[2] / 1e4]);
    -x[1] - x[2] * x[2] / 2e4
}

#[test]
fn gaussians_are_whitened_whatever_their_scales_and_correlations() {
    for (dim, decades, correlation, most) in [(2, 6.0, 0.9999, 10.0), (26, 6.0, 0.9999, 10.0), (300, 3.0, 0.0, 25.0)] {
        let scales = scales(dim, decades);
        let run = sample(&vec![1.0; dim], WARMUP, 2000, 1, &mut gaussian(&scales, correlation));
        for i in [0, dim / 2, dim - 1] {
            assert_normal(&run.draws[i], 0.0, scales[i]);
        }
        assert!(run.cost() < most && run.divergences == 0, "{dim}: {}", run.cost());
    }
}

#[test]
fn a_logistic_regression_costs_few_gradients() {
    let cost = sample(&[1.0; 12], WARMUP, 2000, 2, &mut logistic(400, 12)).cost();
    assert!(cost < 9.0, "{cost}");
}

#[test]
fn a_long_run_in_one_dimension_shows_no_bias() {
    let run = sample(&[30.0], WARMUP, 200_000, 3, &mut log_gamma);
    assert_mean(&run.draws[0], f64::exp, 3.0);
    assert_mean(&run.draws[0], |x| (x.exp() - 3.0).powi(2), 3.0);
    assert_mean(&run.draws[0], |x| f64::from(x < 0.0), 1.0 - 2.5 / 1_f64.exp());
}

#[test]
fn heavy_tails_have_their_quantiles() {
    for draws in sample(&[100.0, -3.0, 0.0], WARMUP, 20_000, 4, &mut student).draws {
        assert_mean(&draws, |x| f64::from(x < 0.764892), 0.75);
        assert_mean(&draws, |x| f64::from(x.abs() > 3.182446), 0.05);
    }
}

#[test]
fn curved_targets_have_their_moments() {
    let run = sample(&[2.0, -2.0], WARMUP, 40_000, 5, &mut banana);
    assert_normal(&run.draws[0], 0.0, 1.0);
    assert_mean(&run.draws[1], |x| x, 1.0);
    let run = sample(&[1.0; 6], WARMUP, 20_000, 6, &mut funnel);
    assert_normal(&run.draws[0], 0.0, 1.0);
    assert_mean(&run.draws[1], |x| x * x, 0.5_f64.exp());
}

#[test]
fn eight_schools_agree_with_quadrature() {
    let run = sample(&[1.0; 10], WARMUP, 20_000, 7, &mut eight_schools);
    assert_mean(&run.draws[0], |mu| mu, 4.397);
    assert_mean(&run.draws[1], f64::exp, 3.598);
}

#[test]
fn walls_are_respected() {
    let run = sample(&[0.0005, 3.0, 1.0], WARMUP, 40_000, 8, &mut walled);
    assert_mean(&run.draws[0], |x| f64::from(x < 0.0001), 0.1);
    assert_mean(&run.draws[1], |x| x, 1.0);
    assert_normal(&run.draws[2], 0.0, 100.0);
    assert!(run.divergences > 0);
}

#[test]
fn a_short_warmup_still_gives_a_usable_kernel() {
    let scales = scales(4, 3.0);
    for warmup in [0, 1, 7, 49, 51] {
        let run = sample(&[1.0; 4], warmup, 2000, 9, &mut gaussian(&scales, 0.9));
        run.draws.iter().zip(&scales).for_each(|(draws, scale)| assert_normal(draws, 0.0, *scale));
    }
}

/// A precision τ ~ Gamma(4, 4) is drawn exactly, and x ~ Normal(0, 1 / τ) by NUTS, so x is Student's t with 8 degrees.
#[test]
fn a_gibbs_step_may_change_the_target_and_the_position() {
    let (mut nuts, mut rng, mut x) = (Nuts::new(2, WARMUP), stream(10, &[]), [1.0, 1.0]);
    let (mut precisions, mut draws) = (Vec::new(), Vec::new());
    for _ in 0..WARMUP + 40_000 {
        let rate = 4.0 + 0.5 * (x[0] * x[0] + x[1] * x[1]);
        let precision = -(0..5).map(|_| rng.random::<f64>().ln()).sum::<f64>() / rate;
        x = [x[1], -x[0]];
        nuts.step(&mut x, &mut gaussian(&[precision.sqrt().recip(); 2], 0.0), &mut rng).unwrap();
        precisions.push(precision);
        draws.push(x[0]);
    }
    assert_mean(&precisions[WARMUP..], |tau| tau, 1.0);
    assert_mean(&draws[WARMUP..], |x| x * x, 8.0 / 6.0);
    assert_mean(&draws[WARMUP..], |x| f64::from(x.abs() > 2.306004), 0.05);
}

#[test]
fn the_kernel_is_fixed_after_warmup() {
    let (mut nuts, mut rng, mut x) = (Nuts::new(2, 100), stream(11, &[]), [0.0; 2]);
    let mut advance =
        |nuts: &mut Nuts| (0..100).for_each(|_| assert!(nuts.step(&mut x, &mut banana, &mut rng).is_some()));
    advance(&mut nuts);
    let mut later = nuts.clone();
    advance(&mut later);
    let next = |nuts: &mut Nuts| {
        let mut x = [0.5; 2];
        nuts.step(&mut x, &mut banana, &mut stream(12, &[]));
        x
    };
    assert_eq!(next(&mut nuts), next(&mut later));
}

#[test]
fn a_start_that_is_not_finite_is_refused() {
    let mut rng = stream(13, &[]);
    assert_eq!(Nuts::new(3, 0).step(&mut [1.0; 3], &mut walled, &mut rng), None);
    let mut no_gradient = |_: &[f64], g: &mut [f64]| {
        g.fill(f64::NAN);
        0.0
    };
    assert_eq!(Nuts::new(1, 0).step(&mut [1.0], &mut no_gradient, &mut rng), None);
}

#[test]
fn a_flat_target_reaches_the_greatest_depth_and_stays_finite() {
    let (mut nuts, mut rng, mut x) = (Nuts::new(2, 100), stream(14, &[]), [0.0; 2]);
    let mut flat = |_: &[f64], g: &mut [f64]| {
        g.fill(0.0);
        0.0
    };
    let last = (0..110).map(|_| nuts.step(&mut x, &mut flat, &mut rng).unwrap()).last().unwrap();
    assert!(last.reached_max_depth && x.iter().all(|x| x.is_finite()));
}
