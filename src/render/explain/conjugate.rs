//! Full conditionals from the conjugacy table: each parameter is the prior's, plus a sum over the children.

use super::design::precision_matrix;
use super::sheet::Sheet;
use super::{Derivation, Setting, Working};
use crate::compile::{Conjugate, Contribution, Prior, Statistic};
use crate::model::{FactorId, Index, Term};
use crate::render::math::{Expr, Formula, phrase};

/// How a family is written. With parameters `[a, b]`, its log density is `kernel(x, a + offset, b)`.
pub struct Style {
    /// Names for the parameters, in order of preference.
    symbols: &'static [[&'static str; 2]],
    pub law: fn(Expr, Expr) -> Expr,
    pub kernel: fn(Expr, Expr, Expr) -> Expr,
    /// Of the number of rows of a matrix.
    offset: fn(Expr) -> Expr,
    /// Where the kernel is greatest.
    peak: fn(Expr, Expr) -> Expr,
    /// The two functions of the node that the kernel is linear in.
    statistics: fn(Expr) -> [Expr; 2],
}

pub fn style(prior: Prior) -> Style {
    const SCALAR: &[[&str; 2]] = &[["a", "b"], ["α", "β"], ["a′", "b′"]];
    const MATRIX: &[[&str; 2]] = &[["ν", "S"], ["ν′", "S′"]];
    match prior {
        Prior::Gamma => Style {
            symbols: SCALAR,
            law: |a, b| Expr::Call("Gamma", vec![a, b.keyed("rate")]),
            kernel: |x, a, b| a * log(x.clone()) - b * x,
            offset: |_| -Expr::ONE,
            peak: |a, b| a / b,
            statistics: |x| [log(x.clone()), x],
        },
        Prior::InvGamma => Style {
            symbols: SCALAR,
            law: |a, b| Expr::Call("InvGamma", vec![a, b]),
            kernel: |x, a, b| -(a * log(x.clone())) - b / x,
            offset: |_| Expr::ONE,
            peak: |a, b| b / a,
            statistics: |x| [log(x.clone()), Expr::ONE / x],
        },
        Prior::Wishart => Style {
            symbols: MATRIX,
            law: |df, s| Expr::Call("Wishart", vec![df, s.inverse()]),
            kernel: |x, df, s| Expr::HALF * df * log_det(x.clone()) - half_trace(s, x),
            offset: |size| -size - Expr::ONE,
            peak: |df, s| df * s.inverse(),
            statistics: |x| [log_det(x.clone()), x],
        },
        Prior::InvWishart => Style {
            symbols: MATRIX,
            law: |df, s| Expr::Call("InvWishart", vec![df, s]),
            kernel: |x, df, s| -(Expr::HALF * df * log_det(x.clone())) - half_trace(s, x.inverse()),
            offset: |size| size + Expr::ONE,
            peak: |df, s| s / df,
            statistics: |x| [log_det(x.clone()), x.inverse()],
        },
    }
}

fn log(x: Expr) -> Expr {
    Expr::Call("log", vec![x])
}

fn log_det(x: Expr) -> Expr {
    Expr::Call("log det", vec![x])
}

fn half_trace(a: Expr, b: Expr) -> Expr {
    Expr::HALF * Expr::Call("tr", vec![Expr::chain([a, b])])
}

/// The parameters of one draw of a node, factor by factor.
pub struct Tally {
    pub style: Style,
    pub node: Expr,
    pub symbols: [Expr; 2],
    /// Zero without a prior: the likelihood is the kernel itself.
    pub offset: Expr,
    priors: [Expr; 2],
    children: Vec<(FactorId, [Expr; 2])>,
}

