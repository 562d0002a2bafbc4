//! An observed node and its predictions, along whatever suits the model: its one input, its plate, or its own mean.

use super::{Study, mean_of};
use crate::data::{self, Grid, NewRows, NewSource};
use crate::distribution::Family;
use crate::eval::Domain;
use crate::fault::{Fault, Result};
use crate::infer::bind::{Extension, censored, stepped};
use crate::infer::fit::spread_over;
use crate::model::{FactorId, NodeId, Origin, Role, ValueType};
use crate::numeric::vector::is_all_nan;
use crate::posterior::{Along, Curve};

const MOST_POINTS: usize = 2_000;
const STEPS: f64 = 400.0;
/// A plate with no order shows each label up to this size.
const MOST_ITEMS: usize = 60;
const MOST_FUNCTIONS: usize = 200;

impl Study<'_> {
    pub fn has_curve(&self, node: NodeId) -> bool {
        let node = &self.instance.model[node];
        node.is_observed() && node.axes.len() == 1 && !matches!(node.values, ValueType::Label(_))
    }

    /// With `grids`, along the one that has several points.
    pub fn curve(&self, node: NodeId, grids: &[Grid], with_basis: bool) -> Result<Curve, Vec<Fault>> {
        let (model, values) = (self.instance.model, &self.instance.values);
        if !self.has_curve(node) {
            return Err(self.refusal(node, "a fit", "an observed number over one plate").into());
        }
        let (plate, all) = (model[node].axes[0].plate, Domain::grid(&model[node].axes, values));
        let (rows, is_series) = (spread_over(&all, MOST_POINTS), stepped(model).contains(&model[plate].set));
        let column = |node: NodeId| Vec::from_iter((0..rows.len()).map(|row| values.get(node)[rows.element(row)]));
        let input = match self.inputs(node)[..] {
            _ if !grids.is_empty() => Some(self.swept(node, grids)?),
            [only] if !is_series && self.is_column(only, node) => Some(only),
            _ => None,
        };
        let on_grid = |grids: Vec<Grid>| {
            let new = data::load_new(model, values.axes(), &NewSource::Grid(grids), &self.reading)?;
            let x = input.and_then(|input| new.cells[input.0].clone()).map(|cells| cells.values).unwrap_or_default();
            Ok::<_, Vec<Fault>>((x, self.moments(node, new.clone())?, new))
        };
        let on_rows = |rows: &Domain, x: Vec<f64>| {
            let new = self.own_rows(node, rows);
            self.moments(node, new.clone()).map(|moments| (x, moments, new))
        };
        let positions = || Vec::from_iter((0..rows.len()).map(|row| rows.element(row) as f64));
        let (mut x, [mean, mut sd], new) = match input {
            Some(_) if grids.len() >= self.inputs(node).len() && !grids.is_empty() => on_grid(grids.to_vec())?,
            Some(_) if !grids.is_empty() => on_grid(grids.to_vec()).map_err(|mut faults| {
                faults[0].help = Some("hold each other input at one value, as in `--grid z=2:2:1`".to_owned());
                faults
            })?,
            // New rows may need more than this input, as when each has its own error. The rows of the data have it all.
            Some(input) => on_grid(vec![spanning(&model[input].name, values.get(input))]).or_else(|_| {
                let (x, mut order) = (column(input), Vec::from_iter(0..rows.len() as u32));
                order.sort_by(|&a, &b| x[a as usize].total_cmp(&x[b as usize]));
                on_rows(&rows.select(&order), order.iter().map(|&row| x[row as usize]).collect())
            })?,
            None => on_rows(&rows, positions())?,
        };
        if is_all_nan(&mean) {
            return Err(self.refusal(node, "a fit", "a node whose predictions have a mean").into());
        }
        let labels = || Vec::from_iter((0..all.len()).map(|at| values.axis(plate).label(at).into_owned()));
        let (along, x_name, seen_at) = match input {
            Some(input) => (Along::Input, model[input].name.clone(), column(input)),
            None if is_series => (Along::Series(labels()), model[plate].name.clone(), positions()),
            None if all.len() <= MOST_ITEMS && self.inputs(node).is_empty() => {
                (Along::Items(labels()), model[plate].name.clone(), positions())
            }
            None => {
                x.clone_from(&mean);
                (Along::Mean, format!("predictive mean of {}", model[node].name), mean.clone())
            }
        };
        if model[node].values == ValueType::Binary {
            sd.fill(f64::NAN);
        }
        let basis = match along {
            _ if !with_basis => Vec::new(),
            Along::Input | Along::Series(_) => self.basis(node, &new)?,
            _ => {
                return Err(Fault::new("`--basis` needs one input to draw the functions along")
                    .help("choose it with `--grid`")
                    .into());
            }
        };
        let (mut points, mut censored) = (Vec::new(), Vec::new());
        for ((x, y), is_bound) in seen_at.into_iter().zip(column(node)).zip(self.is_censored(node, &rows)) {
            if is_bound { &mut censored } else { &mut points }.extend((!y.is_nan()).then_some([x, y]));
        }
        let rows = values.get(node).iter().filter(|value| !value.is_nan()).count();
        Ok(Curve {
            x_name,
            y_name: model[node].name.clone(),
            along,
            points,
            censored,
            rows,
            x,
            mean,
            sd,
            support: self.support(node),
            basis,
        })
    }

    fn is_censored(&self, node: NodeId, rows: &Domain) -> Vec<bool> {
        let (model, mut found) = (self.instance.model, vec![false; rows.len()]);
        for id in model.factors_of(node).filter(|&id| model[id].censoring.is_some()) {
            let covered = model[id].guard.as_ref().map(|guard| self.instance.context().evaluate(rows, guard));
            for (row, interval) in censored::intervals(model, &self.instance.values, id, rows).iter().enumerate() {
                found[row] |= interval.is_some() && covered.as_ref().is_none_or(|covered| covered[row] != 0.0);
            }
        }
        found
    }

    /// What the mean of a node reads on each of its rows.
    fn inputs(&self, node: NodeId) -> Vec<NodeId> {
        let model = self.instance.model;
        let terms = model
            .factors_of(node)
            .flat_map(|id| mean_of(&model[id]).map_or_else(|| model[id].terms().cloned().collect(), |mean| vec![mean]));
        let mut found: Vec<NodeId> = terms.flat_map(|term| term.nodes().to_vec()).collect();
        let beyond = found.iter().copied().filter(|&read| !model[read].is_observed());
        found.extend(model.ancestors(Vec::from_iter(beyond), |_| true));
        found.sort();
        found.dedup();
        let is_on_rows = |other: NodeId| {
            model[other].axes.iter().any(|axis| model[axis.plate].set == model[model[node].axes[0].plate].set)
        };
        let is_read = |other: NodeId| matches!(model[other].role, Role::Data) || model[other].is_observed();
        let is_derived = |other: NodeId| matches!(model[other].origin, Some(Origin::Expression(_)));
        found.retain(|&other| other != node && is_read(other) && !is_derived(other) && is_on_rows(other));
        found
    }

    /// Whether an input has one number for each row of a node.
    fn is_column(&self, input: NodeId, node: NodeId) -> bool {
        let own = &self.instance.model[input];
        own.values == ValueType::Number
            && own.axes.len() == 1
            && self.instance.values.get(input).len() == self.instance.len(node)
    }

    fn swept(&self, node: NodeId, grids: &[Grid]) -> Result<NodeId> {
        let [grid] = Vec::from_iter(grids.iter().filter(|grid| grid.lo + grid.step <= grid.hi))[..] else {
            return Err(Fault::new("a fit runs along one grid")
                .help("hold each other input at one value, as in `--grid z=2:2:1`"));
        };
        let input = self.instance.model.named(&grid.name, "--grid")?;
        if self.is_column(input, node) {
            Ok(input)
        } else {
            Err(self.refusal(input, "the grid of a fit", "a column of numbers"))
        }
    }

    fn support(&self, node: NodeId) -> [f64; 2] {
        let model = self.instance.model;
        match model.factors_of(node).next().map(|id| model[id].family) {
            Some(Family::Beta | Family::Bernoulli(_)) => [0.0, 1.0],
            Some(family) if family.is_count() => [0.0, f64::INFINITY],
            Some(
                Family::Gamma(_) | Family::InvGamma | Family::Exponential(_) | Family::LogNormal(_) | Family::Weibull,
            ) => [0.0, f64::INFINITY],
            _ => [f64::NEG_INFINITY, f64::INFINITY],
        }
    }

    /// The coefficients of the unknowns in the first argument, which is the mean or its link.
    fn basis(&self, node: NodeId, new: &NewRows) -> Result<Vec<Vec<f64>>> {
        let (model, extension) = (self.instance.model, Extension::new(self.instance, new, node)?);
        let unknown: Vec<NodeId> =
            model.node_ids().filter(|&other| model[other].is_random() && !model[other].is_observed()).collect();
        let argument = |id: FactorId| {
            model[id].arguments.get(usize::from(matches!(model[id].family, Family::StudentT | Family::Binomial(_))))
        };
        let (instance, mut functions) = (&extension.instance, Vec::new());
        for id in model.factors_of(node) {
            let affine =
                argument(id).and_then(|mean| self.instance.forms.affine(&mean.term, &unknown, &model[node].axes).ok());
            for atom in affine.iter().flat_map(|affine| &affine.atoms) {
                let count = instance.values.count(&atom.summed);
                if count > MOST_FUNCTIONS || atom.at.iter().any(|at| at.has_any(&model[node].axes)) {
                    continue;
                }
                let term =
                    atom.coefficient.clone().guarded(atom.guard.as_ref(), 0.0).guarded(model[id].guard.as_ref(), 0.0);
                let found =
                    instance.context().evaluate(&extension.target.domain.across(&atom.summed, &instance.values), &term);
                functions
                    .extend((0..count).map(|function| found.iter().copied().skip(function).step_by(count).collect()));
            }
        }
        let needs = format!("a node whose mean is a weighted sum of up to {MOST_FUNCTIONS} functions");
        if functions.is_empty() { Err(self.refusal(node, "`--basis`", &needs)) } else { Ok(functions) }
    }
}

fn spanning(name: &str, values: &[f64]) -> Grid {
    let [lo, hi] = [f64::min, f64::max].map(|extreme| values.iter().copied().fold(f64::NAN, extreme));
    Grid { name: name.to_owned(), lo, hi, step: (hi - lo) / STEPS }
}
