//! The contraction schedule: a thread computes a tile of results, which share what they load.
//!
//! Results past the edge repeat the last real one, and are not stored, so the body only ever sees
//! the data of a real iteration. A result that a gate stops goes through the reduction loop with
//! the others, skipping only what could trap, and is then run again as it is written, which drops
//! that work.

mod cpu;
mod ending;
mod fetcher;
mod gpu;
mod job;
mod lanes;
mod pack;
mod replica;
mod survey;
mod tensor;

use super::parameters::Purpose;
use super::parameters::contraction::{Contraction, REDUCTION, Tile, roles, way_to};
use super::plain::watch;
use super::reduction::Reducer;
use super::report::{Watch, order};
use super::{Context, Stage, reopen};
use crate::analysis::nest::{root_position, root_reductions};
use crate::analysis::parts::Parts;
use crate::collective::Partials;
use crate::ir::{BinaryOp, Builder, Kernel, Operation, Statement, Value};
use job::{Job, Nest};

pub(super) fn run(kernel: Kernel, plan: &Contraction, context: &Context) -> Stage {
    let (reducer, reductions) = (
        Reducer::new(&kernel, context),
        root_reductions(&kernel).to_vec(),
    );
    let (mut builder, mut body) = reopen(kernel);
    let watch = context.report.map(|_| watch(&mut builder, false, context));
    if let Some(watch) = watch {
        body = order::number(&mut builder, body, 1, watch, context);
    }
    let results = reducer.declare_results(&mut builder);
    let started = builder.finish();
    let mut source = Kernel {
        body,
        ..started.clone()
    };
    // Each result has its own copy of the prologue, but all of a thread's add to the same variables.
    let root = root_position(&source).expect("a contraction has a shared loop");
    let is_reduced = |one: &Statement| matches!(one, Statement::Declare(own) | Statement::Set(own, _) if reductions.iter().any(|it| it.variable == *own));
    let prologue = Vec::from_iter(source.body.drain(..root));
    source
        .body
        .splice(..0, prologue.iter().filter(|one| !is_reduced(one)).cloned());
    let parts = Parts::split(&source, plan.axes[REDUCTION].loops[0].label);
    let parts = parts.expect("the planner split the same nest");
    let way = plan
        .assignment
        .map(|own| way_to(&source, &parts.step, own).expect("the planner found the same way"));
    let nest = Nest {
        source: &source,
        parts,
        way: way.unwrap_or_default(),
        plan,
        context,
        roles: roles(&plan.operands, &plan.cells),
        totals: Partials::stored_in(
            &source,
            plan.split.as_ref().map_or(&[], |split| &split.totals),
        ),
    };
    let mut written = Builder::new(started);
    let builder = &mut written;
    builder.open_block();
    if !reductions.is_empty() {
        prologue
            .into_iter()
            .for_each(|statement| builder.push(statement));
        reducer.clauses().start(builder);
    }
    let job = Job::new(builder, &nest);
    match (context.purpose, &plan.tile, &plan.split) {
        (Purpose::Gather, _, Some(split)) => ending::gather(builder, job, split),
        (Purpose::Pack(number), Tile::Tensor(tile), _) => {
            let side = number % 2;
            let factor = &tile.terms[number / 2].0[side];
            let packing = factor.packing.as_ref().expect("the plan packs it");
            pack::write(builder, job, side, factor, packing);
        }
        (_, Tile::Gpu(tile), _) => gpu::write(builder, job, *tile),
        (_, Tile::Cpu(tile), _) => cpu::write(builder, job, *tile),
        (_, Tile::Tensor(tile), _) => tensor::write(builder, job, tile),
    }
    reducer.keep(builder, &results);
    let body = builder.close_block();
    match watch {
        Some(Watch { scope: label, .. }) => builder.push(Statement::Scope { label, body }),
        None => body
            .into_iter()
            .for_each(|statement| builder.push(statement)),
    }
    reducer.store_partials(builder, &results);
    Stage {
        kernel: written.finish(),
        watch,
    }
}

fn div_ceil(builder: &mut Builder, count: Value, by: u32) -> Value {
    let padded = builder.binary_with(BinaryOp::Add, count, by - 1);
    builder.binary_with(BinaryOp::Div, padded, by)
}

/// `count`, rounded up to a multiple of `unit`.
fn padded(builder: &mut Builder, count: Value, unit: u32) -> Value {
    let units = div_ceil(builder, count, unit);
    builder.binary_with(BinaryOp::Mul, units, unit)
}

/// `value * factor + addend`.
fn scaled(builder: &mut Builder, value: Value, factor: u32, addend: Value) -> Value {
    let product = builder.binary_with(BinaryOp::Mul, value, factor);
    builder.binary(BinaryOp::Add, product, addend)
}

/// Splits `number` into its remainder and its quotient.
fn split(builder: &mut Builder, number: Value, by: u32) -> [Value; 2] {
    [BinaryOp::Rem, BinaryOp::Div].map(|op| builder.binary_with(op, number, by))
}

/// Takes the lowest digit off `number`.
fn take_digit(builder: &mut Builder, number: &mut Value, radix: Value) -> Value {
    let digit = builder.binary(BinaryOp::Rem, *number, radix);
    *number = builder.binary(BinaryOp::Div, *number, radix);
    digit
}

fn repeat(builder: &mut Builder, count: Value, body: impl FnOnce(&mut Builder, Value)) {
    let zero = builder.number(builder.scalar_of(count), 0);
    builder.for_range(zero, count, body);
}

/// Writes `body` under the condition, if there is one.
fn provided(builder: &mut Builder, condition: Option<Value>, body: impl FnOnce(&mut Builder)) {
    match condition {
        Some(condition) => builder.if_then(condition, body),
        None => body(builder),
    }
}

/// A scalar is its own only lane.
fn lane(builder: &mut Builder, vector: Value, lane: u32) -> Value {
    match builder.kernel.operation(vector) {
        _ if builder.kernel.type_of(vector).lanes == 1 => vector,
        Operation::Compose(scalars) => scalars[lane as usize],
        _ => builder.compute(
            builder.scalar_of(vector),
            Operation::Extract { vector, lane },
        ),
    }
}

fn compose(builder: &mut Builder, scalars: Vec<Value>) -> Value {
    let ty = builder.scalar_of(scalars[0]).vector(scalars.len() as u32);
    builder.compute(ty, Operation::Compose(scalars))
}
