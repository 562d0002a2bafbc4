//! A Gaussian block's posterior or full conditional, its predictive, and the completing of its square.

use unicode_width::UnicodeWidthStr;

use super::design::{Design, Equations, precision_matrix, square, unit_symbol};
use super::sheet::Sheet;
use super::{Derivation, Setting, Working};
use crate::compile::{Block, Linear, Noise};
use crate::distribution::{Family, Spread};
use crate::model::{Binary, Index, Kind, Model, NodeId, Term};
use crate::render::math::{Expr, Fence, Formula, Glyph, Notation, phrase};

/// A shift wider than this gets a line of its own.
const INLINE_SHIFT: usize = 56;

/// A block in canonical form, for the element in focus.
pub struct Solution {
    /// The nodes at that element, and one symbol for all of them.
    pub members: Vec<Expr>,
    pub theta: Expr,
    pub is_scalar: bool,
    pub mean: Expr,
    pub precision: Expr,
    pub covariance: Expr,
    pub equations: Equations,
}

/// A new draw of a child, whose variance is its own noise plus the doubt about its mean.
pub struct Prediction {
    pub value: Expr,
    pub mean: Expr,
    pub variance: Expr,
    pub note: Option<Expr>,
}

pub fn derive(setting: &Setting, block: &Block) -> Derivation {
    let mut sheet = Sheet::new(setting.model, &setting.plan.facts);
    let block = &as_written(setting.model, block);
    let labelled = if setting.is_exact() { block.batch[0].len() } else { 0 };
    let solution = Solution::new(&mut sheet, block, setting.is_exact(), labelled);
    let law = match solution.is_scalar {
        true => vec![solution.mean.clone(), solution.precision.clone().keyed("precision")],
        false => vec![solution.mean.clone(), solution.covariance.clone()],
    };
    let head = setting.head(Expr::tuple(solution.members.clone()), Expr::Call("Normal", law), solution.mean.clone());
    let parameters = solution.parameters(&mut sheet);
    let mut results = Vec::new();
    if setting.is_exact() {
        results.extend(solution.predictions(&mut sheet, block).into_iter().map(|new| {
            let law = Expr::Call("Normal", vec![new.mean, new.variance.keyed("var")]);
            Formula { note: new.note, ..Formula::new(new.value, Glyph::FOLLOWS, law) }
        }));
        results.extend(solution.evidence(&sheet, setting));
    }
    let working = setting.shows_working.then(|| solution.working(&mut sheet, block));
    let independent = sheet.scope().indices(&sheet.focus);
    let remarks = remarks(&sheet, block);
    Derivation { head, independent, parameters, results, definitions: sheet.definitions, remarks, working }
}

/// The compiler folds `sd = 22` into a precision of 1/484, which a reader could not trace to the model.
fn as_written(model: &Model, block: &Block) -> Block {
    let unfolded = |op, a, b| Term::new(Kind::Binary(op, a, b), None);
    let mut block = block.clone();
    for gaussian in block.factors.iter_mut().map(|linear| &mut linear.gaussian) {
        let factor = &model[gaussian.factor];
        let width = factor.arguments[1].term.clone();
        let variance = match factor.family {
            _ if width.as_number().is_none_or(|width| width == 1.0) => continue,
            Family::Normal(Spread::Sd) | Family::LogNormal(Spread::Sd) => {
                unfolded(Binary::Pow, width, Term::number(2.0))
            }
            Family::Normal(Spread::Var) | Family::LogNormal(Spread::Var) => width,
            _ => continue,
        };
        gaussian.noise = Noise::Scalar { precision: unfolded(Binary::Div, Term::number(1.0), variance) };
    }
    block
}

/// What a reader must be told to read the formulas of a block rightly.
pub fn remarks(sheet: &Sheet, block: &Block) -> Vec<Expr> {
    let mut remarks = Vec::new();
    for &node in &block.nodes {
        let name = sheet.scope().node(node);
        if coupled_axes(sheet, block, node).len() > 1 {
            remarks.push(phrase("{} is read as one long vector, and so is whatever multiplies it.", [name.clone()]));
        }
        if sheet.facts.pinned[node.0] {
            let remark = "Some elements of {} have values, and the others follow by conditioning this Normal on them.";
            remarks.push(phrase(remark, [name]));
        }
    }
    remarks
}

