//! One result's own copy of the nest's statements.

use std::collections::HashMap;

use super::{Job, provided};
use crate::analysis::Anchor;
use crate::analysis::parts::unbroken;
use crate::analysis::structure::{any, find_loop};
use crate::ir::{
    BinaryOp, Block, Builder, CompareOp, For, Label, Memory, Operation, Scalar, Statement, Type,
    UnaryOp, Value, Variable,
};
use crate::plan::contraction::{
    BATCH, COLUMNS, Carried, Cell, DEPTH, Extent, ROWS, Role, may_trap,
};
use crate::schedule::plain::{continue_to_break, distance, index_at};
use crate::schedule::team::exchange::carrier;

/// What the whole depth does to each carried thing: it combines it with a value, or else replaces it.
pub(super) type Outcome = Vec<(Option<BinaryOp>, Value)>;

pub(super) struct Replica<'a> {
    job: &'a Job<'a>,
    /// Its place in the tile, which may be past the edge.
    pub within: [Value; 2],
    /// Its row and its column.
    position: [(usize, Value); 2],
    /// The iteration that it runs of each loop of the nest.
    iterations: HashMap<Label, Value>,
    /// Whether it passes the gates so far, if there are any.
    pub passes: Option<Value>,
    /// Whether the current depth is known to be inside its own bounds.
    pub is_in_range: bool,
    /// If set, it runs the nest as it is written, with this in place of the depth.
    outcome: Option<Outcome>,
    /// What each operand holds at the current depth.
    operands: Vec<Value>,
    pub cells: Vec<Variable>,
    /// For each cell, whether it is yet to be loaded.
    lacking: Vec<bool>,
    /// For each cell, whether it has been written, if a gate makes that unsure.
    changes: Vec<Variable>,
    values: HashMap<Value, Value>,
    variables: HashMap<Variable, Variable>,
    labels: HashMap<Label, Label>,
    memories: HashMap<Memory, Memory>,
}

impl<'a> Replica<'a> {
    pub fn new(builder: &mut Builder, job: &'a Job<'a>, within: [Value; 2]) -> Self {
        let position =
            [ROWS, COLUMNS].map(|side| (side, job.clamped(builder, side, within[side], 1)));
        let axes = position.into_iter().chain([(BATCH, job.batch)]);
        let mut iterations: HashMap<_, _> = axes
            .flat_map(|(axis, position)| job.digits(builder, axis, position))
            .collect();
        if let Some(flat) = job.plan.flat {
            let width = job.count(builder, flat.width);
            let skipped = builder.binary(BinaryOp::Mul, iterations[&flat.outer], width);
            iterations.insert(
                flat.inner,
                builder.binary(BinaryOp::Add, skipped, iterations[&flat.inner]),
            );
        }
        let cells = job.plan.cells.iter();
        Self {
            job,
            within,
            position,
            iterations: job.context.add_twins(iterations),
            passes: None,
            is_in_range: false,
            outcome: None,
            operands: Vec::new(),
            cells: Vec::from_iter(cells.map(|cell| declare(builder, cell.stream.scalar.into()))),
            lacking: vec![true; job.plan.cells.len()],
            changes: Vec::new(),
            values: HashMap::new(),
            variables: HashMap::new(),
            labels: HashMap::new(),
            memories: HashMap::new(),
        }
    }

    /// A result that has all of the nest still to run, but for the depth.
    pub fn again(
        builder: &mut Builder,
        job: &'a Job<'a>,
        within: [Value; 2],
        outcome: Outcome,
    ) -> Self {
        let mut replica = Self::new(builder, job, within);
        replica.outcome = Some(outcome);
        if job.plan.is_gated {
            let cells = job.plan.cells.iter();
            replica.lacking = cells.clone().map(|cell| cell.is_loaded).collect();
            replica.changes = cells
                .map(|_| declare(builder, Scalar::Bool.into()))
                .collect();
        }
        replica
    }

    /// Constants and parameters are their own copies.
    pub fn value(&self, value: Value) -> Value {
        self.values.get(&value).copied().unwrap_or(value)
    }

    fn variable(&self, variable: Variable) -> Variable {
        self.variables[&variable]
    }

    pub fn holder(&self, carried: Carried) -> Variable {
        match carried {
            Carried::Variable(variable) => self.variable(variable),
            Carried::Cell(cell) => self.cells[cell],
        }
    }

