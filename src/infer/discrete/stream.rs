//! The cells of a table that has no slopes, worked out a chunk at a time.

use rayon::prelude::*;

use super::table::{Weigher, take_scores};
use crate::distribution::{Components, Family, Operand};
use crate::eval::{Domain, Evaluator, Values};
use crate::infer::tape::{Draft, Workshop};
use crate::model::Term;

/// About so many cells make a task.
const SPAN: usize = 1 << 17;

/// With fewer rows, a table is not worth a second pair of evaluators.
const FEWEST_CROSSED: usize = 16;

#[derive(Clone)]
pub struct Stream {
    /// Absent for a score.
    law: Option<Weigher>,
    evaluator: Evaluator,
    operands: Vec<Operand>,
    crossed: Option<Crossed>,
}

/// A density whose value goes with the row alone, and whose arguments go with the state alone.
#[derive(Clone)]
struct Crossed {
    family: Family,
    value: Evaluator,
    arguments: Evaluator,
}

impl Stream {
    pub fn of_score(term: Evaluator) -> Self {
        Self { law: None, evaluator: term, operands: Vec::new(), crossed: None }
    }

    /// For a univariate density, on a table that has a factor for each of `rows`.
    pub fn of_density(workshop: &Workshop, rows: &Domain, draft: &Draft, law: Weigher) -> Self {
        let terms = Vec::from_iter(draft.operands.iter().map(|(term, _)| term.clone()));
        let operand = |(place, term): (usize, &Term)| Operand {
            is_shared: place > 0 && !term.has_any(draft.domain.indices()),
            varies: true,
            ..Operand::default()
        };
        Self {
            crossed: Crossed::new(workshop, rows, &draft.domain, law.family, &terms),
            operands: terms.iter().enumerate().map(operand).collect(),
            evaluator: workshop.constants(&draft.domain, terms),
            law: Some(law),
        }
    }

    /// Lets its clones share what is hoisted.
    pub fn refresh(&mut self, values: &Values) {
        self.evaluator.refresh(values);
        self.crossed.iter_mut().for_each(|crossed| crossed.value.refresh(values));
    }

    /// Tells whether any cell is NaN.
    pub fn write_all(&mut self, values: &Values, logs: &mut [f64]) -> bool {
        let span = SPAN.next_multiple_of(self.crossed.as_ref().map_or(1, Crossed::width));
        if logs.len() <= span {
            return self.write(values, 0, logs);
        }
        self.refresh(values);
        let spans = logs.par_chunks_mut(span).enumerate();
        spans.map(|(at, logs)| self.clone().write(values, at * span, logs)).reduce(|| false, |a, b| a | b)
    }

    /// The same for the cells of some whole rows, from the `first` cell on.
    pub fn write(&mut self, values: &Values, first: usize, logs: &mut [f64]) -> bool {
        let (Self { law, evaluator, operands, crossed }, mut is_spoilt) = (self, false);
        if crossed.as_mut().is_some_and(|crossed| crossed.write(values, first, logs)) {
            return false;
        }
        evaluator.each_in(values, first..first + logs.len(), |chunk| {
            for (place, operand) in operands.iter_mut().enumerate() {
                let len = if operand.is_shared { 1 } else { chunk.len() };
                chunk.column(place)[..len].clone_into(&mut operand.values);
            }
            let logs = &mut logs[chunk.rows.start - first..][..chunk.len()];
            is_spoilt |= match law {
                Some(law) => law.weigh(operands, logs),
                None => take_scores(chunk.column(0), logs),
            };
        });
        is_spoilt
    }
}

impl Crossed {
    fn new(workshop: &Workshop, rows: &Domain, cells: &Domain, family: Family, terms: &[Term]) -> Option<Self> {
        let (slots, (value, arguments)) = (cells.indices().strip_prefix(rows.indices())?, terms.split_first()?);
        let states = Domain::grid(slots, workshop.values);
        let is_plain = Components::covers(family) && arguments.len() == family.parameters().len();
        let is_crossed = !value.has_any(slots) && !arguments.iter().any(|term| term.has_any(rows.indices()));
        (is_plain && is_crossed && rows.len() >= FEWEST_CROSSED && rows.len() * states.len() == cells.len()).then(
            || Self {
                family,
                value: workshop.constants(rows, [value.clone()]),
                arguments: workshop.constants(&states, arguments.iter().cloned()),
            },
        )
    }

    fn width(&self) -> usize {
        self.arguments.domain().len()
    }

    /// False if anything is out of the ordinary.
    fn write(&mut self, values: &Values, first: usize, logs: &mut [f64]) -> bool {
        let (width, mut arguments) = (self.width(), vec![Vec::new(); self.family.parameters().len()]);
        assert!(first.is_multiple_of(width) && logs.len().is_multiple_of(width));
        self.arguments.each(values, |chunk| {
            arguments.iter_mut().enumerate().for_each(|(place, own)| own.extend(chunk.column(place)));
        });
        let Some(components) = Components::new(self.family, &arguments) else { return false };
        let mut is_sound = true;
        self.value.each_in(values, first / width..(first + logs.len()) / width, |chunk| {
            is_sound &= components.each(chunk.column(0), &mut logs[chunk.rows.start * width - first..]);
        });
        is_sound
    }
}
