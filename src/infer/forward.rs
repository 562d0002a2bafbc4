//! Gives elements values from their own distributions, parents first, and scans recursive `let`s.

use std::ops::Range;

use rand::RngExt;
use rand_distr::StandardNormal;

use super::bind::{Instance, Marks, Statement, row_name};
use super::gaussian::Conditional;
use super::laws::{Law, Laws};
use crate::distribution::{Family, Univariate};
use crate::eval::{Context, Domain, Evaluator, Values};
use crate::fault::{Fault, Result};
use crate::model::{Model, NodeId, Unary};
use crate::numeric::random::Rng;

/// How far from its bound a scale starts, if its prior allows.
const MODEST: f64 = 0.5;

/// Which value of a distribution to take.
pub enum Pick<'a> {
    Draw(&'a mut Rng),
    Mode,
    /// A scattered but moderate value, since a draw from a vague prior is no place to start a chain.
    Start(&'a mut Rng, Scatter),
}

/// How a start strays from the centre: for a bounded number, in the logarithm of its distance from the bound.
#[derive(Clone, Copy)]
pub struct Scatter {
    pub spread: f64,
    pub shift: f64,
    /// A scale keeps to where its prior has mass.
    pub heeds_priors: bool,
}

impl Scatter {
    pub const NEAR: Self = Self { spread: 0.5, shift: 0.0, heeds_priors: true };

    fn draw(self, rng: &mut Rng) -> f64 {
        self.shift + self.spread * rng.sample::<f64, _>(StandardNormal)
    }
}

#[derive(Clone)]
pub struct Forward {
    sources: Vec<Source>,
    /// Rows of a source, each range needing only earlier ones.
    schedule: Vec<(usize, Range<usize>)>,
    drawn: Vec<f64>,
}

#[derive(Clone)]
struct Source {
    node: NodeId,
    domain: Domain,
    width: usize,
    /// For each element of each row: it is to be given a value. Empty if all are.
    wanted: Vec<bool>,
    /// Where to start a node that has values of its own, or that refers to itself and so could run away.
    centre: Option<f64>,
    /// For the last statement of an `ordered` node: the vectors that are wanted whole, and are sorted once it is done.
    vectors: Vec<Range<usize>>,
    /// Sorting its draws, if anything, is all that its order needs.
    can_draw: bool,
    is_exchangeable: bool,
    rule: Rule,
}

#[derive(Clone)]
enum Rule {
    Let(Evaluator),
    Factor(Box<Laws>, Box<Conditional>),
}

impl Forward {
    pub fn new(instance: &Instance, marks: &Marks) -> Self {
        let (model, values) = (instance.model, &instance.values);
        let varying: Vec<bool> =
            model.node_ids().map(|node| marks.any(node) || instance.scope.unknown.any(node)).collect();
        let mut forward = Self { sources: Vec::new(), schedule: Vec::new(), drawn: Vec::new() };
        for (place, group) in model.order.iter().enumerate() {
            let recursion = instance.recursion(place);
            let scanned = if recursion.is_some() { &group.nodes[..] } else { &[] };
            let context = Context { varying: Some(&varying), scanned, ..instance.context() };
            let mut stretches = Vec::new();
            for statement in
                group.nodes.iter().filter(|&&node| marks.any(node)).flat_map(|&node| Statement::all(model, node))
            {
                let (node, width) = (statement.node, values.count(&statement.own));
                let domain = instance.marked_rows(&statement, false, marks);
                let level =
                    |&row: &u32| recursion.map_or(0, |order| order.level(node, domain.element(row as usize) * width));
                let mut rows: Vec<u32> = (0..domain.len() as u32).collect();
                rows.sort_by_cached_key(level);
                let mut first = 0;
                for run in rows.chunk_by(|a, b| level(a) == level(b)) {
                    stretches.push((level(&run[0]), forward.sources.len(), first..first + run.len()));
                    first += run.len();
                }
                forward.sources.push(Source::new(context, &statement, domain.select(&rows), marks));
            }
            stretches.sort_by_key(|(level, ..)| *level);
            for (_, source, rows) in stretches {
                match &forward.sources[source].rule {
                    Rule::Let(_) => forward.schedule.push((source, rows)),
                    Rule::Factor(laws, _) => forward.schedule.extend(laws.batches(rows).map(|rows| (source, rows))),
                }
            }
        }
        forward
    }

    /// For a caller that rejects the draws that break an order.
    pub fn heedless_of_order(mut self) -> Self {
        self.sources.iter_mut().for_each(|source| source.can_draw = true);
        self
    }

    pub fn run(&mut self, model: &Model, values: &mut Values, pick: &mut Pick) -> Result<()> {
        for (source, rows) in &self.schedule {
            let source = &mut self.sources[*source];
            self.drawn.resize(rows.len() * source.width, 0.0);
            source.fill(model, values, rows.clone(), pick, &mut self.drawn)?;
            let (stored, width) = (values.get_mut(source.node), source.width);
            for (row, draw) in rows.clone().zip(self.drawn.chunks_exact(width)) {
                let target = &mut stored[source.domain.element(row) * width..][..width];
                for place in (0..width).filter(|place| source.wanted.get(row * width + place) != Some(&false)) {
                    target[place] = draw[place];
                }
            }
            if rows.end == source.domain.len() && (source.is_exchangeable || matches!(pick, Pick::Start(..))) {
                source.vectors.iter().for_each(|vector| stored[vector.clone()].sort_by(f64::total_cmp));
            }
        }
        Ok(())
    }
}

impl Source {
    fn new(context: Context, statement: &Statement, domain: Domain, marks: &Marks) -> Self {
        let (node, width) = (statement.node, context.values.count(&statement.own));
        let (is_marked, mut wanted) = (marks.test(node), Vec::with_capacity(domain.len() * width));
        for run in domain.element_runs() {
            wanted.extend((run.start * width..run.end * width).map(&is_marked));
        }
        if !wanted.contains(&false) {
            wanted = Vec::new();
        }
        let known = context.values.get(node).iter().filter(|value| !value.is_nan());
        let (count, sum) = known.fold((0.0, 0.0), |(count, sum), value| (count + 1.0, sum + value));
        let centre = if count > 0.0 { Some(sum / count) } else { context.scanned.contains(&node).then_some(0.0) };
        let rule = match statement.factor {
            Some(id) => Rule::Factor(Laws::new(context, id, &domain).into(), Box::default()),
            None => Rule::Let(context.compile(&domain, [statement.terms[0].0.clone()])),
        };
        let model = context.model;
        let mut source = Self {
            node,
            domain,
            width,
            wanted,
            centre,
            vectors: Vec::new(),
            can_draw: true,
            is_exchangeable: false,
            rule,
        };
        if let Some((id, &last)) = statement.factor.filter(|&id| model[id].ordered).zip(model[node].axes.last()) {
            let len = context.values.size(last);
            let firsts =
                marks.elements(node).filter(|element| element % len == 0 && model.factors_of(node).last() == Some(id));
            source.vectors = firsts
                .map(|first| first..first + len)
                .filter(|vector| vector.clone().all(|element| marks.has(node, element)))
                .collect();
            let is_alike = width == 1 && !model[id].terms().chain(&model[id].guard).any(|term| term.has_any(&[last]));
            source.is_exchangeable =
                is_alike && !model.is_discrete(node) && source.vectors.len() * len == marks.count(node);
            source.can_draw = source.is_exchangeable;
        }
        source
    }

    fn fill(
        &mut self,
        model: &Model,
        values: &Values,
        rows: Range<usize>,
        pick: &mut Pick,
        out: &mut [f64],
    ) -> Result<()> {
        let (laws, conditional) = match &mut self.rule {
            Rule::Factor(laws, conditional) => (laws, conditional),
            Rule::Let(evaluator) => {
                let first = rows.start;
                evaluator.each_in(values, rows, |chunk| {
                    out[chunk.rows.start - first..][..chunk.len()].copy_from_slice(chunk.column(0))
                });
                return Ok(());
            }
        };
        let (factor, width) = (&model[laws.factor], self.width);
        laws.load(values, rows.clone());
        for (row, out) in rows.zip(out.chunks_exact_mut(width)) {
            let wanted = self.wanted.get(row * width..(row + 1) * width).filter(|wanted| wanted.contains(&false));
            let fault = |problem: &str| {
                let name = row_name(model, values, self.node, &self.domain, row);
                Fault::new(format!("`{name}` {problem}")).at(factor.span, "declared here")
            };
            match (&mut *pick, factor.family, wanted) {
                (Pick::Draw(_) | Pick::Mode, ..) if !self.can_draw => {
                    return Err(fault(
                        "is `ordered` and its elements differ in distribution, so only those that were fitted have values",
                    ));
                }
                (Pick::Start(rng, _), Family::Flat, _) if model.is_finite(self.node) => {
                    let least = u32::from(model.counts(self.node).is_none());
                    let count = model.counts(self.node).unwrap_or_else(|| super::laws::dim(model, values, laws.factor));
                    out[0] = f64::from(least + rng.random_range(0..count as u32));
                }
                (Pick::Start(rng, scatter), Family::MvNormal(_), _) => {
                    for (out, &mean) in out.iter_mut().zip(laws.argument(0, row)) {
                        *out = self.centre.unwrap_or(mean) + scatter.draw(rng);
                    }
                }
                (Pick::Start(rng, scatter), ..) => {
                    start(laws.law(model, values, row)?, self.centre, *scatter, rng, out)
                }
                (pick, Family::MvNormal(_), Some(wanted)) => {
                    out.copy_from_slice(&values.get(self.node)[self.domain.element(row) * width..][..width]);
                    conditional.prepare(model, values, laws, row, wanted)?;
                    conditional.fill(
                        laws.argument(0, row),
                        out,
                        if let Pick::Draw(rng) = pick { Some(rng) } else { None },
                    );
                }
                (_, family, Some(_)) => {
                    return Err(fault(&format!("has values for only part of its {}", family.name())));
                }
                (Pick::Draw(rng), ..) => {
                    laws.law(model, values, row)?.draw(rng, out);
                    if out[0].is_nan() {
                        return Err(fault(
                            "has an improper posterior: its prior is `Flat`, and nothing observed depends on it",
                        ));
                    }
                }
                (Pick::Mode, ..) => {
                    if !laws.law(model, values, row)?.mode(out) {
                        return Err(fault(
                            "has no estimate: nothing observed depends on it, and its own density has no peak",
                        ));
                    }
                }
            }
        }
        Ok(())
    }
}

fn start(law: Law, centre: Option<f64>, scatter: Scatter, rng: &mut Rng, out: &mut [f64]) {
    match law {
        Law::One(law) => out[0] = start_within(&law, centre, scatter, rng),
        Law::Joint(law) if out.len() == 1 => law.draw(rng, out),
        Law::Joint(law) => {
            let means = out
                .iter_mut()
                .enumerate()
                .all(|(place, out)| law.marginal(place).mean.map(|mean| *out = mean).is_some());
            if !(means && law.log_density(out).is_finite() || law.mode(out)) {
                law.draw(rng, out);
            }
        }
    }
}

fn start_within(law: &Univariate, centre: Option<f64>, scatter: Scatter, rng: &mut Rng) -> f64 {
    let (lo, hi) = law.support();
    let jitter = scatter.draw(rng);
    if law.is_discrete() || lo.is_finite() && hi.is_finite() {
        // The middle quantiles of a Beta with tiny weights round to 0 or 1, where a child may be impossible.
        let margin = if law.is_discrete() { 0.0 } else { 1e-10 * (hi - lo) };
        return law.quantile(Unary::Sigmoid.apply(jitter).clamp(1e-9, 1.0 - 1e-9)).max(lo + margin).min(hi - margin);
    }
    let typical = [centre, law.mean(), Some(law.quantile(0.5))].into_iter().flatten().find(|&x| lo < x && x < hi);
    // A wide prior for a scale says little, and its centre may lie many orders of magnitude from the data.
    let beyond = |bound: f64| {
        let [a, b] = [0.05, 0.95].map(|p| (law.quantile(p) - bound).abs());
        let modest =
            if a.is_nan() || b.is_nan() || !scatter.heeds_priors { MODEST } else { MODEST.clamp(a.min(b), a.max(b)) };
        let known = centre.filter(|&x| lo < x && x < hi).map(|x| (x - bound).abs());
        let gap = known
            .or(law.mean().filter(|_| modest < MODEST * 1e-3).map(|x| (x - bound).abs().min(MODEST)))
            .unwrap_or(modest);
        gap.clamp(1e-10, 1e10).max(bound.abs() * 1e-10) * jitter.exp()
    };
    match (lo.is_finite(), hi.is_finite()) {
        (true, _) => lo + beyond(lo),
        (_, true) => hi - beyond(hi),
        _ => typical.unwrap_or(0.0) + jitter.sinh() * law.variance().map_or(1.0, |variance| variance.sqrt().min(1.0)),
    }
}
