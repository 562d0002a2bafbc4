//! What every step is compiled against.

use super::bind::{Instance, Scope};
use super::laws;
use crate::compile::Gaussian;
use crate::eval::{Context, Domain, Values};
use crate::fault::Fault;
use crate::model::{FactorId, Index, Model, NodeId, Term};

/// An instance, and the part of it that takes part in inference.
pub struct Site<'a> {
    pub model: &'a Model,
    pub instance: &'a Instance<'a>,
    pub scope: &'a Scope,
    varying: Vec<bool>,
}

impl<'a> Site<'a> {
    pub fn new(instance: &'a Instance<'a>, scope: &'a Scope) -> Self {
        let varying = instance.model.node_ids().map(|node| scope.unknown.any(node)).collect();
        Self { model: instance.model, instance, scope, varying }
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

    /// Explains why the update of these nodes met a number that is not finite.
    pub fn overflow(&self, values: &Values, nodes: &[NodeId]) -> Fault {
        let touches = |&id: &FactorId| {
            let factor = &self.model[id];
            nodes.contains(&factor.node) || factor.terms().any(|term| self.instance.forms.mentions(term, nodes))
        };
        let mut factors = self.model.factor_ids().filter(touches);
        factors.find_map(|id| laws::log_density(self.model, values, id, self.domain(id)).err()).unwrap_or_else(|| {
            let fault = Fault::new(format!("the update of {} overflows", self.names(nodes)));
            let help = "rescale the data or the priors, so that their squares stay between 1e-300 and 1e300";
            self.declared(fault, nodes).help(help)
        })
    }

    pub fn declared(&self, fault: Fault, nodes: &[NodeId]) -> Fault {
        nodes.iter().fold(fault, |fault, &node| fault.at(self.model[node].span, "declared here"))
    }
}
