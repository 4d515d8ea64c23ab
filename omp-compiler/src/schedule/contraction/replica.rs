//! One result's own copy of the nest's statements.

use std::collections::HashMap;

use super::{Job, Role};
use crate::analysis::structure::any;
use crate::ir::{
    BinaryOp, Block, Builder, For, Label, Memory, Operation, Scalar, Statement, Type, Value,
    Variable,
};
use crate::plan::contraction::Cell;
use crate::schedule::plain::{continue_to_break, index_at};

pub(super) struct Replica<'a> {
    job: &'a Job<'a>,
    /// Its row and its column.
    position: [(Label, Value); 2],
    /// The iteration that it runs of each loop of the nest.
    iterations: HashMap<Label, Value>,
    /// What each operand holds at the current depth.
    operands: Vec<Value>,
    pub cells: Vec<Variable>,
    values: HashMap<Value, Value>,
    variables: HashMap<Variable, Variable>,
    labels: HashMap<Label, Label>,
    memories: HashMap<Memory, Memory>,
}

impl<'a> Replica<'a> {
    pub fn new(builder: &mut Builder, job: &'a Job<'a>, position: [(Label, Value); 2]) -> Self {
        let mut iterations: HashMap<_, _> = job.batch.iter().copied().chain(position).collect();
        if let Some(flat) = job.plan.flat {
            let width = job.context.extra(builder, flat.width, Scalar::U32);
            let skipped = builder.binary(BinaryOp::Mul, iterations[&flat.outer], width);
            iterations.insert(
                flat.inner,
                builder.binary(BinaryOp::Add, skipped, iterations[&flat.inner]),
            );
        }
        let cells = job
            .plan
            .cells
            .iter()
            .map(|cell| declare(builder, cell.stream.scalar.into()));
        Self {
            job,
            position,
            iterations: job.context.add_twins(iterations),
            operands: Vec::new(),
            cells: cells.collect(),
            values: HashMap::new(),
            variables: HashMap::new(),
            labels: HashMap::new(),
            memories: HashMap::new(),
        }
    }

    /// Constants and parameters are their own copies.
    pub fn value(&self, value: Value) -> Value {
        self.values.get(&value).copied().unwrap_or(value)
    }

    pub fn variable(&self, variable: Variable) -> Variable {
        self.variables[&variable]
    }

    pub fn memory(&self, memory: Memory) -> Memory {
        self.memories.get(&memory).copied().unwrap_or(memory)
    }

    pub fn iteration(&self, label: Label) -> Option<Value> {
        self.iterations.get(&label).copied()
    }

    pub fn cell_index(&self, builder: &mut Builder, cell: &Cell) -> Value {
        self.job.index(builder, &cell.stream, &self.position)
    }

    fn chosen_cells(
        &self,
        choose: impl Fn(&Cell) -> bool,
    ) -> impl Iterator<Item = (&Cell, Variable)> {
        let cells = self.job.plan.cells.iter().zip(self.cells.iter().copied());
        cells.filter(move |(cell, _)| choose(cell))
    }

    pub fn load_cells(&self, builder: &mut Builder, choose: impl Fn(&Cell) -> bool) {
        for (cell, variable) in self.chosen_cells(choose) {
            let index = self.cell_index(builder, cell);
            let value = builder.load(cell.stream.scalar, cell.stream.memory, index);
            builder.set(variable, value);
        }
    }

    /// Runs all that follows the depth loop. The caller moves the cells that `is_own` rejects.
    pub fn finish(&mut self, builder: &mut Builder, is_own: impl Fn(&Cell) -> bool) {
        self.load_cells(builder, |cell| is_own(cell) && !cell.is_early);
        self.copy(builder, &self.job.parts.after);
        for (cell, variable) in self.chosen_cells(|cell| is_own(cell) && cell.is_stored) {
            let (index, value) = (self.cell_index(builder, cell), builder.get(variable));
            builder.store(cell.stream.memory, index, value);
        }
    }

    /// Runs iteration `depth` of the depth loop.
    pub fn step(&mut self, builder: &mut Builder, depth: Value, operands: Vec<Value>) {
        self.iterations.insert(self.job.plan.depth.label, depth);
        self.operands = operands;
        self.copy(builder, &self.job.parts.step);
    }

    pub fn copy(&mut self, builder: &mut Builder, block: &Block) {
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

    fn statement(&mut self, builder: &mut Builder, statement: &Statement) {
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
                let key = (memory, index, source.type_of(value).scalar);
                return match self.job.roles.get(&key) {
                    Some(Role::Cell(cell)) => builder.set(self.cells[*cell], self.value(value)),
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
            Operation::Load { memory, index, .. } => {
                match self.job.roles.get(&(*memory, *index, ty.scalar)) {
                    Some(Role::Operand(operand)) => return self.operands[*operand],
                    Some(Role::Cell(cell)) => return builder.get(self.cells[*cell]),
                    None => *memory = self.memory(*memory),
                }
            }
            Operation::Atomic { memory, .. } => *memory = self.memory(*memory),
            _ => {}
        }
        operation.for_each_operand(|operand| *operand = self.value(*operand));
        builder.compute(ty, operation)
    }

    fn counted_loop(&mut self, builder: &mut Builder, range: &For) {
        let start = self.value(range.start);
        let Some(iteration) = self.iteration(range.label) else {
            let mut copy = builder.empty_loop(start, self.value(range.end));
            self.labels.insert(range.label, copy.label);
            self.values.insert(range.index, copy.index);
            copy.unroll = range.unroll;
            copy.body = self.nested(builder, &range.body);
            return builder.push(Statement::For(copy));
        };
        self.values
            .insert(range.index, index_at(builder, start, iteration));
        let next = Statement::Continue(range.label);
        if !any(&range.body, |statement| *statement == next) {
            return self.copy(builder, &range.body);
        }
        let label = self.relabel(builder, range.label);
        let mut body = self.nested(builder, &range.body);
        continue_to_break(&mut body, label);
        builder.push(Statement::Scope { label, body });
    }
}

pub(super) fn declare(builder: &mut Builder, ty: Type) -> Variable {
    let variable = builder.kernel.variables.push(ty);
    builder.push(Statement::Declare(variable));
    variable
}