pub fn derive(setting: &Setting, conjugate: &Conjugate) -> Derivation {
    let mut sheet = Sheet::new(setting.model, &setting.plan.facts);
    let tally = Tally::new(&mut sheet, conjugate);
    let ([a, b], [first, second]) = (tally.symbols.clone(), tally.totals(|_| true));
    let mode = (tally.style.peak)(a.clone() + tally.offset.clone(), b.clone());
    let head = setting.head(tally.node.clone(), (tally.style.law)(a.clone(), b.clone()), mode);
    let mut formulas = vec![Formula::equation(a.clone(), first), Formula::equation(b.clone(), second)];
    formulas.extend(sheet.definitions.clone());
    formulas.extend(setting.evidence_by_ratio());
    let working = setting.shows_working.then(|| Working {
        subject: tally.node.clone(),
        kept: tally.kernels(),
        action: phrase("Collect the terms in {} and in {}.", (tally.style.statistics)(tally.node.clone())),
        collected: vec![(tally.style.kernel)(tally.node.clone(), a + tally.offset.clone(), b)],
    });
    Derivation { head, independent: sheet.scope().indices(&sheet.focus), formulas, remarks: Vec::new(), working }
}

impl Tally {
    pub fn new(sheet: &mut Sheet, conjugate: &Conjugate) -> Self {
        let (style, axes) = (style(conjugate.prior), &sheet.model[conjugate.node].axes);
        let (separate, own) = axes.split_at(axes.len() - conjugate.prior.family().rank());
        sheet.focus_on(separate.iter().copied());
        let scope = sheet.scope();
        let node = scope.node(conjugate.node).at(scope.indices(&sheet.focus));
        let symbols = sheet.pair(style.symbols);
        let offset = if conjugate.priors.is_empty() {
            Expr::ZERO
        } else {
            (style.offset)(scope.count(&own[..own.len().min(1)]))
        };
        let priors = conjugate.priors.iter().map(|(id, terms)| of_prior(sheet, *id, terms)).fold(NOTHING, add);
        let children = conjugate.contributions.iter().map(|child| (child.factor, of_child(sheet, child))).collect();
        Self { style, node, symbols, offset, priors, children }
    }

    /// The two parameters. The first takes in only the children that are `counted`.
    pub fn totals(&self, counted: impl Fn(FactorId) -> bool) -> [Expr; 2] {
        let children = self.children.iter().cloned();
        children.map(|(id, [a, b])| [if counted(id) { a } else { Expr::ZERO }, b]).fold(self.priors.clone(), add)
    }

    /// The log density of each factor, as far as it involves the node.
    pub fn kernels(&self) -> Expr {
        let prior = add(self.priors.clone(), [self.offset.clone(), Expr::ZERO]);
        let parts = std::iter::once(prior).chain(self.children.iter().map(|(_, part)| part.clone()));
        parts.filter(|part| *part != NOTHING).map(|[a, b]| (self.style.kernel)(self.node.clone(), a, b)).sum()
    }
}

const NOTHING: [Expr; 2] = [Expr::ZERO, Expr::ZERO];

fn add([a, b]: [Expr; 2], [c, d]: [Expr; 2]) -> [Expr; 2] {
    [a + c, b + d]
}

fn of_prior(sheet: &mut Sheet, id: FactorId, terms: &[Term; 2]) -> [Expr; 2] {
    let factor = &sheet.model[id];
    let at: Vec<Term> = factor.indices.iter().map(|&index| Term::index(index)).collect();
    let rows = sheet.rows(id, &factor.indices, None, &at);
    let own: &[Index] = &factor.own;
    let parts = [rows.show(&terms[0]), sheet.array(&rows.scope, &rows.pin(&terms[1]), own, &["S₀", "T₀"])];
    parts.map(|part| sheet.total(&rows, part))
}

fn of_child(sheet: &mut Sheet, child: &Contribution) -> [Expr; 2] {
    let rows = sheet.rows(child.factor, &child.rows, child.guard.as_ref(), &child.at);
    let residual = |sheet: &mut Sheet, vector: &Term, along: &[Index]| {
        sheet.array(&rows.scope, &rows.pin(vector), along, &["ε", "r"])
    };
    let statistic = match &child.statistic {
        Statistic::Scalar(term) => rows.show(term),
        Statistic::Outer { weight, index, vector } => rows.show(weight) * residual(sheet, vector, &[*index]).outer(),
        Statistic::Quadratic { vector, noise } => {
            let precision = precision_matrix(sheet, &rows, noise);
            Expr::HALF * residual(sheet, vector, &sheet.model[child.factor].own).quadratic(precision)
        }
    };
    [rows.show(&child.count), statistic].map(|part| sheet.total(&rows, part))
}
