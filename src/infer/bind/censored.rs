//! The observations that are known only to lie in an interval.

use super::{Instance, Statement, row_name};
use crate::distribution::quote;
use crate::eval::{Context, Domain, Values};
use crate::fault::{Fault, Result};
use crate::model::{FactorId, Model};

/// For each row, its interval if it is censored. Empty if the statement has no censoring.
pub fn intervals(model: &Model, values: &Values, id: FactorId, rows: &Domain) -> Vec<Option<[f64; 2]>> {
    let Some(censoring) = &model[id].censoring else { return Vec::new() };
    let [holds, lo, hi] = [&censoring.condition, &censoring.bounds[0], &censoring.bounds[1]]
        .map(|term| Context::once(model, values).evaluate(rows, term));
    (0..rows.len()).map(|row| (holds[row].abs() > 0.0).then_some([lo[row], hi[row]])).collect()
}

/// The rows whose values were seen, and those that are censored.
pub fn split(model: &Model, values: &Values, id: FactorId, rows: &Domain) -> [Domain; 2] {
    let found = intervals(model, values, id, rows);
    if found.is_empty() {
        return [rows.clone(), rows.select(&[])];
    }
    [false, true].map(|is_censored| rows.filter(|row| found[row].is_some() == is_censored))
}

/// A censored cell that was left empty is still an observation, so it gets a value from its interval.
pub fn fill(model: &Model, values: &mut Values) {
    for id in model.factor_ids().filter(|&id| model[id].censoring.is_some()) {
        let (factor, grid) = (&model[id], Domain::grid(&model[id].indices, values));
        let covered = factor.guard.as_ref().map(|guard| Context::once(model, values).evaluate(&grid, guard));
        let found = intervals(model, values, id, &grid);
        for (row, value) in values.get_mut(factor.node).iter_mut().enumerate().filter(|(_, value)| value.is_nan()) {
            let is_covered = covered.as_ref().is_none_or(|covered| covered[row].abs() > 0.0);
            let bounds = found[row].filter(|_| is_covered).into_iter().flatten();
            *value = bounds.into_iter().find(|bound| bound.is_finite()).unwrap_or(f64::NAN);
        }
    }
}

/// Every observation must say whether it is censored, and if so to what.
pub fn check(instance: &Instance, id: FactorId) -> Result<()> {
    let Instance { model, values, .. } = instance;
    let Some(censoring) = &model[id].censoring else { return Ok(()) };
    let rows = instance.rows(&Statement::of_factor(model, id), true, |_| false);
    let holds = instance.context().evaluate(&rows, &censoring.condition);
    for (row, interval) in intervals(model, values, id, &rows).into_iter().enumerate() {
        let problem = match interval {
            _ if holds[row].is_nan() => {
                "may or may not be censored: a value that the condition needs is missing".to_owned()
            }
            Some([lo, hi]) if lo.is_nan() || hi.is_nan() => {
                "is censored, but a value that its bounds need is missing".to_owned()
            }
            Some([lo, hi]) if lo > hi => format!("is censored to ({}, {}), which is empty", quote(lo), quote(hi)),
            _ => continue,
        };
        let name = row_name(model, values, model[id].node, &rows, row);
        return Err(Fault::new(format!("`{name}` {problem}")).at(censoring.span, "censored here"));
    }
    Ok(())
}
