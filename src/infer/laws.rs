//! A factor's distribution on each row of a domain, with every argument checked.

use std::ops::Range;

use super::bind::{censored, row_name};
use crate::distribution::{Family, Marginal, Multivariate, Univariate, quote};
use crate::eval::{Context, Domain, Evaluator, Values};
use crate::fault::{Fault, Result};
use crate::model::{FactorId, Index, Model, NodeId, Term, ValueType};
use crate::numeric::random::Rng;
use crate::numeric::simd::vectorize;

/// The most values of one argument that are held at a time.
const BATCH: usize = 1 << 14;

#[derive(Clone)]
pub struct Laws {
    pub factor: FactorId,
    pub domain: Domain,
    /// The arguments, and then any bounds.
    inputs: Vec<Input>,
    first_loaded: usize,
    joint: Option<Multivariate>,
}

#[derive(Clone)]
struct Input {
    evaluator: Evaluator,
    width: usize,
    /// It is the same on every row.
    shared: bool,
    /// `joint` already holds it.
    is_set: bool,
    loaded: Vec<f64>,
}

pub enum Law<'a> {
    One(Univariate),
    Joint(&'a mut Multivariate),
}

impl Laws {
    pub fn new(context: Context, id: FactorId, domain: &Domain) -> Self {
        let factor = &context.model[id];
        let arguments =
            factor.arguments.iter().map(|argument| Input::new(context, domain, &argument.term, &argument.inner));
        let bounds = factor.bounds.iter().flatten().map(|bound| Input::new(context, domain, bound, &[]));
        let dim = dim(context.model, context.values, id);
        let joint = (!factor.family.is_univariate()).then(|| Multivariate::new(factor.family, dim));
        Self { factor: id, domain: domain.clone(), inputs: arguments.chain(bounds).collect(), first_loaded: 0, joint }
    }

    /// Cuts rows into ranges that `load` can hold.
    pub fn batches(&self, rows: Range<usize>) -> impl Iterator<Item = Range<usize>> + use<> {
        let widest = self.inputs.iter().filter(|input| !input.shared).map(|input| input.width).fold(1, usize::max);
        let (step, end) = (BATCH.div_ceil(widest), rows.end);
        rows.step_by(step).map(move |first| first..end.min(first + step))
    }

    pub fn load(&mut self, values: &Values, rows: Range<usize>) {
        self.first_loaded = rows.start;
        for input in &mut self.inputs {
            if input.shared {
                input.is_set &= !input.evaluator.update(values);
            } else {
                let (cells, loaded) = (rows.start * input.width..rows.end * input.width, &mut input.loaded);
                loaded.clear();
                input.evaluator.each_in(values, cells, |chunk| loaded.extend_from_slice(chunk.column(0)));
            }
        }
    }

    /// An argument on a loaded row, unchecked.
    pub fn argument(&self, place: usize, row: usize) -> &[f64] {
        self.inputs[place].on(row - self.first_loaded)
    }

    /// The distribution on a loaded row.
    pub fn law(&mut self, model: &Model, values: &Values, row: usize) -> Result<Law<'_>> {
        let (factor, offset) = (&model[self.factor], row - self.first_loaded);
        let complain =
            |place, complaint: String| bad_argument(model, values, self.factor, place, &self.domain, row, &complaint);
        let parameters = factor.family.parameters();
        if let Some(joint) = &mut self.joint {
            for (place, input) in
                self.inputs.iter_mut().enumerate().take(parameters.len()).filter(|(_, input)| !input.is_set)
            {
                joint.set(place, input.on(offset)).map_err(|complaint| complain(place, complaint))?;
                input.is_set = input.shared;
            }
            return Ok(Law::Joint(joint));
        }
        let mut arguments = [0.0; 3];
        for (place, parameter) in parameters.iter().enumerate() {
            let value = self.inputs[place].on(offset);
            parameter.range.check(value).map_err(|complaint| complain(place, complaint))?;
            arguments[place] = value[0];
        }
        let mut law = Univariate::new(factor.family, &arguments[..parameters.len()]);
        if let [lo, hi] = &self.inputs[parameters.len()..] {
            law = law.within(lo.on(offset)[0], hi.on(offset)[0]);
        }
        law.check().map_err(|complaint| {
            let name = row_name(model, values, factor.node, &self.domain, row);
            Fault::new(format!("the distribution of `{name}` {complaint}")).at(factor.span, "declared here")
        })?;
        Ok(Law::One(law))
    }

    /// Visits the distribution on every row.
    pub fn each(
        &mut self,
        model: &Model,
        values: &Values,
        mut visit: impl FnMut(usize, Law) -> Result<()>,
    ) -> Result<()> {
        for rows in self.batches(0..self.domain.len()) {
            self.load(values, rows.clone());
            for row in rows {
                visit(row, self.law(model, values, row)?)?;
            }
        }
        Ok(())
    }
}

