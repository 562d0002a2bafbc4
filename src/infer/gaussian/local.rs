//! The Gram matrix of a long design in a local basis, where each row has weight on only a few columns.
//!
//! Rows that are sorted by their input share those columns, and the kernel can leave out the products of the others.

use std::hint::black_box;
use std::ops::Range;
use std::sync::Arc;

use super::columns::Columns;
use super::design::Design;
use crate::compile::Affine;
use crate::eval::Domain;
use crate::infer::fit::spread_over;
use crate::infer::site::Site;
use crate::model::{Index, NodeId, Term};
use crate::numeric::gram::{Gram, SLAB};
use crate::numeric::vector::sum;

/// Smaller designs gain less than it costs to find out.
const FEWEST_ROWS: usize = 2 * WINDOW;
const FEWEST_COLUMNS: usize = 24;

/// The rows that are sorted together, whose data stay in the cache, and the bins that they are sorted into.
const WINDOW: usize = 1 << 15;
const BINS: usize = 128;

/// A basis is local if most of its squares are below this share of their column's.
const FAINT: f64 = 1e-24;

/// None unless the design is of that kind. It must have no moving columns.
pub fn gram(site: &Site, whole: &Design, residual: &Affine, weight: &Term, columns: &Arc<Columns>) -> Option<Gram> {
    let (values, rows) = (&site.instance.values, whole.domain());
    let &[index] = rows.indices() else { return None };
    if rows.len() < FEWEST_ROWS || whole.fixed().len() < FEWEST_COLUMNS {
        return None;
    }
    let affine = &residual.clone().negated();
    let widest = affine.atoms.iter().max_by_key(|atom| values.count(&atom.summed))?;
    let input = input_of(site, &widest.coefficient, index)?;
    let list = |positions: Vec<u32>| Domain::list(&[index], values, vec![Arc::new(positions)]);

    let spread = spread_over(rows, SLAB).column(index)?.to_vec();
    // What is hoisted depends on the number of rows, so it is compiled for a blank list of them all.
    let blank = list(vec![0; rows.len()]);
    let mut sample = Design::new(site.instance.context(), &blank, affine, weight, columns).moved(list(spread));
    let (typical, mut n_faint) = (sample.gram(values).diagonal(), 0);
    sample.each(values, |rows| {
        let faint =
            |(place, typical): (usize, &f64)| rows.column(place).iter().filter(|&x| x * x <= FAINT * typical).count();
        n_faint += typical.iter().enumerate().map(faint).sum::<usize>();
    });
    let targets = input_of(site, &affine.offset, index);
    let of_window = |window: usize| {
        let window = window * WINDOW..rows.len().min((window + 1) * WINDOW);
        let positions = match rows.column(index) {
            Some(column) => column[window].to_vec(),
            None => (window.start as u32..window.end as u32).collect(),
        };
        // Reading the targets in turn fetches them several times as fast as the sorted rows would.
        let span = positions[0] as usize..positions[positions.len() - 1] as usize;
        black_box(targets.and_then(|all| all.get(span)).filter(|near| near.len() < 2 * WINDOW).map(sum));
        let mut gram = Gram::sparing(typical.len(), &typical);
        sample.moved(list(sorted(&positions, input))).add_to(&mut gram, values);
        gram
    };
    (2 * n_faint > SLAB * typical.len()).then(|| merged(0..rows.len().div_ceil(WINDOW), &of_window))
}

/// By halves, so that the sum does not depend on the threads.
fn merged(windows: Range<usize>, of_window: &(dyn Fn(usize) -> Gram + Sync)) -> Gram {
    if windows.len() == 1 {
        return of_window(windows.start);
    }
    let middle = windows.start.midpoint(windows.end);
    let (mut total, late) =
        rayon::join(|| merged(windows.start..middle, of_window), || merged(middle..windows.end, of_window));
    total.merge(&late);
    total
}

/// The first stored column along the rows that a term depends on. Only the speed rests on the choice.
fn input_of<'s>(site: &'s Site, term: &Term, index: Index) -> Option<&'s [f64]> {
    let (model, values) = (site.model, &site.instance.values);
    let computed = term.nodes().iter().copied().filter(|&node| model[node].body().is_some());
    let is_along = |&node: &NodeId| {
        matches!(model[node].axes[..], [axis] if model[axis.plate].set == model[index.plate].set)
            && values.get(node).len() == values.size(index)
    };
    term.nodes().iter().copied().chain(model.ancestors(computed, |_| false)).find(is_along).map(|node| values.get(node))
}

/// The positions, roughly in the order of their inputs.
fn sorted(positions: &[u32], input: &[f64]) -> Vec<u32> {
    let inputs = || positions.iter().map(|&position| input[position as usize]);
    // A few give the range well enough, since the outer bins take whatever lies beyond it.
    let (least, most) = inputs().step_by(31).fold((f64::MAX, f64::MIN), |(least, most), x| (least.min(x), most.max(x)));
    let scale = BINS as f64 / (most - least);
    let bins = Vec::from_iter(inputs().map(|x| (((x - least) * scale) as u8).min(BINS as u8 - 1)));
    let (mut next, mut order) = ([0; BINS + 1], vec![0; positions.len()]);
    bins.iter().for_each(|&bin| next[usize::from(bin) + 1] += 1);
    (0..BINS).for_each(|bin| next[bin + 1] += next[bin]);
    for (&bin, &position) in bins.iter().zip(positions) {
        order[next[usize::from(bin)]] = position;
        next[usize::from(bin)] += 1;
    }
    order
}
