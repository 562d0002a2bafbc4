//! One table of log values, filled from the other nodes, and the way back from its expected counts to their slopes.

use super::layout::{Sheet, Source};
use super::stream::Stream;
use crate::distribution::{Density, Family, Link, Operand, Univariate, is_whole};
use crate::eval::{Evaluator, Values};
use crate::fault::Result;
use crate::infer::site::Site;
use crate::infer::tape::{Draft, Input, Workshop};
use crate::model::{Factor, Index, Term};
use crate::numeric::simd::vectorize;
use crate::numeric::vector;

#[derive(Clone)]
pub struct Table {
    kind: Kind,
    inputs: Vec<Input>,
    operands: Vec<Operand>,
}

#[derive(Clone)]
enum Kind {
    Score,
    /// A score that has no slopes, and so needs no operand.
    ConstantScore(Evaluator),
    /// The one operand holds vectors of this length.
    Labels(Link, usize),
    Density(Weigher),
    Streamed(Box<Stream>),
    Probe(Family),
}

#[derive(Clone)]
pub struct Weigher {
    pub family: Family,
    density: Density,
    /// The node is unknown and truncated. Bounds that leave it no value would rule out a state of its parents.
    needs_mass: bool,
}

impl Table {
    /// `draft` is the sheet's, with any shared parts cut out.
    pub fn new(site: &Site, workshop: &Workshop, sheet: &Sheet, draft: &Draft) -> Result<Self> {
        let (model, values) = (workshop.forms.model, workshop.values);
        let kind = match (sheet.source, draft.density.clone()) {
            (Source::Factor(id), _) if let Family::Categorical(link) = model[id].family => {
                Kind::Labels(link, values.count(&draft.operands[0].1))
            }
            (Source::Factor(id), Some(density)) => {
                let Factor { node, family, bounds, .. } = &model[id];
                let needs_mass = bounds.is_some() && model.is_finite(*node) && site.scope.unknown.any(*node);
                Kind::Density(Weigher { family: *family, density, needs_mass })
            }
            (Source::Probe(id), _) => Kind::Probe(model[id].family),
            _ => Kind::Score,
        };
        let has_slopes = || draft.operands.iter().any(|(term, _)| workshop.depends(term));
        let bare = |kind: Kind| Ok(Self { kind, inputs: Vec::new(), operands: Vec::new() });
        match &kind {
            Kind::Density(weigher) if weigher.family.is_univariate() && !has_slopes() => {
                return bare(Kind::Streamed(Stream::of_density(workshop, &sheet.rows, draft, weigher.clone()).into()));
            }
            Kind::Score if !has_slopes() => {
                return bare(Kind::ConstantScore(workshop.constant(&draft.domain, &draft.operands[0].0)));
            }
            _ => {}
        }
        // Each row's slope takes a weight of its own, so an operand with slopes cannot be shared.
        let compile = |(place, (term, inner)): (usize, &(Term, Vec<Index>))| match place == 0 || workshop.depends(term)
        {
            true => workshop.input(&draft.domain.across(inner, values), term),
            false => workshop.argument(&draft.domain, term, inner),
        };
        let (inputs, mut operands): (Vec<Input>, Vec<Operand>) =
            draft.operands.iter().enumerate().map(compile).collect::<Result<_>>()?;
        // A density leaves out the terms in which nothing varies.
        operands.iter_mut().for_each(|operand| operand.varies = true);
        Ok(Self { kind, inputs, operands })
    }

    /// Takes in whatever other steps have changed.
    pub fn enter(&mut self, values: &Values) {
        self.inputs.iter_mut().zip(&mut self.operands).for_each(|(input, operand)| input.enter(values, operand));
    }

    /// A cell whose arguments are out of range is NaN. Tells whether there may be one.
    pub fn fill(&mut self, values: &Values, x: &[f64], logs: &mut [f64]) -> bool {
        self.inputs.iter_mut().zip(&mut self.operands).for_each(|(input, operand)| input.forward(values, x, operand));
        let first = self.operands.first().map_or(&[][..], |first| &first.values);
        match &mut self.kind {
            Kind::Probe(_) => logs.fill(0.0),
            Kind::Score => return take_scores(first, logs),
            Kind::ConstantScore(term) => return take_scores(term.array(values), logs),
            Kind::Labels(Link::Identity, width) => {
                vector::ln(first, logs);
                for (logs, probs) in logs.chunks_exact_mut(*width).zip(first.chunks_exact(*width)) {
                    let total: f64 = probs.iter().sum();
                    let log_total =
                        if is_whole(total) && probs.iter().all(|&p| p >= 0.0) { total.ln() } else { f64::NAN };
                    logs.iter_mut().for_each(|log| *log -= log_total);
                }
            }
            Kind::Labels(Link::Canonical, width) => {
                for (logs, logits) in logs.chunks_exact_mut(*width).zip(first.chunks_exact(*width)) {
                    logs.copy_from_slice(logits);
                    let log_total =
                        if logits.iter().all(|logit| logit.is_finite()) { super::normalise(logs) } else { f64::NAN };
                    logs.iter_mut().zip(logits).for_each(|(log, logit)| *log = logit - log_total);
                }
            }
            Kind::Density(weigher) => return weigher.weigh(&self.operands, logs),
            Kind::Streamed(stream) => return stream.write_all(values, logs),
        }
        vector::sum(logs).is_nan()
    }

