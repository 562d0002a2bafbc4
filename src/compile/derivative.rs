//! Partial derivatives of terms, as the atoms of the affine term that touches them.

use std::f64::consts::{LN_10, TAU};

use rustc_hash::FxHashMap;

use super::form::{Affine, Atom, Blame, Forms, is_at};
use crate::model::{Binary, Kind, NodeId, Reduction, Term, Unary};

/// The step of the central difference that stands in for a spline's derivative, as a share of its span.
const SPLINE_STEP: f64 = 1e-6;

impl Forms<'_> {
    /// Each atom's coefficient is the derivative in its element, and the offset is zero. The sums use no index of `scope`.
    pub fn partials(&self, term: &Term, targets: &[NodeId], scope: &[crate::model::Index]) -> Result<Affine, Blame> {
        let mut partials = self.differentiate(term, targets, &mut FxHashMap::default())?;
        partials.atoms.iter_mut().for_each(|atom| atom.avoid(scope));
        Ok(partials)
    }

    fn differentiate(
        &self,
        term: &Term,
        targets: &[NodeId],
        done: &mut FxHashMap<Term, Affine>,
    ) -> Result<Affine, Blame> {
        let of_atoms = |atoms: Vec<Atom>| Affine { offset: Term::number(0.0), atoms };
        if !self.mentions(term, targets) {
            return Ok(of_atoms(Vec::new()));
        } else if let Some(known) = done.get(term) {
            return Ok(known.clone());
        }
        let blame = |reason| Err(Blame { term: term.clone(), reason });
        let mut of = |part: &Term| self.differentiate(part, targets, done);
        let times = |partials: Affine, by: Term| partials.scaled(by.free(), |coefficient| by.clone() * coefficient);
        let partials = match term.kind() {
            Kind::Ref(node, at) if targets.contains(node) => of_atoms(vec![Atom {
                node: *node,
                at: at.clone(),
                coefficient: Term::number(1.0),
                summed: Vec::new(),
                guard: None,
            }]),
            Kind::Ref(node, _) => match self.model.unfold(term) {
                Some(body) => of(&body)?,
                None if self.mentions(&self.model.element(*node), targets) => {
                    return blame("depends on it through a recursion");
                }
                None => of_atoms(Vec::new()),
            },
            Kind::Unary(op, a) => match unary_slope(*op, a, term) {
                Some(slope) => times(of(a)?, slope),
                None => of_atoms(Vec::new()),
            },
            Kind::Binary(op, a, b) => match binary_slopes(*op, a, b, term) {
                Some([in_a, in_b]) => times(of(a)?, in_a).plus(times(of(b)?, in_b)),
                None => of_atoms(Vec::new()),
            },
            Kind::If(condition, a, b) => {
                of_atoms([of(a)?.under(condition), of(b)?.under(&condition.negated_condition())].concat())
            }
            Kind::Pick(position, items, _) => {
                let items = items.iter().map(of).collect::<Result<Vec<_>, _>>()?;
                of_atoms(
                    items
                        .into_iter()
                        .enumerate()
                        .flat_map(|(place, item)| item.under(&is_at(position, place)))
                        .collect(),
                )
            }
            Kind::Reduce(Reduction::Sum, index, body) => of(body)?.summed(*index),
            Kind::Reduce(Reduction::Prod, index, body) => {
                // The product of the others, since dividing by this one fails where it is zero.
                let other = index.fresh(&[body.free(), &[*index]].concat());
                let is_own = Term::binary(Binary::Eq, Term::index(other), Term::index(*index));
                let rest = Term::select(is_own, Term::number(1.0), body.rename(*index, other));
                times(of(body)?, Term::new(Kind::Reduce(Reduction::Prod, other, rest), None)).summed(*index)
            }
            Kind::Reduce(_, index, body) => {
                of_atoms(of(body)?.under(&Term::binary(Binary::Eq, body.clone(), term.clone()))).summed(*index)
            }
            Kind::BSpline(plate, arguments) => {
                let step = Term::number(SPLINE_STEP) * (arguments[3].clone() - arguments[2].clone());
                let mut partials = of_atoms(Vec::new());
                for place in 1..=3 {
                    let moved = |by: Term| {
                        let mut arguments = arguments.clone();
                        arguments[place] = arguments[place].clone() + by;
                        Term::new(Kind::BSpline(*plate, arguments), None)
                    };
                    let slope = (moved(step.clone()) - moved(-step.clone())) / (Term::number(2.0) * step.clone());
                    partials = partials.plus(times(of(&arguments[place])?, slope));
                }
                partials
            }
            Kind::Matrix { .. } => return blame("is a function of a matrix inside a recursion"),
            _ => of_atoms(Vec::new()),
        };
        done.insert(term.clone(), partials.clone());
        Ok(partials)
    }
}

