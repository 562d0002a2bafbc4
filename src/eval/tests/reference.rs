//! What a term means: one element at a time, by recursion, with nothing shared or stored.

use std::cell::Cell;

use nalgebra::DMatrix;

use crate::eval::{Domain, Output, Values};
use crate::model::{Array, Index, Kind, MatrixOp, Model, NodeId, PlateFn, Term};
use crate::numeric::spline::bspline;

/// The position, from 1, of each bound index. A later entry hides an earlier one.
type Scope = [(Index, f64)];

/// An output row by row, inner indices fastest. `None` is an element that reads a `let`, or a fact of a plate, outside
/// its plate: binding refuses such a model, so the evaluator may give anything.
pub fn expected(model: &Model, values: &Values, domain: &Domain, output: &Output) -> Vec<Option<f64>> {
    let mut found = Vec::new();
    for row in 0..domain.len() {
        let bind = |(axis, &index)| (index, domain.position(row, axis) as f64 + 1.0);
        let mut scopes: Vec<Vec<_>> = vec![domain.indices().iter().enumerate().map(bind).collect()];
        for &index in &output.inner {
            scopes = scopes.iter().flat_map(|scope| along(scope, index, values.axis(index.plate).fitted)).collect();
        }
        found.extend(scopes.iter().map(|scope| {
            let reference = Reference { model, values, unspecified: Cell::new(false) };
            Some(reference.value(&output.term, scope)).filter(|_| !reference.unspecified.get())
        }));
    }
    found
}

fn along(scope: &Scope, index: Index, count: usize) -> impl Iterator<Item = Vec<(Index, f64)>> {
    (1..=count).map(move |position| [scope, &[(index, position as f64)]].concat())
}

fn place(position: f64, size: usize) -> Option<usize> {
    (position.fract() == 0.0 && (1.0..=size as f64).contains(&position)).then(|| position as usize - 1)
}

struct Reference<'a> {
    model: &'a Model,
    values: &'a Values,
    unspecified: Cell<bool>,
}

impl Reference<'_> {
    fn value(&self, term: &Term, scope: &Scope) -> f64 {
        self.partial(term, scope).unwrap_or(f64::NAN)
    }

    fn partial(&self, term: &Term, scope: &Scope) -> Option<f64> {
        let (value, axis) = (|term| self.value(term, scope), |plate| self.values.axis(plate));
        Some(match term.kind() {
            Kind::Number(number) => *number,
            Kind::Index(index) => scope.iter().rfind(|(bound, _)| bound == index).unwrap().1,
            Kind::Label(plate, label) => axis(*plate).position(label)? as f64 + 1.0,
            Kind::Size(plate) => axis(*plate).fitted as f64,
            Kind::Plate(function, plate, position) => {
                let axis = axis(*plate);
                let at = self.required(place(value(position), axis.size()))?;
                let starts = |at: usize| axis.starts.iter().any(|starts| starts.contains(&(at as u32)));
                match function {
                    PlateFn::Value => axis.label(at).parse().ok()?,
                    PlateFn::First => f64::from(at == 0 || starts(at)),
                    PlateFn::Last => f64::from(at + 1 == axis.size() || at + 1 == axis.fitted || starts(at + 1)),
                }
            }
            Kind::Ref(node, at) => self.element(*node, &at.iter().map(value).collect::<Vec<_>>())?,
            Kind::Unary(op, a) => op.apply(value(a)),
            Kind::Binary(op, a, b) => op.apply(value(a), value(b)),
            Kind::If(condition, a, b) => match value(condition) {
                0.0 => value(b),
                condition if condition.is_nan() => return None,
                _ => value(a),
            },
            Kind::Pick(position, items, _) => value(&items[place(value(position), items.len())?]),
            Kind::Entry(entry) => self.value(&entry.spelt_out(self.model, None), scope),
            Kind::Reduce(reduction, index, body) => along(scope, *index, axis(index.plate).fitted)
                .fold(reduction.identity(), |total, scope| reduction.operator().apply(total, self.value(body, &scope))),
            Kind::Matrix { op, over, body, at } => {
                let side = self.values.size(over[0]);
                let entry = |row: usize, column: usize| {
                    self.value(body, &[scope, &[(over[0], row as f64 + 1.0), (over[1], column as f64 + 1.0)]].concat())
                };
                let at = (place(value(&at[0]), side)?, place(value(&at[1]), side)?);
                let matrix = Some(DMatrix::from_fn(side, side, entry)).filter(|matrix| !matrix.sum().is_nan())?;
                match op {
                    MatrixOp::Inverse => matrix.try_inverse()?[at],
                    MatrixOp::Cholesky if matrix != matrix.transpose() => return None,
                    MatrixOp::Cholesky => matrix.cholesky()?.l()[at],
                }
            }
            Kind::BSpline(plate, arguments) => {
                let (count, [index, x, lo, hi, degree]) = (axis(*plate).fitted, arguments.each_ref().map(value));
                bspline(place(index, count)?, count, x, lo, hi, place(degree + 1.0, count)?)
            }
            Kind::Unmatched(..) => return None,
        })
    }

    fn element(&self, node: NodeId, at: &[f64]) -> Option<f64> {
        let axes = &self.model[node].axes;
        let places: Option<Vec<usize>> =
            axes.iter().zip(at).map(|(&axis, &at)| place(at, self.values.size(axis))).collect();
        match (self.values.array(node), self.model[node].body()) {
            (Some(Array::Dense(values)), _) => Some(
                values[axes.iter().zip(places?).fold(0, |element, (&axis, at)| element * self.values.size(axis) + at)],
            ),
            (Some(Array::Sparse { positions, values }), _) => {
                let places = places?;
                let is_it =
                    |&cell: &usize| positions.iter().zip(&places).all(|(column, &at)| column[cell] as usize == at);
                (0..values.len()).find(is_it).map(|cell| values[cell])
            }
            (None, Some(body)) => {
                self.required(places)?;
                Some(self.value(body, &axes.iter().copied().zip(at.iter().copied()).collect::<Vec<_>>()))
            }
            (None, None) => None,
        }
    }

    fn required<T>(&self, found: Option<T>) -> Option<T> {
        self.unspecified.set(self.unspecified.get() || found.is_none());
        found
    }
}
