//! A step that has no conjugate form: its density, up to a constant, and the reason.

use super::{Derivation, Setting, joint};
use crate::compile::{General, Method, Plan};
use crate::model::{Model, NodeId};
use crate::render::math::{Expr, Formula, Glyph, Scope, glyph, phrase, spare_name};

pub fn derive(setting: &Setting, general: &General) -> Derivation {
    let (model, scope) = (setting.model, Scope::new(setting.model));
    let moved = |&node: &NodeId| match Vec::from_iter(general.elements_of(node).map(|own| scope.term(&own.term))) {
        none if none.is_empty() => vec![scope.node(node)],
        elements => elements,
    };
    let subject = Expr::list(Vec::from_iter(general.nodes.iter().flat_map(moved)));
    let (sum, mut general) = (general.summed.clone().unwrap_or_default(), general.clone());
    general.factors.extend(&sum.factors);
    general.factors.retain(|&id| !joint::is_member(model, &model[id]));
    general.scores.extend(&sum.scores);
    let factors = general.factors.iter().map(|&id| joint::density(model, &model[id]));
    let scores = general.scores.iter().map(|&place| Expr::Call("exp", vec![joint::total(model, &model.scores[place])]));
    let mut parameters: Vec<Formula> =
        factors.chain(scores.map(|score| Formula::continued(Glyph::TIMES, score))).collect();

    let mut involved = setting.forms.random_in(
        general
            .factors
            .iter()
            .flat_map(|&id| model[id].terms())
            .chain(general.scores.iter().map(|&place| &model.scores[place].term)),
    );
    involved.extend(general.factors.iter().map(|&id| model[id].node));
    involved.retain(|node| !general.nodes.contains(node) && !sum.nodes.contains(node));
    involved.sort();
    involved.dedup();
    let (integrated, others): (Vec<_>, Vec<_>) =
        involved.into_iter().partition(|node| general.integrated.contains(node));
    let in_part = general.nodes.iter().filter(|&&node| general.elements_of(node).next().is_some());
    let rests = in_part.map(|&node| phrase("the rest of {}", [scope.node(node)]));
    let others = Vec::from_iter(scope.nodes(&others).into_iter().chain(rests));
    let conditional = subject.clone().given(others.clone());
    let mut remarks = Vec::new();
    if !integrated.is_empty() {
        let block = Expr::list(scope.nodes(&integrated));
        let rest = Expr::Call("p", vec![block.clone().given(vec![Expr::Glyph(Glyph::REST)])]);
        let at_mean = phrase("all at the mean of {}", [block.clone()]);
        parameters.push(Formula::continued(Glyph::TIMES, Expr::Number(1.0) / rest).noting(at_mean));
        remarks.push(phrase(
            "The last factor is the full conditional of the next step. Dividing by it integrates out {}.",
            [block],
        ));
    }
    if sum.scores.iter().any(|&place| model.field_of(place).is_some()) {
        parameters.push(Formula::continued(Glyph::TIMES, Expr::Number(1.0) / Expr::Name(spare_name(model, &["Z"]))));
        remarks.push(phrase(
            "A junction tree gives the normaliser, and the slopes of its logarithm are expected counts.",
            [],
        ));
    }
    if !sum.nodes.is_empty() {
        remarks.push(phrase(
            "This is summed over {} by a junction tree, whose expected counts give the gradient.",
            [Expr::listed(scope.nodes(&sum.nodes))],
        ));
    }
    if let Some(first) = parameters.first_mut() {
        (first.left, first.relation) = (Some(Expr::Call("p", vec![conditional.clone()])), glyph("∝", r"\propto"));
    }
    let head = match setting.step.method {
        Method::Lbfgs => Formula::equation(subject, Expr::Call("argmax", vec![Expr::Call("p", vec![conditional])])),
        _ if others.is_empty() => Formula::new(subject, glyph("|", r"\mid"), phrase("nothing", [])),
        _ => Formula::new(subject, glyph("|", r"\mid"), Expr::list(others)),
    };
    let axes = general.separation.axes.iter().filter(|_| setting.step.method == Method::Slice);
    let independent = scope.indices(&axes.map(|&place| model[general.nodes[0]].axes[place]).collect::<Vec<_>>());
    Derivation { head, independent, parameters, results: Vec::new(), definitions: Vec::new(), remarks, working: None }
}

/// For each node with no conjugate update: why, the term to blame as the model wrote it, and what would be conjugate.
pub fn refusals(model: &Model, plan: &Plan) -> Vec<(usize, Expr)> {
    let mut lines = Vec::new();
    for (node, refusal) in &plan.refusals {
        let words = |text: &str| Expr::Words(text.replace('`', ""));
        let (line, written) = model.quote(refusal.span);
        lines.push((1, phrase("{}: {}.", [Scope::new(model).node(*node), words(&refusal.reason)])));
        lines.push((2, phrase(&format!("Line {line}, at “{{}}”: {{}}."), [words(&written), words(&refusal.label)])));
        lines.extend(refusal.help.map(|help| (2, phrase("For a conjugate model: {}.", [words(help)]))));
    }
    lines
}
