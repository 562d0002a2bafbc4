//! The Bayesian Interchange Format, version 0.15.

use std::fmt::Write;

use rustc_hash::FxHashMap;

use super::{Network, Table, Variable, number, numbers, underscored};
use crate::fault::{Fault, Result, Span};

const KEYWORDS: [&str; 8] = ["network", "variable", "probability", "property", "type", "discrete", "table", "default"];

type Word<'t> = (&'t str, Span);

struct Reader<'t> {
    text: &'t str,
    at: usize,
}

/// A `probability` block, which may come before its variables.
struct Block<'t> {
    /// The variable, and then its parents.
    names: Vec<Word<'t>>,
    entries: Vec<(Entry<'t>, Vec<f64>, Span)>,
    span: Span,
}

enum Entry<'t> {
    Table,
    Default,
    Row(Vec<Word<'t>>),
}

pub fn read(text: &str) -> Result<Network> {
    let (mut reader, mut network, mut blocks) =
        (Reader { text, at: 0 }, Network { is_directed: true, ..Network::default() }, Vec::new());
    while !reader.rest().is_empty() {
        match reader.word("`network`, `variable` or `probability`")? {
            ("network", _) => {
                reader.list('{', "")?;
                while !reader.takes('}') {
                    reader.property()?;
                }
            }
            ("variable", _) => network.variables.push(reader.variable()?),
            ("probability", span) => blocks.push(reader.block(span)?),
            (word, span) => {
                return Err(Fault::new(format!("expected `network`, `variable` or `probability`, found `{word}`"))
                    .at(span, "here"));
            }
        }
    }
    let places: FxHashMap<&str, usize> =
        network.variables.iter().map(|variable| variable.name.as_str()).zip(0..).collect();
    let tables = blocks.iter().map(|block| block.table(&network, &places)).collect::<Result<_>>()?;
    Ok(Network { tables, ..network })
}

