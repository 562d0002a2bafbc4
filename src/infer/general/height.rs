//! The log density that a slice step sees, perhaps with the nodes of the next step integrated out.

use std::sync::Arc;

use super::interval::support;
use crate::compile::{Gaussian, General};
use crate::eval::{Evaluator, Values};
use crate::fault::Result;
use crate::infer::conjugate::Tally;
use crate::infer::gaussian::{Squares, Store, System};
use crate::infer::site::Site;
use crate::infer::tape::Tape;
use crate::model::{FactorId, NodeId};

#[derive(Clone)]
pub struct Height {
    pub tape: Tape,
    shortcuts: Vec<Shortcut>,
    integrated: Vec<NodeId>,
}

pub enum Integrated<'a> {
    Nothing,
    Block(&'a mut System),
    Conjugate(&'a mut Tally),
}

/// A Gaussian factor whose sum of squares is at hand, so that it costs nothing per row.
#[derive(Clone)]
struct Shortcut {
    squares: Arc<Squares>,
    scale: Evaluator,
    sum: f64,
    x: Vec<f64>,
}

impl Height {
    /// Without a store, every factor is on the tape.
    pub fn new(site: &Site, general: &General, store: Option<&Store>) -> Result<Self> {
        let (mut shortcuts, mut long) = (Vec::new(), Vec::new());
        for &id in &general.factors {
            match store.and_then(|store| store.get(&id)) {
                Some(squares) if general.nodes.iter().all(|&node| keeps_its_sign(site, id, node)) => {
                    let scale = site.context().scalar(&squares.scale);
                    shortcuts.push(Shortcut { squares: squares.clone(), scale, sum: 0.0, x: Vec::new() });
                }
                _ => long.push(id),
            }
        }
        let tape =
            Tape::new(site, &[&general.nodes[..], &general.integrated].concat(), &long, &general.scores, None, false)?;
        Ok(Self { tape, shortcuts, integrated: general.integrated.clone() })
    }

    /// Takes in whatever other steps have changed.
    pub fn enter(&mut self, site: &Site, values: &mut Values, integrated: &Integrated) -> Result<()> {
        self.tape.enter(values);
        if let Integrated::Block(_) = integrated { Ok(()) } else { self.sum_squares(site, values) }
    }

    /// The marginal density is the joint over the conditional of what is integrated out, at its mean as at any point.
    pub fn total(&mut self, site: &Site, values: &mut Values, integrated: &mut Integrated) -> Result<f64> {
        let mut total = match integrated {
            Integrated::Nothing => 0.0,
            Integrated::Block(system) => {
                self.tape.settle(site.model, values);
                system.advance(site, values, None)?;
                self.sum_squares(site, values)?;
                -system.log_peak()
            }
            Integrated::Conjugate(tally) => {
                self.tape.settle(site.model, values);
                tally.gather(site, values)?;
                tally.pivot(site, values)?;
                -tally.log_density(values)
            }
        };
        self.integrated.iter().for_each(|&node| self.tape.columns.gather_node(node, values, &mut self.tape.x));
        for Shortcut { squares, scale, sum, .. } in &mut self.shortcuts {
            let scale = scale.scalar(values);
            total += 0.5 * (squares.count * scale.ln() - scale * *sum);
        }
        total += self.tape.total(site.model, values, false);
        Ok(if total.is_finite() { total } else { f64::NEG_INFINITY })
    }

    fn sum_squares(&mut self, site: &Site, values: &Values) -> Result<()> {
        self.shortcuts.iter_mut().try_for_each(|Shortcut { squares, sum, x, .. }| {
            squares.sum(site.model, values, x).map(|found| *sum = found)
        })
    }
}

/// Whether a node can change nothing but the size of a factor's noise. A precision hides the sign of an sd.
fn keeps_its_sign(site: &Site, id: FactorId, node: NodeId) -> bool {
    let (model, forms) = (site.model, &site.instance.forms);
    let is_positive = |own: FactorId| {
        let [lo, _] = support(model, &site.instance.values, own, |bound| model.constant(bound).is_some());
        model.constant(&lo).is_some_and(|lo| lo >= 0.0)
    };
    Gaussian::of(model, id).is_some_and(|gaussian| {
        let spread = &model[id].arguments[1].term;
        let scales = || model.factors_of(node).all(is_positive) && forms.monomials(spread, node).is_ok();
        !forms.mentions(&gaussian.residual(), &[node]) && (!forms.mentions(spread, &[node]) || scales())
    })
}
