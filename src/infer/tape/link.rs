//! An inverse link that is written out, as in `Bernoulli(sigmoid(x))`. The density that takes `x` itself is faster, and
//! keeps its digits where the probability rounds to 1.

use crate::distribution::{Family, Link};
use crate::eval::Context;
use crate::infer::site::Site;
use crate::model::{Binary, Factor, FactorId, Kind, Model, Term, Unary};

/// The family with its canonical link, and what takes the place of the last argument.
pub fn canonical(site: &Site, id: FactorId) -> Option<(Family, Term)> {
    // That density takes no infinity, such as the logarithm of an exposure of zero. Any values will show one.
    let (family, term) = written_out(site.model, &site.model[id])?;
    let mut values = site.instance.values.clone();
    for node in site.instance.forms.random_in([&term]).into_iter().filter(|&node| site.scope.unknown.any(node)) {
        values.get_mut(node).iter_mut().filter(|value| value.is_nan()).for_each(|value| *value = 1.0);
    }
    let at_one = Context::once(site.model, &values).evaluate(site.domain(id), &term);
    at_one.iter().all(|x| x.is_finite()).then_some((family, term))
}

fn written_out(model: &Model, factor: &Factor) -> Option<(Family, Term)> {
    let argument = &factor.arguments.last().filter(|_| factor.bounds.is_none() && factor.censoring.is_none())?.term;
    match factor.family {
        Family::Bernoulli(Link::Identity) => Some((Family::Bernoulli(Link::Canonical), logit(model, argument)?)),
        Family::Binomial(Link::Identity) => Some((Family::Binomial(Link::Canonical), logit(model, argument)?)),
        Family::Poisson(Link::Identity) => Some((Family::Poisson(Link::Canonical), exponent(model, argument)?)),
        _ => None,
    }
}

/// The `x` of `sigmoid(x)`, `1 / (1 + exp(-x))` or `exp(x) / (1 + exp(x))`.
fn logit(model: &Model, term: &Term) -> Option<Term> {
    match unfolded(model, term).kind() {
        Kind::Unary(Unary::Sigmoid, x) => Some(x.clone()),
        Kind::Binary(Binary::Div, above, below) => {
            let below = unfolded(model, below);
            let Kind::Binary(Binary::Add, a, b) = below.kind() else { return None };
            let x = exponent(model, if a.is(1.0) { b } else { b.is(1.0).then_some(a)? })?;
            if above.is(1.0) { Some(-x) } else { exponent(model, above).filter(|own| *own == x) }
        }
        _ => None,
    }
}

fn exponent(model: &Model, term: &Term) -> Option<Term> {
    if let Kind::Unary(Unary::Exp, x) = unfolded(model, term).kind() { Some(x.clone()) } else { None }
}

fn unfolded(model: &Model, term: &Term) -> Term {
    model.unfold(term).map_or_else(|| term.clone(), |body| unfolded(model, &body))
}
