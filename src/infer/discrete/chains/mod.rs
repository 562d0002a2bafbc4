//! A graph whose factors each have one variable, or two that are numbered in turn, cut into tasks for forward-backward.

mod fold;
mod passes;

use std::ops::Range;
use std::sync::Arc;

#[cfg(test)]
pub use fold::seam;
pub use passes::{Emissions, Passes};
use rustc_hash::FxHashMap;

use super::bands::{Band, Bands, Slot, all_pairs};
use super::tree::{Link, NONE, most_cells};
use crate::numeric::transition::fits_registers;

/// The states that make a task for a thread.
const SPAN: usize = 1 << 15;

pub struct Chains {
    /// By variable: where its states start among those of all.
    firsts: Vec<u32>,
    /// The factors of one variable, in sorted bands.
    alone: Vec<Arc<Band>>,
    /// By variable: the place among its stretch's links of the one to the next variable.
    onward: Vec<u32>,
    stretches: Vec<Stretch>,
    /// The offsets of the factors with no variable.
    constants: Vec<u32>,
}

/// Some whole chains. The graph alone decides them, so that no sum depends on the number of threads.
struct Stretch {
    variables: Range<usize>,
    /// One that is folded has its link, and then the transpose.
    links: Vec<Link>,
    /// Its variables are of one size, which fits the registers, and share any matrix.
    is_uniform: bool,
    /// If it is one long, uniform chain: the length of the first half.
    seam: Option<usize>,
}

impl Chains {
    /// None unless the graph is a set of chains, which a junction tree could also hold.
    pub fn of(Bands { sizes, bands }: &Bands) -> Option<Self> {
        let (mut alone, mut constants, mut pairs) = (Vec::new(), Vec::new(), Vec::new());
        for band in bands {
            for band in band.regular(2)? {
                match band.slots.len() {
                    0 => constants.extend(&band.offsets),
                    1 => alone.push(band),
                    _ => pairs.push(band),
                }
            }
        }
        let (mut onward, mut links) = (vec![NONE; sizes.len()], Vec::new());
        pairs.iter().try_for_each(|band| link(band, sizes, &mut onward, &mut links))?;
        if 3 * sizes.iter().map(|&size| size as usize).sum::<usize>() > 2 * most_cells() {
            return None;
        }
        let (mut firsts, mut total) = (vec![0; sizes.len() + 1], 0);
        for (first, size) in firsts[1..].iter_mut().zip(sizes) {
            total += size;
            *first = total;
        }
        let ranges = divide(&firsts, &onward);
        let stretch = |variables: Range<usize>| {
            Stretch::new(variables.clone(), &sizes[variables.clone()], &mut onward[variables], &links)
        };
        let stretches = ranges.into_iter().map(stretch).collect();
        Some(Self { firsts, alone: alone.into_iter().map(Band::sorted).collect(), onward, stretches, constants })
    }

    pub fn n_states(&self) -> usize {
        self.firsts[self.onward.len()] as usize
    }

    /// The place of a band of so many factors that lie in turn on just these cells, each for a later variable.
    pub fn band_on(&self, cells: &Range<usize>, factors: usize) -> Option<usize> {
        let is_on = |band: &Arc<Band>| {
            let Slot { variables, stride } = &band.slots[0];
            if (*stride, variables.len()) != (1, factors) {
                return false;
            } else if factors == self.onward.len() && all_pairs(variables, &variables[1..], |a, b| a < b) {
                let follows = |offset: u32, first: u32| offset.wrapping_sub(first) == cells.start as u32;
                return self.n_states() == cells.len() && all_pairs(&band.offsets, &self.firsts, follows);
            }
            let mut next = cells.start;
            let mut follows = |(&variable, &offset): (&u32, &u32)| {
                std::mem::replace(&mut next, offset as usize + self.size(variable as usize)) == offset as usize
            };
            variables.iter().zip(&band.offsets).all(&mut follows)
                && next == cells.end
                && variables.is_sorted_by(|a, b| a < b)
        };
        self.alone.iter().position(is_on)
    }

    /// By variable: the last one of its chain.
    pub fn roots(&self) -> Vec<u32> {
        let mut roots: Vec<u32> = (0..self.onward.len() as u32).collect();
        for variable in (0..roots.len()).rev().filter(|&variable| self.onward[variable] != NONE) {
            roots[variable] = roots[variable + 1];
        }
        roots
    }

    #[inline(always)]
    fn size(&self, variable: usize) -> usize {
        (self.firsts[variable + 1] - self.firsts[variable]) as usize
    }

