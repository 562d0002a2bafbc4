//! Rewrites a statement so that each discrete element that it reads is an index, which makes its density a table.

use std::collections::BTreeSet;

use rustc_hash::FxHashMap;

use crate::eval::Domain;
use crate::infer::bind::Instance;
use crate::infer::site::Site;
use crate::infer::tape::Draft;
use crate::model::{Index, Kind, Model, NodeId, PlateId, Term, ValueType};
use crate::numeric::simd::vectorize;
use crate::numeric::vector;

/// The most cells of the table of one row, terms of a reduction that is unrolled, and cases of one statement.
const MOST_CELLS: usize = 1 << 22;
const MOST_UNROLLED: usize = 4096;
const MOST_CASES: usize = 4096;
/// Far above the copies that renaming makes.
const FIRST_COPY: u32 = 1 << 29;

/// Some rows of a statement that read their elements alike.
pub struct Stencil {
    pub rows: Domain,
    pub slots: Vec<Slot>,
    /// Free in the slots' indices, and perhaps in those of the rows.
    pub operands: Vec<(Term, Vec<Index>)>,
}

#[derive(Clone)]
pub struct Slot {
    pub node: NodeId,
    /// The reference that the index stands for.
    pub term: Term,
    pub index: Index,
    pub size: usize,
}

/// The plates that are added to a model's own for the values of counts: their sizes, ascending.
#[derive(Clone, Default)]
pub struct Counters(pub Vec<usize>);

pub struct Cutout<'a> {
    pub site: &'a Site<'a>,
    /// By node: its references become slots.
    pub is_target: &'a [bool],
    pub counters: &'a Counters,
    /// The first operand is a label, and the last slot whether it is known or not.
    pub ends_with_own: bool,
    /// Known labels may become slots too, if rows can then share a table.
    pub may_share: bool,
}

enum Stop {
    /// The rows differ on this condition, which decides what they read.
    Split(Term, Vec<bool>),
    TooLarge,
}

/// Some rows of a statement, with the conditions that they were split on and the side that they took.
type Case = (Domain, Vec<(Term, bool)>);

struct Rewriter<'a, 'b> {
    cutout: &'a Cutout<'b>,
    rows: &'a Domain,
    sides: &'a [(Term, bool)],
    may_split: bool,
    with_keys: bool,
    slots: Vec<Slot>,
    done: FxHashMap<Term, Term>,
}

impl Cutout<'_> {
    /// None if a table would be too large, or the elements are read through a recursion.
    pub fn stencils(&self, draft: &Draft) -> Option<Vec<Stencil>> {
        let (mut pending, mut found) = (vec![(draft.domain.clone(), Vec::new())], Vec::new());
        while let Some(case) = pending.pop() {
            let may_split = pending.len() + found.len() < MOST_CASES;
            match self.rewrite(draft, &case, may_split, false) {
                Err(Stop::TooLarge) => return None,
                Err(Stop::Split(condition, holds)) => pending
                    .extend([false, true].map(|side| {
                        (case.0.among(&holds, side), [&case.1[..], &[(condition.clone(), side)]].concat())
                    })),
                Ok(plain) => {
                    let keyed = (self.may_share && case.0.len() > 1)
                        .then(|| self.rewrite(draft, &case, may_split, true).ok())
                        .flatten();
                    found.push(
                        keyed.filter(|keyed| keyed.table_len(self.site) < plain.table_len(self.site)).unwrap_or(plain),
                    );
                }
            }
        }
        Some(found)
    }

    fn rewrite(&self, draft: &Draft, (rows, sides): &Case, may_split: bool, with_keys: bool) -> Result<Stencil, Stop> {
        let ends_with_own = self.ends_with_own;
        let mut rewriter =
            Rewriter { cutout: self, rows, sides, may_split, with_keys, slots: Vec::new(), done: FxHashMap::default() };
        let mut operands = draft.operands.clone();
        for (term, _) in operands.iter_mut().skip(usize::from(ends_with_own)) {
            *term = rewriter.rewrite(term)?;
        }
        if let (true, Kind::Ref(node, _)) = (ends_with_own, operands[0].0.kind()) {
            rewriter.slot(*node, &operands[0].0)?;
            operands.remove(0);
        }
        Ok(Stencil { rows: rows.clone(), slots: rewriter.slots, operands })
    }
}

impl Stencil {
    pub fn cells(&self) -> usize {
        self.slots.iter().map(|slot| slot.size).product()
    }

    /// The indices of the rows that the table varies over, if a grid of them is smaller than the rows are.
    pub fn shared_over(&self, site: &Site) -> Option<Vec<Index>> {
        let is_used = |index: &&Index| self.operands.iter().any(|(term, _)| term.has_any(&[**index]));
        let used: Vec<Index> = self.rows.indices().iter().filter(is_used).copied().collect();
        (site.instance.values.count(&used) < self.rows.len()).then_some(used)
    }

    pub fn table_len(&self, site: &Site) -> usize {
        self.cells()
            .saturating_mul(self.shared_over(site).map_or(self.rows.len(), |used| site.instance.values.count(&used)))
    }
}

impl Counters {
    /// For every count that could be a slot.
    pub fn new(instance: &Instance) -> Self {
        let model = instance.model;
        let is_count = |&node: &NodeId| model.is_finite(node) && !matches!(model[node].values, ValueType::Label(_));
        let sizes = BTreeSet::from_iter(model.node_ids().filter(is_count).map(|node| instance.states(node).1));
        Self(sizes.into_iter().collect())
    }

