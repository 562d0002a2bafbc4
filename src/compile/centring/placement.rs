//! Finds the term that shifts and scales a node before the data see it, as in `mu[k] + sigma[k] * raw[user, k]`.

use rustc_hash::{FxHashMap, FxHashSet};

use crate::compile::{Affine, Forms, Gaussian, Noise};
use crate::distribution::Family;
use crate::model::{Binary, Factor, Index, Kind, MatrixOp, Model, NodeId, Term, Unary};

/// Past any copy of an index that a model could need.
const SPARE_COPY: u32 = 1 << 20;

/// `offset + scale · (root · node)`, in the axes of the node.
#[derive(Clone, Debug, PartialEq)]
pub struct Placement {
    pub offset: Term,
    /// Positive.
    pub scale: Term,
    /// The matrix whose Cholesky factor mixes the last axis, with the indices of its rows and columns.
    pub mixer: Option<(Term, [Index; 2])>,
}

/// The search for one node's placement, through the terms that read it.
pub struct Search<'a> {
    forms: &'a Forms<'a>,
    node: NodeId,
    prior: &'a Gaussian,
    /// Whether a placement can be part of the node's prior.
    suits: &'a dyn Fn(&Placement) -> bool,
    seen: FxHashSet<Term>,
    /// Each outermost term that places the node, and the element that it gives.
    pub found: Vec<(Term, Vec<Term>, Placement)>,
}

impl Placement {
    pub fn terms(&self) -> impl Iterator<Item = &Term> {
        [&self.offset, &self.scale].into_iter().chain(self.mixer.iter().map(|(matrix, _)| matrix))
    }

    /// A term that is finite wherever the placement can be undone.
    pub fn probe(&self) -> Term {
        self.offset.clone() + Term::unary(Unary::Log, self.scale.clone())
    }

    /// The prior sd of a placed element.
    pub fn spread(&self, prior: &Gaussian) -> Term {
        let variance =
            self.mixer.as_ref().map_or_else(|| prior.variance(), |(matrix, over)| matrix.rename(over[1], over[0]));
        self.scale.clone() * Term::unary(Unary::Sqrt, variance)
    }

    /// The placed element, from the node's own.
    pub fn applied(&self, model: &Model, node: NodeId) -> Term {
        self.offset.clone() + self.scale.clone() * self.mixed(model.element(node), |root, _| root)
    }

    /// The node's own element, if it holds the placed ones.
    pub fn undone(&self, model: &Model, node: NodeId) -> Term {
        self.mixed((model.element(node) - self.offset.clone()) / self.scale.clone(), Term::inverse)
    }

    /// The product of a function of the Cholesky factor with a vector.
    fn mixed(&self, vector: Term, of_root: impl Fn(Term, [Index; 2]) -> Term) -> Term {
        let Some((matrix, over)) = self.mixer.clone() else { return vector };
        let root =
            Term::new(Kind::Matrix { op: MatrixOp::Cholesky, over, body: matrix, at: over.map(Term::index) }, None);
        (of_root(root, over) * vector.rename(over[0], over[1])).sum(over[1])
    }
}

impl<'a> Search<'a> {
    pub fn new(forms: &'a Forms<'a>, node: NodeId, prior: &'a Gaussian, suits: &'a dyn Fn(&Placement) -> bool) -> Self {
        Self { forms, node, prior, suits, seen: FxHashSet::default(), found: Vec::new() }
    }

    pub fn visit(&mut self, term: &Term) {
        if !self.forms.mentions(term, &[self.node]) || !self.seen.insert(term.clone()) {
            return;
        }
        // A `let` is searched as it is written, which is where its term will be replaced.
        if let Kind::Ref(node, _) = term.kind()
            && let Some(body) = self.forms.model[*node].body()
        {
            self.visit(body);
        } else if let Some((at, placement)) = self.placement(term).filter(|(_, found)| (self.suits)(found)) {
            self.found.push((term.clone(), at, placement));
        } else {
            term.kind().children().into_iter().for_each(|child| self.visit(child));
        }
    }

    fn placement(&self, term: &Term) -> Option<(Vec<Term>, Placement)> {
        let (model, axes) = (self.forms.model, &self.forms.model[self.node].axes);
        let Affine { offset, atoms } = self.forms.affine(term, &[self.node], term.free()).ok()?;
        let [atom] = &atoms[..] else { return None };
        let (mut at, mut scale, mut mixer) = (atom.at.clone(), atom.coefficient.clone(), None);
        match atom.summed[..] {
            _ if atom.guard.is_some() => return None,
            [] => {}
            [column] if self.has_standard_prior() && at.pop()?.as_index() == Some(column) => {
                let (rest, root) = split(model, &scale, column)?;
                let Kind::Matrix { op: MatrixOp::Cholesky, over, body, at: [row, own] } = root.kind() else {
                    return None;
                };
                let (last, set) = (*axes.last()?, |index: Index| model[index.plate].set);
                if own.as_index() != Some(column) || [over[0], over[1], column].map(set) != [set(last); 3] {
                    return None;
                }
                let over = (*over, [spare(last, axes.len()), spare(last, axes.len() + 1)]);
                let body = body.substitute(&[0, 1].map(|side| (over.0[side], Term::index(over.1[side]))));
                (scale, mixer) = (rest, Some((body, over.1)));
                at.push(row.clone());
                if at.iter().any(|position| position.has_any(&[column])) {
                    return None;
                }
            }
            _ => return None,
        }
        let is_scalable = scale.is(1.0)
            || matches!(self.prior.noise, Noise::Scalar { .. })
                && is_positive(model, &scale, &mut FxHashSet::default());
        let mixer = match mixer {
            None => None,
            Some((body, inner)) => {
                // The matrix is one for the whole vector, so it may not read the position along it.
                let (last, leading) = axes.split_last()?;
                let over = [*last, last.fresh(axes)];
                let renamed = [0, 1].map(|side| (inner[side], Term::index(over[side])));
                Some((abstracted(&body, &at[..leading.len()], leading, &inner)?.substitute(&renamed), over))
            }
        };
        let [offset, scale] = [offset, scale].map(|term| abstracted(&term, &at, axes, &[]));
        is_scalable.then_some((at, Placement { offset: offset?, scale: scale?, mixer }))
    }

