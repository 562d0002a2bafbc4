//! A score that is the log likelihood of a logistic regression, such as `y * x - softplus(x)` or
//! `y * log(p) + (1 - y) * log(1 - p)`. A Bernoulli density gives it and its slope in one pass.

use super::finite::stays_finite;
use super::link::{exponent, logit, one_less, one_more, unfolded};
use crate::eval::{Context, Domain};
use crate::infer::site::Site;
use crate::model::{Binary, Kind, Term, Unary};

/// A term that shares its parts can have too many to visit.
const MOST_PARTS: usize = 1000;

/// The outcome and the logit, if the score is their Bernoulli log probability on every row.
pub fn as_bernoulli(site: &Site, rows: &Domain, score: &Term) -> Option<[Term; 2]> {
    let x = parts(site, score, None).take(MOST_PARTS).find_map(|(_, part)| curve(site, &part))?.x;
    // The score is `outcome * x - trials * softplus(x)`.
    let (mut outcome, mut trials) = (Term::number(0.0), Term::number(0.0));
    for (count, (weight, part)) in parts(site, score, Some(&x)).enumerate() {
        if count == MOST_PARTS {
            return None;
        } else if part == x {
            outcome = outcome + weight;
            continue;
        }
        let Curve { sign, is_mirrored, .. } = curve(site, &part).filter(|curve| curve.x == x)?;
        let weight = Term::number(-sign) * weight;
        if is_mirrored {
            outcome = outcome + weight.clone();
        }
        trials = trials + weight;
    }
    let context = Context::once(site.model, &site.instance.values);
    let is_among = |term: &Term, allowed: &[f64]| context.evaluate(rows, term).iter().all(|x| allowed.contains(x));
    (is_among(&trials, &[1.0]) && is_among(&outcome, &[0.0, 1.0]) && stays_finite(site, rows, &x))
        .then_some([outcome, x])
}

/// `sign * softplus(x)`, or the same of `-x` if it is mirrored.
struct Curve {
    sign: f64,
    is_mirrored: bool,
    x: Term,
}

fn curve(site: &Site, term: &Term) -> Option<Curve> {
    let model = site.model;
    let (sign, x) = match term.kind() {
        Kind::Unary(Unary::Softplus, x) => (1.0, x.clone()),
        Kind::Unary(Unary::Log1p, odds) => (1.0, exponent(model, odds)?),
        Kind::Unary(Unary::Log, sum) if let Some(odds) = one_more(model, sum) => (1.0, exponent(model, &odds)?),
        Kind::Unary(Unary::Log, rest) if let Some(p) = one_less(model, rest) => (-1.0, logit(model, &p)?),
        Kind::Unary(Unary::Log, p) => (-1.0, -logit(model, p)?),
        _ => return None,
    };
    let x = unfolded(model, &x);
    let positive = x.without_minus().map(|positive| unfolded(model, &positive));
    Some(Curve { sign, is_mirrored: positive.is_some(), x: positive.unwrap_or(x) })
}

/// The term as a sum of parts, each with a weight that the data decide. `whole` is not taken apart.
fn parts<'a>(site: &'a Site, term: &Term, whole: Option<&'a Term>) -> impl Iterator<Item = (Term, Term)> + 'a {
    let is_known = |term: &Term| site.instance.forms.random_in([term]).is_empty();
    let mut waiting = vec![(Term::number(1.0), term.clone())];
    std::iter::from_fn(move || {
        loop {
            let (weight, term) = waiting.pop()?;
            let term = unfolded(site.model, &term);
            match term.kind() {
                _ if Some(&term) == whole => return Some((weight, term)),
                Kind::Unary(Unary::Neg, a) => waiting.push((-weight, a.clone())),
                Kind::Binary(Binary::Add, a, b) => waiting.extend([(weight.clone(), a.clone()), (weight, b.clone())]),
                Kind::Binary(Binary::Sub, a, b) => waiting.extend([(weight.clone(), a.clone()), (-weight, b.clone())]),
                Kind::Binary(Binary::Mul, a, b) if is_known(a) => waiting.push((weight * a.clone(), b.clone())),
                Kind::Binary(Binary::Mul, a, b) if is_known(b) => waiting.push((weight * b.clone(), a.clone())),
                Kind::If(condition, a, b) if is_known(condition) => {
                    waiting.push((weight.clone().guarded(Some(condition), 0.0), a.clone()));
                    waiting.push((Term::select(condition.clone(), Term::number(0.0), weight), b.clone()));
                }
                _ => return Some((weight, term)),
            }
        }
    })
}
