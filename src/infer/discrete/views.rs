//! Turns the rows of a stencil into factors, each with a view into the stencil's table.

use super::graph::FactorGraph;
use super::stencil::{Slot, Stencil};
use crate::eval::Chunk;
use crate::infer::gaussian::{NO_COLUMN, address};
use crate::infer::site::Site;
use crate::model::{Index, Kind, NodeId, Term};

pub struct Views<'a> {
    pub site: &'a Site<'a>,
    pub stencil: &'a Stencil,
    /// The indices that the table varies over, unless each row has its own part of it.
    pub shared: Option<&'a [Index]>,
    pub is_target: &'a [bool],
    /// Where the table starts.
    pub first: usize,
}

/// What one slot reads on each row: an element that may be a variable, or else a known value.
struct Reading<'a> {
    slot: &'a Slot,
    stride: usize,
    least: f64,
    /// By element of its node: the variable, and the value of one that is none.
    elements: Option<(&'a [u32], &'a [f64])>,
    /// By row of the current chunk.
    variables: Vec<u32>,
}

impl<'a> Views<'a> {
    pub fn add_to(&self, graph: &mut FactorGraph, variables: impl Fn(NodeId) -> &'a [u32]) {
        let (instance, Stencil { rows, slots, .. }) = (self.site.instance, self.stencil);
        let (values, cells) = (&instance.values, self.stencil.cells());
        let (mut stride, mut readings, mut terms) = (cells, Vec::new(), Vec::new());
        for slot in slots {
            stride /= slot.size;
            let (term, elements) = match slot.term.kind() {
                Kind::Ref(node, at) if self.is_target[node.0] => (
                    address(values, instance.model[*node].axes.iter().zip(at)),
                    Some((variables(*node), values.get(*node))),
                ),
                _ => (slot.term.clone(), None),
            };
            terms.push(term);
            readings.push(Reading {
                slot,
                stride,
                least: instance.states(slot.node).0,
                elements,
                variables: Vec::new(),
            });
        }
        let positions = Vec::from_iter(self.shared.into_iter().flatten().map(|&index| Term::index(index)));
        terms.extend(self.shared.map(|used| address(values, used.iter().zip(&positions))));

        // One more, for the factor of a joint query.
        graph.reserve(rows.len() + 1, readings.iter().filter(|reading| reading.elements.is_some()).count());
        let mut offsets = Vec::new();
        instance.context().compile(rows, terms).each(values, |chunk: &Chunk| {
            offsets.clear();
            match self.shared {
                None => offsets.extend(chunk.rows.clone().map(|row| self.first + row * cells)),
                Some(_) => {
                    offsets.extend(chunk.column(slots.len()).iter().map(|&at| self.first + at as u32 as usize * cells))
                }
            }
            readings
                .iter_mut()
                .enumerate()
                .for_each(|(place, reading)| reading.read(chunk.column(place), &mut offsets));
            push(graph, &offsets, &Vec::from_iter(readings.iter().filter(|reading| reading.elements.is_some())));
        });
    }
}

impl Reading<'_> {
    /// Finds the variables, and counts whatever is known into the offsets.
    fn read(&mut self, column: &[f64], offsets: &mut [usize]) {
        // A value that is missing lies on a branch that is not taken, so any state will do.
        let step = |value: f64| self.stride * ((value - self.least) as u32 as usize).min(self.slot.size - 1);
        let Some((variables, known)) = self.elements else {
            return offsets.iter_mut().zip(column).for_each(|(offset, &value)| *offset += step(value));
        };
        self.variables.clear();
        self.variables.extend(column.iter().zip(offsets).map(|(&at, offset)| {
            let element = if at >= 0.0 { at as u32 as usize } else { usize::MAX };
            let variable = variables.get(element).copied().unwrap_or(NO_COLUMN);
            if variable == NO_COLUMN {
                *offset += known.get(element).map_or(0, |&value| step(value));
            }
            variable
        }));
    }
}

/// All at once if every row has a distinct variable for each reading, as most do.
fn push(graph: &mut FactorGraph, offsets: &[usize], readings: &[&Reading]) {
    let is_distinct = |(place, own): (usize, &&Reading)| {
        let meets =
            |other: &&Reading| own.variables.iter().zip(&other.variables).fold(false, |met, (a, b)| met | (a == b));
        !own.variables.contains(&NO_COLUMN) && !readings[..place].iter().any(meets)
    };
    if readings.iter().enumerate().all(is_distinct) {
        return graph.extend(offsets, readings.iter().map(|reading| (&reading.variables[..], reading.stride as u32)));
    }
    let mut terms = Vec::new();
    for (row, &offset) in offsets.iter().enumerate() {
        let all = readings.iter().map(|reading| (reading.variables[row], reading.stride as u32));
        terms.clear();
        terms.extend(all.filter(|term| term.0 != NO_COLUMN));
        graph.push(offset, &mut terms);
    }
}
