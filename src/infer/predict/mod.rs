//! The posterior predictive of an observed node on new rows: by formula, or as a mixture over draws.

mod blend;
mod evidence;
mod mixture;

pub use evidence::Evidence;
pub use mixture::Mixture;

use super::bind::{Extension, Held, Instance, Marks, Request, check_growth, row_name};
use super::elements::{Elements, Piece};
use super::exact::{Answer, Solution};
use crate::data::NewRows;
use crate::distribution::quote;
use crate::fault::{Fault, Result};
use crate::model::{Model, NodeId, Role, ValueType};
use crate::posterior::{Prediction, Score};
use blend::Blended;

/// Weights that leave fewer effective draws than this earn a warning.
const FEWEST_EFFECTIVE: f64 = 50.0;

pub struct Target<'m> {
    extension: Extension<'m>,
    elements: Elements,
    /// NaN where the new rows hold no value.
    held: Vec<f64>,
    pieces: Vec<Piece>,
    evidence: Evidence,
    /// The unknowns of the fit, and those that the new rows add.
    needed: Marks,
    inputs: Vec<(String, Vec<String>)>,
    answers: Vec<Option<Answer>>,
}

/// The node that was named, or else every observed node that the new rows index.
pub fn targets(
    fitted: &Instance,
    new: &NewRows,
    named: Option<&str>,
    warnings: &mut Vec<String>,
) -> Result<Vec<NodeId>> {
    let model = fitted.model;
    let is_indexed = |&node: &NodeId| model[node].is_observed() && new.cells[node.0].is_some();
    let mut nodes: Vec<NodeId> = model.node_ids().filter(is_indexed).collect();
    if let Some(name) = named {
        let node = model.named(name, "--target")?;
        if !nodes.contains(&node) {
            let why = if model[node].is_observed() { "the new rows do not index" } else { "is not an observed node" };
            return Err(
                Fault::new(format!("--target names `{name}`, which {why}")).at(model[node].span, "declared here")
            );
        }
        nodes = vec![node];
    }
    for node in nodes.extract_if(.., |node| matches!(model[*node].values, ValueType::Label(_))) {
        warnings.push(format!("`{}` is not predicted: only numbers are", model[node].name));
    }
    warnings.extend(check_growth(fitted, &new.axes)?);
    Ok(nodes)
}

impl<'m> Target<'m> {
    pub fn new(fitted: &Instance<'m>, new: &NewRows, node: NodeId) -> Result<Self> {
        let extension = Extension::new(fitted, new, node)?;
        let (instance, own) = (&extension.instance, &extension.target);
        let elements = Elements { node, domain: own.domain.clone() };
        let pieces = elements.pieces(instance, |element| !instance.scope.unknown.has(node, element));
        let evidence = Evidence::new(&extension, &pieces)?;
        let requests: Vec<Request> =
            pieces.iter().chain(&evidence.pieces).map(|piece| piece.request(instance)).collect();
        let needed = instance.trace(Some(&instance.scope.unknown), &requests)?;
        let (held, inputs) = (own.values.clone(), inputs(instance, new, own));
        Ok(Self { answers: vec![None; elements.len()], extension, elements, held, pieces, evidence, needed, inputs })
    }

    pub fn node(&self) -> NodeId {
        self.elements.node
    }

    /// Whether values for the latent nodes are all that its distribution needs.
    pub fn rests_on_latents(&self) -> bool {
        let Instance { model, scope, .. } = &self.extension.instance;
        let is_open = |node: NodeId| model[node].is_observed() && self.needed.count(node) > scope.unknown.count(node);
        self.evidence.pieces.is_empty()
            && !model.node_ids().any(is_open)
            && !(0..self.held.len()).any(|row| scope.unknown.has(self.node(), self.elements.domain.element(row)))
    }

    pub fn ask(&mut self, solution: &mut Solution) -> Result<()> {
        self.answers = solution.answers(&self.extension.instance, &self.elements, &self.evidence)?;
        Ok(())
    }

    pub fn needs_draws(&self) -> bool {
        let suffices = |(answer, held): (&Option<Answer>, &f64)| {
            answer.as_ref().is_some_and(|answer| answer.law.is_some() || held.is_nan())
        };
        !self.answers.iter().zip(&self.held).all(suffices)
    }

    pub fn mixture(&self) -> Mixture {
        Mixture::new(self)
    }

