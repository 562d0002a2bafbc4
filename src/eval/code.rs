//! The instructions that terms are lowered to. Each fills one register for a whole chunk of rows.

use std::sync::Arc;

use super::stage::Stage;
use super::{Domain, Values};
use crate::model::{Binary, NodeId, Reduction, Unary};

/// The most rows in a chunk: enough to hide the cost of dispatch, few enough to stay in the first-level cache.
pub const CHUNK: usize = 256;

#[derive(Clone, Debug)]
pub struct Code {
    pub domain: Domain,
    pub body: Vec<Op>,
    pub results: Vec<Slot>,
    pub chunk: usize,
    pub n_registers: usize,
    pub n_offsets: usize,
    pub n_counters: usize,
    pub n_stored: usize,
    /// Roughly the operations on each row, to judge whether threads would pay.
    pub work: usize,
}

/// An instruction's operands always have lower numbers than its destination.
#[derive(Clone, Copy, Debug)]
pub struct Register {
    pub id: usize,
    /// It holds a value for each row, and not one for them all.
    pub column: bool,
}

/// Where an output is found.
#[derive(Clone, Copy, Debug)]
pub enum Slot {
    Register(Register),
    /// `width` columns of the store, from `first`.
    Stored {
        first: usize,
        width: usize,
    },
}

#[derive(Clone, Debug)]
pub enum Op {
    Constant(Register, f64),
    /// The position, from 1, of each row on an axis of the domain.
    Position(Register, usize),
    /// The position, from 1, of a loop.
    Counter(Register, usize),
    /// Sums (axis, stride) and (position, size, stride) into a register of offsets.
    Offsets {
        to: Register,
        axes: Vec<(usize, usize)>,
        computed: Vec<(Register, usize, usize)>,
    },
    Load(Register, Address),
    /// A search among the cells of a sparse node.
    Lookup(Register, NodeId, Vec<Register>),
    Compute(Register, Formula),
    Select(Register, [Register; 3]),
    Pick(Register, Register, Vec<Register>),
    Spline(Register, usize, [Register; 5]),
    /// The sum of products of two runs of `len` adjacent values.
    Dot {
        to: Register,
        len: usize,
        operands: [Address; 2],
    },
    Loop {
        counter: usize,
        count: usize,
        body: Vec<Op>,
        fold: Option<(Register, Reduction, Register)>,
    },
    /// Writes to the column `first + Σ counter · stride` of the store.
    Store {
        formula: Formula,
        first: usize,
        counters: Vec<(usize, usize)>,
    },
}

/// A function of registers, which can be written to another or to the store.
#[derive(Clone, Copy, Debug)]
pub enum Formula {
    Copy(Register),
    Unary(Unary, Register),
    Binary(Binary, Register, Register),
    /// `exp(scale · (x − centre)²)`, where only `x` is a column: a radial basis in one pass.
    Bell {
        x: Register,
        centre: Register,
        scale: Register,
    },
}

/// The place `base + Σ counter · stride + rows` in an array.
#[derive(Clone, Debug)]
pub struct Address {
    pub source: Source,
    pub base: usize,
    pub counters: Vec<(usize, usize)>,
    /// The step from one row of the domain to the next.
    pub step: usize,
    /// An axis of the domain and its stride, if the rows differ in their positions on that alone.
    pub along: Option<(usize, usize)>,
    /// Registers of offsets, each for all rows or for each.
    pub offsets: Vec<Register>,
    pub cells: Option<Arc<Vec<u32>>>,
}

#[derive(Clone, Debug)]
pub enum Source {
    Node(NodeId),
    Stage(usize),
    Table(Arc<Vec<f64>>),
}

impl Code {
    /// The node, if all that this code does is to read one from its start.
    pub fn whole_node(&self) -> Option<NodeId> {
        match (&self.body[..], &self.results[..]) {
            (
                [Op::Load(_, Address { source: Source::Node(node), base: 0, step: 1, offsets, cells: None, .. })],
                [_],
            ) => offsets.is_empty().then_some(*node),
            _ => None,
        }
    }
}

impl Source {
    pub fn array<'a>(&'a self, stages: &'a [Stage], values: &'a Values) -> &'a [f64] {
        match self {
            Self::Node(node) => values.get(*node),
            Self::Stage(stage) => stages[*stage].array(),
            Self::Table(table) => table,
        }
    }
}

impl Address {
    pub fn is_column(&self) -> bool {
        self.step != 0
            || self.along.is_some()
            || self.cells.is_some()
            || self.offsets.iter().any(|offsets| offsets.column)
    }
}
