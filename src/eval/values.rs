//! The sized plates, and the current value of every stored node.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use crate::model::{Array, Axis, Index, NodeId, PlateId};

/// A clone shares every array until it writes to it, so each chain pays only for its own unknowns.
#[derive(Clone, Debug)]
pub struct Values {
    axes: Arc<[Axis]>,
    arrays: Vec<Option<Array>>,
    /// Changes whenever an array may have, and is never reused, so that it can key a cache.
    versions: Vec<u64>,
}

fn next_version() -> u64 {
    static CLOCK: AtomicU64 = AtomicU64::new(1);
    CLOCK.fetch_add(1, Ordering::Relaxed)
}

impl Values {
    pub fn new(axes: Vec<Axis>, arrays: Vec<Option<Array>>) -> Self {
        Self { axes: axes.into(), versions: vec![next_version(); arrays.len()], arrays }
    }

    /// With further plates, past those of the model.
    pub fn with_axes(&self, more: impl Iterator<Item = Axis>) -> Self {
        Self { axes: self.axes.iter().cloned().chain(more).collect(), ..self.clone() }
    }

    pub fn axes(&self) -> &[Axis] {
        &self.axes
    }

    pub fn axis(&self, plate: PlateId) -> &Axis {
        &self.axes[plate.0]
    }

    pub fn size(&self, index: Index) -> usize {
        self.axis(index.plate).size()
    }

    /// How many combinations these indices have.
    pub fn count(&self, indices: &[Index]) -> usize {
        indices.iter().fold(1, |count: usize, &index| count.saturating_mul(self.size(index)))
    }

    pub fn array(&self, node: NodeId) -> Option<&Array> {
        self.arrays[node.0].as_ref()
    }

    /// The elements of a dense node, or the cells of a sparse one.
    pub fn get(&self, node: NodeId) -> &[f64] {
        match self.array(node) {
            Some(Array::Dense(values) | Array::Sparse { values, .. }) => values,
            None => &[],
        }
    }

    pub fn get_mut(&mut self, node: NodeId) -> &mut [f64] {
        self.versions[node.0] = next_version();
        match &mut self.arrays[node.0] {
            Some(Array::Dense(values) | Array::Sparse { values, .. }) => Arc::make_mut(values).as_mut_slice(),
            None => &mut [],
        }
    }

    /// Exchanges the elements of a dense node with those of a buffer, which spares a copy. Elements that something else
    /// shares stay with it, and the buffer is left empty.
    pub fn swap(&mut self, node: NodeId, buffer: &mut Vec<f64>) {
        self.versions[node.0] = next_version();
        if let Some(Array::Dense(values)) = &mut self.arrays[node.0] {
            match Arc::get_mut(values) {
                Some(values) => std::mem::swap(values, buffer),
                None => *values = Arc::new(std::mem::take(buffer)),
            }
        }
    }

    pub fn set(&mut self, node: NodeId, array: Array) {
        self.versions[node.0] = next_version();
        self.arrays[node.0] = Some(array);
    }

    pub fn set_dense(&mut self, node: NodeId, values: Vec<f64>) {
        self.set(node, Array::Dense(Arc::new(values)));
    }

    /// Holds a temporary array, as a node past those of the model.
    pub fn put(&mut self, node: NodeId, values: &[f64]) {
        if self.arrays.len() <= node.0 {
            self.arrays.resize(node.0 + 1, None);
            self.versions.resize(node.0 + 1, 0);
        }
        match self.get(node).len() == values.len() {
            true => self.get_mut(node).copy_from_slice(values),
            false => self.set_dense(node, values.to_vec()),
        }
    }

    pub fn version(&self, node: NodeId) -> u64 {
        self.versions[node.0]
    }
}
