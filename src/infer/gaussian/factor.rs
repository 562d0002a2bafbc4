//! What one factor adds to a Gaussian block, kept up to date by the cheapest means.

use std::sync::Arc;

use nalgebra::DMatrix;
use rayon::prelude::*;

use super::columns::Columns;
use super::design::Rows;
use super::origin::Origin;
use super::pools::Pools;
use super::quadratic::Quadratic;
use super::residuals::{Residuals, Split};
use super::section::{Change, Section};
use super::squares::{Squares, Store, check_width};
use super::strata::Stratum;
use super::system::Purpose;
use crate::compile::{Block, Linear, Noise, Sufficient};
use crate::eval::{Evaluator, Values};
use crate::fault::Result;
use crate::infer::site::Site;
use crate::model::{Model, NodeId};
use crate::numeric::arrow::Addend;
use crate::numeric::qr::StreamedQr;
use crate::numeric::random::{Rng, fill_normal};
use crate::numeric::sparse::SparseQr;
use crate::numeric::vector::axpy;

const STATEMENTS_FOR_A_TASK: usize = 32;

#[derive(Clone)]
pub struct Factor {
    pub scale: Evaluator,
    /// The scale that the solver holds.
    pub held: f64,
    /// Over the columns of its own nodes alone, so that a block of many statements costs no more than their sum.
    source: Source,
    width: usize,
    /// Absent if its columns are those of the block.
    placement: Option<Placement>,
}

/// Where a factor's columns lie among those of its block.
#[derive(Clone)]
struct Placement {
    columns: Arc<Vec<u32>>,
    /// Those of the quadratic.
    entries: Arc<Vec<(u32, u32)>>,
}

#[derive(Clone)]
enum Source {
    Fixed(Arc<Squares>, Box<Kept>),
    /// The rows serve only QR and conjugate gradients.
    Section(Box<Residuals>, Box<Section>),
    Live {
        residuals: Box<Residuals>,
        pools: Option<Box<Pools>>,
        quadratic: Box<Quadratic>,
        fixed_matrix: bool,
    },
}

/// What one chain has needed of a fixed factor: its sums about another point, and its QR triangle in either form.
#[derive(Clone, Default)]
struct Kept {
    origin: Option<Origin>,
    dense: Option<DMatrix<f64>>,
    sparse: Option<SparseQr>,
}

impl Factor {
    /// One for each stratum of each factor of a block. The store gains their sums.
    pub fn all(
        site: &Site,
        block: &Block,
        columns: &Arc<Columns>,
        purpose: Purpose,
        store: &mut Store,
    ) -> Result<Vec<Self>> {
        let statements = block.factors.par_iter().with_min_len(STATEMENTS_FOR_A_TASK);
        // Gathered in order first, so that the fault does not depend on the threads.
        let found: Vec<_> = statements.map(|linear| Self::each(site, linear, columns, purpose, store)).collect();
        let mut factors = Vec::with_capacity(found.len());
        for (linear, strata) in block.factors.iter().zip(found) {
            let strata = strata?;
            let squares: Option<Vec<_>> = strata.iter().map(|factor| factor.source.squares().cloned()).collect();
            store.extend(squares.map(|squares| (linear.gaussian.factor, squares)));
            factors.extend(strata);
        }
        Ok(factors)
    }

