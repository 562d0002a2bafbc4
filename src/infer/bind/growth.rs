//! The checks on plates that new rows have made longer.

use super::Instance;
use super::validate::{stepped, subterms, uneven};
use crate::fault::{Fault, Result};
use crate::model::{Axis, Index, Kind, Labels};

/// Returns warnings. `axes` are those of the new rows.
pub fn check_growth(fitted: &Instance, axes: &[Axis]) -> Result<Vec<String>> {
    let (model, mut warnings) = (fitted.model, Vec::new());
    for plate in stepped(model) {
        let (name, axis) = (&model[plate].name, &axes[plate.0]);
        check_continues(name, axis)?;
        warnings.extend(uneven(name, axis).filter(|warning| !fitted.warnings.contains(warning)));
    }

    // A sum that picks from a random node by row, as a running total does, would miss the new elements.
    let has_grown = |index: &Index| axes[index.plate.0].fitted < axes[index.plate.0].size();
    for (term, _) in subterms(model) {
        if let Kind::Reduce(_, index, body) = term.kind()
            && has_grown(index)
            && term.free().iter().any(has_grown)
            && let Some(&node) = fitted.forms.random_in([body]).first()
        {
            let warning = format!(
                "a reduction over `{}` keeps to the positions of the fit, so the elements that the new rows add to \
                 `{}` play no part in it",
                model[index.plate].name, model[node].name
            );
            warnings.extend(Some(warning).filter(|warning| !warnings.contains(warning)));
        }
    }
    Ok(warnings)
}

/// New labels follow the fitted ones, so an earlier one would be forecast as if it came later.
fn check_continues(name: &str, axis: &Axis) -> Result<()> {
    let Labels::Text(labels) = &axis.labels else { return Ok(()) };
    let numbers: Option<Vec<f64>> = labels.iter().map(|label| label.parse().ok()).collect();
    let first = axis.fitted.max(1);
    let backwards = match numbers {
        Some(numbers) => (first..numbers.len()).find(|&at| numbers[at] < numbers[at - 1]),
        None => Some(first).filter(|_| axis.is_backdated),
    };
    match backwards {
        Some(at) => Err(Fault::new(format!(
            "the new rows have `{name}` = {}, but the series can only continue after {}",
            labels[at],
            labels[at - 1]
        ))
        .help("add that row to the data with an empty value, and name its node with --only")),
        None => Ok(()),
    }
}
