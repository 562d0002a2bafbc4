//! Terms to code. Each part of a term is computed in the outermost loop that can hold it, or hoisted out altogether.

mod bell;
mod place;

use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::code::{CHUNK, Code, Formula, Op, Register, Slot};
use super::stage::{Stage, Watch};
use super::{Domain, Evaluator, Output, Values};
use crate::model::{Binary, Index, Kind, Model, NodeId, PlateFn, Reduction, Term, Unary};

/// The most values that the inner indices of a chunk's outputs may come to.
const MAX_STORED: usize = 1 << 20;

/// What lowering knows: the model, the shapes of its values, and how the code will be used.
#[derive(Clone, Copy)]
pub struct Context<'a> {
    pub model: &'a Model,
    pub values: &'a Values,
    /// By node, for code that runs many times: whether it changes between runs. What does not is worth storing.
    pub varying: Option<&'a [bool]>,
    /// Nodes that change between one row and the next, so that nothing that reads them may be hoisted.
    pub scanned: &'a [NodeId],
}

impl<'a> Context<'a> {
    /// For code that runs once.
    pub fn once(model: &'a Model, values: &'a Values) -> Self {
        Self { model, values, varying: None, scanned: &[] }
    }

    pub fn compile<O: Into<Output>>(self, domain: &Domain, outputs: impl IntoIterator<Item = O>) -> Evaluator {
        let outputs: Vec<Output> = outputs.into_iter().map(Into::into).collect();
        let mut shared = Shared::default();
        let code = Lowering::new(self, &mut shared, domain, None).finish(&outputs);
        let reads = shared.reads(self.model, outputs.iter().map(|output| &output.term));
        Evaluator { code: Arc::new(code), stages: shared.stages, watch: Watch::new(&reads), cache: Arc::default() }
    }

    /// One term, to be read as an array. The array is its own store, so no part of a constant term gets another.
    pub fn array(self, domain: &Domain, output: impl Into<Output>) -> Evaluator {
        let output = output.into();
        let varying = self.varying.filter(|_| self.varies(&output.term));
        Self { varying, ..self }.compile(domain, [output])
    }

    /// A term with no free index.
    pub fn scalar(self, term: &Term) -> Evaluator {
        self.array(&Domain::grid(&[], self.values), term.clone())
    }

    pub fn evaluate(self, domain: &Domain, term: &Term) -> Vec<f64> {
        Self { varying: None, ..self }.compile(domain, [term.clone()]).into_vec(self.values)
    }

    /// Whether the term may change between runs.
    pub fn varies(self, term: &Term) -> bool {
        self.varying
            .is_some_and(|varying| Shared::default().reads(self.model, [term]).iter().any(|node| varying[node.0]))
    }
}

/// What an evaluator's code and all its stages have in common.
#[derive(Default)]
struct Shared {
    stages: Vec<Stage>,
    /// The stage that holds a term over these indices.
    hoisted: FxHashMap<(Term, Vec<Index>), usize>,
    reads: FxHashMap<NodeId, Vec<NodeId>>,
}

impl Shared {
    /// The stored nodes that terms read, looking through `let`s.
    fn reads<'t>(&mut self, model: &Model, terms: impl IntoIterator<Item = &'t Term>) -> Vec<NodeId> {
        let mut found = Vec::new();
        for &node in terms.into_iter().flat_map(Term::nodes) {
            if !self.reads.contains_key(&node) {
                let body = model[node].body().filter(|_| !model.is_recursive_let(node));
                let reads = body.map_or_else(|| vec![node], |body| self.reads(model, [body]));
                self.reads.insert(node, reads);
            }
            found.extend(&self.reads[&node]);
        }
        found.sort();
        found.dedup();
        found
    }
}

struct Lowering<'a, 's> {
    context: Context<'a>,
    shared: &'s mut Shared,
    /// The term that this code is a stage for, and so must not hoist.
    root: Option<Term>,
    /// The rows, and then each open loop.
    levels: Vec<Level>,
    code: Code,
}

#[derive(Default)]
struct Level {
    /// The index, the counter and the count of a loop.
    header: Option<(Index, usize, usize)>,
    body: Vec<Op>,
    done: FxHashMap<Term, Register>,
}

