//! The two kernels of a reduction with overflow checks. `plan/prefixes.rs` says how they work.

use super::parameters::plain::Plain;
use super::plain::{builtin, thread_in_group};
use super::{push_rewritten, redefine};
use crate::Region;
use crate::collective::{Clauses, Partials};
use crate::ir::structure::{is_private, touched, walk};
use crate::ir::{
    BinaryOp, Block, Builder, Builtin, CompareOp, Kernel, Memory, Operation, Scalar, Statement,
    Value, Variable,
};

/// What one kernel does about them.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Phase {
    /// Finds what each thread's run adds.
    Totals,
    /// Runs the loop itself.
    Real,
}

pub(super) struct Prefixer<'a> {
    pub clauses: Clauses<'a>,
    /// One for each thread.
    totals: Partials,
    checks: &'a [Value],
    group_size: [u32; 3],
}

/// A store that has gone to variables.
struct Held {
    memory: Memory,
    /// As `U64`. No index has the value that it starts with.
    index: Variable,
    value: Variable,
}

impl<'a> Prefixer<'a> {
    pub fn new(kernel: &Kernel, plain: &'a Plain) -> Self {
        Self {
            clauses: Clauses(&plain.prefixes.reductions),
            totals: Partials::stored_in(kernel, &plain.prefixes.totals),
            checks: &plain.prefixes.checks,
            group_size: plain.group_size,
        }
    }

    fn thread(&self, builder: &mut Builder) -> Value {
        let group = builtin(builder, Builtin::Group(0));
        let earlier = builder.binary_with(BinaryOp::Mul, group, self.group_size[0]);
        let own = thread_in_group(builder, self.group_size);
        builder.binary(BinaryOp::Add, earlier, own)
    }

    /// Gives what each variable is to start its run with.
    pub fn starts(&self, builder: &mut Builder, phase: Phase) -> Vec<Value> {
        if self.clauses.0.is_empty() {
            return Vec::new();
        }
        let thread = self.thread(builder);
        if phase == Phase::Totals {
            // A thread that faults leaves these as its totals.
            let identities = self.clauses.identities(builder);
            self.totals.store(builder, thread, &identities);
            return identities;
        }
        let [zero, one] = [0, 1].map(|number| builder.number(Scalar::U32, number));
        let initial = self.clauses.get(builder);
        (self.totals).fold(
            builder,
            (&self.clauses, initial),
            [zero, thread, one],
            |_, nth| nth,
        )
    }

    /// After the real run each variable holds its total again, as that of any reduction would.
    pub fn end(&self, builder: &mut Builder, phase: Phase) {
        if self.clauses.0.is_empty() {
            return;
        }
        let thread = self.thread(builder);
        if phase == Phase::Totals {
            let totals = self.clauses.get(builder);
            self.totals.store(builder, thread, &totals);
        } else {
            let totals = self.totals.load(builder, thread);
            self.clauses.set(builder, &totals);
        }
    }

    /// `nest` with no effect on any buffer, and with sums that wrap.
    pub fn without_effects(&self, builder: &mut Builder, nest: Block, region: &Region) -> Block {
        let [mut reread, _] = touched(&builder.kernel, &nest);
        reread.retain(|memory| region.merges.iter().all(|own| own.memory != *memory));
        let mut held = Vec::new();
        walk(&nest, |statement| {
            if let Statement::Store { memory, value, .. } = *statement
                && reread.contains(&memory)
            {
                let nowhere = builder.number(Scalar::U64, u64::MAX);
                let nothing = builder.number(builder.scalar_of(value), 0);
                let [index, value] = [nowhere, nothing].map(|first| builder.variable(first));
                held.push(Held {
                    memory,
                    index,
                    value,
                });
            }
        });
        builder.block(|builder| self.strip(builder, nest, &held, &mut 0))
    }

    /// `passed` counts the held stores so far.
    fn strip(&self, builder: &mut Builder, block: Block, held: &[Held], passed: &mut usize) {
        for statement in block {
            match statement {
                Statement::Store {
                    memory,
                    index,
                    value,
                    ..
                } if !is_private(&builder.kernel, memory) => {
                    if let Some(own) = held.get(*passed).filter(|own| own.memory == memory) {
                        let index = builder.cast(index, Scalar::U64);
                        builder.set(own.index, index);
                        builder.set(own.value, value);
                        *passed += 1;
                    }
                }
                Statement::Print { .. } => {}
                Statement::Check { condition, .. } if self.checks.contains(&condition) => {}
                Statement::Let(value) => read(builder, value, &held[..*passed]),
                other => push_rewritten(builder, other, |builder, inner| {
                    self.strip(builder, inner, held, passed)
                }),
            }
        }
    }
}

/// Computes `value`, which sees the `earlier` stores if it is a load, and only loads if it is an atomic.
fn read(builder: &mut Builder, value: Value, earlier: &[Held]) {
    let scalar = builder.scalar_of(value);
    match *builder.kernel.operation(value) {
        Operation::Load { memory, index, .. } | Operation::Atomic { memory, index, .. }
            if !is_private(&builder.kernel, memory) =>
        {
            let mut found = builder.load(scalar, memory, index);
            for store in earlier.iter().filter(|own| own.memory == memory) {
                if builder.kernel.variables[store.value].scalar == scalar {
                    let (index, place) =
                        (builder.cast(index, Scalar::U64), builder.get(store.index));
                    let is_same = builder.compare(CompareOp::Eq, index, place);
                    let stored = builder.get(store.value);
                    found = builder.select(is_same, stored, found);
                }
            }
            redefine(builder, value, found);
        }
        _ => builder.push(Statement::Let(value)),
    }
}
