//! The passes over a junction tree.
//!
//! Going up, messages are logarithms, so nothing underflows however sharp the factors. Each bucket keeps the distribution
//! of its variable given its separator. Going down needs only those, and ordinary probabilities.

use std::sync::Arc;

use super::graph::Walk;
use super::tree::{Bucket, Link, NONE, Tree};
use super::weights::{add_strided, normalise, pick};
use crate::numeric::random::Rng;
use crate::numeric::simd::vectorize;
use crate::numeric::transition::{FAINT, Transition, exponentiate};
use crate::numeric::vector;

/// With fewer numbers, a call for each is faster than a vector kernel.
const FEW: usize = 4;

#[derive(Clone)]
pub struct Junction {
    pub tree: Arc<Tree>,
    /// By bucket: the conditional distribution. For a link: the weights of its variable, and their sums over the matrix.
    tables: Vec<f64>,
    /// By bucket: its message less `shifts`.
    messages: Vec<f64>,
    shifts: Vec<f64>,
    /// By bucket, after `distribute`: the distribution of a separator of several variables.
    shares: Vec<f64>,
    matrices: Vec<Transition>,
    /// By variable, after `distribute`.
    pub marginals: Vec<f64>,
    walk: Walk,
    scratch: [Vec<f64>; 2],
}

impl Junction {
    pub fn new(tree: Arc<Tree>) -> Self {
        let (tables, messages, shares, shifts, matrices, marginals, walk, scratch) = Default::default();
        Self { tree, tables, messages, shares, shifts, matrices, marginals, walk, scratch }
    }

    /// The logarithm of the sum over all states, or of the greatest term in the variables that are late.
    pub fn collect(&mut self, logs: &[f64]) -> f64 {
        let tree = self.tree.clone();
        if self.shifts.len() != tree.buckets.len() {
            (self.tables, self.messages) = (vec![0.0; tree.n_table], vec![0.0; tree.n_message]);
            (self.shifts, self.matrices) =
                (vec![0.0; tree.buckets.len()], vec![Transition::default(); tree.links.len()]);
        }
        for (matrix, link) in self.matrices.iter_mut().zip(&tree.links) {
            link.load(matrix, logs);
        }
        self.shifts.fill(0.0);
        let mut total: f64 = tree.constants.iter().map(|&factor| logs[tree.graph.offsets[factor as usize]]).sum();
        vectorize(
            #[inline(always)]
            || {
                for (step, bucket) in tree.buckets.iter().enumerate() {
                    let below: f64 = tree.children[step].iter().map(|&child| self.shifts[child as usize]).sum();
                    match tree.links.get(bucket.link as usize) {
                        Some(link) => self.collect_link(&tree, step, link, logs),
                        None => self.collect_clique(&tree, step, logs),
                    }
                    self.shifts[step] += below;
                    total += if bucket.parent == NONE { self.log_total(step) } else { 0.0 };
                }
            },
        );
        total
    }

    /// What the connected part with this root adds to the result of `collect`.
    pub fn log_total(&self, root: usize) -> f64 {
        self.messages[self.tree.buckets[root].message] + self.shifts[root]
    }

    /// The first variable at which no state was possible.
    pub fn dead_end(&self) -> Option<u32> {
        let is_dead = |bucket: &&Bucket| {
            self.messages[bucket.message..][..bucket.width as usize].iter().all(|&log| log == f64::NEG_INFINITY)
        };
        self.tree.buckets.iter().find(is_dead).map(|bucket| bucket.variable)
    }

