//! The code between two meetings of a team, which a thread may skip or leave by a fault.

use std::collections::HashMap;
use std::slice;

use super::Writer;
use super::form::Form;
use crate::ir::structure::{self, any, exits, replace_jump, walk};
use crate::ir::team::Role;
use crate::ir::{
    Block, CompareOp, Kernel, Operation, Scalar, Space, Statement, UnaryOp, Value, Variable,
};

/// Who runs a segment.
#[derive(Clone, Copy, PartialEq)]
pub enum Runner {
    /// Each thread of the `parallel`. At team level all of them, with the same results.
    Each,
    /// The first thread, which then tells the others its results.
    Leader,
    /// All threads, each on a part of the one loop in it.
    Helpers,
}

/// How often each value and each variable is read.
#[derive(Default)]
pub struct Uses {
    values: HashMap<Value, usize>,
    variables: HashMap<Variable, usize>,
}

impl Uses {
    pub fn of(kernel: &Kernel, form: &Form, block: &[Statement]) -> Self {
        let mut uses = Self::default();
        walk(block, |statement| {
            let mut read = structure::inputs(statement);
            if let Statement::Let(value) = statement {
                read = kernel.operation(*value).operands();
                if let Operation::Get(variable) = kernel.operation(*value) {
                    *uses.variables.entry(*variable).or_default() += 1;
                }
            } else if let Some(Role::Work(work)) = form.role(statement) {
                read.extend(work.chunks());
            }
            for value in read {
                *uses.values.entry(value).or_default() += 1;
            }
        });
        uses
    }
}

