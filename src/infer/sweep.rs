//! The steps of a plan, compiled, and one pass through them.

use super::conjugate::Tally;
use super::exact::Part;
use super::gaussian::{Batch, Squares, Store, System};
use super::site::Site;
use crate::compile::{Block, Method, Plan, Update};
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
    System(System),
    Batch(Batch),
    Tally(Tally),
    Exact(Part),
}

impl Sweep {
    /// `solved` stands for the steps in closed form, if there is a posterior to draw from.
    pub fn new(site: &Site, plan: &Plan, solved: &[Part]) -> Result<Self> {
        let (mut kernels, mut store): (Vec<Kernel>, _) =
            (solved.iter().cloned().map(Kernel::Exact).collect(), Store::default());
        let is_estimate = plan.goal.is_estimate();
        for step in plan.steps.iter().filter(|step| is_estimate || step.method != Method::ClosedForm) {
            kernels.push(match &step.update {
                Update::Gaussian(block) => match suits_batch(site, block).then(|| Batch::new(site, block)).flatten() {
                    Some(batch) => Kernel::Batch(batch),
                    None => Kernel::System(System::new(site, block, is_estimate, &mut store)?),
                },
                Update::Conjugate(conjugate) => Kernel::Tally(Tally::new(site, conjugate, &store)?),
                Update::Scaled(..) | Update::Barren(_) => continue,
            });
        }
        Ok(Self { kernels, store })
    }

    pub fn len(&self) -> usize {
        self.kernels.len()
    }

    /// Draws each step in turn, from a stream of its own.
    pub fn draw(&mut self, site: &Site, values: &mut Values, streams: &mut [Rng]) -> Result<()> {
        self.kernels.iter_mut().zip(streams).try_for_each(|(kernel, rng)| match kernel {
            Kernel::System(system) => system.advance(site, values, Some(rng)),
            Kernel::Batch(batch) => batch.advance(site, values, Some(rng)),
            Kernel::Tally(tally) => tally.gather(site, values).and_then(|()| tally.draw(site, values, rng)),
            Kernel::Exact(part) => part.draw(site, values, rng),
        })
    }

    /// Moves each step in turn to its conditional mode.
    pub fn climb(&mut self, site: &Site, values: &mut Values) -> Result<()> {
        self.kernels.iter_mut().try_for_each(|kernel| match kernel {
            Kernel::System(system) => system.advance(site, values, None),
            Kernel::Batch(batch) => batch.advance(site, values, None),
            Kernel::Tally(tally) => tally.gather(site, values).and_then(|()| tally.mode(site, values)),
            Kernel::Exact(_) => Ok(()),
        })
    }
}

/// A matrix that never changes is better summed once, and factored as a sparse one.
fn suits_batch(site: &Site, block: &Block) -> bool {
    block.is_batched() && !block.factors.iter().all(|linear| Squares::has_fixed_matrix(site, linear))
}
