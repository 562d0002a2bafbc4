//! The declared steps that are woven into a centred chain where the data are weak.

use std::sync::Arc;

use nalgebra::DMatrix;

use super::Ways;
use super::digits::Digits;
use crate::compile::{Centring, Plan, Signal};
use crate::eval::Values;
use crate::fault::Result;
use crate::infer::fit::spread_over;
use crate::infer::site::Site;
use crate::infer::sweep::Sweep;
use crate::model::NodeId;
use crate::numeric::random::{Rng, stream};

/// The rows from which the strength of the data is judged: at least so many, and so many for each direction.
const FEWEST_SAMPLED: usize = 256;
const SAMPLED_FOR_EACH: usize = 16;

/// The declared steps of one chain. Warm-up settles which are taken, and how often.
pub struct Weave {
    centring: Arc<Centring>,
    ways: Ways,
    /// By change.
    strands: Vec<Option<Strand>>,
    digits: Digits,
    /// The seed and the path under which the steps have their streams.
    origin: [u64; 3],
    warmup: usize,
    made: usize,
}

struct Strand {
    sweep: Sweep,
    streams: Vec<Rng>,
    period: usize,
}

impl Weave {
    pub fn new(site: &Site, plan: &Plan, warmup: usize, origin: [u64; 3]) -> Option<Self> {
        let centring = plan.centring.clone()?;
        let (ways, digits) = (Ways::new(site, plan), Digits::new(site, &centring));
        let strands = centring.changes.iter().map(|_| None).collect();
        Some(Self { centring, ways, strands, digits, origin, warmup, made: 0 })
    }

    /// Follows each centred sweep.
    pub fn draw(&mut self, site: &Site, values: &mut Values) -> Result<()> {
        let (made, declared) = (self.made, site.instance.declared.expect("a centred plan has a centred instance"));
        let declared = || Site::new(declared, &declared.scope);
        self.digits.check(site, values)?;
        if (2..8).any(|eighths| self.warmup * eighths / 8 == made) {
            self.judge(site, &declared(), values)?;
        }
        self.made += 1;
        let mut due = self.strands.iter_mut().flatten().filter(|strand| made.is_multiple_of(strand.period)).peekable();
        if due.peek().is_some() {
            self.ways.to_declared.apply(values);
            due.try_for_each(|Strand { sweep, streams, .. }| sweep.draw(&declared(), values, streams))?;
            self.ways.to_held.apply(values);
        }
        Ok(())
    }

    /// The weakest that the data have looked decides, since a learnt spread may visit zero only now and then.
    fn judge(&mut self, site: &Site, declared: &Site, values: &Values) -> Result<()> {
        let [seed, chain, purpose] = self.origin;
        for ((change, strand), place) in self.centring.changes.iter().zip(&mut self.strands).zip(0..) {
            let strength: f64 = change.signals.iter().map(|signal| strength(site, change.node, signal, values)).sum();
            let period = ((strength / Centring::FAINT) as usize).max(1);
            match strand {
                _ if strength >= Centring::WEAK => {}
                Some(strand) => strand.period = strand.period.min(period),
                None => {
                    let sweep =
                        Sweep::new(declared, &change.woven, &[], self.warmup.saturating_sub(self.made) / period)?;
                    let streams =
                        (0..sweep.len() as u64).map(|step| stream(seed, &[chain, purpose, place, step])).collect();
                    *strand = Some(Strand { sweep, streams, period });
                }
            }
        }
        Ok(())
    }
}

/// The precision that the data give an average row of a node, over that of its prior: in the weakest direction, or in all
/// together if the weak ones do not matter.
fn strength(site: &Site, node: NodeId, signal: &Signal, values: &Values) -> f64 {
    let (all, width) = (site.cells(&signal.child), values.count(&signal.summed));
    let rows = spread_over(&all, FEWEST_SAMPLED.max(SAMPLED_FOR_EACH * width));
    let design = site.instance.context().array(&rows.across(&signal.summed, values), signal.coefficient.clone());
    let design = DMatrix::from_vec(width, rows.len(), design.into_vec(values));
    let precision = match design.norm_squared() {
        total if signal.can_shrink || !total.is_finite() => total,
        _ => (&design * design.transpose()).symmetric_eigenvalues().min(),
    };
    precision * (all.len() * width) as f64 / (rows.len() * site.scope.unknown.count(node)) as f64
}
