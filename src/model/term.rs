//! Terms: scalar expressions with free indices, shared between everything that analyses, prints or evaluates them.
//!
//! Slices are gone by this point: a vector is a term with one more free index. A term's identity is a 128-bit hash of
//! its structure, so equal terms compare in constant time while each keeps its own place in the source.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::{Binary, Entry, MatrixOp, NodeId, PlateFn, PlateId, Reduction, Unary};
use crate::fault::Span;

/// A variable that runs over a plate. Copies beyond 0 keep apart two that would share a name.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Index {
    pub plate: PlateId,
    pub copy: u32,
}

impl Index {
    pub fn new(plate: PlateId) -> Self {
        Self { plate, copy: 0 }
    }

    /// The first copy of this index that is not `taken`.
    pub fn fresh(self, taken: &[Index]) -> Self {
        let mut index = self;
        while taken.contains(&index) {
            index.copy += 1;
        }
        index
    }
}

#[derive(Clone, Debug)]
pub struct Term(Arc<Shared>);

#[derive(Debug)]
struct Shared {
    kind: Kind,
    identity: u128,
    free: Vec<Index>,
    nodes: Vec<NodeId>,
    span: Option<Span>,
}

/// Positions count from 1, as they do in a model.
#[derive(Clone, Debug)]
pub enum Kind {
    Number(f64),
    /// The position of an index.
    Index(Index),
    /// The position of a label.
    Label(PlateId, String),
    Size(PlateId),
    /// A fact about the position that the term gives.
    Plate(PlateFn, PlateId, Term),
    /// An element of a node, with a position for each axis.
    Ref(NodeId, Vec<Term>),
    Unary(Unary, Term),
    Binary(Binary, Term, Term),
    If(Term, Term, Term),
    /// The item at a position of a written vector. With a plate, the vector must be as long as that plate.
    Pick(Term, Vec<Term>, Option<PlateId>),
    Entry(Entry),
    Reduce(Reduction, Index, Term),
    /// The element `at` of a function of the matrix `body`, whose rows and columns are `over`.
    Matrix {
        op: MatrixOp,
        over: [Index; 2],
        body: Term,
        at: [Term; 2],
    },
    /// Position, x, lo, hi, degree: one of as many B-splines as the plate has labels.
    BSpline(PlateId, [Term; 5]),
    /// What a `match` gives when no arm fits these values, each a label of its plate or else a number.
    Unmatched(Vec<Term>, Vec<Option<PlateId>>),
}

impl Kind {
    pub fn children(&self) -> Vec<&Term> {
        match self {
            Self::Number(_) | Self::Index(_) | Self::Label(..) | Self::Size(_) => Vec::new(),
            Self::Plate(_, _, a) | Self::Unary(_, a) | Self::Reduce(_, _, a) => vec![a],
            Self::Ref(_, terms) | Self::Unmatched(terms, _) | Self::Entry(Entry { at: terms, .. }) => {
                terms.iter().collect()
            }
            Self::Binary(_, a, b) => vec![a, b],
            Self::If(condition, a, b) => vec![condition, a, b],
            Self::Pick(position, items, _) => std::iter::once(position).chain(items).collect(),
            Self::Matrix { body, at, .. } => vec![body, &at[0], &at[1]],
            Self::BSpline(_, terms) => terms.iter().collect(),
        }
    }

    /// The indices that this operation binds in its first child.
    pub fn bound(&self) -> &[Index] {
        match self {
            Self::Reduce(_, index, _) => std::slice::from_ref(index),
            Self::Matrix { over, .. } => over,
            _ => &[],
        }
    }

    /// The same operation on other children.
    pub fn map(&self, mut f: impl FnMut(&Term) -> Term) -> Self {
        match self {
            Self::Number(_) | Self::Index(_) | Self::Label(..) | Self::Size(_) => self.clone(),
            Self::Plate(function, plate, a) => Self::Plate(*function, *plate, f(a)),
            Self::Ref(node, at) => Self::Ref(*node, at.iter().map(f).collect()),
            Self::Unary(op, a) => Self::Unary(*op, f(a)),
            Self::Binary(op, a, b) => Self::Binary(*op, f(a), f(b)),
            Self::If(condition, a, b) => Self::If(f(condition), f(a), f(b)),
            Self::Pick(position, items, plate) => Self::Pick(f(position), items.iter().map(f).collect(), *plate),
            Self::Entry(Entry { table, at, plates }) => {
                Self::Entry(Entry { table: table.clone(), at: at.iter().map(f).collect(), plates: plates.clone() })
            }
            Self::Reduce(op, index, body) => Self::Reduce(*op, *index, f(body)),
            Self::Matrix { op, over, body, at } => {
                Self::Matrix { op: *op, over: *over, body: f(body), at: at.each_ref().map(f) }
            }
            Self::BSpline(plate, terms) => Self::BSpline(*plate, terms.each_ref().map(f)),
            Self::Unmatched(terms, plates) => Self::Unmatched(terms.iter().map(f).collect(), plates.clone()),
        }
    }

    /// Hashes all but the children.
    fn hash_operation(&self, hasher: &mut DefaultHasher) {
        std::mem::discriminant(self).hash(hasher);
        match self {
            Self::Number(value) => value.to_bits().hash(hasher),
            Self::Index(index) => index.hash(hasher),
            Self::Label(plate, label) => (plate, label).hash(hasher),
            Self::Size(plate) | Self::BSpline(plate, _) => plate.hash(hasher),
            Self::Plate(function, plate, _) => (function, plate).hash(hasher),
            Self::Ref(node, _) => node.hash(hasher),
            Self::Unary(op, _) => op.hash(hasher),
            Self::Binary(op, ..) => op.hash(hasher),
            Self::If(..) => {}
            Self::Pick(_, _, plate) => plate.hash(hasher),
            Self::Entry(entry) => (entry.table.identity, &entry.plates).hash(hasher),
            Self::Reduce(op, index, _) => (op, index).hash(hasher),
            Self::Matrix { op, over, .. } => (op, over).hash(hasher),
            Self::Unmatched(_, plates) => plates.hash(hasher),
        }
    }
}

