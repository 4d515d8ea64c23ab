//! Gives each iteration its ordinal, and defers the checks of a nest whose threads can't stop.
//!
//! This comes before the schedule, which then copies and reorders ordinary statements. A deferred
//! check clears its iteration's flag, and notes its fault if that is the thread's earliest so far.

use super::{ORDINALS, Watch, note};
use crate::ir::BinaryOp::{Add, And, Div, Min, Mul, Or, Rem, Shl, Shr};
use crate::ir::CompareOp::{Eq, Lt};
use crate::ir::structure::may_trap;
use crate::ir::{
    Block, Builder, Constant, For, Memory, Operation, Scalar, SiteId, Statement, UnaryOp, Value,
    Variable,
};
use crate::transform::parameters::Slot;
use crate::transform::parameters::faults::{Deferred, Numbered};
use crate::transform::plain::distance;
use crate::transform::{Context, push_rewritten, redefine};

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
                    defuse(builder, one, (holds, deferred), self.context);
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

/// Writes a `Let` or a `Store` so that it does no harm, whatever checks have failed.
fn defuse(
    builder: &mut Builder,
    mut statement: Statement,
    (holds, deferred): (Variable, &Deferred),
    context: &Context,
) {
    let clamp = |builder: &mut Builder, memory: Memory, index: &mut Value, value: Value| {
        if let Some(last) = deferred
            .clamped
            .get(&(memory, *index, builder.scalar_of(value)))
        {
            let own = builder.cast(*index, deferred.index_type);
            let last = context.extra(builder, *last, deferred.index_type);
            *index = builder.binary(Min, own, last);
        }
    };
    let mut is_guarded = false;
    match &mut statement {
        Statement::Store {
            memory,
            index,
            value,
            ..
        } => {
            clamp(builder, *memory, index, *value);
            is_guarded = deferred.guarded.contains(memory);
        }
        &mut Statement::Let(value) if may_trap(&builder.kernel, value) => {
            let (mut operation, scalar) = (
                builder.kernel.operation(value).clone(),
                builder.scalar_of(value),
            );
            match &mut operation {
                Operation::Load { memory, index, .. } => clamp(builder, *memory, index, value),
                Operation::Atomic { memory, index, .. } => {
                    clamp(builder, *memory, index, value);
                    let nothing = builder.number(scalar, 0);
                    let (found, condition) = (builder.variable(nothing), builder.get(holds));
                    builder.if_then(condition, |builder| {
                        let old = builder.compute(scalar, operation);
                        builder.set(found, old);
                    });
                    let found = builder.get(found);
                    return redefine(builder, value, found);
                }
                Operation::Binary(Shl | Shr, _, by) => {
                    *by = builder.binary_with(And, *by, scalar.bits() - 1)
                }
                Operation::Binary(Div | Rem, dividend, by) => {
                    *by = safe_divisor(builder, *dividend, *by)
                }
                _ => {}
            }
            builder.kernel.values[value].operation = operation;
        }
        _ => {}
    }
    if !is_guarded {
        return builder.push(statement);
    }
    let condition = builder.get(holds);
    builder.if_then(condition, |builder| builder.push(statement));
}

/// `divisor`, or 1 where the quotient has no value.
fn safe_divisor(builder: &mut Builder, dividend: Value, divisor: Value) -> Value {
    let scalar = builder.scalar_of(divisor);
    let mut traps = builder.compare_with(Eq, divisor, 0);
    if scalar.is_signed() {
        let is_least = builder.compare_with(Eq, dividend, -Constant::max(scalar).as_integer() - 1);
        let negates = builder.compare_with(Eq, divisor, -1);
        let overflows = builder.binary(And, is_least, negates);
        traps = builder.binary(Or, traps, overflows);
    }
    let one = builder.number(scalar, 1);
    builder.select(traps, one, divisor)
}
