//! The dependence analysis: how a term varies with a set of target nodes. Every answer holds for every element.

use rustc_hash::FxHashMap;

use crate::model::{Binary, FactorId, Index, Kind, Model, NodeId, Reduction, Term, Unary};

/// A product of branches doubles the cases of a monomial, so their number is capped.
pub(super) const MAX_CASES: usize = 256;

/// `offset + Σ atoms`, where no coefficient, position or guard mentions a target.
#[derive(Clone, Debug)]
pub struct Affine {
    pub offset: Term,
    pub atoms: Vec<Atom>,
}

/// `Σ over summed, where guard, of coefficient · node[at]`.
#[derive(Clone, Debug)]
pub struct Atom {
    pub node: NodeId,
    pub at: Vec<Term>,
    pub coefficient: Term,
    pub summed: Vec<Index>,
    pub guard: Option<Term>,
}

/// `coefficient · target[at]^power` where `guard` holds. A term is a list of these with disjoint guards.
#[derive(Clone, Debug)]
pub struct Monomial {
    pub guard: Option<Term>,
    pub coefficient: Term,
    /// Absent where the term does not involve the target.
    pub at: Option<Vec<Term>>,
    pub power: f64,
}

/// The smallest term that does not have the form asked for.
#[derive(Clone, Debug)]
pub struct Blame {
    pub term: Term,
    /// What that term does to the target, as the end of a sentence.
    pub reason: &'static str,
}

pub struct Forms<'m> {
    pub model: &'m Model,
    /// By node: the random nodes that its value is a function of, sorted. A random node has only itself.
    roots: Vec<Vec<NodeId>>,
}

impl<'m> Forms<'m> {
    pub fn new(model: &'m Model) -> Self {
        let roots = model.node_ids().map(|id| if model[id].is_random() { vec![id] } else { Vec::new() }).collect();
        let mut forms = Self { model, roots };
        for group in &model.order {
            // A recursive group settles once each member has had the chance to pass its roots round.
            for _ in &group.nodes {
                for &node in &group.nodes {
                    if let Some(body) = model[node].body() {
                        forms.roots[node.0] = forms.random_in([body]);
                    }
                }
            }
        }
        forms
    }

