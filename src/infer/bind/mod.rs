//! A model bound to data: which elements have values, which are left to infer, and whether every index is in range.

pub mod censored;
mod extend;
mod growth;
mod marks;
mod pinned;
mod reads;
mod recursion;
mod sizes;
mod statement;
mod trace;
mod validate;

pub use extend::{Extension, Held};
pub use growth::check_growth;
pub use marks::Marks;
pub use recursion::Recursion;
pub use statement::Statement;
pub use trace::Request;
pub use validate::stepped;

use super::discrete::Layouts;
use super::forward::{Forward, Pick};
use crate::compile::{Cost, Facts, Forms, Plan};
use crate::eval::{Context, Domain, Values};
use crate::fault::Result;
use crate::model::{Array, Axis, FactorId, Index, Model, NodeId, Score, ValueType, element_name};
use crate::numeric::vector::{count_nan, is_all_nan};

pub struct Instance<'m> {
    pub model: &'m Model,
    pub forms: Forms<'m>,
    /// The data and the evidence. Every other element of a random node is NaN.
    pub values: Values,
    /// What the observations depend on.
    pub scope: Scope,
    /// By node: elements with values that are not observations, because new rows supplied them.
    pub supplied: Marks,
    pub layouts: Layouts,
    /// Present if the model is a centred one.
    pub declared: Option<&'m Instance<'m>>,
    /// By node: some element has no value.
    holes: Vec<bool>,
    /// By group of the model's order.
    recursions: Vec<Option<Recursion>>,
    warnings: Vec<String>,
}

/// The part of a model that takes part in inference.
#[derive(Clone)]
pub struct Scope {
    /// The elements that have no value and are needed.
    pub unknown: Marks,
    /// By factor: its rows that are observed or unknown.
    pub domains: Vec<Domain>,
}

/// A scope without domains, which is enough to evaluate terms.
impl From<Marks> for Scope {
    fn from(unknown: Marks) -> Self {
        Self { unknown, domains: Vec::new() }
    }
}

impl<'m> Instance<'m> {
    pub fn new(model: &'m Model, axes: Vec<Axis>, arrays: Vec<Option<Array>>) -> Result<Self> {
        let forms = Forms::new(model);
        let mut values = Values::new(axes, arrays);
        sizes::check(&forms, &values)?;
        let warnings = validate::terms(model, &values)?;
        pinned::fill(&forms, &mut values)?;
        censored::fill(model, &mut values);
        let mut instance = Self { warnings, ..Self::bound(forms, values, Marks::none(model))? };
        let unknown = instance.trace(None, &instance.weights())?;
        instance.scope = instance.scope_of(unknown);
        validate::known_arguments(&instance)?;
        Ok(instance)
    }

    /// What weighs on the posterior beside the observations.
    pub fn weights(&self) -> Vec<Request> {
        let model = self.model;
        let whole = |node: NodeId| Request {
            node,
            domain: Domain::grid(&model[node].axes, &self.values),
            terms: vec![(model.element(node), Vec::new())],
        };
        let of_score = |score: &Score| {
            let (node, term) =
                (*self.forms.random_in([&score.term]).first()?, score.term.clone().guarded(score.guard.as_ref(), 0.0));
            Some(Request { node, domain: Domain::grid(&score.indices, &self.values), terms: vec![(term, Vec::new())] })
        };
        model.unnormalised().into_iter().map(whole).chain(model.scores.iter().filter_map(of_score)).collect()
    }

    pub fn rows_of_score(&self, score: &Score) -> Domain {
        let grid = Domain::grid(&score.indices, &self.values);
        score.guard.as_ref().map_or_else(|| grid.clone(), |guard| self.narrowed(&grid, guard))
    }

    /// The values, with those of `--init` in place.
    pub fn with_inits(&self) -> Result<Values> {
        let mut values = self.values.clone();
        for init in &self.model.inits {
            pinned::start(self.model, &self.values, &mut values, init)?;
        }
        Ok(values)
    }

    /// An instance with an empty scope.
    fn bound(forms: Forms<'m>, values: Values, supplied: Marks) -> Result<Self> {
        let model = forms.model;
        let scope = Marks::none(model).into();
        // The normaliser of a field reads its nodes at every value, even where they are observed.
        let is_member = |node: NodeId| model.fields.iter().any(|field| field.nodes.contains(&node));
        let holes = model.node_ids().map(|node| has_holes(&values, node) || is_member(node)).collect();
        let mut instance = Self {
            model,
            forms,
            values,
            scope,
            supplied,
            layouts: Layouts::default(),
            declared: None,
            holes,
            recursions: Vec::new(),
            warnings: Vec::new(),
        };
        instance.recursions = model.order.iter().map(|group| Recursion::of(&instance, group)).collect::<Result<_>>()?;
        instance.scan_known_lets()?;
        Ok(instance)
    }

