//! Whether a value is one that an argument may take, and if not, why not.

use super::Range;

/// How far from 1 a sum of probabilities may be, as when a table is typed to four places.
const SIMPLEX_TOLERANCE: f64 = 1e-4;

/// How far mirrored elements may differ, as correlations. A computed inverse is only this symmetric.
const SYMMETRY_TOLERANCE: f64 = 1e-7;

impl Range {
    /// The error completes a phrase such as "the precision of z[3] …". A scalar is a slice of one.
    ///
    /// Whether a matrix is definite shows only when it is factored.
    pub fn check(self, value: &[f64]) -> Result<(), String> {
        let each = |demand: &str| self.check_elements(value, demand);
        match self {
            Self::Real | Self::RealVector => each("finite"),
            Self::Positive | Self::PositiveVector => each("positive"),
            Self::NonNegative => each("zero or more"),
            Self::Probability => each("between 0 and 1"),
            Self::Count => each("a whole number, zero or more"),
            Self::Increasing => each("finite").and_then(|()| check_order(value)),
            Self::Simplex => each("zero or more").and_then(|()| check_total(value)),
            Self::PositiveDefinite => each("finite").and_then(|()| check_matrix(value)),
        }
    }

    /// Whether `x` may be such a value, or an element of one.
    #[inline]
    pub(super) fn admits(self, x: f64) -> bool {
        x.is_finite()
            && match self {
                Self::Real | Self::RealVector | Self::Increasing | Self::PositiveDefinite => true,
                Self::Positive | Self::PositiveVector => x > 0.0,
                Self::NonNegative | Self::Simplex => x >= 0.0,
                Self::Probability => (0.0..=1.0).contains(&x),
                Self::Count => x >= 0.0 && x == x.floor(),
            }
    }

    #[inline]
    fn check_elements(self, value: &[f64], demand: &str) -> Result<(), String> {
        match value.iter().position(|&x| !self.admits(x)) {
            None => Ok(()),
            Some(at) => Err(self.complain(value, at, if value[at].is_finite() { demand } else { "finite" })),
        }
    }

    #[cold]
    fn complain(self, value: &[f64], at: usize, demand: &str) -> String {
        let subject = match self.rank() {
            0 => String::new(),
            1 => format!("element {} ", at + 1),
            _ => format!("element [{},{}] ", at / value.len().isqrt() + 1, at % value.len().isqrt() + 1),
        };
        format!("must be {demand}, but {subject}is {}", quote(value[at]))
    }
}

/// Whether probabilities with this sum may be renormalised. The slack admits a sum of exactly 0.9999.
pub fn is_whole(total: f64) -> bool {
    (total - 1.0).abs() <= SIMPLEX_TOLERANCE + 1e-12
}

pub fn has_unit_diagonal(matrix: &[f64]) -> bool {
    matrix.iter().step_by(matrix.len().isqrt() + 1).all(|x| (x - 1.0).abs() <= SYMMETRY_TOLERANCE)
}

fn check_order(values: &[f64]) -> Result<(), String> {
    let Some(at) = values.windows(2).position(|pair| pair[0] >= pair[1]) else { return Ok(()) };
    let (first, second) = (quote(values[at]), quote(values[at + 1]));
    Err(format!("must increase, but element {} is {first} and element {} is {second}", at + 1, at + 2))
}

fn check_total(probs: &[f64]) -> Result<(), String> {
    let total: f64 = probs.iter().sum();
    if is_whole(total) { Ok(()) } else { Err(format!("must sum to 1, but sums to {}", quote(total))) }
}

fn check_matrix(matrix: &[f64]) -> Result<(), String> {
    let n = matrix.len().isqrt();
    if n * n != matrix.len() {
        return Err(format!("must be a square matrix, but has {} elements", matrix.len()));
    }
    for i in 0..n {
        if matrix[i * n + i] <= 0.0 {
            return Err(Range::PositiveDefinite.complain(matrix, i * n + i, "positive definite"));
        }
        for j in 0..i {
            let (above, below) = (matrix[j * n + i], matrix[i * n + j]);
            let scale = || matrix[i * n + i].sqrt() * matrix[j * n + j].sqrt();
            if above != below && (above - below).abs() > SYMMETRY_TOLERANCE * scale() {
                let first = Range::PositiveDefinite.complain(matrix, j * n + i, "symmetric");
                return Err(format!("{first} and element [{},{}] is {}", i + 1, j + 1, quote(below)));
            }
        }
    }
    Ok(())
}

/// A number for a message. Fourteen digits hide the rounding in a sum, unless that would make it look whole.
pub fn quote(x: f64) -> String {
    let rounded: f64 = format!("{x:.13e}").parse().unwrap_or(x);
    let x = if rounded.fract() == 0.0 { x } else { rounded };
    if x == 0.0 || (1e-5..1e15).contains(&x.abs()) { format!("{x}") } else { format!("{x:e}") }
}
