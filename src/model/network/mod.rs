//! Discrete networks as plain tables, and the files that other tools keep them in.

pub mod bif;
pub mod bn;
#[cfg(test)]
mod tests;
pub mod uai;
pub mod xmlbif;

use std::path::Path;

use rustc_hash::FxHashSet;

use crate::distribution::{is_whole, quote};
use crate::fault::{Fault, Result, Span};

/// The most cells of one table.
pub const MOST_CELLS: usize = 1 << 24;

#[derive(Clone, Debug, Default)]
pub struct Network {
    pub variables: Vec<Variable>,
    pub tables: Vec<Table>,
    /// Each table is then the distribution of its last variable, and the tables follow the variables.
    pub is_directed: bool,
}

#[derive(Clone, Debug)]
pub struct Variable {
    pub name: String,
    pub labels: Vec<String>,
    pub span: Span,
}

#[derive(Clone, Debug)]
pub struct Table {
    pub scope: Vec<usize>,
    /// With the last variable fastest.
    pub values: Vec<f64>,
    pub span: Span,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Format {
    #[default]
    Bn,
    Bif,
    Xmlbif,
    Uai,
}

impl Format {
    /// By the name of a file, with whether it is gzipped.
    pub fn of(path: &Path) -> (Option<Self>, bool) {
        let name = path.file_name().map_or(String::new(), |name| name.to_string_lossy().to_lowercase());
        let plain = name.strip_suffix(".gz");
        let format = match plain.unwrap_or(&name).rsplit_once('.').map(|parts| parts.1) {
            Some("bn") => Some(Self::Bn),
            Some("bif") => Some(Self::Bif),
            Some("xmlbif" | "bifxml" | "xml") => Some(Self::Xmlbif),
            Some("uai") => Some(Self::Uai),
            _ => None,
        };
        (format, plain.is_some())
    }

    /// None for a `.bn` file, which need not be a network.
    pub fn read(self, text: &str) -> Option<Result<Network>> {
        let read = match self {
            Self::Bn => return None,
            Self::Bif => bif::read,
            Self::Xmlbif => xmlbif::read,
            Self::Uai => uai::read,
        };
        Some(read(text).and_then(Network::checked))
    }

    /// With a warning if names had to change.
    pub fn write(self, network: &Network) -> Result<(String, Option<String>)> {
        let (renamed, warning) = match self {
            Self::Uai => return Ok((uai::write(network), None)),
            Self::Bn => network.renamed(bn::identifier, bn::label),
            _ if !network.is_directed => {
                return Err(Fault::new("BIF and XMLBIF hold only directed networks, and this has undirected terms")
                    .help("write a `.uai` or a `.bn` file"));
            }
            Self::Bif => network.renamed(bif::name, bif::label),
            Self::Xmlbif => network.renamed(str::to_owned, str::to_owned),
        };
        let write = if self == Self::Bn {
            bn::write
        } else if self == Self::Bif {
            bif::write
        } else {
            xmlbif::write
        };
        Ok((write(&renamed), warning))
    }
}

impl Network {
    pub fn cells(&self, scope: &[usize]) -> usize {
        scope.iter().fold(1, |cells: usize, &variable| cells.saturating_mul(self.variables[variable].labels.len()))
    }

    /// The labels of some variables in one cell of a table over them.
    pub fn labels(&self, scope: &[usize], cell: usize) -> Vec<&str> {
        let label = |(place, &variable): (usize, &usize)| {
            let labels = &self.variables[variable].labels;
            labels[cell / self.cells(&scope[place + 1..]) % labels.len()].as_str()
        };
        scope.iter().enumerate().map(label).collect()
    }

    /// The cells of a table over these variables, if they are distinct and not too many.
    pub fn check_scope(&self, scope: &[usize], span: Span) -> Result<usize> {
        let fault = match scope.iter().enumerate().find(|(place, variable)| scope[..*place].contains(variable)) {
            Some((_, &twice)) => format!("this table names `{}` twice", self.variables[twice].name),
            None if self.cells(scope) > MOST_CELLS => format!("this table has more than {MOST_CELLS} cells"),
            None => return Ok(self.cells(scope)),
        };
        Err(Fault::new(fault).at(span, "here"))
    }

