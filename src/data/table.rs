//! Which columns of a table hold each node, and which index its plates.

use std::rc::Rc;
use std::sync::Arc;

use super::labels::is_absent;
use super::names::{Header, Names, Purpose, Sought};
use super::read::{Request, Table};
use super::supply::{Contents, IndexColumn, Key, Supply, Values, changes};
use super::{all, quoted, some_of};
use crate::fault::Fault;
use crate::model::{NodeId, PlateId};

/// The columns that a table has for a node.
pub struct Offer {
    pub node: NodeId,
    pub claim: Claim,
    /// New rows may lack some columns of an observed node.
    columns: Vec<Option<usize>>,
    /// The labels that the columns give to the last plate.
    wide: Option<Vec<String>>,
}

/// How surely a file holds a node, surest first. Only the surest claims on a node count.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Claim {
    Named,
    OtherCase,
    /// The columns bear the labels of its last plate.
    Labels,
    /// The column also indexes a plate, in a table that has other nodes over the same plates.
    IndexAmongPeers,
    /// The column indexes a plate, as in the table that a join leads to.
    Index,
}

/// The nodes that a header has columns for.
pub fn offers(names: &Names, header: &Header) -> Result<Vec<Offer>, Vec<Fault>> {
    let mut offers: Vec<Offer> = all(names.nodes().map(|id| offer(names, header, id)))?.into_iter().flatten().collect();
    let axes = |node: NodeId| &names.model[node].axes;
    let nodes: Vec<NodeId> = offers.iter().map(|offer| offer.node).collect();
    for offer in offers.iter_mut().filter(|offer| offer.wide.is_none()) {
        let mut others = nodes.iter().filter(|&&other| other != offer.node).map(|&other| axes(other));
        let mut indexed = others.clone().flatten().map(|axis| index_column(names, header, axis.plate));
        if indexed.any(|column| column == Ok(offer.columns[0])) {
            let has_peers = others.any(|other| other == axes(offer.node));
            offer.claim = if has_peers { Claim::IndexAmongPeers } else { Claim::Index };
        }
    }
    Ok(offers)
}

fn offer(names: &Names, header: &Header, node: NodeId) -> Result<Option<Offer>, Fault> {
    let single = |name: &str, column: usize| {
        let claim = if header.cells[column] == name { Claim::Named } else { Claim::OtherCase };
        Offer { node, claim, columns: vec![Some(column)], wide: None }
    };
    let may_lack = names.purpose == Purpose::Predict && names.model[node].is_observed();
    let (list, claim) = match names.of_node(node) {
        Sought::List(list) => (list, Claim::Named),
        Sought::Column(name) => match (header.find(name)?, names.labels_as_columns(node)) {
            (Some(column), _) => return Ok(Some(single(name, column))),
            (None, Some(labels)) => (labels, Claim::Labels),
            (None, None) => return Ok(None),
        },
        Sought::Pattern(pattern) => {
            if let Some(column) = header.find_exactly(pattern)? {
                return Ok(Some(single(pattern, column)));
            }
            let mut columns = header.matching(pattern)?;
            for axis in &names.model[node].axes {
                let index = index_column(names, header, axis.plate)?;
                columns.retain(|&column| Some(column) != index);
            }
            let wide = Some(columns.iter().map(|&column| header.cells[column].clone()).collect());
            let columns: Vec<_> = columns.into_iter().map(Some).collect();
            return Ok((!columns.is_empty()).then_some(Offer { node, claim: Claim::Named, columns, wide }));
        }
    };
    let columns = list.iter().map(|name| header.find(name)).collect::<Result<Vec<_>, _>>()?;
    let enough = if may_lack { columns.iter().any(Option::is_some) } else { columns.iter().all(Option::is_some) };
    Ok(enough.then(|| Offer { node, claim, columns, wide: Some(list.to_vec()) }))
}

/// The column that indexes a plate. A `by` plate has none.
fn index_column(names: &Names, header: &Header, plate: PlateId) -> Result<Option<usize>, Fault> {
    let name = names.of_plate(plate);
    if names.of_sequences(plate).is_some() {
        Ok(None)
    } else if names.stated_for(plate).is_none() && name.chars().count() == 1 {
        header.find_exactly(name)
    } else {
        header.find(name)
    }
}