impl Input {
    fn new(context: Context, domain: &Domain, term: &Term, inner: &[Index]) -> Self {
        let (values, shared) = (context.values, !term.has_any(domain.indices()));
        let evaluator = match shared {
            true => context.array(&Domain::grid(inner, values), term.clone()),
            false => context.compile(&domain.across(inner, values), [term.clone()]),
        };
        Self { evaluator, width: values.count(inner), shared, is_set: false, loaded: Vec::new() }
    }

    fn on(&self, row: usize) -> &[f64] {
        if self.shared { self.evaluator.cached() } else { &self.loaded[row * self.width..][..self.width] }
    }
}

impl Law<'_> {
    pub fn log_density(&mut self, x: &[f64]) -> f64 {
        match self {
            Self::One(law) => law.log_density(x[0]),
            Self::Joint(law) => law.log_density(x),
        }
    }

    /// Of a value, or of the interval that it is censored to.
    pub fn log_likelihood(&mut self, x: &[f64], interval: Option<[f64; 2]>) -> f64 {
        match (&*self, interval) {
            (Self::One(law), Some([lo, hi])) => law.log_mass(lo, hi),
            _ => self.log_density(x),
        }
    }

    pub fn draw(&mut self, rng: &mut Rng, out: &mut [f64]) {
        match self {
            Self::One(law) => out[0] = law.draw(rng),
            Self::Joint(law) => law.draw(rng, out),
        }
    }

    /// False if there is none.
    pub fn mode(&mut self, out: &mut [f64]) -> bool {
        match self {
            Self::One(law) => law.mode().map(|mode| out[0] = mode).is_some(),
            Self::Joint(law) => law.mode(out),
        }
    }

    /// Of one element of a draw.
    pub fn marginal(&mut self, element: usize) -> Marginal {
        match self {
            Self::One(law) => Marginal::of(*law),
            Self::Joint(law) => law.marginal(element),
        }
    }
}

/// The length of a factor's vector, the side of its matrix or the number of its labels. It is 1 for a number.
pub fn dim(model: &Model, values: &Values, id: FactorId) -> usize {
    match (model[id].own.first(), model[model[id].node].values) {
        (Some(&index), _) => values.size(index),
        (None, ValueType::Label(plate)) => values.size(Index::new(plate)),
        (None, _) => 1,
    }
}

/// The draws of a factor's node on these rows, one after another.
pub fn draws_on(model: &Model, values: &Values, id: FactorId, domain: &Domain) -> Vec<f64> {
    Context::once(model, values).evaluate(&domain.across(&model[id].own, values), &model.element(model[id].node))
}

/// The sum over the rows. A row that has no density is a fault.
pub fn log_density(model: &Model, values: &Values, id: FactorId, domain: &Domain) -> Result<f64> {
    let (draws, width, mut total) = (draws_on(model, values, id, domain), values.count(&model[id].own), 0.0);
    let intervals = censored::intervals(model, values, id, domain);
    Laws::new(Context::once(model, values), id, domain).each(model, values, |row, mut law| {
        let (draw, interval) = (&draws[row * width..][..width], intervals.get(row).copied().flatten());
        let density = law.log_likelihood(draw, interval);
        let draw = interval.as_ref().map_or(draw, |interval| interval);
        total += density;
        if density.is_finite() { Ok(()) } else { Err(impossible(model, values, id, domain, row, draw, density)) }
    })?;
    Ok(total)
}