    fn each(site: &Site, linear: &Linear, block: &Arc<Columns>, purpose: Purpose, store: &Store) -> Result<Vec<Self>> {
        let mut nodes: Vec<NodeId> = linear.residual.atoms.iter().map(|atom| atom.node).collect();
        nodes.sort();
        nodes.dedup();
        let own = block.part(&nodes).map(Arc::new);
        let columns = own.as_ref().unwrap_or(block);
        let placement = own.is_some().then(|| Placement {
            columns: Arc::new(nodes.iter().flat_map(|&node| block.range(node)).map(|column| column as u32).collect()),
            entries: Arc::default(),
        });
        let (id, mut factors) = (linear.gaussian.factor, Vec::new());
        for (place, stratum) in Stratum::all(site, linear).iter().enumerate() {
            let source = Source::new(site, stratum, columns, purpose, store.get(&id).map(|all| &all[place]))?;
            let scale = site.context().scalar(&Split::of(site, &stratum.linear.gaussian.noise).scale);
            factors.push(Self { scale, held: f64::NAN, source, width: columns.len(), placement: placement.clone() });
        }
        factors.iter_mut().for_each(Self::place_entries);
        Ok(factors)
    }

    /// Sums what has changed, unless the block is solved from its rows.
    pub fn update(&mut self, model: &Model, values: &Values, is_first: bool, needs_sums: bool) -> Result<Change> {
        match &mut self.source {
            Source::Fixed(..) => Ok(Change::Nothing),
            _ if !needs_sums => Ok(Change::Shift),
            Source::Section(_, section) => Ok(section.update(values)),
            Source::Live { residuals, pools, quadratic, fixed_matrix: true } if !is_first => {
                match pools {
                    Some(pools) => quadratic.accumulate_shift_of_pools(values, pools),
                    None => quadratic.accumulate_shift(model, values, residuals)?,
                }
                Ok(Change::Shift)
            }
            Source::Live { residuals, pools, quadratic, .. } => {
                match pools {
                    Some(pools) => quadratic.accumulate_pools(values, residuals.design.fixed(), pools),
                    None => quadratic.accumulate(model, values, residuals)?,
                }
                self.place_entries();
                Ok(Change::Matrix)
            }
        }
    }

    /// Catches up with the quadratic, whose list only ever grows.
    fn place_entries(&mut self) {
        let Some(Placement { columns, entries }) = &mut self.placement else { return };
        let new = &self.source.quadratic().entries[entries.len()..];
        if !new.is_empty() {
            Arc::make_mut(entries).extend(new.iter().map(|&(i, j)| (columns[i as usize], columns[j as usize])));
        }
    }

