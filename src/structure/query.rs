//! Whether a graph implies an independence, and the paths that show why.

use std::collections::VecDeque;

use super::graph::Cover;
use super::{Graph, Lists, separators};

const PATHS_SHOWN: usize = 5;
/// The steps that the search for paths to show may take. The verdict does not rest on it.
const PATIENCE: usize = 200_000;

/// Is `left` independent of `right`, given `given`? No vertex is in two of them.
pub struct Query {
    pub left: Vec<u32>,
    pub right: Vec<u32>,
    pub given: Vec<u32>,
}

pub struct Finding {
    pub is_independent: bool,
    /// An open path, or the first few of the blocked ones.
    pub paths: Vec<Vec<Passage>>,
    pub has_more_paths: bool,
    /// The first few sets that separate the two sides, and from which no vertex can be dropped.
    pub separators: Vec<Vec<u32>>,
    pub has_more_separators: bool,
}

/// One vertex of a path.
pub struct Passage {
    pub vertex: u32,
    pub junction: Junction,
    /// The vertex itself if it is given, or for a collider a descendant that is.
    pub given: Option<u32>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Junction {
    End,
    Chain,
    Fork,
    Collider,
    /// In an undirected graph, or in the moral graph of a mixed one.
    Undirected,
}

struct Walker<'a> {
    graph: &'a Graph,
    query: &'a Query,
    is_given: Vec<bool>,
    is_right: Vec<bool>,
    /// By vertex: a given one that it is, or is an ancestor of.
    witnesses: Vec<Option<u32>>,
}

impl Query {
    pub fn answer(&self, graph: &Graph) -> Finding {
        let walker = Walker::new(graph, self);
        let moral = graph.moral(&graph.anterior([&self.left, &self.right, &self.given].into_iter().flatten().copied()));
        let is_directed =
            graph.ties.is_empty() && graph.weighed.is_empty() && !graph.vertices.iter().any(|vertex| vertex.in_field);
        let open = if is_directed { walker.open_trail(&graph.children()) } else { walker.open_path(&moral) };
        let is_independent = open.is_none();
        let (paths, has_more_paths) = match open {
            Some(path) => (vec![path], false),
            None if is_directed => {
                walker.first_paths(&Cover::new(graph.len(), graph.arrows().map(|(a, b)| vec![a, b])))
            }
            None => walker.first_paths(&moral),
        };
        let (separators, has_more_separators) = separators::minimal(graph, &self.left, &self.right);
        let paths = paths.iter().map(|path| walker.describe(path, is_directed)).collect();
        Finding { is_independent, paths, has_more_paths, separators, has_more_separators }
    }
}

impl Passage {
    pub fn blocks(&self) -> bool {
        self.given.is_some() != (self.junction == Junction::Collider)
    }
}

impl<'a> Walker<'a> {
    fn new(graph: &'a Graph, query: &'a Query) -> Self {
        let mut witnesses = vec![None; graph.len()];
        let mut pending: VecDeque<(u32, u32)> = query.given.iter().map(|&vertex| (vertex, vertex)).collect();
        while let Some((vertex, witness)) = pending.pop_front() {
            if witnesses[vertex as usize].is_none() {
                witnesses[vertex as usize] = Some(witness);
                pending.extend(graph.parents(vertex).iter().map(|&parent| (parent, witness)));
            }
        }
        let [is_given, is_right] =
            [&query.given, &query.right].map(|vertices| separators::flags(graph.len(), vertices));
        Self { graph, query, is_given, is_right, witnesses }
    }