impl Writer<'_> {
    /// Whether it has an effect, or reads what another thread may write.
    fn touches_shared(&self, statement: &Statement) -> bool {
        let kernel = &self.builder.kernel;
        any(slice::from_ref(statement), |statement| match statement {
            Statement::Store { .. } | Statement::Print { .. } => true,
            Statement::Let(value) => match kernel.operation(*value) {
                Operation::Load { memory, .. } => {
                    kernel.memories[*memory].space != Space::Global { writable: false }
                }
                Operation::Get(_) => false,
                operation => !operation.is_pure(),
            },
            _ => self.form.role(statement).is_some(),
        })
    }

    /// Writes statements in which the threads don't meet.
    pub(super) fn straight(&mut self, mut run: Block, tail: Option<Statement>) {
        let touches = |statement: &Statement| self.touches_shared(statement);
        let shared = run
            .iter()
            .position(touches)
            .zip(run.iter().rposition(touches));
        let Some((first, last)) = shared.filter(|_| self.parallel.is_none()) else {
            return self.segment(run, Runner::Each, tail);
        };
        let after = run.split_off(last + 1);
        let once = run.split_off(first);
        self.segment(run, Runner::Each, None);
        self.segment(
            once,
            Runner::Leader,
            tail.clone().filter(|_| after.is_empty()),
        );
        self.segment(after, Runner::Each, tail);
    }

    pub(super) fn segment(&mut self, run: Block, runner: Runner, tail: Option<Statement>) {
        if run.is_empty() {
            return;
        }
        let guard = match runner {
            Runner::Leader => Some(self.is_leader()),
            _ => self.parallel.and_then(|parallel| parallel.is_active),
        };
        let faults = any(&run, |statement| {
            matches!(statement, Statement::Check { .. })
        });
        if faults
            || any(&run, |statement| {
                matches!(statement, Statement::Print { .. })
            })
        {
            let one = self.builder.number(Scalar::U64, 1);
            self.tick(one);
        }
        let was_synced = self.is_synced && !run.iter().any(|own| self.touches_shared(own));
        let jumps = exits(&run);
        let is_uniform = runner == Runner::Each && self.parallel.is_none();
        if guard.is_none() && !faults && (jumps.is_empty() || is_uniform) {
            run.into_iter()
                .for_each(|statement| self.apart(statement, runner));
            self.is_synced = was_synced;
        } else {
            self.guarded(run, runner, guard, (&jumps, tail), faults);
        }
        if runner != Runner::Each {
            self.sync();
        }
    }

    fn guarded(
        &mut self,
        run: Block,
        runner: Runner,
        guard: Option<Value>,
        (jumps, tail): (&[Statement], Option<Statement>),
        faults: bool,
    ) {
        let inside = Uses::of(&self.builder.kernel, self.form, &run);
        let (declarations, mut run): (Block, Block) = (run.into_iter())
            .partition(|own| matches!(own, Statement::Declare(_) | Statement::Reserve(_)));
        declarations
            .into_iter()
            .for_each(|own| self.builder.push(own));
        let mut results = Vec::from_iter(structure::outer_assignments(&run));
        results.retain(|own| self.uses.variables.get(own) > inside.variables.get(own));
        let exports = self.export(&mut run, &inside);
        results.extend(exports.iter().map(|(_, variable)| *variable));

        let zero = self.builder.number(Scalar::U32, 0);
        let (way, end) = (self.builder.variable(zero), self.builder.label());
        for (jump, number) in jumps.iter().zip(1..) {
            let number = self.builder.number(Scalar::U32, number);
            replace_jump(
                &mut run,
                jump,
                &[Statement::Set(way, number), Statement::Break(end)],
            );
        }
        let write = |this: &mut Self| {
            let body = this.block(|this| run.into_iter().for_each(|own| this.apart(own, runner)));
            let whole = Statement::Scope { label: end, body };
            if faults {
                this.watched(whole)
            } else {
                this.builder.push(whole)
            }
        };
        match guard {
            Some(guard) => self.when(guard, write),
            None => write(self),
        }
        if faults {
            self.leave_after_fault();
        }

        let mut onward = Vec::from_iter((1..).zip(jumps));
        onward.retain(|(_, jump)| Some(*jump) != tail.as_ref());
        if runner == Runner::Leader {
            results.extend((!onward.is_empty()).then_some(way));
            self.broadcast(&results);
            self.sync();
        }
        for (value, variable) in exports {
            self.renamed.insert(value, self.builder.get(variable));
        }
        if !onward.is_empty() {
            self.jump_together(way, &onward);
        }
    }

    /// Keeps in a variable each value that later code uses.
    fn export(&mut self, run: &mut Block, inside: &Uses) -> Vec<(Value, Variable)> {
        let mut exports = Vec::new();
        for statement in std::mem::take(run) {
            let value = match statement {
                Statement::Let(value) => Some(value),
                _ => None,
            };
            run.push(statement);
            if let Some(value) =
                value.filter(|own| self.uses.values.get(own) > inside.values.get(own))
            {
                let kernel = &mut self.builder.kernel;
                let variable = kernel.variables.push(kernel.type_of(value));
                self.builder.push(Statement::Declare(variable));
                run.push(Statement::Set(variable, value));
                exports.push((value, variable));
            }
        }
        exports
    }

    fn jump_together(&mut self, way: Variable, jumps: &[(u32, &Statement)]) {
        let mut way = self.builder.get(way);
        if self.parallel.is_some() {
            [way] = self.vote([way]);
        }
        for (number, jump) in jumps {
            let is_taken = self.builder.compare_with(CompareOp::Eq, way, *number);
            (self.builder).if_then(is_taken, |builder| builder.push((*jump).clone()));
        }
    }

    /// Runs `statement`, and raises the team's flag if a check in it fails.
    pub(super) fn watched(&mut self, statement: Statement) {
        let [no, yes] = [false, true].map(|truth| self.builder.boolean(truth));
        let passed = self.builder.variable(no);
        self.builder.push(Statement::Scope {
            label: self.watch.scope,
            body: vec![statement, Statement::Set(passed, yes)],
        });
        let passed = self.builder.get(passed);
        let failed = self.builder.unary(UnaryOp::Not, passed);
        self.when(failed, Self::raise_flag);
    }

    /// Writes a statement that one thread runs by itself.
    pub(super) fn apart(&mut self, mut statement: Statement, runner: Runner) {
        self.rename(&mut statement);
        match (self.form.role(&statement), statement) {
            (Some(Role::Work(work)), Statement::For(range)) => self.work(range, work),
            (Some(Role::Critical(name)), Statement::Scope { body, .. }) => {
                self.critical(*name, body)
            }
            (_, Statement::For(range)) if runner == Runner::Helpers => self.copy(range),
            (_, mut other) => {
                match &mut other {
                    Statement::For(range) => range.sharing = None,
                    Statement::Check { condition, .. } if self.held_lock.is_some() => {
                        let fails = self.builder.unary(UnaryOp::Not, *condition);
                        self.when(fails, Self::unlock);
                    }
                    _ => {}
                }
                for inner in other.blocks_mut() {
                    let old = std::mem::take(inner);
                    *inner = self.block(|this| this.all_apart(old));
                }
                self.builder.push(other);
            }
        }
    }

    pub(super) fn all_apart(&mut self, block: Block) {
        for statement in block {
            self.apart(statement, Runner::Each);
        }
    }

    /// Renames what the statement itself reads.
    pub(super) fn rename(&mut self, statement: &mut Statement) {
        let renamed = |value| self.renamed.get(&value).copied().unwrap_or(value);
        structure::rename_operands(&mut self.builder.kernel, statement, renamed);
    }
}
