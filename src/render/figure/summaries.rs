//! Summaries side by side: intervals in a forest plot, and probabilities as bars.

use super::frame::{Frame, Key, keyed, panel, titled};
use super::scale::{Scale, TICK_SIZE};
use super::{BLUE, GREY, LARGE, PALETTE, VERMILION};
use crate::render::canvas::{Canvas, Pen, Text};

const ROW: f64 = 18.0;
const RANGE: Pen = Pen::line(BLUE, 1.8);
const TRUTH: Pen = Pen::line(VERMILION, 1.5);

pub struct Interval {
    pub name: String,
    /// The median, or an estimate.
    pub centre: f64,
    /// The 5% and 95% quantiles.
    pub ends: Option<[f64; 2]>,
    pub truth: Option<f64>,
}

/// The probabilities of the labels of one node.
pub struct Bars {
    pub name: String,
    pub labels: Vec<String>,
    /// What the elements run over, and their labels there. Absent for a single element.
    pub along: Option<(String, Vec<String>)>,
    /// By element and label.
    pub probs: Vec<Vec<f64>>,
}

pub fn forest(intervals: &[Interval]) -> Canvas {
    let names: Vec<String> = intervals.iter().map(|interval| interval.name.clone()).collect();
    let values =
        intervals.iter().flat_map(|each| each.ends.into_iter().flatten().chain([each.centre]).chain(each.truth));
    let x = Scale::around("value", values);
    let has_zero = x.ends[0] < 0.0 && x.ends[1] > 0.0;
    let size = [400.0, ROW * names.len().max(2) as f64];
    let mut frame = Frame::new(size, x, Scale::of_labels("", &names).reversed());
    if has_zero {
        frame.rule(0.0, Pen::line(GREY, 0.8).dashed());
    }
    for (interval, row) in intervals.iter().zip(0_u32..) {
        let y = f64::from(row);
        frame.line(interval.ends.into_iter().flatten().map(|x| [x, y]), RANGE);
        frame.dot([interval.centre, y], 3.2, Pen::solid(BLUE));
        frame.dot([interval.truth.unwrap_or(f64::NAN), y], 4.0, TRUTH);
    }
    let is_estimate = intervals.iter().all(|interval| interval.ends.is_none());
    let mut keys = vec![(Key::Dot(Pen::solid(BLUE)), if is_estimate { "estimate" } else { "median" }.to_owned())];
    keys.extend((!is_estimate).then(|| (Key::Line(RANGE), "90% interval".to_owned())));
    keys.extend(intervals.iter().any(|each| each.truth.is_some()).then(|| (Key::Dot(TRUTH), "true value".to_owned())));
    keyed(frame.finish(false), &keys)
}

pub fn bars(nodes: &[Bars]) -> Canvas {
    let figure = |node: &Bars| match &node.along {
        Some((plate, places)) => titled(stacked(node, plate, places), &node.name),
        None => titled(single(node, if nodes.len() == 1 { 320.0 } else { 170.0 }), &node.name),
    };
    let columns = if nodes.iter().any(|node| node.along.is_some()) { 1 } else { super::columns(nodes.len()) };
    panel(&Vec::from_iter(nodes.iter().map(figure)), columns)
}

/// The places of the likeliest labels, in their own order.
fn likeliest(node: &Bars, most: usize) -> Vec<usize> {
    let total = |label: &usize| node.probs.iter().map(|probs| probs[*label]).sum::<f64>();
    let mut totals: Vec<(f64, usize)> = (0..node.labels.len()).map(|label| (total(&label), label)).collect();
    totals.sort_by(|a, b| b.0.total_cmp(&a.0));
    let mut places: Vec<usize> = totals.into_iter().take(most).map(|pair| pair.1).collect();
    places.sort_unstable();
    places
}

/// The labels that are shown and their probabilities by element, with the rest as one.
fn shown(node: &Bars, most: usize) -> (Vec<String>, Vec<Vec<f64>>) {
    if node.labels.len() <= most {
        return (node.labels.clone(), node.probs.clone());
    }
    let places = likeliest(node, most - 1);
    let labels = places.iter().map(|&place| node.labels[place].clone());
    let merged = |probs: &Vec<f64>| {
        let kept: Vec<f64> = places.iter().map(|&place| probs[place]).collect();
        [&kept[..], &[(1.0 - kept.iter().sum::<f64>()).max(0.0)]].concat()
    };
    let rest = format!("{} others", node.labels.len() - places.len());
    (labels.chain([rest]).collect(), node.probs.iter().map(merged).collect())
}

fn single(node: &Bars, width: f64) -> Canvas {
    let (labels, probs) = shown(node, 30);
    let y = Scale::of_labels("", &labels).reversed();
    let mut frame = Frame::new([width, 22.0 * labels.len() as f64], Scale::exactly("probability", [0.0, 1.0]), y);
    for (&p, row) in probs[0].iter().zip(0_u32..) {
        let bar = frame.between([0.0, f64::from(row) - 0.35], [p, f64::from(row) + 0.35]);
        frame.canvas.rect(bar, 0.0, Pen::solid(BLUE));
        let at = [bar.high[0] + 4.0, bar.low[1].midpoint(bar.high[1])];
        frame.canvas.text(&Text::plain(&format!("{p:.3}"), TICK_SIZE), at, 0.0);
    }
    frame.finish(false)
}

fn stacked(node: &Bars, plate: &str, places: &[String]) -> Canvas {
    let (labels, probs) = shown(node, PALETTE.len());
    let size = [(44.0 * places.len() as f64).clamp(160.0, LARGE[0] + 100.0), 150.0];
    let mut frame = Frame::new(size, Scale::of_labels(plate, places), Scale::exactly("probability", [0.0, 1.0]));
    let reach = if places.len() > 60 { 0.5 } else { 0.42 };
    for (label, colour) in PALETTE.iter().enumerate().take(labels.len()) {
        let tile = |(probs, place): (&Vec<f64>, u32)| {
            let (x, below) = (f64::from(place), probs[..label].iter().sum::<f64>());
            frame.between([x - reach, below], [x + reach, below + probs[label]])
        };
        let tiles: Vec<_> = probs.iter().zip(0..).map(tile).collect();
        frame.canvas.tiles(&tiles, colour);
    }
    let keys: Vec<_> =
        PALETTE.iter().zip(labels).map(|(colour, label)| (Key::Patch(Pen::solid(colour)), label)).collect();
    keyed(frame.finish(false), &keys)
}
