//! Runs the chains, and shows each draw to whatever is keeping count.

use std::sync::atomic::{AtomicU64, Ordering};

use rayon::prelude::*;

use super::bind::Instance;
use super::centring::{Ways, Weave};
use super::exact::Solution;
use super::fit::Fit;
use super::forward::Pick;
use super::general::Troubles;
use super::predict::{Mixture, Target};
use super::replay::Replay;
use super::report::Recorder;
use super::site::Site;
use super::sweep::Sweep;
use super::{Meter, Progress, Settings, start};
use crate::compile::Plan;
use crate::eval::Values;
use crate::fault::Result;
use crate::numeric::random::{Rng, stream};
use crate::posterior::Sampling;

// What a chain's streams are for. With one each, asking for more never changes the draws of the rest.
const START: u64 = 0;
const STEP: u64 = 1;
const REPORT: u64 = 2;
const PREDICT: u64 = 3;
const KEEP: u64 = 4;
const WEAVE: u64 = 5;

/// The fit is an average over about this many draws.
const DRAWS_FOR_FIT: usize = 500;
const PROGRESS_REPORTS: usize = 500;

#[derive(Clone)]
pub struct Watchers {
    /// One for each chain.
    pub recorders: Vec<Recorder>,
    pub fit: Option<Fit>,
    /// By NUTS step.
    pub troubles: Vec<Troubles>,
    /// By target, unless it has a formula.
    pub mixtures: Vec<Option<Mixture>>,
}

/// One chain's steps, each with its stream.
struct Walker {
    sweep: Sweep,
    streams: Vec<Rng>,
    weave: Option<Weave>,
}

/// A chain on its own, which takes and gives the values of the declared model.
pub struct Chain<'a> {
    walker: Walker,
    centred: Option<(Instance<'a>, Ways)>,
}

#[derive(Clone)]
enum Mover<'a> {
    Sweep(Sweep),
    Replay(Replay<'a>),
}

/// Gives what the watchers of all the chains have seen.
#[expect(clippy::too_many_arguments, reason = "they are the parts of a run, which have nothing else in common")]
pub fn run(
    site: &Site,
    plan: &Plan,
    solution: &Solution,
    targets: &[Target],
    watchers: Watchers,
    sampling: Sampling,
    settings: &Settings,
    meter: Meter,
) -> Result<Watchers> {
    let Sampling { chains, warmup, draws, thin } = sampling;
    let (sweeps, done) = (warmup + draws * thin, AtomicU64::new(0));
    let (report_every, fit_every) = (sweeps.div_ceil(PROGRESS_REPORTS), (chains * draws).div_ceil(DRAWS_FOR_FIT));
    // A spare thread predicts from one draw while the next is made.
    let overlaps = !targets.is_empty() && rayon::current_num_threads() > chains;
    let run_chain = |place: usize, (mover, mut watchers): (Mover, Watchers), start: Option<Result<Values>>| {
        let (seed, chain) = (settings.seed, settings.chains[place]);
        let stream_for = |purpose: u64, place: usize| stream(seed, &[chain, purpose, place as u64]);
        let (mut walker, mut replay, mut values) = match mover {
            Mover::Sweep(sweep) => {
                let values = start.unwrap_or_else(|| find_start(site, plan, solution, [seed, chain]))?;
                (Some(Walker::new(site, plan, sweep, warmup, [seed, chain])), None, values)
            }
            Mover::Replay(replay) => (None, Some(replay), site.instance.values.clone()),
        };
        let mut predicting: Vec<Rng> = targets.iter().map(|target| stream_for(PREDICT, target.node().0)).collect();
        let mut recording = [stream_for(REPORT, 0), stream_for(KEEP, 0)];
        let Watchers { recorders, fit, mixtures, .. } = &mut watchers;
        recorders[0].chain = chain;
        let mut watch = |values: &Values, is_fitted: bool| {
            for ((mixture, target), rng) in mixtures.iter_mut().zip(targets).zip(&mut predicting) {
                mixture.iter_mut().try_for_each(|own| own.add(site.model, target, values, &mut Pick::Draw(rng)))?;
            }
            fit.iter_mut().filter(|_| is_fitted).try_for_each(|fit| fit.add(site.model, values))
        };
        let mut unseen: Option<(Values, bool)> = None;
        for made in (1..=sweeps).take_while(|_| !settings.stop.load(Ordering::Relaxed)) {
            let mut step = || walker.iter_mut().try_for_each(|walker| walker.step(site, &mut values));
            match unseen.take() {
                None => step()?,
                Some((last, is_fitted)) => {
                    let watch = &mut watch;
                    let (stepped, watched) = rayon::join(step, move || watch(&last, is_fitted));
                    watched.and(stepped)?;
                }
            }
            replay.iter_mut().try_for_each(|replay| replay.load(site.model, place * draws + made - 1, &mut values))?;
            if made % report_every == 0 {
                let done = done.fetch_add(report_every as u64, Ordering::Relaxed) + report_every as u64;
                meter(Progress {
                    done,
                    total: (chains as u64).saturating_mul(sweeps as u64),
                    warming_up: made <= warmup,
                });
            }
            if made <= warmup || (made - warmup) % thin != 0 {
                continue;
            }
            let is_fitted = ((made - warmup) / thin - 1) % fit_every == 0;
            match overlaps {
                true => unseen = Some((values.clone(), is_fitted)),
                false => watch(&values, is_fitted)?,
            }
            recorders[0].record(site.model, &mut values, &mut recording.each_mut().map(Pick::Draw))?;
        }
        unseen.into_iter().try_for_each(|(last, is_fitted)| watch(&last, is_fitted))?;
        Ok(Watchers { troubles: walker.map(|walker| walker.sweep.troubles()).unwrap_or_default(), ..watchers })
    };
    let mut starts = Vec::from_iter((0..chains).map(|_| None));
    let mover = match settings.stored.as_ref().and_then(|stored| Replay::new(site, plan, stored)) {
        Some(replay) => Mover::Replay(replay),
        None => {
            let first = || starts[0] = Some(find_start(site, plan, solution, [settings.seed, settings.chains[0]]));
            Mover::Sweep(rayon::join(|| Sweep::new(site, plan, &solution.parts, warmup), first).0?)
        }
    };
    let starts = rayon::iter::repeat_n((mover, watchers), chains).zip(starts);
    let finished: Vec<Result<Watchers>> =
        starts.enumerate().with_max_len(1).map(|(place, (parts, start))| run_chain(place, parts, start)).collect();
    // Merged in order, so that neither the sums nor the first fault depend on the threads.
    finished.into_iter().reduce(|all, next| Ok(all?.merged(next?))).expect("there is at least one chain")
}