    /// What it adds to the precision and the shift of the block.
    pub fn addend(&self) -> Addend<'_> {
        let (Quadratic { entries, values, .. }, (shift, _)) = (self.source.quadratic(), self.source.about_origin());
        let entries = self.placement.as_ref().map_or(entries, |placement| &placement.entries);
        let columns = self.placement.as_ref().map(|placement| &placement.columns[..]);
        Addend { scale: self.held, entries, values, shift, columns }
    }

    pub fn add_shift(&self, total: &mut [f64]) {
        self.add(self.held, self.source.about_origin().0, total);
    }

    /// Adds to the block's shift what standard normal noise on every row's target would.
    pub fn add_noise(&self, model: &Model, values: &Values, rng: &mut Rng, total: &mut [f64]) -> Result<()> {
        let (mut noise, mut shift) = (Vec::new(), vec![0.0; self.width]);
        self.residuals().each(model, values, |rows| {
            noise.resize(rows.len, 0.0);
            fill_normal(rng, &mut noise);
            rows.add_transposed(&noise, &mut shift);
        })?;
        self.add(self.held.sqrt(), &shift, total);
        Ok(())
    }

    fn add(&self, multiple: f64, own: &[f64], total: &mut [f64]) {
        match &self.placement {
            None => axpy(multiple, own, total),
            Some(Placement { columns, .. }) => {
                columns.iter().zip(own).for_each(|(&column, value)| total[column as usize] += multiple * value);
            }
        }
    }

    pub fn constant(&self) -> f64 {
        self.source.about_origin().1
    }

    /// The nodes that it reads times an unknown scale.
    pub fn multiplied(&self) -> Vec<NodeId> {
        let Source::Section(_, section) = &self.source else { return Vec::new() };
        section.squares().multipliers().map(|&(node, _)| node).collect()
    }

    /// Takes its sums about this point of the block, if it has a `count_and_size`.
    pub fn recentre(&mut self, model: &Model, values: &Values, point: &[f64]) -> Result<()> {
        let own = match &self.placement {
            None => point.to_vec(),
            Some(Placement { columns, .. }) => columns.iter().map(|&column| point[column as usize]).collect(),
        };
        match &mut self.source {
            Source::Fixed(squares, kept) => {
                kept.origin = Some(Origin::new(model, values, squares.residuals.clone(), own)?)
            }
            Source::Section(_, section) => section.recentre(model, values, &own)?,
            Source::Live { .. } => {}
        }
        Ok(())
    }

    /// The number of rows, and the size of the terms in the quadratic's constant. None if the rows are summed afresh.
    pub fn count_and_size(&self) -> Option<(f64, f64)> {
        match &self.source {
            Source::Fixed(squares, _) => Some((squares.count, self.constant())),
            Source::Section(_, section) => Some((section.squares().count, section.size)),
            Source::Live { .. } => None,
        }
    }

    pub fn n_rows(&self) -> usize {
        match &self.source {
            Source::Fixed(squares, _) => squares.residuals.design.len(),
            Source::Section(residuals, _) | Source::Live { residuals, .. } => residuals.design.len(),
        }
    }

    fn residuals(&self) -> Residuals {
        match &self.source {
            Source::Fixed(squares, _) => squares.residuals.clone(),
            Source::Section(residuals, _) | Source::Live { residuals, .. } => (**residuals).clone(),
        }
    }

    /// The R of its rows, over the `order` columns of the block and then the targets.
    pub fn upper(&mut self, model: &Model, values: &Values, order: usize) -> Result<DMatrix<f64>> {
        let own = self.triangle(model, values)? * self.held.sqrt();
        let Some(Placement { columns, .. }) = &self.placement else { return Ok(own) };
        let mut upper = DMatrix::zeros(own.nrows(), order + 1);
        for (from, to) in own.column_iter().zip(columns.iter().map(|&column| column as usize).chain([order])) {
            upper.set_column(to, &from);
        }
        Ok(upper)
    }

    /// The same at unit scale, over its own columns.
    fn triangle(&mut self, model: &Model, values: &Values) -> Result<DMatrix<f64>> {
        let order = self.width;
        Ok(match &mut self.source {
            Source::Fixed(squares, kept) => match &kept.dense {
                Some(upper) => upper.clone(),
                None => kept.dense.insert(triangle(model, values, &mut squares.residuals.clone(), order)?).clone(),
            },
            Source::Section(residuals, _) | Source::Live { residuals, .. } => {
                triangle(model, values, residuals, order)?
            }
        })
    }

    /// Adds its rows to a sparse QR that began as `blank`.
    pub fn rotate(&mut self, model: &Model, values: &Values, blank: &SparseQr, total: &mut SparseQr) -> Result<()> {
        let (mut residuals, columns) = (self.residuals(), self.placement.as_ref().map(|placement| &placement.columns));
        let is_long = self.n_rows() > 2 * blank.order();
        let mut add = |weight: f64, qr: &mut SparseQr| {
            let placed = |(column, value): (u32, f64)| (columns.map_or(column, |all| all[column as usize]), value);
            residuals.each(model, values, |rows| {
                (0..rows.len).for_each(|row| qr.add(weight, rows.entries(row).map(placed), rows.targets()[row]));
            })
        };
        if !is_long {
            return add(self.held, total);
        }
        // The rows of a long factor cannot all wait, and would run far in the triangle of the others.
        let mut passing = None;
        let kept = if let Source::Fixed(_, kept) = &mut self.source { &mut kept.sparse } else { &mut passing };
        let own = match kept.take().filter(|own| own.is_like(blank)) {
            Some(own) => own,
            None => {
                let mut own = blank.clone();
                add(1.0, &mut own).map(|()| own)?
            }
        };
        total.merge(self.held, kept.insert(own));
        Ok(())
    }
}

