//! The density of many values under each of a few components, as in a mixture or a hidden Markov model. Whatever
//! belongs to one value or to one component is worked out once.

use super::term::HALF_LN_TAU;
use crate::distribution::{Family, Link};
use crate::numeric::simd::vectorize;
use crate::numeric::vector::{parabolas, poisson_rows};

pub enum Components {
    Normal { means: Vec<f64>, inverse_sds: Vec<f64>, heights: Vec<f64> },
    Poisson { rates: Vec<f64>, ln_rates: Vec<f64> },
}

impl Components {
    pub fn covers(family: Family) -> bool {
        matches!(family, Family::Normal(_) | Family::Poisson(_))
    }

    /// From each argument by component. None if one is out of range, or too extreme for the plain formula.
    pub fn new(family: Family, arguments: &[Vec<f64>]) -> Option<Self> {
        let mut ranges = family.parameters().iter().zip(arguments);
        ranges.all(|(parameter, values)| values.iter().all(|&x| parameter.range.admits(x))).then_some(())?;
        let each = |values: &[f64], f: &dyn Fn(f64) -> f64| Vec::from_iter(values.iter().map(|&x| f(x)));
        let is_finite = |values: &Vec<f64>| values.iter().all(|x| x.is_finite());
        match (family, arguments) {
            (Family::Normal(spread), [means, widths]) => {
                let inverse_sds = each(widths, &|width| spread.sd(width).recip());
                let heights = Some(each(&inverse_sds, &|inverse| inverse.ln() - HALF_LN_TAU)).filter(is_finite)?;
                Some(Self::Normal { means: means.clone(), inverse_sds, heights })
            }
            (Family::Poisson(Link::Identity), [rates]) => {
                Some(Self::Poisson { rates: rates.clone(), ln_rates: each(rates, &f64::ln) })
            }
            (Family::Poisson(Link::Canonical), [logs]) => {
                Some(Self::Poisson { rates: Some(each(logs, &f64::exp)).filter(is_finite)?, ln_rates: logs.clone() })
            }
            _ => None,
        }
    }

    /// Writes a row of log densities for each value. False if some value is outside the support, or near to overflow.
    pub fn each(&self, values: &[f64], out: &mut [f64]) -> bool {
        vectorize(
            #[inline(always)]
            || match self {
                Self::Normal { means, inverse_sds, heights } => {
                    parabolas([means, inverse_sds, heights], values, out);
                    values.iter().fold(true, |all, x| all & x.is_finite())
                }
                Self::Poisson { rates, ln_rates } => {
                    poisson_rows([rates, ln_rates], values, out);
                    values.iter().fold(true, |all, &x| all & (0.0..1e15).contains(&x) & (x.trunc() == x))
                }
            },
        )
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::distribution::{Spread, Univariate};
    use crate::numeric::special::ln_gamma;

    #[test]
    fn each_cell_is_the_density_of_its_law() {
        let normal = [[-1.0, 0.0, 3.5, 1e3, 2.0].repeat(3), [0.5, 1.0, 2.0, 1e-3, 40.0].repeat(3)];
        let spreads = [Spread::Sd, Spread::Var, Spread::Precision].map(|own| (Family::Normal(own), normal.to_vec()));
        let counts = [(Link::Identity, vec![0.0, 0.2, 7.0]), (Link::Canonical, vec![-800.0, 0.0, 4.0])];
        for (family, arguments) in
            spreads.into_iter().chain(counts.map(|(link, own)| (Family::Poisson(link), vec![own])))
        {
            let (components, width) = (Components::new(family, &arguments).unwrap(), arguments[0].len());
            let (values, mut out) = ([0.0, 1.0, 2.0, 31.0, 255.0, 256.0], vec![f64::NAN; 6 * width]);
            assert!(components.each(&values, &mut out));
            for (cell, found) in out.iter().enumerate() {
                let law = Univariate::new(family, &Vec::from_iter(arguments.iter().map(|own| own[cell % width])));
                let expected = match (family, cell % width) {
                    (Family::Poisson(Link::Canonical), 0) => {
                        -800.0 * values[cell / width] - ln_gamma(values[cell / width] + 1.0)
                    }
                    _ => law.log_density(values[cell / width]),
                };
                assert!(*found == expected || (found / expected - 1.0).abs() < 1e-12, "{family:?}, cell {cell}");
            }
            assert!(!components.each(&[1.0, f64::NAN], &mut out));
            assert_eq!(components.each(&[0.5], &mut out), matches!(family, Family::Normal(_)));
        }
        assert!(Components::new(Family::Normal(Spread::Sd), &[vec![0.0], vec![-1.0]]).is_none());
        assert!(Components::new(Family::Poisson(Link::Identity), &[vec![-1.0]]).is_none());
    }
}
