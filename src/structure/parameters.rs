//! How many numbers it takes to state a distribution with a given graph.

use rustc_hash::FxHashSet;

use super::Graph;

const LARGEST_CLIQUE: usize = 16;

/// Those of the graph, and those of a table over all its vertices. `cliques` are the maximal ones among the ties.
pub fn count(graph: &Graph, cliques: &[Vec<u32>]) -> Option<[f64; 2]> {
    let sizes: Vec<f64> = graph.vertices.iter().map(|vertex| Some(vertex.states? as f64)).collect::<Option<_>>()?;
    let size = |vertex: &u32| sizes[*vertex as usize];
    let mut total = 0.0;
    for (vertex, own) in graph.vertices.iter().zip(&sizes) {
        let rows = match vertex.is_sigmoid {
            true => vertex.parents.len() as f64 + 1.0,
            false => vertex.parents.iter().map(size).product(),
        };
        total += (own - 1.0) * rows;
    }
    // An undirected model has an interaction for each complete set of two or more.
    let mut complete = FxHashSet::default();
    for clique in cliques.iter().filter(|clique| clique.len() > 1) {
        if clique.len() > LARGEST_CLIQUE || clique.iter().any(|&vertex| !graph.parents(vertex).is_empty()) {
            return None;
        }
        let subset = |mask: u32| {
            Vec::from_iter((0..clique.len()).filter(|place| mask >> place & 1 == 1).map(|place| clique[place]))
        };
        complete.extend((0..1_u32 << clique.len()).filter(|mask| mask.count_ones() > 1).map(subset));
    }
    total += complete.iter().map(|set| set.iter().map(|vertex| size(vertex) - 1.0).product::<f64>()).sum::<f64>();
    Some([total, sizes.iter().product::<f64>() - 1.0])
}