fn coupled_axes(sheet: &Sheet, block: &Block, node: NodeId) -> Vec<Index> {
    let axes = sheet.model[node].axes.iter().enumerate();
    axes.filter(|(place, _)| !block.batch_of(node).contains(place)).map(|(_, &axis)| axis).collect()
}

impl Solution {
    /// An exact posterior is known by its covariance, and a full conditional by its precision. The symbols carry the
    /// first `labelled` indices in focus, which they need if a later formula sums over those.
    pub fn new(sheet: &mut Sheet, block: &Block, by_covariance: bool, labelled: usize) -> Self {
        let model = sheet.model;
        sheet.focus_on(block.batch[0].iter().map(|&place| model[block.nodes[0]].axes[place]));
        let scope = sheet.scope();
        let member = |&node: &NodeId| {
            let batch = block.batch_of(node);
            let subscript = |place| match batch.iter().position(|&found| found == place) {
                Some(found) => scope.index(sheet.focus[found]),
                None => Expr::Glyph(Glyph::ALL),
            };
            scope.node(node).at((0..batch.iter().max().map_or(0, |last| last + 1)).map(subscript).collect())
        };
        let members: Vec<Expr> = block.nodes.iter().map(member).collect();
        let is_scalar = members.len() == 1 && coupled_axes(sheet, block, block.nodes[0]).is_empty();
        let theta = match members.as_slice() {
            [only] => only.clone(),
            _ => sheet.define(
                &["θ", "ξ"],
                Vec::new(),
                Expr::tuple(members.clone()),
                Some(phrase("end to end, as one vector", [])),
            ),
        };
        let mut symbol = |wishes| sheet.symbol(wishes).at(scope.indices(&sheet.focus[..labelled]));
        let mean = symbol(&["ψ", "μ", "m"]);
        let (precision, covariance) = if is_scalar {
            let precision = symbol(&["λ", "κ", "ρ"]);
            (precision.clone(), Expr::ONE / precision)
        } else if by_covariance {
            let covariance = symbol(&["Σ", "V", "Ω"]);
            (covariance.clone().inverse(), covariance)
        } else {
            let precision = symbol(&["Λ", "Q", "Ω"]);
            (precision.clone(), precision.inverse())
        };
        let mut equations = Equations::of(sheet, block);
        if !is_scalar {
            equations.precision = equations.precision.gathered();
        }
        Self { members, theta, is_scalar, mean, precision, covariance, equations }
    }

    pub fn parameters(&self, sheet: &mut Sheet) -> Vec<Formula> {
        let mut formulas = vec![Formula::equation(self.precision.clone(), self.equations.precision.clone())];
        let mut shift = self.equations.shift.clone();
        if matches!(shift, Expr::Sum(_)) && shift.print(Notation::Text).width() > INLINE_SHIFT {
            let symbol = sheet.symbol(&["h", "η"]);
            formulas.push(Formula::equation(symbol.clone(), std::mem::replace(&mut shift, symbol)));
        }
        let mean = match self.is_scalar {
            true => shift / self.precision.clone(),
            false => applied(self.covariance.clone(), shift),
        };
        formulas.push(Formula::equation(self.mean.clone(), mean));
        formulas
    }

    /// One for each statement of each observed child.
    pub fn predictions(&self, sheet: &mut Sheet, block: &Block) -> Vec<Prediction> {
        let model = sheet.model;
        let is_data = |linear: &&Linear| {
            model[model[linear.gaussian.factor].node].is_observed() && !linear.is_prior(model, block)
        };
        block.factors.iter().filter(is_data).map(|linear| self.prediction(sheet, block, linear)).collect()
    }

