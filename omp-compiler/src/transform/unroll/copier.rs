//! Copies a nest for one iteration, as straight as the plan's shortcuts allow.

use std::collections::HashMap;
use std::ops::BitOr;
use std::slice;

use super::bundle::Notes;
use crate::analysis::interior::Settled;
use crate::ir::cloner::{Cloner, Names};
use crate::ir::structure::{any, outer_assignments};
use crate::ir::{
    BinaryOp, Block, Builder, CompareOp, Constant, Definition, For, Label, Operation, Scalar,
    Statement, Value, Variable,
};
use crate::transform::parameters::unroll::{Shortcuts, Site};
use crate::transform::plain::{index_at, trips};

/// The iteration that a copy runs of one loop.
#[derive(Clone, Copy)]
pub struct Position {
    pub iteration: Value,
    /// How far that is from the thread's first copy.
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
    names: Names,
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
        self.names.values.insert(old, new);
    }

    pub fn into_notes(self) -> Notes {
        self.notes
    }

    fn value(&self, value: Value) -> Value {
        self.names.values.of(value)
    }

    /// Says whether the copy's end can be reached.
    pub fn copy(&mut self, builder: &mut Builder, block: &[Statement]) -> bool {
        self.statements(builder, block)
    }

    /// A block that may not run, or may run again.
    fn apart(
        &mut self,
        builder: &mut Builder,
        fill: impl FnOnce(&mut Self, &mut Builder),
    ) -> Block {
        let (values, held) = (self.names.values.clone(), self.held.clone());
        let block = builder.block(|builder| fill(self, builder));
        (self.names.values, self.held) = (values, held);
        for variable in outer_assignments(&block) {
            self.held.remove(&variable);
        }
        block
    }

    /// What a loop assigns is not known where its iterations start.
    fn forget(&mut self, body: &Block) {
        for variable in outer_assignments(body) {
            self.held.remove(&self.names.variables.of(variable));
        }
    }

    /// Writes what `fill` does, with a scope around only the part that jumps to its label.
    fn scope(
        &mut self,
        builder: &mut Builder,
        fill: impl FnOnce(&mut Self, &mut Builder, Label) -> bool,
    ) -> bool {
        let (label, values) = (builder.label(), self.names.values.clone());
        builder.open_block();
        let ends = fill(self, builder, label);
        self.names.values = values;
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

    /// Notes what the plan knows of an access, under the names that its copy has.
    fn note(&mut self, site @ (memory, index, scalar): Site) {
        let (copy, index) = (self.names.memories.of(memory), self.value(index));
        let mut alignments = self.shortcuts.iter().flat_map(|all| &all.alignments);
        if let Some(alignment) = alignments.find(|alignment| alignment.access == site) {
            let offset = |label| self.positions.get(label).map_or(0, |own| own.offset);
            let steps = alignment
                .steps
                .iter()
                .map(|(label, step)| step * offset(label));
            let strides = alignment.steps.iter();
            let strides = strides.filter_map(|(label, step)| Some(step * self.grains.get(label)?));
            let modulus = 1
                << strides
                    .fold(alignment.modulus, BitOr::bitor)
                    .trailing_zeros();
            let residue = (alignment.residue + steps.sum::<u32>()) % modulus;
            self.notes
                .alignments
                .insert((copy, index, scalar), (modulus, residue));
        }
        if self
            .shortcuts
            .is_some_and(|all| all.harmless.contains(&site))
        {
            self.notes.harmless.insert((copy, index, scalar));
        }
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

    fn counted_loop(&mut self, builder: &mut Builder, whole: &Statement, range: &For) -> bool {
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
            self.forget(&range.body);
            return self.same_statement(builder, whole);
        };
        if self.shortcuts.is_some() {
            return self.iteration(builder, range, iteration, None);
        }
        let count = trips(builder, start, end);
        let wider = builder.scalar_of(count).max(builder.scalar_of(iteration));
        let [own, count] = [iteration, count].map(|value| builder.cast(value, wider));
        let condition = builder.compare(CompareOp::Lt, own, count);
        let then = self.apart(builder, |this, builder| {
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
            self.forget(&range.body);
            self.grains.insert(range.label, grain);
            stage.body = self.apart(builder, |this, builder| {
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
            this.names.labels.insert(range.label, exit.unwrap_or(next));
            this.names.iterations.insert(range.label, next);
            this.copy(builder, &range.body)
        })
    }
}

impl Cloner for Copier<'_> {
    fn names(&mut self) -> &mut Names {
        &mut self.names
    }

    fn nested(&mut self, builder: &mut Builder, block: &Block) -> Block {
        self.apart(builder, |this, builder| _ = this.copy(builder, block))
    }

    fn statement(&mut self, builder: &mut Builder, statement: &Statement) -> bool {
        let known = |value| (builder.kernel.as_constant(self.value(value))).map(Constant::as_bool);
        match *statement {
            Statement::For(ref range) => return self.counted_loop(builder, statement, range),
            Statement::Scope { label, ref body } => {
                return self.scope(builder, |this, builder, new| {
                    this.names.labels.insert(label, new);
                    this.copy(builder, body)
                });
            }
            Statement::If {
                condition,
                ref then,
                ref otherwise,
            } if let Some(holds) = known(condition) => {
                return self.copy(builder, if holds { then } else { otherwise });
            }
            Statement::Check { condition, .. } if known(condition) == Some(true) => return true,
            Statement::Loop { ref body, .. } => self.forget(body),
            Statement::Set(variable, value) => {
                (self.held).insert(self.names.variables.of(variable), self.value(value));
            }
            Statement::Store {
                memory,
                index,
                value,
                ..
            } => self.note((memory, index, builder.scalar_of(value))),
            _ => {}
        }
        self.same_statement(builder, statement)
    }

    fn define(&mut self, builder: &mut Builder, value: Value) -> Value {
        let Definition { ty, operation } = builder.kernel.values[value].clone();
        if let Some(copy) = self.settled(builder, value) {
            // The users of a narrowed value name its low half.
            if let Operation::Cast(low) = operation
                && ty.scalar.bits() == 64
            {
                self.substitute(low, builder.cast(copy, builder.scalar_of(low)));
            }
            return copy;
        }
        match operation {
            Operation::Get(variable)
                if let Some(held) = self.held.get(&self.names.variables.of(variable)) =>
            {
                return *held;
            }
            Operation::Load { memory, index, .. } | Operation::Atomic { memory, index, .. } => {
                self.note((memory, index, ty.scalar));
            }
            _ => {}
        }
        let operation = self.renamed(builder, operation);
        builder.compute(ty, operation)
    }
}
