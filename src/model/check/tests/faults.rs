//! Small faulty models, each beside the messages that it earns.

use insta::assert_snapshot;

use super::{check, transcript};

fn faults(cases: &[&str]) -> String {
    transcript(cases, |case| {
        let mut lines = Vec::new();
        for fault in check(case).err().unwrap_or_else(|| panic!("no fault in:\n{case}")) {
            lines.push(format!("error: {}", fault.message));
            for (span, label) in fault.labels {
                let line = case[..span.start].matches('\n').count() + 1;
                lines.push(format!("  line {line} «{}»: {label}", &case[span.start..span.end]));
            }
            lines.extend(fault.help.map(|help| format!("  help: {help}")));
        }
        lines
    })
}

#[test]
fn slips_of_syntax() {
    let cases = [
        "",
        "a ~ Normal(0, sd = 1\nb ~ Normal(a, sd = 1)\nc ~ Normal(d, sd = 1)",
        "a ~ Normal(0 sd = 1)",
        "a ~ Normal(0, sd = )",
        "a ~ Normal(0, sd = 1))",
        "a ~ Normal",
        "a Normal(0, sd = 1)",
        "a",
        "let a = 1 +\nlet b = a",
        "let a = 1\n  + 2",
        "let a = if 1 > 0 then 2",
        "let a = (1, 2]",
        "let a = 0 < 1 < 2",
        "let a = 1e999",
        "let if = 1",
        "const a",
        "plate",
        "plate k = {}",
        "plate k = {a b}",
        "plate k from userId",
        "data x from \"dose",
        "obsreve y ~ Flat()",
        "observe y",
        "a ~ Flat() where 1 within (0, 1)",
        "a ~ Flat()\n  within (0, 1)",
        "observe y ~ Flat() from \"Y\"",
        "a ~ Bernoulli(0.5)\nlet b = match a { 0 -> 1; 1 -> 2 }",
        "a ~ Bernoulli(0.5)\nlet b = match a { 0 => 1, 1 => 2 }",
        "a ->",
        "field {\n  node a: binary\n  score a +\n  score b\n",
        "field {\n  node a: binary\n  score (a\n}\nb ~ Flat()",
        "let a = 1 \u{200b}+ 2",
    ];
    assert_snapshot!(faults(&cases));
}

#[test]
fn habits_from_other_languages() {
    let cases = [
        "model {\n  for (i in 1:N) {\n    y[i] ~ dnorm(mu, tau)\n  }\n  mu <- 3\n}",
        "a ~ dnorm(0, 0.01)",
        "a ~ normal(0, 1);\nb ~ Flat();",
        "real sigma",
        "mu = 3\ny ~ Normal(mu, sd = 1)",
        "for i in range(3):\n  a ~ Flat()",
        "let a = 2 ** 3",
        "let a = 1 && 0",
        "let a = pow(2, 3)",
        "let a = 2 * pi",
        "let a = 2 x",
        "let a = −1",
        "a ~ Flat() // prior",
        "a ~ Normal(0, sd = 1) T(0, )",
        "target += 1",
        "plate k = 1:3",
        "tau.y ~ Flat()",
        "plate k = 3\nw[k] ~ Flat()\nlet a = w[0]\nlet b = w[-1]\nlet c = w(1)\nlet d = sum(w)",
        "plate k = 3\nA[k, k] ~ Flat()\nlet a[k] = A[1, ]",
        "plate t\ny[t + 1] ~ Flat()",
        "const N = 3\ny[N] ~ Flat()\nz[3] ~ Flat()",
        "let a = 1 + Normal(0, sd = 1)",
    ];
    assert_snapshot!(faults(&cases));
}

