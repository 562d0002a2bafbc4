//! The tables of the reported elements: one for moments, one for estimates and one for probabilities.

use super::digits::{self, or_absent, significant, to_scale};
use super::table::{Column, Excerpt, Table};
use crate::posterior::{Moments, Summary, Variable};
use crate::render::terminal::grouped;

/// Stands for a diagnostic that says nothing of convergence.
const MEANINGLESS: &str = "*";
/// The most labels shown of one element, the likeliest first.
const LABELS: usize = 6;

/// The tables, and the name of the first node that they abbreviate.
pub fn tables<'a>(variables: &'a [Variable], named: &[String]) -> (Vec<Table>, Option<&'a str>) {
    let any_drawn = |variable: &Variable| variable.summaries.iter().any(|each| matches!(each, Summary::Drawn { .. }));
    let diagnostics: &[&str] = if variables.iter().any(any_drawn) { &["R-hat", "ESS", "tail ESS"] } else { &[] };
    let numbers = ["mean", "sd", "5%", "50%", "95%"].iter().chain(diagnostics).map(|heading| Column::number(heading));
    let mut moments = Table::new([Column::text("")].into_iter().chain(numbers));
    let mut estimates = Table::new([Column::text(""), Column::number("estimate")]);
    let mut probabilities = Table::new([Column::text(""), Column::text("probability")]);

    let mut abbreviated = None;
    for variable in variables {
        let count = variable.summaries.len();
        let excerpt = if named.contains(&variable.name) { Excerpt::long(count) } else { Excerpt::short(count) };
        let scales = digits::shared(excerpt.shown().map(|place| scale(&variable.summaries.get(place))).collect());
        for (place, scale) in excerpt.shown().zip(scales) {
            let summary = &variable.summaries.get(place);
            let table = match summary {
                Summary::Exact(_) | Summary::Drawn { .. } => &mut moments,
                Summary::Estimate(_) => &mut estimates,
                Summary::Probs(_) => &mut probabilities,
            };
            if excerpt.resumes_at(place) {
                table.remark(gap(variable, excerpt.hidden.clone()));
                abbreviated.get_or_insert(variable.name.as_str());
            }
            table.row([variable.element_name(place)].into_iter().chain(cells(summary, scale, variable.rotates)));
        }
    }
    if variables.iter().any(|variable| variable.rotates && any_drawn(variable)) {
        moments
            .remark(format!("{MEANINGLESS} not meaningful: this node can rotate or be relabelled, as the notes say"));
    }
    (vec![moments, estimates, probabilities], abbreviated)
}

/// How uncertain an element is. A heavy tail inflates the sd, so the quantiles have their say.
fn scale(summary: &Summary) -> f64 {
    let (Summary::Exact(moments) | Summary::Drawn { moments, .. }) = summary else { return 0.0 };
    let [low, _, high] = moments.quantiles;
    moments.sd.into_iter().chain([high - low]).filter(|&spread| spread > 0.0).reduce(f64::min).unwrap_or(0.0)
}

fn cells(summary: &Summary, scale: f64, rotates: bool) -> Vec<String> {
    let figures = |&Moments { mean, sd, quantiles: [low, median, high] }| {
        [mean, sd, Some(low), Some(median), Some(high)].map(|each| or_absent(each, |value| to_scale(value, scale)))
    };
    match summary {
        Summary::Exact(moments) => figures(moments).into(),
        Summary::Drawn { moments, .. } if rotates => {
            [&figures(moments)[..], &[MEANINGLESS; 3].map(String::from)].concat()
        }
        Summary::Drawn { moments, rhat, ess_bulk, ess_tail, .. } => {
            let diagnostics = [or_absent(*rhat, ratio), or_absent(*ess_bulk, size), or_absent(*ess_tail, size)];
            [&figures(moments)[..], &diagnostics].concat()
        }
        Summary::Estimate(estimate) => vec![significant(*estimate, 6)],
        Summary::Probs(probs) => vec![labels(probs)],
    }
}

