//! A Gaussian factor as rows with standard normal noise, up to one scale that all of them share.

use std::sync::Arc;

use super::columns::Columns;
use super::design::{Design, Rows};
use super::roots::Roots;
use crate::compile::{Affine, Linear, Noise};
use crate::distribution::MatrixSpread;
use crate::eval::{Context, Domain, Evaluator, Output, Values};
use crate::fault::Result;
use crate::infer::site::Site;
use crate::model::{Binary, Kind, Model, Term, Unary};
use crate::numeric::vector::{axpy, sum};

/// A precision as `scale`, which has no free index, times the precision that `rest` gives.
pub struct Split {
    pub scale: Term,
    pub rest: Noise,
}

#[derive(Clone)]
pub struct Residuals {
    pub design: Design,
    pub roots: Option<Roots>,
    /// Present if the vectors differ only in these offsets, so that their mean can stand for them all.
    offsets: Option<Evaluator>,
}

impl Split {
    /// As far as possible, whatever varies goes into the scale.
    pub fn of(site: &Site, noise: &Noise) -> Self {
        let (scale, rest) = split(site, noise.term());
        match *noise {
            Noise::Scalar { .. } => Self { scale, rest: Noise::Scalar { precision: rest } },
            Noise::Matrix { spread, over, .. } => Self {
                scale: scale.pow(if spread == MatrixSpread::Cov { -1.0 } else { 1.0 }),
                rest: Noise::Matrix { spread, over, matrix: rest },
            },
        }
    }

    /// Whether the scale is all that varies.
    pub fn is_whole(site: &Site, noise: &Noise) -> bool {
        !site.varies(Self::of(site, noise).rest.term())
    }
}

fn split(site: &Site, term: &Term) -> (Term, Term) {
    let (one, whole) = (Term::number(1.0), || (Term::number(1.0), term.clone()));
    let raised = |base: &Term, power: f64| {
        let (scale, rest) = split(site, base);
        (scale.pow(power), rest.pow(power))
    };
    match term.kind() {
        _ if term.free().is_empty() => (term.clone(), one),
        _ if !site.varies(term) => whole(),
        Kind::Binary(op @ (Binary::Mul | Binary::Div), a, b) => {
            let ((scale_a, a), (scale_b, b)) = (split(site, a), split(site, b));
            if *op == Binary::Mul { (scale_a * scale_b, a * b) } else { (scale_a / scale_b, a / b) }
        }
        Kind::Binary(Binary::Pow, a, b) => site.model.constant(b).map_or_else(whole, |power| raised(a, power)),
        Kind::Unary(Unary::Sqrt, a) => raised(a, 0.5),
        Kind::If(condition, a, b) => {
            let ((scale_a, a), (scale_b, b)) = (split(site, a), split(site, b));
            // A known multiple of the scale, as in `if first(k) then tau / 100 else tau`, stays in its branch.
            let ((shared, a_times), (other, b_times)) = (unknown_part(site, &scale_a), unknown_part(site, &scale_b));
            match shared == other || b_times.is(0.0) {
                true => (shared, Term::select(condition.clone(), a_times * a, b_times * b)),
                false => whole(),
            }
        }
        Kind::Ref(..) => site.model.unfold(term).map_or_else(whole, |body| split(site, &body)),
        _ => whole(),
    }
}

/// A scalar as the product of a part that varies and a part that does not.
fn unknown_part(site: &Site, term: &Term) -> (Term, Term) {
    match term.kind() {
        _ if !site.varies(term) => (Term::number(1.0), term.clone()),
        Kind::Binary(op @ (Binary::Mul | Binary::Div), a, b) => {
            let ((a, known_a), (b, known_b)) = (unknown_part(site, a), unknown_part(site, b));
            if *op == Binary::Mul { (a * b, known_a * known_b) } else { (a / b, known_a / known_b) }
        }
        _ => (term.clone(), Term::number(1.0)),
    }
}

