//! The two routes from a group's observations to its means or draws.
#![allow(unsafe_code)]

use std::cell::RefCell;
use std::marker::PhantomData;

use super::cholesky::{System, stride};
use super::gather::{gather, load_rows, store_rows};
use super::moments::{Weighted, moments_len, sum_moments, target_row};
use super::plan::{GROUP, Plan};
use super::prior::Prior;
use super::{Observations, Problem, SMALLEST_PIVOT, Table, padded};
use crate::numeric::random::{Normals, stream};
use crate::numeric::simd::{Isa, MAX_LANES, Pack, dispatch};

/// The low-rank route needs every pivot of Λ₀ above this share of its diagonal entry, and data that outweigh Λ₀ by
/// less than its reciprocal. Then the block's own pivots would pass [`SMALLEST_PIVOT`], so both routes agree on it.
pub const WELL_CONDITIONED: f64 = 1e-6;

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
        let Scratch { noise, unknowns, routes } = scratch;
        let x = simd.as_packs(unknowns.first(dim * S::LANES));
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
                let mut rows: [&mut [f64]; GROUP] = Default::default();
                for (row, &block) in rows.iter_mut().zip(blocks) {
                    // SAFETY: the plan puts a block in one task, and each task runs once.
                    *row = unsafe { self.out.row(block as usize) };
                    row.iter().step_by(MAX_LANES).for_each(|value| simd.prefetch(value));
                }
                let pass = Pass { simd, problem: self.problem, blocks, noise: &noise[index * S::LANES..] };
                let solved = match prior {
                    Some(prior) => pass.low_rank(prior, group.steps, x, routes),
                    None => false,
                };
                if !solved {
                    let failed = pass.dense(x, routes);
                    for (&block, _) in blocks.iter().zip(failed.lanes()).filter(|(_, failed)| **failed != 0.0) {
                        singular = Some(singular.unwrap_or(usize::MAX).min(block as usize));
                    }
                }
                store_rows(simd, x, &mut rows);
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
}

impl<S: Isa> Pass<'_, S> {
    /// With Λ = LLᵀ, x = L⁻ᵀ(L⁻¹h + z). Returns a value other than 0 in the singular lanes.
    #[inline(always)]
    fn dense(&self, x: &mut [Pack<S>], space: &mut RouteSpace) -> Pack<S> {
        let (simd, &Problem { dim, precision, shift, .. }) = (self.simd, self.problem);
        let moments = space.moments.first(S::LANES * moments_len(dim));
        sum_moments(simd, self.problem, self.blocks, &mut space.weighted, moments);
        let mut system = System::new(simd, dim, &mut space.system);
        for row in 0..dim {
            system.set_row(row, &precision[row * dim..][..=row], moments, row * padded(dim));
        }
        system.set_row(dim, shift, moments, target_row(dim) * padded(dim));
        if let Some(extra) = self.problem.extra {
            self.load_blocks(extra, x);
            for (k, &extra) in x.iter().enumerate() {
                *system.right_side(k) = *system.right_side(k) + extra;
            }
        }
        let failed = system.factor(SMALLEST_PIVOT);
        for (k, x) in x.iter_mut().enumerate() {
            *x = *system.right_side(k) + self.normal(k);
        }
        system.solve_transposed(x);
        failed
    }

    /// Solves a system as small as the number of observations, or returns false if that would lose accuracy.
    ///
    /// With Λ₀ = LLᵀ, u = Lᵀx has the prior Normal(L⁻¹(h₀ + extra), I). Let the rows of X be √w L⁻¹x, and let t hold
    /// √w t. For a prior draw u and standard normals e, u - Xᵀ(I + XXᵀ)⁻¹(Xu + e - t) is a posterior draw.
    #[inline(always)]
    fn low_rank(&self, prior: &Prior, steps: usize, u: &mut [Pack<S>], space: &mut RouteSpace) -> bool {
        match self.problem.extra {
            Some(extra) => {
                self.load_blocks(extra, u);
                prior.whiten(self.simd, u);
            }
            None => u.fill(self.simd.splat(0.0)),
        }
        for (k, (u, &shift)) in u.iter_mut().zip(&prior.shift).enumerate() {
            *u = *u + shift + self.normal(k);
        }
        let accurate = steps == 0 || self.condition(prior, steps, u, space);
        prior.unwhiten(self.simd, u);
        accurate
    }

    /// Turns the prior draw u into a posterior draw, given at most `steps` observations.
    #[inline(always)]
    fn condition(&self, prior: &Prior, steps: usize, u: &mut [Pack<S>], space: &mut RouteSpace) -> bool {
        let (simd, dim, spacing) = (self.simd, u.len(), stride(steps));
        let columns = simd.as_packs(space.columns.first((dim + 1) * spacing * S::LANES));
        let mut n = 0;
        for (part, table) in self.problem.parts.iter().zip(&prior.tables) {
            let whitened = Observations { table: &table[..part.table.len()], ..*part };
            n += gather(simd, &whitened, self.blocks, space.zeros.first(dim), &mut columns[n..], spacing);
        }
        // With u[k] after column k of X, the square of that column also adds its share of Xu to the right-hand side.
        for (k, &u) in u.iter().enumerate() {
            columns[k * spacing + n] = u;
        }
        let mut system = System::new(simd, n, &mut space.system);
        system.fill(|row, column| f64::from(row == column));
        for r in 0..n {
            *system.right_side(r) = self.normal(dim + r) - columns[dim * spacing + r];
        }
        system.add_squares(columns, spacing, dim);
        let mut trace = simd.splat(0.0);
        for r in 0..n {
            trace = trace + *system.at(r, r);
        }
        let swamped = trace.if_below(simd.splat(1.0 / WELL_CONDITIONED), simd.splat(0.0), simd.splat(1.0));
        if swamped.sum() > 0.0 {
            return false;
        }
        system.factor(0.0);
        let residuals = simd.as_packs(space.residuals.first(n * S::LANES));
        for (r, residual) in residuals.iter_mut().enumerate() {
            *residual = *system.right_side(r);
        }
        system.solve_transposed(residuals);
        for (k, u) in u.iter_mut().enumerate() {
            let mut total = *u;
            for (&x, &residual) in columns[k * spacing..].iter().zip(&*residuals) {
                total = total.sub_product(x, residual);
            }
            *u = total;
        }
        true
    }

    /// Reads the row that each block has in `rows`.
    #[inline(always)]
    fn load_blocks(&self, rows: &[f64], x: &mut [Pack<S>]) {
        load_rows(self.simd, x, self.blocks.len(), |lane| &rows[self.blocks[lane] as usize * self.problem.dim..]);
    }

    #[inline(always)]
    fn normal(&self, row: usize) -> Pack<S> {
        self.simd.load(&self.noise[row * GROUP..])
    }
}

/// Working space that belongs to a thread, and so stays in its caches.
#[derive(Default)]
pub struct Scratch {
    pub unknowns: Table,
    pub routes: RouteSpace,
    noise: Table,
}

#[derive(Default)]
pub struct RouteSpace {
    pub system: Table,
    moments: Table,
    weighted: Weighted,
    columns: Table,
    residuals: Table,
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