    pub fn memory(&self, memory: Memory) -> Memory {
        self.memories.get(&memory).copied().unwrap_or(memory)
    }

    pub fn cell_index(&self, builder: &mut Builder, cell: &Cell) -> Value {
        self.job.index(builder, &cell.stream, &self.position)
    }

    pub fn lacks(&self, cell: usize) -> bool {
        self.lacking[cell]
    }

    /// Gives a cell what memory holds.
    pub fn fill(&mut self, builder: &mut Builder, cell: usize, value: Value) {
        self.lacking[cell] = false;
        builder.set(self.cells[cell], value);
    }

    pub fn load_cells(&mut self, builder: &mut Builder, choose: impl Fn(&Cell) -> bool) {
        for (at, cell) in self.job.plan.cells.iter().enumerate() {
            if self.lacks(at) && choose(cell) {
                let index = self.cell_index(builder, cell);
                let value = builder.load(cell.stream.scalar, cell.stream.memory, index);
                self.fill(builder, at, value);
            }
        }
    }

    fn set(&self, builder: &mut Builder, carried: Carried, value: Value) {
        builder.set(self.holder(carried), value);
        if let Carried::Cell(cell) = carried
            && let Some(change) = self.changes.get(cell)
        {
            let yes = builder.boolean(true);
            builder.set(*change, yes);
        }
    }

    /// `None` if the cell is stored either way.
    pub fn has_changed(&self, builder: &mut Builder, cell: usize) -> Option<Value> {
        self.changes.get(cell).map(|change| builder.get(*change))
    }

    pub fn store_cell(&self, builder: &mut Builder, at: usize) {
        let cell = &self.job.plan.cells[at];
        if cell.is_stored {
            let has_changed = self.has_changed(builder, at);
            provided(builder, has_changed, |builder| {
                let (index, value) = (self.cell_index(builder, cell), builder.get(self.cells[at]));
                builder.store(cell.stream.memory, index, value);
            });
        }
    }

    /// Runs all that comes before the depth, and notes whether it passes the gates on the way.
    pub fn approach(&mut self, builder: &mut Builder) {
        let parts = &self.job.parts;
        for position in 0..=parts.before.len() {
            for gate in parts.gates.iter().filter(|gate| gate.position == position) {
                let mut passes = self.value(gate.condition);
                if !gate.must_hold {
                    passes = builder.unary(UnaryOp::Not, passes);
                }
                self.pass(builder, passes);
            }
            if let Some(statement) = parts.before.get(position) {
                self.statement(builder, statement);
            }
        }
    }

    fn pass(&mut self, builder: &mut Builder, passes: Value) {
        let both = self
            .passes
            .map(|earlier| builder.binary(BinaryOp::And, earlier, passes));
        self.passes = both.or(Some(passes));
    }

    /// Runs all that is left, but for storing the cells.
    pub fn finish(&mut self, builder: &mut Builder) {
        let parts = &self.job.parts;
        self.load_cells(builder, |_| true);
        self.copy(
            builder,
            if self.outcome.is_some() {
                &parts.whole
            } else {
                &parts.after
            },
        );
    }

    pub fn move_to(&mut self, builder: &mut Builder, depth: Value) {
        self.iterations
            .extend(self.job.digits(builder, DEPTH, depth));
    }

    /// Runs the nest's body at one depth.
    pub fn step(&mut self, builder: &mut Builder, depth: Value, operands: Vec<Value>) {
        self.move_to(builder, depth);
        self.operands = operands;
        self.copy(builder, &self.job.parts.step);
    }

    /// The first depth that it runs, and how many.
    pub fn depth_span(&self, builder: &mut Builder) -> [Value; 2] {
        let Some(extent) = self.job.plan.ranged_depth() else {
            return [builder.number(Scalar::U32, 0), self.job.counts[DEPTH]];
        };
        let range = find_loop(&self.job.parts.step, extent.label);
        self.span(
            builder,
            extent,
            [range.start, range.end].map(|bound| self.value(bound)),
        )
    }

