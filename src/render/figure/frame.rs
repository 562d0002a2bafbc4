//! A pair of axes, with the title and the legend above them, where they hide nothing.

use super::scale::{Scale, TICK_SIZE};
use crate::render::canvas::{Canvas, INK, Pen, Point, Rect, Text, shortened};

const TITLE_SIZE: f64 = 13.0;
const AXIS_SIZE: f64 = 12.0;
const RULE: Pen = Pen::line(INK, 0.8);

/// Its origin is the top left corner of the axes.
pub struct Frame {
    pub canvas: Canvas,
    pub size: Point,
    x: Scale,
    y: Scale,
}

/// What stands for a series in a legend.
#[derive(Clone, Copy)]
pub enum Key<'a> {
    Dot(Pen<'a>),
    Line(Pen<'a>),
    Patch(Pen<'a>),
}

impl Frame {
    pub fn new(size: Point, x: Scale, y: Scale) -> Self {
        Self { canvas: Canvas::new(), size, x, y }
    }

    pub fn at(&self, [x, y]: Point) -> Point {
        [self.size[0] * self.x.share(x), self.size[1] * (1.0 - self.y.share(y))]
    }

    /// A point that is not finite leaves a gap.
    pub fn line(&mut self, points: impl IntoIterator<Item = Point>, pen: Pen) {
        let points: Vec<Point> = points.into_iter().map(|point| self.at(point)).collect();
        self.canvas.lines(points.split(|point| point[0].is_nan() || point[1].is_nan()), pen);
    }

    pub fn dot(&mut self, point: Point, radius: f64, pen: Pen) {
        if point.iter().all(|value| value.is_finite()) {
            self.canvas.ellipse(self.at(point), [radius; 2], pen);
        }
    }

    pub fn between(&self, a: Point, b: Point) -> Rect {
        Rect::between(self.at(a), self.at(b))
    }

    /// A line from the bottom to the top.
    pub fn rule(&mut self, x: f64, pen: Pen) {
        self.line(self.y.ends.map(|y| [x, y]), pen);
    }

    /// Draws the axes. A frame with no border has only the left and the bottom ones.
    pub fn finish(mut self, has_border: bool) -> Canvas {
        let [width, height] = self.size;
        match has_border {
            true => self.canvas.rect(Rect::between([0.0; 2], self.size), 0.0, RULE),
            false => self.canvas.line(&[[0.0, 0.0], [0.0, height], self.size], RULE),
        }
        let (mut below, mut beside) = (Canvas::new(), Canvas::new());
        let (ticks, is_upright) = self.x.ticks(width, true);
        for (value, label) in ticks {
            let (x, label) = (width * self.x.share(value), Text::plain(&label, TICK_SIZE));
            below.line(&[[x, 0.0], [x, 4.0]], RULE);
            if is_upright { below.upright_text(&label, [x, 7.0], 1.0) } else { below.text(&label, [x, 14.0], 0.5) }
        }
        for (value, label) in self.y.ticks(height, false).0 {
            let y = height * (1.0 - self.y.share(value));
            beside.line(&[[-4.0, y], [0.0, y]], RULE);
            beside.text(&Text::plain(&label, TICK_SIZE), [-7.0, y], 1.0);
        }
        if !self.x.title.is_empty() {
            below.text(
                &fitted(&self.x.title, AXIS_SIZE, width),
                [width / 2.0, below.bounds.high[1].max(0.0) + 11.0],
                0.5,
            );
        }
        if !self.y.title.is_empty() {
            let at = [beside.bounds.low[0].min(0.0) - 12.0, height / 2.0];
            let title = fitted(&self.y.title, AXIS_SIZE, height);
            // A letter on its side is hard to read.
            if self.y.title.chars().count() == 1 {
                beside.text(&title, at, 0.5)
            } else {
                beside.upright_text(&title, at, 0.5)
            }
        }
        self.canvas.paste(&below, [0.0, height]);
        self.canvas.paste(&beside, [0.0; 2]);
        self.canvas
    }
}

/// Cut short if it is much longer than its axis.
fn fitted(title: &str, size: f64, length: f64) -> Text {
    Text::plain(&shortened(title, ((length + 80.0) / (0.6 * size)) as usize), size)
}

/// Adds a title above all that is drawn, from the left edge of the axes.
pub fn titled(mut canvas: Canvas, title: &str) -> Canvas {
    if !title.is_empty() {
        canvas.text(&Text::plain(title, TITLE_SIZE), [0.0, canvas.bounds.low[1].min(-2.0) - 11.0], 0.0);
    }
    canvas
}

/// Adds a legend above all that is drawn, in as many rows as the width calls for.
pub fn keyed(mut canvas: Canvas, keys: &[(Key, String)]) -> Canvas {
    let (mut legend, mut x, mut y) = (Canvas::new(), 0.0, 0.0);
    for (key, label) in keys {
        let label = Text::plain(&shortened(label, 48), TICK_SIZE);
        if x > 0.0 && x + 23.0 + label.width() > canvas.bounds.high[0] {
            (x, y) = (0.0, y + 16.0);
        }
        match *key {
            Key::Dot(pen) => legend.ellipse([x + 9.0, y], [2.8; 2], pen),
            Key::Line(pen) => legend.line(&[[x, y], [x + 18.0, y]], pen),
            Key::Patch(pen) => legend.rect(Rect::around([x + 9.0, y], [9.0, 5.0]), 0.0, pen),
        }
        legend.text(&label, [x + 23.0, y], 0.0);
        x += 23.0 + label.width() + 16.0;
    }
    if !keys.is_empty() {
        canvas.paste(&legend, [0.0, canvas.bounds.low[1].min(-2.0) - 11.0 - y]);
    }
    canvas
}

/// Panels in a grid, with the origin of the first as the origin of the whole.
pub fn panel(panels: &[Canvas], columns: usize) -> Canvas {
    let left = panels.iter().step_by(columns).map(|panel| panel.bounds.low[0]).fold(0.0, f64::min);
    let mut whole = Canvas::new();
    whole.paste(&Canvas::grid(panels, columns), [left, -2.0]);
    whole
}
