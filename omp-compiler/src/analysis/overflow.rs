//! Overflow checks on what a loop accumulates: proving them, and finding those that stay.
//!
//! One that stays makes the order of a sum matter, since a partial sum may overflow where no
//! prefix does, and the other way round.

use std::collections::{HashMap, HashSet};

use super::Facts;
use super::linear::Interval;
use super::recurrence::{Storage, Term};
use crate::ir::structure::walk;
use crate::ir::{BinaryOp, Kernel, Label, Operation, SiteId, Statement, Value, Variable};

/// No statement runs more often than this, which would take decades.
pub(super) const MOST_EXECUTIONS: i128 = 1 << 60;

/// What one step can do to its sum.
pub(super) struct Growth<'a> {
    pub term: &'a Term,
    /// What it adds each time.
    pub change: Interval,
    /// How often it runs in the loops that have ended so far.
    pub times: i128,
}

pub(super) fn repeated(times: i128, trips: i128) -> i128 {
    times.saturating_mul(trips).min(MOST_EXECUTIONS)
}

/// If `variable` is a running sum of the loop: all that it may hold there, and its checks.
pub(super) fn reach(
    (variable, start): (Variable, Interval),
    label: Label,
    growths: &[Growth],
) -> Option<(Interval, Vec<Value>)> {
    let (mut range, mut checks) = (start, Vec::new());
    let storage = Storage::Variable(variable);
    for growth in growths.iter().filter(|own| own.term.storage == storage) {
        growth.term.loops.contains(&label).then_some(())?;
        let Interval { low, high } = growth.change;
        range.low = (range.low).checked_add(low.min(0).checked_mul(growth.times)?)?;
        range.high = (range.high).checked_add(high.max(0).checked_mul(growth.times)?)?;
        checks.extend(growth.term.step.check.map(|check| check.0));
    }
    (!checks.is_empty()).then_some((range, checks))
}

/// A check that is not proved, on a value that comes from an accumulator.
#[derive(Clone, Copy, Debug)]
pub struct Carried {
    pub check: Value,
    pub site: SiteId,
    /// Which operand is the term, if it adds one that does not come from the accumulator.
    term: Option<usize>,
}

pub fn carried(
    kernel: &Kernel,
    facts: &Facts,
    body: &[Statement],
    accumulator: Storage,
) -> Vec<Carried> {
    let is_overflow = |check: &Value| matches!(kernel.operation(*check), Operation::Fits(..));
    let unproved = facts.unproved.iter().copied();
    let unproved = HashMap::<_, _>::from_iter(unproved.filter(|own| is_overflow(&own.0)));
    if unproved.is_empty() {
        return Vec::new();
    }
    let values = descendants(kernel, body, accumulator);
    let mut found = Vec::new();
    walk(body, |statement| {
        if let Statement::Let(check) = *statement
            && let Operation::Fits(op, left, right) = *kernel.operation(check)
            && values.contains(&check)
            && let Some(&site) = unproved.get(&check)
        {
            let term = [left, right].iter().position(|own| !values.contains(own));
            let term = term.filter(|_| op == BinaryOp::Add);
            found.push(Carried { check, site, term });
        }
    });
    found
}

/// The values in `body` that are computed from what `source` holds.
fn descendants(kernel: &Kernel, body: &[Statement], source: Storage) -> HashSet<Value> {
    let (mut values, mut places) = (HashSet::new(), HashSet::from([source]));
    loop {
        let known = places.len();
        walk(body, |statement| match *statement {
            Statement::Let(value) => {
                let descends = match *kernel.operation(value) {
                    Operation::Get(variable) => places.contains(&Storage::Variable(variable)),
                    Operation::Load { memory, .. } => places.contains(&Storage::Memory(memory)),
                    ref other => other.operands().iter().any(|own| values.contains(own)),
                };
                values.extend(descends.then_some(value));
            }
            Statement::Set(variable, value) if values.contains(&value) => {
                places.insert(Storage::Variable(variable));
            }
            Statement::Store { memory, value, .. } if values.contains(&value) => {
                places.insert(Storage::Memory(memory));
            }
            _ => {}
        });
        if places.len() == known {
            return values;
        }
    }
}

/// Whether these checks fail in every order if they do in one: the sum only rises, and no part of it
/// that starts from zero overflows unless the whole does.
pub fn only_rises(kernel: &Kernel, facts: &Facts, checks: &[Carried]) -> bool {
    let mut total = 0i128;
    checks.iter().all(|carried| {
        let scalar = kernel
            .type_of(kernel.operation(carried.check).operands()[0])
            .scalar;
        carried.term.is_some_and(|term| {
            let most = facts
                .most_added
                .get(&carried.check)
                .and_then(|own| own[term]);
            scalar.is_unsigned()
                || most.is_some_and(|most| {
                    total = total.saturating_add(most);
                    total <= Interval::of(scalar).high
                })
        })
    })
}
