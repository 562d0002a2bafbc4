//! Where the factor has entries, and where each is stored.

use std::ops::Range;

use super::TooMuchFill;
use super::ordering::{Elimination, Lists, NONE, symmetric_graph};

/// How many dense operations cost as much as one through an index.
const SPARSE_COST: f64 = 8.0;
/// Storage is indexed by `u32`, and the tail's square takes up to twice its entries.
const MOST_ENTRIES: usize = u32::MAX as usize / 2;

/// Rows and columns are numbered in elimination order.
pub struct Pattern {
    /// The caller's number for each column, and the inverse of that.
    pub order: Vec<u32>,
    pub position: Vec<u32>,
    /// The numbers of sparse and of dense columns.
    pub head: usize,
    pub tail: usize,
    /// The rows below the diagonal of each head column, ascending.
    pub rows: Vec<u32>,
    starts: Vec<u32>,
    /// For each head row, the column of each entry and its index in `rows`.
    by_row: Lists<(u32, u32)>,
    /// Each head column that reaches the tail, and the index in `rows` at which it does.
    pub into_tail: Vec<(u32, u32)>,
    /// Where each of the caller's entries is stored.
    pub slots: Vec<u32>,
}

impl Pattern {
    pub fn new(n: usize, entries: &[(u32, u32)], max_fill: usize) -> Result<Self, TooMuchFill> {
        let graph = symmetric_graph(n, entries);
        let elimination = Elimination::choose(&graph);
        let fill = elimination.entries();
        let spare = max_fill.min(MOST_ENTRIES).checked_sub(fill).ok_or(TooMuchFill { entries: fill })?;
        let elimination = elimination.with_long_columns_last();
        let tail = best_tail(&elimination.lengths, spare);
        let head = n - tail;
        let (starts, rows) = head_columns(&graph, &elimination, head);

        let (mut in_head, mut into_tail) = (Vec::new(), Vec::new());
        for (j, span) in (0..).zip(starts.windows(2)) {
            let length = rows[span[0] as usize..span[1] as usize].partition_point(|&i| (i as usize) < head);
            let crossing = span[0] + length as u32;
            in_head.push(span[0]..crossing);
            into_tail.extend((crossing < span[1]).then_some((j, crossing)));
        }
        let located = (0..).zip(in_head.iter().cloned()).flat_map(|(j, span)| span.map(move |at| (j, at)));
        let by_row = Lists::group(head, located.map(|(j, at)| (rows[at as usize], (j, at))));

        let Elimination { order, position, .. } = elimination;
        let mut pattern = Self { order, position, head, tail, rows, starts, by_row, into_tail, slots: vec![] };
        let slot = |&(i, j)| pattern.slot(i as usize, j as usize).expect("the factor covers the matrix") as u32;
        pattern.slots = entries.iter().map(slot).collect();
        Ok(pattern)
    }

    pub fn storage(&self) -> usize {
        self.head + self.rows.len() + self.tail * self.tail
    }

    /// The head's diagonal, the head's entries below it as in `rows`, and the tail's column-major square.
    pub fn split<'a>(&self, values: &'a [f64]) -> [&'a [f64]; 3] {
        let (diagonal, rest) = values.split_at(self.head);
        let (below, tail) = rest.split_at(self.rows.len());
        [diagonal, below, tail]
    }

    pub fn split_mut<'a>(&self, values: &'a mut [f64]) -> [&'a mut [f64]; 3] {
        let (diagonal, rest) = values.split_at_mut(self.head);
        let (below, tail) = rest.split_at_mut(self.rows.len());
        [diagonal, below, tail]
    }

    /// Where the entry that the caller numbers (i, j) is stored, if the factor has it.
    pub fn slot(&self, i: usize, j: usize) -> Option<usize> {
        let (i, j) = (self.position[i], self.position[j]);
        let (row, column) = (i.max(j), i.min(j));
        if column as usize >= self.head {
            Some(self.head + self.rows.len() + self.in_tail(row, column))
        } else if row == column {
            Some(column as usize)
        } else {
            let span = self.column(column as usize);
            Some(self.head + span.start + self.rows[span].binary_search(&row).ok()?)
        }
    }

    #[inline(always)]
    pub fn column(&self, j: usize) -> Range<usize> {
        self.starts[j] as usize..self.starts[j + 1] as usize
    }

    #[inline(always)]
    pub fn row(&self, i: usize) -> &[(u32, u32)] {
        self.by_row.get(i)
    }

    /// The index of (i, j) in the tail's square.
    #[inline(always)]
    pub fn in_tail(&self, i: u32, j: u32) -> usize {
        (i as usize - self.head) + (j as usize - self.head) * self.tail
    }
}

/// The number of final columns whose dense treatment saves most work, storing no more than `spare` zeros.
fn best_tail(lengths: &[u32], spare: usize) -> usize {
    let (mut zeros, mut saving, mut best) = (0, 0.0, (0, 0.0));
    for (tail, &length) in (1_usize..).zip(lengths.iter().rev()) {
        zeros += tail - length as usize;
        if zeros > spare {
            break;
        }
        saving += SPARSE_COST * f64::from(length).powi(2) - (tail as f64).powi(2);
        if saving > best.1 {
            best = (tail, saving);
        }
    }
    best.0
}

/// Visits the factor row by row, so that each column's rows come out ascending.
fn head_columns(graph: &Lists<u32>, elimination: &Elimination, head: usize) -> (Vec<u32>, Vec<u32>) {
    let mut starts = vec![0; head + 1];
    (0..head).for_each(|j| starts[j + 1] = starts[j] + elimination.lengths[j] - 1);
    let mut rows = vec![0; starts[head] as usize];
    let (mut next, mut last_row) = (starts.clone(), vec![NONE; head]);
    for i in 0..graph.count() {
        for mut j in elimination.neighbours(graph, i) {
            while j < i.min(head) && last_row[j] != i as u32 {
                last_row[j] = i as u32;
                rows[next[j] as usize] = i as u32;
                next[j] += 1;
                j = elimination.parent[j] as usize;
            }
        }
    }
    (starts, rows)
}
