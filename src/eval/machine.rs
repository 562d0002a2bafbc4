//! Runs code over a range of rows.

use std::cell::RefCell;
use std::ops::Range;

use super::Values;
use super::code::{Address, CHUNK, Code, Formula, Op, Register, Slot, Source};
use super::stage::Stage;
use crate::model::{Array, Binary, Unary};
use crate::numeric::simd::vectorize;
use crate::numeric::{spline, vector};

/// An offset past the end of any array, and still so after a few are added up.
const OUTSIDE: usize = 1 << 48;

#[derive(Default)]
struct Scratch {
    registers: Vec<f64>,
    offsets: Vec<usize>,
    counters: Vec<usize>,
    store: Vec<f64>,
    places: [Vec<usize>; 2],
}

thread_local! {
    /// A pool, because a thread that waits inside one evaluation may be handed another.
    static SCRATCH: RefCell<Vec<Scratch>> = const { RefCell::new(Vec::new()) };
}

/// The outputs on some consecutive rows.
pub struct Chunk<'a> {
    pub rows: Range<usize>,
    code: &'a Code,
    scratch: &'a Scratch,
}

impl Chunk<'_> {
    pub fn len(&self) -> usize {
        self.rows.len()
    }

    pub fn column(&self, output: usize) -> &[f64] {
        self.inner(output, 0)
    }

    /// An output at one combination of its inner indices.
    pub fn inner(&self, output: usize, place: usize) -> &[f64] {
        let (columns, stride) = self.matrix(output);
        &columns[place * stride..][..self.len()]
    }

    /// All the columns of an output, and the distance between them.
    pub fn matrix(&self, output: usize) -> (&[f64], usize) {
        let stride = self.code.chunk;
        match self.code.results[output] {
            Slot::Register(register) => (&self.scratch.registers[register.id * CHUNK..][..stride], stride),
            Slot::Stored { first, width } => (&self.scratch.store[first * stride..][..width * stride], stride),
        }
    }
}

pub fn run(code: &Code, stages: &[Stage], values: &Values, rows: Range<usize>, visit: &mut dyn FnMut(&Chunk)) {
    let mut scratch = SCRATCH.with_borrow_mut(Vec::pop).unwrap_or_default();
    grow(&mut scratch.registers, code.n_registers * CHUNK);
    grow(&mut scratch.offsets, code.n_offsets * CHUNK);
    grow(&mut scratch.counters, code.n_counters);
    grow(&mut scratch.store, code.n_stored * code.chunk);
    scratch.places.iter_mut().for_each(|places| grow(places, CHUNK));
    let mut start = rows.start;
    while start < rows.end {
        let rows = start..rows.end.min(start + code.chunk);
        start = rows.end;
        Machine { code, stages, values, rows: rows.clone() }.execute(&code.body, &mut scratch);
        visit(&Chunk { rows, code, scratch: &scratch });
    }
    SCRATCH.with_borrow_mut(|pool| pool.push(scratch));
}

fn grow<T: Default + Clone>(buffer: &mut Vec<T>, len: usize) {
    if buffer.len() < len {
        buffer.resize(len, T::default());
    }
}

struct Machine<'a> {
    code: &'a Code,
    stages: &'a [Stage],
    values: &'a Values,
    rows: Range<usize>,
}

/// The registers below a destination.
#[derive(Clone, Copy)]
struct Operands<'a> {
    registers: &'a [f64],
    rows: usize,
}

impl<'a> Operands<'a> {
    fn all(self, register: Register) -> &'a [f64] {
        &self.registers[register.id * CHUNK..][..if register.column { self.rows } else { 1 }]
    }

    fn at(self, register: Register, row: usize) -> f64 {
        self.registers[register.id * CHUNK + if register.column { row } else { 0 }]
    }
}

