//! The column names under which a model's nodes and plates are sought, and how a header answers to them.

use rustc_hash::{FxHashMap, FxHashSet};

use super::labels::nfc;
use super::{Options, all, some_of};
use crate::fault::Fault;
use crate::model::{Extent, Model, NodeId, Origin, PlateId, Role};

#[derive(Clone, Copy, PartialEq)]
pub enum Purpose {
    Fit,
    /// New rows, which may leave out whatever is to be predicted.
    Predict,
    /// The inputs of a simulation, which may leave out any observed node.
    Simulate,
    /// The sizes of the plates, for which any node may be left out.
    Sizes,
}

pub struct Names<'a> {
    pub model: &'a Model,
    pub purpose: Purpose,
    renamed: &'a [(String, String)],
    /// Every name that is sought in full, and the same folded.
    exact: FxHashSet<&'a str>,
    folded: FxHashSet<String>,
}

/// Where a node's values are sought.
#[derive(Clone, Copy)]
pub enum Sought<'a> {
    Column(&'a str),
    Pattern(&'a str),
    List(&'a [String]),
}

impl<'a> Names<'a> {
    pub fn new(model: &'a Model, options: &'a Options, purpose: Purpose) -> Result<Self, Vec<Fault>> {
        let (exact, folded) = Default::default();
        let mut names = Self { model, purpose, renamed: &options.columns, exact, folded };
        all(options.columns.iter().map(|(name, column)| names.check_renaming(name, column)))?;
        names.exact = names.columns().into_iter().collect();
        names.folded = names.exact.iter().map(|name| fold(name)).collect();
        Ok(names)
    }

    /// The nodes whose values come from files.
    pub fn nodes(&self) -> impl Iterator<Item = NodeId> + use<'a> {
        let model = self.model;
        model.node_ids().filter(move |&id| {
            let node = &model[id];
            (matches!(node.role, Role::Data) || node.is_observed())
                && !matches!(node.origin, Some(Origin::Expression(_)))
        })
    }

    pub fn of_node(&self, id: NodeId) -> Sought<'a> {
        let node = &self.model[id];
        let name = match (self.renaming(&node.name), &node.origin) {
            (Some(column), _) => column,
            (None, Some(Origin::Column(column))) => column,
            (None, Some(Origin::Columns(columns))) => return Sought::List(columns),
            (None, _) => &node.name,
        };
        if name.contains('*') && !node.axes.is_empty() { Sought::Pattern(name) } else { Sought::Column(name) }
    }

    /// The written labels of a node's last plate, which find its columns when nothing else names them.
    pub fn labels_as_columns(&self, id: NodeId) -> Option<&'a [String]> {
        let model = self.model;
        let node = &model[id];
        match &model[model[node.axes.last()?.plate].set].extent {
            Extent::Labels(labels) if node.origin.is_none() && self.renaming(&node.name).is_none() => Some(labels),
            _ => None,
        }
    }

    /// The column that `from` or `--column` gives a plate.
    pub fn stated_for(&self, id: PlateId) -> Option<&'a str> {
        let plate = &self.model[id];
        self.renaming(&plate.name).or(plate.column.as_deref())
    }

    pub fn of_plate(&self, id: PlateId) -> &'a str {
        self.stated_for(id).unwrap_or(&self.model[id].name)
    }

    /// The column that cuts a plate into sequences.
    pub fn of_sequences(&self, id: PlateId) -> Option<&'a str> {
        let plate = &self.model[self.model[id].set];
        let column = plate.sequences.as_deref()?;
        Some(self.renaming(column).or(self.renaming(&plate.name)).unwrap_or(column))
    }

    /// Every column that is sought by its full name.
    pub fn columns(&self) -> Vec<&'a str> {
        let mut columns = Vec::new();
        for node in self.nodes() {
            match self.of_node(node) {
                Sought::Column(name) | Sought::Pattern(name) => columns.push(name),
                Sought::List(names) => columns.extend(names.iter().map(String::as_str)),
            }
        }
        let held = self.model.nodes.iter().filter(|node| matches!(node.role, Role::Data) || node.is_observed());
        let plates = held.flat_map(|node| &node.axes).flat_map(|axis| [axis.plate, self.model[axis.plate].set]);
        columns.extend(plates.map(|plate| self.of_sequences(plate).unwrap_or(self.of_plate(plate))));
        let mut seen = FxHashSet::default();
        columns.retain(|&name| seen.insert(name));
        columns
    }

    /// How well a row would serve as the header: how many sought names it has, and how many of those exactly.
    pub fn score(&self, row: &[String]) -> (usize, usize) {
        let cells: FxHashSet<&str> = row.iter().map(String::as_str).collect();
        let folded: FxHashSet<String> = cells.iter().map(|cell| fold(cell)).collect();
        let mut found = folded.intersection(&self.folded).count();
        for node in self.nodes() {
            if let Sought::Pattern(pattern) = self.of_node(node) {
                let pattern = fold(pattern);
                found += folded.iter().filter(|cell| fits(&pattern, cell)).count();
            } else if let Some(labels) = self.labels_as_columns(node) {
                // Rows of data hold labels too, so together they count as one name, and for fitting only in full.
                let present = labels.iter().filter(|label| folded.contains(&fold(label))).count();
                let may_lack = self.purpose == Purpose::Predict && found == 0;
                found += usize::from(present == labels.len() || (present > 0 && may_lack));
            }
        }
        (found, cells.intersection(&self.exact).count())
    }

    fn renaming(&self, name: &str) -> Option<&'a str> {
        self.renamed.iter().rev().find(|(other, _)| nfc(other) == name).map(|(_, column)| column.as_str())
    }

    fn check_renaming(&self, name: &str, column: &str) -> Result<(), Fault> {
        let nodes = self.nodes().map(|node| self.model[node].name.as_str());
        let plates = self.model.plates.iter().flat_map(|plate| std::iter::once(&plate.name).chain(&plate.sequences));
        let known: Vec<&str> = nodes.chain(plates.map(String::as_str)).collect();
        if known.contains(&&*nfc(name)) {
            return Ok(());
        }
        Err(Fault::new(format!("`--column {name}={column}`: the model reads no variable or plate `{name}`"))
            .help(format!("the model's name comes first, and is one of {}", some_of(&known)))
            .suggest(name, known))
    }
}

