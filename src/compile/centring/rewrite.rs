//! The model in which each centred node holds its placed value.

use rustc_hash::{FxHashMap, FxHashSet};

use super::Found;
use crate::compile::{Gaussian, Noise};
use crate::distribution::{Family, MatrixSpread, Spread};
use crate::model::{Argument, Factor, Index, Kind, Model, NodeId, Role, Term};

/// Nodes and factors keep their ids.
pub fn rewritten(model: &Model, changes: &[Found]) -> Model {
    let mut new = model.clone();
    new.declared = changes.iter().map(|found| (found.node, found.placement.undone(model, found.node))).collect();
    let placed = |found: &Found| {
        Vec::from_iter(found.uses.iter().map(|(term, at)| (term.clone(), Term::reference(found.node, at.clone()))))
    };
    let declared = new.declared.clone();
    let mut rewriter = Rewriter { model, declared: &declared, done: changes.iter().flat_map(placed).collect() };
    let bodies =
        new.nodes.iter_mut().filter_map(|node| if let Role::Let(body) = &mut node.role { Some(body) } else { None });
    let arguments = new.factors.iter_mut().flat_map(|Factor { arguments, bounds, .. }| {
        arguments.iter_mut().map(|argument| &mut argument.term).chain(bounds.iter_mut().flatten())
    });
    for term in bodies.chain(arguments).chain(new.scores.iter_mut().map(|score| &mut score.term)) {
        *term = rewriter.rewrite(term);
    }
    for found in changes {
        new.factors[found.prior.0] = placed_prior(&new, found);
    }
    reconnect(&mut new);
    new
}

struct Rewriter<'a> {
    model: &'a Model,
    declared: &'a [(NodeId, Term)],
    done: FxHashMap<Term, Term>,
}

impl Rewriter<'_> {
    fn rewrite(&mut self, term: &Term) -> Term {
        if let Some(known) = self.done.get(term) {
            return known.clone();
        } else if !self.declared.iter().any(|(node, _)| term.nodes().contains(node)) {
            return term.clone();
        }
        let kind = term.kind().map(|child| self.rewrite(child));
        let new = match &kind {
            Kind::Ref(node, at) if let Some((_, declared)) = self.declared.iter().find(|known| known.0 == *node) => {
                declared.substitute(&Vec::from_iter(self.model[*node].axes.iter().copied().zip(at.iter().cloned())))
            }
            _ => Term::new(kind, term.span()),
        };
        self.done.insert(term.clone(), new.clone());
        new
    }
}

fn placed_prior(model: &Model, Found { node, prior, placement, uses, .. }: &Found) -> Factor {
    let (factor, axes, scale) = (&model[*prior], &model[*node].axes, &placement.scale);
    let mean = placement.offset.clone() + scale.clone() * factor.arguments[0].term.clone();
    let span = uses[0].0.span().unwrap_or(factor.span);
    let argument = |term: Term, inner: &[Index]| Argument { term, inner: inner.to_vec(), span };
    let (family, n_own, spread) = match (&placement.mixer, Gaussian::of(model, *prior).map(|prior| prior.noise)) {
        (Some((matrix, over)), _) => {
            let covariance = scale.clone() * matrix.clone() * scale.rename(over[0], over[1]);
            (Family::MvNormal(MatrixSpread::Cov), 1, argument(covariance, over))
        }
        (None, Some(Noise::Scalar { precision })) if !scale.is(1.0) => {
            (Family::Normal(Spread::Sd), 0, argument(scale.clone() * precision.pow(-0.5), &[]))
        }
        _ => (factor.family, factor.own.len(), factor.arguments[1].clone()),
    };
    let (indices, own) = axes.split_at(axes.len() - n_own);
    let arguments = vec![argument(mean, own), spread];
    Factor { family, indices: indices.to_vec(), own: own.to_vec(), arguments, ..factor.clone() }
}

/// Adds the new edges, and puts the centred nodes and all below them after their new parents.
fn reconnect(model: &mut Model) {
    let mut below: FxHashSet<NodeId> = model.declared.iter().map(|&(node, _)| node).collect();
    for group in &model.order {
        if group.nodes.iter().any(|&node| model.parents(node).any(|parent| below.contains(&parent))) {
            below.extend(&group.nodes);
        }
    }
    model.order.sort_by_key(|group| below.contains(&group.nodes[0]));
    for node in model.node_ids().filter(|node| below.contains(node)) {
        let terms = model.factors_of(node).flat_map(|id| model[id].terms()).chain(model[node].body());
        for parent in Vec::from_iter(terms.flat_map(Term::nodes).copied()) {
            model.graph.update_edge((parent.0 as u32).into(), (node.0 as u32).into(), ());
        }
    }
}
