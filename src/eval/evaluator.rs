//! Compiled terms, and the ways to run them: chunk by chunk, folded in parallel, or into an array.

use std::ops::Range;
use std::sync::Arc;

use rayon::prelude::*;

use super::code::Code;
use super::stage::{self, Stage, Watch};
use super::{Chunk, Domain, Values, machine};
use crate::model::{Index, Term};

/// A term to evaluate on each row, once for every combination of `inner` that a reduction would visit.
#[derive(Clone, Debug)]
pub struct Output {
    pub term: Term,
    pub inner: Vec<Index>,
}

impl From<Term> for Output {
    fn from(term: Term) -> Self {
        Self { term, inner: Vec::new() }
    }
}

/// A clone shares the code, and the hoisted arrays until they change.
#[derive(Clone, Debug)]
pub struct Evaluator {
    pub(super) code: Arc<Code>,
    pub(super) stages: Vec<Stage>,
    pub(super) watch: Watch,
    pub(super) cache: Arc<Vec<f64>>,
}

impl Evaluator {
    pub fn domain(&self) -> &Domain {
        &self.code.domain
    }

    /// The same terms on other rows, with the same parts hoisted and shared. It must have been compiled for one use, on
    /// a plain list of the same indices, for only then does no address rest on the order of its rows.
    pub fn moved(&self, rows: Domain) -> Self {
        debug_assert!(!self.domain().is_grid() && self.domain().indices() == rows.indices());
        let mut moved = Self { code: Arc::new(Code { domain: rows, ..Code::clone(&self.code) }), ..self.clone() };
        moved.invalidate();
        moved
    }

    /// How many combinations an output's inner indices have.
    pub fn width(&self, output: usize) -> usize {
        stage::width(&self.code, output)
    }

    pub fn each(&mut self, values: &Values, visit: impl FnMut(&Chunk)) {
        self.each_in(values, 0..self.domain().len(), visit);
    }

    pub fn each_in(&mut self, values: &Values, rows: Range<usize>, mut visit: impl FnMut(&Chunk)) {
        self.refresh(values);
        machine::run(&self.code, &self.stages, values, rows, &mut visit);
    }

    /// Folds fixed spans of rows in parallel and merges them in order, so the result ignores the thread count.
    pub fn fold<T: Send>(
        &mut self,
        values: &Values,
        start: impl Fn() -> T + Sync,
        visit: impl Fn(&mut T, &Chunk) + Sync,
        merge: impl Fn(&mut T, T),
    ) -> T {
        self.refresh(values);
        let (len, span) = (self.domain().len(), stage::span(&self.code));
        let piece = |piece: usize| {
            let mut total = start();
            let rows = piece * span..len.min((piece + 1) * span);
            machine::run(&self.code, &self.stages, values, rows, &mut |chunk| visit(&mut total, chunk));
            total
        };
        if len <= span {
            return piece(0);
        }
        // A few pieces a thread at a time, because a total may be a large matrix.
        let (pieces, wave) = (len.div_ceil(span), 4 * rayon::current_num_threads());
        let waves = (0..pieces).step_by(wave).map(|first| first..pieces.min(first + wave));
        let mut totals = waves.flat_map(|wave| wave.into_par_iter().map(piece).collect::<Vec<_>>());
        let mut total = totals.next().unwrap_or_else(&start);
        totals.for_each(|next| merge(&mut total, next));
        total
    }

    /// The first output, row by row with inner indices fastest. It is computed again only if what it reads has changed.
    pub fn array(&mut self, values: &Values) -> &[f64] {
        self.update(values);
        &self.cache
    }

    /// Brings `array` up to date, and tells whether it had to.
    pub fn update(&mut self, values: &Values) -> bool {
        let changed = self.watch.changed(values);
        if changed {
            self.refresh(values);
            let len = self.domain().len() * self.width(0);
            let cache = Arc::make_mut(&mut self.cache);
            cache.resize(len, 0.0);
            stage::fill(&self.code, &self.stages, values, cache);
        }
        changed
    }

    /// Visits `array` if what it reads has changed, and tells whether it has. A whole node is visited where it lies.
    pub fn visit_if_changed(&mut self, values: &Values, visit: impl FnOnce(&[f64])) -> bool {
        let whole =
            self.code.whole_node().map(|node| values.get(node)).filter(|node| node.len() == self.domain().len());
        let changed = if whole.is_some() { self.watch.changed(values) } else { self.update(values) };
        if changed {
            visit(whole.unwrap_or(&self.cache));
        }
        changed
    }

    /// Makes the next `update` compute the array again.
    pub fn invalidate(&mut self) {
        self.watch.reset();
    }

    /// What `array` last gave.
    pub fn cached(&self) -> &[f64] {
        &self.cache
    }

    pub fn scalar(&mut self, values: &Values) -> f64 {
        self.array(values)[0]
    }

    pub fn into_vec(mut self, values: &Values) -> Vec<f64> {
        self.update(values);
        Arc::unwrap_or_clone(self.cache)
    }

    /// Computes the hoisted arrays that are out of date. Doing so before cloning lets the clones share them.
    pub fn refresh(&mut self, values: &Values) {
        for next in 0..self.stages.len() {
            let (earlier, rest) = self.stages.split_at_mut(next);
            if rest[0].watch.changed(values) {
                rest[0].compute(earlier, values);
            }
        }
    }
}
