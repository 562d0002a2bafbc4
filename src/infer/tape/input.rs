//! A term on the rows of a domain: its values forwards, and its Jacobian backwards.

use std::sync::Arc;

use crate::compile::{Affine, Forms};
use crate::distribution::Operand;
use crate::eval::{Context, Domain, Evaluator, Values};
use crate::fault::{Fault, Result};
use crate::infer::gaussian::{Columns, Design, NO_COLUMN, Rows};
use crate::infer::site::Site;
use crate::model::{Index, NodeId, Term};
use crate::numeric::vector::axpy;

/// The most coefficients of a linear term that are kept between evaluations.
const MOST_KEPT: usize = 1 << 25;

/// What inputs are compiled against.
pub struct Workshop<'a> {
    pub forms: &'a Forms<'a>,
    pub values: &'a Values,
    pub columns: &'a Arc<Columns>,
    targets: Vec<NodeId>,
    /// By node: it changes within a step, and it changes between steps.
    moving: Vec<bool>,
    varying: Vec<bool>,
    pub with_gradient: bool,
}

#[derive(Clone)]
pub enum Input {
    /// It does not depend on the targets.
    Constant(Evaluator),
    /// Just the columns from this one on.
    Run(usize),
    /// The rows, and the design that makes them again if they depend on other unknowns.
    Linear(Arc<Vec<Rows>>, Option<Design>),
    /// The values and the Jacobian.
    General(Evaluator, Option<Design>),
}

impl<'a> Workshop<'a> {
    pub fn new(
        site: &Site,
        forms: &'a Forms<'a>,
        values: &'a Values,
        targets: Vec<NodeId>,
        columns: &'a Arc<Columns>,
        with_gradient: bool,
    ) -> Self {
        let moving: Vec<bool> = forms.model.node_ids().map(|node| targets.contains(&node)).collect();
        let varying = forms.model.node_ids().map(|node| moving[node.0] || site.scope.unknown.any(node)).collect();
        Self { forms, values, columns, targets, moving, varying, with_gradient }
    }

    pub fn depends(&self, term: &Term) -> bool {
        self.forms.mentions(term, &self.targets)
    }

    /// An argument that is the same on every row is held once.
    pub fn argument(&self, domain: &Domain, term: &Term, inner: &[Index]) -> Result<(Input, Operand)> {
        let is_shared = !term.has_any(domain.indices());
        let cells = if is_shared { Domain::grid(inner, self.values) } else { domain.across(inner, self.values) };
        self.input(&cells, term).map(|(input, operand)| (input, Operand { is_shared, ..operand }))
    }

    pub fn input(&self, cells: &Domain, term: &Term) -> Result<(Input, Operand)> {
        let (varies, values) = (self.depends(term), vec![0.0; cells.len()]);
        let operand =
            Operand { slopes: if varies { values.clone() } else { Vec::new() }, values, is_shared: false, varies };
        if !varies {
            return Ok((Input::Constant(self.constant(cells, term)), operand));
        }
        if let Ok(affine) = self.forms.affine(term, &self.targets, cells.indices()) {
            let mut design = self.design(cells, &affine);
            if cells.len().saturating_mul(design.fixed().len() + 2 * design.n_moving()) <= MOST_KEPT {
                let mut parts = affine.atoms.iter().flat_map(|atom| atom.terms()).chain([&affine.offset]);
                return Ok(match parts.any(|part| self.context(&self.varying).varies(part)) {
                    true => (Input::Linear(Arc::default(), Some(design)), operand),
                    false => (Input::of_rows(rows_of(&mut design, self.values)), operand),
                });
            }
        }
        let jacobian = self.with_gradient.then(|| self.jacobian(cells, term)).transpose()?;
        Ok((Input::General(self.context(&self.moving).array(cells, term.clone()), jacobian), operand))
    }

    /// For a term that does not depend on the targets, to be read as an array.
    pub fn constant(&self, cells: &Domain, term: &Term) -> Evaluator {
        self.context(&self.varying).array(cells, term.clone())
    }

    /// For several, to be read a chunk at a time.
    pub fn constants(&self, cells: &Domain, terms: impl IntoIterator<Item = Term>) -> Evaluator {
        self.context(&self.varying).compile(cells, terms)
    }

