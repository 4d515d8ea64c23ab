//! `schedule(dynamic)` and `guided`: a thread that is free draws a ticket for the next run.

use super::Writer;
use crate::collective::local_memory;
use crate::ir::BinaryOp::{Add, Max, Min, Mul, Shr, Sub};
use crate::ir::{AtomicOp, CompareOp, Operation, Scalar, Statement, Value};

/// Runs are long enough for 2 to this power of tickets, so that a 32-bit counter never wraps.
const TICKET_BITS: u32 = 30;

impl Writer<'_> {
    /// A barrier has followed the last loop that drew any.
    pub(super) fn reset_tickets(&mut self) {
        let tickets = (self.tickets)
            .unwrap_or_else(|| local_memory(&mut self.builder, "tickets", Scalar::U32, 1));
        self.tickets = Some(tickets);
        let (zero, is_leader) = (self.builder.number(Scalar::U32, 0), self.is_leader());
        self.when(is_leader, |this| this.builder.store(tickets, zero, zero));
        self.sync();
    }

    fn draw_ticket(&mut self) -> Value {
        let [index, value] = [0, 1].map(|number| self.builder.number(Scalar::U32, number));
        let draw = Operation::Atomic {
            op: AtomicOp::Add,
            memory: self.tickets.expect("the threads met to reset them"),
            index,
            value,
        };
        let ticket = self.builder.compute(Scalar::U32, draw);
        self.builder.cast(ticket, Scalar::U64)
    }

    /// Calls `run` with the start and the length of each run that this thread takes. With
    /// `guided`, the number of threads, each run is that share of what is left.
    pub(super) fn taken_runs(
        &mut self,
        count: Value,
        chunk: Value,
        guided: Option<Value>,
        run: &mut dyn FnMut(&mut Self, Value, Value),
    ) {
        let scalar = self.builder.scalar_of(count);
        let [all, chunk] =
            [count, self.current(chunk)].map(|own| self.builder.cast(own, Scalar::U64));
        let builder = &mut self.builder;
        let least = builder.binary_with(Shr, all, TICKET_BITS);
        let least = builder.binary_with(Add, least, 1);
        let chunk = builder.binary(Max, chunk, least);
        let zero = builder.number(Scalar::U64, 0);
        // This thread's last ticket, and where its run starts.
        let [last, start] = [(); 2].map(|()| builder.variable(zero));
        let length_at = |this: &mut Self, first| {
            let left = this.builder.binary(Sub, all, first);
            let share = guided.map_or(zero, |threads| {
                let threads = this.builder.cast(threads, Scalar::U64);
                this.divide_up(left, threads)
            });
            let length = this.builder.binary(Max, chunk, share);
            this.builder.binary(Min, length, left)
        };
        let pass_run = |this: &mut Self| {
            let first = this.builder.get(start);
            let length = length_at(this, first);
            let end = this.builder.binary(Add, first, length);
            this.builder.set(start, end);
        };
        let (runs, label) = (self.divide_up(all, chunk), self.builder.label());
        let body = self.block(|this| {
            let ticket = this.draw_ticket();
            let is_late = this.builder.compare(CompareOp::Ge, ticket, runs);
            (this.builder).if_then(is_late, |builder| builder.push(Statement::Break(label)));
            let mut first = this.builder.binary(Mul, ticket, chunk);
            if guided.is_some() {
                let (previous, skipping) = (this.builder.get(last), this.builder.label());
                let skipped = this.builder.binary(Sub, ticket, previous);
                this.count_to(skipped, skipping, &mut |this, _| pass_run(this));
                first = this.builder.get(start);
                let is_done = this.builder.compare(CompareOp::Ge, first, all);
                (this.builder).if_then(is_done, |builder| builder.push(Statement::Break(label)));
                this.builder.set(last, ticket);
            }
            let [first, length] =
                [first, length_at(this, first)].map(|own| this.builder.cast(own, scalar));
            run(this, first, length);
        });
        self.builder.push(Statement::Loop { label, body });
    }
}
