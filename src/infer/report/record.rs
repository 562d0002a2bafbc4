//! Keeps the draws of the reported elements within a budget, and describes them.

use rayon::prelude::*;

use crate::eval::{Domain, Evaluator, Values};
use crate::fault::{Fault, Result};
use crate::infer::bind::{Instance, Request};
use crate::infer::elements::Elements;
use crate::infer::forward::{Forward, Pick};
use crate::infer::site::Site;
use crate::model::{Model, Term};
use crate::numeric::gram::Gram;
use crate::posterior::diagnostics::{Description, Diagnoser};
use crate::posterior::{Sampling, Summaries, Summary};

/// The numbers kept over all chains. Past it the draws are thinned, though never below a few a chain.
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
    sources: Vec<Evaluator>,
    width: usize,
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
pub struct Draws<'a>(pub &'a [Recorder]);

impl Recorder {
    /// Records the elements, and after them the `extra` terms.
    pub fn new(
        instance: &Instance,
        elements: &[&Elements],
        extra: Vec<(Domain, Term)>,
        sampling: Sampling,
    ) -> Result<Self> {
        let (model, solved) = (instance.model, &instance.scope.unknown);
        let requests: Vec<Request> = elements.iter().map(|elements| elements.request(model)).collect();
        let needed = instance.trace(Some(solved), &requests)?;
        let forward = Forward::new(instance, &needed.without(solved));
        let scope = needed.into();
        let site = Site::new(instance, &scope);
        let terms =
            elements.iter().map(|elements| (elements.domain.clone(), model.element(elements.node))).chain(extra);
        let sources: Vec<Evaluator> = terms.map(|(domain, term)| site.context().array(&domain, term)).collect();

        let width: usize = sources.iter().map(|source| source.domain().len()).sum();
        let each_draw = width.saturating_mul(sampling.chains).max(1);
        if each_draw.saturating_mul(FEWEST_KEPT.min(sampling.draws)) > MOST_HELD {
            let message = format!(
                "the draws of {width} elements in {} chains do not fit the limit of {MOST_HELD} numbers",
                sampling.chains
            );
            return Err(Fault::new(message).help("name fewer nodes with --only, or run fewer chains"));
        }
        let stride = sampling.draws.div_ceil((BUDGET / each_draw).max(FEWEST_KEPT));
        let running = vec![[0.0; 2]; if stride > 1 { width } else { 0 }];
        Ok(Self {
            forward,
            sources,
            width,
            stride,
            to_keep: sampling.draws.div_ceil(stride),
            seen: 0,
            kept: Vec::new(),
            running,
        })
    }

    pub fn record(&mut self, model: &Model, values: &mut Values, pick: &mut Pick) -> Result<()> {
        self.forward.run(model, values, pick)?;
        if self.seen == 0 {
            self.kept.reserve_exact(self.to_keep * self.width);
        }
        let keeps = self.seen.is_multiple_of(self.stride);
        self.seen += 1;
        let (share, mut running) = (1.0 / self.seen as f64, self.running.iter_mut());
        for source in &mut self.sources {
            let found = source.array(values);
            if keeps {
                self.kept.extend_from_slice(found);
            }
            for (x, [mean, squares]) in found.iter().zip(&mut running) {
                let step = x - *mean;
                *mean += share * step;
                *squares += step * (x - *mean);
            }
        }
        Ok(())
    }

    /// The latest draw that was kept.
    pub fn last(&self) -> &[f64] {
        &self.kept[self.kept.len() - self.width..]
    }
}

impl Draws<'_> {
    /// Every recorded number in turn.
    pub fn describe(&self) -> Vec<Description> {
        let Some(first) = self.0.first() else { return Vec::new() };
        let count = self.0.len() * first.to_keep;
        let tile = |(diagnoser, columns): &mut (Diagnoser, Vec<f64>), start: usize| {
            let places = start..first.width.min(start + TILE);
            columns.resize(places.len() * count, 0.0);
            for (draw, row) in self.rows().enumerate() {
                row[places.clone()].iter().enumerate().for_each(|(place, &x)| columns[place * count + draw] = x);
            }
            places
                .zip(columns.chunks_exact(count))
                .map(|(place, column)| self.with_dropped(place, diagnoser.describe(column)))
                .collect::<Vec<_>>()
        };
        let starts = (0..first.width).into_par_iter().step_by(TILE);
        starts.map_init(|| (Diagnoser::new(self.0.len(), first.to_keep), Vec::new()), tile).flatten_iter().collect()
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
        let stride = self.0.first().map(|first| first.stride).filter(|&stride| stride > 1)?;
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
