//! The Cholesky factorisation of an arrowhead matrix: diagonal but for a few full rows and columns, the hubs.
//!
//! That is the precision of a set of group effects with their mean and a few slopes. Its factor needs no indices, so
//! it is several times as fast as a sparse one.

use std::sync::Arc;

use super::cholesky::{Cholesky, NotPositive, log_product};
use super::simd::vectorize;
use super::vector::{axpy, dot};

const MOST_HUBS: usize = 16;

/// The hubs are eliminated last. Among the other columns, each holds its place as a column of the identity.
#[derive(Clone)]
pub struct Arrow {
    hubs: Vec<usize>,
    /// By analysed entry: its place in `values`.
    slots: Arc<Vec<u32>>,
    /// The diagonal, the column of each hub, and the square among the hubs. Factoring scales the columns.
    values: Vec<f64>,
    inverse_roots: Vec<f64>,
    corner: Cholesky,
}

impl Arrow {
    /// None if the matrix has another shape. `entries` lists one triangle, in any order; repeats add.
    pub fn analyse(n: usize, entries: &[(u32, u32)]) -> Option<Self> {
        let mut degrees = vec![0; n];
        entries.iter().filter(|(i, j)| i != j).flat_map(|&(i, j)| [i, j]).for_each(|end| degrees[end as usize] += 1);
        let hubs: Vec<usize> = (0..n).filter(|&column| 4 * degrees[column] >= n).take(MOST_HUBS + 1).collect();
        let (count, hub) = (hubs.len(), |column: u32| hubs.binary_search(&(column as usize)).ok());
        let len =
            Some((count + 1) * n + count * count).filter(|&len| count <= MOST_HUBS && len <= u32::MAX as usize)?;
        let slot = |&(i, j): &(u32, u32)| match (hub(i), hub(j)) {
            (Some(a), Some(b)) => Some(((count + 1) * n + a.min(b) * count + a.max(b)) as u32),
            (Some(hub), None) => Some(((hub + 1) * n) as u32 + j),
            (None, Some(hub)) => Some(((hub + 1) * n) as u32 + i),
            (None, None) => (i == j).then_some(i),
        };
        let slots = Arc::new(entries.iter().map(slot).collect::<Option<_>>()?);
        Some(Self { hubs, slots, values: vec![0.0; len], inverse_roots: vec![0.0; n], corner: Cholesky::new(count) })
    }

    /// Factors a sum of multiples, whose values follow the analysed entries. Gives the column whose squared pivot kept
    /// the smallest share of its diagonal entry, and that share.
    pub fn factor<'a>(&mut self, addends: impl Iterator<Item = (f64, &'a [f64])>) -> Result<(usize, f64), NotPositive> {
        let (n, count, mut slots) = (self.inverse_roots.len(), self.hubs.len(), &self.slots[..]);
        self.values.fill(0.0);
        for (scale, values) in addends {
            slots.iter().zip(values).for_each(|(&slot, value)| self.values[slot as usize] += scale * value);
            slots = &slots[values.len()..];
        }
        let (diagonal, rest) = self.values.split_at_mut(n);
        let (columns, corner) = rest.split_at_mut(count * n);
        self.hubs.iter().for_each(|&hub| diagonal[hub] = 1.0);
        let is_positive = |pivot: &f64| (*pivot > 0.0) & (*pivot < f64::INFINITY);
        let is_sound = vectorize(
            #[inline(always)]
            || {
                self.inverse_roots.iter_mut().zip(&*diagonal).for_each(|(root, pivot)| *root = pivot.sqrt().recip());
                for column in columns.chunks_exact_mut(n) {
                    column.iter_mut().zip(&self.inverse_roots).for_each(|(entry, root)| *entry *= root);
                }
                diagonal.iter().fold(true, |all, pivot| all & is_positive(pivot))
            },
        );
        if !is_sound {
            return Err(NotPositive { pivot: diagonal.iter().take_while(|pivot| is_positive(pivot)).count() });
        }
        let mut before = [0.0; MOST_HUBS];
        for (a, column) in columns.chunks_exact(n).enumerate() {
            before[a] = corner[a * count + a];
            (a..count).for_each(|b| corner[a * count + b] -= dot(column, &columns[b * n..][..n]));
        }
        self.corner.factor(corner).map_err(|failure| NotPositive { pivot: self.hubs[failure.pivot] })?;
        let shares = (0..count).map(|a| (self.hubs[a], self.corner.lower()[(a, a)].powi(2) / before[a]));
        Ok(shares.fold((0, 1.0), |weakest, next| if next.1 < weakest.1 { next } else { weakest }))
    }

    /// ln det A.
    pub fn log_det(&self) -> f64 {
        // Products of eight need no wait for one another, and are taken apart only if one leaves the range.
        let (eights, rest) = self.values[..self.inverse_roots.len()].as_chunks::<8>();
        let is_tame = |pivots: &[f64; 8]| pivots.iter().fold(true, |all, &x| all & (x > 1e-30) & (x < 1e30));
        let tame = eights.iter().take_while(|pivots| is_tame(pivots)).count();
        let products = eights[..tame].iter().map(|[a, b, c, d, e, f, g, h]| ((a * b) * (c * d)) * ((e * f) * (g * h)));
        log_product(products.chain(eights[tame..].as_flattened().iter().chain(rest).copied())) + self.corner.log_det()
    }

    /// x ← L⁻¹x
    pub fn solve_lower(&self, x: &mut [f64]) {
        self.scale(x);
        let mut own = [0.0; MOST_HUBS];
        self.columns().zip(&mut own).for_each(|((hub, column), own)| *own = x[hub] - dot(column, x));
        self.corner.solve_lower(&mut own[..self.hubs.len()]);
        self.hubs.iter().zip(own).for_each(|(&hub, own)| x[hub] = own);
    }

    /// x ← L⁻ᵀx
    pub fn solve_upper(&self, x: &mut [f64]) {
        let mut own = [0.0; MOST_HUBS];
        self.hubs.iter().zip(&mut own).for_each(|(&hub, own)| *own = x[hub]);
        self.corner.solve_upper(&mut own[..self.hubs.len()]);
        for ((hub, column), own) in self.columns().zip(own) {
            axpy(-own, column, x);
            x[hub] = own;
        }
        self.scale(x);
    }

    fn columns(&self) -> impl Iterator<Item = (usize, &[f64])> {
        self.hubs.iter().copied().zip(self.values.chunks_exact(self.inverse_roots.len()).skip(1))
    }

    fn scale(&self, x: &mut [f64]) {
        x.iter_mut().zip(&self.inverse_roots).for_each(|(x, root)| *x *= root);
    }
}

