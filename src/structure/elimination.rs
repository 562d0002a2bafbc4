//! Orders in which to sum variables out. Trees are peeled in linear time, and several heuristics compete for the rest.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use super::Lists;

/// A component that costs fewer cells than this for each variable is not worth another heuristic.
const CHEAP: f64 = 300.0;

/// The most variables that get a bit for each pair.
const MOST_FOR_BITS: usize = 2048;

pub struct Elimination {
    pub order: Vec<u32>,
    /// By step: the neighbours that its variable still has. With that variable they are a clique.
    pub separators: Lists<u32>,
}

#[derive(Clone, Copy, PartialEq)]
enum Heuristic {
    /// The fewest new edges, each counted by the sizes of its ends.
    WeightedFill,
    Fill,
    SmallestTable,
    /// Breadth first from one end, which suits grids and unrolled chains.
    Sweep,
}

/// One connected part of what peeling leaves, in numbers of its own.
struct Component {
    sizes: Vec<f64>,
    is_late: Vec<bool>,
    /// Sorted.
    neighbours: Vec<Vec<u32>>,
}

/// A component as elimination leaves it.
struct Remainder {
    /// Sorted.
    neighbours: Vec<Vec<u32>>,
    /// Whether two variables were ever neighbours, in rows of so many words. Empty in a large component.
    bits: Vec<u64>,
    words: usize,
}

/// The `scopes` are the variables of each factor. Those that are `late` come after all others that they are joined to.
/// None if the tables beyond those of the trees would have more than `most_cells`.
pub fn eliminate(
    sizes: &[u32],
    scopes: &Lists<u32>,
    is_late: &dyn Fn(u32) -> bool,
    most_cells: f64,
) -> Option<Elimination> {
    // A forest of pairs is peeled whole, with no need to list anyone's neighbours.
    if scopes.iter().all(|scope| scope.len() <= 2) {
        let pairs = scopes.iter().filter_map(|scope| <[u32; 2]>::try_from(scope).ok());
        let (found, _) = peel(sizes.len(), pairs, is_late);
        if found.order.len() == sizes.len() {
            return Some(found);
        }
    }
    let neighbours = neighbours(sizes.len(), scopes);
    let pairs =
        neighbours.iter().zip(0..).flat_map(|(list, a)| list.iter().filter(move |&&b| a < b).map(move |&b| [a, b]));
    let (mut found, is_gone) = peel(sizes.len(), pairs, is_late);

    let (mut local, mut budget) = (vec![u32::MAX; sizes.len()], most_cells);
    for first in 0..sizes.len() {
        if is_gone[first] || local[first] != u32::MAX {
            continue;
        }
        let left =
            |variable: u32| neighbours[variable as usize].iter().copied().filter(|&other| !is_gone[other as usize]);
        let (mut members, mut reached) = (vec![first as u32], 0);
        local[first] = 0;
        while let Some(&member) = members.get(reached) {
            for other in left(member) {
                if local[other as usize] == u32::MAX {
                    local[other as usize] = members.len() as u32;
                    members.push(other);
                }
            }
            reached += 1;
        }
        let mut component = Component {
            sizes: members.iter().map(|&member| f64::from(sizes[member as usize])).collect(),
            is_late: members.iter().map(|&member| is_late(member)).collect(),
            neighbours: members
                .iter()
                .map(|&member| left(member).map(|other| local[other as usize]).collect())
                .collect(),
        };
        component.neighbours.iter_mut().for_each(|list| list.sort_unstable());
        let (cells, best) = component.best(budget)?;
        budget -= cells;
        found.order.extend(best.order.iter().map(|&variable| members[variable as usize]));
        best.separators
            .iter()
            .for_each(|list| found.separators.push(list.iter().map(|&variable| members[variable as usize])));
    }
    Some(found)
}

