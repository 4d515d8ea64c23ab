//! Reductions whose variables stay in memory.
//!
//! Each thread works on a copy of the buffer, and later kernels merge the copies in an order that
//! depends only on their number. Atomics serve for integers, whose order never shows.

use super::guards::updates::make_atomic;
use super::parameters::merge::{Privatization, Step};
use super::parameters::plain::Plain;
use super::parameters::{Schedule, Slot};
use super::plain::{builtin, thread_in_group};
use super::{Context, push_rewritten};
use crate::Merge;
use crate::analysis::nest::root_position;
use crate::analysis::recurrence::{Graph, Place, Update, Usage};
use crate::collective::copies::{self, copy_element, offset_of};
use crate::ir::BinaryOp::{Add, Div, Mul, Rem};
use crate::ir::loops::{advanced, strided};
use crate::ir::{
    AtomicOp, Block, Builder, Builtin, Kernel, Memory, Operation, Scalar, SiteId, Statement, Value,
};

/// Replaces the updates of the merges that the plan leaves to atomics.
pub(super) fn use_atomics(mut kernel: Kernel, context: &Context) -> Kernel {
    let Schedule::Plain(plain) = &context.plan.schedule else {
        return kernel;
    };
    for (merge, privatization) in context.region.merges.iter().zip(&plain.privatizations) {
        if !matches!(privatization, Privatization::Copies { .. }) {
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

fn run(builder: &mut Builder, block: &Block) {
    block.iter().for_each(|own| builder.push(own.clone()));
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

/// Writes `block` with each access moved where `moved` says, given its memory, its index and its type.
pub(super) fn redirect(
    builder: &mut Builder,
    block: Block,
    moved: &impl Fn(&mut Builder, Memory, Value, Scalar) -> Option<(Memory, Value)>,
) {
    for mut statement in block {
        if let Some((Place::Element(memory, index, scalar), ..)) =
            Place::touched(&builder.kernel, &statement)
            && let Some(to) = moved(builder, memory, index, scalar)
        {
            statement = moved_to(builder, statement, to);
        }
        push_rewritten(builder, statement, |builder, inner| {
            redirect(builder, inner, moved)
        });
    }
}

pub(super) fn moved_to(
    builder: &mut Builder,
    mut access: Statement,
    to: (Memory, Value),
) -> Statement {
    match &mut access {
        Statement::Store { memory, index, .. } => (*memory, *index) = to,
        Statement::Let(value)
            if let Operation::Load { memory, index, .. }
            | Operation::Atomic { memory, index, .. } =
                &mut builder.kernel.values[*value].operation =>
        {
            (*memory, *index) = to
        }
        _ => unreachable!("it is an access"),
    }
    access
}

impl<'a> Merger<'a> {
    pub fn new(plain: &Plain, context: &'a Context<'a>) -> Self {
        let each = context.region.merges.iter().zip(&plain.privatizations);
        let copied = each.filter_map(|(merge, privatization)| match *privatization {
            Privatization::Copies {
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
            (merge.identity.iter()).for_each(|identity| run(builder, identity));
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
            let moved = |builder: &mut Builder, memory, index, scalar: Scalar| {
                (memory == merge.memory).then(|| {
                    let skipped = builder.binary_with(Div, own, scalar.bytes());
                    let index = builder.cast(index, Scalar::U64);
                    (copies, builder.binary(Add, skipped, index))
                })
            };
            nest = builder.block(|builder| redirect(builder, nest, &moved));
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
                copies::fold(
                    builder,
                    merge,
                    (total, [first, sources, results]),
                    |builder, source| (copies, advanced(builder, offset, source, stride)),
                    |builder| {
                        check.inspect(|site| check_sum(builder, merge, *site));
                        run(builder, &merge.combine);
                    },
                );
            });
        }
    }
}