impl Machine<'_> {
    fn execute(&self, body: &[Op], scratch: &mut Scratch) {
        for op in body {
            match op {
                Op::Loop { counter, count, body, fold } => {
                    if let Some((total, reduction, _)) = fold {
                        self.split(&mut scratch.registers, *total).1.fill(reduction.identity());
                    }
                    for position in 0..*count {
                        scratch.counters[*counter] = position;
                        self.execute(body, scratch);
                        if let Some((total, reduction, term)) = fold {
                            let (operands, total) = self.split(&mut scratch.registers, *total);
                            accumulate(reduction.operator(), operands.all(*term), total);
                        }
                    }
                }
                op => self.step(op, scratch),
            }
        }
    }

    fn split<'s>(&self, registers: &'s mut [f64], to: Register) -> (Operands<'s>, &'s mut [f64]) {
        let (below, rest) = registers.split_at_mut(to.id * CHUNK);
        let rows = self.rows.len();
        (Operands { registers: below, rows }, &mut rest[..if to.column { rows } else { 1 }])
    }

    fn step(&self, op: &Op, scratch: &mut Scratch) {
        let Scratch { registers, offsets, counters, store, places } = scratch;
        match op {
            Op::Constant(to, value) => self.split(registers, *to).1.fill(*value),
            Op::Counter(to, counter) => registers[to.id * CHUNK] = (counters[*counter] + 1) as f64,
            Op::Position(to, axis) => {
                let out = self.split(registers, *to).1;
                self.code.domain.write_positions(*axis, self.rows.clone(), out);
            }
            Op::Offsets { to, axes, computed } => {
                let out = &mut offsets[to.id * CHUNK..][..if to.column { self.rows.len() } else { 1 }];
                out.fill(0);
                for &(axis, stride) in axes {
                    self.code.domain.positions(axis, self.rows.clone(), |row, at| out[row] += at * stride);
                }
                for &(position, size, stride) in computed {
                    for (offset, &position) in out.iter_mut().zip(&registers[position.id * CHUNK..]) {
                        *offset += place(position, size).map_or(OUTSIDE, |at| at * stride);
                    }
                }
            }
            Op::Load(to, address) => {
                let (array, out) = (self.source(&address.source), self.split(registers, *to).1);
                if let Some((axis, stride)) = address.along {
                    let array = array.get(self.start(address, counters, offsets)..).unwrap_or_default();
                    return self.load_along(axis, array, stride, out);
                }
                let (start, scattered) = self.locate(address, counters, offsets, &mut places[0]);
                if scattered {
                    out.iter_mut().zip(&places[0]).for_each(|(out, &at)| *out = *array.get(at).unwrap_or(&f64::NAN));
                } else {
                    match array.get(start..=start + (out.len() - 1) * address.step) {
                        Some(run) if run.len() == out.len() => out.copy_from_slice(run),
                        Some(run) => vector::copy_strided(run, address.step, out),
                        None => out.fill(f64::NAN),
                    }
                }
            }
            Op::Dot { to, len, operands } => {
                let out = self.split(registers, *to).1;
                for (address, places) in operands.iter().zip(places.iter_mut()) {
                    if let (start, false) = self.locate(address, counters, offsets, places) {
                        places[..out.len()]
                            .iter_mut()
                            .enumerate()
                            .for_each(|(row, at)| *at = start + row * address.step);
                    }
                }
                let [a, b] = operands.each_ref().map(|address| self.source(&address.source));
                vector::dots(*len, a, &places[0][..out.len()], b, &places[1][..out.len()], out);
            }
            Op::Lookup(to, node, at) => {
                let (operands, out) = self.split(registers, *to);
                let Some(Array::Sparse { positions, values }) = self.values.array(*node) else {
                    return out.fill(f64::NAN);
                };
                for (row, out) in out.iter_mut().enumerate() {
                    let cell = positions.iter().zip(at).try_fold(0..values.len(), |cells, (column, &position)| {
                        let wanted = place(operands.at(position, row), u32::MAX as usize)? as u32;
                        let column = &column[cells.clone()];
                        let (first, end) =
                            (column.partition_point(|&at| at < wanted), column.partition_point(|&at| at <= wanted));
                        (first < end).then(|| cells.start + first..cells.start + end)
                    });
                    *out = cell.map_or(f64::NAN, |cell| values[cell.start]);
                }
            }
            Op::Compute(to, formula) => {
                let (operands, out) = self.split(registers, *to);
                compute(*formula, operands, out);
            }
            Op::Select(to, [condition, a, b]) => {
                let (operands, out) = self.split(registers, *to);
                if let &[shared] = operands.all(*condition) {
                    return spread(
                        operands.all(*if shared.is_nan() {
                            condition
                        } else if shared == 0.0 {
                            b
                        } else {
                            a
                        }),
                        out,
                    );
                }
                for (row, out) in out.iter_mut().enumerate() {
                    let condition = operands.at(*condition, row);
                    let taken = operands.at(if condition == 0.0 { *b } else { *a }, row);
                    *out = if condition.is_nan() { condition } else { taken };
                }
            }
            Op::Pick(to, position, items) => {
                let (operands, out) = self.split(registers, *to);
                for (row, out) in out.iter_mut().enumerate() {
                    let item = place(operands.at(*position, row), items.len());
                    *out = item.map_or(f64::NAN, |item| operands.at(items[item], row));
                }
            }
            Op::Spline(to, count, arguments) => {
                let (operands, out) = self.split(registers, *to);
                bspline(*count, *arguments, operands, out);
            }
            Op::Store { formula, first, counters: strides } => {
                let operands = Operands { registers, rows: self.rows.len() };
                compute(*formula, operands, &mut store[self.stored(*first, strides, counters)]);
            }
            Op::Loop { .. } => unreachable!("`execute` runs loops"),
        }
    }

    /// Where the column `first + Σ counter · stride` lies in the store.
    fn stored(&self, first: usize, strides: &[(usize, usize)], counters: &[usize]) -> Range<usize> {
        let column = first + strides.iter().map(|&(counter, stride)| counters[counter] * stride).sum::<usize>();
        column * self.code.chunk..column * self.code.chunk + self.rows.len()
    }

    /// Reads an array that varies over one axis of the domain alone.
    fn load_along(&self, axis: usize, array: &[f64], stride: usize, out: &mut [f64]) {
        let (domain, at) = (&self.code.domain, |position: usize| *array.get(position * stride).unwrap_or(&f64::NAN));
        if !domain.has_runs(axis) {
            return domain.positions(axis, self.rows.clone(), |row, position| out[row] = at(position));
        }
        domain.write_runs(
            axis,
            self.rows.clone(),
            out,
            #[inline(always)]
            |out, first, is_counting| match array.get(first..first + out.len()) {
                _ if !is_counting => fill(out, at(first)),
                Some(run) if stride == 1 => out.copy_from_slice(run),
                _ => out.iter_mut().zip(first..).for_each(|(out, position)| *out = at(position)),
            },
        );
    }

    fn source<'s>(&'s self, source: &'s Source) -> &'s [f64] {
        source.array(self.stages, self.values)
    }

    fn start(&self, address: &Address, counters: &[usize], offsets: &[usize]) -> usize {
        let looped: usize = address.counters.iter().map(|&(counter, stride)| counters[counter] * stride).sum();
        let shared: usize = address.offsets.iter().filter(|at| !at.column).map(|at| offsets[at.id * CHUNK]).sum();
        address.base + looped + shared + self.rows.start * address.step
    }

    /// The place of the first row, and whether the rows are scattered, in which case `places` has each one's.
    fn locate(&self, address: &Address, counters: &[usize], offsets: &[usize], places: &mut [usize]) -> (usize, bool) {
        let start = self.start(address, counters, offsets);
        let places = &mut places[..self.rows.len()];
        if let Some(cells) = &address.cells {
            places.iter_mut().zip(&cells[self.rows.clone()]).for_each(|(at, &cell)| *at = cell as usize);
        } else if let Some((axis, stride)) = address.along {
            self.code.domain.positions(axis, self.rows.clone(), |row, at| places[row] = start + at * stride);
        } else if let Some(column) = address.offsets.iter().find(|at| at.column) {
            places.iter_mut().zip(&offsets[column.id * CHUNK..]).for_each(|(at, offset)| *at = start + offset);
        } else {
            return (start, false);
        }
        (start, true)
    }
}

