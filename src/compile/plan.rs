//! The plan: the steps that `infer` executes and that `explain` prints.

use std::sync::Arc;

use super::block::Block;
use super::centring::Centring;
use super::conjugacy::Conjugate;
use super::facts::Facts;
use super::gaussian::Gaussian;
use super::refusal::Refusal;
use super::separation::Separation;
use super::symmetry::Rotation;
use crate::model::{FactorId, NodeId, Term};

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
    /// The sums over discrete nodes and the fields, each once, whichever steps take them.
    pub sums: Vec<Discrete>,
    /// The nodes under hidden labels, with those summed out. Their density may have many modes.
    pub mixtures: Vec<General>,
    /// Present if all of the above is about another model than the declared one.
    pub centring: Option<Arc<Centring>>,
}

#[derive(Clone, Debug)]
pub struct Step {
    pub method: Method,
    pub update: Update,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Method {
    ClosedForm,
    JunctionTree,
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
    Shift(Shift),
    Conjugate(Conjugate),
    /// Normal-Gamma and Normal-Wishart: one node scales every precision of the block, so the block integrates out.
    Scaled(Block, Conjugate),
    Discrete(Discrete),
    /// The block is solved for each setting of the discrete nodes. The factors are those of both.
    Switched(Discrete, Block),
    General(General),
    /// Nothing observed depends on this node. It takes no part in inference, and follows from its parents.
    Barren(NodeId),
}

/// Every element of some Gaussian nodes moves by a multiple of one distance, whose full conditional is Gaussian.
#[derive(Clone, Debug)]
pub struct Shift {
    /// Each node with its multiple.
    pub moves: Vec<(NodeId, f64)>,
    pub slopes: Vec<Slope>,
    /// If the first node is an intercept with a step to itself: the precision that the rows give that step.
    pub rival: Option<Term>,
}

/// A factor whose residual changes with a shift, and by how much for a unit of distance.
#[derive(Clone, Debug)]
pub struct Slope {
    pub gaussian: Gaussian,
    pub slope: Term,
}

/// Nodes that are moved by their log density alone.
#[derive(Clone, Debug, Default)]
pub struct General {
    pub nodes: Vec<NodeId>,
    /// Of a node that has elements here, only those move.
    pub elements: Vec<Element>,
    /// The terms of that density: factors, and places among the model's scores.
    pub factors: Vec<FactorId>,
    pub scores: Vec<usize>,
    /// For one node: how the factors, and then the scores, keep its elements apart.
    pub separation: Separation,
    /// The nodes of the next step, if they are integrated out.
    pub integrated: Vec<NodeId>,
    /// The further terms in which discrete nodes are summed out.
    pub summed: Option<Discrete>,
}

/// One element of a vector, with its place from 0.
#[derive(Clone, Debug)]
pub struct Element {
    pub node: NodeId,
    pub place: usize,
    pub term: Term,
}

/// Nodes that take few values, and the terms that they are in.
#[derive(Clone, Debug, Default)]
pub struct Discrete {
    pub nodes: Vec<NodeId>,
    /// Those that nothing observed depends on, which join the sum when they are asked about.
    pub barren: Vec<NodeId>,
    pub factors: Vec<FactorId>,
    /// With all the terms of any field among them.
    pub scores: Vec<usize>,
    /// By a junction tree, and not one element at a time.
    pub is_joint: bool,
    /// Present if the sizes are known and it is to be shown.
    pub elimination: Option<Elimination>,
}

/// A junction tree, by the names of its elements.
#[derive(Clone, Debug)]
pub struct Elimination {
    pub first: Vec<Bucket>,
    pub variables: usize,
    /// The most elements and the most cells of a clique, and the cells of all.
    pub widest: usize,
    pub largest: usize,
    pub cells: usize,
}

#[derive(Clone, Debug)]
pub struct Bucket {
    /// The element that is summed out comes first.
    pub clique: Vec<String>,
    /// Each is the element that it declares, if any, and the other unknowns that it reads.
    pub factors: Vec<(Option<String>, Vec<String>)>,
    pub children: Vec<usize>,
}

impl Plan {
    /// Whether the draws of a block are over-relaxed, as those of a factor matrix are.
    pub fn is_relaxed(&self, block: &Block) -> bool {
        let mut products = self.rotations.iter().filter(|rotation| rotation.relabelled.is_none());
        !self.goal.is_estimate()
            && block.is_batched()
            && products.any(|product| block.nodes.iter().any(|node| product.factors.contains(node)))
    }

    /// Whether a discrete node is drawn one element at a time, because its sum is too wide.
    pub fn crawls(&self, node: NodeId) -> bool {
        self.sums.iter().any(|sum| !sum.is_joint && sum.nodes.contains(&node))
            || self.facts.costs[node.0] == super::Cost::Untabulated
    }

    /// Whether a sum is independent of every other unknown, and no step draws it.
    pub fn is_alone(&self, sum: &Discrete) -> bool {
        let takes = |step: &Step| match &step.update {
            Update::Discrete(own) => step.method == Method::Gibbs && own.nodes == sum.nodes,
            Update::General(general) => {
                general.summed.as_ref().is_some_and(|own| (&own.nodes, &own.scores) == (&sum.nodes, &sum.scores))
            }
            _ => false,
        };
        !self.steps.iter().any(takes)
    }

    pub fn is_exact(&self) -> bool {
        self.goal == Goal::Posterior
            && self
                .steps
                .iter()
                .all(|step| matches!(step.method, Method::ClosedForm | Method::JunctionTree | Method::Forward))
    }
}

impl General {
    pub fn elements_of(&self, node: NodeId) -> impl Iterator<Item = &Element> {
        self.elements.iter().filter(move |element| element.node == node)
    }

    pub fn moves(&self, node: NodeId, place: usize) -> bool {
        self.elements_of(node).next().is_none() || self.elements_of(node).any(|element| element.place == place)
    }
}

impl Shift {
    /// The rival step is skipped while it has so many times the precision of the shift, and so moves much less.
    pub const LEAD: f64 = 10.0;
}

impl Slope {
    /// What a row adds to the precision of the distance, and to the product of that with its mean.
    pub fn terms(&self) -> [Term; 2] {
        let weight = self.gaussian.noise.term().clone() * self.slope.clone();
        [weight.clone() * self.slope.clone(), -(weight * self.gaussian.residual())]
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
            Self::JunctionTree => "junction-tree",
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
            Self::Shift(shift) => shift.moves.iter().map(|&(node, _)| node).collect(),
            Self::Conjugate(conjugate) => vec![conjugate.node],
            Self::Scaled(block, scale) => [&block.nodes[..], &[scale.node]].concat(),
            Self::Discrete(sum) => [&sum.nodes[..], &sum.barren].concat(),
            Self::Switched(sum, block) => [&sum.nodes[..], &block.nodes].concat(),
            Self::General(general) => general.nodes.clone(),
            Self::Barren(node) => vec![*node],
        }
    }
}
