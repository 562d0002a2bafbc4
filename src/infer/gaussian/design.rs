//! An affine term as rows of coefficients on the columns of a block, and an offset.

use std::cell::RefCell;
use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::columns::{Columns, NO_COLUMN, address};
use crate::compile::Affine;
use crate::eval::{Chunk, Context, Domain, Evaluator, Output, Values};
use crate::model::{NodeId, Term};
use crate::numeric::gram::Gram;
use crate::numeric::vector::{axpy, dot};

thread_local! {
    static ROWS: RefCell<Vec<Rows>> = const { RefCell::new(Vec::new()) };
}

#[derive(Clone)]
pub struct Design {
    evaluator: Evaluator,
    layout: Arc<Layout>,
}

/// The evaluator's outputs are the target, any root of a weight, and then those of the atoms.
struct Layout {
    columns: Arc<Columns>,
    weighted: bool,
    /// The columns that every row uses.
    fixed: Vec<u32>,
    standing: Vec<Standing>,
    moving: Vec<Moving>,
}

/// A coefficient on the same element in every row.
struct Standing {
    output: usize,
    inner: usize,
    node: NodeId,
    element: usize,
    /// Its place among the fixed columns, unless the element is known.
    place: Option<usize>,
    /// An earlier coefficient has the same place.
    repeats: bool,
}

/// Coefficients on elements that differ from row to row. The next output has their addresses.
struct Moving {
    output: usize,
    width: usize,
    node: NodeId,
}

/// Some rows `coefficients · x − target`, held column by column.
#[derive(Clone, Default)]
pub struct Rows {
    /// The place of the first in the design's domain.
    pub first: usize,
    pub len: usize,
    pub fixed: Vec<u32>,
    /// The coefficients on `fixed`, and then the targets.
    pub dense: Vec<f64>,
    /// Further columns, which differ from row to row and may repeat. Some are `NO_COLUMN`.
    pub columns: Vec<u32>,
    pub coefficients: Vec<f64>,
}

impl Design {
    /// Each row is multiplied by the square root of `weight`.
    pub fn new(context: Context, domain: &Domain, affine: &Affine, weight: &Term, columns: &Arc<Columns>) -> Self {
        let (model, values, weighted) = (context.model, context.values, !weight.is(1.0));
        let mut layout =
            Layout { columns: columns.clone(), weighted, fixed: Vec::new(), standing: Vec::new(), moving: Vec::new() };
        let mut outputs = vec![Output::from(-affine.offset.clone())];
        outputs.extend(weighted.then(|| Term::unary(crate::model::Unary::Sqrt, weight.clone()).into()));
        let mut places = FxHashMap::default();
        for atom in &affine.atoms {
            let (node, output) = (atom.node, outputs.len());
            let over_sums = |term: Term| Output { term, inner: atom.summed.clone() };
            outputs.push(over_sums(atom.coefficient.clone().guarded(atom.guard.as_ref(), 0.0)));
            let address = address(values, model[node].axes.iter().zip(&atom.at));
            if address.has_any(domain.indices()) || context.varies(&address) {
                let width = atom.summed.iter().map(|index| values.axis(index.plate).fitted).product();
                layout.moving.push(Moving { output, width, node });
                outputs.push(over_sums(address.guarded(atom.guard.as_ref(), -1.0)));
                continue;
            }
            let addresses = context.array(&Domain::grid(&[], values), over_sums(address)).into_vec(values);
            let of_element = columns.of(node);
            // An address outside the node lies under a guard that fails.
            for (inner, &at) in
                addresses.iter().enumerate().filter(|(_, at)| (0.0..of_element.len() as f64).contains(at))
            {
                let (element, known) = (at as usize, places.len());
                let column = Some(of_element[element]).filter(|&column| column != NO_COLUMN);
                let place = column.map(|column| *places.entry(column).or_insert(known));
                layout.fixed.extend(column.filter(|_| places.len() > known));
                layout.standing.push(Standing { output, inner, node, element, place, repeats: places.len() == known });
            }
        }
        Self { evaluator: context.compile(domain, outputs), layout: Arc::new(layout) }
    }

