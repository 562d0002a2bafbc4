//! The format of the UAI inference competitions, and its evidence files.

use std::fmt::Write;

use super::{MOST_CELLS, Network, Table, Variable, number};
use crate::fault::{Fault, Result, Span};

const MOST_LABELS: usize = 1 << 16;

struct Words<'t>(std::vec::IntoIter<(&'t str, Span)>);

pub fn read(text: &str) -> Result<Network> {
    let mut words = Words::of(text);
    let is_directed = match words.next("`MARKOV` or `BAYES`")? {
        (kind, _) if kind.eq_ignore_ascii_case("MARKOV") => false,
        (kind, _) if kind.eq_ignore_ascii_case("BAYES") => true,
        (kind, span) => {
            return Err(Fault::new(format!("expected `MARKOV` or `BAYES`, found `{kind}`")).at(span, "here"));
        }
    };
    let (mut network, mut spare) = (Network { is_directed, ..Network::default() }, MOST_CELLS);
    for place in 0..words.count("the number of variables", MOST_CELLS)?.0 {
        let (size, span) = words.count("the number of labels of a variable", MOST_LABELS.min(spare))?;
        network.variables.push(Variable {
            name: format!("x{place}"),
            labels: (0..size).map(|label| label.to_string()).collect(),
            span,
        });
        spare -= size;
    }
    for _ in 0..words.count("the number of tables", MOST_CELLS)?.0 {
        let (len, span) = words.count("the number of variables of a table", network.variables.len())?;
        let scope = (0..len)
            .map(|_| Ok(words.count("a variable's number", network.variables.len() - 1)?.0))
            .collect::<Result<_>>()?;
        network.tables.push(Table { scope, values: Vec::new(), span });
    }
    for place in 0..network.tables.len() {
        let (len, span) = words.count("the number of cells of a table", MOST_CELLS)?;
        let cells = network.check_scope(&network.tables[place].scope, network.tables[place].span)?;
        if len != cells {
            return Err(Fault::new(format!(
                "this table is said to have {len} cells, but its variables give it {cells}"
            ))
            .at(span, "here"));
        }
        let values = (0..len)
            .map(|_| words.next("a number").and_then(|(word, span)| number(word, span)))
            .collect::<Result<_>>()?;
        (network.tables[place].values, network.tables[place].span) = (values, span);
    }
    match words.0.next() {
        Some((word, span)) => {
            Err(Fault::new(format!("expected the end of the file after the last table, found `{word}`"))
                .at(span, "here"))
        }
        None => Ok(network),
    }
}

/// Pairs of a variable and its label. The older form starts with the number of samples, which must be 1.
pub fn evidence(text: &str) -> Result<Vec<(String, String)>, String> {
    let whole = |word: &str| word.parse::<usize>().map_err(|_| format!("`{word}` is not a whole number"));
    let found: Vec<usize> = Words::of(text).0.map(|(word, _)| whole(word)).collect::<Result<_, _>>()?;
    match &found[..] {
        [] => Ok(Vec::new()),
        [count, pairs @ ..] | [1, count, pairs @ ..] if count.checked_mul(2) == Some(pairs.len()) => {
            Ok(pairs.chunks(2).map(|pair| (format!("x{}", pair[0]), pair[1].to_string())).collect())
        }
        _ => Err("it must hold the number of observed variables, and then a variable and a label for each".to_owned()),
    }
}

impl<'t> Words<'t> {
    fn of(text: &'t str) -> Self {
        let words = text.split(['\n', '\r']).flat_map(|line| line.split('#').next().unwrap_or("").split_whitespace());
        let placed = |word: &'t str| {
            let start = word.as_ptr().addr() - text.as_ptr().addr();
            (word, Span { start, end: start + word.len() })
        };
        Self(words.map(placed).collect::<Vec<_>>().into_iter())
    }

    fn next(&mut self, wanted: &str) -> Result<(&'t str, Span)> {
        self.0.next().ok_or_else(|| Fault::new(format!("expected {wanted}, found the end of the file")))
    }

    fn count(&mut self, wanted: &str, most: usize) -> Result<(usize, Span)> {
        let (word, span) = self.next(wanted)?;
        let count = word.parse().ok().filter(|&count| count <= most);
        Ok((
            count.ok_or_else(|| {
                Fault::new(format!("expected {wanted}, from 0 to {most}, found `{word}`")).at(span, "here")
            })?,
            span,
        ))
    }
}

/// With no exponent, which some readers do not take.
fn decimals(values: &[f64]) -> String {
    values.iter().map(f64::to_string).collect::<Vec<_>>().join(" ")
}

pub fn write(network: &Network) -> String {
    let listed =
        |items: &mut dyn Iterator<Item = usize>| items.map(|item| item.to_string()).collect::<Vec<_>>().join(" ");
    let sizes = listed(&mut network.variables.iter().map(|variable| variable.labels.len()));
    let kind = if network.is_directed { "BAYES" } else { "MARKOV" };
    let mut text = format!("{kind}\n{}\n{sizes}\n{}\n", network.variables.len(), network.tables.len());
    for Table { scope, .. } in &network.tables {
        _ = writeln!(text, "{}", listed(&mut std::iter::once(scope.len()).chain(scope.iter().copied())));
    }
    for Table { scope, values, .. } in &network.tables {
        _ = writeln!(text, "\n{}", values.len());
        values
            .chunks(network.cells(&scope[scope.len().saturating_sub(1)..]))
            .for_each(|row| _ = writeln!(text, "{}", decimals(row)));
    }
    text
}
