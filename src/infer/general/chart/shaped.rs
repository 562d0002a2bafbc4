//! Vectors and matrices whose elements constrain one another: simplices, covariances and correlations.

use super::{Draft, Map, Point};
use crate::distribution::{Constraint, Operand};
use crate::eval::Domain;
use crate::infer::site::Site;
use crate::model::FactorId;

#[derive(Clone)]
pub struct Shaped {
    constraint: Constraint,
    /// Of one draw: its elements, and its coordinates.
    width: usize,
    free: usize,
}

impl Shaped {
    pub fn draft(site: &Site, id: FactorId, cells: &Domain) -> Option<Draft> {
        let (factor, values) = (&site.model[id], &site.instance.values);
        let constraint = factor.family.constraint()?;
        let map = Self {
            constraint,
            width: values.count(&factor.own),
            free: constraint.free_len(values.size(factor.own[0])),
        };
        Some(Draft { map: Box::new(map), rows: cells.clone(), terms: Vec::new() })
    }

    fn coordinates(&self, draw: usize) -> std::ops::Range<usize> {
        draw * self.free..(draw + 1) * self.free
    }
}

impl Map for Shaped {
    fn boxed(&self) -> Box<dyn Map> {
        Box::new(self.clone())
    }

    fn free_len(&self, elements: usize) -> usize {
        elements / self.width * self.free
    }

    fn constrain(&mut self, _: &[Operand], z: &[f64], x: &mut [f64]) -> f64 {
        x.chunks_exact_mut(self.width)
            .enumerate()
            .map(|(draw, x)| self.constraint.constrain(&z[self.coordinates(draw)], x))
            .sum()
    }

    fn unconstrain(&mut self, _: &[Operand], x: &[f64], z: &mut [f64]) {
        x.chunks_exact(self.width)
            .enumerate()
            .for_each(|(draw, x)| self.constraint.unconstrain(x, &mut z[self.coordinates(draw)]));
    }

    fn pull_back(&mut self, _: &mut [Operand], point: Point, slopes: &mut [f64], gradient: &mut [f64]) {
        for (draw, slopes) in slopes.chunks_exact(self.width).enumerate() {
            let own = self.coordinates(draw);
            self.constraint.pull_back(&point.z[own.clone()], slopes, point.jacobian != 0.0, &mut gradient[own]);
        }
    }

    fn limit(&self, _: &[Operand], coordinate: usize, way: f64) -> (usize, f64) {
        let first = coordinate / self.free * self.width;
        match self.constraint {
            Constraint::Simplex => (first + coordinate % self.free, f64::from(way > 0.0)),
            _ => (first, f64::NAN),
        }
    }
}
