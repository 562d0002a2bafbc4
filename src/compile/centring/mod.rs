//! A change of variables for a factorisation that is written in a non-centred form.
//!
//! In `dot(mu + U[user], V[movie])`, the step of `mu` reads every rating and hardly moves. With `mu + U` as the unknown,
//! `mu` is only the mean of a prior. That is far quicker unless the data say little about each row, and then the declared
//! steps are woven in between the centred ones (Yu and Meng, 2011).

mod placement;
mod rewrite;

use std::sync::Arc;

use super::{Atom, Block, Forms, Gaussian, Linear, Method, Plan, Step, Update};
use crate::model::{FactorId, Index, Model, NodeId, Term, Unary};
pub use placement::Placement;
use placement::Search;

#[derive(Debug)]
pub struct Centring {
    /// What the steps of the plan are about.
    pub model: Model,
    pub changes: Vec<Change>,
}

#[derive(Debug)]
pub struct Change {
    pub node: NodeId,
    /// What the node holds, as a term of the declared model.
    pub held: Term,
    /// The other unknowns in that term.
    pub parents: Vec<NodeId>,
    /// Their steps in the declared model.
    pub woven: Plan,
    /// The prior variance of an element that the node holds.
    pub variance: Term,
    pub signals: Vec<Signal>,
}

/// What one use of a centred node tells about it.
#[derive(Debug)]
pub struct Signal {
    pub child: Gaussian,
    /// The indices along which a row reads several elements.
    pub summed: Vec<Index>,
    /// The coefficient of each of those in a row, in units of its prior sd and of the noise.
    pub coefficient: Term,
    /// Each of them has a spread of its own to learn. A direction that is weak is then one that the fit does without.
    pub can_shrink: bool,
}

/// A node to centre.
struct Found {
    node: NodeId,
    prior: FactorId,
    placement: Placement,
    /// The prior sd of a placed element.
    spread: Term,
    /// Each term that places it, with the positions of the element.
    uses: Vec<(Term, Vec<Term>)>,
}

impl Centring {
    /// On fewer, the declared steps cost little, and their NUTS copes better with a funnel.
    pub const FEWEST_PRODUCTS: f64 = 32_768.0;
    /// Where the data give a row less than this share of the precision of its prior, the declared steps are woven in.
    pub const WEAK: f64 = 0.2;
    /// At this share they follow every sweep, and at n times as much every nth.
    pub const FAINT: f64 = 0.01;
}

/// Whether the data allow a node to be centred, given its placement and the prior sd of a placed element.
type Judge<'a> = &'a dyn Fn(NodeId, &Placement, Term) -> bool;

/// The nodes that would be centred on large data.
pub fn centrable(forms: &Forms, plan: &Plan) -> Vec<NodeId> {
    find_all(forms, plan, 0.0, &|_, _, _| true).iter().map(|found| found.node).collect()
}

/// The plan with its factors centred, where they take part in so many products or more.
pub fn centred(model: &Model, plan: Plan, fewest_products: f64, allows: Judge) -> Plan {
    if blocks(&plan).filter(|block| block.is_batched()).count() < 2 {
        return plan;
    }
    let forms = Forms::new(model);
    let changes = find_all(&forms, &plan, fewest_products, allows);
    if changes.is_empty() {
        return plan;
    }
    let (new, mut facts) = (rewrite::rewritten(model, &changes), plan.facts.clone());
    for &Found { prior, .. } in changes.iter().filter(|_| plan.facts.sizes.is_some()) {
        let widening = facts.count(&new[prior].own) / facts.count(&model[prior].own);
        facts.rows[prior.0] = (facts.rows[prior.0] as f64 / widening).round() as usize;
    }
    let keeps_conjugacy =
        |new: &Plan| new.refusals.iter().all(|(node, _)| plan.refusals.iter().any(|old| old.0 == *node));
    let Some(mut centred) = super::plan(&new, facts, plan.goal).ok().filter(keeps_conjugacy) else { return plan };
    // A spread that was judged as declared may be identified, so it is judged still.
    let rotates = |node: &NodeId| plan.rotations.iter().any(|rotation| rotation.nodes.contains(node));
    centred.rotations.iter_mut().for_each(|rotation| rotation.nodes.retain(rotates));
    centred.rotations.retain(|rotation| !rotation.nodes.is_empty());
    let change = |Found { node, prior, placement, .. }: &Found| {
        let mut parents = forms.random_in(placement.terms());
        parents.retain(|&parent| plan.facts.is_unknown(parent));
        let is_woven = |step: &&Step| {
            matches!(step.method, Method::Gibbs | Method::Slice | Method::Nuts)
                && !matches!(step.update, Update::Shift(_))
                && step.update.nodes().iter().any(|node| parents.contains(node))
        };
        let woven = Plan { steps: plan.steps.iter().filter(is_woven).cloned().collect(), ..plan.clone() };
        let variance = Gaussian::of(&new, *prior).expect("a placed prior is Gaussian").variance();
        let signals = signals(&new, &centred, *node, &variance);
        Change { node: *node, held: placement.applied(model, *node), parents, woven, variance, signals }
    };
    let changes = changes.iter().map(change).collect();
    centred.centring = Some(Arc::new(Centring { model: new, changes }));
    centred
}

fn blocks(plan: &Plan) -> impl Iterator<Item = &Block> {
    plan.steps.iter().filter_map(|step| match &step.update {
        Update::Gaussian(block) if step.method == Method::Gibbs => Some(block),
        _ => None,
    })
}

