//! The conjugacy table, and the rewriting of a node's factors into the two parameters of its full conditional.
//!
//! Gaussian priors are not rows here: they join into blocks (`block.rs`).

use super::form::{Forms, Monomial};
use super::gaussian::{Gaussian, Noise, inverse};
use super::refusal::{Refusal, argument_name, with_article};
use crate::distribution::{Family, MatrixSpread, Pace};
use crate::model::{FactorId, Index, Model, NodeId, Term};

/// A family whose two parameters each gain a sum over the children.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Prior {
    /// Shape and rate.
    Gamma,
    /// Shape and scale.
    InvGamma,
    /// Degrees of freedom and the inverse of the scale.
    Wishart,
    /// Degrees of freedom and scale.
    InvWishart,
}

/// Where in a child the node stands.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Slot {
    /// The precision of a scalar Gaussian, however the model wrote it.
    Precision,
    Matrix(MatrixSpread),
    Argument(Family, usize),
}

/// The slot holds `coefficient · node^power`, and then each child adds `contribute(…)` to the parameters.
#[derive(Debug)]
pub struct Rule {
    pub prior: Prior,
    pub slot: Slot,
    pub power: f64,
    /// The slot's name in "the … of z is a multiple of …".
    pub role: &'static str,
    contribute: fn(&Child) -> (Term, Statistic),
}

const fn rule(prior: Prior, slot: Slot, power: f64, role: &'static str, contribute: Contribute) -> Rule {
    Rule { prior, slot, power, role, contribute }
}

type Contribute = fn(&Child) -> (Term, Statistic);

static RULES: &[Rule] = &[
    rule(Prior::Gamma, Slot::Precision, 1.0, "precision", half_square),
    rule(Prior::Gamma, Slot::Matrix(MatrixSpread::Precision), 1.0, "precision", half_quadratic_form),
    rule(Prior::Gamma, Slot::Matrix(MatrixSpread::Cov), -1.0, "precision", half_quadratic_form),
    rule(Prior::Gamma, Slot::Argument(Family::Gamma(Pace::Rate), 1), 1.0, "rate", |child| {
        (child.arguments[0].clone(), Statistic::Scalar(child.coefficient.clone() * child.value.clone()))
    }),
    rule(Prior::InvGamma, Slot::Precision, -1.0, "variance", half_square),
    rule(Prior::InvGamma, Slot::Matrix(MatrixSpread::Precision), -1.0, "covariance", half_quadratic_form),
    rule(Prior::InvGamma, Slot::Matrix(MatrixSpread::Cov), 1.0, "covariance", half_quadratic_form),
    rule(Prior::Wishart, Slot::Matrix(MatrixSpread::Precision), 1.0, "precision", outer_product),
    rule(Prior::InvWishart, Slot::Matrix(MatrixSpread::Cov), 1.0, "covariance", outer_product),
];

/// The full conditional of a node. Its elements, or its matrices, are independent.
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
    /// Added to the first parameter.
    pub count: Term,
    /// Added to the second.
    pub statistic: Statistic,
}

#[derive(Clone, Debug)]
pub enum Statistic {
    Scalar(Term),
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

/// A child, as a rule sees it.
struct Child {
    /// For a Gaussian child, the value less the mean.
    value: Term,
    arguments: Vec<Term>,
    coefficient: Term,
    noise: Option<Noise>,
}

fn half_square(child: &Child) -> (Term, Statistic) {
    let square = Term::binary(crate::model::Binary::Pow, child.value.clone(), Term::number(2.0));
    (Term::number(0.5), Statistic::Scalar(Term::number(0.5) * (child.coefficient.clone() * square)))
}

fn half_quadratic_form(child: &Child) -> (Term, Statistic) {
    let Some(Noise::Matrix { spread, over, .. }) = child.noise else { unreachable!("the slot is a matrix") };
    let noise = Noise::Matrix { spread, over, matrix: child.coefficient.clone() };
    (Term::number(0.5).sum(over[0]), Statistic::Quadratic { vector: child.value.clone(), noise })
}

fn outer_product(child: &Child) -> (Term, Statistic) {
    let Some(Noise::Matrix { spread, over, .. }) = child.noise else { unreachable!("the slot is a matrix") };
    let weight = child.coefficient.clone().pow(if spread == MatrixSpread::Cov { -1.0 } else { 1.0 });
    (Term::number(1.0), Statistic::Outer { weight, index: over[0], vector: child.value.clone() })
}

impl Prior {
    pub fn of(family: Family) -> Option<Self> {
        match family {
            Family::Gamma(_) | Family::Exponential(_) => Some(Self::Gamma),
            Family::InvGamma => Some(Self::InvGamma),
            Family::Wishart => Some(Self::Wishart),
            Family::InvWishart => Some(Self::InvWishart),
            _ => None,
        }
    }

