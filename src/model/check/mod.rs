//! From text to a checked model: names are resolved, slices become indices, and every fault is gathered.
//!
//! A step that finds a fault records it and returns `None`. Whatever depends on that step then gives up in silence, so
//! one slip earns one message.

mod basis;
mod censoring;
mod conditions;
mod cutpoints;
mod declare;
mod define;
mod evidence;
mod expansion;
mod expression;
mod factor;
mod fold;
mod function;
mod graph;
mod indicator;
mod intervention;
mod label;
mod network;
mod numbers;
mod reference;
mod signature;
mod table;
#[cfg(test)]
mod tests;
mod value;

use rustc_hash::{FxHashMap, FxHashSet};

use super::{Extent, Factor, Index, Model, NodeId, PlateId};
use crate::distribution::Family;
use crate::fault::{Fault, Span};
use crate::syntax::{self, ast};
pub use network::check_network;

/// Past this many faults a file is probably not a model, and the rest are only counted.
const MAX_FAULTS: usize = 100;

/// What the command line changes in a model, as pairs of a name and a value.
#[derive(Clone, Debug, Default)]
pub struct Overrides {
    /// New values for constants: any constant expression.
    pub sets: Vec<(String, String)>,
    /// Evidence on a node or an element, such as `y[3]` and `rainy`.
    pub givens: Vec<(String, String)>,
    /// `--init NAME=VALUE`, written as for `--given`.
    pub inits: Vec<(String, String)>,
    /// `--do NAME=VALUE`, written in the same way.
    pub interventions: Vec<(String, String)>,
}

/// Checks a model, and returns it or all its faults in source order.
pub fn check(text: &str, overrides: &Overrides) -> Result<Model, Vec<Fault>> {
    let (statements, faults) = syntax::parse(text);
    let mut checker = Checker::new(text, faults);
    let declarations = checker.declare(&statements);
    let settings = checker.settings(&overrides.sets);
    checker.fold_constants(&declarations, &settings);
    checker.define(&statements, &declarations, &settings);
    checker.conclude(&statements, overrides)
}

struct Checker<'a> {
    text: &'a str,
    model: Model,
    faults: Vec<Fault>,
    plates: FxHashMap<&'a str, PlateId>,
    nodes: FxHashMap<&'a str, NodeId>,
    /// Names whose fault is already reported.
    silenced: FxHashSet<String>,
    /// The plates made for types that are written in place.
    unnamed: FxHashMap<Vec<String>, PlateId>,
    scope: Scope,
    /// For each node, what its definition mentions. A node whose definition is faulty may have too few.
    parents: Vec<Vec<Mention>>,
    /// For each field, what each of its terms mentions.
    field_mentions: Vec<Vec<Vec<Mention>>>,
    /// Data nodes that an observed node is computed from, which come before it without being its parents.
    inputs: Vec<(NodeId, NodeId)>,
    /// Mentions that must not lead to a random node, with what to call the place of each.
    fixed: Vec<(Mention, &'static str)>,
}

/// What is known while one statement is lowered.
#[derive(Default)]
struct Scope {
    /// The axes of the node on the left.
    axes: Vec<Index>,
    /// Innermost last.
    bindings: Vec<Binding>,
    /// In a score, the indices that nothing binds: the term is repeated over them.
    free: Option<Vec<Index>>,
    mentions: Vec<Mention>,
    /// How many conditions on indices stand over the expression at hand.
    conditions: usize,
    /// The expression at hand is part of an `if` that is no table. Trying each part again would take quadratic time.
    is_in_branch: bool,
    /// How many functions that repeat their argument stand over it.
    repeats: usize,
    /// The text is from the command line, so its spans point at nothing in the model.
    foreign: bool,
}

