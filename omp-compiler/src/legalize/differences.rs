//! Finds the reads of integer totals from which a loop subtracts more than one term, for
//! `Quirks::misvectorises_differences`.

use std::collections::{HashMap, HashSet};

use super::Name;
use crate::ir::structure::{any, outer_assignments, walk};
use crate::ir::{BinaryOp, Block, Kernel, Operation, Statement, UnaryOp, Value};

/// How many terms a value adds and subtracts, once a driver has flattened its sums.
#[derive(Clone, Copy)]
struct Terms {
    added: u8,
    subtracted: u8,
}

impl Terms {
    const NONE: Self = Self::added(0);
    const ONE: Self = Self::added(1);

    const fn added(added: u8) -> Self {
        Self {
            added,
            subtracted: 0,
        }
    }

    fn negated(self) -> Self {
        Self {
            added: self.subtracted,
            subtracted: self.added,
        }
    }

    fn combine(self, other: Self, counts: fn(u8, u8) -> u8) -> Self {
        Self {
            added: counts(self.added, other.added),
            subtracted: counts(self.subtracted, other.subtracted),
        }
    }
}

pub fn reads(kernel: &Kernel) -> HashSet<Value> {
    let mut found = HashSet::new();
    walk(&kernel.body, |statement| match statement {
        Statement::For(range) => found.extend(in_loop(kernel, &range.body, Some(range.index))),
        Statement::Loop { body, .. } => found.extend(in_loop(kernel, body, None)),
        _ => {}
    });
    found
}

/// A total is a variable from outside the loop, or memory at an index that the loop doesn't move.
fn in_loop(kernel: &Kernel, body: &Block, counter: Option<Value>) -> Vec<Value> {
    // A driver may unroll an inner loop, which repeats its one term.
    let may_repeat = any(
        body,
        |statement| matches!(statement, Statement::For(inner) if kernel.as_constant(inner.end).is_some()),
    );
    let carried = outer_assignments(body);
    let mut moving = HashSet::<Name>::from_iter(counter.map(Name::Value));
    moving.extend(carried.iter().copied().map(Name::Variable));
    let (mut terms, mut reads, mut totals) = (HashMap::new(), Vec::new(), HashSet::new());
    walk(body, |statement| {
        let (place, value, is_total) = match *statement {
            Statement::Let(value) => {
                let operation = kernel.operation(value);
                let place = match *operation {
                    Operation::Get(variable) => Some(Name::Variable(variable)),
                    Operation::Load { memory, .. } => Some(Name::Memory(memory)),
                    _ => None,
                };
                let own = place.map_or_else(
                    || terms_of(kernel, operation, &terms),
                    |place| terms.get(&place).copied().unwrap_or(Terms::ONE),
                );
                terms.insert(Name::Value(value), own);
                let operands = operation.operands().into_iter().map(Name::Value);
                if operands.chain(place).any(|name| moving.contains(&name)) {
                    moving.insert(Name::Value(value));
                }
                return reads.extend(place.map(|place| (place, value)));
            }
            Statement::Set(variable, value) => {
                if moving.contains(&Name::Value(value)) {
                    moving.insert(Name::Variable(variable));
                }
                (Name::Variable(variable), value, carried.contains(&variable))
            }
            Statement::Store {
                memory,
                index,
                value,
                ..
            } if !moving.contains(&Name::Value(index)) => (Name::Memory(memory), value, true),
            _ => return,
        };
        let own = terms
            .get(&Name::Value(value))
            .copied()
            .unwrap_or(Terms::ONE);
        let held = terms.entry(place).or_insert(own);
        *held = held.combine(own, u8::max);
        let ty = kernel.type_of(value);
        let subtracts_several = own.subtracted > u8::from(!may_repeat);
        if is_total && subtracts_several && ty.lanes == 1 && ty.scalar.is_integer() {
            totals.insert(place);
        }
    });
    reads.retain(|(place, _)| totals.contains(place));
    reads.into_iter().map(|(_, value)| value).collect()
}

fn terms_of(kernel: &Kernel, operation: &Operation, known: &HashMap<Name, Terms>) -> Terms {
    let of = |value| {
        known
            .get(&Name::Value(value))
            .copied()
            .unwrap_or(Terms::ONE)
    };
    let scaled = |value, factor| {
        let factor = (kernel.as_constant(factor)).filter(|own| own.scalar().is_integer())?;
        // An unsigned factor with its top bit set is a negative one to a driver.
        Some(match factor.as_integer() >> (factor.scalar().bits() - 1) {
            0 => of(value),
            _ => of(value).negated(),
        })
    };
    match *operation {
        Operation::Constant(_) => Terms::NONE,
        Operation::Binary(BinaryOp::Add, left, right) => {
            of(left).combine(of(right), u8::saturating_add)
        }
        Operation::Binary(BinaryOp::Sub, left, right) => {
            of(left).combine(of(right).negated(), u8::saturating_add)
        }
        Operation::Binary(BinaryOp::Mul, left, right)
            if let Some(terms) = scaled(left, right).or(scaled(right, left)) =>
        {
            terms
        }
        Operation::Unary(UnaryOp::Neg | UnaryOp::Not, value) => of(value).negated(),
        Operation::Binary(BinaryOp::Shl, value, _) | Operation::Cast(value) => of(value),
        Operation::Select {
            then, otherwise, ..
        } => of(then).combine(of(otherwise), u8::max),
        _ => Terms::ONE,
    }
}
