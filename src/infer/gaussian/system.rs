//! One Gaussian block as a whole: its factors summed, factored and solved.

use std::sync::Arc;

use super::columns::Columns;
use super::factor::Factor;
use super::section::Change;
use super::solver::{Inverse, Solver};
use super::squares::Store;
use crate::compile::Block;
use crate::eval::Values;
use crate::fault::{Fault, Result, listed};
use crate::infer::bind::name_of;
use crate::infer::site::Site;
use crate::model::NodeId;
use crate::numeric::arrow::{Addend, Integral};
use crate::numeric::qr::StreamedQr;
use crate::numeric::random::{Rng, fill_normal, stream};

/// Below this ratio of singular values, with the columns scaled, a posterior counts as improper.
const IMPROPER: f64 = 1e-13;

/// Cholesky's error is about 1e-16 over the square of that ratio, and QR's over the ratio itself. These are the
/// ratios below which QR takes over: for a draw, for an exact answer, and for one where QR costs next to nothing.
const QR_FOR_DRAWS: f64 = 1e-5;
const QR_FOR_ANSWERS: f64 = 1e-4;
const QR_IF_CHEAP: f64 = 1e-2;
const CHEAP_QR: usize = 50_000_000;

/// The largest sparse block that is made dense for the sake of QR.
const MOST_FOR_QR: usize = 2_500;

/// The entries that a sparse factor may have before conjugate gradients take over: for an answer, and for a draw as a
/// multiple of those of the matrix.
const FILL_FOR_ANSWERS: usize = 1 << 27;
const FILL_FOR_DRAWS: usize = 30;
const ALWAYS_AFFORDABLE: usize = 1 << 21;

/// A log density whose terms are this large, over the weakest pivot's share, is still good to about 1e-5.
const MOST_CANCELLED: f64 = 1e11;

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
        let (begun, x, noise) = Default::default();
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
        if let (Some(Solver::Iterative(_)), Some(rng)) = (&self.solver, &mut rng) {
            // Noise on every row's target makes the mean a draw.
            self.factors.iter().try_for_each(|factor| factor.add_noise(site.model, values, rng, &mut self.x))?;
        }
        if self.solver.as_mut().is_some_and(|solver| !solver.finish(&mut self.x, rng, &mut self.noise)) {
            return Err(self.improper_along(site, &self.x));
        }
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
        let (mut total, mut size) = (0.0, 0.0);
        for factor in &self.factors {
            let (count, own_size) = factor.count_and_size().unwrap_or_default();
            total += count * factor.held.ln() - factor.held * factor.constant();
            size += factor.held * own_size;
        }
        if let (Some(Solver::Arrow(arrow)), false) = (&mut self.solver, self.uses_qr)
            && let Ok(Integral { log_det, explained, share }) = arrow.integrate(&addends(&self.factors))
            && share > self.qr_below.powi(2)
            && size < MOST_CANCELLED * share
        {
            return Ok(Some(0.5 * (total + explained) - self.log_peak_of(log_det)));
        }
        self.update_solver(site, values)?;
        let is_accurate = !self.uses_qr && size < MOST_CANCELLED * self.weakest_share;
        let explained = self.solver.as_mut().filter(|_| is_accurate).and_then(|solver| solver.explained(&self.begun));
        Ok(explained.map(|explained| 0.5 * (total + explained) - self.log_peak()))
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
            self.keeps_qr = self.uses_qr && is_first;
        }
        match &self.solver {
            _ if self.pending == Change::Nothing => {}
            Some(solver) if !self.uses_qr => {
                self.begun.clear();
                self.begun.resize(self.columns.len(), 0.0);
                self.factors.iter().for_each(|factor| factor.add_shift(&mut self.begun));
                solver.begin(&mut self.begun);
            }
            _ => self.factor_by_qr(site, values)?,
        }
        self.pending = Change::Nothing;
        Ok(())
    }

    /// False if the matrix is too ill-conditioned for Cholesky.
    fn factor(&mut self, site: &Site, values: &Values, is_first: bool) -> Result<bool> {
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
            // The shift of a singular system still has a solution, but noise has none.
            let mut probe = vec![0.0; if is_first { order } else { 0 }];
            fill_normal(&mut stream(0, &[]), &mut probe);
            if share > 0.0 && is_first && !iterative.solve(&mut probe) {
                return Err(self.improper_along(site, &probe));
            }
        }
        match self.solver.as_ref().and_then(Solver::dense_root) {
            Some(root) => Ok(share > self.qr_below.powi(2) && !(is_first && root.rcond() < self.qr_below)),
            None if order <= MOST_FOR_QR => Ok(share > self.qr_below.min(QR_FOR_ANSWERS).powi(2)),
            None if share > IMPROPER => Ok(true),
            None => Err(self.improper(site, &[weakest])),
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
        self.begun = upper.column(order).as_slice()[..order].to_vec();
        let solver = Solver::from_upper(&upper, order);
        if let Some(root) = solver.dense_root().filter(|root| root.rcond() < IMPROPER) {
            return Err(self.improper_along(site, &root.null_direction()));
        }
        self.solver = Some(solver);
        Ok(())
    }

    fn improper_along(&self, site: &Site, direction: &[f64]) -> Fault {
        let largest = direction.iter().fold(0.0, |largest: f64, x| largest.max(x.abs()));
        self.improper(
            site,
            &(0..direction.len()).filter(|&column| direction[column].abs() >= 1e-6 * largest).collect::<Vec<_>>(),
        )
    }

    fn improper(&self, site: &Site, columns: &[usize]) -> Fault {
        improper(site, &columns.iter().map(|&column| self.columns.element(column)).collect::<Vec<_>>())
    }
}

fn addends(factors: &[Factor]) -> Vec<Addend<'_>> {
    factors.iter().map(Factor::addend).collect()
}

/// The fault of a Gaussian conditional that is flat along a combination of these elements.
pub(super) fn improper(site: &Site, elements: &[(NodeId, usize)]) -> Fault {
    const SHOWN: usize = 4;
    let (mut names, mut nodes) = (Vec::new(), Vec::new());
    for of_node in elements.chunk_by(|a, b| a.0 == b.0) {
        let name = |&(node, element): &(NodeId, usize)| {
            format!("`{}`", name_of(site.model, &site.instance.values, node, element))
        };
        names.extend(of_node.iter().take(SHOWN).map(name));
        names.extend(
            (of_node.len() > SHOWN)
                .then(|| format!("{} more of `{}`", of_node.len() - SHOWN, site.model[of_node[0].0].name)),
        );
        nodes.push(of_node[0].0);
    }
    let what = if elements.len() > 1 { "a combination of " } else { "" };
    let fault = Fault::new(format!("the posterior is improper: nothing determines {what}{}", listed(names)));
    let help = "drop a column that repeats others, add data, or use a proper prior such as `Normal(0, sd = 10)`; \
                `--method mle` leaves the priors out";
    site.declared(fault, &nodes).help(help)
}

fn too_large(site: &Site, columns: &Columns) -> Fault {
    let nodes = columns.nodes();
    let message =
        format!("the Cholesky factor for {} would have more than {FILL_FOR_ANSWERS} entries", site.names(&nodes));
    site.declared(Fault::new(message), &nodes)
        .help("integrating it out needs that factor; fix the nodes that shape its prior with `--given`")
}
