//! One Gaussian block as a whole: its factors summed, factored and solved.

mod route;

use std::sync::Arc;

use super::columns::Columns;
use super::factor::Factor;
use super::faults::improper_along;
use super::section::Change;
use super::solver::{Inverse, Solver};
use super::squares::Store;
use crate::compile::Block;
use crate::eval::Values;
use crate::fault::Result;
use crate::infer::site::Site;
use crate::numeric::arrow::{Addend, Integral};
use crate::numeric::random::Rng;
use crate::numeric::sparse::SparseQr;
use crate::numeric::vector::axpy;

/// A log density whose terms are this large, over the weakest pivot's share, is still good to about 1e-5.
const MOST_CANCELLED: f64 = 1e11;
/// Terms this many times the number of rows show that the sums are taken about a point far from the posterior.
const FAR: f64 = 100.0;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Purpose {
    Draws,
    /// They need more digits than draws do.
    Answers,
    /// Draws, and the determinant, which only a factor gives.
    Marginal,
}

#[derive(Clone)]
pub struct System {
    purpose: Purpose,
    columns: Arc<Columns>,
    factors: Vec<Factor>,
    solver: Option<Solver>,
    /// How many entries the solver was laid out for.
    n_entries: usize,
    qr_below: f64,
    /// What `Solver::factor` last gave.
    weakest_share: f64,
    /// The solver holds a QR triangle now, and the matrix was bad enough at the start to need one for good.
    uses_qr: bool,
    keeps_qr: bool,
    /// What `blank` gave, and for how many entries.
    blank: Option<(usize, Option<Arc<SparseQr>>)>,
    /// The solver for Cholesky, while sparse QR has its place.
    set_aside: Option<Solver>,
    /// The solver gives the distance from these: the first unless it `uses_qr`. Each is empty for zero.
    origin: Vec<f64>,
    fitted: Vec<f64>,
    /// The origin is to move after the next draw. A point that a slice only tries could be far worse than zero.
    is_off_centre: bool,
    /// What has changed since the solver was last brought up to date.
    pending: Change,
    /// What `Solver::begin` made of the shift.
    begun: Vec<f64>,
    x: Vec<f64>,
    noise: Vec<f64>,
}

impl System {
    pub fn new(site: &Site, block: &Block, purpose: Purpose, store: &mut Store) -> Result<Self> {
        let columns = Arc::new(Columns::new(site, &block.nodes));
        let factors = Factor::all(site, block, &columns, purpose, store)?;
        let rows: usize = block.factors.iter().map(|linear| site.cells(&linear.gaussian).len()).sum();
        let qr_below = route::qr_below(purpose, rows, columns.len());
        let (origin, fitted, begun, x, noise) = Default::default();
        Ok(Self {
            purpose,
            columns,
            factors,
            solver: None,
            n_entries: 0,
            qr_below,
            weakest_share: 0.0,
            uses_qr: false,
            keeps_qr: false,
            blank: None,
            set_aside: None,
            origin,
            fitted,
            is_off_centre: false,
            pending: Change::Matrix,
            begun,
            x,
            noise,
        })
    }

    pub fn columns(&self) -> &Arc<Columns> {
        &self.columns
    }

    /// Moves the block to a draw from its full conditional, or without a stream to the mean.
    pub fn advance(&mut self, site: &Site, values: &mut Values, mut rng: Option<&mut Rng>) -> Result<()> {
        self.update_factors(site, values)?;
        self.update_solver(site, values)?;
        self.x.clone_from(&self.begun);
        let recentres = rng.is_some() && std::mem::take(&mut self.is_off_centre);
        if let (Some(Solver::Iterative(_)), Some(rng)) = (&self.solver, &mut rng) {
            // Noise on every row's target makes the mean a draw.
            self.factors.iter().try_for_each(|factor| factor.add_noise(site.model, values, rng, &mut self.x))?;
        }
        if self.solver.as_mut().is_some_and(|solver| !solver.finish(&mut self.x, rng, &mut self.noise)) {
            return Err(improper_along(site, &self.columns, &self.x));
        }
        let centre = if self.uses_qr { &self.fitted } else { &self.origin };
        axpy(1.0, centre, &mut self.x[..centre.len()]);
        if !self.x.iter().all(|x| x.is_finite()) {
            return Err(site.overflow(values, &self.columns.nodes()));
        }
        self.columns.scatter(&self.x, values);
        if recentres { self.recentre(site, values) } else { Ok(()) }
    }

