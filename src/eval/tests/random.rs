//! Random plates, arrays, terms and domains.
//!
//! Values are small whole numbers and inexact operations are rounded, so the order of a sum cannot tip a comparison.

use std::sync::Arc;

use rand::seq::{IndexedRandom, SliceRandom};
use rand::{RngExt, SeedableRng};
use rand_xoshiro::Xoshiro256PlusPlus;

use crate::eval::{Domain, Output, Values};
use crate::model::table::Arm;
use crate::model::{
    Array, Axis, Binary, Entry, Index, Kind, Labels, MatrixOp, Model, NodeId, Overrides, PlateFn, PlateId, Reduction,
    Role, Table, Term, Unary, check,
};

/// The bodies of `f`, `g` and `h` are replaced by random ones.
const MODEL: &str = "plate n \n plate k \n plate t \n plate l = k \n const two = 2 \n data s \n data x[n] \n data w[k] \n \
    data y[t] \n data X[n, k] \n data Y[t, k] \n data Z[k, n] \n data A[k, l] \n data T[t, k, l] \n data R[n, t] \n \
    data S[t, k] \n let running[t] = if first(t) then s else running[t - 1] + y[t] \n \
    let f = s \n let g[n] = s \n let h[t, k] = s";
const N_PLATES: usize = 4;

pub struct World {
    pub model: Model,
    pub values: Values,
    pub rng: Xoshiro256PlusPlus,
    /// The nodes that a term may mention: the stored ones, and the `let`s that have their bodies.
    nodes: Vec<NodeId>,
}

/// The indices that a term may use, and how many passes its loops may make.
#[derive(Clone)]
struct Scope {
    indices: Vec<Index>,
    passes: usize,
}

impl World {
    pub fn new(seed: u64) -> Self {
        let model = check(MODEL, &Overrides::default()).unwrap();
        let mut rng = Xoshiro256PlusPlus::seed_from_u64(seed);
        let sizes: [&[usize]; 3] =
            [&[0, 1, 2, 5, 9, 33, 40, 70, 257, 600], &[1, 2, 3, 3, 4, 5, 9, 33], &[0, 1, 3, 4, 6, 7, 12, 35]];
        let mut axes: Vec<Axis> = sizes.map(|sizes| axis(*sizes.choose(&mut rng).unwrap(), &mut rng)).into();
        axes.push(axes[1].clone());
        let values = Values::new(axes, vec![None; model.nodes.len()]);
        let lets = ["f", "g", "h"].map(|name| model.find(name).unwrap());
        let nodes = model.node_ids().filter(|node| !lets.contains(node)).collect();
        let mut world = Self { model, values, rng, nodes };
        for node in world.stored() {
            let array = world.array(node);
            world.values.set(node, array);
            world.change(node);
        }
        for node in lets {
            let scope = Scope { indices: world.model[node].axes.clone(), passes: if node == lets[0] { 40 } else { 9 } };
            world.model.nodes[node.0].role = Role::Let(world.term(&scope, 2));
            world.nodes.push(node);
        }
        world
    }

    pub fn stored(&self) -> Vec<NodeId> {
        self.model
            .node_ids()
            .filter(|&node| self.model[node].body().is_none() || self.model.is_recursive_let(node))
            .collect()
    }

    /// Gives a node other values, in the same cells.
    pub fn change(&mut self, node: NodeId) {
        let missing = if self.chance(0.1) { 0.05 } else { 0.0 };
        for value in self.values.get_mut(node) {
            *value = if self.rng.random_bool(missing) { f64::NAN } else { f64::from(self.rng.random_range(-2..=5)) };
        }
    }

