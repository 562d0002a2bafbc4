//! The commonest univariate densities, a block of rows at a time in vector registers.
//!
//! These formulas know no edge cases. Anything out of the ordinary makes a result that is not finite, and the caller
//! then starts again a row at a time.

use super::Operand;
use super::term::{GREAT_SHAPE, HALF_LN_TAU, Terms};
use crate::distribution::{Family, Link, Pace, Spread};
use crate::numeric::simd::vectorize;
use crate::numeric::special::ln_factorial;
use crate::numeric::vector::{bernoulli_logit, exp, ln, sum};

/// Few enough rows for every column to stay in the first cache.
const BLOCK: usize = 256;

#[derive(Clone)]
pub struct Columns {
    family: Family,
    /// Each shared operand, repeated.
    repeated: [Column; 4],
    results: Results,
}

#[derive(Clone)]
struct Results {
    logs: Column,
    slopes: [Column; 4],
    work: [Column; 4],
}

#[derive(Clone, Copy)]
#[repr(align(64))]
struct Column([f64; BLOCK]);

/// An operand on the rows of one block.
#[derive(Clone, Copy)]
struct Input<'a> {
    values: &'a [f64],
    is_shared: bool,
}

impl Columns {
    pub fn new(family: Family) -> Box<Self> {
        let blank = Column([0.0; BLOCK]);
        let results = Results { logs: blank, slopes: [blank; 4], work: [blank; 4] };
        Box::new(Self { family, repeated: [blank; 4], results })
    }

    /// Whether there is a formula here, for operands with no bounds or censoring among them.
    pub fn covers(family: Family, operands: &[Operand]) -> bool {
        let is_shape =
            |at: usize, most| operands[at].is_shared && operands[at].at(0) > 0.0 && operands[at].at(0) <= most;
        match family {
            Family::Normal(_) | Family::LogNormal(_) | Family::Bernoulli(_) | Family::Poisson(_) => true,
            Family::StudentT => is_shape(1, f64::MAX),
            Family::Gamma(_) => is_shape(1, GREAT_SHAPE),
            Family::Beta => is_shape(1, GREAT_SHAPE) && is_shape(2, GREAT_SHAPE),
            Family::Binomial(Link::Canonical) => !operands[0].varies && !operands[1].varies,
            _ => false,
        }
    }

    pub fn total(&mut self, terms: &mut Terms, rows: usize, operands: &mut [Operand]) -> Option<f64> {
        if let (Family::Bernoulli(Link::Canonical), [outcomes, logits]) = (self.family, &mut *operands)
            && logits.varies
            && !logits.is_shared
            && !outcomes.varies
        {
            let total = bernoulli_logit(&outcomes.values[..rows], &logits.values[..rows], &mut logits.slopes[..rows]);
            return total.is_finite().then_some(total);
        }
        let mut total = 0.0;
        for start in (0..rows).step_by(BLOCK) {
            let len = BLOCK.min(rows - start);
            total += self.block(terms, operands, start, len)?;
            for (operand, slopes) in operands.iter_mut().zip(&self.results.slopes).filter(|pair| pair.0.varies) {
                match operand.is_shared {
                    true => operand.slopes[0] = sum(&slopes.0[..len]) + if start > 0 { operand.slopes[0] } else { 0.0 },
                    false => operand.slopes[start..][..len].copy_from_slice(&slopes.0[..len]),
                }
            }
        }
        Some(total)
    }

    /// False if it gave up.
    pub fn each(&mut self, terms: &mut Terms, operands: &[Operand], out: &mut [f64]) -> bool {
        if let (Family::Normal(spread), [x, mean, width]) = (self.family, operands)
            && width.is_shared
            && !x.is_shared
            && !mean.is_shared
        {
            return normal_of_one_width(spread, &x.values, &mean.values, width.values[0], out);
        }
        (0..).step_by(BLOCK).zip(out.chunks_mut(BLOCK)).all(|(start, out)| {
            let total = self.block(terms, operands, start, out.len());
            out.copy_from_slice(&self.results.logs.0[..out.len()]);
            total.is_some()
        })
    }

