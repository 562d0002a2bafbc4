//! A graph whose factors each have one variable, or two that are numbered in turn, cut into tasks for forward-backward.

mod fold;
mod passes;
mod weigh;

use std::ops::Range;
use std::sync::Arc;

#[cfg(test)]
pub use fold::seam;
pub use passes::Passes;
use rustc_hash::FxHashMap;
pub use weigh::Emissions;

use super::bands::{Band, Bands, Slot};
use super::tree::{Link, NONE, most_cells};
use crate::numeric::series::Series;
use crate::numeric::transition::fits_registers;

/// The states that make a task for a thread.
const SPAN: usize = 1 << 15;

pub struct Chains {
    /// By variable: where its states start among those of all.
    firsts: Series,
    /// The factors of one variable, in sorted bands.
    alone: Vec<Arc<Band>>,
    /// By variable: the place among its stretch's links of the one to the next variable. The last may have no entry.
    onward: Series,
    stretches: Vec<Stretch>,
    /// The offsets of the factors with no variable.
    constants: Vec<u32>,
}

/// Some whole chains. The graph alone decides them, so that no sum depends on the number of threads.
struct Stretch {
    variables: Range<usize>,
    /// By chain: how many variables it has.
    lengths: Series,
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
                    0 => constants.extend(band.offsets.as_slice()),
                    1 => alone.push(band),
                    _ => pairs.push(band),
                }
            }
        }
        if 3 * sizes.sum() > 2 * most_cells() {
            return None;
        }
        let firsts = match sizes.first_by(0) {
            Some(size) => Series::stepping(0, size, sizes.len() + 1),
            None => {
                sizes.iter().chain([0]).scan(0, |total, size| Some(std::mem::replace(total, *total + size))).collect()
            }
        };
        let (onward, stretches) = one_chain(&pairs, sizes).or_else(|| any_chains(&pairs, sizes.as_slice(), &firsts))?;
        Some(Self { firsts, alone: alone.into_iter().map(Band::sorted).collect(), onward, stretches, constants })
    }

    pub fn n_states(&self) -> usize {
        self.firsts.at(self.len())
    }

    /// The place of a band of so many factors that lie in turn on just these cells, each for a later variable.
    pub fn band_on(&self, cells: &Range<usize>, factors: usize) -> Option<usize> {
        let is_on = |band: &Arc<Band>| {
            let (Slot { variables, stride }, size) = (&band.slots[0], self.size(0));
            if (*stride, variables.len()) != (1, factors) {
                return false;
            } else if variables.first_by(1).and(self.firsts.first_by(size as u32)).is_some() {
                return band.offsets.first_by(size as u32) == Some(cells.start as u32) && factors * size == cells.len();
            }
            let mut next = cells.start;
            let follows = |(variable, offset)| std::mem::replace(&mut next, offset + self.size(variable)) == offset;
            variables.iter().zip(band.offsets.iter()).all(follows)
                && next == cells.end
                && variables.iter().is_sorted_by(|a, b| a < b)
        };
        self.alone.iter().position(is_on)
    }

    /// By variable: the last one of its chain.
    pub fn roots(&self) -> Vec<u32> {
        let mut roots: Vec<u32> = (0..self.len() as u32).collect();
        for variable in (0..roots.len()).rev().filter(|&variable| self.onward(variable) != NONE as usize) {
            roots[variable] = roots[variable + 1];
        }
        roots
    }

    fn len(&self) -> usize {
        self.firsts.len() - 1
    }

    #[inline(always)]
    fn size(&self, variable: usize) -> usize {
        self.states(variable..variable + 1).len()
    }

    #[inline(always)]
    fn states(&self, variables: Range<usize>) -> Range<usize> {
        self.firsts.at(variables.start)..self.firsts.at(variables.end)
    }

    #[inline(always)]
    fn onward(&self, variable: usize) -> usize {
        self.onward.get(variable).unwrap_or(NONE) as usize
    }
}

impl Stretch {
    /// It has a `size` if its variables agree on one.
    fn new(variables: Range<usize>, lengths: Series, mut links: Vec<Link>, size: Option<usize>) -> Self {
        let size = size.filter(|&size| links.len() <= 1 && fits_registers(size));
        let seam = size.and_then(|size| fold::seam(variables.len(), size)).filter(|_| lengths.len() == 1);
        links.extend(seam.map(|_| links[0].transposed()));
        Self { variables, lengths, links, is_uniform: size.is_some(), seam }
    }
}

