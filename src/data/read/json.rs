//! JSON as Stan and JAGS keep it: an object of numbers and nested arrays.

use std::borrow::Cow;
use std::rc::Rc;

use serde_json::{Map, Value};

use super::blocks::{Blocks, as_text, not_text};
use super::number::{Flaw, binary, read_text};
use crate::data::labels::{Interner, is_absent, nfc};
use crate::data::names::{Names, Sought, fits};
use crate::data::supply::{Contents, Key, Source, Supply, Values, changes};
use crate::data::{all, counted, quoted};
use crate::fault::Fault;
use crate::model::{Node, NodeId, PlateId, ValueType};

pub struct Json {
    pub name: String,
    entries: Map<String, Value>,
}

impl Json {
    pub(super) fn parse(mut blocks: Blocks) -> Result<Self, Fault> {
        let mut bytes = Vec::new();
        while let Some(block) = blocks.next()? {
            bytes.extend(block);
            crate::memory::check(bytes.len(), 16, || format!("reading {}", blocks.name))?;
        }
        let name = blocks.name;
        let text = as_text(&bytes).map_err(|line| not_text(&name, line + 1))?;
        if text.trim().is_empty() {
            return Err(Fault::new(format!("{name} is empty")));
        }
        match serde_json::from_str(text) {
            Ok(Value::Object(entries)) => {
                Ok(Self { name, entries: entries.into_iter().map(|(key, value)| (nfc(&key).into(), value)).collect() })
            }
            Ok(value) => Ok(Self { name, entries: Map::from_iter([(String::new(), value)]) }),
            Err(error) => Err(Fault::new(format!("{name} is not valid JSON: {error}"))
                .help("JSON has no comments, trailing commas or `NaN`; a missing value is `null`")),
        }
    }

    /// A file that is one array is the value of the node that `--data NAME=FILE` names.
    pub fn into_object(mut self, names: &Names, only: Option<NodeId>) -> Result<Self, Fault> {
        let Some(value) = self.entries.remove("").filter(|_| self.entries.is_empty()) else { return Ok(self) };
        let Some(node) = only else {
            return Err(Fault::new(format!("{} is not an object with a key for each variable", self.name))
                .help(r#"write it as {"x": [1, 2], "y": [3, null]}, or read one array with `--data NAME=FILE`"#));
        };
        self.entries.insert(names.model[node].name.clone(), value);
        Ok(self)
    }

    pub fn keys(&self) -> impl Iterator<Item = &str> {
        self.entries.keys().map(String::as_str)
    }

    pub fn has(&self, names: &Names, node: NodeId) -> bool {
        self.find(names, node).is_some()
    }

    pub fn read(&self, names: &Names, nodes: &[NodeId]) -> Result<Contents, Vec<Fault>> {
        let source = Rc::new(Source::without_lines(&self.name));
        let found = nodes.iter().filter_map(|&node| Some((node, self.find(names, node)?)));
        let supplies = all(found.map(|(node, found)| self.supply(&names.model[node], node, found, &source)))?;
        let mut contents = Contents::new(source, supplies.iter().map(|supply| supply.rows).max().unwrap_or(0));
        for plate in (0..names.model.plates.len()).map(PlateId).filter(|&plate| names.model[plate].set == plate) {
            let Some(key) = names.of_sequences(plate) else { continue };
            let Some(Value::Array(cells)) = self.entries.get(key) else { continue };
            let over = |supply: &&Supply| names.model[supply.node].axes.first().is_some_and(|axis| axis.plate == plate);
            if let Some(supply) = supplies.iter().filter(over).find(|supply| supply.rows != cells.len()) {
                let (name, found) = (&names.model[supply.node].name, counted(cells.len(), "value"));
                let message = format!("{}: `{key}` has {found}, but `{name}` has {}", self.name, supply.rows);
                return Err(Fault::new(message).into());
            }
            contents.starts.push((plate, changes(cells)));
        }
        contents.supplies = supplies;
        Ok(contents)
    }

    /// Keys match exactly: the `N` and `K` that size a Stan program's arrays are not `n` and `k`.
    fn find(&self, names: &Names, node: NodeId) -> Option<Found> {
        let whole = |key: &str| self.entries.contains_key(key).then(|| Found::Whole(key.to_owned()));
        let spread = |keys: Vec<String>| {
            (!keys.is_empty() && keys.iter().all(|key| self.entries.contains_key(key))).then_some(Found::Spread(keys))
        };
        let stated = match names.of_node(node) {
            Sought::Column(key) => whole(key).or_else(|| spread(names.labels_as_columns(node)?.to_vec())),
            Sought::List(keys) => spread(keys.to_vec()),
            Sought::Pattern(pattern) => spread(self.keys().filter(|key| fits(pattern, key)).map(Into::into).collect()),
        };
        stated.or_else(|| whole(&names.model[node].name))
    }

    fn supply(&self, node: &Node, id: NodeId, found: Found, source: &Rc<Source>) -> Result<Supply, Fault> {
        let (columns, wide) = match found {
            Found::Whole(key) => (vec![key], None),
            Found::Spread(keys) => (keys.clone(), Some(Key::Wide(keys))),
        };
        let depth = node.axes.len().saturating_sub(usize::from(wide.is_some()));
        let mut walk = Walk { file: &self.name, node, depth, shape: Vec::new(), path: Vec::new(), cells: Vec::new() };
        columns.iter().try_for_each(|key| walk.descend(key, &self.entries[key]))?;
        let values = walk.values(&columns)?;
        let key = |(axis, &length): (usize, &usize)| if axis == 0 { Key::Rows } else { Key::Places(length) };
        let keys = walk.shape.iter().enumerate().map(key).chain(wide).collect();
        let rows = walk.shape.first().copied().unwrap_or(1);
        Ok(Supply { node: id, source: source.clone(), columns, rows, keys, values })
    }
}

enum Found {
    Whole(String),
    /// A key for each label of the last plate.
    Spread(Vec<String>),
}

/// Flattens nested arrays, which must all have one shape.
struct Walk<'a> {
    file: &'a str,
    node: &'a Node,
    depth: usize,
    shape: Vec<usize>,
    path: Vec<usize>,
    cells: Vec<&'a Value>,
}

impl<'a> Walk<'a> {
    fn descend(&mut self, key: &str, value: &'a Value) -> Result<(), Fault> {
        let level = self.path.len();
        let items = match value {
            Value::Array(items) if level < self.depth => &items[..],
            // R writes a number as an array of one, or an array of one as a number.
            Value::Array(items) if items.len() == 1 && !items[0].is_array() => return self.descend(key, &items[0]),
            Value::Array(_) | Value::Object(_) => return Err(self.wrong_depth(key, value)),
            _ if level == self.depth => {
                self.cells.push(value);
                return Ok(());
            }
            _ if level == 0 && self.depth == 1 => std::slice::from_ref(value),
            _ => return Err(self.wrong_depth(key, value)),
        };
        if self.shape.len() == level {
            self.shape.push(items.len());
        }
        if items.is_empty() || items.len() != self.shape[level] {
            let found = format!("{} has {}", self.locate(key, &self.path), counted(items.len(), "value"));
            let others = format!("{found}, but those before it have {}", self.shape[level]);
            return Err(Fault::new(if self.shape[level] == 0 { found } else { others }));
        }
        for (at, item) in items.iter().enumerate() {
            self.path.push(at);
            self.descend(key, item)?;
            self.path.pop();
        }
        Ok(())
    }

