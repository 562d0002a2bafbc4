//! Keeps the draws of the reported elements within a budget, and describes them.

use rayon::prelude::*;

use crate::eval::{Evaluator, Values};
use crate::fault::{Fault, Result};
use crate::infer::bind::{Instance, Request};
use crate::infer::forward::{Forward, Pick};
use crate::infer::site::Site;
use crate::memory;
use crate::model::Model;
use crate::numeric::gram::Gram;
use crate::posterior::diagnostics::{Description, Diagnoser};
use crate::posterior::{Packed, Sampling, Summaries, Summary};

/// The numbers kept over all chains, memory allowing. Past it the draws are thinned, though never below a few a chain.
const BUDGET: usize = 1 << 26;
const FEWEST_KEPT: usize = 4;
const MOST_HELD: usize = 1 << 28;

/// Elements that are described together, so that each cache line of a draw is read once.
const TILE: usize = 16;

/// One chain's draws.
#[derive(Clone)]
pub struct Recorder {
    /// For the elements that no observation depends on.
    forward: Forward,
    /// For the further elements that are only kept.
    further: Forward,
    sources: Vec<Evaluator>,
    width: usize,
    described: usize,
    pub chain: u64,
    /// One draw in so many is kept.
    stride: usize,
    to_keep: usize,
    seen: usize,
    /// Draw after draw.
    kept: Vec<f64>,
    /// By element, if draws are dropped: the running mean and sum of squares about it.
    running: Vec<[f64; 2]>,
}

/// The draws of all the chains.
pub struct Recording<'a>(pub &'a [Recorder]);

impl Recorder {
    /// Records the one term of each request: first those that are described, and then those that are only kept.
    pub fn new(instance: &Instance, described: &[Request], kept: &[Request], sampling: Sampling) -> Result<Self> {
        let solved = &instance.scope.unknown;
        let needed = instance.trace(Some(solved), described)?;
        let all = if kept.is_empty() { needed.clone() } else { instance.trace(Some(&needed), kept)? };
        let (forward, further) =
            (Forward::new(instance, &needed.without(solved)), Forward::new(instance, &all.without(&needed)));
        let scope = all.into();
        let site = Site::new(instance, &scope);
        let source = |request: &Request| site.context().array(&request.domain, request.terms[0].0.clone());
        let sources: Vec<Evaluator> = described.iter().chain(kept).map(source).collect();
        let width: usize = sources.iter().map(|source| source.domain().len()).sum();
        let described = described.iter().map(|request| request.domain.len()).sum();
        let each_draw = width.saturating_mul(sampling.chains).max(1);
        let most = memory::room(MOST_HELD, 16);
        if each_draw.saturating_mul(FEWEST_KEPT.min(sampling.draws)) > most {
            let message = format!(
                "the draws of {width} elements in {} chains do not fit the limit of {most} numbers",
                sampling.chains
            );
            return Err(Fault::new(message).help("name fewer nodes with --only, or run fewer chains"));
        }
        let stride = sampling.draws.div_ceil((memory::room(BUDGET, 32) / each_draw).max(FEWEST_KEPT));
        Ok(Self {
            forward,
            further,
            sources,
            width,
            described,
            chain: 0,
            stride,
            to_keep: sampling.draws.div_ceil(stride),
            seen: 0,
            kept: Vec::new(),
            running: Vec::new(),
        })
    }

    /// What is only kept has a stream of its own, so that keeping it changes no other draw.
    pub fn record(&mut self, model: &Model, values: &mut Values, [pick, further]: &mut [Pick; 2]) -> Result<()> {
        self.forward.run(model, values, pick)?;
        self.further.run(model, values, further)?;
        if self.seen == 0 {
            self.kept.reserve_exact(self.to_keep * self.width);
            self.running = vec![[0.0; 2]; if self.stride > 1 { self.width } else { 0 }];
        }
        let keeps = self.seen.is_multiple_of(self.stride);
        self.seen += 1;
        let (share, mut running) = (1.0 / self.seen as f64, self.running.iter_mut());
        let mut add = |found: &[f64]| {
            if keeps {
                self.kept.extend_from_slice(found);
            }
            for (x, [mean, squares]) in found.iter().zip(&mut running) {
                let step = x - *mean;
                *mean += share * step;
                *squares += step * (x - *mean);
            }
        };
        for source in &mut self.sources {
            // This reads a whole node where it lies, where `array` would hold a copy.
            source.invalidate();
            source.visit_if_changed(values, &mut add);
        }
        Ok(())
    }

