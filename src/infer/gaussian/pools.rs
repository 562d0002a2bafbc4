//! Rows that have the same coefficients, as all the ratings of a film have on a mean that every user shares.
//!
//! A pool of them counts as one row, with their total weight and their mean target, so only targets cost by the row.

use std::cell::RefCell;
use std::sync::Arc;

use super::columns::{Columns, address};
use super::design::{Design, Rows};
use super::keys::Keys;
use crate::compile::{Affine, Atom, Linear};
use crate::eval::{Chunk, Context, Domain, Evaluator, Values};
use crate::infer::site::Site;
use crate::model::{Index, Term, Unary};
use crate::numeric::vector::dot;

/// Pooling pays from so many rows in the average pool, and so many coefficients in a row.
const FEWEST_ROWS: usize = 4;
const FEWEST_COLUMNS: usize = 2;

#[derive(Clone)]
pub struct Pools {
    /// A row for each pool, with no offset and no weight.
    design: Design,
    /// By row of the factor: its pool, the root of its weight, and its target times that root.
    members: Evaluator,
    /// By pool: the sums of the weights, and of the weighted targets.
    sums: Vec<[f64; 2]>,
}

impl Pools {
    /// None unless every row has the same columns, and coefficients that depend on it only through a few labels.
    pub fn new(site: &Site, linear: &Linear, whole: &Design, weight: &Term, columns: &Arc<Columns>) -> Option<Self> {
        if whole.n_moving() > 0 || whole.fixed().len() < FEWEST_COLUMNS {
            return None;
        }
        let (cells, values) = (whole.domain(), &site.instance.values);
        let (mut keys, affine) = (Keys::new(site, cells.indices()), linear.residual.clone().negated());
        let keyed = |atom: &Atom| {
            let (coefficient, guard) =
                (keys.rewrite(&atom.coefficient), atom.guard.as_ref().map(|own| keys.rewrite(own)));
            Atom { coefficient, guard, ..atom.clone() }
        };
        let atoms = Vec::from_iter(affine.atoms.iter().map(keyed));
        let is_used = |index: &&Index| atoms.iter().flat_map(Atom::terms).any(|term| term.has_any(&[**index]));
        let plain = cells.indices().iter().filter(is_used).map(|&index| (index, Term::index(index)));
        let (indices, positions): (Vec<Index>, Vec<Term>) = plain.chain(keys.found).unzip();
        let count = values.count(&indices);
        if count.saturating_mul(FEWEST_ROWS) > cells.len() {
            return None;
        }
        // A label may be missing on a branch that is not taken.
        let (pool, mut is_known) = (address(values, indices.iter().zip(&positions)), true);
        Context::once(site.model, values).compile(cells, [pool.clone()]).each(values, |chunk| {
            is_known &= chunk.column(0).iter().all(|at| (0.0..count as f64).contains(at));
        });
        let root = if weight.is(1.0) { weight.clone() } else { Term::unary(Unary::Sqrt, weight.clone()) };
        let (target, centred) = (-affine.offset * root.clone(), Affine { offset: Term::number(0.0), atoms });
        is_known.then(|| Self {
            design: Design::new(site.context(), &Domain::grid(&indices, values), &centred, &Term::number(1.0), columns),
            members: site.context().compile(cells, [pool, root, target]),
            sums: vec![[0.0; 2]; count],
        })
    }

    /// As `Design::fold`, over the pools. It also gives the sum of squares within them, which no coefficient can change.
    pub fn fold<T: Send>(
        &mut self,
        values: &Values,
        start: impl Fn() -> T + Sync,
        visit: impl Fn(&mut T, &Rows) + Sync,
        merge: impl Fn(&mut T, T),
    ) -> (T, f64) {
        let (squares, sums) = (self.gather(values), &self.sums);
        let weigh = |(total, pooled): &mut (T, Rows), rows: &Rows| {
            let sums = &sums[rows.first..][..rows.len];
            let roots = Vec::from_iter(sums.iter().map(|[weight, _]| weight.sqrt()));
            (pooled.len, pooled.first) = (rows.len, rows.first);
            pooled.fixed.clone_from(&rows.fixed);
            pooled.dense.clear();
            // An empty pool may read elements that have no value.
            let times = |(x, &root): (&f64, &f64)| if root == 0.0 { 0.0 } else { x * root };
            rows.dense
                .chunks_exact(rows.len)
                .for_each(|column| pooled.dense.extend(column.iter().zip(&roots).map(times)));
            for ((target, [_, sum]), &root) in
                pooled.dense[rows.fixed.len() * rows.len..].iter_mut().zip(sums).zip(&roots)
            {
                *target += if root == 0.0 { 0.0 } else { sum / root };
            }
            visit(total, pooled);
        };
        let (total, _) = self.design.fold(values, || (start(), Rows::default()), weigh, |a, b| merge(&mut a.0, b.0));
        let between: f64 = sums.iter().map(|&[weight, sum]| if weight == 0.0 { 0.0 } else { sum * sum / weight }).sum();
        (total, squares - between)
    }

