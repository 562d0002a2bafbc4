//! The rewriting of a node's factors into the two parameters of its full conditional, by the rules of the table.
//!
//! Gaussian priors have no rules: they join into blocks (`block.rs`).

mod rules;
mod selection;

use rules::{Child, RULES, Rule, Slot};
use selection::{Selection, selections};

use super::facts::Facts;
use super::form::{Blame, Forms, Monomial};
use super::gaussian::{Gaussian, Noise, inverse};
use super::refusal::{Refusal, argument_name, with_article};
use crate::distribution::{Family, Pace};
use crate::model::{Factor, FactorId, Index, Model, NodeId, Term};

/// A family whose two parameters each gain a sum over the children.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Prior {
    /// The weights of success and of failure.
    Beta,
    /// Zero, and the concentration.
    Dirichlet,
    /// Shape and rate.
    Gamma,
    /// Shape and scale.
    InvGamma,
    /// Degrees of freedom and the inverse of the scale.
    Wishart,
    /// Degrees of freedom and scale.
    InvWishart,
}

/// The full conditional of a node. Its elements, vectors or matrices are independent.
#[derive(Clone, Debug)]
pub struct Conjugate {
    pub node: NodeId,
    pub prior: Prior,
    /// The two parameters of each statement that declares the node. None is left under maximum likelihood.
    pub priors: Vec<(FactorId, [Term; 2])>,
    pub contributions: Vec<Contribution>,
}

/// What one child adds to the element `at`, for each combination of `rows` where `guard` holds.
#[derive(Clone, Debug)]
pub struct Contribution {
    pub factor: FactorId,
    pub rule: &'static Rule,
    pub rows: Vec<Index>,
    pub guard: Option<Term>,
    /// Positions on the axes that count separate draws of the node.
    pub at: Vec<Term>,
    /// What multiplies the node's power in the slot.
    pub coefficient: Term,
    /// The slot holds 1 less the node.
    pub is_complement: bool,
    /// Added to the first parameter.
    pub count: Term,
    /// Added to the second.
    pub statistic: Statistic,
    /// Absent for a Gaussian child.
    pub compound: Option<Compound>,
}

#[derive(Clone, Debug)]
pub enum Statistic {
    Scalar(Term),
    /// `weight`, at the position `label` of a vector.
    Counts {
        label: Term,
        weight: Term,
    },
    /// `weight · vector vectorᵀ`, with the vector along `index`.
    Outer {
        weight: Term,
        index: Index,
        vector: Term,
    },
    /// `½ vectorᵀ P vector`, where the noise gives the precision `P`.
    Quadratic {
        vector: Term,
        noise: Noise,
    },
}

/// A child's distribution with the node integrated out. Here λ is a Gamma node, or the reciprocal of an InvGamma one.
#[derive(Clone, Debug)]
pub enum Compound {
    BetaBinomial {
        trials: Term,
    },
    DirichletMultinomial {
        trials: Term,
    },
    /// From a Poisson of rate `exposure · λ`.
    NegBinomial {
        exposure: Term,
    },
    /// From a Gamma of rate `rate · λ`, which is the child or its reciprocal.
    BetaPrime {
        shape: Term,
        rate: Term,
        is_reciprocal: bool,
    },
}

impl Prior {
    /// A `Uniform` counts as a Beta, and `Conjugate::new` checks its bounds.
    pub fn of(family: Family) -> Option<Self> {
        match family {
            Family::Beta | Family::Uniform => Some(Self::Beta),
            Family::Dirichlet => Some(Self::Dirichlet),
            Family::Gamma(_) | Family::Exponential(_) => Some(Self::Gamma),
            Family::InvGamma => Some(Self::InvGamma),
            Family::Wishart => Some(Self::Wishart),
            Family::InvWishart => Some(Self::InvWishart),
            _ => None,
        }
    }

    pub fn family(self) -> Family {
        match self {
            Self::Beta => Family::Beta,
            Self::Dirichlet => Family::Dirichlet,
            Self::Gamma => Family::Gamma(Pace::Rate),
            Self::InvGamma => Family::InvGamma,
            Self::Wishart => Family::Wishart,
            Self::InvWishart => Family::InvWishart,
        }
    }

    fn parameters(model: &Model, id: FactorId) -> [Term; 2] {
        let factor = &model[id];
        let argument = |place: usize| factor.arguments[place].term.clone();
        let rate = |pace, term: Term| if pace == Pace::Rate { term } else { term.pow(-1.0) };
        match factor.family {
            Family::Uniform => [Term::number(1.0), Term::number(1.0)],
            Family::Dirichlet => [Term::number(0.0), argument(0)],
            Family::Gamma(pace) => [argument(0), rate(pace, argument(1))],
            Family::Exponential(pace) => [Term::number(1.0), rate(pace, argument(0))],
            Family::Wishart => [argument(0), inverse(model, &argument(1), [factor.own[0], factor.own[1]])],
            _ => [argument(0), argument(1)],
        }
    }

    /// Whether its values are probabilities, of which a multiple is not conjugate.
    fn is_probability(self) -> bool {
        matches!(self, Self::Beta | Self::Dirichlet)
    }

