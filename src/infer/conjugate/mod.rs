//! A node with a conjugate prior: its two parameters, summed over its children, and the distribution that they give.

mod family;
mod gain;

use family::Member;
use gain::Gain;

use super::bind::name_of;
use super::gaussian::Store;
use super::site::Site;
use crate::compile::{Conjugate, Prior};
use crate::distribution::Marginal;
use crate::eval::{Domain, Evaluator, Values};
use crate::fault::{Fault, Result};
use crate::model::NodeId;
use crate::numeric::random::Rng;

#[derive(Clone)]
pub struct Tally {
    pub node: NodeId,
    /// The draws that are unknown. A draw is one element, or one matrix.
    unknown: Vec<usize>,
    priors: Vec<(Domain, [Evaluator; 2])>,
    gains: Vec<Gain>,
    totals: Totals,
    member: Member,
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
        Ok(Self {
            node,
            unknown,
            priors: priors.collect(),
            gains: conjugate
                .contributions
                .iter()
                .map(|contribution| Gain::new(site, conjugate, contribution, across, store))
                .collect(),
            totals: Totals { first: vec![0.0; draws], second: vec![0.0; draws * width], width },
            member: Member::new(conjugate.prior, own.first().map_or(1, |&index| values.size(index))),
        })
    }

    /// Sums the parameters at these values of the other nodes.
    pub fn gather(&mut self, site: &Site, values: &Values) -> Result<()> {
        let Totals { first, second, width } = &mut self.totals;
        first.fill(self.member.flat());
        second.fill(0.0);
        for (rows, [firsts, seconds]) in &mut self.priors {
            for (row, (a, b)) in firsts.array(values).iter().zip(seconds.array(values).chunks_exact(*width)).enumerate()
            {
                let draw = rows.element(row);
                first[draw] = *a;
                second[draw * *width..][..*width].copy_from_slice(b);
            }
        }
        self.gains.iter_mut().try_for_each(|gain| gain.add(site.model, values, &mut self.totals))
    }

    /// Takes back what so many Gaussian unknowns added to the first parameter, as integrating them out does.
    pub fn integrate_out(&mut self, unknowns: usize) {
        self.totals.first[0] -= self.member.count_of(unknowns);
    }

    pub fn draw(&mut self, site: &Site, values: &mut Values, rng: &mut Rng) -> Result<()> {
        self.write(site, values, "has an improper posterior", |member, out| member.draw(rng, out))
    }

    pub fn mode(&mut self, site: &Site, values: &mut Values) -> Result<()> {
        self.write(
            site,
            values,
            "has no estimate: the density has no maximum, and keeps rising as it runs to 0 or to infinity",
            Member::mode,
        )
    }

    /// Moves the node to the value at which a Gaussian that it scales has the scale of its Student t marginal.
    pub fn pivot(&mut self, site: &Site, values: &mut Values) -> Result<()> {
        self.write(site, values, "has an improper posterior", Member::pivot)
    }

    /// Moves the node to 1, or to the identity.
    pub fn reset(&self, values: &mut Values) {
        let (width, stored) = (self.totals.width, values.get_mut(self.node));
        for &draw in &self.unknown {
            let elements = stored[draw * width..][..width].iter_mut().enumerate();
            elements.for_each(|(place, value)| *value = f64::from(place % (width.isqrt() + 1) == 0));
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
        self.member.set(first[draw], &second[draw * width..][..*width]);
        &mut self.member
    }

    fn write(
        &mut self,
        site: &Site,
        values: &mut Values,
        problem: &str,
        mut pick: impl FnMut(&mut Member, &mut [f64]) -> bool,
    ) -> Result<()> {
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
        let name =
            if *width == 1 { name_of(site.model, values, self.node, draw) } else { site.model[self.node].name.clone() };
        let help = "too few observations bear on it, or the rest of the model fits them exactly";
        Err(site.declared(Fault::new(format!("`{name}` {problem}")), &[self.node]).help(help))
    }
}
