//! Copies a nest for one lane, as straight as the plan's shortcuts allow.

use std::collections::HashMap;
use std::ops::BitOr;
use std::slice;

use super::bundle::Notes;
use crate::analysis::interior::Settled;
use crate::ir::structure::{any, outer_assignments};
use crate::ir::{
    BinaryOp, Block, Builder, CompareOp, Constant, For, Label, Memory, Operation, Scalar,
    Statement, Value, Variable,
};
use crate::transform::parameters::lanes::{Shortcuts, Site};
use crate::transform::plain::{index_at, trips};

/// The iteration that a lane runs of one loop.
#[derive(Clone, Copy)]
pub struct Position {
    pub iteration: Value,
    /// How far that is from the thread's first lane.
    pub offset: u32,
}

/// What is not copied keeps its name.
#[derive(Default)]
pub struct Copier<'a> {
    /// Without them, a position may be past the end of its loop.
    shortcuts: Option<&'a Shortcuts>,
    positions: HashMap<Label, Position>,
    /// For each loop in strips, a number that the current strip's start is a multiple of.
    grains: HashMap<Label, u32>,
    values: HashMap<Value, Value>,
    variables: HashMap<Variable, Variable>,
    memories: HashMap<Memory, Memory>,
    /// Where a `Break` and a `Continue` of each label go.
    jumps: HashMap<Label, [Statement; 2]>,
    /// What the copies' variables are known to hold.
    held: HashMap<Variable, Value>,
    notes: Notes,
}

impl<'a> Copier<'a> {
    pub fn new(
        shortcuts: Option<&'a Shortcuts>,
        positions: impl IntoIterator<Item = (Label, Position)>,
    ) -> Self {
        Self {
            shortcuts,
            positions: positions.into_iter().collect(),
            ..Self::default()
        }
    }

    pub fn substitute(&mut self, old: Value, new: Value) {
        self.values.insert(old, new);
    }

    pub fn into_notes(self) -> Notes {
        self.notes
    }

    fn value(&self, value: Value) -> Value {
        self.values.get(&value).copied().unwrap_or(value)
    }

    fn variable(&self, variable: Variable) -> Variable {
        self.variables.get(&variable).copied().unwrap_or(variable)
    }

    /// Says whether the copy's end can be reached.
    pub fn copy(&mut self, builder: &mut Builder, block: &[Statement]) -> bool {
        (block.iter()).all(|statement| self.statement(builder, statement))
    }

    /// A block that may not run, or may run again.
    fn nested(
        &mut self,
        builder: &mut Builder,
        fill: impl FnOnce(&mut Self, &mut Builder),
    ) -> Block {
        let (values, held) = (self.values.clone(), self.held.clone());
        let block = builder.block(|builder| fill(self, builder));
        (self.values, self.held) = (values, held);
        for variable in outer_assignments(&block) {
            self.held.remove(&variable);
        }
        block
    }

    fn loop_body(&mut self, builder: &mut Builder, [old, new]: [Label; 2], body: &Block) -> Block {
        (self.jumps).insert(old, [Statement::Break(new), Statement::Continue(new)]);
        for variable in outer_assignments(body) {
            self.held.remove(&self.variable(variable));
        }
        self.nested(builder, |this, builder| _ = this.copy(builder, body))
    }

    /// Writes what `fill` does, with a scope around only the part that jumps to its label.
    fn scope(
        &mut self,
        builder: &mut Builder,
        fill: impl FnOnce(&mut Self, &mut Builder, Label) -> bool,
    ) -> bool {
        let (label, values) = (builder.label(), self.values.clone());
        builder.open_block();
        let ends = fill(self, builder, label);
        self.values = values;
        let mut first = builder.close_block();
        let leaves =
            |one: &Statement| any(slice::from_ref(one), |one| *one == Statement::Break(label));
        let at = first.iter().position(leaves);
        let body = first.split_off(at.unwrap_or(first.len()));
        first
            .into_iter()
            .for_each(|statement| builder.push(statement));
        if !body.is_empty() && body != [Statement::Break(label)] {
            self.held.clear();
            builder.push(Statement::Scope { label, body });
        }
        ends || at.is_some()
    }

