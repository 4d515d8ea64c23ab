//! What a chain's closures do besides giving items. Each such effect must happen as often as it does
//! in the serial chain.

use super::Added;
use crate::ir::structure::{self, any};
use crate::ir::{AtomicOp, Operation, Statement};
use crate::lower::object::Object;
use crate::lower::{Flow, Lowerer};

pub(super) fn prints(code: &[Statement]) -> bool {
    any(code, |one| matches!(one, Statement::Print { .. }))
}

impl Lowerer {
    pub(super) fn has_effect(&mut self, code: &[Statement]) -> bool {
        self.writes(code) || prints(code)
    }

    /// Whether it changes any of the user's data.
    pub(super) fn writes(&mut self, code: &[Statement]) -> bool {
        let mut own = Vec::new();
        for which in [Added::Header, Added::Output, Added::Counts, Added::Scratch] {
            own.extend(self.memories_of(&self.added(which)).unwrap_or_default());
        }
        let kernel = &self.ir.kernel;
        let is_users = |memory| !structure::is_private(kernel, memory) && !own.contains(&memory);
        let is_load = |one: &Statement| {
            matches!(one, Statement::Let(old)
                if matches!(*kernel.operation(*old), Operation::Atomic { op: AtomicOp::Or, value, .. }
                    if kernel.as_constant(value).is_some_and(|own| own.bits() == 0)))
        };
        any(code, |one| {
            structure::writes(kernel, one).is_some_and(is_users) && !is_load(one)
        })
    }

    /// Whether a call has an effect. Its code is thrown away.
    pub(super) fn call_has_effect(
        &mut self,
        callee: &Object,
        arguments: Vec<Object>,
    ) -> Flow<bool> {
        let (code, _) = self.block(|this| this.call(callee, arguments))?;
        Ok(self.has_effect(&code))
    }

    /// Threads run items after the one that ends the chain. What those print is dropped.
    pub(super) fn require_only_reads(&mut self, nest: &[Statement]) -> Flow<()> {
        match self.writes(nest) {
            true => self.unsupported(
                "it may end early but also writes, and threads would write past its end: find the end with code that only reads, and then write up to there",
            ),
            false => Ok(()),
        }
    }

    /// The same where the host finds the end, or runs the last iteration again.
    pub(super) fn require_no_effects(&mut self, nest: &[Statement]) -> Flow<()> {
        if prints(nest) {
            return self.unsupported(
                "it may end early but also prints, and would print too often: print after the region",
            );
        }
        self.require_only_reads(nest)
    }
}
