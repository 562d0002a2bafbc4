//! The distribution of linear combinations of the solved unknowns.
//!
//! Given its scale, a Gaussian block has a variance that is linear in the scale's inverse. So its variance at the pivot
//! is the squared scale of a Student t, and the variances of independent parts add.

use super::Solution;
use super::answer::{Answer, Curve, Stretched, inflation};
use super::combination::{Combination, Given};
use crate::numeric::cholesky::Cholesky;
use crate::numeric::vector::dot;

/// Gaussian variation, and the draw of a conjugate node that scales it, as (part, draw).
#[derive(Clone, Copy)]
struct Share {
    scale: Option<(usize, usize)>,
    variance: f64,
}

/// The entries of a combination that lie in one part: by the columns of its system, and by the elements of its node.
#[derive(Default)]
struct Split {
    gaussian: Vec<(u32, f64)>,
    conjugate: Vec<(usize, f64)>,
}

impl Solution {
    pub(super) fn marginal(&mut self, combination: &Combination) -> Answer {
        let location = self.location(combination);
        let (mut shares, mut named) = (Vec::new(), Vec::new());
        let (mut mean, mut variance) = (Some(location), Some(0.0));
        let mut reached = None;
        for &(column, _) in &combination.entries {
            let part = self.part_of(column as usize);
            if reached.replace(part) == Some(part) {
                continue;
            }
            let Split { gaussian, conjugate } = self.split(combination, part);
            if let Some(system) = self.parts[part].system.as_mut().filter(|_| !gaussian.is_empty()) {
                let variance = system.variance(&gaussian, &mut self.inverses[part]);
                shares.push(Share { scale: self.scale_of_part(part), variance });
            }
            // The covariances of a whole Dirichlet vector cancel, and rounding may leave less than zero.
            let own = self.conjugate_covariance(part, &conjugate, &conjugate);
            variance = add(variance, own.map(|own| own.clamp(0.0, f64::INFINITY)));
            let Some(tally) = &mut self.parts[part].tally else { continue };
            for (element, coefficient) in conjugate {
                let marginal = tally.marginal(element);
                mean = add(mean, marginal.mean.map(|mean| coefficient * mean));
                named.push(marginal.law.map(|law| Stretched::new(law, location, coefficient)));
            }
        }
        if combination.noise != 0.0 {
            shares.push(Share { scale: self.scale_of_noise(combination), variance: combination.noise });
        }

        let scale = shares.first().and_then(|share| share.scale);
        if named.is_empty() && shares.iter().all(|share| share.scale == scale) && self.is_rank_one(combination, scale) {
            return Answer::student(
                self.degrees_of_freedom(scale),
                location,
                shares.iter().map(|share| share.variance).sum(),
            );
        }
        for share in &shares {
            let df = self.degrees_of_freedom(share.scale);
            (mean, variance) = (mean.filter(|_| df > 1.0), add(variance, inflation(df).map(|by| by * share.variance)));
        }
        let law = if let ([law], []) = (&named[..], &shares[..]) { law.map(Curve::One) } else { None };
        Answer { mean, variance, law, probs: Vec::new() }
    }

    /// None unless the target and the evidence have one multivariate Gaussian or Student t.
    pub(super) fn conditional(&mut self, target: &Combination, given: &Given) -> Option<Answer> {
        let all: Vec<&Combination> = given.residuals.iter().chain([target]).collect();
        let (count, mut scales) = (all.len(), Vec::new());
        let mut matrix = vec![0.0; count * count];
        for part in 0..self.parts.len() {
            let splits: Vec<Split> = all.iter().map(|combination| self.split(combination, part)).collect();
            if splits.iter().any(|split| !split.conjugate.is_empty()) {
                return None;
            } else if splits.iter().any(|split| !split.gaussian.is_empty()) {
                crate::numeric::vector::axpy(1.0, &self.gaussian_covariances(part, &splits), &mut matrix);
                scales.push(self.scale_of_part(part));
            }
        }
        for (place, combination) in all.iter().enumerate().filter(|(_, combination)| combination.noise != 0.0) {
            matrix[place * (count + 1)] += combination.noise;
            scales.push(self.scale_of_noise(combination));
        }
        for &(a, b, covariance) in &given.shared_noise {
            matrix[a * count + b] += covariance;
            matrix[b * count + a] += covariance;
        }
        let (scale, mut root) = (*scales.first()?, Cholesky::new(count));
        if scales.iter().any(|&other| other != scale) || self.side(scale) > 1 || root.factor(&matrix).is_err() {
            return None;
        }
        let mut white: Vec<f64> = all.iter().map(|combination| -self.location(combination)).collect();
        root.solve_lower(&mut white);
        let (df, last, white_evidence) = (self.degrees_of_freedom(scale), count - 1, &white[..count - 1]);
        let (spread, surprise) = (root.lower()[(last, last)], dot(white_evidence, white_evidence));
        let widening = if df.is_finite() { (df + surprise) / (df + last as f64) } else { 1.0 };
        Some(Answer::student(df + last as f64, -white[last] * spread, spread * spread * widening))
    }