    fn plate(&self, model: &Model, size: usize) -> PlateId {
        PlateId(model.plates.len() + self.0.partition_point(|&known| known < size))
    }
}

impl Rewriter<'_, '_> {
    fn reads_target(&self, term: &Term) -> bool {
        self.cutout.site.instance.forms.random_in([term]).iter().any(|node| self.cutout.is_target[node.0])
    }

    /// Whether it has one value on each row, which no step changes.
    fn is_settled(&self, term: &Term) -> bool {
        term.free().iter().all(|index| self.rows.indices().contains(index))
            && !self.cutout.site.varies(term)
            && !self.reads_target(term)
    }

    fn rewrite(&mut self, term: &Term) -> Result<Term, Stop> {
        let reads_target = self.reads_target(term);
        if !(reads_target || self.with_keys && term.has_any(self.rows.indices())) {
            return Ok(term.clone());
        } else if let Some(known) = self.done.get(term) {
            return Ok(known.clone());
        }
        let (model, values) = (self.cutout.site.model, &self.cutout.site.instance.values);
        let result = match term.kind() {
            Kind::Ref(node, at) if self.cutout.is_target[node.0] => match at.iter().position(|at| !self.is_settled(at))
            {
                None => self.slot(*node, term)?,
                // A position that is not known may be any.
                Some(axis) => {
                    let element = |position: usize| {
                        let mut at = at.clone();
                        at[axis] = Term::number(position as f64);
                        self.rewrite(&Term::reference(*node, at))
                    };
                    let items = (1..=values.size(model[*node].axes[axis])).map(element).collect::<Result<_, _>>()?;
                    Term::new(Kind::Pick(self.rewrite(&at[axis])?, items, None), term.span())
                }
            },
            Kind::Ref(node, _)
                if !reads_target
                    && model[*node].body().is_none()
                    && model.is_finite(*node)
                    && self.is_settled(term) =>
            {
                self.slot(*node, term)?
            }
            Kind::Ref(node, _) if model[*node].body().is_some() && self.reads_target(&model.element(*node)) => {
                self.rewrite(&model.unfold(term).ok_or(Stop::TooLarge)?)?
            }
            Kind::If(condition, a, b)
                if reads_target
                    && self.is_settled(condition)
                    && let Some(side) = self.side(condition)? =>
            {
                self.rewrite(if side { a } else { b })?
            }
            Kind::Reduce(op, index, body) if reads_target => {
                let count = Some(values.axis(index.plate).fitted)
                    .filter(|&count| count <= MOST_UNROLLED)
                    .ok_or(Stop::TooLarge)?;
                let mut total = Term::number(op.identity());
                for position in 1..=count {
                    let part = self.rewrite(&body.substitute(&[(*index, Term::number(position as f64))]))?;
                    total = if part.is(op.identity()) { total } else { Term::binary(op.operator(), total, part) };
                }
                total
            }
            kind if kind.bound().iter().any(|index| self.rows.indices().contains(index)) => {
                return if reads_target { Err(Stop::TooLarge) } else { Ok(term.clone()) };
            }
            kind => {
                let mut children = kind
                    .children()
                    .into_iter()
                    .map(|child| self.rewrite(child))
                    .collect::<Result<Vec<_>, _>>()?
                    .into_iter();
                Term::new(kind.map(|child| children.next().unwrap_or_else(|| child.clone())), term.span())
            }
        };
        self.done.insert(term.clone(), result.clone());
        Ok(result)
    }

    /// The branch that all the rows take. None if the condition is not a number on one of them.
    fn side(&self, condition: &Term) -> Result<Option<bool>, Stop> {
        if let Some((_, side)) = self.sides.iter().find(|(known, _)| known == condition) {
            return Ok(Some(*side));
        }
        let (instance, mut holds, mut is_void) =
            (self.cutout.site.instance, Vec::with_capacity(self.rows.len()), false);
        instance.context().compile(self.rows, [condition.clone()]).each(&instance.values, |chunk| {
            vectorize(
                #[inline(always)]
                || holds.extend(chunk.column(0).iter().map(|&holds| holds != 0.0)),
            );
            is_void |= vector::sum(chunk.column(0)).is_nan();
        });
        match holds.iter().fold(true, |all, &other| all & (other == holds[0])) {
            // It stays in the table, where it spoils the cells that read it.
            _ if is_void => Ok(None),
            true => Ok(holds.first().copied()),
            false if self.may_split => Err(Stop::Split(condition.clone(), holds)),
            false => Ok(None),
        }
    }

    /// The value of a new slot.
    fn slot(&mut self, node: NodeId, term: &Term) -> Result<Term, Stop> {
        let site = self.cutout.site;
        let (least, size) = site.instance.states(node);
        let plate = match site.model[node].values {
            ValueType::Label(plate) => plate,
            _ => self.cutout.counters.plate(site.model, size),
        };
        let index = Index { plate, copy: FIRST_COPY + self.slots.len() as u32 };
        self.slots.push(Slot { node, term: term.clone(), index, size });
        match self.slots.iter().fold(1, |cells: usize, slot| cells.saturating_mul(slot.size)) {
            ..=MOST_CELLS => Ok(Term::index(index) - Term::number(1.0 - least)),
            _ => Err(Stop::TooLarge),
        }
    }
}
