//! The plain schedule: every thread runs the whole region, but only its share of each parallel loop.
//!
//! Loops stay where they are, so each thread meets its iterations in their serial order.

use std::collections::HashMap;

use super::histogram::Privatizer;
use super::merge::Merger;
use super::parameters::Purpose;
use super::parameters::merge::Step;
use super::parameters::plain::{Axis, Division, Plain, Spread};
use super::prefixes::{Phase, Prefixer};
use super::reduction::Reducer;
use super::report::{LAST_ORDINAL, Watch, order};
use super::{Context, Stage, contraction, push_rewritten, redefine, reopen, rows, tiles};
use crate::DeviceClass;
use crate::analysis::nest::root_position;
use crate::ir::loops::strided_trips;
use crate::ir::structure::replace_jump;
use crate::ir::walk::walk_mut;
use crate::ir::{
    BinaryOp, Block, Builder, Builtin, CompareOp, For, Kernel, Label, Operation, Scalar, Statement,
    Value,
};

pub(super) fn serial(mut kernel: Kernel, context: &Context) -> Stage {
    kernel.group_size = Some([1; 3]);
    drop_directives(&mut kernel.body);
    let (mut builder, body) = reopen(kernel);
    let watch = watch(&mut builder, false, context);
    let label = watch.scope;
    builder.push(Statement::Scope { label, body });
    finish(builder, watch)
}

pub(super) fn run(mut kernel: Kernel, plain: &Plain, context: &Context) -> Stage {
    if let Division::Contraction(plan) = &plain.division {
        return contraction::run(kernel, plan, context);
    }
    let root = root_position(&kernel).expect("the plain schedule has a shared loop");
    let reducer = Reducer::new(&kernel, context);
    let merger = Merger::new(plain, context);
    let prefixer = Prefixer::new(&kernel, plain);
    drop_directives(&mut kernel.body);
    match context.purpose {
        Purpose::Totals => totals(kernel, root, &prefixer, plain, context),
        Purpose::Merge(step) => merge(kernel, root, &merger, step, context),
        _ => shared(kernel, root, (&reducer, &merger, &prefixer), plain, context),
    }
}

pub(super) fn drop_directives(block: &mut Block) {
    walk_mut(block, &mut |statement| {
        if let Statement::For(range) = statement {
            range.sharing = None;
        }
    });
}

pub(super) fn builtin(builder: &mut Builder, builtin: Builtin) -> Value {
    builder.compute(Scalar::U32, Operation::Builtin(builtin))
}

pub(super) fn thread_in_group(builder: &mut Builder, group_size: [u32; 3]) -> Value {
    let mut thread = builder.number(Scalar::U32, 0);
    for (axis, side) in group_size.into_iter().enumerate().rev() {
        let place = builtin(builder, Builtin::ThreadInGroup(axis));
        thread = builder.binary_with(BinaryOp::Mul, thread, side);
        thread = builder.binary(BinaryOp::Add, thread, place);
    }
    thread
}

pub(super) fn watch(builder: &mut Builder, is_later_kernel: bool, context: &Context) -> Watch {
    let defers = context.plan.faults.deferred.is_some();
    let first = if is_later_kernel || defers {
        LAST_ORDINAL
    } else {
        0
    };
    let first = builder.number(Scalar::U64, first);
    Watch {
        scope: builder.label(),
        ordinal: builder.variable(first),
        is_later_kernel,
    }
}

pub(super) fn finish(builder: Builder, watch: Watch) -> Stage {
    Stage {
        kernel: builder.finish(),
        watch: Some(watch),
    }
}

