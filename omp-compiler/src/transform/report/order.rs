//! Gives each iteration its ordinal, and defers the checks of a nest whose threads can't stop.
//!
//! This comes before the schedule, which then copies and reorders ordinary statements. A deferred
//! check clears its iteration's flag, and notes its fault if that is the thread's earliest so far.

use super::{ORDINALS, Watch, defuse, note};
use crate::ir::BinaryOp::{Add, And, Min, Mul};
use crate::ir::CompareOp::{Le, Lt};
use crate::ir::{Block, Builder, For, Scalar, SiteId, Statement, UnaryOp, Value, Variable};
use crate::transform::parameters::Slot;
use crate::transform::parameters::faults::{Deferred, Numbered};
use crate::transform::parameters::unroll::Site;
use crate::transform::plain::distance;
use crate::transform::{Context, push_rewritten};

/// Part of an ordinal.
enum Term {
    /// The earlier iterations of a loop that has this start and index.
    Inside(Numbered, [Value; 2]),
    After(Slot),
}

struct Orderer<'a> {
    context: &'a Context<'a>,
    watch: Watch,
    /// The ordinal of the nest's first iteration.
    first: u64,
    terms: Vec<Term>,
    /// If checks are deferred, whether all of this iteration's have held so far.
    holds: Option<(Variable, &'a Deferred)>,
}

/// Rewrites `code`, which ends with the nest. Its first iteration gets the ordinal `first`.
pub fn number(
    builder: &mut Builder,
    code: Block,
    first: u64,
    watch: Watch,
    context: &Context,
) -> Block {
    builder.block(|builder| {
        let holds = context.plan.faults.deferred.as_ref().map(|deferred| {
            let so_far = builder.boolean(true);
            (builder.variable(so_far), deferred)
        });
        let mut orderer = Orderer {
            context,
            watch,
            first,
            terms: Vec::new(),
            holds,
        };
        orderer.block(builder, code);
    })
}

impl Orderer<'_> {
    fn block(&mut self, builder: &mut Builder, block: Block) {
        let numbered = &self.context.plan.faults.numbered;
        for statement in block {
            match (statement, self.holds) {
                (Statement::For(range), _)
                    if let Some(own) = numbered.iter().find(|own| own.label == range.label) =>
                {
                    self.numbered_loop(builder, range, *own);
                }
                (
                    Statement::Check {
                        condition,
                        site,
                        operands,
                    },
                    Some((holds, _)),
                ) => {
                    self.check(builder, holds, condition, (site, &operands));
                }
                (one @ (Statement::Let(_) | Statement::Store { .. }), Some((holds, deferred))) => {
                    deferring(builder, one, (holds, deferred), self.context);
                }
                (other, _) => {
                    push_rewritten(builder, other, |builder, own| self.block(builder, own))
                }
            }
        }
    }

    fn numbered_loop(&mut self, builder: &mut Builder, mut range: For, numbered: Numbered) {
        let (outer, around) = (self.holds, self.terms.len());
        let before = outer.map(|(holds, deferred)| (builder.get(holds), deferred));
        self.terms
            .push(Term::Inside(numbered, [range.start, range.index]));
        let body = std::mem::take(&mut range.body);
        range.body = builder.block(|builder| {
            self.holds = before.map(|(held, deferred)| (builder.variable(held), deferred));
            if self.holds.is_none() {
                let ordinal = self.ordinal(builder);
                builder.set(self.watch.ordinal, ordinal);
            }
            self.block(builder, body);
        });
        builder.push(Statement::For(range));
        self.holds = outer;
        self.terms.truncate(around);
        self.terms.extend(numbered.whole.map(Term::After));
    }

    fn ordinal(&self, builder: &mut Builder) -> Value {
        let first = builder.number(
            Scalar::U64,
            if self.terms.is_empty() { 0 } else { self.first },
        );
        self.terms.iter().fold(first, |ordinal, term| {
            let more = match *term {
                Term::After(whole) => self.context.extra(builder, whole, Scalar::U64),
                Term::Inside(numbered, [start, index]) => {
                    let offset = distance(builder, start, index);
                    let mut offset = builder.cast(offset, Scalar::U64);
                    // A thread may start further on than the serial loop could ever get.
                    if numbered.is_too_long {
                        offset = builder.binary_with(Min, offset, ORDINALS);
                    }
                    let span = self.context.extra(builder, numbered.span, Scalar::U64);
                    builder.binary(Mul, offset, span)
                }
            };
            builder.binary(Add, ordinal, more)
        })
    }

    fn check(
        &self,
        builder: &mut Builder,
        holds: Variable,
        condition: Value,
        (site, operands): (SiteId, &[Value]),
    ) {
        let (before, fails) = (builder.get(holds), builder.unary(UnaryOp::Not, condition));
        let (is_first, after) = (
            builder.binary(And, before, fails),
            builder.binary(And, before, condition),
        );
        builder.set(holds, after);
        builder.if_then(is_first, |builder| {
            let (own, earliest) = (self.ordinal(builder), builder.get(self.watch.ordinal));
            let is_earlier = builder.compare(Lt, own, earliest);
            builder.if_then(is_earlier, |builder| {
                builder.set(self.watch.ordinal, own);
                note(builder, self.context, site, operands);
            });
        });
    }
}

/// Writes a `Let` or a `Store` of a nest that defers its faults.
fn deferring(
    builder: &mut Builder,
    mut statement: Statement,
    (holds, deferred): (Variable, &Deferred),
    context: &Context,
) {
    // A store that is skipped after a fault anyway may as well be skipped outside its buffer.
    if let Statement::Store {
        memory,
        index,
        value,
        ..
    } = &mut statement
        && deferred.guarded.contains(memory)
        && let Some(last) = deferred
            .clamped
            .get(&(*memory, *index, builder.scalar_of(*value)))
    {
        *index = builder.cast(*index, deferred.index_type);
        let last = context.extra(builder, *last, deferred.index_type);
        let tests = [builder.get(holds), builder.compare(Le, *index, last)];
        let stores = builder.binary(And, tests[0], tests[1]);
        *index = builder.cast(*index, deferred.index_type.signed());
        return builder.if_then(stores, |builder| builder.push(statement));
    }
    let clamp = |builder: &mut Builder, site: Site| match deferred.clamped.get(&site) {
        None => site.1,
        Some(last) => {
            let own = builder.cast(site.1, deferred.index_type);
            let last = context.extra(builder, *last, deferred.index_type);
            builder.binary(Min, own, last)
        }
    };
    defuse(builder, statement, (holds, &deferred.guarded), clamp);
}
