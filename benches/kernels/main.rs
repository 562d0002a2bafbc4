//! The two hot kernels on one thread, as shares of the rate at which this processor can multiply and add.
//!
//! Run `cargo bench`, with `BN_SIMD=avx2` in front for a narrower instruction set.

/// The kernels are private to the library, so their source is compiled in again.
#[path = "../../src/numeric"]
#[allow(dead_code, unused_imports, reason = "only some of each module is measured")]
mod numeric {
    pub mod batch;
    pub mod gram;
    #[path = "../../benches/kernels/peak.rs"]
    pub mod peak;
    pub mod random;
    pub mod simd;
    pub mod special;
    pub mod vector;
}

use std::hint::black_box;
use std::time::{Duration, Instant};

use numeric::batch::{self, Observations, Problem, Table, Targets, Workspace};
use numeric::gram::Gram;
use numeric::peak;
use numeric::random::{Rng, fill_normal, stream};
use rand::RngExt;
use rand_distr::LogNormal;
use rand_distr::weighted::WeightedIndex;

const USERS: usize = 6040;
const FILMS: usize = 3706;
const RATINGS: usize = 1_000_000;

/// Each figure is from the fastest repeat in this time.
const PATIENCE: Duration = Duration::from_secs(2);

/// The ratings as one factor's update sees them.
struct Side {
    starts: Vec<u32>,
    ids: Vec<u32>,
    targets: Vec<f64>,
    others: usize,
}

fn main() -> Result<(), Box<dyn std::error::Error>> {
    numeric::simd::check_environment()?;
    rayon::ThreadPoolBuilder::new().num_threads(1).use_current_thread().build_global()?;
    let rng = &mut stream(1, &[]);
    let peak = rate(peak::multiply_add);
    println!("{} lanes: the peak is {:.1} GFLOP/s", peak::lanes(), 2e-9 * peak);
    let show = |name: String, rate: f64| {
        println!("{name}: {:.1} GFLOP/s, {:.0}% of the peak", 2e-9 * rate, 100.0 * rate / peak)
    };

    let [users, films] = [USERS, FILMS].map(|count| long_tailed(rng, count));
    let sides = [Side::new(rng, &users, USERS, &films, FILMS), Side::new(rng, &films, FILMS, &users, USERS)];
    for rank in [10, 32, 64] {
        let mut updates = sides.each_ref().map(|side| side.update(rng, rank));
        let sweep = || updates.iter_mut().map(|update| update()).sum();
        show(format!("batched Gaussian, {RATINGS} ratings, rank {rank}"), rate(sweep));
    }
    for columns in [12, 51, 200] {
        let (rows, mut gram) = (1024, Gram::new(columns));
        let x = normals(rng, rows * columns);
        let add = || {
            (0..100).for_each(|_| black_box(&mut gram).add(&x, rows, rows));
            100 * rows * triangle(columns)
        };
        show(format!("Gram, {columns} columns"), rate(add));
    }
    Ok(())
}

/// Multiply-adds a second, of work that tells how many it needs.
fn rate(mut work: impl FnMut() -> usize) -> f64 {
    let (first, mut best) = (Instant::now(), 0.0_f64);
    while first.elapsed() < PATIENCE {
        let started = Instant::now();
        best = best.max(work() as f64 / started.elapsed().as_secs_f64());
    }
    best
}

impl Side {
    fn new(rng: &mut Rng, own: &[u32], blocks: usize, other: &[u32], others: usize) -> Self {
        let mut pairs = Vec::from_iter(own.iter().copied().zip(other.iter().copied()));
        pairs.sort_unstable();
        let starts = (0..=blocks as u32).map(|block| pairs.partition_point(|pair| pair.0 < block) as u32).collect();
        Self { starts, ids: pairs.iter().map(|pair| pair.1).collect(), targets: normals(rng, pairs.len()), others }
    }

    /// One draw of every block. Only the triangle of each matrix counts, and drawing the noise counts for nothing.
    fn update(&self, rng: &mut Rng, dim: usize) -> impl FnMut() -> usize + use<'_> {
        let (blocks, mut table) = (self.starts.len() - 1, Table::zeros(self.others * dim));
        fill_normal(rng, &mut table);
        let precision = Vec::from_iter((0..dim * dim).map(|at| f64::from(at % (dim + 1) == 0)));
        let (shift, mut workspace, mut out) = (vec![0.0; dim], Workspace::default(), vec![0.0; blocks * dim]);
        move || {
            let Self { starts, ids, targets, .. } = self;
            let parts = &[Observations {
                starts,
                ids,
                targets: Targets::Plain(targets),
                offsets: None,
                weights: None,
                scale: 1.5,
                table: &table,
                stride: dim,
            }];
            let problem = Problem { blocks, dim, precision: &precision, shift: &shift, extra: None, parts };
            batch::solve(&problem, Some(1), &mut workspace, black_box(&mut out)).expect("the prior is proper");
            ids.len() * (triangle(dim) + dim) + blocks * (dim.pow(3) / 6 + dim * dim)
        }
    }
}

/// Who gave each rating, or what got it, with log-normal activity.
fn long_tailed(rng: &mut Rng, count: usize) -> Vec<u32> {
    let activity = LogNormal::new(0.0, 1.0).expect("the sd is positive");
    let weights = WeightedIndex::new((0..count).map(|_| rng.sample::<f64, _>(activity))).expect("they are positive");
    (0..RATINGS).map(|_| rng.sample(&weights) as u32).collect()
}

fn normals(rng: &mut Rng, len: usize) -> Vec<f64> {
    let mut values = vec![0.0; len];
    fill_normal(rng, &mut values);
    values
}

fn triangle(side: usize) -> usize {
    side * (side + 1) / 2
}
