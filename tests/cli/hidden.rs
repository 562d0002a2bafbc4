//! Hidden states, labels among unknown parameters, and fields that are learnt, against sums over every path.

use libm::lgamma;
use serde_json::json;

use crate::joint::assert_drawn;
use crate::{Project, assert_close, assert_mentions, table};

const X: [f64; 7] = [0.2, -0.4, 1.9, f64::NAN, 2.4, 1.1, -0.1];
const CHAIN: &str = "plate t
    plate state = 2
    plate next = state
    const A[state, next] = [[0.8, 0.2], [0.3, 0.7]]
    y[t]: state ~ Categorical(if first(t) then [0.6, 0.4] else A[y[t - 1]])";
const RUN: &str = "run model.bn --data data.csv --seed 1";

fn paths(len: usize) -> impl Iterator<Item = Vec<usize>> {
    (0..1_usize << len).map(move |bits| (0..len).map(|t| bits >> t & 1).collect())
}

/// Of a path and the observations along it, with the means 0 and `high`.
fn weight(path: &[usize], x: &[f64], high: f64) -> f64 {
    let moves: f64 = path.windows(2).map(|step| [[0.8, 0.2], [0.3, 0.7]][step[0]][step[1]]).product();
    let density =
        |(&state, x): (&usize, &f64)| (-0.5 * (x - high * state as f64).powi(2)).exp() / std::f64::consts::TAU.sqrt();
    [0.6, 0.4][path[0]] * moves * path.iter().zip(x).filter(|(_, x)| !x.is_nan()).map(density).product::<f64>()
}

fn total(len: usize, x: &[f64], high: f64, is_kept: impl Fn(&[usize]) -> bool) -> f64 {
    paths(len).filter(|path| is_kept(path)).map(|path| weight(&path, x, high)).sum()
}

fn chain(rest: &str) -> Project {
    Project::new(format!("{CHAIN}\n{rest}")).file("data.csv", table(&[("x", &X)]))
}

#[test]
fn a_chain_is_smoothed_filtered_decoded_and_forecast() {
    let project = chain("observe x[t] ~ Normal(2 * (y[t] - 1), sd = 1)").file("new.csv", "x\n1.5\n");
    let (run, filtered) = (
        project.json(&format!("{RUN} --decode --only y,x --predict new.csv")),
        project.json(&format!("{RUN} --filter")),
    );
    let share =
        |len: usize, x: &[f64], t: usize| total(len, x, 2.0, |path| path[t] == 1) / total(len, x, 2.0, |_| true);
    let best = paths(7).max_by(|a, b| weight(a, &X, 2.0).total_cmp(&weight(b, &X, 2.0))).unwrap();
    let evidence = total(7, &X, 2.0, |_| true).ln();
    assert_close(&run["log_evidence"], evidence, 1e-12);
    for (t, name) in (0..7).map(|t| (t, format!("y[{}]", t + 1))) {
        assert_close(&run["variables"][&name]["probs"]["2"], share(7, &X, t), 1e-12);
        assert_close(&filtered["variables"][&name]["probs"]["2"], share(t + 1, &X, t), 1e-12);
        assert_eq!(run["decoded"][&name], (best[t] + 1).to_string());
    }
    assert_close(&run["variables"]["x[4]"]["mean"], 2.0 * share(7, &X, 3), 1e-12);
    assert_close(&run["predictions"]["x"]["mean"][0], 2.0 * share(8, &X, 7), 1e-12);
    assert_close(
        &run["predictions"]["x"]["log_density"],
        total(8, &[&X[..], &[1.5]].concat(), 2.0, |_| true).ln() - evidence,
        1e-12,
    );
    assert_eq!(run.get("seed"), None);
}

#[test]
fn a_long_chain_answers_each_question_after_its_marginals() {
    let (x, smoothed) = answers_on_a_long_chain(|_| false);
    let drawn = Project::new(format!(
        "{CHAIN}\nobserve x[t] ~ Normal(2 * (y[t] - 1), sd = 1)\nlet high = sum[t]((y[t] - 1) * x[t])"
    ))
    .file("data.csv", table(&[("x", &x)]))
    .json(&format!("{RUN} --only y,high --draws 100"));
    assert_close(&drawn["variables"]["high"]["mean"], smoothed.iter().zip(&x).map(|(p, x)| p * x).sum(), 8.0);
}

