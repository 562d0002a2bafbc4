//! Which steps a model gets, which nodes share a block, and along which axes a block falls apart.

use super::{Case, steps, steps_for};
use crate::compile::{Facts, Goal, plan};

const WEIGHTS: &str = "w[k] ~ Normal(0, sd = 1)";
const FACTORS: &str = "U[user, k] ~ Normal(0, sd = 1); V[movie, k] ~ Normal(0, sd = 1)";
const RATINGS: &str = "observe R[user, movie] ~ Normal(dot(U[user], V[movie]), sd = 1)";
const UNKNOWN_NOISE: &str =
    "w[k] ~ Normal(0, sd = 1); tau ~ Gamma(1, rate = 1); observe y[n] ~ Normal(dot(w, X[n]), precision = tau)";

#[test]
fn a_linear_gaussian_graph_is_one_closed_form() {
    let regression = format!("a ~ Flat(); {WEIGHTS}; observe y[n] ~ Normal(a + dot(w, X[n]), sd = 1)");
    assert_eq!(steps(&regression), "closed-form Normal(a, w)");
    let hierarchy = "a ~ Normal(0, sd = 1); mu[group] ~ Normal(a, sd = 1); observe y[n] ~ Normal(mu[g[n]], sd = 1)";
    assert_eq!(steps(hierarchy), "closed-form Normal(a, mu)");
    let walk = "s[n] ~ Normal(0, sd = 1) where first(n); s[n] ~ Normal(s[n - 1], sd = 1) where not first(n);
        observe y[n] ~ Normal(s[n], sd = 1)";
    assert_eq!(steps(walk), "closed-form Normal(s)");
    let process = "f[n] ~ MvNormal(0, cov = exp(-(x[n] - x[m]) ^ 2)); observe y[n] ~ LogNormal(f[n], sd = 1)";
    assert_eq!(steps(process), "closed-form Normal(f)");
}

#[test]
fn a_scale_on_every_precision_joins_the_closed_form() {
    let gamma = "tau ~ Gamma(1, rate = 1); a ~ Flat(); w[k] ~ Normal(0, precision = 2 * tau);
        observe y[n] ~ Normal(a + dot(w, X[n]), precision = tau)";
    assert_eq!(steps(gamma), "closed-form Normal-Gamma(a, w, tau)");
    let inverse = "v ~ InvGamma(1, 1); w[k] ~ MvNormal(0, cov = v * K); observe y[n] ~ Normal(dot(w, X[n]), var = v)";
    assert_eq!(steps(inverse), "closed-form Normal-InvGamma(w, v)");
    let wishart = "P[k, l] ~ Wishart(3, 1); mu[group, k] ~ MvNormal(0, precision = 2 * P);
        observe y[n, k] ~ MvNormal(mu[g[n]], precision = P)";
    assert_eq!(steps(wishart), "closed-form Normal-Wishart(mu, P) by group");
}

#[test]
fn a_lone_scale_is_in_closed_form() {
    let with = |prior: &str, child: &str| steps(&format!("{prior}; observe {child}"));
    let (gamma, normal) = ("t[group] ~ Gamma(1, scale = 2)", "y[n] ~ Normal(0, precision = t[g[n]])");
    assert_eq!(with(gamma, normal), "closed-form Gamma(t)");
    assert_eq!(with("t ~ Exponential(rate = 1)", "y[n] ~ Gamma(2, rate = t * x[n])"), "closed-form Gamma(t)");
    assert_eq!(with("S[k, l] ~ InvWishart(3, 1)", "y[n, k] ~ MvNormal(0, cov = S)"), "closed-form InvWishart(S)");
}

#[test]
fn the_factors_of_a_matrix_are_drawn_a_row_at_a_time_and_may_rotate() {
    let case = Case::new(&format!("{FACTORS}; {RATINGS}"));
    let plan = case.plan(Goal::Posterior);
    assert_eq!(case.outline(&plan), "gibbs Normal(U) by user; gibbs Normal(V) by movie");
    assert!(!plan.is_exact());
    assert_eq!(plan.rotations.len(), 1);
    assert_eq!(plan.rotations[0].factors, [case.node("U"), case.node("V")]);
}

