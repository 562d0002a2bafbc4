//! Terms as formulas: element by element, or as whole vectors and matrices where they have that reading.

use super::expr::{Domain, Expr, Fence, Glyph, Level, glyph, phrase};
use super::names::spare_name;
use crate::model::{Binary, Index, Kind, MatrixOp, Model, NodeId, PlateFn, PlateId, Reduction, Term, Unary};

/// Shared `let`s can double a coefficient's length at each level, so one with more parts than this is elided.
const MAX_PARTS: usize = 5000;

/// The indices in force, outermost first. One takes a prime for each earlier one that has its name.
#[derive(Clone)]
pub struct Scope<'m> {
    pub model: &'m Model,
    indices: Vec<Index>,
}

impl<'m> Scope<'m> {
    pub fn new(model: &'m Model) -> Self {
        Self { model, indices: Vec::new() }
    }

    pub fn within(&self, indices: &[Index]) -> Self {
        let mut inner = self.clone();
        for index in indices {
            if !inner.indices.contains(index) {
                inner.indices.push(*index);
            }
        }
        inner
    }

    /// Those of the indices in force that any of the terms uses.
    pub fn used_by(&self, terms: &[Term]) -> Vec<Index> {
        self.indices.iter().copied().filter(|index| terms.iter().any(|term| term.has_any(&[*index]))).collect()
    }

    pub fn index(&self, index: Index) -> Expr {
        let earlier = self.indices.iter().take_while(|other| **other != index);
        let primes = "′".repeat(earlier.filter(|other| other.plate == index.plate).count());
        Expr::Name(self.model[index.plate].name.clone() + &primes)
    }

    pub fn indices(&self, indices: &[Index]) -> Vec<Expr> {
        indices.iter().map(|&index| self.index(index)).collect()
    }

    pub fn node(&self, node: NodeId) -> Expr {
        Expr::name(&self.model[node].name)
    }

    pub fn nodes(&self, nodes: &[NodeId]) -> Vec<Expr> {
        nodes.iter().map(|&node| self.node(node)).collect()
    }

    pub fn size(&self, plate: PlateId) -> Expr {
        Expr::Fenced(Fence::Bars, vec![Expr::name(&self.model[plate].name)])
    }

    /// How many combinations the indices have.
    pub fn count(&self, indices: &[Index]) -> Expr {
        indices.iter().map(|index| self.size(index.plate)).product()
    }

    pub fn identity(&self) -> Expr {
        Expr::Name(spare_name(self.model, &["I", "Id"]))
    }

    pub fn domain(&self, indices: &[Index], guard: Option<&Term>) -> Domain {
        Domain { indices: self.indices(indices), condition: guard.map(|guard| self.term(guard)) }
    }

    pub fn term(&self, term: &Term) -> Expr {
        // What the compiler put together has no span, and is free to be tidied.
        let is_derived = term.span().is_none();
        match term.kind() {
            _ if is_derived && is_endless(term) => Expr::Glyph(Glyph::REST).at(self.indices(term.free())),
            Kind::Number(value) => Expr::number(*value),
            Kind::Index(index) => self.index(*index),
            Kind::Label(_, label) => {
                label.parse::<u32>().map_or_else(|_| Expr::Words(format!("“{label}”")), |_| Expr::Words(label.clone()))
            }
            Kind::Size(plate) => self.size(*plate),
            Kind::Plate(PlateFn::Value, _, position) => Expr::Call("value", vec![self.term(position)]),
            Kind::Plate(PlateFn::First, _, position) => Expr::Call("first", vec![self.term(position)]),
            Kind::Plate(PlateFn::Last, _, position) => Expr::Call("last", vec![self.term(position)]),
            Kind::Ref(node, at) => self.node(*node).at(self.terms(at)),
            Kind::Unary(Unary::Neg, a) => -self.term(a),
            Kind::Unary(Unary::Not, a) => match self.term(a) {
                Expr::Infix(Glyph::EQUALS, level, a, b) => a.infix(UNEQUAL, level, *b),
                a => Expr::Not(Box::new(a)),
            },
            Kind::Unary(op, a) => Expr::Call(op.name(), vec![self.term(a)]),
            Kind::Binary(Binary::Sub, a, b) if is_derived => self.term(a).numeric().less_each(self.term(b).numeric()),
            Kind::Binary(op, a, b) => binary(*op, self.term(a), self.term(b)),
            Kind::If(condition, a, b) if is_derived && b.is(0.0) && self.term(condition).is_condition() => {
                self.term(condition).indicator() * self.term(a).numeric()
            }
            Kind::Pick(_, items, _) if is_derived && items.iter().all(|item| item.is(0.0)) => Expr::ZERO,
            Kind::If(condition, a, b) => phrase("if {} then {} else {}", [condition, a, b].map(|part| self.term(part))),
            Kind::Pick(position, items, _) => {
                Expr::Fenced(Fence::Square, self.terms(items)).at(vec![self.term(position)])
            }
            Kind::Entry(entry) => self.term(&entry.spelt_out(self.model, term.span())),
            Kind::Reduce(op, index, body) => self.reduction(*op, *index, body),
            Kind::Matrix { op, over, body, at } => self.matrix_function(*op, *over, body).at(self.terms(at)),
            Kind::BSpline(_, terms) => Expr::Call("bspline", self.terms(terms)),
            Kind::Unmatched(..) => Expr::Words("undefined".into()),
        }
    }

