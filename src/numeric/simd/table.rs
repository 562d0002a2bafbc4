//! Doubles that start on a cache line, so that no load of a register straddles two.
#![allow(unsafe_code)]

use std::ops::{Deref, DerefMut};

use super::MAX_LANES;

#[derive(Clone, Debug, Default)]
pub struct Table {
    lines: Vec<Line>,
    len: usize,
}

#[derive(Clone, Copy, Debug, Default)]
#[repr(C, align(64))]
struct Line([f64; MAX_LANES]);

impl Table {
    pub fn zeros(len: usize) -> Self {
        Self { lines: vec![Line::default(); len.div_ceil(MAX_LANES)], len }
    }

    /// The first `len` values, for use as scratch space. A table that is too short is replaced by zeros.
    #[inline]
    pub(in crate::numeric) fn first(&mut self, len: usize) -> &mut [f64] {
        if self.len < len {
            *self = Self::zeros(len);
        }
        &mut self[..len]
    }
}

impl Deref for Table {
    type Target = [f64];

    #[inline]
    fn deref(&self) -> &[f64] {
        // SAFETY: the lines hold at least `len` doubles, with no gaps.
        unsafe { std::slice::from_raw_parts(self.lines.as_ptr().cast(), self.len) }
    }
}

impl DerefMut for Table {
    #[inline]
    fn deref_mut(&mut self) -> &mut [f64] {
        // SAFETY: the lines hold at least `len` doubles, with no gaps.
        unsafe { std::slice::from_raw_parts_mut(self.lines.as_mut_ptr().cast(), self.len) }
    }
}
