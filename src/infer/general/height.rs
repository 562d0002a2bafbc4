//! The log density that a slice step sees, perhaps with the nodes of the next step integrated out.

use std::sync::Arc;

use super::interval::support;
use crate::compile::{Gaussian, General};
use crate::eval::{Evaluator, Values};
use crate::fault::Result;
use crate::infer::conjugate::Tally;
use crate::infer::gaussian::{Reader, Squares, Store, System};
use crate::infer::site::Site;
use crate::infer::tape::Tape;
use crate::model::{FactorId, NodeId, Term};

#[derive(Clone)]
pub struct Height {
    pub tape: Tape,
    shortcuts: Vec<Shortcut>,
    integrated: Vec<NodeId>,
    /// The shortcuts are the factors of the integrated block, all and only those.
    is_integrable: bool,
    /// The step's own nodes are in a residual, so its sum changes from point to point.
    sums_move: bool,
    /// The tape has only the priors of the step's own nodes.
    is_summed: bool,
}

pub enum Integrated<'a> {
    Nothing,
    Block(&'a mut System),
    Conjugate(&'a mut Tally),
}

/// A Gaussian factor whose sum of squares is at hand, so that it costs nothing per row.
#[derive(Clone)]
struct Shortcut {
    reader: Reader,
    scale: Evaluator,
    /// The spread as it is written, unless it cannot be negative. A precision hides the sign of an sd.
    spread: Option<Evaluator>,
    sum: f64,
}

impl Height {
    /// Without a store, every factor is on the tape.
    pub fn new(site: &Site, general: &General, store: Option<&Store>) -> Result<Self> {
        let (model, forms) = (site.model, &site.instance.forms);
        let (mut shortcuts, mut long, mut is_integrable, mut sums_move) = (Vec::new(), Vec::new(), true, false);
        for &id in &general.factors {
            let residual = Gaussian::of(model, id).map(|gaussian| gaussian.residual());
            let mentions = |nodes| residual.as_ref().is_some_and(|residual| forms.mentions(residual, nodes));
            // A sum in the step's own nodes pays only where the block can be integrated out of it.
            let strata = store.and_then(|store| store.get(&id));
            let strata = strata.filter(|_| mentions(&general.integrated) || !mentions(&general.nodes));
            let shortcut: Option<Vec<_>> = strata.and_then(|strata| {
                strata.iter().map(|squares| Shortcut::new(site, id, squares, &general.nodes)).collect()
            });
            is_integrable &= shortcut.is_some() == mentions(&general.integrated);
            sums_move |= shortcut.is_some() && mentions(&general.nodes);
            long.extend(shortcut.is_none().then_some(id));
            shortcuts.extend(shortcut.into_iter().flatten());
        }
        let tape =
            Tape::new(site, &[&general.nodes[..], &general.integrated].concat(), &long, &general.scores, None, false)?;
        let is_summed = general.scores.is_empty() && long.iter().all(|&id| general.nodes.contains(&model[id].node));
        Ok(Self { tape, shortcuts, integrated: general.integrated.clone(), is_integrable, sums_move, is_summed })
    }

    /// For elements that are independent, if the sums at hand make it quicker to move them one after another.
    pub fn summed(site: &Site, general: &General, store: &Store) -> Result<Option<Self>> {
        let count: usize = general.nodes.iter().map(|&node| site.scope.unknown.count(node)).sum();
        let strata: usize = general.factors.iter().filter_map(|id| store.get(id)).map(Vec::len).sum();
        let height = (count <= strata).then(|| Self::new(site, general, Some(store))).transpose()?;
        Ok(height.filter(|height| height.is_summed))
    }

    /// Takes in whatever other steps have changed.
    pub fn enter(&mut self, site: &Site, values: &mut Values, integrated: &Integrated) -> Result<()> {
        self.tape.enter(values);
        if let Integrated::Block(_) = integrated { Ok(()) } else { self.sum_squares(site, values) }
    }

    /// The marginal density is the joint over the conditional of what is integrated out, at its mean as at any point.
    pub fn total(&mut self, site: &Site, values: &mut Values, integrated: &mut Integrated) -> Result<f64> {
        let finite = |total: f64| if total.is_finite() { total } else { f64::NEG_INFINITY };
        let mut spreads = self.shortcuts.iter_mut().filter_map(|shortcut| shortcut.spread.as_mut());
        if spreads.any(|spread| spread.scalar(values) <= 0.0) {
            return Ok(f64::NEG_INFINITY);
        }
        let mut total = match integrated {
            Integrated::Nothing => 0.0,
            Integrated::Block(system) => {
                self.tape.settle(site.model, values);
                if self.is_integrable
                    && let Some(integral) = system.log_integral(site, values)?
                {
                    return Ok(finite(integral + self.tape.total(site.model, values, false)));
                }
                system.advance(site, values, None)?;
                -system.log_peak()
            }
            Integrated::Conjugate(tally) => {
                self.tape.settle(site.model, values);
                tally.gather(site, values)?;
                tally.pivot(site, values)?;
                -tally.log_density(values)
            }
        };
        if self.sums_move || matches!(integrated, Integrated::Block(_)) {
            self.sum_squares(site, values)?;
        }
        self.integrated.iter().for_each(|&node| self.tape.columns.gather_node(node, values, &mut self.tape.x));
        for Shortcut { reader, scale, sum, .. } in &mut self.shortcuts {
            let scale = scale.scalar(values);
            total += 0.5 * (reader.squares.count * scale.ln() - scale * *sum);
        }
        Ok(finite(total + self.tape.total(site.model, values, false)))
    }

    fn sum_squares(&mut self, site: &Site, values: &Values) -> Result<()> {
        let sum =
            |Shortcut { reader, sum, .. }: &mut Shortcut| reader.sum(site.model, values).map(|found| *sum = found);
        self.shortcuts.iter_mut().try_for_each(sum)
    }
}

impl Shortcut {
    /// None if the nodes could make the spread negative in some rows only.
    fn new(site: &Site, id: FactorId, squares: &Arc<Squares>, nodes: &[NodeId]) -> Option<Self> {
        let spread = &site.model[id].arguments[1].term;
        let spread = match nodes.iter().all(|&node| keeps_its_sign(site, spread, node)) {
            true => None,
            false => Some(spread.free().is_empty().then(|| site.context().scalar(spread))?),
        };
        Some(Self { reader: squares.reader(site), scale: site.context().scalar(&squares.scale), spread, sum: 0.0 })
    }
}

fn keeps_its_sign(site: &Site, spread: &Term, node: NodeId) -> bool {
    let (model, forms) = (site.model, &site.instance.forms);
    let is_positive = |own: FactorId| {
        let [lo, _] = support(model, &site.instance.values, own, |bound| model.constant(bound).is_some());
        model.constant(&lo).is_some_and(|lo| lo >= 0.0)
    };
    !forms.mentions(spread, &[node]) || model.factors_of(node).all(is_positive) && forms.monomials(spread, node).is_ok()
}
