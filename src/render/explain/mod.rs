//! The mathematics of a plan, in the model's own symbols. Every formula is rewritten from the terms that run.

mod centring;
mod compound;
mod conjugate;
mod design;
mod dirichlet;
mod discrete;
mod gaussian;
mod general;
mod joint;
mod reasons;
mod scaled;
mod sheet;
mod shift;
#[cfg(test)]
mod tests;

use rustc_hash::{FxHashMap, FxHashSet};

pub use super::math::Notation;
use super::math::{Expr, Formula, Glyph, Page, Scope, phrase, table};
use crate::compile::{Forms, Goal, Method, Plan, Prior, Step, Update};
use crate::distribution::Family;
use crate::model::{FactorId, Model, NodeId};

/// The joint distribution, the conjugate pairs and each update. `steps` adds the working behind each.
pub fn explain(model: &Model, plan: &Plan, notation: Notation, steps: bool) -> String {
    page(model, plan, steps).print(notation)
}

/// The same, typeset.
pub fn html(model: &Model, plan: &Plan, steps: bool) -> String {
    page(model, plan, steps).html()
}

fn page(declared: &Model, plan: &Plan, steps: bool) -> Page {
    let (mut page, model) = (Page::default(), &*centring::stepped(declared, plan));
    let surroundings = Surroundings::new(model, plan);
    page.heading("Joint distribution");
    page.formulas(1, joint::factorisation(declared));
    page.formulas(1, joint::links(&Forms::new(declared)));
    centring::write(&mut page, declared, model, plan);

    let pairs = reasons::pairs(model, plan);
    if !pairs.is_empty() {
        page.heading(if plan.goal == Goal::Mle { "Why each maximum has a formula" } else { "Conjugate pairs" });
        page.formulas(1, pairs);
    }

    if !plan.refusals.is_empty() {
        page.heading("Not conjugate");
        general::refusals(model, plan).into_iter().for_each(|(depth, line)| page.prose(depth, line));
    }

    let mut title = "";
    for (place, step) in plan.steps.iter().enumerate() {
        let setting = surroundings.setting(step, steps);
        if title != setting.title() {
            title = setting.title();
            page.heading(title);
        }
        page.gap();
        setting.write(&mut page, place == 0);
    }
    if plan.steps.is_empty() {
        page.gap();
        page.prose(0, phrase("Nothing is unknown, so the evidence is the joint density at the data.", []));
    }

    page.gap();
    [reasons::legend(model, &page), reasons::notes(model, plan)]
        .concat()
        .into_iter()
        .for_each(|note| page.prose(0, note));
    page
}

/// The formulas of each step, a line each.
pub fn formulas(declared: &Model, plan: &Plan, notation: Notation) -> Vec<Vec<String>> {
    let model = &*centring::stepped(declared, plan);
    let surroundings = Surroundings::new(model, plan);
    let of_step = |step: &Step| {
        let Derivation { head, parameters, results, mut definitions, .. } = surroundings.setting(step, false).derive();
        let own = centring::changes(plan).filter(|change| step.update.nodes().contains(&change.node));
        let changes = own.map(|change| centring::definition(declared, model, change)).collect();
        let groups = [vec![head], parameters, results, changes].into_iter();
        groups.flat_map(|group| defined(group, &mut definitions)).map(|formula| formula.print(notation)).collect()
    };
    plan.steps.iter().map(of_step).collect()
}

/// The joint factorisation alone.
pub fn joint(model: &Model, notation: Notation) -> String {
    let mut page = Page::default();
    page.formulas(0, joint::factorisation(model));
    page.print(notation)
}

