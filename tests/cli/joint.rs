//! The reference for linear-Gaussian models: every variable as a sum of white noise, conditioned by dense algebra.

use std::f64::consts::{PI, TAU};

use libm::lgamma;
use nalgebra::{DMatrix, DVector, SVector};
use serde_json::Value;

use crate::{Project, assert_close};

/// A constant, and then a coefficient for each source of noise.
pub type Var = SVector<f64, 120>;

const SHAPE: f64 = 3.0;
const RATE: f64 = 2.0;

/// The ways to declare `v`, which multiplies every variance of a model.
pub const SCALES: [&str; 3] = ["const v = 1", "tau ~ Gamma(3, rate = 2)\nlet v = 1 / tau", "v ~ InvGamma(3, 2)"];

#[derive(Clone)]
pub struct Joint {
    is_scaled: bool,
    sources: usize,
    /// Each is known to be zero.
    residuals: Vec<Var>,
}

/// A Student t, or with infinite degrees of freedom a Gaussian.
#[derive(Clone, Copy)]
pub struct Law {
    pub mean: f64,
    pub scale: f64,
    pub df: f64,
}

pub fn constant(value: f64) -> Var {
    Var::ith(0, value)
}

impl Joint {
    /// For each of the `SCALES`: the model with that declaration, and an empty joint distribution.
    pub fn each_scale(model: &str) -> impl Iterator<Item = (Project, Self)> {
        SCALES.iter().map(move |scale| {
            (Project::new(format!("{scale}\n{model}")), Self { is_scaled: *scale != SCALES[0], ..Self::new() })
        })
    }

    pub fn new() -> Self {
        Self { is_scaled: false, sources: 0, residuals: Vec::new() }
    }

    pub fn normal(&mut self, mean: Var, variance: f64) -> Var {
        self.sources += 1;
        mean + Var::ith(self.sources, variance.sqrt())
    }

    pub fn vector(&mut self, mean: &[Var], cov: &DMatrix<f64>) -> Vec<Var> {
        let root = cov.clone().cholesky().unwrap().l();
        let white: Vec<Var> = mean.iter().map(|_| self.normal(constant(0.0), 1.0)).collect();
        (0..mean.len()).map(|i| mean[i] + (0..=i).map(|j| white[j] * root[(i, j)]).sum::<Var>()).collect()
    }

    /// NaN is a missing value.
    pub fn observe(&mut self, vars: &[Var], values: &[f64]) {
        let present = vars.iter().zip(values).filter(|(_, value)| !value.is_nan());
        self.residuals.extend(present.map(|(var, &value)| var - constant(value)));
    }

    pub fn given(&self, vars: &[Var], values: &[f64]) -> Self {
        let mut joint = self.clone();
        joint.observe(vars, values);
        joint
    }

    pub fn law(&self, var: Var) -> Law {
        let (df, widening) = self.posterior_scale();
        let mean = var[0] - self.against(var).dot(&(self.precision() * self.offsets()));
        Law { mean, scale: (widening * self.unit_covariance(var, var)).sqrt(), df }
    }

    pub fn laws(&self, vars: &[Var]) -> Vec<Law> {
        vars.iter().map(|&var| self.law(var)).collect()
    }

    pub fn covariance(&self, a: Var, b: Var) -> f64 {
        let (df, widening) = self.posterior_scale();
        widening * self.unit_covariance(a, b) / (1.0 - 2.0 / df)
    }

    pub fn log_evidence(&self) -> f64 {
        let (half, log_det) = (self.residuals.len() as f64 / 2.0, self.precision().determinant().ln());
        let fit = match self.is_scaled {
            true => {
                lgamma(SHAPE + half) - lgamma(SHAPE) + SHAPE * RATE.ln()
                    - (SHAPE + half) * (RATE + self.surprise() / 2.0).ln()
            }
            false => -self.surprise() / 2.0,
        };
        fit + log_det / 2.0 - half * TAU.ln()
    }

    /// The degrees of freedom, and what multiplies a squared scale.
    fn posterior_scale(&self) -> (f64, f64) {
        let df = 2.0 * SHAPE + self.residuals.len() as f64;
        if self.is_scaled { (df, (2.0 * RATE + self.surprise()) / df) } else { (f64::INFINITY, 1.0) }
    }

    fn surprise(&self) -> f64 {
        self.offsets().dot(&(self.precision() * self.offsets()))
    }

    fn unit_covariance(&self, a: Var, b: Var) -> f64 {
        prior_covariance(a, b) - self.against(a).dot(&(self.precision() * self.against(b)))
    }

