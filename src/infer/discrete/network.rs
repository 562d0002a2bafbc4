//! A layout with its tables filled, and the questions that it answers.

mod emissions;

use std::sync::Arc;

use rayon::prelude::*;

use super::filter::filter;
use super::layout::{Layout, Sheet, Source};
use super::sites::Sites;
use super::summation::Summation;
use super::table::Table;
use super::tree::NONE;
use crate::compile::{Discrete, Forms};
use crate::distribution::Univariate;
use crate::eval::Values;
use crate::fault::{Fault, Result, listed};
use crate::infer::bind::name_of;
use crate::infer::gaussian::Columns;
use crate::infer::laws;
use crate::infer::site::Site;
use crate::infer::tape::{Draft, Workshop};
use crate::memory::pages;
use crate::model::{NodeId, PlateId};
use crate::numeric::random::Rng;

const TABLES_FOR_A_TASK: usize = 32;

#[derive(Clone)]
pub struct Network {
    pub layout: Arc<Layout>,
    tables: Vec<Table>,
    /// Empty until the tables are filled.
    pub logs: Vec<f64>,
    /// The values that the tables were filled from, if they have not been kept.
    spared_at: Option<Values>,
    /// By cell: how often it is expected to be used, less the same under a field alone.
    pub counts: Vec<f64>,
    engine: Engine,
    normaliser: Option<Summation>,
    /// By node: how many variables it has, and their value in state 0.
    least: Vec<(usize, f64)>,
    /// By variable. Empty until they are first chosen.
    states: Vec<u32>,
}

#[derive(Clone)]
enum Engine {
    Joint(Box<Summation>),
    Sites(Sites),
}

impl Network {
    /// For a step of a plan.
    pub fn of(site: &Site, sum: &Discrete) -> Result<Self> {
        let mut network = Self::alone(
            site,
            if sum.is_joint {
                Layout::narrow(site, sum)?
            } else {
                Layout::of(site, sum).ok_or_else(|| too_wide(site, sum))?
            },
        )?;
        if !sum.is_joint {
            network.engine = Engine::Sites(Sites::new(network.layout.graph()));
        }
        Ok(network)
    }

    pub fn alone(site: &Site, layout: Arc<Layout>) -> Result<Self> {
        let (annexed, columns) = (layout.has_counters().then(|| layout.annex(site)), Arc::new(Columns::new(site, &[])));
        let own = annexed.as_ref().map(|(model, values)| (Forms::new(model), values));
        let (forms, values) = own.as_ref().map_or((&site.instance.forms, &site.instance.values), |own| (&own.0, own.1));
        let workshop = Workshop::new(site, forms, values, Vec::new(), &columns, false);
        Self::new(site, &workshop, layout.clone(), layout.sheets.iter().map(|sheet| &sheet.draft))
    }

