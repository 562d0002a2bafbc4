//! Sized plates and the values over them: what the data supplies and what terms are evaluated against.

use std::borrow::Cow;
use std::sync::Arc;

/// The labels of a plate, in order.
#[derive(Clone, Debug, PartialEq)]
pub enum Labels {
    /// 1 to this count.
    Count(usize),
    Text(Arc<[String]>),
}

/// A plate with its size known.
#[derive(Clone, Debug, PartialEq)]
pub struct Axis {
    pub labels: Labels,
    /// How many of the labels the fit saw. Those of new rows follow them, and reductions leave those out.
    pub fitted: usize,
    /// The first label of the new rows is a date before the last one of the fit.
    pub is_backdated: bool,
    /// For a plate cut by `by`: the position, from 0, at which each sequence starts.
    pub starts: Option<Arc<[u32]>>,
}

/// The values of a node. A label is its position from 1.
#[derive(Clone, Debug)]
pub enum Array {
    /// Every element, last axis fastest. NaN marks one that is missing.
    Dense(Arc<Vec<f64>>),
    /// Only the elements that are present, sorted as a dense array would be: a column of positions from 0 for each axis.
    Sparse { positions: Vec<Arc<Vec<u32>>>, values: Arc<Vec<f64>> },
}

impl Axis {
    pub fn new(labels: Labels) -> Self {
        let mut axis = Self { labels, fitted: 0, is_backdated: false, starts: None };
        axis.fitted = axis.size();
        axis
    }

    pub fn size(&self) -> usize {
        match &self.labels {
            Labels::Count(count) => *count,
            Labels::Text(labels) => labels.len(),
        }
    }

    /// The label at a position from 0.
    pub fn label(&self, position: usize) -> Cow<'_, str> {
        match &self.labels {
            Labels::Count(_) => Cow::Owned((position + 1).to_string()),
            Labels::Text(labels) => Cow::Borrowed(&labels[position]),
        }
    }

    /// The position, from 0, of a label.
    pub fn position(&self, label: &str) -> Option<usize> {
        match &self.labels {
            Labels::Count(count) => label.parse::<usize>().ok()?.checked_sub(1).filter(|position| position < count),
            Labels::Text(labels) => labels.iter().position(|known| known == label),
        }
    }

    /// The positions, from 0, of the sequence that holds `position`.
    pub fn sequence(&self, position: usize) -> std::ops::Range<usize> {
        let Some(starts) = &self.starts else { return 0..self.size() };
        let next = starts.partition_point(|&start| start as usize <= position);
        let start = next.checked_sub(1).map_or(0, |this| starts[this] as usize);
        start..starts.get(next).map_or(self.size(), |&end| end as usize)
    }

    /// Each of them in turn.
    pub fn sequences(&self) -> impl Iterator<Item = std::ops::Range<usize>> {
        let from = |position: usize| (position < self.size()).then(|| self.sequence(position));
        std::iter::successors(from(0), move |last| from(last.end))
    }
}

/// Names the element at a place in a dense array by its labels: `w[3]`, `A[1,2]`.
pub fn element_name<'a>(
    name: &str,
    axes: impl IntoIterator<Item = &'a Axis, IntoIter: DoubleEndedIterator>,
    mut place: usize,
) -> String {
    let mut labels = Vec::new();
    for axis in axes.into_iter().rev() {
        labels.insert(0, axis.label(place % axis.size()));
        place /= axis.size();
    }
    if labels.is_empty() { name.to_owned() } else { format!("{name}[{}]", labels.join(",")) }
}
