//! Standard normal draws in bulk, by the Box–Muller transform of eight generators side by side.

use std::f64::consts::FRAC_PI_2;

use rand::{Rng as _, RngExt};
use rand_distr::StandardNormal;

use super::Rng;
use crate::numeric::simd::{Isa, MAX_LANES, Pack, dispatch};
use crate::numeric::vector::scaled_ln;

/// Below this length, seeding the eight generators costs more than it saves.
const SHORT: usize = 64;

/// Fills `out` with independent standard normal draws.
pub fn fill_normal(rng: &mut Rng, out: &mut [f64]) {
    let bulk = if out.len() < SHORT { 0 } else { out.len() - out.len() % Normals::BATCH };
    let (bulk, rest) = out.split_at_mut(bulk);
    if !bulk.is_empty() {
        Normals::new(rng).fill(bulk);
    }
    rest.fill_with(|| rng.sample(StandardNormal));
}

/// Eight xoshiro256++ generators on every instruction set, so that draws differ between processors only by rounding.
pub struct Normals {
    state: [[u64; MAX_LANES]; 4],
}

impl Normals {
    /// Each generator gives two draws at a time.
    pub const BATCH: usize = 2 * MAX_LANES;

    pub fn new(rng: &mut Rng) -> Self {
        let mut state = [[0; MAX_LANES]; 4];
        state.as_flattened_mut().fill_with(|| rng.next_u64());
        Self { state }
    }

    /// Fills `out`, whose length is a multiple of [`Self::BATCH`].
    pub fn fill(&mut self, out: &mut [f64]) {
        assert!(out.len().is_multiple_of(Self::BATCH));
        dispatch!(simd => self.fill_with(simd, out));
    }

    #[inline(always)]
    fn fill_with<S: Isa>(&mut self, simd: S, out: &mut [f64]) {
        for lane in (0..MAX_LANES).step_by(S::LANES) {
            let mut state = [simd.splat_u64s(0); 4];
            for (word, saved) in state.iter_mut().zip(&self.state) {
                *word = bytemuck::cast_slice(&saved[lane..][..S::LANES])[0];
            }
            // Two short loops overlap their iterations better than one long chain of dependent operations.
            for span in out.chunks_mut(16 * Self::BATCH) {
                for batch in span.chunks_exact_mut(Self::BATCH) {
                    squared_radius(simd, next(simd, &mut state)).store(&mut batch[lane..]);
                }
                for batch in span.chunks_exact_mut(Self::BATCH) {
                    let radius = simd.load(&batch[lane..]).sqrt();
                    let (cosine, sine) = direction(simd, next(simd, &mut state));
                    (radius * cosine).store(&mut batch[lane..]);
                    (radius * sine).store(&mut batch[MAX_LANES + lane..]);
                }
            }
            for (word, saved) in state.iter().zip(&mut self.state) {
                bytemuck::cast_slice_mut(&mut saved[lane..][..S::LANES])[0] = *word;
            }
        }
    }
}

/// One step of xoshiro256++ in each lane.
#[inline(always)]
fn next<S: Isa>(simd: S, state: &mut [S::u64s; 4]) -> S::u64s {
    let [a, b, c, d] = *state;
    let (ac, bd) = (simd.xor_u64s(a, c), simd.xor_u64s(b, d));
    *state =
        [simd.xor_u64s(a, bd), simd.xor_u64s(b, ac), simd.xor_u64s(ac, simd.shift_left(b, 17)), rotate(simd, bd, 45)];
    simd.add_u64s(rotate(simd, simd.add_u64s(a, d), 23), a)
}

#[inline(always)]
fn rotate<S: Isa>(simd: S, bits: S::u64s, count: u64) -> S::u64s {
    simd.or_u64s(simd.shift_left(bits, count), simd.shift_right(bits, 64 - count))
}

/// Uniform on [1, 2), from the top 52 bits.
#[inline(always)]
fn uniform<S: Isa>(simd: S, bits: S::u64s) -> Pack<S> {
    Pack::from_bits(simd, simd.or_u64s(simd.shift_right(bits, 12), simd.splat_u64s(1_f64.to_bits())))
}

/// -2 ln u. The smallest u is 2⁻⁵², so the tails are followed out to 8.5 standard deviations.
#[inline(always)]
fn squared_radius<S: Isa>(simd: S, bits: S::u64s) -> Pack<S> {
    scaled_ln(simd, simd.splat(2.0) - uniform(simd, bits), simd.splat(0.0)) * -2.0
}

