//! XMLBIF, version 0.3, and the element names of 0.2.

use std::fmt::Write;

use roxmltree::{Document, Node, ParsingOptions};
use rustc_hash::FxHashMap;

use super::{Network, Table, Variable, number, numbers};
use crate::fault::{Fault, Result, Span};

pub fn read(text: &str) -> Result<Network> {
    let options = ParsingOptions { allow_dtd: true, ..ParsingOptions::default() };
    let document = Document::parse_with_options(text, options)
        .map_err(|error| Fault::new(format!("the file is not well-formed XML: {error}")))?;
    let root = document
        .descendants()
        .find(|node| is(node, &["NETWORK"]))
        .ok_or_else(|| Fault::new("the file has no `NETWORK` element, so it is not XMLBIF"))?;
    let mut network = Network { is_directed: true, ..Network::default() };
    for node in children(root, &["VARIABLE"]) {
        let (name, span) = only(node, "NAME")?;
        if let Some(kind) = node.attribute("TYPE").filter(|kind| ["decision", "utility"].contains(kind)) {
            return Err(
                Fault::new(format!("`{name}` is a {kind} node, and only chance nodes can be read")).at(span, "here")
            );
        }
        network.variables.push(Variable {
            name,
            labels: children(node, &["OUTCOME", "VALUE"]).map(content).collect(),
            span,
        });
    }
    let places: FxHashMap<String, usize> =
        network.variables.iter().map(|variable| variable.name.clone()).zip(0..).collect();
    for node in children(root, &["DEFINITION", "PROBABILITY"]) {
        let place = |(name, span): (String, Span)| {
            let fault = || {
                Fault::new(format!("there is no variable `{name}`"))
                    .at(span, "here")
                    .suggest(&name, places.keys().map(String::as_str))
            };
            places.get(&name).copied().ok_or_else(fault)
        };
        let (own, (table, _)) = (only(node, "FOR")?, only(node, "TABLE")?);
        let span = own.1;
        let scope = children(node, &["GIVEN"])
            .map(|given| (content(given), span_of(given)))
            .chain([own])
            .map(place)
            .collect::<Result<_>>()?;
        network.tables.push(Table {
            scope,
            values: table.split_whitespace().map(|word| number(word, span)).collect::<Result<_>>()?,
            span,
        });
    }
    Ok(network)
}

fn is(node: &Node, names: &[&str]) -> bool {
    names.iter().any(|name| node.tag_name().name().eq_ignore_ascii_case(name))
}

fn children<'a, 't>(node: Node<'a, 't>, names: &'a [&str]) -> impl Iterator<Item = Node<'a, 't>> {
    node.children().filter(|child| is(child, names))
}

/// A comment may cut the text in pieces.
fn content(node: Node) -> String {
    node.children()
        .filter(Node::is_text)
        .filter_map(|piece| piece.text())
        .collect::<Vec<_>>()
        .join(" ")
        .trim()
        .to_owned()
}

fn span_of(node: Node) -> Span {
    Span { start: node.range().start, end: node.range().end }
}

fn only(node: Node, name: &str) -> Result<(String, Span)> {
    match children(node, &[name]).collect::<Vec<_>>()[..] {
        [child] => Ok((content(child), span_of(child))),
        _ => {
            let opening = Span { start: node.range().start, end: node.range().start + 1 };
            Err(Fault::new(format!("a `{}` needs exactly one `{name}`", node.tag_name().name()))
                .at(opening, "this one"))
        }
    }
}

pub fn write(network: &Network) -> String {
    let element = |name: &str, text: &str| {
        format!("    <{name}>{}</{name}>\n", text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;"))
    };
    let mut text =
        "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<BIF VERSION=\"0.3\">\n<NETWORK>\n  <NAME>unknown</NAME>\n"
            .to_owned();
    for Variable { name, labels, .. } in &network.variables {
        let outcomes: String = labels.iter().map(|label| element("OUTCOME", label)).collect();
        _ = writeln!(text, "  <VARIABLE TYPE=\"nature\">\n{}{outcomes}  </VARIABLE>", element("NAME", name));
    }
    for (table, variable) in network.tables.iter().zip(&network.variables) {
        let given: String = table.scope[..table.scope.len() - 1]
            .iter()
            .map(|&parent| element("GIVEN", &network.variables[parent].name))
            .collect();
        let (own, values) = (element("FOR", &variable.name), element("TABLE", &numbers(&table.values, " ")));
        _ = writeln!(text, "  <DEFINITION>\n{own}{given}{values}  </DEFINITION>");
    }
    text + "</NETWORK>\n</BIF>\n"
}
