//! A Categorical whose argument differs by row, with the exponentials and logarithms of many rows taken together.

use super::Operand;
use super::joint::{position, simplex_total};
use crate::distribution::Link;
use crate::numeric::vector::{exp, ln, sum};

/// About so many cells at a time, which stay in the cache.
const CELLS: usize = 1024;

/// The sum over rows, each with `dim` labels. It is not finite if an operand is out of range.
pub fn total(link: Link, dim: usize, operands: &mut [Operand]) -> f64 {
    let [labels, argument, ..] = operands else { return f64::NAN };
    let (rows, mut total) = (CELLS.div_ceil(dim), 0.0);
    let [mut gaps, mut weights] = [(); 2].map(|()| vec![0.0; rows.min(labels.values.len()) * dim]);
    let [mut shares, mut logs] = [(); 2].map(|()| vec![0.0; rows.min(labels.values.len())]);
    for (block, (labels, cells)) in labels.values.chunks(rows).zip(argument.values.chunks(rows * dim)).enumerate() {
        let (gaps, weights, shares) =
            (&mut gaps[..cells.len()], &mut weights[..cells.len()], &mut shares[..labels.len()]);
        if link == Link::Canonical {
            for (gaps, logits) in gaps.chunks_exact_mut(dim).zip(cells.chunks_exact(dim)) {
                let peak = logits.iter().fold(logits[0], |peak, &logit| if logit > peak { logit } else { peak });
                gaps.iter_mut().zip(logits).for_each(|(gap, logit)| *gap = logit - peak);
            }
            total += if cells.iter().fold(true, |all, logit| all & logit.is_finite()) { 0.0 } else { f64::NAN };
            exp(gaps, weights);
        }
        // Each row is left with the slopes in place of its weights, and with what is still to go under a logarithm.
        for (row, (weights, share)) in weights.chunks_exact_mut(dim).zip(&mut *shares).enumerate() {
            let Some(label) = position(labels[row], dim) else { return f64::NEG_INFINITY };
            if link == Link::Canonical {
                *share = 1.0 / weights.iter().sum::<f64>();
                weights.iter_mut().for_each(|weight| *weight *= -*share);
                weights[label] += 1.0;
                total += gaps[row * dim + label];
            } else {
                let probs = &cells[row * dim..][..dim];
                let scale = 1.0 / simplex_total(probs);
                *share = probs[label] * scale;
                weights.fill(-scale);
                weights[label] += 1.0 / probs[label];
            }
        }
        ln(shares, &mut logs[..labels.len()]);
        total += sum(&logs[..labels.len()]);
        if argument.varies {
            argument.slopes[block * rows * dim..][..cells.len()].copy_from_slice(weights);
        }
    }
    total
}
