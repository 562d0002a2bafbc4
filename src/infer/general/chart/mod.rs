//! Unconstrained coordinates for some nodes, and their log density in those.
//!
//! Each statement has a `Map` from its coordinates to its elements. A map may read nodes that earlier maps have written:
//! a bound, or the location and scale that take an array out of the funnel that it makes with them.

mod bounded;
mod shaped;
mod standardised;
mod whitened;

use std::ops::Range;
use std::sync::Arc;

use super::condensed::Condensed;
use crate::compile::General;
use crate::distribution::Operand;
use crate::eval::{Domain, Values};
use crate::fault::Result;
use crate::infer::gaussian::Columns;
use crate::infer::site::Site;
use crate::infer::tape::{Input, Tape, Workshop};
use crate::model::{FactorId, Index, Model, NodeId, Term};
use bounded::Bounded;
use shaped::Shaped;
use standardised::Standardised;
use whitened::Whitened;

#[derive(Clone)]
pub struct Chart {
    tape: Tape,
    /// The factors that are not on the tape.
    condensed: Vec<Condensed>,
    /// Parents first.
    pieces: Vec<Piece>,
    /// 1 for a density of the coordinates, and 0 for that of the nodes as declared.
    jacobian: f64,
}

#[derive(Clone)]
struct Piece {
    node: NodeId,
    coordinates: Range<usize>,
    /// The tape's column for each element, and the elements' values and slopes.
    columns: Vec<u32>,
    x: Vec<f64>,
    slopes: Vec<f64>,
    inputs: Vec<Input>,
    operands: Vec<Operand>,
    map: Box<dyn Map>,
}

/// `operands` hold the terms that the map asked for, on its rows.
trait Map: Send + Sync {
    fn boxed(&self) -> Box<dyn Map>;

    /// How many coordinates so many elements need.
    fn free_len(&self, elements: usize) -> usize {
        elements
    }

    /// Gives the logarithm of the Jacobian.
    fn constrain(&mut self, operands: &[Operand], z: &[f64], x: &mut [f64]) -> f64;

    fn unconstrain(&mut self, operands: &[Operand], x: &[f64], z: &mut [f64]);

    /// After `constrain`: from the slopes in the elements to those in the coordinates, and adds those in the operands.
    fn pull_back(&mut self, operands: &mut [Operand], point: Point, slopes: &mut [f64], gradient: &mut [f64]);

    /// An element that a coordinate moves, and what it tends to as the coordinate runs off this way: NaN if no number.
    fn limit(&self, _operands: &[Operand], coordinate: usize, way: f64) -> (usize, f64) {
        (coordinate, f64::INFINITY.copysign(way))
    }

    fn can_learn(&self) -> bool {
        false
    }

    /// Takes note of a draw.
    fn observe(&mut self, _operands: &[Operand], _x: &[f64]) {}

    /// Changes the coordinates to suit the draws observed.
    fn settle(&mut self) {}
}

#[derive(Clone, Copy)]
struct Point<'a> {
    z: &'a [f64],
    x: &'a [f64],
    jacobian: f64,
}

/// A map, the rows that it works on, and the terms that it needs there.
struct Draft {
    map: Box<dyn Map>,
    rows: Domain,
    terms: Vec<(Term, Vec<Index>)>,
}

impl Clone for Box<dyn Map> {
    fn clone(&self) -> Self {
        self.boxed()
    }
}

