//! Random small models in random spellings. Most of their links are conjugate, and some only look it.

use rand::RngExt;

use crate::numeric::random::{Rng, stream};

const INPUTS: &str = "
plate n = 6
plate k = 2
plate l = k
plate group = 3
const K[k, l] = [[1.5, 0.4], [0.4, 0.8]]
observe x[n] ~ Uniform(0.5, 1.5)
observe X[n, k] ~ Normal(0, sd = 1)
observe g[n]: group ~ Categorical([0.3, 0.3, 0.4])";

/// Each `<kind>` in a pattern becomes one of that kind's patterns. In a deep term, only those with no holes are taken.
const KINDS: &[(&str, &[&str])] = &[
    ("outer", &["2", "t", "0.5 * t", "t / 3", "1 / v", "v", "sqrt(t)", "t + 1"]),
    (
        "positive",
        &[
            "1.5",
            "x[n]",
            "t",
            "v",
            "u[g[n]]",
            "u[2]",
            "(t + 2 * t)",
            "<positive> * <positive>",
            "x[n] * <positive>",
            "<positive> / (<positive>)",
            "(1 / (<positive>))",
            "sqrt(<positive>)",
            "(<positive>) ^ -1",
            "(if x[n] > 1 then <positive> else <positive>)",
            "(<positive> + <positive>)",
        ],
    ),
    (
        "real",
        &[
            "0.7",
            "a",
            "b[g[n]]",
            "b[1]",
            "dot(w, X[n])",
            "sum[k](X[n, k] * w[k])",
            "w[1]",
            "mean[group](b[group])",
            "(<real> + <real>)",
            "(<real> - <real>)",
            "(-<real>)",
            "x[n] * <real>",
            "<real> / (<positive>)",
            "(if g[n] == 2 then <real> else <real>)",
            "<real> * <real>",
            "tanh(<real>)",
        ],
    ),
    ("noise", &["precision = <positive>", "var = <positive>", "sd = 1 / sqrt(<positive>)", "sd = sqrt(<positive>)"]),
    ("spread", &["sd = 1", "precision = <outer>", "var = <outer>", "sd = (<outer>) ^ -0.5"]),
    ("pace", &["rate = <positive>", "scale = <positive>"]),
    (
        "probability",
        &["p[g[n]]", "p[1]", "(1 - <probability>)", "(if x[n] > 1 then <probability> else 0.3)", "0.9 * <probability>"],
    ),
    (
        "matrix",
        &[
            "precision = P",
            "cov = S",
            "cov = inverse(P)",
            "precision = 2 * P",
            "cov = S / 3",
            "cov = (<outer>) * K",
            "cov = P",
        ],
    ),
    (
        "child",
        &[
            "[n] ~ Normal(<real>, <noise>)",
            "[n] ~ Normal(<real> + <real>, <noise>)",
            "[n] ~ LogNormal(0.3 * <real>, precision = 4 * <positive>)",
            "[n, k] ~ MvNormal(w[k] * <real>, <matrix>)",
            "[n, k] ~ MvNormal(x[n] * w, <matrix>)",
            "[n] ~ Poisson(<positive>)",
            "[n] ~ Exponential(<pace>)",
            "[n] ~ Gamma(3, <pace>)",
            "[n] ~ InvGamma(3, <positive>)",
            "[n] ~ Bernoulli(<probability>)",
            "[n] ~ Binomial(4, <probability>)",
            "[n]: k ~ Categorical(q[g[n]])",
            "[n, k] ~ Multinomial(5, if x[n] > 1 then q[g[n]] else q[1])",
        ],
    ),
];

const LATENTS: &[&[&str]] = &[
    &["t ~ Gamma(6, rate = 5)", "t ~ Gamma(6, scale = 0.2)"],
    &["v ~ InvGamma(6, 5)", "v ~ InvGamma(6, 5 * t)"],
    &["u[group] ~ Gamma(6, rate = 5 * (<outer>))", "u[group] ~ InvGamma(6, 5 * (<outer>))"],
    &["P[k, l] ~ Wishart(6, K / 6)"],
    &["S[k, l] ~ InvWishart(6, 4)"],
    &["p[group] ~ Beta(2, 3)", "p[group] ~ Uniform(0, 1)"],
    &["q[group, k] ~ Dirichlet([2, 3])"],
    &["a ~ Normal(0.3, <spread>)"],
    &["b[group] ~ Normal(a, <spread>)", "b[group] ~ Normal(if first(group) then a else 0.5 * b[group - 1], <spread>)"],
    &["w[k] ~ Normal(0, <spread>)", "w[k] ~ MvNormal(a, <matrix>)"],
];

const DEEPEST: usize = 3;

pub fn text(seed: u64) -> String {
    let mut writer = Writer { rng: stream(seed, &[]), lines: vec![INPUTS.to_owned()] };
    for patterns in LATENTS {
        let line = writer.choose(patterns, 0);
        writer.lines.push(line);
    }
    for child in 0..3 {
        let line = writer.fill(&format!("observe y{child}<child>"), 0);
        writer.lines.push(line);
    }
    writer.lines.join("\n")
}

struct Writer {
    rng: Rng,
    lines: Vec<String>,
}

impl Writer {
    fn choose(&mut self, patterns: &[&str], depth: usize) -> String {
        let allowed: Vec<&str> =
            patterns.iter().copied().filter(|pattern| depth <= DEEPEST || !pattern.contains('<')).collect();
        let pattern = allowed[self.rng.random_range(0..allowed.len())];
        self.fill(pattern, depth)
    }

    fn fill(&mut self, pattern: &str, depth: usize) -> String {
        let Some((before, rest)) = pattern.split_once('<') else { return pattern.to_owned() };
        let (kind, after) = rest.split_once('>').unwrap();
        let mut term = self.choose(KINDS.iter().find(|(name, _)| *name == kind).unwrap().1, depth + 1);
        if matches!(kind, "real" | "positive") && self.rng.random_bool(0.2) {
            let name = format!("e{}[n]", self.lines.len());
            self.lines.push(format!("let {name} = {term}"));
            term = name;
        }
        format!("{before}{term}{}", self.fill(after, depth))
    }
}
