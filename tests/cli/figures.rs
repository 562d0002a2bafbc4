//! Figures, diagrams, sweeps and reports: that they show the right numbers, and that users' text stays text.

use std::fs;

use roxmltree::Document;

use super::{Project, X, Y, assert_close, assert_mentions, table};

const LINE: &str = "const alpha = 1\nplate n\ndata x[n]\na ~ Normal(0, precision = alpha)\nb ~ Normal(0, precision = alpha)\n\
    observe y[n] ~ Normal(a + b * x[n], sd = 0.5)";
const AWKWARD: [&str; 4] = ["<b>&amp;", "\"q\" 'r'", "\\N $x$ {%", "=1+1"];

fn line() -> Project {
    Project::new(LINE).file("data.csv", table(&[("x", &X), ("y", &Y)]))
}

fn texts(svg: &str) -> Vec<String> {
    let document = Document::parse(svg).unwrap();
    let whole = |text: roxmltree::Node| {
        text.descendants().filter(|node| node.is_text()).filter_map(|node| node.text()).collect()
    };
    document.descendants().filter(|node| node.has_tag_name("text")).map(whole).collect()
}

fn number(node: roxmltree::Node, name: &str) -> f64 {
    node.attribute(name).unwrap().parse().unwrap()
}

/// The points of the first path that has this attribute.
fn path(document: &Document, name: &str, value: &str) -> Vec<[f64; 2]> {
    let path =
        document.descendants().find(|node| node.has_tag_name("path") && node.attribute(name) == Some(value)).unwrap();
    let points = path.attribute("d").unwrap().split(['M', 'L', 'Z']).filter_map(|point| point.split_once(' '));
    points.map(|(x, y)| [x, y].map(|part| part.parse().unwrap())).collect()
}

#[test]
fn a_fit_draws_the_predictions_on_the_scale_of_its_points() {
    let project = line();
    let found = &project.json("run model.bn --data data.csv --grid x=-1:1:1 --out r")["predictions"]["y"];
    let svg = project.bn("plot r fit --grid x=-1:1:1").text();
    let document = Document::parse(&svg).unwrap();
    let dots = Vec::from_iter(document.descendants().filter(|node| node.attribute("rx") == Some("2.30")));
    assert_eq!(dots.len(), 7);
    let value =
        |y: f64| Y[0] + (y - number(dots[0], "cy")) * (Y[1] - Y[0]) / (number(dots[1], "cy") - number(dots[0], "cy"));
    let (mean, band) = (path(&document, "stroke-width", "1.8"), path(&document, "opacity", "0.20"));
    for row in 0..3 {
        assert_close(&found["mean"][row], value(mean[row][1]), 1e-3);
        assert_close(&found["sd"][row], (value(band[5 - row][1]) - value(band[row][1])) / 4.0, 1e-3);
    }
}

#[test]
fn a_histogram_of_an_observed_cell_has_the_mean_of_the_product() {
    let project = Project::new("").with_copy("models", ".").file("cell.csv", "user,movie\n1,2\n");
    let found = project.json("run pmf.bn --seed 1 --predict cell.csv --out r");
    let [low, high] = [0.0, 1.0].map(|truth| project.bn(&format!("plot r hist R[1,2] --truth {truth}")).text());
    assert!(texts(&low).contains(&"mean of R[1,2]".to_owned()));
    // Each figure gives where its mark and the centre of its bars lie, in widths of the bars together.
    let [from_zero, from_one] = [low, high].map(|svg| {
        let document = Document::parse(&svg).unwrap();
        let bars = Vec::from_iter(document.descendants().filter(|node| node.attribute("opacity") == Some("0.75")));
        let total = |weight: &dyn Fn(roxmltree::Node) -> f64| {
            bars.iter().map(|&bar| number(bar, "height") * weight(bar)).sum::<f64>()
        };
        let centre = total(&|bar| number(bar, "x") + number(bar, "width") / 2.0) / total(&|_| 1.0);
        (centre - path(&document, "stroke", "#d55e00")[0][0]) / number(bars[0], "width")
    });
    assert_close(&found["predictions"]["R"]["mean"][0], from_zero / (from_zero - from_one), 0.02);
}

#[test]
fn a_sweep_has_the_scores_of_the_single_runs() {
    let project = line();
    let swept = project.json(
        "sweep model.bn --data data.csv --set alpha=0.1,10 --method auto,map --predict data.csv -o s.csv -o s.png",
    );
    for (place, alpha) in [0.1, 10.0].into_iter().enumerate() {
        let (single, run) = (
            project.json(&format!("run model.bn --data data.csv --set alpha={alpha} --predict data.csv")),
            &swept["runs"][place],
        );
        assert_close(&run["settings"]["alpha"], alpha, 0.0);
        assert_eq!([&run["log_evidence"], &run["train_rmse"]], [&single["log_evidence"], &single["fit"]["y"]["rmse"]]);
        assert_close(
            &swept["runs"][place + 2]["test_rmse"],
            single["predictions"]["y"]["rmse"].as_f64().unwrap(),
            1e-9,
        );
    }
    let read = |name: &str| fs::read(project.folder.path().join(name)).unwrap();
    assert!(read("s.csv").starts_with(b"method,alpha,log_evidence,") && read("s.png").starts_with(b"\x89PNG"));
    project.bn("sweep model.bn --data data.csv --set alpha=1").fails(1, &["nothing to sweep"]);
    project.bn("sweep model.bn --data data.csv --set alpha=1,-1").fails(1, &["with alpha = -1"]);
}