    /// Fills `sums`, and gives the weighted sum of the squares of the targets.
    fn gather(&mut self, values: &Values) -> f64 {
        type Piece = (f64, Vec<(u32, [f64; 2])>);
        self.sums.fill([0.0; 2]);
        // Threads list their rows, since each piece of work would need far longer to clear sums of its own.
        let list = |(squares, rows): &mut Piece, chunk: &Chunk| {
            let [pools, roots, targets] = [0, 1, 2].map(|output| chunk.column(output));
            *squares += dot(targets, targets);
            let each = pools.iter().zip(roots).zip(targets);
            rows.extend(each.map(|((&pool, root), target)| (pool as u32, [root * root, root * target])));
        };
        let sums = RefCell::new(&mut self.sums);
        let add = |rows: Vec<(u32, [f64; 2])>| {
            let sums = &mut sums.borrow_mut()[..];
            for (pool, [weight, target]) in rows {
                let sums = &mut sums[pool as usize];
                *sums = [sums[0] + weight, sums[1] + target];
            }
        };
        let (squares, first) = self.members.fold(values, Piece::default, list, |total, (squares, rows)| {
            total.0 += squares;
            add(rows);
        });
        add(first);
        squares
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::compile::Noise;
    use crate::infer::gaussian::quadratic::Quadratic;
    use crate::infer::gaussian::residuals::Residuals;
    use crate::infer::tests::{model, simulated};

    #[test]
    fn pools_sum_to_what_their_rows_do() {
        let common = "plate i = 300; plate j = 70; plate n = 40000; plate k = 3; t ~ Gamma(6, rate = 5)
            observe u[n]: i ~ Categorical(1 / 300); observe m[n]: j ~ Categorical(if j > 10 then 1 / 60 else 0)
            observe c[n] ~ Bernoulli(0.5); U[i, k] ~ Normal(0, sd = 1); V[j, k] ~ Normal(1, sd = 1); w[k] ~ Normal(0, sd = 1)";
        for (statement, is_pooled) in [
            ("observe y[i, j] ~ Normal(2 + dot(w + U[i], V[j]), sd = 1)", true),
            ("observe y[n] ~ Normal(dot(w + U[u[n]], V[m[n]]), precision = t + c[n])", true),
            ("given w[2] = 3; observe y[n] ~ Normal(U[u[n], 1] + dot(w, V[m[n]]), sd = 1 + m[n])", true),
            ("observe y[i, j] ~ Normal(U[i, 2] + (if j > 30 then dot(w, V[j]) else w[1]), sd = 1)", true),
            ("observe y[n] ~ Normal(dot(w, V[m[n]]) * n, sd = 1)", false),
            ("observe y[i, j] ~ Normal(dot(w, U[i] * V[j]), sd = 1)", false),
        ] {
            let model = model(&format!("{common}; {statement}"));
            let (instance, points) = simulated(&model, 1);
            let (site, [w, y]) =
                (Site::new(&instance, &instance.scope), ["w", "y"].map(|name| model.find(name).unwrap()));
            let linear = Linear::new(&instance.forms, model.factors_of(y).next().unwrap(), &[w]).unwrap();
            let (columns, noise) = (Arc::new(Columns::new(&site, &[w])), &linear.gaussian.noise);
            let cells = site.cells(&linear.gaussian);
            let mut rows = Residuals::new(&site, site.context(), &linear, &cells, noise, &columns, false);
            let Noise::Scalar { precision } = noise else { panic!("the noise is a scalar") };
            let pools = Pools::new(&site, &linear, &rows.design, precision, &columns);
            assert_eq!(pools.is_some(), is_pooled, "{statement}");
            let Some(mut pools) = pools else { continue };
            let [mut plain, mut pooled, mut shifted] = [(); 3].map(|()| Quadratic::new(columns.len()));
            for values in &points {
                plain.accumulate(&model, values, &mut rows).unwrap();
                pooled.accumulate_pools(values, rows.design.fixed(), &mut pools);
                shifted.accumulate_shift_of_pools(values, &mut pools);
                let expected = [&plain.values[..], &plain.shift, &[plain.constant], &plain.shift].concat();
                let found = [&pooled.values[..], &pooled.shift, &[pooled.constant], &shifted.shift].concat();
                let is_near = |(a, b): (&f64, &f64)| (a - b).abs() < 1e-10 * (1.0 + a.abs());
                assert!(plain.entries == pooled.entries && expected.iter().zip(&found).all(is_near), "{statement}");
            }
        }
    }
}
