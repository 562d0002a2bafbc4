//! Names in expressions, and the subscripts that pick elements and slices.

use super::label::Wanted;
use super::value::{Dim, Place, Value};
use super::{Binder, Checker, Mention, all, counted};
use crate::fault::{Fault, Span};
use crate::model::{Index, Kind, NodeId, PlateId, ValueType};
use crate::syntax::ast::{Expr, ExprKind, Word};

impl Checker<'_> {
    /// A name with no subscripts. Where a node shares its plate's name, this is the index if that could be meant.
    pub(super) fn name(&mut self, word: &Word) -> Option<Value> {
        let (name, span) = (word.text.as_str(), word.span);
        let (plate, node) = (self.plates.get(name).copied(), self.node(name));
        let is_index = |plate: &PlateId| match node {
            None => true,
            Some(node) if self.model[node].axes.is_empty() => {
                self.scope.bindings.iter().any(|binding| binding.name == *plate && binding.binder != Binder::Argument)
            }
            Some(_) => self.scope.free.is_some() || self.bound(*plate).is_some(),
        };
        if let Some(plate) = plate.filter(is_index) {
            let index = self.index(plate, span)?;
            return Some(
                Value::scalar(self.pen(span).term(Kind::Index(index)), span).of(ValueType::Label(index.plate)),
            );
        }
        if let Some(node) = node {
            return self.reference(node, &[], span);
        }
        let (number, values) = match name {
            _ if self.silenced.contains(name) => return None,
            "inf" => (f64::INFINITY, ValueType::Number),
            "π" => (std::f64::consts::PI, ValueType::Number),
            "true" | "false" => (f64::from(name == "true"), ValueType::Binary),
            _ => return self.undeclared(word),
        };
        Some(Value::scalar(self.pen(span).number(number), span).of(values))
    }

    fn undeclared<T>(&mut self, word: &Word) -> Option<T> {
        let name = word.text.as_str();
        let owner = (self.faults.len() <= super::MAX_FAULTS).then(|| self.plate_with(name)).flatten();
        let help = match name {
            _ if owner.is_some() => format!("a label in an expression goes in quotes: `\"{name}\"`"),
            "pi" | "PI" => "3.14159… is written `π`".to_owned(),
            "e" => "a power of e is written `exp(x)`".to_owned(),
            "i" | "j" => format!("an index is the name of a plate: use the one on the left, or declare `plate {name}`"),
            "Inf" | "INF" | "infinity" | "Infinity" => "infinity is written `inf`".to_owned(),
            _ => {
                format!("declare it: `data {name}` for an input, `const {name} = …`, or `{name} ~ …` for a random node")
            }
        };
        self.unknown(word, "a node or a plate", help)
    }

    /// The index that a plate's name stands for here.
    pub(super) fn index(&mut self, plate: PlateId, span: Span) -> Option<Index> {
        let name = &self.model[plate].name;
        if let Some(index) = self.bound(plate) {
            let on_left =
                || self.scope.bindings.iter().filter(|binding| binding.name == plate && binding.binder == Binder::Left);
            if on_left().count() > 1 && on_left().any(|binding| binding.index == index) {
                let fault = Fault::new(format!("`{name}` stands twice on the left, so here it could be either"))
                    .at(span, "ambiguous");
                return self.fail(fault.help(format!("declare a second index over it: `plate other = {name}`")));
            }
            return Some(index);
        }
        let Some(free) = &mut self.scope.free else {
            let fault = Fault::new(format!("nothing binds the index `{name}` here"))
                .at(span, "not on the left, nor in a reduction");
            return self.fail(
                fault.help(format!("add `{name}` to the plates on the left, or reduce over it: `sum[{name}](…)`")),
            );
        };
        let index = Index::new(plate);
        if !free.contains(&index) {
            free.push(index);
        }
        Some(index)
    }

    /// The elements of an argument answer to any name of their set that is not otherwise bound.
    fn bound(&self, plate: PlateId) -> Option<Index> {
        let bindings = || self.scope.bindings.iter().rev();
        let named = bindings().find(|binding| binding.name == plate && binding.binder != Binder::Argument);
        let implied =
            || bindings().find(|binding| binding.binder == Binder::Argument && self.same_set(binding.name, plate));
        named.or_else(implied).map(|binding| binding.index)
    }

    pub(super) fn subscript(&mut self, base: &Expr, subscripts: &[Option<Expr>], span: Span) -> Option<Value> {
        if let ExprKind::Name(name) = &base.kind {
            if let Some(node) = self.node(name) {
                return self.reference(node, subscripts, span);
            }
            if self.plates.contains_key(name.as_str()) && !self.silenced.contains(name) {
                let fault = Fault::new(format!("`{name}` is a plate, so it takes no indices")).at(span, "here");
                return self.fail(fault.help(format!("for a column of its labels, declare `data {name}[…]: {name}`")));
            }
        }
        let array = self.under(&[], |checker| checker.lower(base))?;
        let places = self.places(&array.shape, subscripts, &self.describe(&array.shape), span)?;
        Some(slice(array, places, span))
    }

    fn reference(&mut self, node: NodeId, subscripts: &[Option<Expr>], span: Span) -> Option<Value> {
        if self.silenced.contains(&self.model[node].name) {
            return None;
        }
        let shape: Vec<Dim> = self.model[node].axes.iter().map(|axis| self.dim(axis.plate)).collect();
        let places = self.places(&shape, subscripts, &format!("`{}`", self.declared(node)), span)?;
        let plain = |place: &Place| matches!(place.position.kind(), Kind::Index(_) | Kind::Label(..));
        let certain = self.scope.conditions == 0 && places.iter().flatten().all(plain);
        self.scope.mentions.push(Mention { node, span: self.place(span), certain });
        let pen = self.pen(span);
        let element = move |places: &[Place]| {
            pen.term(Kind::Ref(node, places.iter().map(|place| place.position.clone()).collect()))
        };
        Some(slice(Value::new(shape, span, element).of(self.model[node].values), places, span))
    }

    /// A place on each axis of `subject`, or none where the axis is left whole.
    fn places(
        &mut self,
        shape: &[Dim],
        subscripts: &[Option<Expr>],
        subject: &str,
        span: Span,
    ) -> Option<Vec<Option<Place>>> {
        if subscripts.len() > shape.len() {
            let message =
                format!("{subject} takes {}, but has {} here", counted(shape.len(), "index"), subscripts.len());
            return self.fail(Fault::new(message).at(span, "too many indices"));
        }
        all(shape.iter().enumerate().map(|(axis, &dim)| match subscripts.get(axis) {
            Some(Some(subscript)) => self.position(dim, subscript, subject).map(Some),
            _ => Some(None),
        }))
    }

    fn position(&mut self, dim: Dim, subscript: &Expr, subject: &str) -> Option<Place> {
        let span = subscript.span;
        let value = match (dim.plate, &subscript.kind) {
            (Some(plate), ExprKind::Number(..)) => {
                self.lower_as(subscript, Some(Wanted::value(ValueType::Label(plate))))?
            }
            (plate, _) => self.lower_as(subscript, plate.map(Wanted::position))?,
        };
        let position = self.spread(&value, &[], "an index")?;
        let outside = |number: f64| {
            number.fract() != 0.0 || number < 1.0 || dim.length.is_some_and(|length| number > length as f64)
        };
        let fault = match (value.values, dim.plate) {
            (ValueType::Label(used), Some(axis)) if !self.same_set(used, axis) => {
                self.wrong_plate(used, axis, subject, span)
            }
            (ValueType::Label(used), None) if self.merge(dim, self.dim(used)).is_none() => Fault::new(format!(
                "{subject} cannot be indexed by {}",
                self.describe(&[self.dim(used)]).replace("a vector over", "plate")
            ))
            .at(span, "the lengths differ"),
            (ValueType::Binary, _) => {
                Fault::new("this index is 0 or 1, but positions count from 1").at(span, "binary").help("add 1 to it")
            }
            _ if position.as_number().is_some_and(outside) => {
                Fault::new(format!("{subject} has no position {}", position.as_number()?))
                    .at(span, "here")
                    .help("positions count from 1")
            }
            _ => return Some(Place { position, plate: dim.plate.or(value.plate()) }),
        };
        self.fail(fault)
    }

    pub(super) fn wrong_plate(&self, used: PlateId, axis: PlateId, subject: &str, span: Span) -> Fault {
        let (used, axis) = (self.plate_name(used), self.plate_name(axis));
        Fault::new(format!("this runs over `{used}`, but {subject} needs `{axis}` here"))
            .at(span, format!("over `{used}`"))
            .help(format!(
                "use `{axis}`, or a node of its labels; if the two are one set, declare `plate {used} = {axis}`"
            ))
    }
}

/// Fixes the axes that have a place, and keeps the others.
fn slice(array: Value, fixed: Vec<Option<Place>>, span: Span) -> Value {
    let whole = array.shape.iter().zip(&fixed).filter(|(_, place)| place.is_none()).map(|(&dim, _)| dim).collect();
    let values = array.values;
    let element = move |rest: &[Place]| {
        let mut rest = rest.iter();
        array.at(&fixed.iter().filter_map(|place| place.as_ref().or_else(|| rest.next())).cloned().collect::<Vec<_>>())
    };
    Value::new(whole, span, element).of(values)
}
