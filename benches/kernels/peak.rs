//! Multiply-adds that wait on nothing: no loads, and enough running totals to hide the latency.

use std::hint::black_box;

use super::simd::{Isa, dispatch};

const TOTALS: usize = 12;
const STEPS: usize = 1_000_000;

pub fn lanes() -> usize {
    dispatch!(simd => lanes_of(simd))
}

/// Gives how many it made.
pub fn multiply_add() -> usize {
    black_box(dispatch!(simd => spin(simd)));
    STEPS * TOTALS * lanes()
}

fn lanes_of<S: Isa>(_: S) -> usize {
    S::LANES
}

#[inline(always)]
fn spin<S: Isa>(simd: S) -> f64 {
    let (factor, addend) = (simd.splat(black_box(0.5)), simd.splat(black_box(1.0)));
    let mut totals = [factor; TOTALS];
    for total in &mut totals {
        *total = simd.splat(black_box(3.0));
    }
    for _ in 0..STEPS {
        for total in &mut totals {
            *total = total.mul_add(factor, addend);
        }
    }
    let mut sum = addend;
    for total in totals {
        sum = sum + total;
    }
    sum.sum()
}