/// The kernel that runs the prologue and the nest.
fn shared(
    mut kernel: Kernel,
    root: usize,
    (reducer, merger, prefixer): (&Reducer, &Merger, &Prefixer),
    plain: &Plain,
    context: &Context,
) -> Stage {
    let mut privatizer = Privatizer::new(&mut kernel, &plain.histograms, plain.group_size, context);
    let (mut builder, mut prologue) = reopen(kernel);
    builder.kernel.group_size = Some(plain.group_size);
    prologue.truncate(root + 1);
    let nest = prologue.split_off(root);
    let watch = watch(&mut builder, false, context);
    let results = reducer.declare_results(&mut builder);
    privatizer.start(&mut builder);
    let body = builder.block(|builder| {
        prologue
            .into_iter()
            .for_each(|statement| builder.push(statement));
        let starts = prefixer.starts(builder, Phase::Real);
        reducer.clauses().start(builder);
        prefixer.clauses.set(builder, &starts);
        let nest = order::number(builder, nest, 1, watch, context);
        let nest = merger.start_thread(builder, nest);
        let nest = builder.block(|builder| privatizer.redirect(builder, nest));
        match &plain.division {
            Division::Iterations(axes, spread) => {
                let shares = shares(builder, axes, plain.group_size, context);
                Sharer {
                    shares,
                    spread: *spread,
                }
                .block(builder, nest);
            }
            Division::Tiles(plan) => tiles::run(builder, nest, plan, context),
            Division::Rows(plan) => rows::run(builder, nest, plan, watch, context),
            Division::Contraction(_) => unreachable!("each of its results has its own prologue"),
        }
        prefixer.end(builder, Phase::Real);
        reducer.keep(builder, &results);
    });
    let label = watch.scope;
    builder.push(Statement::Scope { label, body });
    privatizer.finish(&mut builder);
    reducer.store_partials(&mut builder, &results);
    finish(builder, watch)
}

/// The kernel that finds what each thread's run adds to the reductions that have overflow checks.
fn totals(
    kernel: Kernel,
    root: usize,
    prefixer: &Prefixer,
    plain: &Plain,
    context: &Context,
) -> Stage {
    let Division::Iterations(axes, spread) = &plain.division else {
        unreachable!("each thread has a run")
    };
    let (mut builder, mut body) = reopen(kernel);
    builder.kernel.name += "_totals";
    builder.kernel.group_size = Some(plain.group_size);
    body.truncate(root + 1);
    let nest = body.split_off(root);
    let watch = watch(&mut builder, false, context);
    body.extend(builder.block(|builder| {
        let starts = prefixer.starts(builder, Phase::Totals);
        prefixer.clauses.set(builder, &starts);
        let nest = prefixer.without_effects(builder, nest, context.region);
        // A fault counts as the next iteration's. It stops later ones, and loses to the real run's.
        let nest = order::number(builder, nest, 2, watch, context);
        let shares = shares(builder, axes, plain.group_size, context);
        Sharer {
            shares,
            spread: *spread,
        }
        .block(builder, nest);
        prefixer.end(builder, Phase::Totals);
    }));
    let label = watch.scope;
    builder.push(Statement::Scope { label, body });
    finish(builder, watch)
}

/// A kernel that merges the threads' copies of the reductions in memory.
fn merge(kernel: Kernel, root: usize, merger: &Merger, step: Step, context: &Context) -> Stage {
    let (mut builder, mut prologue) = reopen(kernel);
    builder.kernel.name += if step.to.is_some() { "_fold" } else { "_merge" };
    builder.kernel.group_size = Some([step.group_size, 1, 1]);
    prologue.truncate(root);
    let watch = watch(&mut builder, true, context);
    prologue.extend(builder.block(|builder| merger.merge_copies(builder, step)));
    builder.push(Statement::Scope {
        label: watch.scope,
        body: prologue,
    });
    finish(builder, watch)
}

/// This thread's place among those that share one loop.
#[derive(Clone, Copy)]
pub(super) struct Share {
    pub place: Value,
    pub threads: Value,
}

fn shares(
    builder: &mut Builder,
    axes: &[Axis],
    group_size: [u32; 3],
    context: &Context,
) -> HashMap<Label, Share> {
    let mut shares = HashMap::new();
    // A CPU's vectoriser sees that neighbouring threads are adjacent only if the sum can't wrap.
    let is_cpu = context.target.class == DeviceClass::Cpu;
    let scalar = if is_cpu { Scalar::U64 } else { Scalar::U32 };
    let mut rest = builtin(builder, Builtin::Group(0));
    for (at, axis) in axes.iter().enumerate() {
        let groups = context.extra(builder, axis.groups, Scalar::U32);
        let mut group = rest;
        if at + 1 < axes.len() {
            group = builder.binary(BinaryOp::Rem, rest, groups);
            rest = builder.binary(BinaryOp::Div, rest, groups);
        }
        let side = group_size.get(at).copied().unwrap_or(1);
        let group = builder.cast(group, scalar);
        let mut place = builder.binary_with(BinaryOp::Mul, group, side);
        if side > 1 {
            let thread = builtin(builder, Builtin::ThreadInGroup(at));
            let thread = builder.cast(thread, scalar);
            place = builder.binary(BinaryOp::Add, place, thread);
        }
        let threads = builder.binary_with(BinaryOp::Mul, groups, side);
        shares.insert(axis.label, Share { place, threads });
    }
    context.add_twins(shares)
}

