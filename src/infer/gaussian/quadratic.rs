//! The sum of squares of a factor's rows, as `xᵀAx − 2 shiftᵀx + constant`.

use rustc_hash::FxHashMap;

use super::columns::NO_COLUMN;
use super::design::Rows;
use super::pools::Pools;
use super::residuals::Residuals;
use crate::eval::Values;
use crate::fault::Result;
use crate::model::Model;
use crate::numeric::gram::Gram;
use crate::numeric::vector::{axpy, dot};

/// With fewer coefficients than this, plain dot products beat the Gram kernel.
const GRAM_FROM: usize = 256;
const NO_SLOT: u32 = u32::MAX;

#[derive(Clone)]
pub struct Quadratic {
    /// One triangle of A, in either orientation. Repeats add, and until `close` the list only grows.
    pub entries: Vec<(u32, u32)>,
    pub values: Vec<f64>,
    pub shift: Vec<f64>,
    pub constant: f64,
    /// By column: the slot of its diagonal entry, which is followed by its entries with the fixed columns.
    borders: Vec<u32>,
    /// The first slot of the triangle among the fixed columns.
    corner: Option<usize>,
    pairs: FxHashMap<(u32, u32), u32>,
}

impl Quadratic {
    pub fn new(columns: usize) -> Self {
        let (entries, values, borders, pairs) = Default::default();
        Self { entries, values, shift: vec![0.0; columns], constant: 0.0, borders, corner: None, pairs }
    }

    pub fn accumulate(&mut self, model: &Model, values: &Values, residuals: &mut Residuals) -> Result<()> {
        self.values.fill(0.0);
        self.shift.fill(0.0);
        self.constant = 0.0;
        let design = &mut residuals.design;
        let side = design.fixed().len() + 1;
        if residuals.roots.is_some() {
            return residuals.each(model, values, |rows| self.add_vector(rows));
        } else if design.len() * side < GRAM_FROM || side == 1 {
            design.each(values, |rows| {
                self.add_fixed(&rows.fixed, |i, j| dot(rows.column(i), rows.column(j)));
                self.add_moving(rows);
            });
            return Ok(());
        }
        let gram = if design.n_moving() == 0 {
            design.gram(values)
        } else {
            let mut gram = Gram::new(side);
            design.each(values, |rows| {
                gram.add(&rows.dense, rows.len, rows.len);
                self.add_moving(rows);
            });
            gram
        };
        self.adopt(design.fixed(), &gram);
        Ok(())
    }

    /// The same sums, from the pools of the rows.
    pub fn accumulate_pools(&mut self, values: &Values, fixed: &[u32], pools: &mut Pools) {
        let add = |gram: &mut Gram, rows: &Rows| gram.add(&rows.dense, rows.len, rows.len);
        let (gram, within) = pools.fold(values, || Gram::new(fixed.len() + 1), add, |total, more| total.merge(&more));
        self.values.fill(0.0);
        self.shift.fill(0.0);
        self.constant = within;
        self.adopt(fixed, &gram);
    }

    /// As `accumulate_shift`.
    pub fn accumulate_shift_of_pools(&mut self, values: &Values, pools: &mut Pools) {
        let (len, add) =
            (self.shift.len(), |shift: &mut Vec<f64>, rows: &Rows| rows.add_transposed(rows.targets(), shift));
        self.shift = pools.fold(values, || vec![0.0; len], add, |total, more| axpy(1.0, &more, total)).0;
    }

    /// Adds the sums among the fixed columns and the targets.
    pub fn adopt(&mut self, fixed: &[u32], gram: &Gram) {
        self.add_fixed(fixed, |i, j| gram.get(i, j));
    }

    /// For when only the targets have changed. It leaves the constant out of date.
    pub fn accumulate_shift(&mut self, model: &Model, values: &Values, residuals: &mut Residuals) -> Result<()> {
        residuals.add_up(model, values, &mut self.shift, |shift, rows| rows.add_transposed(rows.targets(), shift))
    }