/// The uses of a node in the means of the others that a block has.
fn uses<'a>(model: &'a Model, block: &'a Block, node: NodeId) -> impl Iterator<Item = (&'a Linear, &'a Atom)> {
    let children = block.factors.iter().filter(move |linear| model[linear.gaussian.factor].node != node);
    children
        .flat_map(|linear| linear.mean.atoms.iter().map(move |atom| (linear, atom)))
        .filter(move |(_, atom)| atom.node == node)
}

/// No placement depends on a centred node, so each can be applied and undone alone. The largest nodes choose first.
fn find_all(forms: &Forms, plan: &Plan, fewest_products: f64, allows: Judge) -> Vec<Found> {
    if plan.goal.is_estimate() || !plan.sums.is_empty() {
        return Vec::new();
    }
    let (model, facts) = (forms.model, &plan.facts);
    let batches =
        Vec::from_iter(blocks(plan).filter(|block| block.is_batched() && !block.has_known_design(forms, facts)));
    let batched = Vec::from_iter(batches.iter().flat_map(|block| &block.nodes).copied());
    let is_factor =
        |block: &Block, node| uses(model, block, node).any(|(_, atom)| forms.mentions(&atom.coefficient, &batched));
    let is_large = |block: &Block, node| {
        let count =
            |(linear, atom): (&Linear, &Atom)| facts.rows[linear.gaussian.factor.0] as f64 * facts.count(&atom.summed);
        uses(model, block, node).map(count).sum::<f64>() >= fewest_products
    };
    let products =
        batches.iter().filter(|block| block.nodes.iter().any(|&node| is_factor(block, node) && is_large(block, node)));
    let mut candidates = Vec::from_iter(products.flat_map(|&block| block.nodes.iter().map(move |&node| (block, node))));
    candidates.sort_by(|a, b| facts.count(&model[a.1].axes).total_cmp(&facts.count(&model[b.1].axes)));
    let (mut found, mut above) = (Vec::<Found>::new(), Vec::new());
    for (block, node) in candidates.into_iter().rev() {
        let ancestry = |placement: &Placement| model.lineage(placement.terms());
        let is_latent = |parent: &NodeId| {
            !facts.is_unknown(*parent)
                || !model[*parent].is_observed() && !model.is_discrete(*parent) && !block.has(*parent)
        };
        let suits = |placement: &Placement| {
            // An intercept beside a bias has steps of its own.
            (is_factor(block, node) || forms.random_in([&placement.offset]).is_empty())
                && forms.random_in(placement.terms()).iter().all(is_latent)
                && ancestry(placement).iter().all(|&other| other != node && found.iter().all(|done| done.node != other))
        };
        if !above.contains(&node)
            && let Some(new) = find(forms, plan, block, node, &suits)
            && allows(node, &new.placement, new.spread.clone())
        {
            above.extend(ancestry(&new.placement));
            found.push(new);
        }
    }
    found.sort_by_key(|found| found.node);
    found
}

/// The placement that all the children of a node share, if it has an unknown in it.
fn find(forms: &Forms, plan: &Plan, block: &Block, node: NodeId, suits: &dyn Fn(&Placement) -> bool) -> Option<Found> {
    let model = forms.model;
    let [prior] = Vec::from_iter(model.factors_of(node))[..] else { return None };
    let is_plain = model[prior].guard.is_none()
        && !model[node].is_observed()
        && !plan.facts.pinned[node.0]
        && model.inits.iter().all(|init| init.node != node)
        && !model.ancestors([node], |_| true).contains(&node);
    let gaussian = Gaussian::of(model, prior).filter(|_| is_plain)?;
    let mut search = Search::new(forms, node, &gaussian, suits);
    uses(model, block, node).for_each(|(linear, _)| search.visit(&linear.gaussian.mean));
    let (.., placement) = search.found.first()?.clone();
    let is_learnt = forms.random_in(placement.terms()).into_iter().any(|parent| plan.facts.is_unknown(parent));
    let is_shared = search.found.iter().all(|(.., other)| *other == placement);
    let uses = search.found.into_iter().map(|(term, at, _)| (term, at)).collect();
    (is_learnt && is_shared).then(|| Found { node, prior, spread: placement.spread(&gaussian), placement, uses })
}

fn signals(model: &Model, plan: &Plan, node: NodeId, variance: &Term) -> Vec<Signal> {
    let mut spreads = Forms::new(model).random_in([variance]);
    spreads.retain(|&spread| plan.facts.is_unknown(spread));
    let signal = |(Linear { gaussian, .. }, atom): (&Linear, &Atom)| {
        let at = Vec::from_iter(model[node].axes.iter().copied().zip(atom.at.iter().cloned()));
        let coefficient =
            atom.coefficient.clone() * Term::unary(Unary::Sqrt, variance.substitute(&at) / gaussian.variance());
        let is_summed = |axis: &Index| atom.summed.iter().any(|index| model[index.plate].set == model[axis.plate].set);
        Signal {
            child: gaussian.clone(),
            summed: atom.summed.clone(),
            coefficient: coefficient.guarded(atom.guard.as_ref(), 0.0),
            can_shrink: spreads.iter().any(|&spread| model[spread].axes.iter().any(is_summed)),
        }
    };
    let block = blocks(plan).find(|block| block.has(node));
    block.into_iter().flat_map(|block| uses(model, block, node)).map(signal).collect()
}
