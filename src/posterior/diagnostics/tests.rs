//! The diagnostics against values from R's `posterior` 1.4.0, and the moments against plain loops.

use std::convert::identity;

use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::{Convergence, Diagnoser};

const NA: f64 = f64::NAN;

/// Chains, draws in each, the autoregressive coefficient, and the shift from one chain to the next.
type Process = (usize, usize, f64, f64);
/// A process, a map of its draws, and R's `rhat`, `ess_bulk`, `ess_tail` and `mcse_mean`.
type Reference = (Process, fn(f64) -> f64, [f64; 4]);

const REFERENCES: &[Reference] = &[
    ((4, 1000, 0.000, 0.0), identity, [1.00065129432, 4188.10728847, 4097.56180288, 0.00442773926992]),
    ((4, 1000, 0.700, 0.0), identity, [1.00875038717, 732.157598414, 1326.18645503, 0.0146010489299]),
    ((4, 1000, 0.995, 0.0), identity, [1.32320912267, 9.7205568788, 20.9955527247, 0.868684854867]),
    ((4, 501, 0.500, 0.0), identity, [1.00265422197, 695.19216544, 1074.77561415, 0.0125366374054]),
    ((3, 333, 0.300, 0.4), identity, [1.52780976538, 5.61706514813, 61.7170335131, 0.192380107867]),
    ((4, 400, -0.900, 0.0), identity, [1.00455086598, 5126.59197225, 510.468596466, 0.00921468623227]),
    ((2, 200, -0.300, 0.0), identity, [1.00874277367, 758.837947961, 318.333891243, 0.0118767562399]),
    ((2, 60, -1.000, 0.0), identity, [1.10706778207, 249.501749526, 62.0969726803, 0.0474696206498]),
    ((1, 777, 0.800, 0.0), identity, [1.00052193827, 77.1656593359, 162.676230696, 0.0567277920325]),
    ((4, 250, 0.900, 0.0), f64::floor, [1.08088132915, 39.2882306271, NA, 0.117362345022]),
    ((3, 101, 0.900, 0.0), f64::floor, [1.11258113555, 21.5773587095, NA, 0.1720884031]),
    ((4, 500, 0.000, 0.0), f64::recip, [1.00173947176, 2007.30850301, 1770.77815338, 1.34630059743]),
    ((4, 300, 0.000, 0.0), rare, [1.00120689075, 1266.06825909, 1266.06825909, 0.00393623035957]),
    ((2, 300, 0.000, 0.0), overflowing, [0.999942415513, 553.04764729, NA, NA]),
    ((4, 1, 0.000, 0.0), identity, [NA, NA, NA, NA]),
    ((1, 3, 0.000, 0.0), identity, [NA, NA, NA, NA]),
    ((1, 4, 0.000, 0.0), identity, [1.93236168175, NA, NA, NA]),
    ((4, 5, 0.000, 0.0), identity, [1.6579141116, NA, NA, NA]),
    ((2, 6, 0.000, 0.0), identity, [1.32094284931, 6.0, 6.0, 0.132521417698]),
    ((2, 11, 0.500, 0.0), identity, [1.18660196058, 10.0, 10.0, 0.120940472491]),
    ((4, 12, 0.500, 0.0), identity, [1.15134643412, 26.1931100994, 30.3314917127, 0.0662302083822]),
    ((1, 21, 0.200, 0.0), identity, [1.14630949887, 8.33117850184, 8.65384615385, 0.123931122249]),
];

/// An autoregression driven by the minimal standard generator, whose arithmetic is exact in R too.
fn simulate((chains, draws, coefficient, shift): Process) -> Vec<f64> {
    let (mut state, mut x) = (1_u64, 0.0);
    let next = |at: usize| {
        state = state * 48_271 % 2_147_483_647;
        x = coefficient * x + (state as f64 / 2_147_483_647.0 - 0.5);
        x + shift * (at / draws) as f64
    };
    (0..chains * draws).map(next).collect()
}

fn rare(x: f64) -> f64 {
    f64::from(x > 0.48)
}

fn overflowing(x: f64) -> f64 {
    if x > 0.49 { f64::INFINITY } else { x }
}

fn agree(found: Convergence, expected: [f64; 4]) -> bool {
    let found = [found.rhat, found.ess_bulk, found.ess_tail, found.mcse_mean];
    found.iter().zip(expected).all(|(found, x)| found.map_or(x.is_nan(), |found| (found / x - 1.0).abs() < 1e-9))
}

#[test]
fn agrees_with_r() {
    for &(process @ (chains, draws, ..), map, expected) in REFERENCES {
        let mut diagnoser = Diagnoser::new(chains, draws);
        // An earlier element must leave nothing behind.
        diagnoser.describe(&simulate((chains, draws, 0.99, 1.0)));
        let found = diagnoser.describe(&simulate(process).into_iter().map(map).collect::<Vec<_>>()).convergence;
        assert!(agree(found, expected), "{process:?}: {found:?} against {expected:?}");
    }
}

#[test]
fn units_do_not_matter() {
    let (process, _, [rhat, bulk, tail, mcse]) = REFERENCES[1];
    for scale in [2.0_f64.powi(-300), 2.0_f64.powi(300)] {
        let values: Vec<f64> = simulate(process).iter().map(|x| x * scale).collect();
        let found = Diagnoser::new(process.0, process.1).describe(&values).convergence;
        assert!(agree(found, [rhat, bulk, tail, mcse * scale]));
    }
}

#[test]
fn a_constant_is_exact_and_has_no_diagnostics() {
    for (chains, draws) in [(1, 1), (3, 101)] {
        let found = Diagnoser::new(chains, draws).describe(&vec![0.1; chains * draws]);
        assert_eq!((found.mean, found.sd, found.quantiles), (0.1, 0.0, [0.1; 3]));
        assert_eq!(found.convergence, Convergence::default());
    }
}

#[test]
fn stuck_chains_have_an_infinite_rhat() {
    let values = [[0.1; 50], [0.2; 50], [0.7; 50]].concat();
    assert_eq!(Diagnoser::new(3, 50).describe(&values).convergence.rhat, Some(f64::INFINITY));
}

#[test]
fn a_nan_spoils_everything() {
    let found = Diagnoser::new(1, 7).describe(&[1.0, 2.0, 3.0, f64::NAN, 5.0, 6.0, 7.0]);
    assert!(found.mean.is_nan() && found.quantiles[0].is_nan() && found.convergence == Convergence::default());
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 64, rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

    #[test]
    fn moments_and_quantiles_match_plain_loops(chains in 1..5_usize, draws in 2..400_usize, power in -5..5) {
        let mut values: Vec<f64> = simulate((chains, draws, 0.5, 0.1)).iter().map(|x| x.powi(power)).collect();
        let found = Diagnoser::new(chains, draws).describe(&values);
        let n = values.len() as f64;
        let mean = values.iter().sum::<f64>() / n;
        let sd = (values.iter().map(|x| (x - mean).powi(2)).sum::<f64>() / (n - 1.0)).sqrt();
        prop_assert!((found.mean - mean).abs() <= 1e-12 * sd && (found.sd - sd).abs() <= 1e-12 * sd);
        values.sort_by(f64::total_cmp);
        for (found, p) in found.quantiles.into_iter().zip([0.05, 0.5, 0.95]) {
            let at = (n - 1.0) * p;
            let (below, above) = (values[at as usize], values[at as usize + 1]);
            prop_assert!((found - below - at.fract() * (above - below)).abs() <= 1e-12 * (below.abs() + above.abs()));
        }
    }
}
