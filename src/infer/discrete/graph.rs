//! A factor graph whose factors are views into one array of log values, so that many can share a table.

use rustc_hash::FxHashSet;

use crate::numeric::series::Series;
use crate::structure::Lists;

/// The innermost cells of a walk, whose offsets are listed once.
const RUN: usize = 128;

#[derive(Clone, Default)]
pub struct FactorGraph {
    /// By variable: how many states it has.
    pub sizes: Vec<u32>,
    /// By factor: its distinct variables, the step through the array for each, and its cell with all in state 0.
    pub scopes: Lists<u32>,
    pub strides: Lists<u32>,
    pub offsets: Vec<usize>,
}

/// Visits the cells of a table in order, together with the cells of a view that they correspond to.
#[derive(Clone, Default)]
pub struct Walk {
    /// The size and the view's stride on each of the table's axes, last fastest.
    pub axes: Vec<(usize, usize)>,
    run: Vec<u32>,
    counters: Vec<usize>,
}

/// A walk, or the offsets that it would visit.
pub enum Route<'a> {
    Listed(&'a [u32]),
    Walked(&'a mut Walk),
}

impl Route<'_> {
    #[inline(always)]
    pub fn add_to(self, table: &mut [f64], view: &[f64]) {
        match self {
            Self::Listed(offsets) => table.iter_mut().zip(offsets).for_each(|(cell, &at)| *cell += view[at as usize]),
            Self::Walked(walk) => walk.add_to(table, view),
        }
    }

    #[inline(always)]
    pub fn sum_into(self, table: &[f64], view: &mut [f64]) {
        match self {
            Self::Listed(offsets) => table.iter().zip(offsets).for_each(|(cell, &at)| view[at as usize] += cell),
            Self::Walked(walk) => walk.sum_into(table, view),
        }
    }
}

impl FactorGraph {
    /// A variable may be listed twice.
    #[inline(always)]
    pub fn push(&mut self, offset: usize, terms: &mut Vec<(u32, u32)>) {
        merge_repeats(terms);
        self.scopes.push(terms.iter().map(|term| term.0));
        self.strides.push(terms.iter().map(|term| term.1));
        self.offsets.push(offset);
    }

    /// A factor for each offset. Each term has a variable for each factor, and a stride; a factor's are distinct.
    pub fn extend<'v>(&mut self, offsets: &Series, terms: impl ExactSizeIterator<Item = (&'v Series, u32)>) {
        let width = terms.len();
        let [scopes, strides] =
            [&mut self.scopes, &mut self.strides].map(|lists| lists.push_even(offsets.len(), width));
        for (place, (variables, stride)) in terms.enumerate() {
            scopes
                .chunks_exact_mut(width)
                .zip(variables.iter())
                .for_each(|(scope, variable)| scope[place] = variable as u32);
            strides.chunks_exact_mut(width).for_each(|strides| strides[place] = stride);
        }
        self.offsets.extend(offsets.iter());
    }

    pub fn len(&self) -> usize {
        self.offsets.len()
    }

    pub fn size(&self, variable: u32) -> usize {
        self.sizes[variable as usize] as usize
    }

    /// Zero for a variable that the factor lacks.
    #[inline(always)]
    pub fn stride(&self, factor: usize, variable: u32) -> usize {
        self.scopes[factor]
            .iter()
            .position(|&own| own == variable)
            .map_or(0, |place| self.strides[factor][place] as usize)
    }

    /// The stride of a variable in a table over these, last fastest.
    pub fn stride_in(&self, table: &[u32], variable: u32) -> usize {
        table.iter().position(|&own| own == variable).map_or(0, |place| self.cells(&table[place + 1..]))
    }

    pub fn cells(&self, variables: &[u32]) -> usize {
        variables.iter().fold(1, |cells: usize, &variable| cells.saturating_mul(self.size(variable)))
    }

    #[inline]
    pub fn cell(&self, factor: usize, states: &[u32]) -> usize {
        let steps = self.scopes[factor].iter().zip(&self.strides[factor]);
        self.offsets[factor]
            + steps.map(|(&variable, &stride)| states[variable as usize] as usize * stride as usize).sum::<usize>()
    }

    /// The cells of a factor, with its last variable fastest.
    pub fn view(&self, factor: usize) -> Vec<usize> {
        let steps = self.scopes[factor].iter().zip(&self.strides[factor]);
        offsets(self.offsets[factor], steps.map(|(&variable, &stride)| (self.size(variable), stride as usize)))
    }

    /// A factor and the place in its view of a cell that is NaN, unless a variable's own factors rule that cell out.
    pub fn first_spoilt(&self, logs: &[f64]) -> Option<(usize, usize)> {
        let mut impossible = FxHashSet::default();
        for (factor, scope) in self.scopes.iter().enumerate().filter(|(_, scope)| scope.len() == 1) {
            let states = self.view(factor).into_iter().enumerate().filter(|&(_, cell)| logs[cell] == f64::NEG_INFINITY);
            impossible.extend(states.map(|(state, _)| (scope[0], state)));
        }
        let is_possible = |factor: usize, mut place: usize| {
            self.scopes[factor].iter().rev().all(|&variable| {
                let state = place % self.size(variable);
                place /= self.size(variable);
                !impossible.contains(&(variable, state))
            })
        };
        (0..self.len()).find_map(|factor| {
            let mut cells = self.view(factor).into_iter().enumerate();
            cells
                .find(|&(place, cell)| logs[cell].is_nan() && is_possible(factor, place))
                .map(|(place, _)| (factor, place))
        })
    }
}