    /// What fills any cells of the table, if they can be had apart from the others.
    pub fn stream(&self, values: &Values) -> Option<Stream> {
        let mut stream = match &self.kind {
            Kind::Streamed(stream) => Stream::clone(stream),
            Kind::ConstantScore(term) => Stream::of_score(term.clone()),
            _ => return None,
        };
        stream.refresh(values);
        Some(stream)
    }

    /// Adds to the adjoint the slopes of the sum of the cells, each times its count.
    pub fn backward(&mut self, values: &Values, logs: &[f64], counts: &[f64], adjoint: &mut [f64]) {
        let is_constant = |input: &Input| matches!(input, Input::Constant(_));
        if self.inputs.iter().all(is_constant) {
            return;
        }
        let (Operand { values: first, slopes, .. }, rows) = (&mut self.operands[0], logs.len());
        match &mut self.kind {
            Kind::Probe(_) | Kind::ConstantScore(_) | Kind::Streamed(..) => return,
            Kind::Score => slopes.copy_from_slice(counts),
            Kind::Labels(link, width) => {
                for cells in (0..rows).step_by(*width).map(|first| first..first + *width) {
                    let (count, total): (f64, f64) =
                        (counts[cells.clone()].iter().sum(), first[cells.clone()].iter().sum());
                    for cell in cells {
                        slopes[cell] = match link {
                            _ if count == 0.0 => 0.0,
                            Link::Identity if counts[cell] == 0.0 => -count / total,
                            Link::Identity => counts[cell] / first[cell] - count / total,
                            Link::Canonical => counts[cell] - count * logs[cell].exp(),
                        };
                    }
                }
            }
            Kind::Density(Weigher { density, .. }) => {
                // One impossible row would void the slopes of all, so a possible one stands in for it.
                let Some(possible) = logs.iter().position(|log| log.is_finite()) else { return };
                let mut mended = logs.iter().any(|log| !log.is_finite()).then(|| self.operands.clone());
                for operand in mended.iter_mut().flatten().filter(|operand| !operand.is_shared) {
                    for row in (0..rows).filter(|&row| !logs[row].is_finite()) {
                        let (from, to) = (on(operand, possible, rows), on(operand, row, rows).start);
                        operand.values.copy_within(from, to);
                    }
                }
                density.total(rows, mended.as_mut().unwrap_or(&mut self.operands));
                self.operands
                    .iter_mut()
                    .zip(mended.into_iter().flatten())
                    .for_each(|(operand, mended)| operand.slopes = mended.slopes);
                for (operand, _) in self.operands.iter_mut().zip(&self.inputs).filter(|(_, input)| !is_constant(input))
                {
                    let width = operand.slopes.len() / rows;
                    for (slopes, &count) in operand.slopes.chunks_exact_mut(width).zip(counts) {
                        slopes.iter_mut().for_each(|slope| *slope = if count == 0.0 { 0.0 } else { *slope * count });
                    }
                }
            }
        }
        self.inputs
            .iter_mut()
            .zip(&self.operands)
            .for_each(|(input, operand)| input.backward_where_used(values, &operand.slopes, adjoint));
    }

    /// The distribution that a probe has in one cell, unless an argument is out of range.
    pub fn law(&self, cell: usize) -> Option<Univariate> {
        let Kind::Probe(family) = self.kind else { return None };
        let found: Vec<f64> =
            self.operands.iter().map(|operand| operand.values[if operand.is_shared { 0 } else { cell }]).collect();
        law(family, &found)
    }
}

/// Tells whether any cell is NaN.
pub fn take_scores(terms: &[f64], logs: &mut [f64]) -> bool {
    let take = |is_spoilt: bool, (log, &term): (&mut f64, &f64)| {
        let is_sound = term < f64::INFINITY;
        *log = if is_sound { term } else { f64::NAN };
        is_spoilt | !is_sound
    };
    vectorize(
        #[inline(always)]
        || logs.iter_mut().zip(terms).fold(false, take),
    )
}

impl Weigher {
    /// Tells whether any cell is NaN.
    pub fn weigh(&mut self, operands: &[Operand], logs: &mut [f64]) -> bool {
        self.density.each(operands, logs);
        if vector::sum(logs).is_finite() {
            return false;
        }
        // A censored value takes two operands, and so do any bounds.
        let parameters = self.family.parameters();
        let (arguments, rows) = (&operands[2 - (operands.len() - parameters.len()) % 2..], logs.len());
        for (row, log) in logs.iter_mut().enumerate().filter(|(_, log)| **log == f64::NEG_INFINITY) {
            let given = || arguments.iter().map(|operand| &operand.values[on(operand, row, rows)]);
            if parameters.iter().zip(given()).any(|(parameter, values)| parameter.range.check(values).is_err())
                || self.needs_mass && law(self.family, &Vec::from_iter(given().map(|values| values[0]))).is_none()
            {
                *log = f64::NAN;
            }
        }
        vector::sum(logs).is_nan()
    }
}

/// From the arguments and then any bounds, unless they are out of range.
fn law(family: Family, given: &[f64]) -> Option<Univariate> {
    let (arguments, bounds) = given.split_at(family.parameters().len());
    family.parameters().iter().zip(arguments).try_for_each(|(parameter, &x)| parameter.range.check(&[x])).ok()?;
    let law = Univariate::new(family, arguments);
    Some(if let [lo, hi] = *bounds { law.within(lo, hi) } else { law }).filter(|law| law.check().is_ok())
}

/// The values of an operand on one of so many rows.
fn on(operand: &Operand, row: usize, rows: usize) -> std::ops::Range<usize> {
    let width = operand.values.len() / rows;
    if operand.is_shared { 0..operand.values.len() } else { row * width..(row + 1) * width }
}