    /// Fills `results`, and returns the sum of the log densities if it is finite.
    fn block(&mut self, terms: &mut Terms, operands: &[Operand], start: usize, len: usize) -> Option<f64> {
        let mut inputs = [Input { values: &[], is_shared: false }; 4];
        for ((input, operand), repeated) in inputs.iter_mut().zip(operands).zip(&mut self.repeated) {
            if operand.is_shared && start == 0 {
                repeated.0[..len].fill(operand.values[0]);
            }
            let values = if operand.is_shared { &repeated.0[..len] } else { &operand.values[start..][..len] };
            *input = Input { values, is_shared: operand.is_shared };
        }
        let (family, results, [x, a, b, c]) = (self.family, &mut self.results, inputs);
        vectorize(
            #[inline(always)]
            || match family {
                Family::Normal(spread) => results.normal::<false>(spread, x.values, a.values, b),
                Family::LogNormal(spread) => results.normal::<true>(spread, x.values, a.values, b),
                Family::StudentT => results.student(terms, x.values, a.values[0], b.values, c),
                Family::Gamma(pace) => results.gamma(terms, pace, x.values, a.values[0], b),
                Family::Beta => results.beta(terms, x.values, a.values[0], b.values[0]),
                Family::Bernoulli(Link::Identity) => results.bernoulli(x.values, a.values),
                Family::Bernoulli(Link::Canonical) => results.logit::<1>(x.values, &[1.0; BLOCK], a),
                Family::Binomial(_) => results.logit::<2>(x.values, a.values, b),
                Family::Poisson(link) => results.poisson(link, x.values, a),
                _ => results.logs.0.fill(f64::NAN),
            },
        );
        if matches!(family, Family::Poisson(_)) && operands[0].varies {
            take_factorials(x.values, &mut results.logs.0[..len]);
        }
        Some(sum(&results.logs.0[..len])).filter(|total| total.is_finite())
    }
}

/// Slopes that a formula leaves alone stay 0. Every slice is cut to one length, so that the loops check no bounds.
impl Results {
    #[inline(always)]
    fn normal<const IS_LOG: bool>(&mut self, spread: Spread, x: &[f64], mean: &[f64], width: Input) {
        let (len, [first, second, third, _]) = (x.len().min(BLOCK), &mut self.work);
        let (ln_width, inverse) = (width.map(ln, first, len), width.map(reciprocal, second, len));
        let y = if IS_LOG { Input::each(x).map(ln, third, len) } else { &x[..len] };
        let (x, mean) = (&x[..len], &mean[..len]);
        let (weight, again, power) = match spread {
            Spread::Sd => (inverse, inverse, 1.0),
            Spread::Var => (inverse, &[1.0; BLOCK][..], 0.5),
            Spread::Precision => (width.values, &[1.0; BLOCK][..], -0.5),
        };
        let (weight, again) = (&weight[..len], &again[..len]);
        for i in 0..len {
            let gap = y[i] - mean[i];
            let pull = gap * weight[i] * again[i];
            self.logs.0[i] = -0.5 * gap * pull - power * ln_width[i] - HALF_LN_TAU - if IS_LOG { y[i] } else { 0.0 };
            self.slopes[0].0[i] = if IS_LOG { -(pull + 1.0) / x[i] } else { -pull };
            self.slopes[1].0[i] = pull;
            self.slopes[2].0[i] = power * (gap * pull - 1.0) * inverse[i];
        }
    }