#[test]
fn a_long_chain_with_gaps_is_smoothed_and_filtered() {
    answers_on_a_long_chain(|t| t % 11 < 2 || t == 2999);
}

#[test]
fn a_long_chain_as_a_field_has_the_evidence_for_its_normaliser() {
    let (x, smoothed) = answers_on_a_long_chain(|_| false);
    let [field, directed] = field_and_directed().map(|model| Project::new(model).file("data.csv", table(&[("x", &x)])));
    let evidence = directed.json(RUN)["log_evidence"].as_f64().unwrap();
    for (options, share) in [("--out saved --draws 10", 1.0), ("--given y[5]=2", smoothed[4])] {
        let run = field.json(&format!("{RUN} {options}"));
        assert_close(&run["log_partition"], evidence, 1e-8);
        assert_close(&run["log_evidence"], share.ln(), 1e-8);
        assert_close(&run["variables"]["y[2000]"]["probs"]["2"], smoothed[1999], 1e-10);
    }
}

#[test]
fn a_chain_that_fills_its_marginals_on_two_threads_is_the_same_on_one() {
    let x = Vec::from_iter((0..70_000_u32).map(|t| 1.0 + 1.5 * f64::from(t % 251).powi(2).sin()));
    let (evidence, [_, smoothed]) = forward_backward(&x);
    for (model, total) in field_and_directed().into_iter().zip(["log_partition", "log_evidence"]) {
        let project = Project::new(model).file("data.csv", table(&[("x", &x)]));
        let [one, two] = [1, 2].map(|threads| project.json(&format!("{RUN} --threads {threads}")));
        assert!(one["variables"] == two["variables"]);
        assert_close(&two[total], evidence, 1e-6);
        for (t, &share) in smoothed.iter().enumerate() {
            assert_close(&two["variables"][format!("y[{}]", t + 1)]["probs"]["2"], share, 1e-10);
        }
    }
}

/// `CHAIN` with its emissions, in two spellings.
fn field_and_directed() -> [String; 2] {
    let field = "field {
        node y[t]: state
        potential if first(t) then [0.6, 0.4][y[t]] else A[y[t - 1], y[t]]
        energy 0.5 * (x[t] - 2 * (y[t] - 1)) ^ 2 + 0.5 * log(2 * π)
    }";
    [
        format!("{}\ndata x[t]\n{field}", CHAIN.rsplit_once('\n').unwrap().0),
        format!("{CHAIN}\nobserve x[t] ~ Normal(2 * (y[t] - 1), sd = 1)"),
    ]
}

#[test]
fn a_condition_that_is_not_a_number_takes_no_branch() {
    let model = "plate n\ndata x[n]\nz[n] ~ Bernoulli(0.4)
        observe y[n] ~ Normal(if log(x[n]) > 0 then z[n] else 2 * z[n], sd = 1)";
    let project = Project::new(model).file("data.csv", "x,y\n2,1\n-1,0.3\n0.5,2\n");
    project.bn("run model.bn --data data.csv").fails(1, &["y[2]", "mean"]);
}

/// Checks the marginals and the evidence. Gives the data and the smoothed probabilities.
fn answers_on_a_long_chain(is_missing: fn(u32) -> bool) -> (Vec<f64>, Vec<f64>) {
    let at = |t: u32| if is_missing(t) { f64::NAN } else { 1.0 + 1.5 * f64::from(t * t % 17).sin() };
    let x = Vec::from_iter((0..3000).map(at));
    let project = Project::new(format!("{CHAIN}\nobserve x[t] ~ Normal(2 * (y[t] - 1), sd = 1)"))
        .file("data.csv", table(&[("x", &x)]));
    let (evidence, [filtered, smoothed]) = forward_backward(&x);
    for (options, expected) in [("--out saved --draws 100", &smoothed), ("--filter", &filtered)] {
        let run = project.json(&format!("{RUN} {options}"));
        assert_close(&run["log_evidence"], evidence, 1e-8);
        for (t, &share) in expected.iter().enumerate() {
            assert_close(&run["variables"][format!("y[{}]", t + 1)]["probs"]["2"], share, 1e-10);
        }
    }
    (x, smoothed)
}

