//! The value of an expression while it is lowered: a shape, and a way to write the term of any one element.
//!
//! A slice never becomes a term. Whatever consumes it chooses the indices, and asks for the element there.

use std::rc::Rc;

use super::{Checker, counted};
use crate::fault::{Fault, Span};
use crate::model::{Binary, Index, Kind, PlateId, Reduction, Term, Unary, ValueType};

#[derive(Clone)]
pub struct Value {
    pub shape: Vec<Dim>,
    pub values: ValueType,
    pub span: Span,
    elements: Elements,
}

#[derive(Clone)]
enum Elements {
    Scalar(Term),
    Array(Rc<Writer>),
}

type Writer = dyn Fn(&[Place]) -> Term;

/// An axis of a slice has a plate, and that of a written vector a length. One that is both has both.
#[derive(Clone, Copy)]
pub struct Dim {
    pub plate: Option<PlateId>,
    pub length: Option<usize>,
}

/// A position on an axis, and the plate that it is known to run over.
#[derive(Clone)]
pub struct Place {
    pub position: Term,
    pub plate: Option<PlateId>,
}

/// Writes terms exactly as asked, each with the span of the expression that it stands for.
#[derive(Clone, Copy)]
pub struct Pen(pub Option<Span>);

impl Value {
    pub fn scalar(term: Term, span: Span) -> Self {
        Self { shape: Vec::new(), values: ValueType::Number, span, elements: Elements::Scalar(term) }
    }

    pub fn new(shape: Vec<Dim>, span: Span, element: impl Fn(&[Place]) -> Term + 'static) -> Self {
        let elements =
            if shape.is_empty() { Elements::Scalar(element(&[])) } else { Elements::Array(Rc::new(element)) };
        Self { shape, values: ValueType::Number, span, elements }
    }

    pub fn of(self, values: ValueType) -> Self {
        Self { values, ..self }
    }

    pub fn rank(&self) -> usize {
        self.shape.len()
    }

    /// The plate whose labels the elements are.
    pub fn plate(&self) -> Option<PlateId> {
        if let ValueType::Label(plate) = self.values { Some(plate) } else { None }
    }

    pub fn as_scalar(&self) -> Option<&Term> {
        if let Elements::Scalar(term) = &self.elements { Some(term) } else { None }
    }

    /// The element with a place for each axis. A scalar is the same everywhere.
    pub fn at(&self, places: &[Place]) -> Term {
        match &self.elements {
            Elements::Scalar(term) => term.clone(),
            Elements::Array(element) => element(places),
        }
    }
}

impl From<Index> for Place {
    fn from(index: Index) -> Self {
        Self { position: Term::index(index), plate: Some(index.plate) }
    }
}

impl Pen {
    pub fn term(self, kind: Kind) -> Term {
        Term::new(kind, self.0)
    }

    pub fn number(self, value: f64) -> Term {
        self.term(Kind::Number(value))
    }

    pub fn unary(self, op: Unary, a: Term) -> Term {
        self.term(Kind::Unary(op, a))
    }

    pub fn binary(self, a: Term, op: Binary, b: Term) -> Term {
        self.term(Kind::Binary(op, a, b))
    }

    /// Reduces along an axis: by an index that is not `taken`, or item by item if the axis has no plate.
    pub fn along(self, op: Reduction, dim: Dim, taken: &[Index], element: impl Fn(Place) -> Term) -> Term {
        if let Some(plate) = dim.plate {
            let index = Index::new(plate).fresh(taken);
            return self.term(Kind::Reduce(op, index, element(index.into())));
        }
        let item = |position: usize| element(Place { position: Term::number(position as f64), plate: None });
        let mut items: Vec<Term> = (1..=dim.length.unwrap_or(0)).map(item).collect();
        // Pairing the items keeps the term shallow, however long the vector.
        while items.len() > 1 {
            let join = |pair: &[Term]| pair.iter().cloned().reduce(|a, b| self.binary(a, op.operator(), b));
            items = items.chunks(2).filter_map(join).collect();
        }
        items.pop().unwrap_or_else(|| self.number(op.identity()))
    }
}

/// The indices that a binder around these places must avoid.
pub fn avoiding(taken: &[Index], places: &[Place]) -> Vec<Index> {
    places.iter().flat_map(|place| place.position.free()).chain(taken).copied().collect()
}

