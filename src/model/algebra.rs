//! Arithmetic on terms. It simplifies only as far as a person writing the formula would.

use std::ops::{Add, Div, Mul, Neg, Sub};

use super::{Binary, Index, Kind, MatrixOp, Reduction, Term, Unary};

impl Term {
    pub fn unary(op: Unary, a: Term) -> Term {
        Term::new(Kind::Unary(op, a), None)
    }

    pub fn binary(op: Binary, a: Term, b: Term) -> Term {
        if let (Some(x), Some(y)) = (a.as_number(), b.as_number())
            && is_tidy(op.apply(x, y))
        {
            return Term::number(op.apply(x, y));
        }
        Term::new(Kind::Binary(op, a, b), None)
    }

    pub fn is(&self, value: f64) -> bool {
        self.as_number() == Some(value)
    }

    pub fn select(condition: Term, then: Term, otherwise: Term) -> Term {
        if then == otherwise { then } else { Term::new(Kind::If(condition, then, otherwise), None) }
    }

    /// This term where `guard` holds, and `otherwise` elsewhere.
    pub fn guarded(self, guard: Option<&Term>, otherwise: f64) -> Term {
        match guard {
            Some(guard) => Term::select(guard.clone(), self, Term::number(otherwise)),
            None => self,
        }
    }

    /// Both guards, the outer one first: it may be what makes the inner one safe to read.
    pub fn both(outer: Option<&Term>, inner: Option<&Term>) -> Option<Term> {
        match (outer, inner) {
            (Some(a), Some(b)) if a != b => Some(Term::binary(Binary::And, a.clone(), b.clone())),
            _ => outer.or(inner).cloned(),
        }
    }

    pub fn negated_condition(&self) -> Term {
        Term::unary(Unary::Not, self.clone())
    }

    pub fn sum(self, index: Index) -> Term {
        if self.is(0.0) { self } else { Term::new(Kind::Reduce(Reduction::Sum, index, self), None) }
    }

    /// The inverse of this matrix, whose rows and columns are `over`, at the same indices.
    pub fn inverse(self, over: [Index; 2]) -> Term {
        Term::new(Kind::Matrix { op: MatrixOp::Inverse, over, body: self, at: over.map(Term::index) }, None)
    }

    /// A power of a positive term.
    pub fn pow(self, power: f64) -> Term {
        if power == 1.0 || self.is(1.0) {
            return self;
        }
        match self.kind() {
            Kind::Unary(Unary::Sqrt, a) => a.clone().pow(power / 2.0),
            Kind::Binary(Binary::Div, a, b) if power < 0.0 => (b.clone() / a.clone()).pow(-power),
            Kind::Binary(Binary::Div, a, b) if power == 2.0 => a.clone().pow(power) / b.clone().pow(power),
            // An even exponent hides the sign of its base, which a smaller one would bring back.
            Kind::Binary(Binary::Pow, a, b) if b.as_number().is_some_and(|b| b.fract() != 0.0) => {
                a.clone().pow(power * b.as_number().unwrap_or(1.0))
            }
            _ if power < 0.0 => Term::number(1.0) / self.pow(-power),
            _ if power == 0.5 && self.as_number().is_none() => Term::unary(Unary::Sqrt, self),
            _ => Term::binary(Binary::Pow, self, Term::number(power)),
        }
    }

    /// `x`, if this is `-x` or a negative number.
    pub fn without_minus(&self) -> Option<Term> {
        match self.kind() {
            Kind::Unary(Unary::Neg, a) => Some(a.clone()),
            Kind::Number(value) if *value < 0.0 => Some(Term::number(-value)),
            _ => None,
        }
    }

    fn reciprocal_of(&self) -> Option<Term> {
        match self.kind() {
            Kind::Binary(Binary::Div, one, a) if one.is(1.0) => Some(a.clone()),
            _ => None,
        }
    }
}

/// Whether a number reads as well as the arithmetic that gave it: 1 / 0.25 does, 1 / 0.3² does not.
fn is_tidy(value: f64) -> bool {
    value.is_finite() && format!("{value:.4e}").parse() == Ok(value)
}

