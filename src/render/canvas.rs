//! Drawing in SVG. A canvas grows to hold whatever is drawn on it, so nothing is ever clipped.

use std::fmt::Write;
use std::sync::LazyLock;

use ttf_parser::Face;

use super::terminal::printable;

pub const INK: &str = "#222222";
/// Verdana is about as wide as DejaVu Sans, by which text is measured.
const SANS: &str = "'DejaVu Sans', Verdana, sans-serif";
const SERIF: &str = "'DejaVu Serif', Georgia, serif";
/// The size of a subscript and how far it is lowered, as shares of the size of its text.
const SUBSCRIPT: (f64, f64) = (0.68, 0.24);
const MARGIN: f64 = 8.0;
const LONGEST_TEXT: usize = 90;

pub type Point = [f64; 2];

#[derive(Clone, Copy, Debug)]
pub struct Rect {
    pub low: Point,
    pub high: Point,
}

#[derive(Clone)]
pub struct Canvas {
    body: String,
    pub bounds: Rect,
}

#[derive(Clone, Copy)]
pub struct Pen<'a> {
    pub fill: &'a str,
    pub stroke: &'a str,
    pub width: f64,
    pub opacity: f64,
    pub is_dashed: bool,
}

/// One line of text.
#[derive(Clone)]
pub struct Text {
    /// Each with its subscript.
    parts: Vec<[String; 2]>,
    size: f64,
    is_italic: bool,
}

impl Rect {
    pub const EMPTY: Self = Self { low: [f64::MAX; 2], high: [f64::MIN; 2] };

    pub fn around(centre: Point, [x, y]: Point) -> Self {
        Self { low: [centre[0] - x, centre[1] - y], high: [centre[0] + x, centre[1] + y] }
    }

    pub fn between(a: Point, b: Point) -> Self {
        Self::around(a, [0.0; 2]).union(Self::around(b, [0.0; 2]))
    }

    pub fn union(self, other: Self) -> Self {
        Self {
            low: [0, 1].map(|axis| self.low[axis].min(other.low[axis])),
            high: [0, 1].map(|axis| self.high[axis].max(other.high[axis])),
        }
    }

    pub fn grown(self, by: f64) -> Self {
        Self { low: self.low.map(|low| low - by), high: self.high.map(|high| high + by) }
    }

    pub fn moved(self, by: Point) -> Self {
        Self { low: plus(self.low, by), high: plus(self.high, by) }
    }

    pub fn size(self) -> Point {
        [0, 1].map(|axis| self.high[axis] - self.low[axis])
    }

    pub fn centre(self) -> Point {
        [0, 1].map(|axis| self.low[axis].midpoint(self.high[axis]))
    }

    pub fn meets(self, other: Self) -> bool {
        (0..2).all(|axis| self.low[axis] < other.high[axis] && other.low[axis] < self.high[axis])
    }

    pub fn contains(self, point: Point) -> bool {
        (0..2).all(|axis| (self.low[axis]..=self.high[axis]).contains(&point[axis]))
    }
}

pub fn plus(a: Point, b: Point) -> Point {
    [a[0] + b[0], a[1] + b[1]]
}

impl<'a> Pen<'a> {
    pub const fn line(stroke: &'a str, width: f64) -> Self {
        Self { fill: "none", stroke, width, opacity: 1.0, is_dashed: false }
    }

    pub const fn solid(fill: &'a str) -> Self {
        Self { fill, ..Self::line("none", 0.0) }
    }

    pub const fn faded(self, opacity: f64) -> Self {
        Self { opacity, ..self }
    }

    pub const fn dashed(self) -> Self {
        Self { is_dashed: true, ..self }
    }
}

