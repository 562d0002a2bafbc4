//! The size and labels of each plate, from the model, the command line and the files.

use std::sync::Arc;

use super::dates::{self, DateOrder};
use super::labels::{self, Finder, nfc};
use super::supply::{Contents, Key, MOST_ELEMENTS, Values};
use super::{Options, all};
use crate::fault::Fault;
use crate::model::{Axis, Extent, Kind, Labels, Model, PlateId, Term, ValueType};

/// What the files say about one plate.
#[derive(Default)]
pub struct Mentions<'a> {
    /// The first list of wide columns.
    wide: Option<&'a [String]>,
    /// The length of the first axis without names.
    length: Option<usize>,
    /// Labels that index it.
    pub indices: Vec<&'a str>,
    /// Labels that are the values of nodes.
    pub values: Vec<&'a str>,
    /// The largest value given as a position.
    pub largest: usize,
}

/// The axis of every plate. Disagreements come to light later, when each node is placed on these axes.
pub fn size(
    model: &Model,
    files: &[Contents],
    stated: &[Option<usize>],
    dates: Option<DateOrder>,
) -> Result<Vec<Axis>, Vec<Fault>> {
    let sets = (0..model.plates.len()).map(PlateId).filter(|&plate| model[plate].set == plate);
    let sized = all(sets.map(|set| {
        let labels = match &model[set].extent {
            Extent::Count(count) => Labels::Count(*count),
            Extent::Labels(labels) => Labels::Text(labels.as_slice().into()),
            Extent::Data | Extent::Alias => {
                from_data(model, set, &Mentions::of(model, files, set), stated[set.0], dates)?
            }
        };
        Ok((set, Axis { starts: sequences(model, files, set)?.map(Into::into), ..Axis::new(labels) }))
    }))?;
    let axis = |set| sized[sized.partition_point(|&(other, _)| other < set)].1.clone();
    Ok(model.plates.iter().map(|plate| axis(plate.set)).collect())
}

/// The sizes that `--size` gives, by plate.
pub fn stated_sizes(model: &Model, options: &Options) -> Result<Vec<Option<usize>>, Vec<Fault>> {
    let mut sizes = vec![None; model.plates.len()];
    all(options.sizes.iter().map(|&(ref name, size)| {
        let refuse = |why: String| Fault::new(format!("`--size {name}={size}`: {why}"));
        let Some(plate) = model.plates.iter().find(|plate| plate.name == nfc(name)) else {
            let known = model.plates.iter().map(|plate| plate.name.as_str());
            return Err(refuse(format!("the model has no plate `{name}`")).suggest(name, known));
        };
        if !(1..=MOST_ELEMENTS).contains(&size) {
            return Err(refuse(format!("a plate has from 1 to {MOST_ELEMENTS} labels")));
        }
        let set = &model[plate.set];
        let known = match &set.extent {
            Extent::Count(count) => Some(*count),
            Extent::Labels(labels) => Some(labels.len()),
            Extent::Data | Extent::Alias => sizes[plate.set.0].replace(size),
        };
        match known.filter(|&known| known != size) {
            Some(known) => Err(refuse(format!("`{}` already has size {known}", set.name)).at(set.span, "this plate")),
            None => Ok(()),
        }
    }))?;
    Ok(sizes)
}

fn from_data(
    model: &Model,
    set: PlateId,
    mentions: &Mentions,
    stated: Option<usize>,
    dates: Option<DateOrder>,
) -> Result<Labels, Fault> {
    let plate = &model[set];
    let mut named = match (mentions.wide, mentions.length) {
        (Some(columns), _) => columns.to_vec(),
        (None, Some(length)) => return Ok(Labels::Count(stated.unwrap_or(length))),
        (None, None) if mentions.indices.is_empty() => labels::sorted(mentions.values.iter().copied()),
        (None, None) => labels::sorted(mentions.indices.iter().copied()),
    };
    if mentions.wide.is_none() {
        dates::sort(&plate.name, &[], &mut named, dates)
            .map_err(|fault| fault.at(plate.span, "its labels are dates"))?;
    }
    match stated {
        Some(size) if named.len() != size => {
            let finder = Finder::Count(size);
            if named.iter().all(|label| finder.find(label).is_some()) {
                return Ok(Labels::Count(size));
            }
            let (name, count) = (&plate.name, named.len());
            Err(Fault::new(format!("`--size {name}={size}` disagrees with the data, where `{name}` has size {count}"))
                .help("leave out `--size`"))
        }
        _ if !named.is_empty() => Ok(Labels::Text(named.into())),
        _ => written_length(model, set).or(Some(mentions.largest).filter(|&n| n > 0)).map(Labels::Count).ok_or_else(
            || {
                let name = &plate.name;
                Fault::new(format!("nothing gives the size of the plate `{name}`"))
                    .at(plate.span, "has no size")
                    .help(format!("pass `--size {name}=N`, write `plate {name} = N`, or supply data over it"))
            },
        ),
    }
}

