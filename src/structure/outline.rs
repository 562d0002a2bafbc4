//! All that `bn structure` says of a graph.

use super::graph::Cover;
use super::{Graph, parameters};
use crate::fault::{Fault, Result};

/// The most pairs of neighbours in a moral graph, and the most cliques, that are listed.
const MOST_LISTED: usize = 2_000_000;

pub struct Outline {
    /// The undirected edges.
    pub links: Vec<(u32, u32)>,
    /// By vertex: its neighbours in the moral graph.
    pub blankets: Vec<Vec<u32>>,
    /// The edges of the moral graph, each with whether moralisation added it.
    pub moral_edges: Vec<(u32, u32, bool)>,
    /// Each is a parent, the child and another parent.
    pub v_structures: Vec<[u32; 3]>,
    pub cliques: Vec<Vec<u32>>,
    /// Those of the model, and those of a table over all the vertices. Absent unless every vertex has labels.
    pub parameters: Option<[f64; 2]>,
}

impl Outline {
    pub fn of(graph: &Graph) -> Result<Self> {
        let (moral, all) = (graph.moral(&vec![true; graph.len()]), 0..graph.len() as u32);
        if moral.sets.iter().map(|set| set.len().pow(2) / 2).sum::<usize>() > MOST_LISTED {
            return Err(too_large("pairs of neighbours"));
        }
        let ties = Cover::new(graph.len(), graph.ties.iter().cloned());
        let tied: Vec<Vec<u32>> = all.clone().map(|vertex| ties.neighbours(vertex)).collect();
        let blankets: Vec<Vec<u32>> = all.clone().map(|vertex| moral.neighbours(vertex)).collect();
        let has_arrow = |a: u32, b: u32| graph.parents(b).binary_search(&a).is_ok();
        let are_adjacent =
            |a: u32, b: u32| has_arrow(a, b) || has_arrow(b, a) || tied[a as usize].binary_search(&b).is_ok();

        let mut v_structures = Vec::new();
        for child in all {
            for (place, &a) in graph.parents(child).iter().enumerate() {
                let others = graph.parents(child)[place + 1..].iter();
                v_structures.extend(others.filter(|&&b| !are_adjacent(a, b)).map(|&b| [a, child, b]));
            }
        }
        Ok(Self {
            links: pairs(&tied).collect(),
            moral_edges: pairs(&blankets).map(|(a, b)| (a, b, !are_adjacent(a, b))).collect(),
            v_structures,
            cliques: maximal_cliques(&blankets)?,
            parameters: parameters::count(graph, &maximal_cliques(&tied)?),
            blankets,
        })
    }
}

impl Graph {
    /// The vertices that are not its parents, and that it cannot reach along arrows.
    pub fn non_descendants(&self, vertex: u32) -> Vec<u32> {
        let (children, mut is_out, mut pending) = (self.children(), vec![false; self.len()], vec![vertex]);
        while let Some(next) = pending.pop() {
            if !std::mem::replace(&mut is_out[next as usize], true) {
                pending.extend(&children[next as usize]);
            }
        }
        (0..self.len() as u32)
            .filter(|&other| !is_out[other as usize] && self.parents(vertex).binary_search(&other).is_err())
            .collect()
    }
}

fn pairs(neighbours: &[Vec<u32>]) -> impl Iterator<Item = (u32, u32)> {
    neighbours.iter().zip(0..).flat_map(|(list, a)| list.iter().filter(move |&&b| a < b).map(move |&b| (a, b)))
}

/// Bron and Kerbosch's search. Each clique is found from its vertex of least degree, so a large sparse graph costs only
/// its neighbourhoods.
fn maximal_cliques(neighbours: &[Vec<u32>]) -> Result<Vec<Vec<u32>>> {
    let among = |vertex: u32, set: &[u32]| -> Vec<u32> {
        set.iter().copied().filter(|other| neighbours[vertex as usize].binary_search(other).is_ok()).collect()
    };
    let rank = |vertex: u32| (neighbours[vertex as usize].len(), vertex);
    let mut cliques = Vec::new();
    for first in 0..neighbours.len() as u32 {
        let (open, closed): (Vec<u32>, Vec<u32>) =
            neighbours[first as usize].iter().partition(|&&other| rank(other) > rank(first));
        let mut pending = vec![(vec![first], open, closed)];
        while let Some((mut clique, mut open, mut closed)) = pending.pop() {
            let is_whole = |vertex: &u32| among(*vertex, &open).len() == open.len();
            if closed.iter().any(is_whole) {
                continue;
            }
            let Some(&pivot) = open.iter().max_by_key(|&&vertex| rank(vertex)) else {
                clique.sort_unstable();
                cliques.push(clique);
                if cliques.len() > MOST_LISTED {
                    return Err(too_large("maximal cliques"));
                }
                continue;
            };
            for vertex in
                open.clone().into_iter().filter(|other| neighbours[pivot as usize].binary_search(other).is_err())
            {
                pending.push(([&clique[..], &[vertex]].concat(), among(vertex, &open), among(vertex, &closed)));
                open.retain(|&other| other != vertex);
                closed.push(vertex);
            }
        }
    }
    cliques.sort();
    Ok(cliques)
}

fn too_large(what: &str) -> Fault {
    Fault::new(format!("the moral graph has more than {MOST_LISTED} {what}, which is too many to list"))
        .help("a small `--size` for each plate shows the same structure")
}
