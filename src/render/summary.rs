//! Results as text that fits a terminal.

mod digits;
mod structure;
mod table;
mod variables;
mod verification;

pub use structure::{query, reasons, structure};
pub use verification::verify;

use super::Run;
use super::terminal::{Terminal, counted, grouped, printable};
use crate::compile::Goal;
use crate::model::{Model, Node};
use crate::posterior::{Classes, Covariance, Posterior, Prediction, Score, Sweep};
pub use digits::significant;
use digits::to_scale;
use table::{Column, Excerpt, Table};

/// The most inputs shown beside a prediction.
const INPUTS: usize = 4;
/// A covariance matrix of up to this order is shown whole. Of a larger one, the corner is shown.
const WHOLE_MATRIX: usize = 20;
const CORNER: usize = 6;
/// The width that a matrix keeps to where there is no terminal to ask.
const PAGE_WIDTH: usize = 120;

/// A part of a result, as a terminal or a page shows it.
pub struct Section {
    pub heading: String,
    pub blocks: Vec<Block>,
}

pub enum Block {
    Prose(Vec<String>),
    /// Already aligned.
    Lines(Vec<String>),
    Table(Table),
}

/// The result of `bn run`. More is shown of the nodes in `named`.
pub fn run(run: &Run, named: &[String], terminal: Terminal) -> String {
    let mut page = Page { text: String::new(), terminal };
    for Section { heading, blocks } in sections(run, named, terminal.width.unwrap_or(PAGE_WIDTH)) {
        let lines = |block: &Block| match block {
            Block::Prose(paragraphs) => page.prose(paragraphs),
            Block::Lines(lines) => lines.iter().map(|line| printable(line)).collect(),
            Block::Table(table) => table.lines(),
        };
        page.section(&heading, Vec::from_iter(blocks.iter().map(lines)).join(&String::new()));
    }
    page.text
}

/// Those that have something to say. A matrix keeps to `width` characters.
pub fn sections(run: &Run, named: &[String], width: usize) -> Vec<Section> {
    let (posterior, mut sections) = (&run.posterior, Vec::new());
    let mut add = |heading: &str, mut blocks: Vec<Block>| {
        blocks.retain(|block| match block {
            Block::Prose(lines) | Block::Lines(lines) => !lines.is_empty(),
            Block::Table(table) => !table.is_empty(),
        });
        sections.extend((!blocks.is_empty()).then(|| Section { heading: heading.to_owned(), blocks }));
    };
    let tables = |tables: Vec<Table>| tables.into_iter().map(Block::Table).collect();
    add("Data", vec![Block::Prose(run.data.clone())]);
    add("Plan", vec![Block::Lines(run.plan.clone())]);
    let (variables, abbreviated) = variables::tables(&posterior.variables, named);
    add(&heading(run), tables(variables));
    posterior.covariance.iter().for_each(|matrix| add("Covariance", tables(covariance(matrix, width))));
    add("Most probable together", tables(vec![decoded(&posterior.decoded)]));
    for joint in &posterior.joints {
        let mut table =
            Table::new(joint.names.iter().map(|name| Column::text(name)).chain([Column::number("probability")]));
        joint.rows.iter().for_each(|(labels, p)| table.row(labels.iter().cloned().chain([format!("{p:.4}")])));
        add("Joint distribution", tables(vec![table]));
    }
    add("Fit", tables(vec![fit(posterior, run.goal)]));
    posterior
        .predictions
        .iter()
        .for_each(|each| add(&format!("Predictions of {}", each.name), tables(prediction(each))));
    let mut notes = posterior.notes.clone();
    notes.extend(abbreviated.map(|name| match named.iter().any(|named| named == name) {
        true => "--json gives every element.".to_owned(),
        false => format!("--only {name} shows more of one node, and --json gives every element."),
    }));
    add("Notes", vec![Block::Prose(notes)]);
    sections
}

/// The result of `bn sweep`.
pub fn sweep(sweep: &Sweep, seed: Option<u64>, terminal: Terminal) -> String {
    let settings = sweep.settings.iter().map(|name| Column::text(name));
    let (mut page, mut table) = (
        Page { text: String::new(), terminal },
        Table::new(settings.chain(sweep.scores.iter().map(|name| Column::number(name)))),
    );
    for point in &sweep.points {
        let figure = |(score, key): (&Option<f64>, &&str)| {
            digits::or_absent(*score, |value| {
                if matches!(*key, "log_evidence" | "objective") { to_scale(value, 0.1) } else { significant(value, 4) }
            })
        };
        table.row(point.values.iter().cloned().chain(point.scores.iter().zip(&sweep.keys).map(figure)));
    }
    let seed = seed.map(|seed| format!(" (--seed {seed})")).unwrap_or_default();
    page.section(&format!("{}{seed}", counted(sweep.points.len(), "run")), table.lines());
    page.text
}

