//! The batched kernel against one block at a time in nalgebra.

use nalgebra::{DMatrix, DVector};
use proptest::prelude::*;
use rand::RngExt;

use super::*;
use crate::numeric::random::{Rng, fill_normal, stream};
use crate::numeric::simd::testing::{on_every_level, seeded};

struct Example {
    blocks: usize,
    dim: usize,
    precision: DMatrix<f64>,
    shift: Vec<f64>,
    extra: Option<Vec<f64>>,
    parts: Vec<Part>,
}

struct Part {
    starts: Vec<u32>,
    ids: Vec<u32>,
    targets: Vec<f64>,
    /// If present, the places of the targets.
    codes: Option<Vec<u16>>,
    offsets: Option<Vec<f64>>,
    weights: Option<Vec<f64>>,
    scale: f64,
    table: Table,
    stride: usize,
}

fn normals(rng: &mut Rng, len: usize) -> Vec<f64> {
    let mut values = vec![0.0; len];
    fill_normal(rng, &mut values);
    values
}

fn table(rng: &mut Rng, rows: usize, dim: usize) -> Table {
    spaced(rng, rows, dim, padded(dim))
}

fn spaced(rng: &mut Rng, rows: usize, dim: usize, stride: usize) -> Table {
    let mut table = Table::zeros(rows * stride);
    table.chunks_mut(stride).for_each(|row| fill_normal(rng, &mut row[..dim]));
    table
}

impl Part {
    fn new(rng: &mut Rng, dim: usize, counts: &[u32]) -> Self {
        let starts: Vec<u32> = (0..=counts.len()).map(|block| counts[..block].iter().sum()).collect();
        let (len, rows) = (starts[counts.len()] as usize, dim + 9);
        let stride = [padded(dim), dim.next_multiple_of(4), dim][rng.random_range(0..3)].max(SHORTEST_ROW);
        Self {
            starts,
            ids: (0..len).map(|_| rng.random_range(0..rows as u32)).collect(),
            targets: normals(rng, len),
            weights: rng.random_bool(0.5).then(|| (0..len).map(|_| rng.random_range(0.0..2.0)).collect()),
            scale: rng.random_range(0.5..2.0),
            table: spaced(rng, rows, dim, stride),
            stride,
            offsets: rng.random_bool(0.5).then(|| normals(rng, rows)),
            codes: rng.random_bool(0.3).then(|| (0..len).map(|_| rng.random_range(0..len.min(100) as u16)).collect()),
        }
    }
}

impl Example {
    fn new(seed: u64, blocks: usize, dim: usize, parts: usize, count: impl Fn(&mut Rng) -> u32) -> Self {
        let rng = &mut stream(seed, &[]);
        let root = DMatrix::from_vec(dim, dim, normals(rng, dim * dim));
        let part = |rng: &mut Rng| {
            let counts: Vec<u32> = (0..blocks).map(|_| count(rng)).collect();
            Part::new(rng, dim, &counts)
        };
        Self {
            blocks,
            dim,
            precision: &root * root.transpose() + DMatrix::identity(dim, dim),
            shift: normals(rng, dim),
            extra: rng.random_bool(0.5).then(|| normals(rng, blocks * dim)),
            parts: (0..parts).map(|_| part(rng)).collect(),
        }
    }

    fn solve(&self, noise: Option<u64>, workspace: &mut Workspace) -> Result<Vec<f64>, Singular> {
        let parts: Vec<_> = self
            .parts
            .iter()
            .map(|Part { starts, ids, targets, codes, offsets, weights, scale, table, stride }| Observations {
                starts,
                ids,
                targets: match codes {
                    Some(codes) => Targets::Coded { codes, levels: targets },
                    None => Targets::Plain(targets),
                },
                offsets: offsets.as_deref(),
                weights: weights.as_deref(),
                scale: *scale,
                table,
                stride: *stride,
            })
            .collect();
        let Self { blocks, dim, .. } = *self;
        let problem = Problem {
            blocks,
            dim,
            precision: self.precision.as_slice(),
            shift: &self.shift,
            extra: self.extra.as_deref(),
            parts: &parts,
        };
        let mut out = vec![f64::NAN; blocks * dim];
        solve(&problem, noise, workspace, &mut out).map(|()| out)
    }

    /// The mean and the Cholesky factor of the precision of one block.
    fn twin(&self, block: usize) -> (DVector<f64>, DMatrix<f64>) {
        let dim = self.dim;
        let (mut precision, mut shift) = (self.precision.clone(), DVector::from_column_slice(&self.shift));
        if let Some(extra) = &self.extra {
            shift += DVector::from_column_slice(&extra[block * dim..][..dim]);
        }
        for part in &self.parts {
            for r in part.starts[block] as usize..part.starts[block + 1] as usize {
                let x = DVector::from_column_slice(&part.table[part.ids[r] as usize * part.stride..][..dim]);
                let weight = part.scale * part.weights.as_ref().map_or(1.0, |weights| weights[r]);
                precision.ger(weight, &x, &x, 1.0);
                let offset = part.offsets.as_ref().map_or(0.0, |offsets| offsets[part.ids[r] as usize]);
                shift += weight * (part.targets[part.codes.as_ref().map_or(r, |codes| codes[r].into())] + offset) * x;
            }
        }
        let cholesky = precision.cholesky().unwrap();
        (cholesky.solve(&shift), cholesky.l())
    }

