//! Univariate densities a row at a time, with their truncation and censoring.

use super::columns::Columns;
use super::mass::Mass;
use super::term::{Term, Terms};
use super::{Operand, finite_or_impossible};
use crate::distribution::law::REAL_LINE;
use crate::distribution::{Family, Parameter};

/// With fewer rows than this, setting up columns costs more than it saves.
const FEW_ROWS: usize = 6;

#[derive(Clone)]
pub struct Rows {
    family: Family,
    parameters: &'static [Parameter],
    /// The position of the first argument among the operands: 2 if censored, and otherwise 1.
    first: usize,
    terms: Terms,
    /// Made when there are first enough rows for it.
    columns: Option<Box<Columns>>,
    /// The last truncation, which serves again for as long as its inputs stay the same.
    truncation: Option<(Inputs, Mass)>,
}

/// The arguments and the bounds of one row, and which of the arguments need slopes.
type Inputs = ([f64; 3], (f64, f64), [bool; 3]);

/// What is the same for every row of a call.
#[derive(Clone, Copy)]
struct Demand {
    /// Whether the value, and each argument, varies.
    varies: [bool; 4],
    /// Which arguments need slopes.
    slopes: [bool; 3],
    is_bounded: bool,
    is_renormalised: bool,
}

/// One slope for each of the most operands that a density can have.
type Slopes = [f64; 7];

impl Rows {
    pub fn new(family: Family, is_censored: bool) -> Self {
        let first = 1 + usize::from(is_censored);
        Self {
            family,
            parameters: family.parameters(),
            first,
            terms: Terms::new(family),
            columns: None,
            truncation: None,
        }
    }

    pub fn total(&mut self, rows: usize, operands: &mut [Operand]) -> f64 {
        let demand = self.demand(operands, true);
        if self.suits_columns(rows, operands)
            && let Some(total) =
                self.columns.get_or_insert_with(|| Columns::new(self.family)).total(&mut self.terms, rows, operands)
        {
            return total;
        }
        let mut total = 0.0;
        for row in 0..rows {
            let mut slopes = Slopes::default();
            total += self.row(demand, operands, row, &mut slopes);
            for (operand, &slope) in operands.iter_mut().zip(&slopes).filter(|(operand, _)| operand.varies) {
                // An overflow at the edge of the support can leave a slope with no value.
                let slope = if slope.is_nan() { 0.0 } else { slope };
                match operand.is_shared && row > 0 {
                    true => operand.slopes[0] += slope,
                    false => operand.slopes[row] = slope,
                }
            }
            if !total.is_finite() {
                break;
            }
        }
        total
    }

    pub fn each(&mut self, operands: &[Operand], out: &mut [f64]) {
        if self.suits_columns(out.len(), operands)
            && self.columns.get_or_insert_with(|| Columns::new(self.family)).each(&mut self.terms, operands, out)
        {
            return;
        }
        let demand = self.demand(operands, false);
        for (row, out) in out.iter_mut().enumerate() {
            *out = finite_or_impossible(self.row(demand, operands, row, &mut Slopes::default()));
        }
    }

    #[inline]
    fn suits_columns(&self, rows: usize, operands: &[Operand]) -> bool {
        rows >= FEW_ROWS && operands.len() == 1 + self.parameters.len() && Columns::covers(self.family, operands)
    }

    #[inline]
    fn demand(&self, operands: &[Operand], with_slopes: bool) -> Demand {
        let (count, rest) = (self.parameters.len(), &operands[self.first..]);
        let [a, b, c] = std::array::from_fn(|i| i < count && rest[i].varies);
        let is_bounded = rest.len() > count;
        Demand {
            varies: [operands[0].varies, a, b, c],
            slopes: if with_slopes { [a, b, c] } else { [false; 3] },
            is_bounded,
            is_renormalised: is_bounded && self.family != Family::Flat && rest.iter().any(|operand| operand.varies),
        }
    }

    #[inline(always)]
    fn row(&mut self, demand: Demand, operands: &[Operand], row: usize, slopes: &mut Slopes) -> f64 {
        let (first, last) = (self.first, self.first + self.parameters.len());
        let mut arguments = [0.0; 3];
        for ((argument, operand), parameter) in arguments.iter_mut().zip(&operands[first..]).zip(self.parameters) {
            *argument = operand.at(row);
            if !parameter.range.admits(*argument) {
                return f64::NEG_INFINITY;
            }
        }
        let (lo, hi) = if demand.is_bounded { (operands[last].at(row), operands[last + 1].at(row)) } else { REAL_LINE };
        let (from, to) = (operands[0].at(row), operands[first - 1].at(row));
        let overlaps = lo <= to && from <= hi && (lo < hi || (lo == hi && self.family.is_count()));
        if !overlaps {
            return f64::NEG_INFINITY;
        }
        let mut value = if first == 1 {
            let Term(value, own) = self.terms.at(from, arguments, demand.varies);
            slopes[..4].copy_from_slice(&own);
            value
        } else {
            let mass = Mass::new(self.family, arguments, (from.max(lo), to.min(hi)), demand.slopes);
            slopes[first..first + 3].copy_from_slice(&mass.arguments);
            slopes[last] = if lo >= from { mass.bounds[0] } else { 0.0 };
            slopes[last + 1] = if hi <= to { mass.bounds[1] } else { 0.0 };
            mass.ln
        };
        if demand.is_renormalised {
            value -= self.renormalise((arguments, (lo, hi), demand.slopes), slopes);
        }
        value
    }

    /// The logarithm of the probability within the bounds, whose slopes it takes from `slopes`.
    fn renormalise(&mut self, inputs: Inputs, slopes: &mut Slopes) -> f64 {
        let mass = match self.truncation {
            Some((known, mass)) if known == inputs => mass,
            _ => self.truncation.insert((inputs, Mass::new(self.family, inputs.0, inputs.1, inputs.2))).1,
        };
        let own = mass.arguments[..self.parameters.len()].iter().chain(&mass.bounds);
        slopes[self.first..].iter_mut().zip(own).for_each(|(slope, own)| *slope -= own);
        mass.ln
    }
}