    fn has_standard_prior(&self) -> bool {
        let constant = |term: &Term| self.forms.model.constant(term);
        constant(&self.prior.mean) == Some(0.0)
            && matches!(&self.prior.noise, Noise::Scalar { precision } if constant(precision) == Some(1.0))
    }
}

fn spare(index: Index, place: usize) -> Index {
    Index { copy: SPARE_COPY + place as u32, ..index }
}

/// A product as the factors that lack an index, and the one that has it.
fn split(model: &Model, term: &Term, index: Index) -> Option<(Term, Term)> {
    let times = |factor: &Term, (rest, found): (Term, Term)| (factor.clone() * rest, found);
    match term.kind() {
        Kind::Ref(..) => split(model, &model.unfold(term)?, index),
        Kind::Binary(Binary::Mul, a, b) if !a.has_any(&[index]) => Some(times(a, split(model, b, index)?)),
        Kind::Binary(Binary::Mul, a, b) if !b.has_any(&[index]) => Some(times(b, split(model, a, index)?)),
        _ => Some((Term::number(1.0), term.clone())),
    }
}

/// The term with each of the `axes` in the place of its position. None if any other index but the `kept` is left.
fn abstracted(term: &Term, positions: &[Term], axes: &[Index], kept: &[Index]) -> Option<Term> {
    let spares = Vec::from_iter(axes.iter().zip(0..).map(|(&axis, place)| spare(axis, place)));
    let marked =
        replaced(term, &Vec::from_iter(positions.iter().zip(spares.iter().copied())), &mut FxHashMap::default());
    let renamed = Vec::from_iter(spares.iter().zip(axes).map(|(&spare, &axis)| (spare, Term::index(axis))));
    let is_closed = marked.free().iter().all(|index| spares.contains(index) || kept.contains(index));
    is_closed.then(|| marked.substitute(&renamed))
}

fn replaced(term: &Term, positions: &[(&Term, Index)], done: &mut FxHashMap<Term, Term>) -> Term {
    if !positions.iter().any(|(position, _)| term.has_any(position.free())) {
        return term.clone();
    } else if let Some(&(_, index)) = positions.iter().find(|(position, _)| *position == term) {
        return Term::index(index);
    } else if let Some(known) = done.get(term) {
        return known.clone();
    }
    let mut bound = term.kind().bound();
    let kind = term.kind().map(|child| match std::mem::take(&mut bound) {
        [] => replaced(child, positions, done),
        hidden => {
            let visible = positions.iter().copied().filter(|(position, _)| !position.has_any(hidden));
            replaced(child, &Vec::from_iter(visible), &mut FxHashMap::default())
        }
    });
    done.entry(term.clone()).or_insert(Term::new(kind, term.span())).clone()
}

/// Whether a term is above zero wherever the unknowns have mass. The first part that may not be ends the search, so those
/// that were `seen` are.
fn is_positive(model: &Model, term: &Term, seen: &mut FxHashSet<Term>) -> bool {
    if !seen.insert(term.clone()) {
        return true;
    } else if let Some(value) = model.constant(term) {
        return value > 0.0;
    } else if let Some(body) = model.unfold(term) {
        return is_positive(model, &body, seen);
    }
    let is_floor = |bound: &Term| model.constant(bound).is_some_and(|bound| bound >= 0.0);
    let has_floor = |factor: &Factor| {
        factor.family.is_univariate() && factor.family.support().0 >= 0.0
            || factor.bounds.as_ref().is_some_and(|bounds| is_floor(&bounds[0]))
            || factor.family == Family::Uniform && is_floor(&factor.arguments[0].term)
    };
    match term.kind() {
        Kind::Ref(node, _) => {
            model[*node].is_random()
                && !model.is_discrete(*node)
                && model.factors_of(*node).all(|id| has_floor(&model[id]))
        }
        Kind::Unary(Unary::Exp, _) => true,
        Kind::Unary(Unary::Sqrt, a) | Kind::Binary(Binary::Pow, a, _) => is_positive(model, a, seen),
        Kind::Binary(Binary::Mul | Binary::Div, a, b) => is_positive(model, a, seen) && is_positive(model, b, seen),
        _ => false,
    }
}
