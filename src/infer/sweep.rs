//! The steps of a plan, compiled, and one pass through them.

use rayon::prelude::*;

use super::conjugate::Tally;
use super::discrete::Network;
use super::exact::Part;
use super::gaussian::{Batch, Purpose, Relief, Shifter, Squares, Store, System};
use super::general::{Climb, Integrated, Joint, Slice, Troubles};
use super::site::Site;
use crate::compile::{Block, Linear, Method, Plan, Step, Update};
use crate::eval::Values;
use crate::fault::Result;
use crate::numeric::random::Rng;

#[derive(Clone)]
pub struct Sweep {
    kernels: Vec<Kernel>,
    pub store: Store,
}

#[derive(Clone)]
enum Kernel {
    /// Each with the step that comes first, while its own nodes are integrated out.
    System(Box<System>, Option<Box<Slice>>),
    Tally(Box<Tally>, Option<Box<Slice>>),
    Batch(Box<Batch>),
    Shift(Shifter),
    Intercept(Box<System>, Relief),
    Exact(Box<Part>),
    Labels(Box<Network>),
    Slice(Box<Slice>),
    Joint(Box<Joint>),
    Climb(Box<Climb>),
}

impl Sweep {
    /// `solved` stands for the steps in closed form, if there is a posterior to draw from. The steps adapt during the
    /// first `warmup` sweeps.
    pub fn new(site: &Site, plan: &Plan, solved: &[Part], warmup: usize) -> Result<Self> {
        let is_estimate = plan.goal.is_estimate();
        let steps: Vec<&Step> = plan
            .steps
            .iter()
            .filter(|step| step.method != Method::JunctionTree && (is_estimate || step.method != Method::ClosedForm))
            .collect();
        let collapsed = |place: usize| match steps.get(place.checked_sub(1)?) {
            Some(Step { method: Method::Collapsed, update: Update::General(general) }) => Some(general),
            _ => None,
        };
        // A batch sorts its observations, which can take as long as several sweeps.
        let batch = |(place, step): (usize, &&Step)| match &step.update {
            Update::Gaussian(block) if collapsed(place).is_none() && suits_batch(site, block) => {
                Batch::new(site, block, plan.is_relaxed(block))
            }
            _ => None,
        };
        let batches: Vec<Option<Batch>> = steps.par_iter().enumerate().map(batch).collect();
        // The blocks come first, since the other steps share their sufficient statistics.
        let (mut store, mut blocks) = (Store::default(), Vec::new());
        for ((place, step), batch) in steps.iter().enumerate().zip(batches) {
            let Update::Gaussian(block) = &step.update else { continue };
            let purpose = match collapsed(place) {
                Some(_) => Purpose::Marginal,
                None if is_estimate => Purpose::Answers,
                None => Purpose::Draws,
            };
            let mut system = || System::new(site, block, purpose, &mut store).map(Box::new);
            blocks.push(match (batch, Relief::new(site, plan, block).filter(|_| purpose == Purpose::Draws)) {
                (Some(batch), _) => Kernel::Batch(batch.into()),
                (None, Some(relief)) => Kernel::Intercept(system()?, relief),
                (None, None) => Kernel::System(system()?, None),
            });
        }

        let mut kernels: Vec<Kernel> = solved.iter().map(|part| Kernel::Exact(part.clone().into())).collect();
        let mut blocks = blocks.into_iter();
        for (place, step) in steps.iter().enumerate() {
            kernels.extend(match (&step.update, step.method) {
                (Update::Gaussian(_), _) => blocks.next(),
                (Update::Shift(shift), _) => Some(Kernel::Shift(Shifter::new(site, shift))),
                (Update::Conjugate(conjugate), _) => {
                    Some(Kernel::Tally(Tally::new(site, conjugate, &store)?.into(), None))
                }
                (Update::Discrete(sum), _) => Some(Kernel::Labels(Network::of(site, sum)?.into())),
                (Update::General(general), Method::Slice) => {
                    Some(Kernel::Slice(Slice::new(site, general, &store, warmup)?.into()))
                }
                (Update::General(general), Method::Nuts) => {
                    Some(Kernel::Joint(Joint::new(site, general, warmup)?.into()))
                }
                (Update::General(general), Method::Lbfgs) => Some(Kernel::Climb(Climb::new(site, general)?.into())),
                _ => None,
            });
            if let (Some(general), Some(Kernel::System(_, first) | Kernel::Tally(_, first))) =
                (collapsed(place), kernels.last_mut())
            {
                *first = Some(Slice::new(site, general, &store, warmup)?.into());
            }
        }
        Ok(Self { kernels, store })
    }

