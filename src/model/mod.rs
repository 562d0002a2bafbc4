//! The checked model: plates, nodes, factors and the graph among them.

mod algebra;
mod array;
mod check;
mod lookup;
pub mod network;
mod operator;
pub mod table;
mod term;

use petgraph::graph::DiGraph;

pub use array::{Array, Axis, Labels, element_name};
pub use check::{Overrides, check, check_network};
pub use operator::{Binary, MatrixOp, PlateFn, Reduction, Unary};
pub use table::{Entry, Table};
pub use term::{Index, Kind, Term};

use crate::distribution::Family;
use crate::fault::{Fault, Span};

/// A count with more values than this is sampled, not summed over.
const MOST_COUNTS: f64 = 64.0;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct PlateId(pub usize);

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct NodeId(pub usize);

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct FactorId(pub usize);

#[derive(Clone, Debug)]
pub struct Model {
    pub plates: Vec<Plate>,
    /// In the order of their first statements.
    pub nodes: Vec<Node>,
    pub factors: Vec<Factor>,
    /// Terms that are added to the log density, those of fields included.
    pub scores: Vec<Score>,
    pub fields: Vec<Field>,
    pub givens: Vec<Given>,
    /// The starting values of `--init`.
    pub inits: Vec<Given>,
    /// What spans point into.
    pub text: std::sync::Arc<str>,
    /// The paths of the `source` statements, as written.
    pub sources: Vec<String>,
    /// One vertex a node, at the index of its id, with an edge from each node that its definition mentions.
    pub graph: DiGraph<NodeId, ()>,
    /// The `--` edges.
    pub links: Vec<(NodeId, NodeId)>,
    /// The graph's strongly connected components, parents first.
    pub order: Vec<Group>,
    /// Each node that the compiler has centred, with its declared value as a term of the one that it now holds.
    pub declared: Vec<(NodeId, Term)>,
    /// Absent while the nodes and factors may still change.
    pub lookup: Option<std::sync::Arc<lookup::Lookup>>,
}

/// One node, or several that refer to one another's elements.
#[derive(Clone, Debug)]
pub struct Group {
    pub nodes: Vec<NodeId>,
    /// Some element refers to another of the same group, as `y[t]` does to `y[t - 1]`.
    pub recursive: bool,
}

