//! Chains on models with no conjugate plan, against sums over a grid.

use std::f64::consts::SQRT_2;

use libm::{erfc, lgamma};
use serde_json::Value;

use crate::joint::assert_drawn;
use crate::{Project, X, assert_close, assert_mentions, table};

const RUN: &str = "run model.bn --data data.csv --seed 1 --draws 2000";
const POINTS: usize = 400;

/// A posterior over two numbers, at the midpoints of a grid.
pub struct Grid(Vec<([f64; 2], f64)>);

impl Grid {
    pub fn new(ranges: [(f64, f64); 2], log_density: impl Fn(f64, f64) -> f64) -> Self {
        let at = |axis: usize, place: usize| {
            ranges[axis].0 + (ranges[axis].1 - ranges[axis].0) * (place as f64 + 0.5) / POINTS as f64
        };
        let points = (0..POINTS * POINTS).map(|cell| [at(0, cell / POINTS), at(1, cell % POINTS)]);
        let logs = Vec::from_iter(points.map(|[a, b]| ([a, b], log_density(a, b))));
        let peak = logs.iter().fold(f64::NEG_INFINITY, |peak, (_, log)| log.max(peak));
        Self(logs.into_iter().map(|(point, log)| (point, (log - peak).exp())).collect())
    }

    fn mean(&self, of: impl Fn([f64; 2]) -> f64) -> f64 {
        let total: f64 = self.0.iter().map(|(_, weight)| weight).sum();
        self.0.iter().map(|&(point, weight)| weight * of(point)).sum::<f64>() / total
    }

    #[track_caller]
    pub fn assert_matches(&self, run: &Value, names: &[&str]) {
        for (axis, name) in names.iter().enumerate() {
            let mean = self.mean(|point| point[axis]);
            assert_drawn(run, name, mean, self.mean(|point| (point[axis] - mean).powi(2)).sqrt(), f64::INFINITY);
        }
    }
}

fn normal(x: f64, mean: f64, sd: f64) -> f64 {
    -0.5 * ((x - mean) / sd).powi(2) - sd.ln()
}

fn below(z: f64) -> f64 {
    0.5 * erfc(-z / SQRT_2)
}

fn sigmoid(x: f64) -> f64 {
    1.0 / (1.0 + (-x).exp())
}

fn project(model: &str, y: &[f64]) -> Project {
    Project::new(format!("plate n\ndata x[n]\n{model}")).file("data.csv", table(&[("x", &X), ("y", y)]))
}

fn over_rows(y: &[f64], term: impl Fn(f64, f64) -> f64) -> f64 {
    X.iter().zip(y).map(|(&x, &y)| term(x, y)).sum()
}

#[test]
fn models_that_only_look_conjugate() {
    let y = [0.4, 1.3, 0.1, 0.6, 1.1, 0.2, 0.5, 2.0];
    type Row = fn(f64, f64, f64, f64) -> f64;
    let cases: [(&str, Row); 6] = [
        ("Normal(a + a * a * x[n], precision = t)", |x, y, a, t| normal(y, a + a * a * x, t.powf(-0.5))),
        ("Normal(a, sd = t)", |_, y, a, t| normal(y, a, t)),
        ("Normal(a * x[n], precision = t + 1)", |x, y, a, t| normal(y, a * x, (t + 1.0).powf(-0.5))),
        ("Normal(a + t, precision = t)", |_, y, a, t| normal(y, a + t, t.powf(-0.5))),
        ("Normal(a, precision = t) within (0, inf)", |_, y, a, t| {
            normal(y, a, t.powf(-0.5)) - below(a * t.sqrt()).ln()
        }),
        ("Normal(a, precision = t) censored (-inf, 0.45) if y[n] <= 0.45", |_, y, a, t| {
            if y <= 0.45 { below((0.45 - a) * t.sqrt()).ln() } else { normal(y, a, t.powf(-0.5)) }
        }),
    ];
    for (child, row) in cases {
        let model = format!("a ~ Normal(0, sd = 1)\nt ~ Gamma(4, rate = 3)\nobserve y[n] ~ {child}");
        let grid = Grid::new([(-4.0, 4.0), (0.0, 8.0)], |a, t| {
            normal(a, 0.0, 1.0) + 3.0 * (t.ln() - t) + over_rows(&y, |x, y| row(x, y, a, t))
        });
        grid.assert_matches(&project(&model, &y).json(RUN), &["a", "t"]);
    }
}

