//! The words around the formulas: why each pair is conjugate, and what the plan drops, assumes and watches.

use rustc_hash::FxHashSet;

use super::design::unit_symbol;
use crate::compile::{Block, Conjugate, Forms, Goal, Linear, Method, Plan, Prior, Step, Update, centrable};
use crate::distribution::Family;
use crate::model::{Factor, FactorId, Model, NodeId};
use crate::render::math::{Expr, Fence, Formula, Glyph, Page, Scope, glyph, phrase};

/// A line for each parent and child that the plan treats as conjugate.
pub fn pairs(model: &Model, plan: &Plan) -> Vec<Formula> {
    let (mut pairs, mut seen) = (Vec::new(), FxHashSet::default());
    for step in &plan.steps {
        let found = match &step.update {
            Update::Gaussian(block) | Update::Switched(_, block) => linear_pairs(model, plan, block),
            Update::Conjugate(conjugate) => table_pairs(model, plan, conjugate),
            Update::Scaled(block, scale) => {
                [linear_pairs(model, plan, block), table_pairs(model, plan, scale)].concat()
            }
            Update::Shift(_) | Update::Discrete(_) | Update::General(_) | Update::Barren(_) => Vec::new(),
        };
        let ends = |pair: &Formula| (pair.left.as_ref().map(Expr::key), pair.right.key());
        pairs.extend(found.into_iter().filter(|pair| seen.insert(ends(pair))));
    }
    pairs
}

fn linear_pairs(model: &Model, plan: &Plan, block: &Block) -> Vec<Formula> {
    let scope = Scope::new(model);
    let of_factor = |linear: &Linear| {
        let child = &model[linear.gaussian.factor];
        let mut parents: Vec<NodeId> = linear.mean.atoms.iter().map(|atom| atom.node).collect();
        parents.sort();
        parents.dedup();
        let (first, parents) = (*parents.first()?, scope.nodes(&parents));
        let prior = model.factors_of(first).next().map_or(Family::Flat, |id| model[id].family);
        let name = |parent: &Expr| match *parent == scope.node(child.node) {
            true => phrase("its other elements", []),
            false => parent.clone(),
        };
        let names = Expr::listed(parents.iter().map(name).collect());
        let reason = phrase("the mean of {} is linear in {}", [variate(&scope, child), names]);
        Some(pair(plan, Expr::list(parents), scope.node(child.node), [prior, child.family], reason))
    };
    block.factors.iter().filter_map(of_factor).collect()
}

fn table_pairs(model: &Model, plan: &Plan, conjugate: &Conjugate) -> Vec<Formula> {
    let scope = Scope::new(model);
    let pairs = conjugate.contributions.iter().map(|contribution| {
        let factor = &model[contribution.factor];
        let (parent, child) = (scope.node(conjugate.node), scope.node(factor.node));
        let link = match conjugate.prior {
            Prior::Dirichlet if !contribution.at.is_empty() => "a row of ",
            _ if contribution.coefficient.is(1.0) => "",
            _ => "a multiple of ",
        };
        let template = format!("the {} of {{}} is {link}{{}}", contribution.rule.role);
        let filling = if contribution.is_complement { Expr::ONE - parent.clone() } else { parent.clone() };
        let mut reason = phrase(&template, [variate(&scope, factor), filling]);
        if let Some(guard) = &contribution.guard {
            reason = phrase("{} where {}", [reason, scope.term(guard)]);
        }
        pair(plan, parent, child, [conjugate.prior.family(), factor.family], reason)
    });
    pairs.collect()
}

/// What the parameters of a factor describe.
fn variate(scope: &Scope, factor: &Factor) -> Expr {
    let node = scope.node(factor.node);
    if let Family::LogNormal(_) = factor.family { Expr::Call("log", vec![node]) } else { node }
}

fn pair(plan: &Plan, parent: Expr, child: Expr, families: [Family; 2], reason: Expr) -> Formula {
    let note = match plan.goal {
        Goal::Mle => reason,
        _ => phrase(&format!("{}–{}: {{}}", families[0].name(), families[1].name()), [reason]),
    };
    Formula::new(parent, glyph("→", r"\to"), child).noting(note)
}

