//! Puts the cells of a file in the order of a dense array, in four bytes a cell.

use rayon::prelude::*;

use super::place::{Along, Placed, may_repeat};
use crate::fault::Fault;

/// About so many cells share a bucket, which is then sorted within the cache.
const BUCKET: usize = 1 << 15;

/// Stands for a cell whose element an earlier one has.
const REPEAT: u32 = u32::MAX;

/// Where the cells of a file lie in a dense array.
#[derive(Clone)]
struct Addresses<'a> {
    axes: Vec<(&'a Along, u64)>,
}

/// Each cell's offset in a dense array, with its number in the file.
pub fn offsets(placed: &Placed) -> Result<impl Iterator<Item = (u64, u32)> + Clone, Fault> {
    let (addresses, width) = (Addresses::new(placed), placed.width);
    let cells = placed.rows(false)?.flat_map(move |row| (0..width).map(move |column| (row, column)));
    Ok(cells.map(move |(row, column)| (addresses.of(row, column), (row * width + column) as u32)))
}

/// The first cell of each element that the file lists, in the order of a dense array of so many `elements`.
pub fn sorted_cells(placed: &Placed, elements: u64) -> Result<Vec<u32>, Fault> {
    let offsets = offsets(placed)?;
    if offsets.clone().is_sorted_by(|a, b| a.0 < b.0) {
        return Ok(offsets.map(|(_, cell)| cell).collect());
    }
    let (mut cells, ends) = bucketed(offsets, elements, placed.values.len().div_ceil(BUCKET));
    let (mut rest, mut start) = (&mut cells[..], 0);
    let mut buckets: Vec<&mut [u32]> =
        ends.iter().filter_map(|&end| rest.split_off_mut(..end - std::mem::replace(&mut start, end))).collect();

    let (addresses, Placed { node, values, width, .. }) = (Addresses::new(placed), placed);
    // Gives the first two cells that clash.
    let sort = |bucket: &mut &mut [u32]| {
        let key = |&cell: &u32| (addresses.of(cell as usize / width, cell as usize % width), cell);
        let mut keyed: Vec<(u64, u32)> = bucket.iter().map(key).collect();
        keyed.sort_unstable();
        bucket.iter_mut().zip(&keyed).for_each(|(cell, key)| *cell = key.1);
        (1..keyed.len()).filter(|&at| keyed[at - 1].0 == keyed[at].0).find_map(|at| {
            bucket[at] = REPEAT;
            let (first, second) = (keyed[at - 1].1 as usize, keyed[at].1 as usize);
            (!may_repeat(node, values[first], values[second])).then_some((first, second))
        })
    };
    let clash = match buckets.len() {
        ..=2 => buckets.iter_mut().find_map(sort),
        _ => buckets.par_iter_mut().find_map_first(sort),
    };
    clash.map_or(Ok(()), |(first, second)| placed.check_repeat(first, second))?;
    cells.retain(|&cell| cell != REPEAT);
    Ok(cells)
}

/// A counting sort into at least `count` equal ranges of offsets. Gives the cells, and where each range ends.
fn bucketed(offsets: impl Iterator<Item = (u64, u32)> + Clone, elements: u64, count: usize) -> (Vec<u32>, Vec<usize>) {
    let shift = (elements / count as u64).max(1).ilog2();
    let mut next = vec![0; (elements >> shift) as usize + 1];
    offsets.clone().for_each(|(offset, _)| next[(offset >> shift) as usize] += 1);
    let total = next.iter_mut().fold(0, |start, count| start + std::mem::replace(count, start));
    let mut cells = vec![0; total];
    offsets.for_each(|(offset, cell)| {
        let place = &mut next[(offset >> shift) as usize];
        cells[*place] = cell;
        *place += 1;
    });
    (cells, next)
}

impl<'a> Addresses<'a> {
    fn new(placed: &'a Placed) -> Self {
        Self { axes: placed.along.iter().zip(placed.axes.iter().map(|axis| axis.size() as u64)).collect() }
    }

    #[inline]
    fn of(&self, row: usize, column: usize) -> u64 {
        self.axes.iter().fold(0, |offset, (along, size)| offset * size + u64::from(along.position(row, column)))
    }
}
