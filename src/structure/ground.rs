//! Unrolls a model into a graph with a vertex for each draw, looking through `let`s.

use std::rc::Rc;

use rustc_hash::{FxHashMap, FxHashSet};

use super::graph::{Graph, Vertex};
use crate::distribution::{Family, Link};
use crate::fault::{Fault, Result};
use crate::model::{
    Array, Axis, Binary, Factor, Index, Kind, Model, NodeId, PlateFn, Reduction, Role, Term, Unary, ValueType,
    element_name,
};

const MOST_VERTICES: usize = 1 << 20;
/// A value, and the vertices that it reads.
type Worked = (f64, Rc<[u32]>);

/// The most operations that unrolling may take.
const MOST_STEPS: usize = 1 << 27;

struct Grounder<'a> {
    model: &'a Model,
    axes: &'a [Axis],
    arrays: &'a [Option<Array>],
    /// By node: its first vertex, and how many of its axes count vertices.
    places: Vec<(usize, usize)>,
    /// The positions of the bound indices, innermost last.
    bound: Vec<(Index, usize)>,
    /// The vertices that the terms so far have read.
    read: Vec<u32>,
    /// By element of a `let`: its value and what it reads. None while it is being worked out.
    lets: FxHashMap<(NodeId, usize), Option<Worked>>,
    /// Whose terms these are.
    reader: String,
    steps: usize,
}

/// An input that the `arrays` lack may have any value.
pub fn ground(model: &Model, axes: &[Axis], arrays: &[Option<Array>]) -> Result<Graph> {
    let (places, bound, read, lets, reader) = Default::default();
    let mut grounder = Grounder { model, axes, arrays, places, bound, read, lets, reader, steps: 0 };
    let mut graph = Graph::default();
    model.node_ids().try_for_each(|node| grounder.add_vertices(node, &mut graph))?;
    for factor in &model.factors {
        grounder.add_arrows(factor, &mut graph)?;
    }
    for (place, score) in model.scores.iter().enumerate() {
        let members = model.field_of(place).map_or(&[][..], |field| &field.nodes);
        grounder.reader = "a term".to_owned();
        grounder.each(&score.indices, &mut |grounder| {
            if grounder.holds(score.guard.as_ref())? {
                grounder.value(&score.term)?;
            }
            let read = grounder.take_read();
            let is_member = |vertex: &u32| members.iter().any(|&node| grounder.vertices(node).contains(vertex));
            let (own, others): (Vec<u32>, Vec<u32>) = read.into_iter().partition(is_member);
            own.iter().for_each(|&vertex| graph.vertices[vertex as usize].parents.extend(&others));
            graph.weighed.extend(others.iter().filter(|_| members.is_empty()));
            graph.ties.extend(Some(if members.is_empty() { others } else { own }).filter(|tie| tie.len() > 1));
            Ok(())
        })?;
    }
    for child in model.node_ids().filter(|&node| matches!(model[node].role, Role::Bare)) {
        for (a, b) in model.parents(child).flat_map(|parent| grounder.aligned(parent, child)) {
            graph.vertices[b as usize].parents.push(a);
        }
    }
    for (a, b) in model.links.iter().flat_map(|&(a, b)| grounder.aligned(a, b)) {
        [a, b].into_iter().for_each(|end| graph.vertices[end as usize].in_field = true);
        graph.ties.push(vec![a, b]);
    }
    for vertex in &mut graph.vertices {
        vertex.parents.sort_unstable();
        vertex.parents.dedup();
    }
    check_acyclic(&graph).map(|()| graph)
}