    /// The random nodes that these terms depend on, looking through `let`s.
    pub fn random_in<'t>(&self, terms: impl IntoIterator<Item = &'t Term>) -> Vec<NodeId> {
        let nodes = terms.into_iter().flat_map(Term::nodes);
        let mut found: Vec<NodeId> = nodes.flat_map(|node| &self.roots[node.0]).copied().collect();
        found.sort();
        found.dedup();
        found
    }

    /// The random nodes that the statements of a node read.
    pub fn random_parents(&self, node: NodeId) -> Vec<NodeId> {
        let model = self.model;
        self.random_in(model.factors_of(node).flat_map(|id| model[id].terms()).chain(model[node].body()))
    }

    /// The node that a factor declares, and the random nodes that it depends on.
    pub fn random_around(&self, id: FactorId) -> Vec<NodeId> {
        self.random_in(self.model[id].terms().chain([&self.model.element(self.model[id].node)]))
    }

    pub fn mentions(&self, term: &Term, targets: &[NodeId]) -> bool {
        term.nodes().iter().any(|node| self.roots[node.0].iter().any(|root| targets.contains(root)))
    }

    /// The term as an affine function of all the targets at once. Its sums use no index of `scope`.
    pub fn affine(&self, term: &Term, targets: &[NodeId], scope: &[Index]) -> Result<Affine, Blame> {
        let mut affine = self.linearise(term, targets, &mut FxHashMap::default())?;
        affine.atoms.iter_mut().for_each(|atom| atom.avoid(scope));
        Ok(affine)
    }

    fn linearise(&self, term: &Term, targets: &[NodeId], done: &mut FxHashMap<Term, Affine>) -> Result<Affine, Blame> {
        if !self.mentions(term, targets) {
            return Ok(Affine { offset: term.clone(), atoms: Vec::new() });
        }
        if let Some(known) = done.get(term) {
            return Ok(known.clone());
        }
        let blame = |reason| Err(Blame { term: term.clone(), reason });
        let free = |part: &Term| !self.mentions(part, targets);
        let mut of = |part: &Term| self.linearise(part, targets, done);
        let affine = match term.kind() {
            Kind::Ref(_, at) if !at.iter().all(free) => return blame("uses it as an index"),
            Kind::Ref(node, at) if targets.contains(node) => {
                let coefficient = Term::number(1.0);
                let atom = Atom { node: *node, at: at.clone(), coefficient, summed: Vec::new(), guard: None };
                Affine { offset: Term::number(0.0), atoms: vec![atom] }
            }
            Kind::Ref(..) => match self.model.unfold(term) {
                Some(body) => of(&body)?,
                None => return blame("depends on it through a recursion"),
            },
            Kind::Unary(Unary::Neg, a) => of(a)?.negated(),
            Kind::Binary(Binary::Add, a, b) => of(a)?.plus(of(b)?),
            Kind::Binary(Binary::Sub, a, b) => of(a)?.plus(of(b)?.negated()),
            Kind::Binary(Binary::Mul, a, b) if free(a) => of(b)?.scaled(a.free(), |part| a.clone() * part),
            Kind::Binary(Binary::Mul, a, b) if free(b) => of(a)?.scaled(b.free(), |part| part * b.clone()),
            Kind::Binary(Binary::Mul, ..) => return blame("multiplies it by itself"),
            Kind::Binary(Binary::Div, a, b) if free(b) => of(a)?.scaled(b.free(), |part| part / b.clone()),
            Kind::Binary(Binary::Div, ..) => return blame("divides by it"),
            Kind::Binary(Binary::Pow, a, b) if self.model.constant(b) == Some(1.0) => of(a)?,
            Kind::If(condition, a, b) if free(condition) => {
                let (a, b) = (of(a)?, of(b)?);
                let offset = Term::select(condition.clone(), a.offset.clone(), b.offset.clone());
                let atoms = [a.under(condition), b.under(&condition.negated_condition())].concat();
                Affine { offset, atoms }
            }
            Kind::Pick(position, items, plate) if free(position) => {
                let items = items.iter().map(of).collect::<Result<Vec<_>, _>>()?;
                let offsets = items.iter().map(|item| item.offset.clone()).collect();
                let atoms = items.into_iter().enumerate().flat_map(|(place, item)| item.under(&is_at(position, place)));
                Affine {
                    atoms: atoms.collect(),
                    offset: Term::new(Kind::Pick(position.clone(), offsets, *plate), None),
                }
            }
            Kind::If(..) | Kind::Pick(..) | Kind::Entry(_) => return blame("chooses a branch by its value"),
            Kind::Reduce(Reduction::Sum, index, body) => of(body)?.summed(*index),
            _ => return blame("is not linear in it"),
        };
        done.insert(term.clone(), affine.clone());
        Ok(affine)
    }

    /// The term as a multiple of a power of one element of a positive or matrix target, case by case.
    pub fn monomials(&self, term: &Term, target: NodeId) -> Result<Vec<Monomial>, Blame> {
        self.factorise(term, target, &mut FxHashMap::default())
    }

    fn factorise(
        &self,
        term: &Term,
        target: NodeId,
        done: &mut FxHashMap<Term, Vec<Monomial>>,
    ) -> Result<Vec<Monomial>, Blame> {
        let free = |part: &Term| !self.mentions(part, &[target]);
        if free(term) {
            return Ok(vec![Monomial { guard: None, coefficient: term.clone(), at: None, power: 0.0 }]);
        }
        if let Some(known) = done.get(term) {
            return Ok(known.clone());
        }
        let blame = |reason| Blame { term: term.clone(), reason };
        let mut of = |part: &Term| self.factorise(part, target, done);
        // The elements of a matrix may be negative, and then the root of a square is not the element.
        let is_matrix = self.model.factors_of(target).any(|id| self.model[id].family.rank() == 2);
        let raised = |cases: Vec<Monomial>, power: f64| match is_matrix && power.fract() != 0.0 {
            true => Err(blame("takes a root of each of its elements")),
            false => Ok(cases.into_iter().map(|case| case.raised(power)).collect()),
        };
        let cases: Vec<Monomial> = match term.kind() {
            Kind::Ref(_, at) if !at.iter().all(free) => return Err(blame("uses it as an index")),
            Kind::Ref(node, at) if *node == target => {
                vec![Monomial { guard: None, coefficient: Term::number(1.0), at: Some(at.clone()), power: 1.0 }]
            }
            Kind::Ref(..) => of(&self.model.unfold(term).ok_or(blame("depends on it through a recursion"))?)?,
            Kind::Unary(Unary::Neg, a) => {
                of(a)?.into_iter().map(|case| Monomial { coefficient: -case.coefficient, ..case }).collect()
            }
            Kind::Unary(Unary::Sqrt, a) => raised(of(a)?, 0.5)?,
            Kind::Binary(Binary::Pow, a, b) => {
                raised(of(a)?, self.model.constant(b).ok_or(blame("is not a fixed power of it"))?)?
            }
            Kind::Binary(op @ (Binary::Add | Binary::Sub | Binary::Mul | Binary::Div), a, b) => {
                let (a, b) = (of(a)?, of(b)?);
                let pairs = a.iter().flat_map(|a| b.iter().map(move |b| a.combined(*op, b)));
                pairs.take(MAX_CASES + 1).collect::<Result<_, _>>().map_err(blame)?
            }
            Kind::If(condition, a, b) if free(condition) => {
                let guards = [condition.clone(), condition.negated_condition()];
                branched(vec![of(a)?, of(b)?], guards, |by| {
                    Term::select(condition.clone(), by[0].clone(), by[1].clone())
                })
            }
            Kind::Pick(position, items, plate) if free(position) => {
                let guards = (0..items.len()).map(|place| is_at(position, place));
                let items = items.iter().map(of).collect::<Result<_, _>>()?;
                branched(items, guards, |by| Term::new(Kind::Pick(position.clone(), by, *plate), None))
            }
            Kind::If(..) | Kind::Pick(..) | Kind::Entry(_) => return Err(blame("chooses a branch by its value")),
            Kind::Reduce(Reduction::Sum, index, body) => match of(body)?.as_slice() {
                [case] if !case.at.iter().flatten().chain(&case.guard).any(|part| part.has_any(&[*index])) => {
                    vec![Monomial { coefficient: case.coefficient.clone().sum(*index), ..case.clone() }]
                }
                _ => return Err(blame("adds several of its elements")),
            },
            _ => return Err(blame("is not a multiple of a power of it")),
        };
        if cases.len() > MAX_CASES {
            return Err(blame("has too many branches to follow"));
        }
        done.insert(term.clone(), cases.clone());
        Ok(cases)
    }
}

