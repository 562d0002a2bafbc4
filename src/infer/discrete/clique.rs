//! The product of one bucket's factors and messages, worked out a run of cells at a time.

use std::ops::Range;

use rayon::prelude::*;

use super::graph::offsets;
use super::tree::Tree;
use crate::numeric::simd::vectorize;
use crate::numeric::transition::exponentiate;
use crate::numeric::vector::sum;

/// The fewest cells of a run, unless the separator has fewer.
const RUN: usize = 128;

/// The cells that make a task for a thread. The tests take few, so that they can enumerate a clique of several.
const TASK: usize = if cfg!(test) { 1 << 8 } else { 1 << 12 };

/// Its buffers serve every bucket in turn.
#[derive(Default)]
pub struct Clique {
    /// The sizes of the separator's variables outside a run, and then the cells of a run.
    outer: Vec<usize>,
    run: usize,
    /// By state of the bucket's variable: the product of the inputs that have no other.
    pub own: Vec<f64>,
    /// The factors, and then the messages in the order in which they are stored.
    inputs: Vec<Input>,
    /// The exponentials of the factors.
    weights: Vec<f64>,
    logs: Vec<f64>,
    /// For each input in turn: its strides on the outer variables, and the offset of each cell of a run.
    strides: Vec<usize>,
    offsets: Vec<u32>,
}

/// A table over some of a clique's variables, in the clique's order.
#[derive(Clone, Copy)]
struct Input {
    is_message: bool,
    /// Where it starts among the messages or the weights, and the step to the next state of the bucket's variable.
    first: usize,
    step: usize,
    /// How many of its cells a run reads. They are adjacent.
    span: usize,
}

/// A place among the runs of a clique.
struct Cursor {
    /// By input: where the run starts in its slab.
    places: Vec<usize>,
    /// By outer variable.
    counters: Vec<usize>,
    cells: Vec<f64>,
}

impl Clique {
    /// Gives the log of what the factors were divided by, and the least positive value that their product can have.
    pub fn load(&mut self, tree: &Tree, step: usize, logs: &[f64], messages: &[f64]) -> (f64, f64) {
        let (graph, clique) = (&tree.graph, &tree.cliques[step]);
        let mut split = clique.len();
        while split > 1 && graph.cells(&clique[split..]) < RUN {
            split -= 1;
        }
        self.run = graph.cells(&clique[split..]);
        self.outer.clear();
        self.outer.extend(clique[1..split].iter().map(|&variable| graph.size(variable)));
        self.own.clear();
        self.own.resize(graph.size(clique[0]), 1.0);
        self.inputs.clear();
        self.weights.clear();
        self.strides.clear();
        self.offsets.clear();

        let (mut shift, mut log_floor, mut scope) = (0.0, 0.0, Vec::new());
        for factor in tree.factors[step].iter().map(|&factor| factor as usize) {
            scope.clear();
            scope.extend(clique.iter().filter(|variable| graph.scopes[factor].contains(variable)));
            let axes = scope.iter().map(|&variable| (graph.size(variable), graph.stride(factor, variable)));
            self.logs.clear();
            self.logs.extend(offsets(graph.offsets[factor], axes).into_iter().map(|cell| logs[cell]));
            let first = self.weights.len();
            self.weights.resize(first + self.logs.len(), 0.0);
            let peak = exponentiate(&self.logs, &mut self.weights[first..]);
            let least = self.logs.iter().filter(|log| log.is_finite()).fold(peak, |least, &log| least.min(log));
            (shift, log_floor) = (shift + peak, log_floor + least - peak);
            match scope.len() {
                1 => self.own.iter_mut().zip(&self.weights[first..]).for_each(|(own, weight)| *own *= weight),
                _ => self.add_input(tree, (clique, split), &scope, false, first),
            }
        }
        for child in tree.children[step].iter().map(|&child| child as usize) {
            match (&tree.cliques[child][1..], tree.buckets[child].message) {
                ([_], first) => self.own.iter_mut().zip(&messages[first..]).for_each(|(own, weight)| *own *= weight),
                (scope, first) => self.add_input(tree, (clique, split), scope, true, first),
            }
        }
        (shift, log_floor.exp())
    }

    fn add_input(&mut self, tree: &Tree, (clique, split): (&[u32], usize), scope: &[u32], is_message: bool, at: usize) {
        let (graph, first, mut span) = (&tree.graph, self.offsets.len(), 1);
        self.strides.extend(clique[1..split].iter().map(|&variable| graph.stride_in(scope, variable)));
        self.offsets.push(0);
        for variable in clique[split..].iter().rev() {
            let (len, stride) = (self.offsets.len() - first, if scope.contains(variable) { span } else { 0 });
            for state in 1..graph.size(*variable) {
                self.offsets.extend_from_within(first..first + len);
                self.offsets[first + state * len..].iter_mut().for_each(|offset| *offset += (state * stride) as u32);
            }
            span = span.max(stride * graph.size(*variable));
        }
        self.inputs.push(Input { is_message, first: at, step: graph.cells(&scope[1..]), span });
    }

