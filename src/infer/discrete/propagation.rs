//! The sum and the marginals on a junction tree with large cliques, in plain products.
//!
//! No clique's table is held: each pass works it out again a run of cells at a time, which is quicker than the first
//! touch of its memory. Like the passes over chains, these give up wherever a product could underflow.

use std::sync::Arc;

use super::graph::offsets;
use super::tree::{NONE, Tree};
use crate::numeric::simd::vectorize;
use crate::numeric::transition::{FAINT, exponentiate};
use crate::numeric::vector::sum;

/// The fewest cells of a run, unless the separator has fewer.
const RUN: usize = 128;

/// With fewer cells than this in the average clique, laying out its runs costs more than they save.
const LARGE: usize = 100;

#[derive(Clone)]
pub struct Propagation {
    tree: Arc<Tree>,
    /// By bucket: its message over its greatest value. After `distribute`, the separator's distribution over that.
    messages: Vec<f64>,
    /// By bucket: the log of all that was divided out below and in it, the last divisor, and the least positive value.
    shifts: Vec<f64>,
    peaks: Vec<f64>,
    floors: Vec<f64>,
    /// By variable, after `distribute`.
    pub marginals: Vec<f64>,
}

/// One bucket's product, whose buffers serve every bucket in turn.
#[derive(Default)]
struct Clique {
    /// The sizes of the separator's variables outside a run, and then the cells of a run.
    outer: Vec<usize>,
    run: usize,
    /// By state of the bucket's variable: the product of the inputs that have no other.
    own: Vec<f64>,
    inputs: Vec<Input>,
    /// The exponentials of the factors.
    weights: Vec<f64>,
    logs: Vec<f64>,
    /// For each input in turn: its strides on the outer variables, and the offset of each cell of a run.
    strides: Vec<usize>,
    offsets: Vec<u32>,
    counters: Vec<usize>,
    cells: Vec<f64>,
}

/// A table over some of a clique's variables, in the clique's order.
#[derive(Clone, Copy)]
struct Input {
    /// The bucket whose message it is, unless it is a factor.
    child: Option<usize>,
    /// Where the current run starts in it, and the step to the next state of the bucket's variable.
    at: usize,
    step: usize,
    /// How many of its cells a run reads. They are adjacent.
    span: usize,
}

impl Propagation {
    /// The links of a chain are better off with the matrix that they share.
    pub fn suits(tree: &Tree) -> bool {
        let cells = |is_link: bool| -> usize {
            let buckets = tree.buckets.iter().filter(|bucket| (bucket.link != NONE) == is_link);
            buckets.map(|bucket| bucket.size as usize * bucket.width as usize).sum()
        };
        cells(false) >= LARGE * tree.buckets.len() + cells(true) && !tree.buckets.iter().any(|bucket| bucket.is_late)
    }

    pub fn new(tree: Arc<Tree>) -> Self {
        let (messages, shifts, peaks, floors, marginals) = Default::default();
        Self { tree, messages, shifts, peaks, floors, marginals }
    }

    /// The logarithm of the sum over all states, unless that is zero or a product could be too faint.
    pub fn collect(&mut self, logs: &[f64]) -> Option<f64> {
        let (tree, mut clique) = (self.tree.clone(), Clique::default());
        if self.messages.is_empty() {
            self.messages = vec![0.0; tree.n_message];
            [self.shifts, self.peaks, self.floors] = [(); 3].map(|()| vec![0.0; tree.buckets.len()]);
        }
        let mut total: f64 = tree.constants.iter().map(|&factor| logs[tree.graph.offsets[factor as usize]]).sum();
        for (step, bucket) in tree.buckets.iter().enumerate() {
            let (mut shift, mut floor) = clique.load(&tree, step, logs, &self.messages);
            for child in tree.children[step].iter().map(|&child| child as usize) {
                (shift, floor) = (shift + self.shifts[child], floor * self.floors[child]);
            }
            let (earlier, message) = self.messages.split_at_mut(bucket.message);
            let message = Some(&mut message[..bucket.width as usize]).filter(|_| floor >= FAINT)?;
            let (peak, least) = vectorize(
                #[inline(always)]
                || clique.sum_out(earlier, message),
            );
            (self.peaks[step], self.floors[step]) = (Some(peak).filter(|&peak| peak > 0.0)?, least / peak);
            self.shifts[step] = shift + peak.ln();
            total += if bucket.parent == NONE { self.shifts[step] } else { 0.0 };
        }
        Some(total)
    }

