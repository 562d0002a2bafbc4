//! Chooses an elimination order, and counts the factor's entries without forming it.

use std::ops::Range;

/// The parent of a root, and any other absent column.
pub const NONE: u32 = u32::MAX;

/// An order with at most this many entries for each of the matrix's own is not worth improving.
const TOLERATED_FILL: f64 = 1.1;

/// Lists packed end to end.
pub struct Lists<T> {
    pub starts: Vec<usize>,
    pub items: Vec<T>,
}

impl<T: Copy + Default> Lists<T> {
    /// Gathers each item into the list that it names, keeping their order.
    pub fn group(count: usize, pairs: impl Iterator<Item = (u32, T)> + Clone) -> Self {
        let mut starts = vec![0; count + 2];
        pairs.clone().for_each(|(list, _)| starts[list as usize + 2] += 1);
        (2..count + 2).for_each(|list| starts[list] += starts[list - 1]);
        let mut items = vec![T::default(); starts[count + 1]];
        pairs.for_each(|(list, item)| {
            let next = &mut starts[list as usize + 1];
            items[*next] = item;
            *next += 1;
        });
        starts.pop();
        Self { starts, items }
    }

    #[inline(always)]
    pub fn span(&self, list: usize) -> Range<usize> {
        self.starts[list]..self.starts[list + 1]
    }

    #[inline(always)]
    pub fn get(&self, list: usize) -> &[T] {
        &self.items[self.span(list)]
    }

    pub fn count(&self) -> usize {
        self.starts.len() - 1
    }
}

/// The rows of each column of the whole symmetric matrix, diagonal included, ascending and distinct.
pub fn symmetric_graph(n: usize, entries: &[(u32, u32)]) -> Lists<u32> {
    let both_ways = entries.iter().filter(|(i, j)| i != j).flat_map(|&(i, j)| [(i, j), (j, i)]);
    let mut listed = Lists::group(n, both_ways.chain((0..n as u32).map(|j| (j, j))));
    let mut graph = Lists { starts: vec![0], items: Vec::with_capacity(listed.items.len()) };
    for j in 0..n {
        let span = listed.span(j);
        listed.items[span].sort_unstable();
        graph.items.extend(listed.get(j).chunk_by(u32::eq).map(|repeats| repeats[0]));
        graph.starts.push(graph.items.len());
    }
    graph
}

/// An order and the shape of its factor. Apart from the values of `order`, columns are numbered by that order.
pub struct Elimination {
    pub order: Vec<u32>,
    /// The inverse of `order`.
    pub position: Vec<u32>,
    /// The elimination tree: the first row below the diagonal in each column of the factor.
    pub parent: Vec<u32>,
    /// The entries in each column of the factor, diagonal included.
    pub lengths: Vec<u32>,
}

impl Elimination {
    /// Sorting by degree already suits bands, arrows and nested groups, where minimum degree is at its slowest.
    pub fn choose(graph: &Lists<u32>) -> Self {
        let n = graph.count();
        let by_degree = Lists::group(n + 1, (0..n).map(|j| (graph.span(j).len() as u32, j as u32)));
        let simple = Self::new(graph, by_degree.items);
        if simple.entries() as f64 <= TOLERATED_FILL * ((graph.items.len() + n) / 2) as f64 {
            return simple;
        }
        let greedy = Self::new(graph, minimum_degree(graph));
        if greedy.flops() < simple.flops() { greedy } else { simple }
    }

    pub fn entries(&self) -> usize {
        self.lengths.iter().map(|&length| length as usize).sum()
    }

    pub fn flops(&self) -> f64 {
        self.lengths.iter().map(|&length| f64::from(length).powi(2)).sum()
    }

    /// Moves the long columns and their ancestors to the end. Children still precede parents, so the fill is the same.
    pub fn with_long_columns_last(self) -> Self {
        let n = self.order.len();
        let mut longest_below = self.lengths.clone();
        for (j, &parent) in self.parent.iter().enumerate().filter(|(_, parent)| **parent != NONE) {
            longest_below[parent as usize] = longest_below[parent as usize].max(longest_below[j]);
        }
        let sorted = Lists::group(n + 1, longest_below.iter().copied().zip(0..n as u32)).items;
        let moved = invert(&sorted);
        let permute = |values: &[u32]| sorted.iter().map(|&j| values[j as usize]).collect::<Vec<_>>();
        let order = permute(&self.order);
        let parent = permute(&self.parent).iter().map(|&j| if j == NONE { NONE } else { moved[j as usize] }).collect();
        Self { position: invert(&order), order, parent, lengths: permute(&self.lengths) }
    }