    /// Writes the sums over the bucket's variable, divided by their greatest. Gives that, and the least positive sum.
    pub fn sum_out(&self, messages: &[f64], message: &mut [f64]) -> (f64, f64) {
        let sum = |first: usize, sums: &mut [f64]| {
            vectorize(
                #[inline(always)]
                || self.sum_runs(first, messages, sums),
            )
        };
        let runs = TASK.div_ceil(self.run * self.own.len());
        let (greatest, least) = match message.len() > runs * self.run {
            false => sum(0, message),
            true => (message.par_chunks_mut(runs * self.run).enumerate())
                .map(|(task, sums)| sum(task * runs, sums))
                .reduce(|| (0, u64::MAX), |a, b| (a.0.max(b.0), a.1.min(b.1))),
        };
        let scale = f64::from_bits(greatest).recip();
        vectorize(
            #[inline(always)]
            || message.iter_mut().for_each(|sum| *sum *= scale),
        );
        (f64::from_bits(greatest), f64::from_bits(least.wrapping_add(1)))
    }

    /// From the run `first` on. Gives the bits of the greatest sum, and of the least positive one less 1: as integers,
    /// positive floats keep their order, and the comparisons vectorise.
    #[inline(always)]
    fn sum_runs(&self, first: usize, messages: &[f64], sums: &mut [f64]) -> (u64, u64) {
        let (mut cursor, mut greatest, mut least) = (self.cursor(first), 0, u64::MAX);
        for sums in sums.chunks_exact_mut(self.run) {
            sums.fill(0.0);
            for (state, &own) in self.own.iter().enumerate().filter(|(_, own)| **own > 0.0) {
                let tables = self.inputs.iter().map(|input| match input.is_message {
                    true => &messages[input.slab(state)],
                    false => &self.weights[input.slab(state)],
                });
                self.multiply(&mut cursor, own, tables);
                sums.iter_mut().zip(&cursor.cells).for_each(|(sum, cell)| *sum += cell);
            }
            for sum in sums {
                (greatest, least) = (greatest.max(sum.to_bits()), least.min(sum.to_bits().wrapping_sub(1)));
            }
            self.advance(&mut cursor);
        }
        (greatest, least)
    }

    /// Finds the marginal, and turns the children's `messages` into their ratios. The states of the bucket's variable
    /// have no cell of a message in common, so each can be a task.
    pub fn share_out(&self, ratios: &[f64], mut messages: &mut [f64], marginal: &mut [f64]) {
        let (mut slabs, mut passed) = (Vec::from_iter(self.own.iter().map(|_| Vec::new())), 0);
        for input in self.inputs.iter().filter(|input| input.is_message) {
            let own;
            (own, messages) = messages[input.first - passed..].split_at_mut(input.step * slabs.len());
            passed = input.first + own.len();
            slabs.iter_mut().zip(own.chunks_exact_mut(input.step)).for_each(|(slabs, slab)| slabs.push(slab));
        }
        let share = |(state, (p, slabs)): (usize, (&mut f64, &mut Vec<&mut [f64]>))| {
            *p = vectorize(
                #[inline(always)]
                || self.share_state(state, ratios, slabs),
            );
        };
        match ratios.len() * marginal.len() > TASK {
            true => marginal.par_iter_mut().zip(&mut slabs).enumerate().for_each(share),
            false => marginal.iter_mut().zip(&mut slabs).enumerate().for_each(share),
        }
    }

