//! The draws that a saved run holds.

use std::sync::Arc;

use super::Recording;
use crate::infer::bind::Instance;
use crate::infer::elements::Elements;
use crate::model::{Array, Axis, Model, NodeId, ValueType};
use crate::posterior::{Draws, Labelled};

/// The recording has the `first` elements, then any watched cells, and then the `last` elements.
pub fn draws(instance: &Instance, recording: &Recording, [first, last]: [&[&Elements]; 2]) -> Draws {
    let (model, width) =
        (instance.model, |list: &[&Elements]| list.iter().map(|elements| elements.len()).sum::<usize>());
    let watched = width(first)..recording.width() - width(last);
    let mut nodes: Vec<(NodeId, Labelled)> = Vec::new();
    for (list, mut start) in [(first, 0), (last, watched.end)] {
        for elements in list {
            let (values, len) = (recording.columns(start..start + elements.len()), instance.len(elements.node));
            let places: Vec<usize> = (0..elements.len()).map(|row| elements.domain.element(row)).collect();
            // A node that is mostly there keeps its shape, with NaN in the gaps.
            let (places, values) = match places.len() {
                count if count == len => (None, values),
                count if 2 * count < len => (Some(places), values),
                count => {
                    let mut dense = vec![f64::NAN; values.len() / count * len];
                    for (dense, draw) in dense.chunks_exact_mut(len).zip(values.chunks_exact(count)) {
                        places.iter().zip(draw).for_each(|(&place, &value)| dense[place] = value);
                    }
                    (None, dense)
                }
            };
            nodes.push((elements.node, labelled(model, instance.values.axes(), elements.node, places, values.into())));
            start += elements.len();
        }
    }
    nodes.sort_by_key(|pair| pair.0);
    let (chains, each, stride) = recording.shape();
    Draws {
        chains,
        each,
        stride,
        nodes: nodes.into_iter().map(|pair| pair.1).collect(),
        watched: recording.columns(watched).into(),
    }
}

/// The observations, and the inputs.
pub fn data(model: &Model, axes: &[Axis], arrays: &[Option<Array>]) -> [Vec<Labelled>; 2] {
    let of_node = |node: NodeId| match arrays[node.0].as_ref()? {
        Array::Dense(values) => Some(labelled(model, axes, node, None, values.clone())),
        Array::Sparse { positions, values } => {
            let sizes = model[node].axes.iter().map(|axis| axes[axis.plate.0].size());
            let place = |cell: usize| {
                sizes.clone().zip(positions).fold(0, |place, (size, column)| place * size + column[cell] as usize)
            };
            Some(labelled(model, axes, node, Some((0..values.len()).map(place).collect()), values.clone()))
        }
    };
    [true, false]
        .map(|side| model.node_ids().filter(|&node| model[node].is_observed() == side).filter_map(of_node).collect())
}

fn labelled(
    model: &Model,
    axes: &[Axis],
    node: NodeId,
    elements: Option<Vec<usize>>,
    values: Arc<Vec<f64>>,
) -> Labelled {
    let labels = match model[node].values {
        ValueType::Label(plate) => (0..axes[plate.0].size()).map(|at| axes[plate.0].label(at).into_owned()).collect(),
        _ => Vec::new(),
    };
    let axes =
        model[node].axes.iter().map(|axis| (model[axis.plate].name.clone(), axes[axis.plate.0].clone())).collect();
    Labelled { name: model[node].name.clone(), axes, labels, elements, values }
}
