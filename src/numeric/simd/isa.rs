//! What the kernels need from an instruction set beyond pulp's portable operations.
#![allow(unsafe_code)]

use bytemuck::cast;
use pulp::{Scalar128b, Simd};

use super::Pack;

pub trait Isa: Simd {
    const LANES: usize = Self::F64_LANES;

    /// Calls `f` from a function that is compiled for this instruction set.
    fn enter<R>(self, f: impl FnOnce() -> R) -> R;

    /// As many leading values as fit, then zeros. Quicker than pulp's partial load, which calls out of line.
    fn load_head(self, x: &[f64]) -> Pack<Self>;

    /// Stores as many leading lanes as fit.
    fn store_head(self, values: Self::f64s, out: &mut [f64]);

    /// Transposes a square of `LANES` registers.
    fn transpose(self, square: &mut [Pack<Self>]);

    fn shift_left(self, bits: Self::u64s, count: u64) -> Self::u64s;

    fn shift_right(self, bits: Self::u64s, count: u64) -> Self::u64s;

    /// `a * b + c`, fused where that is quick.
    #[inline(always)]
    fn multiply_add(self, a: Self::f64s, b: Self::f64s, c: Self::f64s) -> Self::f64s {
        self.mul_add_f64s(a, b, c)
    }

    #[inline(always)]
    fn pack(self, values: Self::f64s) -> Pack<Self> {
        Pack { simd: self, values }
    }

    #[inline(always)]
    fn splat(self, x: f64) -> Pack<Self> {
        self.pack(self.splat_f64s(x))
    }

    /// The first `LANES` values of `x`.
    #[inline(always)]
    fn load(self, x: &[f64]) -> Pack<Self> {
        // SAFETY: the slice has just been cut to `LANES` values.
        unsafe { self.read(x[..Self::LANES].as_ptr()) }
    }

    /// # Safety
    /// `LANES` values must be readable at `at`.
    #[inline(always)]
    unsafe fn read(self, at: *const f64) -> Pack<Self> {
        // SAFETY: the caller vouches for the memory, and every bit pattern is a valid register.
        self.pack(unsafe { at.cast::<Self::f64s>().read_unaligned() })
    }
}

/// Two lanes in plain Rust, which the compiler maps to SSE2 or Neon.
impl Isa for Scalar128b {
    #[inline(always)]
    fn enter<R>(self, f: impl FnOnce() -> R) -> R {
        // Out of line like the other levels, so that the rarely used copy does not bloat its caller.
        #[inline(never)]
        fn call<R>(f: impl FnOnce() -> R) -> R {
            f()
        }
        call(f)
    }

    #[inline(always)]
    fn load_head(self, x: &[f64]) -> Pack<Self> {
        self.pack(cast([*x.first().unwrap_or(&0.0), *x.get(1).unwrap_or(&0.0)]))
    }

    #[inline(always)]
    fn store_head(self, values: Self::f64s, out: &mut [f64]) {
        match out {
            [] => {}
            [first] => *first = values.0,
            [first, second, ..] => (*first, *second) = (values.0, values.1),
        }
    }

    #[inline(always)]
    fn transpose(self, square: &mut [Pack<Self>]) {
        (square[0].values.1, square[1].values.0) = (square[1].values.0, square[0].values.1);
    }

    #[inline(always)]
    fn shift_left(self, bits: Self::u64s, count: u64) -> Self::u64s {
        cast([bits.0 << count, bits.1 << count])
    }

    #[inline(always)]
    fn shift_right(self, bits: Self::u64s, count: u64) -> Self::u64s {
        cast([bits.0 >> count, bits.1 >> count])
    }

    #[inline(always)]
    fn multiply_add(self, a: Self::f64s, b: Self::f64s, c: Self::f64s) -> Self::f64s {
        cast([a.0 * b.0 + c.0, a.1 * b.1 + c.1])
    }
}

#[cfg(target_arch = "x86_64")]
mod x86 {
    use std::arch::x86_64::{__m256d, __m256i, __m512d};

    use pulp::x86::{V3, V4};

    use super::{Isa, Pack, Simd, cast};

    impl Isa for V3 {
        #[inline(always)]
        fn enter<R>(self, f: impl FnOnce() -> R) -> R {
            self.vectorize(f)
        }

        #[inline(always)]
        fn load_head(self, x: &[f64]) -> Pack<Self> {
            // SAFETY: the mask selects only lanes inside `x`.
            self.pack(cast(unsafe { self.avx._mm256_maskload_pd(x.as_ptr(), lane_mask(self, x.len())) }))
        }