    /// A breadth-first search over a vertex and whether an arrow led into it. The shortest open trail repeats no vertex.
    fn open_trail(&self, children: &Lists<u32>) -> Option<Vec<u32>> {
        let state = |vertex: u32, is_entered: bool| 2 * vertex + u32::from(is_entered);
        let mut before: Vec<Option<u32>> = vec![None; 2 * self.graph.len()];
        let mut pending: VecDeque<u32> = self.query.left.iter().map(|&vertex| state(vertex, false)).collect();
        pending.iter().for_each(|&start| before[start as usize] = Some(start));
        while let Some(here) = pending.pop_front() {
            let (vertex, is_entered) = (here as usize / 2, here % 2 == 1);
            if self.is_right[vertex] {
                return Some(trace_back(&before, here).into_iter().map(|state| state / 2).collect());
            }
            let goes_up = if is_entered { self.witnesses[vertex].is_some() } else { !self.is_given[vertex] };
            let up = if goes_up { self.graph.parents(vertex as u32) } else { &[] };
            let down = if self.is_given[vertex] { &[] } else { &children[vertex] };
            for next in
                up.iter().map(|&parent| state(parent, false)).chain(down.iter().map(|&child| state(child, true)))
            {
                if before[next as usize].is_none() {
                    before[next as usize] = Some(here);
                    pending.push_back(next);
                }
            }
        }
        None
    }

    fn open_path(&self, moral: &Cover) -> Option<Vec<u32>> {
        let walls: Vec<bool> = self.is_given.iter().zip(&self.is_right).map(|(given, right)| given | right).collect();
        let before = moral.search(&self.query.left, &walls);
        self.query.right.iter().find(|&&end| before[end as usize].is_some()).map(|&end| trace_back(&before, end))
    }

    /// Depth first, towards the right side, and with whether there may be others.
    fn first_paths(&self, edges: &Cover) -> (Vec<Vec<u32>>, bool) {
        let toward = edges.search(&self.query.right, &vec![false; self.graph.len()]);
        let onward = |vertex: u32| {
            let mut next = edges.neighbours(vertex);
            next.sort_by_key(|&other| (toward[vertex as usize] == Some(other), std::cmp::Reverse(other)));
            next
        };
        let (mut paths, mut steps) = (Vec::new(), 0);
        let mut is_used = separators::flags(self.graph.len(), &self.query.left);
        for &start in self.query.left.iter().filter(|&&start| toward[start as usize].is_some()) {
            let mut stack = vec![(start, onward(start))];
            while let Some((vertex, waiting)) = stack.last_mut() {
                steps += 1;
                match waiting.pop() {
                    _ if paths.len() > PATHS_SHOWN || steps > PATIENCE + 2 * self.graph.len() => {
                        paths.truncate(PATHS_SHOWN);
                        return (paths, true);
                    }
                    None => {
                        is_used[*vertex as usize] = *vertex == start;
                        stack.pop();
                    }
                    Some(end) if self.is_right[end as usize] => {
                        paths.push(stack.iter().map(|step| step.0).chain([end]).collect())
                    }
                    Some(next) if !std::mem::replace(&mut is_used[next as usize], true) => {
                        let waiting = onward(next);
                        steps += waiting.len() / 16;
                        stack.push((next, waiting));
                    }
                    Some(_) => {}
                }
            }
        }
        (paths, false)
    }

    fn describe(&self, path: &[u32], is_directed: bool) -> Vec<Passage> {
        let passage = |(place, &vertex): (usize, &u32)| {
            let enters = |other: usize| self.graph.parents(vertex).binary_search(&path[other]).is_ok();
            let junction = match place {
                _ if place == 0 || place + 1 == path.len() => Junction::End,
                _ if !is_directed => Junction::Undirected,
                _ if enters(place - 1) != enters(place + 1) => Junction::Chain,
                _ if enters(place - 1) => Junction::Collider,
                _ => Junction::Fork,
            };
            let given =
                self.witnesses[vertex as usize].filter(|&witness| witness == vertex || junction == Junction::Collider);
            Passage { vertex, junction, given }
        };
        path.iter().enumerate().map(passage).collect()
    }
}

fn trace_back(before: &[Option<u32>], end: u32) -> Vec<u32> {
    let mut path: Vec<u32> =
        std::iter::successors(Some(end), |&at| before[at as usize].filter(|&earlier| earlier != at)).collect();
    path.reverse();
    path
}
