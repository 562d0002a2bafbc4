//! First guesses at where the nodes go, from stress majorisation: distances on the page follow those along the edges.

use std::collections::VecDeque;
use std::f64::consts::TAU;

use super::Diagram;
use crate::render::canvas::Point;

const ROUNDS: usize = 60;
const TURNS: u32 = 16;

/// One sketch in layers if there are arrows, and a free one turned and mirrored in every way. An edge is about 1 long.
pub fn sketches(diagram: &Diagram) -> Vec<Vec<Point>> {
    let distances = distances(diagram);
    let count = distances.len();
    let farthest = |from: &[usize]| {
        let nearest = |node: &usize| from.iter().map(|&other| distances[other][*node]).fold(f64::MAX, f64::min);
        (0..count).max_by(|a, b| nearest(a).total_cmp(&nearest(b))).unwrap_or(0)
    };
    let a = farthest(&[0]);
    let b = farthest(&[a]);
    let c = farthest(&[a, b]);
    let d = farthest(&[c]);
    // The small terms part nodes that the four landmarks cannot tell apart.
    let guess = |node: usize| {
        let to = |landmark: usize| distances[landmark][node] / 2.0;
        [to(a) - to(b) + 0.1 * (node as f64).sin(), to(c) - to(d) + 0.1 * (node as f64).cos()]
    };
    let free = relaxed(&distances, (0..count).map(guess).collect(), 2);
    let turned = |turn: u32, side: f64| {
        let (sin, cos) = (TAU * f64::from(turn) / f64::from(TURNS)).sin_cos();
        Vec::from_iter(free.iter().map(|[x, y]| [side * (x * cos - y * sin), x * sin + y * cos]))
    };
    let mut all: Vec<_> = (0..TURNS).flat_map(|turn| [turned(turn, 1.0), turned(turn, -1.0)]).collect();
    if diagram.edges.iter().any(|edge| edge.flows) {
        all.push(relaxed(&distances, free.iter().zip(depths(diagram)).map(|(point, y)| [point[0], y]).collect(), 1));
    }
    all
}

/// Between every two nodes. Those that no path joins are a little further apart than any others.
fn distances(diagram: &Diagram) -> Vec<Vec<f64>> {
    let (count, mut neighbours) = (diagram.nodes.len(), vec![Vec::new(); diagram.nodes.len()]);
    for [a, b] in diagram.edges.iter().filter(|edge| !edge.is_added).map(|edge| edge.ends) {
        neighbours[a].push(b);
        neighbours[b].push(a);
    }
    let from = |start: usize| {
        let (mut found, mut pending) = (vec![f64::NAN; count], VecDeque::from([(start, 0.0)]));
        while let Some((node, distance)) = pending.pop_front() {
            if found[node].is_nan() {
                found[node] = distance;
                pending.extend(neighbours[node].iter().map(|&next| (next, distance + 1.0)));
            }
        }
        found
    };
    let mut all: Vec<Vec<f64>> = (0..count).map(from).collect();
    let apart = all.iter().flatten().copied().fold(1.0, f64::max) / 2.0 + 1.0;
    all.iter_mut().flatten().filter(|distance| distance.is_nan()).for_each(|distance| *distance = apart);
    all
}

/// Moves the first so many coordinates.
fn relaxed(distances: &[Vec<f64>], mut points: Vec<Point>, axes: usize) -> Vec<Point> {
    for node in (0..ROUNDS).flat_map(|_| 0..distances.len()).filter(|_| distances.len() > 1) {
        let (here, mut sum, mut total) = (points[node], [0.0; 2], 0.0);
        for (there, &distance) in points.iter().zip(&distances[node]).filter(|pair| *pair.1 > 0.0) {
            let (gap, weight) = ([here[0] - there[0], here[1] - there[1]], distance.powi(-2));
            let stretch = distance / (gap[0] * gap[0] + gap[1] * gap[1]).sqrt().max(1e-6);
            (0..2).for_each(|axis| sum[axis] += weight * (there[axis] + stretch * gap[axis]));
            total += weight;
        }
        (0..axes).for_each(|axis| points[node][axis] = sum[axis] / total);
    }
    points
}

/// The longest path of arrows into each node, with a root just above its first child.
fn depths(diagram: &Diagram) -> Vec<f64> {
    let arrows =
        || diagram.edges.iter().filter(|edge| edge.flows && edge.ends[0] != edge.ends[1]).map(|edge| edge.ends);
    let (count, mut depths) = (diagram.nodes.len(), vec![0.0_f64; diagram.nodes.len()]);
    for [parent, child] in (0..count).flat_map(|_| arrows()) {
        depths[child] = depths[child].max(depths[parent] + 1.0).min(count as f64);
    }
    for root in (0..count).filter(|&node| arrows().all(|ends| ends[1] != node)) {
        let below = arrows().filter(|ends| ends[0] == root).map(|ends| depths[ends[1]]).reduce(f64::min);
        depths[root] = below.map_or(0.0, |below| below - 1.0);
    }
    depths
}
