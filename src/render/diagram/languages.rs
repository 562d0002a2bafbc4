//! A diagram for the programs that lay it out themselves: Graphviz and Mermaid.
//!
//! Their boxes cannot cross, so a node goes in the innermost of a set of nested plates. Its subscripts name the others.

use std::fmt::Write;

use super::{Diagram, Label, Shape};
use crate::render::terminal::printable;

/// A node, or a plate with what is inside it.
enum Item {
    Node(usize),
    Plate(usize, Vec<Item>),
}

impl Diagram {
    pub fn dot(&self) -> String {
        let mut out = "digraph model {\n  graph [fontname=\"Times-Italic\", labeljust=r, labelloc=b, style=rounded];\n  node [fontname=\"Times-Italic\", style=filled];\n".to_owned();
        self.write_dot(&self.nested(), 1, &mut out);
        for edge in &self.edges {
            let ([a, b], pen) = (edge.ends, edge.pen());
            let head = if edge.has_head { "" } else { ", dir=none" };
            let added = if edge.is_added { ", style=dashed, constraint=false" } else { "" };
            _ = writeln!(out, "  n{a} -> n{b} [color=\"{}\", penwidth={}{head}{added}];", pen.stroke, pen.width);
        }
        out + "}\n"
    }

    pub fn mermaid(&self) -> String {
        let mut out = "flowchart TB\n".to_owned();
        self.write_mermaid(&self.nested(), 1, &mut out);
        for (place, edge) in self.edges.iter().enumerate() {
            let ([a, b], pen) = (edge.ends, edge.pen());
            _ = writeln!(
                out,
                "  n{a} {} n{b}",
                if edge.has_head {
                    "-->"
                } else if edge.is_added {
                    "-.-"
                } else {
                    "---"
                }
            );
            if edge.is_added || edge.is_marked {
                _ = writeln!(out, "  linkStyle {place} stroke:{},stroke-width:{}px", pen.stroke, pen.width);
            }
        }
        out
    }

    fn write_dot(&self, items: &[Item], depth: usize, out: &mut String) {
        let indent = "  ".repeat(depth);
        // Graphviz expands a backslash even in a label that is markup.
        let markup = |label: &Label| {
            label.markup(|c| match c {
                '\\' => r"\\".to_owned(),
                '<' | '>' | '&' | '"' | ']' => format!("&#{};", c as u32),
                _ => c.to_string(),
            })
        };
        for item in items {
            match item {
                Item::Plate(plate, inside) => {
                    let label = markup(&self.plates[*plate].label);
                    _ = writeln!(out, "{indent}subgraph cluster_{plate} {{\n{indent}  label=<{label}>;");
                    self.write_dot(inside, depth + 1, out);
                    _ = writeln!(out, "{indent}}}");
                }
                &Item::Node(place) => {
                    let (node, pen) = (&self.nodes[place], self.nodes[place].pen());
                    let label = markup(&node.label);
                    let shape = match node.shape {
                        Shape::Dot => format!("shape=point, width=0.08, xlabel=<{label}>"),
                        Shape::Factor => "shape=square, width=0.12, label=\"\"".to_owned(),
                        Shape::Random => format!("shape=ellipse, width=0.6, height=0.6, label=<{label}>"),
                        Shape::Deterministic => format!("shape=ellipse, width=0.5, peripheries=2, label=<{label}>"),
                        Shape::Clique => format!("shape=box, style=\"rounded,filled\", label=<{label}>"),
                        Shape::Separator => format!("shape=box, height=0.3, width=0.3, label=<{label}>"),
                    };
                    let outline = if pen.width > 0.0 {
                        format!(", color=\"{}\", penwidth={}", pen.stroke, pen.width)
                    } else {
                        String::new()
                    };
                    _ = writeln!(out, "{indent}n{place} [{shape}, fillcolor=\"{}\"{outline}];", pen.fill);
                }
            }
        }
    }

    fn write_mermaid(&self, items: &[Item], depth: usize, out: &mut String) {
        let indent = "  ".repeat(depth);
        // Mermaid reads labels as HTML, Markdown and LaTeX, so every sign is written by its number.
        let markup = |label: &Label| {
            label.markup(
                |c| if c.is_ascii_punctuation() && c != ',' { format!("#{};", c as u32) } else { c.to_string() },
            )
        };
        for item in items {
            match item {
                Item::Plate(plate, inside) => {
                    _ = writeln!(out, "{indent}subgraph p{plate} [\"{}\"]", markup(&self.plates[*plate].label));
                    self.write_mermaid(inside, depth + 1, out);
                    _ = writeln!(out, "{indent}end\n{indent}style p{plate} fill:none,stroke:#5b6470");
                }
                &Item::Node(place) => {
                    let (node, pen) = (&self.nodes[place], self.nodes[place].pen());
                    let label = markup(&node.label);
                    let shape = match node.shape {
                        Shape::Dot => format!("[\"• {label}\"]"),
                        Shape::Factor => "[\" \"]".to_owned(),
                        Shape::Random => format!("((\"{label}\"))"),
                        Shape::Deterministic => format!("(((\"{label}\")))"),
                        Shape::Clique => format!("([\"{label}\"])"),
                        Shape::Separator => format!("[\"{label}\"]"),
                    };
                    let fill = if node.shape == Shape::Dot { "none" } else { pen.fill };
                    _ = writeln!(
                        out,
                        "{indent}n{place}{shape}\n{indent}style n{place} fill:{fill},stroke:{},stroke-width:{}px",
                        pen.stroke, pen.width
                    );
                }
            }
        }
    }

    fn nested(&self) -> Vec<Item> {
        self.nest((0..self.nodes.len()).collect(), self.plates.len())
    }

    /// Sorts nodes into the first so many plates, the largest first. A plate that crosses another gets what is left of it.
    fn nest(&self, mut nodes: Vec<usize>, plates: usize) -> Vec<Item> {
        let mut items = Vec::new();
        for (place, plate) in self.plates[..plates].iter().enumerate().rev() {
            let inside: Vec<usize> = nodes.extract_if(.., |node| plate.members.contains(node)).collect();
            items.extend((!inside.is_empty()).then(|| Item::Plate(place, self.nest(inside, place))));
        }
        nodes.into_iter().map(Item::Node).chain(items).collect()
    }
}

impl Label {
    fn markup(&self, escape: impl Fn(char) -> String) -> String {
        let part = |part: [String; 2]| match part.map(|text| printable(&text).chars().map(&escape).collect::<String>())
        {
            [stem, subscript] if subscript.is_empty() => stem,
            [stem, subscript] => format!("{stem}<sub>{subscript}</sub>"),
        };
        self.parts().into_iter().map(part).collect()
    }
}