    /// On a tape, with the drafts of the sheets as it has cut them.
    pub fn new<'d>(
        site: &Site,
        workshop: &Workshop,
        layout: Arc<Layout>,
        drafts: impl Iterator<Item = &'d Draft>,
    ) -> Result<Self> {
        let sheets = layout.sheets.par_iter().zip(Vec::from_iter(drafts)).with_min_len(TABLES_FOR_A_TASK);
        // Gathered in order first, so that the fault does not depend on the threads.
        let tables: Vec<Result<Table>> =
            sheets.map(|(sheet, draft)| Table::new(site, workshop, sheet, draft)).collect();
        let tables = tables.into_iter().collect::<Result<_>>()?;
        let engine = match Summation::new(&layout.scheme) {
            Some(sum) => Engine::Joint(sum.into()),
            None => Engine::Sites(Sites::new(layout.graph())),
        };
        let normaliser = layout.normaliser.as_ref().and_then(Summation::new);
        let of_node = |node: NodeId| (layout.variables.range(node).len(), site.instance.states(node).0);
        let least = layout.variables.nodes().into_iter().map(of_node).collect();
        let (logs, states) = (Vec::new(), Vec::new());
        Ok(Self { layout, tables, logs, spared_at: None, counts: Vec::new(), engine, normaliser, least, states })
    }

    /// Takes in whatever other steps have changed.
    pub fn enter(&mut self, values: &Values) {
        self.tables.iter_mut().for_each(|table| table.enter(values));
    }

    /// Fills the tables. An argument that is out of range where a factor reads it is a fault.
    pub fn update(&mut self, site: &Site, values: &Values) -> Result<()> {
        self.enter(values);
        if self.fill(values, &[]) {
            if let Some((factor, place)) = self.layout.graph().first_spoilt(&self.logs) {
                return Err(self.explain(site, values, factor, place));
            }
            self.clear_spoilt();
        }
        Ok(())
    }

    /// On a tape: the log of the sum, less that of the fields alone. With a gradient it leaves the counts.
    pub fn total(&mut self, values: &Values, x: &[f64], with_gradient: bool) -> f64 {
        if self.fill(values, x) {
            self.clear_spoilt();
        }
        let total = self.collect() - self.normaliser.as_mut().map_or(0.0, |free| free.collect(&self.logs));
        if with_gradient && total.is_finite() {
            self.distribute(true);
            self.normaliser.iter_mut().for_each(|free| free.distribute(&self.logs, Some(&mut self.counts), -1.0));
        }
        total
    }

    pub fn backward(&mut self, values: &Values, adjoint: &mut [f64]) {
        for (table, sheet) in self.tables.iter_mut().zip(&self.layout.sheets) {
            table.backward(values, &self.logs[sheet.logs.clone()], &self.counts[sheet.logs.clone()], adjoint);
        }
    }

    /// The log of the sum over the variables. NaN if there is no tree.
    pub fn collect(&mut self) -> f64 {
        match &mut self.engine {
            Engine::Joint(summation) => summation.collect(&self.logs),
            Engine::Sites(_) => f64::NAN,
        }
    }

    /// `update` and `collect`, where a sum of zero is a fault.
    pub fn solve(&mut self, site: &Site, values: &Values) -> Result<f64> {
        self.update(site, values)?;
        Some(self.collect()).filter(|&total| total != f64::NEG_INFINITY).ok_or_else(|| self.impossible(site, values))
    }

    /// Given the log of the sum: the log probability of its terms, and the log normaliser of any fields. Neither is known
    /// if a field is too wide.
    pub fn normalised(&mut self, total: f64) -> [Option<f64>; 2] {
        let is_known = self.layout.is_its_own_normaliser();
        let partition = self.normaliser.as_mut().map(|free| if is_known { total } else { free.collect(&self.logs) });
        [self.layout.can_normalise().then(|| total - partition.unwrap_or(0.0)), partition]
    }

    pub fn distribute(&mut self, with_counts: bool) {
        if with_counts || !self.summation().is_some_and(Summation::is_filtered) {
            self.restore();
        }
        self.counts.clear();
        self.counts.resize(if with_counts { self.logs.len() } else { 0 }, 0.0);
        if let Engine::Joint(summation) = &mut self.engine {
            summation.distribute(&self.logs, with_counts.then_some(&mut self.counts), 1.0);
        }
    }

    /// After `distribute`.
    pub fn marginal(&self, variable: u32) -> &[f64] {
        self.summation().map_or(&[], |summation| summation.marginal(variable as usize))
    }

    /// Those of all the variables, end to end.
    pub fn take_marginals(&mut self) -> Vec<f64> {
        if let Engine::Joint(summation) = &mut self.engine { summation.take_marginals() } else { Vec::new() }
    }

    /// After `collect`: what the connected part with this root adds.
    pub fn log_total(&self, root: u32) -> f64 {
        self.summation().map_or(f64::NAN, |summation| summation.log_total(root as usize))
    }

    /// After `distribute` with counts: the mixture that one factor of a probe stands for.
    pub fn mixture(&self, factor: usize) -> Option<Vec<(f64, Univariate)>> {
        let place = self.layout.sheets.partition_point(|sheet| sheet.factors.end <= factor);
        let cells = self.layout.graph().view(factor).into_iter().filter(|&cell| self.counts[cell] > 0.0);
        cells
            .map(|cell| Some((self.counts[cell], self.tables[place].law(cell - self.layout.sheets[place].logs.start)?)))
            .collect()
    }

    /// After `collect`: writes a joint draw, or without a stream the most probable values.
    pub fn choose(&mut self, values: &mut Values, rng: Option<&mut Rng>) {
        self.restore();
        self.states.resize(self.layout.variables.len(), 0);
        if let Engine::Joint(summation) = &mut self.engine {
            summation.choose(&self.logs, rng, &mut self.states);
        }
        self.scatter(values);
    }

    /// One Gibbs step. At the `start`, the variables may have values that are impossible.
    pub fn draw(&mut self, site: &Site, values: &mut Values, is_start: bool, rng: &mut Rng) -> Result<()> {
        self.solve(site, values)?;
        if let Engine::Sites(sites) = &mut self.engine {
            let mut x = Vec::new();
            self.layout.variables.gather(values, &mut x);
            self.states = x.iter().zip(each(&self.least)).map(|(x, least)| (x - least) as u32).collect();
            if is_start && !sites.repair(self.layout.graph(), &self.logs, &mut self.states, rng) {
                return Err(self.impossible(site, values));
            }
            sites.sweep(self.layout.graph(), &self.logs, &mut self.states, rng);
        }
        self.choose(values, Some(rng));
        Ok(())
    }

    /// By variable: the states that are jointly most probable under these tables, with those not `late` summed out.
    pub fn decode(&self, logs: &[f64], is_late: &dyn Fn(u32) -> bool) -> Option<Vec<u32>> {
        let (mut summation, mut states) =
            (Summation::new(&self.layout.scheme.maximised(is_late))?, vec![0; self.layout.variables.len()]);
        summation.collect(logs);
        summation.choose(logs, None, &mut states);
        Some(states)
    }

    /// After `update`: each variable's distribution given the statements up to its position on a plate.
    pub fn filtered(&mut self, site: &Site, plate: PlateId) -> Option<Vec<Vec<f64>>> {
        self.restore();
        let (model, values, graph) = (site.model, &site.instance.values, self.layout.graph());
        let place = |indices: &[crate::model::Index]| indices.iter().position(|index| model[index.plate].set == plate);
        let of_variable = |variable: usize| {
            let (node, element) = self.layout.variables.element(variable);
            let axes = &model[node].axes;
            place(axes).map_or(0, |axis| element / values.count(&axes[axis + 1..]) % values.size(axes[axis]) + 1) as u32
        };
        let variables: Vec<u32> = (0..graph.sizes.len()).map(of_variable).collect();
        let of_factor = |factor: usize| {
            let own = self.layout.sheet_of(factor).and_then(|sheet| {
                Some(sheet.rows.position(factor - sheet.factors.start, place(sheet.rows.indices())?))
            });
            graph.scopes[factor]
                .iter()
                .map(|&variable| variables[variable as usize])
                .fold(own.map_or(0, |at| at as u32 + 1), u32::max)
        };
        filter(graph, &self.logs, [&variables, &Vec::from_iter((0..graph.len()).map(of_factor))])
    }

    /// By variable, and by factor: the root of its connected part. A factor with no variable has none.
    pub fn roots(&self) -> (Vec<u32>, Vec<Option<u32>>) {
        let roots = self.layout.scheme.roots().unwrap_or_else(|| vec![NONE; self.layout.variables.len()]);
        let of_factors = self.layout.graph().scopes.iter().map(|scope| Some(roots[*scope.first()? as usize])).collect();
        (roots, of_factors)
    }

    /// The value of a factor with no variable.
    pub fn constant(&self, factor: usize) -> f64 {
        self.logs[self.layout.graph().offsets[factor]]
    }

    /// Each factor of a statement or a probe, with the place of its row in the node.
    pub fn factors_of(&self, id: crate::model::FactorId, is_probe: bool) -> impl Iterator<Item = (usize, usize)> {
        let source = if is_probe { Source::Probe(id) } else { Source::Factor(id) };
        let sheets = self.layout.sheets.iter().filter(move |sheet| sheet.source == source);
        sheets.flat_map(|sheet: &Sheet| {
            sheet.factors.clone().zip((0..sheet.rows.len()).map(|row| sheet.rows.element(row)))
        })
    }

    fn summation(&self) -> Option<&Summation> {
        if let Engine::Joint(summation) = &self.engine { Some(summation) } else { None }
    }

    fn scatter(&self, values: &mut Values) {
        let x: Vec<f64> =
            self.states.iter().zip(each(&self.least)).map(|(&state, least)| f64::from(state) + least).collect();
        self.layout.variables.scatter(&x, values);
    }

    /// Tells whether any cell is NaN.
    fn fill(&mut self, values: &Values, x: &[f64]) -> bool {
        if self.logs.is_empty() {
            let cells = self.layout.n_logs + self.layout.scheme.cells().unwrap_or(0);
            if cells * size_of::<f64>() > pages::MOST_OF_TABLES {
                pages::allow_huge();
            }
            self.logs = vec![0.0; self.layout.n_logs];
        }
        let tables = self.tables.iter_mut().zip(&self.layout.sheets);
        tables.fold(false, |any, (table, sheet)| any | table.fill(values, x, &mut self.logs[sheet.logs.clone()]))
    }

    fn clear_spoilt(&mut self) {
        self.logs.iter_mut().filter(|log| log.is_nan()).for_each(|log| *log = f64::NEG_INFINITY);
    }

    /// What is wrong with one cell of a factor's view.
    fn explain(&self, site: &Site, values: &Values, factor: usize, mut place: usize) -> Fault {
        let (graph, mut values, mut setting) = (self.layout.graph(), values.clone(), Vec::new());
        let Some(sheet) = self.layout.sheet_of(factor) else { return self.impossible(site, &values) };
        for &variable in graph.scopes[factor].iter().rev() {
            let (node, element) = self.layout.variables.element(variable as usize);
            let value = (place % graph.size(variable)) as f64 + site.instance.states(node).0;
            (values.get_mut(node)[element], place) = (value, place / graph.size(variable));
            if !matches!(sheet.source, Source::Factor(id) if site.model[id].node == node && site.model[node].axes.is_empty())
            {
                setting.insert(
                    0,
                    format!(
                        "`{}` is {}",
                        name_of(site.model, &values, node, element),
                        laws::shown(site.model, &values, node, value)
                    ),
                );
            }
        }
        let fault = match sheet.source {
            Source::Score(place) => Fault::new("a term of the density is not a number, or is infinite")
                .at(site.model.scores[place].span, "this one")
                .help("a `potential` must not be negative"),
            Source::Factor(id) | Source::Probe(id) => {
                let row = sheet.rows.select(&[(factor - sheet.factors.start) as u32]);
                laws::log_density(site.model, &values, id, &row).err().unwrap_or_else(|| self.impossible(site, &values))
            }
        };
        if setting.is_empty() {
            fault
        } else {
            Fault { message: format!("{}, when {}", fault.message, listed(setting)), ..fault }
        }
    }

    fn impossible(&self, site: &Site, values: &Values) -> Fault {
        let graph = self.layout.graph();
        let is_void = |&factor: &usize| graph.scopes[factor].is_empty() && self.constant(factor) == f64::NEG_INFINITY;
        let dead_end = self
            .summation()
            .and_then(Summation::dead_end)
            .map(|variable| self.layout.variables.element(variable as usize));
        match (
            (0..graph.len()).find(is_void).and_then(|factor| self.layout.sheet_of(factor).map(|sheet| (factor, sheet))),
            dead_end,
        ) {
            (Some((factor, sheet)), _) if matches!(sheet.source, Source::Factor(_)) => {
                self.explain(site, values, factor, 0)
            }
            (_, Some((node, element))) => {
                site.impossible(&format!("no value of `{}` fits it", name_of(site.model, values, node, element)))
            }
            _ => site.impossible("no values of the unknowns were found to fit it"),
        }
    }
}

/// Repeats each value as often as its count says.
fn each(runs: &[(usize, f64)]) -> impl Iterator<Item = f64> {
    runs.iter().flat_map(|&(count, value)| std::iter::repeat_n(value, count))
}

pub fn too_wide(site: &Site, sum: &Discrete) -> Fault {
    let fields = site.model.fields.iter().filter(|field| field.scores.iter().any(|score| sum.scores.contains(score)));
    let mut nodes: Vec<NodeId> = fields.flat_map(|field| &field.nodes).chain(&sum.nodes).copied().collect();
    nodes.sort();
    nodes.dedup();
    let fault = Fault::new(format!(
        "the sum over {} needs tables of more than {} cells",
        site.names(&nodes),
        super::tree::most_cells()
    ));
    site.declared(fault, &nodes[..nodes.len().min(4)]).help(
        "an estimate and the parameters of a field need that sum; with known parameters, or with no field and no \
         `--method`, the nodes are sampled one at a time",
    )
}
