//! Collectives inside one group. Every thread of it must reach each.

use std::collections::HashMap;

use super::{Combiner, Partials, select};
use crate::Target;
use crate::ir::BinaryOp::{Add, And, Div, Mul, Rem};
use crate::ir::CompareOp::{Eq, Lt};
use crate::ir::{
    AtomicOp, Builder, Memory, MemoryInfo, Operation, Scalar, Space, Statement, Value,
};

/// The most partial results that every thread reads from local memory, without shuffles and with.
const MOST_PARTS: [u32; 2] = [16, 32];
/// The blocks of threads that a scan joins at once through local memory.
const RADIX: u32 = 8;
/// The values of one type that a broadcast carries at once.
const BOARD_SLOTS: u32 = 8;
/// A vote and a broadcast of each type, with room to align them and the reductions' memory.
pub const BROADCAST_BYTES: u64 = 2048;

pub struct Group {
    /// This thread's number in it, as `U32`.
    thread: Value,
    threads: u32,
    /// How many neighbouring threads can shuffle.
    sub_group: u32,
    /// The memories so far by their type, length and position in a state, if they are reused.
    pool: Option<HashMap<(Scalar, u32, usize), Memory>>,
}

/// Sets of `members` threads that are `stride` apart. Both are powers of two, unless there is one set.
#[derive(Clone, Copy)]
pub struct Segments {
    pub members: u32,
    pub stride: u32,
}

/// The partial results that a thread is to combine: the first's index, their count and their stride.
type Parts = (Partials, Value, [u32; 2]);

impl Group {
    /// Each collective gets local memory of its own, so none may be in a loop.
    pub fn new(thread: Value, threads: u32, target: &Target) -> Self {
        let sub_group = (target.sub_group_size).filter(|size| threads.is_multiple_of(*size));
        Self {
            thread,
            threads,
            sub_group: sub_group.unwrap_or(1),
            pool: None,
        }
    }

    /// Each collective ends with a barrier, so that the next can use the same local memory.
    pub fn reusing_memory(self) -> Self {
        Self {
            pool: Some(HashMap::new()),
            ..self
        }
    }

    /// Gives every thread the total of its segment's `values`.
    pub fn reduce_segments(
        &mut self,
        builder: &mut Builder,
        by: &dyn Combiner,
        mut values: Vec<Value>,
        segments: Segments,
    ) -> Vec<Value> {
        if let Some((parts, first, run)) = self.gather(builder, by, &mut values, segments) {
            values = parts.combine(builder, by, first, run);
        }
        self.end(builder);
        values
    }

    /// Gives each thread the total of the `values` before its own in its segment, and that of all.
    pub fn scan(
        &mut self,
        builder: &mut Builder,
        (by, identity): (&dyn Combiner, &[Value]),
        values: Vec<Value>,
        Segments { members, stride }: Segments,
    ) -> [Vec<Value>; 2] {
        let (mut before, mut total, mut block) = (identity.to_vec(), values, stride);
        // Each round joins neighbouring blocks of threads, and each adds the totals of those below it.
        while block < members * stride {
            let shuffles = block < self.sub_group;
            let radix = (members * stride / block).min(if shuffles { 2 } else { RADIX });
            let place = builder.binary_with(And, self.thread, (radix - 1) * block);
            let is_lowest = builder.compare_with(Eq, place, 0);
            let [mut below, all] = match shuffles {
                true => join_pair(builder, by, &total, (block, is_lowest)),
                false => self.join_blocks(builder, by, &total, ([radix, block], place)),
            };
            if block > stride {
                below = by.combine(builder, &below, &before);
            }
            before = select(builder, is_lowest, [&before, &below]);
            (total, block) = (all, block * radix);
        }
        [before, total]
    }

    /// The total of the blocks below this thread's, unless that is the lowest, and the total of all.
    fn join_blocks(
        &mut self,
        builder: &mut Builder,
        by: &dyn Combiner,
        own: &[Value],
        ([radix, block], place): ([u32; 2], Value),
    ) -> [Vec<Value>; 2] {
        let board = self.memories(builder, "exchange", own, self.threads);
        board.store(builder, self.thread, own);
        self.barrier(builder);
        let lowest = builder.binary_with(And, self.thread, !((radix - 1) * block));
        let total_of = |builder: &mut Builder, nth: u32| {
            let index = builder.binary_with(Add, lowest, nth * block);
            board.load(builder, index)
        };
        let mut all = total_of(builder, 0);
        let mut below = all.clone();
        for nth in 1..radix {
            let is_own = builder.compare_with(Eq, place, nth * block);
            below = select(builder, is_own, [&all, &below]);
            let next = total_of(builder, nth);
            all = by.combine(builder, &all, &next);
        }
        self.end(builder);
        [below, all]
    }

