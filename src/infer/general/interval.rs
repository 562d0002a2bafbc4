//! The support of a number, and the map onto it from the whole line.

use crate::distribution::Family;
use crate::eval::Values;
use crate::model::{Binary, FactorId, Model, Term, Unary, ValueType};

/// Past this, the exponential of a coordinate is no longer a normal float.
const FURTHEST: f64 = 700.0;

#[derive(Clone, Copy, Debug)]
pub struct Interval {
    pub lo: f64,
    pub hi: f64,
}

/// The least and the greatest value of a factor's elements. A bound that is not `usable` is left to the density.
pub fn support(model: &Model, values: &Values, id: FactorId, usable: impl Fn(&Term) -> bool) -> [Term; 2] {
    let factor = &model[id];
    let argument = |place: usize| Some(&factor.arguments[place].term);
    let (lo, hi) = match model[factor.node].values {
        ValueType::Label(plate) => (1.0, values.axis(plate).size() as f64),
        ValueType::Binary => (0.0, 1.0),
        ValueType::Number => factor.family.support(),
    };
    let own = match factor.family {
        Family::Uniform => [argument(0), argument(1)],
        _ => [None, None],
    };
    [(0, lo, Binary::Max), (1, hi, Binary::Min)].map(|(side, widest, tighter)| {
        let bounds = own[side]
            .into_iter()
            .chain(factor.bounds.as_ref().map(|bounds| &bounds[side]))
            .filter(|bound| usable(bound));
        let fixed = Some(Term::number(widest)).filter(|_| widest.is_finite());
        bounds.cloned().chain(fixed).reduce(|a, b| Term::binary(tighter, a, b)).unwrap_or(Term::number(widest))
    })
}

impl Interval {
    pub const WHOLE_LINE: Self = Self { lo: f64::NEG_INFINITY, hi: f64::INFINITY };

    /// The value at a coordinate, and the logarithm of the map's slope there.
    pub fn constrain(self, z: f64) -> (f64, f64) {
        let Self { lo, hi } = self;
        match (lo.is_finite(), hi.is_finite()) {
            (false, false) => (z, 0.0),
            (true, false) => (lo + z.exp(), z),
            (false, true) => (hi - z.exp(), z),
            (true, true) => {
                // Measured from the nearer bound, which keeps the digits of a value close to it.
                let gap = (hi - lo) * Unary::Sigmoid.apply(-z.abs());
                (if z < 0.0 { lo + gap } else { hi - gap }, (hi - lo).ln() - z.abs() - 2.0 * (-z.abs()).exp().ln_1p())
            }
        }
    }

    pub fn unconstrain(self, x: f64) -> f64 {
        let Self { lo, hi } = self;
        // A value that has rounded onto a bound stands for one just inside it.
        let ln_gap = |gap: f64, bound: f64| gap.max(bound.abs() * f64::EPSILON).ln().clamp(-FURTHEST, FURTHEST);
        match (lo.is_finite(), hi.is_finite()) {
            (false, false) => x,
            (true, false) => ln_gap(x - lo, lo),
            (false, true) => ln_gap(hi - x, hi),
            (true, true) => ln_gap(x - lo, lo) - ln_gap(hi - x, hi),
        }
    }

    /// From the slope in the value to those in the coordinate and the bounds. `jacobian` weighs the map's log slope.
    pub fn pull_back(self, z: f64, slope: f64, jacobian: f64) -> [f64; 3] {
        let Self { lo, hi } = self;
        match (lo.is_finite(), hi.is_finite()) {
            (false, false) => [slope, 0.0, 0.0],
            (true, false) => [slope * z.exp() + jacobian, slope, 0.0],
            (false, true) => [jacobian - slope * z.exp(), 0.0, slope],
            (true, true) => {
                let ([p, q], widening) = ([z, -z].map(|z| Unary::Sigmoid.apply(z)), jacobian / (hi - lo));
                [slope * (hi - lo) * p * q + jacobian * (q - p), slope * q - widening, slope * p + widening]
            }
        }
    }
}
