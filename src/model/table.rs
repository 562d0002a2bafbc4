//! Numbers that a model writes out in full, as nested vectors or as the arms of a `match`, held as one array.

use std::hash::Hash;
use std::sync::Arc;

use super::term::digest;
use super::{Binary, Extent, Kind, Model, PlateId, Term, ValueType};
use crate::fault::Span;

#[derive(Debug)]
pub struct Table {
    /// The last axis is the fastest.
    pub numbers: Arc<Vec<f64>>,
    pub lengths: Vec<usize>,
    /// The types of the subjects of a `match`, which are the first axes.
    subjects: Vec<ValueType>,
    pub(super) identity: u128,
}

/// An element of a table.
#[derive(Clone, Debug)]
pub struct Entry {
    pub table: Arc<Table>,
    /// The value of each subject, and then the position in each vector.
    pub at: Vec<Term>,
    /// For each axis, any plate that it must be as long as.
    pub plates: Vec<Option<PlateId>>,
}

impl Table {
    pub fn new(numbers: Vec<f64>, lengths: Vec<usize>, subjects: Vec<ValueType>) -> Self {
        let identity = digest(|hasher| (bytemuck::cast_slice::<f64, u64>(&numbers), &lengths, &subjects).hash(hasher));
        Self { numbers: Arc::new(numbers), lengths, subjects, identity }
    }

    /// The value that stands for the first position on an axis.
    fn least(&self, axis: usize) -> f64 {
        if self.subjects.get(axis) == Some(&ValueType::Binary) { 0.0 } else { 1.0 }
    }

    /// The number where `Entry::at` has these values, unless one is out of range.
    pub fn get(&self, at: &[f64]) -> Option<f64> {
        let cell = at.iter().zip(&self.lengths).enumerate().try_fold(0, |cell, (axis, (value, &length))| {
            let position = value - self.least(axis);
            (position.fract() == 0.0 && (0.0..length as f64).contains(&position))
                .then(|| cell * length + position as usize)
        })?;
        Some(self.numbers[cell])
    }
}

impl Entry {
    /// The position from 1 on each axis, and the length of that axis.
    pub fn positions(&self) -> impl Iterator<Item = (Term, usize)> {
        let from_one = |(axis, at): (usize, &Term)| match self.table.least(axis) {
            0.0 => at.clone() + Term::number(1.0),
            _ => at.clone(),
        };
        self.at.iter().enumerate().map(from_one).zip(self.table.lengths.iter().copied())
    }

    /// Each plate that an axis must be as long as, with the length of that axis.
    pub fn demands(&self) -> impl Iterator<Item = (PlateId, usize)> {
        self.plates.iter().zip(&self.table.lengths).filter_map(|(plate, &length)| Some(((*plate)?, length)))
    }

    /// The same value as conditions and vectors, with a term for every number.
    pub fn spelt_out(&self, model: &Model, span: Option<Span>) -> Term {
        let (Table { numbers, lengths, subjects, .. }, term) = (&*self.table, |kind| Term::new(kind, span));
        let mut rows: Vec<Term> = numbers.iter().map(|&number| term(Kind::Number(number))).collect();
        for axis in (subjects.len()..lengths.len()).rev() {
            let pick = |items: &[Term]| term(Kind::Pick(self.at[axis].clone(), items.to_vec(), self.plates[axis]));
            rows = rows.chunks(lengths[axis]).map(pick).collect();
        }
        let test = |axis: usize, row: usize| {
            let position = row / lengths[axis + 1..subjects.len()].iter().product::<usize>() % lengths[axis];
            let value = match subjects[axis] {
                ValueType::Label(plate) => match &model[model[plate].set].extent {
                    Extent::Labels(labels) => Kind::Label(plate, labels[position].clone()),
                    _ => Kind::Label(plate, (position + 1).to_string()),
                },
                _ => Kind::Number(position as f64),
            };
            term(Kind::Binary(Binary::Eq, self.at[axis].clone(), term(value)))
        };
        let last = rows.pop().expect("a table is never empty");
        rows.into_iter().enumerate().rfold(last, |otherwise, (row, result)| {
            let tests = (1..subjects.len()).map(|axis| test(axis, row));
            let condition = tests.fold(test(0, row), |a, b| term(Kind::Binary(Binary::And, a, b)));
            term(Kind::If(condition, result, otherwise))
        })
    }
}
