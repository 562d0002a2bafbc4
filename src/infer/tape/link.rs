//! An inverse link that is written out, as in `Bernoulli(sigmoid(x))`. The density that takes `x` itself is faster, and
//! keeps its digits where the probability rounds to 1.

use crate::distribution::{Family, Link};
use crate::model::{Binary, Factor, Kind, Model, Term, Unary};

/// The family with its canonical link, and what takes the place of the last argument.
pub fn canonical(model: &Model, factor: &Factor) -> Option<(Family, Term)> {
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