    /// Finds the marginals after `collect`. It adds `weight` times the expected count of each cell to any `counts`.
    pub fn distribute(&mut self, logs: &[f64], mut counts: Option<&mut [f64]>, weight: f64) {
        let tree = self.tree.clone();
        if self.marginals.is_empty() {
            (self.shares, self.marginals) = (vec![0.0; tree.n_message], vec![0.0; tree.firsts[tree.buckets.len()]]);
        }
        vectorize(
            #[inline(always)]
            || {
                for (step, bucket) in tree.buckets.iter().enumerate().rev() {
                    match tree.links.get(bucket.link as usize) {
                        Some(link) => self.distribute_link(&tree, step, link, logs, counts.as_deref_mut(), weight),
                        None => self.distribute_clique(&tree, step, counts.as_deref_mut(), weight),
                    }
                    if let Some(counts) = &mut counts {
                        self.count_alone(&tree, step, counts, weight);
                    }
                }
            },
        );
        if let Some(counts) = counts {
            tree.constants.iter().for_each(|&factor| counts[tree.graph.offsets[factor as usize]] += weight);
            for (matrix, link) in self.matrices.iter_mut().zip(&tree.links) {
                link.settle(matrix, counts, weight);
            }
        }
    }

    pub fn marginal(&self, variable: usize) -> &[f64] {
        &self.marginals[self.tree.firsts[variable]..self.tree.firsts[variable + 1]]
    }

    /// After `collect`: a joint draw, or without a stream the most probable states of the late variables.
    pub fn choose(&mut self, logs: &[f64], mut rng: Option<&mut Rng>, states: &mut [u32]) {
        let tree = self.tree.clone();
        for (step, bucket) in tree.buckets.iter().enumerate().rev() {
            let (size, width) = (bucket.size as usize, bucket.width as usize);
            let column = tree.cliques[step][1..]
                .iter()
                .fold(0, |cell, &other| cell * tree.graph.size(other) + states[other as usize] as usize);
            let (table, weights) = (&self.tables[bucket.table..], &mut self.scratch[1]);
            weights.clear();
            match tree.links.get(bucket.link as usize) {
                None => weights.extend((0..size).map(|state| table[state * width + column])),
                Some(_) if table[size + column] >= FAINT => {
                    let matrix = &self.matrices[bucket.link as usize];
                    weights.extend((0..size).map(|state| table[state] * matrix.get(state, column)));
                }
                Some(link) => {
                    self.gather(&tree, step, logs);
                    exact_column(link, logs, column, &mut self.scratch);
                }
            }
            states[bucket.variable as usize] = pick(&self.scratch[1], rng.as_deref_mut());
        }
    }

    /// Leaves in the first scratch vector the sum of the factors and messages that involve the bucket's variable alone.
    #[inline(always)]
    fn gather(&mut self, tree: &Tree, step: usize, logs: &[f64]) {
        let (own, graph) = (&mut self.scratch[0], &tree.graph);
        own.clear();
        own.resize(tree.buckets[step].size as usize, 0.0);
        for &factor in &tree.factors[step] {
            let view = &logs[graph.offsets[factor as usize]..];
            match graph.strides[factor as usize] {
                [1] => own.iter_mut().zip(view).for_each(|(own, log)| *own += log),
                [stride] => own.iter_mut().enumerate().for_each(|(state, own)| *own += view[state * stride as usize]),
                _ => {}
            }
        }
        for &child in tree.children[step].iter().filter(|&&child| tree.cliques[child as usize].len() == 2) {
            let message = &self.messages[tree.buckets[child as usize].message..];
            own.iter_mut().zip(message).for_each(|(own, log)| *own += log);
        }
    }

    #[inline(always)]
    fn collect_link(&mut self, tree: &Tree, step: usize, link: &Link, logs: &[f64]) {
        let (bucket, [size, width]) = (&tree.buckets[step], link.sizes);
        self.gather(tree, step, logs);
        let (own, matrix) = (&self.scratch[0], &self.matrices[bucket.link as usize]);
        let (weights, sums) = self.tables[bucket.table..][..size + width].split_at_mut(size);
        let message = &mut self.messages[bucket.message..][..width];
        if bucket.is_late {
            message.fill(f64::NEG_INFINITY);
            for (state, own) in own.iter().enumerate() {
                for (column, log) in message.iter_mut().enumerate() {
                    let term = own + logs[link.at(state, column)];
                    *log = if term > *log { term } else { *log };
                }
            }
            let peak = message.iter().copied().fold(f64::MIN, f64::max);
            message.iter_mut().for_each(|log| *log -= peak);
            self.shifts[step] = peak;
            return sums.fill(0.0);
        }
        self.shifts[step] = exponentiate(own, weights) + matrix.peak;
        matrix.forwards(None, weights, sums);
        ln(sums, message);
        for column in (0..width).filter(|&column| sums[column] < FAINT) {
            message[column] = exact_column(link, logs, column, &mut self.scratch) - self.shifts[step];
        }
    }

