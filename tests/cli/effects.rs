//! Crossed effects in a balanced design, whose likelihood is that of the sums of squares of an analysis of variance.

use rand::{RngExt, SeedableRng};
use rand_distr::StandardNormal;
use rand_xoshiro::Xoshiro256PlusPlus;

use crate::general::Grid;
use crate::joint::assert_drawn;
use crate::{Project, table};

const COMMON: &str = "plate n\nplate row\nplate column\ndata r[n]: row\ndata c[n]: column
    mu ~ Flat()\nb[column] ~ Normal(0, sd = 0.5)";

/// Each has the same posterior for `s` and `e`.
const SPELLINGS: [&str; 3] = [
    "s ~ HalfNormal(1)\ne ~ HalfNormal(1)\na[row] ~ Normal(0, sd = s)
    observe y[n] ~ Normal(mu + a[r[n]] + b[c[n]], sd = e)",
    "s ~ HalfNormal(1)\ne ~ HalfNormal(1)\na[row] ~ Normal(mu, var = s * s)
    observe y[n] ~ Normal(a[r[n]] - b[c[n]], precision = e ^ -2)",
    "s ~ HalfNormal(1)\ne ~ HalfNormal(1)\nraw[row] ~ Normal(0, sd = 1)
    observe y[n] ~ Normal(mu + s * raw[r[n]] + b[c[n]], sd = e)",
];

fn design(rows: usize, columns: usize) -> (String, impl Fn(f64, f64) -> f64) {
    design_with(rows, columns, 3.0, 0.5)
}

/// The table, and the log likelihood of the rows' sd and the noise's, given that of the columns' prior.
fn design_with(rows: usize, columns: usize, level: f64, sd: f64) -> (String, impl Fn(f64, f64) -> f64) {
    let mut rng = Xoshiro256PlusPlus::seed_from_u64(1);
    let mut noise = |len: usize, sd: f64| Vec::from_iter((0..len).map(|_| sd * rng.sample::<f64, _>(StandardNormal)));
    let (a, b, mut y) = (noise(rows, 0.7), noise(columns, 0.5), noise(rows * columns, 1.0));
    y.iter_mut().enumerate().for_each(|(n, y)| *y += level + a[n / columns] + b[n % columns]);
    let mean = y.iter().sum::<f64>() / y.len() as f64;
    let between = |groups: usize, group: &dyn Fn(usize) -> usize| {
        let mut totals = vec![0.0; groups];
        y.iter().enumerate().for_each(|(n, y)| totals[group(n)] += y - mean);
        totals.iter().map(|total| total * total).sum::<f64>() * groups as f64 / y.len() as f64
    };
    let (of_rows, of_columns) = (between(rows, &|n| n / columns), between(columns, &|n| n % columns));
    let residual = y.iter().map(|y| (y - mean).powi(2)).sum::<f64>() - of_rows - of_columns;
    let (r, c): (Vec<f64>, Vec<f64>) = (0..y.len()).map(|n| ((n / columns) as f64, (n % columns) as f64)).unzip();
    let (i, j) = (rows as f64, columns as f64);
    let chi = |squares: f64, var: f64, df: f64| -0.5 * (df * var.ln() + squares / var);
    let likelihood = move |s: f64, e: f64| {
        chi(of_rows, e * e + j * s * s, i - 1.0)
            + chi(of_columns, e * e + i * sd * sd, j - 1.0)
            + chi(residual, e * e, (i - 1.0) * (j - 1.0))
    };
    (table(&[("r", &r), ("c", &c), ("y", &y)]), likelihood)
}

#[test]
fn collapsed_scales_are_right_in_every_spelling() {
    for (rows, columns) in [(6, 3), (80, 4)] {
        let (data, likelihood) = design(rows, columns);
        let grid = Grid::new([(0.0, 4.0); 2], |s, e| likelihood(s, e) - 0.5 * (s * s + e * e));
        for spelling in SPELLINGS {
            let project = Project::new(format!("{COMMON}\n{spelling}")).file("data.csv", &data);
            grid.assert_matches(&project.json("run model.bn --data data.csv --seed 1 --draws 3000"), &["s", "e"]);
        }
    }
}

