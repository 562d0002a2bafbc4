//! Gaussian factors that can be summed over their rows once, although a sweep draws their unknowns in several steps.

use super::block::Linear;
use super::facts::Facts;
use super::form::{Affine, Forms};
use super::gaussian::Noise;
use crate::distribution::Family;
use crate::model::{Binary, FactorId, Kind, NodeId, Term, Unary};

/// A factor whose residual is a known affine function of its unknowns, once some of them are multiplied by scalars.
/// Crossed effects are of this kind, and so is `mu + sigma * raw[g[n]]`.
#[derive(Clone, Debug)]
pub struct Sufficient {
    /// Its residual reads each node without the node's multiplier.
    pub linear: Linear,
    /// Sorted by node.
    pub multipliers: Vec<(NodeId, Term)>,
}

struct Analysis<'a> {
    forms: &'a Forms<'a>,
    facts: &'a Facts,
}

impl Sufficient {
    /// Widens a block's view of a factor to all of the factor's unknowns.
    pub fn of(forms: &Forms, facts: &Facts, linear: &Linear) -> Option<Self> {
        let (model, analysis) = (forms.model, Analysis { forms, facts });
        let Noise::Scalar { precision } = &linear.gaussian.noise else { return None };
        let mut others = analysis.unknowns(&linear.residual.offset);
        if others.iter().chain(&analysis.unknowns(&linear.gaussian.mean)).any(|&node| model.is_discrete(node))
            || !precision.free().is_empty()
                && analysis.unknowns(precision).iter().any(|&node| !model[node].axes.is_empty())
        {
            return None;
        }
        analysis.widen(linear, &others).or_else(|| {
            // In a product of a scale and an effect, the effect is the Gaussian one.
            let is_gaussian = |id: FactorId| {
                matches!(model[id].family, Family::Normal(_) | Family::MvNormal(_) | Family::Flat)
                    && model[id].bounds.is_none()
            };
            others.retain(|&node| model.factors_of(node).all(is_gaussian));
            analysis.widen(linear, &others)
        })
    }

    /// A factor that is affine in `nodes` and has no other unknown in its residual.
    pub fn plain(linear: &Linear, nodes: &[NodeId]) -> Self {
        Self { linear: linear.clone(), multipliers: nodes.iter().map(|&node| (node, Term::number(1.0))).collect() }
    }

    pub fn nodes(&self) -> Vec<NodeId> {
        self.multipliers.iter().map(|&(node, _)| node).collect()
    }
}

impl Analysis<'_> {
    fn widen(&self, linear: &Linear, others: &[NodeId]) -> Option<Sufficient> {
        let Affine { offset, atoms } =
            self.forms.affine(&linear.residual.offset, others, &linear.gaussian.scope()).ok()?;
        let (mut atoms, mut multipliers) = ([&linear.residual.atoms[..], &atoms].concat(), Vec::new());
        for atom in &mut atoms {
            let (multiplier, known) = self.factorise(&atom.coefficient)?;
            atom.coefficient = known;
            // An element with a value goes into the offset, where its multiplier would be lost.
            if atom.terms().any(|term| self.varies(term)) || !multiplier.is(1.0) && self.facts.pinned[atom.node.0] {
                return None;
            }
            multipliers.push((atom.node, multiplier));
        }
        multipliers.sort_by_key(|&(node, _)| node);
        multipliers.dedup();
        let has_one_each = multipliers.windows(2).all(|pair| pair[0].0 != pair[1].0);
        let nodes: Vec<NodeId> = multipliers.iter().map(|&(node, _)| node).collect();
        let stands_apart = !multipliers.iter().any(|(_, multiplier)| self.forms.mentions(multiplier, &nodes));
        (has_one_each && stands_apart && !self.varies(&offset)).then(|| Sufficient {
            linear: Linear { residual: Affine { offset, atoms }, ..linear.clone() },
            multipliers,
        })
    }

    /// A term as an unknown scalar times something known.
    fn factorise(&self, term: &Term) -> Option<(Term, Term)> {
        Some(match term.kind() {
            _ if !self.varies(term) => (Term::number(1.0), term.clone()),
            Kind::Unary(Unary::Neg, a) => self.factorise(a).map(|(scalar, known)| (scalar, -known))?,
            Kind::Binary(op @ (Binary::Mul | Binary::Div), a, b) => {
                let ((a, known_a), (b, known_b)) = (self.factorise(a)?, self.factorise(b)?);
                if *op == Binary::Mul { (a * b, known_a * known_b) } else { (a / b, known_a / known_b) }
            }
            _ if term.free().is_empty() => (term.clone(), Term::number(1.0)),
            _ => return None,
        })
    }

    fn unknowns(&self, term: &Term) -> Vec<NodeId> {
        self.forms.random_in([term]).into_iter().filter(|&node| self.facts.is_unknown(node)).collect()
    }

    fn varies(&self, term: &Term) -> bool {
        !self.unknowns(term).is_empty()
    }
}
