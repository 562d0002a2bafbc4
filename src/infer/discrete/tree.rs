//! The junction tree of an elimination order: a bucket for each variable, which sends a message over its separator.

use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::graph::{FactorGraph, Route, Walk, offsets};
use crate::numeric::transition::Transition;
use crate::structure::{Elimination, Lists, eliminate};

/// The most numbers that a tree may hold.
pub fn most_cells() -> usize {
    crate::memory::room(1 << 27, 24)
}
/// A clique with up to this many cells has the offsets of its inputs listed once and for all.
const SMALL: usize = 256;
/// With more variables than this, two threads share the sorting.
const SHARED: usize = 20_000;
pub const NONE: u32 = u32::MAX;

pub struct Tree {
    pub graph: Arc<FactorGraph>,
    /// In the order of elimination.
    pub buckets: Vec<Bucket>,
    /// By bucket: its variable, and then its separator.
    pub cliques: Lists<u32>,
    pub factors: Lists<u32>,
    pub children: Lists<u32>,
    /// The factors with no variable.
    pub constants: Vec<u32>,
    pub links: Vec<Link>,
    /// For the inputs of small cliques: the offset of each cell, and which of those lists each factor and each message has.
    patterns: Lists<u32>,
    factor_patterns: Vec<u32>,
    message_patterns: Vec<u32>,
    /// By variable: where its states start among those of all.
    pub firsts: Vec<usize>,
    /// How many numbers the tables and the messages take.
    pub n_table: usize,
    pub n_message: usize,
}

#[derive(Clone, Copy)]
pub struct Bucket {
    pub variable: u32,
    /// The states of the variable, and the cells of the separator.
    pub size: u32,
    pub width: u32,
    pub parent: u32,
    /// Present if one factor alone joins the variable to another, as in a chain. The bucket then holds no table.
    pub link: u32,
    /// Where its numbers start.
    pub table: usize,
    pub message: usize,
    /// Its variable is maximised over, not summed.
    pub is_late: bool,
}

/// A matrix in the array of log values, from a bucket's variable to its separator.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Link {
    pub offset: usize,
    pub sizes: [usize; 2],
    pub strides: [usize; 2],
}

impl Link {
    /// That of a factor with two variables, from the first of these to the second.
    #[inline(always)]
    pub fn of(graph: &FactorGraph, factor: usize, ends: [u32; 2]) -> Self {
        let (strides, first) = (&graph.strides[factor], usize::from(graph.scopes[factor][0] != ends[0]));
        let strides = [strides[first] as usize, strides[1 - first] as usize];
        Self { offset: graph.offsets[factor], sizes: [graph.size(ends[0]), graph.size(ends[1])], strides }
    }

    pub fn transposed(&self) -> Self {
        let swapped = |[a, b]: [usize; 2]| [b, a];
        Self { offset: self.offset, sizes: swapped(self.sizes), strides: swapped(self.strides) }
    }

    pub fn load(&self, matrix: &mut Transition, logs: &[f64]) {
        matrix.load(self.sizes, |row, column| logs[self.at(row, column)]);
    }

    /// Adds `weight` times what the matrix has counted.
    pub fn settle(&self, matrix: &mut Transition, counts: &mut [f64], weight: f64) {
        matrix.settle(|row, column, count| counts[self.at(row, column)] += weight * count);
    }

    #[inline(always)]
    pub fn at(&self, row: usize, column: usize) -> usize {
        self.offset + row * self.strides[0] + column * self.strides[1]
    }
}

