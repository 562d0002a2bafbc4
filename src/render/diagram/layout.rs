//! From cells to a page: rows and columns as wide as their nodes and plates need, and edges that bend around nodes.

use super::boxes::{Frame, frames, margins};
use super::grid::{self, Cell};
use super::{Diagram, Edge, Node, Shape};
use crate::fault::{Fault, Result};
use crate::render::canvas::{Point, Rect, Text, on_curve, plus};

const MOST_NODES: usize = 300;
const MOST_EDGES: usize = 1_500;
pub const LABEL_SIZE: f64 = 15.0;
pub const HEAD: f64 = 9.0;
const RADIUS: f64 = 21.0;
/// The least room between two nodes, and between a plate and what it does not hold.
const GAP: f64 = 32.0;
const CLEARANCE: f64 = 18.0;
/// The room for an edge from a node to itself.
const LOOP: f64 = 24.0;

pub struct Layout {
    pub nodes: Vec<Body>,
    /// By edge: a cubic curve from outline to outline.
    pub edges: Vec<[Point; 4]>,
    pub plates: Vec<Frame>,
}

pub struct Body {
    pub centre: Point,
    pub radii: Point,
    /// The middle of the label, from the centre.
    pub label: Point,
    /// All that it takes up, from the centre.
    pub extent: Rect,
    /// The direction with the fewest edges.
    free_side: Point,
}

impl Layout {
    pub fn of(diagram: &Diagram) -> Result<Self> {
        let (nodes, edges) = (diagram.nodes.len(), diagram.edges.len());
        if nodes > MOST_NODES || edges > MOST_EDGES {
            let message = format!(
                "the diagram has {nodes} nodes and {edges} edges, and the limits are {MOST_NODES} and {MOST_EDGES}"
            );
            return Err(Fault::new(message).help("choose a smaller `--size`, or write a .dot file for Graphviz"));
        }
        let cells = if nodes == 0 { Vec::new() } else { grid::place(diagram) };
        let mut nodes: Vec<Body> = (0..nodes).map(|node| Body::new(diagram, &cells, node)).collect();
        // Round nodes look best when all are of one size.
        let is_round = |body: &Body, node: &Node| {
            matches!(node.shape, Shape::Random | Shape::Deterministic) && body.radii[0] == body.radii[1]
        };
        let round = nodes.iter().zip(&diagram.nodes).filter(|(body, node)| is_round(body, node));
        let radius = round.map(|(body, _)| body.radii[0]).fold(RADIUS, f64::max);
        for (body, _) in nodes.iter_mut().zip(&diagram.nodes).filter(|(body, node)| is_round(body, node)) {
            (body.extent, body.radii) = (body.extent.grown(radius - body.radii[0]), [radius; 2]);
        }
        let margins = margins(diagram, &nodes);
        (0..2).for_each(|axis| space(diagram, &cells, &margins, axis, &mut nodes));
        let edges: Vec<_> = diagram.edges.iter().map(|edge| route(diagram, &nodes, edge)).collect();
        Ok(Self { plates: frames(diagram, &margins, &nodes, &edges), edges, nodes })
    }
}

impl Body {
    fn new(diagram: &Diagram, cells: &[Cell], node: usize) -> Self {
        let (own, ends) = (&diagram.nodes[node], diagram.edges.iter().map(|edge| edge.ends));
        let half = text(own).width() / 2.0;
        let crowding = |side: &Point| {
            let others = ends.clone().filter(|ends| ends.contains(&node)).flatten().filter(|&other| other != node);
            let ways = others.map(|other| {
                [f64::from(cells[other][0] - cells[node][0]) / 2.0, f64::from(cells[other][1] - cells[node][1])]
            });
            ways.map(|[x, y]| (side[0] * x + side[1] * y) / x.hypot(y)).fold(0.0, f64::max)
        };
        let sides = match own.shape {
            Shape::Dot => [[0.0, -1.0], [-1.0, 0.0], [1.0, 0.0], [0.0, 1.0]],
            _ => [[1.0, 0.0], [-1.0, 0.0], [0.0, -1.0], [0.0, 1.0]],
        };
        let free_side = sides.into_iter().min_by(|a, b| crowding(a).total_cmp(&crowding(b))).unwrap_or(sides[0]);
        let radii = match own.shape {
            Shape::Dot => [3.5; 2],
            Shape::Factor => [5.5; 2],
            Shape::Separator => [half + 8.0, 13.0],
            Shape::Clique => [half + 16.0, 18.0],
            Shape::Random | Shape::Deterministic => match half + if own.shape == Shape::Random { 7.0 } else { 10.0 } {
                reach @ ..28.0 => [reach.max(RADIUS); 2],
                reach => [1.08 * reach + 2.0, RADIUS + 2.0],
            },
        };
        let is_beside = own.shape == Shape::Dot;
        let label = if is_beside { [free_side[0] * (half + 9.0), free_side[1] * 17.0] } else { [0.0; 2] };
        let mut extent =
            Rect::around([0.0; 2], radii).union(Rect::around(label, [half, if is_beside { 11.0 } else { 0.0 }]));
        if ends.clone().any(|ends| ends == [node; 2]) {
            extent = extent.union(Rect::around([0, 1].map(|axis| free_side[axis] * (radii[axis] + LOOP)), [0.0; 2]));
        }
        Self { centre: [0.0; 2], radii, label, extent, free_side }
    }