impl Checker<'_> {
    pub(super) fn pen(&self, span: Span) -> Pen {
        Pen(self.place(span))
    }

    pub(super) fn dim(&self, plate: PlateId) -> Dim {
        Dim { plate: Some(plate), length: self.size(plate) }
    }

    /// Combines values element by element, repeating the scalars among them.
    pub(super) fn zip(
        &mut self,
        operands: Vec<Value>,
        span: Span,
        combine: impl Fn(Vec<Term>) -> Term + 'static,
    ) -> Option<Value> {
        let shape = self.common_shape(&operands)?;
        Some(Value::new(shape, span, move |places| {
            combine(operands.iter().map(|operand| operand.at(places)).collect())
        }))
    }

    pub(super) fn common_shape(&mut self, values: &[Value]) -> Option<Vec<Dim>> {
        let mut arrays = values.iter().filter(|value| value.rank() > 0);
        let Some(first) = arrays.next() else { return Some(Vec::new()) };
        let mut shape = first.shape.clone();
        for other in arrays {
            let merged: Option<Vec<Dim>> = shape.iter().zip(&other.shape).map(|(&a, &b)| self.merge(a, b)).collect();
            match merged {
                Some(merged) if other.rank() == shape.len() => shape = merged,
                _ => return self.fail(self.mismatch((&shape, first.span), (&other.shape, other.span))),
            }
        }
        Some(shape)
    }

    /// The one axis that both are, if they agree.
    pub(super) fn merge(&self, a: Dim, b: Dim) -> Option<Dim> {
        let agree = a.plate.zip(b.plate).is_none_or(|(a, b)| self.same_set(a, b))
            && a.length.zip(b.length).is_none_or(|(a, b)| a == b);
        agree.then_some(Dim { plate: a.plate.or(b.plate), length: a.length.or(b.length) })
    }

    pub(super) fn mismatch(&self, a: (&[Dim], Span), b: (&[Dim], Span)) -> Fault {
        let (first, second) = (self.describe(a.0), self.describe(b.0));
        Fault::new(format!("{first} does not go with {second}")).at(a.1, first).at(b.1, second)
    }

    /// The element of `value` at the last of `axes`, which belong to `subject`.
    pub(super) fn spread(&mut self, value: &Value, axes: &[Index], subject: &str) -> Option<Term> {
        let axes = &axes[axes.len().saturating_sub(value.rank())..];
        let wanted: Vec<Dim> = axes.iter().map(|axis| self.dim(axis.plate)).collect();
        if wanted.len() == value.rank() && wanted.iter().zip(&value.shape).all(|(&a, &b)| self.merge(a, b).is_some()) {
            return Some(value.at(&axes.iter().map(|&axis| axis.into()).collect::<Vec<_>>()));
        }
        let found = self.describe(&value.shape);
        let fault = Fault::new(format!("{subject} needs {}, but this is {found}", self.describe(&wanted)))
            .at(value.span, found);
        self.fail(match value.shape.iter().find_map(|dim| dim.plate) {
            Some(plate) if wanted.len() < value.rank() => {
                let plate = self.plate_name(plate);
                fault.help(format!("pick an element with `[{plate}]`, or add them up with `sum[{plate}](…)`"))
            }
            _ => fault,
        })
    }

    pub(super) fn describe(&self, shape: &[Dim]) -> String {
        let axis = |dim: &Dim, unit: &str| match (dim.plate.map(|plate| self.plate_name(plate)), dim.length) {
            (Some(plate), Some(length)) => format!("`{plate}` ({})", counted(length, unit)),
            (Some(plate), None) => format!("`{plate}`"),
            (None, length) => counted(length.unwrap_or(0), unit),
        };
        let over = if shape.iter().any(|dim| dim.plate.is_some()) { "over" } else { "of" };
        match shape {
            [] => "a single number".to_owned(),
            [only] => format!("a vector {over} {}", axis(only, "item")),
            [rows, columns] => format!("a matrix {over} {} and {}", axis(rows, "row"), axis(columns, "column")),
            _ => format!("an array {over} {}", crate::fault::listed(shape.iter().map(|dim| axis(dim, "item")))),
        }
    }
}
