//! Draws, predictions and sweeps as tables for other programs.

use std::borrow::Cow;
use std::io::{self, Write};

use crate::posterior::saved::Manifest;
use crate::posterior::{Draws, Labelled, Prediction, Sweep};

/// Text that a spreadsheet would run as a formula gets an apostrophe before it.
pub fn inert(text: &str) -> Cow<'_, str> {
    let is_formula = text.trim_start().starts_with(['=', '+', '-', '@']) || text.starts_with(['\t', '\r']);
    if is_formula && !text.parse().is_ok_and(f64::is_finite) { format!("'{text}").into() } else { text.into() }
}

/// A row for each draw and a column for each element, under the names that R's `posterior` uses.
pub fn draws(out: &mut dyn Write, draws: &Draws) -> io::Result<()> {
    let (mut table, columns) = (csv::Writer::from_writer(out), columns(draws));
    let names = columns.iter().map(|(node, place)| inert(&node.element_name(*place)).into_owned());
    table.write_record([".chain", ".iteration", ".draw"].map(String::from).into_iter().chain(names))?;
    for draw in 0..draws.len() {
        let counts = [draw / draws.each, draw % draws.each, draw].map(|count| (count + 1).to_string());
        let cells = columns.iter().map(|&(node, place)| {
            let value = node.values[draw * node.width() + place];
            node.labels
                .get((value as usize).wrapping_sub(1))
                .map_or_else(|| number(Some(value)), |label| inert(label).into_owned())
        });
        table.write_record(counts.into_iter().chain(cells))?;
    }
    table.flush()
}

/// One chain as CmdStan writes it: elements go by their positions, first index fastest, and so do labels.
pub fn stan_chain(out: &mut dyn Write, manifest: &Manifest, draws: &Draws, chain: usize) -> io::Result<()> {
    let positions = |&(node, place): &(&Labelled, usize)| {
        let mut rest = node.element(place);
        Vec::from_iter(node.axes.iter().rev().map(|(_, axis)| {
            let position = rest % axis.size();
            rest /= axis.size();
            position + 1
        }))
    };
    let mut columns = columns(draws);
    columns.chunk_by_mut(|a, b| a.0.name == b.0.name).for_each(|node| node.sort_by_cached_key(positions));
    let (thin, id) = (manifest.options.thin * draws.stride, draws.chains[chain] + 1);
    writeln!(out, "# stan_version_major = 2\n# stan_version_minor = 36\n# stan_version_patch = 0\n# model = bn")?;
    writeln!(out, "# method = sample\n#   sample\n#     num_samples = {}\n#     num_warmup = 0", draws.each * thin)?;
    writeln!(out, "#     save_warmup = 0\n#     thin = {thin}\n#     algorithm = fixed_param")?;
    writeln!(out, "# id = {id}\n# random\n#   seed = {}", manifest.seed)?;
    let name = |column: &(&Labelled, usize)| {
        let stem = column.0.name.replace(|c: char| !c.is_alphanumeric(), "_");
        positions(column).iter().rev().fold(stem, |name, position| format!("{name}.{position}"))
    };
    writeln!(out, "{}", Vec::from_iter(columns.iter().map(name)).join(","))?;
    (chain * draws.each..(chain + 1) * draws.each).try_for_each(|draw| {
        let cells = columns.iter().map(|&(node, place)| node.values[draw * node.width() + place]);
        let cells = cells.map(|value| if value.is_nan() { "nan".to_owned() } else { number(Some(value)) });
        writeln!(out, "{}", Vec::from_iter(cells).join(","))
    })
}

/// The inputs of each row, and its mean and standard deviation or its label and the probability of each.
pub fn prediction(out: &mut dyn Write, prediction: &Prediction) -> io::Result<()> {
    let (mut table, Prediction { inputs, mean, sd, classes, .. }) = (csv::Writer::from_writer(out), prediction);
    let mut header: Vec<String> = inputs.iter().map(|(name, _)| name.clone()).collect();
    header.extend(["mean", "sd"].map(String::from).into_iter().filter(|_| !mean.is_empty()));
    let labels = classes.iter().flat_map(|classes| &classes.labels).map(|label| format!("p({label})"));
    header.extend(classes.iter().map(|_| "label".to_owned()).chain(labels));
    table.write_record(header.iter().map(|name| inert(name).into_owned()))?;
    for row in 0..classes.as_ref().map_or(mean.len(), |classes| classes.best.len()) {
        let mut cells: Vec<String> = inputs.iter().map(|(_, values)| inert(&values[row]).into_owned()).collect();
        cells.extend([mean, sd].iter().filter_map(|list| list.get(row)).map(|value| number(*value)));
        if let Some(classes) = classes {
            cells.push(inert(&classes.labels[classes.best[row]]).into_owned());
            cells.extend(
                classes.probs[row * classes.labels.len()..][..classes.labels.len()].iter().map(|&p| number(Some(p))),
            );
        }
        table.write_record(cells)?;
    }
    table.flush()
}

pub fn sweep(out: &mut dyn Write, sweep: &Sweep) -> io::Result<()> {
    let mut table = csv::Writer::from_writer(out);
    table.write_record(sweep.settings.iter().map(String::as_str).chain(sweep.keys.iter().copied()))?;
    for point in &sweep.points {
        let values = point.values.iter().map(|value| inert(value).into_owned());
        table.write_record(values.chain(point.scores.iter().map(|&score| number(score))))?;
    }
    table.flush()
}

/// The elements that have draws, each as its node and its place there.
fn columns(draws: &Draws) -> Vec<(&Labelled, usize)> {
    let all = draws.nodes.iter().flat_map(|node| (0..node.width()).map(move |place| (node, place)));
    all.filter(|(node, place)| node.column(*place).any(|value| !value.is_nan())).collect()
}

/// The shortest text that reads back as the same number.
fn number(value: Option<f64>) -> String {
    match value.filter(|value| !value.is_nan()) {
        None => "NA".to_owned(),
        Some(value) if value.is_infinite() => if value > 0.0 { "Inf" } else { "-Inf" }.to_owned(),
        Some(value) => crate::data::number(value).to_string(),
    }
}
