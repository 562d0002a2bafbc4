//! Conditions that test single random nodes and end in numbers, as the table that a `match` of the same cases would be.
//!
//! Nothing here reports a fault. Whatever is not such a table is lowered in the usual way, which does.

use super::Checker;
use super::label::binary_value;
use super::numbers::{lengths_of, numbers_of};
use super::value::Value;
use crate::model::{NodeId, Table, ValueType, table};
use crate::syntax::ast::{Expr, ExprKind, Infix};

/// Fewer cases cost little as they are written.
const FEWEST_CASES: usize = 4;

/// A node, and the position from 0 that it must have.
type Test = (NodeId, usize);

#[derive(Default)]
struct Cases<'e> {
    /// Each node that is tested, with the first mention of it.
    subjects: Vec<(NodeId, &'e Expr)>,
    /// The first whose tests all hold gives the result.
    arms: Vec<(Vec<Test>, &'e Expr)>,
}

impl Checker<'_> {
    pub(super) fn conditional_numbers(&mut self, expr: &Expr) -> Option<Value> {
        let mut cases = Cases::default();
        self.add_cases(expr, Vec::new(), &mut cases).filter(|()| cases.arms.len() >= FEWEST_CASES)?;
        let lengths = lengths_of(cases.arms[0].1);
        let arm = |(tests, result): &(Vec<Test>, &Expr)| {
            let pattern = |&(node, _): &(NodeId, _)| tests.iter().find(|test| test.0 == node).map(|test| test.1);
            Some(table::Arm {
                patterns: cases.subjects.iter().map(pattern).collect(),
                numbers: numbers_of(result, &lengths)?,
            })
        };
        let arms = cases.arms.iter().map(arm).collect::<Option<_>>()?;
        let subjects = cases.subjects.iter().map(|(_, name)| self.lower(name)).collect::<Option<Vec<Value>>>()?;
        let (sizes, types) = (self.sizes(&subjects)?, subjects.iter().map(|subject| subject.values).collect());
        let terms = subjects.iter().map(|subject| subject.at(&[])).collect();
        Some(self.entries(Table::new(arms, [sizes, lengths].concat(), types)?, terms, expr.span))
    }

    /// Adds the cases of an expression that is reached where the `outer` tests hold.
    fn add_cases<'e>(&self, mut expr: &'e Expr, outer: Vec<Test>, cases: &mut Cases<'e>) -> Option<()> {
        while let ExprKind::If(parts) = &expr.kind {
            let mut tests = outer.clone();
            self.add_tests(&parts[0], &mut tests, &mut cases.subjects)?;
            self.add_cases(&parts[1], tests, cases)?;
            expr = &parts[2];
        }
        matches!(expr.kind, ExprKind::Number(..) | ExprKind::Vector(_)).then(|| cases.arms.push((outer, expr)))
    }

    fn add_tests<'e>(
        &self,
        condition: &'e Expr,
        tests: &mut Vec<Test>,
        subjects: &mut Vec<(NodeId, &'e Expr)>,
    ) -> Option<()> {
        let (subject, label, truth) = match &condition.kind {
            ExprKind::Infix(Infix::And, sides) => {
                return sides.iter().try_for_each(|side| self.add_tests(side, tests, subjects));
            }
            ExprKind::Infix(Infix::Eq, sides) => match &sides[1].kind {
                ExprKind::Text(text) | ExprKind::Number(_, text) => (&sides[0], Some(text), true),
                _ => return None,
            },
            ExprKind::Not(operand) => (&**operand, None, false),
            _ => (condition, None, true),
        };
        let ExprKind::Name(name) = &subject.kind else { return None };
        let node = self.node(name).filter(|_| !self.plates.contains_key(name.as_str()))?;
        // A table reads every subject, where a condition may be there to spare data that is missing.
        let is_single = self.model[node].axes.is_empty() && self.model[node].is_random();
        let position = match (self.model[node].values, label) {
            (ValueType::Label(plate), Some(text)) => self.model.label_position(plate, text)?,
            (ValueType::Binary, Some(text)) => binary_value(text)?.into(),
            (ValueType::Binary, None) => truth.into(),
            _ => return None,
        };
        if !subjects.iter().any(|known| known.0 == node) {
            subjects.push((node, subject));
        }
        (is_single && tests.iter().all(|test| test.0 != node)).then(|| tests.push((node, position)))
    }
}