    #[inline(always)]
    fn states(&self, variables: Range<usize>) -> Range<usize> {
        self.firsts[variables.start] as usize..self.firsts[variables.end] as usize
    }

    /// The length of each chain of a stretch.
    fn split(&self, variables: Range<usize>) -> impl DoubleEndedIterator<Item = usize> {
        self.onward[variables].split_inclusive(|&link| link == NONE).map(<[u32]>::len)
    }
}

impl Stretch {
    /// Renumbers `onward`, from the links of all the stretches to its own.
    fn new(variables: Range<usize>, sizes: &[u32], onward: &mut [u32], all: &[Link]) -> Self {
        let mut links = match all {
            [only] => Vec::from_iter(onward.contains(&0).then_some(*only)),
            _ => renumber(onward, all),
        };
        let is_even = sizes.iter().fold(true, |all, &size| all & (size == sizes[0]));
        let is_uniform = links.len() <= 1 && is_even && fits_registers(sizes[0] as usize);
        let is_one = !onward[..onward.len() - 1].contains(&NONE);
        let seam = fold::seam(sizes.len(), sizes[0] as usize).filter(|_| is_uniform && is_one);
        links.extend(seam.map(|_| links[0].transposed()));
        Self { variables, links, is_uniform, seam }
    }
}

/// The links that are in use, each once. `onward` gets their places among those.
fn renumber(onward: &mut [u32], all: &[Link]) -> Vec<Link> {
    let (mut links, mut known) = (Vec::new(), FxHashMap::default());
    for run in onward.chunk_by_mut(|a, b| a == b) {
        let Some(&link) = all.get(run[0] as usize) else { continue };
        let place = *known.entry(link).or_insert(links.len());
        links.extend((place == links.len()).then_some(link));
        run.fill(place as u32);
    }
    links
}

/// Notes the link from each variable of a band of pairs to the next. None unless each pair is new, and of neighbours.
fn link(band: &Band, sizes: &[u32], onward: &mut [u32], links: &mut Vec<Link>) -> Option<()> {
    let ([first, second], mut start) = ([&band.slots[0], &band.slots[1]], 0);
    while start < band.offsets.len() {
        let (a, b, offset) = (first.variables[start], second.variables[start], band.offsets[start]);
        let from = (a.abs_diff(b) == 1).then_some(a.min(b) as usize)?;
        // The rows that go on along one chain, with one matrix.
        let most = (band.offsets.len() - start).min(sizes.len() - from - 1);
        let [firsts, seconds, offsets, ends] =
            [&first.variables[start..], &second.variables[start..], &band.offsets[start..], &sizes[from + 1..]]
                .map(|column| &column[..most]);
        let goes_on = |&step: &usize| {
            (firsts[step], seconds[step], offsets[step], ends[step])
                == (a + step as u32, b + step as u32, offset, sizes[from])
        };
        let steps_by = |column: &[u32], by: u32| all_pairs(column, &column[1..], |a, b| b.wrapping_sub(a) == by);
        let is_one_chain = start == 0
            && most > 0
            && goes_on(&0)
            && [(firsts, 1), (seconds, 1), (offsets, 0), (ends, 0)]
                .into_iter()
                .all(|(column, by)| steps_by(column, by));
        let len = if is_one_chain { most } else { (0..most).take_while(goes_on).count().max(1) };
        if onward[from..from + len].iter().fold(false, |is_taken, &link| is_taken | (link != NONE)) {
            return None;
        }
        let [sizes, strides] = [[a, b].map(|end| sizes[end as usize]), [first.stride, second.stride]];
        let link =
            Link { offset: offset as usize, sizes: sizes.map(|n| n as usize), strides: strides.map(|n| n as usize) };
        let link = if a < b { link } else { link.transposed() };
        links.extend((links.last() != Some(&link)).then_some(link));
        onward[from..from + len].fill(links.len() as u32 - 1);
        start += len;
    }
    Some(())
}

/// The variables of each stretch. A chain that makes a task by itself is a stretch by itself.
fn divide(firsts: &[u32], onward: &[u32]) -> Vec<Range<usize>> {
    let is_task = |variables: &Range<usize>| (firsts[variables.end] - firsts[variables.start]) as usize >= SPAN;
    let (mut stretches, mut start) = (Vec::<Range<usize>>::new(), 0);
    for chain in onward.split_inclusive(|&link| link == NONE) {
        let chain = start..start + chain.len();
        start = chain.end;
        match stretches.last_mut() {
            Some(last) if !is_task(last) && !is_task(&chain) => last.end = chain.end,
            _ => stretches.push(chain),
        }
    }
    stretches
}