impl Grounder<'_> {
    fn size(&self, index: &Index) -> usize {
        self.axes[index.plate.0].size()
    }

    fn count(&self, indices: &[Index]) -> usize {
        indices.iter().fold(1, |count, index| count.saturating_mul(self.size(index)))
    }

    fn vertices(&self, node: NodeId) -> std::ops::Range<u32> {
        let (first, rank) = self.places[node.0];
        let is_vertex = matches!(self.model[node].role, Role::Random { .. } | Role::Bare);
        first as u32..(first + if is_vertex { self.count(&self.model[node].axes[..rank]) } else { 0 }) as u32
    }

    fn add_vertices(&mut self, id: NodeId, graph: &mut Graph) -> Result<()> {
        let (model, node) = (self.model, &self.model[id]);
        let rank = model.factors_of(id).map(|factor| model[factor].indices.len()).min().unwrap_or(node.axes.len());
        self.places.push((graph.len(), rank));
        if !matches!(node.role, Role::Random { .. } | Role::Bare) {
            return Ok(());
        } else if graph.len().saturating_add(self.count(&node.axes[..rank])) > MOST_VERTICES {
            let fault = Fault::new(format!("the unrolled graph has more than {MOST_VERTICES} nodes"));
            return Err(fault
                .at(node.span, "with these")
                .help("a small `--size` for each plate shows the same structure"));
        }
        let states = match node.values {
            ValueType::Label(plate) => Some(self.axes[plate.0].size()),
            _ => model.counts(id),
        };
        let in_field = model.fields.iter().any(|field| field.nodes.contains(&id));
        graph.vertices.extend((0..self.vertices(id).len()).map(|place| {
            let name = element_name(&node.name, node.axes[..rank].iter().map(|axis| &self.axes[axis.plate.0]), place);
            Vertex { name, states, in_field, ..Vertex::default() }
        }));
        Ok(())
    }

    fn add_arrows(&mut self, factor: &Factor, graph: &mut Graph) -> Result<()> {
        let (own, mut row) = (self.vertices(factor.node), 0);
        let (rows_each, is_sigmoid) =
            ((self.count(&factor.indices) / own.len().max(1)).max(1), is_sigmoid(self.model, factor));
        self.each(&factor.indices, &mut |grounder| {
            let vertex = own.start + (row / rows_each) as u32;
            (row, grounder.reader) = (row + 1, format!("`{}`", graph.name(vertex)));
            if !grounder.holds(factor.guard.as_ref())? {
                return Ok(());
            }
            for argument in &factor.arguments {
                grounder.each(&argument.inner, &mut |grounder| grounder.value(&argument.term).map(drop))?;
            }
            factor.bounds.iter().flatten().try_for_each(|bound| grounder.value(bound).map(drop))?;
            let mut parents = grounder.take_read();
            // A Multinomial with no `n` takes it from its own counts.
            parents.retain(|&parent| parent != vertex || factor.own.is_empty());
            graph.vertices[vertex as usize].parents.extend(parents);
            graph.vertices[vertex as usize].is_sigmoid = is_sigmoid;
            if factor.ordered
                && factor.own.is_empty()
                && grounder.bound.last().is_some_and(|&(_, position)| position > 0)
            {
                graph.ties.push(vec![vertex - 1, vertex]);
                graph.weighed.push(vertex);
            }
            Ok(())
        })
    }

    /// The pairs of vertices of two nodes that agree on the plates that they share.
    fn aligned(&self, a: NodeId, b: NodeId) -> Vec<(u32, u32)> {
        let positions = |node: NodeId, vertex: u32| {
            let (axes, place) =
                (&self.model[node].axes[..self.places[node.0].1], vertex as usize - self.places[node.0].0);
            Vec::from_iter(
                axes.iter()
                    .enumerate()
                    .map(|(at, axis)| (*axis, place / self.count(&axes[at + 1..]) % self.size(axis))),
            )
        };
        let agree = |&(from, to): &(u32, u32)| {
            positions(a, from)
                .iter()
                .all(|(axis, at)| positions(b, to).iter().all(|other| other.0 != *axis || other.1 == *at))
        };
        self.vertices(a).flat_map(|from| self.vertices(b).map(move |to| (from, to))).filter(agree).collect()
    }

    fn take_read(&mut self) -> Vec<u32> {
        self.read.sort_unstable();
        self.read.dedup();
        std::mem::take(&mut self.read)
    }

    fn each(&mut self, indices: &[Index], visit: &mut dyn FnMut(&mut Self) -> Result<()>) -> Result<()> {
        let Some((index, rest)) = indices.split_first() else { return visit(self) };
        for position in 0..self.size(index) {
            self.bound.push((*index, position));
            self.each(rest, visit)?;
            self.bound.pop();
        }
        Ok(())
    }

    fn holds(&mut self, guard: Option<&Term>) -> Result<bool> {
        guard.map_or(Ok(true), |guard| Ok(self.value(guard)? != 0.0))
    }

    /// NaN unless indices, constants and data decide it. A branch that they rule out is not read.
    fn value(&mut self, term: &Term) -> Result<f64> {
        self.steps += 1;
        if self.steps > MOST_STEPS {
            return Err(Fault::new("the unrolled graph is too large")
                .help("a small `--size` for each plate shows the same structure"));
        }
        Ok(match term.kind() {
            Kind::Number(value) => *value,
            Kind::Index(index) => {
                self.bound.iter().rfind(|bound| bound.0 == *index).map_or(f64::NAN, |bound| bound.1 as f64 + 1.0)
            }
            Kind::Label(plate, label) => self.axes[plate.0].position(label).map_or(f64::NAN, |at| at as f64 + 1.0),
            Kind::Size(plate) => self.axes[plate.0].size() as f64,
            Kind::Plate(function, plate, at) => {
                let (axis, at) = (&self.axes[plate.0], self.value(at)?);
                place(at, axis.size()).map_or(f64::NAN, |at| match function {
                    PlateFn::Value => axis.label(at).parse().unwrap_or(f64::NAN),
                    PlateFn::First => f64::from(axis.sequence(at).start == at),
                    PlateFn::Last => f64::from(axis.sequence(at).end == at + 1),
                })
            }
            Kind::Ref(node, at) => self.reference(term, *node, at)?,
            Kind::Unary(op, a) => op.apply(self.value(a)?),
            Kind::Binary(op, a, b) => match (op, self.value(a)?) {
                (Binary::And, 0.0) => 0.0,
                (Binary::Or, a) if a.abs() > 0.0 => 1.0,
                (_, a) => op.apply(a, self.value(b)?),
            },
            Kind::If(condition, a, b) => match self.value(condition)? {
                0.0 => self.value(b)?,
                open if open.is_nan() => self.value(a)? + self.value(b)? + open,
                _ => self.value(a)?,
            },
            Kind::Pick(position, items, _) if let Some(at) = place(self.value(position)?, items.len()) => {
                self.value(&items[at])?
            }
            Kind::Entry(entry) => {
                let at = entry.at.iter().map(|position| self.value(position)).collect::<Result<Vec<_>>>()?;
                entry.table.get(&at).unwrap_or(f64::NAN)
            }
            Kind::Reduce(op, index, body) => {
                let mut total = op.identity();
                self.each(&[*index], &mut |grounder| {
                    grounder.value(body).map(|value| total = op.operator().apply(total, value))
                })?;
                total
            }
            kind => {
                self.each(kind.bound(), &mut |grounder| {
                    kind.children().into_iter().try_for_each(|child| grounder.value(child).map(drop))
                })?;
                f64::NAN
            }
        })
    }

    /// A position that is not known may be any.
    fn reference(&mut self, term: &Term, node: NodeId, at: &[Term]) -> Result<f64> {
        let (model, mut elements) = (self.model, vec![0]);
        for (position, axis) in at.iter().zip(&model[node].axes) {
            let (position, size) = (self.value(position)?, self.size(axis));
            let reached = match place(position, size) {
                Some(at) => at..at + 1,
                None if position.is_nan() => 0..size,
                None => {
                    let (name, plate) = (&model[node].name, &model[axis.plate].name);
                    let message = format!(
                        "{} reads `{name}` at position {position} of `{plate}`, whose positions run from 1 to {size}",
                        self.reader
                    );
                    return Err(Fault::new(message).at(term.span(), "this index leaves its plate"));
                }
            };
            elements = elements.iter().flat_map(|element| reached.clone().map(move |at| element * size + at)).collect();
        }
        self.steps += elements.len();
        let mut value = f64::NAN;
        for &element in &elements {
            value = self.element(node, element)?;
        }
        Ok(if elements.len() == 1 { value } else { f64::NAN })
    }

    fn element(&mut self, node: NodeId, element: usize) -> Result<f64> {
        let (model, (first, rank)) = (self.model, self.places[node.0]);
        let axes = &model[node].axes;
        let Some(body) = model[node].body() else {
            return Ok(match (&model[node].role, &self.arrays[node.0]) {
                (Role::Random { .. } | Role::Bare, _) => {
                    self.read.push((first + element / self.count(&axes[rank..])) as u32);
                    f64::NAN
                }
                (_, Some(Array::Dense(values))) => values[element],
                _ => f64::NAN,
            });
        };
        let (value, read) = match self.lets.get(&(node, element)) {
            Some(Some(known)) => known.clone(),
            Some(None) => {
                let name = element_name(&model[node].name, axes.iter().map(|axis| &self.axes[axis.plate.0]), element);
                return Err(Fault::new(format!("`{name}` depends on itself")).at(model[node].span, "declared here"));
            }
            None => {
                self.lets.insert((node, element), None);
                let own = axes
                    .iter()
                    .enumerate()
                    .map(|(at, axis)| (*axis, element / self.count(&axes[at + 1..]) % self.size(axis)))
                    .collect();
                let outer = (std::mem::replace(&mut self.bound, own), std::mem::take(&mut self.read));
                let found = (self.value(body)?, Rc::<[u32]>::from(self.take_read()));
                (self.bound, self.read) = outer;
                self.lets.insert((node, element), Some(found.clone()));
                found
            }
        };
        self.steps += read.len();
        self.read.extend_from_slice(&read);
        Ok(value)
    }
}

