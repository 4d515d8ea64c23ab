//! One result's own copy of the nest's statements.

mod gates;
mod masks;

use std::collections::HashMap;

use super::{Job, provided};
use crate::analysis::parts::unbroken;
use crate::ir::cloner::{Cloner, Names};
use crate::ir::{
    BinaryOp, Builder, Definition, Label, Memory, Operation, Scalar, Statement, Type, Value,
    Variable,
};
use crate::transform::parameters::contraction::{
    BATCH, COLUMNS, Carried, Cell, REDUCTION, ROWS, Role,
};

/// What the whole reduction loop does to each carried thing: it combines it with a value, or else
/// replaces it.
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
    /// Whether the current `k` is known to be inside its own bounds.
    pub is_in_range: bool,
    /// If set, it runs the nest as it is written, with this in place of the reduction loop.
    outcome: Option<Outcome>,
    /// What each operand holds at the current `k`.
    operands: Vec<Value>,
    pub cells: Vec<Variable>,
    /// For each cell, whether it is yet to be loaded.
    lacking: Vec<bool>,
    /// For each cell, whether it has been written, if a gate makes that unsure.
    changes: Vec<Variable>,
    names: Names,
}

impl<'a> Replica<'a> {
    pub fn new(builder: &mut Builder, job: &'a Job<'a>, within: [Value; 2]) -> Self {
        let position =
            [ROWS, COLUMNS].map(|side| (side, job.clamped(builder, side, within[side], 1)));
        let axes = position.into_iter().chain([(BATCH, job.batch)]);
        let iterations: HashMap<_, _> = axes
            .flat_map(|(axis, position)| job.digits(builder, axis, position))
            .collect();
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
            names: Names::default(),
        }
    }

    /// A result that has all of the nest still to run, but for the reduction loop.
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
        self.names.values.of(value)
    }

    pub fn holder(&self, carried: Carried) -> Variable {
        match carried {
            Carried::Variable(variable) => self.names.variables.of(variable),
            Carried::Cell(cell) => self.cells[cell],
        }
    }

    pub fn memory(&self, memory: Memory) -> Memory {
        self.names.memories.of(memory)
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

    /// Runs all that is left, but for storing the cells.
    pub fn finish(&mut self, builder: &mut Builder) {
        let parts = &self.job.parts;
        self.load_cells(builder, |_| true);
        self.statements(
            builder,
            if self.outcome.is_some() {
                &parts.whole
            } else {
                &parts.after
            },
        );
    }

    pub fn move_to(&mut self, builder: &mut Builder, k: Value) {
        self.iterations
            .extend(self.job.digits(builder, REDUCTION, k));
    }

    /// Runs the nest's body at one `k`.
    pub fn step(&mut self, builder: &mut Builder, k: Value, operands: Vec<Value>) {
        self.move_to(builder, k);
        self.operands = operands;
        self.statements(builder, &self.job.parts.step);
    }

    fn role(&self, memory: Memory, index: Value, value: Value) -> Option<Role> {
        let key = (memory, index, self.job.source.type_of(value).scalar);
        let is_in_memory = |role: &Role| {
            self.outcome.is_some()
                && matches!(*role, Role::Cell(at) if self.job.plan.cells[at].is_aliased)
        };
        self.job
            .roles
            .get(&key)
            .copied()
            .filter(|role| !is_in_memory(role))
    }

    fn unguarded(&mut self, builder: &mut Builder, statement: &Statement) {
        match *statement {
            Statement::Store {
                memory,
                index,
                value,
                ..
            } if let Some(Role::Cell(cell)) = self.role(memory, index, value) => {
                self.set(builder, Carried::Cell(cell), self.value(value));
            }
            Statement::For(ref range) if self.is_of_nest(range) => {
                self.counted_loop(builder, range)
            }
            _ if let Some(body) = unbroken(statement) => _ = self.statements(builder, body),
            _ => _ = self.same_statement(builder, statement),
        }
    }
}

impl Cloner for Replica<'_> {
    fn names(&mut self) -> &mut Names {
        &mut self.names
    }

    fn statement(&mut self, builder: &mut Builder, statement: &Statement) -> bool {
        self.gated(builder, statement);
        true
    }

    fn define(&mut self, builder: &mut Builder, value: Value) -> Value {
        let Definition { ty, operation } = self.job.source.values[value].clone();
        if let Operation::Load { memory, index, .. } = operation {
            match self.role(memory, index, value) {
                Some(Role::Operand(operand)) => return self.operands[operand],
                Some(Role::Cell(cell)) => return builder.get(self.cells[cell]),
                None => {}
            }
        }
        let operation = self.renamed(builder, operation);
        builder.compute(ty, operation)
    }
}

pub(super) fn declare(builder: &mut Builder, ty: Type) -> Variable {
    let variable = builder.kernel.variables.push(ty);
    builder.push(Statement::Declare(variable));
    variable
}
