//! `--grid`: a table of evenly spaced values, with a row for each combination.

use rustc_hash::FxHashMap;

use super::labels::{self, Interner, nfc};
use super::names::{Names, Sought, fits};
use super::read::{Reading, Request, Sheet, Table};
use super::some_of;
use super::supply::{Source, Values};
use crate::fault::Fault;
use crate::model::{Axis, Labels, PlateId, ValueType};

/// The most rows that grids may cross to.
const MOST_ROWS: usize = 10_000_000;

/// `--grid NAME=LO:HI:STEP`.
#[derive(Clone, Debug)]
pub struct Grid {
    pub name: String,
    pub lo: f64,
    pub hi: f64,
    pub step: f64,
}

/// Several grids, crossed with the last fastest.
pub struct Crossing<'a> {
    header: Vec<String>,
    sides: Vec<Side<'a>>,
    rows: usize,
}

struct Side<'a> {
    grid: &'a Grid,
    points: usize,
    /// The plate whose labels the values are, if any.
    axis: Option<&'a Axis>,
}

impl<'a> Crossing<'a> {
    pub fn new(names: &Names, trained: &'a [Axis], grids: &'a [Grid]) -> Result<Self, Fault> {
        let mut crossing = Self { header: Vec::new(), sides: Vec::new(), rows: 1 };
        for grid in grids {
            let (column, plate) = column_of(names, grid)?;
            if crossing.header.contains(&column) {
                return Err(grid.refuse(&format!("`{}` already has a grid", grid.name)));
            }
            let points = grid.points()?;
            crossing.rows = crossing.rows.saturating_mul(points);
            if crossing.rows > MOST_ROWS {
                return Err(grid.refuse(&format!("a grid has at most {MOST_ROWS} rows")).help("take a larger step"));
            }
            crossing.header.push(column);
            crossing.sides.push(Side { grid, points, axis: plate.and_then(|plate| trained.get(plate.0)) });
        }
        Ok(crossing)
    }

    /// Which of a grid's points a row has.
    fn point(&self, row: usize, column: usize) -> usize {
        let faster: usize = self.sides[column + 1..].iter().map(|side| side.points).product();
        row / faster % self.sides[column].points
    }
}

impl Table for Crossing<'_> {
    fn name(&self) -> &str {
        "the grid"
    }

    fn header(&self) -> &[String] {
        &self.header
    }

    fn read(self: Box<Self>, requests: &[Request], _: &mut Vec<String>) -> Result<Sheet, Fault> {
        let values = requests.iter().map(|request| {
            let cells = (0..self.rows).flat_map(|row| request.columns.iter().map(move |&column| (row, column)));
            let cells = cells.map(|(row, column)| column.map(|column| (column, self.point(row, column))));
            if request.reading == Reading::Labels {
                let labels: Vec<Vec<String>> = self.sides.iter().map(Side::labels).collect();
                let mut interner = Interner::default();
                cells.for_each(|cell| interner.push(cell.map_or("", |(column, point)| &labels[column][point])));
                return Ok(Values::Labels(interner.finish()));
            }
            let number = |cell: Option<(usize, usize)>| {
                let Some((column, point)) = cell else { return Ok(f64::NAN) };
                let grid = self.sides[column].grid;
                match grid.value(point) {
                    value if request.reading == Reading::Numbers || value == 0.0 || value == 1.0 => Ok(value),
                    value => Err(grid.refuse(&format!("`{value}` is neither 0 nor 1"))),
                }
            };
            cells.map(number).collect::<Result<_, _>>().map(Values::Numbers)
        });
        let values = values.collect::<Result<_, _>>()?;
        Ok(Sheet { source: Source::without_lines(self.name()), rows: self.rows, values })
    }
}

impl Side<'_> {
    /// The points as labels, spelled as the plate spells those that it has.
    fn labels(&self) -> Vec<String> {
        let known: FxHashMap<u64, &String> = match self.axis.map(|axis| &axis.labels) {
            Some(Labels::Text(known)) => known.iter().filter_map(|l| Some((labels::value(l)?.to_bits(), l))).collect(),
            _ => FxHashMap::default(),
        };
        // No point has more decimals than the start and the step: any beyond those are rounding error.
        let decimals = |value: f64| value.to_string().split_once('.').map_or(0, |(_, fraction)| fraction.len());
        let decimals = decimals(self.grid.lo).max(decimals(self.grid.step));
        let label = |point| {
            let value = self.grid.value(point);
            let value = format!("{value:.decimals$}").parse().unwrap_or(value) + 0.0;
            known.get(&value.to_bits()).map_or_else(|| value.to_string(), |&label| label.clone())
        };
        (0..self.points).map(label).collect()
    }
}

impl Grid {
    fn value(&self, point: usize) -> f64 {
        self.lo + point as f64 * self.step
    }

    fn points(&self) -> Result<usize, Fault> {
        let steps = (self.hi - self.lo) / self.step;
        if !(self.step.is_finite() && steps.is_finite() && steps >= 0.0) {
            return Err(self.refuse("the steps do not lead from the first value to the last").help("write LO:HI:STEP"));
        }
        let rounding = 4.0 * f64::EPSILON * (self.lo.abs() + self.hi.abs()) / self.step.abs();
        Ok(((steps + rounding.clamp(1e-9, 0.5)) as usize).saturating_add(1))
    }

    fn refuse(&self, why: &str) -> Fault {
        Fault::new(format!("`--grid {}={}:{}:{}`: {why}", self.name, self.lo, self.hi, self.step))
    }
}

/// The column that a grid stands for, and the plate whose labels it holds. It names a node, a plate or a column.
fn column_of(names: &Names, grid: &Grid) -> Result<(String, Option<PlateId>), Fault> {
    let model = names.model;
    let name = &*nfc(&grid.name);
    let mut known = names.columns();
    for id in names.nodes() {
        match names.of_node(id) {
            Sought::Column(column) if model[id].name == name || column == name => {
                let plate = if let ValueType::Label(plate) = model[id].values { Some(plate) } else { None };
                if names.labels_as_columns(id).is_none_or(|_| model[id].axes.len() == 1) {
                    return Ok((column.to_owned(), plate));
                }
            }
            Sought::Pattern(pattern) if fits(pattern, name) => return Ok((name.to_owned(), None)),
            _ => {}
        }
        known.extend(names.labels_as_columns(id).into_iter().flatten().map(String::as_str));
    }
    let mut plates = (0..model.plates.len()).map(PlateId).filter(|&plate| names.of_sequences(plate).is_none());
    match plates.find(|&plate| model[plate].name == name || names.of_plate(plate) == name) {
        Some(plate) if known.contains(&names.of_plate(plate)) => Ok((names.of_plate(plate).to_owned(), Some(plate))),
        _ if known.contains(&name) => Ok((name.to_owned(), None)),
        _ => Err(grid
            .refuse(&format!("the model reads no column `{name}`"))
            .help(format!("it reads {}", some_of(&known)))
            .suggest(name, known)),
    }
}
