//! The densities of families with a vector or a matrix among their operands.

use super::matrix::Matrices;
use super::{Operand, categorical, clear_slopes, finite_or_impossible, power_slope};
use crate::distribution::ordinal::{interval, ln_sides, ln_width};
use crate::distribution::range::is_whole;
use crate::distribution::{Family, Link, Range};
use crate::numeric::special::{digamma, ln_factorial, ln_gamma, times_ln};
use crate::numeric::vector::{axpy, exp, ln, sum};

/// Each family has two functions: one gives the log density of a row, and the other then adds that row's slopes.
/// Whatever depends only on a shared operand is found at row 0.
#[derive(Clone)]
pub struct Joint {
    family: Family,
    dim: usize,
    matrices: Matrices,
    /// The weights of a vector argument, or a function of each of its elements.
    work: Vec<f64>,
    /// The sum of the vector argument, or of its weights.
    total: f64,
    /// The logarithm of what the density is divided by. NaN if the vector argument is out of range.
    ln_normaliser: f64,
    /// The slopes of `ln_sides` on the last row.
    side_slopes: [f64; 2],
}

impl Joint {
    pub fn new(family: Family, dim: usize) -> Self {
        let has_matrix = family.rank() == 2 || matches!(family, Family::MvNormal(_));
        let matrices = Matrices::new(if has_matrix { dim } else { 0 });
        Self {
            family,
            dim,
            matrices,
            work: vec![0.0; dim],
            total: f64::NAN,
            ln_normaliser: f64::NAN,
            side_slopes: [0.0; 2],
        }
    }

    pub fn total(&mut self, rows: usize, operands: &mut [Operand]) -> f64 {
        clear_slopes(operands);
        if let (Family::Categorical(link), false) = (self.family, operands[1].is_shared) {
            return categorical::total(link, self.dim, operands);
        } else if let Family::MvNormal(spread) = self.family {
            return self.matrices.normal_total(spread, rows, operands);
        }
        let mut total = 0.0;
        for row in 0..rows {
            total += self.log_density(operands, row);
            if !total.is_finite() {
                break;
            }
            match self.family {
                Family::Categorical(link) => self.add_categorical(link, operands, row, rows),
                Family::Multinomial => self.add_multinomial(operands, row),
                Family::Dirichlet => self.add_dirichlet(operands, row),
                Family::OrderedLogistic => self.add_ordinal(operands, row),
                Family::Lkj => self.matrices.add_lkj(operands, row),
                _ => self.matrices.add_wishart(self.family == Family::InvWishart, operands, row),
            }
        }
        total
    }

    pub fn each(&mut self, operands: &[Operand], out: &mut [f64]) {
        if let Family::MvNormal(spread) = self.family {
            return self.matrices.normal_each(spread, operands, out);
        }
        for (row, out) in out.iter_mut().enumerate() {
            *out = finite_or_impossible(self.log_density(operands, row));
        }
    }

    fn log_density(&mut self, operands: &[Operand], row: usize) -> f64 {
        match self.family {
            Family::Categorical(link) => self.categorical(link, operands, row),
            Family::Multinomial => self.multinomial(operands, row),
            Family::Dirichlet => self.dirichlet(operands, row),
            Family::OrderedLogistic => self.ordinal(operands, row),
            Family::Lkj => self.matrices.lkj(operands, row),
            _ => self.matrices.wishart(self.family == Family::InvWishart, operands, row),
        }
    }

    fn categorical(&mut self, link: Link, operands: &[Operand], row: usize) -> f64 {
        let argument = operands[1].row(row, self.dim);
        if row == 0 || !operands[1].is_shared {
            if link == Link::Identity { self.take_probs(argument) } else { self.take_logits(argument) }
        }
        let Some(label) = position(operands[0].at(row), self.dim) else { return f64::NEG_INFINITY };
        (if link == Link::Identity { argument[label].ln() } else { argument[label] }) - self.ln_normaliser
    }

    /// For an argument that all rows share.
    fn add_categorical(&self, link: Link, operands: &mut [Operand], row: usize, rows: usize) {
        let (label, argument) = (operands[0].at(row) as usize - 1, &mut operands[1]);
        let own = if link == Link::Identity { 1.0 / argument.row(row, self.dim)[label] } else { 1.0 };
        let Some(slopes) = argument.row_slopes(row, self.dim) else { return };
        slopes[label] += own;
        if row == 0 {
            let share = rows as f64 / self.total;
            match link {
                Link::Identity => slopes.iter_mut().for_each(|slope| *slope -= share),
                Link::Canonical => axpy(-share, &self.work, slopes),
            }
        }
    }

    fn ordinal(&mut self, operands: &[Operand], row: usize) -> f64 {
        let (location, cutpoints) = (operands[1].at(row), operands[2].row(row, self.dim.saturating_sub(1)));
        if row == 0 || !operands[2].is_shared {
            let increase = cutpoints.iter().all(|x| x.is_finite()) && cutpoints.is_sorted_by(|a, b| a < b);
            self.ln_normaliser = if increase { 0.0 } else { f64::NAN };
            self.work.iter_mut().enumerate().for_each(|(label, width)| *width = ln_width(interval(cutpoints, label)));
        }
        let Some(label) = position(operands[0].at(row), self.dim).filter(|_| location.is_finite()) else {
            return f64::NEG_INFINITY;
        };
        let (sides, slopes) = ln_sides(location, interval(cutpoints, label));
        self.side_slopes = slopes;
        sides + self.work[label] - self.ln_normaliser
    }

