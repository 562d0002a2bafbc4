//! What one factor adds to every block of a batch.

mod design;
mod grouping;
mod offsets;

use std::sync::Arc;

use super::Shape;
use super::table::Piece;
use crate::compile::{Atom, Linear, Noise};
use crate::eval::{Domain, Evaluator, Values};
use crate::fault::Result;
use crate::infer::gaussian::keys::Keys;
use crate::infer::gaussian::residuals::Split;
use crate::infer::gaussian::{Roots, address};
use crate::infer::site::Site;
use crate::memory;
use crate::model::{Index, Model, Term, Unary};
use crate::numeric::batch::{self, Complete, Observations, Targets, padded, shifts};
use crate::numeric::vector::axpy;
use design::Design;
use grouping::Grouping;

/// Up to so many targets, a copy of the data less its offsets is cheaper than a further pass in every sweep.
const MOST_COPIED: usize = 1 << 24;
/// With fewer bytes of the budget than this for each target, even a shorter copy is coded.
const BUDGET_FOR_A_COPY: usize = 512;

/// What the factors that treat all blocks alike add up to.
#[derive(Clone)]
pub struct Common {
    pub precision: Vec<f64>,
    pub shift: Vec<f64>,
    /// A further shift for each block, or nothing.
    pub extra: Vec<f64>,
    /// What every factor's precision is multiplied by.
    pub sharpness: f64,
}

#[derive(Clone)]
pub struct Part {
    scale: Evaluator,
    /// The scale at the last update, times the sharpness.
    multiple: f64,
    table: Design,
    /// Block after block, or just once if all blocks share them.
    targets: Column,
    /// By row of the table: what adds to the target of each observation of it.
    offsets: Option<Column>,
    route: Route,
}

#[derive(Clone)]
enum Route {
    /// Each block observes some rows of the table.
    Rows {
        starts: Arc<Vec<u32>>,
        ids: Arc<Vec<u32>>,
        weights: Option<Column>,
        /// If present, the targets are the distinct values, and these are the place of each observation's among them.
        codes: Option<Arc<Vec<u16>>>,
    },
    /// Each block observes every row once, so they share one precision.
    Shared(Box<Shared>),
    /// The same in a small batch, with the targets interleaved.
    Complete(batch::Table),
}

#[derive(Clone, Default)]
struct Shared {
    roots: Option<Roots>,
    /// The table, times the precision among its rows.
    weighed: batch::Table,
    transposed: Vec<f64>,
    /// The precision at unit scale.
    unit: Vec<f64>,
    /// The shift at unit scale, if all blocks have the same.
    shift: Vec<f64>,
}

/// A value for each observation. One that never changes lets go of the rows that it was computed on.
#[derive(Clone)]
enum Column {
    Fixed(Arc<Vec<f64>>),
    Live(Evaluator),
}

