//! Turns the load, the steps and the store of an update into atomics.

use std::collections::{BTreeSet, HashSet};

use crate::Region;
use crate::analysis::recurrence::{Graph, Key, Step, Update};
use crate::ir::{
    AtomicOp, BinaryOp, Block, Builder, CompareOp, Kernel, Operation, Statement, UnaryOp, Value,
};
use crate::transform::{push_rewritten, reopen};

/// `loads` has the load of each update.
pub(super) fn guard(mut region: Region, loads: &BTreeSet<Key>) -> Region {
    let graph = Graph::of_region(&region);
    let updates = region.kernel.buffers().flat_map(|own| graph.updates(own));
    let updates = Vec::from_iter(updates.filter(|update| loads.contains(&update.load)));
    region.kernel = make_atomic(region.kernel, updates);
    region
}

pub fn make_atomic(kernel: Kernel, updates: Vec<Update>) -> Kernel {
    let dropped = (updates.iter().flat_map(|own| own.values.iter().copied())).collect();
    let (mut builder, body) = reopen(kernel);
    Rewriter { updates, dropped }.block(&mut builder, body);
    builder.finish()
}

struct Rewriter {
    updates: Vec<Update>,
    dropped: HashSet<Value>,
}

impl Rewriter {
    fn block(&self, builder: &mut Builder, block: Block) {
        for statement in block {
            let ends_here = |update: &&Update| match statement {
                Statement::Store {
                    memory,
                    index,
                    value,
                    ..
                } => update.condition.is_none() && update.store == (memory, index, value),
                Statement::If { condition, .. } => update.condition == Some(condition),
                _ => false,
            };
            if let Some(update) = self.updates.iter().find(ends_here) {
                write_update(builder, update);
            } else if !matches!(statement, Statement::Let(value) | Statement::Set(_, value) | Statement::Check { condition: value, .. }
                if self.dropped.contains(&value))
            {
                push_rewritten(builder, statement, |builder, inner| {
                    self.block(builder, inner)
                });
            }
        }
    }
}

/// Steps of several kinds take one atomic, since another thread's can't come between them.
fn write_update(builder: &mut Builder, update: &Update) {
    let steps = &update.steps;
    if steps.iter().all(|own| own.kind() == steps[0].kind()) {
        return steps
            .iter()
            .for_each(|own| write_step(builder, update, own));
    }
    let operands = Vec::from_iter(steps.iter().map(|own| operand(builder, update, own)));
    let each = || steps.iter().zip(operands.iter().copied());
    let mut old = swap_until_alone(builder, update.load, |builder, old| {
        each().fold(old, |old, (step, operand)| {
            apply(builder, step, old, operand)
        })
    });
    for (step, operand) in each() {
        check(builder, step, old, operand);
        old = apply(builder, step, old, operand);
    }
}

fn operand(builder: &mut Builder, update: &Update, step: &Step) -> Value {
    let operand = builder.cast(step.operand, builder.scalar_of(update.load.2));
    (step.factor).map_or(operand, |factor| {
        builder.binary(BinaryOp::Mul, operand, factor)
    })
}

fn write_step(builder: &mut Builder, update: &Update, step: &Step) {
    let (scalar, operand) = (
        builder.scalar_of(update.load.2),
        operand(builder, update, step),
    );
    let native = AtomicOp::of(step.kind()).filter(|op| scalar.is_integer() || *op == AtomicOp::Add);
    let old = match native {
        Some(op) if step.op == BinaryOp::Sub => {
            let negated = builder.unary(UnaryOp::Neg, operand);
            builder.atomic(op, (update.load.0, update.load.1), negated)
        }
        Some(op) => builder.atomic(op, (update.load.0, update.load.1), operand),
        None => swap_until_alone(builder, update.load, |builder, old| {
            apply(builder, step, old, operand)
        }),
    };
    check(builder, step, old, operand);
}

fn apply(builder: &mut Builder, step: &Step, old: Value, operand: Value) -> Value {
    if step.beats.is_none() {
        return builder.binary(step.op, old, operand);
    }
    let [low, high] = match step.op {
        BinaryOp::Max => [old, operand],
        _ => [operand, old],
    };
    let replaces = builder.compare(CompareOp::Lt, low, high);
    builder.select(replaces, operand, old)
}

fn check(builder: &mut Builder, step: &Step, old: Value, operand: Value) {
    if let Some((condition, site)) = step.check {
        // A plan knows the check by this value.
        builder.kernel.values[condition].operation = Operation::Fits(step.op, old, operand);
        builder.push(Statement::Let(condition));
        builder.push(Statement::Check {
            condition,
            site,
            operands: Vec::new(),
        });
    }
}

/// Gives the old value. The first guess is zero, since a plain load would race.
fn swap_until_alone(
    builder: &mut Builder,
    load: Key,
    change: impl FnOnce(&mut Builder, Value) -> Value,
) -> Value {
    let scalar = builder.scalar_of(load.2);
    let bits = if scalar.is_float() {
        scalar.unsigned()
    } else {
        scalar
    };
    let zero = builder.number(bits, 0);
    let (seen, label) = (builder.variable(zero), builder.label());
    let body = builder.block(|builder| {
        let guess = builder.get(seen);
        let old = builder.bitcast(guess, scalar);
        let new = change(builder, old);
        let new = builder.bitcast(new, bits);
        let found = builder.atomic(AtomicOp::CompareExchange(guess), (load.0, load.1), new);
        builder.set(seen, found);
        let swapped = builder.compare(CompareOp::Eq, found, guess);
        builder.if_then(swapped, |builder| builder.push(Statement::Break(label)));
    });
    builder.push(Statement::Loop { label, body });
    let old = builder.get(seen);
    builder.bitcast(old, scalar)
}