#[test]
fn eight_schools_is_right_in_the_neck_of_its_funnel() {
    let effects = [28.0, 8.0, -3.0, 7.0, -1.0, 1.0, 18.0, 12.0];
    let errors = [15.0, 10.0, 16.0, 11.0, 9.0, 11.0, 10.0, 18.0_f64];
    let grid = Grid::new([(-15.0, 25.0), (-12.0, 5.0)], |mu, ln_tau| {
        let tau = ln_tau.exp();
        let schools: f64 = effects.iter().zip(errors).map(|(&y, error)| normal(y, mu, error.hypot(tau))).sum();
        normal(mu, 0.0, 5.0) - (tau * tau / 25.0).ln_1p() + ln_tau + schools
    });
    let model = format!("{}let ln_tau = log(tau)", include_str!("../../examples/schools.bn"));
    grid.assert_matches(&Project::new(model).json("run model.bn --seed 1 --draws 4000"), &["mu", "ln_tau"]);
}

#[test]
fn a_funnel_under_counts_needs_no_rewriting() {
    let y = [1.0, 2.0, 0.0, 1.0, 3.0, 1.0, 2.0, 1.0];
    let model = "m ~ Normal(0, sd = 1)
        s ~ HalfNormal(1)
        u[n] ~ Normal(m, sd = s)
        observe y[n] ~ Poisson(log_rate = u[n])
        let ln_s = log(s)";
    let grid = Grid::new([(-2.0, 2.0), (-10.0, 1.5)], |m, ln_s| {
        let s = ln_s.exp();
        let at = |y: f64, z: f64| (y * (m + s * z) - (m + s * z).exp() - 0.5 * z * z).exp();
        let of_count = [0.0, 1.0, 2.0, 3.0].map(|y| (-12..=12).map(|z| at(y, f64::from(z) / 3.0)).sum::<f64>().ln());
        normal(m, 0.0, 1.0) + normal(s, 0.0, 1.0) + ln_s + over_rows(&y, |_, y| of_count[y as usize])
    });
    grid.assert_matches(&project(model, &y).json(RUN), &["m", "ln_s"]);
}

#[test]
fn a_classifier_predicts_and_infers_a_missing_input() {
    let y = [1.0, 1.0, 0.0, 0.0, 0.0, 1.0, 1.0, 1.0];
    let model = "b ~ Normal(0, sd = 2)
        observe y[n] ~ Bernoulli(logit = b * x[n])
        z ~ Normal(0.5, sd = 1)
        w ~ Bernoulli(logit = b * z)
        given w = 0";
    let grid = Grid::new([(-6.0, 9.0), (-5.0, 6.0)], |b, z| {
        let rows = over_rows(&y, |x, y| sigmoid((2.0 * y - 1.0) * b * x).ln());
        normal(b, 0.0, 2.0) + normal(z, 0.5, 1.0) + sigmoid(-b * z).ln() + rows
    });
    let run = project(model, &y).file("new.csv", "x,y\n-2,1\n").json(&format!("{RUN} --predict new.csv"));
    grid.assert_matches(&run, &["b", "z"]);
    let predicted = &run["predictions"]["y"];
    assert_close(&predicted["probs"][0]["1"], grid.mean(|[b, _]| sigmoid(-2.0 * b)), 0.02);
    assert_eq!((&predicted["label"][0], predicted["accuracy"].as_f64()), (&"0".into(), Some(0.0)));
}

