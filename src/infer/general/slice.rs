//! A slice step. Elements that are independent given the rest move at once, and the others one after another.

use std::collections::BTreeMap;
use std::sync::Arc;

use rand::RngExt;

use super::height::{Height, Integrated};
use super::interval::{Interval, support};
use super::lanes::Lane;
use super::{runaway, stranded};
use crate::compile::General;
use crate::distribution::Family;
use crate::eval::{Domain, Evaluator, Values};
use crate::fault::Result;
use crate::infer::gaussian::{Store, address};
use crate::infer::site::Site;
use crate::infer::tape::Tape;
use crate::model::{FactorId, Index, NodeId};
use crate::numeric::random::Rng;
use crate::numeric::vector::dot;

/// Under a flat prior, a value this far out, or this near a bound, has run away.
const HORIZON: f64 = 1e60;
/// The draws of warm-up whose differences serve as directions.
const REMEMBERED: usize = 64;
/// Below this correlation, moves along them cost more than they gain.
const WEAK: f64 = 0.5;

#[derive(Clone)]
pub struct Slice {
    nodes: Vec<NodeId>,
    /// By column of the nodes, which the tape has first.
    lanes: Vec<Lane>,
    intervals: Vec<Interval>,
    /// The columns that move.
    moving: Vec<usize>,
    /// The columns that move at once, each with its place among the `heights`.
    rounds: Arc<Vec<Vec<(usize, usize)>>>,
    heights: Vec<f64>,
    /// By statement: its rows, and their least and greatest values.
    supports: Vec<(FactorId, Domain, [Evaluator; 2])>,
    height: Height,
    /// If they move one after another: the height where the last one came to rest in this sweep.
    resting: Option<f64>,
    /// By summand, if elements move at once: the height that each row adds to.
    readers: Vec<Evaluator>,
    /// Recent coordinates. Collapsed nodes are few and often correlated, so they also move along lines through these.
    past: Vec<Vec<f64>>,
    is_correlated: bool,
    warmup: usize,
    made: usize,
}

impl Slice {
    pub fn new(site: &Site, general: &General, store: &Store, warmup: usize) -> Result<Self> {
        let (model, values, separation) = (site.model, &site.instance.values, &general.separation);
        let (height, places) = match &separation.axes[..] {
            [] => (Height::new(site, general, Some(store))?, &[][..]),
            _ if let Some(height) = Height::summed(site, general, store)? => (height, &[][..]),
            places => (Height::new(site, general, None)?, places),
        };
        let axes = &model[general.nodes[0]].axes;
        let apart: Vec<Index> = places.iter().map(|&place| axes[place]).collect();
        let reader = |(place, rows): (usize, Domain)| {
            site.context().array(&rows, address(values, apart.iter().zip(&separation.positions[place])))
        };
        let summands =
            if apart.is_empty() { Vec::new() } else { Tape::summands(site, &general.factors, &general.scores) };
        let bounds = |id: FactorId| {
            let terms = support(model, values, id, |bound| !site.instance.forms.mentions(bound, &general.nodes));
            (id, site.domain(id).clone(), terms.map(|term| site.context().array(site.domain(id), term)))
        };

        let count = general.nodes.iter().map(|&node| site.scope.unknown.count(node)).sum();
        let (mut rounds, mut lanes, mut moving) = (BTreeMap::<_, Vec<_>>::new(), Vec::new(), Vec::new());
        for (column, (node, element)) in (0..count).map(|column| (column, height.tape.columns.element(column))) {
            let (mut own, mut rest) = (0, element);
            for &place in places {
                let (size, stride) = (values.size(axes[place]), values.count(&axes[place + 1..]));
                (own, rest) = (own * size + element / stride % size, rest - element / stride % size * stride);
            }
            if general.moves(node, element) {
                rounds.entry((node, rest)).or_default().push((column, own));
                moving.push(column);
            }
            let is_flat = model.factors_of(node).any(|id| model[id].family == Family::Flat);
            lanes.push(Lane::new(model.is_discrete(node), is_flat));
        }
        Ok(Self {
            nodes: general.nodes.clone(),
            lanes,
            intervals: vec![Interval::WHOLE_LINE; count],
            moving,
            rounds: Arc::new(rounds.into_values().collect()),
            heights: vec![0.0; values.count(&apart)],
            supports: general.nodes.iter().flat_map(|&node| model.factors_of(node)).map(bounds).collect(),
            height,
            resting: None,
            readers: summands.into_iter().map(reader).collect(),
            past: Vec::new(),
            is_correlated: true,
            warmup,
            made: 0,
        })
    }

    pub fn draw(&mut self, site: &Site, values: &mut Values, mut integrated: Integrated, rng: &mut Rng) -> Result<()> {
        self.height.enter(site, values, &integrated)?;
        for (id, rows, [lo, hi]) in &mut self.supports {
            let columns = self.height.tape.columns.of(site.model[*id].node);
            for (row, (&lo, &hi)) in lo.array(values).iter().zip(hi.array(values)).enumerate() {
                self.intervals
                    .get_mut(columns[rows.element(row)] as usize)
                    .into_iter()
                    .for_each(|interval| *interval = Interval { lo, hi });
            }
        }
        (self.made, self.resting) = (self.made + 1, None);
        for round in self.rounds.clone().iter() {
            self.update(site, values, round, &mut integrated, rng)?;
        }
        if self.moving.len() > 1 && !matches!(integrated, Integrated::Nothing) {
            self.cross(site, values, &mut integrated, rng);
        }
        self.height.tape.settle(site.model, values);
        self.check_bounded(site)
    }

