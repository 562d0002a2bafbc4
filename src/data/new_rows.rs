//! Rows to predict: the training plates extended to hold them, and their cells on those plates.

use std::path::PathBuf;

use super::grid::{Crossing, Grid};
use super::labels::{self, Finder};
use super::names::{Header, Names, Purpose, Sought};
use super::place::{self, Placed};
use super::plates::Mentions;
use super::read::Table;
use super::supply::{Contents, Key, MOST_ELEMENTS, Supply, Values};
use super::{Input, Note, Options, all, arrays, search, some_of, table};
use crate::fault::Fault;
use crate::model::{Axis, Extent, Labels, Model, NodeId, Origin, PlateId, ValueType};

pub enum NewSource {
    File(PathBuf),
    Grid(Vec<Grid>),
}

#[derive(Clone, Debug)]
pub struct NewRows {
    /// By plate: the training axes, with the new labels after the fitted ones.
    pub axes: Vec<Axis>,
    /// By node: each `data` node that the rows supply, and each observed node whose plates they index.
    pub cells: Vec<Option<Cells>>,
    pub rows: usize,
    pub notes: Vec<Note>,
}

/// Elements of a node, row by row.
#[derive(Clone, Debug, PartialEq)]
pub struct Cells {
    /// A column of positions from 0 for each axis.
    pub positions: Vec<Vec<u32>>,
    /// NaN where the value or its column is missing.
    pub values: Vec<f64>,
    /// The new row of each cell, from 0.
    pub row: Vec<u32>,
}

pub fn load_new(model: &Model, trained: &[Axis], source: &NewSource, options: &Options) -> Result<NewRows, Vec<Fault>> {
    let names = Names::new(model, options, Purpose::Predict)?;
    let mut contents = read(&names, trained, source, options)?;
    if contents.supplies.is_empty() && contents.indices.is_empty() && contents.starts.is_empty() {
        return Err(nothing_to_predict(&names, &contents).into());
    }
    if matches!(source, NewSource::File(_)) {
        ignore_row_numbers(model, trained, &mut contents);
    }
    let supplied = contents.supplies.len();
    let counting = counting_plates(&names, trained, &contents)?;
    add_targets(&names, trained, &counting, &mut contents)?;

    let mut axes = trained.to_vec();
    for set in (0..axes.len()).map(PlateId).filter(|&plate| model[plate].set == plate) {
        let axis = extend(model, set, &trained[set.0], &counting, &contents, options)?;
        model.plates.iter().zip(&mut axes).filter(|(plate, _)| plate.set == set).for_each(|(_, a)| *a = axis.clone());
    }
    let first_row = |plate: PlateId| match counting.iter().any(|&(set, _)| set == model[plate].set) {
        true => trained[plate.0].size(),
        false => 0,
    };
    let rows = counting.iter().map(|&(_, rows)| rows).max().unwrap_or(contents.rows);
    let (mut cells, mut notes) = (vec![None; model.nodes.len()], Vec::new());
    all(contents.supplies.into_iter().enumerate().map(|(at, supply)| {
        let node = supply.node;
        let placed = place::place(model, &axes, supply, first_row)?;
        notes.extend((at < supplied).then(|| placed.note()));
        cells[node.0] = Some(list_cells(&placed, rows)?);
        Ok(())
    }))?;
    Ok(NewRows { axes, cells, rows, notes })
}

fn read(names: &Names, trained: &[Axis], source: &NewSource, options: &Options) -> Result<Contents, Vec<Fault>> {
    match source {
        NewSource::File(path) => search::read_alone(names, &Input { name: None, path: path.clone() }, options),
        NewSource::Grid(grids) => {
            let grid = Crossing::new(names, trained, grids)?;
            let offers = table::offers(names, &Header::new(grid.name(), grid.header(), names))?;
            table::read(names, Box::new(grid), offers, &mut Vec::new())
        }
    }
}

/// Whether training numbered a plate by its rows, and did not name its labels.
fn is_numbered(model: &Model, trained: &[Axis], plate: PlateId) -> bool {
    model[model[plate].set].extent == Extent::Data && matches!(trained[plate.0].labels, Labels::Count(_))
}

