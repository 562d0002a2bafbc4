use super::*;

const EFFECTS: [f64; 8] = [28.0, 8.0, -3.0, 7.0, -1.0, 1.0, 18.0, 12.0];
const ERRORS: [f64; 8] = [15.0, 10.0, 16.0, 11.0, 9.0, 11.0, 10.0, 18.0];

#[test]
fn complete_separation_is_a_plateau() {
    for seed in 0..SEEDS {
        let size = [1.0, 1e3, 1e-3][seed as usize % 3];
        let data = rows(seed, 200, |_, z| (vec![1.0, size * z[0], size * z[1]], f64::from(z[0] > 0.2)));
        let (x, outcome) = solve(3, seed, &mut glm(&data, bernoulli));
        let Outcome::Level { direction, is_ridge: false } = &outcome else { panic!("{outcome:?} at {x:?}") };
        assert!(data.iter().all(|(row, y)| f64::from(dot(row, direction) > 0.0) == *y), "{outcome:?}");
    }
}

#[test]
fn quasi_complete_separation_names_the_contrast() {
    for seed in 0..SEEDS {
        for (group, expected) in [(1, [0.0, 1.0, 0.0]), (0, [1.0, -1.0, 0.0])] {
            let data =
                rows(seed, 100, |i, z| (vec![1.0, (i % 2) as f64, z[0]], f64::from(i % 2 == group || z[1] > 0.0)));
            assert_level(solve(3, seed, &mut glm(&data, bernoulli)), &expected, false);
        }
    }
}

#[test]
fn a_group_of_zero_counts_has_no_log_rate() {
    for seed in 0..SEEDS {
        for (group, expected) in [(1, [0.0, -1.0, 0.0]), (0, [-1.0, 1.0, 0.0])] {
            let count = |i: usize, z: f64| if i % 2 == group { 0.0 } else { (5.0 * z.abs()).round() };
            let data = rows(seed, 60, |i, z| (vec![1.0, (i % 2) as f64, z[0]], count(i, z[1])));
            assert_level(solve(3, seed, &mut glm(&data, poisson)), &expected, false);
        }
    }
}

#[test]
fn collinear_columns_are_a_ridge() {
    for seed in 0..SEEDS {
        let ratio = [1.0, 0.3, 1e3][seed as usize % 3];
        let data = rows(seed, 50, |_, z| (vec![1.0, z[0], ratio * z[0]], f64::from(z[0] + z[1] > 0.0)));
        assert_level(solve(4, seed, &mut regression(&data)), &[0.0, ratio, -1.0, 0.0], true);
        assert_level(solve(3, seed, &mut glm(&data, bernoulli)), &[0.0, ratio, -1.0], true);
        let unused = rows(seed, 50, |_, z| (vec![1.0, 0.0], z[0]));
        assert_level(solve(2, seed, &mut glm(&unused, normal)), &[0.0, 1.0], true);
    }
}

#[test]
fn a_product_of_parameters_is_a_curved_ridge() {
    for seed in 0..SEEDS {
        let (x, outcome) = solve(2, seed, &mut |x, g| {
            let residual = 3.0 - x[0] * x[1];
            (g[0], g[1]) = (10.0 * residual * x[1], 10.0 * residual * x[0]);
            -5.0 * residual * residual
        });
        assert_level((x.clone(), outcome), &[x[0], -x[1]], true);
    }
}

#[test]
fn large_problems_are_diagnosed_without_a_hessian() {
    let dim = NEWTON + 100;
    for (has_intercept, empty) in [(false, Some(7)), (true, None), (false, None)] {
        let mut target = |x: &[f64], g: &mut [f64]| {
            g[0] = if has_intercept { 0.0 } else { -x[0] };
            let terms = (1..dim).map(|i| {
                let count = if empty == Some(i) { 0.0 } else { (1 + i % 9) as f64 };
                let (value, slope) = poisson(x[i] + f64::from(has_intercept) * x[0], count);
                g[i] = slope;
                g[0] += f64::from(has_intercept) * slope;
                value
            });
            terms.sum::<f64>() - if has_intercept { 0.0 } else { 0.5 * x[0] * x[0] }
        };
        let found = solve(dim, 1, &mut target);
        let along = |f: &dyn Fn(usize) -> f64| (0..dim).map(f).collect::<Vec<_>>();
        match empty {
            Some(group) => assert_level(found, &along(&|i| -f64::from(i == group)), false),
            None if has_intercept => assert_level(found, &along(&|i| if i == 0 { -1.0 } else { 1.0 }), true),
            None => assert_maximum(found, &[0.0, 2_f64.ln(), 3_f64.ln()], 1e-5),
        }
    }
}

