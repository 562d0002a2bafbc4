//! The cells of a factor, block by block: a stable counting sort that holds nothing but its results.

use std::cell::OnceCell;
use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::super::{ABSENT, Shape};
use crate::eval::Domain;
use crate::infer::gaussian::address;
use crate::infer::site::Site;
use crate::model::{Array, Index, Kind, Term};

pub struct Grouping<'a> {
    site: &'a Site<'a>,
    shape: &'a Shape,
    cells: &'a Domain,
    /// A cell's combination of the independent axes.
    block: Term,
    /// Where each block starts, and where the last ends. Cells of no block are left out.
    pub starts: Arc<Vec<u32>>,
    /// The sort moves nothing, so a column of the data can serve as it is.
    is_sorted: bool,
    sorted: OnceCell<Domain>,
}

impl<'a> Grouping<'a> {
    pub fn new(site: &'a Site<'a>, shape: &'a Shape, cells: &'a Domain, block: Term) -> Self {
        let (mut starts, mut last, mut is_sorted) = (vec![0; shape.blocks + 1], 0, true);
        site.instance.context().compile(cells, [block.clone()]).each(&site.instance.values, |chunk| {
            for block in chunk.column(0).iter().filter_map(|&at| block_at(shape, at)) {
                starts[block + 1] += 1;
                is_sorted &= std::mem::replace(&mut last, block) <= block;
            }
        });
        (0..shape.blocks).for_each(|block| starts[block + 1] += starts[block]);
        is_sorted &= starts[shape.blocks] as usize == cells.len();
        Self { site, shape, cells, block, starts: Arc::new(starts), is_sorted, sorted: OnceCell::new() }
    }

    pub fn len(&self) -> usize {
        self.starts[self.shape.blocks] as usize
    }

    /// The sorted cells. They take a column for each index, so this is only for terms that are evaluated again.
    pub fn domain(&self) -> &Domain {
        if self.is_sorted {
            return self.cells;
        }
        self.sorted.get_or_init(|| self.cells.select(&self.arrange(&Term::number(0.0), |row, _| row as u32)))
    }

    /// The place of each cell in a grid over these indices, given its position on each. None if a label is missing.
    pub fn ids(&self, axes: &[(Index, Term)]) -> Option<Arc<Vec<u32>>> {
        if let ([(_, position)], true) = (axes, self.is_sorted)
            && let Some(column) = position.as_index().and_then(|index| self.cells.column(index))
        {
            return Some(column.clone());
        }
        let id = address(&self.site.instance.values, axes.iter().map(|(index, position)| (index, position)));
        let mut is_complete = true;
        let ids = self.arrange(&id, |_, id| {
            is_complete &= id >= 0.0;
            id as u32
        });
        is_complete.then(|| Arc::new(ids))
    }

    /// A term that does not vary, on each cell.
    pub fn values(&self, term: &Term) -> Arc<Vec<f64>> {
        self.stored(term).cloned().unwrap_or_else(|| Arc::new(self.arrange(term, |_, value| value)))
    }

    /// The same as codes for its distinct values, and those. None if they are too many.
    pub fn coded(&self, term: &Term) -> Option<(Vec<u16>, Vec<f64>)> {
        let (mut levels, mut known, mut fits) = (Vec::new(), FxHashMap::default(), true);
        let codes = self.arrange(term, |_, value| {
            fits &= levels.len() <= usize::from(u16::MAX);
            let add = || {
                levels.push(value);
                (levels.len() - 1) as u16
            };
            if fits { *known.entry(value.to_bits()).or_insert_with(add) } else { 0 }
        });
        fits.then_some((codes, levels))
    }

    /// The array of a node that already holds just that.
    pub fn stored(&self, term: &Term) -> Option<&Arc<Vec<f64>>> {
        let (model, Kind::Ref(node, _)) = (self.site.model, term.kind()) else { return None };
        let is_plain = *term == model.element(*node) && model[*node].axes == self.cells.indices();
        let array = self.site.instance.values.array(*node)?;
        let (Array::Dense(values) | Array::Sparse { values, .. }) = array;
        (self.is_sorted && is_plain && self.cells.is_all_of(array)).then_some(values)
    }

    /// `convert` takes the row of a cell and the term's value there.
    fn arrange<T: Copy + Default>(&self, term: &Term, mut convert: impl FnMut(usize, f64) -> T) -> Vec<T> {
        let (mut next, mut arranged) = (self.starts.to_vec(), vec![T::default(); self.len()]);
        let mut evaluator = self.site.instance.context().compile(self.cells, [self.block.clone(), term.clone()]);
        evaluator.each(&self.site.instance.values, |chunk| {
            for ((row, &at), &value) in chunk.rows.clone().zip(chunk.column(0)).zip(chunk.column(1)) {
                if let Some(block) = block_at(self.shape, at) {
                    arranged[next[block] as usize] = convert(row, value);
                    next[block] += 1;
                }
            }
        });
        arranged
    }
}

fn block_at(shape: &Shape, combination: f64) -> Option<usize> {
    let block = shape.block_of.get(combination as u32 as usize)?;
    (combination >= 0.0 && *block != ABSENT).then_some(*block as usize)
}
