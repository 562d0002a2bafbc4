//! Matrices as colours: what was observed, what the model makes of it, and the difference.

use colorous::Gradient;

use super::frame::{Frame, Key, keyed, panel, titled};
use super::scale::{Scale, TICK_SIZE, range, steps};
use crate::posterior::Matrix;
use crate::render::canvas::{Canvas, INK, Pen, Point, Rect, Text};

/// An odd count, so that the middle of a scale has the middle colour.
const SHADES: usize = 63;
/// Some kind of colour vision takes any grey for one of the colours, so a cell with no value is white, with a speck.
const SPECK: &str = "#777777";

struct Colours {
    gradient: Gradient,
    /// From the start of the gradient to its end.
    scale: Scale,
}

/// The observed matrix, its mean and their difference; or the mean alone, of a latent node.
pub fn heatmap(matrix: &Matrix) -> Canvas {
    let colours = Colours::sequential(matrix.observed.iter().chain(&matrix.mean).copied());
    let (name, size) = (&matrix.name, size(matrix, if matrix.observed.is_empty() { 340.0 } else { 250.0 }));
    let mean = draw(matrix, &matrix.mean, size, &colours, matrix.observed.is_empty());
    let mut panels = vec![titled(colours.with_bar(mean, size), &matrix.title)];
    if !matrix.observed.is_empty() {
        let difference: Vec<f64> = matrix.observed.iter().zip(&matrix.mean).map(|(seen, mean)| seen - mean).collect();
        let reach = range(difference.iter().flat_map(|&value| [value, -value]));
        let signs = Colours { gradient: colorous::RED_BLUE, scale: Scale::exactly("", reach).reversed() };
        panels.insert(0, titled(draw(matrix, &matrix.observed, size, &colours, true), &format!("Observed {name}")));
        panels.push(titled(signs.with_bar(draw(matrix, &difference, size, &signs, false), size), "Observed − mean"));
    }
    noted(panel(&panels, 3), matrix, matrix.observed.iter().chain(&matrix.mean).any(|value| value.is_nan()))
}

/// The observed matrix, and then each mean under its title, all in the same colours.
pub fn heatmaps(matrices: &[(String, Matrix)], columns: usize) -> Canvas {
    let first = &matrices[0].1;
    let colours =
        Colours::sequential(matrices.iter().flat_map(|(_, matrix)| &matrix.mean).chain(&first.observed).copied());
    let (size, has_data, mut panels) = (size(first, 210.0), !first.observed.is_empty(), Vec::new());
    for (row, matrices) in matrices.chunks(columns).enumerate() {
        if has_data {
            let observed =
                || titled(draw(first, &first.observed, size, &colours, true), &format!("Observed {}", first.name));
            panels.push(if row == 0 { observed() } else { Canvas::new() });
        }
        for (column, (title, matrix)) in matrices.iter().enumerate() {
            let mean = draw(matrix, &matrix.mean, size, &colours, column == 0 && (row > 0 || !has_data));
            panels.push(titled(if column + 1 == columns { colours.with_bar(mean, size) } else { mean }, title));
        }
    }
    noted(panel(&panels, columns + usize::from(has_data)), first, first.observed.iter().any(|value| value.is_nan()))
}

/// Cells are square, unless that would make a strip of the matrix.
fn size(matrix: &Matrix, longest: f64) -> Point {
    let [rows, columns] = matrix.axes.each_ref().map(|axis| axis.1.len() as f64);
    [columns, rows].map(|count| (count * (longest / rows.max(columns)).min(44.0)).max(90.0))
}

fn noted(canvas: Canvas, matrix: &Matrix, has_gaps: bool) -> Canvas {
    let canvas = keyed(canvas, &Vec::from_iter(has_gaps.then(|| (Key::Dot(Pen::solid(SPECK)), "no value".to_owned()))));
    let (shown @ [rows, columns], [all_rows, all_columns]) =
        (matrix.axes.each_ref().map(|axis| axis.1.len()), matrix.whole);
    let corner = format!("The first {rows} × {columns} cells of {all_rows} × {all_columns}");
    if shown == matrix.whole { canvas } else { titled(canvas, &corner) }
}

fn draw(matrix: &Matrix, values: &[f64], size: Point, colours: &Colours, names_rows: bool) -> Canvas {
    let [(down, rows), (across, columns)] = &matrix.axes;
    let y = Scale::of_labels(if names_rows { down } else { "" }, rows).reversed();
    let (mut frame, mut tiles) = (Frame::new(size, Scale::of_labels(across, columns), y), vec![Vec::new(); SHADES + 1]);
    for (cell, &value) in values.iter().enumerate() {
        let [x, y] = [cell % columns.len(), cell / columns.len()].map(|place| place as f64);
        let shade = if value.is_nan() { SHADES } else { colours.shade(value) };
        let reach = if value.is_nan() { 0.14 } else { 0.5 };
        tiles[shade].push(frame.between([x - reach, y - reach], [x + reach, y + reach]));
    }
    tiles.iter().enumerate().for_each(|(shade, tiles)| frame.canvas.tiles(tiles, &colours.colour(shade)));
    frame.finish(true)
}

impl Colours {
    fn sequential(values: impl Iterator<Item = f64>) -> Self {
        let [low, high] = range(values);
        let step = steps(high / 20.0 - low / 20.0).next().unwrap_or(1.0);
        Self {
            gradient: colorous::VIRIDIS,
            scale: Scale::exactly("", [(low / step).floor() * step, (high / step).ceil() * step]),
        }
    }

    fn shade(&self, value: f64) -> usize {
        (self.scale.share(value) * (SHADES - 1) as f64).round() as usize
    }

    fn colour(&self, shade: usize) -> String {
        if shade == SHADES {
            SPECK.to_owned()
        } else {
            format!("#{:x}", self.gradient.eval_continuous(shade as f64 / (SHADES - 1) as f64))
        }
    }

    fn with_bar(&self, mut canvas: Canvas, [width, height]: Point) -> Canvas {
        let rising = Scale::exactly("", range(self.scale.ends));
        let (left, right, [low, high]) = (width + 10.0, width + 22.0, rising.ends);
        for step in 0..SHADES {
            let [from, middle, to] = [0.0, 0.5, 1.0].map(|part| (step as f64 + part) / SHADES as f64);
            let tile = Rect::between([left, height * (1.0 - from)], [right, height * (1.0 - to)]);
            canvas.tiles(&[tile], &self.colour(self.shade(low * (1.0 - middle) + high * middle)));
        }
        canvas.rect(Rect::between([left, 0.0], [right, height]), 0.0, Pen::line(INK, 0.8));
        for (value, label) in rising.ticks(height, false).0 {
            let y = height * (1.0 - rising.share(value));
            canvas.line(&[[right, y], [right + 3.0, y]], Pen::line(INK, 0.8));
            canvas.text(&Text::plain(&label, TICK_SIZE), [right + 6.0, y], 0.0);
        }
        canvas
    }
}