    pub fn checked(mut self) -> Result<Self> {
        let mut names = FxHashSet::default();
        for Variable { name, labels, span } in &self.variables {
            let mut seen = FxHashSet::default();
            let problem = match labels.iter().find(|label| !seen.insert(*label)) {
                _ if !names.insert(name) => "is declared twice".to_owned(),
                _ if labels.is_empty() => "has no labels".to_owned(),
                Some(label) => format!("has the label `{label}` twice"),
                None => continue,
            };
            return Err(Fault::new(format!("`{name}` {problem}")).at(*span, "here"));
        }
        self.tables.iter().try_for_each(|table| self.check_table(table))?;
        if self.variables.is_empty() {
            return Err(Fault::new("the network has no variables"));
        } else if self.is_directed {
            self.tables.sort_by_key(|table| table.scope.last().copied());
            if let Some(pair) = self.tables.windows(2).find(|pair| pair[0].scope.last() == pair[1].scope.last()) {
                let name = pair[0].scope.last().map_or("", |&own| &self.variables[own].name);
                return Err(Fault::new(format!("`{name}` has two tables"))
                    .at(pair[0].span, "this")
                    .at(pair[1].span, "and this"));
            }
            let lacks_table = |&own: &usize| self.tables.get(own).is_none_or(|table| table.scope.last() != Some(&own));
            if let Some(Variable { name, span, .. }) =
                (0..self.variables.len()).find(lacks_table).map(|own| &self.variables[own])
            {
                return Err(Fault::new(format!("`{name}` has no table")).at(*span, "declared here"));
            }
        }
        Ok(self)
    }

    fn check_table(&self, Table { scope, values, span }: &Table) -> Result<()> {
        let own = scope.split_last().filter(|_| self.is_directed);
        let subject =
            own.map_or("this table".to_owned(), |(&own, _)| format!("the table of `{}`", self.variables[own].name));
        let fault = |problem: String| Err(Fault::new(format!("{subject} {problem}")).at(*span, "here"));
        let cells = self.check_scope(scope, *span)?;
        if values.len() != cells {
            return fault(format!("has {} numbers, but needs {cells}", values.len()));
        } else if let Some(&value) = values.iter().find(|value| !(0.0..f64::INFINITY).contains(*value)) {
            return fault(format!("holds {}, where it needs a number that is not negative", quote(value)));
        }
        let Some((&own, parents)) = own else {
            return if self.is_directed { fault("has no variable".to_owned()) } else { Ok(()) };
        };
        let totals = values.chunks(self.cells(&[own])).map(|row| row.iter().sum::<f64>());
        match totals.enumerate().find(|&(_, total)| !is_whole(total)) {
            Some((_, total)) if parents.is_empty() => fault(format!("sums to {}, not to 1", quote(total))),
            Some((row, total)) => fault(format!(
                "sums to {}, not to 1, in the row for ({})",
                quote(total),
                self.labels(parents, row).join(", ")
            )),
            None => Ok(()),
        }
    }

    fn renamed(&self, name: fn(&str) -> String, label: fn(&str) -> String) -> (Self, Option<String>) {
        let (mut network, mut changes) = (self.clone(), Vec::new());
        let mut mend = |words: Vec<&mut String>, mended: fn(&str) -> String| {
            let mut taken: FxHashSet<String> =
                words.iter().filter(|word| mended(word) == ***word).map(|word| (**word).clone()).collect();
            for word in words.into_iter().filter(|word| mended(word) != **word) {
                let mut new = mended(word);
                while !taken.insert(new.clone()) {
                    new.push('_');
                }
                changes.push(format!("`{word}` as `{new}`"));
                *word = new;
            }
        };
        mend(network.variables.iter_mut().map(|variable| &mut variable.name).collect(), name);
        network.variables.iter_mut().for_each(|variable| mend(variable.labels.iter_mut().collect(), label));
        let warning = changes.first().map(|first| {
            format!(
                "this format cannot hold {} of the names and labels as they are; it has {first}, for one",
                changes.len()
            )
        });
        (network, warning)
    }
}

/// Text in which all but letters and digits of some kind are underscores.
fn underscored(text: &str, is_kept: fn(char) -> bool) -> String {
    text.trim_end_matches(']').chars().map(|c| if is_kept(c) { c } else { '_' }).collect()
}

/// The shortest decimals that read back as the same numbers.
fn numbers(values: &[f64], separator: &str) -> String {
    values.iter().map(|value| format!("{value:?}")).collect::<Vec<_>>().join(separator)
}

fn number(word: &str, span: Span) -> Result<f64> {
    word.parse().map_err(|_| Fault::new(format!("expected a number, found `{word}`")).at(span, "here"))
}