    /// The rows of the matrix's column j.
    pub fn neighbours(&self, graph: &Lists<u32>, j: usize) -> impl Iterator<Item = usize> {
        graph.get(self.order[j] as usize).iter().map(|&i| self.position[i as usize] as usize)
    }

    fn new(graph: &Lists<u32>, order: Vec<u32>) -> Self {
        let mut elimination = Self { position: invert(&order), order, parent: Vec::new(), lengths: Vec::new() };
        elimination.parent = elimination.tree(graph);
        elimination.lengths = elimination.column_lengths(graph);
        elimination
    }

    /// Each column adopts the roots of the subtrees that its earlier neighbours are in.
    fn tree(&self, graph: &Lists<u32>) -> Vec<u32> {
        let mut parent = vec![NONE; graph.count()];
        let mut subtrees = Forest::new(graph.count());
        for j in 0..graph.count() {
            for i in self.neighbours(graph, j).filter(|&i| i < j) {
                let root = subtrees.root(i);
                if root != j {
                    parent[root] = j as u32;
                    subtrees.attach(root, j);
                }
            }
        }
        parent
    }

    /// Row i of the factor is the union of the paths up the tree from its entries in the matrix to i. Marking +1
    /// where a path starts, −1 where it joins the one before in postorder, and −1 above i makes the marks in a
    /// column's subtree sum to the number of rows that pass through it.
    fn column_lengths(&self, graph: &Lists<u32>) -> Vec<u32> {
        let n = graph.count();
        let (mut marks, mut previous) = (vec![0_i64; n], vec![NONE; n]);
        let mut finished = Forest::new(n);
        for j in postorder(&self.parent).into_iter().map(|j| j as usize) {
            for i in self.neighbours(graph, j).filter(|&i| i >= j) {
                marks[j] += 1;
                if previous[i] != NONE {
                    marks[finished.root(previous[i] as usize)] -= 1;
                }
                previous[i] = j as u32;
            }
            if self.parent[j] != NONE {
                marks[self.parent[j] as usize] += marks[j] - 1;
                finished.attach(j, self.parent[j] as usize);
            }
        }
        marks.into_iter().map(|length| length as u32).collect()
    }
}

/// Approximate minimum degree. It rescans a column each time a neighbour goes, so columns far longer than the
/// rest are set aside for last.
fn minimum_degree(graph: &Lists<u32>) -> Vec<u32> {
    let n = graph.count();
    let long = (10.0 * graph.items.len() as f64 / n as f64).max(1000.0);
    let control = amd::Control { dense: (long / (n as f64).sqrt()).min(10.0), aggressive: true };
    let rows: Vec<usize> = graph.items.iter().map(|&i| i as usize).collect();
    let (order, ..) = amd::order(n, &graph.starts, &rows, &control).expect("the graph is a valid square pattern");
    order.into_iter().map(|j| j as u32).collect()
}

/// Lists each subtree's columns together, its root last.
fn postorder(parent: &[u32]) -> Vec<u32> {
    let n = parent.len();
    let children = Lists::group(n + 1, parent.iter().map(|&parent| parent.min(n as u32)).zip(0..n as u32));
    let (mut pending, mut order) = (children.get(n).to_vec(), Vec::with_capacity(n));
    while let Some(j) = pending.pop() {
        order.push(j);
        pending.extend(children.get(j as usize));
    }
    order.reverse();
    order
}

fn invert(order: &[u32]) -> Vec<u32> {
    let mut position = vec![0; order.len()];
    order.iter().zip(0..).for_each(|(&j, at)| position[j as usize] = at);
    position
}

/// Disjoint sets whose roots the caller chooses.
struct Forest {
    above: Vec<u32>,
}

impl Forest {
    fn new(n: usize) -> Self {
        Self { above: (0..n as u32).collect() }
    }

    fn attach(&mut self, root: usize, parent: usize) {
        self.above[root] = parent as u32;
    }

    fn root(&mut self, mut j: usize) -> usize {
        while self.above[j] as usize != j {
            self.above[j] = self.above[self.above[j] as usize];
            j = self.above[j] as usize;
        }
        j
    }
}
