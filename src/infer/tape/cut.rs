//! Parts of terms that become arrays of their own: functions of matrices, whatever many rows share, and linear
//! predictors under a curve. Left in place, a shared sum would cost each row its whole length, and the coefficients of a
//! predictor would be multiplied out again for every gradient.

use std::ops::Range;

use nalgebra::DMatrix;
use rustc_hash::FxHashMap;

use super::input::{Input, Workshop};
use crate::distribution::Operand;
use crate::eval::{Domain, Values, apply_matrix};
use crate::fault::{Result, Span};
use crate::infer::site::Site;
use crate::model::{Index, Kind, MatrixOp, Model, Node, NodeId, Role, Term, ValueType};

/// A shorter sum costs less in place.
const SHORTEST_PREDICTOR: usize = 4;

pub struct Cutter<'a> {
    site: &'a Site<'a>,
    targets: &'a [NodeId],
    /// With any plates that the model has gained.
    values: &'a Values,
    /// The model, and a further node for each cut.
    derived: Model,
    /// Each reads only earlier ones.
    drafts: Vec<Draft>,
    rewritten: FxHashMap<(Term, usize, bool), Term>,
}

pub struct Draft {
    pub node: NodeId,
    body: Term,
    /// What is done to the matrices of the body, over its last two axes.
    op: Option<MatrixOp>,
}

#[derive(Clone)]
pub struct Cut {
    node: NodeId,
    columns: Range<usize>,
    input: Input,
    operand: Operand,
    /// With the side of the matrices.
    op: Option<(MatrixOp, usize)>,
}

impl<'a> Cutter<'a> {
    pub fn new(site: &'a Site<'a>, targets: &'a [NodeId], derived: Model, values: &'a Values) -> Self {
        Self { site, targets, values, derived, drafts: Vec::new(), rewritten: FxHashMap::default() }
    }

    pub fn finish(self) -> (Model, Vec<Draft>) {
        (self.derived, self.drafts)
    }

    /// `runs` is how many values of the term are computed.
    pub fn operand(&mut self, term: &Term, runs: usize) -> Term {
        self.rewrite(term, runs, !self.is_linear(term))
    }

    fn is_linear(&self, term: &Term) -> bool {
        self.site.instance.forms.affine(term, self.targets, term.free()).is_ok()
    }

    /// With `is_curved`, the term is part of an operand that is not linear.
    fn rewrite(&mut self, term: &Term, runs: usize, is_curved: bool) -> Term {
        let (model, values) = (self.site.model, self.values);
        if !self.site.instance.forms.mentions(term, self.targets) {
            return term.clone();
        } else if let Some(known) = self.rewritten.get(&(term.clone(), runs, is_curved)) {
            return known.clone();
        }
        let is_shared = |axes: &[Index]| values.count(axes).saturating_mul(2) <= runs;
        let is_predictor = |index: Index| {
            is_curved
                && values.size(index) >= SHORTEST_PREDICTOR
                && values.count(term.free()) <= runs
                && self.is_linear(term)
        };
        let at_own = |axes: &[Index]| axes.iter().map(|&axis| Term::index(axis)).collect::<Vec<_>>();
        let result = match term.kind() {
            Kind::Ref(node, at) if let Some(unfolded) = model.unfold(term) => match model[*node].body() {
                Some(body)
                    if is_shared(&model[*node].axes)
                        && at.iter().any(|at| at.as_index().is_none() && !at.free().is_empty()) =>
                {
                    let at = at.iter().map(|position| self.rewrite(position, runs, is_curved)).collect();
                    Term::reference(self.cut(&model[*node].axes, body, None), at)
                }
                _ => self.rewrite(&unfolded, runs, is_curved),
            },
            Kind::Reduce(_, index, _) if is_shared(term.free()) || is_predictor(*index) => {
                Term::reference(self.cut(term.free(), term, None), at_own(term.free()))
            }
            Kind::Reduce(op, index, body) => {
                let body = self.rewrite(body, runs.saturating_mul(values.size(*index)), is_curved);
                Term::new(Kind::Reduce(*op, *index, body), term.span())
            }
            Kind::Matrix { op, over, body, at } => {
                let outer: Vec<Index> = body.free().iter().copied().filter(|index| !over.contains(index)).collect();
                let node = self.cut(&[&outer[..], over].concat(), body, Some(*op));
                Term::reference(
                    node,
                    at_own(&outer).into_iter().chain(at.iter().map(|at| self.rewrite(at, runs, is_curved))).collect(),
                )
            }
            kind => Term::new(kind.map(|child| self.rewrite(child, runs, is_curved)), term.span()),
        };
        self.rewritten.insert((term.clone(), runs, is_curved), result.clone());
        result
    }

