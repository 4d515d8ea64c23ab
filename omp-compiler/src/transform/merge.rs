//! Reductions whose variables stay in memory.
//!
//! Each thread works on a copy of the buffer, and later kernels merge the copies in an order that
//! depends only on their number. Atomics serve for integers, whose order never shows.

use super::guards::updates::make_atomic;
use super::parameters::merge::{Keeping, Step};
use super::parameters::plain::Plain;
use super::parameters::{Schedule, Slot};
use super::plain::{builtin, strided_trips, thread_in_group};
use super::{Context, push_rewritten};
use crate::Merge;
use crate::analysis::nest::root_position;
use crate::analysis::recurrence::{Graph, Update, Usage};
use crate::ir::BinaryOp::{Add, Div, Mul, Rem};
use crate::ir::{
    AtomicOp, Block, Builder, Builtin, CompareOp, Kernel, Memory, Operation, Scalar, SiteId,
    Statement, Value,
};

/// Replaces the updates of the merges that the plan leaves to atomics.
pub(super) fn use_atomics(mut kernel: Kernel, context: &Context) -> Kernel {
    let Schedule::Plain(plain) = &context.plan.schedule else {
        return kernel;
    };
    for (merge, keeping) in context.region.merges.iter().zip(&plain.keepings) {
        if !matches!(keeping, Keeping::Copies { .. }) {
            let updates = updates(&kernel, merge).expect("the plan found them");
            kernel = make_atomic(kernel, updates);
        }
    }
    kernel
}

/// The root loop's updates of a merge, if its operator's atomic can make them all.
pub fn updates(kernel: &Kernel, merge: &Merge) -> Option<Vec<Update>> {
    let (op, root) = (merge.integer_op?, root_position(kernel)?);
    AtomicOp::of(op)?;
    let scatter = Graph::new(kernel, &kernel.body[root..=root]).scatter(merge.memory)?;
    let Usage::Scatter(updates) = scatter.usage else {
        return None;
    };
    // The plan has not bounded any other value, such as a term that is negated.
    let steps = updates.iter().flat_map(|update| &update.steps);
    (steps.filter(|step| step.op == op).count() == scatter.steps.len()).then_some(updates)
}

/// Checks that the integers that a merge is about to add have a sum.
fn check_sum(builder: &mut Builder, merge: &Merge, site: SiteId) {
    let zero = builder.number(Scalar::U64, 0);
    let [early, late] =
        [merge.early, merge.late].map(|own| builder.load(merge.scalars[0].1, own, zero));
    let condition = builder.compute(Scalar::Bool, Operation::Fits(Add, early, late));
    builder.push(Statement::Check {
        condition,
        site,
        operands: Vec::new(),
    });
}

pub(super) struct Merger<'a> {
    context: &'a Context<'a>,
    group_size: [u32; 3],
    /// Each with the buffer of all copies, the stride between them, and the site of its check.
    per_thread: Vec<(&'a Merge, Memory, Slot, Option<SiteId>)>,
}

/// A byte's offset in a memory, as `U64`.
type Place = (Memory, Value);

/// Runs `body` for `first`, `first + step` and so on below `end`.
pub(crate) fn strided(
    builder: &mut Builder,
    [first, end, step]: [Value; 3],
    body: impl FnOnce(&mut Builder, Value),
) {
    let has_work = builder.compare(CompareOp::Lt, first, end);
    builder.if_then(has_work, |builder| {
        let (zero, trips) = (
            builder.number(builder.scalar_of(first), 0),
            strided_trips(builder, end, first, step),
        );
        builder.for_range(zero, trips, |builder, trip| {
            let index = advanced(builder, first, trip, step);
            body(builder, index);
        });
    });
}

/// `start + count * step`.
pub(crate) fn advanced(builder: &mut Builder, start: Value, count: Value, step: Value) -> Value {
    let distance = builder.binary(Mul, count, step);
    builder.binary(Add, start, distance)
}

fn run(builder: &mut Builder, block: &Block) {
    block
        .iter()
        .for_each(|statement| builder.push(statement.clone()));
}

pub(crate) fn copy_element(builder: &mut Builder, merge: &Merge, to: Place, from: Place) {
    for (offset, scalar) in &merge.scalars {
        let [to_index, from_index] = [to.1, from.1].map(|start| {
            let byte = builder.binary_with(Add, start, *offset as u64);
            builder.binary_with(Div, byte, scalar.bytes())
        });
        let value = builder.load(*scalar, from.0, from_index);
        builder.store(to.0, to_index, value);
    }
}

/// The offset of an element in the buffer, and in each copy of it.
pub(crate) fn offset_of(builder: &mut Builder, merge: &Merge, element: Value) -> Value {
    let size = builder.number(Scalar::U64, merge.element_bytes as u64);
    advanced(builder, merge.first_byte, element, size)
}