        #[inline(always)]
        fn store_head(self, values: Self::f64s, out: &mut [f64]) {
            // AMD processors take dozens of cycles over a masked store of this width.
            let values: [f64; 4] = cast(values);
            match out.len() {
                0 => {}
                1 => out[0] = values[0],
                2 => out.copy_from_slice(&values[..2]),
                3 => out.copy_from_slice(&values[..3]),
                _ => out[..4].copy_from_slice(&values),
            }
        }

        #[inline(always)]
        fn transpose(self, square: &mut [Pack<Self>]) {
            let mut pairs: [__m256d; 4] = bytemuck::Zeroable::zeroed();
            for i in [0, 2] {
                let (a, b) = (cast(square[i].values), cast(square[i + 1].values));
                (pairs[i], pairs[i + 1]) = (self.avx._mm256_unpacklo_pd(a, b), self.avx._mm256_unpackhi_pd(a, b));
            }
            for i in 0..2 {
                square[i].values = cast(self.avx._mm256_permute2f128_pd::<0x20>(pairs[i], pairs[i + 2]));
                square[i + 2].values = cast(self.avx._mm256_permute2f128_pd::<0x31>(pairs[i], pairs[i + 2]));
            }
        }

        #[inline(always)]
        fn shift_left(self, bits: Self::u64s, count: u64) -> Self::u64s {
            self.shl_dyn_u64x4(bits, self.splat_u64s(count))
        }

        #[inline(always)]
        fn shift_right(self, bits: Self::u64s, count: u64) -> Self::u64s {
            self.shr_dyn_u64x4(bits, self.splat_u64s(count))
        }
    }

    impl Isa for V4 {
        #[inline(always)]
        fn enter<R>(self, f: impl FnOnce() -> R) -> R {
            self.vectorize(f)
        }

        #[inline(always)]
        fn load_head(self, x: &[f64]) -> Pack<Self> {
            // SAFETY: the mask selects only lanes inside `x`.
            self.pack(cast(unsafe { self.avx512f._mm512_maskz_loadu_pd(bit_mask(x.len()), x.as_ptr()) }))
        }

        #[inline(always)]
        fn store_head(self, values: Self::f64s, out: &mut [f64]) {
            // SAFETY: the mask selects only lanes inside `out`.
            unsafe { self.avx512f._mm512_mask_storeu_pd(out.as_mut_ptr(), bit_mask(out.len()), cast(values)) }
        }

        #[inline(always)]
        fn transpose(self, square: &mut [Pack<Self>]) {
            let avx = self.avx512f;
            let [mut pairs, mut halves]: [[__m512d; 8]; 2] = bytemuck::Zeroable::zeroed();
            for i in [0, 2, 4, 6] {
                let (a, b) = (cast(square[i].values), cast(square[i + 1].values));
                (pairs[i], pairs[i + 1]) = (avx._mm512_unpacklo_pd(a, b), avx._mm512_unpackhi_pd(a, b));
            }
            for i in [0, 1, 4, 5] {
                halves[i] = avx._mm512_shuffle_f64x2::<0x88>(pairs[i], pairs[i + 2]);
                halves[i + 2] = avx._mm512_shuffle_f64x2::<0xdd>(pairs[i], pairs[i + 2]);
            }
            for i in 0..4 {
                square[i].values = cast(avx._mm512_shuffle_f64x2::<0x88>(halves[i], halves[i + 4]));
                square[i + 4].values = cast(avx._mm512_shuffle_f64x2::<0xdd>(halves[i], halves[i + 4]));
            }
        }

        #[inline(always)]
        fn shift_left(self, bits: Self::u64s, count: u64) -> Self::u64s {
            self.shl_dyn_u64x8(bits, self.splat_u64s(count))
        }

        #[inline(always)]
        fn shift_right(self, bits: Self::u64s, count: u64) -> Self::u64s {
            self.shr_dyn_u64x8(bits, self.splat_u64s(count))
        }
    }

    #[inline(always)]
    fn lane_mask(simd: V3, len: usize) -> __m256i {
        simd.avx2._mm256_cmpgt_epi64(cast([len as i64; 4]), cast([0_i64, 1, 2, 3]))
    }

    #[inline(always)]
    fn bit_mask(len: usize) -> u8 {
        ((1_u32 << len.min(8)) - 1) as u8
    }
}