/// Reads the offered nodes, and the columns that index their plates.
pub fn read(
    names: &Names,
    table: Box<dyn Table + '_>,
    offers: Vec<Offer>,
    warnings: &mut Vec<String>,
) -> Result<Contents, Vec<Fault>> {
    let model = names.model;
    let (file, cells) = (table.name().to_owned(), table.header().to_vec());
    let header = Header::new(&file, &cells, names);
    let Indexing { indices, sequences } = Indexing::find(names, &header, &offers)?;

    let mut labelled: Vec<usize> = indices.iter().chain(&sequences).map(|&(_, column)| column).collect();
    labelled.sort_unstable();
    labelled.dedup();
    let values = offers.iter().map(|offer| Request::new(offer.columns.clone(), model[offer.node].values));
    let requests: Vec<Request> = values.chain(labelled.iter().map(|&column| Request::labels(column))).collect();
    let mut sheet = table.read(&requests, warnings)?;

    let read = sheet.values.split_off(offers.len()).into_iter().zip(&labelled).map(|(values, &column)| {
        let Values::Labels(coded) = values else { unreachable!("labels were requested") };
        Arc::new(IndexColumn { name: cells[column].clone(), cells: coded })
    });
    let read: Vec<Arc<IndexColumn>> = read.collect();
    let labels_of = |column: usize| &read[labelled.partition_point(|&other| other < column)];

    let mut contents = Contents::new(Rc::new(sheet.source), sheet.rows);
    contents.indices = indices.iter().map(|&(plate, column)| (plate, labels_of(column).clone())).collect();
    for (plate, column) in sequences {
        let column = labels_of(column);
        if let Some(code) = column.cells.labels.iter().position(|label| is_absent(label)) {
            let place = contents.source.locate(column.cells.first_cell(code), &quoted(&column.name));
            return Err(Fault::new(format!("{place}: the row belongs to no sequence"))
                .help("name the sequence on each of its rows")
                .into());
        }
        contents.starts.push((plate, changes(&column.cells.codes)));
    }
    for (offer, values) in offers.into_iter().zip(sheet.values) {
        let key = |plate| match contents.indices.iter().find(|&&(other, _)| other == plate) {
            Some((_, column)) => Key::Column(column.clone()),
            None => Key::Rows,
        };
        let mut keys: Vec<Key> = offer.row_plates(names).map(key).collect();
        let name = |(at, column): (usize, &Option<usize>)| match column {
            Some(column) => cells[*column].clone(),
            None => offer.wide.as_ref().map_or_else(String::new, |labels| labels[at].clone()),
        };
        let columns = offer.columns.iter().enumerate().map(name).collect();
        keys.extend(offer.wide.map(Key::Wide));
        let source = contents.source.clone();
        contents.supplies.push(Supply { node: offer.node, source, columns, rows: sheet.rows, keys, values });
    }
    Ok(contents)
}

impl Offer {
    /// The plates that the rows run over.
    fn row_plates<'a>(&self, names: &Names<'a>) -> impl Iterator<Item = PlateId> + Clone + use<'a> {
        let axes = &names.model[self.node].axes;
        axes[..axes.len().saturating_sub(usize::from(self.wide.is_some()))].iter().map(|axis| axis.plate)
    }
}

/// The columns that index plates, and those that cut them into sequences.
#[derive(Default)]
struct Indexing {
    indices: Vec<(PlateId, usize)>,
    sequences: Vec<(PlateId, usize)>,
}

impl Indexing {
    fn find(names: &Names, header: &Header, offers: &[Offer]) -> Result<Self, Fault> {
        let model = names.model;
        let mut indexing = Self::default();
        // The plate that counts the rows, and a node over it.
        let mut counting: Option<(PlateId, NodeId)> = None;
        for (at, offer) in offers.iter().enumerate() {
            check_distinct(names, header, offer, &offers[..at])?;
            for plate in offer.row_plates(names) {
                if indexing.add(names, header, plate, offer.node)? {
                    continue;
                }
                let name = &model[plate].name;
                if let Some(column) = names.stated_for(plate).filter(|_| names.of_sequences(plate).is_none())
                    && (names.purpose != Purpose::Predict || offer.row_plates(names).count() > 1)
                {
                    return Err(header.lacks(column, &format!("to index the plate `{name}`")));
                }
                match counting.replace((plate, offer.node)) {
                    Some((other, node)) if node == offer.node || model[other].set != model[plate].set => {
                        return Err(two_count_rows(names, header, [other, plate], offer.node));
                    }
                    _ => {}
                }
            }
        }
        if names.purpose == Purpose::Predict {
            for node in model.node_ids().filter(|&node| model[node].is_observed()) {
                for axis in &model[node].axes {
                    indexing.add(names, header, axis.plate, node)?;
                }
            }
        }
        Ok(indexing)
    }

    /// Looks for the columns of a node's plate, and tells whether one indexes it.
    fn add(&mut self, names: &Names, header: &Header, plate: PlateId, node: NodeId) -> Result<bool, Fault> {
        let model = names.model;
        let set = model[plate].set;
        if let Some(name) = names.of_sequences(plate)
            && let Some(column) = header.find(name)?
            && !self.sequences.contains(&(set, column))
        {
            self.sequences.push((set, column));
        }
        let mut column = index_column(names, header, plate)?;
        // A second index over a set may use the set's column, if no other axis of the node could.
        if column.is_none() && model[node].axes.iter().filter(|axis| model[axis.plate].set == set).count() == 1 {
            column = index_column(names, header, set)?;
        }
        let entry = column.map(|column| (plate, column)).filter(|entry| !self.indices.contains(entry));
        self.indices.extend(entry);
        Ok(column.is_some())
    }
}

/// Refuses to read two nodes from the same columns merely because they share a plate.
fn check_distinct(names: &Names, header: &Header, offer: &Offer, earlier: &[Offer]) -> Result<(), Fault> {
    let shares = |other: &&Offer| other.columns == offer.columns && [offer.claim, other.claim].contains(&Claim::Labels);
    let Some(other) = earlier.iter().find(shares) else { return Ok(()) };
    let (a, b) = (&names.model[other.node], &names.model[offer.node]);
    let columns = some_of(offer.wide.iter().flatten());
    Err(Fault::new(format!("{}: the columns {columns} could hold `{}` or `{}`", header.file, a.name, b.name))
        .at(b.span, "needs columns of its own")
        .help("name the columns of each with `from [\"…\", \"…\"]`"))
}

fn two_count_rows(names: &Names, header: &Header, plates: [PlateId; 2], node: NodeId) -> Fault {
    let [a, b] = plates.map(|plate| &names.model[plate].name);
    let node = &names.model[node];
    let columns = some_of(header.cells.iter().filter(|cell| !cell.is_empty()));
    Fault::new(format!("{} has no column for the plate `{a}` or for `{b}`, and only one can count rows", header.file))
        .at(node.span, format!("`{}` is over `{b}`", node.name))
        .help(format!("its columns are {columns}; name one with `plate {b} from \"COLUMN\"` or `--column {b}=COLUMN`"))
}
