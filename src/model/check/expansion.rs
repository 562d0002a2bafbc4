//! The limits on `let`s, which every analysis writes out in place: how deep they nest, and how far they multiply.

use rustc_hash::{FxHashMap, FxHashSet};

use crate::fault::{Fault, Result};
use crate::model::{Kind, Model, NodeId, Term};

const DEEPEST: usize = 50_000;
/// The distinct elements of `let`s that are written out, beyond a few for each node.
const MOST_UNFOLDED: usize = 20_000;

pub fn check(model: &Model) -> Result<()> {
    let lets =
        || model.order.iter().flat_map(|group| &group.nodes).filter_map(|&node| Some((node, model[node].body()?)));
    let (mut depths, mut done) = (vec![0; model.nodes.len()], FxHashMap::default());
    for (node, body) in lets() {
        depths[node.0] = depth(body, &depths, &mut done);
        if depths[node.0] > DEEPEST {
            let fault = Fault::new(format!(
                "`{}` is more than {DEEPEST} operations deep, through the nodes that define it",
                model[node].name
            ));
            return Err(fault
                .at(model[node].span, "past the limit")
                .help("write a series over a plate, as in `let s[t] = s[t - 1] + x[t]`"));
        }
    }
    let bodies = lets().map(|(node, body)| (node, body.clone()));
    let arguments = model.factors.iter().flat_map(|factor| factor.terms().map(|term| (factor.node, term.clone())));
    let scores = model.scores.iter().filter_map(|score| Some((*score.term.nodes().first()?, score.term.clone())));
    let (mut seen, mut left) = (FxHashSet::default(), MOST_UNFOLDED + 10 * model.nodes.len());
    for (node, term) in bodies.chain(arguments).chain(scores) {
        let mut pending = vec![term];
        while let Some(term) = pending.pop() {
            if term.nodes().iter().any(|&read| model[read].body().is_some()) && seen.insert(term.clone()) {
                pending.extend(term.kind().children().into_iter().cloned());
                let body = model.unfold(&term);
                let is_computed =
                    term.kind().children().iter().any(|at| !at.free().is_empty() && at.as_index().is_none());
                left = left
                    .checked_sub(usize::from(body.is_some() && is_computed))
                    .ok_or_else(|| multiplied(model, node))?;
                pending.extend(body);
            }
        }
    }
    Ok(())
}

fn depth(term: &Term, nodes: &[usize], done: &mut FxHashMap<Term, usize>) -> usize {
    if let Some(&known) = done.get(term) {
        return known;
    }
    let own = if let Kind::Ref(node, _) = term.kind() { nodes[node.0] } else { 0 };
    let found = 1 + own + term.kind().children().into_iter().map(|child| depth(child, nodes, done)).max().unwrap_or(0);
    done.insert(term.clone(), found);
    found
}

fn multiplied(model: &Model, node: NodeId) -> Fault {
    Fault::new(format!(
        "written out, the `let`s behind `{}` multiply to more than {MOST_UNFOLDED} elements",
        model[node].name
    ))
    .at(model[node].span, "past the limit")
    .help(
        "each reads the last at several computed positions; make them one recursive `let`, with a plate for the stage",
    )
}
