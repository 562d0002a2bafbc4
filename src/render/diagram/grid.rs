//! Puts each node in a cell of a grid, by simulated annealing.
//!
//! A layered layout cannot keep strangers out of plates that cross, and draws a chain as a staircase. Here both are costs.

use rand::RngExt;
use rayon::prelude::*;

use super::sketch::sketches;
use super::{Diagram, Edge};
use crate::numeric::random::{Rng, stream};
use crate::render::canvas::Point;

/// A column and a row. Columns are half as wide as rows are high, so that a child can sit between its parents.
pub type Cell = [i32; 2];

const CROSSING: f64 = 2.5;
const THROUGH_A_NODE: f64 = 6.0;
const STRANGER: f64 = 40.0;
const OVERLAP: f64 = 20.0;
/// For each row and each column of the whole. Slides and pages have more width than height.
const EXTENT: [f64; 2] = [0.06, 0.3];
/// About the number of pairs of things that one search compares.
const EFFORT: usize = 12_000_000;
const SEARCHES: u64 = 8;

#[derive(Clone)]
struct Board<'a> {
    diagram: &'a Diagram,
    edges: &'a [Edge],
    /// By node: the array that it moves with.
    arrays: Vec<Option<usize>>,
    cells: Vec<Cell>,
}

/// The seeds are fixed, so a diagram always gets the same cells.
pub fn place(diagram: &Diagram) -> Vec<Cell> {
    let edges: Vec<Edge> =
        diagram.edges.iter().copied().filter(|edge| !edge.is_added && edge.ends[0] != edge.ends[1]).collect();
    let board = |sketch: &Vec<Point>| Board::snapped(diagram, &edges, sketch);
    let mut boards: Vec<(f64, Board)> =
        sketches(diagram).par_iter().map(board).map(|board| (board.total(), board)).collect();
    boards.sort_by(|a, b| a.0.total_cmp(&b.0));
    let search = |seed: u64| {
        let mut board = boards[seed as usize / 2].1.clone();
        // A small diagram can also be found from nothing.
        board.anneal(
            if seed % 2 == 1 && (diagram.nodes.len() <= 40 || !diagram.arrays.is_empty()) { 3.0 } else { 0.35 },
            &mut stream(seed, &[]),
        );
        (board.total(), board.cells)
    };
    let found: Vec<_> = (0..SEARCHES).into_par_iter().map(search).collect();
    found.into_iter().min_by(|a, b| a.0.total_cmp(&b.0)).map(|best| best.1).unwrap_or_default()
}

impl<'a> Board<'a> {
    /// Each node in the nearest cell that is free.
    fn snapped(diagram: &'a Diagram, edges: &'a [Edge], sketch: &[Point]) -> Self {
        let array = |node: usize| diagram.arrays.iter().position(|array| array.iter().any(|member| member.0 == node));
        let mut board = Self { diagram, edges, arrays: (0..sketch.len()).map(array).collect(), cells: Vec::new() };
        let mut lengths: Vec<f64> = edges.iter().map(|edge| distance(edge.ends.map(|end| sketch[end]))).collect();
        lengths.sort_by(f64::total_cmp);
        let unit = lengths.get(lengths.len() / 2).map_or(1.0, |&median| median.max(0.5));
        let is_layered = sketch.iter().all(|point| point[1].fract() == 0.0);
        while board.cells.len() < sketch.len() {
            let alone = [(board.cells.len(), [0, 0])];
            let members = board.arrays[board.cells.len()].map_or(&alone[..], |array| &diagram.arrays[array]);
            let [x, y] = [0, 1].map(|axis| {
                let scale = [2.0, 1.0][axis] / if is_layered { 1.0 } else { unit };
                let starts = members
                    .iter()
                    .map(|(node, cell)| scale * (sketch[*node][axis] - sketch[0][axis]) - f64::from(cell[axis]));
                (starts.sum::<f64>() / members.len() as f64).round() as i32
            });
            // A row of nodes looks for another row, and a single one for another column.
            let aside = |step: i32| if members.len() > 1 { [x, y + step] } else { [x + step, y] };
            let cells = |start: Cell| members.iter().map(move |(_, cell)| [start[0] + cell[0], start[1] + cell[1]]);
            let mut near = (0..).flat_map(|step| [aside(step), aside(-step)]);
            let free = near.find(|&start| cells(start).all(|cell| board.occupants(cell).next().is_none()));
            board.cells.extend(free.into_iter().flat_map(cells));
        }
        board
    }

