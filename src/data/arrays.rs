//! Lays placed values out as a dense or a sparse array.

use std::sync::Arc;

use rayon::slice::ParallelSliceMut;

use super::place::{Along, Placed};
use super::supply::{Key, MOST_ELEMENTS};
use crate::fault::Fault;
use crate::model::{Array, Axis};

/// Fewer cells than this are sorted without waking other threads.
const PARALLEL_SORT: usize = 1 << 16;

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
    sparse(&placed)
}

/// Refuses repeats as `build` does, for values that stay in the order of the file.
pub fn check_repeats(placed: &Placed) -> Result<(), Fault> {
    elements(placed)?;
    sorted_cells(placed).map(drop)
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

/// Each cell's offset in a dense array, with its number in the file.
fn offsets(placed: &Placed) -> Result<impl Iterator<Item = (u64, u32)> + Clone, Fault> {
    let sizes: Vec<u64> = placed.axes.iter().map(|axis| axis.size() as u64).collect();
    let cells = placed.rows(false)?.flat_map(|row| (0..placed.width).map(move |column| (row, column)));
    Ok(cells.map(move |(row, column)| {
        let positions = placed.along.iter().map(|along| u64::from(along.position(row, column)));
        let offset = positions.zip(&sizes).fold(0, |offset, (position, size)| offset * size + position);
        (offset, (row * placed.width + column) as u32)
    }))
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

fn sparse(placed: &Placed) -> Result<Array, Fault> {
    let mut cells = sorted_cells(placed)?;
    cells.retain(|&cell| !placed.values[cell as usize].is_nan());
    let width = placed.width as u32;
    let positions = placed.along.iter().map(|along| {
        Arc::new(cells.iter().map(|&cell| along.position((cell / width) as usize, (cell % width) as usize)).collect())
    });
    let values = cells.iter().map(|&cell| placed.values[cell as usize]).collect();
    Ok(Array::Sparse { positions: positions.collect(), values: Arc::new(values) })
}

/// One cell for each element that the file lists, in the order of a dense array.
fn sorted_cells(placed: &Placed) -> Result<Vec<u32>, Fault> {
    let offsets = offsets(placed)?;
    if offsets.clone().is_sorted_by(|a, b| a.0 < b.0) {
        return Ok(offsets.map(|(_, cell)| cell).collect());
    }
    let mut cells = Vec::with_capacity(placed.values.len());
    offsets.for_each(|cell| cells.push(cell));
    if cells.len() < PARALLEL_SORT {
        cells.sort_unstable()
    } else {
        cells.par_sort_unstable()
    }
    for pair in cells.windows(2).filter(|pair| pair[0].0 == pair[1].0) {
        placed.check_repeat(pair[0].1 as usize, pair[1].1 as usize)?;
    }
    cells.dedup_by_key(|&mut (offset, _)| offset);
    Ok(cells.iter().map(|&(_, cell)| cell).collect())
}