    fn prediction(&self, sheet: &mut Sheet, block: &Block, linear: &Linear) -> Prediction {
        let design = Design::new(sheet, block, linear);
        let (rows, gaussian) = (&design.rows, &linear.gaussian);
        let [mut value, offset] = [&gaussian.value, &linear.mean.offset].map(|term| rows.show(term));
        let noise = match gaussian.own() {
            None => rows.show(&gaussian.variance()),
            Some(own) => precision_matrix(sheet, rows, &gaussian.noise).inverse().at(rows.scope.indices(&[own, own])),
        };
        let mut note = rows.reach.clone().map(|reach| phrase("where {}", [reach]));
        let (mean, spread) = match design.scalar(&block.nodes) {
            Some(coefficient) => (
                rows.scope.term(&coefficient) * self.mean.clone(),
                rows.scope.term(&square(&coefficient)) / self.precision.clone(),
            ),
            None => match design.row(sheet, &block.nodes) {
                Expr::Element(unit, at) if *unit == unit_symbol(sheet.model) => {
                    (self.mean.clone().at(at.clone()), self.covariance.clone().at([at.clone(), at].concat()))
                }
                mut row => {
                    // Where the row is all that tells one draw from another, a star marks a new one.
                    let indices = rows.scope.indices(&gaussian.scope());
                    if let (Expr::Element(matrix, at), Expr::Element(node, _)) = (&row, &value)
                        && let Expr::Name(name) = &**matrix
                        && *at == indices
                        && note.is_none()
                        && !offset.mentions(&indices)
                        && !noise.mentions(&indices)
                    {
                        let starred = Expr::Name(format!("{name}*"));
                        note = Some(phrase("{} is a new row of {}", [starred.clone(), Expr::name(name)]));
                        (row, value) = (starred, (**node).clone());
                    }
                    (Expr::chain([row.clone().transposed(), self.mean.clone()]), row.quadratic(self.covariance.clone()))
                }
            },
        };
        Prediction { value: phrase("new {}", [value]), mean: mean + offset, variance: noise + spread, note }
    }

    /// The joint density at the mean, over the posterior's density there.
    fn evidence(&self, sheet: &Sheet, setting: &Setting) -> Option<Formula> {
        let data = setting.evidence()?;
        let two_pi = Expr::Glyph(Glyph::TWO_PI);
        let volume = match self.is_scalar {
            true => Expr::Call("log", vec![two_pi / self.precision.clone()]),
            false => Expr::Call("log det", vec![two_pi * self.covariance.clone()]),
        };
        let volume = volume.over(Glyph::SUM, sheet.scope().domain(&sheet.focus, None));
        let at_mean = [data.clone(), vec![Expr::tuple(self.members.clone()).equals(self.mean.clone())]].concat();
        let formula = Formula::equation(Expr::Call("log p", data), Expr::Call("log p", at_mean) + Expr::HALF * volume);
        Some(formula.noting(phrase("the log evidence", [])))
    }

    fn working(&self, sheet: &mut Sheet, block: &Block) -> Working {
        let kept = block.factors.iter().map(|linear| log_density(sheet, block, linear)).sum();
        let (theta, Equations { precision, shift }) = (self.theta.clone(), self.equations.clone());
        let linear = match self.is_scalar {
            true => bracketed(shift) * theta.clone(),
            false => applied(theta.clone().transposed(), shift),
        };
        let expanded = -(Expr::HALF * self.quadratic(theta.clone(), bracketed(precision))) + linear;
        Working {
            subject: theta,
            kept,
            action: phrase("Expand, and complete the square.", []),
            collected: vec![expanded, -(Expr::HALF * self.completed_square())],
        }
    }

    pub fn completed_square(&self) -> Expr {
        self.quadratic(self.theta.clone() - self.mean.clone(), self.precision.clone())
    }

    fn quadratic(&self, vector: Expr, matrix: Expr) -> Expr {
        if self.is_scalar { matrix * vector.squared() } else { vector.quadratic(matrix) }
    }
}

/// The part of a factor's log density that involves the block.
fn log_density(sheet: &mut Sheet, block: &Block, linear: &Linear) -> Expr {
    let (rows, gaussian) = (Design::new(sheet, block, linear).rows, &linear.gaussian);
    let (residual, precision) = (rows.pin(&gaussian.residual()), precision_matrix(sheet, &rows, &gaussian.noise));
    let each = match gaussian.own() {
        None => precision * rows.scope.term(&residual).squared(),
        Some(own) => sheet.array(&rows.scope, &residual, &[own], &["ε", "r"]).quadratic(precision),
    };
    -(Expr::HALF * sheet.total(&rows, each))
}

/// `matrix (vector)`, with the vector kept in one piece.
fn applied(matrix: Expr, vector: Expr) -> Expr {
    Expr::chain([matrix, bracketed(vector)])
}

pub fn bracketed(expr: Expr) -> Expr {
    match expr {
        Expr::Number(_) | Expr::Name(_) | Expr::Element(..) => expr,
        _ => Expr::Fenced(Fence::Round, vec![expr]),
    }
}
