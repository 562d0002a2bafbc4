//! The joint-distribution test passes each kind of step, and fails a wrong one.

use super::{model, unobserved};
use crate::compile::{Goal, Method, Plan, Update, plan};
use crate::infer::{Instance, Trial, verify};
use crate::model::Term;

const REGRESSION: &str = "plate n = 12; a ~ Normal(0, sd = 1); b ~ Normal(0, sd = 1); tau ~ Gamma(3, rate = 3)
    observe y[n] ~ Normal(a + b * n / 12, precision = tau)";
const GROUPS: &str = "plate j = 5; mu ~ Normal(0, sd = 0.5); s ~ HalfNormal(1); theta[j] ~ Normal(mu, sd = s)";

/// The plan must have a step of this method.
fn passes(statements: &str, method: Method, tamper: fn(&mut Plan)) -> bool {
    let model = model(statements);
    let planner = |instance: &Instance| {
        let mut plan = plan(&model, instance.facts(), Goal::Sample)?;
        tamper(&mut plan);
        Ok(plan)
    };
    let trial = Trial { replicates: 200, warmup: 80, seed: 1 };
    let (plan, found) = verify(&unobserved(&model), &planner, &trial, &|_| {}).unwrap();
    assert!(plan.steps.iter().any(|step| step.method == method), "{statements}");
    found.passed()
}

#[test]
fn each_kind_of_step_keeps_the_posterior() {
    for (statements, method) in [
        (REGRESSION.to_owned(), Method::Gibbs),
        (format!("{GROUPS}; observe y[j] ~ Normal(theta[j], sd = 1)"), Method::Collapsed),
        (format!("{GROUPS}; observe y[j] ~ Binomial(6, logit = theta[j])"), Method::Nuts),
        ("plate j = 4; r[j] ~ LogNormal(1, sd = 0.5); observe y[j] ~ Poisson(r[j])".to_owned(), Method::Slice),
        (
            "plate j = 5; a ~ LogNormal(1, sd = 0.5); b ~ LogNormal(1, sd = 0.5); p[j] ~ Beta(a, b); observe y[j] ~ Binomial(9, p[j])".to_owned(),
            Method::Collapsed,
        ),
        ("plate j = 3; plate k = 2; c[j, k] ~ Poisson(3); observe y[j] ~ Normal(sum[k](k * c[j, k]), sd = 2)".to_owned(), Method::Slice),
        ("c ~ Poisson(6); observe y ~ Binomial(c, 0.5)".to_owned(), Method::Slice),
    ] {
        assert!(passes(&statements, method, |_| {}), "{statements}");
    }
}

#[test]
fn the_elements_of_a_vector_of_scales_are_collapsed_apart() {
    for prior in ["Gamma(3, rate = 3)", "LogNormal(0, sd = 0.5)"] {
        let statements = format!(
            "plate i = 3; plate j = 20; plate part = 4; t[part] ~ {prior}; m ~ Normal(0, precision = t[2])
            a[i] ~ Normal(m, precision = t[1]); observe y[i, j] ~ Normal(a[i], precision = t[3])
            observe c[j] ~ Poisson(t[4])"
        );
        assert!(passes(&statements, Method::Collapsed, |_| {}));
        // The step lacks the children of the other elements, so it must leave them alone.
        assert!(!passes(&statements, Method::Collapsed, |plan| {
            for step in &mut plan.steps {
                if let Update::General(general) = &mut step.update {
                    general.elements.clear();
                }
            }
            plan.steps.sort_by_key(|step| !matches!(step.update, Update::General(_)) || step.method != Method::Slice);
        }));
    }
}

#[test]
fn a_prior_with_a_mean_and_a_scale_for_each_dimension_is_summed_in_strata() {
    let statements = "plate i = 40; plate j = 3; plate k = 2; m[k] ~ Normal(k, sd = 1); s[k] ~ LogNormal(k - 2, sd = 0.5)
        U[i, k] ~ Normal(m[k], sd = s[k]); V[j, k] ~ Normal(1, sd = 0.5); observe y[i, j] ~ Normal(dot(U[i], V[j]), sd = 1)";
    assert!(passes(statements, Method::Slice, |_| {}));
}

#[test]
fn a_shape_that_gains_one_for_each_child_in_place_of_a_half_fails() {
    assert!(!passes(REGRESSION, Method::Gibbs, |plan| {
        for step in &mut plan.steps {
            if let Update::Conjugate(conjugate) = &mut step.update {
                conjugate.priors[0].1[0] = conjugate.priors[0].1[0].clone() + Term::number(6.0);
            }
        }
    }));
}

#[test]
fn a_step_that_forgets_a_prior_fails() {
    let statements = format!("{GROUPS}; observe y[j] ~ Normal(theta[j], sd = 1)");
    assert!(!passes(&statements, Method::Collapsed, |plan| {
        for step in &mut plan.steps {
            if let Update::Gaussian(block) = &mut step.update {
                block.factors.remove(0);
            }
        }
    }));
}
