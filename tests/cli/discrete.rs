//! Exact answers on discrete models, against enumeration.

use rand::{RngExt, SeedableRng};
use rand_xoshiro::Xoshiro256PlusPlus;
use serde_json::json;

use crate::{Project, assert_close, assert_mentions};

const NODES: usize = 6;

/// The probability of the settings that are kept, where a setting's bits are the nodes.
fn mass(weights: &[f64], is_kept: impl Fn(usize) -> bool) -> f64 {
    (0..weights.len()).filter(|&setting| is_kept(setting)).map(|setting| weights[setting]).sum()
}

fn bit(setting: usize, node: usize) -> usize {
    setting >> node & 1
}

/// The text of a network or a field over binary nodes, and the weight of each setting.
fn random_model(rng: &mut Xoshiro256PlusPlus, is_field: bool) -> (String, Vec<f64>) {
    let (mut lines, mut weights) = (Vec::new(), vec![1.0; 1 << NODES]);
    for node in 0..NODES {
        let scope: Vec<usize> = (0..node).filter(|_| rng.random_bool(0.45)).chain(is_field.then_some(node)).collect();
        let table: Vec<f64> = (0..1 << scope.len()).map(|_| f64::from(rng.random_range(1..100)) / 100.0).collect();
        let position: String =
            scope.iter().enumerate().map(|(place, other)| format!(" + {} * x{other}", 1 << place)).collect();
        let arm = |row: usize| {
            format!(
                "{} => {}",
                Vec::from_iter((0..scope.len()).map(|place| bit(row, place).to_string())).join(", "),
                table[row]
            )
        };
        let subjects = Vec::from_iter(scope.iter().map(|other| format!("x{other}"))).join(", ");
        let term = match scope.is_empty() || rng.random() {
            true => format!("{table:?}[1{position}]"),
            false => format!("match {subjects} {{ {} }}", Vec::from_iter((0..table.len()).map(arm)).join("; ")),
        };
        lines.push(if is_field {
            format!("node x{node}: binary\npotential {term}")
        } else {
            format!("x{node} ~ Bernoulli({term})")
        });
        for (setting, weight) in weights.iter_mut().enumerate() {
            let p = table[scope.iter().enumerate().map(|(place, &other)| bit(setting, other) << place).sum::<usize>()];
            *weight *= if is_field || bit(setting, node) == 1 { p } else { 1.0 - p };
        }
    }
    (if is_field { format!("field {{\n{}\n}}", lines.join("\n")) } else { lines.join("\n") }, weights)
}

#[test]
fn random_networks_and_fields_match_enumeration_in_every_format() {
    let mut rng = Xoshiro256PlusPlus::seed_from_u64(1);
    for case in 0..24 {
        let is_field = case % 2 == 1;
        let ((text, weights), seen) = (random_model(&mut rng, is_field), rng.random_range(2..NODES));
        let (project, fits) = (Project::new(&text), |setting| bit(setting, seen) == 1);
        let (whole, total) = (mass(&weights, |_| true), mass(&weights, fits));
        let best =
            (0..weights.len()).filter(|&setting| fits(setting)).map(|setting| weights[setting]).fold(0.0, f64::max);
        let files = if is_field {
            &["model.bn", "a.uai", "b.bn"][..]
        } else {
            &["model.bn", "a.bif.gz", "b.xmlbif", "c.uai", "d.bn"]
        };
        for (place, file) in files.iter().enumerate() {
            if place > 0 {
                project.bn(&format!("convert {} {file}", files[place - 1])).text();
            }
            let run = project.json(&format!("run {file} --given x{seen}=1 --decode --joint x0,x1"));
            assert_eq!(run["plan"][0]["method"], "junction-tree", "{text}");
            assert_close(&run["log_evidence"], (total / whole).ln(), 1e-10);
            assert_eq!(
                run["log_partition"].as_f64().map(|log| (log - whole.ln()).abs() < 1e-10),
                is_field.then_some(true)
            );
            let mut decoded = 1 << seen;
            for node in (0..NODES).filter(|&node| node != seen) {
                let p = mass(&weights, |setting| fits(setting) && bit(setting, node) == 1) / total;
                assert_close(&run["variables"][format!("x{node}")]["probs"]["1"], p, 1e-10);
                decoded |= usize::from(run["decoded"][format!("x{node}")] == "1") << node;
            }
            assert!(weights[decoded] >= best * (1.0 - 1e-12), "{text}");
            assert_close(
                &run["joint"][0]["probs"][2],
                mass(&weights, |setting| fits(setting) && setting & 3 == 1) / total,
                1e-10,
            );
        }
    }
}

