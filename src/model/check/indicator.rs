//! A sum over labels in which an indicator picks one, as in `sum[k](mu[k] * (z[n] == k))`, is that one term.

use super::Checker;
use crate::model::{Binary, Extent, Index, Kind, Role, Term, ValueType};

impl Checker<'_> {
    /// Sums a term over those of the indices that indicators settle. The others, and any to be `kept`, stay in the list.
    pub(super) fn sift(&self, mut term: Term, indices: &mut Vec<Index>, kept: &[Index]) -> Term {
        indices
            .retain(|&index| kept.contains(&index) || self.picked(&term, index).map(|picked| term = picked).is_none());
        term
    }

    /// The sum of a term over one index, if an indicator picks a single position.
    fn picked(&self, term: &Term, index: Index) -> Option<Term> {
        let (label, rest) = self.without_indicator(term, index)?;
        let picked = rest.substitute(&[(index, label.clone())]);
        // A sum keeps to the labels of the fit, and the rows of a prediction may bring others.
        let may_be_new = *self.extent(index.plate) == Extent::Data
            && matches!(label.kind(), Kind::Ref(node, _) if matches!(self.model[*node].role, Role::Data | Role::Random { observed: true }));
        let is_fitted = Term::binary(Binary::Le, label, Term::new(Kind::Size(index.plate), None));
        Some(picked.guarded(may_be_new.then_some(&is_fitted), 0.0))
    }

    /// The label that an indicator among the factors of a term compares with the index, and the other factors.
    fn without_indicator(&self, term: &Term, index: Index) -> Option<(Term, Term)> {
        match term.kind() {
            Kind::If(condition, a, zero) if zero.is(0.0) => Some((self.indicated(condition, index)?, a.clone())),
            Kind::Binary(Binary::Mul, a, b) => match self.without_indicator(a, index) {
                Some((label, rest)) => Some((label, rest * b.clone())),
                None => self.without_indicator(b, index).map(|(label, rest)| (label, a.clone() * rest)),
            },
            _ => Some((self.indicated(term, index)?, Term::number(1.0))),
        }
    }

    fn indicated(&self, condition: &Term, index: Index) -> Option<Term> {
        let Kind::Binary(Binary::Eq, a, b) = condition.kind() else { return None };
        let (_, label) = [(a, b), (b, a)].into_iter().find(|(side, _)| side.as_index() == Some(index))?;
        let Kind::Ref(node, _) = label.kind() else { return None };
        let is_of_plate =
            matches!(self.model[*node].values, ValueType::Label(plate) if self.same_set(plate, index.plate));
        (is_of_plate && self.keeps_its_type(label) && !label.has_any(&[index])).then(|| label.clone())
    }
}
