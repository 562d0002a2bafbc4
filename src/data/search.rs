//! Looks for every node in every file, and reads each from the one file that has it.

use super::grid::{Crossing, Grid};
use super::labels::nfc;
use super::names::{Header, Names, Purpose, Sought, fold};
use super::read::{self, Delimited, File, Json, Table, Typed};
use super::supply::Contents;
use super::table::{self, Claim, Offer};
use super::{Input, Options, all, quoted, some_of};
use crate::fault::{Fault, listed, nearest};
use crate::model::{Model, NodeId};

/// A file that is open, and what it has for the model.
enum Candidate<'a> {
    Table(Box<dyn Table + 'a>, Vec<Offer>),
    Json(Json, Vec<NodeId>),
    Matrix(Delimited, NodeId),
}

pub fn read_inputs(
    names: &Names,
    inputs: &[Input],
    grids: &[Grid],
    options: &Options,
    warnings: &mut Vec<String>,
) -> Result<Vec<Contents>, Vec<Fault>> {
    let mut candidates: Vec<Candidate> =
        inputs.iter().map(|input| open(names, input, options)).collect::<Result<_, _>>()?;
    if !grids.is_empty() {
        candidates.push(offered(names, Box::new(Crossing::new(names, &[], grids)?), None)?);
    }
    read_chosen(names, candidates, warnings)
}

pub fn read_tables(names: &Names, tables: Vec<Typed>, warnings: &mut Vec<String>) -> Result<Vec<Contents>, Vec<Fault>> {
    let candidates = tables.into_iter().map(|table| offered(names, Box::new(table), None));
    read_chosen(names, candidates.collect::<Result<_, _>>()?, warnings)
}

fn read_chosen(
    names: &Names,
    candidates: Vec<Candidate>,
    warnings: &mut Vec<String>,
) -> Result<Vec<Contents>, Vec<Fault>> {
    let chosen = all(names.nodes().map(|node| Ok((node, choose(names, &candidates, node)?))))?;
    let mut files = Vec::new();
    if names.purpose == Purpose::Fit {
        warnings.extend(candidates.iter().flat_map(|candidate| unobserved(names.model, candidate)));
    }
    for (at, mut candidate) in candidates.into_iter().enumerate() {
        if candidate.keep(|node| chosen.contains(&(node, Some(at)))) {
            files.push(candidate.read(names, warnings)?);
        } else {
            warnings.push(format!("{} has nothing that the model reads", candidate.name()));
        }
    }
    Ok(files)
}

/// A random node that nothing reads, with a column of its name, most likely lacks its `observe`.
fn unobserved(model: &Model, candidate: &Candidate) -> Vec<String> {
    let is_idle = |&node: &NodeId| {
        model[node].is_random()
            && !model[node].is_observed()
            && !model.givens.iter().any(|given| given.node == node)
            && !model.fields.iter().any(|field| field.nodes.contains(&node))
            && !model.node_ids().any(|other| other != node && model.parents(other).any(|parent| parent == node))
            && !model.scores.iter().any(|score| score.term.nodes().contains(&node))
    };
    let warning = |node: NodeId| {
        let (name, file) = (&model[node].name, candidate.name());
        format!("`{name}` is not observed, so the `{name}` in {file} is ignored; to fit to it, write `observe {name}…`")
    };
    candidate.columns().into_iter().filter_map(|column| model.find(column)).filter(is_idle).map(warning).collect()
}

/// Reads whatever one file has.
pub fn read_alone(names: &Names, input: &Input, options: &Options) -> Result<Contents, Vec<Fault>> {
    open(names, input, options)?.read(names, &mut Vec::new())
}