#[derive(Clone, Debug)]
pub struct Plate {
    pub name: String,
    pub span: Span,
    /// The plate that owns the labels: this one, unless it is a second index over another.
    pub set: PlateId,
    pub extent: Extent,
    /// The column named by `from`.
    pub column: Option<String>,
    /// The column named by `by`.
    pub sequences: Option<String>,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Extent {
    /// Labels 1 to this count.
    Count(usize),
    Labels(Vec<String>),
    /// From the data, or from `--size`.
    Data,
    /// The same as `set`.
    Alias,
}

#[derive(Clone, Debug)]
pub struct Node {
    pub name: String,
    /// The name, in its first statement.
    pub span: Span,
    /// Its plates, as the indices that are free in its definition.
    pub axes: Vec<Index>,
    pub role: Role,
    pub values: ValueType,
    pub origin: Option<Origin>,
}

#[derive(Clone, Debug)]
pub enum Role {
    /// `value` is the number that a scalar folds to, unless it needs the size of a plate from the data.
    Const {
        body: Term,
        value: Option<f64>,
    },
    Data,
    /// The numbers of a table in a network file.
    Table(std::sync::Arc<Vec<f64>>),
    Let(Term),
    /// A node of a field has a `Flat` factor, and one that `--do` has set may have none.
    Random {
        observed: bool,
    },
    /// Declared by `node` or by an edge, with no distribution.
    Bare,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum ValueType {
    Number,
    /// 0 or 1: `binary`, and Bernoulli nodes.
    Binary,
    /// A label of this plate, held as its position from 1.
    Label(PlateId),
}

/// What follows `from`.
#[derive(Clone, Debug)]
pub enum Origin {
    /// A column's name, or a pattern with `*`.
    Column(String),
    Columns(Vec<String>),
    /// A term of data nodes, in the node's axes.
    Expression(Term),
}

/// One `~` statement: the density of the elements of `node` where `guard` holds.
#[derive(Clone, Debug)]
pub struct Factor {
    pub node: NodeId,
    pub span: Span,
    /// The name of the distribution.
    pub family_span: Span,
    /// The node's axes that count separate draws.
    pub indices: Vec<Index>,
    /// The node's remaining axes, which one draw covers.
    pub own: Vec<Index>,
    /// Free in `indices` alone.
    pub guard: Option<Term>,
    pub family: Family,
    /// In the order of `Family::parameters`.
    pub arguments: Vec<Argument>,
    /// The bounds of `within`.
    pub bounds: Option<[Term; 2]>,
    pub censoring: Option<Censoring>,
    pub ordered: bool,
}

/// Where `condition` holds, all that is known of an element is that it lies within `bounds`, both included.
///
/// The terms read nothing random but the recorded value of that element.
#[derive(Clone, Debug)]
pub struct Censoring {
    pub bounds: [Term; 2],
    pub condition: Term,
    pub span: Span,
}

/// An argument, element by element.
#[derive(Clone, Debug)]
pub struct Argument {
    /// Free in the factor's `indices` and in `inner`.
    pub term: Term,
    /// The indices over a vector's or a matrix's elements. They are the factor's `own` as far as those go, and then
    /// fresh ones: the column of an MvNormal's matrix, the label of a Categorical, or a cutpoint.
    pub inner: Vec<Index>,
    pub span: Span,
}

/// A term of the log density, repeated over `indices`. An energy is held negated, and a potential as its logarithm.
#[derive(Clone, Debug)]
pub struct Score {
    pub span: Span,
    pub indices: Vec<Index>,
    pub guard: Option<Term>,
    pub term: Term,
}

#[derive(Clone, Debug)]
pub struct Field {
    pub span: Span,
    pub nodes: Vec<NodeId>,
    /// Places among the model's scores.
    pub scores: Vec<usize>,
}

/// Evidence, from a `given` statement or from `--given`.
#[derive(Clone, Debug)]
pub struct Given {
    pub node: NodeId,
    /// Absent for `--given`.
    pub span: Option<Span>,
    /// As written, for messages.
    pub text: String,
    /// Labels on the leading axes. The other axes are whole.
    pub element: Vec<String>,
    /// Free in the axes left whole. A label is `Kind::Label`.
    pub value: Term,
}

impl std::ops::Index<NodeId> for Model {
    type Output = Node;
    fn index(&self, id: NodeId) -> &Node {
        &self.nodes[id.0]
    }
}

impl std::ops::Index<PlateId> for Model {
    type Output = Plate;
    fn index(&self, id: PlateId) -> &Plate {
        &self.plates[id.0]
    }
}

impl std::ops::Index<FactorId> for Model {
    type Output = Factor;
    fn index(&self, id: FactorId) -> &Factor {
        &self.factors[id.0]
    }
}

impl Model {
    pub fn node_ids(&self) -> impl Iterator<Item = NodeId> + use<> {
        (0..self.nodes.len()).map(NodeId)
    }

    pub fn factor_ids(&self) -> impl Iterator<Item = FactorId> + use<> {
        (0..self.factors.len()).map(FactorId)
    }

    /// From 0. None if the plate lacks the label, or has its labels from the data.
    pub fn label_position(&self, plate: PlateId, text: &str) -> Option<usize> {
        match &self[self[plate].set].extent {
            Extent::Labels(labels) => labels.iter().position(|label| label == text),
            Extent::Count(count) => Axis::new(Labels::Count(*count)).position(text),
            Extent::Data | Extent::Alias => None,
        }
    }

    pub fn find(&self, name: &str) -> Option<NodeId> {
        match &self.lookup {
            Some(lookup) => lookup.names.get(name).copied(),
            None => self.node_ids().find(|&id| self[id].name == name),
        }
    }

    /// The node that an option names.
    pub fn named(&self, name: &str, option: &str) -> Result<NodeId, Fault> {
        self.find(name).ok_or_else(|| {
            let fault = Fault::new(format!("{option} names `{name}`, but the model has no such node"));
            fault.suggest(name, self.nodes.iter().map(|node| node.name.as_str()))
        })
    }

    /// The nodes above these, by paths on which every random node is `open`.
    pub fn ancestors(&self, nodes: impl IntoIterator<Item = NodeId>, open: impl Fn(NodeId) -> bool) -> Vec<NodeId> {
        let (mut pending, mut found, mut seen) = (Vec::from_iter(nodes), Vec::new(), rustc_hash::FxHashSet::default());
        while let Some(node) = pending.pop() {
            for parent in self.parents(node).filter(|&parent| !self[parent].is_random() || open(parent)) {
                if seen.insert(parent) {
                    found.push(parent);
                    pending.push(parent);
                }
            }
        }
        found
    }

    /// The nodes that some terms read, and all those above them. One may come twice.
    pub fn lineage<'t>(&self, terms: impl IntoIterator<Item = &'t Term>) -> Vec<NodeId> {
        let read = Vec::from_iter(terms.into_iter().flat_map(Term::nodes).copied());
        [self.ancestors(read.iter().copied(), |_| true), read].concat()
    }