/// The coordinates are log τ, the mean, and the effects.
#[test]
fn a_centred_hierarchy_is_unbounded() {
    for seed in 0..SEEDS {
        let (groups, pooling) = (if seed == 5 { 400 } else { 8 }, f64::from(seed % 4 != 3));
        let mut target = |x: &[f64], g: &mut [f64]| {
            let tau = x[0].exp();
            let mut total = -x[1] * x[1] / 50.0 - (tau * tau / 25.0).ln_1p();
            (g[0], g[1]) = (-2.0 * tau * tau / (25.0 + tau * tau), -x[1] / 25.0);
            for j in 0..groups {
                let (z, miss) = ((x[j + 2] - pooling * x[1]) / tau, (EFFECTS[j % 8] - x[j + 2]) / ERRORS[j % 8]);
                total -= 0.5 * (z * z + miss * miss) + tau.ln();
                g[0] += z * z - 1.0;
                g[1] += pooling * z / tau;
                g[j + 2] = miss / ERRORS[j % 8] - z / tau;
            }
            total
        };
        assert_unbounded(solve(groups + 2, seed, &mut target), 0, -1.0);
    }
}

#[test]
fn a_perfect_fit_is_unbounded_and_a_close_one_is_not() {
    for seed in 0..SEEDS {
        let offset = [0.0, 100.0][seed as usize % 2];
        let data = |noise: f64| rows(seed, 30, |_, z| (vec![1.0, offset + z[0]], 1.0 + 2.0 * z[0] + noise * z[1]));
        assert_unbounded(solve(3, seed, &mut regression(&data(0.0))), 2, -1.0);
        assert_eq!(solve(3, seed, &mut regression(&data(1e-7))).1, Outcome::Maximum);
        for constant in [0.0, 5.0] {
            assert_unbounded(solve(2, seed, &mut regression(&[(vec![1.0], constant)])), 1, -1.0);
        }
    }
}

/// With the effects integrated out, the eight schools are likeliest at τ = 0.
#[test]
fn a_log_scale_with_its_optimum_at_zero_is_a_plateau() {
    let mut target = |x: &[f64], g: &mut [f64]| {
        g.fill(0.0);
        let terms = EFFECTS.iter().zip(ERRORS).map(|(y, error)| {
            let (between, miss) = ((2.0 * x[0]).exp(), y - x[1]);
            let variance = between + error * error;
            g[0] += between / variance * (miss * miss / variance - 1.0);
            g[1] += miss / variance;
            -0.5 * (variance.ln() + miss * miss / variance)
        });
        terms.sum()
    };
    (0..SEEDS).for_each(|seed| assert_level(solve(2, seed, &mut target), &[-1.0, 0.0], false));
}

#[test]
fn slopes_and_poles_are_unbounded() {
    for seed in 0..SEEDS {
        let with_bowl = |shape: fn(f64) -> (f64, f64)| {
            solve(2, seed, &mut |x, g| {
                let (value, slope) = shape(x[0]);
                (g[0], g[1]) = (slope, 1.0 - x[1]);
                value - 0.5 * (x[1] - 1.0).powi(2)
            })
        };
        assert_unbounded(with_bowl(|x| (2.0 * x, 2.0)), 0, 1.0);
        assert_unbounded(with_bowl(|x| (x.exp(), x.exp())), 0, 1.0);
        assert_unbounded(with_bowl(|x| (-0.5 * x.exp().ln() - x.exp(), -0.5 - x.exp())), 0, -1.0);
        assert_unbounded(with_bowl(|x| (-(x + 3.0).ln(), -1.0 / (x + 3.0))), 0, -1.0);
    }
}

/// The coordinates are log τ, the mean, and the standardised effects, whose prior is too tight to pay for any τ.
#[test]
fn a_non_centred_hierarchy_with_no_signal_is_a_plateau() {
    let mut target = |x: &[f64], g: &mut [f64]| {
        let tau = x[0].exp();
        let mut total = -tau * tau / 2.0;
        (g[0], g[1]) = (-tau * tau, 0.0);
        for j in 0..8 {
            let miss = (EFFECTS[j] - x[1] - tau * x[j + 2]) / ERRORS[j];
            total -= 0.5 * (miss * miss + x[j + 2] * x[j + 2]);
            g[0] += miss / ERRORS[j] * tau * x[j + 2];
            g[1] += miss / ERRORS[j];
            g[j + 2] = miss / ERRORS[j] * tau - x[j + 2];
        }
        total
    };
    (0..SEEDS).for_each(|seed| assert_level(solve(10, seed, &mut target), &[-1.0, 0.0], false));
}

#[test]
fn one_rare_level_is_found_among_many_uncentred_columns() {
    for seed in 0..6 {
        let noise = normals(seed + 100, 1000 * 20);
        let data = |rare_outcome: fn(usize) -> bool| {
            rows(seed, 1000, |i, z| {
                let mut row: Vec<f64> =
                    (0..20).map(|j| (5.0 + z[0] + noise[20 * i + j]) * (1 + j * j) as f64).collect();
                (row[0], row[1]) = (1.0, f64::from(i < 3));
                (row, f64::from(if i < 3 { rare_outcome(i) } else { z[0] + z[1] > 0.0 }))
            })
        };
        assert_level(solve(20, seed, &mut glm(&data(|_| true), bernoulli)), &[0.0, 1.0], false);
        assert_eq!(solve(20, seed, &mut glm(&data(|i| i > 0), bernoulli)).1, Outcome::Maximum);
    }
}
