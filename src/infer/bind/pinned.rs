//! Gives every stored node its array: the data, what `from` computes, the evidence, and NaN for the rest.

use std::sync::Arc;

use super::{name_of, row_name};
use crate::compile::Forms;
use crate::eval::{Context, Domain, Values};
use crate::fault::{Fault, Result};
use crate::model::{Array, Binary, Given, Kind, Model, NodeId, Origin, Role, Term};

/// The most elements of a node that is held whole.
pub const MAX_ELEMENTS: usize = 1 << 30;

pub fn fill(forms: &Forms, values: &mut Values) -> Result<()> {
    let model = forms.model;
    for &node in model.order.iter().flat_map(|group| &group.nodes) {
        if let Role::Table(table) = &model[node].role {
            values.set(node, Array::Dense(table.clone()));
        } else if let Some(Origin::Expression(term)) = &model[node].origin {
            compute(model, values, node, term)?;
        }
    }
    for node in model.node_ids().filter(|&node| needs_every_element(forms, values, node)).collect::<Vec<_>>() {
        densify(model, values, node)?;
    }
    let data = values.clone();
    model.givens.iter().try_for_each(|given| pin(model, &data, values, given))
}

/// Gives a node the values of its `from` expression.
pub fn compute(model: &Model, values: &mut Values, node: NodeId, term: &Term) -> Result<()> {
    let (domain, sparse) = cells_behind(model, values, node, term);
    let computed = Arc::new(derive(model, values, node, term, &domain)?);
    values.set(
        node,
        sparse.map_or(Array::Dense(computed.clone()), |positions| Array::Sparse { positions, values: computed }),
    );
    Ok(())
}

/// Only an observed node whose missing cells nothing reads can stay a list of cells.
fn needs_every_element(forms: &Forms, values: &Values, node: NodeId) -> bool {
    let model = forms.model;
    let scores = || model.scores.iter().map(|score| &score.term);
    let is_read = || {
        model.factors.iter().flat_map(|factor| factor.terms()).chain(scores()).any(|term| forms.mentions(term, &[node]))
    };
    let is_vector = || model.factors_of(node).any(|id| !model[id].own.is_empty());
    let is_censored = || model.factors_of(node).any(|id| model[id].censoring.is_some());
    let is_given = || model.givens.iter().any(|given| given.node == node);
    match values.array(node) {
        None => model[node].is_random() || model.is_recursive_let(node),
        Some(Array::Sparse { .. }) => {
            model[node].is_random() && (is_vector() || is_censored() || is_given() || is_read())
        }
        Some(Array::Dense(_)) => false,
    }
}

pub fn densify(model: &Model, values: &mut Values, node: NodeId) -> Result<()> {
    let axes = &model[node].axes;
    if matches!(values.array(node), Some(Array::Dense(_))) {
        return Ok(());
    }
    check_size(model, values, node)?;
    let mut dense = vec![f64::NAN; values.count(axes)];
    if let Some(Array::Sparse { positions, values: cells }) = values.array(node) {
        let domain = Domain::cells(axes, values, positions);
        cells.iter().enumerate().for_each(|(row, &value)| dense[domain.element(row)] = value);
    }
    values.set_dense(node, dense);
    Ok(())
}

pub fn check_size(model: &Model, values: &Values, node: NodeId) -> Result<()> {
    let axes = &model[node].axes;
    if values.count(axes) <= MAX_ELEMENTS {
        return Ok(());
    }
    let sizes: Vec<String> = axes.iter().map(|&axis| values.size(axis).to_string()).collect();
    let message = format!("`{}` has {} elements, and the limit is {MAX_ELEMENTS}", model[node].name, sizes.join(" × "));
    Err(Fault::new(message).at(model[node].span, "every element of this would have to be held"))
}