/// From a position, counted from 1, to a place.
fn place(position: f64, size: usize) -> Option<usize> {
    (position.fract() == 0.0 && (1.0..=size as f64).contains(&position)).then(|| position as usize - 1)
}

fn is_sigmoid(model: &Model, factor: &Factor) -> bool {
    let Some(mut argument) = factor.arguments.first().map(|argument| argument.term.clone()) else { return false };
    while let Some(body) = model.unfold(&argument) {
        argument = body;
    }
    match (factor.family, argument.kind()) {
        (Family::Bernoulli(Link::Canonical), _) => is_linear(model, &argument, &mut FxHashSet::default()),
        (Family::Bernoulli(_), Kind::Unary(Unary::Sigmoid, logit)) => {
            is_linear(model, logit, &mut FxHashSet::default())
        }
        _ => false,
    }
}

fn is_linear(model: &Model, term: &Term, seen: &mut FxHashSet<Term>) -> bool {
    let is_fixed = |term: &Term| !model.is_random(term);
    match term.kind() {
        _ if !seen.insert(term.clone()) || is_fixed(term) => true,
        Kind::Ref(node, at) => {
            at.iter().all(is_fixed)
                && model.unfold(term).map_or(model[*node].is_random(), |body| is_linear(model, &body, seen))
        }
        Kind::Unary(Unary::Neg, a) | Kind::Reduce(Reduction::Sum, _, a) => is_linear(model, a, seen),
        Kind::Binary(Binary::Add | Binary::Sub, a, b) => is_linear(model, a, seen) && is_linear(model, b, seen),
        Kind::Binary(Binary::Mul | Binary::Div, a, b) | Kind::Binary(Binary::Mul, b, a) if is_fixed(b) => {
            is_linear(model, a, seen)
        }
        _ => false,
    }
}

fn check_acyclic(graph: &Graph) -> Result<()> {
    let arrows = petgraph::graph::DiGraph::<(), ()>::from_edges(graph.arrows());
    let components = petgraph::algo::kosaraju_scc(&arrows);
    let Some(cycle) =
        components.iter().find(|members| members.len() > 1 || arrows.contains_edge(members[0], members[0]))
    else {
        return Ok(());
    };
    let names = cycle.iter().take(8).map(|vertex| format!("`{}`", graph.name(vertex.index() as u32)));
    Err(Fault::new(format!("these elements depend on one another in a cycle: {}", crate::fault::listed(names))))
}