    /// New cells for a node and its array, or for two nodes that change places. None if there is no room.
    fn propose(&self, node: usize, rng: &mut Rng) -> Option<Vec<(usize, Cell)>> {
        let from = self.cells[node];
        let neighbours = self.edges.iter().filter(|edge| edge.ends.contains(&node)).flat_map(|edge| edge.ends);
        let [x, y] = self.cells[neighbours.clone().nth(rng.random_range(0..=neighbours.count())).unwrap_or(node)];
        let to = [x + rng.random_range(-2..=2), y + rng.random_range(-1..=1)];
        if let Some(array) = self.arrays[node] {
            let shifted = |&(member, _): &(usize, Cell)| {
                (member, [0, 1].map(|axis| self.cells[member][axis] + to[axis] - from[axis]))
            };
            let moved: Vec<_> = self.diagram.arrays[array].iter().map(shifted).collect();
            let is_free =
                moved.iter().flat_map(|pair| self.occupants(pair.1)).all(|other| self.arrays[other] == Some(array));
            return is_free.then_some(moved);
        }
        match Vec::from_iter(self.occupants(to).filter(|&other| other != node))[..] {
            [] => Some(vec![(node, to)]),
            [other] if self.arrays[other].is_none() => Some(vec![(node, self.cells[other]), (other, from)]),
            _ => None,
        }
    }

    fn occupants(&self, [x, y]: Cell) -> impl Iterator<Item = usize> {
        (0..self.cells.len()).filter(move |&node| self.cells[node][1] == y && (self.cells[node][0] - x).abs() < 2)
    }

    fn anneal(&mut self, heat: f64, rng: &mut Rng) {
        let (count, things) = (self.cells.len(), self.cells.len() + self.edges.len());
        let together =
            self.diagram.arrays.iter().map(|array| array.len().pow(2) - array.len()).sum::<usize>() / count + 1;
        let movers = count + self.diagram.arrays.len() - self.arrays.iter().flatten().count();
        let moves = (EFFORT / (6 * things * together)).min(1_200 * movers);
        let mut best = (self.total(), self.cells.clone());
        for made in 0..moves {
            let temperature = heat * (0.01 / heat).powf(made as f64 / moves as f64);
            let Some(moved) = self.propose(rng.random_range(0..count), rng) else { continue };
            let undo: Vec<(usize, Cell)> = moved.iter().map(|&(node, _)| (node, self.cells[node])).collect();
            let mut flags = vec![false; count];
            moved.iter().for_each(|pair| flags[pair.0] = true);
            let is_moved = |node: usize| flags[node];
            let before = self.cost(is_moved);
            moved.iter().for_each(|&(node, cell)| self.cells[node] = cell);
            if self.cost(is_moved) - before > -temperature * rng.random::<f64>().ln() {
                undo.into_iter().for_each(|(node, cell)| self.cells[node] = cell);
            }
        }
        if best.0 < self.total() {
            std::mem::swap(&mut self.cells, &mut best.1);
        }
        // No small move leads to the mirror image.
        let mirror = Self { cells: self.cells.iter().map(|&[x, y]| [-x, y]).collect(), ..self.clone() };
        if self.diagram.arrays.is_empty() && mirror.total() < self.total() {
            *self = mirror;
        }
    }

    fn total(&self) -> f64 {
        self.cost(|_| true)
    }

