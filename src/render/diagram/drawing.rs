//! A laid-out diagram as a drawing, and as TikZ.

use std::fmt::Write;

use super::boxes::{Frame, PLATE_SIZE};
use super::layout::{HEAD, LABEL_SIZE, Layout, part, text};
use super::{Diagram, Edge, Mark, Node, Shape};
use crate::fault::Result;
use crate::render::canvas::{Canvas, INK, Pen, Point, Rect, Text, on_curve, plus};
use crate::render::figure::PALETTE;

pub const SHADE: &str = "#c4c9d1";
const PLATE: &str = "#5b6470";
/// TeX's points for each unit of the layout.
const POINTS: f64 = 0.7;

impl Node {
    /// The colours of its inside and its outline, and the width of that.
    pub(super) fn pen(&self) -> Pen<'static> {
        let (stroke, width, tint) = match self.mark {
            Mark::None => (INK, 1.3, "#ffffff"),
            Mark::Subject => (PALETTE[1], 3.0, "#fbe3d1"),
            Mark::Answer => (PALETTE[0], 3.0, "#d9ecf8"),
        };
        match self.shape {
            Shape::Dot | Shape::Factor => Pen::solid(INK),
            _ => Pen { fill: if self.is_shaded { SHADE } else { tint }, ..Pen::line(stroke, width) },
        }
    }
}

impl Edge {
    pub(super) fn pen(&self) -> Pen<'static> {
        let pen = match self {
            Self { is_marked: true, .. } => Pen::line(PALETTE[0], 3.0),
            Self { is_added: true, .. } => Pen::line(PALETTE[1], 1.8),
            _ => Pen::line(INK, 1.3),
        };
        Pen { is_dashed: self.is_added, ..pen }
    }
}

impl Diagram {
    pub fn drawing(&self) -> Result<Canvas> {
        let (layout, mut canvas) = (Layout::of(self)?, Canvas::new());
        layout.plates.iter().for_each(|frame| canvas.rect(frame.rect, 7.0, Pen::line(PLATE, 1.0)));
        for (edge, &curve) in self.edges.iter().zip(&layout.edges) {
            if !edge.has_head {
                canvas.curve(curve, edge.pen());
                continue;
            }
            let (tip, length) = (curve[3], HEAD + edge.pen().width);
            let is_clear = |t: &f64| (on_curve(curve, *t)[0] - tip[0]).hypot(on_curve(curve, *t)[1] - tip[1]) >= length;
            let shaft =
                part(curve, 0.0, (0..400).rev().map(|step| f64::from(step) / 400.0).find(is_clear).unwrap_or(0.0));
            let aside = [tip[1] - shaft[3][1], shaft[3][0] - tip[0]].map(|part| 0.38 * part);
            canvas.curve(shaft, edge.pen());
            canvas.line(
                &[tip, plus(shaft[3], aside), plus(shaft[3], aside.map(|part| -part))],
                Pen::solid(edge.pen().stroke),
            );
        }
        for Frame { label, place, .. } in &layout.plates {
            // Where no corner is clear, an edge passes behind the label.
            canvas.rect(place.grown(1.0), 0.0, Pen::solid("#ffffff"));
            canvas.text(&Text::symbols(&label.parts(), PLATE_SIZE), place.centre(), 0.5);
        }
        for (node, body) in self.nodes.iter().zip(&layout.nodes) {
            let outline = Rect::around(body.centre, body.radii);
            match node.shape {
                Shape::Factor | Shape::Separator => canvas.rect(outline, 0.0, node.pen()),
                Shape::Clique => canvas.rect(outline, body.radii[1], node.pen()),
                _ => canvas.ellipse(body.centre, body.radii, node.pen()),
            }
            if node.shape == Shape::Deterministic {
                canvas.ellipse(body.centre, body.radii.map(|radius| radius - 3.2), Pen::line(INK, 0.9));
            }
            if node.shape != Shape::Factor {
                canvas.text(&text(node), plus(plus(body.centre, body.label), [0.0, -1.5]), 0.5);
            }
        }
        Ok(canvas)
    }

    /// A picture that needs the packages `tikz` and `amsmath`.
    pub fn tikz(&self) -> Result<String> {
        let (layout, mut body, mut colours) = (Layout::of(self)?, String::new(), Vec::new());
        let mut style = |pen: Pen<'static>| {
            let used = [("draw", pen.stroke), ("fill", pen.fill)].into_iter().filter(|(_, colour)| *colour != "none");
            colours.extend(used.clone().map(|(_, colour)| &colour[1..]));
            let mut options: Vec<String> = used.map(|(key, colour)| format!("{key}=bn{}", &colour[1..])).collect();
            options.push(format!("line width={:.2}pt", POINTS * pen.width));
            options.extend(pen.is_dashed.then(|| "dashed".to_owned()));
            options.join(", ")
        };
        let at = |[x, y]: Point| format!("({x:.1},{y:.1})");
        let font =
            |size: f64| format!(r"font=\fontsize{{{0:.1}}}{{{0:.1}}}\selectfont", (POINTS * size * 1.05).round());
        for Frame { rect, label, place } in &layout.plates {
            let (pen, low, high) = (style(Pen::line(PLATE, 1.0)), at(rect.low), at(rect.high));
            _ = writeln!(body, r"  \path[{pen}, rounded corners=5pt] {low} rectangle {high};");
            _ = writeln!(body, r"  \node[{}] at {} {{{}}};", font(PLATE_SIZE), at(place.centre()), label.latex());
        }
        for (edge, curve) in self.edges.iter().zip(&layout.edges) {
            let ([a, b, c, d], head) = (curve.map(at), if edge.has_head { ", -latex" } else { "" });
            _ = writeln!(body, r"  \path[{}{head}] {a} .. controls {b} and {c} .. {d};", style(edge.pen()));
        }
        for (node, own) in self.nodes.iter().zip(&layout.nodes) {
            let (pen, Rect { low, high }) = (style(node.pen()), Rect::around(own.centre, own.radii));
            let ellipse = |less: f64| {
                format!("{} ellipse ({:.1} and {:.1})", at(own.centre), own.radii[0] - less, own.radii[1] - less)
            };
            _ = match node.shape {
                Shape::Factor | Shape::Separator => {
                    writeln!(body, r"  \path[{pen}] {} rectangle {};", at(low), at(high))
                }
                Shape::Clique => {
                    writeln!(body, r"  \path[{pen}, rounded corners=12pt] {} rectangle {};", at(low), at(high))
                }
                Shape::Deterministic => writeln!(body, r"  \path[{pen}] {} {};", ellipse(0.0), ellipse(3.2)),
                Shape::Random | Shape::Dot => writeln!(body, r"  \path[{pen}] {};", ellipse(0.0)),
            };
            if node.shape != Shape::Factor {
                _ = writeln!(body, r"  \node at {} {{{}}};", at(plus(own.centre, own.label)), node.label.latex());
            }
        }
        colours.sort_unstable();
        colours.dedup();
        let defined: String = colours
            .iter()
            .map(|hex| format!("  \\definecolor{{bn{hex}}}{{HTML}}{{{}}}\n", hex.to_uppercase()))
            .collect();
        let options = format!("x={POINTS}pt, y=-{POINTS}pt, inner sep=0pt, {}", font(LABEL_SIZE));
        Ok(format!("\\begin{{tikzpicture}}[{options}]\n{defined}{body}\\end{{tikzpicture}}\n"))
    }
}
