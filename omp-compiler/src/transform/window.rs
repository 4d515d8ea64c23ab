//! Windows: a group gathers its updates of the few lines of a large buffer that it reaches first.
//!
//! A line takes the slot in local memory that its number hashes to, and keeps it to the end. An update
//! of a line that has no slot yet goes straight to the buffer.

use super::histogram::add_unless_idle;
use super::parameters::histogram::Window;
use super::plain::thread_in_group;
use super::{push_rewritten, redefine};
use crate::collective::local_memory;
use crate::ir::BinaryOp::{Add, And, Div, Mul, Shr, Sub};
use crate::ir::CompareOp::{Eq, Ne};
use crate::ir::Scalar::U32;
use crate::ir::loops::{advanced, strided};
use crate::ir::{AtomicOp, Block, Builder, Constant, Memory, Operation, Statement, Value};

/// 2³² over the golden ratio, which spreads evenly spaced lines evenly.
const HASH: u32 = 0x9E37_79B9;

pub(super) struct Cache<'a> {
    window: &'a Window,
    group_size: [u32; 3],
    /// For each slot, one more than the number of its line, or 0.
    tags: Memory,
    elements: Memory,
}

impl<'a> Cache<'a> {
    /// A barrier must follow.
    pub fn start(builder: &mut Builder, window: &'a Window, group_size: [u32; 3]) -> Self {
        let cache = Self {
            tags: local_memory(builder, "tags", U32, window.lines),
            elements: local_memory(
                builder,
                "window",
                window.scalar,
                window.lines * Window::LINE,
            ),
            window,
            group_size,
        };
        let empty = builder.number(U32, 0);
        cache.share(builder, window.lines, |builder, slot| {
            builder.store(cache.tags, slot, empty)
        });
        let identity = builder.constant(Constant::identity(window.op, window.scalar));
        cache.share(builder, window.lines * Window::LINE, |builder, place| {
            builder.store(cache.elements, place, identity)
        });
        cache
    }

    fn share(&self, builder: &mut Builder, count: u32, visit: impl FnOnce(&mut Builder, Value)) {
        let thread = thread_in_group(builder, self.group_size);
        let [end, threads] =
            [count, self.group_size.iter().product()].map(|own| builder.number(U32, own));
        strided(builder, [thread, end, threads], visit);
    }

    /// Each line starts in another bank, since the rows of a grid would all start in the same.
    fn place(builder: &mut Builder, slot: Value, index: Value) -> Value {
        let turned = builder.binary(Add, index, slot);
        let within = builder.binary_with(And, turned, Window::LINE - 1);
        let line = builder.number(U32, Window::LINE);
        advanced(builder, within, slot, line)
    }

    pub fn redirect(&self, builder: &mut Builder, block: Block) {
        for statement in block {
            if let Statement::Let(result) = statement
                && let Operation::Atomic {
                    op,
                    memory,
                    index,
                    value,
                } = *builder.kernel.operation(result)
                && memory == self.window.memory
            {
                self.update(builder, op, index, value);
                redefine(builder, result, value);
                continue;
            }
            push_rewritten(builder, statement, |builder, inner| {
                self.redirect(builder, inner)
            });
        }
    }

    fn update(&self, builder: &mut Builder, op: AtomicOp, index: Value, value: Value) {
        let (index, empty) = (builder.cast(index, U32), builder.number(U32, 0));
        let line = builder.binary_with(Div, index, Window::LINE);
        let own = builder.binary_with(Add, line, 1);
        let hash = builder.binary_with(Mul, own, HASH);
        let slot = builder.binary_with(Shr, hash, 32 - self.window.lines.ilog2());
        let seen = builder.atomic(AtomicOp::Or, (self.tags, slot), empty);
        let place = Self::place(builder, slot, index);
        let here = |builder: &mut Builder| _ = builder.atomic(op, (self.elements, place), value);
        let far =
            |builder: &mut Builder| _ = builder.atomic(op, (self.window.memory, index), value);
        let is_here = builder.compare(Eq, seen, own);
        builder.if_else(is_here, here, |builder| {
            let is_free = builder.compare(Eq, seen, empty);
            let claim = AtomicOp::CompareExchange(empty);
            builder.if_then(is_free, |builder| {
                _ = builder.atomic(claim, (self.tags, slot), own)
            });
            far(builder)
        });
    }

    /// A barrier must come first. An element that no update has reached may be past the buffer's end.
    pub fn finish(&self, builder: &mut Builder) {
        let window = self.window;
        self.share(builder, window.lines * Window::LINE, |builder, nth| {
            let slot = builder.binary_with(Div, nth, Window::LINE);
            let tag = builder.load(U32, self.tags, slot);
            let is_taken = builder.compare_with(Ne, tag, 0);
            builder.if_then(is_taken, |builder| {
                let (line, length) = (
                    builder.binary_with(Sub, tag, 1),
                    builder.number(U32, Window::LINE),
                );
                let within = builder.binary_with(And, nth, Window::LINE - 1);
                let (index, place) = (
                    advanced(builder, within, line, length),
                    Self::place(builder, slot, within),
                );
                let total = builder.load(window.scalar, self.elements, place);
                add_unless_idle(builder, window.op, (window.memory, index), total, |_, _| {});
            });
        });
    }
}