    /// Finds the marginals, once after each `collect`.
    pub fn distribute(&mut self, logs: &[f64]) {
        let (tree, mut clique, mut shares) = (self.tree.clone(), Clique::default(), Vec::new());
        self.marginals = vec![0.0; tree.firsts[tree.buckets.len()]];
        for (step, bucket) in tree.buckets.iter().enumerate().rev() {
            clique.load(&tree, step, logs, &self.messages);
            clique.own.iter_mut().for_each(|weight| *weight /= self.peaks[step]);
            let (earlier, ratios) = self.messages.split_at_mut(bucket.message);
            let marginal = &mut self.marginals[tree.firsts[bucket.variable as usize]..][..bucket.size as usize];
            vectorize(
                #[inline(always)]
                || clique.share_out(&tree, &ratios[..bucket.width as usize], earlier, &mut shares, marginal),
            );
            for &child in tree.children[step].iter().filter(|&&child| tree.cliques[child as usize].len() == 2) {
                divide(marginal, &mut earlier[tree.buckets[child as usize].message..]);
            }
        }
    }

    pub fn marginal(&self, variable: usize) -> &[f64] {
        &self.marginals[self.tree.firsts[variable]..self.tree.firsts[variable + 1]]
    }

    /// What the connected part with this root adds to the result of `collect`.
    pub fn log_total(&self, root: usize) -> f64 {
        self.shifts[root]
    }
}