/// The index that a plate's name stands for.
#[derive(Clone, Copy)]
struct Binding {
    name: PlateId,
    index: Index,
    binder: Binder,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Binder {
    Left,
    Reduction,
    /// The elements of a distribution's argument.
    Argument,
}

#[derive(Clone, Copy)]
struct Mention {
    node: NodeId,
    span: Option<Span>,
    /// Every element of the definition reads some element of `node`, whatever the sizes and the data.
    certain: bool,
}

impl<'a> Checker<'a> {
    fn new(text: &'a str, faults: Vec<Fault>) -> Self {
        let model = Model {
            plates: Vec::new(),
            nodes: Vec::new(),
            factors: Vec::new(),
            scores: Vec::new(),
            fields: Vec::new(),
            givens: Vec::new(),
            inits: Vec::new(),
            text: text.into(),
            sources: Vec::new(),
            graph: Default::default(),
            links: Vec::new(),
            order: Vec::new(),
            declared: Vec::new(),
            lookup: None,
        };
        Self {
            text,
            model,
            faults,
            plates: Default::default(),
            nodes: Default::default(),
            silenced: Default::default(),
            unnamed: Default::default(),
            scope: Scope::default(),
            parents: Vec::new(),
            field_mentions: Vec::new(),
            inputs: Vec::new(),
            fixed: Vec::new(),
        }
    }

    /// Takes the options that name nodes, and finds the graph.
    fn conclude(mut self, statements: &[ast::Statement], overrides: &Overrides) -> Result<Model, Vec<Fault>> {
        overrides.givens.iter().for_each(|(name, value)| self.given_option("--given", name, value));
        let observed = self.model.givens.len();
        overrides.interventions.iter().for_each(|(name, value)| self.given_option("--do", name, value));
        let evidence = self.model.givens.len();
        overrides.inits.iter().for_each(|(name, value)| self.given_option("--init", name, value));
        self.model.inits = self.model.givens.split_off(evidence);
        for node in self.model.fields.iter().flat_map(|field| &field.nodes) {
            let declared = &self.model.nodes[node.0];
            self.model
                .factors
                .push(Factor { indices: declared.axes.clone(), ..Factor::plain(*node, Family::Flat, declared.span) });
        }
        self.connect(statements);
        if observed < evidence && self.faults.is_empty() {
            self.model.givens.clone()[observed..].iter().for_each(|set| self.intervene(set));
            self.connect(&[]);
        }
        self.finish()
    }

    fn finish(self) -> Result<Model, Vec<Fault>> {
        let Self { mut model, mut faults, .. } = self;
        if faults.is_empty() && model.nodes.is_empty() {
            faults.push(
                Fault::new("the model declares no nodes").help("a node is declared like `mu ~ Normal(0, sd = 1)`"),
            );
        }
        if faults.is_empty() {
            model.lookup = Some(super::lookup::Lookup::of(&model).into());
            expansion::check(&model)?;
            return Ok(model);
        }
        faults.sort_by_key(|fault| fault.labels.first().map_or(usize::MAX, |(span, _)| span.start));
        faults.dedup();
        if faults.len() > MAX_FAULTS {
            let more = faults.split_off(MAX_FAULTS).len();
            faults.push(Fault::new(format!("and {} after the first {MAX_FAULTS}", counted(more, "more fault"))));
        }
        Err(faults)
    }

    fn fail<T>(&mut self, fault: Fault) -> Option<T> {
        self.faults.push(fault);
        None
    }

    /// Reports a name that nothing declares, the first time it is seen. `wanted` is "a plate", "a node" or the like.
    fn unknown<T>(&mut self, word: &ast::Word, wanted: &str, help: String) -> Option<T> {
        let name = &word.text;
        if !self.silenced.insert(name.clone()) {
            return None;
        }
        let mut fault =
            Fault::new(format!("`{name}` is not declared")).at(word.span, format!("expected {wanted}")).help(help);
        if self.faults.len() <= MAX_FAULTS {
            let plates =
                self.model.plates.iter().map(|plate| plate.name.as_str()).filter(|name| self.plates.contains_key(name));
            let nodes = self.model.nodes.iter().map(|node| node.name.as_str()).filter(|_| wanted != "a plate");
            fault = fault.suggest(name, nodes.chain(plates));
        }
        self.fail(fault)
    }

