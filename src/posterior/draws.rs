//! Draws and data as labelled arrays, which need no model to be read.

use std::sync::Arc;

use crate::model::{Axis, element_name};

#[derive(Clone, Debug)]
pub struct Draws {
    /// The number of each chain, from 0, which with the seed gives its random streams.
    pub chains: Vec<u64>,
    /// How many each chain has. They are one in `stride` of those that it made.
    pub each: usize,
    pub stride: usize,
    pub nodes: Vec<Labelled>,
    /// For each draw, the cells on which convergence is judged where the nodes themselves can rotate.
    pub watched: Arc<Vec<f64>>,
}

/// The values of one node: once, or for each chain and draw in turn.
#[derive(Clone, Debug)]
pub struct Labelled {
    pub name: String,
    /// Each with the name of its plate.
    pub axes: Vec<(String, Axis)>,
    /// If it takes labels: what its values 1, 2 and so on stand for.
    pub labels: Vec<String>,
    /// The places in a dense array of the elements that are held, in order, unless all are. NaN is for no value.
    pub elements: Option<Vec<usize>>,
    pub values: Arc<Vec<f64>>,
}

impl Draws {
    pub fn len(&self) -> usize {
        self.chains.len() * self.each
    }

    pub fn node(&self, name: &str) -> Option<&Labelled> {
        self.nodes.iter().find(|node| node.name == name)
    }

    /// The chains of several runs as those of one, each cut to the shortest. None unless they hold the same elements.
    pub fn pooled(all: &[Self]) -> Option<Self> {
        let (first, each) = (all.first()?, all.iter().map(|draws| draws.each).min()?);
        let join = |parts: Vec<&[f64]>| {
            let width = parts[0].len() / first.len();
            let chains = parts.iter().zip(all).flat_map(|(values, draws)| values.chunks((draws.each * width).max(1)));
            let is_alike = parts.iter().zip(all).all(|(values, draws)| values.len() == width * draws.len());
            is_alike.then(|| Arc::new(chains.flat_map(|chain| &chain[..each * width]).copied().collect()))
        };
        let pool = |node: &Labelled| {
            let parts = all
                .iter()
                .map(|draws| Some(&draws.node(&node.name).filter(|own| own.elements == node.elements)?.values[..]));
            Some(Labelled { values: join(parts.collect::<Option<_>>()?)?, ..node.clone() })
        };
        Some(Self {
            chains: all.iter().flat_map(|draws| &draws.chains).copied().collect(),
            each,
            stride: first.stride,
            nodes: first.nodes.iter().map(pool).collect::<Option<_>>()?,
            watched: join(all.iter().map(|draws| &draws.watched[..]).collect())?,
        })
    }
}

impl Labelled {
    /// How many elements are held.
    pub fn width(&self) -> usize {
        self.elements.as_ref().map_or_else(|| self.axes.iter().map(|(_, axis)| axis.size()).product(), Vec::len)
    }

    pub fn element(&self, place: usize) -> usize {
        self.elements.as_ref().map_or(place, |elements| elements[place])
    }

    pub fn element_name(&self, place: usize) -> String {
        element_name(&self.name, self.axes.iter().map(|(_, axis)| axis), self.element(place))
    }

    /// Where an element is held, if it has values.
    pub fn place(&self, element: usize) -> Option<usize> {
        let place = self.elements.as_ref().map_or(Some(element), |elements| elements.binary_search(&element).ok())?;
        self.column(place).any(|value| !value.is_nan()).then_some(place)
    }

    /// All the draws of the element at a place.
    pub fn column(&self, place: usize) -> impl Iterator<Item = f64> + Clone {
        self.values.iter().skip(place).step_by(self.width().max(1)).copied()
    }
}
