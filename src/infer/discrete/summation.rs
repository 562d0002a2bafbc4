//! The exact sum over a factor graph: in plain products where that is sound, by forward-backward or over large cliques,
//! and otherwise by a junction tree in logarithms.

use std::ops::Range;
use std::sync::{Arc, LazyLock, OnceLock};

use super::bands::Bands;
use super::chains::{Chains, Emissions, Passes};
use super::graph::FactorGraph;
use super::junction::Junction;
use super::propagation::Propagation;
use super::tree::Tree;
use crate::numeric::random::Rng;

/// How a graph is summed. No table is allocated.
pub struct Scheme {
    /// Chains seldom need their graph or their tree.
    graph: LazyLock<Arc<FactorGraph>, Box<dyn FnOnce() -> Arc<FactorGraph> + Send>>,
    tree: OnceLock<Option<Arc<Tree>>>,
    chains: Option<Arc<Chains>>,
}

#[derive(Clone)]
pub struct Summation {
    scheme: Arc<Scheme>,
    passes: Option<Passes>,
    /// It goes at the first question that only the junction can answer.
    propagation: Option<Propagation>,
    junction: Option<Junction>,
    stage: Stage,
}

/// What holds the result of the last `collect`.
#[derive(Clone, Copy, PartialEq)]
enum Stage {
    Filtered,
    Smoothed,
    Collected,
    Propagated,
    Junction,
}

impl Scheme {
    pub fn new(bands: Bands) -> Arc<Self> {
        let chains = Chains::of(&bands).map(Arc::new);
        Arc::new(Self { graph: LazyLock::new(Box::new(|| bands.into_graph().into())), tree: OnceLock::new(), chains })
    }

    /// The same graph, where the variables that are late are maximised over and not summed.
    pub fn maximised(&self, is_late: &dyn Fn(u32) -> bool) -> Arc<Self> {
        let graph = self.graph().clone();
        let tree = Tree::new(graph.clone(), is_late).map(Arc::new).into();
        Arc::new(Self { graph: LazyLock::new(Box::new(|| graph)), tree, chains: None })
    }

    pub fn graph(&self) -> &Arc<FactorGraph> {
        &self.graph
    }

    /// None if it would be too large.
    pub fn tree(&self) -> Option<&Arc<Tree>> {
        self.tree.get_or_init(|| Tree::new(self.graph().clone(), &|_| false).map(Arc::new)).as_ref()
    }

    /// The work of one pass. None if the graph is too wide to sum.
    pub fn cells(&self) -> Option<usize> {
        self.chains.as_ref().map(|chains| 2 * chains.n_states()).or_else(|| Some(self.tree()?.n_table))
    }

    /// By variable: the one that stands for its connected part.
    pub fn roots(&self) -> Option<Vec<u32>> {
        self.chains.as_ref().map(|chains| chains.roots()).or_else(|| Some(self.tree()?.roots()))
    }
}

impl Summation {
    /// None if the graph is too wide.
    pub fn new(scheme: &Arc<Scheme>) -> Option<Self> {
        let passes = scheme.chains.clone().map(Passes::new);
        let tree = passes.is_none().then(|| scheme.tree()).flatten();
        let propagation = tree.filter(|tree| Propagation::suits(tree)).cloned().map(Propagation::new);
        scheme.cells().map(|_| Self {
            scheme: scheme.clone(),
            passes,
            propagation,
            junction: None,
            stage: Stage::Junction,
        })
    }

    /// The logarithm of the sum over all states, or of the greatest term in the variables that are late.
    pub fn collect(&mut self, logs: &[f64]) -> f64 {
        if let Some(total) = self.passes.as_mut().and_then(|passes| passes.collect(logs, None)) {
            self.stage = Stage::Filtered;
            return total;
        }
        if let Some(total) = self.propagation.as_mut().and_then(|propagation| propagation.collect(logs)) {
            self.stage = Stage::Collected;
            return total;
        }
        self.stage = Stage::Junction;
        self.junction = self.junction.take().or_else(|| self.scheme.tree().cloned().map(Junction::new));
        self.junction.as_mut().map_or(f64::NAN, |junction| junction.collect(logs))
    }

    /// The band of the chains whose `factors` lie in turn on these cells, for `collect_from`.
    pub fn band_on(&self, cells: &Range<usize>, factors: usize) -> Option<usize> {
        self.scheme.chains.as_ref()?.band_on(cells, factors)
    }