    fn array(&mut self, node: NodeId) -> Array {
        let grid = Domain::grid(&self.model[node].axes, &self.values);
        if !["R", "S"].contains(&self.model[node].name.as_str()) {
            return Array::Dense(Arc::new(vec![0.0; grid.len()]));
        }
        let share = (300.0 / grid.len() as f64).min(0.9);
        let cells: Vec<usize> = (0..grid.len()).filter(|_| self.chance(share)).collect();
        let column = |axis| Arc::new(cells.iter().map(|&cell| grid.position(cell, axis) as u32).collect());
        Array::Sparse { positions: vec![column(0), column(1)], values: Arc::new(vec![0.0; cells.len()]) }
    }

    pub fn chance(&mut self, probability: f64) -> bool {
        self.rng.random_bool(probability)
    }

    fn pick<T: Copy>(&mut self, items: &[T]) -> T {
        *items.choose(&mut self.rng).unwrap()
    }

    /// One of so few indices that they often hide one another.
    fn index(&mut self) -> Index {
        Index { plate: PlateId(self.rng.random_range(0..N_PLATES)), copy: u32::from(self.chance(0.15)) }
    }

    pub fn domain(&mut self) -> Domain {
        let mut domain = Domain::grid(&[], &self.values);
        if self.chance(0.25) {
            let name = self.pick(&["R", "S"]);
            let node = self.model.find(name).unwrap();
            let Some(Array::Sparse { positions, .. }) = self.values.array(node) else { unreachable!() };
            domain = Domain::cells(&self.model[node].axes, &self.values, positions);
        }
        for _ in 0..self.rng.random_range(0..5) {
            let (index, len) = (self.index(), domain.len() as u32);
            let size = if self.chance(0.8) { self.values.size(index) } else { self.values.axis(index.plate).fitted };
            domain = match self.rng.random_range(0..10) {
                0 if len > 0 => {
                    let count = self.pick(&[0, 1, 7, 40, 300]);
                    domain.select(&(0..count).map(|_| self.rng.random_range(0..len)).collect::<Vec<_>>())
                }
                1 => domain.filter(|row| row % 3 != 1),
                2 if !domain.indices().is_empty() => {
                    let mut rows: Vec<usize> = (0..domain.len()).collect();
                    rows.shuffle(&mut self.rng);
                    let column = |axis| Arc::new(rows.iter().map(|&row| domain.position(row, axis) as u32).collect());
                    Domain::list(domain.indices(), &self.values, (0..domain.indices().len()).map(column).collect())
                }
                _ if domain.indices().contains(&index) || domain.len() * size > 2000 => domain,
                _ => domain.times(index, size),
            };
        }
        domain
    }

    pub fn output(&mut self, domain: &Domain) -> Output {
        let mut scope = Scope { indices: domain.indices().to_vec(), passes: 6000 / domain.len().max(1) };
        let mut inner = Vec::new();
        while self.chance(0.3) {
            let index = self.index();
            if let Some(within) = self.within(&scope, &[index]).filter(|_| !inner.contains(&index)) {
                scope = within;
                inner.push(index);
            }
        }
        let depth = self.rng.random_range(0..5);
        Output { term: self.term(&scope, depth), inner }
    }

    fn within(&self, scope: &Scope, bound: &[Index]) -> Option<Scope> {
        let passes = scope.passes / self.values.count(bound).max(1);
        (passes > 0).then(|| Scope { indices: [&scope.indices, bound].concat(), passes })
    }

