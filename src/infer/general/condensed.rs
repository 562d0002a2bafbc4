//! A long Normal factor whose mean is linear in a few of a step's unknowns, as in a regression with priors of another
//! family. Its rows are summed before a trajectory, and each leapfrog step reads only the sums.

use std::sync::Arc;

use crate::compile::Gaussian;
use crate::distribution::{Family, Operand, Spread};
use crate::eval::{Domain, Values};
use crate::infer::gaussian::{Columns, Design, Rows};
use crate::infer::site::Site;
use crate::infer::tape::{Input, Workshop};
use crate::model::{FactorId, NodeId, Term};
use crate::numeric::vector::{axpy, dot};

const FEWEST_ROWS: usize = 1000;
const ROWS_FOR_A_COLUMN: usize = 10;
const MOST_COLUMNS: usize = 500;

/// A sum of squares that is a smaller share than this of its terms is taken again, about the point where it is wanted.
const CANCELLATION: f64 = 1e-6;

#[derive(Clone)]
pub struct Condensed {
    design: Design,
    /// Other steps change the rows.
    moves: bool,
    /// The spread as it is written, and the power of it that is the precision.
    width: (Input, Operand),
    power: f64,
    /// Over the design's columns, the sum is `dᵀAd + 2 slopeᵀd + constant` at a distance d from the origin.
    matrix: Vec<f64>,
    origin: Vec<f64>,
    slope: Vec<f64>,
    constant: f64,
    distance: Vec<f64>,
}

impl Condensed {
    /// None unless the factor is of that kind. The `columns` are those of the nodes, which a tape has first.
    pub fn new(site: &Site, id: FactorId, nodes: &[NodeId], columns: &Arc<Columns>) -> Option<Self> {
        let (factor, rows, Family::Normal(spread)) = (&site.model[id], site.domain(id), site.model[id].family) else {
            return None;
        };
        let (forms, values, width) = (&site.instance.forms, &site.instance.values, &factor.arguments[1].term);
        let is_plain = factor.bounds.is_none() && factor.censoring.is_none() && width.free().is_empty();
        if !is_plain || rows.len() < FEWEST_ROWS || nodes.contains(&factor.node) {
            return None;
        }
        let in_mean = Vec::from_iter(
            forms.random_in([&factor.arguments[0].term]).into_iter().filter(|node| nodes.contains(node)),
        );
        let residual = forms.affine(&Gaussian::of(site.model, id)?.residual(), &in_mean, &factor.indices).ok()?;
        let mut terms = residual.atoms.iter().flat_map(|atom| atom.terms()).chain([&residual.offset]);
        let moves = terms.any(|term| site.varies(term));
        let design = Design::new(site.context(), rows, &residual, &Term::number(1.0), columns);
        let count = design.fixed().len();
        if design.n_moving() > 0 || !(1..=MOST_COLUMNS.min(rows.len() / ROWS_FOR_A_COLUMN)).contains(&count) {
            return None;
        }
        let workshop = Workshop::new(site, forms, values, nodes.to_vec(), columns, true);
        let width =
            forms.partials(width, nodes, &[]).ok().and(workshop.input(&Domain::grid(&[], values), width).ok())?;
        let power = match spread {
            Spread::Sd => -2.0,
            Spread::Var => -1.0,
            Spread::Precision => 1.0,
        };
        let (matrix, origin, slope, distance) = Default::default();
        Some(Self { design, moves, width, power, matrix, origin, slope, constant: 0.0, distance })
    }

    /// Takes in whatever other steps have changed.
    pub fn enter(&mut self, values: &Values) {
        self.width.0.enter(values, &mut self.width.1);
        if self.moves || self.matrix.is_empty() {
            let (gram, count) = (self.design.gram(values), self.design.fixed().len());
            self.matrix = (0..count * count).map(|cell| gram.get(cell / count, cell % count)).collect();
            self.slope = (0..count).map(|place| -gram.get(count, place)).collect();
            (self.origin, self.constant) = (vec![0.0; count], gram.get(count, count));
        }
    }

    /// The log density up to a constant, whose gradient it adds to the adjoint.
    pub fn total(&mut self, values: &Values, x: &[f64], adjoint: &mut [f64]) -> f64 {
        self.width.0.forward(values, x, &mut self.width.1);
        let (width, count) = (self.width.1.values[0], self.design.len() as f64);
        let (precision, (mut sum, size)) = (width.powf(self.power), self.sum(x));
        if !(width > 0.0 && (precision * size).is_finite()) {
            return f64::NEG_INFINITY;
        } else if sum < CANCELLATION * size {
            self.recentre(values, x);
            sum = self.sum(x).0;
        }
        for ((&column, row), slope) in self.design.fixed().iter().zip(self.rows()).zip(&self.slope) {
            adjoint[column as usize] -= precision * (dot(row, &self.distance) + slope);
        }
        self.width.0.backward(values, &[0.5 * self.power * (count - precision * sum) / width], adjoint);
        0.5 * (count * precision.ln() - precision * sum)
    }

    /// The sum of squares, and the size of the terms that cancelled to give it.
    fn sum(&mut self, x: &[f64]) -> (f64, f64) {
        self.distance.clear();
        self.distance.extend(self.design.fixed().iter().zip(&self.origin).map(|(&at, from)| x[at as usize] - from));
        let (mut sum, mut size) = (self.constant, self.constant);
        for (place, (row, &own)) in self.rows().zip(&self.distance).enumerate() {
            sum += own * (dot(row, &self.distance) + 2.0 * self.slope[place]);
            size += own * own * row[place];
        }
        (sum, size)
    }

    fn rows(&self) -> impl Iterator<Item = &[f64]> {
        self.matrix.chunks_exact(self.origin.len())
    }

    fn recentre(&mut self, values: &Values, x: &[f64]) {
        let count = self.origin.len();
        let add = |totals: &mut Vec<f64>, rows: &Rows| {
            let mut errors = vec![0.0; rows.len];
            rows.apply(x, &mut errors);
            (0..count).for_each(|place| totals[place] += dot(rows.column(place), &errors));
            totals[count] += dot(&errors, &errors);
        };
        self.slope = self.design.fold(values, || vec![0.0; count + 1], add, |all, more| axpy(1.0, &more, all));
        self.constant = self.slope.remove(count);
        self.origin = self.design.fixed().iter().map(|&column| x[column as usize]).collect();
    }
}
