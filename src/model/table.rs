//! Numbers that a model writes out in full, as nested vectors or as the arms of a `match`, held as one array.

use std::hash::Hash;
use std::sync::Arc;

use super::term::digest;
use super::{Binary, Extent, Kind, Model, PlateId, Term, ValueType};
use crate::fault::Span;

/// The combinations that the arms of a table may cover, on average.
const MOST_FOR_AN_ARM: f64 = 256.0;

#[derive(Debug)]
pub struct Table {
    /// The last axis is the fastest.
    pub numbers: Arc<Vec<f64>>,
    pub lengths: Vec<usize>,
    /// The types of the subjects of a `match`, which are the first axes.
    subjects: Vec<ValueType>,
    /// Nested vectors are one arm, with no patterns.
    arms: Vec<Arm>,
    pub(super) identity: u128,
}

#[derive(Debug)]
pub struct Arm {
    /// For each subject, the position from 0 that it must have, if any.
    pub patterns: Vec<Option<usize>>,
    pub numbers: Vec<f64>,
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
    /// None if no arm fits some combination, or if the arms cover many times their own number.
    pub fn new(arms: Vec<Arm>, lengths: Vec<usize>, subjects: Vec<ValueType>) -> Option<Self> {
        let sizes = &lengths[..subjects.len()];
        let covered = |arm: &Arm| {
            let open = arm.patterns.iter().zip(sizes).filter(|(pattern, _)| pattern.is_none());
            open.map(|(_, &size)| size as f64).product::<f64>()
        };
        let (covered, wanted) = (arms.iter().map(covered).sum(), sizes.iter().map(|&size| size as f64).product());
        (wanted..=MOST_FOR_AN_ARM * arms.len() as f64).contains(&covered).then_some(())?;
        let mut rows = vec![None; wanted as usize];
        arms.iter().rev().for_each(|arm| mark(&mut rows, sizes, &arm.patterns, &arm.numbers));
        let numbers = rows.into_iter().collect::<Option<Vec<&[f64]>>>()?.concat();
        let identity = digest(|hasher| (bytemuck::cast_slice::<f64, u64>(&numbers), &lengths, &subjects).hash(hasher));
        Some(Self { numbers: Arc::new(numbers), lengths, subjects, arms, identity })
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
        let (Table { lengths, subjects, arms, .. }, term) = (&*self.table, |kind| Term::new(kind, span));
        let result = |arm: &Arm| {
            let mut items: Vec<Term> = arm.numbers.iter().map(|&number| term(Kind::Number(number))).collect();
            for axis in (subjects.len()..lengths.len()).rev() {
                let (at, plate) = (&self.at[axis], self.plates[axis]);
                let pick = |items: &[Term]| match at.item_of(items).filter(|_| plate.is_none()) {
                    Some(item) => item.clone(),
                    None => term(Kind::Pick(at.clone(), items.to_vec(), plate)),
                };
                items = items.chunks(lengths[axis]).map(pick).collect();
            }
            items.remove(0)
        };
        let test = |(axis, pattern): (usize, &Option<usize>)| {
            let value = match (subjects[axis], (*pattern)?) {
                (ValueType::Label(plate), position) => match &model[model[plate].set].extent {
                    Extent::Labels(labels) => Kind::Label(plate, labels[position].clone()),
                    _ => Kind::Label(plate, (position + 1).to_string()),
                },
                (_, value) => Kind::Number(value as f64),
            };
            Some(term(Kind::Binary(Binary::Eq, self.at[axis].clone(), term(value))))
        };
        let (last, earlier) = arms.split_last().expect("a table is never empty");
        earlier.iter().rfold(result(last), |otherwise, arm| {
            let tests = arm.patterns.iter().enumerate().filter_map(test);
            match tests.reduce(|a, b| term(Kind::Binary(Binary::And, a, b))) {
                Some(condition) => term(Kind::If(condition, result(arm), otherwise)),
                None => result(arm),
            }
        })
    }
}

/// Gives these numbers to each row that the patterns fit.
fn mark<'a>(rows: &mut [Option<&'a [f64]>], sizes: &[usize], patterns: &[Option<usize>], numbers: &'a [f64]) {
    let Some((pattern, later)) = patterns.split_first() else { return rows[0] = Some(numbers) };
    let parts = rows.chunks_mut(rows.len() / sizes[0]).skip(pattern.unwrap_or(0));
    parts.take(if pattern.is_some() { 1 } else { sizes[0] }).for_each(|part| mark(part, &sizes[1..], later, numbers));
}