    #[inline(always)]
    fn collect_clique(&mut self, tree: &Tree, step: usize, logs: &[f64]) {
        let (bucket, graph, clique) = (&tree.buckets[step], &tree.graph, &tree.cliques[step]);
        let (size, width) = (bucket.size as usize, bucket.width as usize);
        self.gather(tree, step, logs);
        let table = &mut self.tables[bucket.table..][..size * width];
        if clique.len() == 1 {
            table.copy_from_slice(&self.scratch[0]);
            let peak = table.iter().copied().fold(f64::NEG_INFINITY, f64::max);
            let total = normalise(table);
            self.messages[bucket.message] = if bucket.is_late { peak } else { total };
            return;
        }
        table.chunks_exact_mut(width).zip(&self.scratch[0]).for_each(|(row, &own)| row.fill(own));
        for factor in
            tree.factors[step].iter().map(|&factor| factor as usize).filter(|&factor| graph.scopes[factor].len() > 1)
        {
            tree.to_factor(&mut self.walk, step, factor).add_to(table, &logs[graph.offsets[factor]..]);
        }
        for child in
            tree.children[step].iter().map(|&child| child as usize).filter(|&child| tree.cliques[child].len() > 2)
        {
            tree.to_message(&mut self.walk, step, child).add_to(table, &self.messages[tree.buckets[child].message..]);
        }

        let (peaks, [gaps, sums]) = (&mut self.messages[bucket.message..][..width], &mut self.scratch);
        peaks.fill(f64::MIN);
        for row in table.chunks_exact(width) {
            peaks.iter_mut().zip(row).for_each(|(peak, &log)| *peak = if log > *peak { log } else { *peak });
        }
        gaps.resize(width, 0.0);
        sums.clear();
        sums.resize(width, 0.0);
        for row in table.chunks_exact_mut(width) {
            gaps.iter_mut().zip(&*row).zip(&*peaks).for_each(|((gap, log), peak)| *gap = log - peak);
            exp(gaps, row);
            sums.iter_mut().zip(&*row).for_each(|(sum, weight)| *sum += weight);
        }
        if bucket.is_late {
            sums.iter_mut().for_each(|sum| *sum = sum.min(1.0));
        }
        ln(sums, gaps);
        peaks.iter_mut().zip(&*gaps).for_each(|(peak, log)| *peak += log);
        sums.iter_mut().for_each(|sum| *sum = 1.0 / sum.max(1.0));
        for row in table.chunks_exact_mut(width) {
            row.iter_mut().zip(&*sums).for_each(|(weight, scale)| *weight *= scale);
        }
    }

    #[inline(always)]
    fn distribute_link(
        &mut self,
        tree: &Tree,
        step: usize,
        link: &Link,
        logs: &[f64],
        mut counts: Option<&mut [f64]>,
        weight: f64,
    ) {
        let (bucket, [size, width]) = (&tree.buckets[step], link.sizes);
        let first = tree.firsts[bucket.variable as usize];
        let (weights, sums) = self.tables[bucket.table..][..size + width].split_at(size);
        let above = tree.firsts[tree.cliques[step][1] as usize];
        let [shares, marginal] = self
            .marginals
            .get_disjoint_mut([above..above + width, first..first + size])
            .expect("the two variables differ");
        marginal.copy_from_slice(weights);
        self.matrices[bucket.link as usize].backwards(marginal, sums, shares, counts.is_some());
        if sums.iter().all(|&sum| sum >= FAINT) {
            return;
        }
        self.gather(tree, step, logs);
        for column in (0..width).filter(|column| self.tables[bucket.table + size + column] < FAINT) {
            exact_column(link, logs, column, &mut self.scratch);
            let share = self.marginals[above + column];
            for (state, p) in self.scratch[1].iter().map(|p| p * share).enumerate() {
                self.marginals[first + state] += p;
                counts.iter_mut().for_each(|counts| counts[link.at(state, column)] += weight * p);
            }
        }
    }

