//! What a student writes at first, and the habits of BUGS, Stan, Python and R.

use super::Project;

const MISTAKES: &[&str] = &[
    "a ~ Normal(0, sd = 1)\nb <- 2 * a",
    "a ~ dnorm(0, 0.01)",
    "tau ~ dgamma(0.001, 0.001)",
    "plate n\ndata x[n]\nfor (i in 1:N) {\n  y[i] ~ Normal(0, sd = 1)\n}",
    "model {\n  a ~ Normal(0, sd = 1)\n}",
    "s ~ Normal(0, sd = 1) T(0,)",
    "plate n\ndata x[n]\na ~ Normal(0, sd = 1)\nlogit(p[n]) <- a * x[n]",
    "mu.alpha ~ Normal(0, sd = 1)",
    "plate k = 2\nw[k] ~ Normal(0, sd = 1)\nlet s = inprod(w, w)",
    "plate k = 2\nw[k] ~ Normal(0, sd = 1)\nlet s = dot(w[], w[])",
    "a ~ Normal(0, sd = 1);",
    "a ~ normal(0, 1)",
    "real<lower=0> sigma",
    "vector[N] y",
    "parameters {\n  real mu\n}",
    "data {\n  int N\n}",
    "a ~ Normal(0, sd = 1)\ntarget += -a^2",
    "// a prior\na ~ Normal(0, sd = 1)",
    "a ~ bernoulli_logit(0)",
    "a ~ Normal(0, sd = 1)\nlet b = a > 0 ? 1 : 0",
    "a ~ Normal(0, sd = 1)\nlet b = a > 0 && a < 1",
    "a ~ Normal(0, 1)",
    "a ~ Normal(0, sd = 1)\nlet b = a ** 2",
    "plate k = 3\nw[k] ~ Normal(0, sd = 1)\nlet b = w[0]",
    "plate k = 3\nw[k] ~ Normal(0, sd = 1)\nlet b = w[-1]",
    "plate n\ndata x[n]\nfor i in range(10):\n  y[i] ~ Normal(0, sd = 1)",
    "a ~ Normal(mu = 0, sigma = 1)",
    "a ~ Normal(0, sd = 1)\nlet b = np.exp(a)",
    "a = pm.Normal(\"a\", 0, 1)",
    "a = Normal(0, sd = 1)",
    "plate k = 2\nw[k] ~ Normal(0, sd = 1)\nlet s = w @ w",
    "plate k = 3\nw[k] ~ Normal(0, sd = 1)\nlet s = sum(w[1:2])",
    "import numpy as np",
    "a ~ Normal(0, sd = 1)\nlet b = 1 if a > 0 else 0",
    "plate k = 2\nconst m[k] = c(1, 2)",
    "plate k = 2\nw[k] ~ Normal(0, sd = 1)\nlet s = w %*% w",
    "plate n\ndata x[n]\nobserve y[n] ~ 1 + x[n]",
    "a ~ Normal(0, sd = 1)\nlet b = ifelse(a > 0, 1, 0)",
    "plate k = 1:10",
    "plate n\ndata x[n]\nobserve y[n] ~ Normal(d$x, sd = 1)",
    "a ~ rnorm(0, 1)",
    "a ~ Normal(0, sd = 1)\nb = 2 * a",
    "observe y[i] ~ Normal(0, sd = 1)",
    "plate n\ndata x[n]\nobserve y[n] ~ Normal(x, sd = 1)",
    "plate n\nobserve y[n] ~ Normal(x[n], sd = 1)",
    "a ~ Normal(0, sd = 1)\nlet b = 2a",
    "a ~ N(0, 1)",
    "plate k = 2\nw[k] ~ Normal(0, sd = 1)\nlet s = sum(w[k])",
    "a ~ Bernoulli(0.5)\nlet b = if a = 1 then 2 else 3",
    "plate k = 2\nw(k) ~ Normal(0, sd = 1)",
    "a ~ Gamma(1, rate = 1)\nlet b = ln(a)",
    "source 'a.csv'",
    "plate n\nobserve y[n] = Normal(0, sd = 1)",
    "a ~ Normal(0, sd = 1)\nb ~ Normal(1 if a > 0 else 0, sd = 1)",
    "plate n\ndata x[n]\nb ~ Flat()\nobserve y[n] ~ Normal(1 + b x[n], sd = 1)",
    "a ~ Normal(0, sd = 1)\nlet b = e ^ a",
    "plate n\ndata x[n]\nobserve y[n] ~ Normal(x[i], sd = 1)",
    "plate n\ndata g[n]\nu[g] ~ Normal(0, sd = 1)",
    "plate n\nplate j\ndata g[n]: j\na ~ Flat()\nobserve y[n] ~ Normal(if g[n] == a then a else 0, sd = 1)",
];

#[test]
fn each_message_says_how_to_write_it_here() {
    let message = |model: &&str| {
        let outcome = Project::new(model).bn("check model.bn");
        outcome.fails(1, &["help: ", "model.bn"]);
        outcome.stderr
    };
    insta::assert_snapshot!(Vec::from_iter(MISTAKES.iter().map(message)).join("\n"));
}

#[test]
fn a_forgotten_observe_is_pointed_out() {
    let run = |response: &str| {
        let model = format!("plate n\ndata x[n]\na ~ Normal(0, sd = 1)\n{response} ~ Normal(a * x[n], sd = 1)");
        Project::new(model).file("d.csv", "x,y,a\n1,2,0\n2,5,0\n").bn("run model.bn --data d.csv").stderr
    };
    super::assert_mentions(&run("y[n]"), &["`y` is not observed", "observe y"]);
    assert_eq!(run("observe y[n]"), "");
}
