//! A sum of squares taken about a point near the posterior, since about zero its terms cancel when the data are far
//! from it. The matrix is the same about any point.

use super::design::Rows;
use super::residuals::Residuals;
use crate::eval::Values;
use crate::fault::Result;
use crate::model::Model;
use crate::numeric::vector::{axpy, dot};

/// The sum is `dᵀAd − 2 shiftᵀd + constant`, where `d = x − point`.
#[derive(Clone)]
pub struct Origin {
    pub point: Vec<f64>,
    pub shift: Vec<f64>,
    pub constant: f64,
}

impl Origin {
    /// It takes a pass over the rows.
    pub fn new(model: &Model, values: &Values, mut residuals: Residuals, point: Vec<f64>) -> Result<Self> {
        let mut totals = vec![0.0; point.len() + 1];
        residuals.add_up(model, values, &mut totals, |totals: &mut [f64], rows: &Rows| {
            let mut errors = vec![0.0; rows.len];
            rows.apply(&point, &mut errors);
            rows.add_transposed(&errors, &mut totals[..point.len()]);
            totals[point.len()] += dot(&errors, &errors);
        })?;
        let shift = totals[..point.len()].iter().map(|slope| -slope).collect();
        Ok(Self { constant: totals[point.len()], point, shift })
    }

    pub fn subtract_from(&self, x: &mut [f64]) {
        axpy(-1.0, &self.point, x);
    }
}
