//! The references in a term, each with the loops and the conditions that it sits under, and the elements they reach.

use std::ops::Range;

use rustc_hash::FxHashSet;

use super::{Instance, row_name};
use crate::eval::Domain;
use crate::fault::{Fault, Result, Span};
use crate::model::{Array, Binary, Index, Kind, NodeId, Term};
use crate::numeric::simd::vectorize;

/// A `Kind::Ref` or a `Kind::Unmatched`, and when it is evaluated.
#[derive(Clone, Debug)]
pub struct Read {
    pub term: Term,
    /// Each with how many positions it visits.
    loops: Vec<(Index, usize)>,
    /// Only what is known before inference. A branch on an unknown may always be taken.
    guard: Option<Term>,
}

/// Who is reading, for messages.
#[derive(Clone, Copy)]
pub struct Reader {
    pub node: NodeId,
    pub span: Span,
}

impl Instance<'_> {
    /// The reads of a term that is free in `scope` and `inner`, an index before what it indexes.
    pub(super) fn reads(&self, term: &Term, scope: &[Index], inner: &[Index]) -> Vec<Read> {
        let loops = inner.iter().map(|&index| (index, self.values.size(index))).collect();
        let mut search = Search { instance: self, scope, loops, seen: FxHashSet::default(), found: Vec::new() };
        search.visit(term, None);
        search.found
    }
}

struct Search<'a> {
    instance: &'a Instance<'a>,
    scope: &'a [Index],
    loops: Vec<(Index, usize)>,
    seen: FxHashSet<(Term, Option<Term>)>,
    found: Vec<Read>,
}

impl Search<'_> {
    fn visit(&mut self, term: &Term, guard: Option<&Term>) {
        if !self.seen.insert((term.clone(), guard.cloned())) {
            return;
        }
        let values = &self.instance.values;
        match term.kind() {
            Kind::If(condition, a, b) => {
                self.visit(condition, guard);
                self.branch(a, guard, condition.clone());
                self.branch(b, guard, condition.negated_condition());
            }
            Kind::Binary(op @ (Binary::And | Binary::Or), a, b) => {
                self.visit(a, guard);
                self.branch(b, guard, if *op == Binary::And { a.clone() } else { a.negated_condition() });
            }
            Kind::Pick(position, items, _) => {
                self.visit(position, guard);
                for (place, item) in items.iter().enumerate().filter(|(_, item)| item.as_number().is_none()) {
                    self.branch(
                        item,
                        guard,
                        Term::binary(Binary::Eq, position.clone(), Term::number(place as f64 + 1.0)),
                    );
                }
            }
            Kind::Reduce(_, index, body) => self.within(body, guard, &[(*index, values.axis(index.plate).fitted)]),
            Kind::Matrix { over, body, at, .. } => {
                at.iter().for_each(|position| self.visit(position, guard));
                self.within(body, guard, &over.map(|index| (index, values.size(index))));
            }
            kind => {
                kind.children().into_iter().for_each(|child| self.visit(child, guard));
                if matches!(kind, Kind::Ref(..) | Kind::Unmatched(..)) {
                    self.found.push(Read { term: term.clone(), loops: self.loops.clone(), guard: guard.cloned() });
                }
                if let Some(body) = self.instance.model.unfold(term) {
                    self.visit(&body, guard);
                }
            }
        }
    }

    fn branch(&mut self, term: &Term, guard: Option<&Term>, condition: Term) {
        let known = Some(&condition).filter(|condition| !self.instance.is_open(condition));
        self.visit(term, Term::both(guard, known).as_ref());
    }

    fn within(&mut self, body: &Term, guard: Option<&Term>, bound: &[(Index, usize)]) {
        let (mut body, depth) = (body.clone(), self.loops.len());
        for &(index, count) in bound {
            let outer = self.scope.iter().copied().chain(self.loops.iter().map(|&(index, _)| index));
            let others = body.free().iter().copied().filter(|&other| other != index);
            let fresh = index.fresh(&outer.chain(others).collect::<Vec<_>>());
            body = body.rename(index, fresh);
            self.loops.push((fresh, count));
        }
        self.visit(&body, guard);
        self.loops.truncate(depth);
    }
}