/// Lists each variable once, with the sum of its strides.
#[inline(always)]
pub fn merge_repeats(terms: &mut Vec<(u32, u32)>) {
    let mut place = 1;
    while place < terms.len() {
        match terms[..place].iter().position(|known| known.0 == terms[place].0) {
            Some(known) => terms[known].1 += terms.remove(place).1,
            None => place += 1,
        }
    }
}

/// The cells of a view with these sizes and strides, last axis fastest.
pub fn offsets(first: usize, axes: impl DoubleEndedIterator<Item = (usize, usize)> + Clone) -> Vec<usize> {
    let mut cells = Vec::with_capacity(axes.clone().map(|(size, _)| size).product());
    cells.push(first);
    for (size, stride) in axes.rev() {
        (0..size.saturating_sub(1) * cells.len()).for_each(|place| cells.push(cells[place] + stride));
    }
    cells
}

impl Walk {
    pub fn over(&mut self, graph: &FactorGraph, variables: &[u32], stride: impl Fn(u32) -> usize) -> &mut Self {
        self.axes.clear();
        self.axes.extend(variables.iter().map(|&variable| (graph.size(variable), stride(variable))));
        self
    }

    pub fn add_to(&mut self, table: &mut [f64], view: &[f64]) {
        self.each(|first, base, run| {
            let view = &view[base..];
            table[first..].iter_mut().zip(run).for_each(|(cell, &at)| *cell += view[at as usize]);
        });
    }

    /// Adds each cell of the table to that of the view, which sums out the axes that the view lacks.
    pub fn sum_into(&mut self, table: &[f64], view: &mut [f64]) {
        self.each(|first, base, run| {
            let view = &mut view[base..];
            table[first..].iter().zip(run).for_each(|(cell, &at)| view[at as usize] += cell);
        });
    }

    /// Visits each run: its first cell in the table, its first in the view, and the offsets from there.
    #[inline(always)]
    fn each(&mut self, mut visit: impl FnMut(usize, usize, &[u32])) {
        let Self { axes, run, counters } = self;
        let mut outer = &axes[..];
        run.clear();
        run.push(0);
        while let Some((&(size, stride), rest)) = outer.split_last().filter(|_| run.len() < RUN) {
            let len = run.len();
            for state in 1..size {
                run.extend_from_within(..len);
                run[state * len..].iter_mut().for_each(|at| *at += (state * stride) as u32);
            }
            outer = rest;
        }
        counters.clear();
        counters.resize(outer.len(), 0);
        let (mut first, mut base) = (0, 0);
        'runs: loop {
            visit(first, base, run);
            first += run.len();
            for (counter, &(size, stride)) in counters.iter_mut().zip(outer).rev() {
                (*counter, base) = (*counter + 1, base + stride);
                if *counter < size {
                    continue 'runs;
                }
                (*counter, base) = (0, base - size * stride);
            }
            return;
        }
    }
}
