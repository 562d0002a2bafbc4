//! The sufficient statistics of a Gaussian factor whose rows never change, so that a sweep costs nothing per row.

use std::f64::consts::TAU;
use std::ops::Range;
use std::sync::{Arc, OnceLock};

use rustc_hash::FxHashMap;

use super::columns::Columns;
use super::local;
use super::origin::Origin;
use super::polynomial::Polynomial;
use super::quadratic::Quadratic;
use super::residuals::{Residuals, Split};
use super::strata::Stratum;
use crate::compile::{Linear, Noise, Sufficient};
use crate::distribution::Family;
use crate::eval::{Domain, Evaluator, Values};
use crate::fault::{Fault, Result};
use crate::infer::site::Site;
use crate::memory;
use crate::model::{FactorId, Model, NodeId, Term, Unary};

/// A sum of squares that is a smaller share than this of its terms has lost too many digits.
const CANCELLATION: f64 = 1e-6;

/// One below this share is nothing but the rounding of an exact fit.
const ROUNDING: f64 = 1e-30;

/// The most unknowns that one row may tie together, since their matrix is dense.
const MOST_TIED: usize = 12_000;

/// The same for statistics that span several blocks, which are a saving and not a need.
const MOST_WIDENED: usize = 1_000;
/// An entry is read in about the time that half a coefficient takes to compute.
const ENTRIES_FOR_A_COEFFICIENT: usize = 4;
/// With its copies in the blocks that it joins.
const ENTRY_BYTES: usize = 64;
const MOST_ENTRIES: usize = 1 << 30;

/// The statistics that one step has gathered and another can use: those of every stratum of a factor.
pub type Store = FxHashMap<FactorId, Vec<Arc<Squares>>>;

/// The log density of a stratum is `count/2 · ln(scale) − scale/2 · sum`, plus a constant.
pub struct Squares {
    pub scale: Term,
    pub count: f64,
    /// In the unknowns, each times the multiplier of its node.
    pub(super) quadratic: Quadratic,
    /// The same, once it has been read.
    polynomial: OnceLock<Polynomial>,
    pub(super) residuals: Residuals,
    pub(super) columns: Arc<Columns>,
    sufficient: Sufficient,
    rest: Noise,
}

/// Reads the sum of squares at one chain's values.
#[derive(Clone)]
pub struct Reader {
    pub squares: Arc<Squares>,
    /// Those that are not 1, each with its columns.
    pub(super) multipliers: Vec<(Range<usize>, Evaluator)>,
    /// Absent for zero.
    pub(super) origin: Option<Origin>,
    pub(super) x: Vec<f64>,
}

impl Squares {
    /// Whether nothing but the unknowns in the atoms, and the scale, can change.
    pub fn applies(site: &Site, linear: &Linear) -> bool {
        Self::has_fixed_matrix(site, linear) && !site.varies(&linear.residual.offset)
    }

    pub fn has_fixed_matrix(site: &Site, linear: &Linear) -> bool {
        has_fixed_design(site, linear) && Split::is_whole(site, &linear.gaussian.noise)
    }

    /// The same on each of a factor's strata.
    pub fn has_fixed_matrices(site: &Site, linear: &Linear) -> bool {
        let has_one_scale = |stratum: &Stratum| Split::is_whole(site, &stratum.linear.gaussian.noise);
        has_fixed_design(site, linear) && Stratum::all(site, linear).iter().all(has_one_scale)
    }

    /// For a factor that `applies`, over the columns of its nodes.
    pub(super) fn new(site: &Site, Stratum { linear, cells }: &Stratum, columns: &Arc<Columns>) -> Result<Self> {
        let squares = Self::unsummed(site, Sufficient::plain(linear, &columns.nodes()), cells, columns.clone());
        check_width(site, linear, &squares.residuals)?;
        squares.summed(site)
    }

    /// Over all the unknowns of a factor. None if its weights vary, or if the sums would outweigh its rows.
    pub(super) fn widened(
        site: &Site,
        sufficient: Sufficient,
        cells: &Domain,
        block: &Columns,
    ) -> Result<Option<Self>> {
        if !Split::is_whole(site, &sufficient.linear.gaussian.noise) {
            return Ok(None);
        }
        let (gaussian, unknown) = (&sufficient.linear.gaussian, &site.scope.unknown);
        let own = site.model[gaussian.factor].node;
        // A stratum of a prior reads only its own elements, which spares a copy of them all for each stratum.
        let is_part =
            gaussian.own().is_none() && !block.has(own) && !site.instance.forms.mentions(&gaussian.mean, &[own]);
        let elements = |node: NodeId| match node == own && is_part {
            true => (0..cells.len()).map(|row| cells.element(row)).filter(|&at| unknown.has(own, at)).collect(),
            false => unknown.listed(node),
        };
        let members = sufficient.nodes().into_iter().map(|node| (node, site.instance.len(node), elements(node)));
        let columns = Arc::new(Columns::of_elements(members));
        let (order, squares) = (columns.len(), Self::unsummed(site, sufficient, cells, columns));
        let design = &squares.residuals.design;
        let (rows, fixed, moving) = (design.len(), design.fixed().len(), design.n_moving());
        let pairs = rows.saturating_mul(moving * moving.saturating_sub(1) / 2).min(order.saturating_mul(order));
        let entries = pairs.saturating_add(fixed * order);
        let pays = entries <= ENTRIES_FOR_A_COEFFICIENT * rows * (fixed + moving) && fixed + moving <= MOST_WIDENED;
        let fits = || entries <= memory::LEAST / ENTRY_BYTES || entries <= memory::room(MOST_ENTRIES, 4 * ENTRY_BYTES);
        (pays && fits()).then(|| squares.summed(site)).transpose()
    }