/// Branches that differ only in their coefficients are one case, in which `choose` picks the coefficient.
fn branched(
    branches: Vec<Vec<Monomial>>,
    guards: impl IntoIterator<Item = Term>,
    choose: impl FnOnce(Vec<Term>) -> Term,
) -> Vec<Monomial> {
    let first = &branches[0][0];
    if branches.iter().flatten().all(|case| case.guard.is_none() && (&case.at, case.power) == (&first.at, first.power))
    {
        let coefficient = choose(branches.iter().flatten().map(|case| case.coefficient.clone()).collect());
        return vec![Monomial { coefficient, ..first.clone() }];
    }
    let under = |(cases, guard): (Vec<Monomial>, Term)| cases.into_iter().map(move |case| case.under(&guard));
    branches.into_iter().zip(guards).flat_map(under).collect()
}

pub(super) fn is_at(position: &Term, place: usize) -> Term {
    Term::binary(Binary::Eq, position.clone(), Term::number(place as f64 + 1.0))
}

impl Affine {
    pub fn negated(self) -> Self {
        self.scaled(&[], |part| -part)
    }

    /// Atoms on the same element are merged, which also keeps a much-shared `let` from multiplying them.
    pub fn plus(mut self, other: Self) -> Self {
        for atom in other.atoms {
            let same = |known: &&mut Atom| {
                (known.node, &known.at, &known.summed, &known.guard) == (atom.node, &atom.at, &atom.summed, &atom.guard)
            };
            match self.atoms.iter_mut().find(same) {
                Some(known) => known.coefficient = known.coefficient.clone() + atom.coefficient,
                None => self.atoms.push(atom),
            }
        }
        Self { offset: self.offset + other.offset, atoms: self.atoms }
    }