    fn add_ordinal(&self, operands: &mut [Operand], row: usize) {
        let (label, [below, above]) = (operands[0].at(row) as usize - 1, self.side_slopes);
        if let Some([slope]) = operands[1].row_slopes(row, 1) {
            *slope -= below + above;
        }
        let Some(slopes) = operands[2].row_slopes(row, self.dim - 1) else { return };
        let widening = (-self.work[label]).exp_m1();
        if label > 0 {
            slopes[label - 1] += below - widening;
        }
        if let Some(slope) = slopes.get_mut(label) {
            *slope += above + widening;
        }
    }

    fn multinomial(&mut self, operands: &[Operand], row: usize) -> f64 {
        let (counts, n, probs) = (operands[0].row(row, self.dim), operands[1].at(row), operands[2].row(row, self.dim));
        if row == 0 || !operands[2].is_shared {
            self.take_probs(probs);
            ln(probs, &mut self.work);
        }
        if !counts.iter().all(|&k| Range::Count.admits(k)) || sum(counts) != n {
            return f64::NEG_INFINITY;
        }
        let mut value: f64 = counts.iter().zip(&self.work).map(|(&k, &ln_p)| times_ln(k, ln_p)).sum();
        if operands[0].varies || operands[1].varies {
            value += ln_factorial(n) - counts.iter().map(|&k| ln_factorial(k)).sum::<f64>();
        }
        value - n * self.ln_normaliser
    }

    fn add_multinomial(&self, operands: &mut [Operand], row: usize) {
        let [counts, n, probs, ..] = operands else { return };
        if probs.varies {
            let (start, share) = (if probs.is_shared { 0 } else { row * self.dim }, n.at(row) / self.total);
            for (at, &k) in (start..).zip(counts.row(row, self.dim)) {
                probs.slopes[at] += power_slope(k, probs.values[at]) - share;
            }
        }
    }

    fn dirichlet(&mut self, operands: &[Operand], row: usize) -> f64 {
        let (x, concentration) = (operands[0].row(row, self.dim), operands[1].row(row, self.dim));
        if row == 0 || !operands[1].is_shared {
            self.total = sum(concentration);
            self.ln_normaliser = if concentration.iter().all(|&a| Range::Positive.admits(a)) { 0.0 } else { f64::NAN };
            if operands[1].varies {
                self.ln_normaliser += concentration.iter().map(|&a| ln_gamma(a)).sum::<f64>() - ln_gamma(self.total);
                let whole = digamma(self.total);
                self.work.iter_mut().zip(concentration).for_each(|(slope, &a)| *slope = whole - digamma(a));
            }
        }
        let whole = simplex_total(x);
        let value: f64 = x.iter().zip(concentration).map(|(p, a)| times_ln(a - 1.0, (p / whole).ln())).sum();
        if whole.is_nan() { whole } else { value - self.ln_normaliser }
    }

    fn add_dirichlet(&self, operands: &mut [Operand], row: usize) {
        let ([x, concentration, ..], dim) = (operands, self.dim) else { return };
        let whole = sum(x.row(row, dim));
        if x.varies {
            for (at, a) in (row * dim..).zip(concentration.row(row, dim)) {
                x.slopes[at] = power_slope(a - 1.0, x.values[at]) - (self.total - dim as f64) / whole;
            }
        }
        if let Some(slopes) = concentration.row_slopes(row, dim) {
            for ((slope, p), own) in slopes.iter_mut().zip(x.row(row, dim)).zip(&self.work) {
                *slope += own + (p / whole).ln();
            }
        }
    }

    fn take_probs(&mut self, probs: &[f64]) {
        self.total = simplex_total(probs);
        self.ln_normaliser = self.total.ln();
    }

    fn take_logits(&mut self, logits: &[f64]) {
        let peak = logits.iter().copied().fold(f64::NEG_INFINITY, f64::max);
        for (logits, weights) in logits.chunks(32).zip(self.work.chunks_mut(32)) {
            let mut gaps = [0.0; 32];
            gaps.iter_mut().zip(logits).for_each(|(gap, logit)| *gap = logit - peak);
            exp(&gaps[..logits.len()], weights);
        }
        self.total = sum(&self.work);
        self.ln_normaliser = if logits.iter().all(|x| x.is_finite()) { peak + self.total.ln() } else { f64::NAN };
    }
}

/// The index of a label whose position, from 1, is `x`.
pub(super) fn position(x: f64, labels: usize) -> Option<usize> {
    (x as usize as f64 == x && (1..=labels).contains(&(x as usize))).then(|| x as usize - 1)
}

/// The sum of probabilities, or NaN if they are not a simplex.
pub(super) fn simplex_total(probs: &[f64]) -> f64 {
    let total = sum(probs);
    if is_whole(total) && probs.iter().all(|&p| p >= 0.0) { total } else { f64::NAN }
}
