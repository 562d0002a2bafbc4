//! Full conditionals from the conjugacy table: each parameter is the prior's, plus a sum over the children.

use super::compound;
use super::design::precision_matrix;
use super::sheet::Sheet;
use super::{Derivation, Setting, Working};
use crate::compile::{Conjugate, Contribution, Gaussian, Noise, Prior, Statistic};
use crate::model::{FactorId, Index, Term};
use crate::render::math::{Expr, Formula, Glyph, Scope, phrase};

/// How a family is written. Its log density is the `kernel` at its parameters plus their `offsets`.
pub struct Style {
    /// Names for the parameters, in order of preference.
    symbols: &'static [[&'static str; 2]],
    pub law: fn(Expr, Expr) -> Expr,
    pub kernel: fn(Expr, Expr, Expr) -> Expr,
    /// Of the number of rows of a matrix.
    offsets: fn(Expr) -> [Expr; 2],
    /// Where the kernel is greatest.
    peak: fn(Expr, Expr) -> Expr,
    /// The two functions of the node that the kernel is linear in.
    statistics: fn(Expr) -> [Expr; 2],
}

pub fn style(prior: Prior) -> Style {
    const SCALAR: &[[&str; 2]] = &[["a", "b"], ["α", "β"], ["a′", "b′"]];
    const MATRIX: &[[&str; 2]] = &[["ν", "S"], ["ν′", "S′"]];
    match prior {
        Prior::Beta => Style {
            symbols: SCALAR,
            law: |a, b| Expr::Call("Beta", vec![a, b]),
            kernel: |x, a, b| a * log(x.clone()) + b * log(Expr::ONE - x),
            offsets: |_| [-Expr::ONE, -Expr::ONE],
            peak: |a, b| a.clone() / (a + b).with_numbers_added(),
            statistics: |x| [log(x.clone()), log(Expr::ONE - x)],
        },
        Prior::Dirichlet => unreachable!("a Dirichlet has one parameter, and a derivation of its own"),
        Prior::Gamma => Style {
            symbols: SCALAR,
            law: |a, b| Expr::Call("Gamma", vec![a, b.keyed("rate")]),
            kernel: |x, a, b| a * log(x.clone()) - times(b, x),
            offsets: |_| [-Expr::ONE, Expr::ZERO],
            peak: |a, b| a / b,
            statistics: |x| [log(x.clone()), x],
        },
        Prior::InvGamma => Style {
            symbols: SCALAR,
            law: |a, b| Expr::Call("InvGamma", vec![a, b]),
            kernel: |x, a, b| -(a * log(x.clone())) - b / x,
            offsets: |_| [Expr::ONE, Expr::ZERO],
            peak: |a, b| b / a,
            statistics: |x| [log(x.clone()), Expr::ONE / x],
        },
        Prior::Wishart => Style {
            symbols: MATRIX,
            law: |df, s| Expr::Call("Wishart", vec![df, s.inverse()]),
            kernel: |x, df, s| Expr::HALF * df * log_det(x.clone()) - half_trace(s, x),
            offsets: |size| [-size - Expr::ONE, Expr::ZERO],
            peak: |df, s| df * s.inverse(),
            statistics: |x| [log_det(x.clone()), x],
        },
        Prior::InvWishart => Style {
            symbols: MATRIX,
            law: |df, s| Expr::Call("InvWishart", vec![df, s]),
            kernel: |x, df, s| -(Expr::HALF * df * log_det(x.clone())) - half_trace(s, x.inverse()),
            offsets: |size| [size + Expr::ONE, Expr::ZERO],
            peak: |df, s| s / df,
            statistics: |x| [log_det(x.clone()), x.inverse()],
        },
    }
}

pub fn log(x: Expr) -> Expr {
    Expr::Call("log", vec![x])
}

fn log_det(x: Expr) -> Expr {
    Expr::Call("log det", vec![x])
}

/// `a · x`, with `x` ahead of a ∑ that would otherwise need brackets.
fn times(a: Expr, x: Expr) -> Expr {
    if matches!(a.clone().factors().last(), Some(Expr::Over(..))) { x * a } else { a * x }
}

/// `½ tr(a b)`, where 1 stands for the identity.
fn half_trace(a: Expr, b: Expr) -> Expr {
    let product = match a.clone().factors().last() {
        None => b,
        Some(Expr::Over(..)) => Expr::chain([b, a]),
        Some(_) => Expr::chain([a, b]),
    };
    Expr::HALF * Expr::Call("tr", vec![product])
}

/// The parameters of one draw of a node, factor by factor.
pub struct Tally {
    pub style: Style,
    pub node: Expr,
    pub symbols: [Expr; 2],
    /// Zero without a prior: the likelihood is the kernel itself.
    offsets: [Expr; 2],
    /// The number of rows of a matrix.
    size: Expr,
    priors: [Expr; 2],
    children: Vec<(FactorId, [Expr; 2])>,
}

pub fn derive(setting: &Setting, conjugate: &Conjugate) -> Derivation {
    let mut sheet = Sheet::new(setting.model, &setting.plan.facts);
    let tally = Tally::new(&mut sheet, conjugate);
    let ([a, b], [first, second]) = (tally.symbols.clone(), tally.totals(|_| true));
    let [c, d] = tally.coefficients();
    let mode = (tally.style.peak)(c.clone(), d.clone());
    let head = setting.head(tally.node.clone(), (tally.style.law)(a.clone(), b.clone()), mode);
    let parameters = vec![Formula::equation(a, first), Formula::equation(b, second)];
    let children = conjugate.contributions.iter().filter(|_| setting.is_exact());
    let mut results: Vec<Formula> = children.filter_map(|child| tally.prediction(&mut sheet, child)).collect();
    results.extend(setting.evidence_by_ratio());
    let working = setting.shows_working.then(|| Working {
        subject: tally.node.clone(),
        kept: tally.kernels(&sheet),
        action: phrase("Collect the terms in {} and in {}.", (tally.style.statistics)(tally.node.clone())),
        collected: vec![(tally.style.kernel)(tally.node.clone(), c, d)],
    });
    let independent = sheet.scope().indices(&sheet.focus);
    Derivation { head, independent, parameters, results, definitions: sheet.definitions, remarks: Vec::new(), working }
}