    /// The `values` of its segment's first thread, in every thread.
    pub fn first_of(
        &mut self,
        builder: &mut Builder,
        values: &[Value],
        of: Segments,
    ) -> Vec<Value> {
        let [_, first] = self.scan(builder, (&Earlier, values), values.to_vec(), of);
        first
    }

    /// Has only the first thread take the total, and run `then` with it.
    pub fn reduce_in_first(
        &mut self,
        builder: &mut Builder,
        by: &dyn Combiner,
        mut values: Vec<Value>,
        then: impl FnOnce(&mut Builder, Vec<Value>),
    ) {
        let parts = self.gather(builder, by, &mut values, self.whole());
        let is_first = builder.compare_with(Eq, self.thread, 0);
        builder.if_then(is_first, |builder| {
            let totals = parts.map(|(parts, first, run)| parts.combine(builder, by, first, run));
            then(builder, totals.unwrap_or(values))
        });
        self.end(builder);
    }

    /// The first thread's `values`, in every thread.
    pub fn broadcast(&mut self, builder: &mut Builder, values: &[Value]) -> Vec<Value> {
        let mut told = Vec::new();
        for values in values.chunks(BOARD_SLOTS as usize) {
            let slots = Vec::from_iter((0..).zip(values).map(|(slot, value)| {
                let board = self.memories(builder, "board", &[*value], BOARD_SLOTS);
                (board, builder.number(Scalar::U32, slot), *value)
            }));
            let is_first = builder.compare_with(Eq, self.thread, 0);
            builder.if_then(is_first, |builder| {
                for (board, slot, value) in &slots {
                    board.store(builder, *slot, &[*value]);
                }
            });
            self.barrier(builder);
            for (board, slot, _) in slots {
                told.extend(board.load(builder, slot));
            }
            self.end(builder);
        }
        told
    }

    /// Starts a vote on `questions` numbers, which are no more than the threads.
    pub fn open_vote(&self, builder: &mut Builder, name: &str, questions: u32) -> Vote {
        let memory = local_memory(builder, name, Scalar::U32, questions);
        let clears = builder.compare_with(Lt, self.thread, questions);
        let zero = builder.number(Scalar::U32, 0);
        builder.if_then(clears, |builder| builder.store(memory, self.thread, zero));
        self.barrier(builder);
        Vote { memory, questions }
    }

    /// The greatest bid so far on each question.
    pub fn count(&self, builder: &mut Builder, vote: Vote) -> Vec<Value> {
        self.barrier(builder);
        let outcome = Vec::from_iter((0..vote.questions).map(|question| {
            let index = builder.number(Scalar::U32, question);
            builder.load(Scalar::U32, vote.memory, index)
        }));
        self.end(builder);
        outcome
    }

    /// The one segment of all its threads.
    pub fn whole(&self) -> Segments {
        Segments {
            members: self.threads,
            stride: 1,
        }
    }

    fn barrier(&self, builder: &mut Builder) {
        if self.threads > 1 {
            builder.push(Statement::Barrier);
        }
    }

    fn end(&self, builder: &mut Builder) {
        if self.pool.is_some() {
            self.barrier(builder);
        }
    }

    /// Local memory for `length` states like this one.
    fn memories(
        &mut self,
        builder: &mut Builder,
        name: &str,
        state: &[Value],
        length: u32,
    ) -> Partials {
        let each = state.iter().enumerate().map(|(at, value)| {
            let scalar = builder.scalar_of(*value);
            let stored = scalar.in_memory();
            let mut add = || local_memory(builder, name, stored, length);
            let memory = match &mut self.pool {
                Some(pool) => *pool.entry((stored, length, at)).or_insert_with(add),
                None => add(),
            };
            (memory, scalar)
        });
        Partials(each.collect())
    }

