//! Models that look conjugate, or in closed form, and are not.

use super::{Case, steps};
use crate::compile::{Goal, Update};

/// Under every goal, `node` must be moved by its density alone, and the reason must point at the text `blamed`.
#[track_caller]
fn assert_blames(statements: &str, node: &str, blamed: &str) {
    let case = Case::new(statements);
    for goal in [Goal::Posterior, Goal::Sample, Goal::Map] {
        let (plan, node) = (case.plan(goal), case.node(node));
        let mut own = plan.steps.iter().filter(|step| step.update.nodes().contains(&node));
        assert!(own.all(|step| matches!(step.update, Update::General(_))), "{statements}\n{}", case.outline(&plan));
        let span = plan.refusals.iter().find(|(refused, _)| *refused == node).expect(statements).1.span;
        assert_eq!(&case.text[span.start..span.end], blamed, "{statements}");
    }
}

#[test]
fn a_mean_must_be_affine() {
    for (mean, blamed) in [
        ("1 + w[1] * w[1]", "w[1] * w[1]"),
        ("1 + w[1] * w[2]", "w[1] * w[2]"),
        ("1 + w[1] ^ 2", "w[1] ^ 2"),
        ("1 + dot(w, w)", "dot(w, w)"),
        ("1 + x[n] / w[1]", "x[n] / w[1]"),
        ("1 + x[n] ^ w[1]", "x[n] ^ w[1]"),
        ("1 + abs(w[1])", "abs(w[1])"),
        ("1 + max(w[1], 0)", "max(w[1], 0)"),
        ("1 + prod[k](w[k])", "prod[k](w[k])"),
        ("1 + max[k](w[k])", "max[k](w[k])"),
        ("if w[1] > 0 then w[1] else 0", "if w[1] > 0 then w[1] else 0"),
        ("if x[n] > 0 then w[1] else exp(w[1])", "exp(w[1])"),
        ("hidden[n] + 1", "tanh(w[1])"),
        ("running[n] + 1", "running[n]"),
    ] {
        let model = format!(
            "w[k] ~ Normal(0, sd = 1); let hidden[n] = x[n] * tanh(w[1]);
            let running[n] = if first(n) then 1 else w[1] * running[n - 1]; observe y[n] ~ Normal({mean}, sd = 1)"
        );
        assert_blames(&model, "w", blamed);
    }
}

#[test]
fn a_gaussian_node_may_enter_only_the_mean_of_a_gaussian() {
    for (child, blamed) in [
        ("Normal(w, precision = 1 + w * w)", "1 + w * w"),
        ("Normal(0, sd = w)", "w"),
        ("StudentT(3, w, 1)", "StudentT"),
        ("Poisson(log_rate = w)", "Poisson"),
        ("Normal(w, sd = 1) within (0, inf)", "observe y[n] ~ Normal(w, sd = 1) within (0, inf)"),
        ("Normal(0, sd = 1) within (w, inf)", "observe y[n] ~ Normal(0, sd = 1) within (w, inf)"),
    ] {
        let model = format!("w ~ Normal(0, sd = 1); observe z ~ Normal(w, sd = 1); observe y[n] ~ {child}");
        assert_blames(&model, "w", blamed);
    }
}

#[test]
fn a_prior_must_be_whole_and_of_one_family() {
    let mean = "observe y[k] ~ Normal(w[k], sd = 1)";
    for prior in ["w[k] ~ Normal(0, sd = 1) within (0, 1)", "w[k] ~ Flat() within (0, inf)", "w[k] ~ Flat() ordered"] {
        assert_blames(&format!("{prior}; {mean}"), "w", prior);
    }
    assert_blames(&format!("w[k] ~ LogNormal(0, sd = 1); {mean}"), "w", "LogNormal");
    for second in ["Laplace", "Cauchy"] {
        let prior = format!("w[k] ~ Normal(0, sd = 1) where k == 1; w[k] ~ {second}(0, 1) where k == 2");
        assert_blames(&format!("{prior}; {mean}"), "w", second);
    }

    let precision = "observe y[k] ~ Normal(0, precision = t[k])";
    let truncated = "t[k] ~ Gamma(1, rate = 1) within (1, 2)";
    assert_blames(&format!("{truncated}; {precision}"), "t", truncated);
    let first = "t[k] ~ Gamma(1, rate = 1) where first(k)";
    assert_blames(&format!("{first}; t[k] ~ InvGamma(1, 1) where not first(k); {precision}"), "t", "InvGamma");
    let chain = "t[k] ~ Gamma(1, rate = t[k - 1]) where not first(k)";
    assert_blames(&format!("{first}; {chain}; {precision}"), "t", "t[k - 1]");
}