    pub fn terms(&self, terms: &[Term]) -> Vec<Expr> {
        terms.iter().map(|term| self.term(term)).collect()
    }

    /// The vector or matrix whose elements the term gives along `axes`, if it can be written without them.
    pub fn array(&self, term: &Term, axes: &[Index]) -> Option<Expr> {
        if axes.is_empty() || term.is(0.0) {
            return Some(self.term(term));
        }
        if !term.has_any(axes) {
            return (axes.len() == 1).then(|| self.term(term) * Expr::Glyph(Glyph::ONES));
        }
        let is_scalar = |part: &Term| !part.has_any(axes);
        let are_axes = |at: &[Term]| at.iter().map(Term::as_index).eq(axes.iter().copied().map(Some));
        let array = |part: &Term| self.array(part, axes);
        let is_derived = term.span().is_none();
        Some(match term.kind() {
            _ if is_derived && is_endless(term) => return None,
            Kind::Ref(node, at) => {
                let (leading, trailing) = at.split_at(at.len().checked_sub(axes.len())?);
                (are_axes(trailing) && leading.iter().all(is_scalar))
                    .then(|| self.node(*node).at(self.terms(leading)))?
            }
            Kind::Unary(Unary::Neg, a) => -array(a)?,
            Kind::Binary(Binary::Add, a, b) => array(a)? + array(b)?,
            Kind::Binary(Binary::Sub, a, b) if is_derived => array(a)?.less_each(array(b)?),
            Kind::Binary(Binary::Sub, a, b) => array(a)? - array(b)?,
            Kind::Binary(Binary::Mul, a, b) if is_scalar(a) => self.term(a) * array(b)?,
            Kind::Binary(Binary::Mul, a, b) if is_scalar(b) => self.term(b) * array(a)?,
            Kind::Binary(Binary::Div, a, b) if is_scalar(b) => self.term(&(Term::number(1.0) / b.clone())) * array(a)?,
            Kind::Binary(Binary::Eq, a, b) if are_axes(&[a.clone(), b.clone()]) => self.identity(),
            Kind::If(condition, a, b) if is_scalar(condition) => {
                phrase("if {} then {} else {}", [self.term(condition), array(a)?, array(b)?])
            }
            Kind::If(condition, a, b) if is_scalar(a) && b.is(0.0) => {
                self.term(a) * array(condition).filter(|mask| *mask == self.identity())?
            }
            Kind::Pick(_, items, _) if is_derived && items.iter().all(|item| item.is(0.0)) => Expr::ZERO,
            Kind::Pick(position, items, _) if position.as_index() == Some(axes[0]) => {
                let item = |item: &Term| self.array(item, &axes[1..]).filter(|_| !item.has_any(&axes[..1]));
                Expr::Fenced(Fence::Square, items.iter().map(item).collect::<Option<_>>()?)
            }
            Kind::Entry(entry) => array(&entry.spelt_out(self.model, term.span()))?,
            Kind::Matrix { op, over, body, at } if are_axes(at) => {
                let is_one_matrix = axes.iter().all(|axis| over.contains(axis) || !body.has_any(&[*axis]));
                is_one_matrix.then(|| self.matrix_function(*op, *over, body))?
            }
            Kind::Reduce(Reduction::Sum, index, body) if axes.len() == 1 => {
                let Kind::Binary(Binary::Mul, a, b) = body.kind() else { return None };
                let (matrix, vector) = if is_scalar(a) { (b, a) } else { (a, b) };
                let vector = self.array(vector, &[*index]).filter(|_| is_scalar(vector))?;
                let transposed = || self.array(matrix, &[*index, axes[0]]).map(Expr::transposed);
                Expr::chain([self.array(matrix, &[axes[0], *index]).or_else(transposed)?, vector])
            }
            _ => return None,
        })
    }

