//! Nested vectors of numbers, and a `match` whose arms are numbers, as one table instead of a term each.
//!
//! Nothing here reports a fault. Whatever is not such a table is lowered in the usual way, which does.

use std::sync::Arc;

use rustc_hash::FxHashSet;

use super::Checker;
use super::label::binary_value;
use super::value::{Dim, Place, Value};
use crate::fault::Span;
use crate::model::{Entry, Kind, Table, Term, table};
use crate::syntax::ast::{Arm, Expr, ExprKind, Label};

impl Checker<'_> {
    pub(super) fn nested_numbers(&self, expr: &Expr) -> Option<Value> {
        let lengths = Some(lengths_of(expr)).filter(|lengths| lengths.len() > 1)?;
        let arm = table::Arm { patterns: Vec::new(), numbers: numbers_of(expr, &lengths)? };
        Some(self.entries(Table::new(vec![arm], lengths, Vec::new())?, Vec::new(), expr.span))
    }

    pub(super) fn matched_numbers(&self, subjects: &[Value], arms: &[Arm], span: Span) -> Option<Value> {
        let terms = subjects.iter().map(|subject| subject.as_scalar().cloned()).collect::<Option<Vec<_>>>()?;
        // A table reads every subject, where `_` may be there to spare an element that is missing or out of range.
        let has_wildcard = arms.iter().flat_map(|arm| &arm.patterns).any(Label::is_wildcard);
        let suits = |term: &Term| {
            self.keeps_its_type(term)
                && !(has_wildcard && term.nodes().iter().any(|&node| !self.model[node].axes.is_empty()))
        };
        let (sizes, lengths) = (self.sizes(subjects).filter(|_| terms.iter().all(suits))?, lengths_of(&arms[0].value));
        let read = |arm: &Arm| {
            Some(table::Arm {
                patterns: self.positions(&arm.patterns, subjects)?,
                numbers: numbers_of(&arm.value, &lengths)?,
            })
        };
        let (arms, mut seen) = (arms.iter().map(read).collect::<Option<Vec<_>>>()?, FxHashSet::default());
        arms.iter().all(|arm| seen.insert(&arm.patterns)).then_some(())?;
        let types = subjects.iter().map(|subject| subject.values).collect();
        Some(self.entries(Table::new(arms, [sizes, lengths].concat(), types)?, terms, span))
    }

    fn positions(&self, patterns: &[Label], subjects: &[Value]) -> Option<Vec<Option<usize>>> {
        let position = |(pattern, subject): (&Label, &Value)| match subject.plate() {
            _ if pattern.is_wildcard() => Some(None),
            Some(plate) => self.model.label_position(plate, &pattern.word.text).map(Some),
            None => binary_value(&pattern.word.text).map(|value| Some(value.into())),
        };
        match patterns {
            [only] if only.is_wildcard() => Some(vec![None; subjects.len()]),
            _ if patterns.len() == subjects.len() => patterns.iter().zip(subjects).map(position).collect(),
            _ => None,
        }
    }

    /// The array that is left when `subjects` have chosen along the first axes.
    pub(super) fn entries(&self, table: Table, subjects: Vec<Term>, span: Span) -> Value {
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
pub fn lengths_of(mut expr: &Expr) -> Vec<usize> {
    let mut lengths = Vec::new();
    while let ExprKind::Vector(items) = &expr.kind {
        lengths.push(items.len());
        expr = &items[0];
    }
    lengths
}

/// None unless the expression is numbers alone, in this shape.
pub fn numbers_of(expr: &Expr, lengths: &[usize]) -> Option<Vec<f64>> {
    let mut numbers = Vec::new();
    gather(expr, lengths, &mut numbers).then_some(numbers)
}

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
