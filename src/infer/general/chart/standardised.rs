//! Partial non-centring of numbers whose scale is unknown too.
//!
//! An element is `anchor + a·(location − anchor) + scaleᵃ·z`. With a = 1, z is the standardised element, which suits one
//! that the data say little about. With a = 0 it is the element itself, which suits one that they pin down. The posterior
//! variance of the standardised element tells which it is, so warm-up chooses a for each.
//!
//! In a series the location is an earlier element. There only the scale is taken out, about each element's own mean.

use super::{Draft, Map, Point, Spread, add_slope, value};
use crate::compile::{Gaussian, Noise};
use crate::distribution::{Family, Operand};
use crate::eval::Domain;
use crate::infer::site::Site;
use crate::infer::tape::Workshop;
use crate::model::{FactorId, Term};

const FIRST_POWER: f64 = 0.5;

/// The variances of a standardised element below which a = 0, and above which a = 1.
const PINNED_DOWN: f64 = 0.1;
const LEFT_FREE: f64 = 0.7;

#[derive(Clone)]
pub struct Standardised {
    elements: Vec<Element>,
    /// The elements are the exponentials of those described above.
    is_logged: bool,
    is_series: bool,
}

#[derive(Clone, Copy)]
struct Element {
    power: f64,
    /// NaN until the first location has been seen.
    anchor: f64,
    /// The scale to the power, at the last point.
    stretch: f64,
    locations: Spread,
    standardised: Spread,
}

impl Standardised {
    pub fn draft(
        site: &Site,
        workshop: &Workshop,
        id: FactorId,
        cells: &Domain,
        is_usable: &dyn Fn(&Term) -> bool,
    ) -> Option<Draft> {
        let factor = &site.model[id];
        let argument = |place: usize| factor.arguments[place].term.clone();
        let (location, scale) = match factor.family {
            Family::Normal(crate::distribution::Spread::Sd) | Family::Cauchy | Family::Laplace | Family::Logistic => {
                (argument(0), argument(1))
            }
            Family::StudentT => (argument(1), argument(2)),
            Family::Normal(_) | Family::MvNormal(_) | Family::LogNormal(_) => match Gaussian::of(site.model, id)? {
                Gaussian { mean, noise: Noise::Scalar { precision }, .. } => (mean, precision.pow(-0.5)),
                _ => return None,
            },
            _ => return None,
        };
        let element = Element {
            power: FIRST_POWER,
            anchor: f64::NAN,
            stretch: 1.0,
            locations: Spread::default(),
            standardised: Spread::default(),
        };
        let (is_logged, is_series) = (matches!(factor.family, Family::LogNormal(_)), !is_usable(&location));
        let has_gradient = |term| site.instance.forms.partials(term, &workshop.columns.nodes(), &[]).is_ok();
        let is_sound = factor.terms().all(|term| is_usable(term) || *term == location)
            && is_usable(&scale)
            && has_gradient(&location);
        (is_sound && workshop.depends(&scale)).then(|| Draft {
            map: Box::new(Self { elements: vec![element; cells.len()], is_logged, is_series }),
            rows: cells.clone(),
            terms: vec![(location, Vec::new()), (scale, Vec::new())],
        })
    }
}

impl Element {
    fn centre(&self, location: f64, is_series: bool) -> f64 {
        if is_series { self.anchor } else { self.anchor + self.power * (location - self.anchor) }
    }
}

impl Map for Standardised {
    fn boxed(&self) -> Box<dyn Map> {
        Box::new(self.clone())
    }

    fn constrain(&mut self, operands: &[Operand], z: &[f64], x: &mut [f64]) -> f64 {
        let (mut log_jacobian, mut last) = (0.0, (f64::NAN, f64::NAN));
        for (row, element) in self.elements.iter_mut().enumerate() {
            let scale = value(&operands[1], row);
            last = if scale == last.0 { last } else { (scale, scale.ln()) };
            element.stretch = match element.power {
                0.0 => 1.0,
                1.0 => scale,
                power => (power * last.1).exp(),
            };
            let inner = element.centre(value(&operands[0], row), self.is_series) + element.stretch * z[row];
            x[row] = if self.is_logged { inner.exp() } else { inner };
            log_jacobian += element.power * last.1 + if self.is_logged { inner } else { 0.0 };
        }
        log_jacobian
    }

    fn unconstrain(&mut self, operands: &[Operand], x: &[f64], z: &mut [f64]) {
        for (row, element) in self.elements.iter_mut().enumerate() {
            let (location, inner) = (value(&operands[0], row), if self.is_logged { x[row].ln() } else { x[row] });
            element.anchor = if element.anchor.is_nan() { location } else { element.anchor };
            z[row] = (inner - element.centre(location, self.is_series)) / value(&operands[1], row).powf(element.power);
        }
    }

    fn pull_back(&mut self, operands: &mut [Operand], point: Point, slopes: &mut [f64], gradient: &mut [f64]) {
        for (row, element) in self.elements.iter().enumerate() {
            let slope = if self.is_logged { slopes[row] * point.x[row] + point.jacobian } else { slopes[row] };
            gradient[row] = slope * element.stretch;
            let in_scale = element.power * (gradient[row] * point.z[row] + point.jacobian) / value(&operands[1], row);
            add_slope(&mut operands[0], row, if self.is_series { 0.0 } else { element.power * slope });
            add_slope(&mut operands[1], row, in_scale);
        }
    }

    fn can_learn(&self) -> bool {
        true
    }

    fn observe(&mut self, operands: &[Operand], x: &[f64]) {
        for (row, element) in self.elements.iter_mut().enumerate() {
            let (location, inner) = (value(&operands[0], row), if self.is_logged { x[row].ln() } else { x[row] });
            element.locations.add(if self.is_series { inner } else { location });
            element.standardised.add((inner - location) / value(&operands[1], row));
        }
    }

    fn settle(&mut self) {
        for element in self.elements.iter_mut().filter(|element| element.standardised.variance().is_finite()) {
            element.power =
                ((element.standardised.variance() - PINNED_DOWN) / (LEFT_FREE - PINNED_DOWN)).clamp(0.0, 1.0);
            element.anchor = element.locations.mean;
        }
    }
}
