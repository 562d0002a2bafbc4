//! The steps of a Markov chain, or of a search for the mode: conjugate wherever they can be, and general for the rest.

use super::Planner;
use super::groups::MOST_ABSORBED;
use crate::compile::{Block, Cost, Discrete, Gaussian, General, Goal, Method, Plan, Separation, Step, Update};
use crate::distribution::Family;
use crate::fault::Fault;
use crate::model::{FactorId, NodeId};

/// The most elements under hidden labels for which several starts are tried.
const MOST_SOUGHT: f64 = 2000.0;

/// The nodes of a part, by the update that each has on its own.
#[derive(Default)]
struct Sorted {
    blocks: Vec<Block>,
    conjugates: Vec<Update>,
    refused: Vec<NodeId>,
}

impl Planner<'_> {
    /// Adds the steps of a part to the plan, with the reason for each node that has no conjugate update.
    pub(super) fn sweep(&self, whole: &[NodeId], plan: &mut Plan) -> Result<(), Fault> {
        let (goal, mut sorted, mut sum) = (plan.goal, Sorted::default(), self.sum(whole));
        let (cost, part) =
            (self.cost(&sum.nodes), Vec::from_iter(whole.iter().copied().filter(|node| !sum.nodes.contains(node))));
        let has_field = sum.scores.iter().any(|&place| self.model.field_of(place).is_some());
        let inside: Vec<NodeId> =
            part.iter().copied().filter(|&node| !self.model.is_discrete(node) && self.is_inside(node, &sum)).collect();
        let is_normalised =
            |&node: &NodeId| self.model.fields.iter().any(|field| self.unknowns_of(field).contains(&node));
        // A search, and the parameters of a field, cannot do without the sum.
        let needs_sum = goal.is_estimate() || inside.iter().any(is_normalised);
        sum.is_joint = needs_sum || cost <= Cost::Moderate;
        if cost == Cost::Untabulated && !needs_sum {
            sorted.refused = std::mem::take(&mut sum).nodes;
        }
        for &node in &part {
            let found = match self.is_gaussian(node) {
                true => self.block(vec![node]).map(|block| sorted.blocks.push(block)),
                false => self.conjugate(node).map(|conjugate| sorted.conjugates.push(Update::Conjugate(conjugate))),
            };
            if let Err(refusal) = found {
                self.check_solvable(node, goal)?;
                sorted.refused.push(node);
                plan.refusals.push((node, refusal));
            }
        }
        let stands_alone = |update: &Update| matches!(update, Update::Conjugate(conjugate) if conjugate.stands_alone(self.forms, self.facts));
        if goal != Goal::Sample && sorted.conjugates.iter().filter(|update| stands_alone(update)).count() == whole.len()
        {
            plan.steps.extend(sorted.conjugates.into_iter().map(|update| Step { method: Method::ClosedForm, update }));
            return Ok(());
        }
        let has_sum = !sum.nodes.is_empty() || !sum.scores.is_empty();
        let draw = |method| (!sum.nodes.is_empty()).then(|| Step { method, update: Update::Discrete(sum.clone()) });
        match goal.is_estimate() {
            true if has_sum => {
                plan.steps.extend(
                    (!part.is_empty())
                        .then(|| Step { method: Method::Lbfgs, update: Update::General(self.marginal(&part, &sum)) }),
                );
                plan.steps.extend(draw(Method::JunctionTree));
            }
            true => plan.steps.extend(self.search(&part, sorted)),
            false => {
                // The labels are drawn last, straight after any step that sums them out.
                plan.steps.extend(self.chain(
                    &part,
                    sorted,
                    (has_sum && (needs_sum || cost == Cost::Slight)).then_some(&sum),
                ));
                plan.steps.extend(draw(Method::Gibbs));
            }
        }
        if has_sum && sum.is_joint && !has_field && !inside.is_empty() && self.size(&inside) <= MOST_SOUGHT {
            plan.mixtures.push(self.marginal(&inside, &sum));
        }
        plan.sums.extend(has_sum.then_some(sum));
        Ok(())
    }

    /// Nodes with no conjugate update that are inside the `sum` move with it summed out, and the small ones with them.
    fn chain(
        &self,
        part: &[NodeId],
        Sorted { blocks, conjugates, refused }: Sorted,
        sum: Option<&Discrete>,
    ) -> Vec<Step> {
        let gibbs = |update| Step { method: Method::Gibbs, update };
        let blocks = self.joined_blocks(blocks);
        let multiplied = self.multiplied_scalars(blocks.iter().map(|(block, _)| block));
        let shifts = self.shifts(&Vec::from_iter(blocks.iter().map(|(block, _)| block)));
        let (mut stepped, mut continuous): (Vec<NodeId>, Vec<NodeId>) =
            refused.iter().partition(|&&node| self.model.is_discrete(node));
        let movable = continuous.iter().copied().chain(conjugates.iter().flat_map(Update::nodes));
        let candidates = Vec::from_iter(movable.flat_map(|node| self.candidates(node)));
        let blocks = blocks
            .into_iter()
            .map(|(block, cost)| (self.collapsible(&block, cost, &candidates), Update::Gaussian(block)));
        let conjugates =
            conjugates.into_iter().map(|update| (self.hyperparameters(&update, &candidates, &refused), update));
        let (mut steps, mut collapsed) = (Vec::new(), Vec::new());
        for (chosen, update) in blocks.chain(conjugates) {
            if chosen.is_empty() {
                steps.push(gibbs(update));
                continue;
            }
            continuous.retain(|&node| !chosen.iter().any(|own| own.node == node && own.element.is_none()));
            let general = self.collapsed(&chosen, &update);
            // What was integrated out is drawn at once, before any step can condition on its stale value.
            collapsed.push(Step { method: Method::Collapsed, update: Update::General(general) });
            collapsed.push(gibbs(update));
        }
        steps.append(&mut collapsed);
        steps.extend(shifts.into_iter().map(|shift| gibbs(Update::Shift(shift))));
        let is_inside =
            |&node: &NodeId| !self.model.is_discrete(node) && sum.is_some_and(|sum| self.is_inside(node, sum));
        let is_stepped = |node: &mut NodeId| !is_inside(node) && self.is_only_a_threshold(*node);
        stepped.extend(continuous.extract_if(.., is_stepped));
        let mut groups = self.entangled_groups(&continuous, &stepped);
        let is_covered = groups.iter().any(|group| multiplied.iter().all(|node| group.contains(node)));
        groups.extend((multiplied.len() > 1 && !is_covered).then_some(multiplied));
        let (summed, groups): (Vec<_>, Vec<_>) = groups.into_iter().partition(|group| group.iter().any(is_inside));
        for group in groups {
            let general = self.general(&group);
            let is_elementwise =
                matches!(group[..], [node] if general.separation.axes.len() == self.model[node].axes.len());
            let method = if is_elementwise { Method::Slice } else { Method::Nuts };
            steps.push(Step { method, update: Update::General(general) });
        }
        steps.extend(
            stepped.iter().map(|&node| Step { method: Method::Slice, update: Update::General(self.general(&[node])) }),
        );
        if let Some(sum) = sum.filter(|_| !summed.is_empty()) {
            let joins = |node: &NodeId| {
                summed.iter().any(|group| group.contains(node))
                    || is_inside(node) && self.size(&[*node]) <= MOST_ABSORBED
            };
            let nodes: Vec<NodeId> = part.iter().copied().filter(joins).collect();
            steps.push(Step { method: Method::Nuts, update: Update::General(self.marginal(&nodes, sum)) });
        }
        steps
    }

    fn search(&self, part: &[NodeId], Sorted { blocks, conjugates, refused }: Sorted) -> Vec<Step> {
        let by_gradient =
            |nodes: &[NodeId]| Step { method: Method::Lbfgs, update: Update::General(self.general(nodes)) };
        // The noise of observations can take turns with Gaussian blocks, whose own solvers keep more digits.
        let is_observed = |id: &FactorId| self.model[self.model[*id].node].is_observed();
        let is_noise = |&node: &NodeId| self.is_only_a_scale(node) && self.children(node).all(|id| is_observed(&id));
        if !refused.iter().all(is_noise) {
            return vec![by_gradient(part)];
        }
        let updates =
            self.joined_blocks(blocks).into_iter().map(|(block, _)| Update::Gaussian(block)).chain(conjugates);
        let modes = updates.map(|update| Step { method: Method::ConditionalMode, update });
        modes.chain((!refused.is_empty()).then(|| by_gradient(&refused))).collect()
    }

    /// Whether a node does nothing but multiply the noise of Gaussians.
    pub(super) fn is_only_a_scale(&self, node: NodeId) -> bool {
        let scales = |id: FactorId| {
            Gaussian::of(self.model, id).is_some_and(|gaussian| {
                let is_plain = self.model[id].bounds.is_none()
                    && self.model[id].censoring.is_none()
                    && !self.forms.mentions(&gaussian.mean, &[node]);
                is_plain && self.forms.monomials(gaussian.noise.term(), node).is_ok()
            })
        };
        !self.is_scored(node) && self.children(node).all(scales)
    }

    pub(super) fn children(&self, node: NodeId) -> impl Iterator<Item = FactorId> {
        self.touching[node.0].iter().copied().filter(move |&id| self.model[id].node != node)
    }

    pub(super) fn general(&self, nodes: &[NodeId]) -> General {
        let (model, factors) = (self.model, self.factors(nodes));
        let scores: Vec<usize> =
            (0..model.scores.len()).filter(|&at| self.forms.mentions(&model.scores[at].term, nodes)).collect();
        let separation = match *nodes {
            [node] if !model.factors_of(node).any(|id| model[id].ordered) => {
                let of_factor = |&id: &FactorId| {
                    let value = model.element(model[id].node);
                    self.forms.sole_positions(model[id].terms().chain([&value]), node, &model[id].indices)
                };
                let of_score =
                    |&at: &usize| self.forms.sole_positions([&model.scores[at].term], node, &model.scores[at].indices);
                let terms: Vec<_> = factors.iter().map(of_factor).chain(scores.iter().map(of_score)).collect();
                Separation::common(&terms, model[node].axes.len())
            }
            _ => Separation::default(),
        };
        General { nodes: nodes.to_vec(), factors, scores, separation, ..General::default() }
    }

    fn check_solvable(&self, node: NodeId, goal: Goal) -> Result<(), Fault> {
        let (name, factor) = (&self.model[node].name, &self.model[self.first_factor(node)]);
        let fault = if factor.family == Family::Multinomial {
            Fault::new(format!("`{name}` is a Multinomial with unknown counts, which no step can draw"))
                .help("give all of its counts, or declare the labels that they count as Categorical nodes")
        } else if factor.family.rank() > 0 && factor.family.constraint().is_some() && self.facts.ragged[node.0] {
            Fault::new(format!("`{name}` has values for only part of one draw of its {}", factor.family.name()))
                .help("give all of its elements, or none")
        } else if goal.is_estimate() && self.model.is_discrete(node) {
            Fault::new(format!("`{name}` is discrete and unknown, so the density has no gradient to climb"))
                .help("leave out `--method` to sample the posterior")
        } else {
            return Ok(());
        };
        Err(fault.at(factor.span, "declared here"))
    }
}
