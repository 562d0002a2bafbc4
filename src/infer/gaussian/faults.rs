//! What a Gaussian block says when it has no proper conditional.

use super::columns::Columns;
use crate::fault::{Fault, listed};
use crate::infer::bind::name_of;
use crate::infer::site::Site;
use crate::model::NodeId;

pub fn improper_along(site: &Site, columns: &Columns, direction: &[f64]) -> Fault {
    let largest = direction.iter().fold(0.0, |largest: f64, x| largest.max(x.abs()));
    let moved = (0..direction.len()).filter(|&column| direction[column].abs() >= 1e-6 * largest);
    improper(site, &Vec::from_iter(moved.map(|column| columns.element(column))))
}

/// The fault of a Gaussian conditional that is flat along a combination of these elements.
pub fn improper(site: &Site, elements: &[(NodeId, usize)]) -> Fault {
    const SHOWN: usize = 4;
    let (mut names, mut nodes) = (Vec::new(), Vec::new());
    for of_node in elements.chunk_by(|a, b| a.0 == b.0) {
        let name = |&(node, element): &(NodeId, usize)| {
            format!("`{}`", name_of(site.model, &site.instance.values, node, element))
        };
        names.extend(of_node.iter().take(SHOWN).map(name));
        names.extend(
            (of_node.len() > SHOWN)
                .then(|| format!("{} more of `{}`", of_node.len() - SHOWN, site.model[of_node[0].0].name)),
        );
        nodes.push(of_node[0].0);
    }
    let what = if elements.len() > 1 { "a combination of " } else { "" };
    let fault = Fault::new(format!("the posterior is improper: nothing determines {what}{}", listed(names)));
    let help = "drop a column that repeats others, add data, or use a proper prior such as `Normal(0, sd = 10)`; \
                `--method mle` leaves the priors out";
    site.declared(fault, &nodes).help(help)
}
