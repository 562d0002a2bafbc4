//! The order of the elements of nodes that refer to themselves, and the refusal of those that do so in a circle.

use std::sync::OnceLock;

use super::reads::Reader;
use super::{Instance, Marks, Statement, name_of};
use crate::fault::{Fault, Result};
use crate::model::{Axis, Binary, Group, Kind, NodeId, Term};
use crate::structure::Lists;

/// A graph whose vertices are draws: single elements, or the vectors of a vector distribution.
pub struct Recursion {
    members: Vec<Member>,
    statements: Vec<Statement>,
    /// By vertex, once they have been needed.
    parents: OnceLock<Lists<u32>>,
    levels: Levels,
}

/// A vertex's level is greater than those of its parents.
enum Levels {
    Listed(Vec<u32>),
    /// The step along a plate, with `each` vertices in a row at one position. Its sequences are taken side by side.
    Steps {
        each: usize,
        plate: Axis,
    },
}

struct Member {
    node: NodeId,
    first: usize,
    width: usize,
}

impl Member {
    fn vertex(&self, element: usize) -> u32 {
        (self.first + if self.width > 1 { element / self.width } else { element }) as u32
    }

    /// By vertex: whether the test holds of any of its elements.
    fn any(&self, instance: &Instance, test: impl Fn(usize) -> bool) -> Vec<bool> {
        let (len, width) = (instance.len(self.node), self.width);
        match width {
            1 => (0..len).map(test).collect(),
            _ => (0..len / width).map(|vertex| (vertex * width..(vertex + 1) * width).any(&test)).collect(),
        }
    }
}

impl Recursion {
    pub(super) fn of(instance: &Instance, group: &Group) -> Result<Option<Self>> {
        if !group.recursive {
            return Ok(None);
        }
        let statements: Vec<Statement> =
            group.nodes.iter().flat_map(|&node| Statement::all(instance.model, node)).collect();
        let (mut members, mut count) = (Vec::new(), 0);
        for of_node in statements.chunk_by(|a, b| a.node == b.node) {
            let width = of_node.iter().map(|statement| instance.values.count(&statement.own)).fold(1, usize::max);
            members.push(Member { node: of_node[0].node, first: count, width });
            count += instance.len(of_node[0].node) / width;
        }
        let mut recursion = Self { members, statements, parents: OnceLock::new(), levels: Levels::Listed(Vec::new()) };
        recursion.levels = match recursion.steps(instance) {
            Some(levels) => levels,
            None => Levels::Listed(
                find_levels(recursion.parents(instance)).map_err(|circle| recursion.circular(instance, &circle))?,
            ),
        };
        Ok(Some(recursion))
    }

    /// The position on a plate, if a lone node reads itself only some steps back along it, and so makes no circle.
    fn steps(&self, instance: &Instance) -> Option<Levels> {
        let [Member { node, width, .. }] = self.members[..] else { return None };
        let (axes, values) = (&instance.model[node].axes, &instance.values);
        let is_earlier = |position: &Term, statement: &Statement, axis: usize| {
            matches!(position.kind(), Kind::Binary(Binary::Sub, own, lag)
                if lag.as_number().is_some_and(|lag| lag >= 1.0)
                    && own.as_index().is_some_and(|own| statement.indices.get(axis) == Some(&own)))
        };
        let steps_along = |&axis: &usize| {
            self.statements.iter().all(|statement| {
                let mut reads =
                    statement.terms.iter().flat_map(|(term, inner)| instance.reads(term, &statement.indices, inner));
                reads.all(|read| match read.term.kind() {
                    Kind::Ref(other, at) if *other == node => is_earlier(&at[axis], statement, axis),
                    _ => true,
                })
            })
        };
        let axis = (0..axes.len()).find(steps_along)?;
        let each = Some(values.count(&axes[axis + 1..]) / width).filter(|&each| each > 0)?;
        Some(Levels::Steps { each, plate: values.axis(axes[axis].plate).clone() })
    }

    pub fn level(&self, node: NodeId, element: usize) -> u32 {
        let vertex = self.member(node).map(|member| member.vertex(element) as usize);
        vertex.map_or(0, |vertex| match self.levels {
            Levels::Listed(ref levels) => levels[vertex],
            Levels::Steps { each, ref plate } => {
                let position = vertex / each % plate.size();
                (position - plate.sequence(position).start) as u32
            }
        })
    }