#[test]
fn declarations() {
    let cases = [
        "slope ~ Flat()\nlet a = slpoe + slpoe * baseline",
        "y[n] ~ Flat()\nz[n] ~ Normal(y[n], sd = 1)",
        "const a = 1\nlet a = 2",
        "plate k = 2\nplate k = 3\na ~ Flat()",
        "plate k = {a, b, a}\nx[k] ~ Flat()",
        "plate a = b\nplate b = a\nx[a] ~ Flat()",
        "plate year\ndata year[year]",
        "data y\nobserve y ~ Flat()",
        "a ~ Flat()\na ~ Flat()",
        "plate t\ny[t] ~ Flat() where first(t)\nobserve y[t] ~ Flat() where not first(t)",
        "plate t\ny[t] ~ Flat() where first(t)\ny[t] ~ Beta(1, 1) where first(t)",
        "plate t\nplate k\ny[t] ~ Flat() where first(t)\ny[k] ~ Flat() where last(k)",
        "plate t\ny[t] ~ Flat() where first(t)\ny ~ Flat() where 0",
        "node a: {x, y}\na: {y, z} ~ Categorical(0.5)",
        "z ~ Categorical([0.5, 0.5])",
        "field {\n  node s\n  a ~ Flat()\n}",
        "a ~ Flat()\nfield { score a }",
        "a from \"A\" ~ Flat()",
        "observe y from income ~ Flat()",
        "a ~ Flat()\nobserve y from 2 * a ~ Flat()",
        "plate d = 3\ndata X[d] from [\"a\", \"b\"]",
    ];
    assert_snapshot!(faults(&cases));
}

#[test]
fn constants_and_options() {
    let cases = [
        "data x\nconst a = 2 * x",
        "const a = 1 / 0\nconst b = a + 1\nconst c = log(-1)",
        "const a = b\nconst b = a",
        "plate k = 2.5\nplate l = 0\nplate m = 1e12\na ~ Flat()",
        "plate n\nplate k = size(n) - 1\na ~ Flat()",
        "const L = size(k)\nplate k = L",
        "data N\nplate n = N",
        "const spread = 1\n--set spraed=2",
        "plate k = 2\na ~ Flat()\n--set a=2\n--set k=3",
        "const a = 1\n--set a=1 +",
        "const a = 1\n--set a=",
        "const a = 1\n--set a=0/0",
        "plate k = 2\nconst c[k] = [1, 2]\n--set c=[1, 2, 3]",
        "const L = 2\nplate k = L\na ~ Flat()\n--set L=-1",
        "const c = 1\nrain ~ Bernoulli(0.5)\n--given rian=1\n--given c=1\n--given rain=2\n--given rain[1]=1",
        "plate t = 3\ny[t]: {sun, rainy} ~ Categorical(0.5)\n--given y[4]=sun\n--given y[1]=rain\n--given t=1",
        "plate k = 3\ny[k] ~ Flat()\ngiven y = [1, 2]",
        "a ~ Flat()\nb ~ Flat()\ngiven a = b",
    ];
    assert_snapshot!(faults(&cases));
}

#[test]
fn indices_shapes_and_labels() {
    let cases = [
        "plate user = 3\nplate movie = 3\nb[movie] ~ Flat()\nlet r[user] = b[user]",
        "plate n\nplate k\nplate g\ndata home[n]: g\nw[k] ~ Flat()\nlet a[n] = w[home[n]]",
        "plate k\nw[k] ~ Flat()\nlet a = w[k]",
        "plate k\nw[k] ~ Flat()\nlet a[k] = w[k, k]",
        "plate n\nmu[n] ~ Flat()\ny[n] ~ Normal(mu, sd = 1)",
        "plate k\nplate l\nu[k] ~ Flat()\nv[l] ~ Flat()\nlet a = dot(u, v)\nlet b[k] = dot(u[k], u)",
        "plate k = 3\nconst c[k] = [1, 2]",
        "plate k = 2\nconst M[k, k] = [[1, 2], [3]]",
        "plate k = 2\nlet M[k, k] = k",
        "plate k = 2\nplate l = 2\ndata M[k, l]\nlet a = inverse(M)[1, 1]",
        "plate k = 2\nmu[k] ~ Flat()\nz ~ Bernoulli(0.5)\nlet a = mu[z]",
        "let a = [1, 2][3]",
        "plate k = {low, high}\nw[k] ~ Flat()\nlet a = w[\"hihg\"] + w[1] + w[low] + sum[k](value(k))",
        "data x\nlet a = x == \"B\"",
        "rain: {no, yes} ~ Categorical(0.5)\nlet a = not rain\nlet b = if rain then 1 else 0",
        "a: {x, y} ~ Categorical(0.5)\nb: {y, x} ~ Categorical(0.5)\nlet c = a == b",
        "plate k\nlet a = total[k](k)\nlet b = sum[k, k](k)\nlet c = sqr(2)\nlet d = log(2, 10)",
        "a: {x, y} ~ Categorical(0.5)\nb ~ Bernoulli(0.5)\nlet c = match a, b { x, _ => 1; _, 0 => 2 }",
        "a: {x, y} ~ Categorical(0.5)\nlet c = match a { x, y => 1; z => 2 }",
        "a ~ Bernoulli(0.5)\nlet c = match a { 0 => 1; no => 2; 1 => 3 }",
    ];
    assert_snapshot!(faults(&cases));
}