    fn check_means(&self, tolerance: f64) {
        let results = on_every_level(2, || self.solve(None, &mut Workspace::default()).unwrap());
        for block in 0..self.blocks {
            let (wanted, _) = self.twin(block);
            for means in &results {
                let found = DVector::from_column_slice(&means[block * self.dim..][..self.dim]);
                assert!(
                    (&found - &wanted).norm() <= tolerance * (1.0 + wanted.norm()),
                    "block {block}: {found} {wanted}"
                );
            }
        }
    }
}

/// Mostly few observations, often none, and now and then hundreds.
fn skewed(rng: &mut Rng) -> u32 {
    (1.0 / rng.random_range(0.002..1.0) - 0.5) as u32
}

proptest! {
    #![proptest_config(seeded(96))]

    #[test]
    fn means_match_their_twin(seed: u64, blocks in 0..70_usize, dim in 1..36_usize, parts in 0..3_usize, least in prop_oneof![Just(0), 0..80_u32]) {
        Example::new(seed, blocks, dim, parts, |rng| least + skewed(rng)).check_means(1e-10);
    }

    #[test]
    fn shifts_match_their_twin(seed: u64, blocks in 0..40_usize, rows in prop_oneof![0..40_usize, Just(3000)], dim in 1..40_usize) {
        let rng = &mut stream(seed, &[]);
        let (weights, table, before) = (normals(rng, blocks * rows), table(rng, rows, dim), normals(rng, blocks * dim));
        let [alone, threaded] = [1, 3].map(|threads| on_every_level(threads, || {
            let mut extra = before.clone();
            shifts(&weights, &table, dim, 0.7, &mut extra);
            extra
        }));
        prop_assert_eq!(&alone, &threaded);
        for (at, before) in before.iter().enumerate() {
            let total: f64 = (0..rows).map(|r| weights[at / dim * rows + r] * table[r * padded(dim) + at % dim]).sum();
            prop_assert!(alone.iter().all(|extra| (extra[at] - before - 0.7 * total).abs() < 1e-10));
        }
    }
}

#[test]
fn complete_blocks_match_their_twin() {
    for (seed, dim) in (1..=16).enumerate() {
        let (blocks, rows, rng) = (3 * dim - 2, dim + 9, &mut stream(seed as u64, &[1]));
        let mut example = Example::new(seed as u64, blocks, dim, 1 + dim % 2, |_| rows as u32);
        example.extra = None;
        let mut targets = vec![Table::default(); example.parts.len()];
        for (part, targets) in example.parts.iter_mut().zip(&mut targets) {
            (part.offsets, part.weights, part.codes) = (None, None, None);
            (part.table, part.stride) = (table(rng, rows, dim), padded(dim));
            part.ids = (0..blocks * rows).map(|r| (r % rows) as u32).collect();
            interleave(&part.targets, rows, targets);
        }
        let parts = Vec::from_iter(example.parts.iter().zip(&targets).map(|(part, targets)| Complete {
            targets,
            scale: part.scale,
            table: &part.table,
        }));
        let precision = example.precision.as_slice();
        let problem = Problem { blocks, dim, precision, shift: &example.shift, extra: None, parts: &[] };
        let solve = |rng: Option<&mut Rng>| {
            let mut out = vec![f64::NAN; blocks * dim];
            solve_complete(&problem, &parts, rng, &mut Workspace::default(), &mut out).map(|()| out).unwrap()
        };
        let twins = Vec::from_iter((0..blocks).map(|block| example.twin(block)));
        let whiten = |x: Vec<f64>| {
            let each =
                x.chunks(dim).zip(&twins).map(|(x, (mean, root))| root.tr_mul(&(DVector::from_column_slice(x) - mean)));
            DVector::from_vec(each.flat_map(|z| Vec::from(z.data)).collect())
        };
        assert!(on_every_level(1, || solve(None)).into_iter().all(|means| whiten(means).amax() < 1e-9));
        let draws = DMatrix::from_columns(&Vec::from_iter((0..2000).map(|_| whiten(solve(Some(rng))))));
        let first = draws.rows(0, draws.nrows().min(40));
        let error = (&draws * first.transpose() / 2000.0 - DMatrix::identity(draws.nrows(), first.nrows())).amax();
        assert!(error < 0.13, "{error} at rank {dim}");
    }
}

/// Each rank has tiles of its own, and the parts vary in their strides, weights and offsets.
#[test]
fn every_rank_matches_its_twin() {
    for dim in 1..=48 {
        Example::new(dim as u64, 9, dim, 12, |rng| 6 + skewed(rng)).check_means(1e-10);
    }
}

#[test]
fn large_blocks_match_their_twin() {
    Example::new(1, 40, 130, 1, |rng| 20 * skewed(rng).min(20)).check_means(1e-9);
}

