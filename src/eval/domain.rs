//! The rows that a term is evaluated on: every combination of some indices, or a list of them.

use std::ops::Range;
use std::sync::Arc;

use super::Values;
use crate::model::{Array, Index};
use crate::numeric::simd::vectorize;
use crate::numeric::vector::count_true;

type Column = Arc<Vec<u32>>;

#[derive(Clone, Debug)]
pub struct Domain {
    indices: Vec<Index>,
    sizes: Vec<usize>,
    len: usize,
    /// A column of positions for each of the first indices. The others make a grid, last index fastest.
    list: Option<Vec<Column>>,
    /// The rows for each place in the list.
    repeat: usize,
    cells: Option<Cells>,
}

/// Ties the rows to the cells of a sparse array, so that reading it needs no search.
#[derive(Clone, Debug)]
struct Cells {
    /// The array's first column of positions, as its identity.
    of: Column,
    /// The cell of each row, unless they are in step.
    ids: Option<Column>,
}

impl Domain {
    pub fn grid(indices: &[Index], values: &Values) -> Self {
        Self::sized(indices.iter().map(|&index| (index, values.size(index))))
    }

    pub(super) fn sized(axes: impl IntoIterator<Item = (Index, usize)>) -> Self {
        let (indices, sizes): (Vec<_>, Vec<_>) = axes.into_iter().unzip();
        Self { indices, len: sizes.iter().product(), sizes, list: None, repeat: 1, cells: None }
    }

    /// The rows with these positions, a column for each of at least one index.
    pub fn list(indices: &[Index], values: &Values, columns: Vec<Column>) -> Self {
        let sizes = indices.iter().map(|&index| values.size(index)).collect();
        Self { indices: indices.to_vec(), sizes, len: columns[0].len(), list: Some(columns), repeat: 1, cells: None }
    }

    /// The cells of a sparse array.
    pub fn cells(indices: &[Index], values: &Values, positions: &[Column]) -> Self {
        let cells = Some(Cells { of: positions[0].clone(), ids: None });
        Self { cells, ..Self::list(indices, values, positions.to_vec()) }
    }

    pub fn indices(&self) -> &[Index] {
        &self.indices
    }

    pub fn len(&self) -> usize {
        self.len
    }

    pub fn is_empty(&self) -> bool {
        self.len == 0
    }

    pub fn is_grid(&self) -> bool {
        self.list.is_none()
    }

    /// The positions of a list on one of its indices.
    pub fn column(&self, index: Index) -> Option<&Column> {
        self.listed(self.indices.iter().position(|&other| other == index)?).filter(|_| self.repeat == 1)
    }

    /// Whether the positions on the index at `axis` come in runs that count up or stay.
    pub(super) fn has_runs(&self, axis: usize) -> bool {
        self.repeat > 1 || self.listed(axis).is_none()
    }

    /// Whether the rows are the values of an array over the same indices, in their order.
    pub fn is_all_of(&self, array: &Array) -> bool {
        match array {
            Array::Dense(values) => self.is_grid() && values.len() == self.len,
            Array::Sparse { positions, .. } => matches!(self.cells_of(positions), Some(None)),
        }
    }

    /// These rows, in this order.
    pub fn select(&self, rows: &[u32]) -> Self {
        if rows.len() == self.len && rows.iter().enumerate().all(|(place, &row)| place == row as usize) {
            return self.clone();
        }
        let pick = |axis| Arc::new(rows.iter().map(|&row| self.position(row as usize, axis) as u32).collect());
        let cells = self.cells.as_ref().map(|Cells { of, ids }| {
            let ids = rows.iter().map(|&row| ids.as_ref().map_or(row, |ids| ids[row as usize]));
            Cells { of: of.clone(), ids: Some(Arc::new(ids.collect())) }
        });
        let list = Some((0..self.indices.len()).map(pick).collect());
        Self { indices: self.indices.clone(), sizes: self.sizes.clone(), len: rows.len(), list, repeat: 1, cells }
    }

    pub fn filter(&self, mut keep: impl FnMut(usize) -> bool) -> Self {
        let Some(dropped) = (0..self.len).find(|&row| !keep(row)) else { return self.clone() };
        let mut rows = Vec::with_capacity(self.len);
        rows.extend(0..dropped as u32);
        rows.resize(self.len, 0);
        // A branch on each row would often be mispredicted.
        let mut kept = dropped;
        for row in dropped + 1..self.len {
            rows[kept] = row as u32;
            kept += usize::from(keep(row));
        }
        rows.truncate(kept);
        rows.shrink_to_fit();
        self.kept(rows)
    }

