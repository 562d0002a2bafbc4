//! One factor or score on the tape.

use super::cut::Cutter;
use super::input::{Input, Workshop};
use super::{link, logistic};
use crate::distribution::{Density, Family, Link, Operand};
use crate::eval::{Domain, Values};
use crate::fault::Result;
use crate::infer::bind::censored;
use crate::infer::laws;
use crate::infer::site::Site;
use crate::model::{FactorId, Index, Term};
use crate::numeric::vector::sum;

/// A summand before it is compiled.
#[derive(Clone)]
pub struct Draft {
    pub domain: Domain,
    /// Absent for a score, whose one operand is its log density.
    pub density: Option<Density>,
    /// Each with the indices over its elements. The first is never shared among the rows.
    pub operands: Vec<(Term, Vec<Index>)>,
}

#[derive(Clone)]
pub struct Summand {
    density: Option<Density>,
    inputs: Vec<Input>,
    operands: Vec<Operand>,
    by_row: Vec<f64>,
}

impl Draft {
    pub fn of_factor(site: &Site, id: FactorId) -> Vec<Self> {
        let (factor, values) = (&site.model[id], &site.instance.values);
        let arguments = factor.arguments.iter().map(|argument| (argument.term.clone(), argument.inner.clone()));
        let bounds = factor.bounds.iter().flatten().map(|bound| (bound.clone(), Vec::new()));
        let rest: Vec<(Term, Vec<Index>)> = arguments.chain(bounds).collect();
        let [seen, hidden] = censored::split(site.model, values, id, site.domain(id));
        let density = Density::new(factor.family, laws::dim(site.model, values, id));
        let value = (site.model.element(factor.node), factor.own.clone());
        let mut drafts = vec![Self { domain: seen, density: Some(density), operands: [&[value], &rest[..]].concat() }];
        drafts.extend(factor.censoring.as_ref().map(|censoring| {
            let interval = censoring.bounds.clone().map(|bound| (bound, Vec::new()));
            Self {
                domain: hidden,
                density: Some(Density::censored(factor.family)),
                operands: [&interval[..], &rest].concat(),
            }
        }));
        drafts.retain(|draft| !draft.domain.is_empty());
        drafts
    }

    /// The same, with a plainer density if one comes to the same.
    pub fn linked(site: &Site, id: FactorId) -> Vec<Self> {
        let mut drafts = Self::of_factor(site, id);
        if let ([draft], Some((family, [value, term]))) = (&mut drafts[..], link::plainer(site, id)) {
            draft.density = Some(Density::new(family, laws::dim(site.model, &site.instance.values, id)));
            draft.operands[0].0 = value;
            draft.operands[family.parameters().len()] = (term, Vec::new());
        }
        drafts
    }

    pub fn of_score(site: &Site, place: usize) -> Self {
        let score = &site.model.scores[place];
        Self {
            domain: site.instance.rows_of_score(score),
            density: None,
            operands: vec![(score.term.clone(), Vec::new())],
        }
    }

    /// For a score: the same as a Bernoulli density, if it is one.
    pub fn or_logistic(self, site: &Site) -> Self {
        let Some(operands) = logistic::as_bernoulli(site, &self.domain, &self.operands[0].0) else { return self };
        let density = Some(Density::new(Family::Bernoulli(Link::Canonical), 1));
        Self { density, operands: operands.map(|term| (term, Vec::new())).into(), ..self }
    }

    pub fn cut(&mut self, cutter: &mut Cutter, values: &Values) {
        for (term, inner) in &mut self.operands {
            let rows = if term.has_any(self.domain.indices()) { self.domain.len() } else { 1 };
            *term = cutter.operand(term, rows.saturating_mul(values.count(inner)));
        }
    }
}

impl Summand {
    pub fn new(workshop: &Workshop, Draft { domain, density, operands }: &Draft) -> Result<Self> {
        let compile = |(place, (term, inner)): (usize, &(Term, Vec<Index>))| match place {
            0 => workshop.input(&domain.across(inner, workshop.values), term),
            _ => workshop.argument(domain, term, inner),
        };
        let (inputs, operands) = operands.iter().enumerate().map(compile).collect::<Result<_>>()?;
        Ok(Self { density: density.clone(), inputs, operands, by_row: vec![0.0; domain.len()] })
    }

    pub fn enter(&mut self, values: &Values) {
        self.inputs.iter_mut().zip(&mut self.operands).for_each(|(input, operand)| input.enter(values, operand));
    }

    pub fn total(&mut self, values: &Values, x: &[f64], with_slopes: bool) -> f64 {
        if !with_slopes {
            return sum(self.each(values, x));
        }
        self.forward(values, x);
        match &mut self.density {
            Some(density) => density.total(self.by_row.len(), &mut self.operands),
            None => {
                self.operands[0].slopes.fill(1.0);
                sum(&self.operands[0].values)
            }
        }
    }

    pub fn each(&mut self, values: &Values, x: &[f64]) -> &[f64] {
        self.forward(values, x);
        let Some(density) = &mut self.density else { return &self.operands[0].values };
        density.each(&self.operands, &mut self.by_row);
        &self.by_row
    }

    pub fn backward(&mut self, values: &Values, adjoint: &mut [f64]) {
        self.inputs
            .iter_mut()
            .zip(&self.operands)
            .for_each(|(input, operand)| input.backward(values, &operand.slopes, adjoint));
    }

    fn forward(&mut self, values: &Values, x: &[f64]) {
        self.inputs.iter_mut().zip(&mut self.operands).for_each(|(input, operand)| input.forward(values, x, operand));
    }
}
