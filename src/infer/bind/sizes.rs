//! Refuses a model whose plates multiply to more than the memory holds, or than any wait would see summed.

use rustc_hash::FxHashSet;

use super::pinned::MAX_ELEMENTS;
use crate::compile::Forms;
use crate::eval::Values;
use crate::fault::{Fault, Result, Span};
use crate::memory;
use crate::model::{Index, Kind, Term, ValueType};

/// The terms of the reductions inside one value.
const MOST_SUMMED: usize = 100_000_000_000;
/// About what is held for each unknown, for each number of an argument, and for each label.
const UNKNOWN_BYTES: usize = 32;
const NUMBER_BYTES: usize = 32;
const LABEL_BYTES: usize = 128;

pub fn check(forms: &Forms, values: &Values) -> Result<()> {
    let model = forms.model;
    let sizes =
        |indices: &[Index]| Vec::from_iter(indices.iter().map(|&index| values.size(index).to_string())).join(" × ");
    let held = |indices: &[Index], bytes: usize, what: &dyn Fn() -> String, span: Option<Span>| {
        let outcome = match values.count(indices) {
            count @ ..=MAX_ELEMENTS => {
                memory::check(count, bytes, || format!("the {} elements of {}", sizes(indices), what()))
            }
            _ => {
                Err(Fault::new(format!("{} has {} elements, and the limit is {MAX_ELEMENTS}", what(), sizes(indices))))
            }
        };
        outcome.map_err(|fault| fault.at(span, "every element of this would have to be held"))
    };
    for (id, node) in model.node_ids().zip(&model.nodes) {
        if values.array(id).is_none() && (node.is_random() || model.is_recursive_let(id)) {
            held(&node.axes, UNKNOWN_BYTES, &|| format!("`{}`", node.name), Some(node.span))?;
        }
        if let (ValueType::Label(plate), true) = (node.values, node.is_random()) {
            held(&[Index::new(plate)], LABEL_BYTES, &|| format!("the type of `{}`", node.name), Some(node.span))?;
        }
    }
    for (factor, argument) in
        model.factors.iter().flat_map(|factor| factor.arguments.iter().map(move |argument| (factor, argument)))
    {
        let name = &model[factor.node].name;
        held(&argument.inner, NUMBER_BYTES, &|| format!("an argument of `{name}`"), Some(argument.span))?;
        for parent in forms.random_in([&argument.term]).into_iter().filter(|&parent| values.array(parent).is_none()) {
            if let ValueType::Label(plate) = model[parent].values {
                let what = || format!("the table of `{name}` given `{}`", model[parent].name);
                held(&[&[Index::new(plate)], &argument.inner[..]].concat(), 0, &what, Some(argument.span))?;
            }
        }
    }
    model
        .scores
        .iter()
        .try_for_each(|score| held(&score.indices, NUMBER_BYTES, &|| "a `score`".to_owned(), Some(score.span)))?;
    let terms = super::validate::subterms(model);
    let (mut pending, mut seen): (Vec<(Term, Vec<Index>)>, _) = (Vec::new(), FxHashSet::default());
    pending.extend(
        terms
            .into_iter()
            .filter(|(term, _)| !term.kind().bound().is_empty())
            .map(|(term, _)| (term.clone(), Vec::new())),
    );
    while let Some((term, mut outer)) = pending.pop() {
        // A reduction that ignores the index of one around it is worked out once.
        outer.retain(|index| term.free().contains(index));
        outer.extend(term.kind().bound());
        if outer.is_empty() || !seen.insert((term.clone(), outer.clone())) {
            continue;
        } else if let Kind::Matrix { over, .. } = term.kind() {
            held(over, NUMBER_BYTES, &|| "a matrix".to_owned(), term.span())?;
        }
        if values.count(&outer) > MOST_SUMMED {
            let fault = Fault::new(format!("a reduction has {} terms, and the limit is {MOST_SUMMED}", sizes(&outer)));
            return Err(fault.at(term.span(), "this one"));
        }
        pending.extend(
            term.kind().children().into_iter().cloned().chain(model.unfold(&term)).map(|child| (child, outer.clone())),
        );
    }
    Ok(())
}
