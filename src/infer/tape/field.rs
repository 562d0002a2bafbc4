//! An observed field whose terms each read one element, as a logistic regression does. Its normaliser is a product over
//! the elements, so each is a Bernoulli or a Categorical draw, and nothing need be summed.

use rustc_hash::FxHashMap;

use super::finite::is_finite_somewhere;
use super::summand::Draft;
use crate::compile::Discrete;
use crate::distribution::{Density, Family, Link};
use crate::eval::Domain;
use crate::infer::site::Site;
use crate::model::{Binary, Index, Kind, NodeId, Score, Term, Unary, ValueType};

/// Far above the copies that renaming makes, so no sum binds it.
const LABEL_COPY: u32 = 1 << 29;

/// None unless the sum is one such field and no more.
pub fn independent(site: &Site, sum: &Discrete) -> Option<Draft> {
    let (model, instance) = (site.model, site.instance);
    let field = model.field_of(*sum.scores.first()?).filter(|field| field.scores == sum.scores)?;
    let (&[node], [], []) = (&field.nodes[..], &sum.nodes[..], &sum.factors[..]) else { return None };
    let score_at = |value: Term| {
        let mut setting = Setting { site, node, value, done: FxHashMap::default() };
        field
            .scores
            .iter()
            .try_fold(Term::number(0.0), |total, &place| Some(total + setting.score(&model.scores[place])?))
    };
    let ((least, states), element) = (instance.states(node), model.element(node));
    let (family, value, logits, inner) = match model[node].values {
        _ if states == 2 => {
            let odds = score_at(Term::number(least + 1.0))? - score_at(Term::number(least))?;
            (Family::Bernoulli(Link::Canonical), element - Term::number(least), odds, Vec::new())
        }
        ValueType::Label(plate) => {
            let label = Index { plate, copy: LABEL_COPY };
            (Family::Categorical(Link::Canonical), element, score_at(Term::index(label))?, vec![label])
        }
        _ => return None,
    };
    // A field may rule a label out, where these densities take no infinity. Only a linear term is sure to stay finite.
    let (domain, mut unknowns) =
        (Domain::grid(&model[node].axes, &instance.values), instance.forms.random_in([&logits]));
    unknowns.retain(|&node| site.scope.unknown.any(node));
    let is_sound = instance.forms.affine(&logits, &unknowns, logits.free()).is_ok()
        && is_finite_somewhere(site, &domain.across(&inner, &instance.values), &logits)
        && is_finite_somewhere(site, &domain, &value);
    let operands = vec![(value, Vec::new()), (logits, inner)];
    is_sound.then(|| Draft { domain, density: Some(Density::new(family, states)), operands })
}

/// Writes a value in the place of the node's own element. It gives None for a term that reads any other.
struct Setting<'a> {
    site: &'a Site<'a>,
    node: NodeId,
    value: Term,
    done: FxHashMap<Term, Term>,
}

impl Setting<'_> {
    /// All that a score adds to one element.
    fn score(&mut self, Score { indices, guard, term, .. }: &Score) -> Option<Term> {
        let axes = &self.site.model[self.node].axes;
        let others = indices.iter().filter(|index| !axes.contains(index));
        // A sum would visit every row that such a guard leaves out.
        let is_sparse = guard.is_some() && others.clone().next().is_some();
        let term = self.term(term).filter(|_| !is_sparse && axes.iter().all(|axis| indices.contains(axis)))?;
        Some(others.fold(term.guarded(guard.as_ref(), 0.0), |term, &index| term.sum(index)))
    }

    fn term(&mut self, term: &Term) -> Option<Term> {
        let model = self.site.model;
        if !self.site.instance.forms.mentions(term, &[self.node]) {
            return Some(term.clone());
        } else if let Some(known) = self.done.get(term) {
            return Some(known.clone());
        }
        let result = match term.kind() {
            Kind::Ref(node, _) if *node == self.node => (*term == model.element(*node)).then(|| self.value.clone())?,
            Kind::Ref(node, _) if self.site.instance.forms.mentions(&model.element(*node), &[self.node]) => {
                self.term(&model.unfold(term)?)?
            }
            kind if kind.bound().iter().any(|index| model[self.node].axes.contains(index)) => return None,
            kind => {
                let children = kind.children().into_iter().map(|child| self.term(child));
                let mut children = children.collect::<Option<Vec<_>>>()?.into_iter();
                simplified(kind.map(|child| children.next().unwrap_or_else(|| child.clone())))
            }
        };
        self.done.insert(term.clone(), result.clone());
        Some(result)
    }
}

fn simplified(kind: Kind) -> Term {
    match kind {
        Kind::Unary(Unary::Neg, a) => -a,
        Kind::Binary(Binary::Mul, a, b) => a * b,
        Kind::Binary(op, a, b) => Term::binary(op, a, b),
        Kind::If(condition, a, _) if condition.is(1.0) => a,
        Kind::If(condition, _, b) if condition.is(0.0) => b,
        kind => Term::new(kind, None),
    }
}