#[cfg(test)]
mod tests {
    use nalgebra::{DMatrix, DVector};
    use rand::RngExt;

    use super::*;
    use crate::numeric::random::stream;

    #[test]
    fn solves_as_a_dense_factor_does() {
        let mut rng = stream(1, &[]);
        for (n, hubs, size) in [(40, vec![], 1.0), (33, vec![32], 1.0), (70, vec![0, 9, 41], 1.0), (50, vec![3], 1e60)]
        {
            let mut entries = Vec::from_iter((0..n).chain(0..5).map(|i| (i, i)));
            let mut values = Vec::from_iter(entries.iter().map(|_| rng.random_range(20.0..40.0)));
            for (&hub, other) in hubs.iter().flat_map(|hub| (0..n).map(move |other| (hub, other))) {
                entries.push(if rng.random() { (hub, other) } else { (other, hub) });
                values.push(rng.random_range(-1.0..1.0));
            }
            let (n, mut dense) = (n as usize, DMatrix::<f64>::zeros(n as usize, n as usize));
            for (place, (&(i, j), value)) in entries.iter().zip(&values).enumerate() {
                dense[(i.max(j) as usize, i.min(j) as usize)] += size * value * if place < 7 { 2.0 } else { 1.0 };
            }
            let mut arrow = Arrow::analyse(n, &entries).unwrap();
            arrow.factor([(2.0 * size, &values[..7]), (size, &values[7..])].into_iter()).unwrap();
            let (twin, shift) = (dense.cholesky().unwrap(), DVector::from_fn(n, |_, _| rng.random_range(-1.0..1.0)));
            assert!((arrow.log_det() - twin.ln_determinant()).abs() < 1e-9);
            let (mut x, wanted) = (shift.clone(), twin.solve(&shift));
            arrow.solve_lower(x.as_mut_slice());
            assert!((x.norm_squared() / wanted.dot(&shift) - 1.0).abs() < 1e-12);
            arrow.solve_upper(x.as_mut_slice());
            assert!((x - &wanted).norm() < 1e-12 * wanted.norm());
        }
    }

    #[test]
    fn refuses_a_band_and_names_an_empty_column() {
        assert!(Arrow::analyse(30, &Vec::from_iter((1..30).map(|i| (i, i - 1)))).is_none());
        let mut arrow = Arrow::analyse(30, &Vec::from_iter((0..30).filter(|&i| i != 12).map(|i| (i, i)))).unwrap();
        assert_eq!(arrow.factor([(1.0, &[1.0; 29][..])].into_iter()), Err(NotPositive { pivot: 12 }));
    }
}
