//! Keeps a statement from doing harm in an iteration that goes on after one of its checks has failed.

use std::collections::BTreeSet;

use crate::ir::BinaryOp::{And, Div, Or, Rem, Shl, Shr};
use crate::ir::CompareOp::Eq;
use crate::ir::structure::may_trap;
use crate::ir::{Builder, Constant, Memory, Operation, Statement, Value, Variable};
use crate::transform::parameters::unroll::Site;
use crate::transform::redefine;

/// Writes a statement that has no blocks. `confine` gives an access an index that is in range. Atomics,
/// and stores to the `guarded` memories, run only while `holds` is true.
pub fn defuse(
    builder: &mut Builder,
    mut statement: Statement,
    (holds, guarded): (Variable, &BTreeSet<Memory>),
    confine: impl Fn(&mut Builder, Site) -> Value,
) {
    match &mut statement {
        Statement::Store {
            memory,
            index,
            value,
            ..
        } => {
            *index = confine(builder, (*memory, *index, builder.scalar_of(*value)));
            if guarded.contains(memory) {
                let condition = builder.get(holds);
                return builder.if_then(condition, |builder| builder.push(statement));
            }
        }
        &mut Statement::Let(value) if may_trap(&builder.kernel, value) => {
            let mut operation = builder.kernel.operation(value).clone();
            let scalar = builder.scalar_of(value);
            match &mut operation {
                Operation::Load { memory, index, .. } | Operation::Atomic { memory, index, .. } => {
                    *index = confine(builder, (*memory, *index, scalar));
                }
                Operation::Binary(Shl | Shr, _, by) => {
                    *by = builder.binary_with(And, *by, scalar.bits() - 1)
                }
                Operation::Binary(Div | Rem, dividend, by) => {
                    *by = safe_divisor(builder, *dividend, *by)
                }
                _ => {}
            }
            if let Operation::Atomic { .. } = operation {
                let nothing = builder.number(scalar, 0);
                let (found, condition) = (builder.variable(nothing), builder.get(holds));
                builder.if_then(condition, |builder| {
                    let old = builder.compute(scalar, operation);
                    builder.set(found, old);
                });
                let found = builder.get(found);
                return redefine(builder, value, found);
            }
            builder.kernel.values[value].operation = operation;
        }
        _ => {}
    }
    builder.push(statement);
}

/// `divisor`, or 1 where the quotient has no value.
fn safe_divisor(builder: &mut Builder, dividend: Value, divisor: Value) -> Value {
    let scalar = builder.scalar_of(divisor);
    let mut traps = builder.compare_with(Eq, divisor, 0);
    if scalar.is_signed() {
        let is_least = builder.compare_with(Eq, dividend, -Constant::max(scalar).as_integer() - 1);
        let negates = builder.compare_with(Eq, divisor, -1);
        let overflows = builder.binary(And, is_least, negates);
        traps = builder.binary(Or, traps, overflows);
    }
    let one = builder.number(scalar, 1);
    builder.select(traps, one, divisor)
}