/// A table's column names, ready for searching.
pub struct Header<'a> {
    pub file: &'a str,
    pub cells: &'a [String],
    names: &'a Names<'a>,
    by_folded: FxHashMap<String, Vec<usize>>,
}

impl<'a> Header<'a> {
    pub fn new(file: &'a str, cells: &'a [String], names: &'a Names<'a>) -> Self {
        let mut by_folded: FxHashMap<String, Vec<usize>> = FxHashMap::default();
        for (column, cell) in cells.iter().enumerate().filter(|(_, cell)| !cell.is_empty()) {
            by_folded.entry(fold(cell)).or_default().push(column);
        }
        Self { file, cells, names, by_folded }
    }

    /// The column of exactly this name, or else the one that differs in case and is not sought as it stands.
    pub fn find(&self, name: &str) -> Result<Option<usize>, Fault> {
        match self.find_exactly(name)? {
            Some(column) => Ok(Some(column)),
            None => self.only(name, |cell| !self.names.exact.contains(cell)),
        }
    }

    pub fn find_exactly(&self, name: &str) -> Result<Option<usize>, Fault> {
        let name = nfc(name.trim());
        self.only(&name, |cell| cell == name)
    }

    /// The columns that fit a pattern as it stands, or else without regard to case.
    pub fn matching(&self, pattern: &str) -> Result<Vec<usize>, Fault> {
        let named = || (0..self.cells.len()).filter(|&column| !self.cells[column].is_empty());
        let mut columns: Vec<usize> = named().filter(|&column| fits(pattern, &self.cells[column])).collect();
        if columns.is_empty() {
            let pattern = fold(pattern);
            columns.extend(named().filter(|&column| fits(&pattern, &fold(&self.cells[column]))));
        }
        columns.iter().try_for_each(|&column| self.find_exactly(&self.cells[column]).map(drop))?;
        Ok(columns)
    }

    /// A fault for a column that should be here.
    pub fn lacks(&self, name: &str, purpose: &str) -> Fault {
        let cells = self.cells.iter().map(String::as_str).filter(|cell| !cell.is_empty());
        Fault::new(format!("{} has no column `{name}` {purpose}", self.file))
            .help(format!("its columns are {}", some_of(cells.clone())))
            .suggest(name, cells)
    }

    fn only(&self, name: &str, accept: impl Fn(&str) -> bool) -> Result<Option<usize>, Fault> {
        let alike = self.by_folded.get(&fold(name)).into_iter().flatten();
        let mut columns = alike.copied().filter(|&column| accept(&self.cells[column]));
        match (columns.next(), columns.next()) {
            (Some(a), Some(b)) => {
                Err(Fault::new(format!("{}: columns {} and {} are both named `{name}`", self.file, a + 1, b + 1))
                    .help("rename or remove one of them"))
            }
            (column, _) => Ok(column),
        }
    }
}

pub fn fold(name: &str) -> String {
    nfc(name.trim()).to_lowercase()
}

/// Whether a name fits a pattern in which `*` stands for any text.
pub fn fits(pattern: &str, name: &str) -> bool {
    let Some((first, rest)) = pattern.split_once('*') else { return pattern == name };
    let (middle, last) = rest.rsplit_once('*').unwrap_or(("", rest));
    let inner = name.strip_prefix(first).and_then(|name| name.strip_suffix(last));
    inner.and_then(|inner| middle.split('*').try_fold(inner, |left, part| Some(left.split_once(part)?.1))).is_some()
}