#[test]
fn seeing_a_cause_differs_from_setting_it() {
    let project = Project::new(include_str!("../../models/fork.bn"));
    let b = |options: &str| project.json(&format!("run model.bn {options}"))["variables"]["b"]["probs"]["1"].clone();
    assert_close(&b("--given a=1"), (0.9 * 0.7 + 0.2 * 0.1) / 1.1, 1e-12);
    assert_close(&b("--do a=1"), 0.4, 1e-12);
    assert_close(&b("--do c=1"), 0.7, 1e-12);

    let walk = Project::new("plate t = 3\ns[t] ~ Normal(if first(t) then 0 else s[t - 1], sd = 1)")
        .json("run model.bn --do s[2]=5");
    assert_close(&walk["variables"]["s[1]"]["mean"], 0.0, 1e-12);
    assert_close(&walk["variables"]["s[3]"]["mean"], 5.0, 1e-12);
}

#[test]
fn a_gaussian_under_a_switch_is_a_mixture() {
    let model = "z ~ Bernoulli(0.3)\nm ~ Normal(4 * z, sd = 1)\ny ~ Normal(m, sd = 1)\nlet twice = 2 * m";
    let run = Project::new(model).json("run model.bn --given y=1.5 --decode");
    let [off, on] = [(0.7, 1.5), (0.3, -2.5_f64)]
        .map(|(p, gap)| p * (-gap * gap / 4.0).exp() / (4.0 * std::f64::consts::PI).sqrt());
    let p = on / (on + off);
    assert_eq!((&run["exact"], &run["decoded"]["z"], run.get("seed")), (&json!(true), &json!("0"), None));
    assert_close(&run["log_evidence"], (on + off).ln(), 1e-12);
    assert_close(&run["variables"]["z"]["probs"]["1"], p, 1e-12);
    assert_close(&run["variables"]["twice"]["mean"], 1.5 + 4.0 * p, 1e-12);
    assert_close(&run["variables"]["m"]["sd"], (0.5 + 4.0 * p * (1.0 - p)).sqrt(), 1e-12);
    let top = run["variables"]["m"]["q95"].as_f64().unwrap();
    assert_close(&json!(0.5 * ((1.0 - p) * libm::erfc(top - 0.75) + p * libm::erfc(top - 2.75))), 0.05, 1e-10);
}

#[test]
fn counts_and_vectors_keep_every_constant_of_their_density() {
    let model = "plate k = 2
        c ~ Binomial(2, 0.5)
        y ~ Poisson(1 + c)
        v[k] ~ MvNormal(c, cov = [[2, 1], [1, 2]])
        given y = 3
        given v = [1, 1]";
    let weights = [(0.25, 1.0, 1.0), (0.5, 2.0, 0.0), (0.25, 3.0_f64, 1.0_f64)].map(|(p, rate, gap)| {
        p * rate.powi(3) * (-rate).exp() / 6.0 * (-gap / 3.0).exp() / (std::f64::consts::TAU * 3_f64.sqrt())
    });
    let (run, total) = (Project::new(model).json("run model.bn"), weights.iter().sum::<f64>());
    assert_close(&run["log_evidence"], total.ln(), 1e-12);
    assert_close(&run["variables"]["c"]["mean"], (weights[1] + 2.0 * weights[2]) / total, 1e-12);
    assert_close(&run["variables"]["c"]["q50"], 1.0, 0.0);
}