pub(super) struct Sharer {
    pub shares: HashMap<Label, Share>,
    pub spread: Spread,
}

/// `end - start` for `start <= end`, in an unsigned type of at least 32 bits.
pub(super) fn distance(builder: &mut Builder, start: Value, end: Value) -> Value {
    let unsigned = builder.scalar_of(start).unsigned();
    let difference = builder.binary(BinaryOp::Sub, end, start);
    let difference = builder.cast(difference, unsigned);
    builder.cast(difference, unsigned.max(Scalar::U32))
}

/// How many iterations `start..end` has.
pub(super) fn trips(builder: &mut Builder, start: Value, end: Value) -> Value {
    let end = builder.binary(BinaryOp::Max, start, end);
    distance(builder, start, end)
}

/// Makes the loop's index stand for its iteration number `offset`.
pub(super) fn index_at(builder: &mut Builder, start: Value, offset: Value) -> Value {
    let offset = builder.cast(offset, builder.scalar_of(start));
    builder.binary(BinaryOp::Add, start, offset)
}

impl Sharer {
    pub fn block(&self, builder: &mut Builder, block: Block) {
        for statement in block {
            match statement {
                Statement::For(range) if self.shares.contains_key(&range.label) => {
                    self.share(builder, range)
                }
                other => {
                    push_rewritten(builder, other, |builder, block| self.block(builder, block))
                }
            }
        }
    }

    fn share(&self, builder: &mut Builder, mut range: For) {
        let count = trips(builder, range.start, range.end);
        let counter = builder.scalar_of(count);
        let Share { place, threads } = self.shares[&range.label];
        let [place, threads] = [place, threads].map(|value| builder.cast(value, counter));
        let label = range.label;
        let mut body = std::mem::take(&mut range.body);
        if self.spread == Spread::Once {
            replace_jump(
                &mut body,
                &Statement::Continue(label),
                &[Statement::Break(label)],
            );
        }
        let (index, start) = (range.index, range.start);
        let iteration = |builder: &mut Builder, offset: Value| {
            let own = index_at(builder, start, offset);
            redefine(builder, index, own);
            self.block(builder, body);
        };
        let has_work = builder.compare(CompareOp::Lt, place, count);
        builder.if_then(has_work, |builder| {
            if self.spread == Spread::Once {
                let body = builder.block(|builder| iteration(builder, place));
                return builder.push(Statement::Scope { label, body });
            }
            let (first, step, trips) = match self.spread {
                Spread::Chunked => chunk(builder, count, place, threads),
                _ => (
                    place,
                    threads,
                    strided_trips(builder, count, place, threads),
                ),
            };
            range.start = builder.number(counter, 0);
            range.end = trips;
            range.index = builder.compute(counter, Operation::LoopIndex(label));
            range.unroll = false;
            range.body = builder.block(|builder| {
                let skipped = builder.binary(BinaryOp::Mul, range.index, step);
                let offset = builder.binary(BinaryOp::Add, first, skipped);
                iteration(builder, offset);
            });
            builder.push(Statement::For(range));
        });
    }
}

/// The start, step and length of a thread's run. The first `count % threads` runs are one longer.
fn chunk(
    builder: &mut Builder,
    count: Value,
    place: Value,
    threads: Value,
) -> (Value, Value, Value) {
    let short = builder.binary(BinaryOp::Div, count, threads);
    let longer = builder.binary(BinaryOp::Rem, count, threads);
    let before = builder.binary(BinaryOp::Mul, place, short);
    let longer_before = builder.binary(BinaryOp::Min, place, longer);
    let first = builder.binary(BinaryOp::Add, before, longer_before);
    let step = builder.number(builder.scalar_of(count), 1);
    (first, step, strided_trips(builder, count, place, threads))
}