/// Checks one argument on every row.
pub fn check_argument(context: Context, id: FactorId, place: usize, domain: &Domain) -> Result<()> {
    let Context { model, values, .. } = context;
    let (argument, range) = (&model[id].arguments[place], model[id].family.parameters()[place].range);
    let rows = domain.project(argument.term.free());
    let found = context.evaluate(&rows.across(&argument.inner, values), &argument.term);
    for (row, value) in found.chunks_exact(values.count(&argument.inner).max(1)).enumerate() {
        range.check(value).map_err(|complaint| bad_argument(model, values, id, place, &rows, row, &complaint))?;
    }
    Ok(())
}

/// Checks the observations that no arguments could make possible.
pub fn check_support(context: Context, id: FactorId, domain: &Domain) -> Result<()> {
    let Context { model, values, .. } = context;
    let family = model[id].family;
    if family == Family::OrderedLogistic {
        let (labels, cutpoints) = (dim(model, values, id), &model[id].arguments[1]);
        let (name, count) = (&model[model[id].node].name, values.count(&cutpoints.inner));
        if count + 1 != labels {
            let message = format!("`{name}` needs one cutpoint fewer than its {labels} labels, but has {count}");
            return Err(Fault::new(message).at(cutpoints.span, "these cutpoints"));
        }
    }
    let (lo, hi) = family.support();
    if !lo.is_finite() {
        return Ok(());
    }
    let (is_open, is_count) = (matches!(family, Family::LogNormal(_) | Family::InvGamma), family.is_count());
    let is_outside = |x: f64| (x < lo) | (x > hi) | is_open & (x == lo) | is_count & (x.trunc() < x);
    let draws = draws_on(model, values, id, domain);
    let has_any = vectorize(
        #[inline(always)]
        || draws.iter().fold(false, |any, &x| any | is_outside(x)),
    );
    match has_any.then(|| draws.iter().position(|&x| is_outside(x))).flatten() {
        Some(row) => Err(impossible(model, values, id, domain, row, &draws[row..=row], f64::NEG_INFINITY)),
        None => Ok(()),
    }
}

pub fn bad_argument(
    model: &Model,
    values: &Values,
    id: FactorId,
    place: usize,
    domain: &Domain,
    row: usize,
    complaint: &str,
) -> Fault {
    let (factor, keyword) = (&model[id], model[id].family.parameters()[place].name);
    let name = row_name(model, values, factor.node, domain, row);
    Fault::new(format!("the {keyword} of `{name}` {complaint}"))
        .at(factor.arguments[place].span, format!("this {keyword}"))
}

fn impossible(
    model: &Model,
    values: &Values,
    id: FactorId,
    domain: &Domain,
    row: usize,
    draw: &[f64],
    density: f64,
) -> Fault {
    let (factor, family) = (&model[id], model[id].family.name());
    let name = row_name(model, values, factor.node, domain, row);
    let mut shown: Vec<String> = draw.iter().take(8).map(|&x| shown(model, values, factor.node, x)).collect();
    shown.extend((draw.len() > 8).then(|| "…".to_owned()));
    let shown = if draw.len() == 1 { shown.concat() } else { format!("[{}]", shown.join(", ")) };
    let shown = if draw.len() == 2 && factor.own.is_empty() { format!("censored to {shown}") } else { shown };
    let verdict = if density > 0.0 { "where the density is infinite" } else { "which has probability zero" };
    let fault =
        Fault::new(format!("`{name}` is {shown}, {verdict} under its {family}")).at(factor.span, "declared here");
    if model.givens.len() > 1 { fault.help(format!("the evidence is {}", evidence(model))) } else { fault }
}

/// A value as the user would write it.
pub fn shown(model: &Model, values: &Values, node: NodeId, value: f64) -> String {
    match model[node].values {
        ValueType::Label(plate) if (1.0..=values.axis(plate).size() as f64).contains(&value) => {
            values.axis(plate).label(value as usize - 1).into_owned()
        }
        _ => quote(value),
    }
}

pub fn evidence(model: &Model) -> String {
    crate::fault::listed(model.givens.iter().map(|given| format!("`{}`", given.text)))
}
