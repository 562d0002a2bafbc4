//! Numbers the unknown elements of some nodes.

use std::ops::Range;

use rustc_hash::FxHashMap;

use crate::eval::Values;
use crate::infer::site::Site;
use crate::model::{Index, NodeId, Term};
use crate::numeric::series::Series;

/// In place of a column, for an element that is known or not needed.
pub const NO_COLUMN: u32 = u32::MAX;

#[derive(Debug)]
pub struct Columns {
    members: Vec<Member>,
    places: FxHashMap<NodeId, usize>,
    len: usize,
}

#[derive(Debug)]
struct Member {
    node: NodeId,
    columns: Range<usize>,
    /// By element: its column.
    of_element: Series,
    /// The element in each of its columns.
    elements: Series,
}

impl Columns {
    pub fn new(site: &Site, nodes: &[NodeId]) -> Self {
        Self::of_elements(nodes.iter().map(|&node| (node, site.instance.len(node), site.scope.unknown.listed(node))))
    }

    /// For each node: how many elements it has, and those that get columns.
    pub fn of_elements(nodes: impl Iterator<Item = (NodeId, usize, Series)>) -> Self {
        let mut len = 0;
        let member = |(node, size, elements): (NodeId, usize, Series)| {
            let columns = len..len + elements.len();
            let of_element = if elements.len() == size && elements.first_by(1).is_some() {
                Series::stepping(len as u32, 1, size)
            } else {
                let mut of_element = vec![NO_COLUMN; size];
                columns.clone().zip(elements.iter()).for_each(|(column, element)| of_element[element] = column as u32);
                of_element.into()
            };
            len = columns.end;
            Member { node, columns, of_element, elements }
        };
        let members: Vec<Member> = nodes.map(member).collect();
        let places = members.iter().enumerate().rev().map(|(place, member)| (member.node, place)).collect();
        Self { members, places, len }
    }

    /// The columns of some of its nodes, which are sorted, numbered afresh. None if they are all of them.
    pub fn part(&self, nodes: &[NodeId]) -> Option<Self> {
        let members = nodes.iter().filter_map(|&node| self.member(node));
        (nodes.len() < self.members.len()).then(|| {
            Self::of_elements(members.map(|member| (member.node, member.of_element.len(), member.elements.clone())))
        })
    }

    pub fn len(&self) -> usize {
        self.len
    }

    pub fn has(&self, node: NodeId) -> bool {
        self.places.contains_key(&node)
    }

    pub fn nodes(&self) -> Vec<NodeId> {
        self.members.iter().map(|member| member.node).collect()
    }

    /// The column of each element of a node.
    pub fn of(&self, node: NodeId) -> &[u32] {
        self.series_of(node).map_or(&[], Series::as_slice)
    }

    /// The same, where they may not be written out.
    pub fn series_of(&self, node: NodeId) -> Option<&Series> {
        self.member(node).map(|member| &member.of_element)
    }

    pub fn element(&self, column: usize) -> (NodeId, usize) {
        let member = &self.members[self.members.partition_point(|member| member.columns.end <= column)];
        (member.node, member.elements.at(column - member.columns.start))
    }

    pub fn gather(&self, values: &Values, x: &mut Vec<f64>) {
        x.clear();
        for member in &self.members {
            let stored = values.get(member.node);
            if stored.len() == member.elements.len() {
                x.extend_from_slice(stored);
            } else {
                x.extend(member.elements.iter().map(|element| stored[element]));
            }
        }
    }

    pub fn scatter(&self, x: &[f64], values: &mut Values) {
        self.members.iter().for_each(|member| member.scatter(x, values));
    }

    /// The columns of one node.
    pub fn range(&self, node: NodeId) -> Range<usize> {
        self.member(node).map_or(0..0, |member| member.columns.clone())
    }

    pub fn gather_node(&self, node: NodeId, values: &Values, x: &mut [f64]) {
        let (Some(member), stored) = (self.member(node), values.get(node)) else { return };
        x[member.columns.clone()].iter_mut().zip(member.elements.iter()).for_each(|(x, element)| *x = stored[element]);
    }

    pub fn scatter_node(&self, node: NodeId, x: &[f64], values: &mut Values) {
        self.member(node).into_iter().for_each(|member| member.scatter(x, values));
    }

    fn member(&self, node: NodeId) -> Option<&Member> {
        self.places.get(&node).map(|&place| &self.members[place])
    }
}

impl Member {
    fn scatter(&self, x: &[f64], values: &mut Values) {
        let (stored, x) = (values.get_mut(self.node), &x[self.columns.clone()]);
        if stored.len() == x.len() {
            stored.copy_from_slice(x);
        } else {
            self.elements.iter().zip(x).for_each(|(element, &x)| stored[element] = x);
        }
    }
}

/// The place, from 0, of these positions in a dense array over `axes`.
pub fn address<'t>(values: &Values, axes: impl IntoIterator<Item = (&'t Index, &'t Term)>) -> Term {
    let (mut place, mut first) = (Term::number(0.0), 0.0);
    for (&axis, position) in axes {
        let size = values.size(axis) as f64;
        (place, first) = (place * Term::number(size) + position.clone(), first * size + 1.0);
    }
    place - Term::number(first)
}