    #[inline(always)]
    fn distribute_clique(&mut self, tree: &Tree, step: usize, counts: Option<&mut [f64]>, weight: f64) {
        let (bucket, graph, clique) = (&tree.buckets[step], &tree.graph, &tree.cliques[step]);
        let (size, width) = (bucket.size as usize, bucket.width as usize);
        let (table, belief) = (&self.tables[bucket.table..][..size * width], &mut self.scratch[0]);
        if let [_, above] = *clique {
            self.shares[bucket.message..][..width]
                .copy_from_slice(&self.marginals[tree.firsts[above as usize]..][..width]);
        }
        let marginal = &mut self.marginals[tree.firsts[bucket.variable as usize]..][..size];
        if clique.len() == 1 {
            return marginal.copy_from_slice(table);
        }
        belief.clear();
        for (row, p) in table.chunks_exact(width).zip(marginal) {
            belief
                .extend(row.iter().zip(&self.shares[bucket.message..]).map(|(conditional, share)| conditional * share));
            let row = &belief[belief.len() - width..];
            *p = if width < 32 { row.iter().sum() } else { vector::sum(row) };
        }
        for child in
            tree.children[step].iter().map(|&child| child as usize).filter(|&child| tree.cliques[child].len() > 2)
        {
            let shares = &mut self.shares[tree.buckets[child].message..][..tree.buckets[child].width as usize];
            shares.fill(0.0);
            tree.to_message(&mut self.walk, step, child).sum_into(belief, shares);
        }
        let Some(counts) = counts else { return };
        belief.iter_mut().for_each(|p| *p *= weight);
        for factor in
            tree.factors[step].iter().map(|&factor| factor as usize).filter(|&factor| graph.scopes[factor].len() > 1)
        {
            tree.to_factor(&mut self.walk, step, factor).sum_into(belief, &mut counts[graph.offsets[factor]..]);
        }
    }

    /// Adds the counts of the factors that involve the bucket's variable alone.
    #[inline(always)]
    fn count_alone(&self, tree: &Tree, step: usize, counts: &mut [f64], weight: f64) {
        let (marginal, graph) = (self.marginal(tree.buckets[step].variable as usize), &tree.graph);
        for &factor in &tree.factors[step] {
            if let [stride] = graph.strides[factor as usize] {
                add_strided(weight, marginal, &mut counts[graph.offsets[factor as usize]..], stride);
            }
        }
    }
}

/// From the log weights in the first vector to the distribution given one column in the second, and its log total.
fn exact_column(link: &Link, logs: &[f64], column: usize, [own, out]: &mut [Vec<f64>; 2]) -> f64 {
    out.clear();
    out.extend(own.iter().enumerate().map(|(state, log)| log + logs[link.at(state, column)]));
    normalise(out)
}

#[inline(always)]
fn exp(logs: &[f64], out: &mut [f64]) {
    if logs.len() < FEW {
        out.iter_mut().zip(logs).for_each(|(out, log)| *out = log.exp())
    } else {
        vector::exp(logs, out)
    }
}

#[inline(always)]
fn ln(x: &[f64], out: &mut [f64]) {
    if x.len() < FEW { out.iter_mut().zip(x).for_each(|(out, x)| *out = x.ln()) } else { vector::ln(x, out) }
}