    pub fn len(&self) -> usize {
        self.evaluator.domain().len()
    }

    pub fn domain(&self) -> &Domain {
        self.evaluator.domain()
    }

    /// The columns that every row uses.
    pub fn fixed(&self) -> &[u32] {
        &self.layout.fixed
    }

    pub fn n_moving(&self) -> usize {
        self.layout.moving.iter().map(|moving| moving.width).sum()
    }

    pub fn each(&mut self, values: &Values, mut visit: impl FnMut(&Rows)) {
        let layout = &self.layout;
        self.evaluator.each(values, |chunk| layout.with_rows(chunk, values, &mut visit));
    }

    /// In parallel, with a result that does not depend on the number of threads.
    pub fn fold<T: Send>(
        &mut self,
        values: &Values,
        start: impl Fn() -> T + Sync,
        visit: impl Fn(&mut T, &Rows) + Sync,
        merge: impl Fn(&mut T, T),
    ) -> T {
        let layout = &self.layout;
        self.evaluator.fold(
            values,
            start,
            |total, chunk| layout.with_rows(chunk, values, |rows| visit(total, rows)),
            merge,
        )
    }

    /// Of the coefficients on the fixed columns, and then the targets.
    pub fn gram(&mut self, values: &Values) -> Gram {
        let layout = &self.layout;
        let add = |gram: &mut Gram, chunk: &Chunk| layout.add_to(gram, chunk, values);
        self.evaluator.fold(values, || Gram::new(layout.fixed.len() + 1), add, |total, more| total.merge(&more))
    }

    /// The same on one thread.
    pub fn add_to(&mut self, gram: &mut Gram, values: &Values) {
        self.evaluator.each(values, |chunk| self.layout.add_to(gram, chunk, values));
    }

    /// On other rows, where `Evaluator::moved` allows.
    pub fn moved(&self, rows: Domain) -> Self {
        Self { evaluator: self.evaluator.moved(rows), layout: self.layout.clone() }
    }

    /// Visits each row as its non-zero coefficients, sorted by column, and its target.
    pub fn each_row(&mut self, values: &Values, mut visit: impl FnMut(&[(u32, f64)], f64)) {
        let mut entries = Vec::new();
        self.each(values, |rows| {
            for row in 0..rows.len {
                entries.clear();
                entries.extend(rows.entries(row));
                entries.sort_by_key(|&(column, _)| column);
                entries.dedup_by(|next, kept| (next.0 == kept.0).then(|| kept.1 += next.1).is_some());
                entries.retain(|&(_, coefficient)| coefficient != 0.0);
                visit(&entries, rows.targets()[row]);
            }
        });
    }
}

impl Layout {
    fn add_to(&self, gram: &mut Gram, chunk: &Chunk, values: &Values) {
        // Where each column is one output as it stands, the rows need no copy.
        let is_plain = !self.weighted && self.moving.is_empty() && self.standing.len() == self.fixed.len();
        let column = |place| self.standing.get(place).map(|own: &Standing| chunk.inner(own.output, own.inner));
        match is_plain {
            true => gram.add_columns(&|place| column(place).unwrap_or(chunk.column(0)), chunk.len()),
            false => self.with_rows(chunk, values, |rows| gram.add(&rows.dense, rows.len, rows.len)),
        }
    }

    fn with_rows(&self, chunk: &Chunk, values: &Values, visit: impl FnOnce(&Rows)) {
        let mut rows = ROWS.with_borrow_mut(Vec::pop).unwrap_or_default();
        self.load(chunk, values, &mut rows);
        visit(&rows);
        ROWS.with_borrow_mut(|pool| pool.push(rows));
    }