    /// The log integral over the block of `Π scale^(count/2) · exp(−scale/2 · sum of squares)`, from the sums alone. None
    /// if they cannot give it, or only with too few digits.
    pub fn log_integral(&mut self, site: &Site, values: &Values) -> Result<Option<f64>> {
        if self.keeps_qr || self.factors.iter().any(|factor| factor.count_and_size().is_none()) {
            return Ok(None);
        }
        self.update_factors(site, values)?;
        let (mut total, mut size, mut rows) = (0.0, 0.0, 0.0);
        for factor in &self.factors {
            let (count, own_size) = factor.count_and_size().unwrap_or_default();
            total += count * factor.held.ln() - factor.held * factor.constant();
            (size, rows) = (size + factor.held * own_size, rows + count);
        }
        let integral = self.integrate(site, values)?.filter(|integral| size < MOST_CANCELLED * integral.share);
        self.is_off_centre |= integral.is_none() && size > FAR * rows;
        Ok(integral.map(|Integral { log_det, explained, .. }| 0.5 * (total + explained) - self.log_peak_of(log_det)))
    }

    /// None if the matrix is too ill-conditioned for Cholesky.
    fn integrate(&mut self, site: &Site, values: &Values) -> Result<Option<Integral>> {
        if let Some(Solver::Arrow(arrow)) = &mut self.solver {
            let integral = arrow.integrate(&addends(&self.factors)).ok();
            return Ok(integral.filter(|integral| integral.share > self.qr_below.powi(2)));
        }
        self.update_solver(site, values)?;
        let Some(solver) = self.solver.as_mut().filter(|_| !self.uses_qr) else { return Ok(None) };
        let (log_det, share) = (solver.log_det(), self.weakest_share);
        Ok(solver.explained(&self.begun).map(|explained| Integral { log_det, explained, share }))
    }

    /// Takes the sums about the present values. A node that a scale multiplies keeps zero, which no scale moves.
    fn recentre(&mut self, site: &Site, values: &Values) -> Result<()> {
        self.columns.gather(values, &mut self.origin);
        for node in self.factors.iter().flat_map(Factor::multiplied) {
            self.origin[self.columns.range(node)].fill(0.0);
        }
        self.pending = self.pending.max(Change::Shift);
        self.factors.iter_mut().try_for_each(|factor| factor.recentre(site.model, values, &self.origin))
    }

    /// The log density at the mean. Like a variance, it is NaN if the block was too large to factor.
    pub fn log_peak(&self) -> f64 {
        self.log_peak_of(self.solver.as_ref().map_or(0.0, Solver::log_det))
    }

    fn log_peak_of(&self, log_det: f64) -> f64 {
        0.5 * (log_det - self.columns.len() as f64 * std::f64::consts::TAU.ln())
    }

    pub fn variance(&mut self, form: &[(u32, f64)], inverse: &mut Inverse) -> f64 {
        self.solver.as_mut().map_or(0.0, |solver| solver.variance(self.columns.len(), form, inverse))
    }

    pub fn covariances(&mut self, forms: &[&[(u32, f64)]]) -> Vec<f64> {
        self.solver.as_mut().map_or_else(Vec::new, |solver| solver.covariances(self.columns.len(), forms))
    }

    fn update_factors(&mut self, site: &Site, values: &Values) -> Result<()> {
        for factor in &mut self.factors {
            let scale = factor.scale.scalar(values);
            if !(scale > 0.0 && scale.is_finite()) {
                return Err(site.overflow(values, &self.columns.nodes()));
            }
            if std::mem::replace(&mut factor.held, scale) != scale {
                self.pending = Change::Matrix;
            }
            self.pending =
                self.pending.max(factor.update(site.model, values, self.solver.is_none(), !self.keeps_qr)?);
        }
        Ok(())
    }
}

fn addends(factors: &[Factor]) -> Vec<Addend<'_>> {
    factors.iter().map(Factor::addend).collect()
}