impl Chart {
    /// A chart `for_sampling` includes the Jacobian, and may take arrays out of their funnels.
    pub fn new(site: &Site, general: &General, for_sampling: bool) -> Result<Self> {
        let (model, values) = (site.model, &site.instance.values);
        let (columns, mut condensed, mut factors) =
            (Arc::new(Columns::new(site, &general.nodes)), Vec::new(), Vec::new());
        for &id in &general.factors {
            // A search needs the digits that the sums lose.
            match for_sampling.then(|| Condensed::new(site, id, &general.nodes, &columns)).flatten() {
                Some(own) => condensed.push(own),
                None => factors.push(id),
            }
        }
        let tape = Tape::new(site, &general.nodes, &factors, &general.scores, general.summed.as_ref(), true)?;
        let workshop = Workshop::new(site, &site.instance.forms, values, general.nodes.clone(), &tape.columns, true);
        let (mut pieces, mut len) = (Vec::new(), 0);
        for group in &model.order {
            // A term of the node's own group has no value yet, and one that goes through a scan is not on this tape.
            let is_usable = |term: &Term| {
                let is_circular = group.recursive && site.instance.forms.mentions(term, &group.nodes);
                !is_circular && site.instance.forms.partials(term, &general.nodes, &[]).is_ok()
            };
            for id in
                group.nodes.iter().filter(|node| general.nodes.contains(node)).flat_map(|&node| model.factors_of(node))
            {
                let (node, all) = (model[id].node, site.domain(id).across(&model[id].own, values));
                let cells = all.filter(|row| site.scope.unknown.has(node, all.element(row)));
                if cells.is_empty() {
                    continue;
                }
                let Draft { map, rows, terms } = draft(site, &workshop, id, &cells, for_sampling, &is_usable);
                let (inputs, operands) =
                    terms.iter().map(|(term, inner)| workshop.argument(&rows, term, inner)).collect::<Result<_>>()?;
                let columns = (0..cells.len()).map(|row| tape.columns.of(node)[cells.element(row)]).collect();
                let (coordinates, x) = (len..len + map.free_len(cells.len()), vec![0.0; cells.len()]);
                len = coordinates.end;
                pieces.push(Piece { node, coordinates, columns, slopes: x.clone(), x, inputs, operands, map });
            }
        }
        Ok(Self { tape, condensed, pieces, jacobian: f64::from(for_sampling) })
    }

    pub fn len(&self) -> usize {
        self.pieces.last().map_or(0, |piece| piece.coordinates.end)
    }

    /// Takes in whatever other steps have changed, and finds the coordinates of the nodes' values.
    pub fn enter(&mut self, values: &mut Values, z: &mut [f64]) {
        self.tape.enter(values);
        self.condensed.iter_mut().for_each(|own| own.enter(values));
        for piece in &mut self.pieces {
            piece.inputs.iter_mut().zip(&mut piece.operands).for_each(|(input, operand)| input.enter(values, operand));
            piece.read_operands(values, &self.tape.x);
            piece.x.iter_mut().zip(&piece.columns).for_each(|(x, &column)| *x = self.tape.x[column as usize]);
            piece.map.unconstrain(&piece.operands, &piece.x, &mut z[piece.coordinates.clone()]);
        }
    }

    /// Leaves the values at these coordinates, for the other steps.
    pub fn leave(&mut self, model: &Model, values: &mut Values, z: &[f64]) {
        self.place(values, z);
        self.tape.settle(model, values);
    }

    pub fn log_density(&mut self, model: &Model, values: &mut Values, z: &[f64], gradient: &mut [f64]) -> f64 {
        let log_jacobian = self.place(values, z);
        let mut total = if log_jacobian.is_finite() { self.tape.total(model, values, true) } else { f64::NEG_INFINITY };
        if total.is_finite() {
            self.condensed.iter_mut().for_each(|own| total += own.total(values, &self.tape.x, &mut self.tape.adjoint));
        }
        if !total.is_finite() {
            return f64::NEG_INFINITY;
        }
        for Piece { coordinates, columns, x, slopes, inputs, operands, map, .. } in self.pieces.iter_mut().rev() {
            slopes.iter_mut().zip(&*columns).for_each(|(slope, &column)| *slope = self.tape.adjoint[column as usize]);
            operands.iter_mut().for_each(|operand| operand.slopes.fill(0.0));
            let point = Point { z: &z[coordinates.clone()], x, jacobian: self.jacobian };
            map.pull_back(operands, point, slopes, &mut gradient[coordinates.clone()]);
            inputs
                .iter_mut()
                .zip(&*operands)
                .for_each(|(input, operand)| input.backward(values, &operand.slopes, &mut self.tape.adjoint));
        }
        total + self.jacobian * log_jacobian
    }