    #[inline(always)]
    fn student(&mut self, terms: &mut Terms, x: &[f64], df: f64, location: &[f64], scale: Input) {
        let (len, [first, second, spreads, fourth]) = (x.len().min(BLOCK), &mut self.work);
        let (ln_scale, inverse) = (scale.map(ln, first, len), scale.map(reciprocal, second, len));
        let ([height, height_slope, _], x, location) = (terms.student_normaliser(df), &x[..len], &location[..len]);
        let (per_df, power) = (1.0 / df, 0.5 * (df + 1.0));
        for i in 0..len {
            let z = (x[i] - location[i]) * inverse[i];
            spreads.0[i] = 1.0 + z * z * per_df;
        }
        let ln_spreads = Input::each(&spreads.0).map(ln, fourth, len);
        for i in 0..len {
            let (z, share) = ((x[i] - location[i]) * inverse[i], 1.0 / spreads.0[i]);
            let ln_spread = ln_1p(z * z * per_df, ln_spreads[i], share);
            let pull = (1.0 + per_df) * z * share;
            self.logs.0[i] = height - power * ln_spread - ln_scale[i];
            self.slopes[0].0[i] = -pull * inverse[i];
            self.slopes[1].0[i] = height_slope + 0.5 * (pull * z * per_df - ln_spread);
            self.slopes[2].0[i] = pull * inverse[i];
            self.slopes[3].0[i] = (pull * z - 1.0) * inverse[i];
        }
    }

    #[inline(always)]
    fn gamma(&mut self, terms: &mut Terms, pace: Pace, x: &[f64], shape: f64, given: Input) {
        let (len, [first, second, third, _]) = (x.len().min(BLOCK), &mut self.work);
        let (ln_given, inverse) = (given.map(ln, first, len), given.map(reciprocal, second, len));
        let ([height, height_slope, _], ln_x) = (terms.gamma_normaliser(shape), Input::each(x).map(ln, third, len));
        let (rate, sign) = if pace == Pace::Rate { (given.values, 1.0) } else { (inverse, -1.0) };
        let (x, rate) = (&x[..len], &rate[..len]);
        for i in 0..len {
            let ln_z = ln_x[i] + sign * ln_given[i];
            self.logs.0[i] = height + shape * ln_z - ln_x[i] - rate[i] * x[i];
            self.slopes[0].0[i] = (shape - 1.0) / x[i] - rate[i];
            self.slopes[1].0[i] = height_slope + ln_z;
            self.slopes[2].0[i] = sign * (shape - rate[i] * x[i]) * inverse[i];
        }
    }

    #[inline(always)]
    fn beta(&mut self, terms: &mut Terms, x: &[f64], a: f64, b: f64) {
        let (len, [rest, second, third, _]) = (x.len().min(BLOCK), &mut self.work);
        let ([height, a_slope, b_slope], x) = (terms.beta_normaliser(a, b), &x[..len]);
        rest.0.iter_mut().zip(x).for_each(|(rest, x)| *rest = 1.0 - x);
        let (ln_p, ln_q) = (Input::each(x).map(ln, second, len), Input::each(&rest.0).map(ln, third, len));
        for i in 0..len {
            self.logs.0[i] = height + (a - 1.0) * ln_p[i] + (b - 1.0) * ln_q[i];
            self.slopes[0].0[i] = ((a - 1.0) * rest.0[i] - (b - 1.0) * x[i]) / (x[i] * rest.0[i]);
            self.slopes[1].0[i] = a_slope + ln_p[i];
            self.slopes[2].0[i] = b_slope + ln_q[i];
        }
    }

    #[inline(always)]
    fn bernoulli(&mut self, x: &[f64], p: &[f64]) {
        let len = x.len().min(BLOCK);
        for (i, (&x, &p)) in x[..len].iter().zip(p).enumerate() {
            let chance = if x == 1.0 { p } else { 1.0 - p };
            self.work[0].0[i] = if is_count(x, 1.0) & (0.0..=1.0).contains(&p) { chance } else { f64::NAN };
            self.slopes[1].0[i] = (2.0 * x - 1.0) / chance;
        }
        ln(&self.work[0].0[..len], &mut self.logs.0[..len]);
    }

