//! The density on a chart against the joint density, and its gradient against finite differences.

use super::chart::Chart;
use crate::compile::General;
use crate::infer::site::Site;
use crate::infer::tape::{Draft, Tape};
use crate::infer::tests::{joint, model, random, simulated};

const STEP: f64 = 1e-5;

/// Over all the unknowns of the model at once.
fn check(statements: &str, seed: u64) {
    let model = model(statements);
    let (instance, [start, _]) = simulated(&model, seed);
    let site = Site::new(&instance, &instance.scope);
    let general = General {
        nodes: model.node_ids().filter(|&node| model[node].is_random() && site.scope.unknown.any(node)).collect(),
        factors: model.factor_ids().filter(|&id| !site.domain(id).is_empty()).collect(),
        scores: (0..model.scores.len()).collect(),
        ..General::default()
    };
    for for_sampling in [false, true] {
        let (mut chart, mut values) = (Chart::new(&site, &general, for_sampling).unwrap(), start.clone());
        let (mut z, mut gradient, mut unused) =
            (vec![0.0; chart.len()], vec![0.0; chart.len()], vec![0.0; chart.len()]);
        chart.enter(&mut values, &mut z);
        let height = chart.log_density(&model, &mut values, &z, &mut gradient);
        assert!(
            (joint(&site, &values) - joint(&site, &start)).abs() < 1e-6,
            "the chart moved the point in\n{statements}"
        );

        for place in 0..z.len() {
            let [(below, _), (above, expected)] = [-STEP, STEP].map(|by| {
                let mut moved = z.clone();
                moved[place] += by;
                (
                    chart.log_density(&model, &mut values, &moved, &mut unused),
                    joint(&site, &values) - joint(&site, &start),
                )
            });
            let (slope, found) = ((above - below) / (2.0 * STEP), gradient[place]);
            assert!(
                (found - slope).abs() <= 1e-4 * (1.0 + slope.abs()),
                "slope {place} is {found}, not {slope}, in\n{statements}"
            );
            assert!(for_sampling || (above - height - expected).abs() <= 1e-9 * (1.0 + height.abs()), "{statements}");
        }
    }
}

#[test]
fn random_models() {
    (0..60).for_each(|seed| check(&random::text(seed), seed));
}

#[test]
fn every_function() {
    for mean in [
        "exp(a) + log(p) + log10(p) + log1p(p) + sqrt(p * n)",
        "abs(a) + sin(a * n) + cos(a) + tanh(a) + floor(n * p)",
        "sigmoid(a * n) + logit(p) + probit(p) + normal_cdf(a) + softplus(a)",
        "min(a, p) * max(a, n / 4) + p ^ a + a ^ 3 + n ^ p",
        "prod[k](w[k] + n) + max[k](w[k] * n) + min[k](w[k]) + sd[k](w[k]) + mean[k](w[k] ^ 2)",
        "softmax(w)[2] * n + dot(w, w)",
        "rbf(n, a, p) + sum[k](w[k] * poly(k, a)) + sum[k](w[k] * fourier(k, n, 5 + p))",
        "sum[k](w[k] * bspline(k, 4 * p, 0, 5, degree = 2))",
        "inverse(M)[1, 2] * n + cholesky(M)[2, 1] + cholesky(M * n)[3, 3]",
        "if a > 0 then a * a else [a, p, a * p, 1][n]",
    ] {
        let priors = "plate n = 4; plate k = 3; plate l = k
            a ~ Normal(0, sd = 1); p ~ Beta(3, 3); w[k] ~ Normal(0, sd = 1); M[k, l] ~ Wishart(8, 0.2)";
        (0..2).for_each(|seed| check(&format!("{priors}; observe y[n] ~ Normal({mean}, sd = 1)"), seed));
    }
}

