//! A model's random elements and the edges among them, directed, undirected or both.

use petgraph::unionfind::UnionFind;

use super::Lists;

#[derive(Clone, Debug, Default)]
pub struct Graph {
    pub vertices: Vec<Vertex>,
    /// The vertices of each undirected term, all of which are neighbours.
    pub ties: Vec<Vec<u32>>,
    /// The vertices that a term with no normaliser reads. Their ancestors bear on every question, as those of
    /// evidence do.
    pub weighed: Vec<u32>,
}

#[derive(Clone, Debug, Default)]
pub struct Vertex {
    pub name: String,
    /// Sorted.
    pub parents: Vec<u32>,
    /// How many values it takes, if they are few and known.
    pub states: Option<usize>,
    /// Its log odds are linear in its parents.
    pub is_sigmoid: bool,
    /// It belongs to a field, so that it shares a normaliser with those that it is tied to.
    pub in_field: bool,
}

/// Sets of vertices, and for each vertex the sets that hold it. It stands for the graph in which each set is complete,
/// and takes no more room than the sets do.
pub(super) struct Cover {
    pub sets: Lists<u32>,
    pub holding: Lists<u32>,
}

impl Graph {
    pub fn len(&self) -> usize {
        self.vertices.len()
    }

    pub fn name(&self, vertex: u32) -> &str {
        &self.vertices[vertex as usize].name
    }

    pub fn parents(&self, vertex: u32) -> &[u32] {
        &self.vertices[vertex as usize].parents
    }

    /// From parent to child.
    pub fn arrows(&self) -> impl Iterator<Item = (u32, u32)> + Clone {
        (0..self.len() as u32).flat_map(|child| self.parents(child).iter().map(move |&parent| (parent, child)))
    }

    pub(super) fn children(&self) -> Lists<u32> {
        Lists::grouped(self.len(), self.arrows())
    }

    /// These vertices, and all from which a path of arrows and ties leads to one of them.
    pub(super) fn anterior(&self, vertices: impl IntoIterator<Item = u32>) -> Vec<bool> {
        let ties = Cover::new(self.len(), self.ties.iter().cloned());
        let (mut reached, mut is_spent) = (vec![false; self.len()], vec![false; self.ties.len()]);
        let mut pending: Vec<u32> = vertices.into_iter().chain(self.weighed.iter().copied()).collect();
        while let Some(vertex) = pending.pop() {
            if !std::mem::replace(&mut reached[vertex as usize], true) {
                pending.extend(self.parents(vertex));
                for &tie in &ties.holding[vertex as usize] {
                    if !std::mem::replace(&mut is_spent[tie as usize], true) {
                        pending.extend(&ties.sets[tie as usize]);
                    }
                }
            }
        }
        reached
    }

    /// The moral graph of the vertices that are kept, which must include their own parents and ties.
    pub(super) fn moral(&self, is_kept: &[bool]) -> Cover {
        let mut joined = UnionFind::<u32>::new(self.len());
        let in_field = |vertex: &u32| self.vertices[*vertex as usize].in_field;
        for tie in self.ties.iter().filter(|tie| tie.iter().all(in_field)) {
            tie.windows(2).for_each(|pair| _ = joined.union(pair[0], pair[1]));
        }
        let kept = || (0..self.len() as u32).filter(|&vertex| is_kept[vertex as usize]);
        let families = kept().map(|vertex| [self.parents(vertex), &[vertex]].concat());
        // The normaliser of a field depends on the parents of all its vertices at once.
        let arrows = self.arrows().filter(|(_, child)| is_kept[*child as usize] && in_field(child));
        let normalisers = Lists::grouped(self.len(), arrows.map(|(parent, child)| (joined.find(child), parent)));
        let normalisers = normalisers.iter().filter(|parents| parents.len() > 1).map(<[u32]>::to_vec);
        let ties = self.ties.iter().filter(|tie| tie.iter().all(|&vertex| is_kept[vertex as usize])).cloned();
        Cover::new(self.len(), families.chain(normalisers).chain(ties))
    }
}

impl Cover {
    pub fn new(count: usize, all: impl Iterator<Item = Vec<u32>>) -> Self {
        let mut sets = Lists::default();
        for mut set in all {
            set.sort_unstable();
            set.dedup();
            sets.push(set);
        }
        let memberships = sets.iter().zip(0..).flat_map(|(set, place)| set.iter().map(move |&vertex| (vertex, place)));
        let holding = Lists::grouped(count, memberships);
        Self { sets, holding }
    }

    /// Sorted.
    pub fn neighbours(&self, vertex: u32) -> Vec<u32> {
        let mut found: Vec<u32> =
            self.holding[vertex as usize].iter().flat_map(|&set| &self.sets[set as usize]).copied().collect();
        found.sort_unstable();
        found.dedup();
        found.retain(|&other| other != vertex);
        found
    }

    /// By vertex: the one before it on a shortest path from a start. A wall is reached, but not passed.
    pub fn search(&self, starts: &[u32], is_wall: &[bool]) -> Vec<Option<u32>> {
        let (mut before, mut is_spent) = (vec![None; self.holding.len()], vec![false; self.sets.len()]);
        starts.iter().for_each(|&start| before[start as usize] = Some(start));
        let mut pending = std::collections::VecDeque::from_iter(starts.iter().copied());
        while let Some(vertex) = pending.pop_front() {
            let fresh = |set: &&u32| !std::mem::replace(&mut is_spent[**set as usize], true);
            for &other in self.holding[vertex as usize].iter().filter(fresh).flat_map(|&set| &self.sets[set as usize]) {
                if before[other as usize].is_none() {
                    before[other as usize] = Some(vertex);
                    pending.extend((!is_wall[other as usize]).then_some(other));
                }
            }
        }
        before
    }
}
