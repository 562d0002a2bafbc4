//! The probability of an interval and its slopes, which truncation divides by and censoring multiplies by.

use crate::distribution::{Family, Link, Pace, Spread, Univariate};
use crate::numeric::special::Chance;

/// ln P(lo ≤ X ≤ hi), and its slopes.
#[derive(Clone, Copy, Default)]
pub struct Mass {
    pub ln: f64,
    pub arguments: [f64; 3],
    pub bounds: [f64; 2],
}

impl Mass {
    /// The arguments are in range. Only those that are `wanted` get a slope.
    pub fn new(family: Family, arguments: [f64; 3], (lo, hi): (f64, f64), wanted: [bool; 3]) -> Self {
        let law_with = |arguments: [f64; 3]| Univariate::new(family, &arguments[..family.parameters().len()]);
        let law = law_with(arguments);
        let mut mass = Self { ln: law.log_mass(lo, hi), ..Self::default() };
        if !mass.ln.is_finite() {
            return mass;
        }
        // Probability crosses each end at the density there, times the speed at which an argument carries it.
        let (least, greatest) = law.support();
        let ends = if law.is_discrete() { [lo.ceil() - 1.0, hi.floor()] } else { [lo, hi] };
        let is_inside = |x: f64| (least < x || (least == x && law.is_discrete())) && x < greatest;
        let heights = ends.map(|x| if is_inside(x) { (law.log_density(x) - mass.ln).exp() } else { 0.0 });
        if !law.is_discrete() {
            mass.bounds = [-heights[0], heights[1]];
        }
        for at in (0..3).filter(|&at| wanted[at]) {
            let flow = |end: usize| match is_inside(ends[end]) {
                true => speed(family, arguments, at, ends[end]).map(|speed| speed * heights[end]),
                false => Some(0.0),
            };
            mass.arguments[at] = flow(0).zip(flow(1)).map(|(inward, outward)| inward - outward).unwrap_or_else(|| {
                // A great shape moves the distribution by its own width when it changes by its square root.
                let shape = arguments[at];
                let step = shape * (1e-4 / (1.0 + shape).sqrt()).max(1e-12);
                let [below, above] = [shape - step, shape + step];
                let ln_mass = |shape| {
                    let moved = std::array::from_fn(|i| if i == at { shape } else { arguments[i] });
                    law_with(moved).log_mass(lo, hi)
                };
                (ln_mass(above) - ln_mass(below)) / (above - below)
            });
        }
        mass
    }
}

/// −(∂F/∂θ) / f at `x`, for the argument θ at position `at`. None for a shape, where it has no closed form.
fn speed(family: Family, [a, b, c]: [f64; 3], at: usize, x: f64) -> Option<f64> {
    let power = |spread| match spread {
        Spread::Sd => 1.0,
        Spread::Var => 0.5,
        Spread::Precision => -0.5,
    };
    let stretch = |pace, value: f64| if pace == Pace::Rate { -x / value } else { x / value };
    let trials = |n: f64, link, value: f64| match link {
        Link::Identity => (n - x) / (1.0 - value),
        Link::Canonical => (n - x) * Chance::from_logit(value).p,
    };
    Some(match (family, at) {
        (Family::Normal(_) | Family::Cauchy | Family::Laplace | Family::Logistic, 0) | (Family::StudentT, 1) => 1.0,
        (Family::Normal(spread), _) => power(spread) * (x - a) / b,
        (Family::Cauchy | Family::Laplace | Family::Logistic, _) => (x - a) / b,
        (Family::StudentT, 2) => (x - b) / c,
        (Family::Uniform, 0) => (b - x) / (b - a),
        (Family::Uniform, _) => (x - a) / (b - a),
        (Family::Gamma(pace), 1) => stretch(pace, b),
        (Family::Exponential(pace), _) => stretch(pace, a),
        (Family::InvGamma | Family::Weibull | Family::HalfStudentT, 1) => x / b,
        (Family::HalfNormal | Family::HalfCauchy, _) => x / a,
        (Family::LogNormal(_), 0) => x,
        (Family::LogNormal(spread), _) => x * power(spread) * (x.ln() - a) / b,
        (Family::Weibull, _) => -x * (x / b).ln() / a,
        (Family::Bernoulli(link), _) => trials(1.0, link, a),
        (Family::Binomial(_) | Family::BetaBinomial, 0) => 0.0,
        (Family::Binomial(link), _) => trials(a, link, b),
        (Family::Poisson(Link::Identity), _) => 1.0,
        (Family::Poisson(Link::Canonical), _) => a.exp(),
        (Family::NegBinomial, 0) => (x + b) / (a + b),
        _ => return None,
    })
}
