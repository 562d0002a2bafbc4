//! A node with a conjugate prior: its two parameters, summed over its children, and the distribution that they give.

mod family;
mod gain;

use family::{Member, TOO_FEW};
use gain::Gain;

use super::bind::{name_of, row_name};
use super::gaussian::Store;
use super::laws;
use super::site::Site;
use crate::compile::{Conjugate, Contribution, Prior};
use crate::distribution::{Family, Marginal};
use crate::eval::{Domain, Evaluator, Values};
use crate::fault::{Fault, Result};
use crate::model::{FactorId, NodeId};
use crate::numeric::random::Rng;
use crate::numeric::vector::axpy;

#[derive(Clone)]
pub struct Tally {
    pub node: NodeId,
    /// The draws that are unknown. A draw is one element, vector or matrix.
    unknown: Vec<usize>,
    priors: Vec<(Domain, [Evaluator; 2])>,
    /// Of the children that no unknown enters. The first `gather` moves them into `fixed`.
    unsummed: Vec<Gain>,
    fixed: Totals,
    gains: Vec<Gain>,
    /// The children whose observations have yet to be found possible.
    unchecked: Vec<FactorId>,
    totals: Totals,
    member: Member,
    /// The draw whose parameters `member` has.
    loaded: Option<usize>,
}

/// The two parameters of every draw.
#[derive(Clone)]
struct Totals {
    first: Vec<f64>,
    /// `width` values for each draw.
    second: Vec<f64>,
    width: usize,
}

impl Tally {
    pub fn new(site: &Site, conjugate: &Conjugate, store: &Store) -> Result<Self> {
        let (node, values) = (conjugate.node, &site.instance.values);
        let axes = &site.model[node].axes;
        let (across, own) = axes.split_at(axes.len() - conjugate.prior.family().rank());
        let (draws, width) = (values.count(across), values.count(own));
        let mut unknown: Vec<usize> = site.scope.unknown.elements(node).map(|element| element / width).collect();
        unknown.dedup();
        if unknown.len() * width != site.scope.unknown.count(node) {
            let message = format!(
                "`{}` has values for only part of one draw of its {}",
                site.model[node].name,
                conjugate.prior.family().name()
            );
            return Err(site.declared(Fault::new(message), &[node]).help("give all of its elements, or none"));
        }
        let priors = conjugate.priors.iter().map(|(id, [first, second])| {
            let rows = site.domain(*id);
            (
                rows.clone(),
                [
                    site.context().array(rows, first.clone()),
                    site.context().array(&rows.across(own, values), second.clone()),
                ],
            )
        });
        let (fixed, varying): (Vec<_>, Vec<_>) = conjugate.contributions.iter().partition(|contribution| {
            !store.contains_key(&contribution.factor) && !contribution.terms().any(|term| site.varies(term))
        });
        let gains = |contributions: Vec<&Contribution>| {
            contributions.into_iter().map(|found| Gain::new(site, conjugate, found, across, store)).collect()
        };
        let mut unchecked: Vec<FactorId> = conjugate.contributions.iter().map(|found| found.factor).collect();
        unchecked.dedup();
        unchecked.retain(|&id| has_fixed_outcomes(site, id));
        let totals = Totals { first: vec![0.0; draws], second: vec![0.0; draws * width], width };
        Ok(Self {
            node,
            unknown,
            priors: priors.collect(),
            unsummed: gains(fixed),
            fixed: totals.clone(),
            gains: gains(varying),
            unchecked,
            totals,
            loaded: None,
            member: Member::new(conjugate.prior, own.first().map_or(1, |&index| values.size(index))),
        })
    }

    /// Sums the parameters at these values of the other nodes.
    pub fn gather(&mut self, site: &Site, values: &Values) -> Result<()> {
        self.loaded = None;
        self.unsummed.drain(..).try_for_each(|mut gain| gain.add(site.model, values, &mut self.fixed))?;
        let (Totals { first, second, width }, flat) = (&mut self.totals, self.member.flat());
        first.fill(flat.0);
        second.fill(flat.1);
        for (rows, [firsts, seconds]) in &mut self.priors {
            for (row, (a, b)) in firsts.array(values).iter().zip(seconds.array(values).chunks_exact(*width)).enumerate()
            {
                let draw = rows.element(row);
                first[draw] = *a;
                second[draw * *width..][..*width].copy_from_slice(b);
            }
        }
        axpy(1.0, &self.fixed.first, first);
        axpy(1.0, &self.fixed.second, second);
        self.gains.iter_mut().try_for_each(|gain| gain.add(site.model, values, &mut self.totals))
    }

    /// Takes back what so many Gaussian unknowns added to the first parameter, as integrating them out does.
    pub fn integrate_out(&mut self, unknowns: usize) {
        self.loaded = None;
        self.totals.first[0] -= self.member.count_of(unknowns);
    }

    pub fn draw(&mut self, site: &Site, values: &mut Values, rng: &mut Rng) -> Result<()> {
        self.check_children(site, values)?;
        self.write(site, values, improper, |member, out| member.draw(rng, out))
    }

