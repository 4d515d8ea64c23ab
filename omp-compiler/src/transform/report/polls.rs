//! Stops a thread in a long loop once an earlier iteration has faulted.
//!
//! To the schedules a poll is one more check, on a flag that nothing sets, so they keep barriers and
//! locks safe round it. The code that sets the flag is written with the rest of the report.

use super::record::Record;
use crate::ir::BinaryOp::{Add, And, Or, Sub};
use crate::ir::CompareOp::{Eq, Ge, Le};
use crate::ir::{
    Block, Builder, For, Handle, Kernel, Scalar, SiteId, Statement, UnaryOp, Value, Variable,
};
use crate::transform::parameters::polls::Poll;
use crate::transform::{push_rewritten, reopen};

/// How many iterations a thread runs before it first reads the report, and between two reads.
const FIRST_INTERVAL: u32 = 512;
const INTERVAL: u32 = 4096;
/// Where most reads only peek, one in this many is an atomic, at which a thread also yields.
const PEEKS: u32 = 1024;
/// How many iterations a heavy one counts for.
const HEAVY_ITERATION: u32 = 256;
/// Code outside the shared loops has no serial order, and may be waiting for the thread that faulted.
/// It stops once it has seen a fault this many times.
const PATIENCE: u32 = 256;

/// The site of a poll's check, which reports nothing.
pub fn site() -> SiteId {
    SiteId::from_index(u32::MAX as usize)
}

/// Gives each poll its flag.
pub fn flags(kernel: &mut Kernel, polls: &[Poll]) -> Vec<(Variable, Poll)> {
    let flag = |poll: &Poll| (kernel.variables.push(Scalar::Bool.into()), *poll);
    polls.iter().map(flag).collect()
}

/// Starts the body of each loop that polls with a check on its flag.
pub fn insert(kernel: Kernel, polls: &[(Variable, Poll)]) -> Kernel {
    if polls.is_empty() {
        return kernel;
    }
    let (mut builder, body) = reopen(kernel);
    for (flag, _) in polls {
        builder.push(Statement::Declare(*flag));
    }
    insert_in(&mut builder, body, polls);
    builder.finish()
}

fn insert_in(builder: &mut Builder, block: Block, polls: &[(Variable, Poll)]) {
    for statement in block {
        let own = match &statement {
            Statement::For(For { label, .. }) | Statement::Loop { label, .. } => {
                polls.iter().find(|(_, poll)| poll.label == *label)
            }
            _ => None,
        };
        push_rewritten(builder, statement, |builder, body| {
            if let Some((flag, _)) = own {
                let is_overtaken = builder.get(*flag);
                let condition = builder.unary(UnaryOp::Not, is_overtaken);
                builder.push(Statement::Check {
                    condition,
                    site: site(),
                    operands: Vec::new(),
                });
            }
            insert_in(builder, body, polls);
        });
    }
}

/// What one thread counts.
pub(super) struct Poller {
    until_next: Variable,
    faults_seen: Variable,
    reads: Option<Variable>,
}

impl Poller {
    pub fn new(builder: &mut Builder) -> Self {
        let [first, none] = [FIRST_INTERVAL, 0].map(|count| builder.number(Scalar::I32, count));
        Self {
            until_next: builder.variable(first),
            faults_seen: builder.variable(none),
            reads: builder.kernel.polled.map(|_| builder.variable(none)),
        }
    }

    /// Counts an iteration, and now and then sets the poll's flag from the record.
    pub fn step(
        &self,
        builder: &mut Builder,
        (flag, poll): (Variable, Poll),
        record: Record,
        ordinal: Variable,
    ) {
        let before = builder.get(self.until_next);
        let left =
            builder.binary_with(Sub, before, if poll.is_heavy { HEAVY_ITERATION } else { 1 });
        builder.set(self.until_next, left);
        let is_due = builder.compare_with(Le, left, 0);
        builder.if_then(is_due, |builder| {
            let (interval, ordinal) = (builder.number(Scalar::I32, INTERVAL), builder.get(ordinal));
            builder.set(self.until_next, interval);
            let best = self.read(builder, record);
            let [mut stops, has_fault] = record.poll(builder, best, ordinal);
            if !poll.is_ordered {
                let has_waited = self.has_waited(builder, has_fault);
                stops = builder.binary(Or, stops, has_waited);
            }
            builder.set(flag, stops);
        });
    }

    fn read(&self, builder: &mut Builder, record: Record) -> Value {
        let Some(reads) = self.reads else {
            return record.best(builder);
        };
        let (before, seen) = (builder.get(reads), record.peek(builder));
        let (count, best) = (builder.binary_with(Add, before, 1), builder.variable(seen));
        builder.set(reads, count);
        let phase = builder.binary_with(And, count, PEEKS - 1);
        let is_due = builder.compare_with(Eq, phase, 0);
        builder.if_then(is_due, |builder| {
            let newest = record.best(builder);
            builder.set(best, newest);
        });
        builder.get(best)
    }

    fn has_waited(&self, builder: &mut Builder, has_fault: Value) -> Value {
        let (before, more) = (
            builder.get(self.faults_seen),
            builder.cast(has_fault, Scalar::I32),
        );
        let seen = builder.binary(Add, before, more);
        builder.set(self.faults_seen, seen);
        builder.compare_with(Ge, seen, PATIENCE)
    }
}