    /// Gives the probability of a state, from its part of each message.
    #[inline(always)]
    fn share_state(&self, state: usize, ratios: &[f64], messages: &mut [&mut [f64]]) -> f64 {
        // A message over the whole clique is read once, and can be replaced on the way. Any other has its shares summed.
        let apart = |message: &&mut [f64]| vec![0.0; if message.len() < ratios.len() { message.len() } else { 0 }];
        let (mut shares, mut cursor, mut p) = (Vec::from_iter(messages.iter().map(apart)), self.cursor(0), 0.0);
        let n_factors = self.inputs.len() - messages.len();
        for ratios in ratios.chunks_exact(self.run) {
            let factors = self.inputs[..n_factors].iter().map(|input| &self.weights[input.slab(state)]);
            self.multiply(&mut cursor, self.own[state], factors.chain(messages.iter().map(|message| &**message)));
            cursor.cells.iter_mut().zip(ratios).for_each(|(cell, ratio)| *cell *= ratio);
            let (cells, total) = (&cursor.cells, sum(&cursor.cells));
            p += total;
            for (place, (message, shares)) in (n_factors..).zip(messages.iter_mut().zip(&mut shares)) {
                let at = cursor.places[place];
                if shares.is_empty() {
                    divide(cells, &mut message[at..]);
                } else if total > 0.0 {
                    match &mut shares[at..][..self.inputs[place].span] {
                        [share] => *share += total,
                        shares if shares.len() == self.run => {
                            shares.iter_mut().zip(cells).for_each(|(share, cell)| *share += cell)
                        }
                        shares => scatter(cells, &self.offsets[place * self.run..], shares),
                    }
                }
            }
            self.advance(&mut cursor);
        }
        for (shares, message) in shares.iter().zip(messages) {
            divide(shares, message);
        }
        p
    }

    /// Works out the cells of a run at one state of the bucket's variable, from that state's part of each input.
    #[inline(always)]
    fn multiply<'t>(
        &self,
        Cursor { places, cells, .. }: &mut Cursor,
        own: f64,
        tables: impl Iterator<Item = &'t [f64]>,
    ) {
        cells.fill(own);
        for (place, table) in tables.enumerate() {
            match &table[places[place]..][..self.inputs[place].span] {
                &[weight] => cells.iter_mut().for_each(|cell| *cell *= weight),
                view if view.len() == self.run => cells.iter_mut().zip(view).for_each(|(cell, weight)| *cell *= weight),
                view => gather(view, &self.offsets[place * self.run..][..self.run], cells),
            }
        }
    }

    fn cursor(&self, mut run: usize) -> Cursor {
        let mut counters = self.outer.clone();
        counters.iter_mut().rev().for_each(|size| (*size, run) = (run % *size, run / *size));
        let place = |input: usize| {
            self.strides[input * counters.len()..].iter().zip(&counters).map(|(stride, count)| stride * count).sum()
        };
        Cursor { places: (0..self.inputs.len()).map(place).collect(), counters, cells: vec![0.0; self.run] }
    }

    /// Moves on to the next run.
    #[inline(always)]
    fn advance(&self, Cursor { places, counters, .. }: &mut Cursor) {
        for (axis, (counter, &size)) in counters.iter_mut().zip(&self.outer).enumerate().rev() {
            *counter = if *counter + 1 < size { *counter + 1 } else { 0 };
            for (at, strides) in places.iter_mut().zip(self.strides.chunks_exact(self.outer.len())) {
                *at = if *counter > 0 { *at + strides[axis] } else { *at - (size - 1) * strides[axis] };
            }
            if *counter > 0 {
                return;
            }
        }
    }
}

impl Input {
    /// Its cells at one state of the bucket's variable.
    #[inline(always)]
    fn slab(&self, state: usize) -> Range<usize> {
        self.first + state * self.step..self.first + (state + 1) * self.step
    }
}

/// Out of line, where it is not turned into the processor's gathers, which are slower.
#[inline(never)]
fn gather(view: &[f64], offsets: &[u32], cells: &mut [f64]) {
    let ((offsets, last_offsets), (cells, last_cells)) = (offsets.as_chunks::<4>(), cells.as_chunks_mut::<4>());
    for (offsets, cells) in offsets.iter().zip(cells) {
        let weights = offsets.map(|at| view[at as usize]);
        *cells = std::array::from_fn(|k| cells[k] * weights[k]);
    }
    last_cells.iter_mut().zip(last_offsets).for_each(|(cell, &at)| *cell *= view[at as usize]);
}

/// Neighbouring cells often add to one share, so four parts of the run take turns, and few additions wait.
#[inline(never)]
fn scatter(cells: &[f64], offsets: &[u32], shares: &mut [f64]) {
    let (quarter, offsets) = (cells.len() / 4, &offsets[..cells.len()]);
    for first in 0..quarter {
        for at in [first, first + quarter, first + 2 * quarter, first + 3 * quarter] {
            shares[offsets[at] as usize] += cells[at];
        }
    }
    (4 * quarter..cells.len()).for_each(|at| shares[offsets[at] as usize] += cells[at]);
}

/// Replaces a message by the shares over it. Where it is zero, so are they.
#[inline(always)]
pub fn divide(shares: &[f64], message: &mut [f64]) {
    message
        .iter_mut()
        .zip(shares)
        .for_each(|(weight, share)| *weight = share / if *weight > 0.0 { *weight } else { 1.0 });
}
