//! The posterior predictive of an observed node on new rows: by formula, or as a mixture over draws.

mod blend;
mod evidence;
mod mixture;
mod sums;

pub use evidence::Evidence;
pub use mixture::Mixture;

use super::bind::{Extension, Held, Instance, Marks, Request, check_growth, row_name, stepped};
use super::elements::{Elements, Piece};
use super::exact::{Answer, Solution};
use super::forward::Pick;
use crate::compile::Conjugate;
use crate::data::NewRows;
use crate::distribution::quote;
use crate::eval::Context;
use crate::fault::{Fault, Result};
use crate::model::{Model, NodeId, Role, ValueType};
use crate::posterior::{Classes, Prediction, Score};
use blend::Blended;
use sums::Sums;

/// Weights that leave fewer effective draws than this earn a warning.
const FEWEST_EFFECTIVE: f64 = 50.0;

pub struct Target<'m> {
    extension: Extension<'m>,
    elements: Elements,
    /// NaN where the new rows hold no value.
    held: Vec<f64>,
    labels: Vec<(f64, String)>,
    pieces: Vec<Piece>,
    evidence: Evidence,
    /// The unknowns of the fit, and those that the new rows add.
    needed: Marks,
    inputs: Vec<(String, Vec<String>)>,
    /// By element, or empty if nothing has a formula.
    answers: Vec<Option<Answer>>,
    sums: Option<Sums>,
    /// Present if one component is the whole answer.
    settled: Option<Mixture>,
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
        let mut requests: Vec<Request> =
            pieces.iter().chain(&evidence.pieces).map(|piece| piece.request(instance)).collect();
        let has_field = !instance.model.fields.is_empty();
        requests.extend(if has_field { instance.weights() } else { Vec::new() });
        let needed = instance.trace(Some(&instance.scope.unknown), &requests)?;
        let (held, labels, inputs) =
            (uncensored(instance, own, &pieces), instance.labels(node), inputs(instance, new, own));
        let mut target = Self {
            answers: Vec::new(),
            extension,
            elements,
            held,
            labels,
            pieces,
            evidence,
            needed,
            inputs,
            sums: None,
            settled: None,
        };
        target.sums = Sums::new(&target)?;
        let Instance { model, scope, .. } = &target.extension.instance;
        let is_stranded = |field: &&crate::model::Field| {
            let is_learnt = |&place: &usize| {
                fitted
                    .forms
                    .random_in([&model.scores[place].term])
                    .iter()
                    .any(|&node| scope.unknown.any(node) && !model.is_finite(node))
            };
            let grows = field.nodes.iter().any(|&node| target.needed.count(node) > scope.unknown.count(node));
            grows && (target.sums.is_none() || !target.evidence.pieces.is_empty() && field.scores.iter().any(is_learnt))
        };
        match model.fields.iter().find(is_stranded) {
            Some(field) => Err(Fault::new("the nodes that the new rows add to a field cannot be summed over exactly")
                .at(field.span, "this field")
                .help("add the rows to the data with empty values, and name their nodes with --only")),
            None => Ok(target),
        }
    }

    pub fn node(&self) -> NodeId {
        self.elements.node
    }

    /// Whether values for the latent nodes are all that its distribution needs.
    pub fn rests_on_latents(&self) -> bool {
        let Instance { model, scope, .. } = &self.extension.instance;
        let is_open = |node: NodeId| model[node].is_observed() && self.needed.count(node) > scope.unknown.count(node);
        if let Some(sums) = &self.sums {
            return self.evidence.pieces.iter().all(|piece| sums.factors.contains(&piece.factor))
                && model.node_ids().all(|node| sums.nodes.contains(&node) || !is_open(node));
        }
        self.evidence.pieces.is_empty()
            && !model.node_ids().any(|node| is_open(node) || model.is_finite(node) && self.needed.any(node))
            && !(0..self.held.len()).any(|row| scope.unknown.has(self.node(), self.elements.domain.element(row)))
    }

    pub fn ask(&mut self, solution: &mut Solution) -> Result<()> {
        if self.is_settled_by(solution) {
            let mut mixture = self.mixture();
            mixture.add(self.extension.instance.model, self, &solution.values, &mut Pick::Mode)?;
            self.settled = Some(mixture);
        } else if solution.has_formulas() {
            self.answers = solution.answers(&self.extension.instance, &[&self.elements], &self.evidence)?.remove(0);
        }
        Ok(())
    }

    /// Whether a sum at the posterior means is exact: it is if all else is known, or is a probability that a row uses once.
    fn is_settled_by(&self, solution: &Solution) -> bool {
        let (Some(sums), Instance { model, forms, scope, values, .. }) = (&self.sums, &self.extension.instance) else {
            return false;
        };
        let factors = || {
            sums.factors
                .iter()
                .copied()
                .chain(self.evidence.pieces.iter().map(|piece| piece.factor).filter(|id| !sums.factors.contains(id)))
        };
        let is_used_once = |node: NodeId| {
            let users: Vec<_> =
                factors().filter(|&id| model[id].terms().any(|term| forms.mentions(term, &[node]))).collect();
            let (&[id], Some(prior)) = (&users[..], solution.has_probabilities(node)) else { return users.is_empty() };
            let (factor, found) = (&model[id], Conjugate::predictive(forms, node, prior, id));
            let is_row = factor.indices.first().is_some_and(|row| {
                values.axis(row.plate).starts.is_none() && !stepped(model).contains(&model[row.plate].set)
            });
            let apart = |at: &[crate::model::Term]| {
                factor.indices[1..].iter().all(|&index| at.iter().any(|at| at.as_index() == Some(index)))
            };
            is_row
                && factor.arguments.len() == 1
                && found.is_ok_and(|found| matches!(&found.contributions[..], [only] if apart(&only.at)))
        };
        let is_scored = |node: NodeId| model.scores.iter().any(|score| forms.mentions(&score.term, &[node]));
        let mut open = model
            .node_ids()
            .filter(|&node| model[node].is_random() && self.needed.any(node) && !sums.nodes.contains(&node));
        open.all(|node| self.needed.count(node) == scope.unknown.count(node) && !is_scored(node) && is_used_once(node))
            && self.evidence.pieces.iter().all(|piece| sums.factors.contains(&piece.factor))
    }

    pub fn needs_draws(&self) -> bool {
        let suffices = |(answer, held): (Option<&Answer>, &f64)| {
            answer.is_some_and(|answer| answer.law.is_some() || !answer.probs.is_empty() || held.is_nan())
        };
        self.settled.is_none() && !self.answers().zip(&self.held).all(suffices)
    }

    fn answers(&self) -> impl Iterator<Item = Option<&Answer>> {
        (0..self.held.len()).map(|row| self.answers.get(row)?.as_ref())
    }

    pub fn mixture(&self) -> Mixture {
        Mixture::new(self)
    }

    pub fn finish(&self, mixture: Option<&Mixture>, warnings: &mut Vec<String>) -> Result<Prediction> {
        let (instance, mixture) = (&self.extension.instance, mixture.or(self.settled.as_ref()));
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
        let (mut rows, mut squares, mut density, mut inside, mut right) = (0, 0.0, 0.0, 0, 0);
        let classes = self.classes(mixture);
        for (row, (answer, &held)) in self.answers().zip(&self.held).enumerate() {
            let moments = answer.map_or_else(|| blended[row].moments, Answer::moments);
            mean.push(moments.0);
            sd.push(moments.1);
            let (log_density, is_inside) = match answer.and_then(|answer| answer.law.as_ref()) {
                _ if held.is_nan() => continue,
                _ if let Some(Classes { probs, best, .. }) = &classes => {
                    let place = (held - self.labels[0].0) as usize;
                    right += usize::from(best[row] == place);
                    let p = probs[row * self.labels.len()..][..self.labels.len()].get(place).copied().unwrap_or(0.0);
                    (p.ln(), p >= 0.05)
                }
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
        let bounds = self
            .extension
            .target
            .values
            .iter()
            .zip(&self.held)
            .filter(|(given, held)| !given.is_nan() && held.is_nan());
        warnings.extend(Some(bounds.count()).filter(|&count| count > 0).map(|count| {
            let name = &instance.model[self.node()].name;
            format!("the scores of `{name}` leave out its censored rows, {count} in all, and so describe only the rest")
        }));
        let per_row = |total: f64| Some(total / rows as f64).filter(|mean| mean.is_finite());
        let score = per_row(inside as f64).map(|coverage_90| Score {
            rows,
            rmse: per_row(squares).map(f64::sqrt),
            log_density: per_row(density),
            coverage_90,
            accuracy: classes.as_ref().and(per_row(right as f64)),
        });
        let node = &instance.model[self.node()];
        if let ValueType::Label(_) = node.values {
            (mean, sd) = Default::default();
        }
        Ok(Prediction { name: node.name.clone(), inputs: self.inputs.clone(), mean, sd, classes, score })
    }

    fn classes(&self, mixture: Option<&Mixture>) -> Option<Classes> {
        let count = Some(self.labels.len()).filter(|&count| count > 0)?;
        let mut probs =
            mixture.map_or_else(|| vec![0.0; self.held.len() * count], |mixture| mixture.blend.probs.clone());
        for (probs, answer) in probs.chunks_exact_mut(count).zip(&self.answers) {
            probs.iter_mut().zip(answer.iter().flat_map(|answer| &answer.probs)).for_each(|(p, exact)| *p = *exact);
        }
        let best = probs
            .chunks_exact(count)
            .map(|probs| (0..count).rev().max_by(|&a, &b| probs[a].total_cmp(&probs[b])).unwrap_or(0))
            .collect();
        let best = mixture.and_then(|mixture| mixture.sums.as_ref()?.decode(self.node())).unwrap_or(best);
        Some(Classes { labels: self.labels.iter().map(|(_, label)| label.clone()).collect(), probs, best })
    }

    /// Whether the value lies between the 5% and the 95% quantile, where a count may be either of them.
    fn is_inside(&self, cell: &Blended) -> bool {
        let model: &Model = self.extension.instance.model;
        let is_count = model.factors_of(self.node()).any(|id| model[id].family.is_count());
        cell.below >= 0.05 && cell.below - if is_count { cell.log_density.exp() } else { 0.0 } <= 0.95
    }
}

/// The values that the new rows hold, less those that may be censored, since those are only bounds.
fn uncensored(instance: &Instance, own: &Held, pieces: &[Piece]) -> Vec<f64> {
    let (model, mut held) = (instance.model, own.values.clone());
    for (piece, censoring) in pieces.iter().filter_map(|piece| Some((piece, model[piece.factor].censoring.as_ref()?))) {
        let mut values = instance.values.clone();
        let stored = values.get_mut(own.node);
        own.values.iter().enumerate().for_each(|(row, &value)| stored[own.domain.element(row)] = value);
        let holds = Context::once(model, &values).evaluate(&piece.domain, &censoring.condition);
        piece
            .places
            .iter()
            .zip(holds)
            .filter(|(_, holds)| *holds != 0.0)
            .for_each(|(&place, _)| held[place as usize] = f64::NAN);
    }
    held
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