/// Removes leaves for as long as there are any, and tells which variables have gone.
fn peel(
    count: usize,
    pairs: impl Iterator<Item = [u32; 2]>,
    is_late: &dyn Fn(u32) -> bool,
) -> (Elimination, Vec<bool>) {
    // By variable: its degree, and the exclusive or of its neighbours, which for a leaf is its one neighbour.
    let (mut ends, mut is_gone) = (vec![(0_u32, 0_u32); count], vec![false; count]);
    for [a, b] in pairs {
        ends[a as usize] = (ends[a as usize].0 + 1, ends[a as usize].1 ^ b);
        ends[b as usize] = (ends[b as usize].0 + 1, ends[b as usize].1 ^ a);
    }
    let mut found = Elimination { order: Vec::with_capacity(count), separators: Lists::default() };
    for late in [false, true] {
        // An early variable that peeling has left must still come first.
        if late && (0..count).any(|variable| !is_gone[variable] && !is_late(variable as u32)) {
            break;
        }
        for first in 0..count {
            let mut next = Some(first);
            while let Some(leaf) =
                next.filter(|&leaf| !is_gone[leaf] && ends[leaf].0 <= 1 && is_late(leaf as u32) == late)
            {
                is_gone[leaf] = true;
                next = (ends[leaf].0 == 1).then_some(ends[leaf].1 as usize);
                next.inspect(|&other| ends[other] = (ends[other].0 - 1, ends[other].1 ^ leaf as u32));
                found.order.push(leaf as u32);
                found.separators.push(next.map(|other| other as u32));
            }
        }
    }
    (found, is_gone)
}

fn neighbours(count: usize, scopes: &Lists<u32>) -> Lists<u32> {
    let pairs = scopes.iter().filter(|scope| scope.len() > 1).flat_map(|scope| {
        scope.iter().flat_map(move |&a| scope.iter().filter(move |&&b| a != b).map(move |&b| (a, b)))
    });
    let (mut distinct, mut last_seen) = (Lists::default(), vec![usize::MAX; count]);
    for (variable, list) in Lists::grouped(count, pairs).iter().enumerate() {
        distinct.push(
            list.iter()
                .copied()
                .filter(|&other| std::mem::replace(&mut last_seen[other as usize], variable) != variable),
        );
    }
    distinct
}

impl Component {
    fn best(&self, most_cells: f64) -> Option<(f64, Elimination)> {
        let mut best: Option<(f64, Elimination)> = None;
        for heuristic in [Heuristic::WeightedFill, Heuristic::Fill, Heuristic::SmallestTable, Heuristic::Sweep] {
            let bound = best.as_ref().map_or(most_cells, |(cells, _)| *cells);
            if heuristic == Heuristic::Fill && self.sizes.iter().all(|&size| size == self.sizes[0]) {
                continue;
            } else if best.is_some() && bound < CHEAP * self.sizes.len() as f64 {
                break;
            }
            best = self.greedy(heuristic, bound).or(best);
        }
        best
    }

