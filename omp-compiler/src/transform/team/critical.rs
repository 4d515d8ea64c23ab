//! `critical`, with locks that hold for the whole launch.
//!
//! Threads that run in lockstep take turns at the lock, so a holder never waits for a thread that
//! is spinning. No lock is held across a barrier, and a thread lets go before it faults.

use super::Writer;
use crate::ir::{
    AtomicOp, BinaryOp, Block, CompareOp, Kernel, Memory, Operation, Scalar, Statement, Value,
};
use crate::transform::report::Watch;
use crate::transform::{Stage, reopen};

/// No device runs more threads than this in lockstep.
const WIDEST_LOCKSTEP: u32 = 64;

/// A kernel with the same arguments that only opens the locks.
pub fn unlocker(kernel: Kernel, locks: Memory, count: u32) -> Stage {
    let (mut builder, _) = reopen(kernel);
    builder.kernel.name += "_unlock";
    builder.kernel.group_size = Some([1; 3]);
    let [zero, first] = [Scalar::U32, Scalar::U64].map(|scalar| builder.number(scalar, 0));
    for lock in 0..count {
        let index = builder.number(Scalar::U32, lock);
        builder.store(locks, index, zero);
    }
    let watch = Watch {
        scope: builder.label(),
        ordinal: builder.variable(first),
        is_later_kernel: false,
    };
    Stage {
        kernel: builder.finish(),
        watch: Some(watch),
    }
}

impl Writer<'_> {
    pub(super) fn critical(&mut self, name: u32, mut body: Block) {
        if self.held_lock.is_some() {
            return self.all_apart(body);
        }
        self.held_lock = Some(self.context.region.teamwork.lock_of(name));
        let lockstep = self
            .context
            .target
            .sub_group_size
            .unwrap_or(WIDEST_LOCKSTEP);
        let lanes = self
            .builder
            .number(Scalar::U32, lockstep.min(self.plan.threads));
        let lane = self.builder.binary(BinaryOp::Rem, self.thread, lanes);
        let turns = self.builder.label();
        self.count_to(lanes, turns, &mut |this, turn| {
            let is_own = this.builder.compare(CompareOp::Eq, lane, turn);
            this.when(is_own, |this| this.locked(std::mem::take(&mut body)));
        });
        self.held_lock = None;
    }

    fn locked(&mut self, body: Block) {
        let label = self.builder.label();
        let body = self.block(|this| {
            let open = this.builder.number(Scalar::U32, 0);
            let before = this.write_lock(AtomicOp::CompareExchange(open), 1);
            let has_lock = this.builder.compare(CompareOp::Eq, before, open);
            this.when(has_lock, |this| {
                this.builder.push(Statement::Fence);
                this.all_apart(body);
                this.unlock();
                this.builder.push(Statement::Break(label));
            });
        });
        self.builder.push(Statement::Loop { label, body });
    }

    pub(super) fn unlock(&mut self) {
        self.builder.push(Statement::Fence);
        self.write_lock(AtomicOp::Exchange, 0);
    }

    fn write_lock(&mut self, op: AtomicOp, state: u32) -> Value {
        let memory = self
            .plan
            .locks
            .expect("a region with `critical` has a lock");
        let lock = self.held_lock.expect("it is inside a `critical`");
        let [index, value] = [lock, state].map(|number| self.builder.number(Scalar::U32, number));
        let write = Operation::Atomic {
            op,
            memory,
            index,
            value,
        };
        self.builder.compute(Scalar::U32, write)
    }
}