    fn term(&mut self, scope: &Scope, depth: usize) -> Term {
        use {Binary::*, Unary::*};
        let Some(depth) = depth.checked_sub(1) else { return self.leaf(scope) };
        let (plate, below) = (self.index().plate, |world: &mut Self| world.term(scope, depth));
        match self.rng.random_range(0..24) {
            0..=2 => self.reference(scope, depth),
            3..=7 => binary(self.pick(&[Add, Add, Sub, Mul, Mul]), below(self), below(self)),
            8 => binary(self.pick(&[Min, Max, Eq, Ne, Lt, Le, Gt, Ge, And, Or]), below(self), below(self)),
            9 => Term::unary(self.pick(&[Neg, Not, Abs, Floor]), below(self)),
            10 => rounded(Term::unary(self.pick(&[Exp, Log, Sqrt, Sin]), clamped(below(self), 0.5, 3.0))),
            11 => rounded(binary(Div, below(self), binary(Add, below(self), Term::number(0.5)))),
            12 => binary(Pow, clamped(below(self), -2.0, 3.0), clamped(self.leaf(scope), 0.0, 4.0)),
            13 => term(Kind::If(binary(Gt, below(self), Term::number(1.0)), below(self), below(self))),
            14 if self.chance(0.3) => {
                let at = [2.0, 4.0].map(|most| clamped(below(self), 1.0, most)).to_vec();
                let arm = Arm { patterns: Vec::new(), numbers: vec![1.0, -2.0, 3.0, 0.0, 5.0, 2.0] };
                let table = Table::new(vec![arm], vec![2, 3], Vec::new()).unwrap().into();
                term(Kind::Entry(Entry { table, at, plates: vec![None; 2] }))
            }
            14 => {
                let (position, written) = (clamped(below(self), 1.0, self.pick(&[3.0, 4.0])), self.chance(0.5));
                let item = |_| if written { self.number() } else { below(self) };
                term(Kind::Pick(position, (0..3).map(item).collect(), None))
            }
            15 => {
                let (position, degree) =
                    (self.position(scope, plate, depth), Term::number(self.pick(&[0.0, 1.0, 2.0])));
                rounded(term(Kind::BSpline(
                    plate,
                    [position, below(self), Term::number(-1.0), Term::number(6.0), degree],
                )))
            }
            16 | 17 => self.matrix(scope, depth).unwrap_or_else(|| below(self)),
            _ => self.reduction(scope, depth).unwrap_or_else(|| below(self)),
        }
    }

    fn number(&mut self) -> Term {
        Term::number(f64::from(self.rng.random_range(-1..=4)))
    }

    fn leaf(&mut self, scope: &Scope) -> Term {
        let plate = self.index().plate;
        match self.rng.random_range(0..100) {
            0..10 => self.number(),
            10..22 if !scope.indices.is_empty() => Term::index(self.pick(&scope.indices)),
            22..25 => term(Kind::Size(plate)),
            25..35 => {
                let function = self.pick(&[PlateFn::Value, PlateFn::First, PlateFn::Last]);
                term(Kind::Plate(function, plate, self.position(scope, plate, 0)))
            }
            35 => term(Kind::Unmatched(vec![self.number()], vec![None])),
            _ => self.reference(scope, 0),
        }
    }

    /// Mostly to a node whose last axis is one that the scope runs over.
    fn reference(&mut self, scope: &Scope, depth: usize) -> Term {
        let innermost =
            scope.indices.last().map(|index| self.model[index.plate].set).filter(|_| self.rng.random_bool(0.6));
        let last = |node: NodeId| self.model[node].axes.last().map(|axis| self.model[axis.plate].set);
        let nodes: Vec<NodeId> =
            self.nodes.iter().copied().filter(|&node| innermost.is_none() || last(node) == innermost).collect();
        let node = self.pick(&nodes);
        Term::reference(
            node,
            self.model[node].axes.clone().iter().map(|axis| self.position(scope, axis.plate, depth)).collect(),
        )
    }

