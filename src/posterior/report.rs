//! The result of a run, ready to print. Every number in it is finite.

use std::ops::Range;
use std::sync::Arc;

use super::Packed;
use crate::model::Axis;
use crate::numeric::series::Series;

#[derive(Clone, Debug, Default)]
pub struct Posterior {
    pub exact: bool,
    pub log_evidence: Option<f64>,
    /// Of a model's one field, before any evidence.
    pub log_partition: Option<f64>,
    /// The maximised log density, for a point estimate.
    pub objective: Option<f64>,
    /// Present if anything was drawn, whether by a Markov chain or independently.
    pub sampling: Option<Sampling>,
    pub variables: Vec<Variable>,
    pub covariance: Option<Covariance>,
    /// The jointly most probable label of each discrete latent element.
    pub decoded: Vec<(String, String)>,
    pub joints: Vec<Joint>,
    pub predictions: Vec<Prediction>,
    /// By observed node: the RMSE of the posterior mean of its likelihood's mean, on the training data.
    pub fit: Vec<(String, f64)>,
    /// The same with each factor of a product at its own mean, which is worse, since the factors can rotate.
    pub fit_of_means: Vec<(String, f64)>,
    /// Present if they were to be kept.
    pub draws: Option<Arc<super::Draws>>,
    pub is_interrupted: bool,
    /// What helps to read the result, and is no cause for concern.
    pub notes: Vec<String>,
    pub warnings: Vec<String>,
}

#[derive(Clone, Copy, Debug)]
pub struct Sampling {
    pub chains: usize,
    pub warmup: usize,
    pub draws: usize,
    pub thin: usize,
}

impl Sampling {
    pub const MOST_CHAINS: usize = 1_000;
    pub const MOST_SWEEPS: usize = 100_000_000;
}

#[derive(Clone, Debug)]
pub struct Variable {
    pub name: String,
    pub axes: Vec<Axis>,
    /// The reported elements, each as its place in a dense array, last axis fastest.
    pub elements: Series,
    /// One for each of `elements`.
    pub summaries: Summaries,
    /// Only a product of it is identified, so its own R-hat and ESS say nothing of convergence.
    pub rotates: bool,
}

#[derive(Clone, Debug)]
pub enum Summaries {
    Each(Vec<Summary>),
    /// The labels, and a row of probabilities for each element.
    Table(Arc<(Vec<String>, Vec<f64>)>),
    /// Some of all that the draws describe.
    Drawn(Arc<Vec<Packed>>, Range<usize>),
}

#[derive(Clone, Debug)]
pub enum Summary {
    Exact(Moments),
    /// A diagnostic is absent where it is undefined, as for a constant or for too few draws.
    Drawn {
        moments: Moments,
        rhat: Option<f64>,
        ess_bulk: Option<f64>,
        ess_tail: Option<f64>,
        mcse_mean: Option<f64>,
    },
    Estimate(f64),
    /// For a label or a binary value.
    Probs(Probs),
}

/// One row of a table that the elements of a node share.
#[derive(Clone, Debug)]
pub struct Probs {
    table: Arc<(Vec<String>, Vec<f64>)>,
    row: usize,
}

/// The distribution of some discrete elements together.
#[derive(Clone, Debug)]
pub struct Joint {
    pub names: Vec<String>,
    pub rows: Vec<(Vec<String>, f64)>,
}

/// A moment that does not exist is absent.
#[derive(Clone, Copy, Debug)]
pub struct Moments {
    pub mean: Option<f64>,
    pub sd: Option<f64>,
    /// At 5, 50 and 95%.
    pub quantiles: [f64; 3],
}

#[derive(Clone, Debug)]
pub struct Covariance {
    pub names: Vec<String>,
    /// Row by row. A covariance that does not exist is absent.
    pub values: Vec<Option<f64>>,
}

/// The posterior predictive of one observed node. The lists follow the new rows, with any wide axis fastest.
#[derive(Clone, Debug)]
pub struct Prediction {
    pub name: String,
    /// What tells the new rows apart, as named columns: the inputs that they supplied and the labels of their plates.
    pub inputs: Vec<(String, Vec<String>)>,
    /// Empty for a node whose values are labels.
    pub mean: Vec<Option<f64>>,
    /// The noise included.
    pub sd: Vec<Option<f64>>,
    /// Present for a label or a binary value.
    pub classes: Option<Classes>,
    /// Present if the new rows hold values of the node.
    pub score: Option<Score>,
}

#[derive(Clone, Debug)]
pub struct Classes {
    pub labels: Vec<String>,
    /// Row by row, one for each label.
    pub probs: Vec<f64>,
    /// By row: the place of the most probable label.
    pub best: Vec<usize>,
}

#[derive(Clone, Copy, Debug)]
pub struct Score {
    pub rows: usize,
    pub rmse: Option<f64>,
    /// The mean over the rows.
    pub log_density: Option<f64>,
    pub coverage_90: f64,
    pub accuracy: Option<f64>,
}

impl Variable {
    /// The name of the reported element at `place`, such as `A[1,2]`.
    pub fn element_name(&self, place: usize) -> String {
        crate::model::element_name(&self.name, &self.axes, self.elements.at(place))
    }
}

impl Summaries {
    /// One for each run of `probs` that is as long as the labels.
    pub fn of_probs(labels: Vec<String>, probs: Vec<f64>) -> Self {
        Self::Table(Arc::new((labels, probs)))
    }

    pub fn len(&self) -> usize {
        match self {
            Self::Each(each) => each.len(),
            Self::Table(table) => table.1.len() / table.0.len().max(1),
            Self::Drawn(_, places) => places.len(),
        }
    }

    pub fn get(&self, place: usize) -> Summary {
        match self {
            Self::Each(each) => each[place].clone(),
            Self::Table(table) => Summary::Probs(Probs { table: table.clone(), row: place }),
            Self::Drawn(all, places) => all[places.start + place].summary(None),
        }
    }

    pub fn iter(&self) -> impl Iterator<Item = Summary> {
        (0..self.len()).map(|place| self.get(place))
    }
}

impl Probs {
    pub fn iter(&self) -> impl Iterator<Item = (&str, f64)> {
        let (labels, probs) = &*self.table;
        labels.iter().map(String::as_str).zip(probs[self.row * labels.len()..].iter().map(|p| p.min(1.0)))
    }
}
