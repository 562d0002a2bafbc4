//! Normal-Gamma and Normal-Wishart posteriors: the scale's marginal, the block given the scale, and Student-t marginals.

use super::conjugate::{Tally, unscaled_noise};
use super::gaussian::{Solution, remarks};
use super::sheet::Sheet;
use super::{Derivation, Setting, Working};
use crate::compile::{Block, Conjugate, Prior, Statistic};
use crate::model::NodeId;
use crate::render::math::{Expr, Fence, Formula, Glyph, phrase};

pub fn derive(setting: &Setting, block: &Block, scale: &Conjugate) -> Derivation {
    let (model, is_matrix) = (setting.model, scale.prior.family().rank() == 2);
    let mut sheet = Sheet::new(model, &setting.plan.facts);
    let tally = Tally::new(&mut sheet, scale);
    let [a, b] = tally.symbols.clone();
    let unscaled = without_scale(&sheet, block, scale);
    let mut solution = Solution::new(&mut sheet, &unscaled, false, block.batch[0].len());
    let (scope, data) = (sheet.scope(), setting.blanket());

    // Under a matrix scale the solution is for one element of every vector, the last index in focus.
    let (batch, element) = sheet.focus.split_at(sheet.focus.len() - usize::from(is_matrix));
    let (batch, element) = (scope.domain(batch, None), element.first().copied());
    let whole = |&node: &NodeId| scope.node(node).at(batch.indices.clone());
    let vectors =
        Expr::tuple(if is_matrix { block.nodes.iter().map(whole).collect() } else { solution.members.clone() });
    let centre = solution.mean.clone();
    let column = (is_matrix && !solution.is_scalar).then_some(Expr::Glyph(Glyph::ALL));
    solution.mean = centre.clone().at(column.into_iter().chain(scope.indices(element.as_slice())).collect());

    // Integrating out a proper node takes back just what its own density gave.
    let is_proper = |node: NodeId| !sheet.facts.pinned[node.0] && setting.has_proper_prior(node);
    let [first, second] = tally.totals(|id| !(block.nodes.contains(&model[id].node) && is_proper(model[id].node)));
    let share = |nodes: Vec<NodeId>| {
        let count = |node: NodeId| match sheet.facts.pinned[node.0] {
            true => Expr::Fenced(Fence::Count, vec![phrase("unknown elements of {}", [scope.node(node)])]),
            false => scope.count(&model[node].axes[..model[node].axes.len() - usize::from(is_matrix)]),
        };
        nodes.into_iter().map(count).sum::<Expr>() / Expr::Number(if is_matrix { 1.0 } else { 2.0 })
    };
    let first = first - share(block.nodes.iter().copied().filter(|&node| !is_proper(node)).collect());
    let dimension = share(block.nodes.clone());

    let (node, precision) = (tally.node.clone(), solution.precision.clone());
    let is_precision = matches!(scale.prior, Prior::Gamma | Prior::Wishart);
    let spread = match (is_matrix && !solution.is_scalar, is_precision) {
        (true, true) => node.clone().kronecker(precision).keyed("precision"),
        (true, false) => node.clone().kronecker(precision.inverse()).keyed("cov"),
        (false, true) if solution.is_scalar => (precision * node.clone()).keyed("precision"),
        (false, true) => (node.clone() * precision).keyed("precision"),
        (false, false) if solution.is_scalar => (node.clone() / precision).keyed(if is_matrix { "cov" } else { "var" }),
        (false, false) => (node.clone() * precision.inverse()).keyed("cov"),
    };
    let conditional = Expr::Call("Normal", vec![centre.clone(), spread]);
    let conditions = [vec![node.clone()], data.clone()].concat();
    let mut parameters = vec![
        Formula::new(node.clone().given(data.clone()), Glyph::FOLLOWS, (tally.style.law)(a.clone(), b.clone())),
        Formula::new(vectors.clone().given(conditions), Glyph::FOLLOWS, conditional),
    ];
    parameters.extend(solution.parameters(&mut sheet));
    parameters.push(Formula::equation(a, first));
    parameters.push(Formula::equation(b, second).noting(phrase("at {}", [vectors.clone().equals(centre.clone())])));

    let along = element.map(|index| (&scope, index));
    let marginal = tally.student(&mut sheet, along, solution.mean.clone(), solution.covariance.clone());
    let members = Expr::tuple(solution.members.clone());
    let mut results = vec![Formula::new(members.given(data.clone()), Glyph::FOLLOWS, marginal)];
    for new in solution.predictions(&mut sheet, &unscaled) {
        let law = tally.student(&mut sheet, along, new.mean, new.variance);
        results.push(Formula { note: new.note, ..Formula::new(new.value, Glyph::FOLLOWS, law) });
    }
    results.extend(setting.evidence_by_ratio());

    let mut remarks = remarks(&sheet, &unscaled);
    if is_matrix && !solution.is_scalar {
        remarks.push(phrase("The Normal is that of the columns of {}, end to end.", [vectors.clone()]));
    }

    let subject = Expr::list(scope.nodes(&setting.step.update.nodes()));
    let working = setting.shows_working.then(|| {
        let deviation = vectors.clone() - centre.clone();
        let square = match (is_matrix, solution.is_scalar) {
            (true, true) => solution.precision.clone() * deviation.outer(),
            (true, false) => deviation.quadratic(solution.precision.clone()),
            (false, _) => Expr::HALF * solution.completed_square(),
        };
        let kernel = |first, second| (tally.style.kernel)(node.clone(), first, second);
        let action = "Complete the square in {}. The last two terms are the log density of a Normal.";
        let [first, second] = tally.coefficients();
        Working {
            subject: subject.clone(),
            kept: tally.kernels(&sheet),
            action: phrase(action, [vectors]),
            collected: vec![kernel(first, second) + kernel(dimension, square.over(Glyph::SUM, batch))],
        }
    });
    let family = Expr::Words(format!("Normal–{}", scale.prior.family().name()));
    let head = Formula::new(subject.given(data), Glyph::FOLLOWS, family);
    Derivation { head, independent: Vec::new(), parameters, results, definitions: sheet.definitions, remarks, working }
}

/// The block with the scale taken out of every precision. A matrix scale leaves its axis independent.
fn without_scale(sheet: &Sheet, block: &Block, scale: &Conjugate) -> Block {
    let mut unscaled = block.clone();
    for gaussian in unscaled.factors.iter_mut().map(|linear| &mut linear.gaussian) {
        let Some(child) = scale.contributions.iter().find(|child| child.factor == gaussian.factor) else { continue };
        gaussian.noise = unscaled_noise(child);
        if let Statistic::Outer { index, .. } = child.statistic {
            gaussian.rows.push(index);
        }
    }
    if scale.prior.family().rank() == 2 {
        for (axes, &node) in unscaled.batch.iter_mut().zip(&block.nodes) {
            axes.push(sheet.model[node].axes.len() - 1);
        }
    }
    unscaled
}