    fn update(
        &mut self,
        site: &Site,
        values: &mut Values,
        round: &[(usize, usize)],
        integrated: &mut Integrated,
        rng: &mut Rng,
    ) -> Result<()> {
        round
            .iter()
            .for_each(|&(column, _)| self.lanes[column].begin(self.height.tape.x[column], self.intervals[column], rng));
        let (node, _) = self.height.tape.columns.element(round[0].0);
        loop {
            let tape = &mut self.height.tape;
            round.iter().for_each(|&(column, _)| tape.x[column] = self.lanes[column].value());
            tape.columns.scatter_node(node, &tape.x, values);
            if round.iter().all(|&(column, _)| self.lanes[column].is_done()) {
                break;
            }
            let mut trouble = None;
            if let Some(height) = self.resting.take() {
                self.heights[0] = height;
            } else if self.readers.is_empty() {
                self.heights[0] = self.height.total(site, values, integrated).unwrap_or_else(|fault| {
                    trouble = Some(fault);
                    f64::NEG_INFINITY
                });
            } else {
                self.by_element(site, values);
            }
            if !round.iter().all(|&(column, own)| self.lanes[column].hear(self.heights[own], rng)) {
                return Err(trouble.unwrap_or_else(|| stranded(site, values, &[node])));
            }
        }
        self.resting = (self.readers.is_empty() && self.lanes[round[0].0].has_moved()).then(|| self.heights[0]);
        if self.made <= self.warmup {
            round.iter().for_each(|&(column, _)| self.lanes[column].adapt(self.made, self.warmup));
        }
        Ok(())
    }

    /// Moves all the elements along the difference of two earlier draws.
    fn cross(&mut self, site: &Site, values: &mut Values, integrated: &mut Integrated, rng: &mut Rng) {
        let start: Vec<f64> =
            self.moving.iter().map(|&column| self.intervals[column].unconstrain(self.height.tape.x[column])).collect();
        let count = self.past.len();
        if count > 1 && self.is_correlated {
            let first = rng.random_range(0..count);
            let (from, to) = (&self.past[first], &self.past[(first + rng.random_range(1..count)) % count]);
            let mut lane = Lane::new(false, true);
            lane.begin(0.0, Interval::WHOLE_LINE, rng);
            loop {
                let (length, tape, mut log_jacobian) = (lane.value(), &mut self.height.tape, 0.0);
                for (at, &column) in self.moving.iter().enumerate() {
                    let (x, log_slope) = self.intervals[column].constrain(start[at] + length * (to[at] - from[at]));
                    (tape.x[column], log_jacobian) = (x, log_jacobian + log_slope);
                }
                self.nodes.iter().for_each(|&node| tape.columns.scatter_node(node, &tape.x, values));
                let mut height = || {
                    let resting = self.resting.take();
                    resting.unwrap_or_else(|| self.height.total(site, values, integrated).unwrap_or(f64::NEG_INFINITY))
                };
                if lane.is_done() || !lane.hear(height() + log_jacobian, rng) {
                    break;
                }
            }
        }
        match count {
            _ if self.made > self.warmup => {}
            REMEMBERED => self.past[self.made % REMEMBERED] = start,
            _ => self.past.push(start),
        }
        if self.made <= self.warmup && self.made.is_multiple_of(REMEMBERED) && self.made > REMEMBERED {
            self.is_correlated = has_correlation(&self.past);
        }
    }

    fn by_element(&mut self, site: &Site, values: &mut Values) {
        let Self { heights, readers, height, .. } = self;
        readers.iter_mut().for_each(|reader| _ = reader.update(values));
        heights.fill(0.0);
        height.tape.each(site.model, values, |place, rows| {
            for (&at, height) in readers[place].cached().iter().zip(rows).filter(|(at, _)| **at >= 0.0) {
                heights.get_mut(at as usize).into_iter().for_each(|total| *total += height);
            }
        });
    }

    fn check_bounded(&self, site: &Site) -> Result<()> {
        let tape = &self.height.tape;
        let has_run = |&column: &usize| {
            let (x, Interval { lo, hi }) = (tape.x[column], self.intervals[column]);
            x.abs() > HORIZON || (lo == 0.0 || hi == 0.0) && x.abs() < 1.0 / HORIZON
        };
        let factors = self.supports.iter().map(|(id, ..)| &site.model[*id]);
        let flat = factors.filter(|factor| factor.family == Family::Flat && !site.model.is_discrete(factor.node));
        match flat.flat_map(|factor| tape.columns.range(factor.node)).find(has_run) {
            Some(column) => Err(runaway(site, &[tape.columns.element(column)])),
            None => Ok(()),
        }
    }
}

/// Whether some two coordinates of these points are more than weakly correlated.
fn has_correlation(points: &[Vec<f64>]) -> bool {
    let centred = |column: usize| {
        let mean = points.iter().map(|point| point[column]).sum::<f64>() / points.len() as f64;
        Vec::from_iter(points.iter().map(|point| point[column] - mean))
    };
    let columns = Vec::from_iter((0..points[0].len()).map(centred));
    let is_weak = |a: &[f64], b: &[f64]| dot(a, b).abs() < WEAK * dot(a, a).sqrt() * dot(b, b).sqrt();
    columns.iter().enumerate().any(|(place, a)| !columns[..place].iter().all(|b| is_weak(a, b)))
}
