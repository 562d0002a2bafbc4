use super::*;

#[test]
fn uncentred_regressors_match_least_squares() {
    for (seed, offset) in (0..SEEDS).zip([1e4, 1e6, 0.0].into_iter().cycle()) {
        let noise = if seed % 2 == 0 { 1.0 } else { 1e-3 };
        let data = rows(seed, 100, |_, z| (vec![1.0, offset + z[0]], 50.0 + 2.0 * z[0] + noise * z[1]));
        let mean = |f: &dyn Fn(f64, f64) -> f64| data.iter().map(|(row, y)| f(row[1], *y)).sum::<f64>() / 100.0;
        let (mx, my) = (mean(&|x, _| x), mean(&|_, y| y));
        let slope = mean(&|x, y| (x - mx) * (y - my)) / mean(&|x, _| (x - mx).powi(2));
        let variance = mean(&|x, y| (y - my - slope * (x - mx)).powi(2));
        let (mut x, outcome) = solve(3, seed, &mut regression(&data));
        x[2] = x[2].exp();
        assert_maximum(
            (x, outcome),
            &[my - slope * mx, slope, variance.sqrt()],
            if offset > 1e4 { 1e-5 } else { 1e-8 },
        );
    }
}

/// The responses are the curve itself, so the optimum is known. The shape is Meyer's, a notoriously narrow valley.
#[test]
fn a_stiff_nonlinear_regression_recovers_its_curve() {
    let truth = [0.0056, 6181.0, 345.0];
    let mut target = |b: &[f64], g: &mut [f64]| {
        g.fill(0.0);
        let terms = (0..16).map(|i| {
            let t = 50.0 + 5.0 * f64::from(i);
            let growth = (b[1] / (t + b[2])).exp();
            let residual = truth[0] * (truth[1] / (t + truth[2])).exp() - b[0] * growth;
            axpy(residual * growth, &[1.0, b[0] / (t + b[2]), -b[0] * b[1] / (t + b[2]).powi(2)], g);
            -0.5 * residual * residual
        });
        terms.sum()
    };
    for mut x in [vec![0.02, 4000.0, 250.0], vec![1.0, 1.0, 1.0]] {
        let outcome = maximise(&mut x, &mut target).unwrap();
        assert_maximum((x, outcome), &truth, 1e-8);
    }
}

#[test]
fn scales_may_differ_by_many_decades() {
    let cases = [(2, 12.0, 1e-8), (2, 12.0, 1e-8), (40, 12.0, 1e-8), (2000, 12.0, 1e-5), (20_000, 8.0, 0.03)];
    for ((dim, decades, tolerance), seed) in cases.into_iter().zip(0..) {
        let scales: Vec<f64> = (0..dim).map(|i| 10_f64.powf(decades * (i as f64 / (dim - 1) as f64 - 0.5))).collect();
        let mut target = |x: &[f64], g: &mut [f64]| {
            g.fill(0.0);
            let terms = (0..dim).map(|i| {
                let residual =
                    x[i] / scales[i] - 1.0 - if i > 0 { 0.8 * (x[i - 1] / scales[i - 1] - 1.0) } else { 0.0 };
                g[i] -= residual / scales[i];
                if i > 0 {
                    g[i - 1] += 0.8 * residual / scales[i - 1];
                }
                -0.5 * residual * residual
            });
            terms.sum()
        };
        assert_maximum(solve(dim, seed, &mut target), &scales, tolerance);
    }
}

#[test]
fn a_curved_valley_is_followed() {
    let mut target = |x: &[f64], g: &mut [f64]| {
        let bend = x[1] - x[0] * x[0];
        (g[0], g[1]) = (4e4 * x[0] * bend + 2.0 * (1.0 - x[0]), -2e4 * bend);
        -1e4 * bend * bend - (1.0 - x[0]).powi(2)
    };
    (0..SEEDS).for_each(|seed| assert_maximum(solve(2, seed, &mut target), &[1.0, 1.0], 1e-8));
}

#[test]
fn a_saddle_is_left_and_a_flat_top_is_a_maximum() {
    let (x, outcome) = solve(1, 0, &mut |x, g| {
        g[0] = x[0] - x[0].powi(3);
        x[0].powi(2) / 2.0 - x[0].powi(4) / 4.0
    });
    assert_maximum((vec![x[0].abs()], outcome), &[1.0], 1e-8);
    let mut quartic = |x: &[f64], g: &mut [f64]| {
        g[0] = -4.0 * x[0].powi(3);
        -x[0].powi(4)
    };
    assert_maximum(solve(1, 1, &mut quartic), &[0.0], 1e-3);
}

