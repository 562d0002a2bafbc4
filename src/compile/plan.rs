//! The plan: the steps that `infer` executes and that `explain` prints.

use super::block::Block;
use super::conjugacy::Conjugate;
use super::facts::Facts;
use super::symmetry::Rotation;
use crate::model::NodeId;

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
    /// Nothing observed depends on this node. It takes no part in inference, and follows from its parents.
    Barren(NodeId),
}

impl Plan {
    pub fn is_exact(&self) -> bool {
        self.goal == Goal::Posterior && self.steps.iter().all(|step| step.method != Method::Gibbs)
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
            Self::Barren(node) => vec![*node],
        }
    }
}