    fn statement(&mut self, builder: &mut Builder, statement: &Statement) -> bool {
        let mut copy = match statement {
            Statement::For(range) => return self.counted_loop(builder, range),
            Statement::Scope { label, body } => {
                return self.scope(builder, |this, builder, new| {
                    this.jumps
                        .insert(*label, [0; 2].map(|_| Statement::Break(new)));
                    this.copy(builder, body)
                });
            }
            Statement::Loop { label, body } => {
                let new = builder.label();
                let body = self.loop_body(builder, [*label, new], body);
                Statement::Loop { label: new, body }
            }
            Statement::If {
                condition,
                then,
                otherwise,
            } => return self.branch(builder, self.value(*condition), [then, otherwise]),
            Statement::Break(label) | Statement::Continue(label) => {
                let which = usize::from(matches!(statement, Statement::Continue(_)));
                builder.push(self.jumps[label][which].clone());
                return false;
            }
            Statement::Let(value) => {
                self.compute(builder, *value);
                return true;
            }
            Statement::Check { condition, .. }
                if builder
                    .kernel
                    .as_constant(self.value(*condition))
                    .is_some_and(Constant::as_bool) =>
            {
                return true;
            }
            other => other.clone(),
        };
        self.rename(builder, &mut copy);
        builder.push(copy);
        true
    }

    /// For a statement with no blocks.
    fn rename(&mut self, builder: &mut Builder, statement: &mut Statement) {
        let kernel = &mut builder.kernel;
        match statement {
            Statement::Declare(variable) => {
                let copy = kernel.variables.push(kernel.variables[*variable]);
                self.variables
                    .insert(std::mem::replace(variable, copy), copy);
            }
            Statement::Reserve(memory) => {
                let copy = kernel.memories.push(kernel.memories[*memory].clone());
                self.memories.insert(std::mem::replace(memory, copy), copy);
            }
            Statement::Set(variable, value) => {
                (*variable, *value) = (self.variable(*variable), self.value(*value));
                self.held.insert(*variable, *value);
            }
            Statement::Store {
                memory,
                index,
                value,
                ..
            } => {
                (*memory, *index) = self.place((*memory, *index, kernel.type_of(*value).scalar));
                *value = self.value(*value);
            }
            Statement::Check {
                condition,
                operands,
                ..
            } => {
                for value in operands.iter_mut().chain([condition]) {
                    *value = self.value(*value);
                }
            }
            Statement::Print { operands, .. } => {
                (operands.iter_mut()).for_each(|value| *value = self.value(*value));
            }
            _ => {}
        }
    }

    /// Also notes what the plan knows of the access.
    fn place(&mut self, site @ (memory, index, scalar): Site) -> (Memory, Value) {
        let copy = self.memories.get(&memory).copied().unwrap_or(memory);
        let index = self.value(index);
        let mut phases = self.shortcuts.iter().flat_map(|all| &all.phases);
        if let Some(phase) = phases.find(|phase| phase.access == site) {
            let offset = |label| self.positions.get(label).map_or(0, |own| own.offset);
            let steps = phase.steps.iter().map(|(label, step)| step * offset(label));
            let strides = phase.steps.iter();
            let strides = strides.filter_map(|(label, step)| Some(step * self.grains.get(label)?));
            let modulus = 1 << strides.fold(phase.modulus, BitOr::bitor).trailing_zeros();
            let residue = (phase.residue + steps.sum::<u32>()) % modulus;
            self.notes
                .phases
                .insert((copy, index, scalar), (modulus, residue));
        }
        if self
            .shortcuts
            .is_some_and(|all| all.harmless.contains(&site))
        {
            self.notes.harmless.insert((copy, index, scalar));
        }
        (copy, index)
    }

    fn branch(&mut self, builder: &mut Builder, condition: Value, blocks: [&Block; 2]) -> bool {
        if let Some(known) = builder.kernel.as_constant(condition) {
            return self.copy(builder, blocks[usize::from(!known.as_bool())]);
        }
        let [then, otherwise] =
            blocks.map(|block| self.nested(builder, |this, builder| _ = this.copy(builder, block)));
        builder.push(Statement::If {
            condition,
            then,
            otherwise,
        });
        true
    }

    fn compute(&mut self, builder: &mut Builder, value: Value) {
        let ty = builder.kernel.type_of(value);
        let mut operation = builder.kernel.operation(value).clone();
        if let Some(copy) = self.settled(builder, value) {
            // The users of a narrowed value name its low half.
            if let Operation::Cast(low) = operation
                && ty.scalar.bits() == 64
            {
                let half = builder.cast(copy, builder.scalar_of(low));
                self.values.insert(low, half);
            }
            return self.substitute(value, copy);
        }
        match &mut operation {
            Operation::Get(variable) => {
                *variable = self.variable(*variable);
                if let Some(held) = self.held.get(variable) {
                    return self.substitute(value, *held);
                }
            }
            Operation::Load { memory, index, .. } | Operation::Atomic { memory, index, .. } => {
                *memory = self.place((*memory, *index, ty.scalar)).0;
            }
            _ => {}
        }
        operation.for_each_operand(|operand| *operand = self.value(*operand));
        self.substitute(value, builder.compute(ty, operation));
    }