impl Clique {
    /// Gives the log of what the factors were divided by, and the least positive value that their product can have.
    fn load(&mut self, tree: &Tree, step: usize, logs: &[f64], messages: &[f64]) -> (f64, f64) {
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
                _ => self.add_input(tree, (clique, split), &scope, None, first),
            }
        }
        for child in tree.children[step].iter().map(|&child| child as usize) {
            match (&tree.cliques[child][1..], tree.buckets[child].message) {
                ([_], first) => self.own.iter_mut().zip(&messages[first..]).for_each(|(own, weight)| *own *= weight),
                (scope, first) => self.add_input(tree, (clique, split), scope, Some(child), first),
            }
        }
        self.counters.clear();
        self.counters.resize(self.outer.len(), 0);
        self.cells.resize(self.run, 0.0);
        (shift, log_floor.exp())
    }

    fn add_input(
        &mut self,
        tree: &Tree,
        (clique, split): (&[u32], usize),
        scope: &[u32],
        child: Option<usize>,
        at: usize,
    ) {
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
        self.inputs.push(Input { child, at, step: graph.cells(&scope[1..]), span });
    }

    /// Writes the sums over the bucket's variable, divided by their greatest. Gives that, and the least positive sum.
    #[inline(always)]
    fn sum_out(&mut self, messages: &[f64], message: &mut [f64]) -> (f64, f64) {
        // As integers, positive floats keep their order, and the comparisons vectorise.
        let (mut greatest, mut least) = (0, u64::MAX);
        for sums in message.chunks_exact_mut(self.run) {
            sums.fill(0.0);
            for state in 0..self.own.len() {
                if self.own[state] > 0.0 {
                    self.cells.fill(self.own[state]);
                    self.multiply(state, messages);
                    sums.iter_mut().zip(&self.cells).for_each(|(sum, cell)| *sum += cell);
                }
            }
            for sum in sums {
                (greatest, least) = (greatest.max(sum.to_bits()), least.min(sum.to_bits().wrapping_sub(1)));
            }
            self.advance();
        }
        let scale = f64::from_bits(greatest).recip();
        message.iter_mut().for_each(|sum| *sum *= scale);
        (f64::from_bits(greatest), f64::from_bits(least.wrapping_add(1)))
    }

    /// Finds the marginal, and turns the children's `messages` into their ratios.
    #[inline(always)]
    fn share_out(
        &mut self,
        tree: &Tree,
        ratios: &[f64],
        messages: &mut [f64],
        shares: &mut Vec<f64>,
        marginal: &mut [f64],
    ) {
        // A message over the whole clique is read once, and can be replaced on the way. Any other has its shares summed.
        let (mut homes, mut len) = (Vec::new(), 0);
        for input in &self.inputs {
            let width = input.child.map_or(0, |child| tree.buckets[child].width as usize);
            let apart = if input.step == ratios.len() { 0 } else { width };
            homes.push((input.at, len..len + apart));
            len += apart;
        }
        shares.clear();
        shares.resize(len, 0.0);
        for ratios in ratios.chunks_exact(self.run) {
            for (state, p) in marginal.iter_mut().enumerate() {
                let own = self.own[state];
                self.cells.fill(own);
                self.multiply(state, messages);
                self.cells.iter_mut().zip(ratios).for_each(|(cell, ratio)| *cell *= ratio);
                let total = sum(&self.cells);
                *p += total;
                for ((input, offsets), (first, home)) in
                    self.inputs.iter().zip(self.offsets.chunks_exact(self.run)).zip(&homes)
                {
                    let at = input.at + state * input.step;
                    if input.child.is_some() && home.is_empty() {
                        divide(&self.cells, &mut messages[at..]);
                    } else if input.child.is_some() && total > 0.0 {
                        match &mut shares[home.start + at - first..][..input.span] {
                            [share] => *share += total,
                            shares if shares.len() == self.run => {
                                shares.iter_mut().zip(&self.cells).for_each(|(share, cell)| *share += cell)
                            }
                            shares => scatter(&self.cells, offsets, shares),
                        }
                    }
                }
            }
            self.advance();
        }
        for (first, home) in homes.into_iter().filter(|(_, home)| !home.is_empty()) {
            divide(&shares[home], &mut messages[first..]);
        }
    }

    /// Multiplies the cells of the current run by every input, at one state of the bucket's variable.
    #[inline(always)]
    fn multiply(&mut self, state: usize, messages: &[f64]) {
        for (input, offsets) in self.inputs.iter().zip(self.offsets.chunks_exact(self.run)) {
            let source = if input.child.is_some() { messages } else { &self.weights };
            match &source[input.at + state * input.step..][..input.span] {
                &[weight] => self.cells.iter_mut().for_each(|cell| *cell *= weight),
                view if view.len() == self.run => {
                    self.cells.iter_mut().zip(view).for_each(|(cell, weight)| *cell *= weight)
                }
                view => gather(view, offsets, &mut self.cells),
            }
        }
    }

    /// Moves every input on to the next run.
    #[inline(always)]
    fn advance(&mut self) {
        for (axis, (counter, &size)) in self.counters.iter_mut().zip(&self.outer).enumerate().rev() {
            *counter = if *counter + 1 < size { *counter + 1 } else { 0 };
            for (input, strides) in self.inputs.iter_mut().zip(self.strides.chunks_exact(self.outer.len())) {
                input.at = if *counter > 0 { input.at + strides[axis] } else { input.at - (size - 1) * strides[axis] };
            }
            if *counter > 0 {
                return;
            }
        }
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
fn divide(shares: &[f64], message: &mut [f64]) {
    message
        .iter_mut()
        .zip(shares)
        .for_each(|(weight, share)| *weight = share / if *weight > 0.0 { *weight } else { 1.0 });
}