    fn cut(&mut self, axes: &[Index], body: &Term, op: Option<MatrixOp>) -> NodeId {
        let body = self.operand(body, self.values.count(axes).max(1));
        let is_same = |draft: &&Draft| draft.body == body && draft.op == op && self.derived[draft.node].axes == axes;
        if let Some(draft) = self.drafts.iter().find(is_same) {
            return draft.node;
        }
        let (node, role) = (NodeId(self.derived.nodes.len()), Role::Random { observed: false });
        self.derived.nodes.push(Node {
            name: String::new(),
            span: Span::default(),
            axes: axes.to_vec(),
            role,
            values: ValueType::Number,
            origin: None,
        });
        self.drafts.push(Draft { node, body, op });
        node
    }
}

impl Cut {
    pub fn new(workshop: &Workshop, Draft { node, body, op }: &Draft) -> Result<Self> {
        let axes = &workshop.forms.model[*node].axes;
        let (input, operand) = workshop.input(&Domain::grid(axes, workshop.values), body)?;
        let op = op.zip(axes.last().map(|&axis| workshop.values.size(axis)));
        Ok(Self { node: *node, columns: workshop.columns.range(*node), input, operand, op })
    }

    pub fn enter(&mut self, values: &mut Values) {
        // Another tape may have left an array of another size under this node.
        values.put(self.node, &self.operand.values);
        self.input.enter(values, &mut self.operand);
    }

    pub fn forward(&mut self, values: &mut Values, x: &mut [f64]) {
        self.input.forward(values, x, &mut self.operand);
        let own = &mut x[self.columns.clone()];
        own.copy_from_slice(&self.operand.values);
        if let Some((op, side)) = self.op {
            own.chunks_exact_mut((side * side).max(1)).for_each(|matrix| apply_matrix(op, side, matrix));
        }
        values.put(self.node, own);
    }

    pub fn backward(&mut self, values: &Values, x: &[f64], adjoint: &mut [f64]) {
        let slopes = &mut self.operand.slopes;
        adjoint[self.columns.clone()].clone_into(slopes);
        if let Some((op, side)) = self.op {
            let matrices = slopes
                .chunks_exact_mut((side * side).max(1))
                .zip(x[self.columns.clone()].chunks_exact((side * side).max(1)));
            for (slopes, result) in matrices.filter(|(slopes, _)| slopes.iter().any(|&slope| slope != 0.0)) {
                let [outer, result] = [&*slopes, result].map(|rows| DMatrix::from_row_slice(side, side, rows));
                let inner = match op {
                    MatrixOp::Inverse => -result.tr_mul(&outer) * result.transpose(),
                    MatrixOp::Cholesky => pull_back_cholesky(&result, &outer),
                };
                slopes.copy_from_slice(inner.transpose().as_slice());
            }
        }
        self.input.backward_where_used(values, slopes, adjoint);
    }
}

/// The slopes in a symmetric matrix, from those in the lower triangle of its Cholesky factor.
pub fn pull_back_cholesky(lower: &DMatrix<f64>, slopes: &DMatrix<f64>) -> DMatrix<f64> {
    let mut middle = lower.transpose() * slopes.lower_triangle();
    middle.fill_upper_triangle_with_lower_triangle();
    lower.tr_solve_lower_triangular_unchecked_mut(&mut middle);
    middle.transpose_mut();
    lower.tr_solve_lower_triangular_unchecked_mut(&mut middle);
    middle * 0.5
}
