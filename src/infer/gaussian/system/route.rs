//! Brings a block's solver up to date: by Cholesky where that keeps enough digits, and otherwise by QR.

use std::sync::Arc;

use super::{Purpose, System, addends};
use crate::eval::Values;
use crate::fault::{Fault, Result};
use crate::infer::gaussian::columns::Columns;
use crate::infer::gaussian::factor::Factor;
use crate::infer::gaussian::faults::{improper, improper_along};
use crate::infer::gaussian::section::Change;
use crate::infer::gaussian::solver::Solver;
use crate::infer::site::Site;
use crate::numeric::qr::StreamedQr;
use crate::numeric::random::{fill_normal, stream};
use crate::numeric::sparse::{SparseCholesky, SparseQr};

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
/// multiplications than these: for each row of a draw, or in all. Past the latter, a lesser share counts as improper.
const LAST_RESORT: f64 = 1e-13;
const DEAR_ROW: usize = 1_000;
const MOST_ROTATING: usize = 10_000_000_000;

/// The entries that a sparse factor may have before conjugate gradients take over: for an answer, and for a draw as a
/// multiple of those of the matrix.
const FILL_FOR_ANSWERS: usize = 1 << 27;
const FILL_FOR_DRAWS: usize = 30;
const ALWAYS_AFFORDABLE: usize = 1 << 21;

pub fn qr_below(purpose: Purpose, rows: usize, order: usize) -> f64 {
    match rows.saturating_mul(order.pow(2)) {
        _ if purpose != Purpose::Answers => QR_FOR_DRAWS,
        ..CHEAP_QR => QR_IF_CHEAP,
        _ => QR_FOR_ANSWERS,
    }
}

impl System {
    pub(super) fn update_solver(&mut self, site: &Site, values: &Values) -> Result<()> {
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
        self.weakest_share >= WELL_CONDITIONED || !solver.may_stray(&self.begun, self.weakest_share, MOST_SDS_ASTRAY)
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
            None if order <= MOST_MADE_DENSE => Ok(false),
            None => {
                let row_cost = self.blank().map_or(usize::MAX, |blank| blank.row_cost());
                let is_beyond = row_cost.saturating_mul(self.n_rows()) > MOST_ROTATING;
                if is_beyond && (share <= LAST_RESORT || share.is_nan()) {
                    return Err(improper(site, &[self.columns.element(weakest)]));
                }
                Ok(share > LAST_RESORT && (is_beyond || self.purpose != Purpose::Answers && row_cost > DEAR_ROW))
            }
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

fn too_large(site: &Site, columns: &Columns) -> Fault {
    let nodes = columns.nodes();
    let message =
        format!("the Cholesky factor for {} would have more than {FILL_FOR_ANSWERS} entries", site.names(&nodes));
    site.declared(Fault::new(message), &nodes)
        .help("integrating it out needs that factor; fix the nodes that shape its prior with `--given`")
}