#[test]
fn a_factor_that_is_also_seen_alone_cannot_rotate() {
    let case = Case::new(&format!("{FACTORS}; {RATINGS}; observe F[movie, k] ~ Normal(V[movie, k], sd = 1)"));
    assert!(case.plan(Goal::Posterior).rotations.is_empty());
}

#[test]
fn a_bias_joins_the_rows_that_share_its_plate() {
    let model = format!(
        "mu ~ Normal(0, sd = 1); a[user] ~ Normal(0, sd = 1); b[movie] ~ Normal(0, sd = 1); {FACTORS};
        observe R[user, movie] ~ Normal(mu + a[user] + b[movie] + dot(U[user], V[movie]), sd = 1)"
    );
    assert_eq!(
        steps(&model),
        "gibbs Normal(mu); gibbs Normal(a, U) by user; gibbs Normal(b, V) by movie; gibbs shift(mu, a); gibbs shift(mu, b)"
    );
}

#[test]
fn a_shared_mean_stays_out_of_a_batch_and_rotates_with_it() {
    let case = Case::new(&format!(
        "P[k, l] ~ Wishart(2, 1); mu[k] ~ MvNormal(0, precision = P); U[user, k] ~ MvNormal(mu, precision = P);
        V[movie, k] ~ Normal(0, sd = 1); {RATINGS}"
    ));
    let plan = case.plan(Goal::Posterior);
    let expected = "gibbs Normal(mu); gibbs Normal(U) by user; gibbs Normal(V) by movie; gibbs Wishart(P)";
    assert_eq!(case.outline(&plan), expected);
    assert_eq!(plan.rotations[0].nodes, ["P", "mu", "U", "V"].map(|name| case.node(name)));
}

#[test]
fn crossed_effects_share_a_block_only_while_that_is_cheap() {
    let case = Case::new(
        "a[user] ~ Normal(0, sd = 1); b[movie] ~ Normal(0, sd = 1); tau ~ Gamma(1, rate = 1);
        observe R[user, movie] ~ Normal(a[user] + b[movie], precision = tau)",
    );
    let at_size = |size| {
        let facts = Facts { sizes: Some(vec![size; case.model.plates.len()]), ..Facts::assumed(&case.model) };
        case.outline(&plan(&case.model, facts, Goal::Posterior).unwrap())
    };
    assert_eq!(at_size(20), "gibbs Normal(a, b); gibbs Gamma(tau)");
    assert_eq!(at_size(5000), "gibbs Normal(a) by user; gibbs Normal(b) by movie; gibbs Gamma(tau); gibbs shift(a, b)");
}

#[test]
fn an_axis_is_independent_only_if_each_draw_reads_one_position_of_it() {
    let of_mean = |mean: &str| {
        steps(&format!("mu[group, k] ~ Normal(0, sd = 1); observe y[n] ~ Normal({mean}, sd = 1)"))
            .replace("closed-form Normal(mu)", "")
    };
    assert_eq!(of_mean("mu[g[n], 1]"), " by group by k");
    assert_eq!(of_mean("dot(mu[g[n]], X[n])"), " by group");
    assert_eq!(of_mean("mu[g[n], 1] + x[n] * mu[g[n], 2]"), " by group");
    assert_eq!(of_mean("mu[g[n], 1] - mu[h[n], 1]"), " by k");
    assert_eq!(of_mean("mu[g[n], 1] - mean[group](mu[group, 1])"), " by k");
    assert_eq!(of_mean("mu[g[n], 1] + mu[h[n], 2]"), "");
}

#[test]
fn correlation_a_transpose_and_a_second_gather_couple_an_axis() {
    let prior = "w[k] ~ MvNormal(0, cov = K); observe y[k] ~ Normal(w[k], sd = 1)";
    assert_eq!(steps(prior), "closed-form Normal(w)");
    assert_eq!(steps(&format!("{WEIGHTS}; observe y[k] ~ MvNormal(w, cov = K)")), "closed-form Normal(w)");
    assert_eq!(steps(&format!("{WEIGHTS}; observe y[k] ~ MvNormal(w, cov = 2)")), "closed-form Normal(w) by k");
    let transpose = "W[k, l] ~ Normal(0, sd = 1); observe y[k, l] ~ Normal(W[k, l] + W[l, k], sd = 1)";
    assert_eq!(steps(transpose), "closed-form Normal(W)");
    let pair = |second: &str| {
        let priors = "a[group] ~ Normal(0, sd = 1); b[group] ~ Normal(0, sd = 1)";
        steps(&format!("{priors}; observe y[n] ~ Normal(a[g[n]] + b[{second}], sd = 1)"))
    };
    assert_eq!(pair("g[n]"), "closed-form Normal(a, b) by group");
    assert_eq!(pair("h[n]"), "closed-form Normal(a, b)");
}

