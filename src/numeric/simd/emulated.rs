//! The lanes and tiles of AVX-512 in plain Rust, so that tests reach those shapes of each kernel on any processor.
#![allow(unsafe_code)]

use std::array::from_fn;

use bytemuck::cast;
use pulp::Scalar512b;

use super::{Isa, MAX_LANES, Pack};

impl Isa for Scalar512b {
    fn narrow(self) -> impl Isa {
        pulp::Scalar128b
    }

    const REGISTERS: usize = 32;

    fn enter<R>(self, f: impl FnOnce() -> R) -> R {
        f()
    }

    fn load_head(self, x: &[f64]) -> Pack<Self> {
        self.load(&from_fn::<_, MAX_LANES, _>(|lane| *x.get(lane).unwrap_or(&0.0)))
    }

    fn store_head(self, values: Self::f64s, out: &mut [f64]) {
        out.iter_mut().zip(cast::<_, [f64; MAX_LANES]>(values)).for_each(|(out, value)| *out = value);
    }

    unsafe fn read_columns(self, rows: &[*const f64; MAX_LANES], first: usize) -> [Pack<Self>; 4] {
        // SAFETY: the caller vouches for four values of each row.
        from_fn(|column| self.load(&rows.map(|row| unsafe { row.add(first + column).read() })))
    }

    fn shift_left(self, bits: Self::u64s, count: u64) -> Self::u64s {
        cast(cast::<_, [u64; MAX_LANES]>(bits).map(|lane| lane << count))
    }

    fn shift_right(self, bits: Self::u64s, count: u64) -> Self::u64s {
        cast(cast::<_, [u64; MAX_LANES]>(bits).map(|lane| lane >> count))
    }
}
