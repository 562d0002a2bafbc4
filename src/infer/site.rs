//! What every step is compiled against.

use std::sync::OnceLock;

use super::bind::{Instance, Scope};
use super::forward::{Forward, Pick, Scatter};
use super::gaussian::Store;
use super::laws;
use crate::compile::{Discrete, Facts, Gaussian};
use crate::distribution::Range;
use crate::eval::{Context, Domain, Values};
use crate::fault::{Fault, Result};
use crate::model::{FactorId, Index, Model, NodeId, Score, Term};
use crate::numeric::random::stream;

/// An instance, and the part of it that takes part in inference.
pub struct Site<'a> {
    pub model: &'a Model,
    pub instance: &'a Instance<'a>,
    pub scope: &'a Scope,
    varying: Vec<bool>,
    facts: OnceLock<Facts>,
}

impl<'a> Site<'a> {
    pub fn new(instance: &'a Instance<'a>, scope: &'a Scope) -> Self {
        let varying = instance.model.node_ids().map(|node| scope.unknown.any(node)).collect();
        Self { model: instance.model, instance, scope, varying, facts: OnceLock::new() }
    }

    pub fn facts(&self) -> &Facts {
        self.facts.get_or_init(|| self.instance.facts_of(self.scope))
    }

    /// For code that runs in every sweep.
    pub fn context(&self) -> Context<'_> {
        Context { varying: Some(&self.varying), ..self.instance.context() }
    }

    /// Whether a term depends on an unknown.
    pub fn varies(&self, term: &Term) -> bool {
        self.context().varies(term)
    }

    pub fn domain(&self, factor: FactorId) -> &Domain {
        &self.scope.domains[factor.0]
    }

    /// A factor's rows over `indices`, which start with its own.
    pub fn rows(&self, factor: FactorId, indices: &[Index]) -> Domain {
        self.domain(factor).across(&indices[self.model[factor].indices.len()..], &self.instance.values)
    }

    /// Every scalar that a Gaussian factor covers, with the elements of a vector together.
    pub fn cells(&self, gaussian: &Gaussian) -> Domain {
        self.rows(gaussian.factor, &gaussian.rows).across(gaussian.own().as_slice(), &self.instance.values)
    }

    /// The names of some nodes, as a sentence would list them.
    pub fn names(&self, nodes: &[NodeId]) -> String {
        crate::fault::listed(nodes.iter().map(|&node| format!("`{}`", self.model[node].name)))
    }

    /// The instance's values, with the recursive `let`s that the scope needs worked out as far as they are known.
    pub fn scanned(&self) -> Result<Values> {
        let (mut values, lets) =
            (self.instance.values.clone(), self.scope.unknown.only(|node| !self.model[node].is_random()));
        Forward::new(self.instance, &lets).run(self.model, &mut values, &mut Pick::Mode)?;
        Ok(values)
    }

    /// Checks the bounded arguments that depend on these nodes. An update would square away the sign of an sd.
    pub fn check_arguments(&self, values: &Values, nodes: &[NodeId]) -> Result<()> {
        for id in self.model.factor_ids() {
            for (place, (argument, parameter)) in
                self.model[id].arguments.iter().zip(self.model[id].family.parameters()).enumerate()
            {
                if !matches!(parameter.range, Range::Real | Range::RealVector)
                    && self.instance.forms.mentions(&argument.term, nodes)
                {
                    laws::check_argument(Context::once(self.model, values), id, place, self.domain(id))?;
                }
            }
        }
        Ok(())
    }

    /// Checks that the observations that no step looks at are possible.
    pub fn check_known_factors(&self) -> Result<()> {
        let is_known = |&id: &FactorId| {
            !self.varying[self.model[id].node.0] && !self.model[id].terms().any(|term| self.varies(term))
        };
        let mut factors = self.model.factor_ids().filter(is_known);
        factors.try_for_each(|id| laws::log_density(self.model, &self.instance.values, id, self.domain(id)).map(drop))
    }

    /// The sum of the scores and of the factors that count, apart from those in the `sums`. It uses sufficient statistics
    /// where the store has them.
    pub fn log_density(
        &self,
        values: &Values,
        store: &Store,
        sums: &[Discrete],
        counts: impl Fn(FactorId) -> bool,
    ) -> Result<f64> {
        let of_factor = |id: FactorId| match store.get(&id) {
            Some(strata) => strata.iter().map(|squares| squares.log_density(self, values)).sum(),
            None => laws::log_density(self.model, values, id, self.domain(id)),
        };
        let of_score = |score: &Score| {
            let total: f64 = Context::once(self.model, values)
                .evaluate(&self.instance.rows_of_score(score), &score.term)
                .iter()
                .sum();
            Some(total)
                .filter(|total| total.is_finite())
                .ok_or_else(|| Fault::new(format!("a `score` comes to {total}")).at(score.span, "this one"))
        };
        let factors = self.model.factor_ids().filter(|&id| {
            counts(id) && !self.domain(id).is_empty() && !sums.iter().any(|sum| sum.factors.contains(&id))
        });
        let scores =
            self.model.scores.iter().zip(0..).filter(|(_, place)| !sums.iter().any(|sum| sum.scores.contains(place)));
        factors.map(of_factor).chain(scores.map(|(score, _)| of_score(score))).sum()
    }

    /// The fault of data and evidence that the model rules out.
    pub fn impossible(&self, detail: &str) -> Fault {
        let model = self.model;
        let observed: Vec<NodeId> = model.node_ids().filter(|&node| model[node].is_observed()).collect();
        let subject = match (model.givens.is_empty(), observed.is_empty()) {
            (true, true) => {
                return Fault::new("the model gives every setting of its nodes probability zero").help(detail);
            }
            (true, false) => format!("the data on {}", self.names(&observed)),
            (false, true) => format!("the evidence {}", laws::evidence(model)),
            (false, false) => {
                format!("the evidence {}, with the data on {},", laws::evidence(model), self.names(&observed))
            }
        };
        let fault = Fault::new(format!("{subject} has probability zero: {detail}"));
        model.givens.iter().take(8).fold(fault, |fault, given| fault.at(given.span, "given here"))
    }

    /// Explains why the update of these nodes met a number that is not finite.
    pub fn overflow(&self, values: &Values, nodes: &[NodeId]) -> Fault {
        // An unknown that has no value yet would take the blame, so a starting value stands in for it.
        let mut values = values.clone();
        let unset = self.scope.unknown.filter(|node, element| values.get(node)[element].is_nan());
        let mut rng = stream(0, &[]);
        let filled =
            Forward::new(self.instance, &unset).run(self.model, &mut values, &mut Pick::Start(&mut rng, Scatter::NEAR));
        let bad_argument = |id: FactorId| {
            let check = |place| laws::check_argument(Context::once(self.model, &values), id, place, self.domain(id));
            (0..self.model[id].arguments.len()).try_for_each(check).err()
        };
        filled.err().or_else(|| self.around(nodes).find_map(bad_argument)).unwrap_or_else(|| {
            let fault = Fault::new(format!("the update of {} overflows", self.names(nodes)));
            let help = "rescale the data or the priors, so that their squares stay between 1e-300 and 1e300";
            self.declared(fault, nodes).help(help)
        })
    }

    /// The first factor around these nodes that has no density.
    pub fn blame(&self, values: &Values, nodes: &[NodeId]) -> Option<Fault> {
        self.around(nodes).find_map(|id| laws::log_density(self.model, values, id, self.domain(id)).err())
    }

    /// The factors that declare or mention these nodes.
    fn around(&self, nodes: &[NodeId]) -> impl Iterator<Item = FactorId> {
        self.model.factor_ids().filter(move |&id| {
            let factor = &self.model[id];
            nodes.contains(&factor.node) || factor.terms().any(|term| self.instance.forms.mentions(term, nodes))
        })
    }

    pub fn declared(&self, fault: Fault, nodes: &[NodeId]) -> Fault {
        nodes.iter().fold(fault, |fault, &node| fault.at(self.model[node].span, "declared here"))
    }
}