#[test]
fn a_link_that_is_written_out_gives_the_same_posterior() {
    let y = [1.0, 1.0, 0.0, 0.0, 0.0, 1.0, 1.0, 1.0];
    type Row = fn(f64, f64) -> f64;
    let bernoulli: Row = |eta, y| sigmoid((2.0 * y - 1.0) * eta).ln();
    let cases: [(&str, Row); 6] = [
        ("Bernoulli(sigmoid(eta[n]))", bernoulli),
        ("Bernoulli(1 / (exp(-eta[n]) + 1))", bernoulli),
        ("Bernoulli(odds[n] / (1 + odds[n]))", bernoulli),
        ("Binomial(3, 1 / (1 + odds[n]))", |eta, y| y * sigmoid(-eta).ln() + (3.0 - y) * sigmoid(eta).ln()),
        ("Poisson(odds[n])", |eta, y| y * eta - eta.exp()),
        ("Bernoulli(exp(-1) / (1 + odds[n]))", |eta, y| (1.0 - y + (2.0 * y - 1.0) * sigmoid(-eta) / 1_f64.exp()).ln()),
    ];
    for (law, row) in cases {
        let model =
            "a ~ Normal(0, sd = 1)\nb ~ Normal(0, sd = 1)\nlet eta[n] = a + b * x[n]\nlet odds[n] = exp(eta[n])";
        let grid = Grid::new([(-6.0, 6.0); 2], |a, b| over_rows(&y, |x, y| row(a + b * x, y)) - 0.5 * (a * a + b * b));
        grid.assert_matches(&project(&format!("{model}\nobserve y[n] ~ {law}"), &y).json(RUN), &["a", "b"]);
    }
}

#[test]
fn a_link_that_is_written_out_keeps_the_states_where_its_argument_is_infinite() {
    type Likelihood = fn(f64) -> f64;
    let cases: [(&str, Likelihood); 8] = [
        ("score -softplus(log(k))", |k| 1.0 / (1.0 + k)),
        ("y ~ Bernoulli(sigmoid(log(k))); given y = 0", |k| 1.0 / (1.0 + k)),
        ("y ~ Binomial(2, sigmoid(1 / k)); given y = 2", |k| sigmoid(1.0 / k).powi(2)),
        ("y ~ Poisson(exp(log(k) - 1)); given y = 0", |k| (-k / 1_f64.exp()).exp()),
        ("y ~ Bernoulli(sigmoid(k ^ -1)); given y = 1", |k| sigmoid(1.0 / k)),
        ("y ~ Bernoulli(sigmoid(if k == 0 then inf else k)); given y = 1", |k| if k == 0.0 { 1.0 } else { sigmoid(k) }),
        ("y ~ Bernoulli(sigmoid(exp(1000 * (1 - k)))); given y = 1", |k| sigmoid((1000.0 * (1.0 - k)).exp())),
        ("const x = 0; y ~ Bernoulli(sigmoid(min(3, (k - 0.5) / x))); given y = 0", |k| {
            if k == 0.0 { 1.0 } else { sigmoid(-3.0) }
        }),
    ];
    for (statements, likelihood) in cases {
        let model = format!("k ~ Poisson(2); {statements}").replace("; ", "\n");
        let prior = |k: u32| (1..=k).map(|j| 2.0 / f64::from(j)).product::<f64>();
        let moment = |power| (0..40).map(|k| f64::from(k).powi(power) * prior(k) * likelihood(k.into())).sum::<f64>();
        let found = Project::new(model).json("run model.bn --seed 1 --draws 5000");
        assert_close(&found["variables"]["k"]["mean"], moment(1) / moment(0), 0.06);
    }
}

