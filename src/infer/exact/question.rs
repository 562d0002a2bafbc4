//! From elements of a node to their answers, with a second solution where the first does not reach.

use rustc_hash::FxHashMap;

use super::combination::{Combination, Given, View};
use super::{Answer, Solution};
use crate::compile::{self, Gaussian, Goal, Noise};
use crate::distribution::{Family, Marginal, MatrixSpread};
use crate::eval::Context;
use crate::fault::Result;
use crate::infer::bind::{Instance, Marks, Request};
use crate::infer::elements::{Elements, Piece};
use crate::infer::laws::{self, Laws};
use crate::infer::predict::Evidence;
use crate::infer::site::Site;
use crate::model::{NodeId, ValueType};

/// More nodes than this that need further unknowns are first tried all at once.
const MOST_ASKED_APART: usize = 8;

impl Solution {
    /// If not, nothing has an answer.
    pub fn has_formulas(&self) -> bool {
        self.is_whole || !self.parts.is_empty()
    }

    /// As `answers` without evidence, except that no node costs another its answers. Each question takes a pass over the
    /// model, so they share one where they can.
    pub fn answers_apart(&mut self, instance: &Instance, asked: &[&Elements]) -> Result<Vec<Vec<Option<Answer>>>> {
        let (model, solved, evidence) = (instance.model, &instance.scope.unknown, Evidence::default());
        let is_settled = |node| !instance.is_open(&model.element(node)) || solved.count(node) == instance.len(node);
        let is_settled: Vec<bool> = model.node_ids().map(is_settled).collect();
        let parents = |place: usize| instance.forms.random_parents(asked[place].node);
        let needs_nothing = |&place: &usize| {
            let Elements { node, domain } = asked[place];
            model[*node].is_random() && (0..domain.len()).all(|row| solved.has(*node, domain.element(row)))
                || parents(place).iter().all(|parent| is_settled[parent.0])
        };
        let (near, far): (Vec<usize>, Vec<usize>) = (0..asked.len()).partition(needs_nothing);
        let is_carried = |&place: &usize| !parents(place).iter().any(|parent| self.is_drawn[parent.0]);
        let carried = Vec::from_iter(far.iter().copied().filter(is_carried));

        let mut all = vec![Vec::new(); asked.len()];
        let mut ask = |places: &[usize], all: &mut [Vec<_>]| {
            let found = self.answers(instance, &Vec::from_iter(places.iter().map(|&place| asked[place])), &evidence);
            found.map(|found| places.iter().zip(found).for_each(|(&place, answers)| all[place] = answers))
        };
        ask(&near, &mut all)?;
        if carried.len() > MOST_ASKED_APART {
            // A fault that is one node's own shows itself again below.
            _ = ask(&carried, &mut all);
        }
        let has_law = |answer: &Option<Answer>| answer.as_ref().is_some_and(|answer| answer.law.is_some());
        // A barren node with no formula leaves none for those below it.
        let (mut is_lost, mut far) = (vec![false; model.nodes.len()], far.into_iter().peekable());
        for place in 0..asked.len() {
            let node = asked[place].node;
            if far.next_if_eq(&place).is_some() && (all[place].is_empty() || !all[place].iter().all(has_law)) {
                match parents(place).iter().any(|parent| is_lost[parent.0]) {
                    true => all[place] = vec![None; asked[place].len()],
                    false => ask(&[place], &mut all)?,
                }
            }
            is_lost[node.0] =
                !is_settled[node.0] && model[node].axes.is_empty() && all[place].iter().all(Option::is_none);
        }
        Ok(all)
    }

    /// By node, the answer for each element that has one. `instance` has the unknowns that were solved for.
    ///
    /// If one node needs unknowns that have no closed form, none is answered.
    pub fn answers(
        &mut self,
        instance: &Instance,
        asked: &[&Elements],
        evidence: &Evidence,
    ) -> Result<Vec<Vec<Option<Answer>>>> {
        let (model, solved) = (instance.model, &instance.scope.unknown);
        let mut requests: Vec<Request> = evidence.pieces.iter().map(|piece| piece.request(instance)).collect();
        for asked in asked {
            if model[asked.node].is_random() {
                let pieces = asked.pieces(instance, |element| !solved.has(asked.node, element));
                requests.extend(pieces.iter().map(|piece| piece.request(instance)));
            } else {
                requests.push(asked.request(model));
            }
        }
        let blank = || Vec::from_iter(asked.iter().map(|asked| vec![None; asked.len()]));
        let mut by_setting = Vec::new();
        if !asked.is_empty() && self.has_formulas() {
            self.reaching(instance, instance.trace(Some(solved), &requests)?, |solution, view, weight| {
                let mut all = blank();
                // Evidence would change the weights of the settings.
                if view.fixed.is_empty() || evidence.pieces.is_empty() {
                    asked
                        .iter()
                        .zip(&mut all)
                        .try_for_each(|(asked, answers)| solution.fill(view, asked, evidence, answers))?;
                }
                by_setting.push((weight, all));
                Ok(())
            })?;
        }
        if by_setting.len() < 2 {
            return Ok(by_setting.pop().map_or_else(blank, |(_, all)| all));
        }
        let mut mixed = |node: usize, place: usize| {
            let parts: Option<Vec<_>> =
                by_setting.iter_mut().map(|(weight, all)| Some((*weight, all[node][place].take()?))).collect();
            parts.map(|parts| Answer::mixed(&parts))
        };
        Ok((0..asked.len()).map(|node| (0..asked[node].len()).map(|place| mixed(node, place)).collect()).collect())
    }

