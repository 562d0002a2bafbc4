//! A factor graph as the statements give it: a band of like factors for each, held column by column.
//!
//! Chains are summed in this form. Everything else looks factors up one at a time, and so needs a [`FactorGraph`].

use std::ops::Range;
use std::sync::Arc;

use super::graph::{FactorGraph, merge_repeats};
use crate::infer::gaussian::NO_COLUMN;
use crate::numeric::series::Series;

pub struct Bands {
    /// By variable: how many states it has.
    pub sizes: Series,
    /// The factors are numbered through them in turn.
    pub bands: Vec<Arc<Band>>,
}

/// Factors whose views have the same strides.
pub struct Band {
    /// By factor: its cell with all variables in state 0.
    pub offsets: Series,
    pub slots: Vec<Slot>,
}

pub struct Slot {
    /// By factor. It is `NO_COLUMN` where the factor has no variable here, and may be that of another slot too.
    pub variables: Series,
    pub stride: u32,
}

impl Bands {
    pub fn into_graph(self) -> FactorGraph {
        let mut graph = FactorGraph { sizes: self.sizes.as_slice().to_vec(), ..FactorGraph::default() };
        for band in self.bands {
            if band.is_regular() {
                graph.extend(&band.offsets, band.slots.iter().map(|slot| (&slot.variables, slot.stride)));
            } else {
                band.each(0..band.offsets.len(), |offset, terms| graph.push(offset as usize, terms));
            }
        }
        graph
    }
}

impl Band {
    pub fn new(strides: impl IntoIterator<Item = u32>) -> Self {
        let slots = strides.into_iter().map(|stride| Slot { variables: Series::default(), stride });
        Self { offsets: Series::default(), slots: slots.collect() }
    }

    /// A band of one factor, with each variable and its stride.
    pub fn single(offset: u32, terms: &[(u32, u32)]) -> Self {
        let mut band = Self::new(terms.iter().map(|term| term.1));
        band.push(offset, terms.iter().map(|term| term.0));
        band
    }

    pub fn push(&mut self, offset: u32, variables: impl IntoIterator<Item = u32>) {
        self.offsets.push(offset);
        self.slots.iter_mut().zip(variables).for_each(|(slot, variable)| slot.variables.push(variable));
    }

    /// The same factors in regular bands. None if a factor has more than `most` variables.
    pub fn regular(self: &Arc<Self>, most: usize) -> Option<Vec<Arc<Self>>> {
        if self.offsets.is_empty() {
            return Some(Vec::new());
        } else if self.is_regular() {
            return (self.slots.len() <= most).then(|| vec![self.clone()]);
        }
        let is_regular = self.regular_rows();
        if self.slots.len() > most && is_regular.contains(&true) {
            return None;
        }
        let kept = |column: &Series| {
            let (mut kept, mut first) = (Series::with_capacity(column.len()), 0);
            for run in is_regular.chunk_by(|a, b| a == b) {
                kept.extend_from(column, first..first + if run[0] { run.len() } else { 0 });
                first += run.len();
            }
            kept
        };
        let slots = self.slots.iter().map(|slot| Slot { variables: kept(&slot.variables), stride: slot.stride });
        let (mut bands, mut fits) = (vec![Self { offsets: kept(&self.offsets), slots: slots.collect() }], true);
        self.each((0..is_regular.len()).filter(|&row| !is_regular[row]), |offset, terms| {
            merge_repeats(terms);
            fits &= terms.len() <= most;
            if fits {
                let strides = || terms.iter().map(|term| term.1);
                let known = bands.iter().position(|band| band.slots.iter().map(|slot| slot.stride).eq(strides()));
                let place = known.unwrap_or(bands.len());
                bands.extend(known.is_none().then(|| Self::new(strides())));
                bands[place].push(offset, terms.iter().map(|term| term.0));
            }
        });
        fits.then(|| bands.into_iter().filter(|band| !band.offsets.is_empty()).map(Arc::new).collect())
    }

    /// For a band of one slot: the same with its factors in the order of their variables.
    pub fn sorted(self: Arc<Self>) -> Arc<Self> {
        let Slot { variables, stride } = &self.slots[0];
        if variables.is_sorted() {
            return self;
        }
        let (mut rows, mut band) = (Vec::from_iter(variables.iter().zip(self.offsets.iter())), Self::new([*stride]));
        rows.sort_unstable();
        rows.into_iter().for_each(|(variable, offset)| band.push(offset as u32, [variable as u32]));
        band.into()
    }

    /// For a sorted band of one slot: the factors that involve one of these variables.
    #[inline(always)]
    pub fn among(&self, variables: Range<usize>) -> Range<usize> {
        let all = &self.slots[0].variables;
        all.count_below(variables.start)..all.count_below(variables.end)
    }

    /// The variable and the offset of each of those.
    #[inline(always)]
    pub fn each_among(&self, variables: Range<usize>) -> impl Iterator<Item = (usize, usize)> {
        let (all, offsets) = (&self.slots[0].variables, &self.offsets);
        self.among(variables).map(
            #[inline(always)]
            move |factor| (all.at(factor), offsets.at(factor)),
        )
    }

    /// Whether every factor has a distinct variable in each slot, as most do.
    fn is_regular(&self) -> bool {
        self.slots.iter().enumerate().all(|(place, Slot { variables, .. })| {
            !variables.contains(NO_COLUMN) && self.slots[..place].iter().all(|other| variables.avoids(&other.variables))
        })
    }

    /// The same by factor.
    fn regular_rows(&self) -> Vec<bool> {
        let mut rows = vec![true; self.offsets.len()];
        for (place, Slot { variables, .. }) in self.slots.iter().enumerate() {
            let variables = variables.as_slice();
            rows.iter_mut().zip(variables).for_each(|(row, &variable)| *row &= variable != NO_COLUMN);
            for other in &self.slots[..place] {
                rows.iter_mut().zip(variables).zip(other.variables.as_slice()).for_each(|((row, a), b)| *row &= a != b);
            }
        }
        rows
    }

    /// Visits the offset of each of these factors, and its variables with their strides.
    fn each(&self, rows: impl Iterator<Item = usize>, mut visit: impl FnMut(u32, &mut Vec<(u32, u32)>)) {
        let mut terms = Vec::new();
        for row in rows {
            terms.clear();
            let all = self.slots.iter().map(|slot| (slot.variables.at(row) as u32, slot.stride));
            terms.extend(all.filter(|term| term.0 != NO_COLUMN));
            visit(self.offsets.at(row) as u32, &mut terms);
        }
    }
}