    /// A recursive `let` of known values is computed once and for all.
    fn scan_known_lets(&mut self) -> Result<()> {
        let mut known = Marks::none(self.model);
        for node in self.model.node_ids().filter(|&node| self.model.is_recursive_let(node)) {
            if !self.is_open(&self.model.element(node)) {
                known.mark_all(node, self.len(node));
            }
        }
        Forward::new(self, &known).run(self.model, &mut self.values, &mut Pick::Mode)
    }

    pub fn warnings(&self) -> Vec<String> {
        self.warnings.clone()
    }

    pub fn facts(&self) -> Facts {
        self.facts_of(&self.scope)
    }

    pub fn facts_of(&self, scope: &Scope) -> Facts {
        let nodes = || self.model.node_ids().map(|node| (node, self.model[node].is_random()));
        let is_ragged = |node: NodeId| {
            let width = self.model.factors_of(node).map(|id| self.values.count(&self.model[id].own)).max().unwrap_or(1);
            let mixed = |draw: &[f64]| draw.iter().any(|value| value.is_nan() != draw[0].is_nan());
            width > 1 && self.values.get(node).chunks(width).any(mixed)
        };
        Facts {
            unknown: nodes().map(|(node, random)| random && scope.unknown.any(node)).collect(),
            pinned: nodes().map(|(node, random)| random && !is_all_nan(self.values.get(node))).collect(),
            ragged: nodes().map(|(node, _)| is_ragged(node)).collect(),
            active: scope.domains.iter().map(|domain| !domain.is_empty()).collect(),
            rows: scope.domains.iter().map(Domain::len).collect(),
            sizes: Some(self.values.axes().iter().map(Axis::size).collect()),
            costs: vec![Cost::Slight; self.model.nodes.len()],
        }
    }

    pub fn scope_of(&self, unknown: Marks) -> Scope {
        Scope { domains: self.model.factor_ids().map(|id| self.rows_of(id, &unknown)).collect(), unknown }
    }

    fn rows_of(&self, id: FactorId, unknown: &Marks) -> Domain {
        self.marked_rows(&Statement::of_factor(self.model, id), true, unknown)
    }

    /// As `rows`, for the elements that are marked.
    pub fn marked_rows(&self, statement: &Statement, observed: bool, marks: &Marks) -> Domain {
        // Most nodes are needed whole, and then no element has to be looked at.
        match marks.count(statement.node) == self.len(statement.node) {
            true => self.rows(statement, observed, |_| true),
            false => self.rows(statement, observed, marks.test(statement.node)),
        }
    }

    /// The rows of a statement that hold a `chosen` element or, if asked, an observation.
    pub fn rows(&self, statement: &Statement, observed: bool, chosen: impl Fn(usize) -> bool) -> Domain {
        let (node, width) = (statement.node, self.values.count(&statement.own));
        let domain = match self.values.array(node) {
            Some(Array::Sparse { positions, .. }) => {
                Domain::cells(&statement.indices, &self.values, positions).filter(|_| observed)
            }
            _ => {
                let (values, observed) = (self.values.get(node), observed && self.model[node].is_random());
                let counts = |element: usize| {
                    chosen(element) || observed && !values[element].is_nan() && !self.supplied.has(node, element)
                };
                let whole = observed && !self.holes[node.0] && !self.supplied.any(node);
                let grid = Domain::grid(&statement.indices, &self.values);
                match width {
                    _ if whole => grid,
                    1 => grid.filter(counts),
                    _ => grid.filter(|row| (row * width..(row + 1) * width).any(counts)),
                }
            }
        };
        statement.guard.as_ref().map_or_else(|| domain.clone(), |guard| self.narrowed(&domain, guard))
    }

    /// The rows where a guard holds.
    pub fn narrowed(&self, domain: &Domain, guard: &crate::model::Term) -> Domain {
        domain.among(&self.holds(domain, guard), true)
    }

    /// By row: whether a guard has a value, and holds.
    pub fn holds(&self, domain: &Domain, guard: &crate::model::Term) -> Vec<bool> {
        let mut holds = Vec::with_capacity(domain.len());
        let mut evaluator = self.context().compile(domain, [guard.clone()]);
        evaluator.each(&self.values, |chunk| holds.extend(chunk.column(0).iter().map(|value| value.abs() > 0.0)));
        holds
    }

