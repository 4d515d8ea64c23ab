//! Histograms: a group's atomics go to its own copies of a buffer, in local memory.
//!
//! The copies of an element lie side by side, and a thread always uses the same one.

use super::merge::redirect;
use super::parameters::histogram::{Histogram, Histograms, Window};
use super::plain::thread_in_group;
use super::window::Cache;
use super::{Context, add_memory};
use crate::ir::BinaryOp::{Add, And, Rem};
use crate::ir::loops::{advanced, strided};
use crate::ir::{
    AtomicOp, BinaryOp, Block, Builder, CompareOp, Constant, Kernel, Memory, Operation, Scalar,
    Space, Statement, Value, Variable,
};

pub(super) struct Privatizer<'a> {
    context: &'a Context<'a>,
    group_size: [u32; 3],
    /// Each with its copies.
    histograms: Vec<(&'a Histogram, Memory)>,
    windows: &'a [Window],
    caches: Vec<Cache<'a>>,
}

impl<'a> Privatizer<'a> {
    pub fn new(
        kernel: &mut Kernel,
        histograms: &'a Histograms,
        group_size: [u32; 3],
        context: &'a Context<'a>,
    ) -> Self {
        let with_copies = |histogram: &'a Histogram| {
            let bytes = histogram.capacity * histogram.copies * histogram.scalar.bytes();
            let space = Space::Local { bytes };
            (
                histogram,
                add_memory(kernel, "histogram", space, Some(histogram.scalar)),
            )
        };
        Self {
            context,
            group_size,
            histograms: histograms.whole.iter().map(with_copies).collect(),
            windows: &histograms.windows,
            caches: Vec::new(),
        }
    }

    /// Has the group's threads share out the numbers below `end`.
    fn share(&self, builder: &mut Builder, end: Value, visit: impl FnOnce(&mut Builder, Value)) {
        let thread = thread_in_group(builder, self.group_size);
        let threads = builder.number(Scalar::U32, self.group_size.iter().product::<u32>());
        strided(builder, [thread, end, threads], visit);
    }

    pub fn start(&mut self, builder: &mut Builder) {
        let windows = self.windows.iter();
        self.caches =
            Vec::from_iter(windows.map(|own| Cache::start(builder, own, self.group_size)));
        for &(histogram, copies) in &self.histograms {
            let end = builder.number(Scalar::U32, histogram.capacity * histogram.copies);
            self.share(builder, end, |builder, index| {
                let identity = builder.constant(Constant::identity(histogram.op, histogram.scalar));
                builder.store(copies, index, identity);
            });
        }
        self.barrier(builder);
    }

    fn barrier(&self, builder: &mut Builder) {
        if !(self.histograms.is_empty() && self.windows.is_empty()) {
            builder.push(Statement::Barrier);
        }
    }

    /// The place of a copy of `element`. `which` may be any number.
    fn place(builder: &mut Builder, histogram: &Histogram, element: Value, which: Value) -> Value {
        let which = builder.binary_with(Rem, which, histogram.copies);
        let element = builder.cast(element, Scalar::U32);
        let copies = builder.number(Scalar::U32, histogram.copies);
        advanced(builder, which, element, copies)
    }

    /// Writes `block` with its accesses moved to the copies.
    pub fn redirect(&self, builder: &mut Builder, mut block: Block) {
        for cache in &self.caches {
            block = builder.block(|builder| cache.redirect(builder, block));
        }
        redirect(builder, block, &|builder, memory, index, _| {
            let (histogram, copies) = self.histograms.iter().find(|own| own.0.memory == memory)?;
            let thread = thread_in_group(builder, self.group_size);
            Some((*copies, Self::place(builder, histogram, index, thread)))
        });
    }

    pub fn finish(&self, builder: &mut Builder) {
        self.barrier(builder);
        self.caches.iter().for_each(|own| own.finish(builder));
        for &(histogram, copies) in &self.histograms {
            let length = self.context.extra(builder, histogram.length, Scalar::U32);
            let fits = histogram.check.map(|_| {
                let so_far = builder.boolean(true);
                builder.variable(so_far)
            });
            self.share(builder, length, |builder, element| {
                Self::add_to_buffer(builder, (histogram, fits), copies, element);
            });
            if let Some((site, fits)) = histogram.check.zip(fits) {
                let condition = builder.get(fits);
                builder.push(Statement::Check {
                    condition,
                    site,
                    operands: Vec::new(),
                });
            }
        }
    }

    /// `fits` becomes false if a sum wraps. No part of a sum with a check is negative.
    fn add_to_buffer(
        builder: &mut Builder,
        (histogram, fits): (&Histogram, Option<Variable>),
        copies: Memory,
        element: Value,
    ) {
        let note_sum = |builder: &mut Builder, before, part| {
            if let Some(fits) = fits {
                let after = builder.binary(Add, before, part);
                let tests = [
                    builder.get(fits),
                    builder.compare(CompareOp::Ge, after, before),
                ];
                let both = builder.binary(And, tests[0], tests[1]);
                builder.set(fits, both);
            }
        };
        let identity = builder.constant(Constant::identity(histogram.op, histogram.scalar));
        let mut total = identity;
        for turn in 0..histogram.copies {
            // Neighbouring threads start at different copies, which are in different banks.
            let which = builder.binary_with(Add, element, turn);
            let place = Self::place(builder, histogram, element, which);
            let part = builder.load(histogram.scalar, copies, place);
            note_sum(builder, total, part);
            total = builder.binary(histogram.op, total, part);
        }
        let to = (histogram.memory, element);
        add_unless_idle(builder, histogram.op, to, total, |builder, before| {
            note_sum(builder, before, total)
        });
    }
}

/// Combines an element with `total`, unless that is the identity. `then` gets its old value.
pub(super) fn add_unless_idle(
    builder: &mut Builder,
    op: BinaryOp,
    (memory, index): (Memory, Value),
    total: Value,
    then: impl FnOnce(&mut Builder, Value),
) {
    let scalar = builder.scalar_of(total);
    let identity = builder.constant(Constant::identity(op, scalar));
    let [bits, idle] = [total, identity].map(|one| builder.bitcast(one, scalar.unsigned()));
    let matters = builder.compare(CompareOp::Ne, bits, idle);
    builder.if_then(matters, |builder| {
        let update = Operation::Atomic {
            op: AtomicOp::of(op).expect("a histogram's operator is an atomic's"),
            memory,
            index,
            value: total,
        };
        let before = builder.compute(scalar, update);
        then(builder, before);
    });
}
