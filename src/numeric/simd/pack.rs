//! A register of doubles with arithmetic operators, so that kernels read like their formulas.

use std::ops::{Add, Div, Mul, Neg, Sub};

use super::Isa;

#[derive(Clone, Copy)]
pub struct Pack<S: Isa> {
    pub(super) simd: S,
    pub(super) values: S::f64s,
}

impl<S: Isa> Pack<S> {
    /// Writes the first `LANES` values of `out`.
    #[inline(always)]
    pub fn store(self, out: &mut [f64]) {
        out[..S::LANES].copy_from_slice(self.lanes());
    }

    /// Writes as many leading lanes as fit.
    #[inline(always)]
    pub fn store_head(self, out: &mut [f64]) {
        self.simd.store_head(self.values, out);
    }

    #[inline(always)]
    pub fn lanes(&self) -> &[f64] {
        bytemuck::cast_slice(std::slice::from_ref(&self.values))
    }

    /// `self * b + c`.
    #[inline(always)]
    pub fn mul_add(self, b: Self, c: Self) -> Self {
        self.simd.pack(self.simd.multiply_add(self.values, b.values, c.values))
    }

    /// `self - a * b`.
    #[inline(always)]
    pub fn sub_product(self, a: Self, b: Self) -> Self {
        self.simd.pack(self.simd.multiply_subtract(a.values, b.values, self.values))
    }

    /// The polynomial with these coefficients, the constant first.
    #[inline(always)]
    pub fn polynomial<const N: usize>(self, coefficients: &[f64; N]) -> Self {
        Self::polynomials([self], coefficients)[0]
    }

    /// The same for several registers, which take each step together.
    #[inline(always)]
    pub fn polynomials<const M: usize, const N: usize>(x: [Self; M], coefficients: &[f64; N]) -> [Self; M] {
        let simd = x[0].simd;
        let mut totals = [simd.splat(coefficients[N - 1]); M];
        for i in 2..N + 1 {
            for (total, &x) in totals.iter_mut().zip(&x) {
                *total = total.mul_add(x, simd.splat(coefficients[N - i]));
            }
        }
        totals
    }

    #[inline(always)]
    pub fn abs(self) -> Self {
        self.simd.pack(self.simd.abs_f64s(self.values))
    }

    #[inline(always)]
    pub fn sqrt(self) -> Self {
        self.simd.pack(self.simd.sqrt_f64s(self.values))
    }

    #[inline(always)]
    pub fn sum(self) -> f64 {
        self.simd.reduce_sum_f64s(self.values)
    }

    #[inline(always)]
    pub fn greatest(self) -> f64 {
        self.simd.reduce_max_f64s(self.values)
    }

    /// `then` in the lanes where `self < bound`, and `otherwise` in the rest, which include those with a NaN.
    #[inline(always)]
    pub fn if_below(self, bound: Self, then: Self, otherwise: Self) -> Self {
        let below = self.simd.less_than_f64s(self.values, bound.values);
        self.simd.pack(self.simd.select_f64s(below, then.values, otherwise.values))
    }

    #[inline(always)]
    pub fn to_bits(self) -> S::u64s {
        self.simd.transmute_u64s_f64s(self.values)
    }

    #[inline(always)]
    pub fn from_bits(simd: S, bits: S::u64s) -> Self {
        simd.pack(simd.transmute_f64s_u64s(bits))
    }
}

macro_rules! operator {
    ($trait:ident, $method:ident, $instruction:ident) => {
        impl<S: Isa> $trait for Pack<S> {
            type Output = Self;

            #[inline(always)]
            fn $method(self, other: Self) -> Self {
                self.simd.pack(self.simd.$instruction(self.values, other.values))
            }
        }

        impl<S: Isa> $trait<f64> for Pack<S> {
            type Output = Self;

            #[inline(always)]
            fn $method(self, other: f64) -> Self {
                self.$method(self.simd.splat(other))
            }
        }
    };
}

operator!(Add, add, add_f64s);
operator!(Sub, sub, sub_f64s);
operator!(Mul, mul, mul_f64s);
operator!(Div, div, div_f64s);

impl<S: Isa> Neg for Pack<S> {
    type Output = Self;

    #[inline(always)]
    fn neg(self) -> Self {
        self.simd.pack(self.simd.neg_f64s(self.values))
    }
}