/// A 128-bit hash of what `write` writes.
pub(super) fn digest(write: impl FnOnce(&mut DefaultHasher)) -> u128 {
    let mut hasher = DefaultHasher::new();
    write(&mut hasher);
    let high = hasher.finish();
    hasher.write_u8(1);
    u128::from(high) << 64 | u128::from(hasher.finish())
}

impl Term {
    /// The term exactly as given. The operators and the other constructors also simplify.
    pub fn new(kind: Kind, span: Option<Span>) -> Self {
        let (mut free, mut nodes, children) = (Vec::new(), Vec::new(), kind.children());
        let identity = digest(|hasher| {
            kind.hash_operation(hasher);
            children.iter().for_each(|child| child.0.identity.hash(hasher));
        });
        for (place, child) in children.into_iter().enumerate() {
            free.extend(child.free().iter().filter(|index| place > 0 || !kind.bound().contains(index)));
            nodes.extend(child.nodes());
        }
        match kind {
            Kind::Index(index) => free.push(index),
            Kind::Ref(node, _) => nodes.push(node),
            _ => {}
        }
        free.sort();
        free.dedup();
        nodes.sort();
        nodes.dedup();
        Self(Arc::new(Shared { identity, kind, free, nodes, span }))
    }

    pub fn number(value: f64) -> Self {
        Self::new(Kind::Number(value), None)
    }

    pub fn index(index: Index) -> Self {
        Self::new(Kind::Index(index), None)
    }

    pub fn reference(node: NodeId, at: Vec<Term>) -> Self {
        Self::new(Kind::Ref(node, at), None)
    }

    pub fn kind(&self) -> &Kind {
        &self.0.kind
    }

    pub fn span(&self) -> Option<Span> {
        self.0.span
    }

    /// The free indices, sorted.
    pub fn free(&self) -> &[Index] {
        &self.0.free
    }

    pub fn has_any(&self, indices: &[Index]) -> bool {
        indices.iter().any(|index| self.free().contains(index))
    }

    /// The nodes that the term itself mentions, sorted. It does not look through a `let`.
    pub fn nodes(&self) -> &[NodeId] {
        &self.0.nodes
    }

    pub fn as_number(&self) -> Option<f64> {
        match self.kind() {
            Kind::Number(value) => Some(*value),
            _ => None,
        }
    }

    /// The item at this position, if it is a number that is in range.
    pub fn item_of<'a, T>(&self, items: &'a [T]) -> Option<&'a T> {
        items.get(self.as_number().filter(|number| number.fract() == 0.0 && *number >= 1.0)? as usize - 1)
    }

    pub fn as_index(&self) -> Option<Index> {
        match self.kind() {
            Kind::Index(index) => Some(*index),
            _ => None,
        }
    }

    /// Replaces free indices by terms, all at once, renaming any bound index that would capture one of theirs.
    pub fn substitute(&self, replacements: &[(Index, Term)]) -> Term {
        let changes: Vec<_> =
            replacements.iter().filter(|(index, by)| by.as_index() != Some(*index)).cloned().collect();
        self.replace(&changes, &mut FxHashMap::default())
    }

    pub fn rename(&self, from: Index, to: Index) -> Term {
        self.substitute(&[(from, Term::index(to))])
    }

    fn replace(&self, replacements: &[(Index, Term)], done: &mut FxHashMap<Term, Term>) -> Term {
        if !replacements.iter().any(|(index, _)| self.free().contains(index)) {
            return self.clone();
        }
        if let Some(known) = done.get(self) {
            return known.clone();
        }
        let kind = match self.kind() {
            Kind::Index(index) => {
                return replacements.iter().find(|(from, _)| from == index).map_or(self, |(_, by)| by).clone();
            }
            Kind::Reduce(op, index, body) => {
                let ([index], body) = body.replace_under([*index], replacements);
                Kind::Reduce(*op, index, body)
            }
            Kind::Matrix { op, over, body, at } => {
                let (over, body) = body.replace_under(*over, replacements);
                Kind::Matrix { op: *op, over, body, at: at.each_ref().map(|term| term.replace(replacements, done)) }
            }
            kind => kind.map(|child| child.replace(replacements, done)),
        };
        let result = Term::new(kind, self.span());
        done.insert(self.clone(), result.clone());
        result
    }

    fn replace_under<const N: usize>(&self, bound: [Index; N], replacements: &[(Index, Term)]) -> ([Index; N], Term) {
        let applies = |index: &Index| !bound.contains(index) && self.free().contains(index);
        let mut inner: Vec<_> = replacements.iter().filter(|(index, _)| applies(index)).cloned().collect();
        let arriving: Vec<Index> = inner.iter().flat_map(|(_, by)| by.free()).copied().collect();
        let mut taken = [&arriving, self.free(), &bound].concat();
        let renamed = bound.map(|index| {
            if !arriving.contains(&index) {
                return index;
            }
            let fresh = index.fresh(&taken);
            taken.push(fresh);
            inner.push((index, Term::index(fresh)));
            fresh
        });
        (renamed, self.substitute(&inner))
    }
}

impl PartialEq for Term {
    fn eq(&self, other: &Self) -> bool {
        self.0.identity == other.0.identity
    }
}

impl Eq for Term {}

impl Hash for Term {
    fn hash<H: Hasher>(&self, state: &mut H) {
        state.write_u64(self.0.identity as u64);
    }
}
