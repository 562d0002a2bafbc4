//! Smooth maps from free coordinates onto the supports of vectors and matrices.

use super::Family;
use crate::numeric::cholesky::Cholesky;
use crate::numeric::special::Chance;
use crate::numeric::vector::{axpy, dot};
use std::f64::consts::LN_2;

/// A simplex is a broken stick, whose breaks are independent under a Dirichlet. A matrix is LLᵀ, with L built by rows.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Constraint {
    Simplex,
    PositiveDefinite,
    Correlation,
}

impl Family {
    /// The support of a draw, if it is a continuous vector or matrix that is not free.
    pub fn constraint(self) -> Option<Constraint> {
        match self {
            Self::Dirichlet => Some(Constraint::Simplex),
            Self::Wishart | Self::InvWishart => Some(Constraint::PositiveDefinite),
            Self::Lkj => Some(Constraint::Correlation),
            _ => None,
        }
    }
}

/// A row of L: `scale` times `entries`, and then `diagonal`.
///
/// In a positive-definite matrix both factors are the exponential of the row's last coordinate, so that the others
/// have no units. In a correlation matrix they are tanh(r) / r and sech(r), where r is the length of `entries`.
struct Row<'a> {
    entries: &'a [f64],
    scale: f64,
    diagonal: f64,
}

impl Constraint {
    pub fn free_len(self, dim: usize) -> usize {
        match self {
            Self::Simplex => dim.saturating_sub(1),
            Self::PositiveDefinite => dim * (dim + 1) / 2,
            Self::Correlation => dim * dim.saturating_sub(1) / 2,
        }
    }

    /// Returns ln |Jacobian|, onto all but one element of a simplex or one triangle of a matrix.
    ///
    /// Zeros give the uniform vector or the identity.
    pub fn constrain(self, free: &[f64], value: &mut [f64]) -> f64 {
        if self == Self::Simplex {
            return break_stick(free, value);
        }
        let dim = value.len().isqrt();
        let mut ln_jacobian = 0.0;
        for i in 0..dim {
            let row = self.row(free, i);
            for j in 0..i {
                let other = self.row(free, j);
                let product = other.scale * dot(&row.entries[..j], other.entries) + other.diagonal * row.entries[j];
                (value[i * dim + j], value[j * dim + i]) = (row.scale * product, row.scale * product);
            }
            let square = dot(row.entries, row.entries);
            if self == Self::PositiveDefinite {
                value[i * dim + i] = row.scale * row.scale * (1.0 + square);
                ln_jacobian += LN_2 + (dim + 1) as f64 * free[self.free_len(i) + i];
            } else {
                value[i * dim + i] = 1.0;
                let ln_sech = LN_2 - square.sqrt() - (-2.0 * square.sqrt()).exp().ln_1p();
                ln_jacobian += (dim + 1 - i) as f64 * ln_sech + (i as f64 - 1.0) * row.scale.ln();
            }
        }
        ln_jacobian
    }

    /// The inverse of `constrain`. Some coordinate is not finite if `value` is on the edge of the support or beyond.
    pub fn unconstrain(self, value: &[f64], free: &mut [f64]) {
        if self == Self::Simplex {
            let mut rest = 0.0;
            for (k, free) in free.iter_mut().enumerate().rev() {
                rest += value[k + 1];
                *free = value[k].ln() - (rest / (value.len() - 1 - k) as f64).ln();
            }
            return;
        }
        let mut cholesky = Cholesky::new(value.len().isqrt());
        if cholesky.factor(value).is_err() {
            return free.fill(f64::NAN);
        }
        for (i, row) in cholesky.lower().row_iter().enumerate() {
            let free = &mut free[self.free_len(i)..self.free_len(i + 1)];
            free.iter_mut().zip(&row).for_each(|(free, entry)| *free = entry / row[i]);
            if self == Self::PositiveDefinite {
                free[i] = row[i].ln();
            } else if let sinh @ f64::MIN_POSITIVE.. = dot(free, free).sqrt() {
                free.iter_mut().for_each(|free| *free *= sinh.asinh() / sinh);
            }
        }
    }