    pub fn mode(&mut self, site: &Site, values: &mut Values) -> Result<()> {
        self.check_children(site, values)?;
        self.write(site, values, Member::without_mode, Member::mode)
    }

    /// Moves the node to the value at which a Gaussian that it scales has the scale of its Student t marginal.
    pub fn pivot(&mut self, site: &Site, values: &mut Values) -> Result<()> {
        // The evidence or the first draw will check the children, unless they make this fail.
        let written = self.write(site, values, improper, Member::pivot);
        written.or_else(|fault| self.check_children(site, values).and(Err(fault)))
    }

    /// Moves the node to 1, to the identity, or to even odds.
    pub fn reset(&self, values: &mut Values) {
        let (width, stored) = (self.totals.width, values.get_mut(self.node));
        for &draw in &self.unknown {
            let elements = stored[draw * width..][..width].iter_mut().enumerate();
            elements.for_each(|(place, value)| *value = self.member.neutral(place));
        }
    }

    pub fn prior(&self) -> Prior {
        self.member.prior
    }

    /// The elements in one draw.
    pub fn width(&self) -> usize {
        self.totals.width
    }

    /// Of the Student t marginal of a Gaussian that this draw scales.
    pub fn degrees_of_freedom(&mut self, draw: usize) -> f64 {
        self.at(draw).degrees_of_freedom()
    }

    pub fn log_density(&mut self, values: &Values) -> f64 {
        let (width, stored) = (self.totals.width, values.get(self.node));
        self.unknown.clone().into_iter().map(|draw| self.at(draw).log_density(&stored[draw * width..][..width])).sum()
    }

    pub fn marginal(&mut self, element: usize) -> Marginal {
        let width = self.totals.width;
        self.at(element / width).marginal(element % width)
    }

    /// The two parameters of a scalar, or those of the Beta that an element of a Dirichlet follows.
    pub fn parameters(&mut self, element: usize) -> [f64; 2] {
        let width = self.totals.width;
        self.at(element / width).parameters(element % width)
    }

    /// None if it does not exist.
    pub fn covariance(&mut self, a: usize, b: usize) -> Option<f64> {
        let width = self.totals.width;
        match a / width == b / width {
            true => self.at(a / width).covariance(a % width, b % width),
            false => self.marginal(a).mean.and(self.marginal(b).mean).map(|_| 0.0),
        }
    }

    /// For parameters that `write` has accepted.
    fn at(&mut self, draw: usize) -> &mut Member {
        let Totals { first, second, width } = &self.totals;
        if self.loaded.replace(draw) != Some(draw) {
            self.member.set(first[draw], &second[draw * width..][..*width]);
        }
        &mut self.member
    }

    /// The sums would hide an impossible count, such as more successes than trials or an event with no exposure.
    fn check_children(&mut self, site: &Site, values: &Values) -> Result<()> {
        self.unchecked.drain(..).try_for_each(|id| laws::log_density(site.model, values, id, site.domain(id)).map(drop))
    }

    fn write(
        &mut self,
        site: &Site,
        values: &mut Values,
        diagnose: fn(&Member) -> (&'static str, &'static str),
        mut pick: impl FnMut(&mut Member, &mut [f64]) -> bool,
    ) -> Result<()> {
        self.loaded = None;
        let Totals { first, second, width } = &self.totals;
        let stored = values.get_mut(self.node);
        let mut fails = |&&draw: &&usize| {
            let cells = draw * width..(draw + 1) * width;
            !(self.member.set(first[draw], &second[cells.clone()]) && pick(&mut self.member, &mut stored[cells]))
        };
        let Some(&draw) = self.unknown.iter().find(&mut fails) else { return Ok(()) };
        if !second[draw * width..][..*width].iter().chain([&first[draw]]).all(|total| total.is_finite()) {
            return Err(site.overflow(values, &[self.node]));
        }
        let name = match self.member.prior.family().rank() {
            0 => name_of(site.model, values, self.node, draw),
            rank => {
                let axes = &site.model[self.node].axes;
                row_name(site.model, values, self.node, &Domain::grid(&axes[..axes.len() - rank], values), draw)
            }
        };
        let (problem, help) = diagnose(&self.member);
        Err(site.declared(Fault::new(format!("`{name}` {problem}")), &[self.node]).help(help))
    }
}

fn improper(_: &Member) -> (&'static str, &'static str) {
    ("has an improper posterior", TOO_FEW)
}

/// Whether a factor is discrete, and no discrete unknown can change which of its values are possible.
fn has_fixed_outcomes(site: &Site, id: FactorId) -> bool {
    let model = site.model;
    let is_discrete = |id: FactorId| model[id].family.is_count() || matches!(model[id].family, Family::Categorical(_));
    let nodes = site.instance.forms.random_in(model[id].terms().chain([&model.element(model[id].node)]));
    let is_open = |node: NodeId| site.scope.unknown.any(node) && model.factors_of(node).any(is_discrete);
    is_discrete(id) && !nodes.into_iter().any(is_open)
}
