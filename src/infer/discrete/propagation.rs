//! The sum and the marginals on a junction tree with large cliques, in plain products.
//!
//! No clique's table is held: each pass works it out again a run of cells at a time, which is quicker than the first
//! touch of its memory. Like the passes over chains, these give up wherever a product could underflow.

use std::sync::Arc;

use super::clique::{Clique, divide};
use super::tree::{NONE, Tree};
use crate::numeric::transition::FAINT;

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
            let (peak, least) = clique.sum_out(earlier, message);
            (self.peaks[step], self.floors[step]) = (Some(peak).filter(|&peak| peak > 0.0)?, least / peak);
            self.shifts[step] = shift + peak.ln();
            total += if bucket.parent == NONE { self.shifts[step] } else { 0.0 };
        }
        Some(total)
    }

    /// Finds the marginals, once after each `collect`.
    pub fn distribute(&mut self, logs: &[f64]) {
        let (tree, mut clique) = (self.tree.clone(), Clique::default());
        self.marginals = vec![0.0; tree.firsts[tree.buckets.len()]];
        for (step, bucket) in tree.buckets.iter().enumerate().rev() {
            clique.load(&tree, step, logs, &self.messages);
            clique.own.iter_mut().for_each(|weight| *weight /= self.peaks[step]);
            let (earlier, ratios) = self.messages.split_at_mut(bucket.message);
            let marginal = &mut self.marginals[tree.firsts[bucket.variable as usize]..][..bucket.size as usize];
            clique.share_out(&ratios[..bucket.width as usize], earlier, marginal);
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