/// What holds of the plan as a whole.
pub fn notes(model: &Model, plan: &Plan) -> Vec<Expr> {
    let (scope, facts, mut notes) = (Scope::new(model), &plan.facts, Vec::new());
    let names = |nodes: &[NodeId]| Expr::listed(scope.nodes(nodes));
    let is_dropped = |&id: &FactorId| facts.is_unknown(model[id].node) && !facts.is_active(id);
    let elements = |id: FactorId| {
        let node = scope.node(model[id].node);
        model[id].guard.as_ref().map_or(node.clone(), |guard| phrase("{} where {}", [node, scope.term(guard)]))
    };
    let dropped: Vec<Expr> = model.factor_ids().filter(is_dropped).map(elements).collect();
    if plan.goal == Goal::Mle && !dropped.is_empty() {
        notes.push(phrase("Maximum likelihood drops the prior on {}.", [Expr::listed(dropped)]));
    }
    for (rotation, plate) in plan.rotations.iter().filter_map(|rotation| Some((rotation, rotation.relabelled?))) {
        let note = "The labels of {} can be swapped. Convergence is judged on the distribution of {}.";
        notes.push(phrase(note, [Expr::name(&model[plate].name), scope.node(model[rotation.factor].node)]));
    }
    for rotation in plan.rotations.iter().filter(|rotation| rotation.relabelled.is_none()) {
        let note = "The data fix only the product of {}, which can rotate. Convergence is judged on the mean of {}.";
        notes.push(phrase(note, [names(&rotation.factors), scope.node(model[rotation.factor].node)]));
    }
    let relaxed = plan.steps.iter().flat_map(|step| match &step.update {
        Update::Gaussian(block) if plan.is_relaxed(block) => &block.nodes[..],
        _ => &[],
    });
    let relaxed: Vec<NodeId> = relaxed.copied().collect();
    let note = "To mix faster, draws of {} overshoot: from d above the mean, the next is centred d/2 below, with 3/4 of the variance.";
    notes.extend((!relaxed.is_empty()).then(|| phrase(note, [names(&relaxed)])));
    let observed: Vec<NodeId> = model.node_ids().filter(|&node| model[node].is_observed()).collect();
    let note = match facts.sizes {
        None => "Without data, the plan assumes that nothing observed depends on a missing value of {}.",
        Some(_) => "Sums, counts and products leave out any missing value of {} on which nothing observed depends.",
    };
    notes.extend((!observed.is_empty()).then(|| phrase(note, [names(&observed)])));
    let may_split = |block: &Block| {
        block.nodes.len() > 1 && !block.is_batched() && block.nodes.iter().any(|&node| !model[node].axes.is_empty())
    };
    let is_joint = |step: &Step| {
        step.method != Method::ClosedForm && matches!(&step.update, Update::Gaussian(block) if may_split(block))
    };
    if facts.sizes.is_none() && plan.steps.iter().any(is_joint) {
        notes.push(phrase("With large plates, nodes that share a step here may be updated one after another.", []));
    }
    let centred = if facts.sizes.is_none() { centrable(&Forms::new(model), plan) } else { Vec::new() };
    let note = "On large data, {} would be centred. With the data, this page shows those steps.";
    notes.extend((!centred.is_empty()).then(|| phrase(note, [names(&centred)])));
    notes
}

/// The sentence that explains a part of a formula, if it is one kind of sign.
type Gloss<'a> = &'a dyn Fn(&Expr) -> Option<Expr>;

/// The signs on the page that a reader may not know.
pub fn legend(model: &Model, page: &Page) -> Vec<Expr> {
    let unit = unit_symbol(model);
    let entries: [Gloss; 4] = [
        &|part| match part {
            Expr::Fenced(Fence::Bars, plate) => {
                Some(phrase("{} is the size of the plate {}.", [part.clone(), plate[0].clone()]))
            }
            _ => None,
        },
        &|part| match part {
            Expr::Element(array, at) if **array == unit => Some(phrase(
                "{} is the vector with 1 at position {} and 0 elsewhere.",
                [part.clone(), Expr::tuple(at.clone())],
            )),
            _ => None,
        },
        &|part| (*part == Expr::Glyph(Glyph::ONES)).then(|| phrase("{} is a vector of ones.", [part.clone()])),
        &|part| match part {
            Expr::Fenced(Fence::Square, items) if items.len() == 1 && items[0].is_condition() => {
                Some(phrase("A condition in square brackets is 1 where it holds and 0 elsewhere.", []))
            }
            _ => None,
        },
    ];
    entries.into_iter().filter_map(|entry| page.parts().find_map(entry)).collect()
}