#[test]
fn a_gamma_node_must_be_a_factor_of_a_precision() {
    for (child, blamed) in [
        ("Normal(0, sd = t[1])", "t[1]"),
        ("Normal(0, var = 2 * t[1])", "2 * t[1]"),
        ("Normal(0, sd = sqrt(t[1]))", "sqrt(t[1])"),
        ("Normal(0, sd = 1 / t[1])", "1 / t[1]"),
        ("Normal(0, precision = t[1] ^ 2)", "t[1] ^ 2"),
        ("Normal(0, precision = t[1] * t[1])", "t[1] * t[1]"),
        ("Normal(0, precision = t[1] ^ x[n])", "t[1] ^ x[n]"),
        ("Normal(0, precision = 2 * exp(t[1]))", "exp(t[1])"),
        ("Normal(0, precision = t[1] + 1)", "t[1] + 1"),
        ("Normal(0, var = 1 / t[1] + x[n])", "1 / t[1] + x[n]"),
        ("Normal(0, precision = t[1] + t[2])", "t[1] + t[2]"),
        ("Normal(0, precision = t[1] * t[2])", "t[1] * t[2]"),
        ("Normal(0, precision = sum[k](t[k]))", "sum[k](t[k])"),
        ("Normal(0, precision = if t[1] > 1 then t[1] else 1)", "if t[1] > 1 then t[1] else 1"),
        ("Normal(0, precision = if first(n) then t[1] else 1 / t[1])", "if first(n) then t[1] else 1 / t[1]"),
        ("Normal(t[1], sd = 1)", "t[1]"),
        ("Normal(t[1], precision = 2 * t[1])", "2 * t[1]"),
        ("Gamma(t[1], rate = 1)", "t[1]"),
        ("Gamma(1, scale = t[1])", "t[1]"),
        ("StudentT(3, 0, 1 / sqrt(t[1]))", "1 / sqrt(t[1])"),
        ("Normal(0, precision = t[1]) within (0, 1)", "observe y[n] ~ Normal(0, precision = t[1]) within (0, 1)"),
    ] {
        assert_blames(&format!("t[k] ~ Gamma(1, rate = 1); observe y[n] ~ {child}"), "t", blamed);
    }
}

#[test]
fn an_inverse_gamma_node_must_be_a_factor_of_a_variance() {
    for (noise, blamed) in [("sd = v", "v"), ("precision = v", "v"), ("var = v + 1", "v + 1")] {
        assert_blames(&format!("v ~ InvGamma(1, 1); observe y[n] ~ Normal(0, {noise})"), "v", blamed);
    }
}

#[test]
fn a_scalar_must_scale_the_whole_of_a_matrix() {
    for matrix in ["t[1] * K + diag([1, 1])", "[[t[1], 0.1], [0.1, 1]]", "K * t[k]"] {
        let model = format!("t[k] ~ Gamma(1, rate = 1); observe y[n, k] ~ MvNormal(0, precision = {matrix})");
        assert_blames(&model, "t", matrix);
    }
}

#[test]
fn a_wishart_node_must_be_a_whole_precision() {
    for (child, blamed) in [
        ("Normal(0, precision = P[k, k])", "P[k, k]"),
        ("Normal(P[1, 2], sd = 1)", "P[1, 2]"),
        ("MvNormal(0, precision = P[1, 1])", "P[1, 1]"),
        ("MvNormal(0, cov = P)", "P"),
        ("MvNormal(0, cov = 1 / P)", "1 / P"),
        ("MvNormal(0, precision = inverse(P))", "inverse(P)"),
        ("MvNormal(0, precision = P + K)", "P + K"),
        ("MvNormal(0, precision = P * K)", "P * K"),
        ("MvNormal(0, precision = P * P)", "P * P"),
        ("MvNormal(0, precision = P[1, 1] * K)", "P[1, 1] * K"),
        ("MvNormal(0, precision = P[1, 1] * P)", "P[1, 1] * P"),
        ("MvNormal(0, precision = sqrt(P * P))", "sqrt(P * P)"),
        ("MvNormal(P[1], precision = 2 * P)", "2 * P"),
    ] {
        assert_blames(&format!("P[k, l] ~ Wishart(3, 1); observe y[n, k] ~ {child}"), "P", blamed);
    }
}

#[test]
fn a_scale_on_only_some_precisions_is_sampled() {
    for (prior, noise) in
        [("1", "t"), ("t", "1"), ("t", "if first(n) then t else 1"), ("if first(k) then t else 1", "t")]
    {
        let model = format!(
            "t ~ Gamma(1, rate = 1); w[k] ~ Normal(0, precision = {prior});
            observe y[n] ~ Normal(dot(w, X[n]), precision = {noise})"
        );
        assert_eq!(steps(&model), "gibbs Gamma(t); collapsed density(t); gibbs Normal(w)", "{prior}, {noise}");
    }
}

