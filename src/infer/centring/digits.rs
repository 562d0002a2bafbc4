//! Stops a centred chain whose spread is lost in the rounding of its offset.

use crate::compile::{Centring, Change};
use crate::eval::{Domain, Evaluator, Values};
use crate::fault::{Fault, Result};
use crate::infer::site::Site;
use crate::model::NodeId;

/// A spread below this share of the values that it is added to is mostly rounding.
const ROUNDING: f64 = 1e-14;
/// The elements that stand for the size of a node's values.
const SAMPLED: usize = 256;

/// Each centred node, with the prior variances of what it holds.
pub struct Digits(Vec<(NodeId, Evaluator)>);

impl Digits {
    pub fn new(site: &Site, centring: &Centring) -> Self {
        let compile = |Change { node, variance, .. }: &Change| {
            (*node, site.context().array(&Domain::grid(variance.free(), &site.instance.values), variance.clone()))
        };
        Self(centring.changes.iter().map(compile).collect())
    }

    /// The priors made a loss unlikely, but the data may still ask for it.
    pub fn check(&mut self, site: &Site, values: &Values) -> Result<()> {
        for (node, variances) in &mut self.0 {
            let size = values.get(*node).iter().take(SAMPLED).fold(0.0, |size, value| value.abs().max(size));
            if variances.array(values).iter().any(|variance| variance.sqrt() < ROUNDING * size) {
                let name = &site.model[*node].name;
                let fault = Fault::new(format!(
                    "the spread of `{name}` has become too small to tell from rounding beside its offset"
                ));
                return Err(site
                    .declared(fault, &[*node])
                    .help(format!("`--init {name}=0` keeps it in the form that it is declared in")));
            }
        }
        Ok(())
    }
}