    /// Combines by shuffles as far as they reach, and leaves the rest to local memory.
    fn gather(
        &mut self,
        builder: &mut Builder,
        by: &dyn Combiner,
        values: &mut Vec<Value>,
        Segments { members, stride }: Segments,
    ) -> Option<Parts> {
        let is_wide = values.iter().any(|own| builder.scalar_of(*own).bits() > 64);
        let sub_group = if is_wide { 1 } else { self.sub_group };
        let (thread, span, mut mask) = (self.thread, members * stride, stride);
        while mask < span.min(sub_group) {
            let others = shuffle(builder, values, mask);
            *values = by.combine(builder, values, &others);
            mask *= 2;
        }
        if mask >= span || values.is_empty() {
            return None;
        }
        let parts = self.memories(builder, "tree", values, self.threads / mask * stride);
        if mask == stride {
            parts.store(builder, thread, values);
        } else {
            // The threads that have shuffled hold the same, and the first of them stores it.
            let lane = builder.binary_with(Rem, thread, mask);
            let stores = builder.compare_with(Lt, lane, stride);
            builder.if_then(stores, |builder| {
                let slot = self.slot(builder, [mask, stride], stride);
                parts.store(builder, slot, values);
            });
        }
        self.barrier(builder);
        let (count, most) = (span / mask, MOST_PARTS[usize::from(sub_group > 1)]);
        let first = self.slot(builder, [span, count * stride], stride);
        if count > most {
            let member = builder.binary_with(Rem, thread, span);
            let member = builder.binary_with(Div, member, stride);
            let gathers = builder.compare_with(Lt, member, most);
            builder.if_then(gathers, |builder| {
                let skipped = builder.binary_with(Mul, member, stride);
                let own = builder.binary(Add, first, skipped);
                let total = parts.combine(builder, by, own, [count / most, most * stride]);
                parts.store(builder, own, &total);
                if count % most > 0 {
                    let has_one_more = builder.compare_with(Lt, member, count % most);
                    builder.if_then(has_one_more, |builder| {
                        let total =
                            parts.combine(builder, by, own, [2, count / most * most * stride]);
                        parts.store(builder, own, &total);
                    });
                }
            });
            self.barrier(builder);
        }
        Some((parts, first, [count.min(most), stride]))
    }

    /// This thread's first slot, where each `run` of threads has so many `slots`.
    fn slot(&self, builder: &mut Builder, [run, slots]: [u32; 2], stride: u32) -> Value {
        let mut slot = builder.number(Scalar::U32, 0);
        if run < self.threads {
            let runs = builder.binary_with(Div, self.thread, run);
            slot = builder.binary_with(Mul, runs, slots);
        }
        if stride > 1 {
            let column = builder.binary_with(Rem, self.thread, stride);
            slot = builder.binary(Add, slot, column);
        }
        slot
    }
}

struct Earlier;

impl Combiner for Earlier {
    fn combine(&self, _: &mut Builder, one: &[Value], _: &[Value]) -> Vec<Value> {
        one.to_vec()
    }

    fn commutes(&self) -> bool {
        false
    }
}

/// The total of the other of two blocks in a sub-group, and that of both.
fn join_pair(
    builder: &mut Builder,
    by: &dyn Combiner,
    own: &[Value],
    (block, is_lower): (u32, Value),
) -> [Vec<Value>; 2] {
    let other = shuffle(builder, own, block);
    let keeps_order = if by.commutes() {
        builder.boolean(true)
    } else {
        is_lower
    };
    let [early, late] = [[own, &other], [&other, own]].map(|two| select(builder, keeps_order, two));
    [other, by.combine(builder, &early, &late)]
}

fn shuffle(builder: &mut Builder, values: &[Value], mask: u32) -> Vec<Value> {
    Vec::from_iter(values.iter().map(|&value| {
        builder.compute(
            builder.scalar_of(value),
            Operation::ShuffleXor { value, mask },
        )
    }))
}

pub fn local_memory(builder: &mut Builder, name: &str, scalar: Scalar, length: u32) -> Memory {
    builder.kernel.memories.push(MemoryInfo {
        name: name.into(),
        space: Space::Local {
            bytes: length * scalar.bytes(),
        },
        element: Some(scalar),
    })
}

/// Numbers that start as 0. Any thread may raise one at any time, without waiting for the others.
#[derive(Clone, Copy)]
pub struct Vote {
    memory: Memory,
    questions: u32,
}

impl Vote {
    /// `bids` has a `U32` for each question.
    pub fn bid(self, builder: &mut Builder, bids: &[Value]) {
        for (question, &value) in (0..).zip(bids) {
            let raise = Operation::Atomic {
                op: AtomicOp::Max,
                memory: self.memory,
                index: builder.number(Scalar::U32, question),
                value,
            };
            builder.compute(Scalar::U32, raise);
        }
    }
}
