//! What the kernels need from an instruction set beyond pulp's portable operations.
#![allow(unsafe_code)]

use bytemuck::{Pod, cast};
use pulp::{Scalar128b, Simd};

use super::{MAX_LANES, Pack};

pub trait Isa: Simd {
    const LANES: usize = Self::F64_LANES;
    const REGISTERS: usize = Self::REGISTER_COUNT;

    /// The side of the largest square of running totals that leaves registers for its operands.
    const TILE: usize = if Self::REGISTERS >= 32 { 4 } else { 3 };

    /// The same with at most four lanes, whose shuffles and partial stores are quicker.
    fn narrow(self) -> impl Isa;

    /// Calls `f` from a function that is compiled for this instruction set.
    fn enter<R>(self, f: impl FnOnce() -> R) -> R;

    /// As many leading values as fit, then zeros. Quicker than pulp's partial load, which calls out of line.
    fn load_head(self, x: &[f64]) -> Pack<Self>;

    /// `load_head` where only `FEW` lanes matter. A narrower load reaches into fewer cache lines.
    #[inline(always)]
    fn load_few<const FEW: usize>(self, x: &[f64]) -> Pack<Self> {
        self.load_head(x)
    }

    /// Stores as many leading lanes as fit.
    fn store_head(self, values: Self::f64s, out: &mut [f64]);

    /// Four columns of the first `LANES` rows, one row a lane.
    ///
    /// # Safety
    /// The values `first..first + 4` of those rows must be readable.
    unsafe fn read_columns(self, rows: &[*const f64; MAX_LANES], first: usize) -> [Pack<Self>; 4];

    fn shift_left(self, bits: Self::u64s, count: u64) -> Self::u64s;

    fn shift_right(self, bits: Self::u64s, count: u64) -> Self::u64s;

    /// `a * b + c`, fused where that is quick.
    #[inline(always)]
    fn multiply_add(self, a: Self::f64s, b: Self::f64s, c: Self::f64s) -> Self::f64s {
        self.mul_add_f64s(a, b, c)
    }

    /// `c - a * b`, fused where that is quick.
    #[inline(always)]
    fn multiply_subtract(self, a: Self::f64s, b: Self::f64s, c: Self::f64s) -> Self::f64s {
        self.negate_mul_add_f64s(a, b, c)
    }

    /// 1 / √x for a positive, finite x.
    #[inline(always)]
    fn inverse_sqrt(self, x: Pack<Self>) -> Pack<Self> {
        self.splat(1.0) / x.sqrt()
    }

    /// 2 to the power of a multiple of 1/16, which `rounded` holds in its low bits, times `1 + excess`. None where no
    /// instruction looks up a table.
    #[inline(always)]
    fn times_power_of_two(self, _excess: Pack<Self>, _power: Pack<Self>, _rounded: Pack<Self>) -> Option<Pack<Self>> {
        None
    }

    /// Asks for the cache line of an address, which need not be valid.
    #[inline(always)]
    fn prefetch<T>(self, _at: *const T) {}

    /// Keeps the compiler from starting later loads before this value is worked out. It emits no instruction.
    #[inline(always)]
    fn settle(self, _value: Pack<Self>) {}