    fn advice(self) -> &'static str {
        match self {
            Self::Beta => {
                "a Beta node p is conjugate as the probability of a Bernoulli or a Binomial, as p or as 1 - p"
            }
            Self::Dirichlet => {
                "a Dirichlet node is conjugate as the whole probability vector of a Categorical or a Multinomial"
            }
            Self::Gamma => {
                "a Gamma node is conjugate as a multiple of a precision, or of the rate of a Poisson, an Exponential or \
                 a Gamma; for a variance, or the scale of an Exponential or a Gamma, use InvGamma"
            }
            Self::InvGamma => {
                "an InvGamma node is conjugate as a multiple of a variance, or of the scale of an Exponential or a \
                 Gamma; for a precision or a rate, use Gamma"
            }
            Self::Wishart => "a Wishart node is conjugate as a multiple of the precision of an MvNormal",
            Self::InvWishart => "an InvWishart node is conjugate as a multiple of the covariance of an MvNormal",
        }
    }
}

impl Conjugate {
    /// `factors` are all the active ones that declare or mention the node.
    pub fn new(forms: &Forms, node: NodeId, prior: Prior, factors: &[FactorId]) -> Result<Self, Refusal> {
        let model = forms.model;
        let mut conjugate = Self { node, prior, priors: Vec::new(), contributions: Vec::new() };
        for &id in factors {
            let factor = &model[id];
            Refusal::if_constrained(model, factor, &[node])?;
            if factor.node != node {
                conjugate.add_child(forms, id)?;
            } else if Prior::of(factor.family) != Some(prior) {
                let reason = "its statements have different families";
                return Err(Refusal::new(
                    reason,
                    factor.family_span,
                    format!("this is not {}", with_article(prior.family())),
                ));
            } else if let Some(argument) = factor.arguments.iter().find(|found| forms.mentions(&found.term, &[node])) {
                return Err(Refusal::new(
                    "its elements depend on one another",
                    argument.span,
                    "this refers back to it",
                ));
            } else {
                conjugate.priors.push((id, Prior::parameters(model, id)));
            }
        }
        // Maximum likelihood leaves the prior out of `factors`, but not its bounds.
        match model.factors_of(node).map(|id| &model[id]).find(|found| is_other_uniform(model, found)) {
            Some(factor) => {
                let label = "a Uniform is conjugate only from 0 to 1, where it is Beta(1, 1)";
                Err(Refusal::new("its prior is a Uniform", factor.family_span, label).help("give it a Beta prior"))
            }
            None => Ok(conjugate),
        }
    }

    /// How the node enters a child that is to be predicted, whatever censors the observations of that child.
    pub fn predictive(forms: &Forms, node: NodeId, prior: Prior, child: FactorId) -> Result<Self, Refusal> {
        let mut conjugate = Self { node, prior, priors: Vec::new(), contributions: Vec::new() };
        conjugate.add_child(forms, child).map(|()| conjugate)
    }

    /// Whether no unknown enters its parameters, so that its full conditional is its posterior. Another unknown may
    /// still share a child with it, on another branch.
    pub fn stands_alone(&self, forms: &Forms, facts: &Facts) -> bool {
        let priors = self.priors.iter().flat_map(|(_, parameters)| parameters);
        let terms = priors.chain(self.contributions.iter().flat_map(Contribution::terms));
        !forms.random_in(terms).into_iter().any(|node| facts.is_unknown(node))
    }

    /// The arguments of a factor that involve the node.
    fn places(&self, forms: &Forms, id: FactorId) -> impl Iterator<Item = usize> {
        let (arguments, node) = (&forms.model[id].arguments, self.node);
        (0..arguments.len()).filter(move |&place| forms.mentions(&arguments[place].term, &[node]))
    }