    /// The rows whose flag is `wanted`. It is quickest if those come in runs.
    pub fn among(&self, flags: &[bool], wanted: bool) -> Self {
        assert_eq!(flags.len(), self.len);
        const BLOCK: usize = 128;
        let count = |flags: &[bool]| if wanted { count_true(flags) } else { flags.len() - count_true(flags) };
        let len = count(flags);
        if len == self.len {
            return self.clone();
        }
        let mut rows = Vec::with_capacity(len);
        for (block, first) in flags.chunks(BLOCK).zip((0_u32..).step_by(BLOCK)) {
            match count(block) {
                0 => {}
                BLOCK => rows.extend(first..first + BLOCK as u32),
                _ => rows.extend((first..).zip(block).filter(|&(_, &flag)| flag == wanted).map(|(row, _)| row)),
            }
        }
        self.kept(rows)
    }

    /// Fewer than all the rows, in order.
    fn kept(&self, rows: Vec<u32>) -> Self {
        match self.is_grid() && self.indices.len() == 1 {
            true => Self { len: rows.len(), list: Some(vec![Arc::new(rows)]), ..self.clone() },
            false => self.select(&rows),
        }
    }

    /// Each row once for every position of a further index, up to `size`.
    pub fn times(&self, index: Index, size: usize) -> Self {
        let mut wider = self.clone();
        wider.repeat *= if self.is_grid() { 1 } else { size.max(1) };
        if let Some(Cells { ids, .. }) = wider.cells.as_mut().filter(|_| size != 1) {
            let id = |row: usize| ids.as_ref().map_or(row as u32, |ids| ids[row]);
            let mut longer = Vec::with_capacity(self.len * size);
            (0..self.len).for_each(|row| longer.resize(longer.len() + size, id(row)));
            *ids = Some(Arc::new(longer));
        }
        wider.indices.push(index);
        wider.sizes.push(size);
        wider.len = self.len * size;
        wider
    }

    /// Each row once for every combination of further indices.
    pub fn across(&self, indices: &[Index], values: &Values) -> Self {
        indices.iter().fold(self.clone(), |domain, &index| domain.times(index, values.size(index)))
    }

    /// A domain that meets every combination of `wanted` that this one does, and may be much smaller.
    pub fn project(&self, wanted: &[Index]) -> Self {
        let kept =
            self.indices.iter().copied().zip(self.sizes.iter().copied()).filter(|(index, _)| wanted.contains(index));
        let kept: Vec<_> = kept.collect();
        if !self.is_empty() && (self.is_grid() || kept.is_empty()) { Self::sized(kept) } else { self.clone() }
    }

    /// A domain that meets the same positions on one index, in the same order, and in a list meets each once.
    pub fn distinct(&self, index: Index) -> Self {
        let axis = self.indices.iter().position(|&own| own == index).filter(|_| !self.is_empty());
        let Some((axis, column)) = axis.and_then(|axis| Some((axis, self.listed(axis)?))) else { return self.clone() };
        let mut is_met = vec![false; self.sizes[axis]];
        let is_new = |&at: &u32| !std::mem::replace(&mut is_met[at as usize], true);
        let column = Vec::from_iter(column.iter().copied().filter(is_new));
        Self { len: column.len(), list: Some(vec![Arc::new(column)]), ..Self::sized([(index, self.sizes[axis])]) }
    }

    /// The position, from 0, of a row on the index at `axis`.
    pub fn position(&self, row: usize, axis: usize) -> usize {
        match self.listed(axis) {
            Some(column) => column[if self.repeat > 1 { row / self.repeat } else { row }] as usize,
            None if self.is_grid() && self.sizes.len() == 1 => row,
            None => row / self.stride(axis) % self.sizes[axis],
        }
    }

    /// The place of a row in a dense array over the domain's indices.
    pub fn element(&self, row: usize) -> usize {
        let Some(columns) = &self.list else { return row };
        let first = |row: usize| {
            columns.iter().zip(&self.sizes).fold(0, |place, (column, size)| place * size + column[row] as usize)
        };
        if self.repeat > 1 { first(row / self.repeat) * self.repeat + row % self.repeat } else { first(row) }
    }

    /// The places of the rows, in runs of neighbours.
    pub fn element_runs(&self) -> Vec<Range<usize>> {
        let mut runs: Vec<Range<usize>> = Vec::new();
        let mut add = |run: Range<usize>| match runs.last_mut() {
            Some(last) if last.end == run.start => last.end = run.end,
            _ => runs.extend((!run.is_empty()).then_some(run)),
        };
        match self.list.as_deref() {
            None => add(0..self.len),
            Some([column]) if self.repeat == 1 => {
                column.chunk_by(|a, b| a + 1 == *b).for_each(|run| add(run[0] as usize..run[0] as usize + run.len()))
            }
            Some(_) => (0..self.len).map(|row| self.element(row)).for_each(|element| add(element..element + 1)),
        }
        runs
    }

