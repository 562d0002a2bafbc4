//! Random streams that belong to a place in the computation, never to a thread.

mod normal;

pub(super) use normal::Normals;
pub use normal::fill_normal;
use rand::SeedableRng;

/// Named outright, because `StdRng` and `SmallRng` may change between releases of `rand`.
pub type Rng = rand_xoshiro::Xoshiro256PlusPlus;

/// The stream at `path` under `seed`, such as (chain, step) or (chunk).
pub fn stream(seed: u64, path: &[u64]) -> Rng {
    Rng::seed_from_u64(path.iter().fold(mix(seed), |key, &part| mix(key ^ mix(part))))
}

/// The output function of SplitMix64, a bijection that sends neighbouring numbers far apart.
fn mix(x: u64) -> u64 {
    let x = x.wrapping_add(0x9e37_79b9_7f4a_7c15);
    let x = (x ^ (x >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    let x = (x ^ (x >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
    x ^ (x >> 31)
}
