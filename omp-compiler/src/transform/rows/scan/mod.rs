//! Rows whose loop uses its running values, as a prefix sum does.
//!
//! The members take the loop a [`tile`] at a time. Where teams share a row, they take its full tiles,
//! and one team runs what is left in a later kernel.

mod affine;
mod predicate;
mod summary;
mod tile;

use std::collections::HashMap;

use super::Member;
use crate::analysis::recurrence::Place;
use crate::analysis::recurrence::scans::{Scan, only_steps};
use crate::collective::{Group, LookBack, Partials, select};
use crate::ir::BinaryOp::{Add, And, Div, Min, Mul, Sub};
use crate::ir::CompareOp::{Eq, Lt, Ne};
use crate::ir::loops::strided;
use crate::ir::structure::walk;
use crate::ir::{AtomicOp, Builder, Builtin, For, Kernel, Operation, Scalar, Statement, Value};
use crate::transform::Context;
use crate::transform::parameters::rows::{Chain, Pass, RowPhase};
use crate::transform::plain::{builtin, trips};
use summary::Summary;
use tile::Task;

/// The fewest and the most that a thread is held to.
const REGISTERS: [u32; 2] = [40, 80];

struct Scanner<'a> {
    member: &'a Member<'a>,
    pass: &'a Pass,
    scan: &'a Scan,
    summary: Summary<'a>,
    /// That of no iterations.
    nothing: Vec<Value>,
    group: Group,
    /// The loop as it is, with only its steps, and with only those that run in order.
    whole: [Statement; 1],
    steps: [Statement; 1],
    in_order: [Statement; 1],
    /// Its iterations, and how many full tiles they make.
    count: Value,
    tiles: Value,
}

/// This team's number in the order in which teams start, so that none waits for one that has not.
pub(super) fn take_ticket(builder: &mut Builder, chain: Chain, context: &Context) -> Value {
    let threads = builder.kernel.group_size.map_or(1, |size| size[0]);
    let thread = builtin(builder, Builtin::ThreadInGroup(0));
    let (ticket, is_first) = (
        builder.variable(thread),
        builder.compare_with(Eq, thread, 0),
    );
    builder.if_then(is_first, |builder| {
        let take = Operation::Atomic {
            op: AtomicOp::Add,
            memory: chain.board,
            index: builder.number(Scalar::U32, Chain::TICKETS),
            value: builder.number(Scalar::U64, 1),
        };
        let taken = builder.compute(Scalar::U64, take);
        let taken = builder.cast(taken, Scalar::U32);
        builder.set(ticket, taken);
    });
    let ticket = builder.get(ticket);
    Group::new(thread, threads, context.target).broadcast(builder, &[ticket])[0]
}

/// How many teams have the registers for a full tile. A driver would give a thread far more, for the
/// sake of code that rarely runs.
fn groups_per_unit(kernel: &Kernel, member: &Member, pass: &Pass, range: &For) -> Option<u32> {
    let (mut loads, mut statements) = (HashMap::new(), 0);
    walk(&range.body, |statement| {
        statements += 1;
        if let Some((place @ Place::Element(.., scalar), _, false)) =
            Place::touched(kernel, statement)
        {
            loads.insert(place, scalar);
        }
    });
    let summary = LookBack::words(pass.fold.scalars(kernel, member.plan.counter));
    let loaded = pass.side.copies() * LookBack::words(loads.into_values());
    let registers = (16 + 8 * summary + loaded + statements / 8).clamp(REGISTERS[0], REGISTERS[1]);
    Some(member.context.target.registers_per_unit? / registers / member.threads)
        .filter(|own| *own > 1)
}

impl Member<'_> {
    /// In the pass's last kernel, it leaves every member with the loop's last values.
    pub(super) fn scan(&self, builder: &mut Builder, at: usize, range: For) {
        // Threads that meet at barriers all go through the loop, though some only stand in.
        let runs = match self.meets_team() {
            true => builder.boolean(true),
            false => self.has_row,
        };
        builder.if_then(runs, |builder| {
            Scanner::new(builder, self, at, range).run(builder, at)
        });
    }

    fn meets_team(&self) -> bool {
        self.row_threads.is_across || self.row_threads.members == self.threads
    }
}

