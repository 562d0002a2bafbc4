//! The draws of single elements: their histograms and their traces.

use super::frame::{Frame, Key, keyed, panel, titled};
use super::scale::{Scale, range, steps};
use super::{BLUE, LARGE, PALETTE, SMALL, VERMILION};
use crate::posterior::Trace;
use crate::render::canvas::{Canvas, Pen, Point};
use crate::render::summary::significant;

const MARK: Pen = Pen::line(VERMILION, 1.8).dashed();
/// A trace keeps the least and the greatest draw of so many stretches.
const STRETCHES: usize = 600;

/// Each under its title. Those of one element share their axis.
pub fn histograms(traces: &[(String, Trace)], columns: Option<usize>) -> Canvas {
    let sorted = |trace: &Trace| {
        let mut values: Vec<f64> =
            trace.chains.iter().flat_map(|chain| &chain.1).copied().filter(|x| x.is_finite()).collect();
        values.sort_unstable_by(f64::total_cmp);
        values
    };
    let all: Vec<Vec<f64>> = traces.iter().map(|(_, trace)| sorted(trace)).collect();
    let figure = |((title, trace), values): (&(String, Trace), &Vec<f64>)| {
        let alike = traces.iter().zip(&all).filter(|other| other.0.1.name == trace.name);
        let ends = range(alike.flat_map(|(_, values)| bulk(values)).chain(trace.mark.iter().map(|mark| mark.0)));
        let key =
            trace.mark.iter().map(|(value, what)| (Key::Line(MARK), format!("{what}: {}", significant(*value, 4))));
        let figure = histogram(trace, values, ends, if traces.len() == 1 { LARGE } else { SMALL });
        titled(keyed(figure, &Vec::from_iter(key)), title)
    };
    panel(&Vec::from_iter(traces.iter().zip(&all).map(figure)), columns.unwrap_or(super::columns(traces.len())))
}

/// The range of some sorted draws, less any tail so long that it would hide the rest.
fn bulk(sorted: &[f64]) -> [f64; 2] {
    let at = |share: f64| sorted.get((share * (sorted.len() as f64 - 1.0)) as usize).copied().unwrap_or(f64::NAN);
    let reach = 2.0 * (at(0.95) - at(0.05));
    if reach > 0.0 { [at(0.0).max(at(0.05) - reach), at(1.0).min(at(0.95) + reach)] } else { [at(0.0), at(1.0)] }
}

fn histogram(trace: &Trace, sorted: &[f64], ends: [f64; 2], size: Point) -> Canvas {
    let ([low, high], count) = (range(bulk(sorted)), sorted.len() as f64);
    let is_whole = sorted.iter().all(|x| x.fract() == 0.0);
    let least = (high - low) / (3.0 * count.cbrt()).clamp(5.0, 60.0);
    let width = steps(if is_whole { least.max(1.0) } else { least }).next().unwrap_or(1.0);
    let first = (low / width).floor() * width - if is_whole { 0.5 } else { 0.0 };
    let edge = |bin: usize| first + bin as f64 * width;
    let below = |bin: usize| sorted.partition_point(|&x| x < edge(bin)) as f64;
    let bins = (((high - first) / width) as usize).min(200) + 1;
    let heights: Vec<f64> = (0..bins).map(|bin| (below(bin + 1) - below(bin)) / count.max(1.0) / width).collect();
    let unseen = count - (below(bins) - below(0));
    let name = if unseen > 0.0 { format!("{} ({unseen} draws beyond)", trace.name) } else { trace.name.clone() };
    let x = Scale::around(&name, [ends[0], ends[1], first, edge(bins)]);
    let y = Scale::exactly("density", [0.0, 1.05 * heights.iter().copied().fold(1e-300, f64::max)]);
    let mut frame = Frame::new(size, if is_whole { x.whole() } else { x }, y);
    for (bin, &height) in heights.iter().enumerate().filter(|(_, height)| **height > 0.0) {
        let bar = frame.between([edge(bin), 0.0], [edge(bin + 1), height]);
        let gap = if bar.size()[0] > 4.0 { 0.6 } else { 0.0 };
        frame.canvas.rect(bar, 0.0, Pen { fill: BLUE, ..Pen::line("#ffffff", gap) }.faded(0.75));
    }
    trace.mark.iter().for_each(|mark| frame.rule(mark.0, MARK));
    frame.finish(false)
}

/// One above another, with a colour for each chain.
pub fn traces(traces: &[Trace]) -> Canvas {
    let size = [if traces.len() > 4 { 320.0 } else { LARGE[0] }, if traces.len() == 1 { 200.0 } else { 110.0 }];
    let columns = if traces.len() > 4 { 2 } else { 1 };
    let figure = |(place, trace): (usize, &Trace)| {
        let (count, draws) = (trace.chains[0].1.len(), trace.chains.iter().flat_map(|chain| chain.1.iter().copied()));
        let at = |draw: usize| (draw * trace.stride + 1) as f64;
        let x = Scale::exactly(if place + columns >= traces.len() { "draw" } else { "" }, [0.0, at(count.max(2) - 1)]);
        let (least, labels) = (
            trace.labels.first().map_or(0.0, |first| first.0),
            Vec::from_iter(trace.labels.iter().map(|label| label.1.clone())),
        );
        let y =
            if labels.is_empty() { Scale::around(&trace.name, draws) } else { Scale::of_labels(&trace.name, &labels) };
        let mut frame = Frame::new(size, x.whole(), y);
        for ((_, draws), colour) in trace.chains.iter().zip(PALETTE.iter().cycle()) {
            let stretch = count.div_ceil(STRETCHES);
            let points = draws.chunks(stretch).enumerate().flat_map(|(place, draws)| {
                let by_value = |a: &usize, b: &usize| draws[*a].total_cmp(&draws[*b]);
                let mut ends = Vec::from_iter(
                    (0..draws.len()).min_by(by_value).into_iter().chain((0..draws.len()).max_by(by_value)),
                );
                ends.sort_unstable();
                ends.dedup();
                ends.into_iter().map(move |draw| [at(place * stretch + draw), draws[draw] - least])
            });
            points.clone().filter(|_| count == 1).for_each(|point| frame.dot(point, 2.5, Pen::solid(colour)));
            frame.line(points, Pen::line(colour, 0.6).faded(0.75));
        }
        frame.finish(false)
    };
    let key = |((chain, _), colour): (&(u64, Vec<f64>), &'static str)| {
        (Key::Line(Pen::line(colour, 2.0)), format!("chain {}", chain + 1))
    };
    let keys: Vec<_> = traces[0].chains.iter().zip(PALETTE).map(key).collect();
    let whole = panel(&Vec::from_iter(traces.iter().enumerate().map(figure)), columns);
    keyed(whole, if traces[0].chains.len() <= PALETTE.len() { &keys } else { &[] })
}
