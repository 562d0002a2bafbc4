//! Log densities and their gradients, on many rows at once.

mod categorical;
mod columns;
mod components;
mod joint;
mod mass;
mod matrix;
mod rows;
mod term;

use super::Family;
pub use components::Components;
use joint::Joint;
use rows::Rows;

/// One input of a density on many rows: `width` values for each row in turn, or `width` values that all rows share.
#[derive(Clone, Default)]
pub struct Operand {
    pub values: Vec<f64>,
    pub slopes: Vec<f64>,
    pub is_shared: bool,
    pub varies: bool,
}

/// A family's log density, less some of the terms in which no operand varies.
///
/// It is never NaN or +∞. It is −∞ for an argument out of range, a value outside the support, and a pole.
#[derive(Clone)]
pub struct Density {
    kind: Kind,
}

#[derive(Clone)]
enum Kind {
    Rows(Box<Rows>),
    Joint(Box<Joint>),
}

impl Density {
    /// `dim` is as for `Multivariate::new`; ignored by univariate families.
    pub fn new(family: Family, dim: usize) -> Self {
        let kind = match family.is_univariate() {
            true => Kind::Rows(Box::new(Rows::new(family, false))),
            false => Kind::Joint(Box::new(Joint::new(family, dim))),
        };
        Self { kind }
    }

    /// ln P(lo ≤ Y ≤ hi) in a univariate family. Two operands, lo and hi, take the place of the value.
    pub fn censored(family: Family) -> Self {
        Self { kind: Kind::Rows(Box::new(Rows::new(family, true))) }
    }

    /// The sum over rows. Overwrites the `slopes` of each operand that varies, with zeros if the sum is −∞.
    ///
    /// `operands` are the value (never shared), the arguments in the order of `Family::parameters`, and then the two
    /// bounds of `within` if there are any. The slopes of a matrix A are the symmetric G with d ln p = Σ Gᵢⱼ dAᵢⱼ.
    pub fn total(&mut self, rows: usize, operands: &mut [Operand]) -> f64 {
        for operand in operands.iter_mut().filter(|operand| operand.varies) {
            operand.slopes.resize(operand.values.len(), 0.0);
        }
        let total = match &mut self.kind {
            _ if rows == 0 => 0.0,
            Kind::Rows(density) => density.total(rows, operands),
            Kind::Joint(density) => density.total(rows, operands),
        };
        if rows == 0 || !total.is_finite() {
            clear_slopes(operands);
        }
        finite_or_impossible(total)
    }

    /// The log density of each row, which `total` sums.
    pub fn each(&mut self, operands: &[Operand], out: &mut [f64]) {
        match &mut self.kind {
            _ if out.is_empty() => {}
            Kind::Rows(density) => density.each(operands, out),
            Kind::Joint(density) => density.each(operands, out),
        }
    }
}

impl Operand {
    #[inline]
    fn at(&self, row: usize) -> f64 {
        self.values[if self.is_shared { 0 } else { row }]
    }

    #[inline]
    fn row(&self, row: usize, width: usize) -> &[f64] {
        &self.values[if self.is_shared { 0 } else { row * width }..][..width]
    }

    /// None if the operand does not vary.
    #[inline]
    fn row_slopes(&mut self, row: usize, width: usize) -> Option<&mut [f64]> {
        self.varies.then(|| &mut self.slopes[if self.is_shared { 0 } else { row * width }..][..width])
    }
}

fn clear_slopes(operands: &mut [Operand]) {
    operands.iter_mut().filter(|operand| operand.varies).for_each(|operand| operand.slopes.fill(0.0));
}

#[inline]
fn finite_or_impossible(log_density: f64) -> f64 {
    if log_density.is_finite() { log_density } else { f64::NEG_INFINITY }
}

/// The slope of `times_ln(exponent, x.ln())`.
#[inline]
fn power_slope(exponent: f64, x: f64) -> f64 {
    if exponent == 0.0 { 0.0 } else { exponent / x }
}
