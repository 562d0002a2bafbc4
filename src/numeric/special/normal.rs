//! The distribution function of the standard normal, and its inverse.

use super::Tails;
use std::f64::consts::{FRAC_1_SQRT_2, TAU};

pub fn normal_cdf(x: f64) -> f64 {
    0.5 * libm::erfc(-x * FRAC_1_SQRT_2)
}

/// The inverse of `normal_cdf`, by Wichura's algorithm AS 241. NaN outside [0, 1].
pub fn normal_quantile(p: f64) -> f64 {
    let offset = p - 0.5;
    if offset.abs() <= 0.425 {
        return offset * rational(&CENTRE, 0.180625 - offset * offset);
    }
    if p == 0.0 || p == 1.0 {
        return f64::INFINITY.copysign(offset);
    }
    let depth = (-p.min(1.0 - p).ln()).sqrt();
    let distance = if depth <= 5.0 { rational(&SHOULDER, depth - 1.6) } else { rational(&TAIL, depth - 5.0) };
    distance.copysign(offset)
}

pub fn ln_normal_density(x: f64) -> f64 {
    -0.5 * (x * x + TAU.ln())
}

pub fn normal_tails(x: f64) -> Tails {
    let distance = x.abs();
    let far = if distance < 35.0 {
        normal_cdf(-distance).ln()
    } else {
        // `erfc` is about to underflow, and Laplace's fraction for the Mills ratio needs few terms.
        ln_normal_density(x) - (1..8).rev().fold(distance, |rest, m| distance + f64::from(m) / rest).ln()
    };
    if x < 0.0 { Tails::from_lower(far) } else { Tails::from_upper(far) }
}

/// The inverse of `normal_tails`.
pub fn invert_normal(tails: Tails) -> f64 {
    let (far, side) = if tails.is_left() { (tails.lower, -1.0) } else { (tails.upper, 1.0) };
    if far > -700.0 {
        return -side * normal_quantile(far.exp());
    }
    tails.locate(side * (-2.0 * far).sqrt(), |x| (normal_tails(x), ln_normal_density(x)))
}

fn rational(coefficients: &[[f64; 8]; 2], x: f64) -> f64 {
    let [numerator, denominator] = coefficients.map(|row| row.iter().fold(0.0, |sum, c| sum * x + c));
    numerator / denominator
}

// Numerators and denominators, highest power first.
const CENTRE: [[f64; 8]; 2] = [
    [
        2509.0809287301227,
        33430.57558358813,
        67265.7709270087,
        45921.95393154987,
        13731.69376550946,
        1971.5909503065513,
        133.14166789178438,
        3.3871328727963665,
    ],
    [
        5226.495278852854,
        28729.085735721943,
        39307.89580009271,
        21213.794301586597,
        5394.196021424751,
        687.1870074920579,
        42.31333070160091,
        1.0,
    ],
];
const SHOULDER: [[f64; 8]; 2] = [
    [
        0.0007745450142783414,
        0.022723844989269184,
        0.2417807251774506,
        1.2704582524523684,
        3.6478483247632045,
        5.769497221460691,
        4.630337846156546,
        1.4234371107496835,
    ],
    [
        1.0507500716444169e-09,
        0.0005475938084995345,
        0.015198666563616457,
        0.14810397642748008,
        0.6897673349851,
        1.6763848301838038,
        2.053191626637759,
        1.0,
    ],
];
const TAIL: [[f64; 8]; 2] = [
    [
        2.0103343992922881e-07,
        2.7115555687434876e-05,
        0.0012426609473880784,
        0.026532189526576124,
        0.29656057182850487,
        1.7848265399172913,
        5.463784911164114,
        6.657904643501103,
    ],
    [
        2.0442631033899397e-15,
        1.421511758316446e-07,
        1.8463183175100548e-05,
        0.0007868691311456133,
        0.014875361290850615,
        0.1369298809227358,
        0.599832206555888,
        1.0,
    ],
];

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn quantiles_match_scipy() {
        for (p, x) in [
            (1e-300, -37.0470962993612),
            (1e-20, -9.262340089798409),
            (1e-05, -4.264890793922825),
            (0.025, -1.9599639845400545),
            (0.3, -0.5244005127080409),
            (0.500001, 2.5066282747057052e-06),
            (0.9, 1.2815515655446004),
            (0.999999, 4.753424308817087),
        ] {
            assert!((normal_quantile(p) / x - 1.0).abs() < 2e-15, "{p}");
        }
        assert_eq!([0.0, 0.5, 1.0].map(normal_quantile), [f64::NEG_INFINITY, 0.0, f64::INFINITY]);
        assert!([-0.1, 1.1, f64::NAN].map(normal_quantile).iter().all(|x| x.is_nan()));
    }
}
