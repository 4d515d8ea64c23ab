//! Statements and control flow. Kernels need no structured control flow, so jumps are branches.

use std::collections::{HashMap, HashSet};

use rspirv::spirv::{LoopControl, MemorySemantics, Op, Scope, Word};

use super::{IN_ORDER, Writer};
use crate::ir::{Block, CompareOp, For, Handle, Label, Scalar, Statement, Value};

#[derive(Default)]
pub struct Flow {
    /// Where `Continue` and `Break` go.
    exits: HashMap<Label, [Word; 2]>,
    /// The blocks that something branches to. The others are left out.
    reached: HashSet<Word>,
}

impl Writer<'_> {
    /// The first block stays open for variables until the rest is written.
    pub(super) fn body(&mut self, write: impl FnOnce(&mut Self)) {
        self.module.begin_block(None).expect(IN_ORDER);
        self.module.select_block(None).expect(IN_ORDER);
        let start = self.module.begin_block(None).expect(IN_ORDER);
        write(self);
        if self.is_reachable() {
            self.module.ret().expect(IN_ORDER);
        }
        self.module.select_block(Some(0)).expect(IN_ORDER);
        self.jump(start);
        self.module.end_function().expect(IN_ORDER);
    }

    pub(super) fn is_reachable(&self) -> bool {
        self.module.selected_block().is_some()
    }

    fn jump(&mut self, target: Word) {
        if self.is_reachable() {
            self.module.branch(target).expect(IN_ORDER);
            self.flow.reached.insert(target);
        }
    }

    fn fork(&mut self, condition: Word, targets: [Word; 2]) {
        (self
            .module
            .branch_conditional(condition, targets[0], targets[1], []))
        .expect(IN_ORDER);
        self.flow.reached.extend(targets);
    }

    /// Goes on in `block`, falling into it from the open one.
    fn enter(&mut self, block: Word) {
        self.jump(block);
        if self.flow.reached.contains(&block) {
            self.module.begin_block(Some(block)).expect(IN_ORDER);
        }
    }

    fn blocks<const COUNT: usize>(&mut self) -> [Word; COUNT] {
        [(); COUNT].map(|()| self.module.id())
    }

    fn exits(&mut self, label: Label) -> [Word; 2] {
        let exits = self.blocks();
        self.flow.exits.insert(label, exits);
        exits
    }

    pub(super) fn statements(&mut self, block: &Block) {
        for statement in block {
            match statement {
                _ if !self.is_reachable() => return,
                Statement::If {
                    condition,
                    then,
                    otherwise,
                } => self.branch(*condition, then, otherwise),
                Statement::For(range) => self.counted_loop(range),
                Statement::Loop { label, body } => self.endless_loop(*label, body),
                Statement::Call(call) => self.call_function(call),
                Statement::Scope { label, body } => self.scope(*label, body),
                _ => self.plain(statement),
            }
        }
    }

    fn scope(&mut self, label: Label, body: &Block) {
        let [_, end] = self.exits(label);
        self.statements(body);
        self.enter(end);
    }

    pub(super) fn plain(&mut self, statement: &Statement) {
        match *statement {
            Statement::Let(value) => self.values[value.index()] = self.definition(value),
            Statement::Declare(variable) => {
                let ty = self.job.kernel.variables[variable];
                let zero = self.zero(ty);
                self.variables[variable.index()] = self.variable(ty);
                self.assign(self.variables[variable.index()], zero);
            }
            Statement::Reserve(memory) => self.declare_array(memory),
            Statement::Set(variable, value) => {
                let value = self.operand(value);
                self.assign(self.variables[variable.index()], value);
            }
            Statement::Store {
                memory,
                index,
                value,
                aligned,
                ..
            } => self.store(memory, index, value, aligned),
            Statement::Continue(label) => self.jump(self.flow.exits[&label][0]),
            Statement::Break(label) => self.jump(self.flow.exits[&label][1]),
            Statement::Barrier => self.barrier(),
            Statement::Fence => self.fence(),
            _ => unreachable!("a legal kernel has no other plain statement"),
        }
    }

    fn barrier(&mut self) {
        let group = self.number(Scalar::U32, Scope::Workgroup as u32);
        let semantics = self.all_memory();
        self.module
            .control_barrier(group, group, semantics)
            .expect(IN_ORDER);
    }

    fn fence(&mut self) {
        let device = self.number(Scalar::U32, Scope::Device as u32);
        let semantics = self.all_memory();
        self.module
            .memory_barrier(device, semantics)
            .expect(IN_ORDER);
    }

    fn all_memory(&mut self) -> Word {
        let semantics = MemorySemantics::SEQUENTIALLY_CONSISTENT
            | MemorySemantics::WORKGROUP_MEMORY
            | MemorySemantics::CROSS_WORKGROUP_MEMORY;
        self.number(Scalar::U32, semantics.bits())
    }

    fn branch(&mut self, condition: Value, then: &Block, otherwise: &Block) {
        let (condition, [first, second, end]) = (self.operand(condition), self.blocks());
        self.fork(condition, [first, second]);
        self.enter(first);
        self.statements(then);
        self.jump(end);
        self.enter(second);
        self.statements(otherwise);
        self.enter(end);
    }

    fn endless_loop(&mut self, label: Label, body: &Block) {
        let ([start], [next, end]) = (self.blocks(), self.exits(label));
        self.enter(start);
        self.statements(body);
        self.enter(next);
        self.jump(start);
        self.enter(end);
    }

    fn counted_loop(&mut self, range: &For) {
        let ty = self.job.kernel.type_of(range.index);
        let ([test, body], [next, end]) = (self.blocks(), self.exits(range.label));
        let (counter, start) = (self.variable(ty), self.operand(range.start));
        self.assign(counter, start);
        self.enter(test);
        let is_volatile = self.job.usage.volatile.counters.contains(&range.label);
        let index = self.read_variable(ty, counter, is_volatile);
        self.values[range.index.index()] = index;
        let goes_on = self.compare(CompareOp::Lt, range.index, range.end);
        if range.unroll {
            self.module
                .loop_merge(end, next, LoopControl::UNROLL, [])
                .expect(IN_ORDER);
            self.flow.reached.insert(next);
        }
        self.fork(goes_on, [body, end]);
        self.enter(body);
        self.statements(&range.body);
        self.enter(next);
        if self.is_reachable() {
            let one = self.number(ty.scalar, 1);
            let following = self.compute(Op::IAdd, ty, &[index, one]);
            self.assign(counter, following);
            self.jump(test);
        }
        self.enter(end);
    }
}
