//! What one factor adds to every block of a batch.

use std::sync::Arc;

use super::table::{Keys, Piece, Table};
use super::{ABSENT, Shape};
use crate::compile::{Atom, Linear, Noise};
use crate::eval::{Domain, Evaluator, Values};
use crate::fault::Result;
use crate::infer::gaussian::residuals::Split;
use crate::infer::gaussian::{Roots, address};
use crate::infer::site::Site;
use crate::model::{Index, Model, Term, Unary};
use crate::numeric::batch::{self, Observations, padded, shifts};
use crate::numeric::vector::axpy;

/// What the factors that treat all blocks alike add up to.
#[derive(Clone)]
pub struct Common {
    pub precision: Vec<f64>,
    pub shift: Vec<f64>,
    /// A further shift for each block, or nothing.
    pub extra: Vec<f64>,
}

#[derive(Clone)]
pub struct Part {
    scale: Evaluator,
    table: Table,
    /// Block after block, or just once if all blocks share them.
    targets: Series,
    route: Route,
}

#[derive(Clone)]
enum Route {
    /// Each block observes some rows of the table.
    Rows { starts: Arc<Vec<u32>>, ids: Arc<Vec<u32>>, weights: Option<Series> },
    /// Each block observes every row once, so they share one precision.
    Shared(Box<Shared>),
}

#[derive(Clone, Default)]
struct Shared {
    roots: Option<Roots>,
    /// The table, times the precision among its rows.
    weighed: batch::Table,
    transposed: Vec<f64>,
    /// The precision at unit scale.
    unit: Vec<f64>,
}

/// A value for each observation. One that never changes lets go of the rows that it was computed on.
#[derive(Clone)]
enum Series {
    Fixed(Arc<Vec<f64>>),
    Live(Evaluator),
}

impl Common {
    pub fn clear(&mut self) {
        self.precision.fill(0.0);
        self.shift.fill(0.0);
        self.extra.clear();
    }
}

impl Part {
    pub fn new(site: &Site, shape: &Shape, linear: &Linear) -> Option<Self> {
        let (gaussian, values) = (&linear.gaussian, &site.instance.values);
        let (affine, cells) = (linear.residual.clone().negated(), site.cells(gaussian));
        let Split { scale, rest } = Split::of(site, &gaussian.noise);
        let (weight, roots) = match rest {
            Noise::Scalar { precision } => (precision, None),
            Noise::Matrix { spread, over, matrix } => {
                let roots =
                    Roots::new(site.context(), gaussian.factor, site.domain(gaussian.factor), spread, over, &matrix);
                (Term::number(1.0), Some(Some(roots).filter(Roots::is_shared)?))
            }
        };
        let pieces: Vec<Piece> = affine.atoms.iter().map(|atom| piece(site, shape, atom)).collect::<Option<_>>()?;
        let (across, block) = block_of(site, shape, affine.atoms.first()?)?;

        let mut keys = Keys::new(site, cells.indices());
        let mut keyed = pieces.clone();
        for piece in &mut keyed {
            (piece.coefficient, piece.coordinate) = (keys.rewrite(&piece.coefficient), keys.rewrite(&piece.coordinate));
        }
        let is_used = |index: &Index| {
            keyed.iter().any(|piece| piece.coefficient.has_any(&[*index]) || piece.coordinate.has_any(&[*index]))
        };
        let plain = cells.indices().iter().filter(|index| is_used(index) || gaussian.own() == Some(**index));
        let axes: Vec<(Index, Term)> =
            plain.map(|&index| (index, Term::index(index))).chain(keys.found.clone()).collect();
        let indices: Vec<Index> = axes.iter().map(|(index, _)| *index).collect();
        let is_tabular = |term: &Term| term.free().iter().all(|index| indices.contains(index));

        // A weight that goes with the table's row is folded into it.
        let (mut target, mut weight) = (-affine.offset, Some(weight).filter(|weight| !weight.is(1.0)));
        let by_rows = values.count(&indices) > 2 * cells.len();
        if let Some(root) =
            weight.take_if(|weight| is_tabular(weight) && !by_rows).map(|weight| Term::unary(Unary::Sqrt, weight))
        {
            keyed.iter_mut().for_each(|piece| piece.coefficient = piece.coefficient.clone() * root.clone());
            target = target * root;
        }

        let in_order = cells.is_grid() && shape.blocks == shape.block_of.len() && {
            let wanted = across.iter().map(Term::as_index).chain(indices.iter().copied().map(Some));
            wanted.eq(cells.indices().iter().copied().map(Some)) && cells.len() == shape.blocks * values.count(&indices)
        };
        let (mut sorted, mut route) = (cells.clone(), None);
        if !in_order || weight.is_some() {
            let (starts, order) = sort_by_block(shape, &site.instance.context().evaluate(&cells, &block));
            sorted = cells.select(&order);
            let ids = match by_rows {
                true => (0..order.len() as u32).collect(),
                false => row_ids(site, &sorted, &axes)?,
            };
            let is_whole = |run: &[u32]| {
                ids[run[0] as usize..run[1] as usize].iter().copied().eq(0..values.count(&indices) as u32)
            };
            if by_rows || weight.is_some() || !starts.windows(2).all(is_whole) {
                let weights = weight.map(|weight| Series::new(site, &sorted, weight));
                route = Some(Route::Rows { starts: Arc::new(starts), ids: Arc::new(ids), weights });
            }
        }
        let grid = (!by_rows).then(|| Domain::grid(&indices, values));
        let table = match &grid {
            Some(grid) => Table::new(site, grid, &keyed, shape.dim),
            None => Table::new(site, &sorted, &pieces, shape.dim),
        };
        let targets = match grid.filter(|_| route.is_none() && is_tabular(&target)) {
            Some(grid) => Series::new(site, &grid, target),
            None => Series::new(site, &sorted, target),
        };
        let route = match (route, roots) {
            (Some(_), Some(_)) => return None,
            (Some(route), None) => route,
            (None, roots) if roots.is_some() && indices.len() > 1 => return None,
            (None, roots) => Route::Shared(Box::new(Shared { roots, ..Shared::default() })),
        };
        Some(Self { scale: site.context().scalar(&scale), table, targets, route })
    }

