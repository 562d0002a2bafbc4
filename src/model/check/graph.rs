//! The last pass: the graph among the nodes, its cycles, and an order with parents first.

use std::cmp::Reverse;
use std::collections::{BTreeSet, BinaryHeap, VecDeque};

use petgraph::algo::kosaraju_scc;
use petgraph::graph::{DiGraph, NodeIndex};
use rustc_hash::{FxHashMap, FxHashSet};

use super::{Checker, Mention};
use crate::fault::{Fault, listed};
use crate::model::{Group, NodeId, Role};
use crate::syntax::ast::{Form, Statement, Word};

impl Checker<'_> {
    pub(super) fn connect(&mut self, statements: &[Statement]) {
        self.connect_fields();
        self.connect_edges(statements);
        self.refuse_cycles();
        self.refuse_random_conditions();
        self.refuse_censored_parents();
        self.model.graph = self.graph(|_, _| true);
        let mut graph = self.model.graph.clone();
        self.inputs.iter().for_each(|&(from, to)| _ = graph.add_edge(vertex(from), vertex(to), ()));
        self.model.order = order(&graph);
    }

    fn graph(&self, keep: impl Fn(NodeId, &Mention) -> bool) -> DiGraph<NodeId, ()> {
        let mut graph = DiGraph::new();
        self.model.node_ids().for_each(|id| _ = graph.add_node(id));
        for id in self.model.node_ids() {
            let parents: BTreeSet<NodeId> =
                self.parents[id.0].iter().filter(|mention| keep(id, mention)).map(|mention| mention.node).collect();
            parents.into_iter().for_each(|parent| _ = graph.add_edge(vertex(parent), vertex(id), ()));
        }
        graph
    }

    /// A field's nodes are drawn together, so each has for parents all else that the terms mention. A `let` of the
    /// field's own nodes is part of the field, and stands for what it mentions. A constant goes only to the nodes beside
    /// it in a term, or a table for each node would cost the square of their number.
    fn connect_fields(&mut self) {
        let graph = self.graph(|child, _| self.is_let(child));
        for (field, terms) in self.model.fields.iter().zip(std::mem::take(&mut self.field_mentions)) {
            let (mut inside, mut pending) = (FxHashSet::default(), field.nodes.clone());
            while let Some(node) = pending.pop() {
                if inside.insert(node) {
                    pending.extend(graph.neighbors(vertex(node)).map(|child| graph[child]));
                }
            }
            let mut mentions = Vec::new();
            for mut term in terms {
                let is_member = |node: &NodeId| inside.contains(node) && self.model[*node].is_random();
                let beside: Vec<NodeId> = term.iter().map(|mention| mention.node).filter(is_member).collect();
                let constants = term.extract_if(.., |mention| !beside.is_empty() && self.is_const(mention.node));
                for constant in Vec::from_iter(constants) {
                    beside.iter().for_each(|node| self.parents[node.0].push(constant));
                }
                mentions.append(&mut term);
            }
            let mut outside = self.through(mentions, |node| inside.contains(&node) && self.is_let(node));
            outside.retain(|mention| !inside.contains(&mention.node));
            field.nodes.iter().for_each(|node| self.parents[node.0].extend(&outside));
        }
    }

    /// The first mention of each node, with what a `transparent` node mentions in place of that node.
    pub(super) fn through(&self, mentions: Vec<Mention>, transparent: impl Fn(NodeId) -> bool) -> Vec<Mention> {
        let (mut pending, mut seen, mut found) = (VecDeque::from(mentions), FxHashSet::default(), Vec::new());
        while let Some(mention) = pending.pop_front() {
            match seen.insert(mention.node) {
                true if transparent(mention.node) => {
                    let inner = self.parents[mention.node.0].iter();
                    pending.extend(inner.map(|inner| Mention { certain: inner.certain && mention.certain, ..*inner }));
                }
                true => found.push(mention),
                false => {}
            }
        }
        found
    }

    pub(super) fn is_let(&self, node: NodeId) -> bool {
        matches!(self.model[node].role, Role::Let(_))
    }

    fn is_const(&self, node: NodeId) -> bool {
        matches!(self.model[node].role, Role::Const { .. })
    }

    fn connect_edges(&mut self, statements: &[Statement]) {
        let mut arrows = vec![Vec::new(); self.model.nodes.len()];
        let mut linked = FxHashSet::default();
        for statement in statements {
            let Form::Edges { ends, directed } = &statement.form else { continue };
            for (pair, &directed) in ends.windows(2).zip(directed) {
                for (from, to) in pair[0].iter().flat_map(|from| pair[1].iter().map(move |to| (from, to))) {
                    let (a, b) = (self.end(from), self.end(to));
                    if directed {
                        arrows[b.0].push(Mention { node: a, span: Some(from.span), certain: true });
                    } else if a == b {
                        self.faults.push(
                            Fault::new(format!("`{}` cannot be its own neighbour", to.text)).at(to.span, "both ends"),
                        );
                    } else if linked.insert((a.min(b), a.max(b))) {
                        self.model.links.push((a, b));
                    }
                }
            }
        }
        // A faulty definition mentions too little to be compared with its arrows.
        let definitions_are_whole = self.faults.is_empty();
        for (id, arrows) in self.model.node_ids().zip(arrows).filter(|(_, arrows)| !arrows.is_empty()) {
            if matches!(self.model[id].role, Role::Bare) {
                self.parents[id.0] = arrows;
            } else if definitions_are_whole {
                self.faults.extend(self.disagreement(id, arrows));
            }
        }
    }

    fn end(&self, name: &Word) -> NodeId {
        self.node(&name.text).expect("an edge declares its ends")
    }

    /// Arrows may go through a `let` or past it, and need not show constants and data.
    fn disagreement(&self, id: NodeId, arrows: Vec<Mention>) -> Option<Fault> {
        let drawn = self.through(arrows, |node| self.is_let(node));
        let defined = self.through(self.parents[id.0].clone(), |node| self.is_let(node));
        let lacking = |these: &[Mention], others: &[Mention]| -> Vec<Mention> {
            let others: FxHashSet<NodeId> = others.iter().map(|mention| mention.node).collect();
            these.iter().filter(|mention| !others.contains(&mention.node)).copied().collect()
        };
        let (unused, mut undrawn) = (lacking(&drawn, &defined), lacking(&defined, &drawn));
        undrawn.retain(|mention| {
            mention.node != id && matches!(self.model[mention.node].role, Role::Random { .. } | Role::Bare)
        });
        let names = |mentions: &[Mention]| {
            listed(mentions.iter().map(|mention| format!("`{}`", self.model[mention.node].name)))
        };
        let name = &self.model[id].name;
        let (message, help) = match (&undrawn[..], &unused[..]) {
            ([], []) => return None,
            (_, []) => {
                (format!("`{name}` depends on {}, but no arrow says so", names(&undrawn)), "add the missing arrows")
            }
            ([], _) => (
                format!("an arrow leads to `{name}` from {}, which it does not depend on", names(&unused)),
                "remove those arrows",
            ),
            _ => (
                format!("`{name}` depends on {}, but its arrows come from {}", names(&undrawn), names(&unused)),
                "correct the arrows",
            ),
        };
        let fault =
            undrawn.iter().fold(Fault::new(message), |fault, mention| fault.at(mention.span, "no arrow from this"));
        let fault = unused.iter().fold(fault, |fault, mention| fault.at(mention.span, "only in an arrow"));
        Some(fault.help(format!("{help}, or leave out every arrow into `{name}`")))
    }

    /// If every element on a loop reads an element of the next node, some element depends on itself. Other loops, as
    /// through `y[t - 1]`, are judged element by element once the sizes are known.
    fn refuse_cycles(&mut self) {
        let graph = self.graph(|child, mention| mention.certain || self.is_const(child));
        let mut faults = Vec::new();
        for Group { nodes, .. } in order(&graph).into_iter().filter(|group| group.recursive) {
            let cycle = shortest_cycle(&graph, &nodes);
            let name = |node: &NodeId| self.model[*node].name.as_str();
            let subject = match &nodes[..] {
                [only] => format!("`{}` depends on itself", name(only)),
                _ => {
                    let path: Vec<&str> = cycle.iter().chain(&cycle[..1]).map(name).collect();
                    format!(
                        "{} depend on one another in a cycle: {}",
                        listed(nodes.iter().map(|node| format!("`{}`", name(node)))),
                        path.join(" -> ")
                    )
                }
            };
            let mut fault = Fault::new(subject);
            for (parent, child) in cycle.iter().zip(cycle.iter().cycle().skip(1)).take(12) {
                let mention = self.parents[child.0].iter().find(|mention| mention.node == *parent);
                fault = fault.at(
                    mention.and_then(|mention| mention.span),
                    format!("`{}` depends on `{}`", name(child), name(parent)),
                );
            }
            fault.labels.sort_by_key(|(span, _)| span.start);
            faults.push(fault.help(match self.is_const(nodes[0]) {
                true => "a constant cannot be recursive, though a `let` over a plate can",
                false => "no node may be its own ancestor; for mutual influence use a `field`, or an earlier step such as `x[t - 1]`",
            }));
        }
        self.faults.append(&mut faults);
    }

    /// A `where` or a `from` is settled before inference, so nothing random may reach it through any `let`.
    fn refuse_random_conditions(&mut self) {
        let graph = self.graph(|child, _| self.is_let(child));
        let is_random = |id: &NodeId| matches!(self.model[*id].role, Role::Random { .. } | Role::Bare);
        let mut pending: Vec<(NodeId, NodeId)> = self.model.node_ids().filter(is_random).map(|id| (id, id)).collect();
        let mut sources = FxHashMap::default();
        while let Some((node, source)) = pending.pop() {
            if let std::collections::hash_map::Entry::Vacant(entry) = sources.entry(node) {
                entry.insert(source);
                pending.extend(graph.neighbors(vertex(node)).map(|child| (graph[child], source)));
            }
        }
        for (mention, clause) in &self.fixed {
            let Some(&source) = sources.get(&mention.node) else { continue };
            let name = &self.model[source].name;
            let fault =
                Fault::new(format!("{clause} may depend only on indices, constants and data, but `{name}` is random"));
            let fault = fault.at(
                mention.span,
                if source == mention.node { "random".to_owned() } else { format!("depends on `{name}`") },
            );
            self.faults
                .push(fault.help("it is settled before inference; a distribution's arguments may depend on anything"));
        }
    }
}

