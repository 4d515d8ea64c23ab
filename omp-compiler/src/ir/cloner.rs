//! Copies statements, with new names for all that they introduce.

use std::collections::HashMap;

use super::{
    Block, Builder, Definition, For, Handle, Label, Memory, Operation, Statement, Type, Value,
    Variable,
};

/// The copy of each name. One that has none stands for itself.
#[derive(Clone)]
pub struct Renaming<H>(Vec<Option<H>>);

impl<H> Default for Renaming<H> {
    fn default() -> Self {
        Self(Vec::new())
    }
}

impl<H: Handle> Renaming<H> {
    pub fn get(&self, old: H) -> Option<H> {
        *self.0.get(old.index())?
    }

    pub fn of(&self, old: H) -> H {
        self.get(old).unwrap_or(old)
    }

    pub fn insert(&mut self, old: H, new: H) -> H {
        self.0.resize(self.0.len().max(old.index() + 1), None);
        *self.0[old.index()].insert(new)
    }
}

#[derive(Default)]
pub struct Names {
    pub values: Renaming<Value>,
    pub variables: Renaming<Variable>,
    pub memories: Renaming<Memory>,
    pub labels: Renaming<Label>,
    /// For a loop whose iteration is being copied as a scope, that scope.
    pub iterations: HashMap<Label, Label>,
}

impl Names {
    fn relabel(&mut self, old: Label, new: Label) -> Label {
        self.iterations.remove(&old);
        self.labels.insert(old, new)
    }
}

/// Writes copies to a builder. A pass overrides the methods for what it changes on the way.
///
/// By default the originals are in the builder's own tables. Directives are not copied.
pub trait Cloner {
    fn names(&mut self) -> &mut Names;

    /// What stands for `value` where it is used.
    fn operand(&mut self, _: &mut Builder, value: Value) -> Value {
        self.names().values.of(value)
    }

    /// Computes what stands for `value`, in the place of its `Let`.
    fn define(&mut self, builder: &mut Builder, value: Value) -> Value {
        let Definition { ty, operation } = builder.kernel.values[value].clone();
        let operation = self.renamed(builder, operation);
        builder.compute(ty, operation)
    }

    /// The type of a variable's copy.
    fn variable_type(&self, builder: &Builder, variable: Variable) -> Type {
        builder.kernel.variables[variable]
    }

    /// Says whether the copy's end can be reached.
    fn statement(&mut self, builder: &mut Builder, statement: &Statement) -> bool {
        self.same_statement(builder, statement)
    }

    /// The copy of a block inside a statement.
    fn nested(&mut self, builder: &mut Builder, block: &Block) -> Block {
        builder.block(|builder| _ = self.statements(builder, block))
    }

    /// Says whether the copies' end can be reached.
    fn statements(&mut self, builder: &mut Builder, block: &[Statement]) -> bool {
        (block.iter()).all(|statement| self.statement(builder, statement))
    }

    fn renamed(&mut self, builder: &mut Builder, mut operation: Operation) -> Operation {
        operation.for_each_operand(|operand| *operand = self.operand(builder, *operand));
        match &mut operation {
            Operation::Get(variable) => *variable = self.names().variables.of(*variable),
            Operation::Load { memory, .. } | Operation::Atomic { memory, .. } => {
                *memory = self.names().memories.of(*memory);
            }
            _ => {}
        }
        operation
    }

    /// What [`Self::statement`] does by default.
    fn same_statement(&mut self, builder: &mut Builder, statement: &Statement) -> bool {
        let mut copy = statement.without_blocks();
        copy.for_each_input(|input| *input = self.operand(builder, *input));
        match &mut copy {
            Statement::Let(value) => {
                let own = self.define(builder, *value);
                self.names().values.insert(*value, own);
                return true;
            }
            Statement::Declare(variable) => {
                let ty = self.variable_type(builder, *variable);
                let own = builder.kernel.variables.push(ty);
                *variable = self.names().variables.insert(*variable, own);
            }
            Statement::Reserve(memory) => {
                let memories = &mut builder.kernel.memories;
                let own = memories.push(memories[*memory].clone());
                *memory = self.names().memories.insert(*memory, own);
            }
            Statement::Set(variable, _) => *variable = self.names().variables.of(*variable),
            Statement::Store { memory, .. } => *memory = self.names().memories.of(*memory),
            Statement::Matrix(matrix) => {
                for (memory, _) in matrix.memories_mut() {
                    *memory = self.names().memories.of(*memory);
                }
            }
            Statement::Call(_) => unreachable!("functions are made after the last copy"),
            Statement::For(range) => {
                let (own, unroll) = (builder.empty_loop(range.start, range.end), range.unroll);
                self.names().relabel(range.label, own.label);
                self.names().values.insert(range.index, own.index);
                *range = For { unroll, ..own };
            }
            Statement::Loop { label, .. } | Statement::Scope { label, .. } => {
                *label = self.names().relabel(*label, builder.label());
            }
            Statement::Continue(label) if let Some(scope) = self.names().iterations.get(label) => {
                copy = Statement::Break(*scope);
            }
            Statement::Break(label) | Statement::Continue(label) => {
                *label = self.names().labels.of(*label);
            }
            Statement::If { .. }
            | Statement::Check { .. }
            | Statement::Print { .. }
            | Statement::Barrier
            | Statement::Fence => {}
        }
        for (new, old) in copy.blocks_mut().zip(statement.blocks()) {
            *new = self.nested(builder, old);
        }
        builder.push(copy);
        !matches!(statement, Statement::Break(_) | Statement::Continue(_))
    }
}
