//! Diagrams with a node for each element: the graph itself, its moral graph, its factor graph and its junction tree.

use super::{Diagram, Edge, Label, Mark, Shape};
use crate::fault::{Fault, Result};
use crate::structure::{Graph, JunctionTree, Outline};

/// Past this, not even another program could lay a diagram out.
const MOST_NODES: usize = 5_000;
/// The most names in one clique's label.
const NAMES: usize = 8;

#[derive(Clone, Copy, PartialEq)]
pub enum View {
    Graph,
    Moral,
    Factor,
    Junction,
}

impl Diagram {
    /// The first nodes of every view but the junction tree are the graph's vertices.
    pub fn unrolled(graph: &Graph, view: View, is_shaded: &[bool]) -> Result<Self> {
        if graph.len() > MOST_NODES {
            let message = format!("the unrolled graph has {} nodes, and a diagram holds {MOST_NODES}", graph.len());
            return Err(Fault::new(message).help("a small `--size` for each plate shows the same structure"));
        } else if view == View::Junction {
            return Ok(Self::of_tree(graph, &JunctionTree::of(graph)?));
        }
        let (mut diagram, outline) = (Self::default(), Outline::of(graph)?);
        for (vertex, &is_shaded) in (0..).zip(is_shaded) {
            diagram.add(label(graph, &[vertex]), Shape::Random, is_shaded);
        }
        diagram.line_up(if view == View::Factor { 2 } else { 1 });
        if view == View::Factor {
            diagram.add_factors(graph);
            return Ok(diagram);
        }
        let arrows =
            graph.arrows().map(|(a, b)| Edge { has_head: view == View::Graph, ..Edge::arrow(a as usize, b as usize) });
        diagram.edges.extend(arrows.chain(outline.links.iter().map(|&(a, b)| Edge::link(a as usize, b as usize))));
        let added = outline.moral_edges.iter().filter(|edge| edge.2 && view == View::Moral);
        diagram.edges.extend(added.map(|&(a, b, _)| Edge { is_added: true, ..Edge::link(a as usize, b as usize) }));
        Ok(diagram)
    }

    /// Highlights some vertices and their Markov blanket.
    pub fn mark_blanket(&mut self, graph: &Graph, subjects: &[u32]) -> Result<()> {
        let blankets = Outline::of(graph)?.blankets;
        let members = subjects.iter().flat_map(|&subject| &blankets[subject as usize]);
        members.for_each(|&member| self.nodes[member as usize].mark = Mark::Answer);
        subjects.iter().for_each(|&subject| self.nodes[subject as usize].mark = Mark::Subject);
        Ok(())
    }

    /// Highlights the two sides of a query, and a path between them.
    pub fn mark_path(&mut self, sides: &[u32], path: &[u32]) {
        path.iter().for_each(|&vertex| self.nodes[vertex as usize].mark = Mark::Answer);
        sides.iter().for_each(|&vertex| self.nodes[vertex as usize].mark = Mark::Subject);
        for pair in path.windows(2) {
            let [a, b] = [pair[0] as usize, pair[1] as usize];
            let touches = |node: usize, end: usize| {
                self.edges.iter().position(|edge| edge.ends == [node, end] || edge.ends == [end, node])
            };
            let mut factors = (0..self.nodes.len()).filter(|&node| self.nodes[node].shape == Shape::Factor);
            let through = factors.find_map(|factor| Some([touches(factor, a)?, touches(factor, b)?]));
            match touches(a, b).map(|edge| [edge; 2]).or(through) {
                Some(edges) => edges.into_iter().for_each(|edge| self.edges[edge].is_marked = true),
                // The path runs through the moral graph.
                None => self.edges.push(Edge { is_added: true, is_marked: true, ..Edge::link(a, b) }),
            }
        }
    }

    /// Puts the elements of a vector in a row, and those of a matrix in rows and columns, so many cells apart.
    fn line_up(&mut self, least: i32) {
        let parts = |node: usize| &self.nodes[node].label.0[0];
        let row = |node: usize| parts(node).1.rsplit_once(',').map(|parts| parts.0);
        let all = Vec::from_iter(0..self.nodes.len());
        let arrays: Vec<Vec<&[usize]>> = all
            .chunk_by(|&a, &b| parts(a).0 == parts(b).0)
            .map(|array| array.chunk_by(|&a, &b| row(a) == row(b)).collect())
            .collect();
        // Matrices of one shape are drawn through one another, as a hidden image and its pixels are.
        let shape = |rows: &[&[usize]]| (rows.len(), rows[0].len());
        let step = |rows: &[&[usize]]| {
            if rows.len() > 1 && arrays.iter().filter(|other| shape(other) == shape(rows)).count() > 1 {
                2
            } else {
                least
            }
        };
        let cells = |rows: &Vec<&[usize]>| {
            let (step, lines) = (step(rows), rows.iter().zip(0..));
            Vec::from_iter(
                lines
                    .flat_map(|(line, y)| line.iter().zip(0..).map(move |(&node, x)| (node, [2 * step * x, step * y]))),
            )
        };
        self.arrays = arrays.iter().map(cells).filter(|array| array.len() > 1).collect();
    }

    fn add_factors(&mut self, graph: &Graph) {
        for (child, vertex) in
            graph.vertices.iter().enumerate().filter(|(_, own)| !own.in_field || !own.parents.is_empty())
        {
            let factor = self.add(Label::default(), Shape::Factor, false);
            let ends = vertex.parents.iter().map(|&parent| [parent as usize, factor]).chain([[factor, child]]);
            self.edges.extend(ends.map(|[a, b]| Edge { has_head: false, ..Edge::arrow(a, b) }));
        }
        for tie in &graph.ties {
            let factor = self.add(Label::default(), Shape::Factor, false);
            self.edges.extend(tie.iter().map(|&vertex| Edge::link(factor, vertex as usize)));
        }
    }

    fn of_tree(graph: &Graph, tree: &JunctionTree) -> Self {
        let mut diagram = Self::default();
        tree.cliques.iter().for_each(|clique| _ = diagram.add(label(graph, clique), Shape::Clique, false));
        for (ends, shared) in &tree.edges {
            let separator = diagram.add(label(graph, shared), Shape::Separator, false);
            diagram.edges.extend(ends.map(|clique| Edge::link(clique, separator)));
        }
        diagram
    }
}

fn label(graph: &Graph, vertices: &[u32]) -> Label {
    let mut label = Label::default();
    for (place, name) in vertices.iter().take(NAMES).map(|&vertex| graph.name(vertex)).enumerate() {
        let parts = name.strip_suffix(']').and_then(|name| name.split_once('[')).filter(|parts| !parts.0.is_empty());
        let (name, element) = parts.unwrap_or((name, ""));
        label = if place > 0 { label.then(", ") } else { label };
        label.0.push((name.to_owned(), element.to_owned()));
    }
    if vertices.len() > NAMES { label.then(&format!(" and {} more", vertices.len() - NAMES)) } else { label }
}