    pub fn context(&self) -> Context<'_> {
        Context::once(self.model, &self.values)
    }

    pub fn recursion(&self, group: usize) -> Option<&Recursion> {
        self.recursions[group].as_ref()
    }

    /// Whether a term depends on a random node that has an element with no value.
    pub fn is_open(&self, term: &crate::model::Term) -> bool {
        self.forms.random_in([term]).iter().any(|node| self.holes[node.0])
    }

    /// The values that a random node takes and their labels, unless it is a number.
    pub fn labels(&self, node: NodeId) -> Vec<(f64, String)> {
        match self.model[node].values {
            _ if !self.model[node].is_random() => Vec::new(),
            ValueType::Number => Vec::new(),
            ValueType::Binary => vec![(0.0, "0".into()), (1.0, "1".into())],
            ValueType::Label(plate) => {
                let axis = self.values.axis(plate);
                (0..axis.size()).map(|at| (at as f64 + 1.0, axis.label(at).into_owned())).collect()
            }
        }
    }

    /// The least value of a node that takes few, and how many they are.
    pub fn states(&self, node: NodeId) -> (f64, usize) {
        match self.model[node].values {
            ValueType::Label(plate) => (1.0, self.values.axis(plate).size()),
            _ => (0.0, self.model.counts(node).unwrap_or(1)),
        }
    }

    /// How many elements a node has.
    pub fn len(&self, node: NodeId) -> usize {
        self.values.count(&self.model[node].axes)
    }

    /// The same instance with these nodes held densely, so that their missing cells have a place. None if they are.
    pub fn with_dense(&self, nodes: &[NodeId]) -> Result<Option<Self>> {
        let is_sparse = |node: &&NodeId| matches!(self.values.array(**node), Some(Array::Sparse { .. }));
        if !nodes.iter().any(|node| is_sparse(&node)) {
            return Ok(None);
        }
        let mut values = self.values.clone();
        nodes.iter().filter(is_sparse).try_for_each(|&node| pinned::densify(self.model, &mut values, node))?;
        let mut instance = Self::bound(Forms::new(self.model), values, self.supplied.clone())?;
        instance.scope = instance.scope_of(self.scope.unknown.clone());
        Ok(Some(instance))
    }

    /// The same data and unknowns in the model that a plan is about. None if that is this one.
    pub fn centred(&'m self, plan: &'m Plan) -> Result<Option<Self>> {
        let Some(centring) = &plan.centring else { return Ok(None) };
        let (model, mut scope) = (&centring.model, self.scope.clone());
        let instance = Self::bound(Forms::new(model), self.values.clone(), self.supplied.clone())?;
        for id in centring.changes.iter().flat_map(|change| model.factors_of(change.node)) {
            scope.domains[id.0] = instance.rows_of(id, &scope.unknown);
        }
        Ok(Some(Self { scope, declared: Some(self), ..instance }))
    }

    /// The same instance with its latent unknowns given, at these values. Missing observations and discrete
    /// nodes stay unknown.
    pub fn with_estimate(&self, estimate: &Values) -> Result<Self> {
        let (model, mut values) = (self.model, self.values.clone());
        for node in model
            .node_ids()
            .filter(|&node| model[node].is_random() && !model[node].is_observed() && !model.is_finite(node))
        {
            for element in self.scope.unknown.elements(node) {
                values.get_mut(node)[element] = estimate.get(node)[element];
            }
        }
        self.with_values(values)
    }

    /// The same model and inputs, with other values for the random nodes.
    pub fn with_values(&self, values: Values) -> Result<Self> {
        let mut instance = Self::bound(Forms::new(self.model), values, self.supplied.clone())?;
        instance.scope = instance.scope_of(instance.trace(None, &instance.weights())?);
        Ok(instance)
    }

    /// The elements that have evidence.
    pub fn given(&self) -> Result<Marks> {
        let mut marks = Marks::none(self.model);
        for given in &self.model.givens {
            let (first, found) = pinned::evaluate(self.model, &self.values, given, "the evidence")?;
            (first..first + found.len()).for_each(|element| _ = marks.mark(given.node, self.len(given.node), element));
        }
        Ok(marks)
    }
}

fn has_holes(values: &Values, node: NodeId) -> bool {
    matches!(values.array(node), Some(Array::Sparse { .. })) || count_nan(values.get(node)) > 0
}

/// The name of the element at a place in a node's dense array.
pub fn name_of(model: &Model, values: &Values, node: NodeId, element: usize) -> String {
    element_name(&model[node].name, model[node].axes.iter().map(|axis| values.axis(axis.plate)), element)
}

/// The name of what a row of a domain declares, as far as the domain tells: `z[3]`, or `z` if it has lost an index.
pub fn row_name(model: &Model, values: &Values, node: NodeId, domain: &Domain, row: usize) -> String {
    let label = |axis: &Index| {
        let place = domain.indices().iter().position(|index| index == axis)?;
        Some(values.axis(axis.plate).label(domain.position(row, place)))
    };
    let labels: Vec<_> = model[node].axes.iter().map_while(label).collect();
    match labels.is_empty() {
        true => model[node].name.clone(),
        false => format!("{}[{}]", model[node].name, labels.join(",")),
    }
}