    /// The first iteration of `extent` that a loop with these bounds runs, and how many.
    fn span(&self, builder: &mut Builder, extent: &Extent, [start, end]: [Value; 2]) -> [Value; 2] {
        let end = builder.binary(BinaryOp::Max, start, end);
        let trips = distance(builder, start, end);
        let trips = builder.cast(trips, Scalar::U32);
        let [own, first] = match extent.anchor {
            Some(Anchor::Index(first)) => [
                builder.cast(start, Scalar::U32),
                self.job.count(builder, first),
            ],
            Some(Anchor::Outer(outer, first)) => {
                let index = self.value(find_loop(&self.job.parts.whole, outer).index);
                [
                    builder.cast(index, Scalar::U32),
                    self.job.count(builder, first),
                ]
            }
            _ => [self.job.count(builder, extent.count), trips],
        };
        [builder.binary(BinaryOp::Sub, own, first), trips]
    }

    /// Its index in a loop of the nest that has these bounds, and whether the loop reaches that,
    /// unless it is sure to.
    pub fn enter(
        &self,
        builder: &mut Builder,
        label: Label,
        bounds: [Value; 2],
    ) -> (Value, Option<Value>) {
        let (plan, iteration) = (self.job.plan, self.iterations[&label]);
        let Some(extent) = plan.extent(label).filter(|extent| extent.anchor.is_some()) else {
            return (index_at(builder, bounds[0], iteration), None);
        };
        let [first, trips] = self.span(builder, extent, bounds);
        let own = builder.binary(BinaryOp::Sub, iteration, first);
        let is_sure = self.is_in_range && plan.ranged_depth() == Some(extent);
        let is_reached = (!is_sure).then(|| builder.compare(CompareOp::Lt, own, trips));
        (index_at(builder, bounds[0], own), is_reached)
    }

    fn copy(&mut self, builder: &mut Builder, block: &[Statement]) {
        for statement in block {
            self.statement(builder, statement);
        }
    }

    fn nested(&mut self, builder: &mut Builder, block: &Block) -> Block {
        builder.block(|builder| self.copy(builder, block))
    }

    fn relabel(&mut self, builder: &mut Builder, label: Label) -> Label {
        let copy = builder.label();
        self.labels.insert(label, copy);
        copy
    }

    fn role(&self, memory: Memory, index: Value, value: Value) -> Option<Role> {
        let key = (memory, index, self.job.source.type_of(value).scalar);
        self.job.roles.get(&key).copied()
    }

    /// Whether a result that a gate has stopped must not run the statement.
    fn is_unsafe(&self, statement: &Statement) -> bool {
        match *statement {
            Statement::Let(value) => match *self.job.source.operation(value) {
                Operation::Load { memory, index, .. } => self.role(memory, index, value).is_none(),
                _ => may_trap(self.job.source, value),
            },
            Statement::Store {
                memory,
                index,
                value,
                ..
            } => self.role(memory, index, value).is_none(),
            Statement::For(ref range) => !self.iterations.contains_key(&range.label),
            _ => matches!(statement, Statement::Loop { .. }),
        }
    }

    fn statement(&mut self, builder: &mut Builder, statement: &Statement) {
        let Some(passes) = self.passes.filter(|_| self.is_unsafe(statement)) else {
            return self.unguarded(builder, statement);
        };
        let result = match *statement {
            Statement::Let(value) => {
                Some((value, declare(builder, self.job.source.type_of(value))))
            }
            _ => None,
        };
        self.passes = None;
        builder.if_then(passes, |builder| {
            self.unguarded(builder, statement);
            if let Some((value, variable)) = result {
                builder.set(variable, self.value(value));
            }
        });
        self.passes = Some(passes);
        self.values
            .extend(result.map(|(value, variable)| (value, builder.get(variable))));
    }