    /// An element of a node as a slice along an inner axis: `Y[:, d]`.
    pub fn column(&self, term: &Term, axis: Index) -> Option<Expr> {
        let Kind::Ref(node, at) = term.kind() else { return None };
        let mut along = at.iter().filter(|position| position.has_any(&[axis]));
        let is_slice = along.next()?.as_index() == Some(axis) && along.next().is_none();
        let subscript = |at: &Term| if at.has_any(&[axis]) { Expr::Glyph(Glyph::ALL) } else { self.term(at) };
        is_slice.then(|| self.node(*node).at(at.iter().map(subscript).collect()))
    }

    /// As `array`, or failing that its general element, with the axes as subscripts.
    pub fn whole(&self, term: &Term, axes: &[Index]) -> Expr {
        self.array(term, axes).unwrap_or_else(|| {
            let inner = self.within(axes);
            Expr::Fenced(Fence::Square, vec![phrase("{} for {}", [inner.term(term), Expr::list(inner.indices(axes))])])
        })
    }

    fn matrix_function(&self, op: MatrixOp, over: [Index; 2], body: &Term) -> Expr {
        match op {
            MatrixOp::Inverse => self.whole(body, &over).inverse(),
            MatrixOp::Cholesky => Expr::Call("cholesky", vec![self.whole(body, &over)]),
        }
    }

    fn reduction(&self, op: Reduction, index: Index, body: &Term) -> Expr {
        let vector = |part: &Term| self.array(part, &[index]).filter(|_| part.has_any(&[index]));
        if let (Reduction::Sum, Kind::Binary(Binary::Mul, a, b)) = (op, body.kind())
            && let (Some(a), Some(b)) = (vector(a), vector(b))
        {
            return Expr::chain([a.transposed(), b]);
        }
        let sign = match op {
            Reduction::Sum if !body.has_any(&[index]) => return self.term(body).counted(self.size(index.plate)),
            Reduction::Sum => Glyph::SUM,
            Reduction::Prod => Glyph::PRODUCT,
            Reduction::Min => glyph("min", r"\min"),
            Reduction::Max => glyph("max", r"\max"),
        };
        let inner = self.within(&[index]);
        inner.term(body).over(sign, inner.domain(&[index], None))
    }
}

fn is_endless(term: &Term) -> bool {
    let mut pending = vec![term];
    for _ in 0..MAX_PARTS {
        let Some(part) = pending.pop() else { return false };
        pending.extend(part.kind().children());
    }
    true
}

const UNEQUAL: Glyph = glyph("≠", r"\ne");

/// An operation on two scalars.
fn binary(op: Binary, a: Expr, b: Expr) -> Expr {
    let relation = |a: Expr, sign, b| a.infix(sign, Level::Relation, b);
    let is_logical = matches!(op, Binary::And | Binary::Or);
    let (a, b) = if is_logical { (a, b) } else { (a.numeric(), b.numeric()) };
    match op {
        Binary::Add => a + b,
        Binary::Sub => a - b,
        Binary::Mul => match (a, b) {
            (Expr::Ratio(top, bottom), other) | (other, Expr::Ratio(top, bottom)) => {
                binary(Binary::Mul, *top, other) / *bottom
            }
            (a, b) => a * b,
        },
        Binary::Div => a / b,
        Binary::Pow if b == Expr::Number(2.0) => a.squared(),
        Binary::Pow => a.power(b),
        Binary::Min => Expr::Call("min", vec![a, b]),
        Binary::Max => Expr::Call("max", vec![a, b]),
        Binary::Eq => a.equals(b),
        Binary::Ne => relation(a, UNEQUAL, b),
        Binary::Lt => relation(a, glyph("<", "<"), b),
        Binary::Le => relation(a, glyph("≤", r"\le"), b),
        Binary::Gt => relation(a, glyph(">", ">"), b),
        Binary::Ge => relation(a, glyph("≥", r"\ge"), b),
        Binary::And => a.and(b),
        Binary::Or => a.infix(glyph("or", r"\text{ or }"), Level::Or, b),
    }
}
