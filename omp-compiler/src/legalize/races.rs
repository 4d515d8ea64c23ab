//! Finds the loads that a driver's compiler must not repeat.
//!
//! C assumes that there is no race, so a compiler may read a location once for a check and again
//! for the access that the check guards. A race in safe code could then go out of bounds.

use std::collections::{HashMap, HashSet};

use crate::ir::structure::walk;
use crate::ir::{
    AtomicOp, BinaryOp, Kernel, Label, Memory, Operation, Space, Statement, Value, Variable,
};

/// What carries a value from one statement to another.
#[derive(PartialEq, Eq, Hash)]
enum Carrier {
    Variable(Variable),
    Memory(Memory),
    Loop(Label),
}

/// The loads of memory that other threads may write, whose results reach an index, a division or
/// what a swap expects.
pub fn loads_to_read_once(kernel: &Kernel) -> HashSet<Value> {
    let (mut pending, mut sources) = guarded_values_and_sources(kernel);
    let (mut seen, mut loads) = (HashSet::new(), HashSet::new());
    while let Some(value) = pending.pop() {
        if !seen.insert(value) {
            continue;
        }
        let carrier = match *kernel.operation(value) {
            Operation::Get(variable) => Carrier::Variable(variable),
            Operation::LoopIndex(label) => Carrier::Loop(label),
            Operation::Load { memory, .. } | Operation::Atomic { memory, .. }
                if matches!(kernel.memories[memory].space, Space::Private { .. }) =>
            {
                Carrier::Memory(memory)
            }
            Operation::Load { memory, .. } => {
                if sources.contains_key(&Carrier::Memory(memory)) {
                    loads.insert(value);
                }
                continue;
            }
            ref operation => {
                pending.extend(operation.operands());
                continue;
            }
        };
        pending.extend(sources.remove(&carrier).unwrap_or_default());
    }
    loads
}

/// The values that may need a check, and the values that go into each carrier.
fn guarded_values_and_sources(kernel: &Kernel) -> (Vec<Value>, HashMap<Carrier, Vec<Value>>) {
    let (mut guarded, mut sources) = (Vec::new(), HashMap::<_, Vec<_>>::new());
    let mut carry = |carrier, value| sources.entry(carrier).or_default().push(value);
    let visit = |statement: &Statement| match *statement {
        Statement::Let(result) => match *kernel.operation(result) {
            Operation::Load { index, .. } => guarded.push(index),
            Operation::Atomic {
                op,
                memory,
                index,
                value,
            } => {
                guarded.push(index);
                // Read twice, it could be another value than the new one was made from.
                if let AtomicOp::CompareExchange(expected) = op {
                    guarded.push(expected);
                }
                carry(Carrier::Memory(memory), value);
            }
            Operation::Binary(BinaryOp::Div | BinaryOp::Rem, dividend, divisor)
                if kernel.type_of(result).scalar.is_integer() =>
            {
                guarded.push(divisor);
                guarded.extend(
                    kernel
                        .type_of(result)
                        .scalar
                        .is_signed()
                        .then_some(dividend),
                );
            }
            _ => {}
        },
        Statement::Store {
            memory,
            index,
            value,
            ..
        } => {
            guarded.push(index);
            carry(Carrier::Memory(memory), value);
        }
        Statement::Set(variable, value) => carry(Carrier::Variable(variable), value),
        Statement::For(ref range) => {
            carry(Carrier::Loop(range.label), range.start);
            carry(Carrier::Loop(range.label), range.end);
        }
        _ => {}
    };
    walk(&kernel.body, visit);
    (guarded, sources)
}
