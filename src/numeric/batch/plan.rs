//! Sorts blocks into groups of similar size, and groups into tasks of similar cost. The thread count plays no part.

use std::cmp::Reverse;

use super::Problem;
use crate::numeric::simd::MAX_LANES;

/// Blocks in a group. Narrow instruction sets take a group in several passes, and so use the same random numbers.
pub const GROUP: usize = MAX_LANES;

/// Costs are rough counts of cycles. A task is long enough to hide its seeding and its trip to another thread.
pub const TASK_COST: usize = 100_000;

/// Blocks are sorted among so many neighbours, so that a thread writes the rows that it reads in other parts of a sweep.
const WINDOW: u32 = 1024;

#[derive(Clone, Default)]
pub struct Plan {
    /// What the plan was made for.
    dim: usize,
    starts: Vec<Vec<u32>>,
    /// The blocks, window by window, those with the most observations first.
    order: Vec<u32>,
    groups: Vec<Group>,
    /// Where each task begins in `groups`, and where the last ends.
    bounds: Vec<usize>,
    cost: usize,
    low_rank_saving: usize,
}

#[derive(Clone, Copy)]
pub struct Group {
    /// The observations in each lane, with every part filled up to its longest block.
    pub steps: usize,
    pub prefers_low_rank: bool,
}

impl Plan {
    pub fn update(&mut self, problem: &Problem) {
        let starts = || problem.parts.iter().map(|part| part.starts);
        if (self.dim, self.order.len()) != (problem.dim, problem.blocks) || !starts().eq(&self.starts) {
            self.dim = problem.dim;
            self.starts.resize_with(problem.parts.len(), Vec::new);
            starts().zip(&mut self.starts).for_each(|(starts, kept)| starts.clone_into(kept));
            self.sort(problem);
            self.divide(problem);
        }
    }

    pub fn tasks(&self) -> usize {
        self.bounds.len() - 1
    }

    /// The groups of a task, each with its blocks. No block is in two groups.
    pub fn task(&self, task: usize) -> impl Iterator<Item = (&Group, &[u32])> {
        let (first, end) = (self.bounds[task], self.bounds[task + 1]);
        self.groups[first..end].iter().zip(self.order[first * GROUP..].chunks(GROUP))
    }

    pub fn repays_threads(&self) -> bool {
        self.cost >= 2 * TASK_COST && rayon::current_num_threads() > 1
    }

    /// Whether the low-rank route saves more than it costs to factor Λ₀ and whiten the tables.
    pub fn repays_whitening(&self, problem: &Problem) -> bool {
        let rows: usize = problem.parts.iter().map(|part| part.table.len() / part.stride).sum();
        self.low_rank_saving > dense_cost(self.dim, 0) + rows.div_ceil(GROUP) * whitening_cost(self.dim)
    }

    fn sort(&mut self, problem: &Problem) {
        let count = |block| problem.parts.iter().map(|part| part.of(block).len()).sum::<usize>();
        self.order.clear();
        self.order.extend(0..problem.blocks as u32);
        self.order.sort_unstable_by_key(|&block| (block / WINDOW, Reverse(count(block)), block));
    }

    fn divide(&mut self, problem: &Problem) {
        self.groups.clear();
        self.bounds.clear();
        (self.cost, self.low_rank_saving) = (0, 0);
        let mut task_end = 0;
        for blocks in self.order.chunks(GROUP) {
            if self.cost >= task_end {
                self.bounds.push(self.groups.len());
                task_end = self.cost + TASK_COST;
            }
            let longest =
                problem.parts.iter().filter_map(|part| blocks.iter().map(|&block| part.of(block).len()).max());
            let steps = longest.sum();
            let dense = dense_cost(self.dim, steps);
            let cost = if steps < self.dim { dense.min(low_rank_cost(self.dim, steps)) } else { dense };
            self.groups.push(Group { steps, prefers_low_rank: cost < dense });
            self.cost += cost;
            self.low_rank_saving += dense - cost;
        }
        self.bounds.push(self.groups.len());
    }
}

/// The cost of whitening a group of table rows.
pub fn whitening_cost(d: usize) -> usize {
    d * d / 2 + 20 * d
}

fn dense_cost(d: usize, n: usize) -> usize {
    n * (d * d / 2 + 4 * d + 15) + d * d * d / 6 + 2 * d * d + 80 * d + 100
}

fn low_rank_cost(d: usize, n: usize) -> usize {
    n * (6 * d + 70) + (d / 2 + 2) * n * n + n * n * n / 6 + d * d / 2 + 45 * d + 100
}