/// What `any_chains` would give, with no look at any variable, if one matrix links them all in turn.
fn one_chain(pairs: &[Arc<Band>], sizes: &Series) -> Option<(Series, Vec<Stretch>)> {
    let ([band], size, len) = (pairs, sizes.first_by(0)? as usize, sizes.len()) else { return None };
    let [a, b] = [0, 1].map(|slot| band.slots[slot].variables.first_by(1));
    let links_all = a?.min(b?) == 0 && a?.max(b?) == 1 && band.offsets.len() == len - 1;
    (links_all && band.offsets.first_by(0).is_some()).then(|| {
        let stretch = Stretch::new(0..len, Series::from_iter([len]), vec![link_on(band, 0, |_| size)], Some(size));
        (Series::stepping(0, 0, len - 1), vec![stretch])
    })
}

/// The link onward from each variable, and the stretches. None unless the pairs make chains.
fn any_chains(pairs: &[Arc<Band>], sizes: &[u32], firsts: &Series) -> Option<(Series, Vec<Stretch>)> {
    let (mut onward, mut all) = (vec![NONE; sizes.len()], Vec::new());
    pairs.iter().try_for_each(|band| link(band, sizes, &mut onward, &mut all))?;
    let ranges = divide(firsts, &onward);
    let stretch = |variables: Range<usize>| {
        let (sizes, onward) = (&sizes[variables.clone()], &mut onward[variables.clone()]);
        let links = match all[..] {
            [only] => Vec::from_iter(onward.contains(&0).then_some(only)),
            _ => renumber(onward, &all),
        };
        let is_even = sizes.iter().fold(true, |all, &size| all & (size == sizes[0]));
        Stretch::new(variables, lengths(onward).collect(), links, is_even.then_some(sizes[0] as usize))
    };
    let stretches = ranges.into_iter().map(stretch).collect();
    Some((onward.into(), stretches))
}

fn lengths(onward: &[u32]) -> impl Iterator<Item = usize> {
    onward.split_inclusive(|&link| link == NONE).map(<[u32]>::len)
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
    let ([firsts, seconds], offsets) = ([0, 1].map(|slot| band.slots[slot].variables.as_slice()), &band.offsets);
    let mut start = 0;
    while start < offsets.len() {
        let (a, b, offset) = (firsts[start], seconds[start], offsets.at(start));
        let from = (a.abs_diff(b) == 1).then_some(a.min(b) as usize)?;
        // The rows that go on along one chain, with one matrix.
        let most = (offsets.len() - start).min(sizes.len() - from - 1);
        let goes_on = |&step: &usize| {
            (firsts[start + step], seconds[start + step], offsets.at(start + step), sizes[from + 1 + step])
                == (a + step as u32, b + step as u32, offset, sizes[from])
        };
        let len = (0..most).take_while(goes_on).count().max(1);
        if onward[from..from + len].iter().fold(false, |is_taken, &link| is_taken | (link != NONE)) {
            return None;
        }
        let link = link_on(band, start, |variable| sizes[variable] as usize);
        links.extend((links.last() != Some(&link)).then_some(link));
        onward[from..from + len].fill(links.len() as u32 - 1);
        start += len;
    }
    Some(())
}

/// The matrix of one factor of a band of pairs, from the earlier of its variables to the later.
fn link_on(band: &Band, factor: usize, size: impl Fn(usize) -> usize) -> Link {
    let slots = [&band.slots[0], &band.slots[1]];
    let (ends, strides) = (slots.map(|slot| slot.variables.at(factor)), slots.map(|slot| slot.stride as usize));
    let link = Link { offset: band.offsets.at(factor), sizes: ends.map(size), strides };
    if ends[0] < ends[1] { link } else { link.transposed() }
}

/// The variables of each stretch. A chain that makes a task by itself is a stretch by itself.
fn divide(firsts: &Series, onward: &[u32]) -> Vec<Range<usize>> {
    let is_task = |variables: &Range<usize>| firsts.at(variables.end) - firsts.at(variables.start) >= SPAN;
    let (mut stretches, mut start) = (Vec::<Range<usize>>::new(), 0);
    for len in lengths(onward) {
        let chain = start..start + len;
        start = chain.end;
        match stretches.last_mut() {
            Some(last) if !is_task(last) && !is_task(&chain) => last.end = chain.end,
            _ => stretches.push(chain),
        }
    }
    stretches
}

/// Takes the first numbers off a slice.
#[inline(always)]
fn cut<'a>(numbers: &mut &'a mut [f64], len: usize) -> &'a mut [f64] {
    let (first, rest) = std::mem::take(numbers).split_at_mut(len);
    *numbers = rest;
    first
}
