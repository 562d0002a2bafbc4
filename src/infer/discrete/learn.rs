//! The tables of a directed network from rows of data: by counting, and by expectation-maximisation where cells are missing.

use std::mem::replace;
use std::sync::Arc;

use rand::RngExt;

use super::bands::{Band, Bands};
use super::summation::{Scheme, Summation};
use crate::fault::{Fault, Result};
use crate::infer::gaussian::NO_COLUMN;
use crate::model::network::{Network, Table};
use crate::numeric::random::stream;

const MOST_ITERATIONS: usize = 5_000;
/// The search ends when no probability moves by more.
const SETTLED: f64 = 1e-9;

pub struct Learnt {
    /// Of the cells that are present.
    pub log_likelihood: f64,
    pub missing: usize,
    /// Zero if nothing is missing.
    pub iterations: usize,
    pub warnings: Vec<String>,
}

/// Fills in the tables. `columns` hold each variable's labels as positions from 1, and `prior` is added to every count.
pub fn learn(network: &mut Network, columns: &[&[f64]], prior: f64, seed: u64) -> Result<Learnt> {
    let sizes: Vec<usize> = network.variables.iter().map(|variable| variable.labels.len()).collect();
    let mut firsts = vec![0];
    network.tables.iter().for_each(|table| firsts.push(firsts[firsts.len() - 1] + table.values.len()));
    // By missing cell: how many labels it may have.
    let (mut gaps, mut seen) = (Vec::new(), vec![0.0; firsts[firsts.len() - 1]]);
    let band = |table: &Table| {
        let strides = table.scope.iter().rev().scan(1, |next, &column| Some(replace(next, *next * sizes[column])));
        Band::new(strides.map(|stride| stride as u32))
    };
    let (mut bands, mut variables) = (Vec::from_iter(network.tables.iter().map(band)), vec![0; columns.len()]);
    for row in 0..columns.first().map_or(0, |column| column.len()) {
        for ((variable, column), &size) in variables.iter_mut().zip(columns).zip(&sizes) {
            *variable = if column[row].is_nan() { gaps.len() as u32 } else { NO_COLUMN };
            gaps.extend(column[row].is_nan().then_some(size as u32));
        }
        for ((table, band), first) in network.tables.iter().zip(&mut bands).zip(&firsts) {
            let scope = || table.scope.iter().rev().copied();
            let known = scope().zip(&band.slots).filter(|&(column, _)| variables[column] == NO_COLUMN);
            let steps = known.map(|(column, slot)| slot.stride as usize * (columns[column][row] as usize - 1));
            let offset = first + steps.sum::<usize>();
            match scope().all(|column| variables[column] == NO_COLUMN) {
                true => seen[offset] += 1.0,
                false => band.push(offset as u32, scope().map(|column| variables[column])),
            }
        }
    }
    let (missing, graph) = (gaps.len(), Bands { sizes: gaps.into(), bands: bands.into_iter().map(Arc::new).collect() });
    let too_wide =
        || Fault::new("the missing cells are too many to sum over").help("drop the rows with the most missing cells");
    let mut summation = Summation::new(&Scheme::new(graph)).ok_or_else(too_wide)?;

    let widths: Vec<usize> =
        network.tables.iter().map(|table| table.scope.last().map_or(1, |&own| sizes[own])).collect();
    let rows = || {
        firsts
            .windows(2)
            .zip(&widths)
            .flat_map(|(ends, &width)| (ends[0]..ends[1]).step_by(width).map(move |first| first..first + width))
    };
    let normalised = |mut counts: Vec<f64>| {
        for row in rows() {
            let (total, width): (f64, _) = (counts[row.clone()].iter().sum(), row.len() as f64);
            counts[row].iter_mut().for_each(|count| *count = if total > 0.0 { *count / total } else { 1.0 / width });
        }
        counts
    };
    // The jitter sets apart the labels of a variable that is never seen.
    let mut rng = stream(seed, &[]);
    let mut probs = normalised(seen.iter().map(|count| count + rng.random_range(0.5..1.5)).collect());
    let logs = |probs: &[f64]| Vec::from_iter(probs.iter().map(|p| p.ln()));
    let (mut counts, mut iterations, mut moved) = (seen.clone(), 0, f64::INFINITY);
    while moved > SETTLED && iterations < MOST_ITERATIONS {
        counts.clone_from(&seen);
        summation.collect(&logs(&probs));
        summation.distribute(&logs(&probs), Some(&mut counts), 1.0);
        let next = normalised(counts.iter().map(|count| count + prior).collect());
        moved = next.iter().zip(&probs).fold(0.0, |moved, (new, old)| (new - old).abs().max(moved));
        (probs, iterations) = (next, iterations + 1);
    }

    let mut warnings = Vec::from_iter(
        (moved > 1e-6).then(|| format!("the tables still moved by {moved:.1e} after {MOST_ITERATIONS} iterations")),
    );
    for ((table, ends), &width) in network.tables.iter_mut().zip(firsts.windows(2)).zip(&widths) {
        table.values = probs[ends[0]..ends[1]].to_vec();
        let unseen = counts[ends[0]..ends[1]]
            .chunks(width)
            .filter(|row| prior == 0.0 && row.iter().all(|&count| count == 0.0))
            .count();
        let name = table.scope.last().map_or("", |&own| &network.variables[own].name);
        warnings.extend((unseen > 0).then(|| {
            format!(
                "the data never has {unseen} of the combinations of the parents of `{name}`, so their rows are uniform"
            )
        }));
    }
    let complete: f64 =
        seen.iter().zip(&probs).filter(|(count, _)| **count > 0.0).map(|(count, p)| count * p.ln()).sum();
    let log_likelihood = complete + summation.collect(&logs(&probs));
    Ok(Learnt { log_likelihood, missing, iterations: if missing > 0 { iterations } else { 0 }, warnings })
}