fn open(names: &Names, input: &Input, options: &Options) -> Result<Candidate<'static>, Vec<Fault>> {
    let only = input.name.as_deref().map(|name| named_node(names, name, input)).transpose()?;
    match read::open(&input.path, options)? {
        File::Table(table) => offered(names, table, only),
        File::Json(json) => {
            let json = json.into_object(names, only)?;
            let held = |&node: &NodeId| only.is_none_or(|only| only == node) && json.has(names, node);
            let nodes = names.nodes().filter(held).collect();
            Ok(Candidate::Json(json, nodes))
        }
        File::Text(text) => {
            let layout = match &options.header {
                Some(header) => text.under(header),
                None => text.find_header(|row| names.score(row)),
            };
            let mut offers = table::offers(names, &Header::new(text.name(), &layout.header, names))?;
            offers.retain(|offer| only.is_none_or(|only| only == offer.node));
            Ok(match only {
                Some(node) if is_matrix(names, node, &layout.header, &offers) => Candidate::Matrix(text, node),
                _ => Candidate::Table(Box::new(text.with_layout(layout)), offers),
            })
        }
    }
}

fn offered<'a>(names: &Names, table: Box<dyn Table + 'a>, only: Option<NodeId>) -> Result<Candidate<'a>, Vec<Fault>> {
    let mut offers = table::offers(names, &Header::new(table.name(), table.header(), names))?;
    offers.retain(|offer| only.is_none_or(|only| only == offer.node));
    Ok(Candidate::Table(table, offers))
}

/// Whether the file for one node is no table of it. A matrix's labels may happen to be the model's names too.
fn is_matrix(names: &Names, node: NodeId, header: &[String], offers: &[Offer]) -> bool {
    match (offers.first().map(|offer| offer.claim), names.of_node(node)) {
        (None, _) => true,
        (Some(Claim::Labels), _) => header[0].is_empty(),
        (_, Sought::Column(_)) => {
            let axes = &names.model[node].axes;
            let indexes = |plate| header.iter().any(|cell| fold(cell) == fold(names.of_plate(plate)));
            axes.len() == 2 && !axes.iter().any(|axis| indexes(axis.plate))
        }
        _ => false,
    }
}

fn named_node(names: &Names, name: &str, input: &Input) -> Result<NodeId, Fault> {
    let model = names.model;
    names.nodes().find(|&node| model[node].name == nfc(name)).ok_or_else(|| {
        let known = || names.nodes().map(|node| model[node].name.as_str());
        Fault::new(format!("`--data {name}={}`: the model reads no variable `{name}`", input.path.display()))
            .help("the name is that of a `data` or `observe` node")
            .suggest(name, known())
    })
}

/// The file to read a node from. A node that `given` covers may be in none.
fn choose(names: &Names, candidates: &[Candidate], node: NodeId) -> Result<Option<usize>, Fault> {
    let model = names.model;
    let surest = candidates.iter().filter_map(|candidate| candidate.claim(node)).min();
    if surest.is_none() {
        let is_spared = names.purpose == Purpose::Simulate || model.givens.iter().any(|given| given.node == node);
        return if model[node].is_observed() && is_spared || names.purpose == Purpose::Sizes {
            Ok(None)
        } else {
            Err(not_found(names, candidates, node))
        };
    }
    let holders: Vec<usize> = (0..candidates.len()).filter(|&at| candidates[at].claim(node) == surest).collect();
    if let [only] = holders[..] {
        return Ok(Some(only));
    }
    let files = listed(holders.iter().map(|&at| candidates[at].name()));
    Err(Fault::new(format!("`{}` is in more than one file: {files}", model[node].name))
        .at(model[node].span, "found twice")
        .help("keep it in one of them; files are joined by their plates, not stacked"))
}

