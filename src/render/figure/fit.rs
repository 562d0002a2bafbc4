//! The data with the mean and the band that the model predicts for it.

use super::frame::{Frame, Key, keyed, panel, titled};
use super::scale::{Scale, range};
use super::{BLUE, GREY, LARGE, PALETTE, SMALL};
use crate::posterior::{Along, Curve};
use crate::render::canvas::{Canvas, INK, Pen, Point};

/// The band reaches this many standard deviations from the mean.
const REACH: f64 = 2.0;
const MEAN: Pen = Pen::line(BLUE, 1.8);
const BAND: Pen = Pen::solid(BLUE).faded(0.2);
const BAR: Pen = Pen::line(BLUE, 1.2).faded(0.45);
const BOUND: Pen = Pen::line(PALETTE[1], 1.0);
const POINT: Pen = Pen::solid(INK);

pub fn fit(curve: &Curve) -> Canvas {
    let (mut x, y) = scales(&[curve]);
    let title = if curve.basis.is_empty() { String::new() } else { std::mem::take(&mut x.title) };
    let mut whole = keyed(draw(curve, LARGE, x.clone(), y), &keys(curve));
    if !curve.basis.is_empty() {
        let y = Scale::around("basis", curve.basis.iter().flatten().copied());
        x.title = title;
        let mut frame = Frame::new([LARGE[0], 80.0], x, y);
        for (function, colour) in curve.basis.iter().zip(PALETTE[..6].iter().cycle()) {
            frame.line(curve.x.iter().zip(function).map(|(&x, &y)| [x, y]), Pen::line(colour, 1.1));
        }
        whole.paste(&frame.finish(false), [0.0, whole.bounds.high[1] + 14.0]);
    }
    whole
}

/// Small figures on common axes, each under its title.
pub fn fits(curves: &[(String, Curve)], columns: usize) -> Canvas {
    let (x, y) = scales(&Vec::from_iter(curves.iter().map(|(_, curve)| curve)));
    let figure = |(title, curve): &(String, Curve)| titled(draw(curve, SMALL, x.clone(), y.clone()), title);
    keyed(panel(&Vec::from_iter(curves.iter().map(figure)), columns), &keys(&curves[0].1))
}

fn band(curve: &Curve) -> impl Iterator<Item = [f64; 2]> {
    let edge = |mean: f64, step: f64| (mean + step).clamp(curve.support[0], curve.support[1]);
    curve.mean.iter().zip(&curve.sd).map(move |(&mean, sd)| [edge(mean, -REACH * sd), edge(mean, REACH * sd)])
}

fn scales(curves: &[&Curve]) -> (Scale, Scale) {
    let (first, points) = (curves[0], || curves.iter().flat_map(|curve| curve.points.iter().chain(&curve.censored)));
    let xs = points().map(|point| point[0]).chain(curves.iter().flat_map(|curve| curve.x.iter().copied()));
    let [low, high] =
        range(points().map(|point| point[1]).chain(curves.iter().flat_map(|curve| curve.mean.iter().copied())));
    // A band that is far wider than the data would squash them into a line.
    let edges = curves.iter().flat_map(|curve| band(curve).flatten());
    let edges = edges.map(|edge| edge.clamp(low - 2.0 * (high - low), high + 2.0 * (high - low)));
    let x = match &first.along {
        Along::Series(labels) | Along::Items(labels) => Scale::of_labels(&first.x_name, labels),
        Along::Input | Along::Mean => Scale::around(&first.x_name, xs),
    };
    (x, Scale::around(&first.y_name, edges.chain([low, high])))
}

fn draw(curve: &Curve, size: Point, x: Scale, y: Scale) -> Canvas {
    let mut frame = Frame::new(size, x, y);
    let (count, means) = (curve.points.len() as f64, curve.x.iter().zip(&curve.mean).map(|(&x, &mean)| [x, mean]));
    let edges = curve.x.iter().zip(band(curve)).filter(|(_, edges)| edges.iter().all(|edge| edge.is_finite()));
    let edges: Vec<[Point; 2]> = edges.map(|(&x, edges)| edges.map(|y| frame.at([x, y]))).collect();
    if is_joined(curve) {
        let outline = edges.iter().map(|pair| pair[0]).chain(edges.iter().rev().map(|pair| pair[1]));
        frame.canvas.line(&Vec::from_iter(outline), BAND);
    } else {
        frame.canvas.lines(edges.iter().map(|pair| &pair[..]), if count > 100.0 { BAR.faded(0.15) } else { BAR });
    }
    let radius = if count > 500.0 || size == SMALL { 1.5 } else { 2.3 };
    let pen = POINT.faded((12.0 / count.sqrt()).clamp(0.25, 0.8));
    curve.points.iter().for_each(|&point| frame.dot(point, radius, pen));
    curve.censored.iter().for_each(|&point| frame.dot(point, radius + 0.3, BOUND));
    match curve.along {
        Along::Input | Along::Series(_) => frame.line(means, MEAN),
        Along::Items(_) => means.for_each(|point| frame.dot(point, radius + 0.5, Pen::solid(BLUE))),
        Along::Mean => frame.line(range(curve.x.iter().copied()).map(|x| [x, x]), Pen::line(GREY, 1.2).dashed()),
    }
    frame.finish(false)
}

fn is_joined(curve: &Curve) -> bool {
    matches!(curve.along, Along::Input | Along::Series(_))
}

fn keys(curve: &Curve) -> Vec<(Key<'static>, String)> {
    let mean = match curve.along {
        Along::Input | Along::Series(_) => Key::Line(MEAN),
        Along::Items(_) => Key::Dot(Pen::solid(BLUE)),
        Along::Mean => Key::Line(Pen::line(GREY, 1.2).dashed()),
    };
    let data = if curve.rows > curve.x.len().max(curve.points.len()) { "a sample of the data" } else { "data" };
    let mut keys = vec![(Key::Dot(POINT), data.to_owned()), (mean, "predictive mean".to_owned())];
    keys.extend((!curve.censored.is_empty()).then(|| (Key::Dot(BOUND), "censored".to_owned())));
    let key = if is_joined(curve) { Key::Patch(BAND) } else { Key::Line(BAR) };
    keys.extend(curve.sd.iter().any(|sd| sd.is_finite()).then(|| (key, format!("± {REACH} sd, noise included"))));
    keys
}