#[test]
fn a_table_beyond_the_cache_matches_its_twin() {
    let (mut example, rng, rows) = (Example::new(1, 20, 27, 1, skewed), &mut stream(2, &[]), 20_000);
    let part = &mut example.parts[0];
    part.ids.iter_mut().for_each(|id| *id = rng.random_range(0..rows as u32));
    (part.table, part.stride) = (spaced(rng, rows, 27, 27), 27);
    (part.offsets, part.weights) = (Some(normals(rng, rows)), None);
    example.check_means(1e-9);
}

#[test]
fn enough_observations_make_up_for_a_flat_prior() {
    let mut example = Example::new(2, 30, 6, 1, |_| 60);
    example.precision.fill(0.0);
    example.check_means(1e-10);
}

#[test]
fn data_that_swamp_the_prior_match_their_twin() {
    let mut example = Example::new(3, 100, 12, 1, |_| 3);
    example.parts[0].scale = 1e7;
    example.check_means(1e-5);
}

/// Lᵀ(x - mean) must be standard normal, and independent of the same for the next block.
#[test]
fn draws_have_the_covariance_of_their_twin() {
    const DRAWS: usize = 3000;
    // Shared, low-rank, dense and mixed groups.
    for (dim, parts, counts) in [(5, 0, 0..1), (10, 1, 1..4), (10, 2, 0..3), (6, 1, 8..20), (9, 1, 0..14)] {
        let example = Example::new(4, 50, dim, parts, |rng| rng.random_range(counts.clone()));
        let twins: Vec<_> = (0..example.blocks).map(|block| example.twin(block)).collect();
        let (mut workspace, len) = (Workspace::default(), example.blocks * dim);
        let (mut means, mut products) = (vec![0.0; len], vec![0.0; len * 2 * dim]);
        for key in 0..DRAWS {
            let x = example.solve(Some(key as u64), &mut workspace).unwrap();
            let whiten = |(x, (mean, factor)): (&[f64], &(DVector<f64>, DMatrix<f64>))| {
                Vec::from(factor.tr_mul(&(DVector::from_column_slice(x) - mean)).data)
            };
            let z: Vec<f64> = x.chunks(dim).zip(&twins).flat_map(whiten).collect();
            for (i, products) in products.chunks_mut(2 * dim).enumerate() {
                means[i] += z[i];
                products[0] += (z[i] * z[i] - 1.0) / 2_f64.sqrt();
                products[1..].iter_mut().zip(&z[i + 1..]).for_each(|(total, other)| *total += z[i] * other);
            }
        }
        let worst =
            means.iter().chain(&products).map(|total| total.abs() / (DRAWS as f64).sqrt()).max_by(f64::total_cmp);
        assert!(worst.unwrap() < 5.0, "{worst:?} standard errors with {counts:?} observations");
    }
}

#[test]
fn draws_depend_on_neither_threads_nor_instruction_set() {
    let example = Example::new(5, 3000, 16, 1, skewed);
    let draw = |threads| on_every_level(threads, || example.solve(Some(9), &mut Workspace::default()).unwrap());
    let alone = draw(1);
    assert!(alone == draw(2) && alone == draw(5));
    assert!(alone.iter().all(|x| x.iter().zip(&alone[0]).all(|(a, b)| (a - b).abs() < 1e-9)));
}

#[test]
fn identical_blocks_get_different_draws() {
    let mut example = Example::new(6, 20_000, 4, 0, skewed);
    example.extra = None;
    let mut draws = example.solve(Some(1), &mut Workspace::default()).unwrap();
    draws.sort_by(f64::total_cmp);
    assert!(draws.windows(2).all(|pair| pair[0] < pair[1]));
}

#[test]
fn a_workspace_can_change_problems() {
    let mut workspace = Workspace::default();
    for (seed, dim, parts) in [(1, 12, 1), (2, 12, 1), (2, 9, 2), (3, 9, 0), (1, 12, 1)] {
        let example = Example::new(seed, 200, dim, parts, skewed);
        assert_eq!(example.solve(Some(1), &mut workspace), example.solve(Some(1), &mut Workspace::default()));
    }
}

#[test]
fn the_lowest_singular_block_is_reported() {
    let check = |example: &Example, block| {
        assert_eq!(
            on_every_level(2, || example.solve(None, &mut Workspace::default()).err()),
            [Some(Singular { block }); 3]
        );
    };
    let mut shared = Example::new(7, 5, 3, 0, skewed);
    shared.precision.fill(1.0);
    check(&shared, 0);

    let mut flat = Example::new(7, 4000, 4, 0, skewed);
    let mut counts = [60; 4000];
    (counts[1234], counts[3000]) = (1, 0);
    flat.parts.push(Part::new(&mut stream(7, &[]), 4, &counts));
    flat.precision.fill(0.0);
    check(&flat, 1234);

    let mut sparse = Example::new(7, 300, 12, 1, |_| 2);
    sparse.parts[0].weights = Some((0..600).map(|r| if r == 201 { f64::NAN } else { 1.0 }).collect());
    check(&sparse, 100);
}
