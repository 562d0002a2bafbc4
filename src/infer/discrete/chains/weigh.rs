//! The weights that the passes over a chain start from: the product of the factors that involve each variable alone.

use std::ops::Range;

use super::{Chains, SPAN, cut};
use crate::infer::discrete::bands::Slot;
use crate::numeric::simd::vectorize;
use crate::numeric::transition::{exponentiate, exponentiate_each, pick_rows};

/// How many variables must share a view, on average, for it to be worth looking up.
const USES: usize = 2;

/// A band whose table lies in the beliefs and not among the others. It is one that `band_on` gave.
#[derive(Clone, Copy)]
pub struct Emissions<'a> {
    pub band: usize,
    /// The first cell of the table and their number. The other logarithms close up over them.
    pub cells: (usize, usize),
    /// Writes some cells of the table, from this one on. If it has cells for every variable, they may be there already.
    /// Tells whether any is NaN.
    pub write: &'a (dyn Fn(usize, &mut [f64]) -> bool + Sync),
}

/// The logarithms that the factors view.
#[derive(Clone, Copy)]
pub struct Tables<'a> {
    pub logs: &'a [f64],
    pub emissions: Option<Emissions<'a>>,
}

impl Tables<'_> {
    /// Where a cell that is no emission lies in `logs`.
    #[inline(always)]
    pub fn place(self, cell: usize) -> usize {
        match self.emissions {
            Some(Emissions { cells: (first, len), .. }) if cell >= first => cell - len,
            _ => cell,
        }
    }
}

impl Chains {
    /// Exponentiates the factors that involve each variable alone, which can be done in any order.
    pub(super) fn weigh(
        &self,
        variables: Range<usize>,
        is_uniform: bool,
        tables: Tables,
        mut weights: &mut [f64],
        shifts: &mut [f64],
    ) -> Option<()> {
        if weights.len() > 2 * SPAN && variables.len() > 1 {
            let middle = variables.start.midpoint(variables.end);
            let (early, late) = (variables.start..middle, middle..variables.end);
            let weights = weights.split_at_mut(self.states(early.clone()).len());
            let shifts = shifts.split_at_mut(early.len());
            let (early, late) = rayon::join(
                || self.weigh(early, is_uniform, tables, weights.0, shifts.0),
                || self.weigh(late, is_uniform, tables, weights.1, shifts.1),
            );
            return early.and(late);
        }
        if is_uniform && self.look_up(variables.clone(), tables, weights, shifts).is_some() {
            return Some(());
        }
        self.sum_alone(variables.clone(), tables, weights)?;
        if is_uniform {
            exponentiate_each(weights, shifts);
            return Some(());
        }
        let mut sums = Vec::new();
        for (variable, shift) in variables.zip(shifts) {
            let own = cut(&mut weights, self.size(variable));
            own.clone_into(&mut sums);
            *shift = exponentiate(&sums, own);
        }
        Some(())
    }

    /// Where each variable has one factor, and those are few views of a table, as with symbols that are emitted: each
    /// view is exponentiated once. None where that is not so.
    fn look_up(&self, variables: Range<usize>, tables: Tables, weights: &mut [f64], shifts: &mut [f64]) -> Option<()> {
        let mut met = self.alone.iter().enumerate().filter(|(_, band)| !band.among(variables.clone()).is_empty());
        let ((place, band), None) = (met.next()?, met.next()) else { return None };
        let (Slot { variables: own, stride }, factors) = (&band.slots[0], band.among(variables.clone()));
        let is_written = tables.emissions.is_some_and(|emissions| emissions.band == place);
        (!is_written && own.first_by(1).is_some() && factors.len() == variables.len()).then_some(())?;
        let offsets = &band.offsets.listed()?[factors];
        let (least, most) = vectorize(
            #[inline(always)]
            || offsets.iter().fold((u32::MAX, 0), |(least, most), &offset| (least.min(offset), most.max(offset))),
        );
        let count = Some((most - least) as usize + 1).filter(|count| USES * count <= offsets.len())?;
        let (size, first) = (self.size(variables.start), tables.place(least as usize));
        let view = |offset: usize| (0..size).map(move |state| tables.logs[offset + state * *stride as usize]);
        let (mut views, mut peaks) = (Vec::from_iter((first..first + count).flat_map(view)), vec![0.0; count]);
        exponentiate_each(&mut views, &mut peaks);
        pick_rows(&views, offsets, least, weights);
        shifts.iter_mut().zip(offsets).for_each(|(shift, offset)| *shift = peaks[(offset - least) as usize]);
        Some(())
    }

    /// None if an emission is NaN.
    fn sum_alone(&self, variables: Range<usize>, tables: Tables, sums: &mut [f64]) -> Option<()> {
        let (first, Tables { logs, emissions }) = (self.firsts.at(variables.start), tables);
        match emissions {
            Some(emissions) => self.emit(variables.clone(), emissions, sums)?,
            None => sums.fill(0.0),
        }
        let others = self.alone.iter().enumerate().filter(|&(place, _)| emissions.is_none_or(|own| own.band != place));
        vectorize(
            #[inline(always)]
            || {
                for (_, band) in others {
                    for (variable, offset) in band.each_among(variables.clone()) {
                        let states = self.states(variable..variable + 1);
                        let own = &mut sums[states.start - first..states.end - first];
                        let offset = tables.place(offset);
                        match band.slots[0].stride as usize {
                            1 => own.iter_mut().zip(&logs[offset..]).for_each(|(sum, log)| *sum += log),
                            stride => own.iter_mut().zip(0..).for_each(|(sum, at)| *sum += logs[offset + at * stride]),
                        }
                    }
                }
            },
        );
        Some(())
    }

    /// Writes the emissions of these variables side by side, and then moves them apart where a variable has none.
    fn emit(&self, variables: Range<usize>, Emissions { band, write, .. }: Emissions, sums: &mut [f64]) -> Option<()> {
        let (band, first) = (&self.alone[band], self.firsts.at(variables.start));
        let (factors, all) = (band.among(variables), &band.slots[0].variables);
        let start = factors.clone().next().map_or(0, |factor| band.offsets.at(factor));
        let len = factors.clone().next_back().map_or(0, |last| band.offsets.at(last) + self.size(all.at(last)) - start);
        if len > 0 && write(start - band.offsets.at(0), &mut sums[..len]) {
            return None;
        } else if len == sums.len() {
            return Some(());
        }
        let (mut unmoved, mut unwritten) = (len, sums.len());
        for run in all.as_slice()[factors].chunk_by(|a, b| a + 1 == *b).rev() {
            let states = self.states(run[0] as usize..run[0] as usize + run.len());
            unmoved -= states.len();
            sums.copy_within(unmoved..unmoved + states.len(), states.start - first);
            sums[states.end - first..unwritten].fill(0.0);
            unwritten = states.start - first;
        }
        sums[..unwritten].fill(0.0);
        Some(())
    }
}