impl Common {
    pub fn reset(&mut self, sharpness: f64) {
        self.sharpness = sharpness;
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
        let grid = (!by_rows).then(|| Domain::grid(&indices, values));
        let grouping = (!in_order || weight.is_some() || by_rows).then(|| Grouping::new(site, shape, &cells, block));
        let mut route = None;
        if let Some(grouping) = &grouping {
            let ids = if by_rows { Arc::new((0..grouping.len() as u32).collect()) } else { grouping.ids(&axes)? };
            let is_whole = |run: &[u32]| {
                ids[run[0] as usize..run[1] as usize].iter().copied().eq(0..values.count(&indices) as u32)
            };
            if by_rows || weight.is_some() || !grouping.starts.windows(2).all(is_whole) {
                let weights = weight.map(|weight| Column::sorted(site, grouping, weight));
                route = Some(Route::Rows { starts: grouping.starts.clone(), ids, weights, codes: None });
            }
        }
        let mut offsets = None;
        if let Some(grid) = grid.as_ref().filter(|_| route.is_some() || !is_tabular(&target)) {
            let [offset, rest] = offsets::separate(site.model, &target, &mut |term| is_tabular(&keys.rewrite(term)));
            // A target that varies would be held by every chain, and a long one would double the data.
            let is_long = grouping.as_ref().is_some_and(|own| own.len() > MOST_COPIED && own.stored(&rest).is_some());
            if !offset.is(0.0) && !site.varies(&rest) && (site.varies(&offset) || is_long) {
                (offsets, target) = (Some(Column::new(site, grid, keys.rewrite(&offset))), rest);
            }
        }
        let gathered = route.is_some().then(|| cells.len());
        let table = match (&grid, &grouping) {
            (None, Some(grouping)) => Design::new(site, grouping.domain(), &pieces, shape.dim, gathered),
            _ => Design::new(site, grid.as_ref()?, &keyed, shape.dim, gathered),
        };
        let targets = match (grid.filter(|_| route.is_none() && is_tabular(&target)), &grouping) {
            (Some(grid), _) => Column::new(site, &grid, target),
            (None, Some(grouping))
                if let Some(Route::Rows { codes, .. }) = &mut route
                    && let Some((found, levels)) = coded(site, grouping, &target) =>
            {
                *codes = Some(Arc::new(found));
                Column::Fixed(Arc::new(levels))
            }
            (None, Some(grouping)) => Column::sorted(site, grouping, target),
            (None, None) => Column::new(site, &cells, target),
        };
        let route = match (route, roots) {
            (Some(_), Some(_)) => return None,
            (Some(route), None) => route,
            (None, roots) if roots.is_some() && indices.len() > 1 => return None,
            (None, roots) => Route::Shared(Box::new(Shared { roots, ..Shared::default() })),
        };
        Some(Self { scale: site.context().scalar(&scale), multiple: 1.0, table, targets, offsets, route })
    }

    /// False if a precision is not a positive number.
    pub fn update(&mut self, model: &Model, values: &Values, shape: &Shape, common: &mut Common) -> Result<bool> {
        let (scale, dim) = (self.scale.scalar(values) * common.sharpness, shape.dim);
        self.multiple = scale;
        let new_table = self.table.update(values);
        let new_targets = self.targets.update(values);
        self.offsets.iter_mut().for_each(|offsets| _ = offsets.update(values));
        let is_positive = |value: &f64| *value > 0.0 && value.is_finite();
        let (mut table, is_complete) = (self.table.cells(), !matches!(self.route, Route::Rows { .. }));
        match &mut self.route {
            Route::Rows { weights, .. } => {
                if weights
                    .as_mut()
                    .is_some_and(|weights| weights.update(values) && !weights.get().iter().all(is_positive))
                {
                    return Ok(false);
                }
            }
            Route::Complete(interleaved) if new_targets || interleaved.is_empty() => {
                batch::interleave(self.targets.get(), self.table.rows(), interleaved);
            }
            Route::Complete(_) => {}
            Route::Shared(shared) => {
                let is_new = new_table || shared.roots.is_some();
                if is_new {
                    shared.update(model, values, &self.table, dim)?;
                }
                axpy(scale, &shared.unit, &mut common.precision);
                let targets = self.targets.get();
                table = if shared.roots.is_some() { &shared.weighed } else { table };
                if targets.len() == self.table.rows() {
                    if is_new || new_targets {
                        shared.shift.clear();
                        shared.shift.resize(dim, 0.0);
                        shifts(targets, table, dim, 1.0, &mut shared.shift);
                    }
                    axpy(scale, &shared.shift, &mut common.shift);
                } else {
                    common.extra.resize(shape.blocks * dim, 0.0);
                    shifts(targets, table, dim, scale, &mut common.extra);
                }
            }
        }
        // Where every block observes every row, the offsets move all of them alike.
        if let Some(offsets) = self.offsets.as_ref().filter(|_| is_complete) {
            shifts(offsets.get(), table, dim, scale, &mut common.shift);
        }
        Ok(is_positive(&scale))
    }