#[test]
fn two_labels_and_a_field_of_single_elements_give_the_posterior_of_their_weights() {
    let y = [2.0, 2.0, 1.0, 1.0, 1.0, 2.0, 2.0, 2.0];
    // The weights of the labels, given the linear predictor and the input.
    type Weights = fn(f64, f64) -> Vec<f64>;
    let logistic: Weights = |eta, _| vec![1.0, eta.exp()];
    let cases: [(&str, Weights); 10] = [
        ("observe y[n]: two ~ Categorical([1 - p[n], p[n]])", logistic),
        ("observe y[n]: two ~ Categorical([p[n], 1 - p[n]])", |eta, _| vec![eta.exp(), 1.0]),
        ("observe y[n]: two ~ Categorical([1 - p[n] / 2, p[n] / 2])", |eta, _| vec![2.0 - sigmoid(eta), sigmoid(eta)]),
        ("observe y[n]: two ~ Categorical(logits = [-a, b * x[n]])", logistic),
        ("observe y[n]: two ~ Categorical(logits = two * eta[n])", logistic),
        ("field { observe y[n]: two; energy -y[n] * a; score if y[n] == 1 then 0 else b * x[n] }", logistic),
        (
            "field { observe y[n]: two; score y[n] * eta[n] * three; score -6 * y[n] * eta[n] where x[n] <= 0 }",
            |eta, x| vec![1.0, if x > 0.0 { (6.0 * eta).exp() } else { 1.0 }],
        ),
        ("field { observe y[n]: three; score y[n] * eta[n] }", |eta, _| vec![1.0, eta.exp(), (2.0 * eta).exp()]),
        // A weight of zero has no logit.
        ("field { observe y[n]: two; score y[n] * eta[n]; potential y[n] == 2 or x[n] < 1 }", |eta, x| {
            vec![f64::from(x < 1.0), eta.exp()]
        }),
        (
            "field { observe y[n]: two; potential if y[n] == 1 and x[n] > 1 then max(eta[n], 0) else p[n] ^ y[n] }",
            |eta, x| vec![if x > 1.0 { eta.max(0.0) } else { sigmoid(eta) }, sigmoid(eta).powi(2)],
        ),
    ];
    for (statement, weights) in cases {
        let model = "plate two = 2\nplate three = 3\na ~ Normal(0, sd = 1)\nb ~ Normal(0, sd = 1)
            let eta[n] = a + b * x[n]\nlet p[n] = sigmoid(eta[n])";
        let share = |all: Vec<f64>, y: f64| (all[y as usize - 1] / all.iter().sum::<f64>()).ln();
        let grid = Grid::new([(-6.0, 6.0); 2], |a, b| {
            over_rows(&y, |x, y| share(weights(a + b * x, x), y)) - 0.5 * (a * a + b * b)
        });
        grid.assert_matches(&project(&format!("{model}\n{statement}"), &y).json(RUN), &["a", "b"]);
    }
}

#[test]
fn a_rare_label_keeps_the_digits_of_its_probability_in_either_place() {
    for (labels, probs) in [("rare, common", "p, 1 - p"), ("common, rare", "1 - p, p")] {
        let model = format!(
            "a ~ Normal(-40, sd = 1)\nlet p = exp(a)\ny: {{{labels}}} ~ Categorical([{probs}])\ngiven y = rare"
        );
        assert_drawn(&Project::new(model).json("run model.bn --seed 1 --draws 2000"), "a", -39.0, 1.0, f64::INFINITY);
    }
}

#[test]
fn a_long_regression_under_other_priors_is_right_for_each_spread_and_level() {
    let x = Vec::from_iter((0..1200).map(|n| f64::from(n).sin()));
    let y = Vec::from_iter(x.iter().zip(0..).map(|(x, n)| 0.05 * x + f64::from(n * n).cos()));
    let [xx, xy, yy] = [(&x, &x), (&x, &y), (&y, &y)].map(|(a, b)| a.iter().zip(b).map(|(a, b)| a * b).sum::<f64>());
    let grid = Grid::new([(-0.15, 0.25), (0.6, 0.8)], |b, s| {
        -1200.0 * s.ln() - 0.5 * (yy - 2.0 * b * xy + b * b * xx) / (s * s) - 50.0 * b.abs() - 0.5 * s * s
    });
    for (level, spread) in [(0.0, "sd = s"), (0.0, "var = s * s"), (1e7, "precision = s ^ -2")] {
        let model = format!(
            "plate n\ndata x[n]\nw ~ Laplace({level:e}, 0.02)\ns ~ HalfNormal(1)\nlet b = w - {level:e}
            observe y[n] ~ Normal(w * x[n], {spread})"
        );
        let y = Vec::from_iter(x.iter().zip(&y).map(|(x, y)| y + level * x));
        let run = Project::new(model).file("data.csv", table(&[("x", &x), ("y", &y)])).json(RUN);
        assert_eq!(run["plan"][0]["method"], "nuts");
        grid.assert_matches(&run, &["b", "s"]);
    }
}

