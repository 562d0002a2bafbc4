//! Labelled arrays as a Zarr group that xarray reads: plates are dimensions, and their labels coordinates.

use std::io;
use std::sync::Arc;

use serde_json::{Value, json};

use super::Manifest;
use super::zarr::{Data, Reader, Writer};
use crate::model::{Axis, Labels};
use crate::posterior::{Draws, Labelled};

/// With `draws`, each array starts with the dimensions `chain` and `draw`.
pub fn write(zarr: &mut Writer, group: &str, nodes: &[Labelled], draws: Option<&Draws>) -> io::Result<()> {
    if nodes.is_empty() {
        return Ok(());
    }
    zarr.group(group)?;
    let coordinate = |zarr: &mut Writer, wish: &str, len: usize, data: Data| {
        let dimension = (zarr.claim(group, wish)?, len);
        zarr.array(&format!("{group}/{}", dimension.0), std::slice::from_ref(&dimension), 1, &data, json!({}))
            .map(|()| dimension)
    };
    let mut leading = Vec::new();
    if let Some(Draws { chains, each, stride, .. }) = draws {
        let numbers = Data::Integers(chains.iter().map(|&chain| chain as i64).collect());
        leading.push(coordinate(zarr, "chain", chains.len(), numbers)?);
        leading.push(coordinate(
            zarr,
            "draw",
            *each,
            Data::Integers((0..*each).map(|draw| (draw * stride) as i64).collect()),
        )?);
    }
    // A node keeps its name before a plate does.
    let names: Vec<String> = nodes.iter().map(|node| zarr.claim(group, &node.name)).collect::<io::Result<_>>()?;
    let mut plates: Vec<(&str, (String, usize))> = Vec::new();
    for (node, name) in nodes.iter().zip(names) {
        let mut dimensions = leading.clone();
        let mut attributes = json!({"node": node.name, "plates": Vec::from_iter(node.axes.iter().map(|axis| &axis.0))});
        if !node.labels.is_empty() {
            attributes["labels"] = json!(node.labels);
        }
        if let Some(elements) = &node.elements {
            let places = Data::Integers(elements.iter().map(|&element| element as i64).collect());
            let dimension = coordinate(zarr, &format!("{name}_element"), elements.len(), places)?;
            attributes["elements"] = json!(dimension.0);
            dimensions.push(dimension);
        }
        for (plate, axis) in node.axes.iter().filter(|_| node.elements.is_none()) {
            if plates.iter().all(|known| known.0 != plate) {
                plates.push((plate, coordinate(zarr, plate, axis.size(), labels(axis))?));
            }
            dimensions.extend(plates.iter().find(|known| known.0 == plate).map(|known| known.1.clone()));
        }
        let chunks = draws.map_or(1, |draws| draws.chains.len());
        zarr.array(&format!("{group}/{name}"), &dimensions, chunks, &Data::Numbers(&node.values), attributes)?;
    }
    Ok(())
}

/// Labels that are all plain whole numbers are stored as numbers.
fn labels(axis: &Axis) -> Data<'_> {
    let whole = |label: &String| label.parse::<i64>().ok().filter(|number| number.to_string() == *label);
    match &axis.labels {
        Labels::Count(count) => Data::Integers((1..=*count as i64).collect()),
        Labels::Text(texts) => {
            texts.iter().map(whole).collect::<Option<_>>().map_or(Data::Texts(texts), Data::Integers)
        }
    }
}

/// The arrays of a group, each of which must hold its elements so many times.
pub fn read(zarr: &Reader, group: &str, manifest: &Manifest, times: usize) -> Result<Vec<Labelled>, String> {
    let node = |(path, attributes): (&str, &Value)| {
        let texts = |key: &str| serde_json::from_value::<Vec<String>>(attributes[key].clone()).unwrap_or_default();
        let axis = |plate: String| manifest.axis(&plate).map(|axis| (plate, axis));
        let axes: Vec<(String, Axis)> = texts("plates").into_iter().map(axis).collect::<Result<_, _>>()?;
        let listed = attributes["elements"].as_str().map(|name| zarr.read(&format!("{group}/{name}"))).transpose()?;
        let elements =
            listed.map(|listed| Vec::from_iter(listed.into_iter().map(|bytes| u64::from_le_bytes(bytes) as usize)));
        let values = Arc::new(Vec::from_iter(zarr.read(path)?.into_iter().map(f64::from_le_bytes)));
        let cells = axes.iter().try_fold(1_usize, |cells, (_, axis)| cells.checked_mul(axis.size()));
        let width = cells.filter(|&cells| elements.iter().flatten().all(|&element| element < cells));
        if width.and_then(|cells| elements.as_ref().map_or(cells, Vec::len).checked_mul(times)) != Some(values.len()) {
            return Err(format!("{path} does not have the size of its plates"));
        }
        let name = attributes["node"].as_str().unwrap_or_default().to_owned();
        Ok(Labelled { name, axes, labels: texts("labels"), elements, values })
    };
    zarr.arrays(group).filter(|(_, attributes)| attributes["node"].is_string()).map(node).collect()
}