    /// Which of the `asked` are linear in unknowns that have a closed form together, and their covariances row by row.
    pub fn covariance(&mut self, instance: &Instance, asked: &[&Elements]) -> Result<(Vec<bool>, Vec<Option<f64>>)> {
        let requests: Vec<Request> = asked.iter().map(|elements| elements.request(instance.model)).collect();
        let needed = instance.trace(Some(&instance.scope.unknown), &requests)?;
        let (mut is_linear, mut matrix) = (vec![false; asked.len()], Vec::new());
        self.reaching(instance, needed, |solution, view, _| {
            let mut all = Vec::new();
            for (elements, is_linear) in asked.iter().zip(&mut is_linear).filter(|_| view.fixed.is_empty()) {
                if let Some(mut rows) = view.linear(&elements.domain, &instance.model.element(elements.node)) {
                    rows.each(&view.values, |_, combination| all.push(combination.clone()));
                    *is_linear = true;
                }
            }
            matrix = solution.covariances(&all);
            Ok(())
        })?;
        Ok((is_linear, matrix))
    }

    /// Calls `ask` with a solution for all the `needed` unknowns, if there is one: once for each setting of its switches,
    /// with the probability of that setting.
    pub(super) fn reaching(
        &mut self,
        instance: &Instance,
        needed: Marks,
        ask: impl FnMut(&mut Self, &View, f64) -> Result<()>,
    ) -> Result<()> {
        let is_solved = |node: NodeId| {
            !instance.model[node].is_random() || needed.count(node) == instance.scope.unknown.count(node)
        };
        if instance.model.node_ids().all(is_solved) {
            let scope = needed.into();
            let site = Site::new(instance, &scope);
            return self.each_setting(&site, ask);
        }
        let scope = instance.scope_of(needed);
        let site = Site::new(instance, &scope);
        // Whatever stops this, the elements can still be drawn, and a real fault shows itself then.
        let mut plan = compile::plan(instance.model, instance.facts_of(&scope), Goal::Posterior);
        plan.iter_mut().for_each(|plan| plan.sums.clear());
        match plan.ok().and_then(|plan| Self::new(&site, &plan).ok()) {
            Some(mut wider) => wider.each_setting(&site, ask),
            None => Ok(()),
        }
    }

    fn each_setting(&mut self, site: &Site, mut ask: impl FnMut(&mut Self, &View, f64) -> Result<()>) -> Result<()> {
        let Some((part, switches)) =
            self.parts.iter().enumerate().find_map(|(place, part)| Some((place, part.switches.clone()?)))
        else {
            return View::new(site, self).and_then(|view| ask(self, &view, 1.0));
        };
        for (setting, &weight) in switches.settings.iter().zip(&switches.weights).filter(|(_, weight)| **weight > 0.0) {
            switches.columns.scatter(setting, &mut self.values);
            self.parts[part].system.iter_mut().try_for_each(|system| system.advance(site, &mut self.values, None))?;
            self.columns.gather(&self.values, &mut self.centre);
            self.inverses[part] = Default::default();
            View::new(site, self).and_then(|view| ask(self, &view, weight))?;
        }
        Ok(())
    }

