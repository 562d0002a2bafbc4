//! Densities that are spelt the long way: an inverse link that is written out, as in `Bernoulli(sigmoid(x))`, and a
//! Categorical with two labels. The density that takes `x` itself is faster, and keeps its digits where the probability
//! rounds to 1.

use super::finite::stays_finite;
use crate::distribution::{Family, Link};
use crate::infer::site::Site;
use crate::model::{Argument, Binary, FactorId, Kind, Model, Term, Unary};

/// The plainer family, and what takes the place of the value and of the last argument.
pub fn plainer(site: &Site, id: FactorId) -> Option<(Family, [Term; 2])> {
    let (model, factor) = (site.model, &site.model[id]);
    let argument = factor.arguments.last().filter(|_| factor.bounds.is_none() && factor.censoring.is_none())?;
    let with_link = |family, [value, term]: [Term; 2]| {
        let (family, x) = written_out(model, family, &term).filter(|(_, x)| stays_finite(site, site.domain(id), x))?;
        Some((family, [value, x]))
    };
    match factor.family {
        Family::Categorical(link) if !site.scope.unknown.any(factor.node) => {
            let operands = as_bernoulli(site, link, model.element(factor.node), argument)?;
            with_link(Family::Bernoulli(link), operands.clone()).or(Some((Family::Bernoulli(link), operands)))
        }
        family => with_link(family, [model.element(factor.node), argument.term.clone()]),
    }
}

/// Whether the value is one of two labels, and the log odds of that label, or its probability if the two are written as
/// `p` and `1 - p`. It is then the label of `p`, whose digits would not survive two subtractions.
fn as_bernoulli(site: &Site, link: Link, value: Term, Argument { term, inner, .. }: &Argument) -> Option<[Term; 2]> {
    let (model, label) = (site.model, *inner.first().filter(|&&label| site.instance.values.size(label) == 2)?);
    let [a, b] = [1.0, 2.0].map(|position| {
        let element = unfolded(model, &term.substitute(&[(label, Term::number(position))]));
        match element.kind() {
            Kind::Pick(position, items, _) if let Some(item) = position.item_of(items) => unfolded(model, item),
            _ => element,
        }
    });
    let is_rest = |rest: &Term, p: &Term| one_less(model, rest).as_ref() == Some(p);
    match link {
        Link::Canonical => Some([value - Term::number(1.0), b - a]),
        Link::Identity if is_rest(&a, &b) => Some([value - Term::number(1.0), b]),
        Link::Identity => is_rest(&b, &a).then(|| [Term::number(2.0) - value, a]),
    }
}

fn written_out(model: &Model, family: Family, argument: &Term) -> Option<(Family, Term)> {
    match family {
        Family::Bernoulli(Link::Identity) => Some((Family::Bernoulli(Link::Canonical), logit(model, argument)?)),
        Family::Binomial(Link::Identity) => Some((Family::Binomial(Link::Canonical), logit(model, argument)?)),
        Family::Poisson(Link::Identity) => Some((Family::Poisson(Link::Canonical), exponent(model, argument)?)),
        _ => None,
    }
}

/// The `x` of `sigmoid(x)`, `1 / (1 + exp(-x))` or `exp(x) / (1 + exp(x))`.
pub fn logit(model: &Model, term: &Term) -> Option<Term> {
    match unfolded(model, term).kind() {
        Kind::Unary(Unary::Sigmoid, x) => Some(x.clone()),
        Kind::Binary(Binary::Div, above, below) => {
            let x = exponent(model, &one_more(model, below)?)?;
            if above.is(1.0) { Some(-x) } else { exponent(model, above).filter(|own| *own == x) }
        }
        _ => None,
    }
}

/// The `x` of `1 + x`.
pub fn one_more(model: &Model, term: &Term) -> Option<Term> {
    let term = unfolded(model, term);
    let Kind::Binary(Binary::Add, a, b) = term.kind() else { return None };
    if a.is(1.0) { Some(b.clone()) } else { b.is(1.0).then(|| a.clone()) }
}

/// The `x` of `1 - x`.
pub fn one_less(model: &Model, term: &Term) -> Option<Term> {
    let term = unfolded(model, term);
    let Kind::Binary(Binary::Sub, one, x) = term.kind() else { return None };
    one.is(1.0).then(|| unfolded(model, x))
}

pub fn exponent(model: &Model, term: &Term) -> Option<Term> {
    if let Kind::Unary(Unary::Exp, x) = unfolded(model, term).kind() { Some(x.clone()) } else { None }
}

pub fn unfolded(model: &Model, term: &Term) -> Term {
    model.unfold(term).map_or_else(|| term.clone(), |body| unfolded(model, &body))
}