/// The place from 0 of a position from 1, if it is one of `size`.
#[inline(always)]
fn place(position: f64, size: usize) -> Option<usize> {
    let whole = position as u32;
    let place = (whole as usize).wrapping_sub(1);
    (f64::from(whole) == position && place < size).then_some(place)
}

/// In whole cache lines where it can, since a vectorised loop over a short run is mostly its remainder.
#[inline(always)]
fn fill(out: &mut [f64], value: f64) {
    match out.last_chunk_mut::<8>() {
        Some(last) => *last = [value; 8],
        None => return out.fill(value),
    }
    out.as_chunks_mut::<8>().0.fill([value; 8]);
}

fn spread(from: &[f64], out: &mut [f64]) {
    if from.len() == out.len() { out.copy_from_slice(from) } else { out.fill(from[0]) }
}

#[inline]
fn compute(formula: Formula, operands: Operands, out: &mut [f64]) {
    match formula {
        Formula::Copy(from) => spread(operands.all(from), out),
        Formula::Unary(op, a) => unary(op, operands.all(a), out),
        Formula::Binary(op, a, b) => binary(op, operands.all(a), operands.all(b), out),
        Formula::Bell { x, centre, scale } => {
            vector::bell(operands.at(scale, 0), operands.at(centre, 0), operands.all(x), out)
        }
    }
}

