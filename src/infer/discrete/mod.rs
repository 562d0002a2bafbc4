//! Unknowns that take few values: summed out exactly, drawn together, or drawn one at a time.
//!
//! Each statement that reads them becomes a table over the values that it reads (`stencil`), and each of its rows a
//! factor with a view into that table (`layout`). A chain thus has one transition matrix, however long it is. A `Network`
//! fills the tables from the other nodes, and sums over the factors (`summation`).

mod bands;
mod chains;
mod clique;
mod cut;
mod filter;
mod graph;
mod junction;
mod layout;
mod learn;
mod network;
mod outline;
mod propagation;
mod sites;
mod stencil;
mod stream;
mod summation;
mod table;
#[cfg(test)]
mod tests;
mod tree;
mod views;
mod weights;

pub use layout::{Brief, Layout, Layouts};
pub use learn::{Learnt, learn};
pub use network::Network;
pub use outline::{check_tables, outline, tabulate};
pub use weights::{normalise, pick};

use super::bind::Instance;
use super::site::Site;
use crate::compile::{self, Centring, Cost, Goal, Plan};
use crate::fault::Fault;

/// The plan, with each sum over discrete nodes costed on the data.
pub fn plan(instance: &Instance, goal: Goal) -> Result<Plan, Vec<Fault>> {
    costed(instance, hopeful_plan(instance, goal)?, goal)
}

/// The plan if every sum is cheap.
pub fn hopeful_plan(instance: &Instance, goal: Goal) -> Result<Plan, Vec<Fault>> {
    compile::plan(instance.model, instance.facts(), goal)
}

/// The hopeful plan, or another if one of its sums costs too much or its factors are better centred.
pub fn costed(instance: &Instance, hopeful: Plan, goal: Goal) -> Result<Plan, Vec<Fault>> {
    if hopeful.sums.is_empty() {
        return Ok(super::centring::centred(instance, hopeful, Centring::FEWEST_PRODUCTS));
    }
    let (site, mut facts) = (Site::new(instance, &instance.scope), instance.facts());
    for sum in &hopeful.sums {
        let cost = Layout::of(&site, sum).map_or(Cost::Untabulated, |layout| layout.cost());
        sum.nodes.iter().for_each(|node| facts.costs[node.0] = cost);
    }
    let is_settled = |cost: &Cost| *cost == Cost::Slight || hopeful.is_exact() && *cost <= Cost::Heavy;
    if facts.costs.iter().all(is_settled) { Ok(hopeful) } else { compile::plan(instance.model, facts, goal) }
}