#[test]
fn several_scales_are_sampled() {
    let elements = "t[k] ~ Gamma(1, rate = 1); w ~ Normal(0, precision = t[1]);
        observe y[n] ~ Normal(w, precision = t[2])";
    assert_eq!(steps(elements), "gibbs Gamma(t); collapsed density(t); gibbs Normal(w)");
    let product = "s ~ Gamma(1, rate = 1); t ~ Gamma(1, rate = 1); observe y[n] ~ Normal(0, precision = s * t)";
    assert_eq!(steps(product), "gibbs Gamma(s); gibbs Gamma(t)");
}

#[test]
fn a_product_of_gaussian_nodes_is_sampled() {
    let model = "a ~ Normal(0, sd = 1); b ~ Normal(0, sd = 1); observe y[n] ~ Normal(a + a * b * x[n], sd = 1)";
    assert_eq!(steps(model), "gibbs Normal(a); gibbs Normal(b); nuts density(a, b)");
}

#[test]
fn a_wishart_integrates_out_only_if_the_mean_treats_all_elements_alike() {
    let with = |mean: &str| {
        steps(&format!(
            "P[k, l] ~ Wishart(3, 1); mu[k] ~ MvNormal(0, precision = P);
            observe y[n, k] ~ MvNormal({mean}, precision = P)"
        ))
    };
    assert_eq!(with("x[n] * mu[k] + X[n, k]"), "closed-form Normal-Wishart(mu, P)");
    for mean in ["X[n, k] * mu[k]", "mu[1]", "mu[3 - k]", "dot(K[k], mu)", "if first(k) then mu[k] else 0"] {
        assert_eq!(with(mean), "gibbs Normal(mu); gibbs Wishart(P)", "{mean}");
    }
}

#[test]
fn a_wishart_does_not_integrate_out_of_part_of_a_vector() {
    for prior in ["MvNormal(0, precision = P)", "Flat()"] {
        let model = format!(
            "P[k, l] ~ Wishart(3, 1); mu[k] ~ {prior}; given mu[1] = 0; observe y[n, k] ~ MvNormal(mu, precision = P)"
        );
        assert_eq!(steps(&model), "gibbs Normal(mu); gibbs Wishart(P)", "{prior}");
    }
}

#[test]
fn a_score_is_never_ignored() {
    let case = Case::new("w ~ Normal(0, sd = 1); observe y[n] ~ Normal(w, sd = 1); score -abs(w)");
    let span = case.plan(Goal::Posterior).refusals[0].1.span;
    assert!(case.text[span.start..span.end].contains("abs(w)"));
}

#[test]
fn a_refusal_says_what_the_term_does() {
    let refusal = |statements: &str| {
        let (_, refusal) = Case::new(statements).plan(Goal::Posterior).refusals.remove(0);
        [refusal.reason, refusal.label]
    };
    assert_eq!(
        refusal("s ~ Gamma(1, rate = 1); observe y[n] ~ Normal(0, sd = s)"),
        ["it is in the sd of `y`", "this makes the precision a multiple of `s^-2`, not of `s`"]
    );
    assert_eq!(
        refusal("v ~ InvGamma(1, 1); observe y[n] ~ Uniform(0, v)"),
        ["it is in the upper bound of `y`", "no rule pairs an InvGamma with the upper bound of a Uniform"]
    );
}

#[test]
fn a_refusal_names_the_prior_that_the_children_are_conjugate_to() {
    for (prior, child, advice) in [
        ("Laplace(0, 1)", "Normal(a * x[n], sd = 1)", Some("a Normal prior")),
        ("LogNormal(0, sd = 1)", "Poisson(a * x[n])", Some("a Gamma prior")),
        ("HalfNormal(1)", "Normal(0, var = a)", Some("an InvGamma prior")),
        ("HalfNormal(1)", "Normal(0, sd = a)", Some("on the precision")),
        ("Normal(0, sd = 1)", "Bernoulli(logit = a)", Some("a Beta prior")),
        ("Normal(0, sd = 1)", "Bernoulli(logit = a * x[n])", None),
        ("HalfNormal(1)", "Weibull(a, 1)", None),
    ] {
        let plan = Case::new(&format!("a ~ {prior}; observe y[n] ~ {child}")).plan(Goal::Posterior);
        let help = plan.refusals[0].1.help;
        assert!(advice.map_or(help.is_none(), |advice| help.unwrap().contains(advice)), "{child}: {help:?}");
    }
}