#[test]
fn distributions() {
    let cases = [
        "a ~ Normal(0, 1)",
        "a ~ Normal(0, sigma = 1)",
        "a ~ Normal(0, sd = 1, var = 1)",
        "a ~ Normal(sd = 1)",
        "a ~ Beta(1, a = 2)",
        "a ~ Exponential(2)",
        "a ~ Beta(1, 2, 3)",
        "a ~ Nromal(b, sd = 1)",
        "a ~ Pareto(1, 2)",
        "plate k = 2\na[k] ~ Multinomial([0.5, 0.5])",
        "plate k = 2\na[k] ~ Multinomial(k, 0.5)",
        "p ~ Dirichlet(1)",
        "plate k = 2\nplate l = 2\nS[k, l] ~ Wishart(3, 1)",
        "plate k = 2\nw[k] ~ MvNormal(0, cov = [1, 2])",
        "plate k = 2\np[k] ~ Dirichlet(1) within (0, 1)",
        "plate k = 2\np[k] ~ Dirichlet(1) where first(k)",
        "plate k = 2\nw[k] ~ Flat()\nz[k]: k ~ Categorical(logits = w[k])",
        "a ~ Flat() ordered",
        "a: {no, yes} ~ Bernoulli(0.5)",
        "a: binary ~ Poisson(1)",
        "plate t\na ~ Flat()\nlet b = a\ny[t] ~ Flat() where t > b",
    ];
    assert_snapshot!(faults(&cases));
}

#[test]
fn censoring_and_cutpoints() {
    let cases = [
        "y ~ Cauchy(0, 1) censored (0, inf) if y > 0",
        "observe y ~ Cauchy(0, 1) censored (0, inf)",
        "observe y ~ Cauchy(0, 1) censored (0, inf) if y > 0 within (0, 1)",
        "observe y ~ Cauchy(0, 1)\n  censored (0, inf) if y > 0",
        "observe y ~ Cauchy(0, 1) censored (1, 0) if y > 0",
        "observe y ~ Flat() censored (0, 1) if y > 0",
        "observe y: {a, b} ~ Categorical(0.5) censored (1, 2) if 1",
        "a ~ Cauchy(y, 1)\nobserve y ~ Cauchy(0, 1) censored (a, inf) if 1",
        "let low = y < 0\nobserve y ~ Cauchy(0, 1) censored (-inf, 0) if low",
        "plate n\nobserve y[n] ~ Cauchy(0, 1) censored (y[n - 1], inf) if n > 1",
        "plate n\nobserve y[n] ~ Cauchy(0, 1) censored (0, inf) if y[n] == max[n](y[n])",
        "y ~ OrderedLogistic(0, [1, 2])",
        "y: {a, b, c} ~ OrderedLogistic(0, [1, 2, 3])",
        "y: {a, b, c} ~ OrderedLogistic(0, 1)",
        "plate g\ndata c[g]\ny: g ~ OrderedLogistic(0, c)",
        "plate k = 2\ndata c[k, k]\ny: {a, b, c} ~ OrderedLogistic(0, c)",
        "plate k = 2\nR[k] ~ LKJ(1)",
        "plate k = 2\nR[k, k] ~ lkj_corr(1)",
    ];
    assert_snapshot!(faults(&cases));
}

#[test]
fn cycles_and_arrows() {
    let cases = [
        "a ~ Normal(a, sd = 1)",
        "plate t\nx[t] ~ Normal(m, sd = 1)\nlet m = mean[t](y[t])\ny[t] ~ Normal(x[t], sd = 1)",
        "a -> b -> c -> a",
        "a -- a",
        "a -> c\na ~ Flat()\nb ~ Flat()\nc ~ Normal(a + b, sd = 1)",
        "a -> b\na ~ Flat()\nb ~ Flat()",
        "field {\n  node s: binary\n  score s * x\n}\nx ~ Normal(s, sd = 1)",
    ];
    assert_snapshot!(faults(&cases));
}
