//! Which terms are read from an array, be it a node's or one hoisted for the purpose, and at what address.

use std::sync::Arc;

use super::{Context, Lowering};
use crate::eval::code::{Address, CHUNK, Op, Register, Source};
use crate::eval::stage::{Finish, Stage};
use crate::eval::{Domain, Output};
use crate::model::{Array, Axis, Binary, Index, Kind, Labels, PlateFn, Reduction, Term};

/// The most values that hoisting may store. Past it, a term is computed again wherever it is needed.
const MAX_HOISTED: usize = 1 << 24;
/// The most rows whose places in an array are listed.
const MAX_LISTED: usize = 1 << 20;

/// An element of an array.
pub struct Place {
    source: Source,
    /// Each position and the size of its axis, last fastest.
    axes: Vec<(Term, usize)>,
    rows: Rows,
}

/// How an array's leading axis follows the rows of the domain, where `Place::axes` does not say.
enum Rows {
    Unrelated,
    InStep,
    Cells(Arc<Vec<u32>>),
}

#[derive(Clone, Copy)]
enum Hoist {
    /// Over every combination of its free indices.
    Grid,
    /// Over the rows of the domain, and its free loops.
    Rows,
}

impl Lowering<'_, '_> {
    /// Where a term is stored, if it is or should be. A hoisted one has `last` as its fastest axis.
    pub(super) fn place(&mut self, term: &Term, last: Option<Index>) -> Option<Place> {
        let Context { model, values, .. } = self.context;
        let dense = |source, axes: &[Index], at: &[Term]| {
            let axes = at.iter().cloned().zip(axes.iter().map(|&axis| values.size(axis))).collect();
            Some(Place { source, axes, rows: Rows::Unrelated })
        };
        let table = |table: Vec<f64>, at: &Term| {
            let axes = vec![(at.clone(), table.len())];
            Some(Place { source: Source::Table(Arc::new(table)), axes, rows: Rows::Unrelated })
        };
        match term.kind() {
            Kind::Index(_) => return None,
            Kind::Ref(node, at) => {
                let axes = &model[*node].axes;
                match (model[*node].body().filter(|_| !model.is_recursive_let(*node)), values.array(*node)) {
                    (Some(body), _) => {
                        let gathered =
                            at.iter().any(|position| position.as_index().is_none() && !position.free().is_empty());
                        if gathered && values.count(axes) <= self.runs(term).min(MAX_HOISTED) && !self.is_scanned(term)
                        {
                            return dense(Source::Stage(self.hoist(body, axes)), axes, at);
                        }
                    }
                    (None, Some(Array::Sparse { positions, .. })) => {
                        let plain = at
                            .iter()
                            .enumerate()
                            .all(|(axis, at)| at.as_index().and_then(|index| self.axis(index)) == Some(axis));
                        if let Some(cells) = self.code.domain.cells_of(positions).filter(|_| plain) {
                            let rows = cells.map_or(Rows::InStep, Rows::Cells);
                            return Some(Place { source: Source::Node(*node), axes: Vec::new(), rows });
                        }
                    }
                    (None, _) => return dense(Source::Node(*node), axes, at),
                }
            }
            Kind::Matrix { op, over, body, at } => {
                let outer = body.free().iter().filter(|index| !over.contains(index));
                let axes: Vec<Index> = outer.chain(over).copied().collect();
                let positions = axes[..axes.len() - 2].iter().map(|&index| Term::index(index)).chain(at.clone());
                let finish = Finish::Matrix { op: *op, side: values.size(over[0]) };
                let stage = self.stage(term, &Domain::grid(&axes, values), body.clone().into(), finish);
                return dense(Source::Stage(stage), &axes, &positions.collect::<Vec<_>>());
            }
            Kind::Plate(function, plate, at) => {
                if let Some(facts) = facts_of(*function, values.axis(*plate)) {
                    return table(facts, at);
                }
            }
            Kind::Pick(at, items, _) => {
                if let Some(items) = items.iter().map(|item| self.known(item)).collect() {
                    return table(items, at);
                }
            }
            Kind::Entry(entry) => {
                let source = Source::Table(entry.table.numbers.clone());
                return Some(Place { source, axes: entry.positions().collect(), rows: Rows::Unrelated });
            }
            _ => {}
        }

        let mut indices = term.free().to_vec();
        indices.sort_by_key(|&index| (Some(index) == last, self.level_of(&[index]), self.axis(index)));
        let at = |indices: &[Index]| indices.iter().map(|&index| Term::index(index)).collect::<Vec<_>>();
        match self.hoisting(term)? {
            Hoist::Grid => dense(Source::Stage(self.hoist(term, &indices)), &indices, &at(&indices)),
            Hoist::Rows => {
                indices.retain(|&index| self.axis(index).is_none());
                let axes = indices.iter().map(|&index| (Term::index(index), values.axis(index.plate).fitted)).collect();
                let (domain, output) = (self.code.domain.clone(), Output { term: term.clone(), inner: indices });
                Some(Place {
                    source: Source::Stage(self.stage(term, &domain, output, Finish::Keep)),
                    axes,
                    rows: Rows::InStep,
                })
            }
        }
    }

