//! The predictive of a child that is not Gaussian, with its conjugate parent integrated out.

use super::sheet::Sheet;
use crate::compile::{Compound, Contribution};
use crate::distribution::Family;
use crate::model::Term;
use crate::render::math::{Expr, Formula, Glyph, phrase};

/// A new draw of an observed child. `a` and `b` are the parent's parameters, or a concentration and its sum.
pub fn prediction(sheet: &Sheet, child: &Contribution, [a, b]: [Expr; 2]) -> Option<Formula> {
    let factor = &sheet.model[child.factor];
    let compound = child.compound.as_ref().filter(|_| sheet.model[factor.node].is_observed())?;
    let rows = sheet.rows(child.factor, &factor.indices, child.guard.as_ref(), &child.at);
    let (a, b) = if child.is_complement { (b, a) } else { (a, b) };
    let (name, arguments) = match (compound, factor.family) {
        (Compound::BetaBinomial { .. }, Family::Bernoulli(_)) => ("Bernoulli", vec![a.clone() / (a + b)]),
        (Compound::BetaBinomial { trials }, _) => ("BetaBinomial", vec![rows.show(trials), a, b]),
        (Compound::DirichletMultinomial { .. }, Family::Categorical(_)) => ("Categorical", vec![a / b]),
        (Compound::DirichletMultinomial { trials }, _) => ("DirichletMultinomial", vec![rows.show(trials), a]),
        (Compound::NegBinomial { exposure }, _) => {
            ("NegBinomial", vec![times(rows.show(exposure), a.clone(), b).keyed("mean"), a.keyed("dispersion")])
        }
        (Compound::BetaPrime { shape, rate, is_reciprocal: true }, _) => {
            ("BetaPrime", vec![a, rows.show(shape), times(rows.show(rate), Expr::ONE, b).keyed("scale")])
        }
        (Compound::BetaPrime { shape, rate, .. }, family) => {
            let scale = times(rows.show(&rate.clone().pow(-1.0)), b, Expr::ONE).keyed("scale");
            match family {
                Family::Exponential(_) => ("Lomax", vec![a, scale]),
                _ => ("BetaPrime", vec![rows.show(shape), a, scale]),
            }
        }
    };
    let value = rows.show(&Term::reference(factor.node, factor.indices.iter().copied().map(Term::index).collect()));
    let note = rows.reach.map(|reach| phrase("where {}", [reach]));
    Some(Formula { note, ..Formula::new(phrase("new {}", [value]), Glyph::FOLLOWS, Expr::Call(name, arguments)) })
}

/// `factor · top / bottom`, as one fraction.
fn times(factor: Expr, top: Expr, bottom: Expr) -> Expr {
    match factor {
        Expr::Ratio(above, below) => *above * top / (*below * bottom),
        _ => factor * top / bottom,
    }
}