    /// False if a precision is not a positive number.
    pub fn update(&mut self, model: &Model, values: &Values, shape: &Shape, common: &mut Common) -> Result<bool> {
        let (scale, dim) = (self.scale.scalar(values), shape.dim);
        let new_table = self.table.update(values);
        self.targets.update(values);
        let is_positive = |value: &f64| *value > 0.0 && value.is_finite();
        match &mut self.route {
            Route::Rows { weights: None, .. } => {}
            Route::Rows { weights: Some(weights), .. } => {
                if weights.update(values) && !weights.get().iter().all(is_positive) {
                    return Ok(false);
                }
            }
            Route::Shared(shared) => {
                if new_table || shared.roots.is_some() {
                    shared.update(model, values, &self.table, dim)?;
                }
                axpy(scale, &shared.unit, &mut common.precision);
                let table = if shared.roots.is_some() { &shared.weighed } else { &self.table.cells };
                let targets = self.targets.get();
                if targets.len() == self.table.rows {
                    shifts(targets, table, dim, scale, &mut common.shift);
                } else {
                    common.extra.resize(shape.blocks * dim, 0.0);
                    shifts(targets, table, dim, scale, &mut common.extra);
                }
            }
        }
        Ok(is_positive(&scale))
    }

    pub fn observations(&self) -> Option<Observations<'_>> {
        let Route::Rows { starts, ids, weights } = &self.route else { return None };
        let (targets, weights) = (self.targets.get(), weights.as_ref().map(Series::get));
        Some(Observations { starts, ids, targets, weights, scale: self.scale.cached()[0], table: &self.table.cells })
    }

    /// Whether every design row in use has a finite square.
    pub fn is_finite(&self) -> bool {
        let stride = self.table.cells.len() / self.table.rows.max(1);
        let is_finite = |row: usize| self.table.cells[row * stride..][..stride].iter().all(|x| (x * x).is_finite());
        match &self.route {
            Route::Rows { ids, .. } => ids.iter().all(|&id| is_finite(id as usize)),
            Route::Shared(_) => (0..self.table.rows).all(is_finite),
        }
    }
}