impl<'a> Scanner<'a> {
    fn new(builder: &mut Builder, member: &'a Member<'a>, at: usize, range: For) -> Self {
        let (pass, counter) = (&member.plan.passes[at], member.plan.counter);
        let scan = pass.fold.scan.as_ref().expect("the pass is a scan");
        let summary = Summary::declare(builder, &pass.fold, &scan.affine, counter);
        let groups = groups_per_unit(&builder.kernel, member, pass, &range);
        let hint = &mut builder.kernel.groups_per_unit;
        *hint = (*hint).into_iter().chain(groups).min();
        let count = trips(builder, range.start, range.end);
        let count = builder.cast(count, counter);
        let in_order = only_steps(&builder.kernel, &range, scan.in_order.iter().copied());
        Self {
            steps: [Statement::For(summary.steps(builder, &range))],
            in_order: [Statement::For(in_order)],
            whole: [Statement::For(range)],
            group: member.group(builder).reusing_memory(),
            tiles: builder.binary_with(Div, count, pass.side.extent()),
            nothing: summary.identity(builder),
            member,
            pass,
            scan,
            summary,
            count,
        }
    }

    fn run(&mut self, builder: &mut Builder, at: usize) {
        let (member, counter) = (self.member, self.member.plan.counter);
        let Some(chain) = self.pass.chain else {
            let zero = builder.number(counter, 0);
            self.full_tiles(builder, [zero, self.tiles], Task::Run);
            return self.last_tile(builder);
        };
        let scalars = self.pass.fold.scalars(&builder.kernel, counter);
        let scratch = Partials::new(&self.pass.scratch, scalars);
        // No part needs the last one's total, so its slot takes the state after the full tiles.
        let last = builder.binary_with(Sub, member.part[1], 1);
        let [own, handed, total] =
            [member.part[0], last, member.part[1]].map(|part| member.place(builder, part));
        let store = |builder: &mut Builder, summary: &Summary, index| {
            builder.if_then(member.leads, |builder| {
                let values = summary.get(builder);
                scratch.store(builder, index, &values);
            });
        };
        match member.phase {
            phase if phase.pass() > Some(at) => {
                let total = scratch.load(builder, total);
                return self.summary.set(builder, &total);
            }
            RowPhase::Totals(_) => {
                let range = self.own_tiles(builder);
                self.summary.set(builder, &self.nothing);
                self.full_tiles(builder, range, Task::SumUp);
                store(builder, &self.summary, own);
            }
            RowPhase::Part(_) => {
                let [first, end] = self.own_tiles(builder);
                let has_tiles = builder.compare(Lt, first, end);
                builder.if_then(has_tiles, |builder| {
                    self.part(builder, chain, &scratch, [first, end]);
                    let is_last = builder.compare(Eq, end, self.tiles);
                    builder.if_then(is_last, |builder| store(builder, &self.summary, handed));
                });
            }
            _ => {
                self.resume(builder, chain, &scratch, handed);
                return store(builder, &self.summary, total);
            }
        }
        if let Some(doubts) = self.summary.doubt(builder) {
            let doubts = builder.binary(And, doubts, member.has_row);
            let index = builder.number(Scalar::U32, Chain::DOUBT);
            let flag = builder.number(Scalar::U64, 1);
            builder.if_then(doubts, |builder| builder.store(chain.board, index, flag));
        }
    }

    /// The first and the end of this part's tiles.
    fn own_tiles(&self, builder: &mut Builder) -> [Value; 2] {
        let counter = self.member.plan.counter;
        let [part, parts] = self.member.part.map(|own| builder.cast(own, counter));
        let mut each = builder.number(counter, 1);
        if self.pass.chain.is_some_and(|own| !own.looks_back) {
            let spare = builder.binary(Sub, parts, each);
            let padded = builder.binary(Add, self.tiles, spare);
            each = builder.binary(Div, padded, parts);
        }
        let first = builder.binary(Mul, part, each);
        let end = builder.binary(Add, first, each);
        [first, builder.binary(Min, end, self.tiles)]
    }

