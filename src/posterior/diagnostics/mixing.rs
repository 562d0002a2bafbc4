//! R-hat and effective sample size of a set of equally long chains.

use std::sync::Arc;

use realfft::num_complex::Complex;
use realfft::{ComplexToReal, RealFftPlanner, RealToComplex};

use crate::numeric::simd::vectorize;
use crate::numeric::vector::{dot, sum};

/// Computing this many lags one by one costs about as much as transforming for all of them.
const DIRECT_LAGS: usize = 32;

#[derive(Clone)]
pub struct Chains {
    length: usize,
    /// Chain after chain, each less its own mean.
    centred: Vec<f64>,
    means: Vec<f64>,
    /// The mean of the chains' variances.
    within: f64,
    /// The variance of all the draws as the chains estimate it together.
    pooled: f64,
    fourier: Fourier,
}

impl Chains {
    pub fn new(count: usize, length: usize) -> Self {
        let (centred, means) = (vec![0.0; count * length], vec![0.0; count]);
        Self { length, centred, means, within: 0.0, pooled: 0.0, fourier: Fourier::new(length) }
    }

    /// Takes the chains that `write` puts end to end.
    pub fn load(&mut self, write: impl FnOnce(&mut [f64])) -> &mut Self {
        write(&mut self.centred);
        let (count, length) = (self.means.len() as f64, self.length as f64);
        let mut squares = 0.0;
        for (chain, mean) in self.centred.chunks_exact_mut(self.length).zip(&mut self.means) {
            let moments = centre(chain);
            *mean = moments.0;
            squares += moments.1;
        }
        self.within = squares / (count * (length - 1.0));
        self.pooled = squares / (count * length) + centre(&mut self.means).1 / (count - 1.0);
        self
    }

    /// Infinite when each chain is stuck at a value of its own.
    pub fn rhat(&self) -> Option<f64> {
        (self.pooled > 0.0).then(|| (self.pooled / self.within).sqrt())
    }

    pub fn ess(&mut self) -> Option<f64> {
        let total = self.centred.len() as f64;
        // Antithetic chains can drive the estimated time to zero or below.
        (self.length >= 3 && self.pooled > 0.0).then(|| total / self.autocorrelation_time().max(total.log10().recip()))
    }

    /// Sums autocorrelations in pairs while the pairs are positive, and never lets a pair exceed the one before.
    fn autocorrelation_time(&mut self) -> f64 {
        let (mut even, mut pair) = (1.0, 1.0 + self.autocorrelation(1));
        let (mut lag, mut ceiling, mut pairs) = (0, f64::INFINITY, 0.0);
        while lag + 5 < self.length && pair > 0.0 {
            ceiling = pair.min(ceiling);
            pairs += ceiling;
            lag += 2;
            if lag == DIRECT_LAGS {
                self.fourier.correlate(self.centred.chunks_exact(self.length));
            }
            even = self.autocorrelation(lag);
            pair = even + self.autocorrelation(lag + 1);
        }
        if lag == 0 {
            // With no usable pair, `posterior` counts the draws at half their number.
            return 2.0;
        }
        // Ending on half a pair steadies the estimate for antithetic chains.
        2.0 * pairs - 1.0 + if pair >= 0.0 { even } else { even.max(0.0) }
    }

    fn autocorrelation(&self, lag: usize) -> f64 {
        let products = if lag < DIRECT_LAGS {
            self.centred.chunks_exact(self.length).map(|chain| dot(&chain[..self.length - lag], &chain[lag..])).sum()
        } else {
            self.fourier.products(lag)
        };
        1.0 - (self.within - products / self.centred.len() as f64) / self.pooled
    }
}

/// Subtracts the mean, and returns it with the sum of squares left. Constant values leave exactly zero.
pub fn centre(values: &mut [f64]) -> (f64, f64) {
    let origin = if values[0].is_finite() { values[0] } else { 0.0 };
    subtract(values, origin);
    let offset = sum(values) / values.len() as f64;
    subtract(values, offset);
    (origin + offset, dot(values, values))
}

fn subtract(values: &mut [f64], amount: f64) {
    vectorize(
        #[inline(always)]
        || values.iter_mut().for_each(|x| *x -= amount),
    );
}

/// The lagged products of several chains at every lag, from the sum of their power spectra.
#[derive(Clone)]
struct Fourier {
    forward: Arc<dyn RealToComplex<f64>>,
    inverse: Arc<dyn ComplexToReal<f64>>,
    signal: Vec<f64>,
    spectrum: Vec<Complex<f64>>,
    power: Vec<Complex<f64>>,
    scratch: Vec<Complex<f64>>,
}

impl Fourier {
    fn new(length: usize) -> Self {
        // Padding to twice the length keeps a chain's end from wrapping round to its start.
        let padded = 2 * length.next_power_of_two();
        let mut planner = RealFftPlanner::new();
        let (forward, inverse) = (planner.plan_fft_forward(padded), planner.plan_fft_inverse(padded));
        Self {
            signal: forward.make_input_vec(),
            spectrum: forward.make_output_vec(),
            power: forward.make_output_vec(),
            scratch: vec![Complex::ZERO; forward.get_scratch_len().max(inverse.get_scratch_len())],
            forward,
            inverse,
        }
    }

    fn correlate<'a>(&mut self, chains: impl Iterator<Item = &'a [f64]>) {
        let Self { forward, inverse, signal, spectrum, power, scratch } = self;
        power.fill(Complex::ZERO);
        for chain in chains {
            signal[..chain.len()].copy_from_slice(chain);
            signal[chain.len()..].fill(0.0);
            forward.process_with_scratch(signal, spectrum, scratch).expect("the buffers fit the plan");
            power.iter_mut().zip(&*spectrum).for_each(|(power, amplitude)| power.re += amplitude.norm_sqr());
        }
        inverse.process_with_scratch(power, signal, scratch).expect("the buffers fit the plan and the power is real");
    }

    fn products(&self, lag: usize) -> f64 {
        self.signal[lag] / self.signal.len() as f64
    }
}