/// A file of new rows may number them from 1 again, which does not make them the training rows.
fn ignore_row_numbers(model: &Model, trained: &[Axis], contents: &mut Contents) {
    let indexed: Vec<PlateId> = contents.indices.iter().map(|&(plate, _)| plate).collect();
    for (plate, column) in std::mem::take(&mut contents.indices) {
        let set = model[plate].set;
        let is_type = model.nodes.iter().any(|node| matches!(node.values, ValueType::Label(p) if model[p].set == set));
        let stands_alone = model.nodes.iter().filter(|node| node.is_observed()).any(|node| {
            node.axes.iter().map(|axis| axis.plate).filter(|other| indexed.contains(other)).eq([plate])
                && node.axes[0].plate == plate
        });
        if !is_numbered(model, trained, plate) || is_type || !stands_alone {
            contents.indices.push((plate, column));
            continue;
        }
        for supply in &mut contents.supplies {
            let keys = supply.keys.iter_mut().zip(&model[supply.node].axes);
            keys.filter(|(key, axis)| axis.plate == plate && key.across().is_none()).for_each(|(k, _)| *k = Key::Rows);
        }
    }
}

/// The plates that gain a position for each new row, and how many they gain.
fn counting_plates(names: &Names, trained: &[Axis], contents: &Contents) -> Result<Vec<(PlateId, usize)>, Fault> {
    let model = names.model;
    let observed = || model.node_ids().filter(|&node| model[node].is_observed());
    let mut counting: Vec<(PlateId, usize)> = Vec::new();
    for supply in &contents.supplies {
        let node = &model[supply.node];
        let Some(axis) = supply.keys.iter().position(|key| matches!(key, Key::Rows)) else { continue };
        let plate = node.axes[axis].plate;
        let set = model[plate].set;
        if supply.keys.iter().any(|key| matches!(key, Key::Column(_))) && !is_numbered(model, trained, plate) {
            let (file, column) = (&contents.source.name, names.of_plate(plate));
            return Err(Fault::new(format!("{file} has no column `{column}` to index `{}`", node.name)));
        }
        let leads = observed().any(|node| model[node].axes.first().is_some_and(|axis| model[axis.plate].set == set));
        if leads && !matches!(model[set].extent, Extent::Labels(_)) && counting.iter().all(|&(other, _)| other != set) {
            counting.push((set, supply.rows));
        }
    }
    if counting.is_empty() {
        let unindexed = observed().filter_map(|node| Some(model[node].axes.first()?.plate));
        let mut unindexed = unindexed.filter(|&plate| contents.indices.iter().all(|&(other, _)| other != plate));
        let plate = unindexed.find(|&plate| is_numbered(model, trained, plate));
        counting.extend(plate.map(|plate| (model[plate].set, contents.rows)));
    }
    Ok(counting)
}

/// Adds a supply of missing values for each observed node that the rows index but hold no column of.
fn add_targets(
    names: &Names,
    trained: &[Axis],
    counting: &[(PlateId, usize)],
    contents: &mut Contents,
) -> Result<(), Fault> {
    let model = names.model;
    for node in model.node_ids().filter(|&node| model[node].is_observed()) {
        if contents.supplies.iter().any(|supply| supply.node == node) {
            continue;
        }
        let Some((keys, rows)) = target_keys(names, trained, counting, contents, node) else { continue };
        let cells = keys.iter().filter_map(Key::across).fold(rows, usize::saturating_mul);
        if cells > MOST_ELEMENTS {
            let name = &model[node].name;
            return Err(Fault::new(format!("`{name}` would have {cells} new cells, and the limit is {MOST_ELEMENTS}")));
        }
        let (source, values) = (contents.source.clone(), Values::Numbers(vec![f64::NAN; cells]));
        contents.supplies.push(Supply { node, source, columns: Vec::new(), rows, keys, values });
    }
    if contents.supplies.iter().any(|supply| model[supply.node].is_observed()) {
        return Ok(());
    }
    Err(nothing_to_predict(names, contents))
}

fn nothing_to_predict(names: &Names, contents: &Contents) -> Fault {
    let (file, columns) = (&contents.source.name, some_of(names.columns()));
    Fault::new(format!("{file} does not say what to predict: the columns looked for are {columns}"))
        .help("give the inputs of an observed node, and the labels of its plates")
}