/// The derivative of `result`, which is the operation on `a`. None for a step function.
fn unary_slope(op: Unary, a: &Term, result: &Term) -> Option<Term> {
    let (number, a, result) = (Term::number, || a.clone(), || result.clone());
    let bell = |x: Term| Term::unary(Unary::Exp, number(-0.5) * (x.clone() * x)) / number(TAU.sqrt());
    Some(match op {
        Unary::Not | Unary::Floor => return None,
        Unary::Neg => number(-1.0),
        Unary::Exp => result(),
        Unary::Log => number(1.0) / a(),
        Unary::Log10 => number(1.0) / (number(LN_10) * a()),
        Unary::Log1p => number(1.0) / (number(1.0) + a()),
        // Where the root is zero its operand is usually zero for good, as on the diagonal of a distance matrix.
        Unary::Sqrt => (number(0.5) / result()).guarded(Some(&result()), 0.0),
        Unary::Abs => Term::binary(Binary::Gt, a(), number(0.0)) - Term::binary(Binary::Lt, a(), number(0.0)),
        Unary::Sin => Term::unary(Unary::Cos, a()),
        Unary::Cos => -Term::unary(Unary::Sin, a()),
        Unary::Tanh => number(1.0) - result() * result(),
        Unary::Sigmoid => result() * (number(1.0) - result()),
        Unary::Logit => number(1.0) / (a() * (number(1.0) - a())),
        Unary::Probit => number(1.0) / bell(result()),
        Unary::NormalCdf => bell(a()),
        Unary::Softplus => Term::unary(Unary::Sigmoid, a()),
    })
}

/// The derivatives of `result` in `a` and in `b`. None for a step function.
fn binary_slopes(op: Binary, a: &Term, b: &Term, result: &Term) -> Option<[Term; 2]> {
    let (number, a, b, result) = (Term::number, || a.clone(), || b.clone(), || result.clone());
    Some(match op {
        Binary::Add => [number(1.0), number(1.0)],
        Binary::Sub => [number(1.0), number(-1.0)],
        Binary::Mul => [b(), a()],
        Binary::Div => [number(1.0) / b(), -(result() / b())],
        Binary::Pow if b().is(2.0) => [number(2.0) * a(), number(0.0)],
        // A base of zero, such as a dose of zero, has no logarithm, and the power stays zero.
        Binary::Pow => {
            let is_flat =
                Term::binary(Binary::And, a().negated_condition(), Term::binary(Binary::Ne, b(), number(1.0)));
            let in_base = Term::select(is_flat, number(0.0), b() * Term::binary(Binary::Pow, a(), b() - number(1.0)));
            [in_base, (result() * Term::unary(Unary::Log, a())).guarded(Some(&a()), 0.0)]
        }
        Binary::Min => [Term::binary(Binary::Le, a(), b()), Term::binary(Binary::Gt, a(), b())],
        Binary::Max => [Term::binary(Binary::Ge, a(), b()), Term::binary(Binary::Lt, a(), b())],
        _ => return None,
    })
}