    /// Whether a point lies within `room` of the outline.
    fn holds(&self, shape: Shape, point: Point, room: f64) -> bool {
        let [x, y] = [0, 1].map(|axis| (point[axis] - self.centre[axis]).abs() / (self.radii[axis] + room));
        match shape {
            Shape::Random | Shape::Deterministic | Shape::Dot => x * x + y * y < 1.0,
            Shape::Factor | Shape::Separator => x.max(y) < 1.0,
            Shape::Clique => {
                let straight = self.radii[0] - self.radii[1];
                let beyond = ((point[0] - self.centre[0]).abs() - straight).max(0.0);
                beyond.hypot(point[1] - self.centre[1]) < self.radii[1] + room
            }
        }
    }
}

pub fn text(node: &Node) -> Text {
    Text::symbols(&node.label.parts(), if node.shape == Shape::Separator { 13.0 } else { LABEL_SIZE })
}

/// Gives each column, or each row, the least position at which everything before it has room.
fn space(diagram: &Diagram, cells: &[Cell], margins: &[Vec<Rect>], axis: usize, nodes: &mut [Body]) {
    // Each thing is some nodes with the room around each: a node alone, or a plate.
    let alone = nodes.iter().enumerate().map(|(node, body)| vec![(node, body.extent)]);
    let boxes = diagram
        .plates
        .iter()
        .zip(margins)
        .map(|(plate, margins)| Vec::from_iter(plate.members.iter().copied().zip(margins.iter().copied())));
    let things: Vec<Vec<(usize, Rect)>> = alone.chain(boxes).collect();
    let spans: Vec<[Cell; 2]> = things.iter().map(|thing| grid::span(thing.iter().map(|part| cells[part.0]))).collect();
    let mut needs: Vec<(i32, i32, f64)> = Vec::new();
    for (a, b) in (0..things.len()).flat_map(|a| (0..things.len()).map(move |b| (a, b))) {
        let shares_rows = spans[a][0][1] <= spans[b][1][1] && spans[b][0][1] <= spans[a][1][1];
        if spans[a][1][axis] < spans[b][0][axis] && (axis == 1 || shares_rows) {
            let gap = if a.max(b) < nodes.len() { GAP } else { CLEARANCE };
            for ((first, before), (second, after)) in
                things[a].iter().flat_map(|a| things[b].iter().map(move |b| (a, b)))
            {
                needs.push((cells[*second][axis], cells[*first][axis], before.high[axis] + gap - after.low[axis]));
            }
        }
    }
    // An upright edge needs room to pass the nodes of the columns beside it.
    for [top, bottom] in diagram
        .edges
        .iter()
        .map(|edge| grid::span(edge.ends.iter().map(|&end| cells[end])))
        .filter(|span| axis == 0 && span[0][0] == span[1][0])
    {
        for (body, &[x, _]) in
            nodes.iter().zip(cells).filter(|(_, cell)| top[1] < cell[1] && cell[1] < bottom[1] && cell[0] != top[0])
        {
            needs.push((
                x.max(top[0]),
                x.min(top[0]),
                CLEARANCE / 2.0 + if x < top[0] { body.extent.high[0] } else { -body.extent.low[0] },
            ));
        }
    }
    needs.sort_by_key(|need| need.0);
    // Even steps keep a symmetry that the cells have.
    let mut steps: Vec<f64> =
        needs.iter().filter(|need| need.0 - need.1 == 2 - axis as i32).map(|need| need.2).collect();
    steps.sort_by(f64::total_cmp);
    let usual = steps.get(steps.len() * 3 / 4).map_or(2.0 * RADIUS + GAP, |&step| step.max(56.0));
    let step = if axis == 0 { usual / 2.0 } else { usual.min(2.0 * RADIUS + GAP) };
    let ([low, high], mut positions) = (grid::span(cells.iter().copied()), Vec::<f64>::new());
    for line in low[axis]..=high[axis] {
        let own = &needs[needs.partition_point(|need| need.0 < line)..needs.partition_point(|need| need.0 <= line)];
        let least = positions.last().map_or(0.0, |last| last + step);
        positions.push(own.iter().map(|need| positions[(need.1 - low[axis]) as usize] + need.2).fold(least, f64::max));
    }
    nodes
        .iter_mut()
        .zip(cells)
        .for_each(|(body, cell)| body.centre[axis] = positions[(cell[axis] - low[axis]) as usize]);
}

