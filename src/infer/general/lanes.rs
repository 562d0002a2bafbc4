//! Slice sampling of many independent numbers in step with one another: by stepping out and shrinking, and once
//! warm-up has given a guide, by shrinking its quantiles.

use rand::RngExt;
use rand_distr::Exp1;

use super::guide::{Fitting, Guide};
use super::interval::Interval;
use crate::numeric::random::Rng;

/// The most widths that an interval may grow to.
const MOST_STEPS: u32 = 32;

/// An interval that has shrunk this often holds nothing but the point that it started from.
const MOST_SHRINKS: u32 = 200;

/// A width is this many typical moves, averaged over about `MEMORY` of them.
const MOVES_IN_A_WIDTH: f64 = 4.0;
const MEMORY: f64 = 30.0;

/// One number's update, which asks for the density at one point after another.
#[derive(Clone)]
pub struct Lane {
    support: Interval,
    is_discrete: bool,
    width: f64,
    guide: Option<Guide>,
    /// Absent if the lane is never to have a guide.
    fitting: Option<Fitting>,
    phase: Phase,
    /// The value at the start, which its coordinate gives only to within rounding.
    origin: f64,
    /// Coordinates: of the start, the ends of the interval, and the point being tried. With a guide, the ends are ranks.
    start: f64,
    left: f64,
    right: f64,
    tried: f64,
    /// At the point being tried.
    rank: f64,
    log_slope: f64,
    level: f64,
    steps_left: u32,
    steps_right: u32,
}

#[derive(Clone, Copy, PartialEq)]
enum Phase {
    Start,
    Left,
    Right,
    Shrink(u32),
    Done,
}

impl Lane {
    /// Only stepping out runs away fast enough to show that a posterior is improper, so one that `may_run` keeps to it.
    pub fn new(is_discrete: bool, may_run: bool) -> Self {
        let (support, width, phase) = (Interval { lo: 0.0, hi: 0.0 }, 2.0, Phase::Done);
        Self {
            support,
            is_discrete,
            width,
            guide: None,
            fitting: (!is_discrete && !may_run).then(Fitting::default),
            phase,
            origin: 0.0,
            start: 0.0,
            left: 0.0,
            right: 0.0,
            tried: 0.0,
            rank: 0.0,
            log_slope: 0.0,
            level: 0.0,
            steps_left: 0,
            steps_right: 0,
        }
    }

    /// A whole number stands for the unit interval above it.
    pub fn begin(&mut self, x: f64, support: Interval, rng: &mut Rng) {
        (self.support, self.origin) = (support, x);
        self.start = if self.is_discrete { x + rng.random::<f64>() * (1.0 - 1e-6) } else { support.unconstrain(x) };
        (self.tried, self.phase) = (self.start, Phase::Start);
    }

    pub fn is_done(&self) -> bool {
        self.phase == Phase::Done
    }

    /// The value whose density it needs next, or in the end the new value.
    pub fn value(&mut self) -> f64 {
        let (x, log_slope) =
            if self.is_discrete { (self.tried.floor(), 0.0) } else { self.support.constrain(self.tried) };
        self.log_slope = log_slope;
        if self.tried == self.start && self.support.lo < self.origin && self.origin < self.support.hi {
            self.origin
        } else {
            x
        }
    }

    /// Takes the log density at `value`. False if that is the start, and it has none.
    pub fn hear(&mut self, log_density: f64, rng: &mut Rng) -> bool {
        let height = log_density + self.log_slope - self.guide.map_or(0.0, |guide| guide.log_density(self.tried));
        let is_inside = height >= self.level && self.tried.is_finite();
        match self.phase {
            Phase::Start if !height.is_finite() => return false,
            Phase::Start => self.open(height, rng),
            Phase::Left if is_inside => (self.left, self.steps_left) = (self.left - self.width, self.steps_left - 1),
            Phase::Left => self.steps_left = 0,
            Phase::Right if is_inside => {
                (self.right, self.steps_right) = (self.right + self.width, self.steps_right - 1)
            }
            Phase::Right => self.steps_right = 0,
            Phase::Shrink(MOST_SHRINKS) => (self.tried, self.phase) = (self.start, Phase::Done),
            Phase::Shrink(_) if is_inside => self.phase = Phase::Done,
            Phase::Shrink(_) => *if self.tried < self.start { &mut self.left } else { &mut self.right } = self.rank,
            Phase::Done => {}
        }
        let mut anywhere = |rng: &mut Rng| {
            self.rank = self.left + rng.random::<f64>() * (self.right - self.left);
            self.guide.map_or(self.rank, |guide| guide.at(self.rank))
        };
        (self.phase, self.tried) = match self.phase {
            Phase::Done => return true,
            Phase::Shrink(count) => (Phase::Shrink(count + 1), anywhere(rng)),
            _ if self.steps_left > 0 => (Phase::Left, self.left),
            _ if self.steps_right > 0 => (Phase::Right, self.right),
            _ => (Phase::Shrink(0), anywhere(rng)),
        };
        true
    }

    /// Whether it ended on the point whose density it heard last.
    pub fn has_moved(&self) -> bool {
        self.tried != self.start
    }

    /// Learns from the move just made, which was the `count`th of so many in `warmup`.
    pub fn adapt(&mut self, count: usize, warmup: usize) {
        self.guide = self.fitting.as_mut().and_then(|fitting| fitting.add(self.tried, count, warmup)).or(self.guide);
        let wanted = MOVES_IN_A_WIDTH * (self.tried - self.start).abs();
        self.width += (wanted - self.width) / (count as f64 + 1.0).min(MEMORY);
        self.width = self.width.clamp(if self.is_discrete { 2.0 } else { 1e-200 }, 1e200);
    }

    fn open(&mut self, height: f64, rng: &mut Rng) {
        self.level = height - rng.sample::<f64, _>(Exp1);
        let Interval { lo, hi } = self.support;
        if self.guide.is_some() {
            (self.left, self.right, self.steps_left, self.steps_right) = (-1.0, 1.0, 0, 0);
            return;
        }
        if self.is_discrete && (hi - lo).is_finite() {
            (self.left, self.right, self.steps_left, self.steps_right) = (lo.ceil(), hi.floor() + 1.0, 0, 0);
            return;
        }
        self.left = self.start - self.width * rng.random::<f64>();
        self.right = self.left + self.width;
        self.steps_left = rng.random_range(0..MOST_STEPS);
        self.steps_right = MOST_STEPS - 1 - self.steps_left;
    }
}
