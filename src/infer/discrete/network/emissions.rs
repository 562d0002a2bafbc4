//! The emissions of a long chain are a table as large as its marginals. Where one sum is all that is wanted, the
//! marginals take its place, and it is filled again only for a question that needs it.

use std::cmp::Ordering;

use rayon::prelude::*;

use super::{Engine, Network};
use crate::compile::Discrete;
use crate::eval::Values;
use crate::fault::Result;
use crate::infer::discrete::chains::Emissions;
use crate::infer::discrete::tree::most_cells;
use crate::infer::site::Site;
use crate::memory::pages;
use crate::model::NodeId;

/// The fewest cells that are worth sparing.
const LONG: usize = 1 << 12;
/// The fewest cells that are worth another thread.
const SPAN: usize = 1 << 17;

impl Network {
    /// As `of` and `solve`, but it may leave `logs` empty until `restore`.
    pub fn solved(site: &Site, sum: &Discrete, values: &Values) -> Result<(Self, f64)> {
        let states = |&node: &NodeId| site.scope.unknown.count(node).saturating_mul(site.instance.states(node).1);
        let n_states = sum.nodes.iter().map(states).fold(0, usize::saturating_add);
        // The first touch of new memory costs as much as the sum, and the layout leaves a thread free for it.
        let early = if (SPAN..=most_cells()).contains(&n_states) { n_states } else { 0 };
        let mut weights = Vec::with_capacity(early);
        let mut network = rayon::join(|| Self::of(site, sum), || zero(&mut weights, early)).0?;
        let total = network.solve_in_place(values, weights).map_or_else(|| network.solve(site, values), Ok)?;
        Ok((network, total))
    }

    /// Fills the tables, if they were spared.
    pub(super) fn restore(&mut self) {
        if let Some(values) = self.spared_at.take() {
            self.enter(&values);
            self.fill(&values, &[]);
        }
    }

    /// None if there are no such emissions, or the sum needs care.
    fn solve_in_place(&mut self, values: &Values, mut weights: Vec<f64>) -> Option<f64> {
        let is_one_sum = self.normaliser.is_none() || self.layout.is_its_own_normaliser();
        let (Engine::Joint(summation), true) = (&mut self.engine, is_one_sum) else { return None };
        let mut long = self.layout.sheets.iter().enumerate().filter(|(_, sheet)| sheet.logs.len() >= LONG);
        let (spared, band, stream) = long.find_map(|(place, sheet)| {
            // Only a stream can write its cells with gaps between them.
            let stream = self.tables[place].stream(values);
            let may_have_gaps = stream.is_some() && 2 * sheet.logs.len() > self.layout.n_states;
            let band = (sheet.logs.len() == self.layout.n_states || may_have_gaps)
                .then(|| summation.band_on(&sheet.logs, sheet.factors.len()));
            Some((place, band??, stream))
        })?;
        let cells = &self.layout.sheets[spared].logs;
        zero(&mut weights, self.layout.n_states);
        let mut others = vec![0.0; self.layout.n_logs - cells.len()];
        for (place, (table, sheet)) in self.tables.iter_mut().zip(&self.layout.sheets).enumerate() {
            let own = match place.cmp(&spared) {
                Ordering::Less => &mut others[sheet.logs.clone()],
                Ordering::Equal if stream.is_some() => continue,
                Ordering::Equal => &mut weights[..],
                Ordering::Greater => &mut others[sheet.logs.start - cells.len()..][..sheet.logs.len()],
            };
            table.enter(values);
            if table.fill(values, &[], own) {
                return None;
            }
        }
        let write = |first, cells: &mut [f64]| stream.clone().is_some_and(|mut own| own.write(values, first, cells));
        let emissions = Emissions { band, cells: (cells.start, cells.len()), write: &write };
        let total = summation.collect_from(&others, weights, emissions)?;
        (self.logs, self.spared_at) = (Vec::new(), Some(values.clone()));
        Some(total)
    }
}

/// Unless that is done already. Any thread can take a piece, where the allocator would zero the whole on one.
fn zero(weights: &mut Vec<f64>, len: usize) {
    if weights.len() != len {
        let zeros = rayon::iter::repeat_n(0.0, len).with_min_len(SPAN).with_max_len(2 * SPAN);
        pages::for_table(len * size_of::<f64>(), || zeros.collect_into_vec(weights));
    }
}
