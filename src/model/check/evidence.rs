//! Values that are put into a model: `given`, `--given` and `--set`.

use rustc_hash::FxHashMap;

use super::label::Wanted;
use super::value::Value;
use super::{Checker, Scope, all, counted};
use crate::fault::{Fault, Span, listed};
use crate::model::{Given, NodeId, Role, ValueType};
use crate::syntax::ast::{Expr, Head, Word};
use crate::syntax::{normalised, parse_expression};

/// For each constant that is replaced, the option as it was written and its value.
pub type Settings = FxHashMap<NodeId, (String, Expr)>;

impl Checker<'_> {
    pub(super) fn settings(&mut self, sets: &[(String, String)]) -> Settings {
        let setting = |(name, value): &(String, String)| {
            let option = format!("--set {name}={value}");
            let (id, value) = self.on_option(&option, |checker| {
                let id = checker.settable(&normalised(name.trim()))?;
                Some((id, checker.option_value(value)?))
            })?;
            Some((id, (option, value)))
        };
        sets.iter().filter_map(setting).collect()
    }

    fn settable(&mut self, name: &str) -> Option<NodeId> {
        let is_const = |id: &NodeId| matches!(self.model[*id].role, Role::Const { .. });
        let fault = match self.node(name) {
            _ if self.silenced.contains(name) => return None,
            Some(id) if is_const(&id) => return Some(id),
            Some(id) => {
                let fault = Fault::new(format!("`{name}` is {}, not a constant", self.role_name(id)));
                fault.help(if self.model[id].is_random() {
                    "fix a random node with `--given`"
                } else {
                    "only a `const` can be set"
                })
            }
            None if self.plates.contains_key(name) => Fault::new(format!("`{name}` is a plate, not a constant"))
                .help(format!("set the constant that sizes it, or use `--size {name}=…` if the data does")),
            None => {
                let constants: Vec<&str> =
                    self.model.node_ids().filter(is_const).map(|id| self.model[id].name.as_str()).collect();
                let help = match &constants[..] {
                    [] => "it declares no `const`".to_owned(),
                    _ => format!("its constants are {}", listed(constants.iter().map(|name| format!("`{name}`")))),
                };
                Fault::new(format!("the model has no constant `{name}`")).help(help).suggest(name, constants)
            }
        };
        self.fail(fault)
    }

    fn option_value(&mut self, text: &str) -> Option<Expr> {
        parse_expression(text).map_err(|fault| self.faults.push(fault)).ok()
    }

    pub(super) fn given(&mut self, head: &Head, value: &Expr, span: Span) -> Option<()> {
        if let Some(extra) =
            head.values.as_ref().map(|values| values.span()).or(head.origin.as_ref().map(|from| from.span))
        {
            let fault = Fault::new("`given` takes only a node and its value").at(extra, "remove this");
            return self
                .fail(fault.help("the node's own statement has its type, and `observe` reads it from the data"));
        }
        let node = self.evidence_node(&head.name)?;
        // Trailing plates say that those axes are whole, as in `given y[school] = […]`.
        let mut labels = &head.subscripts[..];
        while let [rest @ .., last] = labels
            && let Some(axis) = self.model[node].axes.get(rest.len())
            && last.bare
            && last.word.text == self.plate_name(axis.plate)
            && self.model.label_position(axis.plate, &last.word.text).is_none()
        {
            labels = rest;
        }
        self.scope = Scope { axes: self.model[node].axes.clone(), ..Scope::default() };
        let value = self.evidence_value(node, value);
        let text = self.text[head.name.span.start..span.end].to_owned();
        self.add_given(node, labels.iter().map(|label| label.word.clone()).collect(), value, text, span)
    }

    pub(super) fn given_option(&mut self, option: &str, target: &str, value: &str) {
        let text = format!("{target}={value}");
        self.scope = Scope::default();
        self.on_option(&format!("{option} {text}"), |checker| {
            let (name, element) = match target.trim().strip_suffix(']').and_then(|target| target.split_once('[')) {
                Some((name, element)) => (name, Some(element)),
                None => (target, None),
            };
            let node = checker.evidence_node(&unquoted(name))?;
            let (rank, values) = (checker.model[node].axes.len(), checker.model[node].values);
            let labels = element.map_or(Vec::new(), |element| split_labels(element, rank));
            let value = if values == ValueType::Number || labels.len() < rank && value.trim().starts_with('[') {
                checker.option_value(value).and_then(|value| checker.evidence_value(node, &value))
            } else {
                checker.label_value(values, &unquoted(value))
            };
            checker.add_given(node, labels, value, text, Span::default())
        });
    }

    fn evidence_node(&mut self, name: &Word) -> Option<NodeId> {
        if self.node(&name.text).is_none() && self.plates.contains_key(name.text.as_str()) {
            return self.fail(
                Fault::new(format!("`{}` is a plate, so it takes no evidence", name.text))
                    .at(name.span, "not a random node"),
            );
        }
        let Some(node) = self.node(&name.text).filter(|_| !self.silenced.contains(&name.text)) else {
            return self.unknown(
                name,
                "a random node",
                "evidence is about a node that the model declares with `~`".to_owned(),
            );
        };
        let help = match self.model[node].role {
            Role::Random { .. } => return Some(node),
            Role::Const { .. } | Role::Table(_) => "replace a constant with `--set`",
            Role::Data => "its values come from `--data`",
            Role::Let(_) => "give the random nodes that it is computed from",
            Role::Bare => "give it one with `~`",
        };
        let message = format!("`{}` is {}, so it takes no evidence", name.text, self.role_name(node));
        self.fail(Fault::new(message).at(name.span, "not a random node").help(help))
    }

    fn evidence_value(&mut self, node: NodeId, value: &Expr) -> Option<Value> {
        let value = match self.model[node].values {
            ValueType::Number => self.lower(value),
            values => self.labelled(value, Wanted::evidence(values)),
        };
        self.only_constants("the evidence", "values from the data are declared with `observe`").and(value)
    }

    fn add_given(
        &mut self,
        node: NodeId,
        labels: Vec<Word>,
        value: Option<Value>,
        text: String,
        span: Span,
    ) -> Option<()> {
        let (axes, declared) = (self.model[node].axes.clone(), format!("`{}`", self.declared(node)));
        if labels.len() > axes.len() {
            let message = format!("{declared} takes {}, but has {} here", counted(axes.len(), "index"), labels.len());
            return self.fail(Fault::new(message).at(span, "too many indices"));
        }
        all(labels.iter().zip(&axes).map(|(label, axis)| self.label(axis.plate, label)))?;
        let value = self.spread(&value?, &axes[labels.len()..], &format!("the evidence on {declared}"))?;
        let element = labels.into_iter().map(|label| label.text).collect();
        self.model.givens.push(Given { node, span: self.place(span), text, element, value });
        Some(())
    }
}

/// Labels end at commas outside quotes. The one label of a vector may hold commas with no quotes.
fn split_labels(element: &str, rank: usize) -> Vec<Word> {
    let mut quoted = false;
    let ends_label = |character: char| {
        quoted ^= character == '"';
        character == ',' && !quoted && rank != 1
    };
    element.split(ends_label).map(unquoted).collect()
}

fn unquoted(text: &str) -> Word {
    let text = text.trim();
    let inside = text.strip_prefix('"').and_then(|text| text.strip_suffix('"'));
    Word { text: normalised(inside.unwrap_or(text)), span: Span::default() }
}