    pub fn finish(&self, mixture: Option<&Mixture>, warnings: &mut Vec<String>) -> Result<Prediction> {
        let instance = &self.extension.instance;
        let name = |row| row_name(instance.model, &instance.values, self.node(), &self.elements.domain, row);
        let blended: Vec<Blended> = mixture.map_or_else(Vec::new, |mixture| mixture.blend.finish());
        if let Some(row) = blended.iter().position(|cell| !cell.is_possible) {
            return Err(Fault::new(format!(
                "the other values in the new row of `{}` have probability zero",
                name(row)
            )));
        }
        let starved = |cell: &Blended| cell.effective < FEWEST_EFFECTIVE.min(0.5 * cell.draws);
        if let Some(row) = blended.iter().position(starved) {
            warnings.push(format!(
                "the prediction of `{}` rests on {:.0} effective draws, because few agree with the rest of its row; raise --draws",
                name(row),
                blended[row].effective
            ));
        }

        let (mut mean, mut sd, mut impossible) = (Vec::new(), Vec::new(), None);
        let (mut rows, mut squares, mut density, mut inside) = (0, 0.0, 0.0, 0);
        for (row, (answer, &held)) in self.answers.iter().zip(&self.held).enumerate() {
            let moments = answer.as_ref().map_or_else(|| blended[row].moments, Answer::moments);
            mean.push(moments.0);
            sd.push(moments.1);
            let (log_density, is_inside) = match answer.as_ref().and_then(|answer| answer.law) {
                _ if held.is_nan() => continue,
                Some(law) => (law.log_density(held), (law.quantile(0.05)..=law.quantile(0.95)).contains(&held)),
                None if blended[row].below.is_nan() => continue,
                None => (blended[row].log_density, self.is_inside(&blended[row])),
            };
            (rows, inside, density) = (rows + 1, inside + usize::from(is_inside), density + log_density);
            impossible = impossible.or((log_density == f64::NEG_INFINITY).then_some(row));
            squares += (held - moments.0.unwrap_or(f64::NAN)).powi(2);
        }
        warnings.extend(impossible.map(|row| {
            let (name, value) = (name(row), quote(self.held[row]));
            format!("`{name}` is {value} in the new rows, which has probability zero, so there is no log density")
        }));
        let per_row = |total: f64| Some(total / rows as f64).filter(|mean| mean.is_finite());
        let score = per_row(inside as f64).map(|coverage_90| Score {
            rows,
            rmse: per_row(squares).map(f64::sqrt),
            log_density: per_row(density),
            coverage_90,
        });
        Ok(Prediction { name: instance.model[self.node()].name.clone(), inputs: self.inputs.clone(), mean, sd, score })
    }

    /// Whether the value lies between the 5% and the 95% quantile, where a count may be either of them.
    fn is_inside(&self, cell: &Blended) -> bool {
        let model: &Model = self.extension.instance.model;
        let is_count = model.factors_of(self.node()).any(|id| model[id].family.is_count());
        cell.below >= 0.05 && cell.below - if is_count { cell.log_density.exp() } else { 0.0 } <= 0.95
    }
}

/// For each predicted element: the labels of its plates, and the inputs that its row holds one of.
fn inputs(instance: &Instance, new: &NewRows, own: &Held) -> Vec<(String, Vec<String>)> {
    let (model, values) = (instance.model, &instance.values);
    let mut columns = Vec::new();
    for (place, axis) in model[own.node].axes.iter().enumerate() {
        let labels = values.axis(axis.plate);
        let positions = (0..own.domain.len()).map(|row| own.domain.position(row, place));
        if !positions.clone().eq(labels.fitted..labels.fitted + own.domain.len())
            || !matches!(labels.labels, crate::model::Labels::Count(_))
        {
            columns.push((model[axis.plate].name.clone(), positions.map(|at| labels.label(at).into_owned()).collect()));
        }
    }
    for node in model.node_ids().filter(|&node| matches!(model[node].role, Role::Data)) {
        let Some(cells) = new.cells[node.0].as_ref().filter(|cells| cells.row.iter().copied().eq(0..new.rows as u32))
        else {
            continue;
        };
        let shown = |&row: &u32| match (cells.values[row as usize], model[node].values) {
            (value, _) if value.is_nan() => String::new(),
            (value, ValueType::Label(plate)) => values.axis(plate).label(value as usize - 1).into_owned(),
            (value, _) => quote(value),
        };
        columns.push((model[node].name.clone(), own.rows.iter().map(shown).collect()));
    }
    columns
}
