//! The checks on a model that have to wait for the sizes of its plates and the values of its data.

use rustc_hash::FxHashSet;

use super::{Instance, censored};
use crate::eval::Values;
use crate::fault::{Fault, Result};
use crate::infer::laws;
use crate::model::{Axis, Kind, Labels, Model, NodeId, Origin, PlateFn, PlateId, Term};

/// Checks every literal against its plate, and returns warnings.
pub fn terms(model: &Model, values: &Values) -> Result<Vec<String>> {
    subterms(model).into_iter().try_for_each(|(term, indexed)| check(model, values, term, indexed))?;
    Ok(stepped(model).into_iter().filter_map(|plate| uneven(&model[plate].name, values.axis(plate))).collect())
}

/// Each distinct term of the model, with the node that it indexes.
pub fn subterms(model: &Model) -> Vec<(&Term, Option<NodeId>)> {
    let origins = model.nodes.iter().filter_map(|node| match &node.origin {
        Some(Origin::Expression(term)) => Some(term),
        _ => node.body(),
    });
    let factors = model.factors.iter().flat_map(|factor| {
        factor.terms().chain(&factor.guard).chain(factor.censoring.iter().flat_map(|censoring| censoring.terms()))
    });
    let factors = factors.chain(model.scores.iter().flat_map(|score| score.guard.iter().chain([&score.term])));
    let mut pending: Vec<(&Term, Option<NodeId>)> =
        origins.chain(factors).chain(model.givens.iter().map(|given| &given.value)).map(|term| (term, None)).collect();
    pending.reverse();
    let (mut seen, mut found) = (FxHashSet::default(), Vec::new());
    while let Some((term, indexed)) = pending.pop() {
        if seen.insert(term) {
            found.push((term, indexed));
            let indexed = if let Kind::Ref(node, _) = term.kind() { Some(*node) } else { None };
            pending.extend(term.kind().children().into_iter().map(|child| (child, indexed)));
        }
    }
    found
}

/// The plates along which some index is shifted, as in `y[t - 1]`.
pub fn stepped(model: &Model) -> Vec<PlateId> {
    let mut plates = Vec::new();
    for (term, _) in subterms(model) {
        let Kind::Ref(node, at) = term.kind() else { continue };
        for (position, axis) in
            at.iter().zip(&model[*node].axes).filter(|(at, _)| matches!(at.kind(), Kind::Binary(..)))
        {
            let set = model[axis.plate].set;
            plates.extend(position.free().iter().any(|index| model[index.plate].set == set).then_some(set));
        }
    }
    plates.sort();
    plates.dedup();
    plates
}

fn check(model: &Model, values: &Values, term: &Term, indexed: Option<NodeId>) -> Result<()> {
    let name = |plate: &PlateId| &model[*plate].name;
    let misfit = |(plate, length): (PlateId, usize)| {
        let size = Some(values.axis(plate).size()).filter(|&size| size != length)?;
        Some(Fault::new(format!("this list has {length} items, but `{}` has {size} labels", name(&plate))))
    };
    let fault = match term.kind() {
        Kind::Label(plate, label) if values.axis(*plate).position(label).is_none() => {
            let axis = values.axis(*plate);
            let labels: Vec<_> = (0..axis.size().min(10_000)).map(|at| axis.label(at)).collect();
            let whose =
                indexed.map_or(String::new(), |node| format!(", so `{}` has no such element", model[node].name));
            let range = labels
                .first()
                .map(|first| format!("its labels run from `{first}` to `{}`", axis.label(axis.size() - 1)));
            Fault::new(format!("`{label}` is not a label of `{}`{whose}", name(plate)))
                .help(range.unwrap_or_default())
                .suggest(label, labels.iter().map(AsRef::as_ref).filter(|_| label.parse::<f64>().is_err()))
        }
        Kind::Pick(_, items, Some(plate)) if let Some(fault) = misfit((*plate, items.len())) => fault,
        Kind::Entry(entry) if let Some(fault) = entry.demands().find_map(misfit) => fault,
        Kind::Plate(PlateFn::Value, plate, _) => {
            let Labels::Text(labels) = &values.axis(*plate).labels else { return Ok(()) };
            let Some(label) = labels.iter().find(|label| !label.parse().is_ok_and(f64::is_finite)) else {
                return Ok(());
            };
            Fault::new(format!("`value` needs numeric labels, but `{}` has the label `{label}`", name(plate)))
        }
        Kind::BSpline(plate, [.., degree]) => {
            let count = values.axis(*plate).size();
            let Some(degree) = model.constant(degree).filter(|&degree| degree >= count as f64) else { return Ok(()) };
            Fault::new(format!(
                "B-splines of degree {degree} need more than {degree} functions, but `{}` has {count}",
                name(plate)
            ))
        }
        _ => return Ok(()),
    };
    Err(fault.at(term.span(), "here"))
}

pub fn uneven(name: &str, axis: &Axis) -> Option<String> {
    let Labels::Text(labels) = &axis.labels else { return None };
    let numbers: Vec<f64> = labels.iter().map(|label| label.parse().ok()).collect::<Option<_>>()?;
    let gap = |at: usize| numbers[at] - numbers[at - 1];
    let at = (2..numbers.len()).find(|&at| (gap(at) - gap(1)).abs() > 1e-6 * gap(1).abs())?;
    Some(format!(
        "the labels of `{name}` are unevenly spaced ({} follows {}, but {} follows {}), and a shifted index steps \
         from one label to the next whatever the gap",
        labels[1],
        labels[0],
        labels[at],
        labels[at - 1]
    ))
}

/// Checks each argument that does not wait on inference.
pub fn known_arguments(instance: &Instance) -> Result<()> {
    let model = instance.model;
    for id in model.factor_ids() {
        censored::check(instance, id)?;
        let [seen, _] = censored::split(model, &instance.values, id, &instance.scope.domains[id.0]);
        laws::check_support(instance.context(), id, &seen)?;
        let is_known =
            |term: &Term| !instance.forms.random_in([term]).iter().any(|&node| instance.scope.unknown.any(node));
        for place in (0..model[id].arguments.len()).filter(|&place| is_known(&model[id].arguments[place].term)) {
            laws::check_argument(instance.context(), id, place, &instance.scope.domains[id.0])?;
        }
    }
    Ok(())
}