    /// Marks every element with no value on which a marked or an observed one depends.
    pub(super) fn close(&self, instance: &Instance, marks: &mut Marks) {
        if self.members.iter().all(|member| marks.count(member.node) == instance.len(member.node)) {
            return;
        }
        let valueless = |node: NodeId| {
            let (values, is_computed) = (instance.values.get(node), !instance.model[node].is_random());
            move |element: usize| is_computed || values[element].is_nan()
        };
        // By vertex. Only one with an element left to mark has to be found.
        let (mut is_needed, mut is_left) = (Vec::new(), Vec::new());
        for member @ &Member { node, .. } in &self.members {
            let (is_valueless, marked, supplied) = (valueless(node), marks.test(node), instance.supplied.test(node));
            is_needed.extend(member.any(instance, |at| marked(at) | !is_valueless(at) & !supplied(at)));
            is_left.extend(member.any(instance, |at| is_valueless(at) & !marked(at)));
        }
        if !is_left.contains(&true) || !is_needed.contains(&true) {
            return;
        }
        let (parents, mut pending) = (self.parents(instance), Vec::new());
        for start in (0..is_needed.len()).filter(|&vertex| is_needed[vertex]) {
            let mut next = Some(start);
            while let Some(child) = next {
                for &parent in &parents[child] {
                    if std::mem::take(&mut is_left[parent as usize]) {
                        let (node, elements) = self.draw(parent);
                        let is_valueless = valueless(node);
                        elements
                            .filter(|&at| is_valueless(at))
                            .for_each(|at| _ = marks.mark(node, instance.len(node), at));
                        pending.push(parent as usize);
                    }
                }
                next = pending.pop();
            }
        }
    }

    /// Each edge is a child and its parent.
    fn add_edges(&self, instance: &Instance, statement: &Statement, edges: &mut Vec<(u32, u32)>) {
        let (domain, width) = (instance.rows(statement, true, |_| true), instance.values.count(&statement.own));
        let reader = Reader { node: statement.node, span: statement.span };
        for read in statement.terms.iter().flat_map(|(term, inner)| instance.reads(term, &statement.indices, inner)) {
            let members = self.member(statement.node).zip(read.node().and_then(|node| self.member(node)));
            let Some((own, parent)) = members else { continue };
            let reach = read.reach(instance);
            edges.reserve(domain.len());
            // An index that leaves its plate is reported later, and only if its element is needed.
            _ = read.scan(instance, &reach, &domain, reader, |row, base| {
                let Ok(base) = base else { return Ok(()) };
                for offset in &reach.offsets {
                    let edge = (own.vertex(domain.element(row) * width), parent.vertex(base + offset));
                    if edges.last() != Some(&edge) {
                        edges.push(edge);
                    }
                }
                Ok(())
            });
        }
    }

    fn circular(&self, instance: &Instance, circle: &[u32]) -> Fault {
        let name = |&vertex: &u32| {
            let (node, elements) = self.draw(vertex);
            format!("`{}`", name_of(instance.model, &instance.values, node, elements.start))
        };
        let mut names: Vec<String> = circle.iter().take(8).map(name).collect();
        names.extend((circle.len() > 8).then(|| "…".to_owned()));
        names.push(name(&circle[0]));
        let fault = Fault::new(format!("these elements depend on one another in a cycle: {}", names.join(" needs ")));
        self.members.iter().fold(fault, |fault, member| fault.at(instance.model[member.node].span, "declared here"))
    }

    fn parents(&self, instance: &Instance) -> &Lists<u32> {
        self.parents.get_or_init(|| {
            let mut edges = Vec::new();
            self.statements.iter().for_each(|statement| self.add_edges(instance, statement, &mut edges));
            edges.sort_unstable();
            edges.dedup();
            Lists::grouped(self.len(instance), edges.iter().copied())
        })
    }

    /// How many vertices there are.
    fn len(&self, instance: &Instance) -> usize {
        self.members.iter().map(|member| instance.len(member.node) / member.width).sum()
    }

    fn member(&self, node: NodeId) -> Option<&Member> {
        self.members.iter().find(|member| member.node == node)
    }

    fn draw(&self, vertex: u32) -> (NodeId, std::ops::Range<usize>) {
        let member = &self.members[self.members.partition_point(|member| member.first <= vertex as usize) - 1];
        let first = (vertex as usize - member.first) * member.width;
        (member.node, first..first + member.width)
    }
}

/// The length of the longest path to each vertex. The search has its own stack, since a chain may be a million long.
/// It fails with a circle.
fn find_levels(parents: &Lists<u32>) -> Result<Vec<u32>, Vec<u32>> {
    const NEW: u32 = u32::MAX;
    const OPEN: u32 = u32::MAX - 1;
    let mut levels = vec![NEW; parents.len()];
    let (mut path, of) = (Vec::new(), |vertex: u32| parents[vertex as usize].iter().copied());
    for start in 0..levels.len() as u32 {
        if levels[start as usize] == NEW {
            levels[start as usize] = OPEN;
            path.push((start, of(start)));
        }
        while let Some((vertex, parents)) = path.last_mut() {
            let vertex = *vertex;
            match parents.next().map(|parent| (parent, levels[parent as usize])) {
                Some((parent, NEW)) => {
                    levels[parent as usize] = OPEN;
                    path.push((parent, of(parent)));
                }
                Some((parent, OPEN)) => {
                    return Err(path.iter().map(|step| step.0).skip_while(|&on| on != parent).collect());
                }
                Some(_) => {}
                None => {
                    levels[vertex as usize] = of(vertex).map(|parent| levels[parent as usize] + 1).max().unwrap_or(0);
                    path.pop();
                }
            }
        }
    }
    Ok(levels)
}