    /// Calls `visit` with each row's place in the range and its position on the index at `axis`.
    #[inline(always)]
    pub(super) fn positions(&self, axis: usize, rows: Range<usize>, mut visit: impl FnMut(usize, usize)) {
        if let Some(column) = self.listed(axis).filter(|_| !self.has_runs(axis)) {
            return column[rows].iter().enumerate().for_each(|(place, &at)| visit(place, at as usize));
        }
        self.runs(
            axis,
            rows,
            #[inline(always)]
            |places, position, is_counting| match (places.start, is_counting) {
                (first, true) => places.for_each(|place| visit(place, position + place - first)),
                (_, false) => places.for_each(|place| visit(place, position)),
            },
        );
    }

    /// Writes each row's position, from 1, on the index at `axis`.
    pub(super) fn write_positions(&self, axis: usize, rows: Range<usize>, out: &mut [f64]) {
        let Some(column) = self.listed(axis).filter(|_| !self.has_runs(axis)) else {
            return self.write_runs(
                axis,
                rows,
                out,
                #[inline(always)]
                |out, first, is_counting| match is_counting {
                    true => {
                        out.iter_mut().enumerate().for_each(|(at, out)| *out = f64::from((first + at) as u32) + 1.0)
                    }
                    false => out.fill(first as f64 + 1.0),
                },
            );
        };
        vectorize(
            #[inline(always)]
            || out.iter_mut().zip(&column[rows]).for_each(|(out, &at)| *out = f64::from(at) + 1.0),
        );
    }

    /// Where it `has_runs`: has `write` fill in those of a column that depends on the index at `axis` alone. On the
    /// grid such a column repeats itself, so all but its first period is copied.
    #[inline(always)]
    pub(super) fn write_runs(
        &self,
        axis: usize,
        rows: Range<usize>,
        out: &mut [f64],
        write: impl Fn(&mut [f64], usize, bool),
    ) {
        let period = if self.listed(axis).is_some() { usize::MAX } else { self.stride(axis) * self.sizes[axis] };
        let mut done = rows.len().min(period);
        vectorize(
            #[inline(always)]
            || {
                self.runs(
                    axis,
                    rows.start..rows.start + done,
                    #[inline(always)]
                    |places, first, is_counting| write(&mut out[places], first, is_counting),
                );
            },
        );
        while done < rows.len() {
            let more = done.min(rows.len() - done);
            out.copy_within(..more, done);
            done += more;
        }
    }

    /// Where it `has_runs`: visits each run of places in the range, with its first position on the index at `axis`, and
    /// whether that counts up along the run or stays.
    #[inline(always)]
    fn runs(&self, axis: usize, rows: Range<usize>, mut visit: impl FnMut(Range<usize>, usize, bool)) {
        if let Some(column) = self.listed(axis) {
            let (mut first, mut end) = (0, self.repeat - rows.start % self.repeat);
            for &position in &column[rows.start / self.repeat..rows.end.div_ceil(self.repeat)] {
                visit(first..end.min(rows.len()), position as usize, false);
                (first, end) = (end, end + self.repeat);
            }
            return;
        }
        let (stride, size) = (self.stride(axis), self.sizes[axis]);
        let (mut position, mut left) = (rows.start / stride % size, stride - rows.start % stride);
        let mut first = 0;
        while first < rows.len() {
            let end = rows.len().min(first + if stride == 1 { size - position } else { left });
            visit(first..end, position, stride == 1);
            (first, left) = (end, stride);
            position = if stride == 1 || position + 1 == size { 0 } else { position + 1 };
        }
    }

    /// The step from one row to the next in an array with these strides on the domain's axes, if it is always the same.
    pub(super) fn step(&self, strides: &[(usize, usize)]) -> Option<usize> {
        let stride_on = |axis| strides.iter().filter(|&&(on, _)| on == axis).map(|&(_, stride)| stride).sum::<usize>();
        let step = stride_on(self.indices.len().checked_sub(1)?);
        let even = (0..self.indices.len()).all(|axis| stride_on(axis) == step * self.stride(axis));
        (self.is_grid() && even).then_some(step)
    }

    /// `Some` if the rows are cells of this sparse array, with their ids unless they are all of them in order.
    pub(super) fn cells_of(&self, positions: &[Column]) -> Option<Option<Column>> {
        self.cells.as_ref().filter(|cells| Arc::ptr_eq(&cells.of, &positions[0])).map(|cells| cells.ids.clone())
    }

    #[inline]
    fn listed(&self, axis: usize) -> Option<&Column> {
        self.list.as_ref()?.get(axis)
    }

    fn stride(&self, axis: usize) -> usize {
        self.sizes[axis + 1..].iter().product()
    }
}
