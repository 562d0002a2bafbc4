//! The shape of a sum over discrete unknowns: its variables, tables, factors and tree. It holds no value of any table.

use std::ops::Range;
use std::sync::{Arc, Mutex};

use rayon::prelude::*;

use super::bands::{Band, Bands};
use super::cut::{Cut, cut};
use super::graph::FactorGraph;
use super::stencil::Counters;
use super::summation::Scheme;
use super::tree::most_cells;
use super::views::Views;
use crate::compile::{Cost, Discrete};
use crate::eval::{Domain, Values};
use crate::fault::Span;
use crate::infer::gaussian::Columns;
use crate::infer::site::Site;
use crate::infer::tape::Draft;
use crate::model::{Axis, Extent, FactorId, Field, Labels, Model, NodeId, Plate, PlateId};
use crate::numeric::series::Series;

/// The work, in cells, of a pass that NUTS can afford at every leapfrog step, and of one that a sweep always can.
const SLIGHT: usize = 150_000;
const MODERATE: usize = 300_000;
/// A sweep can also afford this many cells for each state, since drawing one variable at a time is no cheaper.
const CELLS_FOR_A_STATE: usize = 32;

pub struct Layout {
    pub variables: Columns,
    pub sheets: Vec<Sheet>,
    counters: Counters,
    pub n_logs: usize,
    /// Of all the variables together.
    pub n_states: usize,
    pub scheme: Arc<Scheme>,
    /// The sum of the fields' terms over all values of their nodes. It is `scheme` itself if that has nothing more.
    pub normaliser: Option<Arc<Scheme>>,
    /// The cells of the table over the elements of a joint query.
    pub joint: Range<usize>,
}

/// One table, and the factors that view it: one for each of `rows`.
pub struct Sheet {
    pub source: Source,
    pub rows: Domain,
    pub factors: Range<usize>,
    pub logs: Range<usize>,
    /// On the cells of the table. For a Categorical, its one operand gives the last axis.
    pub draft: Draft,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Source {
    Factor(FactorId),
    Score(usize),
    /// The arguments of a statement that adds nothing to the sum. Its expected counts weigh them.
    Probe(FactorId),
}

/// What to sum, and what to ask on the way.
#[derive(Default)]
pub struct Brief<'a> {
    pub nodes: &'a [NodeId],
    pub factors: &'a [FactorId],
    pub scores: &'a [usize],
    pub probes: &'a [(FactorId, Domain)],
    pub joint: &'a [(NodeId, usize)],
    /// The nodes to maximise over.
    pub late: &'a [NodeId],
    pub is_normalised: bool,
}

/// The layouts of an instance's own scope, which are costed before they are used.
#[derive(Default)]
pub struct Layouts(Mutex<Vec<(Discrete, Option<Arc<Layout>>)>>);

impl Layout {
    /// None if a statement reads too many elements at once to be a table.
    pub fn of(site: &Site, sum: &Discrete) -> Option<Arc<Self>> {
        let brief = Brief {
            nodes: &sum.nodes,
            factors: &sum.factors,
            scores: &sum.scores,
            is_normalised: true,
            ..Brief::default()
        };
        let cache = || site.instance.layouts.0.lock().ok().filter(|_| std::ptr::eq(site.scope, &site.instance.scope));
        let is_same =
            |other: &Discrete| (&other.nodes, &other.factors, &other.scores) == (&sum.nodes, &sum.factors, &sum.scores);
        if let Some(known) = cache().and_then(|cache| Some(cache.iter().find(|known| is_same(&known.0))?.1.clone())) {
            return known;
        }
        let layout = Self::new(site, &brief).map(Arc::new);
        cache().into_iter().for_each(|mut cache| cache.push((sum.clone(), layout.clone())));
        layout
    }

    /// Fails unless the sum can be done exactly, and that of any field whose terms have unknown parameters.
    pub fn narrow(site: &Site, sum: &Discrete) -> crate::fault::Result<Arc<Self>> {
        let read = site.instance.forms.random_in(sum.scores.iter().map(|&place| &site.model.scores[place].term));
        let is_learnt = read.iter().any(|node| site.scope.unknown.any(*node) && !sum.nodes.contains(node));
        let is_narrow = |layout: &Arc<Self>| layout.scheme.cells().is_some() && (!is_learnt || layout.can_normalise());
        Self::of(site, sum).filter(is_narrow).ok_or_else(|| super::network::too_wide(site, sum))
    }

