//! The factor L of the precision Λ₀ that all blocks share, and the tables whitened by it.

use rayon::prelude::*;

use super::cholesky::{System, stride, substitute};
use super::gather::{load_rows, store_rows};
use super::group::with_scratch;
use super::plan::{GROUP, TASK_COST, whitening_cost};
use super::{Problem, Table};
use crate::numeric::simd::{Isa, Pack, dispatch};

#[derive(Clone, Default)]
pub struct Prior {
    factor: Vec<f64>,
    /// L⁻¹h₀.
    pub shift: Vec<f64>,
    /// For each part, its table with every row x replaced by L⁻¹x.
    pub tables: Vec<Table>,
}

impl Prior {
    /// Factors and whitens, unless a pivot is not above `smallest_pivot` times its diagonal entry.
    pub fn prepare(&mut self, problem: &Problem, smallest_pivot: f64) -> Option<&Self> {
        if !with_scratch(
            |scratch| dispatch!(simd => self.factor(simd, problem, smallest_pivot, &mut scratch.routes.system)),
        ) {
            return None;
        }
        let mut tables = std::mem::take(&mut self.tables);
        tables.resize_with(problem.parts.len(), Table::default);
        for (part, whitened) in problem.parts.iter().zip(&mut tables) {
            let (dim, whitened) = (problem.dim, whitened.first(part.table.len()));
            let span = TASK_COST.div_ceil(whitening_cost(dim)) * GROUP * part.stride;
            whitened.par_chunks_mut(span).zip(part.table.par_chunks(span)).for_each(|(out, rows)| {
                with_scratch(
                    |scratch| dispatch!(simd => self.whiten_rows(simd, rows, part.stride, out, &mut scratch.unknowns)),
                );
            });
        }
        self.tables = tables;
        Some(self)
    }

    /// Replaces x by L⁻¹x.
    #[inline(always)]
    pub fn whiten<S: Isa>(&self, simd: S, x: &mut [Pack<S>]) {
        substitute::<S, f64, false>(simd, &self.factor, x);
    }

    /// Replaces x by L⁻ᵀx.
    #[inline(always)]
    pub fn unwhiten<S: Isa>(&self, simd: S, x: &mut [Pack<S>]) {
        substitute::<S, f64, true>(simd, &self.factor, x);
    }

    #[inline(always)]
    fn factor<S: Isa>(&mut self, simd: S, problem: &Problem, smallest_pivot: f64, space: &mut Table) -> bool {
        let dim = problem.dim;
        let mut system = System::new(simd, dim, space);
        system.fill(|row, column| problem.precision[column * dim + row]);
        for column in 0..dim {
            *system.right_side(column) = simd.splat(problem.shift[column]);
        }
        let failed = system.factor(smallest_pivot);
        self.factor.resize(dim * stride(dim), 0.0);
        self.shift.resize(dim, 0.0);
        for column in 0..dim {
            for row in column..dim {
                self.factor[column * stride(dim) + row] = system.at(row, column).lanes()[0];
            }
            self.shift[column] = system.right_side(column).lanes()[0];
        }
        failed.lanes()[0] == 0.0
    }

    #[inline(always)]
    fn whiten_rows<S: Isa>(&self, simd: S, rows: &[f64], stride: usize, out: &mut [f64], space: &mut Table) {
        let dim = self.shift.len();
        let x = simd.as_packs(space.first(dim * S::LANES));
        for (rows, out) in rows.chunks(S::LANES * stride).zip(out.chunks_mut(S::LANES * stride)) {
            load_rows(simd, x, rows.len() / stride, |lane| &rows[lane * stride..]);
            self.whiten(simd, x);
            let mut out = out.chunks_exact_mut(stride);
            store_rows(simd, x, &mut std::array::from_fn(|_| out.next().unwrap_or_default()));
        }
    }
}
