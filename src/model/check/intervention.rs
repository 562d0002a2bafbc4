//! `--do`: a value that is set from outside, so that the node no longer depends on its parents.

use super::Checker;
use crate::fault::Fault;
use crate::model::{Binary, Given, Kind, Term};

impl Checker<'_> {
    /// Takes the elements that have just been given a value out of their statements.
    pub(super) fn intervene(&mut self, Given { node, element, text, value, .. }: &Given) {
        let refuse = |why: &str| Fault::new(format!("--do {text}: `{}` {why}", self.model[*node].name));
        let is_other = |given: &&Given| {
            (given.node, &given.element, given.span) == (*node, element, None) && given.value != *value
        };
        if let Some(other) = self.model.givens.iter().find(is_other) {
            return self.faults.push(refuse(&format!("cannot also have `{}`", other.text)));
        } else if self.model.fields.iter().any(|field| field.nodes.contains(node)) {
            return self
                .faults
                .push(refuse("is in a field, where it has no parents to be cut from").help("use `--given`"));
        } else if self
            .model
            .factors_of(*node)
            .any(|id| element.len() > self.model[id].indices.len() || self.model[id].ordered && !element.is_empty())
        {
            return self.faults.push(refuse("is drawn as a whole, so one element of it cannot be set alone"));
        }
        let is_at = |(axis, label): (&crate::model::Index, &String)| {
            Term::binary(Binary::Eq, Term::index(*axis), Term::new(Kind::Label(axis.plate, label.clone()), None))
        };
        let Some(is_set) =
            self.model[*node].axes.iter().zip(element).map(is_at).reduce(|a, b| Term::binary(Binary::And, a, b))
        else {
            self.parents[node.0].clear();
            return self.model.factors.retain(|factor| factor.node != *node);
        };
        for factor in self.model.factors.iter_mut().filter(|factor| factor.node == *node) {
            factor.guard = Term::both(factor.guard.as_ref(), Some(&is_set.negated_condition()));
        }
    }
}