    /// The nodes whose densities may not integrate to 1, so that they weigh on their parents even with no children.
    pub fn unnormalised(&self) -> Vec<NodeId> {
        let weighs = |factor: &&Factor| {
            factor.ordered
                || factor.family == Family::Flat
                    && (self.is_finite(factor.node) || factor.terms().any(|term| self.is_random(term)))
        };
        self.factors.iter().filter(weighs).map(|factor| factor.node).collect()
    }

    pub fn is_random(&self, term: &Term) -> bool {
        self.lineage([term]).into_iter().any(|node| self[node].is_random())
    }

    /// The field that a score belongs to.
    pub fn field_of(&self, score: usize) -> Option<&Field> {
        self.fields.iter().find(|field| field.scores.binary_search(&score).is_ok())
    }

    /// How many values a node takes from 0 upwards, if they are few.
    pub fn counts(&self, node: NodeId) -> Option<usize> {
        let trials = |id: FactorId| match self[id].family {
            Family::Binomial(_) | Family::BetaBinomial if !self[id].ordered => self
                .constant(&self[id].arguments[0].term)
                .filter(|trials| (0.0..MOST_COUNTS).contains(trials))
                .map(|trials| trials as usize + 1),
            _ => None,
        };
        match self[node].values {
            ValueType::Binary => Some(2),
            ValueType::Label(_) => None,
            ValueType::Number => self.factors_of(node).map(trials).collect::<Option<Vec<_>>>()?.into_iter().max(),
        }
    }

    /// Whether a node takes few enough values to be summed over.
    pub fn is_finite(&self, node: NodeId) -> bool {
        (matches!(self[node].values, ValueType::Label(_)) || self.counts(node).is_some()) && !self.has_order(node)
    }

    fn has_order(&self, node: NodeId) -> bool {
        !self[node].axes.is_empty() && self.factors_of(node).any(|id| self[id].ordered)
    }

    pub fn is_discrete(&self, node: NodeId) -> bool {
        self[node].values != ValueType::Number || self.factors_of(node).any(|id| self[id].family.is_count())
    }

    /// The line on which a span starts, and its text on one line.
    pub fn quote(&self, span: Span) -> (usize, String) {
        let line = self.text[..span.start].replace("\r\n", "\n").matches(['\r', '\n']).count() + 1;
        (line, self.text[span.start..span.end].split_whitespace().collect::<Vec<_>>().join(" "))
    }

    /// The statements that declare a random node.
    pub fn factors_of(&self, node: NodeId) -> impl Iterator<Item = FactorId> {
        let (known, unsorted) =
            self.lookup.as_ref().map_or((&[][..], self.factors.len()), |lookup| (&lookup.factors[node.0][..], 0));
        known.iter().copied().chain((0..unsorted).map(FactorId).filter(move |&id| self[id].node == node))
    }

    pub fn parents(&self, node: NodeId) -> impl Iterator<Item = NodeId> {
        let vertex = petgraph::graph::NodeIndex::new(node.0);
        self.graph.neighbors_directed(vertex, petgraph::Incoming).map(|parent| self.graph[parent])
    }

    /// The node at its own axes.
    pub fn element(&self, node: NodeId) -> Term {
        Term::reference(node, self[node].axes.iter().map(|&axis| Term::index(axis)).collect())
    }

    /// The same as the user declared it, which is what a result shows.
    pub fn declared_element(&self, node: NodeId) -> Term {
        self.declared.iter().find(|known| known.0 == node).map_or_else(|| self.element(node), |known| known.1.clone())
    }
}

impl Node {
    /// What defines a `const` or a `let`.
    pub fn body(&self) -> Option<&Term> {
        match &self.role {
            Role::Const { body, .. } | Role::Let(body) => Some(body),
            _ => None,
        }
    }

    pub fn is_random(&self) -> bool {
        matches!(self.role, Role::Random { .. })
    }

    pub fn is_observed(&self) -> bool {
        matches!(self.role, Role::Random { observed: true })
    }
}

impl Factor {
    /// Of a scalar node, with no arguments yet.
    fn plain(node: NodeId, family: Family, span: Span) -> Self {
        let (indices, own, arguments) = Default::default();
        Self {
            node,
            span,
            family_span: span,
            indices,
            own,
            guard: None,
            family,
            arguments,
            bounds: None,
            censoring: None,
            ordered: false,
        }
    }

    /// The arguments and the bounds.
    pub fn terms(&self) -> impl Iterator<Item = &Term> {
        self.arguments.iter().map(|argument| &argument.term).chain(self.bounds.iter().flatten())
    }
}

impl Censoring {
    /// The bounds and the condition.
    pub fn terms(&self) -> impl Iterator<Item = &Term> {
        self.bounds.iter().chain([&self.condition])
    }
}
