//! The two routes from a group's observations to its means or draws.
#![allow(unsafe_code)]

use std::cell::RefCell;
use std::marker::PhantomData;

use super::cholesky::{System, stride};
use super::gather::{Layout, Runs, Source, load_rows, store_lane};
use super::plan::{GROUP, Plan};
use super::prior::Prior;
use super::{Observations, Problem, SMALLEST_PIVOT, Table, padded};
use crate::numeric::random::{Normals, stream};
use crate::numeric::simd::{Isa, Pack, dispatch};

/// The low-rank route needs every pivot of Λ₀ above this share of its diagonal entry, and data that outweigh Λ₀ by
/// less than its reciprocal. Then the block's own pivots would pass [`SMALLEST_PIVOT`], so both routes agree on it.
pub const WELL_CONDITIONED: f64 = 1e-6;

/// Observations gathered at a time in each lane.
const CHUNK: usize = 32;

/// Summing the lanes of a system costs about as much as this many observations in each lane.
const STEPS_TO_SUM_LANES: usize = 8;

pub struct Job<'a> {
    pub problem: &'a Problem<'a>,
    pub plan: &'a Plan,
    /// Present if groups may take the low-rank route.
    pub prior: Option<&'a Prior>,
    pub noise: Option<u64>,
    pub out: Output<'a>,
}

impl Job<'_> {
    /// Solves the groups of one task, and returns its lowest singular block. Each task must run only once.
    pub fn run(&self, task: usize) -> Option<usize> {
        with_scratch(|scratch| dispatch!(simd => self.run_with(simd, task, scratch)))
    }

    #[inline(always)]
    fn run_with<S: Isa>(&self, simd: S, task: usize, scratch: &mut Scratch) -> Option<usize> {
        let dim = self.problem.dim;
        let Scratch { noise, unknowns, zeros, system, spare, gathered } = scratch;
        let (x, zeros) = (simd.as_packs(unknowns.first(dim * S::LANES)), &*zeros.first(padded(dim)));
        let mut normals = self.noise.map(|key| Normals::new(&mut stream(key, &[task as u64])));
        let mut singular = None;
        for (group, blocks) in self.plan.task(task) {
            let prior = self.prior.filter(|_| group.prefers_low_rank);
            let draws = dim + if prior.is_some() { group.steps } else { 0 };
            let noise = noise.first((draws * GROUP).next_multiple_of(Normals::BATCH));
            match &mut normals {
                Some(normals) => normals.fill(noise),
                None => noise.fill(0.0),
            }
            for (index, blocks) in blocks.chunks(S::LANES).enumerate() {
                let pass = Pass { simd, problem: self.problem, blocks, noise: &noise[index * S::LANES..], zeros };
                let solved = match prior {
                    Some(prior) => pass.low_rank(prior, group.steps, x, system, spare, gathered),
                    None => false,
                };
                if !solved {
                    let failed = pass.dense(x, system, spare, gathered);
                    for (&block, _) in blocks.iter().zip(failed.lanes()).filter(|(_, failed)| **failed != 0.0) {
                        singular = Some(singular.unwrap_or(usize::MAX).min(block as usize));
                    }
                }
                for (lane, &block) in blocks.iter().enumerate() {
                    // SAFETY: the plan puts a block in one task, and each task runs once.
                    store_lane(x, lane, unsafe { self.out.row(block as usize) });
                }
            }
        }
        singular
    }
}

/// As many blocks of a group as there are lanes.
struct Pass<'a, S> {
    simd: S,
    problem: &'a Problem<'a>,
    blocks: &'a [u32],
    /// Rows of [`GROUP`] standard normals, or of zeros for the means.
    noise: &'a [f64],
    zeros: &'a [f64],
}

