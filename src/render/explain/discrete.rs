//! A sum over discrete nodes: its order, cliques and messages, and how it is used.

use super::{Derivation, Setting, general};
use crate::compile::{Bucket, Discrete, Elimination, General, Method};
use crate::render::math::{Domain, Expr, Formula, Glyph, phrase, spare_name};
use crate::render::terminal::{counted, grouped};

/// A network with more nodes than this is not written out again.
const MOST_NAMED: usize = 12;

pub fn derive(setting: &Setting, sum: &Discrete) -> Derivation {
    let (model, nodes) = (setting.model, setting.step.update.nodes());
    let is_own = |id: &_| sum.factors.contains(id) || sum.barren.contains(&model[*id].node);
    let mut general = General { nodes: nodes.clone(), ..General::default() };
    if nodes.len() <= MOST_NAMED {
        (general.factors, general.scores) = (model.factor_ids().filter(is_own).collect(), sum.scores.clone());
    }
    let mut derivation = general::derive(setting, &general);
    if nodes.len() > MOST_NAMED {
        derivation.head = Formula::new(
            phrase(&counted(nodes.len(), "node"), []),
            derivation.head.relation,
            phrase("the evidence", []),
        );
    }
    let say = |text: &str| phrase(text, []);
    derivation.remarks.push(match (setting.step.method, sum.is_joint) {
        _ if matches!(setting.step.update, crate::compile::Update::Switched(..)) => say(
            "For each setting of the discrete nodes the rest is Gaussian, and is solved as one block. The posterior is the \
             mixture of those, each weighted by its evidence.",
        ),
        (Method::JunctionTree, _) => say(
            "Each node in turn is summed out of the factors that hold it, which leaves a message for the next. A pass back \
             gives every marginal. On a chain these are the forward and backward recursions, and with a maximum in place \
             of the sum they are Viterbi's.",
        ),
        (_, true) => say("Messages pass forwards as in a junction tree, and the nodes are then drawn backwards, all at once."),
        (_, false) => say("A junction tree would be too large, so each element is drawn given its Markov blanket."),
    });
    if let Some(tree) = &sum.elimination {
        let symbols = [["m", "μ"], ["ψ", "f"]].map(|wishes| Expr::Name(spare_name(model, &wishes)));
        derivation.results.extend((0..tree.first.len()).map(|step| message(tree, step, &symbols)));
        let mut order: Vec<Expr> = tree.first.iter().map(|bucket| name(&bucket.clique[0])).collect();
        order.extend(
            (tree.variables > order.len())
                .then(|| say(&format!("and {} more", grouped(tree.variables - tree.first.len())))),
        );
        derivation.remarks.push(phrase("Elimination order: {}.", [Expr::list(order)]));
        derivation.remarks.push(say(&format!(
            "The widest clique has {}, the largest {}, and all together {}.",
            counted(tree.widest, "element"),
            counted(tree.largest, "cell"),
            grouped(tree.cells)
        )));
    }
    derivation
}

/// An element as a subscripted name.
fn name(element: impl AsRef<str>) -> Expr {
    let element = element.as_ref();
    match element.strip_suffix(']').and_then(|element| element.split_once('[')) {
        Some((node, labels)) => Expr::name(node).at(labels.split(',').map(Expr::name).collect()),
        None => Expr::name(element),
    }
}

fn message(tree: &Elimination, step: usize, [message, potential]: &[Expr; 2]) -> Formula {
    let names = |elements: &[String]| Vec::from_iter(elements.iter().map(name));
    let applied = |function: Expr, arguments: Vec<Expr>| {
        if arguments.is_empty() { function } else { Expr::Phrase(vec![function, Expr::Call("", arguments)]) }
    };
    let sent = |step: usize| {
        applied(message.clone().at(vec![Expr::Number(step as f64 + 1.0)]), names(&tree.first[step].clique[1..]))
    };
    let Bucket { clique, factors, children } = &tree.first[step];
    let factors = factors.iter().map(|(own, others)| match own {
        Some(own) => Expr::Call("p", vec![name(own).given(names(others))]),
        None => applied(potential.clone(), names(others)),
    });
    let product: Expr = factors.chain(children.iter().map(|&child| sent(child))).product();
    let summed = product.over(Glyph::SUM, Domain { indices: names(&clique[..1]), condition: None });
    Formula::equation(sent(step), summed).noting(phrase("clique {}", [Expr::list(names(clique))]))
}