    fn fill(
        &mut self,
        view: &View,
        asked: &Elements,
        evidence: &Evidence,
        answers: &mut [Option<Answer>],
    ) -> Result<()> {
        let (model, unknown) = (view.site.model, &view.site.scope.unknown);
        let Some(given) = self.given(view, evidence) else { return Ok(()) };
        let answer = |solution: &mut Self, place: u32, combination: &Combination| match evidence.group_of_target(place)
        {
            Some(group) if !given[group].residuals.is_empty() => solution.conditional(combination, &given[group]),
            _ => Some(solution.marginal(combination)),
        };

        let is_held =
            |&row: &u32| !model[asked.node].is_random() || unknown.has(asked.node, asked.domain.element(row as usize));
        let held: Vec<u32> = (0..asked.len() as u32).filter(is_held).collect();
        if view.fixed.contains(&asked.node) {
            let (least, size) = view.site.instance.states(asked.node);
            for &row in &held {
                let state = (view.values.get(asked.node)[asked.domain.element(row as usize)] - least) as usize;
                let probs: Vec<f64> = (0..size).map(|other| f64::from(other == state)).collect();
                let is_count = model[asked.node].values == ValueType::Number;
                answers[row as usize] = Some(if is_count { Answer::of_count(state) } else { Answer::of_labels(probs) });
            }
        } else if let Some(mut rows) =
            (!held.is_empty()).then(|| view.linear(&asked.domain.select(&held), &model.element(asked.node))).flatten()
        {
            rows.each(&view.values, |row, combination| {
                answers[held[row] as usize] = answer(self, held[row], combination)
            });
        }

        for piece in asked.pieces(view.site.instance, |element| !unknown.has(asked.node, element)) {
            let factor = &model[piece.factor];
            if factor.bounds.is_some() || factor.ordered || factor.family == Family::Flat {
                continue;
            } else if view.unknowns_in(factor.terms()).is_empty() {
                fill_named(view, &piece, answers)?;
                continue;
            }
            let Some(gaussian) = Gaussian::of(model, piece.factor) else {
                if evidence.pieces.is_empty() {
                    self.fill_compound(view, &piece, answers);
                }
                continue;
            };
            let Some(mut rows) = view.noisy(self, &piece.domain, &gaussian.mean, &gaussian) else { continue };
            laws::check_argument(
                Context::once(model, &view.values),
                piece.factor,
                1,
                &piece.draws(model, &view.values),
            )?;
            let is_logged = matches!(factor.family, Family::LogNormal(_));
            rows.each(&view.values, |row, combination| {
                let found = answer(self, piece.places[row], combination);
                answers[piece.places[row] as usize] =
                    if is_logged { found.and_then(Answer::exponential) } else { found };
            });
        }
        // A term that is not a number is explained when it is drawn.
        answers.iter_mut().for_each(|answer| {
            _ = answer
                .take_if(|answer| answer.mean.is_some_and(f64::is_nan) || answer.variance.is_some_and(f64::is_nan))
        });
        Ok(())
    }

    /// By group. None unless all the evidence is linear and Gaussian.
    fn given(&self, view: &View, evidence: &Evidence) -> Option<Vec<Given>> {
        let (model, values) = (view.site.model, &view.values);
        let mut given = vec![Given::default(); evidence.n_groups];
        for (piece, groups) in evidence.pieces.iter().zip(&evidence.groups) {
            let gaussian = Gaussian::of(model, piece.factor)
                .filter(|_| model[piece.factor].bounds.is_none() && model[piece.factor].censoring.is_none())?;
            let (mut rows, mut places) =
                (view.noisy(self, &piece.domain, &gaussian.residual(), &gaussian)?, Vec::new());
            rows.each(values, |row, combination| {
                let residuals = &mut given[groups[row] as usize].residuals;
                places.push(residuals.len());
                residuals.push(combination.clone());
            });

            let Noise::Matrix { spread, over, matrix } = gaussian.noise else { continue };
            let cov = if spread == MatrixSpread::Cov { matrix } else { matrix.inverse(over) };
            let cov = Context::once(model, values).evaluate(&piece.domain.across(&over[1..], values), &cov);
            let (width, mut vectors) = (values.size(over[0]), FxHashMap::<_, Vec<usize>>::default());
            for (row, &group) in groups.iter().enumerate() {
                let earlier = vectors.entry((group, piece.domain.element(row) / width)).or_default();
                let pair = |&other: &usize| {
                    (places[row], places[other], cov[row * width + piece.domain.element(other) % width])
                };
                given[group as usize].shared_noise.extend(earlier.iter().map(pair));
                earlier.push(row);
            }
        }
        Some(given)
    }
}

/// Elements whose arguments are all known have the distribution that they were declared with.
fn fill_named(view: &View, piece: &Piece, answers: &mut [Option<Answer>]) -> Result<()> {
    let (model, values) = (view.site.model, &view.values);
    let factor = &model[piece.factor];
    let labels = match model[factor.node].values {
        ValueType::Number => 0..0,
        ValueType::Binary => 0..2,
        ValueType::Label(plate) => 1..values.axis(plate).size() + 1,
    };
    let width = values.count(&factor.own);
    Laws::new(Context::once(model, values), piece.factor, &piece.draws(model, values)).each(
        model,
        values,
        |row, mut law| {
            let probs: Vec<f64> = labels.clone().map(|label| law.log_density(&[label as f64]).exp()).collect();
            let marginal: Marginal = law.marginal(piece.domain.element(row) % width);
            answers[piece.places[row] as usize] = Some(Answer { probs, ..Answer::named(marginal) });
            Ok(())
        },
    )
}