/// A uniform point on the unit circle: an angle within ±π/4 is doubled, and the lowest bit picks the half plane.
#[inline(always)]
fn direction<S: Isa>(simd: S, bits: S::u64s) -> (Pack<S>, Pack<S>) {
    let angle = (uniform(simd, bits) - 1.5) * FRAC_PI_2;
    let square = angle * angle;
    let sine = angle * square.polynomial(&const { alternating_series::<7>(1) });
    let cosine = square.polynomial(&const { alternating_series::<8>(0) });
    let doubled = simd.splat(1.0).sub_product(sine + sine, sine);
    (Pack::from_bits(simd, simd.xor_u64s(doubled.to_bits(), simd.shift_left(bits, 63))), (sine + sine) * cosine)
}

/// The Taylor coefficients, in x², of cos x (`first_power` 0) or of sin x / x (`first_power` 1).
const fn alternating_series<const N: usize>(first_power: usize) -> [f64; N] {
    let mut series = [1.0; N];
    let mut i = 1;
    while i < N {
        let power = first_power + 2 * i;
        series[i] = -series[i - 1] / (power * (power - 1)) as f64;
        i += 1;
    }
    series
}

#[cfg(test)]
mod tests {
    use proptest::proptest;
    use rand::SeedableRng;

    use super::*;
    use crate::numeric::random::stream;
    use crate::numeric::simd::testing::{on_every_level, seeded};

    /// Box–Muller with the library's generator and functions, for one span of batches.
    fn twin(state: [[u64; MAX_LANES]; 4], batches: usize) -> Vec<f64> {
        let unit = |bits: u64| (bits >> 12) as f64 * f64::EPSILON;
        let mut out = vec![0.0; batches * Normals::BATCH];
        for lane in 0..MAX_LANES {
            let mut rng = Rng::from_seed(bytemuck::cast(state.map(|word| word[lane].to_le_bytes())));
            let radii: Vec<f64> = (0..batches).map(|_| (-2.0 * (1.0 - unit(rng.next_u64())).ln()).sqrt()).collect();
            for (batch, radius) in out.chunks_mut(Normals::BATCH).zip(radii) {
                let bits = rng.next_u64();
                let (sine, cosine) = ((unit(bits) - 0.5) * std::f64::consts::PI).sin_cos();
                batch[lane] = radius * if bits % 2 == 0 { cosine } else { -cosine };
                batch[MAX_LANES + lane] = radius * sine;
            }
        }
        out
    }

    proptest! {
        #![proptest_config(seeded(32))]

        #[test]
        fn draws_match_their_twin(seed: u64, batches in 0..=16_usize) {
            let wanted = twin(Normals::new(&mut stream(seed, &[])).state, batches);
            on_every_level(1, || {
                let mut found = vec![0.0; wanted.len()];
                Normals::new(&mut stream(seed, &[])).fill(&mut found);
                assert!(found.iter().zip(&wanted).all(|(a, b)| (a - b).abs() < 1e-12));
            });
        }
    }

    fn draws(fill: usize, count: usize) -> Vec<f64> {
        let (mut rng, mut out) = (stream(7, &[]), vec![f64::NAN; count]);
        out.chunks_mut(fill).for_each(|chunk| fill_normal(&mut rng, chunk));
        out
    }

    #[test]
    fn draws_follow_the_normal_distribution_into_the_tails() {
        for fill in [5, 70, 10_001] {
            let x = draws(fill, 2_000_000);
            for bound in (-8..=8).map(|i| f64::from(i) / 2.0) {
                let (n, p) = (x.len() as f64, 0.5 * libm::erfc(-bound / 2_f64.sqrt()));
                let below = x.iter().filter(|&&x| x < bound).count() as f64;
                assert!((below - n * p).abs() < 4.0 * (n * p * (1.0 - p)).sqrt(), "{below} below {bound}");
            }
        }
    }

    #[test]
    fn neither_draws_nor_their_squares_are_correlated() {
        let x = draws(1000, 500_000);
        let squares: Vec<f64> = x.iter().map(|x| (x * x - 1.0) / 2_f64.sqrt()).collect();
        for series in [x, squares] {
            for lag in (1..=32).chain([256, 1000]) {
                let total: f64 = series.iter().zip(&series[lag..]).map(|(a, b)| a * b).sum();
                assert!(total.abs() < 4.0 * (series.len() as f64).sqrt(), "{total} at lag {lag}");
            }
        }
    }
}
