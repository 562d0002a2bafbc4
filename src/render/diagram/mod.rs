//! Diagrams of a model: what they show (`plates`, `unrolled`), where it goes (`grid`, `layout`), and in which format.

mod boxes;
mod drawing;
mod grid;
mod languages;
mod layout;
mod plates;
mod sketch;
#[cfg(test)]
mod tests;
mod unrolled;

pub use unrolled::View;

use super::math::{latex_name, latex_words, symbol};

#[derive(Default)]
pub struct Diagram {
    nodes: Vec<Node>,
    edges: Vec<Edge>,
    /// The smaller come first.
    plates: Vec<Plate>,
    /// The elements of each array, with their cells from the first. They move as one.
    arrays: Vec<Vec<(usize, grid::Cell)>>,
}

struct Node {
    label: Label,
    shape: Shape,
    is_shaded: bool,
    mark: Mark,
}

#[derive(Clone, Copy, PartialEq)]
enum Shape {
    Random,
    Deterministic,
    /// A constant or an input, with its label beside it.
    Dot,
    Factor,
    Clique,
    Separator,
}

#[derive(Clone, Copy, PartialEq)]
enum Mark {
    None,
    /// What the question is about.
    Subject,
    /// What answers it.
    Answer,
}

#[derive(Clone, Copy)]
struct Edge {
    ends: [usize; 2],
    /// It should run downwards or to the right, whether or not it shows a head.
    flows: bool,
    has_head: bool,
    /// By moralisation.
    is_added: bool,
    is_marked: bool,
}

struct Plate {
    label: Label,
    /// Shown where there is room.
    size: Option<usize>,
    members: Vec<usize>,
}

/// Names, each with the labels of its element. An item with no name is plain text.
#[derive(Clone, Default)]
struct Label(Vec<(String, String)>);

impl Diagram {
    fn add(&mut self, label: Label, shape: Shape, is_shaded: bool) -> usize {
        self.nodes.push(Node { label, shape, is_shaded, mark: Mark::None });
        self.nodes.len() - 1
    }

    /// A second edge between the same nodes in the same way is left out.
    fn join(&mut self, edge: Edge) {
        let is_same =
            |other: &Edge| other.ends == edge.ends || !edge.has_head && other.ends == [edge.ends[1], edge.ends[0]];
        if !self.edges.iter().any(is_same) {
            self.edges.push(edge);
        }
    }
}

impl Edge {
    fn arrow(from: usize, to: usize) -> Self {
        Self { flows: true, has_head: true, ..Self::link(from, to) }
    }

    fn link(a: usize, b: usize) -> Self {
        Self { ends: [a, b], flows: false, has_head: false, is_added: false, is_marked: false }
    }
}

impl Label {
    fn of(name: &str, element: &str) -> Self {
        Self(vec![(name.to_owned(), element.to_owned())])
    }

    fn then(mut self, text: &str) -> Self {
        self.0.push((String::new(), text.to_owned()));
        self
    }

    /// Stems and their subscripts, with Greek names as Greek letters.
    fn parts(&self) -> Vec<[String; 2]> {
        let part = |(name, element): &(String, String)| {
            let [stem, own] = symbol(name);
            let comma = if own.is_empty() || element.is_empty() { "" } else { "," };
            if name.is_empty() { [element.clone(), String::new()] } else { [stem, format!("{own}{comma}{element}")] }
        };
        self.0.iter().map(part).collect()
    }

    /// For running text.
    fn latex(&self) -> String {
        let part = |(name, element): &(String, String)| match &element[..] {
            _ if name.is_empty() => latex_words(element),
            "" => format!("${}$", latex_name(name)),
            _ => {
                let [stem, own] = symbol(name);
                let parts = Some(&own[..]).filter(|own| !own.is_empty()).into_iter().chain(element.split(','));
                format!("${{{}}}_{{{}}}$", latex_name(&stem), Vec::from_iter(parts.map(latex_name)).join(","))
            }
        };
        self.0.iter().map(part).collect()
    }
}
