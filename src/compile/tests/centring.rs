//! Which factorisations are centred, and that each then has the steps of its centred spelling.

use super::{Case, steps};
use crate::compile::{Goal, centred};

const OTHER: &str = "V[movie, k] ~ Normal(0, sd = 1)";
const RAW: &str = "U[user, k] ~ Normal(0, sd = 1)";
const MEAN: &str = "mu[k] ~ Normal(0, sd = 1)";
const SCALE: &str = "s[k] ~ Gamma(2, rate = 2)";
const MATRIX: &str = "P[k, l] ~ Wishart(3, scale = 1)";

fn rating(row: &str) -> String {
    format!("{OTHER}; observe R[user, movie] ~ Normal(sum[k]({row} * V[movie, k]), sd = 1)")
}

/// The nodes that are centred, and the steps.
fn centre(statements: &str, goal: Goal) -> (String, String) {
    let case = Case::new(statements);
    let plan = centred(&case.model, case.plan(goal), 0.0, &|_, _, _| true);
    let changes = plan.centring.iter().flat_map(|centring| &centring.changes);
    (changes.map(|change| case.model[change.node].name.as_str()).collect(), case.outline(&plan))
}

#[test]
fn a_non_centred_factor_has_the_steps_of_a_centred_one() {
    let (matrix, features) = (format!("{MEAN}; {MATRIX}"), "data F[user, group]; B[group, k] ~ Normal(0, sd = 1)");
    for (parents, raw, row, usual) in [
        (MEAN, RAW, "(mu[k] + U[user, k])", "Normal(mu[k], sd = 1)"),
        (MEAN, RAW, "(2 * (U[user, k] - mu[k]))", "Normal(-2 * mu[k], sd = 2)"),
        (SCALE, RAW, "(U[user, k] / sqrt(s[k]))", "Normal(0, precision = s[k])"),
        (&matrix, "U[user, k] ~ MvNormal(0, precision = P)", "(U[user, k] + mu[k])", "MvNormal(mu, precision = P)"),
        (&matrix, RAW, "(mu[k] + dot(cholesky(inverse(P))[k], U[user]))", "MvNormal(mu, precision = P)"),
        (
            features,
            RAW,
            "(sum[group](F[user, group] * B[group, k]) + U[user, k])",
            "Normal(dot(F[user], B[:, k]), sd = 1)",
        ),
    ] {
        let expected = steps(&format!("{parents}; U[user, k] ~ {usual}; {}", rating("U[user, k]")));
        let direct = rating(row);
        let named = format!("let W[user, k] = {row}; {}", rating("W[user, k]"));
        let long = format!(
            "data i[n]: user; data j[n]: movie; {OTHER}; observe R[n] ~ Normal(sum[k]({} * V[j[n], k]), sd = 1)",
            row.replace("[user", "[i[n]")
        );
        for rest in [direct, named, long] {
            let found = centre(&format!("{parents}; {raw}; {rest}"), Goal::Posterior);
            assert_eq!(found, ("U".to_owned(), expected.clone()), "{rest}");
        }
    }
}

#[test]
fn a_bias_takes_its_scale_and_leaves_the_intercept() {
    let model = |prior: &str, bias: &str| {
        format!(
            "c ~ Normal(0, sd = 1); s ~ HalfNormal(1); a[user] ~ Normal(0, sd = {prior}); {RAW}; {OTHER}
            observe R[user, movie] ~ Normal(c + {bias} + dot(U[user], V[movie]), sd = 1)"
        )
    };
    assert_eq!(centre(&model("1", "s * a[user]"), Goal::Sample), ("a".to_owned(), steps(&model("s", "a[user]"))));
    assert_eq!(centre(&model("s", "a[user]"), Goal::Sample).0, "");
}

#[test]
fn what_is_no_change_of_variables_is_left_as_declared() {
    let shifted = rating("(mu[k] + U[user, k])");
    for statements in [
        // A scale that may be zero, or take either sign.
        format!("s[k] ~ Cauchy(0, 1); {RAW}; {}", rating("(s[k] * U[user, k])")),
        format!("s ~ HalfNormal(1); data z[user]; {RAW}; {}", rating("(z[user] * s * U[user, k])")),
        // An offset that differs among the uses of one element.
        format!("mu[movie, k] ~ Normal(0, sd = 1); {RAW}; {}", rating("(exp(mu[movie, k]) + U[user, k])")),
        format!("{MEAN}; {RAW}; {shifted}; observe Q[user, k] ~ Normal(U[user, k], sd = 1)"),
        // A mixer of draws that are not standard, and one that is no Cholesky factor.
        format!("{MATRIX}; U[user, k] ~ Normal(1, sd = 1); {}", rating("dot(cholesky(P)[k], U[user])")),
        format!("{MATRIX}; {RAW}; {}", rating("dot(P[k], U[user])")),
        // Evidence on the declared node, and a prior that reads it.
        format!("{MEAN}; {RAW}; given U[1, 1] = 0; {shifted}"),
        format!("mu[k] ~ Normal(U[1, k], sd = 1); {RAW}; {shifted}"),
        // No product of unknowns.
        format!(
            "{MEAN}; {RAW}; data D[movie, k]; observe R[user, movie] ~ Normal(dot(mu + U[user], D[movie]), sd = 1)"
        ),
    ] {
        assert_eq!(centre(&statements, Goal::Posterior).0, "", "{statements}");
    }
    // A mode is one of the density as it is declared.
    assert_eq!(centre(&format!("{MEAN}; {RAW}; {shifted}"), Goal::Map).0, "");
}
