//! Runs plain arithmetic on one row, where setting up the columns would cost more than the sums.

use super::Values;
use super::code::{Address, Code, Formula, Op, Slot};
use super::stage::Stage;

const REGISTERS: usize = 16;

/// The first output on the first row. None if the code needs the full machine.
pub fn run(code: &Code, stages: &[Stage], values: &Values) -> Option<f64> {
    let Slot::Register(result) = code.results[0] else { return None };
    let mut registers = [0.0; REGISTERS];
    for op in &code.body {
        let read = |id: usize| registers.get(id).copied();
        let (to, value) = match op {
            Op::Constant(to, value) => (to, *value),
            Op::Load(to, Address { source, base, along: None, offsets, cells: None, .. }) if offsets.is_empty() => {
                (to, *source.array(stages, values).get(*base)?)
            }
            Op::Compute(to, Formula::Copy(from)) => (to, read(from.id)?),
            Op::Compute(to, Formula::Unary(op, a)) => (to, op.apply(read(a.id)?)),
            Op::Compute(to, Formula::Binary(op, a, b)) => (to, op.apply(read(a.id)?, read(b.id)?)),
            _ => return None,
        };
        *registers.get_mut(to.id)? = value;
    }
    registers.get(result.id).copied()
}
