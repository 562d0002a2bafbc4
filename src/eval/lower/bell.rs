//! A radial basis as one instruction, however its width is written.

use super::Lowering;
use crate::eval::code::{Formula, Op, Register};
use crate::model::{Binary, Kind, Term, Unary};

impl Lowering<'_, '_> {
    /// The exponential of a multiple of a squared difference, of which one side varies with the rows.
    pub(super) fn bell(&mut self, power: &Term) -> Option<Register> {
        let (outer, square) = self.peeled(power);
        let base = match square.kind() {
            Kind::Binary(Binary::Pow, base, two) if two.is(2.0) => base,
            Kind::Binary(Binary::Mul, base, again) if base == again => base,
            _ => return None,
        };
        let (inner, difference) = self.peeled(base);
        let Kind::Binary(Binary::Sub, a, b) = difference.kind() else { return None };
        if self.has_rows(a) == self.has_rows(b) {
            return None;
        }
        let [x, centre] = if self.has_rows(a) { [a, b] } else { [b, a] };
        // The square of a tiny width's reciprocal overflows, and infinity times a distance of zero would be NaN.
        let scale = match inner.is(1.0) {
            true => outer,
            false => Term::binary(Binary::Max, outer * inner.clone() * inner, Term::number(f64::MIN)),
        };
        let [x, centre, scale] = [x, centre, &scale].map(|term| self.lower(term));
        let bell = |to| Op::Compute(to, Formula::Bell { x, centre, scale });
        (x.column && !centre.column && !scale.column).then(|| self.emit(true, bell))
    }

    /// A term as a multiple, which is the same on every row, of what is left.
    fn peeled(&self, term: &Term) -> (Term, Term) {
        let term = self.unfolded(term);
        let (op, rest, by) = match term.kind() {
            Kind::Unary(Unary::Neg, rest) => (Binary::Mul, rest, Term::number(-1.0)),
            Kind::Binary(op @ (Binary::Mul | Binary::Div), rest, by) if !self.has_rows(by) => (*op, rest, by.clone()),
            Kind::Binary(Binary::Mul, by, rest) if !self.has_rows(by) => (Binary::Mul, rest, by.clone()),
            _ => return (Term::number(1.0), term),
        };
        let (multiple, rest) = self.peeled(rest);
        (if op == Binary::Mul && multiple.is(1.0) { by } else { Term::binary(op, multiple, by) }, rest)
    }
}