/// Where a `from` expression can have a value: on the cells of a sparse input over the same plates, or anywhere.
fn cells_behind(model: &Model, values: &Values, node: NodeId, term: &Term) -> (Domain, Option<Vec<Arc<Vec<u32>>>>) {
    let axes = &model[node].axes;
    let sparse =
        term.nodes().iter().filter(|&&input| model[input].axes == *axes).find_map(|&input| match values.array(input) {
            Some(Array::Sparse { positions, .. }) => Some(positions.clone()),
            _ => None,
        });
    (
        sparse.as_ref().map_or_else(|| Domain::grid(axes, values), |positions| Domain::cells(axes, values, positions)),
        sparse,
    )
}

/// A `from` expression. It is missing where an input is, and a fault where they are all there and it is not a number.
pub fn derive(model: &Model, values: &Values, node: NodeId, term: &Term, domain: &Domain) -> Result<Vec<f64>> {
    fn inputs(model: &Model, term: &Term) -> Term {
        let body = model.unfold(term);
        match (term.kind(), body) {
            (_, Some(body)) => inputs(model, &body),
            (Kind::Ref(..), _) => term.clone(),
            (Kind::Reduce(_, index, body), _) => inputs(model, body).sum(*index),
            (Kind::Matrix { .. }, _) => Term::number(0.0),
            (kind, _) => {
                let parts = kind.children().into_iter().map(|child| inputs(model, child));
                parts.fold(Term::number(0.0), |a, b| Term::binary(Binary::Min, a, b))
            }
        }
    }
    let context = Context::once(model, values);
    let (computed, probe) = (context.evaluate(domain, term), context.evaluate(domain, &inputs(model, term)));
    match (0..domain.len()).find(|&row| !computed[row].is_finite() && !probe[row].is_nan()) {
        Some(row) => {
            let message = format!("`{}` comes to {}", row_name(model, values, node, domain, row), computed[row]);
            Err(Fault::new(message).at(term.span(), "this is not a finite number there"))
        }
        None => Ok(computed),
    }
}

/// Later evidence replaces earlier evidence, but never the data.
fn pin(model: &Model, data: &Values, values: &mut Values, given: &Given) -> Result<()> {
    let (first, evidence) = evaluate(model, data, given, "the evidence")?;
    for (element, &value) in (first..).zip(&evidence) {
        let observed = data.get(given.node)[element];
        if !observed.is_nan() && observed != value {
            let name = name_of(model, data, given.node, element);
            let message = format!("the evidence `{}` contradicts the data, where `{name}` is {observed}", given.text);
            let help =
                "`--given` and `--do` never replace data; to ask about another value, put it in a row for `--predict`";
            return Err(Fault::new(message).at(given.span, "given here").help(help));
        }
    }
    values.get_mut(given.node)[first..][..evidence.len()].copy_from_slice(&evidence);
    Ok(())
}

/// A starting value goes only to the elements that the `data` leave open.
pub fn start(model: &Model, data: &Values, values: &mut Values, init: &Given) -> Result<()> {
    let (first, starts) = evaluate(model, data, init, "the starting value")?;
    let stored = values.get_mut(init.node);
    for (element, &value) in (first..)
        .zip(&starts)
        .filter(|(element, _)| data.get(init.node).get(*element).is_some_and(|known| known.is_nan()))
    {
        stored[element] = value;
    }
    Ok(())
}

/// The first element that is given a value, and the values from there on.
pub fn evaluate(model: &Model, data: &Values, given: &Given, what: &str) -> Result<(usize, Vec<f64>)> {
    let (node, axes) = (given.node, &model[given.node].axes);
    let fault = |problem: String| Fault::new(format!("{what} `{}` {problem}", given.text)).at(given.span, "given here");
    let mut first = 0;
    for (label, axis) in given.element.iter().zip(axes) {
        let plate = &model[axis.plate].name;
        let position = data
            .axis(axis.plate)
            .position(label)
            .ok_or_else(|| fault(format!("names `{label}`, which is not a label of `{plate}`")))?;
        first = first * data.size(*axis) + position;
    }
    let found = Context::once(model, data).evaluate(&Domain::grid(&axes[given.element.len()..], data), &given.value);
    first *= found.len();
    match found.iter().position(|value| !value.is_finite()) {
        Some(at) => Err(fault(format!("makes `{}` {}", name_of(model, data, node, first + at), found[at]))),
        None => Ok((first, found)),
    }
}
