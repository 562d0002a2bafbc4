//! The order of the elements of nodes that refer to themselves, and the refusal of those that do so in a circle.

use super::reads::Reader;
use super::{Instance, Marks, Statement, name_of};
use crate::fault::{Fault, Result};
use crate::model::{Group, NodeId};
use crate::structure::Lists;

/// A graph whose vertices are draws: single elements, or the vectors of a vector distribution.
pub struct Recursion {
    members: Vec<Member>,
    /// By vertex.
    parents: Lists<u32>,
    /// By vertex: the length of the longest path from one with no parent.
    levels: Vec<u32>,
}

struct Member {
    node: NodeId,
    first: usize,
    width: usize,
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
        let (mut recursion, mut edges) =
            (Self { members, parents: Lists::default(), levels: vec![0; count] }, Vec::new());
        statements.iter().try_for_each(|statement| recursion.add_edges(instance, statement, &mut edges))?;
        edges.sort_unstable();
        edges.dedup();
        recursion.parents = Lists::grouped(count, edges.iter().copied());
        recursion.find_levels().map_err(|circle| recursion.circular(instance, &circle))?;
        Ok(Some(recursion))
    }

    pub fn level(&self, node: NodeId, element: usize) -> u32 {
        self.vertex(node, element).map_or(0, |vertex| self.levels[vertex as usize])
    }

    /// Marks every element with no value on which a marked or an observed one depends.
    pub(super) fn close(&self, instance: &Instance, marks: &mut Marks) {
        let is_valueless = |node: NodeId, element: usize| {
            instance.values.get(node)[element].is_nan() || !instance.model[node].is_random()
        };
        if self.members.iter().all(|member| marks.count(member.node) == instance.len(member.node)) {
            return;
        }
        let mut reached = vec![false; self.levels.len()];
        let mut pending: Vec<u32> = (0..self.levels.len() as u32).collect();
        pending.retain(|&vertex| {
            let (node, mut elements) = self.draw(vertex);
            elements.any(|element| {
                marks.has(node, element) || !is_valueless(node, element) && !instance.supplied.has(node, element)
            })
        });
        while let Some(child) = pending.pop() {
            for parent in self.parents(child) {
                let (node, elements) = self.draw(parent);
                for element in elements.filter(|&element| is_valueless(node, element)) {
                    marks.mark(node, instance.len(node), element);
                    if !std::mem::replace(&mut reached[parent as usize], true) {
                        pending.push(parent);
                    }
                }
            }
        }
    }

    /// Each edge is a child and its parent.
    fn add_edges(&self, instance: &Instance, statement: &Statement, edges: &mut Vec<(u32, u32)>) -> Result<()> {
        let (domain, width) = (instance.rows(statement, true, |_| true), instance.values.count(&statement.own));
        let reader = Reader { node: statement.node, span: statement.span };
        for read in statement.terms.iter().flat_map(|(term, inner)| instance.reads(term, &statement.indices, inner)) {
            let Some(node) = read.node().filter(|&node| self.vertex(node, 0).is_some()) else { continue };
            let reach = read.reach(instance);
            // An index that leaves its plate is reported later, and only if its element is needed.
            read.scan(instance, &reach, &domain, reader, |row, base| {
                for element in base.into_iter().flat_map(|base| reach.offsets.iter().map(move |offset| base + offset)) {
                    let edge = self.vertex(statement.node, domain.element(row) * width).zip(self.vertex(node, element));
                    if edge != edges.last().copied() {
                        edges.extend(edge);
                    }
                }
                Ok(())
            })?;
        }
        Ok(())
    }

    /// A depth-first search with its own stack, since a chain may be a million long. It fails with a circle.
    fn find_levels(&mut self) -> Result<(), Vec<u32>> {
        const NEW: u32 = u32::MAX;
        const OPEN: u32 = u32::MAX - 1;
        let mut levels = vec![NEW; self.levels.len()];
        let mut path = Vec::new();
        for start in 0..levels.len() as u32 {
            if levels[start as usize] == NEW {
                levels[start as usize] = OPEN;
                path.push((start, self.parents(start)));
            }
            while let Some((vertex, parents)) = path.last_mut() {
                let vertex = *vertex;
                match parents.next().map(|parent| (parent, levels[parent as usize])) {
                    Some((parent, NEW)) => {
                        levels[parent as usize] = OPEN;
                        path.push((parent, self.parents(parent)));
                    }
                    Some((parent, OPEN)) => {
                        return Err(path.iter().map(|step| step.0).skip_while(|&on| on != parent).collect());
                    }
                    Some(_) => {}
                    None => {
                        levels[vertex as usize] =
                            self.parents(vertex).map(|parent| levels[parent as usize] + 1).max().unwrap_or(0);
                        path.pop();
                    }
                }
            }
        }
        drop(path);
        self.levels = levels;
        Ok(())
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

    fn parents(&self, child: u32) -> impl Iterator<Item = u32> {
        self.parents[child as usize].iter().copied()
    }

    fn vertex(&self, node: NodeId, element: usize) -> Option<u32> {
        self.members
            .iter()
            .find(|member| member.node == node)
            .map(|member| (member.first + if member.width > 1 { element / member.width } else { element }) as u32)
    }

    fn draw(&self, vertex: u32) -> (NodeId, std::ops::Range<usize>) {
        let member = &self.members[self.members.partition_point(|member| member.first <= vertex as usize) - 1];
        let first = (vertex as usize - member.first) * member.width;
        (member.node, first..first + member.width)
    }
}