#[test]
fn data_far_from_zero_have_the_same_scales() {
    for (rows, columns) in [(6, 3), (80, 4)] {
        let (data, likelihood) = design_with(rows, columns, 1e8, 0.5);
        let grid = Grid::new([(0.0, 4.0); 2], |s, e| likelihood(s, e) - 0.5 * (s * s + e * e));
        for spelling in SPELLINGS {
            let project = Project::new(format!("{COMMON}\n{spelling}")).file("data.csv", &data);
            let run = project.json("run model.bn --data data.csv --seed 1 --draws 3000");
            grid.assert_matches(&run, &["s", "e"]);
            assert!((run["variables"]["mu"]["mean"].as_f64().unwrap() - 1e8).abs() < 1.5);
        }
    }
}

/// Early slices over the logarithm of the slope reach absurd values, which must leave no trace on the sums.
#[test]
fn a_positive_slope_on_raw_years_is_found_by_every_chain() {
    let model = "plate n\nplate group\ndata g[n]: group\ndata year[n]
        mu ~ Flat()\nslope ~ HalfNormal(100)\na[group] ~ Normal(0, sd = 1)
        observe y[n] ~ Normal(mu + slope * year[n] + a[g[n]], sd = 1)";
    let (g, year): (Vec<f64>, Vec<f64>) = (0..400).map(|n| (f64::from(n / 10), f64::from(2000 + n % 10))).unzip();
    let y = Vec::from_iter(g.iter().zip(&year).map(|(g, year)| g.sin() + 0.1 * (year - 2000.0)));
    let project = Project::new(model).file("data.csv", table(&[("g", &g), ("year", &year), ("y", &y)]));
    let run = project.json("run model.bn --data data.csv --seed 3 --chains 60 --warmup 20 --draws 100 --only slope");
    assert_drawn(&run, "slope", 0.1, (40.0 * 82.5_f64).powf(-0.5), f64::INFINITY);
}

/// Only the columns' prior tells them from the intercept, which is too little for Cholesky.
#[test]
fn a_barely_determined_intercept_has_the_spread_of_the_prior() {
    let (data, likelihood) = design_with(80, 4, 3.0, 1e7);
    let grid = Grid::new([(0.0, 4.0); 2], |s, e| likelihood(s, e) - 0.5 * (s * s + e * e));
    for spelling in SPELLINGS {
        let project = Project::new(format!("{}\n{spelling}", COMMON.replace("0.5", "1e7"))).file("data.csv", &data);
        let run = project.json("run model.bn --data data.csv --seed 1");
        grid.assert_matches(&run, &["s", "e"]);
        assert!((run["variables"]["mu"]["sd"].as_f64().unwrap() / 5e6 - 1.0).abs() < 0.05);
    }
}

#[test]
fn factors_too_large_for_one_block_are_drawn_in_turn() {
    let (data, likelihood) = design(400, 400);
    let grid = Grid::new([(0.5, 1.0), (0.98, 1.02)], |s, e| likelihood(s, e) - 0.5 * (s * s + e * e));
    let project = Project::new(format!("{COMMON}\n{}", SPELLINGS[0])).file("data.csv", data);
    grid.assert_matches(&project.json("run model.bn --data data.csv --seed 1 --chains 2 --only s,e"), &["s", "e"]);
}

