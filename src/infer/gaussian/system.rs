//! One Gaussian block as a whole: its factors summed, factored and solved.

use std::sync::Arc;

use super::columns::Columns;
use super::factor::Factor;
use super::faults::{improper, improper_along};
use super::section::Change;
use super::solver::{Inverse, Solver};
use super::squares::Store;
use crate::compile::Block;
use crate::eval::Values;
use crate::fault::{Fault, Result};
use crate::infer::site::Site;
use crate::numeric::arrow::{Addend, Integral};
use crate::numeric::qr::StreamedQr;
use crate::numeric::random::{Rng, fill_normal, stream};
use crate::numeric::sparse::{SparseCholesky, SparseQr};
use crate::numeric::vector::axpy;

/// Below this ratio of singular values, with the columns scaled, a posterior counts as improper.
const IMPROPER: f64 = 1e-13;

/// Cholesky's error is about 1e-16 over the square of that ratio, and QR's over the ratio itself. These are the
/// ratios below which QR takes over: for a draw, for an exact answer, and for one where QR costs next to nothing.
const QR_FOR_DRAWS: f64 = 1e-5;
const QR_FOR_ANSWERS: f64 = 1e-4;
const QR_IF_CHEAP: f64 = 1e-2;
const CHEAP_QR: usize = 50_000_000;

/// QR also takes over if the error in the mean could pass this many sds, which is not checked above this pivot share.
const MOST_SDS_ASTRAY: f64 = 0.01;
const WELL_CONDITIONED: f64 = 1e-3;

/// The largest sparse block that is made dense for the sake of QR.
const MOST_MADE_DENSE: usize = 2_500;
/// About how many times as fast dense QR is for an entry of the triangle.
const DENSE_QR_GAIN: usize = 8;
/// A larger block keeps to Cholesky down to this share, where three digits are left, if its rotations would take more
/// multiplications than these: for each row of a draw, and in all for an answer.
const LAST_RESORT: f64 = 1e-13;
const DEAR_ROW: usize = 1_000;
const DEAR_ANSWER: usize = 20_000_000_000;

