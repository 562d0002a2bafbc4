//! Whether a term is finite wherever the unknowns are. A density that takes a logit or a log rate refuses an infinite
//! one, so putting it in the place of `sigmoid(log(k))` would lose the mass at `k = 0`.

use rustc_hash::FxHashSet;

use crate::eval::{Context, Domain};
use crate::infer::site::Site;
use crate::model::{Binary, Kind, Reduction, Role, Term, Unary};

pub fn stays_finite(site: &Site, domain: &Domain, term: &Term) -> bool {
    Search { site, passed: FxHashSet::default() }.has_no_pole(term, false) && is_finite_somewhere(site, domain, term)
}

/// This shows an infinity that the data bring to a sum or a product, such as the logarithm of an exposure of zero.
pub fn is_finite_somewhere(site: &Site, domain: &Domain, term: &Term) -> bool {
    let mut values = site.instance.values.clone();
    for node in site.instance.forms.random_in([term]).into_iter().filter(|&node| site.scope.unknown.any(node)) {
        values.get_mut(node).iter_mut().filter(|value| value.is_nan()).for_each(|value| *value = 1.0);
    }
    Context::once(site.model, &values).evaluate(domain, term).iter().all(|x| x.is_finite())
}

struct Search<'a> {
    site: &'a Site<'a>,
    passed: FxHashSet<(Term, bool)>,
}

impl Search<'_> {
    /// A known part is left to `is_finite_somewhere`, unless it `may_hide` there behind a choice or a curve.
    fn has_no_pole(&mut self, term: &Term, may_hide: bool) -> bool {
        // The first pole ends the search, so a term that was met before has none.
        if !may_hide && self.is_known(term) || !self.passed.insert((term.clone(), may_hide)) {
            return true;
        } else if let Some(body) = self.site.model.unfold(term) {
            return self.has_no_pole(&body, may_hide);
        }
        match term.kind() {
            Kind::Number(number) => !number.is_infinite(),
            Kind::Ref(node, _) => {
                self.site.model[*node].body().is_none()
                    && !self.site.instance.values.get(*node).iter().any(|x| x.is_infinite())
            }
            Kind::Unary(Unary::Neg, a) | Kind::Reduce(Reduction::Sum | Reduction::Prod, _, a) => {
                self.has_no_pole(a, may_hide)
            }
            Kind::Unary(Unary::Log | Unary::Log10, a) => self.is_never_zero(a),
            // Under a vague prior it overflows on much of the mass.
            Kind::Unary(Unary::Exp, a) if !self.is_known(a) => false,
            Kind::Unary(Unary::Log1p | Unary::Logit | Unary::Probit, _) => false,
            Kind::Binary(Binary::Add | Binary::Sub | Binary::Mul, a, b) => {
                self.has_no_pole(a, may_hide) && self.has_no_pole(b, may_hide)
            }
            Kind::Binary(Binary::Div, a, b) => {
                self.has_no_pole(a, may_hide) && (!may_hide && self.is_known(b) || self.is_never_zero(b))
            }
            Kind::Binary(Binary::Pow, a, b) => {
                b.as_number().is_some_and(|power| power >= 0.0 && power.is_finite()) && self.has_no_pole(a, true)
            }
            Kind::If(choice, a, b) => self.has_none_among(choice, [a, b], may_hide),
            Kind::Pick(choice, items, _) => self.has_none_among(choice, items, may_hide),
            kind => kind.children().into_iter().all(|child| self.has_no_pole(child, true)),
        }
    }

    fn has_none_among<'t>(&mut self, choice: &Term, items: impl IntoIterator<Item = &'t Term>, may_hide: bool) -> bool {
        let may_hide = may_hide || !self.is_known(choice);
        items.into_iter().all(|item| self.has_no_pole(item, may_hide))
    }

    fn is_known(&self, term: &Term) -> bool {
        !self.site.instance.forms.random_in([term]).into_iter().any(|node| self.site.scope.unknown.any(node))
    }

    /// Nor infinite. A continuous unknown has no mass at zero.
    fn is_never_zero(&self, term: &Term) -> bool {
        let (model, is_plain) = (self.site.model, |x: &f64| *x != 0.0 && !x.is_infinite());
        match super::link::unfolded(model, term).kind() {
            Kind::Number(number) => is_plain(number),
            Kind::Ref(node, _) => {
                matches!(model[*node].role, Role::Data | Role::Random { .. })
                    && !(self.site.scope.unknown.any(*node) && model.is_discrete(*node))
                    && self.site.instance.values.get(*node).iter().all(is_plain)
            }
            _ => false,
        }
    }
}
