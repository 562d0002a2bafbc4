//! Means of, and draws from, many independent Gaussian blocks that are given by precision and shift.
//!
//! Block b has precision Λ₀ + Σ w x xᵀ and shift h₀ + extra_b + Σ w t x, summed over its observations.
//! Blocks with similar numbers of observations form a group, which is factored and solved with one block in each vector lane.

mod cholesky;
mod complete;
mod gather;
mod group;
mod moments;
mod plan;
mod prior;
mod shifts;
#[cfg(test)]
mod tests;

pub use complete::{Complete, interleave, is_small, solve_complete};
use group::{Job, Output};
use plan::Plan;
use prior::Prior;
use rayon::prelude::*;
pub use shifts::shifts;

pub use super::simd::Table;
use super::simd::{MAX_LANES, lanes};

/// A pivot must exceed this share of its diagonal entry.
const SMALLEST_PIVOT: f64 = 1e-14;

/// The kernel reads the first register of a row whole.
pub const SHORTEST_ROW: usize = MAX_LANES;

/// The widest registers sum rows of up to so many values in one pass. Their alignment matters little.
pub const NARROW_ROW: usize = MAX_LANES + 4;

pub struct Problem<'a> {
    pub blocks: usize,
    pub dim: usize,
    /// Λ₀, `dim` by `dim` and symmetric. It may be singular.
    pub precision: &'a [f64],
    /// h₀.
    pub shift: &'a [f64],
    /// A further shift for each block, `blocks` by `dim`.
    pub extra: Option<&'a [f64]>,
    pub parts: &'a [Observations<'a>],
}

/// Observations in compressed rows: block b has those from `starts[b]` up to `starts[b + 1]`.
#[derive(Clone, Copy)]
pub struct Observations<'a> {
    pub starts: &'a [u32],
    /// The row of `table` that is each observation's x.
    pub ids: &'a [u32],
    pub targets: Targets<'a>,
    /// By row of `table`: what adds to the target of each observation of it.
    pub offsets: Option<&'a [f64]>,
    /// An observation's w is its weight times `scale`. Neither may be negative.
    pub weights: Option<&'a [f64]>,
    pub scale: f64,
    pub table: &'a [f64],
    /// The length of its rows, which is at least `dim` and `SHORTEST_ROW`. Any padding is zero.
    pub stride: usize,
}

#[derive(Clone, Copy)]
pub enum Targets<'a> {
    Plain(&'a [f64]),
    /// Each is one of a few `levels`, as a rating is, in a quarter of the memory.
    Coded {
        codes: &'a [u16],
        levels: &'a [f64],
    },
}

/// What one call leaves for the next. Keep one for each problem, because it remembers how the blocks were sorted.
#[derive(Clone, Default)]
pub struct Workspace {
    plan: Plan,
    prior: Prior,
    complete: complete::Space,
}

/// The lowest block whose precision is not positive definite.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Singular {
    pub block: usize,
}

/// The distance between rows of `dim` values that each begin a cache line.
#[inline]
pub fn padded(dim: usize) -> usize {
    dim.next_multiple_of(MAX_LANES)
}

/// The least distance between gathered rows of `dim` values at which the kernel seldom loads across a cache line.
pub fn aligned(dim: usize) -> usize {
    dim.next_multiple_of(if dim > NARROW_ROW { lanes().max(4) } else { 4 }).max(SHORTEST_ROW)
}

/// Writes each block's mean to its row of `out`, or with a `noise` key a draw.
pub fn solve(
    problem: &Problem,
    noise: Option<u64>,
    workspace: &mut Workspace,
    out: &mut [f64],
) -> Result<(), Singular> {
    assert_eq!(out.len(), problem.blocks * problem.dim);
    if out.is_empty() {
        return Ok(());
    }
    let Workspace { plan, prior, .. } = workspace;
    plan.update(problem);
    let prior = if problem.parts.is_empty() {
        Some(prior.prepare(problem, SMALLEST_PIVOT).ok_or(Singular { block: 0 })?)
    } else if plan.repays_whitening(problem) {
        prior.prepare(problem, group::WELL_CONDITIONED)
    } else {
        None
    };
    let job = Job { problem, plan, prior, noise, out: Output::new(out, problem.dim) };
    let tasks = 0..plan.tasks();
    let singular = if plan.repays_threads() {
        tasks.into_par_iter().with_max_len(1).filter_map(|task| job.run(task)).min()
    } else {
        tasks.filter_map(|task| job.run(task)).min()
    };
    singular.map_or(Ok(()), |block| Err(Singular { block }))
}

impl Observations<'_> {
    #[inline(always)]
    fn target(&self, at: usize) -> f64 {
        let target = match self.targets {
            Targets::Plain(targets) => targets[at],
            Targets::Coded { codes, levels } => levels[usize::from(codes[at])],
        };
        self.offsets.map_or(target, |offsets| target + offsets[self.ids[at] as usize])
    }

    #[inline(always)]
    fn of(&self, block: u32) -> std::ops::Range<usize> {
        self.starts[block as usize] as usize..self.starts[block as usize + 1] as usize
    }
}