    fn part(&mut self, builder: &mut Builder, chain: Chain, totals: &Partials, tiles: [Value; 2]) {
        let (member, [part, _]) = (self.member, self.member.part);
        if chain.looks_back {
            let zero = builder.number(Scalar::U32, 0);
            let look_back = LookBack {
                board: chain.board,
                first_word: Chain::SLOTS,
                first_slot: member.place(builder, zero),
                number: part,
                member: member.number,
                members: member.segments(),
                leads: member.leads,
            };
            return self.tile(builder, tiles[0], Task::LookBack(&look_back), true);
        }
        // Each member folds a run of the earlier parts, so that their order stays.
        let each = builder.binary_with(Div, part, member.row_threads.members);
        let each = builder.binary_with(Add, each, 1);
        let first = builder.binary(Mul, member.number, each);
        let end = builder.binary(Add, first, each);
        let run = [
            first,
            builder.binary(Min, end, part),
            builder.number(Scalar::U32, 1),
        ];
        let (by, nothing) = (&self.summary, &self.nothing);
        let own = totals.fold(builder, (by, nothing.clone()), run, |builder, part| {
            member.place(builder, part)
        });
        let [_, before] = self
            .group
            .scan(builder, (by, nothing), own, member.segments());
        let initial = by.get(builder);
        let start = by.apply(builder, &initial, &before);
        by.set(builder, &start);
        self.full_tiles(builder, tiles, Task::Run);
    }

    /// Goes on from where the parts have ended. If they are in doubt, it does their work again.
    fn resume(&mut self, builder: &mut Builder, chain: Chain, scratch: &Partials, handed: Value) {
        let zero = builder.number(self.member.plan.counter, 0);
        let mut done = self.tiles;
        if !self.scan.affine.is_exact {
            let index = builder.number(Scalar::U32, Chain::DOUBT);
            let flag = builder.load(Scalar::U64, chain.board, index);
            let doubts = builder.compare_with(Ne, flag, 0);
            done = builder.select(doubts, zero, done);
        }
        let (initial, reached) = (self.summary.get(builder), scratch.load(builder, handed));
        let is_fresh = builder.compare(Eq, done, zero);
        let start = select(builder, is_fresh, [&initial, &reached]);
        self.summary.set(builder, &start);
        if !self.scan.affine.is_exact {
            self.full_tiles(builder, [done, self.tiles], Task::Run);
        }
        self.last_tile(builder);
    }

    fn full_tiles(&mut self, builder: &mut Builder, [first, end]: [Value; 2], task: Task) {
        builder.for_range(first, end, |builder, tile| {
            self.tile(builder, tile, task, true)
        });
    }

    fn last_tile(&mut self, builder: &mut Builder) {
        let done = builder.binary_with(Mul, self.tiles, self.pass.side.extent());
        let is_ragged = builder.compare(Lt, done, self.count);
        builder.if_then(is_ragged, |builder| {
            self.tile(builder, self.tiles, Task::Run, false)
        });
    }

    /// Has this thread run these iterations of `code` alone. The first starts a run.
    fn sweep(&self, builder: &mut Builder, code: &[Statement], [first, end]: [Value; 2]) {
        let (member, pass) = (self.member, self.pass);
        let count = trips(builder, first, end);
        let odd = builder.binary_with(And, count, pass.side.run - 1);
        let middle = builder.binary(Sub, end, odd);
        let (run, ragged) = (pass.side.run, pass.shortcuts.unaligned());
        for (from, to, copies) in [
            (first, middle, (run, &pass.shortcuts)),
            (middle, end, (1, &ragged)),
        ] {
            let step = builder.number(member.plan.counter, copies.0);
            strided(builder, [from, to, step], |builder, at| {
                member.copies(builder, pass, code, at, copies)
            });
        }
    }
}