/// The log evidence of `CHAIN`, and the filtered and the smoothed probabilities of its second state.
fn forward_backward(x: &[f64]) -> (f64, [Vec<f64>; 2]) {
    let (mut evidence, mut ahead, mut filtered) = (0.0, 0.4, Vec::new());
    for x in x {
        let density = |mean: f64| (-0.5 * (x - mean).powi(2)).exp() / std::f64::consts::TAU.sqrt();
        let [low, high] =
            [(1.0 - ahead, 0.0), (ahead, 2.0)].map(|(p, mean)| if x.is_nan() { p } else { p * density(mean) });
        evidence += (low + high).ln();
        filtered.push(high / (low + high));
        ahead = 0.2 + 0.5 * high / (low + high);
    }
    let mut smoothed = filtered.clone();
    for t in (0..x.len() - 1).rev() {
        let (ahead, next) = (0.2 + 0.5 * filtered[t], smoothed[t + 1]);
        smoothed[t] *= 0.7 * next / ahead + 0.3 * (1.0 - next) / (1.0 - ahead);
    }
    (evidence, [filtered, smoothed])
}

#[test]
fn a_mean_under_hidden_states_by_gibbs_by_nuts_and_by_search() {
    let grid: Vec<f64> = (0..1200).map(|at| f64::from(at) / 100.0 - 4.995).collect();
    let likelihoods: Vec<f64> = grid.iter().map(|&high| total(7, &X, high, |_| true)).collect();
    let normal: fn(f64) -> f64 = |high| (-0.5 * (high - 2.0).powi(2)).exp();
    for (prior, density, method) in
        [("Normal(2, sd = 1)", normal, "gibbs"), ("Laplace(2, 0.5)", |high| (-2.0 * (high - 2.0).abs()).exp(), "nuts")]
    {
        let moment = |power| {
            grid.iter()
                .zip(&likelihoods)
                .map(|(&high, likelihood)| high.powi(power) * likelihood * density(high))
                .sum::<f64>()
        };
        let project = chain(&format!("high ~ {prior}\nobserve x[t] ~ Normal(high * (y[t] - 1), sd = 1)"));
        let (run, mean) = (project.json(&format!("{RUN} --method sample --draws 2500")), moment(1) / moment(0));
        assert_eq!(run["plan"][0]["method"], method);
        assert_drawn(&run, "high", mean, (moment(2) / moment(0) - mean * mean).sqrt(), f64::INFINITY);

        let (fitted, peak) =
            (project.json(&format!("{RUN} --method mle")), likelihoods.iter().copied().fold(0.0, f64::max));
        let high = fitted["variables"]["high"]["estimate"].as_f64().unwrap();
        assert_close(&fitted["objective"], total(7, &X, high, |_| true).ln(), 1e-10);
        assert!(fitted["objective"].as_f64().unwrap() >= peak.ln());
        assert_close(
            &fitted["variables"]["y[4]"]["probs"]["2"],
            total(7, &X, high, |path| path[3] == 1) / total(7, &X, high, |_| true),
            1e-10,
        );
    }
}

#[test]
fn swapped_labels_are_noted_and_no_cause_for_a_warning() {
    let project = Project::new(include_str!("../../models/mixture.bn"))
        .file("mixture.csv", include_str!("../../models/mixture.csv"));
    let run = project.json("run model.bn --seed 1 --chains 6 --draws 300 --warmup 100");
    assert!(run["variables"]["mu[1]"]["rhat"].as_f64().unwrap() > 1.2);
    assert_eq!(run["warnings"], json!([]));
    assert_mentions(&run["notes"].to_string(), &["cluster can be swapped"]);
}

#[test]
fn the_sampler_of_a_mixture_agrees_with_its_model() {
    for scale in ["t ~ Gamma(4, rate = 4)", "t ~ LogNormal(0, sd = 0.4)"] {
        let model = format!(
            "plate n = 6\nplate k = 2\nq[k] ~ Dirichlet(2)\nmu[k] ~ Normal(k, sd = 1)\n{scale}
            z[n]: k ~ Categorical(q)\nobserve x[n] ~ Normal(mu[z[n]], precision = t)"
        );
        assert_eq!(Project::new(model).json("verify model.bn --seed 1 --replicates 100 --warmup 50")["passed"], true);
    }
}