    /// The logit is operand `AT`.
    #[inline(always)]
    fn logit<const AT: usize>(&mut self, x: &[f64], n: &[f64], logit: Input) {
        let (len, [first, second, third, _]) = (x.len().min(BLOCK), &mut self.work);
        let (x, n, logits) = (&x[..len], &n[..len], &logit.values[..len]);
        first.0.iter_mut().zip(logits).for_each(|(out, logit)| *out = -logit.abs());
        let odds = Input { values: &first.0, ..logit }.map(exp, second, len);
        first.0.iter_mut().zip(odds).for_each(|(out, odds)| *out = 1.0 + odds);
        let ln_wholes = Input { values: &first.0, ..logit }.map(ln, third, len);
        for i in 0..len {
            let (share, is_low) = (1.0 / first.0[i], logits[i] < 0.0);
            let surprise = if is_low { x[i] } else { x[i] - n[i] };
            let value = surprise * logits[i] - n[i] * ln_1p(odds[i], ln_wholes[i], share);
            self.logs.0[i] = if is_count(x[i], n[i]) & (n[i] == n[i].floor()) { value } else { f64::NAN };
            self.slopes[AT].0[i] = surprise + n[i] * share * if is_low { -odds[i] } else { odds[i] };
        }
    }

    #[inline(always)]
    fn poisson(&mut self, link: Link, x: &[f64], given: Input) {
        let (len, [first, second, ..]) = (x.len().min(BLOCK), &mut self.work);
        let (rate, ln_rate, chain) = match link {
            Link::Identity => (given.values, given.map(ln, first, len), given.map(reciprocal, second, len)),
            Link::Canonical => (given.map(exp, first, len), given.values, &[1.0; BLOCK][..]),
        };
        let (x, rate, ln_rate, chain) = (&x[..len], &rate[..len], &ln_rate[..len], &chain[..len]);
        for i in 0..len {
            self.logs.0[i] = if is_count(x[i], f64::MAX) { x[i] * ln_rate[i] - rate[i] } else { f64::NAN };
            self.slopes[1].0[i] = (x[i] - rate[i]) * chain[i];
        }
    }
}

impl<'a> Input<'a> {
    #[inline(always)]
    fn each(values: &'a [f64]) -> Self {
        Self { values, is_shared: false }
    }

    /// A function of the first `len` values, found once if they are shared.
    #[inline(always)]
    fn map(self, function: impl Fn(&[f64], &mut [f64]), out: &mut Column, len: usize) -> &[f64] {
        let out = &mut out.0[..len];
        if self.is_shared {
            let mut only = [0.0];
            function(&self.values[..1], &mut only);
            out.fill(only[0]);
        } else {
            function(&self.values[..len], out);
        }
        out
    }
}

/// The logarithms alone, as for the emissions of a long chain. False if one is not finite.
fn normal_of_one_width(spread: Spread, x: &[f64], mean: &[f64], width: f64, out: &mut [f64]) -> bool {
    let inverse_sd = spread.sd(width).recip();
    let (height, rows) = (inverse_sd.ln() - HALF_LN_TAU, x[..out.len()].iter().zip(&mean[..out.len()]));
    vectorize(
        #[inline(always)]
        || {
            for (out, (x, mean)) in out.iter_mut().zip(rows) {
                let z = (x - mean) * inverse_sd;
                *out = height - 0.5 * z * z;
            }
        },
    );
    sum(out).is_finite()
}

/// Subtracts ln x!, once for each run of equal counts, since a table has a count beside every state.
fn take_factorials(counts: &[f64], logs: &mut [f64]) {
    let (mut last, mut divisor) = (0.0, 0.0);
    for (&count, log) in counts.iter().zip(logs) {
        if count != last {
            (last, divisor) = (count, ln_factorial(count));
        }
        *log -= divisor;
    }
}

fn reciprocal(x: &[f64], out: &mut [f64]) {
    vectorize(
        #[inline(always)]
        || out.iter_mut().zip(x).for_each(|(out, x)| *out = 1.0 / x),
    );
}

/// ln(1 + x), from the logarithm and the reciprocal of the rounded sum.
#[inline(always)]
fn ln_1p(x: f64, ln_sum: f64, reciprocal: f64) -> f64 {
    ln_sum + (x - ((1.0 + x) - 1.0)) * reciprocal
}

#[inline(always)]
fn is_count(x: f64, most: f64) -> bool {
    (x >= 0.0) & (x <= most) & (x == x.floor())
}
