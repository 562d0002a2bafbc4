//! The minimal sets that separate two others. All lie among their ancestors, and separate them in the moral graph of
//! those, where each one leads to the next by stepping past one of its vertices (Kloks and Kratsch, 1998).

use super::Graph;

const SHOWN: usize = 8;
const MOST_SEARCHES: usize = 200;

/// The first few, smallest first, and whether there may be others. There is none if the sides are adjacent.
pub fn minimal(graph: &Graph, left: &[u32], right: &[u32]) -> (Vec<Vec<u32>>, bool) {
    let moral = graph.moral(&graph.anterior(left.iter().chain(right).copied()));
    // The walls that the right side can reach.
    let nearest = |walls: Vec<u32>| {
        let is_wall = flags(graph.len(), &walls);
        let reached = right.iter().all(|&vertex| !is_wall[vertex as usize]).then(|| moral.search(right, &is_wall))?;
        Some(Vec::from_iter(
            (0..graph.len() as u32).filter(|&vertex| is_wall[vertex as usize] && reached[vertex as usize].is_some()),
        ))
    };
    let mut found = Vec::from_iter(nearest(left.iter().flat_map(|&vertex| moral.neighbours(vertex)).collect()));
    let (mut done, mut searches) = (0, 0);
    while done < found.len() && found.len() <= SHOWN && searches < MOST_SEARCHES {
        let known = found[done].clone();
        for &vertex in known.iter().take(MOST_SEARCHES) {
            found.extend(
                nearest([known.clone(), moral.neighbours(vertex)].concat()).filter(|next| !found.contains(next)),
            );
        }
        (done, searches) = (done + 1, searches + known.len());
    }
    let has_more = done < found.len() || searches > MOST_SEARCHES;
    found.sort_by_key(Vec::len);
    found.truncate(SHOWN);
    (found, has_more)
}

pub fn flags(count: usize, vertices: &[u32]) -> Vec<bool> {
    let mut flags = vec![false; count];
    vertices.iter().for_each(|&vertex| flags[vertex as usize] = true);
    flags
}