    fn unguarded(&mut self, builder: &mut Builder, statement: &Statement) {
        let source = self.job.source;
        let copy = match *statement {
            Statement::Let(value) => {
                let copy = self.compute(builder, value);
                self.values.insert(value, copy);
                return;
            }
            Statement::Declare(variable) => {
                let copy = declare(builder, source.variables[variable]);
                self.variables.insert(variable, copy);
                return;
            }
            Statement::Reserve(memory) => {
                let copy = builder
                    .kernel
                    .memories
                    .push(source.memories[memory].clone());
                self.memories.insert(memory, copy);
                Statement::Reserve(copy)
            }
            Statement::Set(variable, value) => {
                Statement::Set(self.variable(variable), self.value(value))
            }
            Statement::Store {
                memory,
                index,
                value,
                ..
            } => {
                return match self.role(memory, index, value) {
                    Some(Role::Cell(cell)) => {
                        self.set(builder, Carried::Cell(cell), self.value(value))
                    }
                    _ => builder.store(self.memory(memory), self.value(index), self.value(value)),
                };
            }
            Statement::If {
                condition,
                ref then,
                ref otherwise,
            } => Statement::If {
                condition: self.value(condition),
                then: self.nested(builder, then),
                otherwise: self.nested(builder, otherwise),
            },
            Statement::For(ref range) => return self.counted_loop(builder, range),
            Statement::Loop { label, ref body } => Statement::Loop {
                label: self.relabel(builder, label),
                body: self.nested(builder, body),
            },
            _ if let Some(body) = unbroken(statement) => return self.copy(builder, body),
            Statement::Scope { label, ref body } => Statement::Scope {
                label: self.relabel(builder, label),
                body: self.nested(builder, body),
            },
            Statement::Break(label) => Statement::Break(self.labels[&label]),
            Statement::Continue(label) => Statement::Continue(self.labels[&label]),
            Statement::Check { .. }
            | Statement::Print { .. }
            | Statement::Barrier
            | Statement::Fence
            | Statement::Matrix(_) => {
                unreachable!("a contraction has no checks, prints or barriers")
            }
        };
        builder.push(copy);
    }

    fn compute(&mut self, builder: &mut Builder, value: Value) -> Value {
        let ty = self.job.source.type_of(value);
        let mut operation = self.job.source.operation(value).clone();
        match &mut operation {
            Operation::Get(variable) => *variable = self.variable(*variable),
            Operation::Load { memory, index, .. } => match self.role(*memory, *index, value) {
                Some(Role::Operand(operand)) => return self.operands[operand],
                Some(Role::Cell(cell)) => return builder.get(self.cells[cell]),
                None => *memory = self.memory(*memory),
            },
            Operation::Atomic { memory, .. } => *memory = self.memory(*memory),
            _ => {}
        }
        operation.for_each_operand(|operand| *operand = self.value(*operand));
        builder.compute(ty, operation)
    }

    fn counted_loop(&mut self, builder: &mut Builder, range: &For) {
        let bounds = [range.start, range.end].map(|bound| self.value(bound));
        if range.label == self.job.plan.axes[DEPTH].loops[0].label
            && let Some(outcome) = &self.outcome
        {
            return self.take_in(builder, outcome);
        }
        if !self.iterations.contains_key(&range.label) {
            let mut copy = builder.empty_loop(bounds[0], bounds[1]);
            self.labels.insert(range.label, copy.label);
            self.values.insert(range.index, copy.index);
            copy.unroll = range.unroll;
            copy.body = self.nested(builder, &range.body);
            return builder.push(Statement::For(copy));
        }
        let (index, is_reached) = self.enter(builder, range.label, bounds);
        self.values.insert(range.index, index);
        match is_reached {
            Some(is_reached) if range.body.is_empty() => self.pass(builder, is_reached),
            _ => provided(builder, is_reached, |builder| {
                self.iteration(builder, range)
            }),
        }
    }

    fn iteration(&mut self, builder: &mut Builder, range: &For) {
        let next = Statement::Continue(range.label);
        if !any(&range.body, |statement| *statement == next) {
            return self.copy(builder, &range.body);
        }
        let label = self.relabel(builder, range.label);
        let mut body = self.nested(builder, &range.body);
        continue_to_break(&mut body, label);
        builder.push(Statement::Scope { label, body });
    }

    fn take_in(&self, builder: &mut Builder, outcome: &Outcome) {
        for ((carried, scalar), (op, value)) in self.job.plan.carried.iter().zip(outcome) {
            let value = op.map_or(*value, |op| {
                let old = builder.get(self.holder(*carried));
                let [old, total] = [old, *value].map(|one| builder.cast(one, carrier(*scalar)));
                let new = builder.binary(op, old, total);
                builder.cast(new, *scalar)
            });
            self.set(builder, *carried, value);
        }
    }
}

pub(super) fn declare(builder: &mut Builder, ty: Type) -> Variable {
    let variable = builder.kernel.variables.push(ty);
    builder.push(Statement::Declare(variable));
    variable
}
