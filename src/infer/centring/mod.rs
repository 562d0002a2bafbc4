//! Chains of a centred model, and the way between its values and the declared ones.

mod choice;
mod digits;
mod weave;

pub use choice::centred;
pub use weave::Weave;

use super::site::Site;
use crate::compile::Plan;
use crate::eval::{Domain, Evaluator, Values};
use crate::model::{NodeId, Term};

/// Puts a term in the place of the unknown elements of each centred node.
#[derive(Clone)]
pub struct Conversion(Vec<(NodeId, Evaluator)>);

/// The way from the declared values to those that a centred chain holds, and the way back.
pub struct Ways {
    pub to_held: Conversion,
    pub to_declared: Conversion,
}

impl Ways {
    pub fn new(site: &Site, plan: &Plan) -> Self {
        Self { to_held: Conversion::to_held(site, plan), to_declared: Conversion::to_declared(site) }
    }
}

impl Conversion {
    pub fn to_held(site: &Site, plan: &Plan) -> Self {
        let changes = plan.centring.iter().flat_map(|centring| &centring.changes);
        Self::new(site, changes.map(|change| (change.node, &change.held)))
    }

    pub fn to_declared(site: &Site) -> Self {
        Self::new(site, site.model.declared.iter().map(|(node, term)| (*node, term)))
    }

    fn new<'t>(site: &Site, terms: impl Iterator<Item = (NodeId, &'t Term)>) -> Self {
        let compile = |(node, term): (NodeId, &Term)| {
            let all = Domain::grid(&site.model[node].axes, &site.instance.values);
            (node, site.context().array(&all.filter(site.scope.unknown.test(node)), term.clone()))
        };
        Self(terms.map(compile).collect())
    }

    pub fn apply(&mut self, values: &mut Values) {
        for (node, evaluator) in &mut self.0 {
            evaluator.update(values);
            let (mut found, stored) = (evaluator.cached(), values.get_mut(*node));
            for run in evaluator.domain().element_runs() {
                stored[run.clone()].copy_from_slice(found.split_off(..run.len()).expect("each row has a value"));
            }
        }
    }
}