impl Shared {
    fn update(&mut self, model: &Model, values: &Values, table: &Table, dim: usize) -> Result<()> {
        let (rows, stride) = (table.rows, padded(dim));
        self.transposed.resize(dim * rows, 0.0);
        for (coordinate, column) in self.transposed.chunks_exact_mut(rows).enumerate() {
            column.iter_mut().zip(table.cells.chunks_exact(stride)).for_each(|(to, row)| *to = row[coordinate]);
        }
        if let Some(roots) = &mut self.roots {
            roots.update(model, values)?;
            roots.weigh(0, &mut self.transposed);
            if self.weighed.is_empty() {
                self.weighed = batch::Table::zeros(rows * stride);
            }
            for (coordinate, column) in self.transposed.chunks_exact(rows).enumerate() {
                self.weighed.chunks_exact_mut(stride).zip(column).for_each(|(row, from)| row[coordinate] = *from);
            }
        }
        self.unit.clear();
        self.unit.resize(dim * dim, 0.0);
        shifts(&self.transposed, &table.cells, dim, 1.0, &mut self.unit);
        Ok(())
    }
}

impl Series {
    fn new(site: &Site, domain: &Domain, term: Term) -> Self {
        match site.varies(&term) {
            true => Self::Live(site.context().array(domain, term)),
            false => Self::Fixed(Arc::new(site.instance.context().evaluate(domain, &term))),
        }
    }

    fn update(&mut self, values: &Values) -> bool {
        match self {
            Self::Fixed(_) => false,
            Self::Live(evaluator) => evaluator.update(values),
        }
    }

    fn get(&self) -> &[f64] {
        match self {
            Self::Fixed(values) => values,
            Self::Live(evaluator) => evaluator.cached(),
        }
    }
}

/// None if the coordinates depend on an unknown.
fn piece(site: &Site, shape: &Shape, atom: &Atom) -> Option<Piece> {
    let (member, axes) = (shape.members.iter().find(|member| member.node == atom.node)?, &site.model[atom.node].axes);
    let within = address(&site.instance.values, member.within.iter().map(|&place| (&axes[place], &atom.at[place])));
    let (coefficient, coordinate) =
        (atom.coefficient.clone().guarded(atom.guard.as_ref(), 0.0), within + Term::number(member.first as f64));
    (!site.varies(&coordinate)).then(|| Piece { coefficient, coordinate, summed: atom.summed.clone() })
}

/// An atom's positions on the independent axes, and their combination. None if they depend on an unknown.
fn block_of(site: &Site, shape: &Shape, atom: &Atom) -> Option<(Vec<Term>, Term)> {
    let (member, axes) = (shape.members.iter().find(|member| member.node == atom.node)?, &site.model[atom.node].axes);
    let block = address(&site.instance.values, member.across.iter().map(|&place| (&axes[place], &atom.at[place])));
    (!site.varies(&block)).then(|| (member.across.iter().map(|&place| atom.at[place].clone()).collect(), block))
}

/// A stable counting sort. It gives where each block starts, and the rows, without those of no block.
fn sort_by_block(shape: &Shape, combinations: &[f64]) -> (Vec<u32>, Vec<u32>) {
    let block = |&at: &f64| {
        shape.block_of.get(at as usize).filter(|&&block| at >= 0.0 && block != ABSENT).map(|&block| block as usize)
    };
    let mut starts = vec![0; shape.blocks + 1];
    combinations.iter().filter_map(block).for_each(|block| starts[block + 1] += 1);
    (0..shape.blocks).for_each(|block| starts[block + 1] += starts[block]);
    let (mut next, mut order) = (starts.clone(), vec![0; starts[shape.blocks] as usize]);
    for (row, block) in combinations.iter().enumerate().filter_map(|(row, at)| Some((row, block(at)?))) {
        order[next[block] as usize] = row as u32;
        next[block] += 1;
    }
    (starts, order)
}

/// The table row of each observation. None if a label is missing.
fn row_ids(site: &Site, rows: &Domain, axes: &[(Index, Term)]) -> Option<Vec<u32>> {
    let (values, mut ids, mut complete) = (&site.instance.values, Vec::with_capacity(rows.len()), true);
    let id = address(values, axes.iter().map(|(index, position)| (index, position)));
    site.instance.context().compile(rows, [id]).each(values, |chunk| {
        complete &= chunk.column(0).iter().all(|&id| id >= 0.0);
        ids.extend(chunk.column(0).iter().map(|&id| id as u32));
    });
    complete.then_some(ids)
}