    fn position(&mut self, scope: &Scope, plate: PlateId, depth: usize) -> Term {
        let fits = |index: &&Index| self.model[index.plate].set == self.model[plate].set;
        let fitting: Vec<Index> = scope.indices.iter().filter(fits).copied().collect();
        let size = self.values.axis(plate).size();
        match self.rng.random_range(0..40) {
            0..18 if !fitting.is_empty() => Term::index(fitting[fitting.len() - 1]),
            18..26 if !fitting.is_empty() => Term::index(self.pick(&fitting)),
            26..29 if !fitting.is_empty() => {
                binary(Binary::Add, Term::index(self.pick(&fitting)), Term::number(self.pick(&[-1.0, 1.0])))
            }
            29 if !scope.indices.is_empty() => Term::index(self.pick(&scope.indices)),
            30 => Term::number(self.pick(&[0.0, 1.5, size as f64 + 1.0])),
            31 => term(Kind::Label(plate, self.pick(&["1", "2", "10", "20"]).to_owned())),
            32 => self.term(scope, depth),
            _ if self.chance(0.5) => clamped(self.term(scope, depth), 1.0, size as f64),
            _ => Term::number(self.rng.random_range(1..=size.max(1)) as f64),
        }
    }

    fn reduction(&mut self, scope: &Scope, depth: usize) -> Option<Term> {
        let index = self.index();
        let scope = self.within(scope, &[index])?;
        let (body, reduce) = (self.term(&scope, depth), |reduction, body| term(Kind::Reduce(reduction, index, body)));
        Some(match self.rng.random_range(0..8) {
            0 => reduce(self.pick(&[Reduction::Min, Reduction::Max]), body),
            1 => reduce(
                Reduction::Prod,
                term(Kind::If(binary(Binary::Gt, body, Term::number(1.0)), Term::number(-1.0), Term::number(1.0))),
            ),
            2 | 3 => reduce(Reduction::Sum, body),
            _ => reduce(Reduction::Sum, binary(Binary::Mul, body, self.reference(&scope, 0))),
        })
    }

    /// A function of a matrix with a dominant diagonal, which is symmetric half the time.
    fn matrix(&mut self, scope: &Scope, depth: usize) -> Option<Term> {
        let row = self.index();
        let (column, side) = (row.fresh(&[row]), self.values.size(row));
        let inside = self.within(scope, &[row, column]).filter(|_| side < 10)?;
        let mut entry = clamped(self.term(&inside, depth), -2.0, 2.0);
        if self.chance(0.5) {
            let mirrored = entry.substitute(&[(row, Term::index(column)), (column, Term::index(row))]);
            entry = binary(Binary::Max, entry, mirrored);
        }
        let diagonal = binary(Binary::Eq, Term::index(row), Term::index(column));
        let body = binary(Binary::Add, entry, binary(Binary::Mul, diagonal, Term::number(2.0 * side as f64 + 1.0)));
        let (op, at) =
            (self.pick(&[MatrixOp::Inverse, MatrixOp::Cholesky]), [(); 2].map(|()| self.position(scope, row.plate, 0)));
        Some(rounded(term(Kind::Matrix { op, over: [row, column], body, at })))
    }
}

fn axis(size: usize, rng: &mut Xoshiro256PlusPlus) -> Axis {
    let text = Labels::Text((1..=size).map(|label| (10 * label).to_string()).collect());
    let mut axis = Axis::new(if rng.random_bool(0.3) { text } else { Labels::Count(size) });
    if rng.random_bool(0.3) {
        axis.fitted = size.saturating_sub(rng.random_range(1..4));
    }
    if rng.random_bool(0.3) {
        axis.starts = Some((0..size as u32).filter(|&at| at == 0 || rng.random_bool(0.3)).collect());
    }
    axis
}

fn term(kind: Kind) -> Term {
    Term::new(kind, None)
}

fn binary(op: Binary, a: Term, b: Term) -> Term {
    term(Kind::Binary(op, a, b))
}

fn clamped(a: Term, lo: f64, hi: f64) -> Term {
    binary(Binary::Max, binary(Binary::Min, a, Term::number(hi)), Term::number(lo))
}

/// In units of 1/256, with the steps at places that no simple fraction falls on.
fn rounded(a: Term) -> Term {
    let scaled = binary(Binary::Mul, a, Term::number(256.0));
    Term::unary(Unary::Floor, binary(Binary::Add, scaled, Term::number(std::f64::consts::FRAC_1_PI)))
}