    /// Overwrites `out` with the gradient in `free` of f(value), plus ln |Jacobian| if `jacobian`.
    ///
    /// `slopes` holds the slope of f in each entry of the value, and need not be symmetric.
    pub fn pull_back(self, free: &[f64], slopes: &[f64], jacobian: bool, out: &mut [f64]) {
        let weight = f64::from(jacobian);
        if self == Self::Simplex {
            return pull_back_stick(free, slopes, weight, out);
        }
        let dim = slopes.len().isqrt();
        out.fill(0.0);
        for i in 0..dim {
            // First the slopes in row i of L, which are those of (G + Gᵀ)L.
            let (out, mut diagonal) = (&mut out[self.free_len(i)..self.free_len(i + 1)], 0.0);
            for j in (0..dim).filter(|&j| j != i || self == Self::PositiveDefinite) {
                let (other, slope, shared) = (self.row(free, j), slopes[i * dim + j] + slopes[j * dim + i], i.min(j));
                axpy(slope * other.scale, &other.entries[..shared], &mut out[..shared]);
                match j.cmp(&i) {
                    std::cmp::Ordering::Less => out[j] += slope * other.diagonal,
                    std::cmp::Ordering::Equal => diagonal += slope * other.diagonal,
                    std::cmp::Ordering::Greater => diagonal += slope * other.scale * other.entries[i],
                }
            }
            let row = self.row(free, i);
            let along = dot(&out[..i], row.entries);
            out[..i].iter_mut().for_each(|slope| *slope *= row.scale);
            if self == Self::PositiveDefinite {
                out[i] = row.scale * (along + diagonal) + weight * (dim + 1) as f64;
                continue;
            }
            // The slope of the scale in r, over r. Near 0 it is a difference of nearly equal numbers.
            let square = dot(row.entries, row.entries);
            let bend = match square < 1e-5 {
                true => 8.0 / 15.0 * square - 2.0 / 3.0,
                false => (row.diagonal * row.diagonal - row.scale) / square,
            };
            let own = (i as f64 - 1.0) * bend / row.scale - (dim + 1 - i) as f64 * row.scale;
            axpy(along * bend - diagonal * row.diagonal * row.scale + weight * own, row.entries, out);
        }
    }

    fn row(self, free: &[f64], i: usize) -> Row<'_> {
        let (entries, rest) = free[self.free_len(i)..].split_at(i);
        if self == Self::PositiveDefinite {
            let scale = rest[0].exp();
            return Row { entries, scale, diagonal: scale };
        }
        match dot(entries, entries).sqrt() {
            0.0 => Row { entries, scale: 1.0, diagonal: 1.0 },
            length => Row { entries, scale: length.tanh() / length, diagonal: 1.0 / length.cosh() },
        }
    }
}

/// The share of what is left that element `k` takes.
fn share(free: &[f64], k: usize) -> Chance {
    Chance::from_logit(free[k] - ((free.len() - k) as f64).ln())
}

fn break_stick(free: &[f64], value: &mut [f64]) -> f64 {
    let Some((last, value)) = value.split_last_mut() else { return 0.0 };
    let (mut rest, mut ln_jacobian) = (1.0, 0.0);
    for (k, value) in value.iter_mut().enumerate() {
        let share = share(free, k);
        (*value, rest) = (rest * share.p, rest * share.q);
        ln_jacobian += share.ln_p + (free.len() - k) as f64 * share.ln_q;
    }
    *last = rest;
    ln_jacobian
}

fn pull_back_stick(free: &[f64], slopes: &[f64], jacobian_weight: f64, out: &mut [f64]) {
    let mut rest = 1.0;
    for (k, out) in out.iter_mut().enumerate() {
        (*out, rest) = (rest, rest * share(free, k).q);
    }
    // The slope in the length of the stick that is left after element k.
    let mut later = slopes.last().copied().unwrap_or(0.0);
    for (k, out) in out.iter_mut().enumerate().rev() {
        let Chance { p, q, .. } = share(free, k);
        *out = *out * p * q * (slopes[k] - later) + jacobian_weight * (q - (free.len() - k) as f64 * p);
        later = p * slopes[k] + q * later;
    }
}