#[test]
fn naive_bayes_predicts_by_its_posterior_counts() {
    let model = "plate n
        plate class = {a, b}
        plate word = {u, v}
        share[class] ~ Dirichlet(1)
        p[class, word] ~ Beta(1, 1)
        observe c[n]: class ~ Categorical(share)
        observe has[n, word] ~ Bernoulli(p[c[n], word])";
    let project =
        Project::new(model).file("data.csv", "c,u,v\na,1,0\na,1,1\nb,0,1\n").file("new.csv", "u,v\n1,0\n0,NA\n");
    let odds = [0.6 * 0.75 * 0.5 / (0.4 / 3.0 / 3.0), 0.6 * 0.25 / (0.4 * 2.0 / 3.0)];
    for (method, tolerance) in [("auto", 1e-12), ("sample", 0.02)] {
        let run = project.json(&format!("{RUN} --predict new.csv --target c --method {method}"));
        (0..2).for_each(|row| {
            assert_close(&run["predictions"]["c"]["probs"][row]["a"], odds[row] / (1.0 + odds[row]), tolerance)
        });
    }
}

#[test]
fn a_score_that_is_a_sum_is_the_same_field_as_its_parts() {
    let tags = Vec::from_iter((0..60).map(|t| f64::from(t * t % 7 % 3 + 1)));
    let data = table(&[("x", &Vec::from_iter((0..60).map(|t| f64::from(t).sin()))), ("s", &tags)]);
    let [whole, parts] = [
        "score x[t] * w[s[t]] - (if first(t) then 0 else T[s[t - 1], s[t]]) + x[t]",
        "score x[t] * w[s[t]]\nscore -T[s[t - 1], s[t]] where not first(t)",
    ]
    .map(|scores| {
        let head =
            "plate t\nplate k = 3\nplate l = k\ndata x[t]\nw[k] ~ Normal(0, sd = 1)\nT[k, l] ~ Normal(0, sd = 1)";
        let model = format!("{head}\nfield {{\nobserve s[t]: k\n{scores}\n}}");
        Project::new(model).file("data.csv", &data).json(&format!("{RUN} --method map"))
    });
    assert_close(&whole["objective"], parts["objective"].as_f64().unwrap(), 1e-7);
    for name in ["w[1]", "T[1,2]", "T[3,3]"] {
        assert_close(
            &whole["variables"][name]["estimate"],
            parts["variables"][name]["estimate"].as_f64().unwrap(),
            1e-4,
        );
    }
}

#[test]
fn the_coupling_of_a_field_is_learnt_through_its_normaliser() {
    let model = "plate t by \"run\"
        J ~ Flat()
        field {
          observe s[t]: binary
          score J * (s[t] == s[t - 1]) where not first(t)
        }";
    // Each step agrees with probability sigmoid(J). Here 5 of 7 do, and the missing end says nothing.
    let rows = "run,s\n1,0\n1,0\n1,0\n1,1\n1,1\n2,1\n2,1\n2,1\n2,0\n2,NA\n";
    let project = Project::new(model).file("data.csv", rows);
    let run = project.json(&format!("{RUN} --method mle"));
    assert_close(&run["variables"]["J"]["estimate"], 2.5_f64.ln(), 1e-6);
    assert_close(&run["objective"], 5.0 * (5.0 / 7.0_f64).ln() + 2.0 * (2.0 / 7.0_f64).ln() + 0.25_f64.ln(), 1e-10);
    // Under a flat prior, sigmoid(J) follows Beta(5, 2).
    let slope = |x: f64, by: f64| (lgamma(x + by) - lgamma(x - by)) / (2.0 * by);
    let bend = |x: f64| (slope(x + 1e-3, 1e-3) - slope(x - 1e-3, 1e-3)) / 2e-3;
    assert_drawn(
        &project.json(&format!("{RUN} --draws 2000")),
        "J",
        slope(5.0, 1e-4) - slope(2.0, 1e-4),
        (bend(5.0) + bend(2.0)).sqrt(),
        f64::INFINITY,
    );
}

#[test]
fn a_tagger_settles_an_ambiguous_word_by_its_neighbours() {
    let project = Project::new(include_str!("../../models/crf.bn"))
        .file("crf.csv", include_str!("../../models/crf.csv"))
        .file("new.csv", "sentence,word,ending\n1,the,e\n1,fish,h\n1,fish,h\n2,some,e\n2,mice,e\n2,duck,k\n");
    for options in ["--method map", "--draws 100 --warmup 100"] {
        let run = project.json(&format!("run model.bn --predict new.csv --seed 1 {options}"));
        assert_eq!(run["predictions"]["tag"]["label"], json!(["DET", "NOUN", "VERB", "DET", "NOUN", "VERB"]));
    }
}
