//! Gaussian blocks: nodes whose joint full conditional is Gaussian, and the axes along which it falls apart.

use rustc_hash::FxHashMap;

use super::facts::Facts;
use super::form::{Affine, Forms};
use super::gaussian::Gaussian;
use super::refusal::{Refusal, argument_name, with_article};
use super::sufficient::Sufficient;
use crate::distribution::Family;
use crate::model::{Factor, FactorId, Index, Kind, Model, NodeId, Term};

/// The log density is `−½ Σ residualᵀ · precision · residual` over `factors`, plus what does not involve `nodes`.
#[derive(Clone, Debug)]
pub struct Block {
    pub nodes: Vec<NodeId>,
    /// Priors and children alike, in the order of the model. A `Flat` prior has none.
    pub factors: Vec<Linear>,
    /// For each node, the places of the axes across which the block is independent. They run over the same plates.
    pub batch: Vec<Vec<usize>>,
    places: FxHashMap<NodeId, usize>,
}

/// A Gaussian factor that is affine in a block.
#[derive(Clone, Debug)]
pub struct Linear {
    pub gaussian: Gaussian,
    pub mean: Affine,
    /// The value less the mean.
    pub residual: Affine,
}

impl Block {
    /// `factors` are all the active ones that declare or mention any of the nodes.
    pub(super) fn new(forms: &Forms, nodes: Vec<NodeId>, factors: &[FactorId]) -> Result<Self, Refusal> {
        let places: FxHashMap<NodeId, usize> = nodes.iter().copied().zip(0..).collect();
        let linear =
            factors.iter().filter_map(|&id| Linear::among(forms, id, |node| places.contains_key(&node)).transpose());
        let factors = linear.collect::<Result<_, _>>()?;
        let mut block = Self { nodes, factors, batch: Vec::new(), places };
        block.batch = independent_axes(forms.model, &block);
        Ok(block)
    }

    pub fn has(&self, node: NodeId) -> bool {
        self.places.contains_key(&node)
    }

    pub fn is_batched(&self) -> bool {
        self.batch.first().is_some_and(|axes| !axes.is_empty())
    }

    /// The places of a node's independent axes.
    pub fn batch_of(&self, node: NodeId) -> &[usize] {
        self.places.get(&node).map_or(&[], |&place| &self.batch[place])
    }

    /// Whether its design matrix stays the same from one sweep to the next, up to a multiplier for each node.
    pub(super) fn has_known_design(&self, forms: &Forms, facts: &Facts) -> bool {
        self.factors.iter().all(|linear| {
            let nodes = forms.random_in(linear.residual.atoms.iter().flat_map(|atom| atom.terms()));
            !nodes.into_iter().any(|node| facts.is_unknown(node)) || Sufficient::of(forms, facts, linear).is_some()
        })
    }
}

impl Linear {
    /// A factor as a block of these members sees it. None for a `Flat` prior.
    pub(super) fn among(
        forms: &Forms,
        id: FactorId,
        is_member: impl Fn(NodeId) -> bool,
    ) -> Result<Option<Self>, Refusal> {
        let (factor, mut nodes) = (&forms.model[id], forms.random_around(id));
        nodes.retain(|&node| is_member(node));
        Refusal::if_constrained(forms.model, factor, &nodes)?;
        (factor.family != Family::Flat).then(|| Self::new(forms, id, &nodes)).transpose()
    }

    pub fn new(forms: &Forms, id: FactorId, nodes: &[NodeId]) -> Result<Self, Refusal> {
        let factor = &forms.model[id];
        let (name, family) = (&forms.model[factor.node].name, with_article(factor.family));
        let Some(gaussian) = Gaussian::of(forms.model, id) else {
            return Err(if nodes.contains(&factor.node) {
                Refusal::new(format!("part of its prior is {family}"), factor.family_span, "this is not Gaussian")
            } else {
                let reason = format!("its child `{name}` is {family}");
                let label = "a Gaussian prior is conjugate only to Gaussian children";
                Refusal {
                    help: prior_in_place_of_link(factor, nodes),
                    ..Refusal::new(reason, factor.family_span, label)
                }
            });
        };
        let (mean_span, noise_span) = (factor.arguments[0].span, factor.arguments[1].span);
        if forms.mentions(gaussian.noise.term(), nodes) {
            let reason = format!("it is part of the {} of `{name}`", argument_name(factor.family, 1));
            return Err(Refusal::new(reason, noise_span, "a Gaussian node may enter only the mean of a child")
                .help("a precision is conjugate with a Gamma prior, and a variance with an InvGamma prior"));
        }
        let scope = gaussian.scope();
        let mean = forms.affine(&gaussian.mean, nodes, &scope).map_err(|blame| {
            Refusal::blaming(format!("the mean of `{name}` is not linear in it"), &blame, mean_span)
        })?;
        let value = forms
            .affine(&gaussian.value, nodes, &scope)
            .map_err(|_| Refusal::new(format!("it is {family}"), factor.family_span, "this is not Gaussian"))?;
        Ok(Self { residual: value.plus(mean.clone().negated()), mean, gaussian })
    }

    /// Whether it declares a node of the block, and is not only its child.
    pub fn is_prior(&self, model: &Model, block: &Block) -> bool {
        block.has(model[self.gaussian.factor].node)
    }
}

/// A node that is a whole argument can give way to a prior on the probability or the rate that it stands for.
fn prior_in_place_of_link(child: &Factor, nodes: &[NodeId]) -> Option<&'static str> {
    let is_whole = matches!(child.arguments.last()?.term.kind(), Kind::Ref(node, _) if nodes.contains(node));
    match child.family {
        _ if !is_whole => None,
        Family::Bernoulli(_) | Family::Binomial(_) => Some("put a Beta prior on the probability"),
        Family::Poisson(_) | Family::Exponential(_) => Some("put a Gamma prior on the rate"),
        Family::Categorical(_) => Some("put a Dirichlet prior on the probabilities"),
        _ => None,
    }
}

/// An axis is independent when, in every factor, all references to the block carry the same unreduced position on it.
fn independent_axes(model: &Model, block: &Block) -> Vec<Vec<usize>> {
    let Block { nodes, factors, .. } = block;
    let mut batch = vec![Vec::new(); nodes.len()];
    let Some(&first) = nodes.first() else { return batch };
    let set = |index: &Index| model[index.plate].set;
    for (place, axis) in model[first].axes.iter().enumerate() {
        let matching = |(member, &node): (usize, &NodeId)| {
            let free = |other: &usize| !batch[member].contains(other) && set(&model[node].axes[*other]) == set(axis);
            if member == 0 { Some(place) } else { (0..model[node].axes.len()).find(free) }
        };
        let Some(places) = nodes.iter().enumerate().map(matching).collect::<Option<Vec<usize>>>() else { continue };
        let separates = |linear: &Linear| {
            let mut shared: Option<&Term> = None;
            linear.residual.atoms.iter().all(|atom| {
                let position = &atom.at[places[block.places[&atom.node]]];
                let reduced = position.has_any(&atom.summed) || position.has_any(linear.gaussian.own().as_slice());
                !reduced && *shared.get_or_insert(position) == position
            })
        };
        if factors.iter().all(separates) {
            batch.iter_mut().zip(places).for_each(|(axes, place)| axes.push(place));
        }
    }
    batch
}