fn not_found(names: &Names, candidates: &[Candidate], id: NodeId) -> Fault {
    let node = &names.model[id];
    let name = &node.name;
    if candidates.is_empty() {
        return Fault::new(format!("there is no data for `{name}`")).at(node.span, "needs values").help(
            match names.purpose {
                Purpose::Simulate => {
                    format!("an input is not drawn; give it with `--grid {name}=LO:HI:STEP` or `--data FILE`")
                }
                _ => "name a file with `--data FILE`, or with a `source` statement".to_owned(),
            },
        );
    }
    let present: Vec<&str> = candidates.iter().flat_map(Candidate::columns).filter(|cell| !cell.is_empty()).collect();
    let absent = |list: &[String]| -> Vec<String> {
        let is_present = |name: &str| present.iter().any(|cell| fold(cell) == fold(name));
        list.iter().filter(|name| !is_present(name)).cloned().collect()
    };
    let lacking = match (names.of_node(id), names.labels_as_columns(id)) {
        (Sought::List(list), _) => absent(list),
        (_, Some(labels)) if absent(labels).len() < labels.len() => absent(labels),
        (Sought::Column(column) | Sought::Pattern(column), _) => vec![column.to_owned()],
    };
    let files = listed(candidates.iter().map(Candidate::name));
    let message = match &lacking[..] {
        [] => format!("the columns of `{name}` are spread over {files}, and must be in one file"),
        [column] if column == name => format!("there is no `{name}` in {files}"),
        columns => format!("there is no {} in {files}, for `{name}`", some_of(columns)),
    };
    let help = match lacking.first().and_then(|column| nearest(column, present.iter().copied())) {
        Some(near) if lacking == [name.as_str()] => format!("did you mean `--column {name}={near}`?"),
        Some(near) => format!("did you mean {}?", quoted(near)),
        None if present.len() == 1 && present[0].contains("::") => {
            "name the separator and the columns, as in `--separator :: --header user,item,rating,time`".to_owned()
        }
        None if present.iter().all(|cell| cell.parse::<f64>().is_ok()) => format!(
            "the first row should name the columns, or else `--header a,b,c`; a bare matrix is read with `--data {name}=FILE`"
        ),
        None if present.len() == 1 && present[0].contains([' ', '|']) => format!(
            "the only column is {}; if it is not commas, semicolons or tabs that separate the cells, pass `--separator`",
            quoted(present[0])
        ),
        None if present.iter().any(|cell| cell.contains(['"', '|'])) => format!(
            "the data has {}; if it is not commas, semicolons or tabs that separate the cells, pass `--separator`",
            some_of(&present)
        ),
        None => format!("the data has {}; choose with `--column {name}=COLUMN`", some_of(&present)),
    };
    let has_sheets = candidates.iter().any(|candidate| candidate.name().to_lowercase().ends_with(".xlsx"));
    let help = if has_sheets { format!("only the first sheet of a workbook is read: {help}") } else { help };
    Fault::new(message).at(node.span, "needs values").help(help)
}

impl Candidate<'_> {
    fn name(&self) -> &str {
        match self {
            Self::Table(table, _) => table.name(),
            Self::Json(json, _) => &json.name,
            Self::Matrix(text, _) => text.name(),
        }
    }

    fn columns(&self) -> Vec<&str> {
        match self {
            Self::Table(table, _) => table.header().iter().map(String::as_str).collect(),
            Self::Json(json, _) => json.keys().collect(),
            Self::Matrix(..) => Vec::new(),
        }
    }

    fn claim(&self, node: NodeId) -> Option<Claim> {
        match self {
            Self::Table(_, offers) => offers.iter().find(|offer| offer.node == node).map(|offer| offer.claim),
            Self::Json(_, nodes) => nodes.contains(&node).then_some(Claim::Named),
            Self::Matrix(_, only) => (*only == node).then_some(Claim::Named),
        }
    }

    /// Gives up the nodes that other files supply, and tells whether any is left.
    fn keep(&mut self, chosen: impl Fn(NodeId) -> bool) -> bool {
        match self {
            Self::Table(_, offers) => {
                offers.retain(|offer| chosen(offer.node));
                !offers.is_empty()
            }
            Self::Json(_, nodes) => {
                nodes.retain(|&node| chosen(node));
                !nodes.is_empty()
            }
            Self::Matrix(_, node) => chosen(*node),
        }
    }

    fn read(self, names: &Names, warnings: &mut Vec<String>) -> Result<Contents, Vec<Fault>> {
        match self {
            Self::Table(table, offers) => table::read(names, table, offers, warnings),
            Self::Json(json, nodes) => json.read(names, &nodes),
            Self::Matrix(text, node) => Ok(read::matrix(text, names.model, node, warnings)?),
        }
    }
}
