//! The sheet that one update is worked on: the symbols invented for it, and sums over the rows that reach one element.

use rustc_hash::FxHashMap;

use crate::compile::Facts;
use crate::model::{FactorId, Index, Kind, Model, PlateFn, Term};
use crate::render::math::{Domain, Expr, Fence, Formula, Glyph, Scope, Taken, phrase};

/// The copy that an update's own indices take. No term has it, so nothing can capture them.
const FOCUS: u32 = 1 << 20;

pub struct Sheet<'m> {
    pub model: &'m Model,
    pub facts: &'m Facts,
    /// The indices across which the update is independent. The formulas are for one value of them.
    pub focus: Vec<Index>,
    pub definitions: Vec<Formula>,
    /// By value and subscripts: the symbol.
    defined: FxHashMap<[String; 2], Expr>,
    taken: Taken,
}

/// The draws of one factor that bear on the element in focus.
#[derive(Clone)]
pub struct Rows<'m> {
    pub scope: Scope<'m>,
    /// Those left to sum over.
    pub indices: Vec<Index>,
    pub condition: Option<Expr>,
    /// The same, whether the factor's node is observed there or not.
    pub reach: Option<Expr>,
    pinned: Vec<(Index, Term)>,
}

impl<'m> Sheet<'m> {
    pub fn new(model: &'m Model, facts: &'m Facts) -> Self {
        Self {
            model,
            facts,
            focus: Vec::new(),
            definitions: Vec::new(),
            defined: FxHashMap::default(),
            taken: Taken::default(),
        }
    }

    pub fn focus_on(&mut self, axes: impl IntoIterator<Item = Index>) {
        self.focus = axes.into_iter().zip(FOCUS..).map(|(axis, copy)| Index { copy, ..axis }).collect();
    }