    /// Applies a linear operation that brings in the indices `arriving`.
    pub(super) fn scaled(mut self, arriving: &[Index], scale: impl Fn(Term) -> Term) -> Self {
        for atom in &mut self.atoms {
            atom.avoid(arriving);
            atom.coefficient = scale(atom.coefficient.clone());
        }
        Self { offset: scale(self.offset), atoms: self.atoms }
    }

    pub(super) fn under(mut self, guard: &Term) -> Vec<Atom> {
        for atom in &mut self.atoms {
            atom.avoid(guard.free());
            atom.guard = Term::both(Some(guard), atom.guard.as_ref());
        }
        self.atoms
    }

    pub(super) fn summed(mut self, index: Index) -> Self {
        for atom in &mut self.atoms {
            atom.avoid(&[index]);
            if atom.at.iter().chain(&atom.guard).any(|term| term.has_any(&[index])) {
                atom.summed.insert(0, index);
            } else {
                atom.coefficient = atom.coefficient.clone().sum(index);
            }
        }
        Self { offset: self.offset.sum(index), atoms: self.atoms }
    }
}

impl Atom {
    /// The coefficient, the positions and the guard.
    pub fn terms(&self) -> impl Iterator<Item = &Term> {
        std::iter::once(&self.coefficient).chain(&self.at).chain(&self.guard)
    }

    /// Renames the summed indices that are among `outer`.
    pub(super) fn avoid(&mut self, outer: &[Index]) {
        for place in 0..self.summed.len() {
            let old = self.summed[place];
            if outer.contains(&old) {
                let used = self.terms().flat_map(Term::free).chain(outer).chain(&self.summed);
                let new = old.fresh(&used.copied().collect::<Vec<_>>());
                self.summed[place] = new;
                for term in std::iter::once(&mut self.coefficient).chain(&mut self.at).chain(&mut self.guard) {
                    *term = term.rename(old, new);
                }
            }
        }
    }
}

impl Monomial {
    fn under(self, guard: &Term) -> Self {
        Self { guard: Term::both(Some(guard), self.guard.as_ref()), ..self }
    }

    fn raised(self, power: f64) -> Self {
        Self { coefficient: self.coefficient.pow(power), power: self.power * power, ..self }.settled()
    }

    fn combined(&self, op: Binary, other: &Self) -> Result<Self, &'static str> {
        if self.at.is_some() && other.at.is_some() && self.at != other.at {
            return Err("mixes two of its elements");
        }
        let (a, b) = (self.coefficient.clone(), other.coefficient.clone());
        let (coefficient, power) = match op {
            Binary::Mul => (a * b, self.power + other.power),
            Binary::Div => (a / b, self.power - other.power),
            _ if self.power != other.power && !a.is(0.0) && !b.is(0.0) => return Err("adds something else to it"),
            _ => {
                let power = if a.is(0.0) { other.power } else { self.power };
                (if op == Binary::Add { a + b } else { a - b }, power)
            }
        };
        let guard = Term::both(self.guard.as_ref(), other.guard.as_ref());
        Ok(Self { guard, coefficient, at: self.at.clone().or_else(|| other.at.clone()), power }.settled())
    }

    /// A zeroth power no longer involves the target.
    fn settled(self) -> Self {
        Self { at: self.at.filter(|_| self.power != 0.0), ..self }
    }
}