impl Tally {
    pub fn new(sheet: &mut Sheet, conjugate: &Conjugate) -> Self {
        let (style, axes) = (style(conjugate.prior), &sheet.model[conjugate.node].axes);
        let (separate, own) = axes.split_at(axes.len() - conjugate.prior.family().rank());
        sheet.focus_on(separate.iter().copied());
        let scope = sheet.scope();
        let node = scope.node(conjugate.node).at(scope.indices(&sheet.focus));
        let symbols = sheet.pair(style.symbols);
        let size = scope.count(&own[..own.len().min(1)]);
        let offsets = if conjugate.priors.is_empty() { NOTHING } else { (style.offsets)(size.clone()) };
        let priors = conjugate.priors.iter().map(|(id, terms)| of_prior(sheet, *id, terms)).fold(NOTHING, add);
        let children = conjugate.contributions.iter().map(|child| (child.factor, of_child(sheet, child))).collect();
        Self { style, node, symbols, offsets, size, priors, children }
    }

    /// The arguments of the kernel, in terms of the symbols.
    pub fn coefficients(&self) -> [Expr; 2] {
        add(self.symbols.clone(), self.offsets.clone())
    }

    /// The two parameters. The first takes in only the children that are `counted`.
    pub fn totals(&self, counted: impl Fn(FactorId) -> bool) -> [Expr; 2] {
        let children = self.children.iter().cloned();
        children.map(|(id, [a, b])| [if counted(id) { a } else { Expr::ZERO }, b]).fold(self.priors.clone(), add)
    }

    /// A Normal whose variance is `spread` times the node's (or its inverse's), with the node integrated out. Under a
    /// matrix, it is for one `element` of the vector.
    pub fn student(&self, sheet: &mut Sheet, element: Option<(&Scope, Index)>, mean: Expr, spread: Expr) -> Expr {
        let [a, b] = self.symbols.clone();
        let (df, unit) = match element {
            Some((scope, index)) => {
                let df = sheet.define(&["df"], Vec::new(), a - self.size.clone() + Expr::ONE, None);
                (df.clone(), b.at(scope.indices(&[index, index])) / df)
            }
            None => (Expr::Number(2.0) * a.clone(), b / a),
        };
        let scale = match spread {
            Expr::Ratio(top, bottom) if *top == Expr::ONE => unit / *bottom,
            _ => unit * spread,
        };
        Expr::Call("StudentT", vec![df, mean, scale.keyed("scale²")])
    }

    /// A new draw of an observed child, whose other arguments are known.
    fn prediction(&self, sheet: &mut Sheet, child: &Contribution) -> Option<Formula> {
        let model = sheet.model;
        let Some(mut gaussian) =
            Gaussian::of(model, child.factor).filter(|_| model[model[child.factor].node].is_observed())
        else {
            return compound::prediction(sheet, child, self.symbols.clone());
        };
        let mut rows = sheet.rows(child.factor, &child.rows, child.guard.as_ref(), &child.at);
        rows.scope = rows.scope.within(gaussian.own().as_slice());
        let along = gaussian.own().filter(|_| matches!(child.statistic, Statistic::Outer { .. }));
        gaussian.noise = unscaled_noise(child);
        let [value, mean, spread] = [&gaussian.value, &gaussian.mean, &gaussian.variance()].map(|term| rows.show(term));
        let law = self.student(sheet, along.map(|index| (&rows.scope, index)), mean, spread);
        let note = rows.reach.map(|reach| phrase("where {}", [reach]));
        Some(Formula { note, ..Formula::new(phrase("new {}", [value]), Glyph::FOLLOWS, law) })
    }

    /// The log density of each factor, as far as it involves the node.
    pub fn kernels(&self, sheet: &Sheet) -> Expr {
        let [first, second] = add(self.priors.clone(), self.offsets.clone());
        let prior = [first, if second == sheet.scope().identity() { Expr::ONE } else { second }];
        let parts = std::iter::once(prior).chain(self.children.iter().map(|(_, part)| part.clone()));
        parts.filter(|part| *part != NOTHING).map(|[a, b]| (self.style.kernel)(self.node.clone(), a, b)).sum()
    }
}

/// The noise of a Gaussian child with the node taken out of it.
pub fn unscaled_noise(child: &Contribution) -> Noise {
    match &child.statistic {
        Statistic::Scalar(_) | Statistic::Counts { .. } => Noise::Scalar { precision: child.coefficient.clone() },
        Statistic::Quadratic { noise, .. } => noise.clone(),
        Statistic::Outer { weight, .. } => Noise::Scalar { precision: weight.clone() },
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
        Statistic::Scalar(term) | Statistic::Counts { weight: term, .. } => rows.show(term),
        Statistic::Outer { weight, index, vector } => rows.show(weight) * residual(sheet, vector, &[*index]).outer(),
        Statistic::Quadratic { vector, noise } => {
            let precision = precision_matrix(sheet, &rows, noise);
            Expr::HALF * residual(sheet, vector, &sheet.model[child.factor].own).quadratic(precision)
        }
    };
    let [count, statistic] = [rows.show(&child.count), statistic].map(|part| sheet.total(&rows, part));
    [if count == Expr::HALF { Expr::ONE / Expr::Number(2.0) } else { count }, statistic]
}
