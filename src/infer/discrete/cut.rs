//! Cuts the statements of a sum into tables.

use rayon::prelude::*;

use super::layout::{Brief, Source};
use super::stencil::{Counters, Cutout, Stencil};
use super::tree::most_cells;
use crate::distribution::Family;
use crate::eval::Domain;
use crate::infer::bind::Statement;
use crate::infer::site::Site;
use crate::infer::tape::Draft;
use crate::model::{Binary, FactorId, Index, Kind, Model, Term, Unary};

/// Each level can multiply the addends of a score.
const LETS_OPENED: usize = 2;

/// A sheet that has no place yet.
pub struct Cut {
    pub source: Source,
    pub stencil: Stencil,
    /// The indices that its table varies over, unless each row has its own part of it.
    pub shared: Option<Vec<Index>>,
    pub draft: Draft,
    /// The cells of its table.
    pub len: usize,
}

/// None if a statement cannot be a table.
pub fn cut(site: &Site, brief: &Brief, is_target: &[bool], counters: &Counters) -> Option<Vec<Cut>> {
    let of_draft = |source: Source, whole: &Draft| {
        let ends_with_own =
            matches!(source, Source::Factor(id) if matches!(site.model[id].family, Family::Categorical(_)));
        let may_share = !matches!(source, Source::Probe(_));
        let of_stencil = |mut stencil: Stencil| {
            let shared = stencil.shared_over(site).filter(|_| may_share);
            let base =
                shared.as_ref().map_or_else(|| stencil.rows.clone(), |used| Domain::grid(used, &site.instance.values));
            let len = Some(base.len().saturating_mul(stencil.cells())).filter(|&len| len <= most_cells())?;
            let axes = &stencil.slots[..stencil.slots.len() - usize::from(ends_with_own)];
            let domain = axes.iter().fold(base, |domain, slot| domain.times(slot.index, slot.size));
            let draft =
                Draft { domain, density: whole.density.clone(), operands: std::mem::take(&mut stencil.operands) };
            Some(Cut { source, stencil, shared, draft, len })
        };
        let stencils = Cutout { site, is_target, counters, ends_with_own, may_share }.stencils(whole)?;
        stencils.into_iter().map(of_stencil).collect::<Option<Vec<Cut>>>()
    };
    // Apart, the addends of a score may each read fewer elements, or share one table among the rows.
    let of_statement = |(source, whole): (Source, Draft)| {
        let addends = if let Source::Score(_) = source {
            addends(site.model, &whole.operands[0].0, LETS_OPENED)
        } else {
            Vec::new()
        };
        let alone = |term: Term| of_draft(source, &Draft { operands: vec![(term, Vec::new())], ..whole.clone() });
        let is_sum = addends.len() > 1 && whole.domain.len() > 1;
        let apart = is_sum.then(|| addends.into_iter().map(alone).collect::<Option<Vec<_>>>()).flatten();
        let ways = [of_draft(source, &whole), apart.map(|cuts| cuts.into_iter().flatten().collect())];
        ways.into_iter().flatten().min_by_key(|cuts| cuts.iter().map(|cut| cut.len).sum::<usize>())
    };
    let cuts: Option<Vec<Vec<Cut>>> = drafts(site, brief).into_par_iter().map(of_statement).collect();
    Some(cuts?.into_iter().flatten().collect())
}

/// Terms that add up to this one, looking through so many levels of `let`.
fn addends(model: &Model, term: &Term, lets: usize) -> Vec<Term> {
    let of = |term| addends(model, term, lets);
    let negated = |term| of(term).into_iter().map(|addend| -addend);
    match term.kind() {
        Kind::Binary(Binary::Add, a, b) => [of(a), of(b)].concat(),
        Kind::Binary(Binary::Sub, a, b) => of(a).into_iter().chain(negated(b)).collect(),
        Kind::Unary(Unary::Neg, a) => negated(a).collect(),
        _ if lets > 0
            && let Some(body) = model.unfold(term) =>
        {
            addends(model, &body, lets - 1)
        }
        _ => vec![term.clone()],
    }
}

fn drafts(site: &Site, brief: &Brief) -> Vec<(Source, Draft)> {
    // The nodes of a field are flat but for its terms.
    let is_field = |id: FactorId| site.model[id].family == Family::Flat && site.model.is_finite(site.model[id].node);
    let of_factor =
        |&id: &FactorId| Draft::of_factor(site, id).into_iter().map(move |draft| (Source::Factor(id), draft));
    let scores = brief.scores.iter().map(|&place| (Source::Score(place), Draft::of_score(site, place)));
    let probes = brief.probes.iter().map(|(id, rows)| {
        (
            Source::Probe(*id),
            Draft { domain: rows.clone(), density: None, operands: Statement::of_factor(site.model, *id).terms },
        )
    });
    let all = brief.factors.iter().filter(|&&id| !is_field(id)).flat_map(of_factor).chain(scores).chain(probes);
    all.filter(|(_, draft)| !draft.domain.is_empty()).collect()
}
