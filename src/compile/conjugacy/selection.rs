//! How an argument uses a node of probabilities, which stays conjugate only if it is chosen and never rescaled.

use crate::compile::form::{Blame, Forms, MAX_CASES, is_at};
use crate::model::{Binary, Kind, Model, NodeId, Term, Unary, ValueType};

/// `target[at]`, or 1 less that, where `guard` holds.
pub struct Selection {
    pub guard: Option<Term>,
    pub at: Vec<Term>,
    pub is_complement: bool,
}

/// The cases in which the term involves the target. Their guards are disjoint.
pub fn selections(forms: &Forms, term: &Term, target: NodeId) -> Result<Vec<Selection>, Blame> {
    let (model, free) = (forms.model, |part: &Term| !forms.mentions(part, &[target]));
    if free(term) {
        return Ok(Vec::new());
    }
    let blame = |reason| Blame { term: term.clone(), reason };
    let is = |part: &Term, value: f64| model.constant(part) == Some(value);
    let of = |part: &Term| selections(forms, part, target);
    let complement = |part: &Term| {
        Ok(of(part)?.into_iter().map(|case| Selection { is_complement: !case.is_complement, ..case }).collect())
    };
    let under = |part: &Term, guard: &Term| -> Result<Vec<Selection>, Blame> {
        let narrow = |case: Selection| Selection { guard: Term::both(Some(guard), case.guard.as_ref()), ..case };
        Ok(of(part)?.into_iter().map(narrow).collect())
    };
    let cases = match term.kind() {
        Kind::Ref(_, at) if !at.iter().all(free) => return Err(blame("uses it as an index")),
        Kind::Ref(node, at) if *node == target => vec![Selection { guard: None, at: at.clone(), is_complement: false }],
        Kind::Ref(..) => of(&model.unfold(term).ok_or(blame("depends on it through a recursion"))?)?,
        Kind::Binary(Binary::Sub, one, a) if is(one, 1.0) => complement(a)?,
        Kind::Binary(Binary::Add, a, one) if is(one, 1.0) && a.without_minus().is_some() => complement(&-a.clone())?,
        Kind::Binary(Binary::Add | Binary::Sub, a, zero) | Kind::Binary(Binary::Add, zero, a) if is(zero, 0.0) => {
            of(a)?
        }
        Kind::Binary(Binary::Mul | Binary::Div | Binary::Pow, a, one) | Kind::Binary(Binary::Mul, one, a)
            if is(one, 1.0) =>
        {
            of(a)?
        }
        Kind::Binary(Binary::Mul, a, switch) | Kind::Binary(Binary::Mul, switch, a)
            if free(switch) && is_indicator(model, switch) =>
        {
            under(a, switch)?
        }
        Kind::If(condition, a, b) if free(condition) => {
            under(a, condition)?.into_iter().chain(under(b, &condition.negated_condition())?).collect()
        }
        Kind::Pick(position, items, _) if free(position) => {
            let cases = items.iter().enumerate().map(|(place, item)| under(item, &is_at(position, place)));
            cases.collect::<Result<Vec<_>, _>>()?.into_iter().flatten().collect()
        }
        Kind::If(..) | Kind::Pick(..) | Kind::Entry(_) => return Err(blame("chooses a branch by its value")),
        Kind::Binary(Binary::Mul | Binary::Div, ..) => return Err(blame("rescales it")),
        Kind::Binary(Binary::Add | Binary::Sub, ..) => return Err(blame("adds something else to it")),
        _ => return Err(blame("transforms it")),
    };
    if cases.len() > MAX_CASES { Err(blame("has too many branches to follow")) } else { Ok(cases) }
}

/// Whether a term is always 0 or 1, so that multiplying by it is a branch.
fn is_indicator(model: &Model, term: &Term) -> bool {
    use Binary::{Eq, Ge, Gt, Le, Lt, Ne};
    match term.kind() {
        Kind::Ref(node, _) => match model.unfold(term) {
            Some(body) => is_indicator(model, &body),
            None => model[*node].body().is_none() && model[*node].values == ValueType::Binary,
        },
        Kind::Unary(Unary::Not, _) | Kind::Binary(Eq | Ne | Lt | Le | Gt | Ge, ..) => true,
        Kind::Binary(Binary::Sub, one, a) => one.is(1.0) && is_indicator(model, a),
        _ => false,
    }
}