impl<'a, 's> Lowering<'a, 's> {
    fn new(context: Context<'a>, shared: &'s mut Shared, domain: &Domain, root: Option<Term>) -> Self {
        let (domain, body, results) = (domain.clone(), Vec::new(), Vec::new());
        let code = Code {
            domain,
            body,
            results,
            chunk: CHUNK,
            n_registers: 0,
            n_offsets: 0,
            n_counters: 0,
            n_stored: 0,
            work: 0,
        };
        Self { context, shared, root, levels: vec![Level::default()], code }
    }

    fn finish(mut self, outputs: &[Output]) -> Code {
        for output in outputs {
            let slot = self.output(output);
            self.code.results.push(slot);
        }
        self.code.chunk = (MAX_STORED / self.code.n_stored.max(1)).clamp(8, CHUNK).min(self.code.domain.len().max(1));
        self.code.body = self.levels.swap_remove(0).body;
        self.code
    }

    fn output(&mut self, Output { term, inner }: &Output) -> Slot {
        if inner.is_empty() {
            let from = self.lower(term);
            return Slot::Register(if from.column {
                from
            } else {
                self.emit(true, |to| Op::Compute(to, Formula::Copy(from)))
            });
        }
        inner.iter().for_each(|&index| self.open(index));
        let (from, first) = (self.lower(term), self.code.n_stored);
        let (mut counters, mut width) = (Vec::new(), 1);
        for (_, counter, count) in self.levels.iter().rev().filter_map(|level| level.header) {
            counters.push((counter, width));
            width *= count;
        }
        // What is only stored is computed in its place.
        let is_last = |op: &mut Op| matches!(op, Op::Compute(to, _) if to.column && to.id == from.id);
        let formula = match self.levels.last_mut().and_then(|level| level.body.pop_if(is_last)) {
            Some(Op::Compute(_, formula)) => formula,
            _ => Formula::Copy(from),
        };
        self.push(Op::Store { formula, first, counters }, true);
        inner.iter().for_each(|_| self.close(None));
        self.code.n_stored += width;
        Slot::Stored { first, width }
    }

    fn lower(&mut self, term: &Term) -> Register {
        let level = self.level_of(term.free());
        if let Some(&register) = self.levels[level].done.get(term) {
            return register;
        }
        let inner = self.levels.split_off(level + 1);
        let register = self.compute(term);
        self.levels[level].done.insert(term.clone(), register);
        self.levels.extend(inner);
        register
    }

    fn compute(&mut self, term: &Term) -> Register {
        if let Some(value) = self.known(term) {
            return self.emit(false, |to| Op::Constant(to, value));
        }
        if let Some(place) = self.place(term, None) {
            let address = self.address(place);
            return self.emit(address.is_column(), |to| Op::Load(to, address));
        }
        let values = self.context.values;
        match term.kind() {
            Kind::Index(index) => match (self.counter(*index), self.axis(*index)) {
                (Some(counter), _) => self.emit(false, |to| Op::Counter(to, counter)),
                (_, Some(axis)) => self.emit(true, |to| Op::Position(to, axis)),
                _ => unreachable!("every free index is in the domain or in a loop"),
            },
            Kind::Ref(node, at) => match self.context.model.unfold(term) {
                Some(body) => {
                    self.root.take_if(|root| root == term).inspect(|_| self.root = Some(body.clone()));
                    self.lower(&body)
                }
                None => {
                    let at = self.lower_all(at);
                    self.emit(any_column(&at), |to| Op::Lookup(to, *node, at))
                }
            },
            Kind::Plate(function, plate, position) => {
                let is = |at: usize| Term::binary(Binary::Eq, position.clone(), Term::number(at as f64));
                let axis = values.axis(*plate);
                self.lower(&match function {
                    PlateFn::Value => position.clone(),
                    PlateFn::First => is(1),
                    PlateFn::Last => Term::binary(Binary::Or, is(axis.fitted), is(axis.size())),
                })
            }
            Kind::Unary(Unary::Exp, power) if let Some(register) = self.bell(power) => register,
            Kind::Unary(op, a) => {
                let a = self.lower(a);
                self.emit(a.column, |to| Op::Compute(to, Formula::Unary(*op, a)))
            }
            Kind::Binary(op, a, b) => {
                let (a, b) = (self.lower(a), self.lower(b));
                self.emit(a.column || b.column, |to| Op::Compute(to, Formula::Binary(*op, a, b)))
            }
            Kind::If(condition, a, b) => {
                let operands = [condition, a, b].map(|term| self.lower(term));
                self.emit(any_column(&operands), |to| Op::Select(to, operands))
            }
            Kind::Pick(position, items, _) => {
                let (position, items) = (self.lower(position), self.lower_all(items));
                self.emit(position.column || any_column(&items), |to| Op::Pick(to, position, items))
            }
            Kind::BSpline(plate, arguments) => {
                let arguments = arguments.each_ref().map(|term| self.lower(term));
                self.emit(any_column(&arguments), |to| Op::Spline(to, values.axis(*plate).fitted, arguments))
            }
            Kind::Reduce(reduction, index, body) => {
                self.dot(term).unwrap_or_else(|| self.reduce(*reduction, *index, body))
            }
            Kind::Number(_)
            | Kind::Label(..)
            | Kind::Size(_)
            | Kind::Unmatched(..)
            | Kind::Matrix { .. }
            | Kind::Entry(_) => {
                unreachable!("these are known, or have a place")
            }
        }
    }