    fn greedy(&self, heuristic: Heuristic, most_cells: f64) -> Option<(f64, Elimination)> {
        let (mut graph, count) = (Remainder::new(&self.neighbours), self.sizes.len());
        let size = |variable: &u32| self.sizes[*variable as usize];
        let table = |variable: u32, around: &[u32]| size(&variable) * around.iter().take(64).map(size).product::<f64>();
        let ranks = if heuristic == Heuristic::Sweep { self.sweep() } else { Vec::new() };
        // Non-negative floats sort as their bits do.
        let score = |variable: u32, graph: &Remainder| {
            let around = &graph.neighbours[variable as usize];
            let cells = table(variable, around);
            let cost = match heuristic {
                Heuristic::Sweep => f64::from(ranks[variable as usize]),
                _ if cells > most_cells => f64::INFINITY,
                Heuristic::SmallestTable => cells,
                Heuristic::Fill => graph.missing(around).count() as f64,
                Heuristic::WeightedFill => graph.missing(around).fold(0.0, |total, (a, b)| total + size(&a) * size(&b)),
            };
            (self.is_late[variable as usize], cost.to_bits(), cells.to_bits(), variable)
        };
        let mut scores: Vec<_> = (0..count as u32).map(|variable| Some(score(variable, &graph))).collect();
        let mut queue: BinaryHeap<_> = scores.iter().flatten().copied().map(Reverse).collect();
        let (mut found, mut cells) = (Elimination { order: Vec::new(), separators: Lists::default() }, 0.0);

        while let Some(Reverse(entry @ (.., variable))) = queue.pop() {
            if scores[variable as usize].take_if(|score| *score == entry).is_none() {
                continue;
            }
            let around = std::mem::take(&mut graph.neighbours[variable as usize]);
            cells += table(variable, &around);
            if cells > most_cells {
                return None;
            }
            for &other in &around {
                let list = &mut graph.neighbours[other as usize];
                list.remove(list.partition_point(|&known| known < variable));
            }
            let mut touched = around.clone();
            for (a, b) in graph.missing(&around).collect::<Vec<_>>() {
                if matches!(heuristic, Heuristic::Fill | Heuristic::WeightedFill) {
                    let mut ends = [a, b].map(|end| (end, &graph.neighbours[end as usize]));
                    ends.sort_by_key(|(_, list)| list.len());
                    touched.extend(ends[0].1.iter().filter(|&&shared| graph.joins(ends[1].0, shared)));
                }
                for (end, other) in [(a, b), (b, a)] {
                    let list = &mut graph.neighbours[end as usize];
                    list.insert(list.partition_point(|&known| known < other), other);
                    graph.set(end, other);
                }
            }
            touched.sort_unstable();
            touched.dedup();
            for other in touched {
                let new = score(other, &graph);
                queue.extend((scores[other as usize].replace(new) != Some(new)).then_some(Reverse(new)));
            }
            found.order.push(variable);
            found.separators.push(around);
        }
        Some((cells, found))
    }

    /// The place of each variable in a breadth-first search from the one that was found last. Those joined to most
    /// others would shorten every distance, so they wait until the end.
    fn sweep(&self) -> Vec<u32> {
        let count = self.sizes.len();
        let (mut ranks, mut order, mut reached) = (vec![u32::MAX; count], vec![count - 1], 0);
        ranks[count - 1] = 0;
        while let Some(&variable) = order.get(reached) {
            for &other in &self.neighbours[variable] {
                if ranks[other as usize] == u32::MAX && 2 * self.neighbours[other as usize].len() < count {
                    ranks[other as usize] = order.len() as u32;
                    order.push(other as usize);
                }
            }
            reached += 1;
        }
        ranks
    }
}

impl Remainder {
    fn new(neighbours: &[Vec<u32>]) -> Self {
        let words = if neighbours.len() <= MOST_FOR_BITS { neighbours.len().div_ceil(64) } else { 0 };
        let mut graph = Self { neighbours: neighbours.to_vec(), bits: vec![0; words * neighbours.len()], words };
        neighbours.iter().zip(0..).for_each(|(list, a)| list.iter().for_each(|&b| graph.set(a, b)));
        graph
    }

    fn set(&mut self, a: u32, b: u32) {
        self.bits
            .get_mut(a as usize * self.words + b as usize / 64)
            .into_iter()
            .for_each(|word| *word |= 1 << (b % 64));
    }

    #[inline]
    fn joins(&self, a: u32, b: u32) -> bool {
        match self.bits.get(a as usize * self.words + b as usize / 64) {
            Some(word) => word >> (b % 64) & 1 == 1,
            None => self.neighbours[a as usize].binary_search(&b).is_ok(),
        }
    }

    /// The pairs among some variables that are not yet neighbours.
    fn missing(&self, around: &[u32]) -> impl Iterator<Item = (u32, u32)> {
        let pairs = around.iter().enumerate().flat_map(|(place, &a)| around[..place].iter().map(move |&b| (a, b)));
        pairs.filter(|&(a, b)| !self.joins(a, b))
    }
}