    fn node(&self, name: &str) -> Option<NodeId> {
        self.nodes.get(name).copied()
    }

    fn plate(&mut self, word: &ast::Word) -> Option<PlateId> {
        let name = word.text.as_str();
        match self.plates.get(name) {
            Some(&plate) => Some(plate),
            None if let Some(node) = self.node(name).filter(|_| !self.silenced.contains(name)) => {
                let help = match self.model[node].axes.is_empty() {
                    true => format!("to count up to a constant, declare `plate k = {name}` and write `k` here"),
                    false => format!(
                        "to run over its labels, declare `plate k` and `{}: k`, and write `k` here",
                        self.declared(node)
                    ),
                };
                self.fail(
                    Fault::new(format!("`{name}` is a node, not a plate")).at(word.span, "expected a plate").help(help),
                )
            }
            None => self.unknown(word, "a plate", format!("declare it with `plate {name}`")),
        }
    }

    fn plate_name(&self, plate: PlateId) -> &str {
        &self.model[plate].name
    }

    fn same_set(&self, a: PlateId, b: PlateId) -> bool {
        self.model[a].set == self.model[b].set
    }

    fn extent(&self, plate: PlateId) -> &Extent {
        &self.model[self.model[plate].set].extent
    }

    /// The size, unless it comes from the data.
    fn size(&self, plate: PlateId) -> Option<usize> {
        match self.extent(plate) {
            Extent::Count(count) => Some(*count),
            Extent::Labels(labels) => Some(labels.len()),
            Extent::Data | Extent::Alias => None,
        }
    }

    /// A node as its declaration would write it: `R[user, movie]`.
    fn declared(&self, node: NodeId) -> String {
        let node = &self.model[node];
        let axes: Vec<&str> = node.axes.iter().map(|axis| self.plate_name(axis.plate)).collect();
        if axes.is_empty() { node.name.clone() } else { format!("{}[{}]", node.name, axes.join(", ")) }
    }

    /// The span for a term.
    fn place(&self, span: Span) -> Option<Span> {
        (!self.scope.foreign).then_some(span)
    }

    /// Runs `step` on text from the command line, and makes its faults name `option` instead of a place.
    fn on_option<T>(&mut self, option: &str, step: impl FnOnce(&mut Self) -> T) -> T {
        let before = self.faults.len();
        self.scope.foreign = true;
        let result = step(self);
        self.scope.foreign = false;
        for fault in &mut self.faults[before..] {
            fault.message = format!("{option}: {}", fault.message);
            fault.labels.clear();
        }
        result
    }
}

impl Scope {
    /// The indices that a new binder must not reuse.
    fn taken(&self) -> Vec<Index> {
        let bound = self.bindings.iter().map(|binding| &binding.index);
        bound.chain(&self.axes).chain(self.free.iter().flatten()).copied().collect()
    }
}

/// Like `collect`, but goes on after a failure, so that every item has its faults reported.
fn all<T>(items: impl IntoIterator<Item = Option<T>>) -> Option<Vec<T>> {
    let items: Vec<Option<T>> = items.into_iter().collect();
    items.into_iter().collect()
}

fn counted(count: usize, noun: &str) -> String {
    match (count, noun) {
        (1, _) => format!("1 {noun}"),
        (_, "index") => format!("{count} indices"),
        _ => format!("{count} {noun}s"),
    }
}

/// Joins choices as a sentence would: "a, b or c".
fn either(choices: &[String]) -> String {
    match choices.split_last() {
        Some((last, rest)) if !rest.is_empty() => format!("{} or {last}", rest.join(", ")),
        _ => choices.concat(),
    }
}
