//! A Dirichlet full conditional: the weight of each label is the prior's, plus a count over the children.

use super::compound;
use super::conjugate::log;
use super::sheet::Sheet;
use super::{Derivation, Setting, Working};
use crate::compile::{Conjugate, Statistic};
use crate::model::Term;
use crate::render::math::{Expr, Formula, Glyph, phrase};

pub fn derive(setting: &Setting, conjugate: &Conjugate) -> Derivation {
    let mut sheet = Sheet::new(setting.model, &setting.plan.facts);
    sheet.focus_on(setting.model[conjugate.node].axes.iter().copied());
    let scope = sheet.scope();
    let (across, own) = sheet.focus.split_at(sheet.focus.len() - 1);
    let (independent, label, labels) = (scope.indices(across), scope.indices(own), scope.domain(own, None));
    let vector = scope.node(conjugate.node).at(independent.clone());
    let (element, size) = (vector.clone().at(label.clone()), scope.count(own));
    let weights = sheet.symbol(&["α", "a", "γ"]);
    let weight = weights.clone().at(label.clone());
    let (prior, counts) = (of_prior(&mut sheet, conjugate), of_children(&mut sheet, conjugate));

    // Without a prior, the likelihood is the kernel itself.
    let offset = if conjugate.priors.is_empty() { Expr::ZERO } else { Expr::ONE };
    let sum = weight.clone().over(Glyph::SUM, labels.clone());
    let total = sheet.define(&["α₀", "a₀", "γ₀"], Vec::new(), sum, None);
    let mode = (weight.clone() - offset.clone()) / (total.clone() - offset.clone() * size);
    let subject = if setting.plan.goal.is_estimate() { element.clone() } else { vector.clone() };
    let head = setting.head(subject, Expr::Call("Dirichlet", vec![weights.clone()]), mode);
    let mut parameters = vec![Formula::equation(weight.clone(), prior.clone() + counts.iter().cloned().sum())];

    let mut results = Vec::new();
    if setting.is_exact() {
        let marginal = Expr::Call("Beta", vec![weight.clone(), total.clone() - weight.clone()]);
        results.push(Formula::new(element.clone().given(setting.blanket()), Glyph::FOLLOWS, marginal));
        let predict = |child| compound::prediction(&sheet, child, [weights.clone(), total.clone()]);
        results.extend(conjugate.contributions.iter().filter_map(predict));
        results.extend(setting.evidence_by_ratio());
    } else if setting.plan.goal.is_estimate() {
        // Only the head uses the total, and a head defines nothing.
        let place = sheet.definitions.iter().position(|definition| definition.left.as_ref() == Some(&total));
        parameters.extend(place.map(|place| sheet.definitions.remove(place)));
    }

    let kernel = |power: Expr| (power * log(element.clone())).over(Glyph::SUM, labels.clone());
    let working = setting.shows_working.then(|| {
        let powers = std::iter::once(prior - offset.clone()).chain(counts);
        Working {
            subject: vector,
            kept: powers.filter(|power| *power != Expr::ZERO).map(kernel).sum(),
            action: phrase("Collect the terms in each {}.", [log(element.clone())]),
            collected: vec![kernel(weight - offset)],
        }
    });
    Derivation { head, independent, parameters, results, definitions: sheet.definitions, remarks: Vec::new(), working }
}

fn of_prior(sheet: &mut Sheet, conjugate: &Conjugate) -> Expr {
    let axes = &sheet.model[conjugate.node].axes;
    let at: Vec<Term> = axes.iter().copied().map(Term::index).collect();
    let weights = conjugate.priors.iter().map(|(id, [_, concentration])| {
        let rows = sheet.rows(*id, axes, None, &at);
        sheet.total(&rows, rows.show(concentration))
    });
    weights.sum()
}

fn of_children(sheet: &mut Sheet, conjugate: &Conjugate) -> Vec<Expr> {
    let counts = conjugate.contributions.iter().filter_map(|child| {
        let Statistic::Counts { label, weight } = &child.statistic else { return None };
        let at: Vec<Term> = child.at.iter().chain([label]).cloned().collect();
        let rows = sheet.rows(child.factor, &child.rows, child.guard.as_ref(), &at);
        Some(sheet.total(&rows, rows.show(weight)))
    });
    counts.collect()
}
