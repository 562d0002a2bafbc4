//! A sparse matrix that never changes, laid out for its products with vectors.
//!
//! Such a product waits on memory and on the branch at the end of each row. So the commonest value, which for
//! indicator columns is nearly the only one, is not stored, and nearby rows are visited in order of length.

/// The rows that are sorted together. Their results stay in the cache.
const WINDOW: usize = 2048;

pub struct Compressed {
    common: f64,
    /// The entries of that value, and the others.
    plain: Pattern,
    weighted: Pattern,
    weights: Vec<f64>,
}

struct Pattern {
    /// Each row that has entries, and how many.
    rows: Vec<(u32, u32)>,
    columns: Vec<u32>,
}

impl Compressed {
    /// From the row, column and value of each entry. Repeats add.
    pub fn new(n_rows: usize, entries: impl Iterator<Item = (u32, u32, f64)> + Clone) -> Self {
        // Boyer and Moore's vote finds a value that most entries have, if there is one.
        let (common, _) = entries.clone().fold((0.0, 0_usize), |(leader, lead), (.., value)| match lead {
            0 => (value, 1),
            _ => (leader, if value == leader { lead + 1 } else { lead - 1 }),
        });
        let plain = Pattern::new(n_rows, entries.clone().filter(|entry| entry.2 == common), |_, _| ());
        let others = entries.filter(|entry| entry.2 != common);
        let mut weights = vec![0.0; others.clone().count()];
        let weighted = Pattern::new(n_rows, others, |place, value| weights[place] = value);
        Self { common, plain, weighted, weights }
    }

    /// Visits parts of the product with `x`, each with its row. A row has at most two.
    #[inline]
    pub fn times(&self, x: &[f64], mut visit: impl FnMut(usize, f64)) {
        let mut columns = &self.plain.columns[..];
        for &(row, len) in &self.plain.rows {
            let own;
            (own, columns) = columns.split_at(len as usize);
            visit(row as usize, self.common * gathered_sum(own, x));
        }
        let (mut columns, mut weights) = (&self.weighted.columns[..], &self.weights[..]);
        for &(row, len) in &self.weighted.rows {
            let (own, factors);
            ((own, columns), (factors, weights)) = (columns.split_at(len as usize), weights.split_at(len as usize));
            visit(row as usize, gathered_dot(factors, own, x));
        }
    }
}

impl Pattern {
    /// Tells `keep` the place that each value has among the columns.
    fn new(
        n_rows: usize,
        entries: impl Iterator<Item = (u32, u32, f64)> + Clone,
        mut keep: impl FnMut(usize, f64),
    ) -> Self {
        let mut next = vec![0_u32; n_rows];
        entries.clone().for_each(|(row, ..)| next[row as usize] += 1);
        let mut rows: Vec<(u32, u32)> = (0..).zip(next.iter().copied()).filter(|&(_, len)| len > 0).collect();
        rows.chunks_mut(WINDOW).for_each(|window| window.sort_by_key(|&(_, len)| len));
        let mut count = 0;
        for &(row, len) in &rows {
            (next[row as usize], count) = (count, count + len);
        }
        let mut columns = vec![0; count as usize];
        entries.for_each(|(row, column, value)| {
            let place = next[row as usize] as usize;
            (columns[place], next[row as usize]) = (column, place as u32 + 1);
            keep(place, value);
        });
        Self { rows, columns }
    }
}

/// `Σ x[places[k]]`, in four running totals.
#[inline(always)]
fn gathered_sum(places: &[u32], x: &[f64]) -> f64 {
    let ((fours, last), mut totals) = (places.as_chunks::<4>(), [0.0; 4]);
    for places in fours {
        totals = std::array::from_fn(|k| totals[k] + x[places[k] as usize]);
    }
    (totals[0] + totals[1]) + (totals[2] + totals[3]) + last.iter().map(|&place| x[place as usize]).sum::<f64>()
}

/// `Σ weights[k] · x[places[k]]`, likewise.
#[inline(always)]
fn gathered_dot(weights: &[f64], places: &[u32], x: &[f64]) -> f64 {
    let ((weights, last_weights), (places, last_places)) = (weights.as_chunks::<4>(), places.as_chunks::<4>());
    let mut totals = [0.0; 4];
    for (weights, places) in weights.iter().zip(places) {
        totals = std::array::from_fn(|k| totals[k] + weights[k] * x[places[k] as usize]);
    }
    let rest: f64 = last_weights.iter().zip(last_places).map(|(weight, &place)| weight * x[place as usize]).sum();
    (totals[0] + totals[1]) + (totals[2] + totals[3]) + rest
}

#[cfg(test)]
mod tests {
    use rand::RngExt;

    use super::*;
    use crate::numeric::random::stream;

    #[test]
    fn multiplies_as_the_list_of_entries_does() {
        let mut rng = stream(1, &[]);
        for (n_rows, count, share_alike) in [(3, 0, 1.0), (5000, 30_000, 0.9), (40, 900, 0.0), (9, 50, 1.0)] {
            let x = Vec::from_iter((0..70).map(|_| rng.random_range(-1.0..1.0)));
            let entries = Vec::from_iter((0..count).map(|_| {
                let value = if rng.random_bool(share_alike) { 2.5 } else { rng.random_range(-1.0..1.0) };
                (rng.random_range(0..n_rows as u32), rng.random_range(0..70), value)
            }));
            let mut errors = vec![0.0; n_rows];
            entries.iter().for_each(|&(i, j, value)| errors[i as usize] += value * x[j as usize]);
            Compressed::new(n_rows, entries.iter().copied()).times(&x, |row, part| errors[row] -= part);
            assert!(errors.iter().all(|error| error.abs() < 1e-12));
        }
    }
}