/// The result of `bn check`. `data` is absent if none was bound.
pub fn check(name: &str, model: &Model, data: Option<&[String]>, terminal: Terminal) -> String {
    let mut page = Page { text: String::new(), terminal };
    page.section("Data", page.prose(data.unwrap_or_default()));
    let latent = |node: &&Node| node.is_random() && !node.is_observed();
    let line = |heading: &str, names: Vec<&str>| (!names.is_empty()).then(|| format!("{heading}{}", names.join(", ")));
    let lines = [
        line("plates    ", model.plates.iter().map(|plate| plate.name.as_str()).collect()),
        line("latent    ", model.nodes.iter().filter(latent).map(|node| node.name.as_str()).collect()),
        line("observed  ", model.nodes.iter().filter(|node| node.is_observed()).map(|node| &*node.name).collect()),
    ];
    page.section("Model", page.prose(&Vec::from_iter(lines.into_iter().flatten())));
    let subject = if data.is_some() { "or its data" } else { "(no data was read)" };
    page.heading(&format!("No errors in {name} {subject}."));
    page.text
}

struct Page {
    text: String,
    terminal: Terminal,
}

impl Page {
    fn heading(&mut self, heading: &str) {
        if !self.text.is_empty() {
            self.text.push('\n');
        }
        for line in self.terminal.wrap(heading, 0) {
            self.text += &if self.terminal.colour { format!("\x1b[1m{line}\x1b[0m\n") } else { line + "\n" };
        }
    }

    /// Adds printable lines under a heading, if there are any.
    fn section(&mut self, heading: &str, lines: Vec<String>) {
        if !lines.is_empty() {
            self.heading(heading);
        }
        for line in lines {
            self.text += format!("  {line}").trim_end();
            self.text.push('\n');
        }
    }

    /// Paragraphs, each with a hanging indent.
    fn prose(&self, paragraphs: &[String]) -> Vec<String> {
        let hang = |(place, line): (usize, String)| if place == 0 { line } else { format!("  {line}") };
        paragraphs.iter().flat_map(|text| self.terminal.wrap(text, 4).into_iter().enumerate().map(hang)).collect()
    }
}

/// Says what kind of result follows, and how to repeat it.
pub fn heading(run: &Run) -> String {
    let kind = match (run.goal, run.posterior.sampling) {
        (Goal::Map, _) => "Maximum a posteriori estimate".to_owned(),
        (Goal::Mle, _) => "Maximum likelihood estimate".to_owned(),
        (_, None) => "Posterior, exact".to_owned(),
        (_, Some(sampling)) if run.posterior.exact => {
            let draws = counted(sampling.chains * sampling.draws, "independent draw");
            format!("Posterior, exact, with {draws} where there is no formula")
        }
        (_, Some(sampling)) => format!(
            "Posterior, from {} of {}{} after {} of warm-up",
            counted(sampling.chains, "chain"),
            counted(sampling.draws, "draw"),
            if sampling.thin > 1 { format!(", thinned by {},", sampling.thin) } else { String::new() },
            grouped(sampling.warmup),
        ),
    };
    match run.seed {
        Some(seed) => format!("{kind} (--seed {seed})"),
        None => kind,
    }
}

fn decoded(labels: &[(String, String)]) -> Table {
    let (mut table, excerpt) = (Table::new([Column::text(""), Column::text("")]), Excerpt::long(labels.len()));
    for row in excerpt.shown() {
        if excerpt.resumes_at(row) {
            table.remark(format!("… {} more, which --json gives", grouped(excerpt.hidden.len())));
        }
        table.row([labels[row].0.clone(), labels[row].1.clone()]);
    }
    table
}