    fn hoisting(&mut self, term: &Term) -> Option<Hoist> {
        if self.root.as_ref() == Some(term) || self.is_scanned(term) {
            return None;
        }
        let (runs, size) = (self.runs(term), self.context.values.count(term.free()));
        // A long reduction on few rows is better run along the reduction.
        let narrow = !self.has_rows(term) || self.code.domain.len() < 32;
        let long = matches!(term.kind(), Kind::Reduce(_, index, _) if narrow && self.context.values.size(*index) >= 32);
        let reads = self.shared.reads(self.context.model, [term]);
        let constant = self.context.varying.is_some_and(|varying| !reads.iter().any(|node| varying[node.0]));
        if size <= MAX_HOISTED && (size * 2 <= runs || (long || constant) && size <= runs) {
            Some(Hoist::Grid)
        } else {
            (constant && self.has_rows(term) && runs <= MAX_HOISTED).then_some(Hoist::Rows)
        }
    }

    /// How many values of the term would be computed if it stayed where it is.
    fn runs(&self, term: &Term) -> usize {
        let rows = self.code.domain.len();
        self.passes().saturating_mul(if self.has_rows(term) { rows } else { rows.div_ceil(CHUNK) })
    }

    pub(super) fn has_rows(&self, term: &Term) -> bool {
        term.free().iter().any(|&index| self.axis(index).is_some())
    }

    fn is_scanned(&mut self, term: &Term) -> bool {
        let Context { model, scanned, .. } = self.context;
        !scanned.is_empty() && self.shared.reads(model, [term]).iter().any(|node| scanned.contains(node))
    }

    /// The stage that holds a term over the grid of these indices.
    fn hoist(&mut self, term: &Term, indices: &[Index]) -> usize {
        let key = (term.clone(), indices.to_vec());
        if let Some(&stage) = self.shared.hoisted.get(&key) {
            return stage;
        }
        let values = self.context.values;
        let domain = Domain::grid(indices, values);
        let stage = match term.kind() {
            Kind::Reduce(reduction, index, body) if domain.len() < 32 && values.size(*index) >= 32 => {
                let (along, extent) = (index.fresh(indices), values.axis(index.plate).fitted);
                let finish = Finish::Fold { reduction: *reduction, extent, len: domain.len() };
                self.stage(term, &domain.times(along, extent), body.rename(*index, along).into(), finish)
            }
            _ => self.stage(term, &domain, term.clone().into(), Finish::Keep),
        };
        self.shared.hoisted.insert(key, stage);
        stage
    }

    fn stage(&mut self, term: &Term, domain: &Domain, output: Output, finish: Finish) -> usize {
        let reads = self.shared.reads(self.context.model, [term]);
        // A stage that never changes is itself the store for its parts.
        let varying = self.context.varying.filter(|varying| reads.iter().any(|node| varying[node.0]));
        let context = Context { varying, ..self.context };
        let code = Lowering::new(context, self.shared, domain, Some(output.term.clone())).finish(&[output]);
        self.shared.stages.push(Stage::new(code, finish, &reads));
        self.shared.stages.len() - 1
    }

