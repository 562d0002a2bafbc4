//! The scores of a sweep against the setting that changes fastest.

use super::frame::{Frame, Key, keyed, panel};
use super::scale::Scale;
use super::{PALETTE, SMALL};
use crate::posterior::Sweep;
use crate::render::canvas::{Canvas, Pen};

/// A small figure for each score, with a line for each combination of the other settings.
pub fn scores(sweep: &Sweep) -> Canvas {
    let (last, run) = (sweep.settings.len() - 1, sweep.run);
    let labels: Vec<String> = sweep.points[..run].iter().map(|point| point.values[last].clone()).collect();
    let figure = |(score, name): (usize, &String)| {
        let values = || sweep.points.iter().map(move |point| point.scores[score].unwrap_or(f64::NAN));
        let mut frame =
            Frame::new(SMALL, Scale::of_labels(&sweep.settings[last], &labels), Scale::around(name, values()));
        for (line, colour) in Vec::from_iter(values()).chunks(run).zip(PALETTE.iter().cycle()) {
            let points = line.iter().enumerate().map(|(place, &value)| [place as f64, value]);
            frame.line(points.clone(), Pen::line(colour, 1.5));
            points.for_each(|point| frame.dot(point, 3.0, Pen::solid(colour)));
        }
        frame.finish(false)
    };
    let figures: Vec<Canvas> = sweep.scores.iter().enumerate().map(figure).collect();
    let lines = sweep.points.iter().step_by(run).zip(PALETTE.iter().cycle()).filter(|_| last > 0);
    let keys = lines.map(|(point, colour)| (Key::Line(Pen::line(colour, 2.0)), sweep.title(&point.values[..last])));
    keyed(panel(&figures, super::columns(figures.len())), &Vec::from_iter(keys))
}
