//! When a literal is a label, and whether its plate has it.

use super::value::Value;
use super::{Checker, all};
use crate::fault::{Fault, Span, listed, nearest};
use crate::model::{Binary, Extent, Kind, NodeId, PlateId, Term, ValueType};
use crate::syntax::ast::{Expr, ExprKind, Word};

/// The labels that an expression is expected to give, and which literals spell them besides quoted text.
#[derive(Clone, Copy)]
pub struct Wanted {
    pub values: ValueType,
    numbers: bool,
    names: bool,
}

impl Wanted {
    /// In a computed index, a number is a position.
    pub fn position(plate: PlateId) -> Self {
        Self { values: ValueType::Label(plate), numbers: false, names: false }
    }

    pub fn value(values: ValueType) -> Self {
        Self { values, numbers: true, names: false }
    }

    /// In evidence, a label needs no quotes.
    pub fn evidence(values: ValueType) -> Self {
        Self { values, numbers: true, names: true }
    }
}

impl Checker<'_> {
    /// Lowers an expression that must not give the labels of any other plate.
    pub(super) fn labelled(&mut self, expr: &Expr, wanted: Wanted) -> Option<Value> {
        let value = self.lower_as(expr, Some(wanted))?;
        match (value.values, wanted.values) {
            (ValueType::Label(used), ValueType::Label(plate)) if !self.same_set(used, plate) => {
                self.fail(self.wrong_plate(used, plate, "the statement", expr.span))
            }
            _ => Some(value),
        }
    }

    /// The label that an expression spells, if it is one.
    pub(super) fn literal(&self, expr: &Expr, wanted: Wanted) -> Option<Word> {
        let is_label = |name: &str| match wanted.values {
            ValueType::Label(plate) if self.has_label(plate, name) == Some(true) => true,
            _ => self.node(name).is_none() && !self.plates.contains_key(name),
        };
        let text = match &expr.kind {
            ExprKind::Text(text) => text,
            ExprKind::Number(_, text) if wanted.numbers => text,
            ExprKind::Name(name) if wanted.names && is_label(name) => name,
            _ => return None,
        };
        Some(Word { text: text.clone(), span: expr.span })
    }

    /// A label of a plate, a spelling of 0 or 1, or a number, as `values` asks.
    pub(super) fn label_value(&mut self, values: ValueType, word: &Word) -> Option<Value> {
        let (text, span, pen) = (word.text.as_str(), word.span, self.pen(word.span));
        let term = match values {
            ValueType::Label(plate) => self.label(plate, word)?,
            ValueType::Binary => match binary_value(text) {
                Some(value) => pen.number(value.into()),
                None => {
                    let fault = Fault::new(format!("`{text}` is not a binary value")).at(span, "expected 0 or 1");
                    return self.fail(fault.help("write 0 or 1, false or true, or no or yes"));
                }
            },
            ValueType::Number => match text.parse::<f64>() {
                Ok(number) if number.is_finite() => pen.number(number),
                _ => return self.stray_label(text, span),
            },
        };
        Some(Value::scalar(term, span).of(values))
    }

    pub(super) fn label(&mut self, plate: PlateId, word: &Word) -> Option<Term> {
        let text = word.text.as_str();
        if self.has_label(plate, text) != Some(false) {
            return Some(self.pen(word.span).term(Kind::Label(plate, text.to_owned())));
        }
        let subject = match self.plates.get(self.plate_name(plate)) {
            Some(&named) if named == plate => format!("plate `{}`", self.plate_name(plate)),
            _ => "the node's type".to_owned(),
        };
        let fault = Fault::new(format!("{subject} has no label `{text}`")).at(word.span, "no such label");
        self.fail(match self.extent(plate) {
            Extent::Labels(labels) => {
                let shown = labels.iter().take(12).map(|label| format!("`{label}`"));
                let more = (labels.len() > 12).then(|| format!("{} more", labels.len() - 12));
                let near = nearest(text, labels.iter().map(String::as_str)).filter(|_| text.parse::<f64>().is_err());
                let guess = near.map_or(String::new(), |near| format!("; did you mean `{near}`?"));
                fault.help(format!("its labels are {}{guess}", listed(shown.chain(more))))
            }
            _ if text.starts_with('-') => {
                fault.help(format!("its last position is `size({})`", self.plate_name(plate)))
            }
            _ => fault.help(format!("its labels count from 1 to {}", self.size(plate)?)),
        })
    }

    /// Unknown until the data is read, for a plate that takes its labels from there.
    fn has_label(&self, plate: PlateId, text: &str) -> Option<bool> {
        self.size(plate).map(|_| self.model.label_position(plate, text).is_some())
    }

    /// A plate whose written labels include `text`.
    pub(super) fn plate_with(&self, text: &str) -> Option<PlateId> {
        let mut plates = (0..self.model.plates.len()).map(PlateId);
        plates.find(|&plate| self.has_label(plate, text) == Some(true))
    }

    pub(super) fn stray_label<T>(&mut self, text: &str, span: Span) -> Option<T> {
        let fault = Fault::new(format!("`{text}` is a label, but a number is expected here")).at(span, "a label");
        self.fail(
            fault.help(
                "a label can index a node, or be compared with a node that has a type, such as `data wool[n]: yarn`",
            ),
        )
    }

    /// The two sides of a comparison. A literal takes its meaning from the other side.
    pub(super) fn compared(&mut self, op: Binary, left: &Expr, right: &Expr) -> Option<Vec<Value>> {
        let is_literal = |expr: &Expr| matches!(expr.kind, ExprKind::Text(_) | ExprKind::Number(..));
        let equality = matches!(op, Binary::Eq | Binary::Ne);
        if is_literal(right) {
            let left = self.lower(left)?;
            let right = self.beside(&left, right, equality)?;
            return Some(vec![left, right]);
        }
        if is_literal(left) {
            let right = self.lower(right)?;
            return Some(vec![self.beside(&right, left, equality)?, right]);
        }
        let sides = all([self.lower(left), self.lower(right)])?;
        for (labels, other) in [(&sides[0], right), (&sides[1], left)] {
            if let ExprKind::Name(name) = &other.kind
                && equality
                && labels.plate().is_some()
                && self.node(name).is_some_and(|node| self.is_continuous(node))
            {
                let fault = Fault::new(format!("`{name}` is continuous, so a label never equals it"));
                return self.fail(fault.at(other.span, "a node").help(format!("a label goes in quotes: `\"{name}\"`")));
            }
        }
        match sides[0].plate().zip(sides[1].plate()) {
            // Two indices compare as positions, as in `time > lag`. The values of nodes compare as labels.
            Some((a, b)) if !self.same_set(a, b) && !sides.iter().all(is_index) => {
                let (a, b) = (self.plate_name(a), self.plate_name(b));
                let fault = Fault::new(format!("this compares a label of `{a}` with a label of `{b}`"));
                self.fail(
                    fault
                        .at(left.span, format!("of `{a}`"))
                        .at(right.span, format!("of `{b}`"))
                        .help("give both one type"),
                )
            }
            _ => Some(sides),
        }
    }

    /// As far as the statements that have been read can tell.
    fn is_continuous(&self, node: NodeId) -> bool {
        self.model[node].is_random()
            && !self.model[node].is_observed()
            && self.model.factors_of(node).next().is_some()
            && !self.model.is_discrete(node)
    }

    /// A number is a label if the plate's written labels include it, or beside a node whose labels may be numbers.
    /// Otherwise it is a position, as in `t > 1`.
    fn beside(&mut self, other: &Value, literal: &Expr, equality: bool) -> Option<Value> {
        let is_label = match (&literal.kind, other.plate()) {
            (ExprKind::Number(number, text), Some(plate)) => match self.extent(plate) {
                Extent::Labels(labels) => {
                    let is_position = number.fract() == 0.0 && (1.0..=labels.len() as f64).contains(number);
                    let numeric = labels.iter().any(|label| label.parse::<f64>().is_ok());
                    let as_position = if numeric { is_position && is_index(other) } else { is_position || !equality };
                    labels.contains(text) || !as_position
                }
                Extent::Count(_) => equality && !is_index(other),
                Extent::Data | Extent::Alias => !is_index(other),
            },
            (kind, _) => matches!(kind, ExprKind::Text(_)) && other.values != ValueType::Number,
        };
        self.lower_as(literal, is_label.then_some(Wanted::evidence(other.values)))
    }
}

pub fn binary_value(text: &str) -> Option<bool> {
    match text.to_lowercase().as_str() {
        "0" | "0.0" | "false" | "no" => Some(false),
        "1" | "1.0" | "true" | "yes" => Some(true),
        _ => None,
    }
}

fn is_index(value: &Value) -> bool {
    value.as_scalar().is_some_and(|term| term.as_index().is_some())
}