    pub fn can_learn(&self) -> bool {
        self.pieces.iter().any(|piece| piece.map.can_learn())
    }

    /// Takes note of the draw that was just left.
    pub fn observe(&mut self, values: &Values) {
        for piece in &mut self.pieces {
            piece.read_operands(values, &self.tape.x);
            piece.map.observe(&piece.operands, &piece.x);
        }
    }

    pub fn settle(&mut self) {
        self.pieces.iter_mut().for_each(|piece| piece.map.settle());
    }

    /// An element that a coordinate moves.
    pub fn element(&self, coordinate: usize) -> (NodeId, usize) {
        let (piece, (element, _)) = self.follow(coordinate, 1.0);
        self.tape.columns.element(piece.columns[element] as usize)
    }

    /// What that element tends to as the coordinate runs off this way. NaN if it is part of a matrix.
    pub fn limit(&self, coordinate: usize, way: f64) -> f64 {
        self.follow(coordinate, way).1.1
    }

    fn follow(&self, coordinate: usize, way: f64) -> (&Piece, (usize, f64)) {
        let piece = &self.pieces[self.pieces.partition_point(|piece| piece.coordinates.end <= coordinate)];
        (piece, piece.map.limit(&piece.operands, coordinate - piece.coordinates.start, way))
    }

    fn place(&mut self, values: &mut Values, z: &[f64]) -> f64 {
        let mut log_jacobian = 0.0;
        for piece in &mut self.pieces {
            piece.read_operands(values, &self.tape.x);
            log_jacobian += piece.map.constrain(&piece.operands, &z[piece.coordinates.clone()], &mut piece.x);
            piece.columns.iter().zip(&piece.x).for_each(|(&column, &x)| self.tape.x[column as usize] = x);
            self.tape.columns.scatter_node(piece.node, &self.tape.x, values);
        }
        log_jacobian
    }
}

impl Piece {
    fn read_operands(&mut self, values: &Values, x: &[f64]) {
        self.inputs.iter_mut().zip(&mut self.operands).for_each(|(input, operand)| input.forward(values, x, operand));
    }
}

/// `cells` are the unknown elements of a statement.
fn draft(
    site: &Site,
    workshop: &Workshop,
    id: FactorId,
    cells: &Domain,
    for_sampling: bool,
    is_usable: &dyn Fn(&Term) -> bool,
) -> Draft {
    let factor = &site.model[id];
    let is_free = for_sampling && factor.bounds.is_none() && !factor.ordered;
    let is_whole = cells.len() == site.domain(id).len() * site.instance.values.count(&factor.own);
    let uncentred = || {
        Standardised::draft(site, workshop, id, cells, is_usable)
            .or_else(|| Whitened::draft(site, id).filter(|_| is_whole && factor.terms().all(is_usable)))
    };
    Shaped::draft(site, id, cells)
        .or_else(|| is_free.then(uncentred)?)
        .unwrap_or_else(|| Bounded::draft(site, id, cells, is_usable))
}

/// The values of an operand on a row.
fn on(operand: &Operand, row: usize, width: usize) -> Range<usize> {
    if operand.is_shared { 0..width } else { row * width..(row + 1) * width }
}

fn value(operand: &Operand, row: usize) -> f64 {
    operand.values[on(operand, row, 1).start]
}

fn add_slope(operand: &mut Operand, row: usize, slope: f64) {
    let place = on(operand, row, 1).start;
    operand.slopes.get_mut(place).into_iter().for_each(|total| *total += slope);
}

/// The running mean and variance of a number.
#[derive(Clone, Copy, Default)]
struct Spread {
    count: f64,
    mean: f64,
    squares: f64,
}

impl Spread {
    fn add(&mut self, x: f64) {
        self.count += 1.0;
        let step = x - self.mean;
        self.mean += step / self.count;
        self.squares += step * (x - self.mean);
    }

    fn variance(self) -> f64 {
        self.squares / (self.count - 1.0)
    }
}