impl<'a> Chain<'a> {
    /// Also gives where it starts.
    pub fn new(declared: &'a Instance, plan: &'a Plan, warmup: usize, seed: u64, chain: u64) -> Result<(Self, Values)> {
        let centred = declared.centred(plan)?;
        let instance = centred.as_ref().unwrap_or(declared);
        let site = Site::new(instance, &instance.scope);
        let solution = Solution::new(&site, plan)?;
        let sweep = Sweep::new(&site, plan, &solution.parts, warmup)?;
        let mut values = find_start(&site, plan, &solution, [seed, chain])?;
        let walker = Walker::new(&site, plan, sweep, warmup, [seed, chain]);
        let mut ways = Ways::new(&site, plan);
        ways.to_declared.apply(&mut values);
        Ok((Self { walker, centred: centred.map(|instance| (instance, ways)) }, values))
    }

    pub fn step(&mut self, declared: &Site, values: &mut Values) -> Result<()> {
        let Some((instance, ways)) = &mut self.centred else { return self.walker.step(declared, values) };
        ways.to_held.apply(values);
        self.walker.step(&Site::new(instance, &instance.scope), values).map(|()| ways.to_declared.apply(values))
    }
}

fn find_start(site: &Site, plan: &Plan, solution: &Solution, [seed, chain]: [u64; 2]) -> Result<Values> {
    match plan.is_exact() {
        true => Ok(solution.values.clone()),
        false => start::find(site, plan, &mut stream(seed, &[chain, START, 0])),
    }
}

impl Walker {
    fn new(site: &Site, plan: &Plan, sweep: Sweep, warmup: usize, [seed, chain]: [u64; 2]) -> Self {
        let streams = (0..sweep.len() as u64).map(|step| stream(seed, &[chain, STEP, step])).collect();
        Self { sweep, streams, weave: Weave::new(site, plan, warmup, [seed, chain, WEAVE]) }
    }

    fn step(&mut self, site: &Site, values: &mut Values) -> Result<()> {
        self.sweep.draw(site, values, &mut self.streams)?;
        self.weave.iter_mut().try_for_each(|weave| weave.draw(site, values))
    }
}

impl Watchers {
    fn merged(mut self, other: Self) -> Self {
        self.recorders.extend(other.recorders);
        self.troubles.iter_mut().zip(&other.troubles).for_each(|(troubles, more)| troubles.merge(more));
        self.fit.iter_mut().zip(&other.fit).for_each(|(fit, more)| fit.merge(more));
        let mixtures = self.mixtures.iter_mut().flatten().zip(other.mixtures.iter().flatten());
        mixtures.for_each(|(mixture, more)| mixture.merge(more));
        self
    }
}