    /// Lets go of what only further rows would need. The diagonal and the entries with each fixed column are put in
    /// order, so that their readers can take them in runs.
    pub fn close(&mut self, n_fixed: usize) {
        let (borders, _) = (std::mem::take(&mut self.borders), std::mem::take(&mut self.pairs));
        if borders.is_empty() {
            return;
        }
        let firsts = borders.iter().copied().filter(|&slot| slot != NO_SLOT);
        let bordering = (0..=n_fixed).flat_map(|at| firsts.clone().map(move |first| first as usize + at));
        let mut is_left = vec![true; self.entries.len()];
        bordering.clone().for_each(|slot| is_left[slot] = false);
        let order = bordering.chain((0..is_left.len()).filter(|&slot| is_left[slot]));
        self.entries = order.clone().map(|slot| self.entries[slot]).collect();
        self.values = order.map(|slot| self.values[slot]).collect();
    }

    /// The two columns and the value of each entry.
    pub fn terms(&self) -> impl Iterator<Item = (u32, u32, f64)> + Clone {
        self.entries.iter().zip(&self.values).map(|(&(i, j), &value)| (i, j, value))
    }

    /// `product(i, j)` is that of two of the fixed columns, or of the targets after them.
    fn add_fixed(&mut self, fixed: &[u32], product: impl Fn(usize, usize) -> f64) {
        let triangle = || (0..fixed.len()).flat_map(|i| (0..=i).map(move |j| (i, j)));
        let first = *self.corner.get_or_insert_with(|| {
            self.entries.extend(triangle().map(|(i, j)| (fixed[i], fixed[j])));
            self.values.len()
        });
        self.values.resize(self.entries.len(), 0.0);
        self.values[first..].iter_mut().zip(triangle()).for_each(|(value, (i, j))| *value += product(i, j));
        fixed.iter().enumerate().for_each(|(i, &column)| self.shift[column as usize] += product(fixed.len(), i));
        self.constant += product(fixed.len(), fixed.len());
    }

    fn add_moving(&mut self, rows: &Rows) {
        for (place, (columns, coefficients)) in rows.moving().enumerate() {
            for (row, (&column, &coefficient)) in
                columns.iter().zip(coefficients).enumerate().filter(|(_, (column, _))| **column != NO_COLUMN)
            {
                let first = self.border(column, &rows.fixed);
                self.values[first] += coefficient * coefficient;
                self.shift[column as usize] += coefficient * rows.targets()[row];
                for (at, &other) in rows.fixed.iter().enumerate() {
                    self.values[first + 1 + at] += twice_if_same(column, other) * coefficient * rows.column(at)[row];
                }
                for (others, factors) in rows.moving().take(place).filter(|(others, _)| others[row] != NO_COLUMN) {
                    self.add_pair(column, others[row], twice_if_same(column, others[row]) * coefficient * factors[row]);
                }
            }
        }
    }

    /// The rows of one whitened vector, whose columns are its own.
    fn add_vector(&mut self, rows: &Rows) {
        let gram = (rows.dense.len() >= GRAM_FROM).then(|| {
            let mut gram = Gram::new(rows.fixed.len() + 1);
            gram.add(&rows.dense, rows.len, rows.len);
            gram
        });
        let product = |i, j| gram.as_ref().map_or_else(|| dot(rows.column(i), rows.column(j)), |gram| gram.get(i, j));
        for (i, &column) in rows.fixed.iter().enumerate() {
            (0..=i).for_each(|j| self.add_pair(column, rows.fixed[j], product(i, j)));
            self.shift[column as usize] += product(rows.fixed.len(), i);
        }
        self.constant += product(rows.fixed.len(), rows.fixed.len());
    }

    fn border(&mut self, column: u32, fixed: &[u32]) -> usize {
        if self.borders.is_empty() {
            self.borders = vec![NO_SLOT; self.shift.len()];
        }
        let slot = &mut self.borders[column as usize];
        if *slot == NO_SLOT {
            *slot = self.entries.len() as u32;
            self.entries.extend(std::iter::once(&column).chain(fixed).map(|&other| (column, other)));
            self.values.resize(self.entries.len(), 0.0);
        }
        *slot as usize
    }

    fn add_pair(&mut self, i: u32, j: u32, value: f64) {
        let slot = *self.pairs.entry((i.max(j), i.min(j))).or_insert_with(|| {
            self.entries.push((i, j));
            self.values.push(0.0);
            self.values.len() as u32 - 1
        });
        self.values[slot as usize] += value;
    }
}

/// A cross term between two coefficients on one column belongs to both triangles at once.
fn twice_if_same(i: u32, j: u32) -> f64 {
    if i == j { 2.0 } else { 1.0 }
}