fn bspline(count: usize, arguments: [Register; 5], operands: Operands, out: &mut [f64]) {
    let whole = |index: f64, degree: f64| place(index, count).zip(place(degree + 1.0, count));
    if let [&[index], x, &[lo], &[hi], &[degree]] = arguments.map(|argument| operands.all(argument))
        && let Some((index, degree)) = whole(index, degree)
    {
        return spline::bsplines(index, count, x, (lo, hi), degree, out);
    }
    for (row, out) in out.iter_mut().enumerate() {
        let [index, x, lo, hi, degree] = arguments.map(|argument| operands.at(argument, row));
        *out =
            whole(index, degree).map_or(f64::NAN, |(index, degree)| spline::bspline(index, count, x, lo, hi, degree));
    }
}

fn unary(op: Unary, x: &[f64], out: &mut [f64]) {
    #[inline(always)]
    fn each(x: &[f64], out: &mut [f64], f: impl Fn(f64) -> f64) {
        vectorize(
            #[inline(always)]
            || out.iter_mut().zip(x).for_each(|(out, &x)| *out = f(x)),
        );
    }
    match op {
        _ if out.len() == 1 => out[0] = op.apply(x[0]),
        Unary::Exp => vector::exp(x, out),
        Unary::Log => vector::ln(x, out),
        Unary::Sigmoid => vector::sigmoid(x, out),
        Unary::Softplus => vector::softplus(x, out),
        Unary::Sin => vector::sin(x, out),
        Unary::Cos => vector::cos(x, out),
        Unary::Neg => each(x, out, |x| -x),
        Unary::Not => each(x, out, |x| Unary::Not.apply(x)),
        Unary::Sqrt => each(x, out, f64::sqrt),
        _ => out.iter_mut().zip(x).for_each(|(out, &x)| *out = op.apply(x)),
    }
}

fn binary(op: Binary, a: &[f64], b: &[f64], out: &mut [f64]) {
    #[inline(always)]
    fn each(a: &[f64], b: &[f64], out: &mut [f64], f: impl Fn(f64, f64) -> f64) {
        vectorize(
            #[inline(always)]
            || match (a, b) {
                (&[a], b) => out.iter_mut().zip(b).for_each(|(out, &b)| *out = f(a, b)),
                (a, &[b]) => out.iter_mut().zip(a).for_each(|(out, &a)| *out = f(a, b)),
                (a, b) => out.iter_mut().zip(a.iter().zip(b)).for_each(|(out, (&a, &b))| *out = f(a, b)),
            },
        );
    }
    match (op, b) {
        _ if out.len() == 1 => out[0] = op.apply(a[0], b[0]),
        (Binary::Add, _) => each(a, b, out, |a, b| a + b),
        (Binary::Sub, _) => each(a, b, out, |a, b| a - b),
        (Binary::Mul, _) => each(a, b, out, |a, b| a * b),
        // The reciprocal of a power of two is exact, and multiplying is several times quicker.
        (Binary::Div, &[by]) if by.to_bits() << 12 == 0 && by.recip().is_normal() && by.is_normal() => {
            each(a, &[by.recip()], out, |a, b| a * b)
        }
        (Binary::Div, _) => each(a, b, out, |a, b| a / b),
        (Binary::Eq, _) => each(a, b, out, |a, b| Binary::Eq.apply(a, b)),
        (Binary::Ne, _) => each(a, b, out, |a, b| Binary::Ne.apply(a, b)),
        (Binary::Pow, [2.0]) => each(a, b, out, |a, _| a * a),
        // A polynomial basis: a few multiplications cost far less than a general power.
        (Binary::Pow, &[power]) if power.fract() == 0.0 && (1.0..=16.0).contains(&power) => {
            out.copy_from_slice(a);
            (1..power as usize).for_each(|_| accumulate(Binary::Mul, a, out));
        }
        _ => each(a, b, out, |a, b| op.apply(a, b)),
    }
}

fn accumulate(op: Binary, term: &[f64], total: &mut [f64]) {
    match op {
        _ if term.len() < total.len() => total.iter_mut().for_each(|total| *total = op.apply(*total, term[0])),
        Binary::Add => vector::axpy(1.0, term, total),
        Binary::Mul => total.iter_mut().zip(term).for_each(|(total, term)| *total *= term),
        _ => total.iter_mut().zip(term).for_each(|(total, &term)| *total = op.apply(*total, term)),
    }
}