    /// The cells as numbers or labels, with those of several keys side by side.
    fn values(&self, keys: &[String]) -> Result<Values, Fault> {
        let length = self.cells.len() / keys.len();
        let cells = (0..length).flat_map(|at| (0..keys.len()).map(move |key| (key, at)));
        let cells = cells.map(|(key, at)| (key, at, self.cells[key * length + at]));
        let is_label = |cell: &&Value| cell.is_boolean() || cell.as_str().is_some_and(|text| !is_absent(text));
        if matches!(self.node.values, ValueType::Label(_)) && self.cells.iter().any(is_label) {
            let mut labels = Interner::default();
            cells.for_each(|(_, _, cell)| labels.push(text(cell).trim()));
            return Ok(Values::Labels(labels.finish()));
        }
        let number = |(key, at, cell): (usize, usize, &Value)| {
            let mut value = cell.as_f64().map_or_else(|| read_text(&text(cell)), Ok);
            if self.node.values == ValueType::Binary {
                value = value.and_then(binary).map_err(|_| Flaw::NotBinary);
            }
            value.map_err(|flaw| flaw.fault(&self.locate(&keys[key], &self.path_of(at)), &text(cell)))
        };
        cells.map(number).collect::<Result<_, _>>().map(Values::Numbers)
    }

    fn path_of(&self, cell: usize) -> Vec<usize> {
        let place = |axis: usize| cell / self.shape[axis + 1..].iter().product::<usize>() % self.shape[axis];
        (0..self.shape.len()).map(place).collect()
    }

    fn locate(&self, key: &str, path: &[usize]) -> String {
        let path: String = path.iter().map(|at| format!("[{}]", at + 1)).collect();
        format!("{}, `{key}{path}`", self.file)
    }

    fn wrong_depth(&self, key: &str, value: &Value) -> Fault {
        let wanted = if self.path.len() < self.depth { "an array" } else { "a single value" };
        let (place, node) = (self.locate(key, &self.path), self.node);
        Fault::new(format!("{place}: {} should be {wanted}", quoted(&value.to_string())))
            .at(node.span, format!("over {}", counted(node.axes.len(), "plate")))
            .help("nest one level of arrays for each plate")
    }
}

fn text(cell: &Value) -> Cow<'_, str> {
    match cell {
        Value::Null => Cow::Borrowed(""),
        Value::String(text) => Cow::Borrowed(text),
        other => Cow::Owned(other.to_string()),
    }
}