    /// Of chains that were cut short, keeps those that give the most draws at one length. Gives the sampling that they
    /// amount to, unless there is no draw.
    pub fn trim(all: &mut Vec<Self>, sampling: Sampling) -> Option<Sampling> {
        let length = |recorder: &Self| recorder.seen.div_ceil(recorder.stride);
        let total = |&each: &usize| each * all.iter().filter(|recorder| length(recorder) >= each).count();
        let each = all.iter().map(length).max_by_key(total).filter(|&each| each > 0)?;
        all.retain(|recorder| length(recorder) >= each);
        for recorder in all.iter_mut() {
            recorder.kept.truncate(each * recorder.width);
            (recorder.to_keep, recorder.running) = (each, Vec::new());
        }
        Some(Sampling { chains: all.len(), draws: (each - 1) * all[0].stride + 1, ..sampling })
    }

    /// The latest draw that was kept.
    pub fn last(&self) -> &[f64] {
        &self.kept[self.kept.len() - self.width..]
    }
}

impl Recording<'_> {
    /// Each of the numbers that are to be described.
    pub fn describe(&self) -> Vec<Packed> {
        let Some(first) = self.0.first() else { return Vec::new() };
        let count = self.0.len() * first.to_keep;
        let tile = |(diagnoser, columns): &mut (Diagnoser, Vec<f64>), (tile, out): (usize, &mut [Packed])| {
            let places = tile * TILE..tile * TILE + out.len();
            columns.resize(places.len() * count, 0.0);
            for (draw, row) in self.rows().enumerate() {
                row[places.clone()].iter().enumerate().for_each(|(place, &x)| columns[place * count + draw] = x);
            }
            for ((out, place), column) in out.iter_mut().zip(places).zip(columns.chunks_exact(count)) {
                *out = self.with_dropped(place, diagnoser.describe(column)).into();
            }
        };
        let mut described = vec![Packed::default(); first.described];
        let start = || (Diagnoser::new(self.0.len(), first.to_keep), Vec::new());
        described.par_chunks_mut(TILE).enumerate().for_each_init(start, tile);
        described
    }

    pub fn width(&self) -> usize {
        self.0[0].width
    }

    /// The chains, how many draws each has kept, and their stride.
    pub fn shape(&self) -> (Vec<u64>, usize, usize) {
        (self.0.iter().map(|recorder| recorder.chain).collect(), self.0[0].to_keep, self.0[0].stride)
    }

    /// Some numbers of every draw.
    pub fn columns(&self, places: std::ops::Range<usize>) -> Vec<f64> {
        let mut found = Vec::with_capacity(self.0.len() * self.0[0].to_keep * places.len());
        self.rows().for_each(|row| found.extend_from_slice(&row[places.clone()]));
        found
    }

    /// How often an element took each of these values.
    pub fn frequencies(&self, place: usize, labels: &[(f64, String)]) -> Option<Summary> {
        let share =
            |value: f64| self.rows().filter(|row| row[place] == value).count() as f64 / self.rows().count() as f64;
        let (labels, probs) = labels.iter().map(|(value, label)| (label.clone(), share(*value))).unzip();
        Summaries::of_probs(labels, probs).iter().next()
    }

    /// Among the first so many elements, row by row.
    pub fn covariances(&self, side: usize) -> Vec<Option<f64>> {
        let count = self.rows().count();
        let mut columns: Vec<f64> = (0..side).flat_map(|place| self.rows().map(move |row| row[place])).collect();
        for column in columns.chunks_exact_mut(count.max(1)) {
            let mean = column.iter().sum::<f64>() / count as f64;
            column.iter_mut().for_each(|x| *x -= mean);
        }
        let mut gram = Gram::new(side);
        gram.add(&columns, count, count);
        (0..side * side).map(|cell| Some(gram.get(cell / side, cell % side) / (count as f64 - 1.0))).collect()
    }

    /// Says so if draws were dropped.
    pub fn note(&self) -> Option<String> {
        let stride = self.0.first().filter(|first| !first.running.is_empty())?.stride;
        Some(format!(
            "To save memory, quantiles and diagnostics come from one draw in {stride}; means and standard deviations \
             use them all. With --only, fewer nodes keep more draws."
        ))
    }

    fn rows(&self) -> impl Iterator<Item = &[f64]> {
        self.0.iter().flat_map(|recorder| recorder.kept.chunks_exact(recorder.width.max(1)))
    }

    /// Replaces the moments of the kept draws with those of all.
    fn with_dropped(&self, place: usize, description: Description) -> Description {
        if self.0[0].running.is_empty() {
            return description;
        }
        let (chains, each) = (self.0.len() as f64, self.0[0].seen as f64);
        let running = || self.0.iter().map(|recorder| recorder.running[place]);
        let mean = running().map(|[mean, _]| mean).sum::<f64>() / chains;
        let squares: f64 = running().map(|[own, squares]| squares + each * (own - mean).powi(2)).sum();
        Description { mean, sd: (squares / (chains * each - 1.0)).sqrt(), ..description }
    }
}