    pub fn release(&mut self) {
        self.table.release();
    }

    pub fn observations(&self) -> Option<Observations<'_>> {
        let Route::Rows { starts, ids, weights, codes } = &self.route else { return None };
        let [weights, offsets] = [weights, &self.offsets].map(|own| own.as_ref().map(Column::get));
        let levels = self.targets.get();
        let targets = codes.as_ref().map_or(Targets::Plain(levels), |codes| Targets::Coded { codes, levels });
        let (table, stride) = (self.table.cells(), self.table.stride());
        Some(Observations { starts, ids, targets, offsets, weights, scale: self.multiple, table, stride })
    }

    pub fn complete(&self) -> Option<Complete<'_>> {
        let Route::Complete(targets) = &self.route else { return None };
        Some(Complete { targets, scale: self.multiple, table: self.table.cells() })
    }

    /// Moves the parts whose targets differ by block to the kernel for small batches, if it can take them all.
    pub fn prefer_complete(parts: &mut [Self], shape: &Shape) {
        let is_common = |part: &Self| matches!(part.route, Route::Shared(_)) && part.targets.len() == part.table.rows();
        let is_small = |part: &Self| {
            matches!(&part.route, Route::Shared(shared) if shared.roots.is_none())
                && batch::is_small(shape.dim, part.targets.len())
        };
        if parts.iter().all(|part| is_common(part) || is_small(part)) {
            parts
                .iter_mut()
                .filter(|part| !is_common(part))
                .for_each(|part| part.route = Route::Complete(batch::Table::default()));
        }
    }

    /// Whether every design row in use has a finite square.
    pub fn is_finite(&self) -> bool {
        let stride = self.table.stride();
        let is_finite = |row: usize| self.table.cells()[row * stride..][..stride].iter().all(|x| (x * x).is_finite());
        match &self.route {
            Route::Rows { ids, .. } => ids.iter().all(|&id| is_finite(id as usize)),
            Route::Shared(_) | Route::Complete(_) => (0..self.table.rows()).all(is_finite),
        }
    }
}

impl Shared {
    fn update(&mut self, model: &Model, values: &Values, table: &Design, dim: usize) -> Result<()> {
        let (rows, stride) = (table.rows(), padded(dim));
        self.transposed.resize(dim * rows, 0.0);
        for (coordinate, column) in self.transposed.chunks_exact_mut(rows).enumerate() {
            column.iter_mut().zip(table.cells().chunks_exact(stride)).for_each(|(to, row)| *to = row[coordinate]);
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
        shifts(&self.transposed, table.cells(), dim, 1.0, &mut self.unit);
        Ok(())
    }
}

impl Column {
    fn new(site: &Site, domain: &Domain, term: Term) -> Self {
        match site.varies(&term) {
            true => Self::Live(site.context().array(domain, term)),
            false => Self::Fixed(Arc::new(site.instance.context().evaluate(domain, &term))),
        }
    }

    fn sorted(site: &Site, grouping: &Grouping, term: Term) -> Self {
        if site.varies(&term) { Self::new(site, grouping.domain(), term) } else { Self::Fixed(grouping.values(&term)) }
    }

    fn len(&self) -> usize {
        match self {
            Self::Fixed(values) => values.len(),
            Self::Live(evaluator) => evaluator.domain().len(),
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

/// The codes and the distinct values of a known term, if a sorted copy of it would be long.
fn coded(site: &Site, grouping: &Grouping, term: &Term) -> Option<(Vec<u16>, Vec<f64>)> {
    let is_long = grouping.len() > memory::room(MOST_COPIED, BUDGET_FOR_A_COPY);
    (is_long && !site.varies(term) && grouping.stored(term).is_none()).then(|| grouping.coded(term))?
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