    /// Views values as whole registers.
    #[inline(always)]
    fn as_packs(self, values: &mut [f64]) -> &mut [Pack<Self>] {
        const { assert!(size_of::<Pack<Self>>() == Self::LANES * 8 && align_of::<Pack<Self>>() == 8) };
        // SAFETY: a pack is laid out as `LANES` doubles, and `self` proves the instruction set that it stands for.
        unsafe { std::slice::from_raw_parts_mut(values.as_mut_ptr().cast(), values.len() / Self::LANES) }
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
    fn narrow(self) -> impl Isa {
        self
    }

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
    unsafe fn read_columns(self, rows: &[*const f64; MAX_LANES], first: usize) -> [Pack<Self>; 4] {
        // SAFETY: the caller vouches for four values of each row.
        let [a, b] =
            unsafe { [rows[0].add(first).cast::<[f64; 4]>().read(), rows[1].add(first).cast::<[f64; 4]>().read()] };
        packs(self, [[a[0], b[0]], [a[1], b[1]], [a[2], b[2]], [a[3], b[3]]])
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

    #[inline(always)]
    fn multiply_subtract(self, a: Self::f64s, b: Self::f64s, c: Self::f64s) -> Self::f64s {
        cast([c.0 - a.0 * b.0, c.1 - a.1 * b.1])
    }
}

#[inline(always)]
fn packs<S: Isa, T: Pod>(simd: S, [a, b, c, d]: [T; 4]) -> [Pack<S>; 4] {
    [simd.pack(cast(a)), simd.pack(cast(b)), simd.pack(cast(c)), simd.pack(cast(d))]
}

#[cfg(target_arch = "x86_64")]
mod x86 {
    use std::arch::x86_64::{__m256d, __m256i, __m512d, _MM_HINT_T0};
    use std::f64::consts::SQRT_2;

    use bytemuck::Zeroable;
    use pulp::x86::{V3, V4};

    use super::{Isa, MAX_LANES, Pack, Simd, cast, packs};

    impl Isa for V3 {
        #[inline(always)]
        fn narrow(self) -> impl Isa {
            self
        }

        #[inline(always)]
        fn settle(self, value: Pack<Self>) {
            #[inline]
            #[target_feature(enable = "avx")]
            fn hold(value: __m256d) {
                // SAFETY: the text is a comment.
                unsafe { std::arch::asm!("/* {} */", in(ymm_reg) value, options(nostack, preserves_flags)) }
            }
            // SAFETY: `self` proves the instruction set.
            unsafe { hold(cast(value.values)) }
        }

        #[inline(always)]
        fn enter<R>(self, f: impl FnOnce() -> R) -> R {
            self.vectorize(f)
        }

        #[inline(always)]
        fn prefetch<T>(self, at: *const T) {
            self.sse._mm_prefetch::<_MM_HINT_T0>(at.cast());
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
        unsafe fn read_columns(self, rows: &[*const f64; MAX_LANES], first: usize) -> [Pack<Self>; 4] {
            let avx = self.avx;
            let mut columns: [__m256d; 4] = Zeroable::zeroed();
            for i in [0, 2] {
                // SAFETY: the caller vouches for four values of each row.
                let (even, odd) = unsafe {
                    (
                        avx._mm256_loadu2_m128d(rows[2].add(first + i), rows[0].add(first + i)),
                        avx._mm256_loadu2_m128d(rows[3].add(first + i), rows[1].add(first + i)),
                    )
                };
                (columns[i], columns[i + 1]) = (avx._mm256_unpacklo_pd(even, odd), avx._mm256_unpackhi_pd(even, odd));
            }
            packs(self, columns)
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
        fn narrow(self) -> impl Isa {
            *self
        }

        #[inline(always)]
        fn enter<R>(self, f: impl FnOnce() -> R) -> R {
            self.vectorize(f)
        }

        #[inline(always)]
        fn prefetch<T>(self, at: *const T) {
            self.sse._mm_prefetch::<_MM_HINT_T0>(at.cast());
        }

        #[inline(always)]
        fn load_head(self, x: &[f64]) -> Pack<Self> {
            // SAFETY: the mask selects only lanes inside `x`.
            self.pack(cast(unsafe { self.avx512f._mm512_maskz_loadu_pd(bit_mask(x.len()), x.as_ptr()) }))
        }

        #[inline(always)]
        fn load_few<const FEW: usize>(self, x: &[f64]) -> Pack<Self> {
            let (avx, mask) = (self.avx512f, bit_mask(x.len()));
            // SAFETY: the mask selects only lanes inside `x`.
            self.pack(cast(unsafe {
                match FEW {
                    ..=2 => avx._mm512_zextpd128_pd512(avx._mm_maskz_loadu_pd(mask, x.as_ptr())),
                    3..=4 => avx._mm512_zextpd256_pd512(avx._mm256_maskz_loadu_pd(mask, x.as_ptr())),
                    _ => return self.load_head(x),
                }
            }))
        }

        #[inline(always)]
        fn store_head(self, values: Self::f64s, out: &mut [f64]) {
            // SAFETY: the mask selects only lanes inside `out`.
            unsafe { self.avx512f._mm512_mask_storeu_pd(out.as_mut_ptr(), bit_mask(out.len()), cast(values)) }
        }

        #[inline(always)]
        unsafe fn read_columns(self, rows: &[*const f64; MAX_LANES], first: usize) -> [Pack<Self>; 4] {
            let avx = self.avx512f;
            let mut pairs: [__m512d; 4] = Zeroable::zeroed();
            for (pair, row) in pairs.iter_mut().zip([0, 1, 4, 5]) {
                // SAFETY: the caller vouches for four values of each row.
                let (low, high) = unsafe {
                    (self.avx._mm256_loadu_pd(rows[row].add(first)), self.avx._mm256_loadu_pd(rows[row + 2].add(first)))
                };
                *pair = avx._mm512_insertf64x4::<1>(avx._mm512_castpd256_pd512(low), high);
            }
            let even = [avx._mm512_unpacklo_pd(pairs[0], pairs[1]), avx._mm512_unpacklo_pd(pairs[2], pairs[3])];
            let odd = [avx._mm512_unpackhi_pd(pairs[0], pairs[1]), avx._mm512_unpackhi_pd(pairs[2], pairs[3])];
            packs(
                self,
                [
                    avx._mm512_shuffle_f64x2::<0x88>(even[0], even[1]),
                    avx._mm512_shuffle_f64x2::<0x88>(odd[0], odd[1]),
                    avx._mm512_shuffle_f64x2::<0xdd>(even[0], even[1]),
                    avx._mm512_shuffle_f64x2::<0xdd>(odd[0], odd[1]),
                ],
            )
        }

        #[inline(always)]
        fn times_power_of_two(self, excess: Pack<Self>, power: Pack<Self>, rounded: Pack<Self>) -> Option<Pack<Self>> {
            const ROOTS: [[f64; 8]; 2] = [
                [
                    1.0,
                    1.0442737824274138,
                    1.0905077326652577,
                    1.1387886347566916,
                    1.189207115002721,
                    1.241857812073484,
                    1.2968395546510096,
                    1.3542555469368927,
                ],
                [
                    SQRT_2,
                    1.4768261459394993,
                    1.5422108254079407,
                    1.6104903319492543,
                    1.681792830507429,
                    1.7562521603732995,
                    1.8340080864093424,
                    1.9152065613971474,
                ],
            ];
            let root = self.avx512f._mm512_permutex2var_pd(cast(ROOTS[0]), cast(rounded.values), cast(ROOTS[1]));
            let root = self.pack(cast(root));
            let whole = self.avx512f._mm512_scalef_pd(cast(excess.mul_add(root, root).values), cast(power.values));
            Some(self.pack(cast(whole)))
        }

        /// With e = 1 - xy² for an estimate y of 14 bits, four terms of the series for y / √(1 - e) give all 53.
        #[inline(always)]
        fn inverse_sqrt(self, x: Pack<Self>) -> Pack<Self> {
            let y = self.pack(cast(self.avx512f._mm512_rsqrt14_pd(cast(x.values))));
            let e = self.splat(1.0).sub_product(x * y, y);
            (y * e).mul_add(e.polynomial(&[0.5, 0.375, 0.3125]), y)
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