    fn lower_all(&mut self, terms: &[Term]) -> Vec<Register> {
        terms.iter().map(|term| self.lower(term)).collect()
    }

    fn known(&self, term: &Term) -> Option<f64> {
        let axis = |plate| self.context.values.axis(plate);
        match term.kind() {
            Kind::Label(plate, label) => Some(axis(*plate).position(label).map_or(f64::NAN, |at| (at + 1) as f64)),
            Kind::Size(plate) => Some(axis(*plate).fitted as f64),
            Kind::Unmatched(..) => Some(f64::NAN),
            _ if term.free().is_empty() => self.context.model.constant(term),
            _ => None,
        }
    }

    fn reduce(&mut self, reduction: Reduction, index: Index, body: &Term) -> Register {
        self.open(index);
        let term = self.lower(body);
        let total = self.register(term.column);
        self.close(Some((total, reduction, term)));
        total
    }

    fn open(&mut self, index: Index) {
        let header = Some((index, self.code.n_counters, self.context.values.axis(index.plate).fitted));
        self.code.n_counters += 1;
        self.levels.push(Level { header, ..Level::default() });
    }

    fn close(&mut self, fold: Option<(Register, Reduction, Register)>) {
        if let Some(Level { header: Some((_, counter, count)), body, .. }) = self.levels.pop() {
            self.push(Op::Loop { counter, count, body, fold }, false);
        }
    }

    fn emit(&mut self, column: bool, op: impl FnOnce(Register) -> Op) -> Register {
        let to = self.register(column);
        self.push(op(to), column);
        to
    }

    fn register(&mut self, column: bool) -> Register {
        self.code.n_registers += 1;
        Register { id: self.code.n_registers - 1, column }
    }

    fn push(&mut self, op: Op, column: bool) {
        let steps = if matches!(op, Op::Compute(_, Formula::Bell { .. })) { 4 } else { usize::from(column) };
        self.code.work += steps * self.passes();
        self.levels.last_mut().expect("the rows are always open").body.push(op);
    }

    /// How many times the innermost open loop runs on each chunk.
    fn passes(&self) -> usize {
        self.levels
            .iter()
            .filter_map(|level| level.header)
            .fold(1, |passes: usize, (_, _, count)| passes.saturating_mul(count))
    }

    /// The innermost level that binds one of these indices.
    fn level_of(&self, indices: &[Index]) -> usize {
        self.levels
            .iter()
            .rposition(|level| level.header.is_some_and(|(index, ..)| indices.contains(&index)))
            .unwrap_or(0)
    }

    fn counter(&self, index: Index) -> Option<usize> {
        self.levels[self.level_of(&[index])].header.map(|(_, counter, _)| counter)
    }

    /// The axis of the domain that an index stands for, unless a loop hides it.
    fn axis(&self, index: Index) -> Option<usize> {
        self.code.domain.indices().iter().position(|&axis| axis == index).filter(|_| self.counter(index).is_none())
    }
}

fn any_column(registers: &[Register]) -> bool {
    registers.iter().any(|register| register.column)
}