    pub fn family(self) -> Family {
        match self {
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
            Family::Gamma(pace) => [argument(0), rate(pace, argument(1))],
            Family::Exponential(pace) => [Term::number(1.0), rate(pace, argument(0))],
            Family::Wishart => [argument(0), inverse(model, &argument(1), [factor.own[0], factor.own[1]])],
            _ => [argument(0), argument(1)],
        }
    }

    fn advice(self) -> &'static str {
        match self {
            Self::Gamma => "a Gamma node is conjugate as a multiple of a precision; for a variance, use InvGamma",
            Self::InvGamma => "an InvGamma node is conjugate as a multiple of a variance; for a precision, use Gamma",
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
                conjugate.add_child(forms, id).map_err(|refusal| refusal.help(prior.advice()))?;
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
        Ok(conjugate)
    }

    fn add_child(&mut self, forms: &Forms, id: FactorId) -> Result<(), Refusal> {
        let factor = &forms.model[id];
        let (name, prior) = (&forms.model[factor.node].name, with_article(self.prior.family()));
        let mut places =
            (0..factor.arguments.len()).filter(|&at| forms.mentions(&factor.arguments[at].term, &[self.node]));
        let Some(place) = places.next() else { return Ok(()) };
        let (argument, keyword) = (&factor.arguments[place], argument_name(factor.family, place));
        if let Some(second) = places.next() {
            let reason = format!("it is in two arguments of `{name}`");
            return Err(Refusal::new(reason, factor.arguments[second].span, format!("it is in the {keyword} as well")));
        }

        let gaussian = Gaussian::of(forms.model, id).filter(|_| place == 1);
        let (slot, term) = match gaussian.as_ref().map(|gaussian| &gaussian.noise) {
            Some(Noise::Scalar { precision }) => (Slot::Precision, precision),
            Some(Noise::Matrix { spread, matrix, .. }) => (Slot::Matrix(*spread), matrix),
            None => (Slot::Argument(factor.family, place), &argument.term),
        };
        let unpaired =
            |label: String| Refusal::new(format!("it is in the {keyword} of `{name}`"), argument.span, label);
        let rule = RULES.iter().find(|rule| rule.prior == self.prior && rule.slot == slot).ok_or_else(|| {
            unpaired(format!("no rule pairs {prior} with the {keyword} of {}", with_article(factor.family)))
        })?;
        let cases = forms.monomials(term, self.node).map_err(|blame| {
            Refusal::blaming(format!("the {} of `{name}` is not a multiple of it", rule.role), &blame, argument.span)
        })?;

        for Monomial { guard, coefficient, at, power } in cases {
            let Some(at) = at else { continue };
            if power != rule.power {
                let (role, node, found) = (rule.role, &forms.model[self.node].name, power / rule.power);
                return Err(unpaired(format!("this makes the {role} a multiple of `{node}^{found}`, not of `{node}`")));
            }
            let noise = gaussian.as_ref().map(|gaussian| gaussian.noise.clone());
            let Some(at) = self.whole_draw(at, noise.as_ref(), guard.as_ref(), &coefficient) else {
                return Err(unpaired("this is not one whole draw of it times a number".into()));
            };
            let value = gaussian.as_ref().map_or_else(|| forms.model.element(factor.node), Gaussian::residual);
            let arguments = factor.arguments.iter().map(|argument| argument.term.clone()).collect();
            let child = Child { value, arguments, coefficient, noise };
            let (count, statistic) = (rule.contribute)(&child);
            let rows = gaussian.as_ref().map_or(&factor.indices, |gaussian| &gaussian.rows).clone();
            let coefficient = child.coefficient;
            self.contributions.push(Contribution { factor: id, rule, rows, guard, at, coefficient, count, statistic });
        }
        Ok(())
    }

    /// Which draw of the node a child uses, if its whole matrix takes that one draw in one way.
    fn whole_draw(
        &self,
        mut at: Vec<Term>,
        noise: Option<&Noise>,
        guard: Option<&Term>,
        coefficient: &Term,
    ) -> Option<Vec<Term>> {
        let Some(Noise::Matrix { over, .. }) = noise else { return Some(at) };
        if self.prior.family().rank() == 2 {
            let mut axes = [at.pop()?.as_index()?, at.pop()?.as_index()?];
            let mut wanted = *over;
            axes.sort();
            wanted.sort();
            if axes != wanted || coefficient.has_any(over) {
                return None;
            }
        }
        let uniform = !at.iter().chain(guard).any(|term| term.has_any(over));
        uniform.then_some(at)
    }
}