/// The elements that a read reaches: on each row, `base + offset` for every one of `offsets`.
pub struct Reach {
    pub offsets: Vec<usize>,
    /// The positions that have to be computed, each with its axis and stride.
    computed: Vec<(Term, Index, usize)>,
}

impl Read {
    pub fn node(&self) -> Option<NodeId> {
        match self.term.kind() {
            Kind::Ref(node, _) => Some(*node),
            _ => None,
        }
    }

    /// Whether every position is an index, and so is sure to be in range.
    pub fn is_plain(&self) -> bool {
        self.term.kind().children().iter().all(|position| position.as_index().is_some())
    }

    pub fn reach(&self, instance: &Instance) -> Reach {
        let mut reach = Reach { offsets: vec![0], computed: Vec::new() };
        let Kind::Ref(node, at) = self.term.kind() else { return reach };
        let held = matches!(instance.values.array(*node), Some(Array::Dense(_)));
        let mut stride = 1_usize;
        for (position, &axis) in at.iter().zip(&instance.model[*node].axes).rev() {
            let alone = |index: Index| at.iter().chain(&self.guard).filter(|term| term.has_any(&[index])).count() == 1;
            let looped = self.loops.iter().find(|&&(index, _)| position.as_index() == Some(index) && alone(index));
            let whole = match looped {
                _ if instance.is_open(position) => Some(instance.values.size(axis)),
                Some(&(_, count)) if instance.values.array(*node).is_none() || held => {
                    Some(count.min(instance.values.size(axis)))
                }
                _ => None,
            };
            match whole {
                Some(count) if held => {
                    reach.offsets = (0..count)
                        .flat_map(|at| reach.offsets.iter().map(move |offset| offset + at * stride))
                        .collect();
                }
                Some(_) => {}
                None => reach.computed.push((position.clone(), axis, stride)),
            }
            stride = stride.saturating_mul(instance.values.size(axis));
        }
        reach
    }

    /// The terms that decide which elements are reached.
    pub fn deciding<'a>(&'a self, reach: &'a Reach) -> impl Iterator<Item = &'a Term> {
        reach.computed.iter().map(|(position, ..)| position).chain(&self.guard)
    }

    /// A quick proof that `scan` would meet no fault. It gives up on a plate of several sequences.
    pub fn stays_inside(&self, instance: &Instance, reach: &Reach, domain: &Domain) -> bool {
        let values = &instance.values;
        let mut is_inside = reach.computed.iter().all(|(_, axis, _)| values.axis(axis.plate).starts.is_none());
        if !is_inside {
            return false;
        }
        let wide = self.widened(domain, self.deciding(reach));
        instance.context().compile(&wide, self.outputs(reach)).each(values, |chunk| {
            let guards = chunk.column(reach.computed.len());
            for (step, &(_, axis, _)) in reach.computed.iter().enumerate() {
                let last = values.size(axis) as f64;
                let is_safe = |(&at, &guard): (&f64, &f64)| (guard == 0.0) | fits(at, last);
                is_inside &= vectorize(
                    #[inline(always)]
                    || chunk.column(step).iter().zip(guards).fold(true, |all, row| all & is_safe(row)),
                );
            }
        });
        is_inside
    }

