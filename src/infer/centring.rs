//! Chains of a centred model: the way between its values and the declared ones, and the declared steps that are woven in.

use std::sync::Arc;

use nalgebra::DMatrix;

use super::bind::{Instance, Request};
use super::fit::spread_over;
use super::forward::{Forward, Pick};
use super::site::Site;
use super::sweep::Sweep;
use super::tape::is_finite_somewhere;
use crate::compile::{self, Centring, Placement, Plan, Signal};
use crate::eval::{Domain, Evaluator, Values};
use crate::fault::Result;
use crate::model::{NodeId, Term};
use crate::numeric::random::{Rng, stream};

/// The rows from which the strength of the data is judged: at least so many, and so many for each direction.
const FEWEST_SAMPLED: usize = 256;
const SAMPLED_FOR_EACH: usize = 16;

/// A placed value keeps only some digits of the declared one, and none once its spread nears the rounding of its offset.
/// Priors that reach this spread in a few thousand draws may well reach that in a long chain.
const LEAST_SPREAD: f64 = 1e-7;
const MOST_PRIOR_DRAWS: usize = 1 << 12;
const MOST_DRAWN_ELEMENTS: usize = 1 << 15;

/// Centres what the data allow.
pub fn centred(instance: &Instance, plan: Plan, fewest_products: f64) -> Plan {
    compile::centred(instance.model, plan, fewest_products, &|node, placement, spread| {
        is_defined(instance, node, placement) && keeps_from_zero(instance, &spread)
    })
}

/// Whether every element of a node has a placement, from what is already inferred.
fn is_defined(instance: &Instance, node: NodeId, placement: &Placement) -> bool {
    let (known, term) = (&instance.scope.unknown, placement.applied(instance.model, node));
    let (read, domain) =
        (instance.forms.random_in([&term]), Domain::grid(&instance.model[node].axes, &instance.values));
    let needed =
        instance.trace(Some(known), &[Request { node, domain: domain.clone(), terms: vec![(term, Vec::new())] }]);
    needed.is_ok_and(|needed| read.iter().all(|&read| read == node || needed.count(read) == known.count(read)))
        && is_finite_somewhere(&Site::new(instance, &instance.scope), &domain, &placement.probe())
}

fn keeps_from_zero(instance: &Instance, spread: &Term) -> bool {
    let (model, mut values) = (instance.model, instance.values.clone());
    let above = [model.ancestors(spread.nodes().iter().copied(), |_| true), spread.nodes().to_vec()].concat();
    let drawn = instance.scope.unknown.only(|node| above.contains(&node));
    let draws = match model.node_ids().map(|node| drawn.count(node)).sum() {
        0 => 1,
        elements => MOST_DRAWN_ELEMENTS.div_ceil(elements).min(MOST_PRIOR_DRAWS),
    };
    let (mut forward, mut rng) = (Forward::new(instance, &drawn), stream(0, &[]));
    let mut evaluator = instance.context().array(&Domain::grid(spread.free(), &values), spread.clone());
    (0..draws).all(|_| {
        forward.run(model, &mut values, &mut Pick::Draw(&mut rng)).is_ok()
            && !evaluator.array(&values).iter().any(|&sd| sd < LEAST_SPREAD)
    })
}

/// Puts a term in the place of the unknown elements of each centred node.
#[derive(Clone)]
pub struct Conversion(Vec<(NodeId, Evaluator)>);

impl Conversion {
    pub fn to_held(site: &Site, plan: &Plan) -> Self {
        let changes = plan.centring.iter().flat_map(|centring| &centring.changes);
        Self::new(site, changes.map(|change| (change.node, &change.held)))
    }

    pub fn to_declared(site: &Site) -> Self {
        Self::new(site, site.model.declared.iter().map(|(node, term)| (*node, term)))
    }

    fn new<'t>(site: &Site, terms: impl Iterator<Item = (NodeId, &'t Term)>) -> Self {
        let compile = |(node, term): (NodeId, &Term)| {
            let all = Domain::grid(&site.model[node].axes, &site.instance.values);
            (node, site.context().array(&all.filter(site.scope.unknown.test(node)), term.clone()))
        };
        Self(terms.map(compile).collect())
    }

    pub fn apply(&mut self, values: &mut Values) {
        for (node, evaluator) in &mut self.0 {
            evaluator.update(values);
            let (mut found, stored) = (evaluator.cached(), values.get_mut(*node));
            for run in evaluator.domain().element_runs() {
                stored[run.clone()].copy_from_slice(found.split_off(..run.len()).expect("each row has a value"));
            }
        }
    }
}

/// The declared steps of one chain. Warm-up settles which are taken, and how often.
pub struct Weave {
    centring: Arc<Centring>,
    /// To the declared values and back.
    conversions: [Conversion; 2],
    /// By change.
    strands: Vec<Option<Strand>>,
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
        let conversions = [Conversion::to_declared(site), Conversion::to_held(site, plan)];
        let strands = centring.changes.iter().map(|_| None).collect();
        Some(Self { centring, conversions, strands, origin, warmup, made: 0 })
    }

    /// Follows each centred sweep.
    pub fn draw(&mut self, site: &Site, values: &mut Values) -> Result<()> {
        let (made, declared) = (self.made, site.instance.declared.expect("a centred plan has a centred instance"));
        let declared = || Site::new(declared, &declared.scope);
        if (2..8).any(|eighths| self.warmup * eighths / 8 == made) {
            self.judge(site, &declared(), values)?;
        }
        self.made += 1;
        let mut due = self.strands.iter_mut().flatten().filter(|strand| made.is_multiple_of(strand.period)).peekable();
        if due.peek().is_some() {
            self.conversions[0].apply(values);
            due.try_for_each(|Strand { sweep, streams, .. }| sweep.draw(&declared(), values, streams))?;
            self.conversions[1].apply(values);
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