impl Residuals {
    /// With `may_average`, the sum of squares is right only up to a constant.
    pub fn new(
        site: &Site,
        context: Context,
        linear: &Linear,
        cells: &Domain,
        noise: &Noise,
        columns: &Arc<Columns>,
        may_average: bool,
    ) -> Self {
        let (gaussian, one) = (&linear.gaussian, Term::number(1.0));
        // The mean less the value, so that a child's coefficients need no negating.
        let affine = linear.residual.clone().negated();
        let (spread, over, matrix) = match noise {
            Noise::Matrix { spread, over, matrix } => (*spread, *over, matrix),
            Noise::Scalar { precision } => {
                let design = Design::new(context, cells, &affine, precision, columns);
                return Self { design, roots: None, offsets: None };
            }
        };
        let domain = site.domain(gaussian.factor);
        let roots = Roots::new(context, gaussian.factor, domain, spread, over, matrix);
        let alike = !affine.atoms.iter().flat_map(|atom| atom.terms()).any(|term| term.has_any(domain.indices()));
        if !(may_average && alike && roots.is_shared() && domain.len() > 1) {
            let design = Design::new(context, cells, &affine, &one, columns);
            return Self { design, roots: Some(roots), offsets: None };
        }
        let offsets = context.compile(domain, [Output { term: affine.offset.clone(), inner: vec![over[0]] }]);
        let centred = Affine { offset: Term::number(0.0), ..affine };
        let design = Design::new(context, &Domain::grid(&over[..1], context.values), &centred, &one, columns);
        Self { design, roots: Some(roots), offsets: Some(offsets) }
    }

    pub fn each(&mut self, model: &Model, values: &Values, mut visit: impl FnMut(&Rows)) -> Result<()> {
        let Some(roots) = &mut self.roots else {
            self.design.each(values, visit);
            return Ok(());
        };
        roots.update(model, values)?;
        let side = roots.side();
        let average =
            self.offsets.as_mut().map(|offsets| (offsets.domain().len() as f64, column_sums(offsets, values)));
        let (mut vector, mut entries, mut targets, mut row) =
            (Rows { len: side, ..Rows::default() }, Vec::new(), Vec::new(), 0);
        self.design.each(values, |rows| {
            for at in 0..rows.len {
                entries.extend(rows.entries(at).map(|(column, coefficient)| (column, targets.len(), coefficient)));
                targets.push(rows.targets()[at]);
                if targets.len() < side {
                    continue;
                }
                gather(&mut entries, &mut vector);
                if let Some((count, sums)) = &average {
                    targets.iter_mut().zip(sums).for_each(|(target, sum)| *target -= sum / count);
                }
                vector.dense.append(&mut targets);
                if let Some((count, _)) = &average {
                    vector.dense.iter_mut().for_each(|value| *value *= count.sqrt());
                }
                roots.whiten(row, &mut vector.dense);
                visit(&vector);
                row += 1;
            }
        });
        Ok(())
    }

    pub fn fold<T: Send>(
        &mut self,
        model: &Model,
        values: &Values,
        start: impl Fn() -> T + Sync,
        visit: impl Fn(&mut T, &Rows) + Sync,
        merge: impl Fn(&mut T, T),
    ) -> Result<T> {
        if self.roots.is_none() {
            return Ok(self.design.fold(values, start, visit, merge));
        }
        let mut total = start();
        self.each(model, values, |rows| visit(&mut total, rows))?;
        Ok(total)
    }

    /// Replaces some totals by what `add` makes of all the rows.
    pub fn add_up(
        &mut self,
        model: &Model,
        values: &Values,
        totals: &mut [f64],
        add: impl Fn(&mut [f64], &Rows) + Sync,
    ) -> Result<()> {
        // A copy of them for each piece of parallel work pays only if they are few.
        let len = totals.len();
        if len * 1000 > self.design.len() {
            totals.fill(0.0);
            return self.each(model, values, |rows| add(totals, rows));
        }
        let merge = |totals: &mut Vec<f64>, more: Vec<f64>| axpy(1.0, &more, totals);
        totals.copy_from_slice(&self.fold(
            model,
            values,
            || vec![0.0; len],
            |totals, rows| add(totals, rows),
            merge,
        )?);
        Ok(())
    }
}

/// Empties (column, row, coefficient) triples into the dense part of a vector's rows.
fn gather(entries: &mut Vec<(u32, usize, f64)>, vector: &mut Rows) {
    entries.sort_by_key(|&(column, ..)| column);
    vector.fixed.clear();
    vector.dense.clear();
    for (column, row, coefficient) in entries.drain(..) {
        if vector.fixed.last() != Some(&column) {
            vector.fixed.push(column);
            vector.dense.resize(vector.fixed.len() * vector.len, 0.0);
        }
        vector.dense[(vector.fixed.len() - 1) * vector.len + row] += coefficient;
    }
}

fn column_sums(evaluator: &mut Evaluator, values: &Values) -> Vec<f64> {
    let width = evaluator.width(0);
    evaluator.fold(
        values,
        || vec![0.0; width],
        |sums, chunk| sums.iter_mut().enumerate().for_each(|(place, total)| *total += sum(chunk.inner(0, place))),
        |sums, more| axpy(1.0, &more, sums),
    )
}