/// A short line for each step, with the methods in a column.
pub fn brief(declared: &Model, plan: &Plan) -> Vec<String> {
    let model = &*centring::stepped(declared, plan);
    let change =
        |change| [centring::definition(declared, model, change).print(Notation::Text), "change of variables".into()];
    let surroundings = Surroundings::new(model, plan);
    let row = |step: &Step| {
        let setting = surroundings.setting(step, false);
        let mut head = setting.headline(&setting.derive());
        let method = head.note.take().map_or_else(String::new, |note| note.print(Notation::Text));
        match &head.left {
            // The formula for a mode says nothing without the lines that define its symbols.
            Some(subject) if head.relation == Glyph::EQUALS => [subject.print(Notation::Text), method],
            _ => [head.print(Notation::Text), method],
        }
    };
    table(centring::changes(plan).map(change).chain(plan.steps.iter().map(row)).collect())
}

/// The formulas, and then those of the `waiting` definitions that they call for.
fn defined(mut formulas: Vec<Formula>, waiting: &mut Vec<Formula>) -> Vec<Formula> {
    let mut by_name: FxHashMap<String, Vec<usize>> = FxHashMap::default();
    for (place, definition) in waiting.iter().enumerate() {
        if let Some(Expr::Name(name)) = definition.left.as_ref().map(Expr::stem) {
            by_name.entry(name.clone()).or_default().push(place);
        }
    }
    let (mut unused, mut next) = (Vec::from_iter(waiting.drain(..).map(Some)), 0);
    while let Some(formula) = formulas.get(next) {
        let called = |part: &Expr| if let Expr::Name(name) = part { by_name.remove(name) } else { None };
        let places = Vec::from_iter(formula.parts().filter_map(called).flatten());
        formulas.extend(places.into_iter().filter_map(|place| unused[place].take()));
        next += 1;
    }
    waiting.extend(unused.into_iter().flatten());
    formulas
}

/// One step, worked out.
struct Derivation {
    head: Formula,
    /// The indices across which the step falls apart.
    independent: Vec<Expr>,
    parameters: Vec<Formula>,
    /// What follows from the parameters: marginals, predictions and the evidence.
    results: Vec<Formula>,
    /// Of the symbols invented for the step. Each is shown after its first use.
    definitions: Vec<Formula>,
    remarks: Vec<Expr>,
    working: Option<Working>,
}

/// The way from the log joint to a step's parameters. Each formula holds up to a constant.
struct Working {
    subject: Expr,
    /// The terms of the log joint that involve the subject.
    kept: Expr,
    /// What turns those into each of `collected` in turn.
    action: Expr,
    collected: Vec<Expr>,
}

/// What the steps of a plan share.
struct Surroundings<'a> {
    plan: &'a Plan,
    forms: Forms<'a>,
    /// By node: the active factors that declare or mention it.
    touching: Vec<Vec<FactorId>>,
}

/// A step, and what it needs to know of its surroundings.
struct Setting<'a> {
    model: &'a Model,
    plan: &'a Plan,
    step: &'a Step,
    forms: &'a Forms<'a>,
    touching: &'a [Vec<FactorId>],
    shows_working: bool,
}

impl<'a> Surroundings<'a> {
    fn new(model: &'a Model, plan: &'a Plan) -> Self {
        let (forms, mut touching) = (Forms::new(model), vec![Vec::new(); model.nodes.len()]);
        for id in model.factor_ids().filter(|&id| plan.facts.is_active(id)) {
            forms.random_around(id).into_iter().for_each(|node| touching[node.0].push(id));
        }
        Self { plan, forms, touching }
    }

    fn setting(&'a self, step: &'a Step, shows_working: bool) -> Setting<'a> {
        let Self { plan, forms, touching } = self;
        Setting { model: forms.model, plan, step, forms, touching, shows_working }
    }
}