#[test]
fn the_error_of_the_mean_factors_is_that_of_their_product() {
    let project = Project::new("").with_copy("models", ".");
    let found = project.json("run pmf.bn --seed 1 --draws 50");
    let mean = |name: String| found["variables"][name]["mean"].as_f64().unwrap();
    let errors = Vec::from_iter(include_str!("../../models/pmf.csv").lines().skip(1).map(|line| {
        let cells = Vec::from_iter(line.split(','));
        let product: f64 =
            (1..=3).map(|k| mean(format!("U[{},{k}]", cells[0])) * mean(format!("V[{},{k}]", cells[1]))).sum();
        (cells[2].parse::<f64>().unwrap() - product).powi(2)
    }));
    assert_close(&found["fit"]["R"]["rmse_of_means"], (errors.iter().sum::<f64>() / errors.len() as f64).sqrt(), 1e-9);
}

#[test]
fn diagrams_mark_added_edges_blankets_and_open_paths() {
    let project = Project::new(include_str!("../../models/sprinkler.bn"));
    let lines = |options: &str, word: &str| {
        let text = project.bn(&format!("graph model.bn --format dot {options}")).text();
        Vec::from_iter(
            text.lines()
                .filter(|line| line.contains(word))
                .map(|line| line.split(" [").next().unwrap().trim().to_owned()),
        )
    };
    assert_eq!(lines("--as moral", "dashed"), ["n1 -> n2"]);
    assert_eq!(lines("--blanket cloudy", "#0072b2"), ["n1", "n2"]);
    assert_eq!(lines("--query \"sprinkler _|_ rain | cloudy, wet\"", "#0072b2"), ["n3", "n1 -> n3", "n2 -> n3"]);
    assert_eq!(lines("--given rain=1", "#c4c9d1"), ["n2"]);
    assert_eq!(lines("--as factor", "square").len(), 4);
    let mut cliques = texts(&project.bn("graph model.bn --as junction").text());
    cliques.sort();
    assert_eq!(cliques, ["cloudy, sprinkler, rain", "sprinkler, rain", "sprinkler, rain, wet"]);
}

#[test]
fn labels_stay_text_in_every_format() {
    let model = "plate n\nplate g\ndata g[n]: g\nm[g] ~ Normal(0, sd = 1)\npick: g ~ Categorical(1 / size(g))\n\
        observe y[n] ~ Normal(m[g[n]], sd = 1) # </pre><script>";
    let rows: String = AWKWARD.iter().map(|label| format!("\"{}\",1\n", label.replace('"', "\"\""))).collect();
    let project = Project::new(model).file("data.csv", format!("g,y\n{rows}"));
    project.bn("run model.bn --data data.csv --seed 1 --out r").text();
    let graph = |format: &str| project.bn(&format!("graph model.bn --data data.csv --unroll --format {format}")).text();
    for svg in [project.bn("plot r forest").text(), project.bn("plot r bars").text(), graph("svg")] {
        assert_mentions(&texts(&svg).join("\n"), &AWKWARD);
    }
    let html = project.bn("report r --steps --title <i>").text();
    assert_mentions(&html, &["m[&lt;b&gt;&amp;amp;]", "&lt;/pre&gt;&lt;script&gt;"]);
    assert!(!["<b>", "<i>", "<script", "src=", "href=\"http"].iter().any(|markup| html.contains(markup)));
    assert_mentions(&graph("tikz"), &[r"$<$b$>$\&amp;", r"\textbackslash{}N \$x\$ \{\%"]);
    assert_mentions(&graph("dot"), &["&#60;b&#62;&#38;amp;", "&#34;q&#34;", r"\\N $x$"]);
    assert_mentions(&graph("mermaid"), &["#60;b#62;#38;amp#59;", "#34;q#34;", "#92;N #36;x#36;"]);
    let table = project.bn("export r").text();
    assert!(table.contains(",'=1+1\n") && !table.contains(",=1+1"));
}

#[test]
fn a_figure_that_does_not_suit_is_refused_by_name() {
    let project = line();
    project.bn("run model.bn --data data.csv --out r").text();
    project.bn("run model.bn --data data.csv --method map --out e").text();
    project.bn("plot r heatmap").fails(1, &["two plates"]);
    project.bn("plot r hist y[9]").fails(1, &["`9` is not a label of `n`"]);
    project.bn("plot r hist x[1]").fails(1, &["`x[1]` is known"]);
    project.bn("plot r bars a").fails(1, &["`a` does not take labels"]);
    project.bn("plot r fit -o fit.pdf").fails(1, &["fit.pdf", ".svg or .png"]);
    project.bn("plot e trace").fails(1, &["an estimate has no draws"]);
    project.bn("plot model.bn fit").fails(1, &["not a saved run"]);
}
