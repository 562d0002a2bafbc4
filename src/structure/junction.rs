//! A junction tree of maximal cliques, as textbooks draw it.

use super::{Elimination, Graph, eliminate};
use crate::fault::{Fault, Result};

pub struct JunctionTree {
    /// Each is sorted.
    pub cliques: Vec<Vec<u32>>,
    /// Two cliques, and the vertices that they share.
    pub edges: Vec<([usize; 2], Vec<u32>)>,
}

impl JunctionTree {
    pub fn of(graph: &Graph) -> Result<Self> {
        let sizes: Vec<u32> = graph.vertices.iter().map(|vertex| vertex.states.unwrap_or(2) as u32).collect();
        let Elimination { order, separators } =
            eliminate(&sizes, &graph.moral(&vec![true; graph.len()]).sets, &|_| false, 1e18)
                .ok_or_else(|| Fault::new("the cliques of the junction tree are too large to draw"))?;
        let mut steps = vec![0; order.len()];
        order.iter().enumerate().for_each(|(step, &vertex)| steps[vertex as usize] = step);
        // By step: the clique that holds its vertex together with its separator.
        let (mut tree, mut homes) = (Self { cliques: Vec::new(), edges: Vec::new() }, vec![0; order.len()]);
        for (step, &vertex) in order.iter().enumerate().rev() {
            let mut shared = separators[step].to_vec();
            shared.sort_unstable();
            let parent = shared.iter().map(|&other| steps[other as usize]).min().map(|step| homes[step]);
            homes[step] = parent.filter(|&parent| tree.cliques[parent] == shared).unwrap_or_else(|| {
                tree.edges.extend(parent.map(|parent| ([parent, tree.cliques.len()], shared.clone())));
                tree.cliques.push(shared);
                tree.cliques.len() - 1
            });
            let clique = &mut tree.cliques[homes[step]];
            clique.insert(clique.partition_point(|&other| other < vertex), vertex);
        }
        Ok(tree)
    }
}