#[test]
fn scores_that_are_logistic_and_those_that_only_look_so() {
    for (score, is_logistic) in [
        ("y[n] * x[n] - softplus(x[n])", true),
        ("-log(1 + exp(x[n])) + x[n] * y[n]", true),
        ("(y[n] - 1) * x[n] - log1p(exp(-x[n]))", true),
        ("y[n] * log(p[n]) + (1 - y[n]) * log(1 - p[n])", true),
        ("if y[n] then log(p[n]) else log(sigmoid(-x[n]))", true),
        ("-softplus((1 - 2 * y[n]) * x[n])", true),
        ("log(sigmoid(x[n])) where y[n]", true),
        ("log(sigmoid(exp(n) * (log(n) - b) / a))", true),
        ("log(sigmoid(exp(a)))", false),
        ("log(sigmoid(if a > 9 then inf else a))", false),
        ("y[n] * x[n] + softplus(x[n])", false),
        ("y[n] * x[n] - 2 * softplus(x[n])", false),
        ("y[n] * x[n] - softplus(-x[n])", false),
        ("y[n] * x[n] / 2 - softplus(x[n])", false),
        ("0.5 * x[n] - softplus(x[n])", false),
        ("y[n] * a - softplus(x[n])", false),
        ("y[n] * x[n] - softplus(x[n]) + 1", false),
        ("y[n] * log(p[n]) + (1 - y[n]) * log(1 - sigmoid(a))", false),
        ("b * x[n] - softplus(x[n])", false),
    ] {
        let statements = format!(
            "plate n = 5; const y[n] = [0, 1, 1, 0, 1]; a ~ Normal(0, sd = 1); b ~ Normal(0, sd = 1)
            let x[n] = a + b * n; let p[n] = 1 / (1 + exp(-x[n])); score {score}"
        );
        (0..2).for_each(|seed| check(&statements, seed));
        let model = model(&statements);
        let (instance, [values, _]) = simulated(&model, 0);
        let site = Site::new(&instance, &instance.scope);
        assert_eq!(Draft::of_score(&site, 0).or_logistic(&site).density.is_some(), is_logistic, "{score}");
        // A constant would not show in a difference.
        let (nodes, mut values) = (["a", "b"].map(|name| model.find(name).unwrap()), values);
        let mut tape = Tape::new(&site, &nodes, &Vec::from_iter(model.factor_ids()), &[0], None, false).unwrap();
        tape.enter(&mut values);
        assert!((tape.total(&model, &mut values, false) - joint(&site, &values)).abs() < 1e-9, "{score}");
    }
}

#[test]
fn constraints_recursions_and_funnels() {
    for statements in [
        "a ~ Uniform(0, 1); b ~ Uniform(0, 1 - a); c ~ Normal(b, sd = 1) within (a, 3); observe y[n] ~ Normal(c, sd = b)",
        "a ~ Normal(0, sd = 1) within (-inf, 1); observe y[n] ~ Laplace(a, 1) within (a - 2, inf)",
        "a ~ Normal(0, sd = 1); c[k] ~ Normal(0, sd = 2) ordered; observe y[n]: four ~ OrderedLogistic(a * n, c)",
        "s[k] ~ HalfNormal(1); R[k, l] ~ LKJ(2); w[n, k] ~ MvNormal(s, cov = s[k] * R[k, l] * s[l])
            observe y[n] ~ Poisson(log_rate = sum[k](w[n, k]))",
        "P[k, l] ~ Wishart(6, 1); w[k] ~ MvNormal(1, precision = P); observe y[n] ~ StudentT(4, dot(w, w), 1)",
        "s ~ HalfCauchy(1); m ~ Normal(0, sd = 1); u[n] ~ StudentT(5, m, s); observe y[n] ~ Bernoulli(logit = u[n])",
        "s ~ HalfNormal(1); m ~ Normal(0, sd = 1); u[n] ~ LogNormal(m, sd = s); observe y[n] ~ Poisson(u[n])",
        "s ~ HalfNormal(1); r ~ Beta(2, 2); h[n] ~ Normal(if first(n) then 0 else r * h[n - 1], sd = s)
            observe y[n] ~ Normal(0, sd = exp(h[n] / 2))",
        "c ~ Gamma(5, rate = 1); q[k] ~ Dirichlet(c); observe y[n]: k ~ Categorical(q)",
        "r ~ Beta(2, 2); a ~ Normal(0, sd = 1); let h[n] = if first(n) then a else r * tanh(h[n - 1]) + a
            observe y[n] ~ Normal(h[n], sd = 1 + h[n] ^ 2)",
        "a ~ LogNormal(0, sd = 0.3); s ~ Gamma(4, rate = 4); observe y[n] ~ Weibull(a, s) censored (0.7, inf) if y[n] >= 0.7",
        "a ~ Gamma(4, rate = 2); b ~ Gamma(4, rate = 2); observe y[n] ~ BetaBinomial(9, a, b); score -abs(a - n * b)",
    ] {
        (0..2).for_each(|seed| {
            check(&format!("plate n = 5; plate k = 3; plate l = k; plate four = 4; {statements}"), seed)
        });
    }
}
