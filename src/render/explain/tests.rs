//! Small models beside their explanations.

use insta::assert_snapshot;

use super::{Notation, brief, explain, formulas, joint};
use crate::compile::{Facts, Goal, Plan, plan};
use crate::model::{Model, Overrides, check};

const REGRESSION: &str = "
    const alpha = 1
    const beta = 25
    plate n
    plate k
    data phi[n, k]
    w[k] ~ Normal(0, precision = alpha)
    observe z[n] ~ Normal(sum[k](w[k] * phi[n, k]), precision = beta)";

const PMF: &str = "
    const alpha = 1
    const beta = 2
    plate user
    plate movie
    plate k = 5
    U[user, k] ~ Normal(0, precision = alpha)
    V[movie, k] ~ Normal(0, precision = alpha)
    observe R[user, movie] ~ Normal(dot(U[user], V[movie]), precision = beta)";

fn planned(text: &str, goal: Goal) -> (Model, Plan) {
    let model = check(text, &Overrides::default()).unwrap();
    let plan = plan(&model, Facts::assumed(&model), goal).unwrap();
    (model, plan)
}

fn page(text: &str, goal: Goal, notation: Notation, steps: bool) -> String {
    let (model, plan) = planned(text, goal);
    explain(&model, &plan, notation, steps)
}

fn posterior(text: &str) -> String {
    page(text, Goal::Posterior, Notation::Text, false)
}

fn first_step(text: &str) -> Vec<String> {
    let (model, plan) = planned(text, Goal::Posterior);
    formulas(&model, &plan, Notation::Text).remove(0)
}

#[test]
fn regression_with_its_working() {
    assert_snapshot!(page(REGRESSION, Goal::Posterior, Notation::Text, true));
}

#[test]
fn regression_in_latex() {
    assert_snapshot!(page(REGRESSION, Goal::Posterior, Notation::Latex, false));
}

#[test]
fn matrix_factorisation() {
    assert_snapshot!(posterior(PMF));
}

#[test]
fn matrix_factorisation_with_a_hyperprior() {
    assert_snapshot!(posterior(
        "const kappa = 2
        plate i
        plate j
        plate k = 5
        plate l = k
        P[k, l] ~ Wishart(5, 1)
        m[k] ~ MvNormal(0, precision = kappa * P)
        U[i, k] ~ MvNormal(m, precision = P)
        V[j, k] ~ Normal(0, sd = 1)
        observe R[i, j] ~ Normal(3 + dot(U[i], V[j]), precision = 2)"
    ));
}

#[test]
fn normal_gamma_by_group() {
    assert_snapshot!(posterior(
        "const kappa = 0.1
        plate n
        plate g
        data group[n]: g
        tau ~ Gamma(2, rate = 1)
        mu[g] ~ Normal(0, precision = kappa * tau)
        observe y[n] ~ Normal(mu[group[n]], precision = tau)"
    ));
}

#[test]
fn normal_wishart_with_its_working() {
    let model = "
        plate n
        plate d
        plate e = d
        data W[d, e]
        Lambda[d, e] ~ Wishart(5, W)
        mu[d] ~ MvNormal(0, precision = 2 * Lambda)
        observe x[n, d] ~ MvNormal(mu, precision = Lambda)";
    assert_snapshot!(page(model, Goal::Posterior, Notation::Text, true));
}

#[test]
fn state_space() {
    assert_snapshot!(posterior(
        "const q = 2
        const r = 3
        plate t
        x[t] ~ Normal(10, sd = 5) where first(t)
        x[t] ~ Normal(x[t - 1], precision = q) where not first(t)
        observe y[t] ~ Normal(x[t], precision = r)"
    ));
}

#[test]
fn maximum_likelihood_with_its_working() {
    let model = "
        plate n
        data x[n]
        b ~ Normal(0, sd = 1)
        v ~ InvGamma(1, 1)
        let line[n] = b * x[n]
        observe y[n] ~ Normal(line[n], var = v)";
    assert_snapshot!(page(model, Goal::Mle, Notation::Text, true));
}

#[test]
fn the_brief_has_a_line_for_each_step() {
    let (model, plan) = planned(PMF, Goal::Posterior);
    let expected = [
        "U[user] | V, R ~ Normal(ψ, Λ⁻¹)    Gibbs, independent across user",
        "V[movie] | U, R ~ Normal(ψ, Λ⁻¹)   Gibbs, independent across movie",
    ];
    assert_eq!(brief(&model, &plan), expected);
}

#[test]
fn invented_symbols_avoid_the_names_in_the_model() {
    let model = "plate k\n psi[k] ~ Normal(0, sd = 1)\n observe Σ ~ Normal(sum[k](psi[k]), sd = 1)";
    assert_eq!(first_step(model)[0], "psi | Σ ~ Normal(μ, V)");
}

#[test]
fn a_written_vector_and_matrix_are_read_by_element() {
    let lines = first_step(
        "plate k = 2
        a ~ Normal(0, sd = 1)
        b ~ Normal(0, sd = 1)
        observe y[k] ~ MvNormal([a, b], cov = [[2, 1], [1, 2]])",
    );
    for line in ["X[k] = ([k = 1], [k = 2])", "new y[k] ~ Normal(X[k]ᵀ ψ, var = K[k, k] + X[k]ᵀ Σ X[k])"] {
        assert!(lines.iter().any(|found| found == line), "{line} is not among {lines:#?}");
    }
}

#[test]
fn latex_escapes_names_and_labels() {
    let text = r#"
        plate firm = {"R&D_1 {50%} #$^~", other}
        unit_cost_σ[firm] ~ Normal(0, sd = 1)
        observe total_ ~ Normal(unit_cost_σ["R&D_1 {50%} #$^~"], sd = 1)"#;
    let latex = joint(&planned(text, Goal::Posterior).0, Notation::Latex);
    let label = r"\text{``R\&D\_1 \{50\%\} \#\$\textasciicircum{}\textasciitilde{}''}";
    for escaped in [r"\mathit{total\_}", r"\textit{unit\_cost\_$\sigma$}", label] {
        assert!(latex.contains(escaped), "{escaped} is not in {latex}");
    }
    assert!(latex.is_ascii(), "{latex}");
}

#[test]
fn a_coefficient_that_doubles_with_each_let_is_elided() {
    let lets: String = (1..=40).map(|i| format!("let a{i}[n] = a{0}[n] * x[n] + a{0}[n]\n", i - 1)).collect();
    let text = format!(
        "plate n\n data x[n]\n w ~ Normal(0, sd = 1)\n let a0[n] = w\n {lets} observe y[n] ~ Normal(a40[n], sd = 1)"
    );
    assert_eq!(first_step(&text)[1], "λ = 1 + ∑[n] …[n]");
}
