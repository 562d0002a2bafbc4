//! What defines the elements of a stored node: a factor, or the body of a recursive `let`.

use crate::fault::Span;
use crate::model::{FactorId, Index, Model, NodeId, Term};

#[derive(Clone, Debug)]
pub struct Statement {
    pub node: NodeId,
    pub factor: Option<FactorId>,
    pub span: Span,
    pub indices: Vec<Index>,
    pub own: Vec<Index>,
    pub guard: Option<Term>,
    /// Each with the indices over its elements.
    pub terms: Vec<(Term, Vec<Index>)>,
}

impl Statement {
    pub fn all(model: &Model, node: NodeId) -> Vec<Self> {
        let Some(body) = model[node].body().filter(|_| model.is_recursive_let(node)) else {
            return model.factors_of(node).map(|id| Self::of_factor(model, id)).collect();
        };
        let (span, indices, terms) = (model[node].span, model[node].axes.clone(), vec![(body.clone(), Vec::new())]);
        vec![Self { node, factor: None, span, indices, own: Vec::new(), guard: None, terms }]
    }

    pub fn of_factor(model: &Model, id: FactorId) -> Self {
        let factor = &model[id];
        let arguments = factor.arguments.iter().map(|argument| (argument.term.clone(), argument.inner.clone()));
        let bounds = factor.bounds.iter().flatten().map(|bound| (bound.clone(), Vec::new()));
        Self {
            node: factor.node,
            factor: Some(id),
            span: factor.span,
            indices: factor.indices.clone(),
            own: factor.own.clone(),
            guard: factor.guard.clone(),
            terms: arguments.chain(bounds).collect(),
        }
    }
}
