//! Rows whose noise is chosen by the data, as in `sd = s[sex[n]]`, sorted into a few sets with one scale each.

use rustc_hash::FxHashMap;

use super::residuals::Split;
use crate::compile::{Gaussian, Linear, Noise};
use crate::eval::Domain;
use crate::infer::bind::Instance;
use crate::infer::site::Site;
use crate::model::{Binary, Kind, Term, Unary};

/// A slice step reads every scale for each that it moves, and a reading takes as long as so many rows.
const ROWS_FOR_A_READING: usize = 16;
/// Each stratum has a dense triangle, of which the rows must outweigh this share.
const ENTRIES_FOR_A_ROW: usize = 16;

/// Some rows of a factor, with its noise as it is on them.
pub struct Stratum {
    pub linear: Linear,
    pub cells: Domain,
}

impl Stratum {
    /// All the rows are one stratum, unless dividing them leaves a single unknown scale in each, and pays.
    pub fn all(site: &Site, linear: &Linear) -> Vec<Self> {
        let cells = site.cells(&linear.gaussian);
        let whole = || vec![(linear.gaussian.clone(), cells.clone())];
        let stratum = |(gaussian, cells)| Self { linear: Linear { gaussian, ..linear.clone() }, cells };
        divided(site, &linear.gaussian, &cells).unwrap_or_else(whole).into_iter().map(stratum).collect()
    }
}

/// Blocks share the sums of a stratum, so the division must not depend on which block asks.
fn divided(site: &Site, gaussian: &Gaussian, cells: &Domain) -> Option<Vec<(Gaussian, Domain)>> {
    let Noise::Scalar { precision } = &gaussian.noise else { return None };
    if cells.is_empty() || Split::is_whole(site, &gaussian.noise) {
        return None;
    }
    let mut keys = Vec::new();
    Keying::rewrite(site, precision, &mut |key| {
        keys.extend((!keys.contains(key)).then(|| key.clone()));
        key.clone()
    })?;
    let stratum = |(values, rows): (Vec<u64>, Vec<u32>)| {
        let known: FxHashMap<&Term, u64> = keys.iter().zip(values).collect();
        let precision = Keying::rewrite(site, precision, &mut |key| Term::number(f64::from_bits(known[key])))?;
        let noise = Some(Noise::Scalar { precision }).filter(|noise| Split::is_whole(site, noise))?;
        Some((Gaussian { noise, ..gaussian.clone() }, cells.select(&rows)))
    };
    sorted(site, cells, &keys, most_strata(site, gaussian, cells.len()))?.into_iter().map(stratum).collect()
}

/// So many that their sums, together, are no larger than the rows.
fn most_strata(site: &Site, gaussian: &Gaussian, rows: usize) -> usize {
    let (Instance { forms, values, .. }, mut nodes) = (site.instance, site.instance.forms.random_in([&gaussian.mean]));
    nodes.retain(|&node| site.scope.unknown.any(node));
    let unknowns: usize = nodes.iter().map(|&node| site.scope.unknown.count(node)).sum();
    let forms = nodes.iter().filter_map(|&node| forms.affine(&gaussian.mean, &[node], &gaussian.rows).ok());
    let width: usize = forms.flat_map(|affine| affine.atoms).map(|atom| values.count(&atom.summed)).sum();
    let each = unknowns + width.saturating_mul(width) / ENTRIES_FOR_A_ROW;
    (rows / ROWS_FOR_A_READING).isqrt().min(rows / each.max(1))
}

/// Each combination of the keys' values, with its rows. None if there are over `most`, or a value is missing.
fn sorted(site: &Site, cells: &Domain, keys: &[Term], most: usize) -> Option<Vec<(Vec<u64>, Vec<u32>)>> {
    let mut evaluator = site.instance.context().compile(cells, keys.iter().cloned());
    let (mut found, mut values, mut is_sound) = (FxHashMap::<Vec<u64>, Vec<u32>>::default(), Vec::new(), true);
    evaluator.each(&site.instance.values, |chunk| {
        for (place, row) in chunk.rows.clone().enumerate() {
            if !is_sound {
                return;
            }
            values.clear();
            values.extend((0..keys.len()).map(|key| chunk.column(key)[place].to_bits()));
            if let Some(rows) = found.get_mut(&values) {
                rows.push(row as u32);
            } else {
                found.insert(values.clone(), vec![row as u32]);
                is_sound = found.len() <= most && values.iter().all(|&bits| !f64::from_bits(bits).is_nan());
            }
        }
    });
    let mut found = Vec::from_iter(found);
    found.sort_by_key(|(_, rows)| rows[0]);
    is_sound.then_some(found)
}

/// Replaces the *keys* of a precision: its known parts that differ by row, other than those that just multiply it.
struct Keying<'a> {
    site: &'a Site<'a>,
    replace: &'a mut dyn FnMut(&Term) -> Term,
    done: FxHashMap<(Term, bool), Term>,
}

impl<'a> Keying<'a> {
    /// None if an unknown that differs by row is inside a reduction or a function of a matrix.
    fn rewrite(site: &'a Site, precision: &Term, replace: &'a mut dyn FnMut(&Term) -> Term) -> Option<Term> {
        Self { site, replace, done: FxHashMap::default() }.visit(precision, true)
    }

    fn visit(&mut self, term: &Term, multiplies: bool) -> Option<Term> {
        if term.free().is_empty() {
            return Some(term.clone());
        } else if let Some(known) = self.done.get(&(term.clone(), multiplies)) {
            return Some(known.clone());
        }
        let result = match term.kind() {
            _ if !self.site.varies(term) => match multiplies {
                true => term.clone(),
                false => (self.replace)(term),
            },
            _ if let Some(body) = self.site.model.unfold(term) => self.visit(&body, multiplies)?,
            kind if !kind.bound().is_empty() => return None,
            kind => {
                let passes_on = |place: usize| match kind {
                    Kind::Binary(Binary::Mul | Binary::Div, ..) | Kind::Unary(Unary::Sqrt, _) => true,
                    Kind::Binary(Binary::Pow, ..) => place == 0,
                    Kind::If(..) | Kind::Pick(..) => place > 0,
                    _ => false,
                };
                let children = kind.children().into_iter().enumerate();
                let children = children.map(|(place, child)| self.visit(child, multiplies && passes_on(place)));
                let mut children = children.collect::<Option<Vec<_>>>()?.into_iter();
                decided(kind.map(|child| children.next().unwrap_or_else(|| child.clone())))
            }
        };
        self.done.insert((term.clone(), multiplies), result.clone());
        Some(result)
    }
}

/// The branch that a choice takes, if a number decides it.
fn decided(kind: Kind) -> Term {
    match &kind {
        Kind::If(condition, a, b) if let Some(holds) = condition.as_number() => {
            if holds == 0.0 { b } else { a }.clone()
        }
        Kind::Pick(position, items, _) if let Some(item) = position.item_of(items) => item.clone(),
        _ => Term::new(kind, None),
    }
}