    pub fn len(&self) -> usize {
        self.kernels.len()
    }

    /// Draws each step in turn, from a stream of its own.
    pub fn draw(&mut self, site: &Site, values: &mut Values, streams: &mut [Rng]) -> Result<()> {
        self.kernels.iter_mut().zip(streams).try_for_each(|(kernel, rng)| match kernel {
            Kernel::System(system, first) => {
                first.iter_mut().try_for_each(|slice| slice.draw(site, values, Integrated::Block(system), rng))?;
                system.advance(site, values, Some(rng))
            }
            Kernel::Batch(batch) => batch.advance(site, values, Some(rng)),
            Kernel::Tally(tally, first) => {
                first.iter_mut().try_for_each(|slice| slice.draw(site, values, Integrated::Conjugate(tally), rng))?;
                tally.gather(site, values).and_then(|()| tally.draw(site, values, rng))
            }
            Kernel::Intercept(system, relief) => match relief.applies(values) {
                true => Ok(()),
                false => system.advance(site, values, Some(rng)),
            },
            Kernel::Shift(shifter) => shifter.draw(site, values, rng),
            Kernel::Exact(part) => part.draw(site, values, rng),
            Kernel::Labels(network) => network.draw(site, values, false, rng),
            Kernel::Slice(slice) => slice.draw(site, values, Integrated::Nothing, rng),
            Kernel::Joint(joint) => joint.draw(site, values, rng),
            Kernel::Climb(_) => Ok(()),
        })
    }

    /// Moves each step in turn to its conditional mode.
    pub fn climb(&mut self, site: &Site, values: &mut Values) -> Result<()> {
        self.kernels.iter_mut().try_for_each(|kernel| match kernel {
            Kernel::System(system, _) | Kernel::Intercept(system, _) => system.advance(site, values, None),
            Kernel::Batch(batch) => batch.advance(site, values, None),
            Kernel::Tally(tally, _) => tally.gather(site, values).and_then(|()| tally.mode(site, values)),
            Kernel::Climb(climb) => climb.run(site, values),
            Kernel::Shift(_) | Kernel::Exact(_) | Kernel::Labels(_) | Kernel::Slice(_) | Kernel::Joint(_) => Ok(()),
        })
    }

    /// Whether a search by gradient ran out of iterations.
    pub fn is_unfinished(&self) -> bool {
        self.kernels.iter().any(|kernel| matches!(kernel, Kernel::Climb(climb) if climb.is_unfinished))
    }

    /// By NUTS step.
    pub fn troubles(&self) -> Vec<Troubles> {
        let of_kernel =
            |kernel: &Kernel| if let Kernel::Joint(joint) = kernel { Some(joint.troubles.clone()) } else { None };
        self.kernels.iter().filter_map(of_kernel).collect()
    }
}

/// A matrix that never changes is better summed once, and factored as a sparse one.
fn suits_batch(site: &Site, block: &Block) -> bool {
    // A prior has too few rows for its strata to repay leaving the batch.
    let is_fixed = |linear: &Linear| match linear.is_prior(site.model, block) {
        true => Squares::has_fixed_matrix(site, linear),
        false => Squares::has_fixed_matrices(site, linear),
    };
    block.is_batched() && !block.factors.iter().all(is_fixed)
}