#[test]
fn a_continuous_change_point_moves_apart_from_the_gradient() {
    let y = Vec::from_iter((1..=40).map(|n| f64::from(n * n).cos() + f64::from(n > 25)));
    let grid = Grid::new([(0.0, 40.0), (-2.0, 4.0)], |c, b| {
        let errors = y.iter().zip(1..).map(|(y, n)| y - if f64::from(n) > c { b } else { 0.0 });
        -b.abs() - errors.map(|error| error * error).sum::<f64>()
    });
    for mean in ["if n > c then b else 0", "b * (n > floor(c))"] {
        let model = format!("plate n\nc ~ Uniform(0, 40)\nb ~ Laplace(0, 1)\nobserve y[n] ~ Normal({mean}, var = 0.5)");
        let run = Project::new(model).file("data.csv", table(&[("y", &y)])).json(RUN);
        assert_eq!(run["plan"][1], serde_json::json!({"variables": ["c"], "method": "slice"}));
        grid.assert_matches(&run, &["c", "b"]);
    }
}

#[test]
fn an_exposure_of_zero_adds_nothing() {
    let model = "a ~ Flat()\nobserve y[n] ~ Poisson(exp(a + log(x[n])))";
    let project = Project::new(format!("plate n\ndata x[n]\n{model}")).file("data.csv", "x,y\n2,3\n0,0\n1,3\n");
    let run = project.json("run model.bn --data data.csv --method mle");
    assert_close(&run["variables"]["a"]["estimate"], 2_f64.ln(), 1e-6);
}

#[test]
fn an_intercept_with_another_prior_is_collapsed_with_its_effects() {
    let y = Vec::from_iter((0..12).map(|at| 1.0 + 2.0 * f64::from(at * at).sin()));
    let grid = Grid::new([(-3.0, 4.0), (0.0, 5.0)], |mu, s| {
        y.iter().map(|&y| normal(y, mu, s.hypot(0.5))).sum::<f64>() - 2.0 * mu.abs() - 0.5 * s * s
    });
    for effects in [
        "a[n] ~ Normal(mu, sd = s)\nobserve y[n] ~ Normal(a[n], sd = 0.5)",
        "a[n] ~ Normal(0, sd = s)\nobserve y[n] ~ Normal(mu + a[n], sd = 0.5)",
    ] {
        let model = format!("plate n\nmu ~ Laplace(0, 0.5)\ns ~ HalfNormal(1)\n{effects}");
        let run = Project::new(model).file("data.csv", table(&[("y", &y)])).json(RUN);
        assert_eq!(run["plan"][0], serde_json::json!({"variables": ["mu", "s"], "method": "collapsed"}));
        grid.assert_matches(&run, &["mu", "s"]);
    }
}

#[test]
fn ordinal_labels_with_ordered_cutpoints() {
    let y = [2.0, 3.0, 1.0, 1.0, 2.0, 3.0, 2.0, 3.0];
    let model = "plate grade = 3
        plate cut = 2
        c[cut] ~ Normal(0, sd = 2) ordered
        observe y[n]: grade ~ OrderedLogistic(x[n], c)";
    let grid = Grid::new([(-7.0, 4.0), (-4.0, 7.0)], |lo, hi| {
        let cuts = [f64::NEG_INFINITY, lo, hi, f64::INFINITY];
        let mass = |x: f64, y: f64| (sigmoid(cuts[y as usize] - x) - sigmoid(cuts[y as usize - 1] - x)).max(0.0).ln();
        normal(lo, 0.0, 2.0) + normal(hi, 0.0, 2.0) + over_rows(&y, mass)
    });
    grid.assert_matches(&project(model, &y).json(RUN), &["c[1]", "c[2]"]);
}

