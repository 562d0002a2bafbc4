//! The mathematics of a plan, in the model's own symbols. Every formula is rewritten from the terms that run.

mod conjugate;
mod design;
mod gaussian;
mod joint;
mod reasons;
mod scaled;
mod sheet;

pub use super::math::Notation;
use super::math::{Expr, Formula, Glyph, Page, Scope, phrase};
use crate::compile::{Forms, Goal, Method, Plan, Step, Update};
use crate::distribution::Family;
use crate::model::{FactorId, Model, NodeId};

/// The joint distribution, the conjugate pairs and each update. `steps` adds the working behind each.
pub fn explain(model: &Model, plan: &Plan, notation: Notation, steps: bool) -> String {
    let mut page = Page::default();
    page.heading("Joint distribution");
    page.formulas(1, joint::factorisation(model));

    let pairs = reasons::pairs(model, plan);
    if !pairs.is_empty() {
        page.heading("Conjugate pairs");
        page.formulas(1, pairs);
    }

    let mut title = "";
    for step in &plan.steps {
        let setting = Setting::new(model, plan, step, steps);
        if title != setting.title() {
            title = setting.title();
            page.heading(title);
        }
        page.gap();
        setting.write(&mut page);
    }
    if plan.steps.is_empty() {
        page.gap();
        page.prose(0, phrase("Nothing is unknown, so the evidence is the joint density at the data.", []));
    }

    page.gap();
    reasons::notes(model, plan).into_iter().for_each(|note| page.prose(0, note));
    page.print(notation)
}

/// The formulas of one step, a line each.
pub fn formulas(model: &Model, plan: &Plan, step: &Step, notation: Notation) -> Vec<String> {
    let Derivation { head, formulas, .. } = Setting::new(model, plan, step, false).derive();
    std::iter::once(head).chain(formulas).map(|formula| formula.print(notation)).collect()
}

/// The joint factorisation alone.
pub fn joint(model: &Model, notation: Notation) -> String {
    let mut page = Page::default();
    page.formulas(0, joint::factorisation(model));
    page.print(notation)
}

/// A short line for each step, with the methods in a column.
pub fn brief(model: &Model, plan: &Plan) -> Vec<String> {
    let heads = plan.steps.iter().map(|step| {
        let setting = Setting::new(model, plan, step, false);
        setting.headline(&setting.derive())
    });
    Formula::table(heads.collect())
}

/// One step, worked out.
struct Derivation {
    head: Formula,
    /// The indices across which the step falls apart.
    independent: Vec<Expr>,
    formulas: Vec<Formula>,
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

/// A step, and what it needs to know of its surroundings.
struct Setting<'a> {
    model: &'a Model,
    plan: &'a Plan,
    step: &'a Step,
    forms: Forms<'a>,
    shows_working: bool,
}

impl<'a> Setting<'a> {
    fn new(model: &'a Model, plan: &'a Plan, step: &'a Step, shows_working: bool) -> Self {
        Self { model, plan, step, forms: Forms::new(model), shows_working }
    }

    fn derive(&self) -> Derivation {
        match &self.step.update {
            Update::Gaussian(block) => gaussian::derive(self, block),
            Update::Conjugate(conjugate) => conjugate::derive(self, conjugate),
            Update::Scaled(block, scale) => scaled::derive(self, block, scale),
            Update::Barren(node) => {
                let mut formulas: Vec<Formula> =
                    self.model.factors_of(*node).map(|id| joint::statement(self.model, &self.model[id])).collect();
                let head = formulas.remove(0);
                Derivation { head, independent: Vec::new(), formulas, remarks: Vec::new(), working: None }
            }
        }
    }

    fn write(&self, page: &mut Page) {
        let derivation = self.derive();
        page.formulas(1, [self.headline(&derivation)]);
        let Derivation { formulas, remarks, working, .. } = derivation;
        let depth = if working.is_some() { 4 } else { 2 };
        if let Some(Working { subject, kept, action, collected }) = working {
            let active: Vec<FactorId> = self.model.factor_ids().filter(|&id| self.plan.facts.is_active(id)).collect();
            let left = Expr::Call("log p", vec![subject.clone().given(vec![Expr::Glyph(Glyph::REST)])]);
            let line = |right: Expr| Formula::equation(left.clone(), right + Expr::Glyph(Glyph::CONSTANT));
            page.prose(2, phrase("1. Write the log joint.", []));
            page.formulas(depth, [joint::log_joint(&self.forms, &active)]);
            page.prose(2, phrase("2. Keep the terms in {}.", [subject]));
            page.formulas(depth, [line(kept)]);
            page.prose(2, phrase("3. {}", [action]));
            let lines = collected.into_iter().map(line).enumerate();
            page.formulas(depth, lines.map(|(place, line)| Formula { left: line.left.filter(|_| place == 0), ..line }));
            page.prose(2, phrase("4. Read off the parameters.", []));
        }
        page.formulas(depth, formulas);
        remarks.into_iter().for_each(|remark| page.prose(depth, remark));
    }

    fn title(&self) -> &'static str {
        match (&self.step.update, self.step.method, self.plan.goal) {
            (Update::Barren(_), ..) => "Barren nodes, on which nothing observed depends",
            (_, Method::Gibbs, _) => "Full conditionals, drawn in turn",
            (_, Method::ConditionalMode, _) => "Conditional modes, taken in turn until nothing moves",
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
            (_, Method::Gibbs) => phrase("Gibbs", []),
            (_, Method::ConditionalMode) => phrase("the mode given {}", [Expr::list(self.blanket())]),
        };
        if !derivation.independent.is_empty() {
            method = phrase("{}, independent across {}", [method, Expr::list(derivation.independent.clone())]);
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
        let (model, own) = (self.model, self.step.update.nodes());
        let factors = model.factor_ids().filter(|&id| self.plan.facts.is_active(id)).map(|id| &model[id]);
        let members = factors.map(|factor| self.forms.random_in(factor.terms().chain([&model.element(factor.node)])));
        let mut nodes: Vec<NodeId> =
            members.filter(|nodes| nodes.iter().any(|node| own.contains(node))).flatten().collect();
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
        let (facts, own) = (&self.plan.facts, self.step.update.nodes());
        let is_covered = |node: NodeId| own.contains(&node) && !facts.pinned[node.0] && self.has_proper_prior(node);
        let data: Vec<NodeId> = self.model.node_ids().filter(|node| facts.pinned[node.0]).collect();
        let is_whole = self.model.node_ids().all(|node| !facts.is_unknown(node) || is_covered(node));
        (self.is_exact() && is_whole).then(|| Scope::new(self.model).nodes(&data))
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
#[cfg(test)]
mod scratch;
