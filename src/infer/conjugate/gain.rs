//! What one child adds to the parameters of a conjugate node.

use std::sync::Arc;

use super::Totals;
use crate::compile::{Conjugate, Contribution, Noise, Prior, Statistic};
use crate::eval::{Chunk, Evaluator, Output, Values};
use crate::fault::Result;
use crate::infer::gaussian::{Reader, Roots, Squares, Store, address};
use crate::infer::site::Site;
use crate::model::{Index, Model, Term, Unary};
use crate::numeric::gram::Gram;
use crate::numeric::vector::{dot, sum};

// The outputs of an evaluator. The address is there only if the node has several draws.
const COUNT: usize = 0;
const STATISTIC: usize = 1;
const ADDRESS: usize = 2;

#[derive(Clone)]
pub enum Gain {
    /// By stratum: a sum of squares that a Gaussian block already holds. The statistic is what multiplies it.
    Squares(Vec<(Reader, Evaluator)>),
    Scalar(Evaluator),
    /// A weight, and the element that it is added to.
    Counts(Evaluator),
    /// The statistic is a vector, whose outer product is added.
    Outer(Evaluator),
    /// The statistic is a vector, of which half the squared length is added once it is whitened.
    Quadratic(Evaluator, Box<Roots>),
}

impl Gain {
    /// `across` are the axes that count the node's draws.
    pub fn new(
        site: &Site,
        conjugate: &Conjugate,
        contribution: &Contribution,
        across: &[Index],
        store: &Store,
    ) -> Self {
        let Contribution { factor, rows, guard, at, count, statistic, .. } = contribution;
        let (context, is_scalar) = (site.context(), matches!(conjugate.prior, Prior::Gamma | Prior::InvGamma));
        let outputs = |count: Term, statistic: Term, guard: Option<&Term>| -> Vec<Output> {
            let address = (!at.is_empty()).then(|| address(context.values, across.iter().zip(at)));
            [count, statistic].into_iter().chain(address).map(|term| term.guarded(guard, 0.0).into()).collect()
        };
        // Rows are divided into strata by all that chooses among the scales, so one row stands for its stratum.
        let is_even = at.iter().chain(guard).all(|term| term.free().is_empty());
        if let Some(strata) = store.get(factor).filter(|strata| is_scalar && (is_even || strata.len() > 1)) {
            let power = if conjugate.prior == Prior::Gamma { -1.0 } else { 1.0 };
            let read = |squares: &Arc<Squares>| {
                let times = squares.scale.clone() * Term::reference(conjugate.node, at.clone()).pow(power);
                let first = squares.cells().select(&[0][..squares.cells().len().min(1)]);
                (
                    squares.reader(site),
                    context.compile(&first, outputs(Term::number(squares.count), times, guard.as_ref())),
                )
            };
            return Self::Squares(strata.iter().map(read).collect());
        }
        let (mut domain, mut guard) = (site.rows(*factor, rows), guard.as_ref());
        if let Some(known) = guard.take_if(|guard| !site.varies(guard)) {
            domain = site.instance.narrowed(&domain, known);
        }
        let compile = |statistic: Term, inner: &[Index]| {
            let mut outputs = outputs(count.clone(), statistic, guard);
            outputs[STATISTIC].inner = inner.to_vec();
            context.compile(&domain, outputs)
        };
        match statistic {
            Statistic::Scalar(term) | Statistic::Quadratic { noise: Noise::Scalar { precision: term }, .. } => {
                Self::Scalar(compile(term.clone(), &[]))
            }
            Statistic::Counts { label, weight } => {
                let axes = site.model[conjugate.node].axes.iter();
                let element = address(context.values, axes.zip(at.iter().chain([label])));
                Self::Counts(context.compile(&domain, [weight.clone(), element].map(|term| term.guarded(guard, 0.0))))
            }
            Statistic::Outer { weight, index, vector } => {
                let root = if weight.is(1.0) { weight.clone() } else { Term::unary(Unary::Sqrt, weight.clone()) };
                Self::Outer(compile(root * vector.clone(), &[*index]))
            }
            Statistic::Quadratic { vector, noise: Noise::Matrix { spread, over, matrix } } => Self::Quadratic(
                compile(vector.clone(), &over[..1]),
                Roots::new(context, *factor, &domain, *spread, *over, matrix).into(),
            ),
        }
    }

