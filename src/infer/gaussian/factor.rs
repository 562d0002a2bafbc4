//! What one factor adds to a Gaussian block, kept up to date by the cheapest means.

use std::sync::Arc;

use nalgebra::DMatrix;

use super::columns::Columns;
use super::design::Rows;
use super::quadratic::Quadratic;
use super::residuals::{Residuals, Split};
use super::section::{Change, Section};
use super::squares::{Squares, Store, check_width};
use super::system::Purpose;
use crate::compile::{Linear, Sufficient};
use crate::eval::{Evaluator, Values};
use crate::fault::Result;
use crate::infer::site::Site;
use crate::model::Model;
use crate::numeric::qr::StreamedQr;

#[derive(Clone)]
pub struct Factor {
    pub scale: Evaluator,
    /// The scale that the solver holds.
    pub held: f64,
    source: Source,
}

#[derive(Clone)]
enum Source {
    /// With its QR triangle, once that has been needed.
    Fixed(Arc<Squares>, Option<DMatrix<f64>>),
    /// The rows serve only QR and conjugate gradients.
    Section(Box<Residuals>, Box<Section>),
    Live {
        residuals: Box<Residuals>,
        quadratic: Box<Quadratic>,
        fixed_matrix: bool,
    },
}

impl Factor {
    pub fn new(
        site: &Site,
        linear: &Linear,
        columns: &Arc<Columns>,
        purpose: Purpose,
        store: &mut Store,
    ) -> Result<Self> {
        let (id, Split { scale, rest }) = (linear.gaussian.factor, Split::of(site, &linear.gaussian.noise));
        let with = |source| Ok(Self { scale: site.context().scalar(&scale), held: f64::NAN, source });
        if Squares::applies(site, linear) {
            let squares = Arc::new(Squares::new(site, linear, columns)?);
            store.insert(id, squares.clone());
            return with(Source::Fixed(squares, None));
        }
        let residuals = Box::new(Residuals::new(site, site.context(), linear, &rest, columns, true));
        check_width(site, linear, &residuals)?;
        // Subtracting sums loses digits that subtracting row by row keeps, which a draw can spare and an answer cannot.
        if purpose != Purpose::Answers
            && let Some(sufficient) = Sufficient::of(&site.instance.forms, site.facts(), linear)
        {
            let squares = match store.get(&id).filter(|squares| squares.columns.nodes() == sufficient.nodes()) {
                Some(squares) => Some(squares.clone()),
                None => Squares::widened(site, sufficient)?.map(Arc::new),
            };
            if let Some(squares) = squares {
                let section = Section::new(squares.reader(site), columns, purpose == Purpose::Marginal);
                store.insert(id, squares);
                return with(Source::Section(residuals, section.into()));
            }
        }
        let quadratic = Box::new(Quadratic::new(columns.len()));
        with(Source::Live { residuals, quadratic, fixed_matrix: Squares::has_fixed_matrix(site, linear) })
    }

    /// Sums what has changed, unless the block is solved from its rows.
    pub fn update(&mut self, model: &Model, values: &Values, is_first: bool, needs_sums: bool) -> Result<Change> {
        match &mut self.source {
            Source::Fixed(..) => Ok(Change::Nothing),
            _ if !needs_sums => Ok(Change::Shift),
            Source::Section(_, section) => Ok(section.update(values)),
            Source::Live { residuals, quadratic, fixed_matrix: true } if !is_first => {
                quadratic.accumulate_shift(model, values, residuals).map(|()| Change::Shift)
            }
            Source::Live { residuals, quadratic, .. } => {
                quadratic.accumulate(model, values, residuals).map(|()| Change::Matrix)
            }
        }
    }

    pub fn quadratic(&self) -> &Quadratic {
        match &self.source {
            Source::Fixed(squares, _) => &squares.quadratic,
            Source::Section(_, section) => &section.quadratic,
            Source::Live { quadratic, .. } => quadratic,
        }
    }

    /// The number of rows, and the size of the terms in the quadratic's constant. None if the rows are summed afresh.
    pub fn count_and_size(&self) -> Option<(f64, f64)> {
        match &self.source {
            Source::Fixed(squares, _) => Some((squares.count, squares.quadratic.constant)),
            Source::Section(_, section) => Some((section.count(), section.size)),
            Source::Live { .. } => None,
        }
    }

    pub fn residuals(&self) -> Residuals {
        match &self.source {
            Source::Fixed(squares, _) => squares.residuals.clone(),
            Source::Section(residuals, _) | Source::Live { residuals, .. } => (**residuals).clone(),
        }
    }

    /// The R of its rows at unit scale, with their targets as a last column.
    pub fn triangle(&mut self, model: &Model, values: &Values, order: usize) -> Result<DMatrix<f64>> {
        Ok(match &mut self.source {
            Source::Fixed(_, Some(upper)) => upper.clone(),
            Source::Fixed(squares, kept) => {
                kept.insert(triangle(model, values, &mut squares.residuals.clone(), order)?).clone()
            }
            Source::Section(residuals, _) | Source::Live { residuals, .. } => {
                triangle(model, values, residuals, order)?
            }
        })
    }
}

fn triangle(model: &Model, values: &Values, residuals: &mut Residuals, order: usize) -> Result<DMatrix<f64>> {
    let add = |(qr, dense): &mut (StreamedQr, Vec<f64>), rows: &Rows| {
        dense.clear();
        dense.resize(order * rows.len, 0.0);
        dense.extend_from_slice(rows.targets());
        for row in 0..rows.len {
            rows.entries(row).for_each(|(column, coefficient)| dense[column as usize * rows.len + row] += coefficient);
        }
        qr.add(dense, rows.len, rows.len);
    };
    let start = || (StreamedQr::new(order + 1), Vec::new());
    // Merging two triangles costs as much as adding `order` rows.
    if residuals.design.len() < 1000 * order {
        let mut total = start();
        residuals.each(model, values, |rows| add(&mut total, rows))?;
        return Ok(total.0.upper());
    }
    Ok(residuals.fold(model, values, start, add, |total, more| total.0.merge(&more.0))?.0.upper())
}