impl Setting<'_> {
    fn derive(&self) -> Derivation {
        match &self.step.update {
            Update::Gaussian(block) => gaussian::derive(self, block),
            Update::Shift(found) => shift::derive(self, found),
            Update::Conjugate(conjugate) if conjugate.prior == Prior::Dirichlet => dirichlet::derive(self, conjugate),
            Update::Conjugate(conjugate) => conjugate::derive(self, conjugate),
            Update::Scaled(block, scale) => scaled::derive(self, block, scale),
            Update::Discrete(sum) | Update::Switched(sum, _) => discrete::derive(self, sum),
            Update::General(general) => general::derive(self, general),
            Update::Barren(node) => {
                let mut parameters: Vec<Formula> =
                    self.model.factors_of(*node).map(|id| joint::statement(self.model, &self.model[id])).collect();
                Derivation {
                    head: parameters.remove(0),
                    independent: Vec::new(),
                    parameters,
                    results: Vec::new(),
                    definitions: Vec::new(),
                    remarks: Vec::new(),
                    working: None,
                }
            }
        }
    }

    /// Only the first step writes out the log joint, which all of them share.
    fn write(&self, page: &mut Page, is_first: bool) {
        let derivation = self.derive();
        page.formulas(1, [self.headline(&derivation)]);
        let Derivation { head, parameters, results, mut definitions, remarks, working, .. } = derivation;
        let is_worked = working.is_some();
        let depth = if is_worked { 4 } else { 2 };
        if let Some(Working { subject, kept, action, collected }) = working {
            let (whole, left) = match self.plan.goal {
                Goal::Mle => ("log likelihood", Expr::Call("log L", vec![subject.clone()])),
                _ => ("log joint", Expr::Call("log p", vec![subject.clone().given(vec![Expr::Glyph(Glyph::REST)])])),
            };
            let line = |right: Expr| Formula::equation(left.clone(), right + Expr::Glyph(Glyph::CONSTANT));
            if is_first {
                page.prose(2, phrase(&format!("1. Write the {whole}."), []));
                page.formulas(depth, [joint::log_joint(self.forms, self.plan)]);
            } else {
                page.prose(2, phrase(&format!("1. Start from the same {whole}."), []));
            }
            page.prose(2, phrase("2. Keep the terms in {}.", [subject]));
            page.formulas(depth, defined(vec![line(kept)], &mut definitions));
            page.prose(2, phrase("3. {}", [action]));
            let lines = collected.into_iter().map(line).enumerate();
            let lines = lines.map(|(place, line)| Formula { left: line.left.filter(|_| place == 0), ..line });
            page.formulas(depth, defined(lines.collect(), &mut definitions));
            page.prose(2, phrase("4. Read off the parameters.", []));
        }
        page.formulas(depth, defined(parameters, &mut definitions));
        if is_worked && self.plan.goal.is_estimate() {
            let is_simplex = matches!(&self.step.update, Update::Conjugate(found) if found.prior == Prior::Dirichlet);
            let constraint = if is_simplex { ", with a Lagrange multiplier to hold the sum at 1" } else { "" };
            page.prose(2, phrase(&format!("5. Set the derivative to zero{constraint}."), []));
            page.formulas(depth, [head]);
        } else if is_worked && !results.is_empty() {
            page.prose(2, phrase("5. Integrate over the posterior.", []));
        }
        page.formulas(depth, defined(results, &mut definitions));
        remarks.into_iter().for_each(|remark| page.prose(depth, remark));
    }

    fn title(&self) -> &'static str {
        match (&self.step.update, self.step.method, self.plan.goal) {
            (Update::Barren(_), ..) => "Barren nodes, on which nothing observed depends",
            (_, Method::Gibbs | Method::Collapsed | Method::Slice | Method::Nuts, _) => {
                "Full conditionals, drawn in turn"
            }
            (_, Method::ConditionalMode, _) => "Conditional modes, taken in turn until nothing moves",
            (_, Method::JunctionTree, Goal::Map | Goal::Mle) => "At the estimate",
            (_, _, Goal::Map) => "Posterior mode",
            (_, _, Goal::Mle) => "Maximum likelihood",
            _ => "Posterior",
        }
    }

    /// The head, with the method as its note.
    fn headline(&self, derivation: &Derivation) -> Formula {
        let mut method = match (&self.step.update, self.step.method) {
            (Update::Barren(_), Method::ClosedForm) => phrase("closed form, from its parents", []),
            (_, Method::Forward) => phrase("forward, from its parents", []),
            (_, Method::ClosedForm) if self.plan.goal.is_estimate() => phrase("closed form, the mode", []),
            (_, Method::ClosedForm) => phrase("closed form", []),
            (Update::Barren(_), Method::JunctionTree) => phrase("a mixture, from its parents", []),
            (_, Method::JunctionTree) => phrase("junction tree", []),
            (Update::Discrete(sum), _) => {
                phrase(if sum.is_joint { "Gibbs, as one block" } else { "Gibbs, one element at a time" }, [])
            }
            (Update::Shift(_), _) => phrase("Gibbs, along a line", []),
            (_, Method::Gibbs) => phrase("Gibbs", []),
            (_, Method::Collapsed) => phrase("collapsed, by slice sampling", []),
            (_, Method::Slice) => phrase("slice sampling", []),
            (_, Method::Nuts) => phrase("NUTS", []),
            (_, Method::Lbfgs) => phrase("L-BFGS", []),
            (_, Method::ConditionalMode) => phrase("the mode given {}", [Expr::listed(self.blanket())]),
        };
        if !derivation.independent.is_empty() {
            method = phrase("{}, independent across {}", [method, Expr::listed(derivation.independent.clone())]);
        }
        derivation.head.clone().noting(Expr::list(derivation.head.note.iter().cloned().chain([method])))
    }

    /// The subject's distribution, or its mode if the goal is an estimate.
    fn head(&self, subject: Expr, law: Expr, mode: Expr) -> Formula {
        match self.plan.goal.is_estimate() {
            true => Formula::equation(subject, mode),
            false => Formula::new(subject.given(self.blanket()), Glyph::FOLLOWS, law),
        }
    }

    fn is_exact(&self) -> bool {
        self.plan.goal == Goal::Posterior && self.step.method == Method::ClosedForm
    }

    /// The random nodes that share an active factor with the step's own.
    fn blanket(&self) -> Vec<Expr> {
        let (model, own) = (self.model, FxHashSet::from_iter(self.step.update.nodes()));
        let factors = FxHashSet::from_iter(own.iter().flat_map(|node| &self.touching[node.0]));
        let mut nodes: Vec<NodeId> = factors.into_iter().flat_map(|&id| self.forms.random_around(id)).collect();
        // An unknown on another branch of a child has no bearing on a closed form.
        nodes.retain(|&node| self.step.method != Method::ClosedForm || !self.plan.facts.is_unknown(node));
        nodes.retain(|node| !own.contains(node));
        nodes.sort();
        nodes.dedup();
        Scope::new(model).nodes(&nodes)
    }

    fn has_proper_prior(&self, node: NodeId) -> bool {
        self.model.factors_of(node).all(|id| self.model[id].family != Family::Flat)
    }

    /// The data, if this step alone gives their probability.
    fn evidence(&self) -> Option<Vec<Expr>> {
        let (facts, own) = (&self.plan.facts, FxHashSet::from_iter(self.step.update.nodes()));
        let is_covered = |node: NodeId| own.contains(&node) && !facts.pinned[node.0] && self.has_proper_prior(node);
        let data = || Vec::from_iter(self.model.node_ids().filter(|node| facts.pinned[node.0]));
        let is_whole = || self.model.node_ids().all(|node| !facts.is_unknown(node) || is_covered(node));
        (self.is_exact() && is_whole()).then(|| Scope::new(self.model).nodes(&data()))
    }

    /// Bayes' rule, solved for the evidence.
    fn evidence_by_ratio(&self) -> Option<Formula> {
        let (data, own) = (self.evidence()?, Scope::new(self.model).nodes(&self.step.update.nodes()));
        let joint = Expr::Call("log p", [data.clone(), own.clone()].concat());
        let posterior = Expr::Call("log p", vec![Expr::list(own).given(data.clone())]);
        Some(
            Formula::equation(Expr::Call("log p", data), joint - posterior)
                .noting(phrase("the log evidence, at any point", [])),
        )
    }
}