fn vertex(node: NodeId) -> NodeIndex {
    NodeIndex::new(node.0)
}

/// The strongly connected components. Of those whose parents are placed, the one declared first comes next.
fn order(graph: &DiGraph<NodeId, ()>) -> Vec<Group> {
    let mut components = kosaraju_scc(graph);
    components.iter_mut().for_each(|component| component.sort());
    components.sort();
    let mut component_of = vec![0; graph.node_count()];
    for (id, component) in components.iter().enumerate() {
        component.iter().for_each(|vertex| component_of[vertex.index()] = id);
    }
    let children = |id: usize| {
        components[id].iter().flat_map(|&vertex| graph.neighbors(vertex)).map(|child| component_of[child.index()])
    };
    let mut waiting = vec![0; components.len()];
    (0..components.len())
        .for_each(|id| children(id).filter(|&child| child != id).for_each(|child| waiting[child] += 1));
    let mut ready: BinaryHeap<_> = (0..components.len()).filter(|&id| waiting[id] == 0).map(Reverse).collect();
    let mut groups = Vec::new();
    while let Some(Reverse(id)) = ready.pop() {
        let nodes = components[id].iter().map(|&vertex| graph[vertex]).collect();
        groups.push(Group { nodes, recursive: children(id).any(|child| child == id) });
        for child in children(id).filter(|&child| child != id) {
            waiting[child] -= 1;
            ready.extend((waiting[child] == 0).then_some(Reverse(child)));
        }
    }
    groups
}

/// A shortest cycle through the first node of a component, whose `nodes` are sorted.
fn shortest_cycle(graph: &DiGraph<NodeId, ()>, nodes: &[NodeId]) -> Vec<NodeId> {
    let (start, mut previous) = (nodes[0], FxHashMap::default());
    let mut pending = VecDeque::from([start]);
    while let Some(node) = pending.pop_front() {
        for child in
            graph.neighbors(vertex(node)).map(|child| graph[child]).filter(|child| nodes.binary_search(child).is_ok())
        {
            previous.entry(child).or_insert_with(|| {
                pending.push_back(child);
                node
            });
        }
    }
    let mut cycle: Vec<NodeId> =
        std::iter::successors(Some(previous[&start]), |node| (*node != start).then(|| previous[node])).collect();
    cycle.reverse();
    cycle
}
