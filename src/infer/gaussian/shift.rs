//! A draw along one direction through several Gaussian nodes.

use rand::RngExt;
use rand_distr::StandardNormal;

use crate::compile::{Block, Plan, Shift, Slope, Update};
use crate::eval::{Evaluator, Values};
use crate::fault::Result;
use crate::infer::site::Site;
use crate::model::NodeId;
use crate::numeric::random::Rng;
use crate::numeric::vector::sum;

#[derive(Clone)]
pub struct Shifter {
    moves: Vec<(NodeId, f64)>,
    /// By factor: what each row adds to the precision of the distance, and to its product with the mean.
    sums: Vec<Evaluator>,
}

/// The shifts that can stand in for the step of a lone intercept, each with the precision that its rows give that step.
#[derive(Clone)]
pub struct Relief {
    shifts: Vec<(Shifter, Evaluator)>,
    has_begun: bool,
}

impl Relief {
    pub fn new(site: &Site, plan: &Plan, block: &Block) -> Option<Self> {
        let shifts = plan.steps.iter().filter_map(|step| match &step.update {
            Update::Shift(shift) if block.nodes == [shift.moves[0].0] => {
                shift.rival.as_ref().map(|rival| (Shifter::new(site, shift), site.context().scalar(rival)))
            }
            _ => None,
        });
        Some(Self { shifts: shifts.collect(), has_begun: false }).filter(|relief| !relief.shifts.is_empty())
    }

    /// Whether to skip the step. Neither precision depends on the intercept, so the choice leaves the posterior as it is.
    pub fn applies(&mut self, values: &Values) -> bool {
        let outruns =
            |(shifter, rival): &mut (Shifter, Evaluator)| rival.scalar(values) >= Shift::LEAD * shifter.law(values).1;
        // The first draw brings it near the data, however far out it starts.
        std::mem::replace(&mut self.has_begun, true) && self.shifts.iter_mut().any(outruns)
    }
}

impl Shifter {
    pub fn new(site: &Site, shift: &Shift) -> Self {
        let compile = |slope: &Slope| site.context().compile(&site.cells(&slope.gaussian), slope.terms());
        Self { moves: shift.moves.clone(), sums: shift.slopes.iter().map(compile).collect() }
    }

    /// The mean and the precision of the distance.
    pub fn law(&mut self, values: &Values) -> (f64, f64) {
        let (mut precision, mut pull) = (0.0, 0.0);
        for rows in &mut self.sums {
            rows.each(values, |chunk| {
                (precision, pull) = (precision + sum(chunk.column(0)), pull + sum(chunk.column(1)))
            });
        }
        (pull / precision, precision)
    }

    pub fn draw(&mut self, site: &Site, values: &mut Values, rng: &mut Rng) -> Result<()> {
        let (mean, precision) = self.law(values);
        // No prior bears on the direction, so the other steps will show that the posterior is improper.
        if precision == 0.0 {
            return Ok(());
        }
        let distance = mean + rng.sample::<f64, _>(StandardNormal) / precision.sqrt();
        if !distance.is_finite() {
            return Err(site.overflow(values, &Vec::from_iter(self.moves.iter().map(|&(node, _)| node))));
        }
        self.advance(values, distance);
        Ok(())
    }

    pub fn advance(&self, values: &mut Values, distance: f64) {
        for &(node, step) in &self.moves {
            values.get_mut(node).iter_mut().for_each(|value| *value += step * distance);
        }
    }
}