    pub fn new(site: &Site, brief: &Brief) -> Option<Self> {
        let model = site.model;
        let fields = model.fields.iter().filter(|field| field.scores.iter().any(|score| brief.scores.contains(score)));
        let members: Vec<NodeId> =
            fields.flat_map(|field| &field.nodes).copied().filter(|_| brief.is_normalised).collect();
        let whole = |&node: &NodeId| (node, site.instance.len(node), Series::stepping(0, 1, site.instance.len(node)));
        let (variables, free) = (Columns::new(site, brief.nodes), Columns::of_elements(members.iter().map(whole)));
        let is_all_free = !members.is_empty()
            && variables.len() == free.len()
            && brief.factors.iter().map(|&id| &model[id].node).chain(brief.nodes).all(|&node| free.has(node))
            && brief.scores.iter().all(|&place| model.field_of(place).is_some());
        let [mut graph, mut free_graph] = [&variables, &free].map(|columns| {
            let mut sizes = Series::with_capacity(columns.len());
            for node in columns.nodes() {
                sizes.extend_by(site.instance.states(node).1 as u32, 0, columns.range(node).len());
            }
            Bands { sizes, bands: Vec::new() }
        });

        let mut is_target = vec![false; model.nodes.len()];
        brief.nodes.iter().chain(&members).for_each(|node| is_target[node.0] = true);
        let mut counters = Counters::new(site.instance);
        let cuts = cut(site, brief, &is_target, &counters)?;
        if !cuts.iter().flat_map(|cut| &cut.stencil.slots).any(|slot| slot.index.plate.0 >= model.plates.len()) {
            counters = Counters::default();
        }
        let (mut sheets, mut n_logs, mut n_factors) = (Vec::new(), 0_usize, 0);
        for Cut { source, stencil, draft, len, .. } in &cuts {
            let logs = n_logs..Some(n_logs.saturating_add(*len)).filter(|&end| end <= most_cells())?;
            let factors = n_factors..n_factors + stencil.rows.len();
            (n_logs, n_factors) = (logs.end, factors.end);
            sheets.push(Sheet { source: *source, rows: stencil.rows.clone(), factors, logs, draft: draft.clone() });
        }
        let view = |(Cut { stencil, shared, .. }, sheet): (&Cut, &Sheet)| {
            let (shared, first) = (shared.as_deref(), sheet.logs.start as u32);
            let views = Views { site, stencil, shared, is_target: &is_target, first };
            let own_field = match sheet.source {
                Source::Score(place) if brief.is_normalised && !is_all_free => model.field_of(place),
                _ => None,
            };
            let alone = |field: &Field| views.band(|node| free.series_of(node).filter(|_| field.nodes.contains(&node)));
            (views.band(|node| variables.series_of(node)), own_field.map(alone))
        };
        for (band, alone) in cuts.par_iter().zip(&sheets).map(view).collect::<Vec<_>>() {
            graph.bands.push(band.into());
            free_graph.bands.extend(alone.map(Arc::new));
        }

        let (mut asked, mut cells) = (Vec::new(), 1_usize);
        for &(node, element) in brief.joint.iter().rev() {
            asked.insert(0, (variables.of(node)[element], cells as u32));
            cells = cells.saturating_mul(site.instance.states(node).1);
        }
        let joint = n_logs..Some(n_logs.saturating_add(cells)).filter(|&end| end <= most_cells())?;
        graph.bands.push(Band::single(n_logs as u32, &asked).into());
        let n_states = graph.sizes.sum();
        let is_late = |variable: u32| brief.late.contains(&variables.element(variable as usize).0);
        let scheme = Scheme::new(graph);
        let scheme = if brief.late.is_empty() { scheme } else { scheme.maximised(&is_late) };
        let normaliser =
            (!members.is_empty()).then(|| if is_all_free { scheme.clone() } else { Scheme::new(free_graph) });
        Some(Self { scheme, variables, sheets, counters, n_logs: joint.end, n_states, normaliser, joint })
    }

    pub fn graph(&self) -> &FactorGraph {
        self.scheme.graph()
    }

    pub fn is_its_own_normaliser(&self) -> bool {
        self.normaliser.as_ref().is_some_and(|free| Arc::ptr_eq(free, &self.scheme))
    }

    /// False if a field is too wide.
    pub fn can_normalise(&self) -> bool {
        self.normaliser.as_ref().is_none_or(|free| free.cells().is_some())
    }

    pub fn cost(&self) -> Cost {
        let factors = self.sheets.last().map_or(0, |sheet| sheet.factors.end);
        match self.scheme.cells() {
            None => Cost::TooWide,
            Some(cells) if cells + self.n_logs + 20 * factors <= SLIGHT => Cost::Slight,
            Some(cells) if cells <= MODERATE.max(CELLS_FOR_A_STATE * self.n_states) => Cost::Moderate,
            Some(_) => Cost::Heavy,
        }
    }

    pub fn has_counters(&self) -> bool {
        !self.counters.0.is_empty()
    }

    /// The model and the values that the tables are compiled against, which have the plates of the counts too.
    pub fn annex(&self, site: &Site) -> (Model, Values) {
        let mut model = Model { lookup: None, ..site.model.clone() };
        for &size in &self.counters.0 {
            let (set, extent) = (PlateId(model.plates.len()), Extent::Count(size));
            model.plates.push(Plate {
                name: String::new(),
                span: Span::default(),
                set,
                extent,
                column: None,
                sequences: None,
            });
        }
        (model, site.instance.values.with_axes(self.counters.0.iter().map(|&size| Axis::new(Labels::Count(size)))))
    }

    pub fn sheet_of(&self, factor: usize) -> Option<&Sheet> {
        self.sheets.get(self.sheets.partition_point(|sheet| sheet.factors.end <= factor))
    }
}