    fn unsummed(site: &Site, sufficient: Sufficient, cells: &Domain, columns: Arc<Columns>) -> Self {
        let Split { scale, rest } = Split::of(site, &sufficient.linear.gaussian.noise);
        let residuals =
            Residuals::new(site, site.instance.context(), &sufficient.linear, cells, &rest, &columns, false);
        let (count, quadratic) = (residuals.design.len() as f64, Quadratic::new(columns.len()));
        Self { scale, count, quadratic, polynomial: OnceLock::new(), residuals, columns, sufficient, rest }
    }

    fn summed(mut self, site: &Site) -> Result<Self> {
        let (design, residual) = (&self.residuals.design, &self.sufficient.linear.residual);
        let is_plain = self.residuals.roots.is_none() && design.n_moving() == 0;
        match is_plain.then(|| local::gram(site, design, residual, self.rest.term(), &self.columns)).flatten() {
            Some(gram) => self.quadratic.adopt(design.fixed(), &gram),
            None => self.quadratic.accumulate(site.model, &site.instance.values, &mut self.residuals)?,
        }
        self.quadratic.close(self.residuals.design.fixed().len());
        Ok(self)
    }

    pub fn cells(&self) -> &Domain {
        self.residuals.design.domain()
    }

    pub fn reader(self: &Arc<Self>, site: &Site) -> Reader {
        let compile =
            |(node, multiplier): &(NodeId, Term)| (self.columns.range(*node), site.context().scalar(multiplier));
        Reader {
            squares: self.clone(),
            multipliers: self.multipliers().map(compile).collect(),
            origin: None,
            x: Vec::new(),
        }
    }

    /// Those that are not 1.
    pub(super) fn multipliers(&self) -> impl Iterator<Item = &(NodeId, Term)> {
        self.sufficient.multipliers.iter().filter(|(_, multiplier)| !multiplier.is(1.0))
    }

    /// The shift and the constant.
    pub(super) fn about<'a>(&'a self, origin: Option<&'a Origin>) -> (&'a [f64], f64) {
        origin.map_or((&self.quadratic.shift, self.quadratic.constant), |origin| (&origin.shift, origin.constant))
    }

    pub fn log_density(self: &Arc<Self>, site: &Site, values: &Values) -> Result<f64> {
        let scale = site.instance.context().scalar(&self.scale).scalar(values);
        let sum = self.reader(site).sum(site.model, values)?;
        Ok(0.5 * (self.count * scale.ln() - scale * sum) + self.log_constant(site))
    }

    pub fn log_constant(&self, site: &Site) -> f64 {
        let (gaussian, values) = (&self.sufficient.linear.gaussian, &site.instance.values);
        let total = |term: Term| {
            let mut evaluator = site.instance.context().compile(self.cells(), [term]);
            evaluator.fold(
                values,
                || 0.0,
                |sum, chunk| *sum += crate::numeric::vector::sum(chunk.column(0)),
                |sum, more| *sum += more,
            )
        };
        let log_det = match (&self.residuals.roots, self.rest.term()) {
            (Some(roots), _) => (0..site.domain(gaussian.factor).len()).map(|row| roots.log_det(row)).sum(),
            (None, weight) if weight.is(1.0) => 0.0,
            (None, weight) => total(Term::unary(Unary::Log, weight.clone())),
        };
        let is_logged = matches!(site.model[gaussian.factor].family, Family::LogNormal(_));
        0.5 * (log_det - self.count * TAU.ln()) - if is_logged { total(gaussian.value.clone()) } else { 0.0 }
    }
}

impl Reader {
    /// The weighted sum of squared residuals.
    pub fn sum(&mut self, model: &Model, values: &Values) -> Result<f64> {
        self.gather(values);
        let whole = &self.squares.quadratic;
        let polynomial = self.squares.polynomial.get_or_init(|| Polynomial::new(whole.shift.len(), whole.terms()));
        let (sum, size) = polynomial.at(&self.x, self.squares.about(self.origin.as_ref()));
        if sum >= CANCELLATION * size {
            return Ok(sum);
        } else if self.origin.take().is_some() {
            return self.sum(model, values);
        }
        let origin = Origin::new(model, values, self.squares.residuals.clone(), self.x.clone())?;
        let sum = origin.constant;
        // Near an exact fit, only the size about zero tells a sum from rounding.
        self.origin = (CANCELLATION * sum >= ROUNDING * size).then_some(origin);
        Ok(if sum < ROUNDING * size { 0.0 } else { sum })
    }

    /// Leaves in `x` the distance from the origin.
    pub(super) fn gather(&mut self, values: &Values) {
        self.squares.columns.gather(values, &mut self.x);
        for (columns, multiplier) in &mut self.multipliers {
            let multiplier = multiplier.scalar(values);
            self.x[columns.clone()].iter_mut().for_each(|x| *x *= multiplier);
        }
        self.origin.iter().for_each(|origin| origin.subtract_from(&mut self.x));
    }
}

fn has_fixed_design(site: &Site, linear: &Linear) -> bool {
    !linear.residual.atoms.iter().flat_map(|atom| atom.terms()).any(|term| site.varies(term))
}

pub(super) fn check_width(site: &Site, linear: &Linear, residuals: &Residuals) -> Result<()> {
    let tied = residuals.design.fixed().len() + residuals.design.n_moving();
    if tied <= MOST_TIED {
        return Ok(());
    }
    let factor = &site.model[linear.gaussian.factor];
    let message = format!(
        "the mean of `{}` ties {tied} unknowns together, and the limit is {MOST_TIED}",
        site.model[factor.node].name
    );
    Err(Fault::new(message).at(factor.arguments[0].span, "this needs a dense matrix with a row for each"))
}
