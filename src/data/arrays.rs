//! Lays placed values out as a dense or a sparse array.

use std::sync::Arc;

use rayon::prelude::*;

use super::order::{offsets, sorted_cells};
use super::place::{Along, Placed};
use super::supply::{Key, MOST_ELEMENTS};
use crate::fault::Fault;
use crate::model::{Array, Axis};

/// Fewer cells than this are gathered without waking other threads.
const PARALLEL_GATHER: usize = 1 << 16;

pub fn build(placed: Placed) -> Result<Array, Fault> {
    if is_in_order(&placed) {
        return Ok(Array::Dense(Arc::new(placed.values)));
    }
    let elements = elements(&placed)?;
    let keys = &placed.supply.keys;
    let is_long = keys.iter().filter(|key| matches!(key, Key::Rows | Key::Column(_))).count() > 1;
    if !is_long || elements <= placed.values.len() as u64 {
        if elements > MOST_ELEMENTS as u64 {
            return Err(too_large(&placed, &MOST_ELEMENTS.to_string()));
        }
        let (values, is_complete) = dense(&placed, elements as usize)?;
        if is_complete || !is_long {
            return Ok(Array::Dense(Arc::new(values)));
        }
    }
    sparse(placed, elements)
}

/// Refuses repeats as `build` does, for values that stay in the order of the file.
pub fn check_repeats(placed: &Placed) -> Result<(), Fault> {
    sorted_cells(placed, elements(placed)?).map(drop)
}

/// Whether the file has every element just where a dense array would.
fn is_in_order(placed: &Placed) -> bool {
    let whole = |(along, axis): (&Along, &&Axis)| match along {
        Along::Across { positions, .. } => positions.iter().copied().eq(0..axis.size() as u32),
        _ => false,
    };
    matches!(placed.along.first(), Some(Along::Rows(_))) && placed.along.iter().zip(&placed.axes).skip(1).all(whole)
}

fn elements(placed: &Placed) -> Result<u64, Fault> {
    let product = placed.axes.iter().try_fold(1u64, |product, axis| product.checked_mul(axis.size() as u64));
    product.ok_or_else(|| too_large(placed, "2^64"))
}

fn too_large(placed: &Placed, limit: &str) -> Fault {
    let sizes: Vec<String> = placed.axes.iter().map(|axis| axis.size().to_string()).collect();
    let node = placed.node;
    Fault::new(format!("`{}` would have {} elements, and the limit is {limit}", node.name, sizes.join(" × ")))
        .at(node.span, "too large")
        .help("declare it over one plate that counts the rows, with the labels as `data`")
}

/// Every element, and whether the file lists them all.
fn dense(placed: &Placed, elements: usize) -> Result<(Vec<f64>, bool), Fault> {
    const UNLISTED: u32 = u32::MAX;
    let mut cells = vec![UNLISTED; elements];
    for (offset, cell) in offsets(placed)? {
        match &mut cells[offset as usize] {
            first @ &mut UNLISTED => *first = cell,
            first => placed.check_repeat(*first as usize, cell as usize)?,
        }
    }
    let values = cells.iter().map(|&cell| if cell == UNLISTED { f64::NAN } else { placed.values[cell as usize] });
    Ok((values.collect(), !cells.contains(&UNLISTED)))
}

/// Each column of the file is let go as soon as it is sorted, so that only one at a time is held twice.
fn sparse(placed: Placed, elements: u64) -> Result<Array, Fault> {
    let mut cells = sorted_cells(&placed, elements)?;
    let Placed { along, values, width, supply, .. } = placed;
    drop(supply);
    if values.iter().any(|value| value.is_nan()) {
        cells.retain(|&cell| !values[cell as usize].is_nan());
    }
    let positions = along.into_iter().map(|along| gather(&cells, |cell| along.position(cell / width, cell % width)));
    Ok(Array::Sparse { positions: positions.collect(), values: gather(&cells, |cell| values[cell]) })
}

fn gather<T: Send>(cells: &[u32], value: impl Fn(usize) -> T + Sync) -> Arc<Vec<T>> {
    Arc::new(match cells.len() {
        ..PARALLEL_GATHER => cells.iter().map(|&cell| value(cell as usize)).collect(),
        _ => cells.par_iter().map(|&cell| value(cell as usize)).collect(),
    })
}
