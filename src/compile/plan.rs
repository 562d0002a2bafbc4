//! The plan: the steps that `infer` executes and that `explain` prints.

use super::block::Block;
use super::conjugacy::Conjugate;
use super::facts::Facts;
use super::refusal::Refusal;
use super::separation::Separation;
use super::symmetry::Rotation;
use crate::model::{FactorId, NodeId};

/// What the user asked for with `--method`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Goal {
    /// The posterior, exactly wherever there is a formula.
    Posterior,
    /// The posterior, by a Markov chain.
    Sample,
    Map,
    Mle,
}

#[derive(Clone, Debug)]
pub struct Plan {
    pub goal: Goal,
    /// In the order of a sweep. Each conditions on the nodes of all the others.
    pub steps: Vec<Step>,
    /// What the plan rests on. The priors that maximum likelihood drops are not active.
    pub facts: Facts,
    pub rotations: Vec<Rotation>,
    /// The nodes that have no conjugate update, and why.
    pub refusals: Vec<(NodeId, Refusal)>,
}

#[derive(Clone, Debug)]
pub struct Step {
    pub method: Method,
    pub update: Update,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Method {
    ClosedForm,
    Gibbs,
    /// Slice sampling with the nodes of the next step integrated out.
    Collapsed,
    Slice,
    Nuts,
    /// The maximum over the step's nodes, by its gradient.
    Lbfgs,
    /// The mode of the full conditional, in turn with the other steps until nothing moves.
    ConditionalMode,
    /// From the node's own distribution, given its parents.
    Forward,
}

#[derive(Clone, Debug)]
pub enum Update {
    Gaussian(Block),
    Conjugate(Conjugate),
    /// Normal-Gamma and Normal-Wishart: one node scales every precision of the block, so the block integrates out.
    Scaled(Block, Conjugate),
    General(General),
    /// Nothing observed depends on this node. It takes no part in inference, and follows from its parents.
    Barren(NodeId),
}

/// Nodes that are moved by their log density alone.
#[derive(Clone, Debug)]
pub struct General {
    pub nodes: Vec<NodeId>,
    /// The terms of that density: factors, and places among the model's scores.
    pub factors: Vec<FactorId>,
    pub scores: Vec<usize>,
    /// For one node: how the factors, and then the scores, keep its elements apart.
    pub separation: Separation,
    /// The nodes of the next step, if they are integrated out.
    pub integrated: Vec<NodeId>,
}

impl Plan {
    pub fn is_exact(&self) -> bool {
        self.goal == Goal::Posterior
            && self.steps.iter().all(|step| matches!(step.method, Method::ClosedForm | Method::Forward))
    }
}

impl Goal {
    pub fn is_estimate(self) -> bool {
        matches!(self, Self::Map | Self::Mle)
    }
}

impl Method {
    pub fn name(self) -> &'static str {
        match self {
            Self::ClosedForm => "closed-form",
            Self::Gibbs => "gibbs",
            Self::Collapsed => "collapsed",
            Self::Slice => "slice",
            Self::Nuts => "nuts",
            Self::Lbfgs => "l-bfgs",
            Self::ConditionalMode => "conditional-mode",
            Self::Forward => "forward",
        }
    }
}

impl Update {
    pub fn nodes(&self) -> Vec<NodeId> {
        match self {
            Self::Gaussian(block) => block.nodes.clone(),
            Self::Conjugate(conjugate) => vec![conjugate.node],
            Self::Scaled(block, scale) => [&block.nodes[..], &[scale.node]].concat(),
            Self::General(general) => general.nodes.clone(),
            Self::Barren(node) => vec![*node],
        }
    }
}