    pub(super) fn address(&mut self, Place { source, axes, rows }: Place) -> Address {
        let mut address =
            Address { source, base: 0, counters: Vec::new(), step: 0, along: None, offsets: Vec::new(), cells: None };
        let (mut along, mut computed, mut free, mut stride) = (Vec::new(), Vec::new(), Vec::new(), 1);
        for (position, size) in axes.iter().rev() {
            let index = position.as_index();
            let literal = self.known(position).filter(|at| at.fract() == 0.0 && (1.0..=*size as f64).contains(at));
            // An index of a longer plate than the axis has to be checked like any computed position.
            let fits = index.filter(|index| self.context.values.axis(index.plate).fitted <= *size);
            if let Some(counter) = fits.and_then(|index| self.counter(index)) {
                address.counters.push((counter, stride));
            } else if let Some(axis) =
                index.filter(|&index| self.context.values.size(index) <= *size).and_then(|index| self.axis(index))
            {
                along.push((axis, stride));
            } else if let Some(at) = literal {
                address.base += (at as usize - 1) * stride;
            } else {
                computed.push((self.lower(position), *size, stride));
                free.extend(position.free());
            }
            stride *= size;
        }
        match rows {
            Rows::Unrelated => {}
            Rows::InStep => address.step = stride,
            Rows::Cells(cells) => address.cells = Some(cells),
        }

        let (columns, uniform): (Vec<_>, Vec<_>) = computed.into_iter().partition(|(position, ..)| position.column);
        if let Some(step) = self.code.domain.step(&along).filter(|_| !along.is_empty() && columns.is_empty()) {
            address.step = step;
            along.clear();
        } else if along.len() == 1 && columns.is_empty() && address.step == 0 && address.cells.is_none() {
            address.along = along.pop();
        } else if along.len() > 1 && columns.is_empty() && uniform.is_empty() && self.lists_cells(&address, stride) {
            let domain = &self.code.domain;
            let cell = |row| along.iter().map(|&(axis, stride)| domain.position(row, axis) * stride).sum::<usize>();
            address.cells = Some(Arc::new((0..domain.len()).map(|row| (address.base + cell(row)) as u32).collect()));
            along.clear();
        }
        let inner = self.levels.split_off(self.level_of(&free) + 1);
        for (column, axes, computed) in [(true, along, columns), (false, Vec::new(), uniform)] {
            if !axes.is_empty() || !computed.is_empty() {
                let to = Register { id: self.code.n_offsets, column };
                self.code.n_offsets += 1;
                self.push(Op::Offsets { to, axes, computed }, column);
                address.offsets.push(to);
            }
        }
        self.levels.extend(inner);
        address
    }

    /// Whether to work out once where each row reads an array of this length, as when it is transposed in every sweep.
    fn lists_cells(&self, address: &Address, len: usize) -> bool {
        let is_plain = address.counters.is_empty() && address.step == 0 && address.cells.is_none();
        is_plain && self.context.varying.is_some() && self.code.domain.len().max(len) <= MAX_LISTED
    }

    /// A sum of products as one instruction, if both sides lie along the summed index in memory.
    pub(super) fn dot(&mut self, term: &Term) -> Option<Register> {
        let Kind::Reduce(Reduction::Sum, index, body) = term.kind() else { return None };
        let body = self.unfolded(body);
        let Kind::Binary(Binary::Mul, a, b) = body.kind() else { return None };
        let (operands, len) = ([a, b].map(|term| self.unfolded(term)), self.context.values.axis(index.plate).fitted);
        self.open(*index);
        let fused = len >= 3 && operands.iter().all(|operand| self.lies_along(operand, *index));
        let addresses = fused.then(|| {
            operands.each_ref().map(|operand| {
                let place = self.place(operand, Some(*index)).expect("`lies_along` found it a place");
                let mut address = self.address(place);
                address.counters.retain(|&(counter, _)| Some(counter) != self.counter(*index));
                address
            })
        });
        self.levels.pop();
        let operands = addresses?;
        self.code.work += self.passes() * len / 2;
        Some(self.emit(operands.iter().any(Address::is_column), |to| Op::Dot { to, len, operands }))
    }

    fn lies_along(&mut self, term: &Term, index: Index) -> bool {
        let Context { model, values, .. } = self.context;
        match term.kind() {
            _ if !term.has_any(&[index]) => false,
            Kind::Ref(node, at) => at.split_last().is_some_and(|(last, rest)| {
                let fits = model[*node].axes.last().is_some_and(|&axis| values.size(axis) >= values.size(index));
                let dense = matches!(values.array(*node), Some(Array::Dense(_)));
                dense && fits && last.as_index() == Some(index) && !rest.iter().any(|at| at.has_any(&[index]))
            }),
            Kind::Index(_) | Kind::Matrix { .. } | Kind::Plate(..) | Kind::Pick(..) | Kind::Entry(_) => false,
            _ => self.hoisting(term).is_some(),
        }
    }

    pub(super) fn unfolded(&self, term: &Term) -> Term {
        self.context.model.unfold(term).map_or_else(|| term.clone(), |body| self.unfolded(&body))
    }
}

/// The function at every position, unless arithmetic on the position gives it.
fn facts_of(function: PlateFn, axis: &Axis) -> Option<Vec<f64>> {
    let marked = |positions: &mut dyn Iterator<Item = usize>| {
        let mut facts = vec![0.0; axis.size()];
        positions.for_each(|at| facts[at] = 1.0);
        Some(facts)
    };
    match (function, &axis.labels, &axis.starts) {
        (PlateFn::Value, Labels::Text(labels), _) => {
            Some(labels.iter().map(|label| label.parse().unwrap_or(f64::NAN)).collect())
        }
        (PlateFn::First, _, Some(_)) => marked(&mut axis.sequences().map(|sequence| sequence.start)),
        (PlateFn::Last, _, Some(_)) => {
            marked(&mut axis.sequences().map(|sequence| sequence.end - 1).chain(axis.fitted.checked_sub(1)))
        }
        _ => None,
    }
}
