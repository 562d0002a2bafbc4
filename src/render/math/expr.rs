//! Formulas as they are written down: scalars, vectors and matrices alike, with the tidying that a writer does.

use std::ops::{Add, Div, Mul, Neg, Sub};

use rustc_hash::FxHashMap;

use super::print::signed;
use crate::model::Term;

#[derive(Clone, Debug, PartialEq)]
pub enum Expr {
    Number(f64),
    /// An identifier, which may end in primes or a star.
    Name(String),
    Glyph(Glyph),
    Words(String),
    /// Words and formulas in a row.
    Phrase(Vec<Expr>),
    Element(Box<Expr>, Vec<Expr>),
    Call(&'static str, Vec<Expr>),
    Fenced(Fence, Vec<Expr>),
    Not(Box<Expr>),
    Neg(Box<Expr>),
    Sum(Vec<Expr>),
    /// Every factor but the last is a scalar.
    Product(Vec<Expr>),
    /// A product of vectors and matrices.
    Chain(Vec<Expr>),
    Ratio(Box<Expr>, Box<Expr>),
    Power(Box<Expr>, Box<Expr>),
    Infix(Glyph, Level, Box<Expr>, Box<Expr>),
    /// A sum, a product or an extreme over a domain.
    Over(Glyph, Box<Domain>, Box<Expr>),
}

/// A fixed sign, in both notations.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Glyph {
    pub text: &'static str,
    pub latex: &'static str,
}