impl<'t> Reader<'t> {
    /// Skips spaces and comments.
    fn rest(&mut self) -> &'t str {
        loop {
            let rest = self.text[self.at..].trim_start();
            self.at = self.text.len() - rest.len();
            self.at += match rest.as_bytes() {
                [b'/', b'/', ..] => rest.find(['\n', '\r']).unwrap_or(rest.len()),
                [b'/', b'*', ..] => rest.find("*/").map_or(rest.len(), |end| end + 2),
                _ => return rest,
            };
        }
    }

    fn takes(&mut self, sign: char) -> bool {
        let is_next = self.rest().starts_with(sign);
        self.at += usize::from(is_next);
        is_next
    }

    fn expect(&mut self, sign: char) -> Result<()> {
        if self.takes(sign) { Ok(()) } else { Err(self.unexpected(&format!("`{sign}`"))) }
    }

    fn unexpected(&mut self, wanted: &str) -> Fault {
        let next = self.rest().chars().next();
        let found = next.map_or("the end of the file".to_owned(), |next| format!("`{next}`"));
        Fault::new(format!("expected {wanted}, found {found}"))
            .at(Span { start: self.at, end: self.at + next.map_or(0, char::len_utf8) }, "here")
    }

    fn word(&mut self, wanted: &str) -> Result<Word<'t>> {
        self.word_before("{}()[],;|", wanted)
    }

    fn word_before(&mut self, ends: &str, wanted: &str) -> Result<Word<'t>> {
        let (rest, start) = (self.rest(), self.at);
        let (word, len) = match rest.strip_prefix('"').and_then(|rest| rest.split_once('"')) {
            Some((inside, _)) => (inside, inside.len() + 2),
            None => rest
                .split(|c: char| c.is_whitespace() || ends.contains(c))
                .next()
                .map_or(("", 0), |word| (word, word.len())),
        };
        self.at += len;
        if len == 0 { Err(self.unexpected(wanted)) } else { Ok((word, Span { start, end: self.at })) }
    }

    /// The words up to a sign, each with whether one of the `separators` came before it.
    fn list(&mut self, end: char, separators: &str) -> Result<Vec<(Word<'t>, bool)>> {
        let (mut words, ends) = (Vec::new(), format!("{end}{separators}{{}};"));
        while !self.takes(end) {
            let is_apart = separators.chars().any(|separator| self.takes(separator));
            if !(is_apart && self.rest().starts_with(end)) {
                words.push((self.word_before(&ends, &format!("`{end}`"))?, is_apart));
            }
        }
        Ok(words)
    }

    /// Commas are optional, and where they are used a label may hold spaces.
    fn labels(&mut self, end: char, count: Option<usize>) -> Result<Vec<Word<'t>>> {
        let words = self.list(end, ",|")?;
        if count == Some(words.len()) || count != Some(1) && !words.iter().any(|word| word.1) {
            return Ok(words.into_iter().map(|word| word.0).collect());
        }
        let joined = |run: &[(Word<'t>, bool)]| {
            let span = Span { start: run[0].0.1.start, end: run[run.len() - 1].0.1.end };
            if run.len() == 1 { run[0].0 } else { (&self.text[span.start..span.end], span) }
        };
        Ok(words.chunk_by(|_, next| !next.1).map(joined).collect())
    }

    fn property(&mut self) -> Result<()> {
        if !self.rest().starts_with("property") {
            return Err(self.unexpected("`property` or `}`"));
        }
        let mut is_quoted = false;
        let ends = |c: char| {
            is_quoted ^= c == '"';
            c == ';' && !is_quoted
        };
        self.at += self.rest().find(ends).unwrap_or(self.text.len() - self.at);
        self.expect(';')
    }

    fn variable(&mut self) -> Result<Variable> {
        let words = self.list('{', "")?;
        let (Some((first, _)), Some((last, _))) = (words.first(), words.last()) else {
            return Err(self.unexpected("the variable's name before this"));
        };
        let span = Span { start: first.1.start, end: last.1.end };
        let (name, mut labels) =
            (if words.len() == 1 { first.0 } else { &self.text[span.start..span.end] }, Vec::new());
        while !self.takes('}') {
            if !self.rest().starts_with("type") {
                self.property()?;
                continue;
            }
            self.word("`type`")?;
            let (kind, place) = self.word("`discrete`")?;
            if kind != "discrete" {
                return Err(Fault::new(format!("`{name}` is `{kind}`, and only `discrete` variables can be read"))
                    .at(place, "here"));
            }
            self.expect('[')?;
            let (count, place) = self.word("the number of labels")?;
            self.expect(']').and_then(|()| self.expect('{'))?;
            labels = self.labels('}', count.parse().ok())?.into_iter().map(|label| label.0.to_owned()).collect();
            if count.parse() != Ok(labels.len()) {
                return Err(Fault::new(format!("`{name}` is said to have {count} labels, but lists {}", labels.len()))
                    .at(place, "here"));
            }
            self.takes(';');
        }
        Ok(Variable { name: name.to_owned(), labels, span })
    }

    fn block(&mut self, keyword: Span) -> Result<Block<'t>> {
        self.expect('(')?;
        let (names, mut entries) = (self.labels(')', None)?, Vec::new());
        let span = Span { end: self.at, ..keyword };
        self.expect('{')?;
        while !self.takes('}') {
            let start = self.at;
            let entry = match self.rest() {
                rest if rest.starts_with("table") => self.word("").map(|_| Entry::Table)?,
                rest if rest.starts_with("default") => self.word("").map(|_| Entry::Default)?,
                _ if self.takes('(') => Entry::Row(self.labels(')', Some(names.len().saturating_sub(1)))?),
                rest if rest.starts_with("property") => {
                    self.property()?;
                    continue;
                }
                _ => return Err(self.unexpected("`table`, `default`, a row in brackets or `}`")),
            };
            let values =
                self.list(';', ",")?.into_iter().map(|((word, span), _)| number(word, span)).collect::<Result<_>>()?;
            entries.push((entry, values, Span { start, end: self.at }));
        }
        Ok(Block { names, entries, span })
    }
}