    /// The computed positions, and then the guard.
    fn outputs<'a>(&'a self, reach: &'a Reach) -> impl Iterator<Item = Term> {
        reach
            .computed
            .iter()
            .map(|(position, ..)| position.clone())
            .chain([self.guard.clone().unwrap_or(Term::number(1.0))])
    }

    /// Visits each row of the domain on which the read happens, with its base, or with the fault if it leaves its plate.
    pub fn scan(
        &self,
        instance: &Instance,
        reach: &Reach,
        domain: &Domain,
        reader: Reader,
        mut visit: impl FnMut(usize, Result<usize, &dyn Fn() -> Fault>) -> Result<()>,
    ) -> Result<()> {
        let (model, values) = (instance.model, &instance.values);
        let wide = self.widened(domain, self.deciding(reach));
        let per_row = wide.len() / domain.len().max(1);
        // A computed position must stay in the sequence of the index that it is computed from.
        let origin = |(position, axis, _): &(Term, Index, usize)| {
            let cut = values.axis(axis.plate).starts.is_some() && position.as_index().is_none();
            let from = position.free().iter().find(|index| cut && model[index.plate].set == model[axis.plate].set)?;
            wide.indices().iter().position(|index| index == from)
        };
        let origins: Vec<Option<usize>> = reach.computed.iter().map(origin).collect();
        // Most rows are in the sequence of the row before, which `last` holds.
        let is_inside = |step: usize, row: usize, position: f64, last: &mut Range<usize>| {
            let axis = values.axis(reach.computed[step].1.plate);
            let Some(origin) = origins[step].map(|origin| wide.position(row, origin)) else {
                return fits(position, axis.size() as f64);
            };
            if !last.contains(&origin) {
                *last = axis.sequence(origin);
            }
            fits(position - last.start as f64, last.len() as f64)
        };
        let (mut outcome, mut bases) = (Ok(()), Vec::new());
        instance.context().compile(&wide, self.outputs(reach)).each(values, |chunk| {
            bases.clear();
            // As doubles they vectorise, and NaN marks one that has left its plate.
            bases.resize(chunk.len(), 0.0);
            for (step, &(_, axis, stride)) in reach.computed.iter().enumerate() {
                let (size, stride, positions) = (values.size(axis) as f64, stride as f64, chunk.column(step));
                let add = |(base, &at): (&mut f64, &f64)| {
                    *base += if fits(at, size) { (at - 1.0) * stride } else { f64::NAN }
                };
                vectorize(
                    #[inline(always)]
                    || bases.iter_mut().zip(positions).for_each(add),
                );
                if origins[step].is_some() {
                    let (rows, mut last) = (bases.iter_mut().zip(chunk.rows.clone()).zip(positions), 0..0);
                    let astray = rows.filter(|&((_, row), &at)| !is_inside(step, row, at, &mut last));
                    astray.for_each(|((base, _), _)| *base = f64::NAN);
                }
            }
            let fault = |row: usize| {
                let position = |step: usize| chunk.column(step)[row - chunk.rows.start];
                let step =
                    (0..origins.len()).find(|&step| !is_inside(step, row, position(step), &mut (0..0))).unwrap_or(0);
                let who = row_name(model, values, reader.node, &wide, row);
                self.outside(instance, &who, reach.computed[step].1, position(step), reader)
            };
            let rows = bases.iter().zip(chunk.rows.clone()).zip(chunk.column(origins.len()));
            if outcome.is_ok() {
                outcome = rows.filter(|(_, guard)| guard.abs() > 0.0).try_for_each(|((base, row), _)| {
                    let own = if per_row > 1 { row / per_row } else { row };
                    if base.is_nan() { visit(own, Err(&|| fault(row))) } else { visit(own, Ok(*base as i64 as usize)) }
                });
            }
        });
        outcome
    }

    /// The domain, times the loops that these terms vary over.
    pub fn widened<'t>(&self, domain: &Domain, terms: impl Iterator<Item = &'t Term>) -> Domain {
        let free: Vec<Index> = terms.flat_map(Term::free).copied().collect();
        let varying = self.loops.iter().filter(|(index, _)| free.contains(index));
        varying.fold(domain.clone(), |domain, &(index, count)| domain.times(index, count))
    }

    pub fn guard(&self) -> Option<&Term> {
        self.guard.as_ref()
    }

    fn outside(&self, instance: &Instance, who: &str, axis: Index, position: f64, reader: Reader) -> Fault {
        let (model, size) = (instance.model, instance.values.size(axis));
        let (read, plate) = (self.node().map_or("", |node| &model[node].name), &model[axis.plate].name);
        let why = match position {
            _ if position.fract() != 0.0 => "which is not a whole number".to_owned(),
            _ if (1.0..=size as f64).contains(&position) => "which is in another sequence".to_owned(),
            _ => format!("whose positions run from 1 to {size}"),
        };
        let fault = Fault::new(format!("`{who}` reads `{read}` at position {position} of `{plate}`, {why}"))
            .at(self.term.span().unwrap_or(reader.span), "this index leaves its plate");
        match position.fract() == 0.0 {
            true => fault.help(format!(
                "treat the ends apart, as with `where not first({plate})` or `if first({plate}) then … else …`"
            )),
            false => fault,
        }
    }
}

/// Whether a number is one of the positions from 1 to `last`.
#[inline(always)]
fn fits(at: f64, last: f64) -> bool {
    (at >= 1.0) & (at <= last) & (at.trunc() == at)
}