pub const fn glyph(text: &'static str, latex: &'static str) -> Glyph {
    Glyph { text, latex }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Fence {
    Round,
    Square,
    Bars,
    /// The number of members of a set.
    Count,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Domain {
    pub indices: Vec<Expr>,
    pub condition: Option<Expr>,
}

/// How tightly a formula holds together, loosest first.
#[derive(Clone, Copy, Debug, PartialEq, PartialOrd)]
pub enum Level {
    Phrase,
    Or,
    And,
    Relation,
    Sum,
    /// Ends in a ∑, which takes in whatever factors follow it.
    Open,
    Product,
    Chain,
    Power,
    Atom,
}

impl Level {
    /// `and` and `or` associate. Nothing else may hold its like without brackets.
    pub fn of_operands(self) -> Self {
        match self {
            Self::Relation => Self::Sum,
            Self::Sum => Self::Product,
            _ => self,
        }
    }
}

impl Glyph {
    pub const SUM: Self = glyph("∑", r"\sum");
    pub const PRODUCT: Self = glyph("∏", r"\prod");
    pub const EQUALS: Self = glyph("=", "=");
    pub const FOLLOWS: Self = glyph("~", r"\sim");
    pub const PLUS: Self = glyph("+", "+");
    pub const MINUS: Self = glyph("−", "-");
    pub const TIMES: Self = glyph("×", r"\times");
    pub const TRANSPOSE: Self = glyph("ᵀ", r"\top");
    pub const TWO_PI: Self = glyph("2π", r"2\pi");
    pub const ALL: Self = glyph(":", "{:}");
    pub const ONES: Self = glyph("𝟏", r"\mathbf{1}");
    pub const REST: Self = glyph("…", r"\dots");
    pub const CONSTANT: Self = glyph("const", r"\mathrm{const}");
}

/// Words, with one of `parts` at each `{}`.
pub fn phrase(template: &str, parts: impl IntoIterator<Item = Expr>) -> Expr {
    let mut parts = parts.into_iter();
    let words = template.split("{}").map(|words| (!words.is_empty()).then(|| Expr::Words(words.into())));
    Expr::Phrase(words.flat_map(|words| words.into_iter().chain(parts.next())).collect())
}

impl Expr {
    pub const ZERO: Self = Self::Number(0.0);
    pub const ONE: Self = Self::Number(1.0);
    pub const HALF: Self = Self::Number(0.5);

    pub fn name(name: &str) -> Self {
        Self::Name(name.into())
    }

    pub fn number(value: f64) -> Self {
        if value < 0.0 { -Self::Number(-value) } else { Self::Number(value.abs()) }
    }

    /// With these further subscripts, in the place of a `:` if there is one.
    pub fn at(self, subscripts: Vec<Expr>) -> Self {
        match self {
            _ if subscripts.is_empty() => self,
            Self::Element(array, mut known) => {
                match known.iter().position(|subscript| *subscript == Self::Glyph(Glyph::ALL)) {
                    Some(place) => drop(known.splice(place..=place, subscripts)),
                    None => known.extend(subscripts),
                }
                Self::Element(array, known)
            }
            _ => Self::Element(Box::new(self), subscripts),
        }
    }

    /// Stands for it in a hash table, which its numbers keep it out of.
    pub fn key(&self) -> String {
        format!("{self:?}")
    }

    /// The array that this is an element of, or else itself.
    pub fn stem(&self) -> &Self {
        if let Self::Element(array, _) = self { array } else { self }
    }

    /// Several in brackets, and one as it is.
    pub fn tuple(mut items: Vec<Expr>) -> Self {
        if items.len() == 1 { items.remove(0) } else { Self::Fenced(Fence::Round, items) }
    }

    pub fn list(items: impl IntoIterator<Item = Expr>) -> Self {
        let separated = items.into_iter().flat_map(|item| [Self::Glyph(glyph(", ", ", ")), item]);
        Self::Phrase(separated.skip(1).collect())
    }

    /// As a sentence would list them: "a, b and c".
    pub fn listed(mut items: Vec<Expr>) -> Self {
        match items.pop() {
            Some(last) if !items.is_empty() => phrase("{} and {}", [Self::list(items), last]),
            last => Self::list(last),
        }
    }

    pub fn infix(self, sign: Glyph, level: Level, other: Expr) -> Self {
        Self::Infix(sign, level, Box::new(self), Box::new(other))
    }

    pub fn equals(self, other: Expr) -> Self {
        self.infix(Glyph::EQUALS, Level::Relation, other)
    }

    pub fn and(self, other: Expr) -> Self {
        self.infix(glyph("and", r"\text{ and }"), Level::And, other)
    }

    /// The condition that this element has a value.
    pub fn observed(self) -> Self {
        self.infix(glyph("is", r"\text{ is }"), Level::Relation, Self::Words("observed".into()))
    }

    pub fn kronecker(self, other: Expr) -> Self {
        self.infix(glyph("⊗", r"\otimes"), Level::Sum, other)
    }

    /// `self | conditions`, if there are any.
    pub fn given(self, conditions: Vec<Expr>) -> Self {
        match conditions.is_empty() {
            true => self,
            false => Self::Phrase(vec![self, Self::Glyph(glyph(" | ", r" \mid ")), Self::list(conditions)]),
        }
    }

    /// `keyword = self`, as an argument.
    pub fn keyed(self, keyword: &str) -> Self {
        Self::Words(keyword.into()).equals(self)
    }

    /// A sum or a product over the domain. With no index, the condition is a factor of 0 or 1, or an exponent.
    pub fn over(self, sign: Glyph, domain: Domain) -> Self {
        match domain {
            Domain { indices, condition } if indices.is_empty() => match condition {
                None => self,
                Some(condition) if sign == Glyph::PRODUCT => self.power(condition.indicator()),
                Some(condition) => condition.indicator() * self,
            },
            _ => match self {
                Self::Neg(inner) if sign == Glyph::SUM => -inner.over(sign, domain),
                _ => Self::Over(sign, Box::new(domain), Box::new(self)),
            },
        }
    }

    /// Added up `count` times.
    pub fn counted(self, count: Expr) -> Self {
        match self {
            _ if count == Self::ONE => self,
            _ if self == Self::HALF => count / Self::Number(2.0),
            Self::Ratio(top, bottom) => top.counted(count) / *bottom,
            _ => count * self,
        }
    }

    pub fn indicator(self) -> Self {
        Self::Fenced(Fence::Square, vec![self])
    }

    /// A condition that stands for a number shows that it is 0 or 1.
    pub fn numeric(self) -> Self {
        if self.is_condition() { self.indicator() } else { self }
    }

    pub fn is_condition(&self) -> bool {
        matches!(
            self,
            Self::Infix(_, Level::Or | Level::And | Level::Relation, ..)
                | Self::Not(_)
                | Self::Call("first" | "last", _)
        )
    }

    /// `self − other`, a term at a time: `y − a − b`.
    pub fn less_each(self, other: Expr) -> Self {
        other.terms().into_iter().fold(self, Sub::sub)
    }

    /// A sum of matrices, with the multiples of each gathered: `(a + b)·M`.
    pub fn gathered(self) -> Self {
        let (mut gathered, mut places) = (Vec::<(Expr, Expr)>::new(), FxHashMap::default());
        for (scalar, array) in self.terms().into_iter().map(Self::split_scalar) {
            let place = *places.entry(array.key()).or_insert(gathered.len());
            match gathered.get_mut(place) {
                Some(known) => known.0 = std::mem::replace(&mut known.0, Self::ZERO) + scalar,
                None => gathered.push((scalar, array)),
            }
        }
        gathered.into_iter().map(|(scalar, array)| scalar * array).sum()
    }

    /// A sum with its numbers as one, at the end.
    pub fn with_numbers_added(self) -> Self {
        let value = |term: &Expr| match signed(term) {
            (sign, Self::Number(value)) => Some(if sign == Glyph::MINUS { -value } else { *value }),
            _ => None,
        };
        let terms = self.terms();
        let total = Self::number(terms.iter().filter_map(value).sum());
        terms.into_iter().filter(|term| value(term).is_none()).sum::<Expr>() + total
    }

    pub fn power(self, exponent: Expr) -> Self {
        Self::Power(Box::new(self), Box::new(exponent))
    }

    pub fn squared(self) -> Self {
        match self {
            Self::Neg(inner) => inner.squared(),
            _ if self == Self::ONE => self,
            _ => self.power(Self::Number(2.0)),
        }
    }

    pub fn transposed(self) -> Self {
        if self == Self::ZERO {
            return self;
        }
        let (scalar, array) = self.split_scalar();
        scalar * array.power(Self::Glyph(Glyph::TRANSPOSE))
    }

    pub fn inverse(self) -> Self {
        match self {
            Self::Power(base, exponent) if *exponent == -Self::ONE => *base,
            _ => self.power(-Self::ONE),
        }
    }

    /// A product of vectors and matrices, with their scalar factors brought to the front.
    pub fn chain(arrays: impl IntoIterator<Item = Expr>) -> Self {
        let (mut scalars, mut links) = (Self::ONE, Vec::new());
        for (scalar, array) in arrays.into_iter().map(Self::split_scalar) {
            scalars = scalars * scalar;
            match array {
                _ if array == Self::ZERO => return array,
                Self::Chain(inner) => links.extend(inner),
                _ => links.push(array),
            }
        }
        scalars * if links.len() == 1 { links.remove(0) } else { Self::Chain(links) }
    }

    /// `selfᵀ matrix self`.
    pub fn quadratic(self, matrix: Expr) -> Self {
        Self::chain([self.clone().transposed(), matrix, self])
    }

    /// `self selfᵀ`.
    pub fn outer(self) -> Self {
        Self::chain([self.clone(), self.transposed()])
    }

    pub fn factors(self) -> Vec<Expr> {
        match self {
            Self::Product(factors) => factors,
            _ if self == Self::ONE => Vec::new(),
            _ => vec![self],
        }
    }

    pub fn terms(self) -> Vec<Expr> {
        match self {
            Self::Sum(terms) => terms,
            _ if self == Self::ZERO => Vec::new(),
            _ => vec![self],
        }
    }

    /// This formula and every formula within it.
    pub fn descendants(&self) -> Vec<&Expr> {
        let children: Vec<&Expr> = match self {
            Self::Number(_) | Self::Name(_) | Self::Glyph(_) | Self::Words(_) => Vec::new(),
            Self::Phrase(parts) | Self::Sum(parts) | Self::Product(parts) | Self::Chain(parts) => {
                parts.iter().collect()
            }
            Self::Call(_, parts) | Self::Fenced(_, parts) => parts.iter().collect(),
            Self::Element(array, subscripts) => subscripts.iter().chain([&**array]).collect(),
            Self::Not(a) | Self::Neg(a) => vec![a],
            Self::Ratio(a, b) | Self::Power(a, b) | Self::Infix(_, _, a, b) => vec![a, b],
            Self::Over(_, domain, body) => domain.condition.iter().chain([&**body]).collect(),
        };
        std::iter::once(self).chain(children.into_iter().flat_map(Self::descendants)).collect()
    }

    pub fn mentions(&self, names: &[Expr]) -> bool {
        self.descendants().into_iter().any(|part| names.contains(part))
    }

    fn split_scalar(self) -> (Expr, Expr) {
        match self {
            Self::Neg(inner) => {
                let (scalar, array) = inner.split_scalar();
                (-scalar, array)
            }
            Self::Product(mut factors) => {
                let array = factors.pop().unwrap_or(Self::ONE);
                (factors.into_iter().product(), array)
            }
            _ => (Self::ONE, self),
        }
    }
}

impl Neg for Expr {
    type Output = Expr;
    fn neg(self) -> Expr {
        match self {
            Self::Neg(inner) => *inner,
            _ if self == Self::ZERO => self,
            _ => Self::Neg(Box::new(self)),
        }
    }
}

impl Add for Expr {
    type Output = Expr;
    fn add(self, other: Expr) -> Expr {
        let mut terms = self.terms();
        terms.extend(other.terms());
        if terms.len() > 1 { Self::Sum(terms) } else { terms.pop().unwrap_or(Self::ZERO) }
    }
}

impl Sub for Expr {
    type Output = Expr;
    fn sub(self, other: Expr) -> Expr {
        self + -other
    }
}

/// The left side is a scalar.
impl Mul for Expr {
    type Output = Expr;
    fn mul(self, other: Expr) -> Expr {
        let (a, b) = match (self, other) {
            (a, b) if a == Self::ZERO || b == Self::ZERO => return Self::ZERO,
            (Self::Neg(a), b) => return -(*a * b),
            (a, Self::Neg(b)) => return -(a * *b),
            pair => pair,
        };
        let mut factors: Vec<Expr> = Vec::new();
        for factor in [a.factors(), b.factors()].concat() {
            let Self::Number(value) = factor else {
                factors.push(factor);
                continue;
            };
            // Numbers go in front, as one if their product reads as well as they do.
            match factors.first().and_then(|first| tidy_product(first, value)) {
                Some(product) => factors[0] = Self::Number(product),
                None => factors.insert(0, factor),
            }
        }
        factors.retain(|factor| *factor != Self::ONE);
        if factors.len() > 1 { Self::Product(factors) } else { factors.pop().unwrap_or(Self::ONE) }
    }
}

fn tidy_product(first: &Expr, value: f64) -> Option<f64> {
    let Expr::Number(first) = first else { return None };
    (Term::number(*first) * Term::number(value)).as_number()
}

impl Div for Expr {
    type Output = Expr;
    fn div(self, other: Expr) -> Expr {
        match self {
            _ if self == Self::ZERO || other == Self::ONE => self,
            Self::Neg(top) => -(*top / other),
            Self::Ratio(top, bottom) => Self::Ratio(top, Box::new(*bottom * other)),
            _ => Self::Ratio(Box::new(self), Box::new(other)),
        }
    }
}

impl std::iter::Sum for Expr {
    fn sum<I: Iterator<Item = Expr>>(terms: I) -> Expr {
        terms.fold(Self::ZERO, Add::add)
    }
}

impl std::iter::Product for Expr {
    fn product<I: Iterator<Item = Expr>>(factors: I) -> Expr {
        factors.fold(Self::ONE, Mul::mul)
    }
}