    fn load(&self, chunk: &Chunk, values: &Values, rows: &mut Rows) {
        let len = chunk.len();
        (rows.first, rows.len) = (chunk.rows.start, len);
        rows.fixed.clone_from(&self.fixed);
        rows.dense.resize((self.fixed.len() + 1) * len, 0.0);
        let (dense, targets) = rows.dense.split_at_mut(self.fixed.len() * len);
        targets.copy_from_slice(chunk.column(0));
        // A known element goes into the target. One that nothing needs is NaN, and has no weight.
        let absorb = |target: &mut f64, coefficient: f64, value: f64| {
            *target -= if coefficient == 0.0 { 0.0 } else { coefficient * value }
        };
        for standing in &self.standing {
            let coefficients = chunk.inner(standing.output, standing.inner);
            match standing.place {
                Some(place) if standing.repeats => axpy(1.0, coefficients, &mut dense[place * len..][..len]),
                Some(place) => dense[place * len..][..len].copy_from_slice(coefficients),
                None => {
                    let value = values.get(standing.node)[standing.element];
                    targets
                        .iter_mut()
                        .zip(coefficients)
                        .for_each(|(target, &coefficient)| absorb(target, coefficient, value));
                }
            }
        }
        rows.columns.clear();
        rows.coefficients.clear();
        for moving in &self.moving {
            let (of_element, stored) = (self.columns.of(moving.node), values.get(moving.node));
            for inner in 0..moving.width {
                let (coefficients, addresses) =
                    (chunk.inner(moving.output, inner), chunk.inner(moving.output + 1, inner));
                rows.coefficients.extend_from_slice(coefficients);
                rows.columns.extend(addresses.iter().zip(coefficients).zip(targets.iter_mut()).map(
                    |((&at, &coefficient), target)| {
                        let element = if at >= 0.0 { at as u32 as usize } else { usize::MAX };
                        let column = of_element.get(element).copied().unwrap_or(NO_COLUMN);
                        if column == NO_COLUMN {
                            absorb(target, coefficient, stored.get(element).copied().unwrap_or(f64::NAN));
                        }
                        column
                    },
                ));
            }
        }
        if self.weighted {
            for column in rows.dense.chunks_exact_mut(len).chain(rows.coefficients.chunks_exact_mut(len)) {
                column.iter_mut().zip(chunk.column(1)).for_each(|(value, root)| *value *= root);
            }
        }
    }
}

impl Rows {
    /// The coefficients on the fixed column at `place`.
    pub fn column(&self, place: usize) -> &[f64] {
        &self.dense[place * self.len..][..self.len]
    }

    pub fn targets(&self) -> &[f64] {
        self.column(self.fixed.len())
    }

    /// Each moving column, with its coefficients.
    pub fn moving(&self) -> impl Iterator<Item = (&[u32], &[f64])> + Clone {
        self.columns.chunks_exact(self.len).zip(self.coefficients.chunks_exact(self.len))
    }

    /// A row's coefficients, in any order and with repeats.
    pub fn entries(&self, row: usize) -> impl Iterator<Item = (u32, f64)> {
        let fixed =
            self.fixed.iter().enumerate().map(move |(place, &column)| (column, self.dense[place * self.len + row]));
        let moving = self.moving().map(move |(columns, coefficients)| (columns[row], coefficients[row]));
        fixed.chain(moving.filter(|&(column, _)| column != NO_COLUMN))
    }

    /// Writes `coefficients · x − target` for each row.
    pub fn apply(&self, x: &[f64], out: &mut [f64]) {
        out.iter_mut().zip(self.targets()).for_each(|(out, target)| *out = -target);
        for (place, &column) in self.fixed.iter().enumerate() {
            axpy(x[column as usize], self.column(place), out);
        }
        for (columns, coefficients) in self.moving() {
            for ((out, &column), coefficient) in out.iter_mut().zip(columns).zip(coefficients) {
                *out += x.get(column as usize).map_or(0.0, |x| coefficient * x);
            }
        }
    }

    /// Adds to each column's total its coefficients, weighted by row.
    pub fn add_transposed(&self, weights: &[f64], totals: &mut [f64]) {
        for (place, &column) in self.fixed.iter().enumerate() {
            totals[column as usize] += dot(self.column(place), weights);
        }
        for (columns, coefficients) in self.moving() {
            for ((&column, coefficient), weight) in columns.iter().zip(coefficients).zip(weights) {
                if let Some(total) = totals.get_mut(column as usize) {
                    *total += coefficient * weight;
                }
            }
        }
    }
}
