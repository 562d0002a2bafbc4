//! Basis features, written out as arithmetic.

use std::f64::consts::TAU;

use super::value::Value;
use super::{Checker, all};
use crate::fault::{Fault, Span};
use crate::model::Binary::{Add, Div, Eq, Max, Mul, Pow, Sub};
use crate::model::{Kind, Reduction, Term, Unary};
use crate::syntax::ast::Expr;

const DEFAULT_DEGREE: f64 = 3.0;

impl Checker<'_> {
    /// `linspace`, `poly`, `fourier` or `bspline`: the function whose number is the index that comes first.
    pub(super) fn basis(&mut self, name: &str, arguments: &[&Expr], span: Span) -> Option<Value> {
        let operands = all(arguments.iter().map(|argument| self.lower(argument)))?;
        let Some(plate) = operands[0].plate() else {
            let fault = Fault::new(format!("the first argument of `{name}` is the index that numbers its values"));
            return self.fail(
                fault
                    .at(operands[0].span, "expected a plate")
                    .help(format!("declare `plate k = 10`, and write `{name}(k, …)`")),
            );
        };
        let pen = self.pen(span);
        let one_less = move |term: Term| pen.binary(term, Sub, pen.number(1.0));
        match name {
            "linspace" => self.zip(operands, span, move |terms| {
                let [k, lo, hi] = first(&terms);
                let gaps = pen.binary(one_less(pen.term(Kind::Size(plate))), Max, pen.number(1.0));
                pen.binary(
                    lo.clone(),
                    Add,
                    pen.binary(pen.binary(pen.binary(hi, Sub, lo), Mul, one_less(k)), Div, gaps),
                )
            }),
            "poly" => self.zip(operands, span, move |terms| {
                let [k, x] = first(&terms);
                pen.binary(x, Pow, one_less(k))
            }),
            // The first function is the cosine of harmonic 0.
            "fourier" => self.zip(operands, span, move |terms| {
                let [k, x, period] = first(&terms);
                let harmonic = pen.unary(Unary::Floor, pen.binary(k.clone(), Div, pen.number(2.0)));
                let is_even = pen.binary(k, Eq, pen.binary(pen.number(2.0), Mul, harmonic.clone()));
                let angle = pen.binary(harmonic, Mul, pen.binary(pen.binary(pen.number(TAU), Mul, x), Div, period));
                pen.term(Kind::If(is_even, pen.unary(Unary::Sin, angle.clone()), pen.unary(Unary::Cos, angle)))
            }),
            _ => self.zip(operands, span, move |mut terms| {
                terms.push(pen.number(DEFAULT_DEGREE));
                pen.term(Kind::BSpline(plate, first(&terms)))
            }),
        }
    }

    /// Between two vectors the distance is Euclidean. A vector beside a scalar gives a feature for each element.
    pub(super) fn rbf(&mut self, arguments: &[&Expr], span: Span) -> Option<Value> {
        let mut operands = all(arguments.iter().map(|argument| self.lower(argument)))?;
        let (gamma, pen) = (operands.pop()?, self.pen(span));
        let between_vectors = operands.iter().all(|operand| operand.rank() == 1);
        let mut squares = self.zip(operands, span, move |terms| {
            let [x, centre] = first(&terms);
            pen.binary(pen.binary(x, Sub, centre), Pow, pen.number(2.0))
        })?;
        if between_vectors {
            let total = pen.along(Reduction::Sum, squares.shape[0], &self.scope.taken(), |place| squares.at(&[place]));
            squares = Value::scalar(total, span);
        }
        self.zip(vec![gamma, squares], span, move |terms| {
            let [gamma, square] = first(&terms);
            pen.unary(Unary::Exp, pen.binary(pen.unary(Unary::Neg, gamma), Mul, square))
        })
    }
}

fn first<const N: usize>(terms: &[Term]) -> [Term; N] {
    std::array::from_fn(|place| terms[place].clone())
}
