//! `match`: a chain of conditions, and the search for a combination that no arm covers.

use rustc_hash::FxHashSet;

use super::label::Wanted;
use super::value::{Pen, Value};
use super::{Checker, all, counted};
use crate::fault::{Fault, Span};
use crate::model::{Binary, Extent, Index, Kind, NodeId, Role, Term, ValueType};
use crate::syntax::ast::{Arm, Expr};

/// Coverage is a hard problem in general. Past this many steps it is left to be judged as the model runs.
const COVERAGE_STEPS: usize = 2_000_000;

/// For each subject, the value that an arm asks of it, if any.
type Patterns = Vec<Option<Term>>;

enum Coverage {
    Complete,
    /// The position, from 0, of each subject in a combination that no arm fits.
    Missing(Vec<usize>),
    Unknown,
}

impl Checker<'_> {
    pub(super) fn table(
        &mut self,
        subjects: &[Expr],
        arms: &[Arm],
        wanted: Option<Wanted>,
        span: Span,
    ) -> Option<Value> {
        let subjects = self.repeated(span, |checker| all(subjects.iter().map(|subject| checker.lower(subject))));
        if wanted.is_none()
            && let Some(table) = subjects.as_ref().and_then(|subjects| self.matched_numbers(subjects, arms, span))
        {
            return Some(table);
        }
        let results = arms.iter().map(|arm| &arm.value).collect();
        let results = self.under(subjects.as_deref().unwrap_or_default(), |checker| checker.branches(results, wanted));
        let subjects = subjects?;
        let terms = all(subjects.iter().map(|subject| self.spread(subject, &[], "`match`")));
        let patterns = all(arms.iter().map(|arm| self.patterns(arm, &subjects)))?;
        self.all_reachable(arms, &patterns)?;
        let complete = self.covered(&subjects, &patterns, span)?;
        let (terms, (results, values), pen) = (terms?, results?, self.pen(span));
        // The rows of a prediction can take an index past the count of its plate.
        let may_outgrow = |index: Index| matches!(self.extent(index.plate), Extent::Count(_));
        let is_computed = |node: &NodeId| matches!(self.model[*node].role, Role::Let(_));
        let may_stray = |term: &Term| match term.as_index() {
            Some(index) => may_outgrow(index),
            None => !self.keeps_its_type(term) && term.nodes().iter().any(is_computed),
        };
        let complete = complete && !terms.iter().any(may_stray);
        let conditions: Vec<Option<Term>> =
            patterns.iter().zip(arms).map(|(patterns, arm)| condition(self.pen(arm.span), &terms, patterns)).collect();
        let unmatched = pen.term(Kind::Unmatched(terms, subjects.iter().map(Value::plate).collect()));
        let chain = move |mut results: Vec<Term>| {
            let last = results.pop_if(|_| complete).unwrap_or_else(|| unmatched.clone());
            results.into_iter().zip(&conditions).rfold(last, |otherwise, (result, condition)| match condition {
                Some(condition) => pen.term(Kind::If(condition.clone(), result, otherwise)),
                None => result,
            })
        };
        Some(self.zip(results, span, chain)?.of(values))
    }

    fn patterns(&mut self, arm: &Arm, subjects: &[Value]) -> Option<Patterns> {
        let patterns = arm.patterns.iter().map(|pattern| (!pattern.is_wildcard()).then_some(&pattern.word));
        if arm.patterns.len() == 1 && patterns.clone().all(|pattern| pattern.is_none()) {
            return Some(vec![None; subjects.len()]);
        }
        if arm.patterns.len() != subjects.len() {
            let message = format!(
                "this arm has {}, but the `match` has {}",
                counted(arm.patterns.len(), "pattern"),
                counted(subjects.len(), "value")
            );
            return self.fail(
                Fault::new(message).at(arm.span, "here").help("give one pattern for each value; `_` fits anything"),
            );
        }
        all(patterns.zip(subjects).map(|(pattern, subject)| match pattern {
            Some(word) => Some(Some(self.label_value(subject.values, word)?.at(&[]))),
            None => Some(None),
        }))
    }

    /// An arm that repeats an earlier one is a slip in a table.
    fn all_reachable(&mut self, arms: &[Arm], patterns: &[Patterns]) -> Option<()> {
        let mut seen = FxHashSet::default();
        let Some(again) = patterns.iter().position(|patterns| !seen.insert(patterns)) else { return Some(()) };
        let first = patterns.iter().position(|earlier| *earlier == patterns[again])?;
        let fault = Fault::new("this arm repeats an earlier one, so it is never taken");
        self.fail(fault.at(arms[again].span, "never taken").at(arms[first].span, "this one fits first"))
    }

    /// Whether a subject is sure to be one of the values of its type. An index can outgrow it, and a `let` is unchecked.
    pub(super) fn keeps_its_type(&self, subject: &Term) -> bool {
        match subject.kind() {
            Kind::Ref(node, _) => matches!(self.model[*node].role, Role::Random { .. } | Role::Data),
            kind => matches!(kind, Kind::Binary(..) | Kind::Unary(..)),
        }
    }

    /// How many values each subject can take, if the model says.
    pub(super) fn sizes(&self, subjects: &[Value]) -> Option<Vec<usize>> {
        let size =
            |subject: &Value| if subject.values == ValueType::Binary { Some(2) } else { self.size(subject.plate()?) };
        subjects.iter().map(size).collect()
    }

    /// Whether some arm is sure to fit. It is a fault if some combination surely fits none.
    fn covered(&mut self, subjects: &[Value], patterns: &[Patterns], span: Span) -> Option<bool> {
        let Some(sizes) = self.sizes(subjects) else {
            return Some(patterns.iter().any(|arm| arm.iter().all(Option::is_none)));
        };
        let position = |pattern: &Option<Term>| match pattern.as_ref()?.kind() {
            Kind::Label(plate, label) => self.model.label_position(*plate, label),
            _ => pattern.as_ref()?.as_number().map(|number| number as usize),
        };
        let rows: Vec<Vec<Option<usize>>> = patterns.iter().map(|arm| arm.iter().map(position).collect()).collect();
        let positions =
            match coverage(&rows.iter().map(Vec::as_slice).collect::<Vec<_>>(), &sizes, &mut { COVERAGE_STEPS }) {
                Coverage::Complete => return Some(true),
                Coverage::Unknown => return Some(false),
                Coverage::Missing(positions) => positions,
            };
        let label = |(subject, position): (&Value, usize)| match subject.plate().map(|plate| self.extent(plate)) {
            Some(Extent::Labels(labels)) => labels[position].clone(),
            Some(_) => (position + 1).to_string(),
            None => position.to_string(),
        };
        let combination = subjects.iter().zip(positions).map(label).collect::<Vec<_>>().join(", ");
        let heading = Span { end: subjects.last()?.span.end, ..span };
        let fault =
            Fault::new(format!("no arm of this `match` fits `{combination}`")).at(heading, "a combination is missing");
        self.fail(
            fault.help(format!("add `{combination} => …`, or end with `{} => …`", vec!["_"; sizes.len()].join(", "))),
        )
    }
}