    pub fn add(&mut self, model: &Model, values: &Values, totals: &mut Totals) -> Result<()> {
        let Totals { first, second, width } = totals;
        match self {
            Self::Squares(strata) => {
                for (reader, evaluator) in strata {
                    let (mut draw, mut count, mut times) = (0, 0.0, 0.0);
                    evaluator.each(values, |chunk| {
                        draw = if first.len() == 1 { 0 } else { chunk.column(ADDRESS)[0] as usize };
                        (count, times) = (chunk.column(COUNT)[0], chunk.column(STATISTIC)[0]);
                    });
                    if count > 0.0 {
                        first[draw] += 0.5 * count;
                        second[draw] += 0.5 * times * reader.sum(model, values)?;
                    }
                }
            }
            Self::Scalar(evaluator) if first.len() == 1 => {
                let add = |total: &mut [f64; 2], chunk: &Chunk| {
                    *total = [total[0] + sum(chunk.column(COUNT)), total[1] + sum(chunk.column(STATISTIC))]
                };
                let [count, statistic] = evaluator.fold(
                    values,
                    || [0.0; 2],
                    add,
                    |total, more| *total = [total[0] + more[0], total[1] + more[1]],
                );
                first[0] += count;
                second[0] += statistic;
            }
            Self::Scalar(evaluator) => evaluator.each(values, |chunk| {
                for ((&draw, count), statistic) in
                    chunk.column(ADDRESS).iter().zip(chunk.column(COUNT)).zip(chunk.column(STATISTIC))
                {
                    first[draw as usize] += count;
                    second[draw as usize] += statistic;
                }
            }),
            Self::Counts(evaluator) => evaluator.each(values, |chunk| {
                for (weight, &element) in chunk.column(0).iter().zip(chunk.column(1)) {
                    second[element as usize] += weight;
                }
            }),
            Self::Outer(evaluator) if first.len() == 1 => {
                let side = width.isqrt();
                let add = |(count, gram): &mut (f64, Gram), chunk: &Chunk| {
                    let (columns, stride) = chunk.matrix(STATISTIC);
                    *count += sum(chunk.column(COUNT));
                    gram.add(columns, stride, chunk.len());
                };
                let (count, gram) = evaluator.fold(
                    values,
                    || (0.0, Gram::new(side)),
                    add,
                    |total, more| {
                        total.0 += more.0;
                        total.1.merge(&more.1);
                    },
                );
                first[0] += count;
                second.iter_mut().enumerate().for_each(|(cell, total)| *total += gram.get(cell / side, cell % side));
            }
            Self::Outer(evaluator) => each_vector(evaluator, values, first, |_, draw, vector| {
                for (row, a) in second[draw * *width..][..*width].chunks_exact_mut(vector.len()).zip(&*vector) {
                    row.iter_mut().zip(&*vector).for_each(|(total, b)| *total += a * b);
                }
            }),
            Self::Quadratic(evaluator, roots) => {
                roots.update(model, values)?;
                each_vector(evaluator, values, first, |row, draw, vector| {
                    roots.whiten(row, vector);
                    second[draw] += 0.5 * dot(vector, vector);
                });
            }
        }
        Ok(())
    }
}

/// Adds each row's count, and visits the row, its draw and its vector.
fn each_vector(
    evaluator: &mut Evaluator,
    values: &Values,
    counts: &mut [f64],
    mut visit: impl FnMut(usize, usize, &mut [f64]),
) {
    let mut vector = vec![0.0; evaluator.width(STATISTIC)];
    evaluator.each(values, |chunk| {
        for (place, row) in chunk.rows.clone().enumerate() {
            let draw = if counts.len() == 1 { 0 } else { chunk.column(ADDRESS)[place] as usize };
            counts[draw] += chunk.column(COUNT)[place];
            vector.iter_mut().enumerate().for_each(|(inner, value)| *value = chunk.inner(STATISTIC, inner)[place]);
            visit(row, draw, &mut vector);
        }
    });
}