    /// Those costs that may change as these nodes move.
    fn cost(&self, is_moved: impl Fn(usize) -> bool) -> f64 {
        let is_touched = |edge: &Edge| edge.ends.into_iter().any(&is_moved);
        let moved: Vec<usize> = (0..self.cells.len()).filter(|&node| is_moved(node)).collect();
        let mut cost = self.cost_of_plates();
        for (place, edge) in self.edges.iter().enumerate() {
            let line = edge.ends.map(|end| self.cells[end]);
            let is_hit = |node: &usize| !edge.ends.contains(node) && passes_through(line, self.cells[*node]);
            if !is_touched(edge) {
                cost += THROUGH_A_NODE * moved.iter().copied().filter(is_hit).count() as f64;
                continue;
            }
            let crosses = |(other, with): &(usize, &Edge)| {
                (*other < place || !is_touched(with)) && cross(line, with.ends.map(|end| self.cells[end]))
            };
            cost += length_and_direction(edge, line);
            cost += THROUGH_A_NODE * (0..self.cells.len()).filter(is_hit).count() as f64;
            cost += CROSSING * self.edges.iter().enumerate().filter(crosses).count() as f64;
        }
        let [low, high] = span(self.cells.iter().copied());
        // Of two mirror images, the one that has the nodes in the order of their statements is the better.
        let pairs = (1..4).flat_map(|apart| self.cells.iter().zip(self.cells.iter().skip(apart)));
        let order = 0.02 * pairs.filter(|(a, b)| a[1] == b[1] && b[0] < a[0]).count() as f64;
        cost + order + (0..2).map(|axis| EXTENT[axis] * f64::from(high[axis] - low[axis])).sum::<f64>()
    }

    fn cost_of_plates(&self) -> f64 {
        let plates = &self.diagram.plates;
        let spans: Vec<[Cell; 2]> =
            plates.iter().map(|plate| span(plate.members.iter().map(|&node| self.cells[node]))).collect();
        let mut cost = 0.0;
        for (place, (plate, &[low, high])) in plates.iter().zip(&spans).enumerate() {
            let strangers = (0..self.cells.len())
                .filter(|&node| meet([low, high], [self.cells[node]; 2]) && !plate.members.contains(&node));
            let is_apart = |other: &usize| !plates[*other].members.iter().any(|node| plate.members.contains(node));
            let overlaps = (0..place).filter(|&other| meet([low, high], spans[other])).filter(is_apart);
            cost += STRANGER * strangers.count() as f64 + OVERLAP * overlaps.count() as f64;
            cost += 0.05 * f64::from((high[0] - low[0] + 2) * (high[1] - low[1] + 1));
        }
        cost
    }
}

fn length_and_direction(edge: &Edge, [from, to]: [Cell; 2]) -> f64 {
    let [x, y] = [f64::from(to[0] - from[0]) / 2.0, f64::from(to[1] - from[1])];
    let square = x * x + y * y;
    let against = match () {
        _ if !edge.flows || y > 0.0 => 0.0,
        _ if y < 0.0 => 5.0,
        _ if x > 0.0 => 0.45,
        _ => 0.7,
    };
    against + 0.5 * square.sqrt() + 0.25 * square
}

fn distance([a, b]: [Point; 2]) -> f64 {
    (a[0] - b[0]).hypot(a[1] - b[1])
}

/// The least and the greatest column and row.
pub fn span(cells: impl Iterator<Item = Cell>) -> [Cell; 2] {
    let widen =
        |[low, high]: [Cell; 2], [x, y]: Cell| [[low[0].min(x), low[1].min(y)], [high[0].max(x), high[1].max(y)]];
    cells.fold([[i32::MAX; 2], [i32::MIN; 2]], widen)
}

/// Whether the nodes in two spans would leave no room for a line between them.
fn meet([low, high]: [Cell; 2], [other_low, other_high]: [Cell; 2]) -> bool {
    low[0] <= other_high[0] + 1 && other_low[0] <= high[0] + 1 && low[1] <= other_high[1] && other_low[1] <= high[1]
}

/// Twice the signed area of a triangle.
fn turn([a, b]: [Cell; 2], c: Cell) -> i32 {
    (b[0] - a[0]) * (c[1] - a[1]) - (b[1] - a[1]) * (c[0] - a[0])
}

fn cross(line: [Cell; 2], other: [Cell; 2]) -> bool {
    let straddles = |line, [a, b]: [Cell; 2]| turn(line, a).signum() * turn(line, b).signum() < 0;
    straddles(line, other) && straddles(other, line)
}

/// Within a little over a third of a row.
fn passes_through(line @ [a, b]: [Cell; 2], cell: Cell) -> bool {
    let ([x, y], [u, v]) = ([b[0] - a[0], 2 * (b[1] - a[1])], [cell[0] - a[0], 2 * (cell[1] - a[1])]);
    let (along, square) = (x * u + y * v, x * x + y * y);
    0 < along && along < square && f64::from(2 * turn(line, cell)).powi(2) < 0.6 * f64::from(square)
}