/// The straightest curve that misses the other nodes.
fn route(diagram: &Diagram, nodes: &[Body], edge: &Edge) -> [Point; 4] {
    let [from, to] = edge.ends.map(|end| nodes[end].centre);
    let curve = if edge.ends[0] == edge.ends[1] {
        let Body { free_side: [x, y], radii, .. } = nodes[edge.ends[0]];
        let (out, aside) = (1.33 * (LOOP - 3.0 + if x == 0.0 { radii[1] } else { radii[0] }), 44.0);
        [
            from,
            plus(from, [x * out + y * aside, y * out - x * aside]),
            plus(from, [x * out - y * aside, y * out + x * aside]),
            to,
        ]
    } else {
        let gap = [to[0] - from[0], to[1] - from[1]];
        let bent = |bend: f64| {
            let aside = [gap[1], -gap[0]].map(|part| part * bend / gap[0].hypot(gap[1]));
            let at = |share: f64| plus(plus(from, gap.map(|part| part * share)), aside);
            [from, at(0.25), at(0.75), to]
        };
        let hits = |curve: &[Point; 4]| {
            let points: Vec<Point> = (1..40).map(|step| on_curve(*curve, f64::from(step) / 40.0)).collect();
            let is_hit = |&node: &usize| {
                let (body, shape) = (&nodes[node], diagram.nodes[node].shape);
                let label = |point: &Point| shape == Shape::Dot && body.extent.moved(body.centre).contains(*point);
                !edge.ends.contains(&node) && points.iter().any(|point| body.holds(shape, *point, 5.0) || label(point))
            };
            (0..nodes.len()).filter(is_hit).count()
        };
        // Two edges between the same nodes bend apart, each to its own right.
        let has_twin = diagram.edges.iter().any(|other| other.ends == [edge.ends[1], edge.ends[0]]);
        let bends = (1..8)
            .flat_map(|step| [16.0, -16.0].map(|side| side * f64::from(step)))
            .filter(|&bend| !has_twin || bend > 0.0);
        let mut curves = (!has_twin).then_some(0.0).into_iter().chain(bends).map(bent);
        curves.clone().find(|curve| hits(curve) == 0).or_else(|| curves.by_ref().min_by_key(hits)).unwrap_or(bent(0.0))
    };
    let leaves = |end: usize| {
        let (node, mut inside, mut outside) = (edge.ends[end], end as f64, 0.5);
        for _ in 0..20 {
            let middle = inside.midpoint(outside);
            let is_inside = nodes[node].holds(diagram.nodes[node].shape, on_curve(curve, middle), 0.6);
            *if is_inside { &mut inside } else { &mut outside } = middle;
        }
        outside
    };
    part(curve, leaves(0), leaves(1))
}

/// The same curve between two values of its parameter.
pub fn part(curve: [Point; 4], from: f64, to: f64) -> [Point; 4] {
    let blossom = |steps: [f64; 3]| {
        let mut points = curve;
        for (done, t) in steps.into_iter().enumerate() {
            (0..3 - done)
                .for_each(|at| points[at] = [0, 1].map(|axis| (1.0 - t) * points[at][axis] + t * points[at + 1][axis]));
        }
        points[0]
    };
    [[from; 3], [from, from, to], [from, to, to], [to; 3]].map(blossom)
}
