//! The entries of A⁻¹ on the pattern of the factor, by Takahashi's recurrence.

use std::sync::Arc;

use super::SparseCholesky;
use super::pattern::Pattern;
use crate::numeric::product::Block;
use crate::numeric::triangular::inverse_of_square;

pub struct SelectedInverse {
    pattern: Arc<Pattern>,
    values: Vec<f64>,
}

impl SelectedInverse {
    /// An element of A⁻¹. The diagonal, the analysed entries and their fill are always present.
    pub fn get(&self, i: usize, j: usize) -> Option<f64> {
        self.pattern.slot(i, j).map(|slot| self.values[slot])
    }
}

impl SparseCholesky {
    /// Works back from the tail. With l the factor's column below the diagonal, the inverse Z has −Zl there and
    /// 1/d + lᵀZl on the diagonal. The rows of l form a clique of the factor, so that part of Z is already known.
    pub fn selected_inverse(&self) -> SelectedInverse {
        let pattern = &*self.pattern;
        let [pivots, l_below, l_tail] = pattern.split(&self.values);
        let mut values = vec![0.0; self.values.len()];
        let [diagonal, below, tail] = pattern.split_mut(&mut values);
        inverse_of_square(Block::new(l_tail, pattern.tail, pattern.tail, pattern.tail), tail);

        for j in (0..pattern.head).rev() {
            let span = pattern.column(j);
            let (rows, l) = (&pattern.rows[span.clone()], &l_below[span.clone()]);
            let (z, later) = below[span.start..].split_at_mut(span.len());
            for (at, &k) in rows.iter().enumerate() {
                let (rest, l, z) = (rows[at + 1..].iter(), &l[at..], &mut z[at..]);
                if k as usize >= pattern.head {
                    subtract_cross(tail[pattern.in_tail(k, k)], rest.map(|&i| tail[pattern.in_tail(i, k)]), l, z);
                } else {
                    let column = pattern.column(k as usize);
                    let known = &later[column.start - span.end..];
                    let places = places_among(rest, &pattern.rows[column]);
                    subtract_cross(diagonal[k as usize], places.map(|place| known[place]), l, z);
                }
            }
            diagonal[j] = z.iter().zip(l).fold(pivots[j].recip(), |sum, (z, l)| sum - z * l);
        }
        SelectedInverse { pattern: Arc::clone(&self.pattern), values }
    }
}

/// z ← z − Sl, for the symmetric S that is zero outside its first row and column.
fn subtract_cross(corner: f64, edge: impl Iterator<Item = f64>, l: &[f64], z: &mut [f64]) {
    let mut first = corner * l[0];
    for ((s, other), z) in edge.zip(&l[1..]).zip(&mut z[1..]) {
        first += s * other;
        *z -= s * l[0];
    }
    z[0] -= first;
}

/// The index in `rows` of each wanted row. Both ascend, and the next row is usually the one wanted.
fn places_among<'a>(wanted: impl Iterator<Item = &'a u32>, rows: &[u32]) -> impl Iterator<Item = usize> {
    let mut next = 0;
    wanted.map(move |row| {
        if rows[next] != *row {
            next += rows[next..].partition_point(|other| other < row);
        }
        next += 1;
        next - 1
    })
}