impl Source {
    /// `known` is what another block has summed for the stratum.
    fn new(
        site: &Site,
        stratum: &Stratum,
        columns: &Arc<Columns>,
        purpose: Purpose,
        known: Option<&Arc<Squares>>,
    ) -> Result<Self> {
        let Stratum { linear, cells } = stratum;
        if Squares::applies(site, linear) {
            return Ok(Self::Fixed(Squares::new(site, stratum, columns)?.into(), Box::default()));
        }
        let Split { rest, .. } = Split::of(site, &linear.gaussian.noise);
        let residuals = Box::new(Residuals::new(site, site.context(), linear, cells, &rest, columns, true));
        check_width(site, linear, &residuals)?;
        // Subtracting sums loses digits that subtracting row by row keeps, which a draw can spare and an answer cannot.
        if purpose != Purpose::Answers
            && let Some(sufficient) = Sufficient::of(&site.instance.forms, site.facts(), linear)
        {
            let covers = |all: &Columns| {
                all.nodes() == sufficient.nodes()
                    && columns.nodes().into_iter().all(|node| all.range(node).len() == columns.range(node).len())
            };
            let squares = match known.filter(|squares| covers(&squares.columns)) {
                Some(squares) => Some(squares.clone()),
                None => Squares::widened(site, sufficient, cells, columns)?.map(Arc::new),
            };
            if let Some(squares) = squares {
                let section = Section::new(squares.reader(site), columns, purpose == Purpose::Marginal);
                return Ok(Self::Section(residuals, section.into()));
            }
        }
        let quadratic = Box::new(Quadratic::new(columns.len()));
        let pools = match &rest {
            Noise::Scalar { precision } => {
                Pools::new(site, linear, &residuals.design, precision, columns).map(Box::new)
            }
            Noise::Matrix { .. } => None,
        };
        Ok(Self::Live { residuals, pools, quadratic, fixed_matrix: Squares::has_fixed_matrix(site, linear) })
    }

    fn squares(&self) -> Option<&Arc<Squares>> {
        match self {
            Self::Fixed(squares, _) => Some(squares),
            Self::Section(_, section) => Some(section.squares()),
            Self::Live { .. } => None,
        }
    }

    /// The shift and the constant.
    fn about_origin(&self) -> (&[f64], f64) {
        match self {
            Self::Fixed(squares, kept) => squares.about(kept.origin.as_ref()),
            _ => (&self.quadratic().shift, self.quadratic().constant),
        }
    }

    fn quadratic(&self) -> &Quadratic {
        match self {
            Self::Fixed(squares, _) => &squares.quadratic,
            Self::Section(_, section) => &section.quadratic,
            Self::Live { quadratic, .. } => quadratic,
        }
    }
}

fn triangle(model: &Model, values: &Values, residuals: &mut Residuals, order: usize) -> Result<DMatrix<f64>> {
    let add = |(qr, dense): &mut (StreamedQr, Vec<f64>), rows: &Rows| {
        dense.clear();
        dense.resize(order * rows.len, 0.0);
        dense.extend_from_slice(rows.targets());
        for row in 0..rows.len {
            rows.entries(row).for_each(|(column, coefficient)| dense[column as usize * rows.len + row] += coefficient);
        }
        qr.add(dense, rows.len, rows.len);
    };
    let start = || (StreamedQr::new(order + 1), Vec::new());
    // Merging two triangles costs as much as adding `order` rows.
    if residuals.design.len() < 1000 * order {
        let mut total = start();
        residuals.each(model, values, |rows| add(&mut total, rows))?;
        return Ok(total.0.upper());
    }
    Ok(residuals.fold(model, values, start, add, |total, more| total.0.merge(&more.0))?.0.upper())
}
