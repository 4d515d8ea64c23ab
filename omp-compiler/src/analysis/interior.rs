//! What is the same in every iteration away from the edges of a nest.
//!
//! Boundary conditions, clamped indices and periodic ones all come down to a few values that go
//! one way there. Code that knows this has no branches, and its addresses are linear.

use super::values::{Shape, Values};
use super::{Facts, Interval, Linear, Symbol};
use crate::ir::{BinaryOp, Kernel, Operation, Scalar, Value};

/// A remainder whose quotient is larger depends on the sizes, and not on the loop's form.
const MOST_LAPS: i128 = 2;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Settled {
    Truth(bool),
    /// A minimum or a maximum is always this operand.
    Same(Value),
    /// A remainder is always `dividend - laps * divisor`.
    Less {
        dividend: Value,
        divisor: Value,
        laps: u8,
    },
}

pub(super) fn confine(values: &mut Values, counter: Symbol, Interval { low, high }: Interval) {
    let counter = Linear::symbol(counter);
    let bounds = [Linear::number(high).minus(&counter), counter.plus(-low)];
    for form in bounds.into_iter().flatten() {
        values.symbols.assume(form);
    }
}

/// Records how `value`, which has just been evaluated, always comes out.
pub(super) fn note(kernel: &Kernel, values: &Values, value: Value, facts: &mut Facts) {
    use BinaryOp::{Max, Min, Rem};
    match (settle(kernel, values, value), kernel.operation(value)) {
        (Some(settled), _) => drop(facts.settled.insert(value, settled)),
        (_, Operation::Compare(..) | Operation::Binary(Min | Max | Rem, ..)) => {
            facts.unsettled += 1
        }
        _ => {}
    }
}

fn settle(kernel: &Kernel, values: &Values, value: Value) -> Option<Settled> {
    if kernel.type_of(value).scalar == Scalar::Bool {
        let truth = values.get(value).truth();
        return truth.decide(&values.symbols).map(Settled::Truth);
    }
    let form = |value: Value| match &values.get(value).shape {
        Shape::Integer(form) => Some(form),
        _ => None,
    };
    let own = form(value)?;
    match *kernel.operation(value) {
        Operation::Binary(BinaryOp::Min | BinaryOp::Max, left, right) => {
            let is_same = |operand: &Value| form(*operand) == Some(own);
            [left, right].into_iter().find(is_same).map(Settled::Same)
        }
        Operation::Binary(BinaryOp::Rem, dividend, divisor) if !own.terms.is_empty() => {
            let taken = form(dividend)?.minus(own)?.as_number()?;
            let by = form(divisor)?.as_number()?;
            let laps = (0..=MOST_LAPS).find(|laps| laps * by == taken)?;
            Some(Settled::Less {
                dividend,
                divisor,
                laps: laps as u8,
            })
        }
        _ => None,
    }
}
