//! The part of the targets that goes with the table's row, such as an intercept or a bias of the other factor.
//!
//! It is held once for each row, so that the targets can be the data itself.

use crate::model::{Binary, Kind, Model, Term, Unary};

/// Terms share their parts, so a short model can be a sum of very many.
const MOST_OPENED: usize = 100;

/// A term as the sum of its summands that are `chosen`, and the sum of the rest.
pub fn separate(model: &Model, term: &Term, chosen: &mut impl FnMut(&Term) -> bool) -> [Term; 2] {
    fn visit(model: &Model, term: &Term, chosen: &mut impl FnMut(&Term) -> bool, left: &mut usize) -> [Term; 2] {
        *left = left.saturating_sub(1);
        match term.kind() {
            _ if chosen(term) => [term.clone(), Term::number(0.0)],
            _ if *left == 0 => [Term::number(0.0), term.clone()],
            Kind::Unary(Unary::Neg, a) => visit(model, a, chosen, left).map(|part| -part),
            Kind::Binary(op @ (Binary::Add | Binary::Sub), a, b) => {
                let ([a, rest_a], [b, rest_b]) = (visit(model, a, chosen, left), visit(model, b, chosen, left));
                if *op == Binary::Add { [a + b, rest_a + rest_b] } else { [a - b, rest_a - rest_b] }
            }
            Kind::Ref(..) if let Some(body) = model.unfold(term) => visit(model, &body, chosen, left),
            _ => [Term::number(0.0), term.clone()],
        }
    }
    visit(model, term, chosen, &mut { MOST_OPENED })
}
