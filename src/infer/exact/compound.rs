//! The predictive of a child whose one unknown is a solved node of probabilities or rates.

use super::Solution;
use super::answer::{Answer, Curve, Stretched};
use super::combination::View;
use crate::compile::{Compound, Conjugate, Contribution, Statistic};
use crate::distribution::{Family, Marginal, Univariate};
use crate::eval::{Context, Domain};
use crate::infer::elements::Piece;
use crate::infer::gaussian::address;
use crate::infer::laws;
use crate::model::{NodeId, Term, ValueType};

impl Solution {
    pub(super) fn fill_compound(&mut self, view: &View, piece: &Piece, answers: &mut [Option<Answer>]) {
        let (model, forms) = (view.site.model, &view.site.instance.forms);
        for node in view.unknowns_in(model[piece.factor].terms()) {
            let alone = self
                .parts
                .iter()
                .position(|part| part.system.is_none() && part.tally.as_ref().is_some_and(|tally| tally.node == node));
            let Some((part, tally)) = alone.and_then(|part| Some((part, self.parts[part].tally.as_ref()?))) else {
                continue;
            };
            let Ok(conjugate) = Conjugate::predictive(forms, node, tally.prior(), piece.factor) else { continue };
            for contribution in &conjugate.contributions {
                self.fill_case(view, piece, (part, node), contribution, answers);
            }
        }
    }

    /// None if anything but the node is unknown.
    fn fill_case(
        &mut self,
        view: &View,
        piece: &Piece,
        (part, node): (usize, NodeId),
        case: &Contribution,
        answers: &mut [Option<Answer>],
    ) -> Option<()> {
        let (model, values, compound) = (view.site.model, &view.values, case.compound.as_ref()?);
        let known = |domain: &Domain, term: &Term| {
            view.unknowns_in([term]).is_empty().then(|| Context::once(model, values).evaluate(domain, term))
        };
        let holds = known(&piece.domain, case.guard.as_ref().unwrap_or(&Term::number(1.0)))?;
        let rows: Vec<u32> = (0..holds.len() as u32).filter(|&row| holds[row as usize].abs() > 0.0).collect();
        let domain = piece.domain.select(&rows);

        let (factor, first) = (&model[piece.factor], Term::number(1.0));
        let label = match &case.statistic {
            Statistic::Counts { label, .. } => Some(if factor.family.is_label() { &first } else { label }),
            _ => None,
        };
        let elements = known(&domain, &address(values, model[node].axes.iter().zip(case.at.iter().chain(label))))?;
        let (size, other) = match compound {
            Compound::BetaBinomial { trials } | Compound::DirichletMultinomial { trials } => (trials, trials),
            Compound::NegBinomial { exposure } => (exposure, exposure),
            Compound::BetaPrime { shape, rate, .. } => (shape, rate),
        };
        let (sizes, others) = (known(&domain, size)?, known(&domain, other)?);
        let (tally, unknown) = (self.parts[part].tally.as_mut()?, &view.site.scope.unknown);
        for (at, &row) in
            rows.iter().enumerate().filter(|&(at, _)| elements[at] >= 0.0 && unknown.has(node, elements[at] as usize))
        {
            let (element, size) = (elements[at] as usize, sizes[at]);
            let [a, b] = tally.parameters(element);
            answers[piece.places[row as usize] as usize] = match compound {
                _ if factor.family.is_label() => {
                    let labels = element..element + laws::dim(model, values, piece.factor);
                    labels.map(|element| tally.marginal(element).mean).collect::<Option<_>>().map(Answer::of_labels)
                }
                Compound::NegBinomial { .. } => named(Family::NegBinomial, &[size * a / b, a]),
                Compound::BetaPrime { is_reciprocal: false, .. } => odds(size, a, b / others[at]),
                Compound::BetaPrime { .. } => odds(a, size, others[at] / b),
                _ => {
                    let [a, b] = if case.is_complement { [b, a] } else { [a, b] };
                    let probs = if model[factor.node].values == ValueType::Binary {
                        vec![b / (a + b), a / (a + b)]
                    } else {
                        Vec::new()
                    };
                    named(Family::BetaBinomial, &[size, a, b]).map(|answer| Answer { probs, ..answer })
                }
            };
        }
        Some(())
    }
}

/// An argument out of range is explained when the element is drawn.
fn named(family: Family, arguments: &[f64]) -> Option<Answer> {
    let is_valid = family.parameters().iter().zip(arguments).all(|(parameter, &x)| parameter.range.check(&[x]).is_ok());
    is_valid.then(|| Answer::named(Marginal::of(Univariate::new(family, arguments))))
}

/// Of `scale · x / (1 − x)`, with x from Beta(a, b).
fn odds(a: f64, b: f64, scale: f64) -> Option<Answer> {
    let mean = (b > 1.0).then(|| scale * a / (b - 1.0));
    let variance = mean.filter(|_| b > 2.0).map(|mean| mean * scale * (a + b - 1.0) / ((b - 1.0) * (b - 2.0)));
    [a, b, scale].iter().all(|x| x.is_finite() && *x > 0.0).then(|| Answer {
        mean,
        variance,
        law: Some(Curve::One(Stretched::odds(a, b, scale))),
        probs: Vec::new(),
    })
}