impl Tree {
    /// None if the tree would be too large. No table is allocated.
    pub fn new(graph: Arc<FactorGraph>, is_late: &dyn Fn(u32) -> bool) -> Option<Self> {
        let Elimination { order, separators } = eliminate(&graph.sizes, &graph.scopes, is_late, most_cells() as f64)?;
        let mut steps = vec![0; order.len()];
        order.iter().zip(0..).for_each(|(&variable, step)| steps[variable as usize] = step);
        // Each list goes to the bucket of its earliest variable.
        let sort = |lists: &Lists<u32>| {
            let earliest =
                |list: &[u32]| list.iter().fold(NONE, |least, &variable| least.min(steps[variable as usize]));
            let keys: Vec<u32> = lists.iter().map(earliest).collect();
            Lists::grouped(order.len(), keys.iter().copied().zip(0..).filter(|pair| pair.0 != NONE))
        };
        let list_cliques = || {
            let (mut cliques, mut sorted) = (Lists::default(), Vec::new());
            cliques.reserve(order.len(), 2 * order.len());
            for (&variable, separator) in order.iter().zip(separators.iter()) {
                if separator.len() > 1 {
                    separator.clone_into(&mut sorted);
                    sorted.sort_unstable_by_key(|&member| steps[member as usize]);
                }
                cliques.push(
                    [variable].into_iter().chain(if separator.len() > 1 { &sorted } else { separator }.iter().copied()),
                );
            }
            cliques
        };
        let (factors, (children, cliques)) = match order.len() > SHARED {
            true => rayon::join(|| sort(&graph.scopes), || (sort(&separators), list_cliques())),
            false => (sort(&graph.scopes), (sort(&separators), list_cliques())),
        };

        let (mut buckets, mut links) = (Vec::with_capacity(order.len()), Vec::new());
        let (mut n_table, mut n_message, mut known) = (0, 0, FxHashMap::default());
        for (step, clique) in cliques.iter().enumerate() {
            let (variable, size, width) = (clique[0], graph.size(clique[0]), graph.cells(&clique[1..]));
            let mut joining = factors[step].iter().filter(|&&factor| graph.scopes[factor as usize].len() > 1);
            let is_plain = clique.len() == 2 && children[step].iter().all(|&child| cliques[child as usize].len() == 2);
            let mut link = NONE;
            if is_plain && let (Some(&joint), None) = (joining.next(), joining.next()) {
                let found = Link::of(&graph, joint as usize, [variable, clique[1]]);
                let next = links.len() as u32;
                link = if links.last() == Some(&found) { next - 1 } else { *known.entry(found).or_insert(next) };
                links.extend((link == next).then_some(found));
            }
            buckets.push(Bucket {
                variable,
                size: size as u32,
                width: width as u32,
                parent: clique.get(1).map_or(NONE, |&next| steps[next as usize]),
                link,

                table: n_table,
                message: n_message,
                is_late: is_late(variable),
            });
            n_table += if link == NONE { size * width } else { size + width };
            n_message += width;
        }
        if n_table + n_message > 2 * most_cells() {
            return None;
        }
        let constants = (0..graph.len() as u32).filter(|&factor| graph.scopes[factor as usize].is_empty()).collect();
        let firsts = std::iter::once(0).chain(graph.sizes.iter().scan(0, |total, &size| {
            *total += size as usize;
            Some(*total)
        }));
        let (firsts, (patterns, factor_patterns, message_patterns)) = (firsts.collect(), Default::default());
        let mut tree = Self {
            graph,
            buckets,
            cliques,
            factors,
            children,
            constants,
            links,
            patterns,
            factor_patterns,
            message_patterns,
            firsts,
            n_table,
            n_message,
        };
        tree.list_patterns();
        Some(tree)
    }

    fn list_patterns(&mut self) {
        let (graph, mut walk, mut known) = (&self.graph, Walk::default(), FxHashMap::default());
        for (step, bucket) in self.buckets.iter().enumerate() {
            let clique = &self.cliques[step];
            if bucket.link != NONE || bucket.parent == NONE || graph.cells(clique) > SMALL {
                continue;
            }
            self.factor_patterns.resize(graph.len(), NONE);
            self.message_patterns.resize(self.buckets.len(), NONE);
            let mut intern = |stride: &dyn Fn(u32) -> usize| {
                let axes = &walk.over(graph, clique, stride).axes;
                known.get(axes).copied().unwrap_or_else(|| {
                    self.patterns.push(offsets(0, axes.iter().copied()).into_iter().map(|at| at as u32));
                    known.insert(axes.clone(), self.patterns.len() as u32 - 1);
                    self.patterns.len() as u32 - 1
                })
            };
            for factor in self.factors[step].iter().map(|&factor| factor as usize) {
                if graph.scopes[factor].len() > 1 {
                    self.factor_patterns[factor] = intern(&|variable| graph.stride(factor, variable));
                }
            }
            for child in self.children[step].iter().map(|&child| child as usize) {
                if let separator @ [_, _, ..] = &self.cliques[child][1..] {
                    self.message_patterns[child] = intern(&|variable| graph.stride_in(separator, variable));
                }
            }
        }
    }

    /// From the cells of a bucket's clique to those of one of its factors.
    #[inline(always)]
    pub fn to_factor<'a>(&'a self, walk: &'a mut Walk, step: usize, factor: usize) -> Route<'a> {
        self.route(walk, step, self.factor_patterns.get(factor), |variable| self.graph.stride(factor, variable))
    }

    /// From the cells of a bucket's clique to those of a child's separator.
    #[inline(always)]
    pub fn to_message<'a>(&'a self, walk: &'a mut Walk, step: usize, child: usize) -> Route<'a> {
        let stride = |variable| self.graph.stride_in(&self.cliques[child][1..], variable);
        self.route(walk, step, self.message_patterns.get(child), stride)
    }

    #[inline(always)]
    fn route<'a>(
        &'a self,
        walk: &'a mut Walk,
        step: usize,
        pattern: Option<&u32>,
        stride: impl Fn(u32) -> usize,
    ) -> Route<'a> {
        match pattern.filter(|&&pattern| pattern != NONE) {
            Some(&pattern) => Route::Listed(&self.patterns[pattern as usize]),
            None => Route::Walked(walk.over(&self.graph, &self.cliques[step], stride)),
        }
    }

    /// By variable: the last bucket of its connected part.
    pub fn roots(&self) -> Vec<u32> {
        let mut roots = vec![NONE; self.buckets.len()];
        for (step, bucket) in self.buckets.iter().enumerate().rev() {
            let above = self.buckets.get(bucket.parent as usize).map(|parent| roots[parent.variable as usize]);
            roots[bucket.variable as usize] = above.unwrap_or(step as u32);
        }
        roots
    }
}