/// Stands for the elements left out, and owns up to the worst of their diagnostics.
fn gap(variable: &Variable, hidden: std::ops::Range<usize>) -> String {
    let diagnostics =
        hidden.clone().filter(|_| !variable.rotates).filter_map(|place| match variable.summaries.get(place) {
            Summary::Drawn { rhat, ess_bulk, .. } => Some((rhat, ess_bulk)),
            _ => None,
        });
    let rhat = diagnostics.clone().filter_map(|(rhat, _)| rhat).reduce(f64::max);
    let ess = diagnostics.filter_map(|(_, ess)| ess).reduce(f64::min);
    let mut remark = format!("… {} more", grouped(hidden.len()));
    remark.extend(rhat.map(|rhat| format!(", highest R-hat {}", ratio(rhat))));
    remark.extend(ess.map(|ess| format!(", lowest ESS {}", size(ess))));
    remark
}

fn labels(probs: &crate::posterior::Probs) -> String {
    let mut shown: Vec<_> = probs.iter().collect();
    let count = shown.len();
    if shown.len() > LABELS {
        shown.sort_by(|a, b| b.1.total_cmp(&a.1));
        shown.truncate(LABELS);
    }
    let shown = shown.iter().map(|(label, p)| format!("{label}: {p:.3}"));
    let rest = (count > LABELS).then(|| format!("… {} more", grouped(count - LABELS)));
    Vec::from_iter(shown.chain(rest)).join("  ")
}

fn ratio(rhat: f64) -> String {
    to_scale(rhat, 0.1)
}

fn size(ess: f64) -> String {
    format!("{ess:.0}")
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::{Axis, Labels};
    use crate::posterior::Summaries;

    const MOMENTS: Moments = Moments { mean: Some(1.5), sd: Some(0.25), quantiles: [1.1, 1.5, 1.9] };

    fn tables<'a>(variables: &'a [Variable], named: &[String]) -> (Vec<String>, Option<&'a str>) {
        let (tables, abbreviated) = super::tables(variables, named);
        (
            Vec::from_iter(tables.iter().filter(|table| !table.is_empty()).map(Table::lines)).join(&String::new()),
            abbreviated,
        )
    }

    fn variable(name: &str, summaries: Vec<Summary>) -> Variable {
        let count = summaries.len();
        let axes = Vec::from_iter((count > 1).then(|| Axis::new(Labels::Count(count))));
        Variable {
            name: name.to_owned(),
            axes,
            elements: (0..count).collect(),
            summaries: Summaries::Each(summaries),
            rotates: false,
        }
    }

    fn drawn(rhat: f64, ess: f64) -> Summary {
        Summary::Drawn { moments: MOMENTS, rhat: Some(rhat), ess_bulk: Some(ess), ess_tail: None, mcse_mean: None }
    }

    #[test]
    fn each_kind_of_summary_has_its_columns() {
        let variables = [
            variable("a", vec![Summary::Exact(Moments { sd: None, ..MOMENTS })]),
            variable("tau", vec![drawn(1.002, 3811.6)]),
            Variable { rotates: true, ..variable("u", vec![drawn(2.5, 4.0)]) },
            variable("b", vec![Summary::Estimate(-0.012_345_678)]),
            variable(
                "sky",
                Summaries::of_probs(vec!["sun".to_owned(), "rain".to_owned()], vec![0.75, 0.25]).iter().collect(),
            ),
        ];
        insta::assert_snapshot!(tables(&variables, &[]).0.join("\n"), @r"
              mean     sd     5%    50%    95%  R-hat   ESS  tail ESS
        a    1.500  –      1.100  1.500  1.900
        tau  1.500  0.250  1.100  1.500  1.900  1.002  3812         –
        u    1.500  0.250  1.100  1.500  1.900  *         *         *
        * not meaningful: this node can rotate or be relabelled, as the notes say

             estimate
        b  -0.0123457

             probability
        sky  sun: 0.750  rain: 0.250
        ");
    }

    #[test]
    fn an_abbreviated_array_owns_up_to_its_worst_element() {
        let mut summaries = vec![drawn(1.0, 4000.0); 100];
        summaries[40] = drawn(1.31, 900.0);
        summaries[60] = drawn(1.02, 17.0);
        let variables = [variable("w", summaries)];

        let (lines, abbreviated) = tables(&variables, &[]);
        assert_eq!((lines.len(), abbreviated), (10, Some("w")));
        assert_eq!(lines[5], "… 92 more, highest R-hat 1.310, lowest ESS 17");
        assert_eq!(tables(&variables, &["w".to_owned()]).0.len(), 101);
    }
}