#[test]
fn a_correlation_with_an_unknown_scale() {
    let y = [0.4, 1.3, 0.1, -0.6, 1.1, -0.2, -0.5, 2.0];
    let model = "plate n
        plate k
        plate l = k
        s ~ HalfNormal(1)
        R[k, l] ~ LKJ(2)
        observe Y[n, k] from [\"x\", \"y\"] ~ MvNormal(0, cov = s * R[k, l] * s)";
    let grid = Grid::new([(0.0, 4.0), (-1.0, 1.0)], |s, r| {
        let rows = over_rows(&y, |x, y| normal(x, 0.0, s) + normal(y, r * x, s * (1.0 - r * r).sqrt()));
        normal(s, 0.0, 1.0) + (1.0 - r * r).ln() + rows
    });
    let project = Project::new(model).file("data.csv", table(&[("x", &X), ("y", &y)]));
    grid.assert_matches(&project.json(RUN), &["s", "R[x,y]"]);
}

#[test]
fn a_score_a_recursion_and_a_beta_binomial() {
    let y = [1.0, 4.0, 0.0, 2.0, 5.0, 3.0, 1.0, 5.0];
    let model = "a ~ Gamma(3, rate = 2)
        r ~ Uniform(0, 1)
        let b[n] = if first(n) then 1 else 1 + r * b[n - 1]
        observe y[n] ~ BetaBinomial(5, a, b[n])
        score -abs(a - r)";
    let ln_beta = |a: f64, b: f64| lgamma(a) + lgamma(b) - lgamma(a + b);
    let grid = Grid::new([(0.0, 7.0), (0.0, 1.0)], |a, r| {
        let weights = std::iter::successors(Some(1.0), |b| Some(1.0 + r * b));
        let rows: f64 = y.iter().zip(weights).map(|(y, b)| ln_beta(a + y, b + 5.0 - y) - ln_beta(a, b)).sum();
        2.0 * (a.ln() - a) - (a - r).abs() + rows
    });
    grid.assert_matches(&project(model, &y).json(RUN), &["a", "r"]);
}

#[test]
fn divergences_earn_a_warning_that_says_what_to_try() {
    let model = "a ~ Normal(0, sd = 1)\nb ~ Normal(0, sd = 1)\nscore -1e6 * max(a + b, 0)";
    let outcome = Project::new(model).bn("run model.bn --seed 1");
    assert_mentions(&outcome.stderr, &["diverged", "`within`"]);
}

#[test]
fn chains_find_the_data_from_a_prior_on_another_scale() {
    let y = [3.0, 6.0, 2.0, 0.0, 5.0, 4.0, 1.0, 11.0];
    let model = "a ~ Normal(0, sd = 10)\nb ~ Normal(0, sd = 10)\nobserve y[n] ~ Poisson(log_rate = a + b * 500 * x[n])";
    let grid = Grid::new([(-1.0, 2.5), (-0.001, 0.005)], |a, b| {
        normal(a, 0.0, 10.0) + over_rows(&y, |x, y| y * (a + b * 500.0 * x) - (a + b * 500.0 * x).exp())
    });
    grid.assert_matches(&project(model, &y).json(RUN), &["a", "b"]);
}

#[test]
fn flat_priors_that_the_likelihood_does_not_hold_are_improper() {
    let separable = X.map(|x| f64::from(x > 0.0));
    for model in [
        "a ~ Flat()\nb ~ Flat()\nobserve y[n] ~ Bernoulli(logit = a + b * x[n])",
        "b ~ Flat()\nobserve y[n] ~ Bernoulli(logit = b * x[n])",
        "b ~ Flat() within (0, inf)\nobserve y[n] ~ Normal(x[n] > 0, sd = b)",
    ] {
        project(model, &separable).bn(RUN).fails(1, &["improper", "`b`"]);
    }
}