    /// As `collect`, where `logs` lacks the emissions, whose cells lie `apart`. None if the passes give up.
    pub fn collect_from(&mut self, logs: &[f64], apart: Vec<f64>, emissions: Emissions) -> Option<f64> {
        let passes = self.passes.as_mut()?;
        (passes.beliefs, self.stage) = (apart, Stage::Filtered);
        passes.collect(logs, Some(emissions))
    }

    /// Whether the marginals can be found with no table.
    pub fn is_filtered(&self) -> bool {
        self.stage == Stage::Filtered
    }

    /// Finds the marginals after `collect`. It adds `weight` times the expected count of each cell to any `counts`.
    pub fn distribute(&mut self, logs: &[f64], counts: Option<&mut [f64]>, weight: f64) {
        match (&mut self.propagation, self.stage) {
            _ if counts.is_some() => self.stop_propagating(logs),
            (Some(propagation), Stage::Collected) => {
                self.stage = Stage::Propagated;
                return propagation.distribute(logs);
            }
            (Some(_), Stage::Propagated) => {
                self.collect(logs);
                return self.distribute(logs, None, weight);
            }
            _ => {}
        }
        match self.filtered(logs) {
            Some(passes) => {
                passes.distribute(counts, weight);
                self.stage = Stage::Smoothed;
            }
            None => self.junction.as_mut().map_or((), |junction| junction.distribute(logs, counts, weight)),
        }
    }

    /// After `collect`: a joint draw, or without a stream the most probable states of the late variables.
    pub fn choose(&mut self, logs: &[f64], rng: Option<&mut Rng>, states: &mut [u32]) {
        self.stop_propagating(logs);
        match self.filtered(logs) {
            Some(passes) => passes.choose(rng, states),
            None => self.junction.as_mut().map_or((), |junction| junction.choose(logs, rng, states)),
        }
    }

    /// After `distribute`.
    pub fn marginal(&self, variable: usize) -> &[f64] {
        match self.stage {
            Stage::Filtered | Stage::Smoothed => self.passes.as_ref().map(|passes| passes.marginal(variable)),
            Stage::Collected | Stage::Propagated => self.propagation.as_ref().map(|own| own.marginal(variable)),
            Stage::Junction => self.junction.as_ref().map(|junction| junction.marginal(variable)),
        }
        .unwrap_or_default()
    }

    /// Those of all the variables, end to end.
    pub fn take_marginals(&mut self) -> Vec<f64> {
        let held = match self.stage {
            Stage::Junction => self.junction.as_mut().map(|junction| &mut junction.marginals),
            Stage::Collected | Stage::Propagated => self.propagation.as_mut().map(|own| &mut own.marginals),
            Stage::Filtered | Stage::Smoothed => self.passes.as_mut().map(|passes| &mut passes.beliefs),
        };
        held.map(std::mem::take).unwrap_or_default()
    }

    /// What the connected part with this root adds to the result of `collect`.
    pub fn log_total(&self, root: usize) -> f64 {
        // The tree of a set of chains has a bucket for each variable in turn, so the two agree on the roots.
        match self.stage {
            Stage::Filtered | Stage::Smoothed => self.passes.as_ref().map(|passes| passes.log_total(root)),
            Stage::Collected | Stage::Propagated => self.propagation.as_ref().map(|own| own.log_total(root)),
            Stage::Junction => self.junction.as_ref().map(|junction| junction.log_total(root)),
        }
        .unwrap_or(f64::NAN)
    }

    /// The first variable at which no state was possible.
    pub fn dead_end(&self) -> Option<u32> {
        self.junction.as_ref().filter(|_| self.stage == Stage::Junction)?.dead_end()
    }

    /// The marginals take the place of the filtered weights, so those may have to be found again.
    fn filtered(&mut self, logs: &[f64]) -> Option<&mut Passes> {
        if self.stage == Stage::Smoothed {
            self.collect(logs);
        }
        self.passes.as_mut().filter(|_| self.stage == Stage::Filtered)
    }

    fn stop_propagating(&mut self, logs: &[f64]) {
        if self.propagation.take().is_some() && self.stage != Stage::Junction {
            self.collect(logs);
        }
    }
}
