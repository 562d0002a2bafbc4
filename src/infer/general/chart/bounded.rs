//! Numbers, each mapped onto its interval. In an `ordered` node, the interval starts at the element before.

use super::{Draft, Map, Point, add_slope, value};
use crate::distribution::Operand;
use crate::eval::Domain;
use crate::infer::general::interval::{Interval, support};
use crate::infer::site::Site;
use crate::model::{FactorId, Term};

#[derive(Clone)]
pub struct Bounded {
    /// By element, or empty: the element before it must be less.
    follows: Vec<bool>,
}

impl Bounded {
    pub fn draft(site: &Site, id: FactorId, cells: &Domain, is_usable: &dyn Fn(&Term) -> bool) -> Draft {
        let last = cells.indices().len().saturating_sub(1);
        let follows =
            |row: usize| row > 0 && cells.position(row, last) > 0 && cells.element(row - 1) + 1 == cells.element(row);
        let follows = (0..cells.len()).filter(|_| site.model[id].ordered).map(follows).collect();
        let terms = support(site.model, &site.instance.values, id, is_usable).map(|term| (term, Vec::new())).into();
        Draft { map: Box::new(Self { follows }), rows: cells.clone(), terms }
    }

    fn is_free(&self, operands: &[Operand]) -> bool {
        self.follows.is_empty() && operands[0].values == [f64::NEG_INFINITY] && operands[1].values == [f64::INFINITY]
    }

    /// With whether it starts at the element before.
    fn interval(&self, operands: &[Operand], x: &[f64], row: usize) -> (Interval, bool) {
        let (lo, hi) = (value(&operands[0], row), value(&operands[1], row));
        let is_chained = self.follows.get(row) == Some(&true) && x[row - 1] >= lo;
        (Interval { lo: if is_chained { x[row - 1] } else { lo }, hi }, is_chained)
    }
}

impl Map for Bounded {
    fn boxed(&self) -> Box<dyn Map> {
        Box::new(self.clone())
    }

    fn constrain(&mut self, operands: &[Operand], z: &[f64], x: &mut [f64]) -> f64 {
        if self.is_free(operands) {
            x.copy_from_slice(z);
            return 0.0;
        }
        let mut log_jacobian = 0.0;
        for (row, &z) in z.iter().enumerate() {
            let (value, log_slope) = self.interval(operands, x, row).0.constrain(z);
            (x[row], log_jacobian) = (value, log_jacobian + log_slope);
        }
        log_jacobian
    }

    fn unconstrain(&mut self, operands: &[Operand], x: &[f64], z: &mut [f64]) {
        z.iter_mut().enumerate().for_each(|(row, z)| *z = self.interval(operands, x, row).0.unconstrain(x[row]));
    }

    fn pull_back(
        &mut self,
        operands: &mut [Operand],
        Point { z, x, jacobian }: Point,
        slopes: &mut [f64],
        gradient: &mut [f64],
    ) {
        if self.is_free(operands) {
            return gradient.copy_from_slice(slopes);
        }
        for row in (0..z.len()).rev() {
            let (interval, is_chained) = self.interval(operands, x, row);
            let [own, in_lo, in_hi] = interval.pull_back(z[row], slopes[row], jacobian);
            gradient[row] = own;
            add_slope(&mut operands[1], row, in_hi);
            match is_chained {
                true => slopes[row - 1] += in_lo,
                false => add_slope(&mut operands[0], row, in_lo),
            }
        }
    }

    fn limit(&self, operands: &[Operand], row: usize, way: f64) -> (usize, f64) {
        let interval = Interval { lo: value(&operands[0], row), hi: value(&operands[1], row) };
        let closes_gap = self.follows.get(row) == Some(&true) && way < 0.0;
        (row, if closes_gap { 0.0 } else { interval.constrain(f64::INFINITY.copysign(way)).0 })
    }
}