impl<S: Isa> Pass<'_, S> {
    /// With Λ = LLᵀ, x = L⁻ᵀ(L⁻¹h + z). Returns a value other than 0 in the singular lanes.
    #[inline(always)]
    fn dense(&self, x: &mut [Pack<S>], system: &mut Table, spare: &mut Table, gathered: &mut Table) -> Pack<S> {
        let (simd, &Problem { dim, precision, shift, parts, .. }) = (self.simd, self.problem);
        let mut system = System::new(simd, dim, system, |row, column| precision[column * dim + row]);
        self.load_extra(x);
        for (k, &extra) in x.iter().enumerate() {
            *system.right_side(k) = extra + shift[k];
        }
        for &part in parts {
            let source = Source { part, dim, zeros: self.zeros };
            let runs = Runs::of_blocks(&part, self.blocks);
            let one_by_one = |&block| part.of(block).len().div_ceil(S::LANES) + STEPS_TO_SUM_LANES;
            if runs.longest() <= STEPS_TO_SUM_LANES * self.blocks.len()
                || runs.longest() <= self.blocks.iter().map(one_by_one).sum()
            {
                self.add_observations(&mut system, &source, runs, gathered);
                continue;
            }
            // The blocks are so uneven that most lanes would idle, so each in turn gets all the lanes.
            for (lane, &block) in self.blocks.iter().enumerate() {
                let mut shares = System::new(simd, dim, spare, |_, _| 0.0);
                self.add_observations(&mut shares, &source, Runs::spread(part.of(block), S::LANES), gathered);
                system.add_to_lane(lane, &mut shares);
            }
        }
        let failed = system.factor(SMALLEST_PIVOT);
        for (k, x) in x.iter_mut().enumerate() {
            *x = *system.right_side(k) + self.normal(k);
        }
        system.solve_transposed(x);
        failed
    }

    #[inline(always)]
    fn add_observations(&self, system: &mut System<S>, source: &Source, mut runs: Runs, gathered: &mut Table) {
        let layout = Layout { step: padded(source.dim) + 1, column: 1 };
        let gathered = self.simd.as_packs(gathered.first(CHUNK * layout.step * S::LANES));
        let mut left = runs.longest();
        while left > 0 {
            let steps = left.min(CHUNK);
            runs.gather(self.simd, source, steps, gathered, layout);
            system.add_squares(gathered, layout.step, steps);
            left -= steps;
        }
    }

    /// Solves a system as small as the number of observations, or returns false if that would lose accuracy.
    ///
    /// With Λ₀ = LLᵀ, u = Lᵀx has the prior Normal(L⁻¹(h₀ + extra), I). Let the rows of X be √w L⁻¹x, and let t hold
    /// √w t. For a prior draw u and standard normals e, u - Xᵀ(I + XXᵀ)⁻¹(Xu + e - t) is a posterior draw.
    #[inline(always)]
    fn low_rank(
        &self,
        prior: &Prior,
        steps: usize,
        u: &mut [Pack<S>],
        system: &mut Table,
        spare: &mut Table,
        gathered: &mut Table,
    ) -> bool {
        let (simd, dim) = (self.simd, self.problem.dim);
        self.load_extra(u);
        if self.problem.extra.is_some() {
            prior.whiten(simd, u);
        }
        for (k, (u, &shift)) in u.iter_mut().zip(&prior.shift).enumerate() {
            *u = *u + shift + self.normal(k);
        }
        if steps > 0 {
            // Column k of X is followed by u[k], so that its square also adds to the right-hand side Xu.
            let layout = Layout { step: 1, column: stride(steps) };
            let columns = simd.as_packs(gathered.first((padded(dim) + 1) * layout.column * S::LANES));
            let n = self.gather_whitened(prior, columns, layout);
            for (k, &u) in u.iter().enumerate() {
                columns[k * layout.column + n] = u;
            }
            let mut system = System::new(simd, n, system, |row, column| f64::from(row == column));
            system.add_squares(columns, layout.column, dim);
            let mut trace = simd.splat(0.0);
            for r in 0..n {
                trace = trace + *system.at(r, r);
                *system.right_side(r) = *system.right_side(r) + self.normal(dim + r) - columns[dim * layout.column + r];
            }
            if !trace.if_below(simd.splat(1.0 / WELL_CONDITIONED), simd.splat(0.0), simd.splat(1.0)).sum().eq(&0.0) {
                return false;
            }
            system.factor(0.0);
            let residuals = simd.as_packs(spare.first(n * S::LANES));
            for (r, residual) in residuals.iter_mut().enumerate() {
                *residual = *system.right_side(r);
            }
            system.solve_transposed(residuals);
            for (u, column) in u.iter_mut().zip(columns.chunks_exact(layout.column)) {
                let mut total = *u;
                for (&x, &residual) in column.iter().zip(&*residuals) {
                    total = total.sub_product(x, residual);
                }
                *u = total;
            }
        }
        prior.unwhiten(simd, u);
        true
    }

    /// Gathers the observations of every part from the whitened tables, and returns how many each lane got.
    #[inline(always)]
    fn gather_whitened(&self, prior: &Prior, columns: &mut [Pack<S>], layout: Layout) -> usize {
        let mut count = 0;
        for (part, table) in self.problem.parts.iter().zip(&prior.tables) {
            let part = Observations { table: &table[..part.table.len()], ..*part };
            let mut runs = Runs::of_blocks(&part, self.blocks);
            let (source, steps) = (Source { part, dim: self.problem.dim, zeros: self.zeros }, runs.longest());
            runs.gather(self.simd, &source, steps, &mut columns[count..], layout);
            count += steps;
        }
        count
    }

    #[inline(always)]
    fn load_extra(&self, x: &mut [Pack<S>]) {
        match self.problem.extra {
            Some(extra) => load_rows(self.simd, x, self.blocks.len(), |lane| {
                &extra[self.blocks[lane] as usize * self.problem.dim..]
            }),
            None => x.fill(self.simd.splat(0.0)),
        }
    }

    #[inline(always)]
    fn normal(&self, row: usize) -> Pack<S> {
        self.simd.load(&self.noise[row * GROUP..])
    }
}

/// Working space that belongs to a thread, and so stays in its caches.
#[derive(Default)]
pub struct Scratch {
    pub system: Table,
    pub unknowns: Table,
    spare: Table,
    gathered: Table,
    noise: Table,
    zeros: Table,
}

/// `f` must not call rayon, which could start another task on this thread.
pub fn with_scratch<R>(f: impl FnOnce(&mut Scratch) -> R) -> R {
    thread_local! {
        static SCRATCH: RefCell<Scratch> = RefCell::default();
    }
    SCRATCH.with_borrow_mut(f)
}

/// The result, whose rows are written by several threads in the order of the plan.
pub struct Output<'a> {
    values: *mut [f64],
    dim: usize,
    borrow: PhantomData<&'a mut [f64]>,
}

// SAFETY: the values are reached only through `row`, whose callers never share a row.
unsafe impl Sync for Output<'_> {}

impl<'a> Output<'a> {
    pub fn new(values: &'a mut [f64], dim: usize) -> Self {
        Self { values, dim, borrow: PhantomData }
    }

    /// # Safety
    /// Nothing else may hold this row.
    #[inline(always)]
    unsafe fn row(&self, block: usize) -> &'a mut [f64] {
        assert!((block + 1) * self.dim <= self.values.len());
        // SAFETY: the row is in range, and the caller has it alone.
        unsafe { std::slice::from_raw_parts_mut(self.values.cast::<f64>().add(block * self.dim), self.dim) }
    }
}
