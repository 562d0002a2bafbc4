//! Nested vectors of numbers, and a `match` with numbers for every combination, as one table instead of a term each.
//!
//! Nothing here reports a fault. Whatever is not such a table is lowered in the usual way, which does.

use std::sync::Arc;

use super::Checker;
use super::label::binary_value;
use super::value::{Dim, Place, Value};
use crate::fault::Span;
use crate::model::{Entry, Kind, Table, Term, ValueType};
use crate::syntax::ast::{Arm, Expr, ExprKind, Label};

impl Checker<'_> {
    pub(super) fn nested_numbers(&self, expr: &Expr) -> Option<Value> {
        let (lengths, mut numbers) = (lengths_of(expr), Vec::new());
        (lengths.len() > 1 && gather(expr, &lengths, &mut numbers))
            .then(|| self.entries(Table::new(numbers, lengths, Vec::new()), Vec::new(), expr.span))
    }

    pub(super) fn matched_numbers(&self, subjects: &[Value], arms: &[Arm], span: Span) -> Option<Value> {
        let terms = subjects.iter().map(|subject| subject.as_scalar().cloned()).collect::<Option<Vec<_>>>()?;
        let sizes = self.sizes(subjects)?;
        sizes.iter().try_fold(1, |rows: usize, &size| rows.checked_mul(size)).filter(|&rows| rows == arms.len())?;
        let mut rows = vec![None; arms.len()];
        for arm in arms.iter().filter(|arm| arm.patterns.len() == subjects.len()) {
            let mut axes = arm.patterns.iter().zip(subjects).zip(&sizes);
            let row = axes.try_fold(0, |row, ((pattern, subject), size)| {
                Some(row * size + self.asked_position(pattern, subject.values)?)
            })?;
            rows[row] = Some(&arm.value);
        }
        let (lengths, mut numbers) = (lengths_of(&arms[0].value), Vec::new());
        rows.into_iter().all(|row| row.is_some_and(|row| gather(row, &lengths, &mut numbers))).then_some(())?;
        let types = subjects.iter().map(|subject| subject.values).collect();
        Some(self.entries(Table::new(numbers, [sizes, lengths].concat(), types), terms, span))
    }

    /// The position, from 0, of the one value that a pattern fits.
    fn asked_position(&self, pattern: &Label, values: ValueType) -> Option<usize> {
        match values {
            _ if pattern.is_wildcard() => None,
            ValueType::Label(plate) => self.label_position(plate, &pattern.word.text),
            _ => binary_value(&pattern.word.text).map(usize::from),
        }
    }

    /// The array that is left when `subjects` have chosen along the first axes.
    fn entries(&self, table: Table, subjects: Vec<Term>, span: Span) -> Value {
        let shape = table.lengths[subjects.len()..].iter().map(|&length| Dim { plate: None, length: Some(length) });
        let (shape, table, pen) = (shape.collect(), Arc::new(table), self.pen(span));
        Value::new(shape, span, move |places: &[Place]| {
            let at: Vec<Term> = subjects.iter().chain(places.iter().map(|place| &place.position)).cloned().collect();
            let plates: Vec<_> = subjects.iter().map(|_| None).chain(places.iter().map(|place| place.plate)).collect();
            let written = at.iter().zip(&plates).map(|(at, plate)| at.as_number().filter(|_| plate.is_none()));
            match written.collect::<Option<Vec<f64>>>().and_then(|at| table.get(&at)) {
                Some(number) => pen.number(number),
                None => pen.term(Kind::Entry(Entry { table: table.clone(), at, plates })),
            }
        })
    }
}

/// The length of a vector, of its first item, and so on.
fn lengths_of(mut expr: &Expr) -> Vec<usize> {
    let mut lengths = Vec::new();
    while let ExprKind::Vector(items) = &expr.kind {
        lengths.push(items.len());
        expr = &items[0];
    }
    lengths
}

/// Whether the expression is numbers alone, in this shape.
fn gather(expr: &Expr, lengths: &[usize], numbers: &mut Vec<f64>) -> bool {
    match (&expr.kind, lengths) {
        (ExprKind::Number(number, _), []) => {
            numbers.push(*number);
            true
        }
        (ExprKind::Vector(items), [length, inner @ ..]) => {
            items.len() == *length && items.iter().all(|item| gather(item, inner, numbers))
        }
        _ => false,
    }
}
