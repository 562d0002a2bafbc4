//! The sufficient statistics of a Gaussian factor whose rows never change, so that a sweep costs nothing per row.

use std::f64::consts::TAU;
use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::columns::Columns;
use super::quadratic::Quadratic;
use super::residuals::{Residuals, Split};
use crate::compile::{Linear, Noise};
use crate::distribution::Family;
use crate::eval::Values;
use crate::fault::{Fault, Result};
use crate::infer::site::Site;
use crate::model::{FactorId, Model, Term, Unary};

/// A sum of squares that is a smaller share than this of its terms has lost too many digits.
const CANCELLATION: f64 = 1e-6;

/// One below this share is nothing but the rounding of an exact fit.
const ROUNDING: f64 = 1e-30;

/// The most unknowns that one row may tie together, since their matrix is dense.
const MOST_TIED: usize = 12_000;

/// The statistics that one step has gathered and another can use.
pub type Store = FxHashMap<FactorId, Arc<Squares>>;

/// The factor's log density is `count/2 · ln(scale) − scale/2 · sum`, plus a constant.
pub struct Squares {
    pub scale: Term,
    pub count: f64,
    pub(super) quadratic: Quadratic,
    pub(super) residuals: Residuals,
    columns: Arc<Columns>,
    linear: Linear,
    rest: Noise,
}

impl Squares {
    /// Whether nothing but the unknowns in the atoms, and the scale, can change.
    pub fn applies(site: &Site, linear: &Linear) -> bool {
        Self::has_fixed_matrix(site, linear) && !site.varies(&linear.residual.offset)
    }

    pub fn has_fixed_matrix(site: &Site, linear: &Linear) -> bool {
        let Split { rest, .. } = Split::of(site, &linear.gaussian.noise);
        !linear.residual.atoms.iter().flat_map(|atom| atom.terms()).chain([rest.term()]).any(|term| site.varies(term))
    }

    pub fn new(site: &Site, linear: &Linear, columns: &Arc<Columns>) -> Result<Self> {
        let Split { scale, rest } = Split::of(site, &linear.gaussian.noise);
        let mut residuals = Residuals::new(site, site.instance.context(), linear, &rest, columns, false);
        check_width(site, linear, &residuals)?;
        let mut quadratic = Quadratic::new(columns.len());
        quadratic.accumulate(site.model, &site.instance.values, &mut residuals)?;
        let count = residuals.design.len() as f64;
        Ok(Self { scale, count, quadratic, residuals, columns: columns.clone(), linear: linear.clone(), rest })
    }

    /// The weighted sum of squared residuals. `x` is scratch space.
    pub fn sum(&self, model: &Model, values: &Values, x: &mut Vec<f64>) -> Result<f64> {
        self.columns.gather(values, x);
        match self.quadratic.at(x) {
            (sum, size) if sum >= CANCELLATION * size => Ok(sum),
            (_, size) => {
                let sum = self.residuals.clone().fold(
                    model,
                    values,
                    || 0.0,
                    |sum, rows| *sum += rows.sum_of_squares(x),
                    |sum, more| *sum += more,
                )?;
                Ok(if sum < ROUNDING * size { 0.0 } else { sum })
            }
        }
    }

    pub fn log_density(&self, site: &Site, values: &Values) -> Result<f64> {
        let scale = site.instance.context().scalar(&self.scale).scalar(values);
        let sum = self.sum(site.model, values, &mut Vec::new())?;
        Ok(0.5 * (self.count * scale.ln() - scale * sum) + self.log_constant(site))
    }

    pub fn log_constant(&self, site: &Site) -> f64 {
        let (gaussian, values) = (&self.linear.gaussian, &site.instance.values);
        let total = |term: Term| {
            let mut evaluator = site.instance.context().compile(&site.cells(gaussian), [term]);
            evaluator.fold(
                values,
                || 0.0,
                |sum, chunk| *sum += crate::numeric::vector::sum(chunk.column(0)),
                |sum, more| *sum += more,
            )
        };
        let log_det = match (&self.residuals.roots, self.rest.term()) {
            (Some(roots), _) => (0..site.domain(gaussian.factor).len()).map(|row| roots.log_det(row)).sum(),
            (None, weight) if weight.is(1.0) => 0.0,
            (None, weight) => total(Term::unary(Unary::Log, weight.clone())),
        };
        let is_logged = matches!(site.model[gaussian.factor].family, Family::LogNormal(_));
        0.5 * (log_det - self.count * TAU.ln()) - if is_logged { total(gaussian.value.clone()) } else { 0.0 }
    }
}

pub(super) fn check_width(site: &Site, linear: &Linear, residuals: &Residuals) -> Result<()> {
    let tied = residuals.design.n_fixed() + residuals.design.n_moving();
    if tied <= MOST_TIED {
        return Ok(());
    }
    let factor = &site.model[linear.gaussian.factor];
    let message = format!(
        "the mean of `{}` ties {tied} unknowns together, and the limit is {MOST_TIED}",
        site.model[factor.node].name
    );
    Err(Fault::new(message).at(factor.arguments[0].span, "this needs a dense matrix with a row for each"))
}