impl<'a> Mentions<'a> {
    pub fn of(model: &Model, files: &'a [Contents], set: PlateId) -> Self {
        let mut mentions = Self::default();
        let mut columns = Vec::new();
        for supply in files.iter().flat_map(|file| &file.supplies) {
            let node = &model[supply.node];
            for (key, _) in supply.keys.iter().zip(&node.axes).filter(|(_, axis)| model[axis.plate].set == set) {
                match key {
                    Key::Rows => mentions.length = mentions.length.or(Some(supply.rows)),
                    Key::Places(count) => mentions.length = mentions.length.or(Some(*count)),
                    Key::Wide(names) => mentions.wide = mentions.wide.or(Some(names)),
                    Key::Header(names) => mentions.indices.extend(names.iter().map(String::as_str)),
                    Key::Column(column) if columns.contains(&Arc::as_ptr(column)) => {}
                    Key::Column(column) => {
                        columns.push(Arc::as_ptr(column));
                        mentions.indices.extend(column.cells.labels.iter().map(String::as_str));
                    }
                }
            }
            if matches!(node.values, ValueType::Label(plate) if model[plate].set == set) {
                match &supply.values {
                    Values::Labels(coded) => mentions.values.extend(coded.labels.iter().map(String::as_str)),
                    Values::Numbers(positions) => {
                        let largest = positions.iter().fold(1.0, |largest: f64, &position| largest.max(position));
                        mentions.largest = mentions.largest.max(largest as usize).min(MOST_ELEMENTS);
                    }
                }
            }
        }
        mentions
    }
}

/// The length of a vector that the model writes out over a plate, in a `given` or a `const`.
fn written_length(model: &Model, set: PlateId) -> Option<usize> {
    fn search(model: &Model, set: PlateId, term: &Term) -> Option<usize> {
        match term.kind() {
            Kind::Pick(_, items, Some(plate)) if model[*plate].set == set => Some(items.len()),
            Kind::Entry(entry)
                if let Some((_, length)) = entry.demands().find(|&(plate, _)| model[plate].set == set) =>
            {
                Some(length)
            }
            kind => kind.children().into_iter().find_map(|child| search(model, set, child)),
        }
    }
    let givens = model.givens.iter().map(|given| &given.value);
    givens.chain(model.nodes.iter().filter_map(|node| node.body())).find_map(|term| search(model, set, term))
}

/// Where the sequences of a `by` plate start. Without data it is one sequence.
fn sequences(model: &Model, files: &[Contents], set: PlateId) -> Result<Option<Vec<u32>>, Fault> {
    let plate = &model[set];
    let Some(column) = &plate.sequences else { return Ok(None) };
    let mut cuts = files.iter().flat_map(|file| file.starts.iter().map(move |cut| (file, cut)));
    let mut cuts = cuts.by_ref().filter(|(_, (plate, _))| *plate == set);
    let Some((first, (_, starts))) = cuts.next() else {
        let mut supplies = files.iter().flat_map(|file| &file.supplies);
        return match supplies.find(|supply| model[supply.node].axes.iter().any(|axis| model[axis.plate].set == set)) {
            Some(supply) => Err(Fault::new(format!("there is no `{column}` in {}", supply.source.name))
                .at(plate.span, format!("cut into sequences by `{column}`"))
                .help(format!("name another column with `--column {column}=COLUMN`"))),
            None => Ok(Some(vec![0])),
        };
    };
    match cuts.find(|(_, (_, other))| other != starts) {
        Some((other, _)) => {
            let (a, b) = (&first.source.name, &other.source.name);
            Err(Fault::new(format!("{a} and {b} cut `{}` into different sequences", plate.name))
                .at(plate.span, format!("cut by `{column}`")))
        }
        None => Ok(Some(starts.clone())),
    }
}