#[test]
fn noise_that_the_data_choose_is_right_in_every_spelling() {
    // Two designs that share no effect, so the likelihood is the product of theirs.
    let [(north, of_north), (south, of_south)] = [design(60, 5), design(20, 9)];
    let rows = |lab: &str, table: &str| {
        String::from_iter(
            table.lines().skip(1).map(|line| format!("{lab},{lab}{}\n", line.replacen(',', &format!(",{lab}"), 1))),
        )
    };
    let data = format!("site,r,c,y\n{}{}", rows("north", &north), rows("south", &south));
    let grid = Grid::new([(0.25, 1.5); 2], |a, b| of_north(0.7, a) + of_south(0.7, 2.0 * b) - 0.5 * (a * a + b * b));
    let common = "plate n\nplate row\nplate column\nplate lab = {north, south}\ndata r[n]: row\ndata c[n]: column
        data site[n]: lab\nmu[lab] ~ Flat()\na[row] ~ Normal(0, sd = 0.7)\nb[column] ~ Normal(0, sd = 0.5)
        e[lab] ~ HalfNormal(1)\nlet m[n] = mu[site[n]] + a[r[n]] + b[c[n]]";
    for noise in [
        "sd = site[n] * e[site[n]]",
        "sd = if site[n] == \"north\" then e[\"north\"] else 2 * e[\"south\"]",
        "var = [e[\"north\"] ^ 2, 4 * e[\"south\"] ^ 2][site[n]]",
    ] {
        let project = Project::new(format!("{common}\nobserve y[n] ~ Normal(m[n], {noise})")).file("data.csv", &data);
        let run = project.json("run model.bn --data data.csv --seed 1 --draws 3000");
        grid.assert_matches(&run, &["e[north]", "e[south]"]);
    }
}

#[test]
fn an_intercept_mixes_wherever_it_is_written() {
    // Too many levels for one block. With a flat prior, the intercept is centred on the mean of a balanced design.
    let (data, _) = design(400, 400);
    let (mean, sd) =
        (responses(&data).iter().sum::<f64>() / 160_000.0, f64::sqrt((0.49 + 0.25) / 400.0 + 1.0 / 160_000.0));
    for spelling in [
        "a[row] ~ Normal(mu, sd = 0.7)\nobserve y[n] ~ Normal(a[r[n]] + b[c[n]], sd = 1)",
        "a[row] ~ Normal(2 * mu, sd = 1.4)\nobserve y[n] ~ Normal(a[r[n]] / 2 - b[c[n]], sd = 1)",
        "a[row] ~ Normal(0, sd = 0.7)\nplate k = 1\nU[row, k] ~ Normal(0, sd = 0.01)\nV[column, k] ~ Normal(0, sd = 0.01)
        observe y[n] ~ Normal(mu + a[r[n]] + b[c[n]] + dot(U[r[n]], V[c[n]]), sd = 1)",
    ] {
        let project = Project::new(format!("{COMMON}\n{spelling}")).file("data.csv", &data);
        let run = project.json("run model.bn --data data.csv --method sample --seed 1 --only mu --chains 2 --warmup 50 --draws 1000");
        assert_drawn(&run, "mu", mean, sd, f64::INFINITY);
    }
}

#[test]
fn an_intercept_far_from_its_start_mixes_beside_small_biases() {
    let (data, _) = design_with(40, 30, 1000.0, 0.5);
    let model = "plate n\nplate row\nplate column\ndata r[n]: row\ndata c[n]: column\nplate k = 1
        mu ~ Flat()\nt ~ Gamma(1, rate = 1)\na[row] ~ Normal(0, sd = 0.01)\nb[column] ~ Normal(0, sd = 0.01)
        U[row, k] ~ Normal(0, sd = 0.01)\nV[column, k] ~ Normal(0, sd = 0.01)
        observe y[n] ~ Normal(mu + a[r[n]] + b[c[n]] + dot(U[r[n]], V[c[n]]), precision = t)";
    let run = Project::new(model).file("data.csv", &data).json("run model.bn --data data.csv --seed 1 --only mu");
    let y = responses(&data);
    let mean = y.iter().sum::<f64>() / 1200.0;
    let variance = y.iter().map(|y| (y - mean).powi(2)).sum::<f64>() / 1199.0;
    assert_drawn(&run, "mu", mean, f64::sqrt(variance / 1200.0 + 1e-4 / 40.0 + 1e-4 / 30.0), f64::INFINITY);
}

fn responses(table: &str) -> Vec<f64> {
    table.lines().skip(1).map(|line| line.rsplit(',').next().unwrap().parse().unwrap()).collect()
}
