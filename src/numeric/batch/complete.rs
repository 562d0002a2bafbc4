//! Small blocks that each observe every row of their tables, as in a small full matrix. They share one factor, and
//! stay in their lanes from their targets to their draws, since moving them would cost more than the arithmetic.
#![expect(clippy::needless_range_loop, reason = "constant ranges unroll, which keeps the totals in registers")]

use super::cholesky::{stride, substitute};
use super::plan::GROUP;
use super::{Problem, SMALLEST_PIVOT, Singular, Table, Workspace, padded};
use crate::numeric::random::{Normals, Rng};
use crate::numeric::simd::{Isa, Pack, dispatch};

const MOST_DIM: usize = 16;

/// With more targets than this, threads pay.
const MOST_TARGETS: usize = 1 << 15;

/// Observations of which every block has one for each row of the table.
#[derive(Clone, Copy)]
pub struct Complete<'a> {
    /// As [`interleave`] leaves them.
    pub targets: &'a [f64],
    pub scale: f64,
    pub table: &'a [f64],
}

#[derive(Clone, Default)]
pub struct Space {
    /// The lower triangle of the precision, in padded rows.
    precision: Table,
    factor: Vec<f64>,
    noise: Table,
    unknowns: Table,
}

/// Whether [`solve_complete`] takes blocks of this size, with so many targets in all.
pub fn is_small(dim: usize, targets: usize) -> bool {
    dim <= MOST_DIM && targets <= MOST_TARGETS
}

/// From the targets block after block, to those of a group of blocks side by side for each of the `rows`.
pub fn interleave(targets: &[f64], rows: usize, out: &mut Table) {
    let out = out.first((targets.len() / rows).next_multiple_of(GROUP) * rows);
    for (targets, out) in targets.chunks(GROUP * rows).zip(out.chunks_exact_mut(GROUP * rows)) {
        for (lane, targets) in targets.chunks_exact(rows).enumerate() {
            out.chunks_exact_mut(GROUP).zip(targets).for_each(|(out, &target)| out[lane] = target);
        }
    }
}

/// As [`super::solve`], for a problem with no other observations and no `extra`.
pub fn solve_complete(
    problem: &Problem,
    parts: &[Complete],
    rng: Option<&mut Rng>,
    Workspace { complete: space, .. }: &mut Workspace,
    out: &mut [f64],
) -> Result<(), Singular> {
    assert!(problem.parts.is_empty() && problem.extra.is_none() && problem.dim <= MOST_DIM);
    let draws = problem.blocks.next_multiple_of(GROUP) * problem.dim;
    let noise = space.noise.first(draws.next_multiple_of(Normals::BATCH));
    match rng {
        Some(rng) => Normals::new(rng).fill(noise),
        None => noise.fill(0.0),
    }
    dispatch!(simd => space.solve(simd, problem, parts, out))
}

impl Space {
    #[inline(always)]
    fn solve<S: Isa>(
        &mut self,
        simd: S,
        problem: &Problem,
        parts: &[Complete],
        out: &mut [f64],
    ) -> Result<(), Singular> {
        let (dim, width) = (problem.dim, padded(problem.dim));
        let precision = simd.as_packs(self.precision.first(width * width));
        precision.fill(simd.splat(0.0));
        for part in parts {
            for first in (0..dim).step_by(S::LANES) {
                part.add(
                    simd,
                    first..dim,
                    (&part.table[first..], width),
                    &mut precision[first / S::LANES * width..],
                    dim,
                );
            }
        }
        self.factor::<S>(problem)?;
        let x = simd.as_packs(self.unknowns.first(width * S::LANES));
        for (pass, out) in out.chunks_mut(S::LANES * dim).enumerate() {
            let (group, lane) = (pass * S::LANES / GROUP, pass * S::LANES % GROUP);
            for (x, &shift) in x.iter_mut().zip(problem.shift) {
                *x = simd.splat(shift);
            }
            for part in parts {
                part.add(
                    simd,
                    0..dim,
                    (&part.targets[group * GROUP * (part.table.len() / width) + lane..], GROUP),
                    x,
                    dim,
                );
            }
            substitute::<S, f64, false>(simd, &self.factor, &mut x[..dim]);
            for k in 0..dim {
                x[k] = x[k] + simd.load(&self.noise[(group * dim + k) * GROUP + lane..]);
            }
            substitute::<S, f64, true>(simd, &self.factor, &mut x[..dim]);
            for (lane, out) in out.chunks_exact_mut(dim).enumerate() {
                for (out, x) in out.iter_mut().zip(&*x) {
                    *out = x.lanes()[lane];
                }
            }
        }
        Ok(())
    }

    /// Leaves the factor as [`substitute`] takes it. The divisions come first and the roots last, so that few wait.
    #[inline(always)]
    fn factor<S: Isa>(&mut self, problem: &Problem) -> Result<(), Singular> {
        let (dim, width, stride) = (problem.dim, padded(problem.dim), stride(problem.dim));
        let mut floors = [0.0; MOST_DIM];
        self.factor.resize(dim * stride, 0.0);
        for column in 0..dim {
            for row in column..dim {
                let summed = self.precision[(column / S::LANES * width + row) * S::LANES + column % S::LANES];
                self.factor[column * stride + row] = problem.precision[column * dim + row] + summed;
            }
            floors[column] = SMALLEST_PIVOT * self.factor[column * stride + column].abs();
        }
        for column in 0..dim {
            let (own, later) = self.factor[column * stride..].split_at_mut(stride);
            let inverse =
                Some(own[column]).filter(|&pivot| pivot > floors[column]).ok_or(Singular { block: 0 })?.recip();
            for (other, later) in (column + 1..dim).zip(later.chunks_exact_mut(stride)) {
                for row in other..dim {
                    later[row] -= own[row] * own[other] * inverse;
                }
            }
            own[column] = inverse.sqrt();
            for row in column + 1..dim {
                own[row] *= own[column];
            }
        }
        Ok(())
    }
}

impl Complete<'_> {
    /// Adds to `out[k]`, for each of these columns of the table, its product with a register for each row. Those lie
    /// in the values, so far apart.
    #[inline(always)]
    fn add<S: Isa>(
        &self,
        simd: S,
        mut columns: std::ops::Range<usize>,
        by: (&[f64], usize),
        out: &mut [Pack<S>],
        dim: usize,
    ) {
        while !columns.is_empty() {
            columns.start += match columns.len() {
                ..=2 => self.add_tile::<S, 2>(simd, columns.start, by, out, dim),
                3..=4 => self.add_tile::<S, 4>(simd, columns.start, by, out, dim),
                5..=6 => self.add_tile::<S, 6>(simd, columns.start, by, out, dim),
                _ => self.add_tile::<S, 8>(simd, columns.start, by, out, dim),
            };
        }
    }

    #[inline(always)]
    fn add_tile<S: Isa, const HEIGHT: usize>(
        &self,
        simd: S,
        first: usize,
        (values, spacing): (&[f64], usize),
        out: &mut [Pack<S>],
        dim: usize,
    ) -> usize {
        let mut totals = [simd.splat(0.0); HEIGHT];
        for (row, values) in self.table.chunks_exact(padded(dim)).zip(values.chunks(spacing)) {
            let (row, values) = (&row[first..first + HEIGHT], simd.load(values));
            for k in 0..HEIGHT {
                totals[k] = values.mul_add(simd.splat(row[k]), totals[k]);
            }
        }
        for k in 0..HEIGHT {
            out[first + k] = totals[k].mul_add(simd.splat(self.scale), out[first + k]);
        }
        HEIGHT
    }
}
