//! Running summaries of a weighted mixture, for many elements at once.

use crate::numeric::simd::vectorize;
use crate::numeric::vector::exp;

/// Stands in for the logarithm of zero, whose differences would be NaN.
const NOTHING: f64 = -1e300;

/// One distribution for each element. NaN is for what it does not have.
#[derive(Clone)]
pub struct Component {
    pub log_weight: Vec<f64>,
    pub mean: Vec<f64>,
    pub variance: Vec<f64>,
    /// The probability of at most the held value.
    pub below: Vec<f64>,
    /// At the held value, with the weight included.
    pub log_density: Vec<f64>,
    /// Element by element, one for each label.
    pub probs: Vec<f64>,
}

#[derive(Clone)]
pub struct Blend {
    draws: f64,
    weights: LogSums,
    densities: LogSums,
    mean: Vec<f64>,
    variance: Vec<f64>,
    below: Vec<f64>,
    pub probs: Vec<f64>,
    /// The sum of the squared shares of the weight.
    concentration: Vec<f64>,
}

pub struct Blended {
    /// The mean and the standard deviation.
    pub moments: (Option<f64>, Option<f64>),
    pub below: f64,
    pub log_density: f64,
    pub is_possible: bool,
    pub draws: f64,
    pub effective: f64,
}

/// Sums of exponentials, each held as a multiple of its largest term.
#[derive(Clone)]
struct LogSums {
    peaks: Vec<f64>,
    sums: Vec<f64>,
    /// The share of each sum that its latest term makes up.
    shares: Vec<f64>,
    gaps: Vec<f64>,
}

impl Component {
    pub fn new(len: usize, labels: usize) -> Self {
        let absent = || vec![f64::NAN; len];
        Self {
            log_weight: vec![0.0; len],
            mean: absent(),
            variance: absent(),
            below: absent(),
            log_density: absent(),
            probs: vec![0.0; len * labels],
        }
    }
}

impl Blend {
    pub fn new(len: usize, labels: usize) -> Self {
        let zeros = || vec![0.0; len];
        let sums = LogSums { peaks: vec![NOTHING; len], sums: zeros(), shares: zeros(), gaps: zeros() };
        Self {
            draws: 0.0,
            weights: sums.clone(),
            densities: sums,
            mean: zeros(),
            variance: zeros(),
            below: zeros(),
            probs: vec![0.0; len * labels],
            concentration: zeros(),
        }
    }

    pub fn is_empty(&self) -> bool {
        self.draws == 0.0
    }

    pub fn add(&mut self, component: &Component) {
        self.absorb(component, 1.0, |_| 1.0);
    }

    pub fn merge(&mut self, other: &Self) {
        let Self { mean, variance, below, probs, .. } = other.clone();
        let component = Component {
            log_weight: other.weights.logs(),
            mean,
            variance,
            below,
            probs,
            log_density: other.densities.logs(),
        };
        self.absorb(&component, other.draws, |place| other.concentration[place]);
    }

    pub fn finish(&self) -> Vec<Blended> {
        let (weights, densities) = (self.weights.logs(), self.densities.logs());
        let finite = |x: f64| Some(x).filter(|x| x.is_finite());
        let cell = |place: usize| Blended {
            moments: (finite(self.mean[place]), finite(self.variance[place].sqrt())),
            below: self.below[place],
            log_density: if densities[place] <= NOTHING {
                f64::NEG_INFINITY
            } else {
                densities[place] - weights[place]
            },
            is_possible: weights[place] > NOTHING,
            draws: self.draws,
            effective: 1.0 / self.concentration[place],
        };
        (0..self.mean.len()).map(cell).collect()
    }

    fn absorb(&mut self, component: &Component, draws: f64, concentration: impl Fn(usize) -> f64) {
        self.draws += draws;
        self.weights.add(&component.log_weight);
        self.densities.add(&component.log_density);
        let (shares, len) = (&self.weights.shares[..], self.weights.shares.len());
        let labels = self.probs.len() / len.max(1);
        for (cell, (p, new)) in self.probs.iter_mut().zip(&component.probs).enumerate() {
            *p += shares[cell / labels] * (new - *p);
        }
        let (mean, variance, below, squares) =
            (&mut self.mean[..len], &mut self.variance[..len], &mut self.below[..len], &mut self.concentration[..len]);
        let (new_mean, new_variance, new_below) =
            (&component.mean[..len], &component.variance[..len], &component.below[..len]);
        vectorize(
            #[inline(always)]
            || {
                for (place, &share) in shares.iter().enumerate() {
                    let (rest, step) = (1.0 - share, new_mean[place] - mean[place]);
                    mean[place] += share * step;
                    variance[place] = rest * (variance[place] + share * step * step) + share * new_variance[place];
                    below[place] += share * (new_below[place] - below[place]);
                    squares[place] = rest * rest * squares[place] + share * share * concentration(place);
                }
            },
        );
    }
}

impl LogSums {
    fn add(&mut self, logs: &[f64]) {
        let Self { peaks, sums, shares, gaps } = self;
        vectorize(
            #[inline(always)]
            || gaps.iter_mut().zip(logs).zip(&*peaks).for_each(|((gap, log), peak)| *gap = -(log - peak).abs()),
        );
        exp(gaps, shares);
        vectorize(
            #[inline(always)]
            || {
                for (((share, &log), peak), sum) in
                    shares.iter_mut().zip(logs).zip(peaks.iter_mut()).zip(sums.iter_mut())
                {
                    let (kept, new) = if log > *peak { (*share, 1.0) } else { (1.0, *share) };
                    (*sum, *peak) = (*sum * kept + new, if log > *peak { log } else { *peak });
                    *share = if *sum > 0.0 { new / *sum } else { 0.0 };
                }
            },
        );
    }

    fn logs(&self) -> Vec<f64> {
        self.peaks.iter().zip(&self.sums).map(|(peak, sum)| peak + sum.ln()).collect()
    }
}
