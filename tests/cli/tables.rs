//! Written tables and indicators, against the same with 0 added, which are lowered a term at a time.

use crate::{Project, assert_close};

/// `@` marks where the second spelling adds 0.
fn both_spellings(model: &str) -> [Project; 2] {
    ["", "0 + "].map(|sum| Project::new(model.replace('@', sum)))
}

#[test]
fn arms_may_come_in_any_order_over_labels_counts_and_binary_nodes() {
    let model = "plate k = 2\nrain ~ Bernoulli(0.3)\nz: k ~ Categorical([0.6, 0.4])\nsky: {clear, dull} ~ Categorical([0.5, 0.5])
        y: {lo, mid, hi} ~ Categorical(match z, rain, sky {
            2, yes, dull => [@0.1, 0.1, 0.8]; 1, 0, clear => [@0.7, 0.2, 0.1]
            1, true, dull => [@0.3, 0.3, 0.4]; 2, no, \"clear\" => [@0.5, 0.3, 0.2]
            1, 0, dull => [@0.6, 0.1, 0.3]; 2, 1, clear => [@0.2, 0.2, 0.6]
            1, 1, clear => [@0.4, 0.1, 0.5]; 2, false, dull => [@0.2, 0.1, 0.7]
        })";
    let [wet, dry] = [0.3 * (0.6 * 0.45 + 0.4 * 0.7), 0.7 * (0.6 * 0.2 + 0.4 * 0.45)];
    for project in both_spellings(model) {
        let run = project.json("run model.bn --given y=hi");
        assert_close(&run["variables"]["rain"]["probs"]["1"], wet / (wet + dry), 1e-12);
        assert_close(&run["log_evidence"], f64::ln(wet + dry), 1e-12);
    }
}

#[test]
fn nested_vectors_fold_slice_and_size_their_plates() {
    let model =
        "plate i\nplate j\nconst A[i, j] = [[@1, -2, 3], [@4 , 5e-1, -6]]\nconst size = [[@1, 2], [@3, 4]][2][1]
        plate k = size\nx[k] ~ Normal(sum[j](A[2, j] * A[1, j]) + [[@7, 8, 9], [@0, 1, 2]][1][k], sd = 1)";
    for project in both_spellings(model) {
        let run = project.json("run model.bn --only x");
        assert_close(&run["variables"]["x[3]"]["mean"], 4.0 - 1.0 - 18.0 + 9.0, 1e-12);
    }
}

#[test]
fn a_table_is_explained_as_it_was_written() {
    let model = "a ~ Bernoulli(0.5)\nb: {x, y} ~ Categorical(match a { 1 => [0.1, 0.9]; _ => [0.2, 0.8] })
        plate k = 2\nc[k] ~ Normal([[1, 2], [3, 4]][2, k], sd = 1)";
    let text = Project::new(model).bn("explain model.bn").text();
    crate::assert_mentions(&text, &["if a = 1 then [0.1, 0.9] else [0.2, 0.8]", "| [3, 4][k],"]);
}

#[test]
fn a_faulty_table_gets_the_message_of_a_computed_one() {
    for (arms, words) in [
        ("x => [@0.1, 0.9]; x => [@0.2, 0.8]", "repeats an earlier one"),
        ("x => [@0.1, 0.9]; z => [@0.2, 0.8]", "no label `z`"),
        ("x => [@0.1, 0.9]; y, y => [@0.2, 0.8]", "has 2 patterns"),
        ("x => [@0.1, 0.9]; y => [@0.2, 0.7, 0.1]", "does not go with"),
        ("x => [@0.1, 0.8, 0.1]; y => [@0.2, 0.7, 0.1]", "a vector of 3 items"),
        ("x => [@0.1, 0.9]; y => [@0.2, 1e999]", "1e999 is too large"),
    ] {
        let model = format!("a: {{x, y}} ~ Categorical([0.5, 0.5])\nb: {{x, y}} ~ Categorical(match a {{ {arms} }})");
        both_spellings(&model).iter().for_each(|project| project.bn("run model.bn").fails(1, &[words]));
    }
    for project in
        both_spellings("plate i = 2\nplate j\nconst A[i, j] = [[@1, 2], [3, 4]]\nx[j] ~ Normal(A[1, j], sd = 1)")
    {
        project.bn("run model.bn --size j=3").fails(1, &["this list has 2 items, but `j` has 3 labels"]);
    }
}

#[test]
fn the_first_arm_that_fits_is_taken() {
    let model = "a ~ Bernoulli(0.3)\nb: {x, y, z} ~ Categorical([0.5, 0.3, 0.2])
        c ~ Bernoulli(match a, b { 1, y => @0.9; _, y => @0.7; 1, _ => @0.4; _ => @0.1 })";
    let expected = 0.3 * (0.3 * 0.9 + 0.7 * 0.7) + 0.7 * (0.3 * 0.4 + 0.7 * 0.1);
    for project in both_spellings(model) {
        assert_close(&project.json("run model.bn")["variables"]["c"]["probs"]["1"], expected, 1e-12);
    }
}

