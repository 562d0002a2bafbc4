//! Recursive `let`s on the tape. Their values come one after another, but once they are known the Jacobians of all the
//! elements can be had at once, and the adjoints follow by back-substitution.

use std::cmp::Reverse;
use std::sync::Arc;

use super::input::Workshop;
use crate::eval::{Domain, Values};
use crate::fault::Result;
use crate::infer::forward::{Forward, Pick};
use crate::infer::gaussian::{Columns, Design};
use crate::infer::site::Site;
use crate::model::{Model, NodeId};

#[derive(Clone)]
pub struct Scan {
    nodes: Vec<NodeId>,
    forward: Forward,
    /// By node.
    jacobians: Vec<Design>,
    /// The rows of all the Jacobians, each before those that it reads. A row's column is `first` further on.
    order: Arc<Vec<u32>>,
    first: usize,
    starts: Vec<usize>,
    entries: Vec<(u32, f64)>,
}

impl Scan {
    /// The nodes have adjacent columns.
    pub fn new(site: &Site, workshop: &Workshop, nodes: &[NodeId]) -> Result<Self> {
        let (model, instance) = (site.model, site.instance);
        let (mut jacobians, mut depths) = (Vec::new(), Vec::new());
        for (&node, body) in
            nodes.iter().filter_map(|node| Some((node, model[*node].body()?))).filter(|_| workshop.with_gradient)
        {
            let elements: Vec<u32> = site.scope.unknown.elements(node).map(|element| element as u32).collect();
            jacobians
                .push(workshop.jacobian(&Domain::grid(&model[node].axes, &instance.values).select(&elements), body)?);
            let group = model.order.iter().position(|group| group.nodes.contains(&node)).unwrap_or(0);
            let level =
                |&element: &u32| instance.recursion(group).map_or(0, |order| order.level(node, element as usize));
            depths.extend(elements.iter().map(|element| (group, level(element))));
        }
        let mut order: Vec<u32> = (0..depths.len() as u32).collect();
        order.sort_by_key(|&row| Reverse(depths[row as usize]));
        Ok(Self {
            nodes: nodes.to_vec(),
            forward: Forward::new(instance, &site.scope.unknown.only(|node| nodes.contains(&node))),
            jacobians,
            order: Arc::new(order),
            first: nodes.first().map_or(0, |&node| workshop.columns.range(node).start),
            starts: Vec::new(),
            entries: Vec::new(),
        })
    }

    pub fn forward(&mut self, model: &Model, columns: &Columns, values: &mut Values, x: &mut [f64]) {
        self.forward.run(model, values, &mut Pick::Mode).expect("a `let` has no distribution to fail");
        self.nodes.iter().for_each(|&node| columns.gather_node(node, values, x));
    }

    pub fn backward(&mut self, values: &Values, adjoint: &mut [f64]) {
        let Self { jacobians, starts, entries, .. } = self;
        entries.clear();
        starts.clear();
        starts.push(0);
        for jacobian in jacobians {
            jacobian.each(values, |rows| {
                for row in 0..rows.len {
                    entries.extend(rows.entries(row));
                    starts.push(entries.len());
                }
            });
        }
        for row in self.order.iter().map(|&row| row as usize) {
            let slope = adjoint[self.first + row];
            if slope != 0.0 {
                entries[starts[row]..starts[row + 1]]
                    .iter()
                    .for_each(|&(column, coefficient)| adjoint[column as usize] += slope * coefficient);
            }
        }
    }
}
