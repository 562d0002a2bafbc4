//! The boxes of the plates, and where their labels are clear of everything else.

use super::layout::Body;
use super::{Diagram, Label, Plate};
use crate::render::canvas::{Point, Rect, Text, on_curve};

pub const PLATE_SIZE: f64 = 12.0;
/// The room between a plate and what it holds, that for its label, and the least between two of its lines.
const PADDING: f64 = 10.0;
const FOOT: f64 = 13.0;
const APART: f64 = 6.0;

pub struct Frame {
    pub rect: Rect,
    pub label: Label,
    /// What the label covers.
    pub place: Rect,
}

/// By plate and member: the room that the plate takes around it. It clears the earlier plates that hold the same member.
pub fn margins(diagram: &Diagram, nodes: &[Body]) -> Vec<Vec<Rect>> {
    let mut reached: Vec<Rect> = nodes.iter().map(|body| body.extent).collect();
    let of_plate = |plate: &Plate| {
        let half = Text::symbols(&plate.label.parts(), PLATE_SIZE).width() / 2.0 + 6.0;
        let widen = |&node: &usize| {
            let mut margin = reached[node].grown(PADDING).union(Rect::around([0.0; 2], [half, 0.0]));
            margin.high[1] += FOOT;
            reached[node] = margin;
            margin
        };
        plate.members.iter().map(widen).collect()
    };
    diagram.plates.iter().map(of_plate).collect()
}

pub fn frames(diagram: &Diagram, margins: &[Vec<Rect>], nodes: &[Body], edges: &[[Point; 4]]) -> Vec<Frame> {
    let mut rects: Vec<Rect> = Vec::new();
    for (plate, margins) in diagram.plates.iter().zip(margins) {
        let around = plate.members.iter().zip(margins).map(|(&node, margin)| margin.moved(nodes[node].centre));
        let mut rect = around.fold(Rect::EMPTY, Rect::union);
        // Lines that coincide would hide which plate holds what.
        for axis in (0..rects.len()).flat_map(|_| 0..2) {
            for other in Vec::from_iter(rects.iter().filter(|other| other.meets(rect))) {
                if (rect.low[axis] - other.low[axis]).abs() < APART {
                    rect.low[axis] = other.low[axis] - APART;
                }
                if (rect.high[axis] - other.high[axis]).abs() < APART {
                    rect.high[axis] = other.high[axis] + APART;
                }
            }
        }
        rects.push(rect);
    }
    let points: Vec<Point> =
        edges.iter().flat_map(|&curve| (0..=80).map(move |step| on_curve(curve, f64::from(step) / 80.0))).collect();
    let mut taken: Vec<Rect> = nodes.iter().map(|body| body.extent.moved(body.centre)).collect();
    let frame = |(plate, &rect): (&Plate, &Rect)| {
        let long = plate.size.map(|size| plate.label.clone().then(&format!(" = 1…{size}")));
        let places = long.into_iter().chain([plate.label.clone()]).flat_map(|label| corners(rect, label));
        let blame = |Frame { place, .. }: &Frame| {
            let is_within = |other: &Rect, inner: &Rect| other.contains(inner.low) && other.contains(inner.high);
            let others = rects.iter().filter(|other| other.meets(place.grown(2.0)) && !is_within(other, &rect));
            // A label inside a plate that crosses its own could be taken for that one's.
            let confusion: usize = others.map(|other| if is_within(other, &place.grown(2.0)) { 1 } else { 4 }).sum();
            let is_hit = points.iter().any(|&point| place.grown(3.0).contains(point));
            confusion
                + 6 * usize::from(is_hit)
                + 12 * taken.iter().filter(|other| other.meets(place.grown(4.0))).count()
        };
        let best = places.min_by_key(blame).expect("a box has corners");
        taken.push(best.place);
        best
    };
    diagram.plates.iter().zip(&rects).map(frame).collect()
}

/// The label in each corner, the bottom right first, and then along the bottom.
fn corners(rect: Rect, label: Label) -> Vec<Frame> {
    let radii = [Text::symbols(&label.parts(), PLATE_SIZE).width() / 2.0, 6.0];
    let [left, right] = [rect.low[0] + 6.0 + radii[0], rect.high[0] - 6.0 - radii[0]];
    let [top, bottom] = [rect.low[1] + 10.0, rect.high[1] - 11.0];
    let along = (1..8).map(|step| [right + (left - right) * f64::from(step) / 8.0, bottom]);
    let centres = [[right, bottom], [left, bottom], [right, top], [left, top]].into_iter().chain(along);
    let frames = centres.map(|centre| Frame { rect, label: label.clone(), place: Rect::around(centre, radii) });
    frames.filter(|_| left <= right + 1e-6).collect()
}