    /// Row by row, of combinations without noise. One that does not exist is absent.
    pub(super) fn covariances(&mut self, combinations: &[Combination]) -> Vec<Option<f64>> {
        let mut matrix = vec![Some(0.0); combinations.len().pow(2)];
        for part in 0..self.parts.len() {
            let splits: Vec<Split> = combinations.iter().map(|combination| self.split(combination, part)).collect();
            let gaussian = self.gaussian_covariances(part, &splits);
            let by = inflation(self.degrees_of_freedom(self.scale_of_part(part)));
            let pairs = splits.iter().flat_map(|a| splits.iter().map(move |b| (a, b)));
            for (cell, (a, b)) in pairs.enumerate() {
                if !a.gaussian.is_empty() && !b.gaussian.is_empty() {
                    matrix[cell] = add(matrix[cell], by.map(|by| by * gaussian[cell]));
                }
                matrix[cell] = add(matrix[cell], self.conjugate_covariance(part, &a.conjugate, &b.conjugate));
            }
        }
        matrix
    }

    /// The offset, and the Gaussian entries at their means.
    fn location(&self, combination: &Combination) -> f64 {
        let gaussian = combination.entries.iter().filter(|&&(column, _)| self.is_gaussian(column as usize));
        combination.offset
            + gaussian.map(|&(column, coefficient)| coefficient * self.centre[column as usize]).sum::<f64>()
    }

    fn split(&self, combination: &Combination, part: usize) -> Split {
        let mut split = Split::default();
        for &(column, coefficient) in combination.entries.iter().filter(|entry| self.part_of(entry.0 as usize) == part)
        {
            match self.is_gaussian(column as usize) {
                true => split.gaussian.push((column - self.firsts[part] as u32, coefficient)),
                false => split.conjugate.push((self.columns.element(column as usize).1, coefficient)),
            }
        }
        split
    }

    fn gaussian_covariances(&mut self, part: usize, splits: &[Split]) -> Vec<f64> {
        let forms: Vec<&[(u32, f64)]> = splits.iter().map(|split| &split.gaussian[..]).collect();
        self.parts[part].system.as_mut().map_or_else(Vec::new, |system| system.covariances(&forms))
    }

    fn conjugate_covariance(&mut self, part: usize, a: &[(usize, f64)], b: &[(usize, f64)]) -> Option<f64> {
        let Some(tally) = &mut self.parts[part].tally else { return Some(0.0) };
        let pairs = a.iter().flat_map(|a| b.iter().map(move |b| (a, b)));
        pairs.map(|(a, b)| Some(a.1 * b.1 * tally.covariance(a.0, b.0)?)).sum()
    }

    /// Under a matrix scale, a combination is a Student t only if it weighs every vector along one direction.
    fn is_rank_one(&self, combination: &Combination, scale: Option<(usize, usize)>) -> bool {
        let side = self.side(scale);
        if side == 1 {
            return true;
        }
        let element = |column: u32| self.columns.element(column as usize);
        let vector_of = |column: u32| (element(column).0, element(column).1 / side);
        let runs = combination.entries.chunk_by(|a, b| vector_of(a.0) == vector_of(b.0));
        let along = |run: &[(u32, f64)]| {
            run.iter().map(|entry| (element(entry.0).1 % side, entry.1 / run[0].1)).collect::<Vec<_>>()
        };
        let mut directions =
            runs.map(along).chain(combination.scale.map(|column| vec![(element(column).1 % side, 1.0)]));
        let first = directions.next().unwrap_or_default();
        let is_close = |(a, b): (&(usize, f64), &(usize, f64))| a.0 == b.0 && (a.1 - b.1).abs() <= 1e-12 * a.1.abs();
        directions.all(|other| other.len() == first.len() && first.iter().zip(&other).all(is_close))
    }

    fn part_of(&self, column: usize) -> usize {
        self.firsts.partition_point(|&first| first <= column) - 1
    }

    fn is_gaussian(&self, column: usize) -> bool {
        let part = self.part_of(column);
        self.parts[part].system.as_ref().is_some_and(|system| column - self.firsts[part] < system.columns().len())
    }

    fn scale_of_part(&self, part: usize) -> Option<(usize, usize)> {
        self.parts[part].tally.as_ref().map(|_| (part, 0))
    }

    fn scale_of_noise(&self, combination: &Combination) -> Option<(usize, usize)> {
        let column = combination.scale? as usize;
        let part = self.part_of(column);
        Some((part, self.columns.element(column).1 / self.parts[part].tally.as_ref()?.width()))
    }

    fn side(&self, scale: Option<(usize, usize)>) -> usize {
        scale.and_then(|(part, _)| self.parts[part].tally.as_ref()).map_or(1, |tally| tally.width().isqrt())
    }

    fn degrees_of_freedom(&mut self, scale: Option<(usize, usize)>) -> f64 {
        let found = scale.and_then(|(part, draw)| Some(self.parts[part].tally.as_mut()?.degrees_of_freedom(draw)));
        found.unwrap_or(f64::INFINITY)
    }
}

fn add(a: Option<f64>, b: Option<f64>) -> Option<f64> {
    Some(a? + b?)
}
