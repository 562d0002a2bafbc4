//! The change of variables that centres a factor.

use std::borrow::Cow;

use crate::compile::{Centring, Change, Plan};
use crate::model::Model;
use crate::render::math::{Expr, Formula, Page, Scope, phrase};

/// The model that the steps are about, with a prime on each centred node.
pub fn stepped<'m>(model: &'m Model, plan: &Plan) -> Cow<'m, Model> {
    let Some(centring) = &plan.centring else { return Cow::Borrowed(model) };
    let mut primed = centring.model.clone();
    centring.changes.iter().for_each(|change| primed.nodes[change.node.0].name.push('′'));
    Cow::Owned(primed)
}

pub fn changes(plan: &Plan) -> impl Iterator<Item = &Change> {
    plan.centring.iter().flat_map(|centring| &centring.changes)
}

pub fn definition(model: &Model, primed: &Model, change: &Change) -> Formula {
    let [old, new] = [model, primed].map(|model| Scope::new(model).within(&model[change.node].axes));
    Formula::equation(new.term(&primed.element(change.node)), old.term(&change.held))
}

pub fn write(page: &mut Page, model: &Model, primed: &Model, plan: &Plan) {
    if plan.centring.is_some() {
        page.heading("Change of variables");
    }
    for change in changes(plan) {
        let prior = primed.factors_of(change.node).map(|id| super::joint::statement(primed, &primed[id]));
        page.formulas(1, [definition(model, primed, change)].into_iter().chain(prior));
        let scope = Scope::new(model);
        let parts = [Expr::number(Centring::WEAK), Expr::listed(scope.nodes(&change.parents)), scope.node(change.node)];
        let remark = "If warm-up finds that the data give a row under {} of the precision of its prior, some sweeps also draw {} given {}.";
        page.prose(2, phrase(remark, parts));
    }
}