    pub fn scope(&self) -> Scope<'m> {
        Scope::new(self.model).within(&self.focus)
    }

    pub fn symbol(&mut self, wishes: &[&str]) -> Expr {
        Expr::Name(self.taken.take(self.model, wishes))
    }

    /// Two symbols that go together.
    pub fn pair(&mut self, wishes: &[[&str; 2]]) -> [Expr; 2] {
        let is_free = |wish: &&str| self.taken.is_free(self.model, wish);
        let pair = wishes.iter().find(|pair| pair.iter().all(is_free)).unwrap_or(&wishes[0]);
        pair.map(|wish| self.symbol(&[wish]))
    }

    /// A symbol for `value`, which is its element `at`. The same value gets the same symbol.
    pub fn define(&mut self, wishes: &[&str], at: Vec<Expr>, value: Expr, note: Option<Expr>) -> Expr {
        let key = [&value, &Expr::tuple(at.clone())].map(Expr::key);
        if let Some(symbol) = self.defined.get(&key) {
            return symbol.clone();
        }
        let symbol = self.symbol(wishes);
        self.defined.insert(key, symbol.clone());
        self.definitions.push(Formula { note, ..Formula::equation(symbol.clone().at(at), value) });
        symbol
    }

    /// The vector or matrix that a term gives along `axes`, under a new name if it has no short form.
    pub fn array(&mut self, scope: &Scope, term: &Term, axes: &[Index], wishes: &[&str]) -> Expr {
        let is_written_out = |array: &Expr| array.descendants().iter().any(|part| matches!(part, Expr::Fenced(..)));
        let column = || if let [axis] = axes { scope.column(term, *axis) } else { None };
        match scope.array(term, axes).or_else(column) {
            Some(array) if axes.is_empty() || !is_written_out(&array) => array,
            _ => self.named(scope, term, axes, wishes),
        }
    }

    /// As `array`, but always a name or a slice of one.
    pub fn named(&mut self, scope: &Scope, term: &Term, axes: &[Index], wishes: &[&str]) -> Expr {
        let mut outer = scope.used_by(std::slice::from_ref(term));
        outer.retain(|index| !axes.contains(index));
        let (at, inner) = (scope.indices(&outer), scope.within(axes));
        let symbol = match scope.array(term, axes) {
            Some(slice @ (Expr::Name(_) | Expr::Element(..))) => return slice,
            Some(array) => self.define(wishes, at.clone(), array, None),
            None => self.define(wishes, [at.clone(), inner.indices(axes)].concat(), inner.term(term), None),
        };
        symbol.at(at)
    }

    /// The rows of a factor, within `guard`, in which the positions `at` are those in focus.
    pub fn rows(&self, id: FactorId, rows: &[Index], guard: Option<&Term>, at: &[Term]) -> Rows<'m> {
        let (mut indices, mut pinned, mut gathered) = (rows.to_vec(), Vec::new(), Vec::new());
        for (position, &axis) in at.iter().zip(&self.focus) {
            match indices.iter().position(|&index| position.as_index() == Some(index)) {
                Some(place) => pinned.push((indices.remove(place), Term::index(axis))),
                None => gathered.push((position, axis)),
            }
        }
        let factor = &self.model[id];
        // A statement for the first element alone is one term, and no sum.
        let first =
            factor.guard.as_ref().and_then(|guard| self.first_of(guard)).filter(|index| indices.contains(index));
        indices.retain(|&index| Some(index) != first);
        pinned.extend(first.map(|index| (index, Term::number(1.0))));
        let scope = self.scope().within(&indices);
        let show = |term: &Term| scope.term(&term.substitute(&pinned));
        let guards = factor.guard.iter().filter(|_| first.is_none()).chain(guard).map(show);
        let gathers = gathered.into_iter().map(|(position, axis)| show(position).equals(scope.index(axis)));
        let reach = guards.chain(gathers).reduce(Expr::and);
        // A column of data is read as full, and a table of two or more ways as one that may have holes.
        let has_holes =
            factor.indices.len() > 1 && self.model[factor.node].is_observed() && !self.facts.is_unknown(factor.node);
        let observed = has_holes.then(|| {
            let at: Vec<Term> = factor.indices.iter().map(|&index| Term::index(index)).collect();
            show(&Term::reference(factor.node, at)).observed()
        });
        let condition = reach.iter().cloned().chain(observed).reduce(Expr::and);
        Rows { scope, indices, condition, reach, pinned }
    }

    /// `t`, if the guard is `first(t)` and the plate is one sequence.
    fn first_of(&self, guard: &Term) -> Option<Index> {
        let Kind::Plate(PlateFn::First, plate, position) = guard.kind() else { return None };
        position.as_index().filter(|_| self.model[self.model[*plate].set].sequences.is_none())
    }

    /// The sum of `body` over the rows, with whatever does not vary taken outside.
    pub fn total(&mut self, rows: &Rows, body: Expr) -> Expr {
        let domain = Domain { indices: rows.scope.indices(&rows.indices), condition: rows.condition.clone() };
        let varies = |part: &Expr| part.mentions(&domain.indices);
        match body {
            _ if body == Expr::ZERO => body,
            _ if rows.indices.is_empty() => body.over(Glyph::SUM, domain),
            _ if !varies(&body) => body.counted(self.count(rows)),
            Expr::Neg(inner) => -self.total(rows, *inner),
            Expr::Ratio(top, bottom) if !varies(&bottom) => Expr::ONE / *bottom * self.total(rows, *top),
            Expr::Chain(links) if !varies(&links[0]) => {
                Expr::chain([links[0].clone(), self.total(rows, Expr::chain(links[1..].to_vec()))])
            }
            Expr::Product(mut factors) => {
                let after = factors.split_off(factors.iter().rposition(varies).map_or(0, |last| last + 1));
                let (inside, before): (Vec<_>, Vec<_>) = factors.into_iter().partition(varies);
                let sum = self.total_of_product(rows, inside, domain);
                before.into_iter().chain([sum]).chain(after).product()
            }
            _ => body.over(Glyph::SUM, domain),
        }
    }

    fn total_of_product(&mut self, rows: &Rows, mut factors: Vec<Expr>, domain: Domain) -> Expr {
        match factors.len() {
            1 => self.total(rows, factors.remove(0)),
            _ => Expr::Product(factors).over(Glyph::SUM, domain),
        }
    }

    fn count(&mut self, rows: &Rows) -> Expr {
        let Some(condition) = rows.condition.clone() else { return rows.scope.count(&rows.indices) };
        let members = phrase("{} where {}", [Expr::tuple(rows.scope.indices(&rows.indices)), condition]);
        let mut at = self.scope().indices(&self.focus);
        at.retain(|index| members.mentions(std::slice::from_ref(index)));
        self.define(&["N", "M"], at.clone(), Expr::Fenced(Fence::Count, vec![members]), None).at(at)
    }
}

impl Rows<'_> {
    /// A term of the factor, at the element in focus.
    pub fn pin(&self, term: &Term) -> Term {
        term.substitute(&self.pinned)
    }

    pub fn show(&self, term: &Term) -> Expr {
        self.scope.term(&self.pin(term))
    }
}