    pub fn jacobian(&self, cells: &Domain, term: &Term) -> Result<Design> {
        let partials = self.forms.partials(term, &self.targets, cells.indices()).map_err(|blame| {
            Fault::new("this term has no gradient")
                .at(blame.term.span().or(term.span()), format!("this {}", blame.reason))
        })?;
        Ok(self.design(cells, &partials))
    }

    fn design(&self, cells: &Domain, affine: &Affine) -> Design {
        Design::new(self.context(&self.varying), cells, affine, &Term::number(1.0), self.columns)
    }

    fn context<'c>(&'c self, varying: &'c [bool]) -> Context<'c> {
        Context { varying: Some(varying), ..Context::once(self.forms.model, self.values) }
    }
}

impl Input {
    fn of_rows(all: Vec<Rows>) -> Self {
        let is_plain = |rows: &Rows| {
            rows.fixed.is_empty()
                && rows.columns.len() == rows.len
                && rows.coefficients.iter().all(|&coefficient| coefficient == 1.0)
                && rows.targets().iter().all(|&target| target == 0.0)
        };
        let columns = || all.iter().flat_map(|rows| &rows.columns).map(|&column| column as usize);
        let is_run = |&first: &usize| {
            columns().zip(first..).all(|(column, wanted)| column == wanted && column != NO_COLUMN as usize)
        };
        let first = columns().next().filter(|first| all.iter().all(is_plain) && is_run(first));
        first.map_or_else(|| Self::Linear(Arc::new(all), None), Self::Run)
    }

    /// Takes in whatever other steps have changed.
    pub fn enter(&mut self, values: &Values, operand: &mut Operand) {
        match self {
            Self::Constant(evaluator) => {
                _ = evaluator.visit_if_changed(values, |found| operand.values.copy_from_slice(found))
            }
            Self::Linear(rows, Some(design)) => *rows = Arc::new(rows_of(design, values)),
            Self::Run(_) | Self::Linear(_, None) | Self::General(..) => {}
        }
    }

    pub fn forward(&mut self, values: &Values, x: &[f64], operand: &mut Operand) {
        match self {
            Self::Constant(_) => {}
            Self::Run(first) => {
                let len = operand.values.len();
                operand.values.copy_from_slice(&x[*first..][..len]);
            }
            Self::Linear(all, _) => {
                let mut first = 0;
                for rows in all.iter() {
                    rows.apply(x, &mut operand.values[first..first + rows.len]);
                    first += rows.len;
                }
            }
            Self::General(evaluator, _) => operand.values.copy_from_slice(evaluator.array(values)),
        }
    }

    /// Adds the slopes, through the Jacobian, to the adjoint.
    pub fn backward(&mut self, values: &Values, slopes: &[f64], adjoint: &mut [f64]) {
        self.each_rows(values, slopes, adjoint, Rows::add_transposed);
    }

    /// The same for an array of which some elements are of no use, and may not even be numbers.
    pub fn backward_where_used(&mut self, values: &Values, slopes: &[f64], adjoint: &mut [f64]) {
        self.each_rows(values, slopes, adjoint, |rows, slopes, adjoint| {
            if !slopes.contains(&0.0) {
                return rows.add_transposed(slopes, adjoint);
            }
            for (row, slope) in slopes.iter().enumerate().filter(|(_, slope)| **slope != 0.0) {
                rows.entries(row).for_each(|(column, coefficient)| adjoint[column as usize] += slope * coefficient);
            }
        });
    }

    fn each_rows(
        &mut self,
        values: &Values,
        slopes: &[f64],
        adjoint: &mut [f64],
        add: impl Fn(&Rows, &[f64], &mut [f64]),
    ) {
        let mut first = 0;
        let next = |rows: &Rows| {
            add(rows, &slopes[first..first + rows.len], adjoint);
            first += rows.len;
        };
        match self {
            Self::Run(first) => axpy(1.0, slopes, &mut adjoint[*first..][..slopes.len()]),
            Self::Linear(all, _) => all.iter().for_each(next),
            Self::General(_, Some(design)) => design.each(values, next),
            Self::Constant(_) | Self::General(_, None) => {}
        }
    }
}

fn rows_of(design: &mut Design, values: &Values) -> Vec<Rows> {
    let mut all = Vec::new();
    design.each(values, |rows| all.push(rows.clone()));
    all
}
