//! Turns the rows of a stencil into a band of factors, each with a view into the stencil's table.

use std::ops::Range;

use super::bands::{self, Band};
use super::stencil::{Slot, Stencil};
use crate::eval::Chunk;
use crate::infer::gaussian::{NO_COLUMN, address};
use crate::infer::site::Site;
use crate::model::{Index, Kind, NodeId, Term};
use crate::numeric::series::Series;
use crate::numeric::simd::vectorize;

pub struct Views<'a> {
    pub site: &'a Site<'a>,
    pub stencil: &'a Stencil,
    /// The indices that the table varies over, unless each row has its own part of it.
    pub shared: Option<&'a [Index]>,
    pub is_target: &'a [bool],
    /// Where the table starts.
    pub first: u32,
}

/// What one slot reads on each row: an element that may be a variable, or else a known value.
struct Reading<'a> {
    slot: &'a Slot,
    stride: u32,
    least: f64,
    /// By element of its node: the variable, and the value of one that is none.
    elements: Option<(Option<&'a Series>, &'a [f64])>,
    /// By row.
    variables: Series,
}

impl<'a> Views<'a> {
    pub fn band(&self, variables: impl Fn(NodeId) -> Option<&'a Series>) -> Band {
        let (instance, Stencil { rows, slots, .. }) = (self.site.instance, self.stencil);
        let (values, cells) = (&instance.values, self.stencil.cells() as u32);
        let (mut stride, mut readings, mut terms) = (cells, Vec::new(), Vec::new());
        for slot in slots {
            stride /= slot.size as u32;
            let (term, elements) = match slot.term.kind() {
                Kind::Ref(node, at) if self.is_target[node.0] => (
                    address(values, instance.model[*node].axes.iter().zip(at)),
                    Some((variables(*node), values.get(*node))),
                ),
                _ => (slot.term.clone(), None),
            };
            terms.push(term);
            let variables = Series::with_capacity(rows.len());
            readings.push(Reading { slot, stride, least: instance.states(slot.node).0, elements, variables });
        }
        let positions = Vec::from_iter(self.shared.into_iter().flatten().map(|&index| Term::index(index)));
        terms.extend(self.shared.map(|used| address(values, used.iter().zip(&positions))));

        let (mut offsets, mut some) = (Series::with_capacity(rows.len()), Vec::new());
        let mut add = |rows: Range<usize>, columns: &[&[f64]]| {
            some.clear();
            match self.shared {
                None => some.extend((rows.start as u32..rows.end as u32).map(|row| self.first + row * cells)),
                Some([]) => some.resize(rows.len(), self.first),
                Some(_) => some.extend(columns[slots.len()].iter().map(|&at| self.first + at as u32 * cells)),
            }
            readings.iter_mut().zip(columns).for_each(|(reading, at)| reading.read(at, &mut some));
            offsets.extend_from_slice(&some);
        };
        // A network has hundreds of statements of one row, whose terms need no compiling.
        match terms.iter().map(Term::as_number).collect::<Option<Vec<f64>>>().filter(|_| rows.len() == 1) {
            Some(numbers) => add(0..1, &Vec::from_iter(numbers.chunks(1))),
            None => instance.context().compile(rows, terms.clone()).each(values, |chunk: &Chunk| {
                add(chunk.rows.clone(), &Vec::from_iter((0..terms.len()).map(|output| chunk.column(output))));
            }),
        }
        let open = readings.into_iter().filter(|reading| reading.elements.is_some());
        let slots = open.map(|Reading { variables, stride, .. }| bands::Slot { variables, stride });
        Band { offsets, slots: slots.collect() }
    }
}

impl Reading<'_> {
    /// Finds the variables, and counts whatever is known into the offsets.
    fn read(&mut self, column: &[f64], offsets: &mut [u32]) {
        // A value that is missing lies on a branch that is not taken, so any state will do.
        let step = |value: f64| self.stride * ((value - self.least) as u32).min(self.slot.size as u32 - 1);
        let Some((variables, known)) = self.elements else {
            return offsets.iter_mut().zip(column).for_each(|(offset, &value)| *offset += step(value));
        };
        if let Some((variables, run)) = variables.and_then(|all| Some((all, neighbours(all, column)?))) {
            return self.variables.extend_from(variables, run);
        }
        let found = Vec::from_iter(column.iter().zip(offsets).map(|(&at, offset)| {
            let element = if at >= 0.0 { at as u32 as usize } else { usize::MAX };
            let variable = variables.and_then(|all| all.get(element)).unwrap_or(NO_COLUMN);
            if variable == NO_COLUMN {
                *offset += known.get(element).map_or(0, |&value| step(value));
            }
            variable
        }));
        self.variables.extend_from_slice(&found);
    }
}

/// These elements, if each follows the one before and has a variable.
fn neighbours(variables: &Series, elements: &[f64]) -> Option<Range<usize>> {
    let first = *elements.first().filter(|&&first| first >= 0.0)? as u32 as usize;
    let run = Some(first..first + elements.len()).filter(|run| run.end <= variables.len())?;
    let is_run = vectorize(
        #[inline(always)]
        || elements.iter().zip(&elements[1..]).fold(true, |all, (at, next)| all & (at + 1.0 == *next)),
    );
    let is_whole = || {
        variables.first_by(1).is_some_and(|first| first != NO_COLUMN)
            || !variables.as_slice()[run.clone()].contains(&NO_COLUMN)
    };
    (is_run && is_whole()).then_some(run)
}