fn fit(posterior: &Posterior, goal: Goal) -> Table {
    let maximised = if goal == Goal::Mle { "log likelihood at the estimate" } else { "log density at the estimate" };
    let mut table = Table::new([Column::text(""), Column::number("")]);
    for (name, value) in [
        ("log evidence", posterior.log_evidence),
        ("log partition", posterior.log_partition),
        (maximised, posterior.objective),
    ] {
        if let Some(value) = value {
            table.row([name.to_owned(), to_scale(value, 0.1)]);
        }
    }
    for (name, rmse) in &posterior.fit {
        table.row([format!("RMSE of {name} on the training data"), significant(*rmse, 4)]);
    }
    for (name, rmse) in &posterior.fit_of_means {
        table.row([format!("RMSE of {name} with each factor at its mean"), significant(*rmse, 4)]);
    }
    table
}

/// The matrix, in as many blocks of columns as the width calls for.
fn covariance(covariance: &Covariance, width: usize) -> Vec<Table> {
    let order = covariance.names.len();
    let shown = if order <= WHOLE_MATRIX { order } else { CORNER };
    let at = |row: usize, column: usize| covariance.values[row * order + column];
    let variances = digits::shared((0..shown).map(|row| at(row, row).unwrap_or(0.0)).collect());
    let cell = |row: usize, column: usize| {
        let scale = variances[row].sqrt() * variances[column].sqrt();
        let scale = if variances[row] == variances[column] { variances[row] } else { scale };
        digits::or_absent(at(row, column), |value| to_scale(value, scale))
    };
    let block = |start: usize, end: usize| {
        let headings = covariance.names[start..end].iter().map(|name| Column::number(name));
        let mut table = Table::new([Column::text("")].into_iter().chain(headings));
        for row in 0..shown {
            table.row([covariance.names[row].clone()].into_iter().chain((start..end).map(|column| cell(row, column))));
        }
        table
    };

    let mut blocks = Vec::new();
    let mut start = 0;
    while start < shown {
        let end = (start + 2..=shown).rfind(|&end| block(start, end).width() + 2 <= width).unwrap_or(start + 1);
        blocks.push(block(start, end));
        start = end;
    }
    if let Some(last) = blocks.last_mut().filter(|_| shown < order) {
        last.remark(format!("… the corner of a {0} × {0} matrix, which --json gives whole", grouped(order)));
    }
    blocks
}

fn prediction(prediction: &Prediction) -> Vec<Table> {
    let count = prediction.classes.as_ref().map_or(prediction.mean.len(), |classes| classes.best.len());
    let inputs = &prediction.inputs[..prediction.inputs.len().min(INPUTS)];
    let numeric = |values: &[String]| values.iter().all(|value| value.parse::<f64>().is_ok());
    let columns =
        inputs.iter().map(|(name, values)| if numeric(values) { Column::number(name) } else { Column::text(name) });
    let results = match prediction.classes {
        Some(_) => [Column::text("label"), Column::number("probability")],
        None => ["mean", "sd"].map(Column::number),
    };
    let mut table = Table::new([Column::number("row")].into_iter().chain(columns).chain(results));

    let excerpt = Excerpt::short(count);
    let scales =
        digits::shared(excerpt.shown().map(|row| prediction.sd.get(row).copied().flatten().unwrap_or(0.0)).collect());
    for (row, scale) in excerpt.shown().zip(scales) {
        if excerpt.resumes_at(row) {
            table.remark(format!("… {}, which --json gives", counted(excerpt.hidden.len(), "more row")));
        }
        let inputs = inputs.iter().map(|(_, values)| values.get(row).cloned().unwrap_or_default());
        let results = match &prediction.classes {
            Some(Classes { labels, probs, best }) => {
                [labels[best[row]].clone(), format!("{:.3}", probs[row * labels.len() + best[row]])]
            }
            None => [prediction.mean[row], prediction.sd[row]]
                .map(|moment| digits::or_absent(moment, |value| to_scale(value, scale))),
        };
        table.row([(row + 1).to_string()].into_iter().chain(inputs).chain(results));
    }
    [table].into_iter().chain(prediction.score.map(score)).collect()
}

fn score(score: Score) -> Table {
    let figure = |value| digits::or_absent(value, |value| significant(value, 4));
    let mut table = Table::new([Column::text(""), Column::number("")]);
    let (name, value) = score.accuracy.map_or(("RMSE", score.rmse), |accuracy| ("accuracy", Some(accuracy)));
    table.row([format!("{name} over {}", counted(score.rows, "scored row")), figure(value)]);
    table.row(["mean log density".to_owned(), figure(score.log_density)]);
    if score.accuracy.is_none() {
        table.row(["share inside the 90% interval".to_owned(), format!("{:.3}", score.coverage_90)]);
    }
    table
}