/// What must hold for an arm to fit, unless it always does.
fn condition(pen: Pen, subjects: &[Term], patterns: &Patterns) -> Option<Term> {
    let tests = subjects
        .iter()
        .zip(patterns)
        .filter_map(|(subject, pattern)| Some(pen.binary(subject.clone(), Binary::Eq, pattern.clone()?)));
    tests.reduce(|a, b| pen.binary(a, Binary::And, b))
}

/// Splits the arms on the first subject. The values that no arm names behave alike, so one stands for them all.
fn coverage(rows: &[&[Option<usize>]], sizes: &[usize], steps: &mut usize) -> Coverage {
    if rows.is_empty() {
        return Coverage::Missing(vec![0; sizes.len()]);
    }
    if rows.iter().any(|row| row.iter().all(Option::is_none)) {
        return Coverage::Complete;
    }
    let mut values: Vec<usize> = rows.iter().filter_map(|row| row[0]).collect();
    values.sort_unstable();
    values.dedup();
    values.extend((0..sizes[0]).find(|value| values.binary_search(value).is_err()));
    for value in values {
        let Some(left) = steps.checked_sub(rows.len()) else { return Coverage::Unknown };
        *steps = left;
        let fitting: Vec<_> =
            rows.iter().filter(|row| row[0].is_none_or(|asked| asked == value)).map(|row| &row[1..]).collect();
        match coverage(&fitting, &sizes[1..], steps) {
            Coverage::Complete => {}
            Coverage::Missing(rest) => return Coverage::Missing([vec![value], rest].concat()),
            Coverage::Unknown => return Coverage::Unknown,
        }
    }
    Coverage::Complete
}