#[test]
fn independent_parts_get_methods_of_their_own() {
    let case = Case::new(&format!("{UNKNOWN_NOISE}; a ~ Normal(0, sd = 1); observe z[n] ~ Normal(a, sd = 1)"));
    let plan = case.plan(Goal::Posterior);
    assert_eq!(case.outline(&plan), "closed-form Normal(a); gibbs Gamma(tau); collapsed density(tau); gibbs Normal(w)");
}

#[test]
fn barren_nodes_spoil_no_conjugacy() {
    let model = "a ~ Normal(0, sd = 1); observe y[n] ~ Normal(a, sd = 1);
        next ~ Normal(2 * a, sd = 1); square ~ Normal(next * next, sd = 1); after ~ Normal(square, sd = 1)";
    let expected = "closed-form Normal(a); closed-form barren(next); forward barren(square); forward barren(after)";
    assert_eq!(steps(model), expected);
}

#[test]
fn evidence_makes_a_node_known() {
    assert_eq!(steps(&format!("{UNKNOWN_NOISE}; given tau = 2")), "closed-form Normal(w)");
    assert_eq!(steps(&format!("{UNKNOWN_NOISE}; given w = [1, 2]")), "closed-form Gamma(tau)");
    assert_eq!(
        steps(&format!("{UNKNOWN_NOISE}; given w[1] = 2")),
        "gibbs Gamma(tau); collapsed density(tau); gibbs Normal(w)"
    );
}

#[test]
fn the_goal_chooses_the_method() {
    let known_noise = format!("{WEIGHTS}; observe y[n] ~ Normal(dot(w, X[n]), sd = 1)");
    assert_eq!(steps_for(Goal::Sample, &known_noise), "gibbs Normal(w)");
    assert_eq!(steps_for(Goal::Map, &known_noise), "closed-form Normal(w)");
    assert_eq!(steps_for(Goal::Map, UNKNOWN_NOISE), "conditional-mode Normal(w); conditional-mode Gamma(tau)");
}

#[test]
fn maximum_likelihood_drops_only_the_priors_with_no_random_parent() {
    let case =
        Case::new("a ~ Normal(0, sd = 1); mu[group] ~ Normal(a, sd = 1); observe y[n] ~ Normal(mu[g[n]], sd = 1)");
    assert_eq!(case.plan(Goal::Mle).facts.active, [false, true, true]);
    assert_eq!(case.plan(Goal::Map).facts.active, [true, true, true]);
}

#[test]
fn what_is_not_conjugate_gets_the_cheapest_step_that_mixes() {
    for (model, expected) in [
        ("r[n] ~ LogNormal(0, sd = 1); observe y[n] ~ Poisson(r[n])", "slice density(r)"),
        ("w[k] ~ Normal(0, sd = 1); observe y[n] ~ Bernoulli(logit = dot(w, X[n]))", "nuts density(w)"),
        (
            "a ~ HalfNormal(1); b ~ Gamma(1, rate = 1); observe y[n] ~ Gamma(a, rate = b)",
            "gibbs Gamma(b); nuts density(a, b)",
        ),
        (
            "a ~ HalfNormal(1); p[n] ~ Beta(a, 2); observe y[n] ~ Binomial(5, p[n])",
            "collapsed density(a); gibbs Beta(p)",
        ),
    ] {
        assert_eq!(steps(model), expected);
    }
}

#[test]
fn a_prior_mean_settles_the_sign_of_a_product() {
    for (mean, rotations) in [(0, 1), (2, 0)] {
        let case = Case::new(&format!(
            "a ~ Normal(0, sd = 1); b ~ Normal({mean}, sd = 1); observe y[n] ~ Normal(a * b, sd = 1)"
        ));
        assert_eq!(case.plan(Goal::Posterior).rotations.len(), rotations);
    }
}
