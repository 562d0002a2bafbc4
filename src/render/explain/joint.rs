//! The joint distribution: a factor for each statement, repeated over its plates.

use std::collections::BTreeMap;

use crate::compile::{Forms, Plan};
use crate::distribution::Family;
use crate::model::{Argument, Factor, Model, NodeId, Role, Score, Term};
use crate::render::math::{Expr, Formula, Glyph, Scope, glyph, phrase, spare_name};

/// The factorisation, one factor a line.
pub fn factorisation(model: &Model) -> Vec<Formula> {
    let scope = Scope::new(model);
    let is_bare = |node: &NodeId| matches!(model[*node].role, Role::Bare);
    let mut lines: Vec<Formula> =
        model.factors.iter().filter(|factor| !is_member(model, factor)).map(|factor| density(model, factor)).collect();
    let bare = model.node_ids().filter(is_bare).map(|node| {
        let mut parents: Vec<NodeId> = model.parents(node).collect();
        parents.sort();
        Expr::Call("p", vec![scope.node(node).given(scope.nodes(&parents))])
    });
    let exp = |scores: &[usize]| {
        Expr::Call("exp", vec![scores.iter().map(|&place| total(model, &model.scores[place])).sum()])
    };
    let normaliser = Expr::Name(spare_name(model, &["Z"]));
    let fields = model.fields.iter().map(|field| exp(&field.scores) / normaliser.clone());
    let others = bare
        .chain(fields)
        .chain((0..model.scores.len()).filter(|&place| model.field_of(place).is_none()).map(|place| exp(&[place])));
    lines.extend(others.map(|factor| Formula::continued(Glyph::TIMES, factor)));

    let nodes: Vec<NodeId> = model.node_ids().filter(|node| model[*node].is_random() || is_bare(node)).collect();
    if let Some(first) = lines.first_mut() {
        (first.left, first.relation) = (Some(Expr::Call("p", scope.nodes(&nodes))), Glyph::EQUALS);
    }
    lines
}

/// Whether a factor only says that its node is in a field.
pub fn is_member(model: &Model, factor: &Factor) -> bool {
    factor.family == Family::Flat && model.is_finite(factor.node)
}

/// The `let`s through which a factor depends on a random node, without which the factorisation would hide its edges.
pub fn links(forms: &Forms) -> Vec<Formula> {
    let model = forms.model;
    let mut pending: Vec<&Term> = model.factors.iter().flat_map(Factor::terms).collect();
    let mut found = BTreeMap::new();
    while let Some(term) = pending.pop() {
        for &node in term.nodes() {
            if let Some(body) = model[node].body().filter(|&body| !forms.random_in([body]).is_empty())
                && found.insert(node, body).is_none()
            {
                pending.push(body);
            }
        }
    }
    let definition = |(node, body): (NodeId, &Term)| {
        let scope = Scope::new(model).within(&model[node].axes);
        Formula::equation(scope.term(&model.element(node)), scope.term(body))
    };
    found.into_iter().map(definition).collect()
}

/// The log of the product of the factors that the plan uses.
pub fn log_joint(forms: &Forms, plan: &Plan) -> Formula {
    let (model, scope) = (forms.model, Scope::new(forms.model));
    let factors: Vec<&Factor> =
        model.factor_ids().filter(|&id| plan.facts.is_active(id)).map(|id| &model[id]).collect();
    let mut nodes: Vec<NodeId> = factors.iter().map(|factor| factor.node).collect();
    nodes.sort();
    nodes.dedup();
    let mut fixed = forms.random_in(factors.iter().flat_map(|factor| factor.terms()));
    fixed.retain(|node| !nodes.contains(node));
    let left = Expr::Call("log p", vec![Expr::list(scope.nodes(&nodes)).given(scope.nodes(&fixed))]);
    let log_density = |factor: &Factor| {
        let scope = scope.within(&factor.indices);
        let log = Expr::Chain(vec![Expr::Glyph(glyph("log", r"\log")), law(&scope, factor)]);
        log.over(Glyph::SUM, scope.domain(&factor.indices, factor.guard.as_ref()))
    };
    Formula::equation(left, factors.into_iter().map(log_density).sum())
}

/// One statement, as `value ~ Family(…)`.
pub fn statement(model: &Model, factor: &Factor) -> Formula {
    let scope = Scope::new(model).within(&factor.indices);
    let law = Expr::Call(factor.family.name(), arguments(&scope, factor));
    let guard = factor.guard.iter().map(|guard| phrase("where {}", [scope.term(guard)]));
    Formula {
        note: note(constraints(&scope, factor).chain(guard)),
        ..Formula::new(value(&scope, factor), Glyph::FOLLOWS, law)
    }
}

pub fn density(model: &Model, factor: &Factor) -> Formula {
    let scope = Scope::new(model).within(&factor.indices);
    let product = law(&scope, factor).over(Glyph::PRODUCT, scope.domain(&factor.indices, factor.guard.as_ref()));
    Formula { note: note(constraints(&scope, factor)), ..Formula::continued(Glyph::TIMES, product) }
}

fn law(scope: &Scope, factor: &Factor) -> Expr {
    Expr::Call(factor.family.name(), vec![value(scope, factor).given(arguments(scope, factor))])
}

fn value(scope: &Scope, factor: &Factor) -> Expr {
    scope.node(factor.node).at(scope.indices(&factor.indices))
}

/// An argument shows its keyword where the model had to write it.
fn arguments(scope: &Scope, factor: &Factor) -> Vec<Expr> {
    let is_keyed = |name: &str| match name {
        "rate" | "scale" => matches!(factor.family, Family::Gamma(_) | Family::Exponential(_)),
        _ => ["sd", "var", "precision", "cov", "logit", "logits", "log_rate"].contains(&name),
    };
    let show = |(argument, name): (&Argument, &str)| {
        let value = scope.whole(&argument.term, &argument.inner);
        if is_keyed(name) { value.keyed(name) } else { value }
    };
    factor.arguments.iter().zip(factor.family.parameters().iter().map(|parameter| parameter.name)).map(show).collect()
}

fn constraints(scope: &Scope, factor: &Factor) -> impl Iterator<Item = Expr> {
    let bounds = factor.bounds.iter().map(|bounds| phrase("within {}", [Expr::tuple(scope.terms(bounds))]));
    let censoring = factor.censoring.iter().map(|found| {
        phrase("censored to {} if {}", [Expr::tuple(scope.terms(&found.bounds)), scope.term(&found.condition)])
    });
    bounds.chain(censoring).chain(factor.ordered.then(|| phrase("ordered", [])))
}

fn note(parts: impl Iterator<Item = Expr>) -> Option<Expr> {
    let parts: Vec<Expr> = parts.collect();
    (!parts.is_empty()).then(|| Expr::list(parts))
}

pub fn total(model: &Model, score: &Score) -> Expr {
    let scope = Scope::new(model).within(&score.indices);
    scope.term(&score.term).over(Glyph::SUM, scope.domain(&score.indices, score.guard.as_ref()))
}