/// The entries that a sparse factor may have before conjugate gradients take over: for an answer, and for a draw as a
/// multiple of those of the matrix.
const FILL_FOR_ANSWERS: usize = 1 << 27;
const FILL_FOR_DRAWS: usize = 30;
const ALWAYS_AFFORDABLE: usize = 1 << 21;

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
    /// The least share of its diagonal entry that a pivot kept.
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
    /// The block has been drawn since the origin was set.
    may_recentre: bool,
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
        let factors = block
            .factors
            .iter()
            .map(|linear| Factor::new(site, linear, &columns, purpose, store))
            .collect::<Result<_>>()?;
        let rows: usize = block.factors.iter().map(|linear| site.cells(&linear.gaussian).len()).sum();
        let qr_below = match rows.saturating_mul(columns.len().pow(2)) {
            _ if purpose != Purpose::Answers => QR_FOR_DRAWS,
            ..CHEAP_QR => QR_IF_CHEAP,
            _ => QR_FOR_ANSWERS,
        };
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
            may_recentre: false,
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
        self.may_recentre |= rng.is_some();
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
        Ok(())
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
        match self.integrate(site, values)? {
            Some(Integral { log_det, explained, share }) if size < MOST_CANCELLED * share => {
                Ok(Some(0.5 * (total + explained) - self.log_peak_of(log_det)))
            }
            Some(_) if size > FAR * rows && std::mem::take(&mut self.may_recentre) => {
                self.recentre(site, values)?;
                self.log_integral(site, values)
            }
            _ => Ok(None),
        }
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

    fn update_solver(&mut self, site: &Site, values: &Values) -> Result<()> {
        let is_first = self.solver.is_none();
        if self.pending == Change::Matrix && !self.keeps_qr {
            self.uses_qr = !self.factor(site, values, is_first)?;
        }
        if self.pending != Change::Nothing {
            self.uses_qr = self.uses_qr || !self.begin();
            let is_sparse = self.solver.as_ref().is_some_and(|solver| solver.dense_root().is_none());
            let may_rotate = is_sparse && (self.purpose != Purpose::Answers || self.columns.len() > MOST_MADE_DENSE);
            if self.uses_qr && !(may_rotate && self.factor_by_rotations(site, values, is_first)?) {
                self.keeps_qr |= is_first;
                self.factor_by_qr(site, values)?;
            }
        }
        self.pending = Change::Nothing;
        Ok(())
    }

    /// Sums the shift and begins its solve. False if the mean is so many sds from the origin that Cholesky's
    /// relative error would show.
    fn begin(&mut self) -> bool {
        let Some(solver) = &mut self.solver else { return false };
        self.begun.clear();
        self.begun.resize(self.columns.len(), 0.0);
        self.factors.iter().for_each(|factor| factor.add_shift(&mut self.begun));
        solver.begin(&mut self.begun);
        let explained = (self.weakest_share < WELL_CONDITIONED).then(|| solver.explained(&self.begun)).flatten();
        !explained.is_some_and(|explained| f64::EPSILON * explained.sqrt() > MOST_SDS_ASTRAY * self.weakest_share)
    }

    /// False if the matrix is too ill-conditioned for Cholesky.
    fn factor(&mut self, site: &Site, values: &Values, is_first: bool) -> Result<bool> {
        if let Some(own) = self.set_aside.take() {
            (self.solver, self.uses_qr) = (Some(own), false);
        }
        let (order, addends) = (self.columns.len(), addends(&self.factors));
        let n_entries = addends.iter().map(|addend| addend.entries.len()).sum();
        let most_fill = match self.purpose {
            Purpose::Draws => ALWAYS_AFFORDABLE.max(FILL_FOR_DRAWS * n_entries),
            Purpose::Answers | Purpose::Marginal => FILL_FOR_ANSWERS,
        };
        let solver = match &mut self.solver {
            Some(solver) if n_entries == self.n_entries && !self.uses_qr => solver,
            solver => solver.insert(Solver::new(order, &addends, most_fill, self.purpose == Purpose::Answers)),
        };
        self.n_entries = n_entries;
        let (weakest, share) = solver.factor(&addends);
        self.weakest_share = share;
        if share == 0.0
            && !addends.iter().all(|addend| addend.values.iter().all(|value| (addend.scale * value).is_finite()))
        {
            return Err(site.overflow(values, &self.columns.nodes()));
        }
        if let Solver::Iterative(iterative) = solver {
            if self.purpose == Purpose::Marginal {
                return Err(too_large(site, &self.columns));
            }
            if share == 0.0 {
                return Err(improper(site, &[self.columns.element(weakest)]));
            }
            // The shift of a singular system still has a solution, but noise has none.
            let mut probe = vec![0.0; if is_first { order } else { 0 }];
            fill_normal(&mut stream(0, &[]), &mut probe);
            if is_first && !iterative.solve(&mut probe) {
                return Err(improper_along(site, &self.columns, &probe));
            }
        }
        match self.solver.as_ref().and_then(Solver::dense_root) {
            Some(root) => Ok(share > self.qr_below.powi(2) && !(is_first && root.rcond() < self.qr_below)),
            None if share > self.qr_below.min(QR_FOR_ANSWERS).powi(2) => Ok(true),
            None => Ok(order > MOST_MADE_DENSE && share > LAST_RESORT && self.has_dear_rotations()),
        }
    }

    fn has_dear_rotations(&mut self) -> bool {
        let row_cost = self.blank().map_or(usize::MAX, |blank| blank.row_cost());
        match self.purpose {
            Purpose::Answers => row_cost.saturating_mul(self.n_rows()) > DEAR_ANSWER,
            Purpose::Draws | Purpose::Marginal => row_cost > DEAR_ROW,
        }
    }

    fn factor_by_qr(&mut self, site: &Site, values: &Values) -> Result<()> {
        let order = self.columns.len();
        let mut total = StreamedQr::new(order + 1);
        for factor in &mut self.factors {
            let mut upper = factor.upper(site.model, values, order)?;
            let rows = upper.nrows();
            total.add(upper.as_mut_slice(), rows, rows);
        }
        let upper = total.upper();
        if !upper.iter().all(|entry| entry.is_finite()) {
            return Err(site.overflow(values, &self.columns.nodes()));
        }
        (self.begun, self.fitted) = (upper.column(order).as_slice()[..order].to_vec(), Vec::new());
        let solver = Solver::from_upper(&upper, order);
        if let Some(root) = solver.dense_root().filter(|root| root.rcond() < IMPROPER) {
            return Err(improper_along(site, &self.columns, &root.null_direction()));
        }
        self.solver = Some(solver);
        Ok(())
    }

    /// The same in the pattern of a sparse block. False if it is better left to dense QR.
    fn factor_by_rotations(&mut self, site: &Site, values: &Values, is_first: bool) -> Result<bool> {
        let (order, Some(blank)) = (self.columns.len(), self.blank()) else { return Ok(false) };
        let mut total = SparseQr::clone(&blank);
        self.factors.iter_mut().try_for_each(|factor| factor.rotate(site.model, values, &blank, &mut total))?;
        let (mut root, mean) = total.finish();
        let (share, direction) = root.flattest();
        // Each rotation leaves its own rounding in a column that the others span.
        if share > IMPROPER.powi(2).max(self.n_rows() as f64 * (4.0 * f64::EPSILON).powi(2)) {
            (self.begun, self.fitted) = (vec![0.0; order], mean);
            let own = self.solver.replace(Solver::Sparse { values: Vec::new(), root: root.into() });
            self.set_aside = self.set_aside.take().or(own);
            Ok(true)
        } else if is_first && order <= MOST_MADE_DENSE {
            Ok(false)
        } else if direction.iter().all(|x| x.is_finite()) {
            Err(improper_along(site, &self.columns, &direction))
        } else {
            Err(improper(site, &[self.columns.element(root.weakest_pivot().0)]))
        }
    }

    /// Sparse QR without rows. None if dense QR would be faster.
    fn blank(&mut self) -> Option<Arc<SparseQr>> {
        if self.blank.as_ref().is_none_or(|(n_entries, _)| *n_entries != self.n_entries) {
            let order = self.columns.len();
            let most_fill = if order <= MOST_MADE_DENSE { order * order / DENSE_QR_GAIN } else { usize::MAX };
            let entries = Vec::from_iter(self.factors.iter().flat_map(|factor| factor.addend().entries).copied());
            let root = SparseCholesky::analyse(order, &entries, most_fill).ok();
            self.blank = Some((self.n_entries, root.map(|root| SparseQr::new(root).into())));
        }
        self.blank.as_ref()?.1.clone()
    }

    fn n_rows(&self) -> usize {
        self.factors.iter().map(Factor::n_rows).sum()
    }
}

fn addends(factors: &[Factor]) -> Vec<Addend<'_>> {
    factors.iter().map(Factor::addend).collect()
}

fn too_large(site: &Site, columns: &Columns) -> Fault {
    let nodes = columns.nodes();
    let message =
        format!("the Cholesky factor for {} would have more than {FILL_FOR_ANSWERS} entries", site.names(&nodes));
    site.declared(Fault::new(message), &nodes)
        .help("integrating it out needs that factor; fix the nodes that shape its prior with `--given`")
}