    fn offsets(&self) -> DVector<f64> {
        self.residuals.iter().map(|residual| residual[0]).collect::<Vec<_>>().into()
    }

    fn against(&self, var: Var) -> DVector<f64> {
        self.residuals.iter().map(|&residual| prior_covariance(residual, var)).collect::<Vec<_>>().into()
    }

    fn precision(&self) -> DMatrix<f64> {
        let (all, side) = (&self.residuals, self.residuals.len());
        DMatrix::from_fn(side, side, |i, j| prior_covariance(all[i], all[j])).try_inverse().unwrap()
    }
}

fn prior_covariance(a: Var, b: Var) -> f64 {
    a.iter().zip(&b).skip(1).map(|(a, b)| a * b).sum()
}

impl Law {
    pub fn sd(&self) -> f64 {
        self.scale / (1.0 - 2.0 / self.df).sqrt()
    }

    pub fn log_density(&self, x: f64) -> f64 {
        let (square, df) = (((x - self.mean) / self.scale).powi(2), self.df);
        let standard = match df.is_finite() {
            true => {
                lgamma((df + 1.0) / 2.0)
                    - lgamma(df / 2.0)
                    - 0.5 * (df * PI).ln()
                    - (df + 1.0) / 2.0 * (square / df).ln_1p()
            }
            false => -0.5 * (square + TAU.ln()),
        };
        standard - self.scale.ln()
    }

    /// By Simpson's rule, outwards from the median.
    pub fn cdf(&self, x: f64) -> f64 {
        let step = (x - self.mean) / 400.0;
        let at = |place: usize| self.log_density(self.mean + place as f64 * step).exp();
        0.5 + step / 3.0 * (0..400).step_by(2).map(|i| at(i) + 4.0 * at(i + 1) + at(i + 2)).sum::<f64>()
    }

    /// Asserts that an element is reported by formula, with this law.
    #[track_caller]
    pub fn assert_exact(&self, run: &Value, name: &str) {
        let found = &run["variables"][name];
        assert!(run["exact"] == true && found.get("ess_bulk").is_none(), "{name} is {found}");
        assert_close(&found["mean"], self.mean, 1e-8);
        assert_close(&found["sd"], self.sd(), 1e-8);
        for (key, p) in [("q5", 0.05), ("q50", 0.5), ("q95", 0.95)] {
            assert_close(&self.cdf(found[key].as_f64().unwrap()).into(), p, 1e-8);
        }
    }
}

/// Asserts that an element is drawn, and has these moments within its Monte Carlo error and that of `reference_ess`.
#[track_caller]
pub fn assert_drawn(run: &Value, name: &str, mean: f64, sd: f64, reference_ess: f64) {
    let found = &run["variables"][name];
    let ess = found["ess_bulk"].as_f64().unwrap_or_else(|| panic!("{name} is {found}"));
    assert!(ess.min(reference_ess) > 1000.0, "{name} has an ESS of {ess}, and its reference {reference_ess}");
    let error = sd * (1.0 / ess + 1.0 / reference_ess).sqrt();
    assert_close(&found["mean"], mean, 4.5 * error);
    assert_close(&found["sd"], sd, 6.0 * error);
}

/// Asserts the predictions of a node and, where `held` has values, their scores. `tolerance` is in standard deviations.
#[track_caller]
pub fn assert_predicts(found: &Value, laws: &[Law], held: &[f64], tolerance: f64) {
    assert_eq!(found["mean"].as_array().unwrap().len(), laws.len());
    for (row, law) in laws.iter().enumerate() {
        assert_close(&found["mean"][row], law.mean, tolerance * law.sd());
        assert_close(&found["sd"][row], law.sd(), tolerance * law.sd());
    }
    let scored: Vec<_> = laws.iter().zip(held).filter(|(_, y)| !y.is_nan()).collect();
    if scored.is_empty() {
        return assert!(found.get("rmse").is_none());
    }
    let mean = |of: fn(&Law, f64) -> f64| scored.iter().map(|&(law, &y)| of(law, y)).sum::<f64>() / scored.len() as f64;
    assert_close(&found["rmse"], mean(|law, y| (law.mean - y).powi(2)).sqrt(), tolerance);
    assert_close(&found["log_density"], mean(Law::log_density), 2.0 * tolerance);
    assert_close(&found["coverage_90"], mean(|law, y| f64::from((0.05..=0.95).contains(&law.cdf(y)))), 1e-12);
}