#[test]
fn the_first_condition_that_holds_is_taken() {
    let parents =
        "a ~ Bernoulli(0.3)\nb: {x, y, z} ~ Categorical([0.5, 0.3, 0.2])\nplate k = 2\nd: k ~ Categorical([0.6, 0.4])";
    type Chance = fn(bool, usize, usize) -> f64;
    let cases: [(&str, Chance); 3] = [
        (
            r#"if a and b == "y" then @0.9 else if b == "y" then 0.7 else if d == 2 and a == 0 then 0.4 else 0.1"#,
            |a, b, d| {
                if b == 1 { [0.7, 0.9][usize::from(a)] } else { [0.1, 0.4][usize::from(d == 1 && !a)] }
            },
        ),
        (r#"if not a then (if d == 1 then @0.9 else 0.7) else if b == "z" then 0.4 else 0.1"#, |a, b, d| {
            if a { [0.1, 0.1, 0.4][b] } else { [0.9, 0.7][d] }
        }),
        (r#"if b == "x" and b == "y" then @0.9 else if a == "yes" then 0.7 else if a then 0.4 else 0.1"#, |a, _, _| {
            [0.1, 0.7][usize::from(a)]
        }),
    ];
    for (conditions, chance) in cases {
        let each = |(a, b, d): (usize, usize, usize)| {
            [0.7, 0.3][a] * [0.5, 0.3, 0.2][b] * [0.6, 0.4][d] * chance(a == 1, b, d)
        };
        let expected = (0..12).map(|cell| each((cell / 6, cell / 2 % 3, cell % 2))).sum();
        for project in both_spellings(&format!("{parents}\nc ~ Bernoulli({conditions})")) {
            assert_close(&project.json("run model.bn")["variables"]["c"]["probs"]["1"], expected, 1e-12);
        }
    }
}

#[test]
fn a_condition_spares_data_that_is_missing() {
    let model = "data a: binary\ndata e: binary\ndata f: binary
        c ~ Bernoulli(if a then 0.9 else if e then 0.2 else if f then 0.6 else 0.1)";
    let project = Project::new(model).file("data.json", r#"{"a": 1, "e": null, "f": null}"#);
    assert_close(&project.json("run model.bn --data data.json")["variables"]["c"]["probs"]["1"], 0.9, 1e-12);
}

#[test]
fn a_wildcard_spares_an_element_that_does_not_exist() {
    let model = "plate t = 2\ny[t] ~ Bernoulli(match t > 1, y[t - 1] { 0, _ => 0.5; 1, 0 => 0.2; 1, 1 => 0.6 })";
    assert_close(&Project::new(model).json("run model.bn")["variables"]["y[2]"]["probs"]["1"], 0.4, 1e-12);
}

#[test]
fn no_arm_fits_a_row_that_a_prediction_adds() {
    let model = "plate n = 2\nmu ~ Normal(0, sd = 1)\nobserve y[n] ~ Normal(mu + match n { 1 => 10; 2 => 20 }, sd = 1)";
    let project = Project::new(model).file("data.csv", "y\n10\n20\n").file("new.csv", "y\n30\n");
    project.bn("run model.bn --data data.csv --predict new.csv").fails(1, &["no arm of this `match` fits `3`"]);
}

#[test]
fn no_arm_fits_a_let_that_leaves_its_type() {
    let model = "plate side = {low, high}\nplate n\ndata x[n]\nlet s[n]: side = x[n]
        observe y[n] ~ Bernoulli(match s[n] { low => 0.1; high => 0.8 })";
    let run = |rows: &str| Project::new(model).file("data.csv", rows).bn("run model.bn --data data.csv --json");
    assert_close(&run("x,y\n1,1\n2,1\n").json()["log_evidence"], 0.08_f64.ln(), 1e-12);
    for stray in ["0", "3", "1.5"] {
        run(&format!("x,y\n1,1\n{stray},1\n"))
            .fails(1, &[&format!("no arm of this `match` fits the position {stray}")]);
    }
    let latent = "plate side = {low, high}\nk ~ Binomial(2, 0.5)\nlet s: side = k
        y ~ Bernoulli(match s { low => 0.1; high => 0.8 })";
    Project::new(latent).bn("run model.bn").fails(1, &["when `k` is 0"]);
}

#[test]
fn an_indicator_in_a_sum_picks_what_the_whole_sum_would() {
    // With `0 +` in its place, the indicator is not seen as one.
    let model = "plate n\nplate k\nplate l = k\ndata g[n]: k\nz: k ~ Categorical(1 / size(k))\na[k] ~ Normal(k, sd = 1)
        score 0.3 * l * (@(l == z))\nenergy (@(z == k)) * 0.2 * k * k where k > 1
        observe y[n] ~ Normal(sum[k, l](a[k] * (@(g[n] == k)) * l) + sum[k](if @(k == z) then k else 0), sd = 1)";
    let [picked, summed] = both_spellings(model).map(|project| {
        let project = project.file("data.csv", "g,y\np,7\nq,15\nr,19\nq,13\n");
        (project.json("run model.bn --data data.csv --seed 1 --draws 4000"), project.bn("explain model.bn").text())
    });
    assert!(picked.1.contains("a[g[n]]") && !summed.1.contains("a[g[n]]"));
    for label in ["p", "q", "r"] {
        let expected = summed.0["variables"]["z"]["probs"][label].as_f64().unwrap();
        assert_close(&picked.0["variables"]["z"]["probs"][label], expected, 1e-9);
    }
}

#[test]
fn an_indicator_leaves_out_a_label_that_was_not_in_the_fit() {
    let model = "plate n\nplate k\ndata g[n]: k\na[k] ~ Normal(5, sd = 1)
        observe y[n] ~ Normal(sum[k](a[k] * (@(g[n] == k))), sd = 1)";
    let observed = model.replace("data g[n]: k", "observe g[n]: k ~ Categorical(1 / size(k))");
    for project in [model, &observed].into_iter().flat_map(both_spellings) {
        let project = project.file("data.csv", "g,y\np,7\nq,1\n").file("new.csv", "g\nq\nr\n");
        let run = project.json("run model.bn --data data.csv --predict new.csv --target y");
        assert_close(&run["predictions"]["y"]["mean"][0], 3.0, 1e-12);
        assert_close(&run["predictions"]["y"]["mean"][1], 0.0, 1e-12);
    }
}