    fn settled(&self, builder: &mut Builder, value: Value) -> Option<Value> {
        let all = &self.shortcuts?.settled;
        let at = all.binary_search_by_key(&value, |own| own.0).ok()?;
        Some(match all[at].1 {
            Settled::Truth(truth) => builder.boolean(truth),
            Settled::Same(operand) => self.value(operand),
            Settled::Less {
                dividend,
                divisor,
                laps,
            } => {
                let taken = builder.binary_with(BinaryOp::Mul, self.value(divisor), laps);
                builder.binary(BinaryOp::Sub, self.value(dividend), taken)
            }
        })
    }

    fn counted_loop(&mut self, builder: &mut Builder, range: &For) -> bool {
        let [start, end] = [range.start, range.end].map(|bound| self.value(bound));
        let mut unrolled = self.shortcuts.iter().flat_map(|all| &all.unrolled);
        if let Some(&(_, trips)) = unrolled.find(|own| own.0 == range.label) {
            return self.scope(builder, |this, builder, exit| {
                (0..trips).all(|offset| {
                    let iteration = builder.number(Scalar::U32, offset);
                    this.positions
                        .insert(range.label, Position { iteration, offset });
                    this.iteration(builder, range, iteration, Some(exit))
                })
            });
        }
        let mut strips = self.shortcuts.iter().flat_map(|all| &all.strips);
        if let Some(&(_, length)) = strips.find(|own| own.0 == range.label) {
            self.strips(builder, range, length);
            return true;
        }
        let Some(&Position { iteration, .. }) = self.positions.get(&range.label) else {
            let mut copy = builder.empty_loop(start, end);
            self.substitute(range.index, copy.index);
            copy.unroll = range.unroll;
            copy.body = self.loop_body(builder, [range.label, copy.label], &range.body);
            builder.push(Statement::For(copy));
            return true;
        };
        if self.shortcuts.is_some() {
            return self.iteration(builder, range, iteration, None);
        }
        let count = trips(builder, start, end);
        let wider = builder.scalar_of(count).max(builder.scalar_of(iteration));
        let [own, count] = [iteration, count].map(|value| builder.cast(value, wider));
        let condition = builder.compare(CompareOp::Lt, own, count);
        let then = self.nested(builder, |this, builder| {
            this.iteration(builder, range, iteration, None);
        });
        builder.push(Statement::If {
            condition,
            then,
            otherwise: Block::new(),
        });
        true
    }

    /// Writes a loop over strips of `longest` iterations. What is left takes at most one strip of
    /// each shorter power of two, as the bits of the count say.
    fn strips(&mut self, builder: &mut Builder, range: &For, longest: u32) {
        use BinaryOp::{Add, And, Div, Mul};
        let count = trips(builder, self.value(range.start), self.value(range.end));
        let zero = builder.number(builder.scalar_of(count), 0);
        for length in (0..=longest.ilog2()).map(|power| longest >> power) {
            let (mut times, mut done) = (builder.binary_with(Div, count, length), zero);
            let grain = longest.min(2 * length);
            if length < longest {
                times = builder.binary_with(And, times, 1);
                done = builder.binary_with(And, count, -i128::from(grain));
            }
            let mut stage = builder.empty_loop(zero, times);
            for variable in outer_assignments(&range.body) {
                self.held.remove(&self.variable(variable));
            }
            self.grains.insert(range.label, grain);
            stage.body = self.nested(builder, |this, builder| {
                let skipped = builder.binary_with(Mul, stage.index, length);
                let first = builder.binary(Add, done, skipped);
                for offset in 0..length {
                    let iteration = builder.binary_with(Add, first, offset);
                    this.positions
                        .insert(range.label, Position { iteration, offset });
                    this.iteration(builder, range, iteration, None);
                }
            });
            self.notes.strips.insert(stage.label, (range.label, length));
            builder.push(Statement::For(stage));
        }
    }

    /// A `Break` goes to `exit`.
    fn iteration(
        &mut self,
        builder: &mut Builder,
        range: &For,
        at: Value,
        exit: Option<Label>,
    ) -> bool {
        self.substitute(range.index, index_at(builder, self.value(range.start), at));
        self.scope(builder, |this, builder, next| {
            let jumps = [exit.unwrap_or(next), next].map(Statement::Break);
            this.jumps.insert(range.label, jumps);
            this.copy(builder, &range.body)
        })
    }
}