impl Neg for Term {
    type Output = Term;
    fn neg(self) -> Term {
        match (self.as_number(), self.without_minus()) {
            (Some(value), _) => Term::number(0.0 - value),
            (_, Some(positive)) => positive,
            _ => Term::unary(Unary::Neg, self),
        }
    }
}

impl Add for Term {
    type Output = Term;
    fn add(self, other: Term) -> Term {
        match (self.without_minus(), other.without_minus()) {
            _ if self.is(0.0) => other,
            _ if other.is(0.0) => self,
            (_, Some(b)) => self - b,
            (Some(a), None) => other - a,
            (None, None) => Term::binary(Binary::Add, self, other),
        }
    }
}

impl Sub for Term {
    type Output = Term;
    fn sub(self, other: Term) -> Term {
        match other.without_minus() {
            _ if other.is(0.0) => self,
            _ if self.is(0.0) => -other,
            Some(b) => self + b,
            None => Term::binary(Binary::Sub, self, other),
        }
    }
}

impl Mul for Term {
    type Output = Term;
    fn mul(self, other: Term) -> Term {
        if self.is(0.0) || other.is(1.0) {
            self
        } else if other.is(0.0) || self.is(1.0) {
            other
        } else if let Some(a) = self.without_minus() {
            -(a * other)
        } else if let Some(b) = other.without_minus() {
            -(self * b)
        } else if let Some(b) = other.reciprocal_of() {
            self / b
        } else if let Some(a) = self.reciprocal_of() {
            other / a
        } else if other.as_number().is_some() {
            Term::binary(Binary::Mul, other, self)
        } else {
            Term::binary(Binary::Mul, self, other)
        }
    }
}

impl Div for Term {
    type Output = Term;
    fn div(self, other: Term) -> Term {
        if self.is(0.0) || other.is(1.0) {
            self
        } else if let Some(a) = self.without_minus() {
            -(a / other)
        } else if let Some(b) = other.reciprocal_of() {
            self * b
        } else {
            Term::binary(Binary::Div, self, other)
        }
    }
}

impl super::Model {
    /// The body of the `const` or `let` that `term` refers to, at the same element. A recursive one has no end.
    pub fn unfold(&self, term: &Term) -> Option<Term> {
        let Kind::Ref(node, at) = term.kind() else { return None };
        let body = self[*node].body().filter(|_| !self.is_recursive_let(*node))?;
        Some(body.substitute(&self[*node].axes.iter().copied().zip(at.iter().cloned()).collect::<Vec<_>>()))
    }

    /// Whether a `let` reaches itself through other `let`s alone.
    pub fn is_recursive_let(&self, node: super::NodeId) -> bool {
        if let Some(lookup) = &self.lookup {
            return lookup.is_recursive_let[node.0];
        }
        let Some(group) = self.order.iter().find(|group| group.recursive && group.nodes.contains(&node)) else {
            return false;
        };
        let (mut pending, mut seen) = (vec![node], Vec::new());
        while let Some(next) = pending.pop() {
            for &parent in self[next].body().map_or(&[][..], Term::nodes) {
                if group.nodes.contains(&parent) && !seen.contains(&parent) {
                    seen.push(parent);
                    pending.push(parent);
                }
            }
        }
        seen.contains(&node)
    }

    /// The number that a term comes to, if literals and scalar constants decide it.
    pub fn constant(&self, term: &Term) -> Option<f64> {
        self.constant_given(term, &mut Default::default())
    }

    /// `known` has the operations that are done, since a term may share each many times over.
    fn constant_given(&self, term: &Term, known: &mut rustc_hash::FxHashMap<Term, f64>) -> Option<f64> {
        match term.kind() {
            Kind::Number(value) => Some(*value),
            Kind::Ref(node, _) => match &self[*node].role {
                super::Role::Const { value, .. } => *value,
                super::Role::Let(body) if self[*node].axes.is_empty() => self.constant_given(body, known),
                _ => None,
            },
            Kind::Unary(op, a) => Some(op.apply(self.constant_given(a, known)?)),
            Kind::Binary(..) if known.contains_key(term) => Some(known[term]),
            Kind::Binary(op, a, b) => {
                let value = op.apply(self.constant_given(a, known)?, self.constant_given(b, known)?);
                known.insert(term.clone(), value);
                Some(value)
            }
            _ => None,
        }
    }
}