impl std::fmt::Display for Pen<'_> {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(f, r#"fill="{}""#, self.fill)?;
        if self.width > 0.0 {
            write!(f, r#" stroke="{}" stroke-width="{}""#, self.stroke, self.width)?;
        }
        if self.opacity < 1.0 {
            write!(f, r#" opacity="{:.2}""#, self.opacity)?;
        }
        f.write_str(if self.is_dashed { r#" stroke-dasharray="5 3.5""# } else { "" })
    }
}

impl Text {
    pub fn plain(text: &str, size: f64) -> Self {
        Self { parts: vec![[shortened(text, LONGEST_TEXT), String::new()]], size, is_italic: false }
    }

    pub fn symbols(parts: &[[String; 2]], size: f64) -> Self {
        let parts = parts.iter().map(|part| part.each_ref().map(|text| shortened(text, LONGEST_TEXT))).collect();
        Self { parts, size, is_italic: true }
    }

    pub fn width(&self) -> f64 {
        static FACES: LazyLock<[Face; 2]> =
            LazyLock::new(|| fonts().map(|font| Face::parse(font, 0).expect("the built-in fonts are well formed")));
        let face = &FACES[usize::from(self.is_italic)];
        // A character from another font is taken to be square, as Chinese and Japanese ones are.
        let advance = |c: char| {
            let units = face.glyph_index(c).and_then(|glyph| face.glyph_hor_advance(glyph));
            units.map_or(1.05, |units| f64::from(units) / f64::from(face.units_per_em()))
        };
        let ems = |text: &str| text.chars().map(advance).sum::<f64>();
        self.size * self.parts.iter().map(|[stem, subscript]| ems(stem) + SUBSCRIPT.0 * ems(subscript)).sum::<f64>()
    }

    fn markup(&self) -> String {
        let (mut markup, mut shift) = (String::new(), 0.0);
        for [stem, subscript] in &self.parts {
            let stem = html_escape::encode_text(stem);
            _ = if shift > 0.0 {
                write!(markup, r#"<tspan dy="-{shift:.1}">{stem}</tspan>"#)
            } else {
                write!(markup, "{stem}")
            };
            shift = if subscript.is_empty() { 0.0 } else { SUBSCRIPT.1 * self.size };
            if shift > 0.0 {
                let (size, subscript) = (SUBSCRIPT.0 * self.size, html_escape::encode_text(subscript));
                _ = write!(markup, r#"<tspan dy="{shift:.1}" font-size="{size:.1}">{subscript}</tspan>"#);
            }
        }
        markup
    }
}

/// The upright font and the italic one.
pub fn fonts() -> [&'static [u8]; 2] {
    [dejavu::sans::regular(), dejavu::serif::italic()]
}

/// Printable, and with its middle left out if it has more than `most` characters.
pub fn shortened(text: &str, most: usize) -> String {
    let all: Vec<char> = printable(text).chars().collect();
    match all.len() > most {
        true => all[..most / 2].iter().chain(&['…']).chain(&all[all.len() - (most - 1) / 2..]).collect(),
        false => all.into_iter().collect(),
    }
}

impl Canvas {
    pub fn new() -> Self {
        Self { body: String::new(), bounds: Rect::EMPTY }
    }

    /// A path for all the runs of points. A pen with a fill closes each.
    pub fn lines<'p>(&mut self, runs: impl IntoIterator<Item = &'p [Point]>, pen: Pen) {
        let mut path = String::new();
        for run in runs {
            for (place, &[x, y]) in run.iter().enumerate() {
                _ = write!(path, "{}{x:.2} {y:.2}", if place == 0 { 'M' } else { 'L' });
                self.hold(Rect::around([x, y], [pen.width / 2.0; 2]));
            }
            path += if pen.fill == "none" || run.is_empty() { "" } else { "Z" };
        }
        if !path.is_empty() {
            _ = writeln!(self.body, r#"<path d="{path}" {pen}/>"#);
        }
    }

    pub fn line(&mut self, points: &[Point], pen: Pen) {
        self.lines([points], pen);
    }

    /// A cubic Bézier curve.
    pub fn curve(&mut self, controls: [Point; 4], pen: Pen) {
        (0..=16).for_each(|step| self.hold(Rect::around(on_curve(controls, f64::from(step) / 16.0), [pen.width; 2])));
        let [a, b, c, d] = controls.map(|[x, y]| format!("{x:.2} {y:.2}"));
        _ = writeln!(self.body, r#"<path d="M{a}C{b} {c} {d}" {pen}/>"#);
    }

    pub fn rect(&mut self, rect: Rect, corner: f64, pen: Pen) {
        let ([x, y], [width, height]) = (rect.low, rect.size());
        self.hold(rect.grown(pen.width / 2.0));
        _ = writeln!(
            self.body,
            r#"<rect x="{x:.2}" y="{y:.2}" width="{width:.2}" height="{height:.2}" rx="{corner}" {pen}/>"#
        );
    }

    /// Rectangles of one colour, drawn with no seams between neighbours.
    pub fn tiles(&mut self, tiles: &[Rect], colour: &str) {
        let mut path = String::new();
        for &tile @ Rect { low: [left, top], high: [right, bottom] } in tiles {
            self.hold(tile);
            _ = write!(path, "M{left:.2} {top:.2}H{right:.2}V{bottom:.2}H{left:.2}Z");
        }
        if !tiles.is_empty() {
            _ = writeln!(self.body, r#"<path d="{path}" fill="{colour}" shape-rendering="crispEdges"/>"#);
        }
    }

    pub fn ellipse(&mut self, centre @ [x, y]: Point, radii @ [rx, ry]: Point, pen: Pen) {
        self.hold(Rect::around(centre, radii).grown(pen.width / 2.0));
        _ = writeln!(self.body, r#"<ellipse cx="{x:.2}" cy="{y:.2}" rx="{rx:.2}" ry="{ry:.2}" {pen}/>"#);
    }

    /// Writes with the middle of the letters at this height, and `share` of the width to the left of the point.
    pub fn text(&mut self, text: &Text, at: Point, share: f64) {
        let (width, reach) = (text.width(), 0.65 * text.size);
        self.hold(Rect::between([-share * width, -reach], [(1.0 - share) * width, reach]).moved(at));
        self.write(text, &format!(r#"x="{:.2}" y="{:.2}""#, at[0], at[1] + 0.34 * text.size), share);
    }

    /// The same, reading upwards.
    pub fn upright_text(&mut self, text: &Text, at: Point, share: f64) {
        let (width, reach) = (text.width(), 0.65 * text.size);
        self.hold(Rect::between([-reach, share * width], [reach, (share - 1.0) * width]).moved(at));
        let place = format!(r#"transform="translate({:.2} {:.2}) rotate(-90)""#, at[0] + 0.34 * text.size, at[1]);
        self.write(text, &place, share);
    }

    pub fn paste(&mut self, other: &Self, at: Point) {
        if other.body.is_empty() {
            return;
        }
        self.hold(other.bounds.moved(at));
        _ = write!(self.body, "<g transform=\"translate({:.2} {:.2})\">\n{}</g>\n", at[0], at[1], other.body);
    }

    /// Rows of panels, with their origins in line.
    pub fn grid(panels: &[Self], columns: usize) -> Self {
        const GAP: Point = [20.0, 16.0];
        let join =
            |panels: &mut dyn Iterator<Item = &Self>| panels.fold(Rect::EMPTY, |all, panel| all.union(panel.bounds));
        let (mut whole, mut y) = (Self::new(), 0.0);
        for row in panels.chunks(columns) {
            let (across, mut x) = (join(&mut row.iter()), 0.0);
            for (column, panel) in row.iter().enumerate() {
                let down = join(&mut panels[column..].iter().step_by(columns));
                whole.paste(panel, [x - down.low[0], y - across.low[1]]);
                x += down.size()[0] + GAP[0];
            }
            y += across.size()[1] + GAP[1];
        }
        whole
    }

    pub fn svg(&self) -> String {
        let view = if self.body.is_empty() { Rect::around([0.0; 2], [0.0; 2]) } else { self.bounds }.grown(MARGIN);
        let ([x, y], [width, height]) = (view.low.map(f64::floor), view.size().map(|side| side.ceil() + 1.0));
        format!(
            "<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"{width}\" height=\"{height}\" \
             viewBox=\"{x} {y} {width} {height}\" font-family=\"{SANS}\" fill=\"{INK}\" stroke-linejoin=\"round\">\n\
             <rect x=\"{x}\" y=\"{y}\" width=\"{width}\" height=\"{height}\" fill=\"#ffffff\"/>\n{}</svg>\n",
            self.body
        )
    }

    fn hold(&mut self, rect: Rect) {
        self.bounds = self.bounds.union(rect);
    }

    fn write(&mut self, text: &Text, place: &str, share: f64) {
        let anchor = ["start", "middle", "end"][(2.0 * share) as usize];
        let font =
            if text.is_italic { format!(r#" font-family="{SERIF}" font-style="italic""#) } else { String::new() };
        let (size, markup) = (text.size, text.markup());
        _ = writeln!(self.body, r#"<text {place} font-size="{size}" text-anchor="{anchor}"{font}>{markup}</text>"#);
    }
}

pub fn on_curve([a, b, c, d]: [Point; 4], t: f64) -> Point {
    let s = 1.0 - t;
    [0, 1].map(|axis| s * s * s * a[axis] + 3.0 * s * t * (s * b[axis] + t * c[axis]) + t * t * t * d[axis])
}