/// How the rows index an observed node, and how many they are.
fn target_keys(
    names: &Names,
    trained: &[Axis],
    counting: &[(PlateId, usize)],
    contents: &Contents,
    id: NodeId,
) -> Option<(Vec<Key>, usize)> {
    let model = names.model;
    let node = &model[id];
    let is_wide = !matches!(names.of_node(id), Sought::Column(_));
    let is_computed = matches!(node.origin, Some(Origin::Expression(_)));
    let (mut keys, mut rows) = (Vec::new(), None);
    let mut has_counted = false;
    for (at, axis) in node.axes.iter().enumerate() {
        let set = model[axis.plate].set;
        let spread = is_wide && at + 1 == node.axes.len();
        let column = contents.indices.iter().find(|&&(plate, _)| plate == axis.plate).filter(|_| !spread);
        let count = counting.iter().find(|&&(other, _)| other == set).filter(|_| !spread && !has_counted);
        let may_be_whole = spread || is_computed || has_counted || model[set].extent != Extent::Data;
        keys.push(match (column, count) {
            (Some((_, column)), _) => {
                rows = Some(contents.rows);
                Key::Column(column.clone())
            }
            (None, Some(&(_, count))) => {
                (rows, has_counted) = (Some(count), true);
                Key::Rows
            }
            (None, None) if may_be_whole => Key::Places(trained[set.0].size()),
            (None, None) => return None,
        });
    }
    Some((keys, rows?))
}

/// A training axis with the new rows, or the labels that it lacks, after its own.
fn extend(
    model: &Model,
    set: PlateId,
    trained: &Axis,
    counting: &[(PlateId, usize)],
    contents: &Contents,
    options: &Options,
) -> Result<Axis, Fault> {
    let size = trained.size();
    let mut axis = trained.clone();
    let added = if let Some(&(_, rows)) = counting.iter().find(|&&(other, _)| other == set) {
        if let Some((_, starts)) = contents.starts.iter().find(|&&(plate, _)| plate == set) {
            let earlier = trained.starts.iter().flat_map(|starts| starts.iter().copied());
            axis.starts = Some(earlier.chain(starts.iter().map(|start| start + size as u32)).collect());
        }
        match trained.labels {
            Labels::Count(_) => return Ok(Axis { labels: Labels::Count(size + rows), ..axis }),
            Labels::Text(_) => (1..=rows).map(|row| format!("new {row}")).collect(),
        }
    } else if model[set].extent == Extent::Data {
        let mentions = Mentions::of(model, std::slice::from_ref(contents), set);
        if matches!(trained.labels, Labels::Count(_)) && mentions.largest > size {
            return Ok(Axis { labels: Labels::Count(mentions.largest), ..axis });
        }
        let finder = Finder::new(trained);
        let mut added = labels::sorted(
            mentions.indices.into_iter().chain(mentions.values).filter(|label| finder.find(label).is_none()),
        );
        if let Labels::Text(fitted) = &trained.labels {
            axis.is_backdated = super::dates::sort(&model[set].name, fitted, &mut added, options.dates)?;
        }
        added
    } else {
        Vec::new()
    };
    let counts_on = || added.iter().zip(size + 1..).all(|(label, number)| *label == number.to_string());
    match trained.labels {
        _ if added.is_empty() => {}
        Labels::Count(_) if counts_on() => axis.labels = Labels::Count(size + added.len()),
        _ => axis.labels = Labels::Text((0..size).map(|at| trained.label(at).into_owned()).chain(added).collect()),
    }
    Ok(axis)
}

/// The cells in the order of the rows, with every wide axis whole and in the order of its plate.
fn list_cells(placed: &Placed, new_rows: usize) -> Result<Cells, Fault> {
    if !placed.node.is_observed() {
        arrays::check_repeats(placed)?;
    }
    // The column of the file behind each cell of a row. Only the last axis can have names, and so gaps.
    let mut columns: Vec<Option<usize>> = (0..placed.width).map(Some).collect();
    let named = matches!(placed.supply.keys.last(), Some(Key::Wide(_))).then(|| placed.along.len() - 1);
    if let Some(last) = named {
        columns = vec![None; placed.axes[last].fitted];
        (0..placed.width).for_each(|column| columns[placed.along[last].position(0, column) as usize] = Some(column));
    }
    let mut cells = Cells { positions: vec![Vec::new(); placed.along.len()], values: Vec::new(), row: Vec::new() };
    for row in placed.rows(placed.node.is_observed())? {
        for (place, column) in columns.iter().enumerate() {
            for (axis, (along, positions)) in placed.along.iter().zip(&mut cells.positions).enumerate() {
                positions.push(if Some(axis) == named { place as u32 } else { along.position(row, place) });
            }
            cells.values.push(column.map_or(f64::NAN, |column| placed.values[row * placed.width + column]));
            // JSON may also hold arrays over other plates, which belong to no row in particular.
            cells.row.push(if placed.supply.rows == new_rows { row as u32 } else { 0 });
        }
    }
    Ok(cells)
}