/// This thread's number in the launch, and how many there are.
fn place_in_launch(builder: &mut Builder, group_size: [u32; 3]) -> [Value; 2] {
    let thread = thread_in_group(builder, group_size);
    let [group, groups] =
        [Builtin::Group(0), Builtin::GroupCount(0)].map(|which| builtin(builder, which));
    let [thread, group, groups] =
        [thread, group, groups].map(|value| builder.cast(value, Scalar::U64));
    let size = builder.number(Scalar::U64, group_size.iter().product::<u32>());
    [
        advanced(builder, thread, group, size),
        builder.binary(Mul, groups, size),
    ]
}

/// Moves the accesses of one memory to `to`.
fn redirect(builder: &mut Builder, block: Block, from: Memory, to: Place) {
    let moved = |builder: &mut Builder, memory: &mut Memory, index: &mut Value, of: Value| {
        if *memory == from {
            let skipped = builder.binary_with(Div, to.1, builder.scalar_of(of).bytes());
            let own = builder.cast(*index, Scalar::U64);
            (*memory, *index) = (to.0, builder.binary(Add, skipped, own));
        }
    };
    for mut statement in block {
        match &mut statement {
            Statement::Store {
                memory,
                index,
                value,
                ..
            } => moved(builder, memory, index, *value),
            Statement::Let(value) => {
                let mut operation = builder.kernel.operation(*value).clone();
                if let Operation::Load { memory, index, .. }
                | Operation::Atomic { memory, index, .. } = &mut operation
                {
                    moved(builder, memory, index, *value);
                    builder.kernel.values[*value].operation = operation;
                }
            }
            _ => {}
        }
        push_rewritten(builder, statement, |builder, inner| {
            redirect(builder, inner, from, to)
        });
    }
}

impl<'a> Merger<'a> {
    pub fn new(plain: &Plain, context: &'a Context<'a>) -> Self {
        let each = context.region.merges.iter().zip(&plain.keepings);
        let copied = each.filter_map(|(merge, keeping)| match *keeping {
            Keeping::Copies {
                scratch,
                stride,
                check,
            } => Some((merge, scratch, stride, check)),
            _ => None,
        });
        Self {
            context,
            group_size: plain.group_size,
            per_thread: copied.collect(),
        }
    }

    /// Fills this thread's copies, and gives a `nest` that works on them.
    pub fn start_thread(&self, builder: &mut Builder, mut nest: Block) -> Block {
        let zero = builder.number(Scalar::U64, 0);
        for &(merge, copies, stride, _) in &self.per_thread {
            let [thread, _] = place_in_launch(builder, self.group_size);
            let stride = self.context.extra(builder, stride, Scalar::U64);
            let own = builder.binary(Mul, thread, stride);
            builder.push(Statement::Reserve(merge.early));
            merge
                .identity
                .iter()
                .for_each(|identity| run(builder, identity));
            builder.for_range(zero, merge.count, |builder, element| {
                let offset = offset_of(builder, merge, element);
                let from = if merge.identity.is_some() {
                    (merge.early, zero)
                } else {
                    (merge.memory, offset)
                };
                let to = (copies, builder.binary(Add, own, offset));
                copy_element(builder, merge, to, from);
            });
            nest = builder.block(|builder| redirect(builder, nest, merge.memory, (copies, own)));
        }
        nest
    }

    /// The body of a kernel that merges copies. Each thread takes one element of one result.
    pub fn merge_copies(&self, builder: &mut Builder, step: Step) {
        let [thread, threads] = place_in_launch(builder, [step.group_size, 1, 1]);
        let [zero, one] = [0, 1].map(|number| builder.number(Scalar::U64, number));
        let sources = self.context.extra(builder, step.from, Scalar::U64);
        let results = step
            .to
            .map_or(one, |to| self.context.extra(builder, to, Scalar::U64));
        for &(merge, copies, stride, check) in &self.per_thread {
            let stride = self.context.extra(builder, stride, Scalar::U64);
            let items = builder.binary(Mul, merge.count, results);
            strided(builder, [thread, items, threads], |builder, item| {
                let [result, element] = [Div, Rem].map(|op| builder.binary(op, item, merge.count));
                let offset = offset_of(builder, merge, element);
                let (total, first) = match step.to {
                    Some(_) => (
                        (copies, advanced(builder, offset, result, stride)),
                        builder.binary(Add, result, results),
                    ),
                    None => ((merge.memory, offset), zero),
                };
                builder.push(Statement::Reserve(merge.early));
                builder.push(Statement::Reserve(merge.late));
                copy_element(builder, merge, (merge.early, zero), total);
                strided(builder, [first, sources, results], |builder, source| {
                    let from = (copies, advanced(builder, offset, source, stride));
                    copy_element(builder, merge, (merge.late, zero), from);
                    if let Some(site) = check {
                        check_sum(builder, merge, site);
                    }
                    run(builder, &merge.combine);
                });
                copy_element(builder, merge, total, (merge.early, zero));
            });
        }
    }
}