#[test]
fn nearly_separable_classes_have_a_maximum() {
    for seed in 0..SEEDS {
        let mut data = rows(seed, 60, |_, z| (vec![1.0, z[0]], f64::from(z[0] > 0.0)));
        let mut with_prior = |x: &[f64], g: &mut [f64]| {
            let value = glm(&data, bernoulli)(x, g);
            axpy(-1e-6, x, g);
            value - 0.5e-6 * dot(x, x)
        };
        assert_eq!(solve(2, seed, &mut with_prior).1, Outcome::Maximum);
        data.extend([(vec![1.0, 1e-4], 0.0), (vec![1.0, -1e-4], 1.0)]);
        assert_eq!(solve(2, seed, &mut glm(&data, bernoulli)).1, Outcome::Maximum);
    }
}

/// The answer is built from its conditions: the smooth part's slope is ±3 where it is not 0, and less where it is.
#[test]
fn a_laplace_prior_leaves_exact_zeros_nearly_so() {
    for seed in 0..SEEDS {
        let best: Vec<f64> = (0..12).map(|i| [0.0, 1.5, 0.0, -0.7][i % 4]).collect();
        let data = normals(seed, 12 * 30).chunks(12).map(|row| (row.to_vec(), dot(row, &best))).collect::<Vec<_>>();
        let tilt: Vec<f64> = (0..12).map(|i| [1.0, 3.0, -2.5, -3.0][i % 4]).collect();
        let mut target = |x: &[f64], g: &mut [f64]| {
            let value = glm(&data, normal)(x, g);
            (0..12).for_each(|i| g[i] += tilt[i] - 3.0 * x[i].signum());
            value + dot(&tilt, x) - 3.0 * x.iter().map(|x| x.abs()).sum::<f64>()
        };
        assert_maximum(solve(12, seed, &mut target), &best, 1e-4);
    }
}

/// The line of least absolute deviations passes through two of the points.
#[test]
fn a_laplace_likelihood_finds_the_best_line() {
    for seed in 0..SEEDS {
        let data = rows(seed, 31, |_, z| (vec![1.0, 3.0 + z[0]], 1.0 + z[0] + z[1]));
        let mut target = glm(&data, |eta, y| (-(y - eta).abs(), (y - eta).signum()));
        let mut best = f64::NEG_INFINITY;
        for ((a, ya), (b, yb)) in data.iter().flat_map(|a| data.iter().map(move |b| (a, b))) {
            let slope = (ya - yb) / (a[1] - b[1]);
            best = best.max(target(&[ya - slope * a[1], slope], &mut [0.0; 2]));
        }
        let (x, outcome) = solve(2, seed, &mut target);
        assert_maximum((vec![target(&x, &mut [0.0; 2])], outcome), &[best], 1e-6);
    }
}

#[test]
fn free_coordinates_slide_along_walls() {
    let mut target = |x: &[f64], g: &mut [f64]| {
        if x[0] > 3.0 || x[2] < -4.0 {
            g.fill(f64::NAN);
            return if x[0] > 3.0 { f64::NAN } else { f64::NEG_INFINITY };
        }
        g.copy_from_slice(&[10.0 - x[0] + (x[1] - x[0]), x[0] - x[1], -1.0]);
        -0.5 * ((x[0] - 10.0).powi(2) + (x[1] - x[0]).powi(2)) - x[2]
    };
    (0..SEEDS).for_each(|seed| assert_maximum(solve(3, seed, &mut target), &[3.0, 3.0, -4.0], 1e-7));
    assert_eq!(maximise(&mut [4.0, 0.0, 0.0], &mut target), None);
}

#[test]
fn a_start_on_a_cliff_is_survived() {
    for seed in 0..SEEDS {
        let data = rows(seed, 40, |i, _| (vec![1.0, 100.0 * (i % 2) as f64], [2.0, 6.0][i % 2]));
        assert_maximum(solve(2, seed, &mut glm(&data, poisson)), &[2_f64.ln(), 3_f64.ln() / 100.0], 1e-8);
    }
}
