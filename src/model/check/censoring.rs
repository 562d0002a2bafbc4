//! The `censored` suffix: the elements of an observed node that are known only to lie in an interval.

use super::{Checker, Mention, all};
use crate::distribution::Family;
use crate::fault::Fault;
use crate::model::{Binary, Censoring, Kind, NodeId, Term};
use crate::syntax::ast::{self, Draw};

impl Checker<'_> {
    /// `labels` holds a condition for each label on the left.
    pub(super) fn censoring(&mut self, node: NodeId, written: &ast::Censoring, labels: &[Term]) -> Option<Censoring> {
        let before = self.scope.mentions.len();
        let bounds = all(written.bounds.iter().map(|bound| self.scalar(bound, "a bound")));
        let condition = self.truth(&written.condition).and_then(|value| self.spread(&value, &[], "the condition"));

        // The node's own recorded value is data here. Anything else random is refused, so it earns no cycle as well.
        let mut mentions = self.scope.mentions.split_off(before);
        mentions.retain(|mention| mention.node != node);
        self.fixed.extend(mentions.iter().map(|&mention| (mention, "`censored`")));
        self.scope.mentions.extend(mentions.into_iter().map(|mention| Mention { certain: false, ..mention }));

        let censoring = Censoring { bounds: bounds?.try_into().ok()?, condition: condition?, span: written.span };
        if let Some(other) = censoring.terms().find_map(|term| self.other_element(node, term, labels)) {
            let (name, own) = (&self.model[node].name, self.declared(node));
            let fault = Fault::new(format!("`censored` may read `{name}` only at the element that it censors"))
                .at(other.span(), "another element")
                .help(format!("write `{own}`, or read the column again as `data`"));
            return self.fail(fault);
        }
        if let [Some(lo), Some(hi)] = censoring.bounds.each_ref().map(|bound| self.model.constant(bound))
            && lo > hi
        {
            let fault = Fault::new("the lower bound of `censored` is above its upper bound");
            return self.fail(fault.at(written.span, "an empty interval"));
        }
        Some(censoring)
    }

    /// Whether the statement may be censored, if it is.
    pub(super) fn suits_censoring(&mut self, family: Family, draw: &Draw) -> Option<()> {
        let Some(ast::Censoring { span, .. }) = draw.censoring else { return Some(()) };
        let (name, distribution) = (&draw.head.name.text, family.name());
        let fault = if !draw.observed {
            Fault::new(format!("`{name}` is not observed, so it cannot be censored"))
                .help("start the statement with `observe`; to bound a latent node, write `within (lo, hi)`")
        } else if !family.is_univariate() {
            Fault::new(format!("`censored` bounds a single number, which {distribution} does not draw"))
        } else if family == Family::Flat {
            Fault::new("Flat gives an interval no probability, so it cannot be censored")
        } else {
            return Some(());
        };
        self.fail(fault.at(span, "here"))
    }

    /// A child would take the recorded bound of a censored element for its value.
    pub(super) fn refuse_censored_parents(&mut self) {
        let model = &self.model;
        let is_censored = |mention: &Mention| model.factors_of(mention.node).any(|id| model[id].censoring.is_some());
        if !model.factors.iter().any(|factor| factor.censoring.is_some()) {
            return;
        }
        let of_nodes =
            model.node_ids().filter(|&node| model[node].is_random()).flat_map(|node| self.parents[node.0].clone());
        let of_scores = model.scores.iter().flat_map(|score| {
            score.term.nodes().iter().map(|&node| Mention { node, span: Some(score.span), certain: true })
        });
        for mention in
            self.through(of_nodes.chain(of_scores).collect(), |node| self.is_let(node)).into_iter().filter(is_censored)
        {
            let fault = Fault::new(format!(
                "`{}` is censored, so no distribution can depend on its value",
                model[mention.node].name
            ));
            let help = "to use the value as recorded, read the column again as `data`";
            self.faults.push(fault.at(mention.span, "used here").help(help));
        }
    }

    /// A reference to `node` anywhere but at the element on the left.
    fn other_element<'t>(&self, node: NodeId, term: &'t Term, labels: &[Term]) -> Option<&'t Term> {
        let mut pending = vec![term];
        while let Some(term) = pending.pop() {
            if let Kind::Ref(referred, at) = term.kind()
                && *referred == node
            {
                let is_own = at.iter().zip(&self.model[node].axes).all(|(position, &axis)| {
                    let is_there = Term::new(Kind::Binary(Binary::Eq, Term::index(axis), position.clone()), None);
                    position.as_index() == Some(axis) || labels.contains(&is_there)
                });
                if !is_own {
                    return Some(term);
                }
            }
            pending.extend(term.kind().children().into_iter().filter(|child| child.nodes().contains(&node)));
        }
        None
    }
}
