//! The steps that need only a log density: slice sampling, collapsed or not, NUTS, and the search for a maximum.

mod approach;
mod chart;
mod climb;
mod condensed;
mod guide;
mod height;
mod interval;
mod joint;
mod lanes;
mod slice;
#[cfg(test)]
mod tests;

pub use approach::seek;
pub use climb::Climb;
pub use height::Integrated;
pub use joint::{Joint, Troubles};
pub use slice::Slice;

use super::bind::name_of;
use super::site::Site;
use crate::eval::Values;
use crate::fault::{Fault, listed};
use crate::model::NodeId;

/// Explains why a step found no finite density at the point that the other steps left it.
fn stranded(site: &Site, values: &Values, nodes: &[NodeId]) -> Fault {
    site.blame(values, nodes).unwrap_or_else(|| {
        let fault = Fault::new(format!("the density of {} or its gradient is not a finite number", site.names(nodes)));
        let help = "the posterior may be improper: try narrower priors, or choose a start with `--init NAME=VALUE`";
        site.declared(fault, nodes).help(help)
    })
}

/// The fault of elements with flat priors that the likelihood does not hold.
fn runaway(site: &Site, elements: &[(NodeId, usize)]) -> Fault {
    let name =
        |&(node, element): &(NodeId, usize)| format!("`{}`", name_of(site.model, &site.instance.values, node, element));
    let mut nodes: Vec<NodeId> = elements.iter().map(|&(node, _)| node).collect();
    nodes.sort();
    nodes.dedup();
    let fault = Fault::new(format!(
        "the posterior is improper: nothing holds back {}",
        listed(elements.iter().take(6).map(name))
    ));
    site.declared(fault, &nodes).help("use a proper prior in place of `Flat`, such as `Normal(0, sd = 10)`")
}