impl Block<'_> {
    fn table(&self, network: &Network, places: &FxHashMap<&str, usize>) -> Result<Table> {
        let place = |&(name, span): &Word| {
            let fault = || {
                Fault::new(format!("there is no variable `{name}`"))
                    .at(span, "here")
                    .suggest(name, places.keys().copied())
            };
            places.get(name).copied().ok_or_else(fault)
        };
        let mut scope: Vec<usize> = self.names.iter().map(place).collect::<Result<_>>()?;
        let own = *scope.first().ok_or_else(|| Fault::new("this table has no variable").at(self.span, "here"))?;
        scope.rotate_left(1);
        let (cells, parents) = (network.check_scope(&scope, self.span)?, &scope[..scope.len() - 1]);
        let (name, rows) = (&network.variables[own].name, network.cells(parents));
        let (mut found, mut default): (Vec<Option<Vec<f64>>>, _) = (vec![None; rows], None);
        for (entry, values, span) in &self.entries {
            let fault = |problem: String| Fault::new(format!("the table of `{name}` {problem}")).at(*span, "here");
            let wanted = if let Entry::Table = entry { cells } else { network.cells(&[own]) };
            match entry {
                _ if values.len() != wanted => {
                    return Err(fault(format!("has {} numbers here, but needs {wanted}", values.len())));
                }
                // A whole table counts through the variables as they are listed, so the variable's own label is slowest.
                Entry::Table => {
                    found =
                        (0..rows).map(|row| Some(values.iter().copied().skip(row).step_by(rows).collect())).collect()
                }
                Entry::Default => default = Some(values),
                Entry::Row(labels) if labels.len() != parents.len() => {
                    return Err(fault(format!(
                        "has {} labels in this row, but {} parents",
                        labels.len(),
                        parents.len()
                    )));
                }
                Entry::Row(labels) => {
                    let mut row = 0;
                    for (&(label, span), Variable { name, labels, .. }) in
                        labels.iter().zip(parents.iter().map(|&parent| &network.variables[parent]))
                    {
                        let fault = || {
                            Fault::new(format!("`{label}` is not a label of `{name}`"))
                                .at(span, "here")
                                .suggest(label, labels.iter().map(String::as_str))
                        };
                        row = row * labels.len() + labels.iter().position(|known| known == label).ok_or_else(fault)?;
                    }
                    if found[row].replace(values.clone()).is_some_and(|earlier| earlier != *values) {
                        return Err(fault(format!(
                            "has two different rows for ({})",
                            network.labels(parents, row).join(", ")
                        )));
                    }
                }
            }
        }
        let mut values = Vec::with_capacity(cells);
        for (row, found) in found.iter().enumerate() {
            let fault = || {
                Fault::new(format!(
                    "the table of `{name}` has no row for ({})",
                    network.labels(parents, row).join(", ")
                ))
                .at(self.span, "here")
            };
            values.extend(found.as_ref().or(default).ok_or_else(fault)?);
        }
        Ok(Table { scope, values, span: self.span })
    }
}

pub fn write(network: &Network) -> String {
    let mut text = "network unknown {\n}\n".to_owned();
    for Variable { name, labels, .. } in &network.variables {
        _ = writeln!(text, "variable {name} {{\n  type discrete [ {} ] {{ {} }};\n}}", labels.len(), labels.join(", "));
    }
    for (table, variable) in network.tables.iter().zip(&network.variables) {
        let parents = &table.scope[..table.scope.len() - 1];
        let names: Vec<&str> = parents.iter().map(|&parent| network.variables[parent].name.as_str()).collect();
        _ = writeln!(
            text,
            "probability ( {}{}{} ) {{",
            variable.name,
            if names.is_empty() { "" } else { " | " },
            names.join(", ")
        );
        for (row, values) in table.values.chunks(variable.labels.len()).enumerate() {
            let head = if parents.is_empty() {
                "table".to_owned()
            } else {
                format!("({})", network.labels(parents, row).join(", "))
            };
            _ = writeln!(text, "  {head} {};", numbers(values, ", "));
        }
        text += "}\n";
    }
    text
}

/// The strictest readers take only ASCII identifiers that are not keywords.
pub fn name(text: &str) -> String {
    let word = underscored(text, |c| c.is_ascii_alphanumeric());
    if word.starts_with(|c: char| !c.is_ascii_digit()) && !KEYWORDS.contains(&&*word) {
        word
    } else {
        format!("_{word}")
    }
}

pub fn label(text: &str) -> String {
    if !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_digit()) { text.to_owned() } else { name(text) }
}