    fn add_child(&mut self, forms: &Forms, id: FactorId) -> Result<(), Refusal> {
        let (model, prior) = (forms.model, self.prior);
        let (factor, name) = (&model[id], &model[model[id].node].name);
        let places: Vec<usize> = self.places(forms, id).collect();
        let Some(&place) = places.first() else { return Ok(()) };
        let (argument, keyword) = (&factor.arguments[place], argument_name(factor.family, place));
        if let Some(&second) = places.get(1) {
            let (reason, label) =
                (format!("it is in two arguments of `{name}`"), format!("it is in the {keyword} as well"));
            return Err(Refusal::new(reason, factor.arguments[second].span, label).help(prior.advice()));
        }

        let (slot, term, gaussian) = slot_of(model, id, place);
        let unpaired = |label: String| {
            Refusal::new(format!("it is in the {keyword} of `{name}`"), argument.span, label).help(prior.advice())
        };
        let rule = RULES.iter().find(|rule| rule.prior == prior && rule.slot == slot).ok_or_else(|| {
            let declared = model.factors_of(self.node).next().map_or(prior.family(), |id| model[id].family);
            let [parent, child] = [declared, factor.family].map(with_article);
            let label = format!("no rule pairs {parent} with the {keyword} of {child}");
            Refusal { help: alternative(slot).map(Prior::advice), ..unpaired(label) }
        })?;
        let cases = self.cases(forms, &term).map_err(|blame| {
            let link = if prior.is_probability() { "the node itself" } else { "a multiple of it" };
            let reason = format!("the {} of `{name}` is not {link}", rule.role);
            Refusal::blaming(reason, &blame, argument.span).help(prior.advice())
        })?;

        for (Monomial { guard, coefficient, at, power }, is_complement) in cases {
            let Some(at) = at else { continue };
            if power != rule.power {
                let (role, node, found) = (rule.role, &model[self.node].name, power / rule.power);
                return Err(unpaired(format!("this makes the {role} a multiple of `{node}^{found}`, not of `{node}`")));
            }
            let noise = gaussian.as_ref().map(|gaussian| gaussian.noise.clone());
            let inner = if let Some(Noise::Matrix { over, .. }) = &noise { &over[..] } else { &argument.inner };
            let at = self.whole_draw(at, inner, guard.as_ref(), &coefficient);
            let Some(at) = at.filter(|_| !is_complement || prior == Prior::Beta) else {
                let times = if prior.is_probability() { "" } else { " times a number" };
                return Err(unpaired(format!("this is not one whole draw of it{times}")));
            };
            let child = Child {
                family: factor.family,
                value: gaussian.as_ref().map_or_else(|| model.element(factor.node), Gaussian::residual),
                arguments: factor.arguments.iter().map(|argument| argument.term.clone()).collect(),
                own: factor.own.first().copied(),
                coefficient,
                is_complement,
                noise,
            };
            let (count, statistic, compound) = (rule.contribute)(&child);
            self.contributions.push(Contribution {
                factor: id,
                rule,
                rows: gaussian.as_ref().map_or(&model[factor.node].axes, |gaussian| &gaussian.rows).clone(),
                guard,
                at,
                coefficient: child.coefficient,
                is_complement,
                count,
                statistic,
                compound,
            });
        }
        Ok(())
    }

    /// The term case by case, each with whether it is subtracted from 1.
    fn cases(&self, forms: &Forms, term: &Term) -> Result<Vec<(Monomial, bool)>, Blame> {
        if !self.prior.is_probability() {
            return Ok(forms.monomials(term, self.node)?.into_iter().map(|case| (case, false)).collect());
        }
        let plain = |Selection { guard, at, is_complement }| {
            (Monomial { guard, coefficient: Term::number(1.0), at: Some(at), power: 1.0 }, is_complement)
        };
        Ok(selections(forms, term, self.node)?.into_iter().map(plain).collect())
    }

    /// Which draw of the node a child uses, if its whole argument, along `inner`, takes that one draw in one way.
    fn whole_draw(
        &self,
        mut at: Vec<Term>,
        inner: &[Index],
        guard: Option<&Term>,
        coefficient: &Term,
    ) -> Option<Vec<Term>> {
        let rank = self.prior.family().rank();
        if rank > 0 {
            let mut axes = (0..rank).map(|_| at.pop()?.as_index()).collect::<Option<Vec<_>>>()?;
            let mut wanted = inner.to_vec();
            axes.sort();
            wanted.sort();
            if axes != wanted || coefficient.has_any(inner) {
                return None;
            }
        }
        let uniform = !at.iter().chain(guard).any(|term| term.has_any(inner));
        uniform.then_some(at)
    }
}

impl Contribution {
    /// All that decides what it adds, and where.
    pub fn terms(&self) -> impl Iterator<Item = &Term> {
        let statistic = match &self.statistic {
            Statistic::Scalar(term) => [term, term],
            Statistic::Counts { label, weight } => [label, weight],
            Statistic::Outer { weight, vector, .. } => [weight, vector],
            Statistic::Quadratic { vector, noise } => [vector, noise.term()],
        };
        self.at.iter().chain(&self.guard).chain([&self.count]).chain(statistic)
    }
}

/// The slot that an argument fills, and the term in it. The spread of a Gaussian comes with that Gaussian.
fn slot_of(model: &Model, id: FactorId, place: usize) -> (Slot, Term, Option<Gaussian>) {
    let gaussian = Gaussian::of(model, id).filter(|_| place == 1);
    let (slot, term) = match gaussian.as_ref().map(|gaussian| &gaussian.noise) {
        Some(Noise::Scalar { precision }) => (Slot::Precision, precision),
        Some(Noise::Matrix { spread, matrix, .. }) => (Slot::Matrix(*spread), matrix),
        None => (Slot::Argument(model[id].family, place), &model[id].arguments[place].term),
    };
    (slot, term.clone(), gaussian)
}

/// The prior that is conjugate when it fills the slot as it stands.
fn alternative(slot: Slot) -> Option<Prior> {
    RULES.iter().find(|rule| rule.slot == slot && rule.power == 1.0).map(|rule| rule.prior)
}

fn is_other_uniform(model: &Model, factor: &Factor) -> bool {
    let bounds = factor.arguments.iter().map(|argument| model.constant(&argument.term));
    factor.family == Family::Uniform && !bounds.eq([Some(0.0), Some(1.0)])
}