#[test]
fn a_field_follows_an_edge_list_and_is_sampled_when_too_wide() {
    let model = "plate site = 40
        plate edge
        data a[edge]: site
        data b[edge]: site
        field {
          node s[site]: binary
          score 0.5 * s[site]
          score 0.02 * (s[a[edge]] == s[b[edge]])
        }";
    let edges: String = (1..=40).flat_map(|a| (1..a).map(move |b| format!("{a},{b}\n"))).collect();
    let run =
        Project::new(model).file("data.csv", format!("a,b\n{edges}")).json("run model.bn --data data.csv --seed 1");
    assert_eq!((&run["exact"], &run["plan"][0]["method"]), (&json!(false), &json!("gibbs")));
    assert_mentions(&run["notes"].to_string(), &["too large"]);
    // In a complete graph only the number of ones matters.
    let weight = |ones: f64| {
        (0.5 * ones - 0.02 * ones * (40.0 - ones) - libm::lgamma(ones + 1.0) - libm::lgamma(41.0 - ones)).exp()
    };
    let moment = |power: i32| (0..=40).map(f64::from).map(|ones| weight(ones) * (ones / 40.0).powi(power)).sum::<f64>();
    assert_close(&run["variables"]["s[7]"]["probs"]["1"], moment(1) / moment(0), 0.03);
}

#[test]
fn faults_name_the_evidence_the_label_and_the_table() {
    let project = Project::new(include_str!("../../models/sprinkler.bn"));
    project
        .bn("run model.bn --given wet=1 --given rain=0 --given sprinkler=0")
        .fails(1, &["probability zero", "wet=1", "rain=0"]);
    let model = "sky: {sun, rain} ~ Categorical([0.5, 0.5])
        const p = 0.5
        wet ~ Bernoulli(if sky == \"rain\" then 1 else 0)
        dry ~ Bernoulli(1 - wet)
        mood: {up, down} ~ Categorical([p, 0.5 + wet * (p - 0.5) - (1 - wet) * (p - 0.5)])";
    let project = Project::new(model);
    for method in ["auto", "sample"] {
        project
            .bn(&format!("run model.bn --given sky=rain --given dry=1 --method {method}"))
            .fails(1, &["sky=rain", "dry=1", "probability zero"]);
    }
    project.bn("run model.bn --given sky=rian").fails(1, &["rian", "`rain`"]);
    project.bn("run model.bn --set p=0.6").fails(1, &["`mood`", "1.2", "`wet` is 1"]);
}

#[test]
fn a_term_too_wide_for_a_table_is_sampled_and_says_so() {
    let project = Project::new("plate i = 30\nfield {\n  node s[i]: binary\n  score sum[i](s[i])\n}");
    let run = project.json("run model.bn --seed 1 --warmup 20 --draws 500");
    let mean =
        (1..=30).map(|i| run["variables"][format!("s[{i}]")]["probs"]["1"].as_f64().unwrap()).sum::<f64>() / 30.0;
    assert!((mean - 1.0 / (1.0 + (-1.0_f64).exp())).abs() < 0.015, "{mean}");
    assert!(run["notes"].to_string().contains("one element at a time"));
}

#[test]
fn chains_that_stick_in_different_modes_earn_a_warning() {
    let project = Project::new(
        "plate i = 40\nplate j = i\nfield {\n  node s[i]: binary\n  score 0.5 * (s[i] == s[j]) where i < j\n}",
    );
    for seed in 1..=8 {
        let run = project.json(&format!("run model.bn --seed {seed} --warmup 20 --draws 50"));
        let share = run["variables"]["s[1]"]["probs"]["1"].as_f64().unwrap();
        assert!(!(0.05..0.95).contains(&share) || run["warnings"].to_string().contains("R-hat"), "{seed}");
    }
}

#[test]
fn check_names_a_row_of_a_table_that_does_not_sum_to_one() {
    let model = "plate s = {lo, hi}\na: s ~ Categorical([0.5, 0.5])\n\
        b: s ~ Categorical(if a == \"lo\" then [0.5, 0.5] else [0.5, 0.4])";
    Project::new(model).bn("check model.bn").fails(1, &["`b`", "0.9", "`a` is hi"]);
}

#[test]
fn check_passes_a_table_below_a_continuous_node() {
    let model = "p ~ Beta(1, 1)\nk ~ Binomial(10, p)\nb ~ Bernoulli(k / 10)\nc ~ Bernoulli(logit = p)\ngiven k = 3";
    assert!(Project::new(model).bn("check model.bn").text().contains("model.bn"));
}

#[test]
fn an_argument_may_be_out_of_range_in_a_state_that_cannot_occur() {
    let model = |most: usize| Project::new(format!("a ~ Binomial(5, 0.5) within (1, {most})\nb ~ Bernoulli(a / 3)"));
    // The states 1, 2 and 3 have the weights 5, 10 and 10.
    assert_close(&model(3).json("run model.bn")["variables"]["b"]["probs"]["1"], 55.0 / 75.0, 1e-12);
    assert_close(&model(3).json("run model.bn --given b=1")["variables"]["a"]["mean"], 135.0 / 55.0, 1e-12);
    model(4).bn("check model.bn").fails(1, &["`a` is 4"]);
}

#[test]
fn barren_nodes_that_are_asked_about_leave_the_evidence_as_it_is() {
    let common = "plate n = 2\na ~ Bernoulli(0.3)\nb ~ Bernoulli(0.2 + 0.5 * a)\ngiven b = 1\n";
    let of_b: f64 = 0.7 * 0.2 + 0.3 * 0.7;
    for (more, evidence) in [
        ("c[n] ~ Bernoulli(0.1 + 0.6 * a)", of_b),
        ("c[n] ~ Binomial(3, 0.1 + 0.6 * a) within (1, 2)", of_b),
        ("c[n] ~ Bernoulli(0.4)\ngiven c[1] = 1", of_b * 0.4),
        ("c[n] ~ Bernoulli(0.1 + 0.6 * a)\ngiven c[1] = 1", 0.7 * 0.2 * 0.1 + 0.3 * 0.7 * 0.7),
        ("c[n] ~ Normal(a, sd = 1)", of_b),
        ("c ~ Bernoulli(0.5)\nlet d = a + c", of_b),
    ] {
        let project = Project::new(format!("{common}{more}"));
        for options in ["", "--only a", "--only c", "--joint a", "--out run --force"] {
            let found = project.json(&format!("run model.bn --seed 1 {options}"));
            assert_close(&found["log_evidence"], evidence.ln(), 1e-12);
        }
    }
}

#[test]
fn bounds_that_leave_no_value_are_a_fault_for_an_unknown_and_evidence_for_an_observation() {
    let common = "a ~ Bernoulli(0.3)\nb ~ Bernoulli(0.2 + 0.5 * a)\ngiven b = 1\n";
    for (law, cause, left) in [
        ("Binomial(3, 0.5 * a) within (1, 2)", "no probability", 1.0),
        ("Binomial(3, 0.5) within (2 * a, 1)", "lower bound", 0.0),
    ] {
        let project = Project::new(format!("{common}c ~ {law}"));
        project.bn("run model.bn").fails(1, &["`c`", cause, "when `a` is"]);
        assert_close(&project.json("run model.bn --given c=1")["variables"]["a"]["probs"]["1"], left, 1e-12);
    }
}

#[test]
fn one_element_of_a_node_is_summed_while_another_is_drawn() {
    let model = "plate n = 2; p ~ Beta(1, 2); c[1] ~ Bernoulli(0.3); c[n] ~ Bernoulli(p) where n > 1; \
                 y ~ Bernoulli(0.1 + 0.5 * c[1]); given y = 1; e ~ Bernoulli(0.2 + 0.5 * y)";
    let found = Project::new(model.replace("; ", "\n")).json("run model.bn --seed 1");
    assert_close(&found["log_evidence"], 0.25_f64.ln(), 1e-12);
    assert_close(&found["variables"]["e"]["probs"]["1"], 0.7, 1e-12);
    assert_close(&found["variables"]["c[1]"]["probs"]["1"], 0.72, 0.03);
    assert_close(&found["variables"]["c[2]"]["probs"]["1"], 1.0 / 3.0, 0.03);
}
