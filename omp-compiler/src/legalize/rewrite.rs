//! Copies a kernel while a [`Rule`] replaces some of its operations.

use crate::ir::{
    Block, Builder, Constant, Definition, For, Handle, Kernel, Label, Memory, Operation, Statement,
    Type, Value, Variable,
};

/// A value to replace.
pub struct Original {
    /// Its name and type in the old kernel.
    pub value: Value,
    pub ty: Type,
    /// Its operation, on the new kernel's values.
    pub operation: Operation,
}

/// Where a load or a store goes.
#[derive(Clone, Copy)]
pub struct Place {
    pub memory: Memory,
    pub index: Value,
    pub aligned: bool,
}

impl Place {
    pub fn of(load: &Operation) -> Option<Self> {
        match *load {
            Operation::Load {
                memory,
                index,
                aligned,
            } => Some(Self {
                memory,
                index,
                aligned,
            }),
            _ => None,
        }
    }

    pub fn load(self, builder: &mut Builder, ty: impl Into<Type>) -> Value {
        let load = Operation::Load {
            memory: self.memory,
            index: self.index,
            aligned: self.aligned,
        };
        builder.compute(ty, load)
    }

    pub fn store(self, builder: &mut Builder, value: Value) {
        builder.push(Statement::Store {
            memory: self.memory,
            index: self.index,
            value,
            aligned: self.aligned,
            site: None,
        });
    }
}

pub trait Rule {
    /// Whether to replace this value of the old kernel.
    fn wants(&self, old: &Kernel, value: Value) -> bool;

    fn replace(&self, builder: &mut Builder, old: &Kernel, original: Original) -> Value;

    /// Writes a store of what had the type `ty`.
    fn store(&self, builder: &mut Builder, place: Place, value: Value, _ty: Type) {
        place.store(builder, value);
    }

    /// What stands for a variable of this type.
    fn variable_type(&self, ty: Type) -> Type {
        ty
    }

    fn constant(&self, builder: &mut Builder, constant: Constant) -> Value {
        builder.constant(constant)
    }
}

/// Applies a rule that only replaces values, unless it wants none. Gives whether it did.
pub fn replace_values(kernel: &mut Kernel, rule: &impl Rule) -> bool {
    let applies = (kernel.values.iter()).any(|(value, _)| rule.wants(kernel, value));
    if applies {
        *kernel = rewrite(kernel, rule);
    }
    applies
}

/// Gives each copy of a block names of its own, and drops the names that no statement has.
pub fn copy(kernel: &Kernel) -> Kernel {
    struct Keep;
    impl Rule for Keep {
        fn wants(&self, _: &Kernel, _: Value) -> bool {
            false
        }

        fn replace(&self, builder: &mut Builder, _: &Kernel, original: Original) -> Value {
            builder.compute(original.ty, original.operation)
        }
    }
    rewrite(kernel, &Keep)
}

pub fn rewrite(old: &Kernel, rule: &impl Rule) -> Kernel {
    let mut rewriter = Rewriter {
        old,
        rule,
        builder: Builder::new(Kernel {
            name: old.name.clone(),
            fp_model: old.fp_model,
            parameters: old.parameters.clone(),
            memories: old.memories.clone(),
            group_size: old.group_size,
            groups_per_unit: old.groups_per_unit,
            ..Kernel::default()
        }),
        values: vec![None; old.values.len()],
        variables: vec![None; old.variables.len()],
        labels: vec![None; old.labels.len()],
    };
    rewriter.statements(&old.body);
    rewriter.builder.finish()
}

/// The tables give the new name for each old one.
struct Rewriter<'a> {
    old: &'a Kernel,
    rule: &'a dyn Rule,
    builder: Builder,
    values: Vec<Option<Value>>,
    variables: Vec<Option<Variable>>,
    labels: Vec<Option<Label>>,
}

fn renamed<H: Handle>(table: &[Option<H>], old: H) -> H {
    table[old.index()].expect("a name is introduced before it is used")
}

impl Rewriter<'_> {
    fn value(&mut self, old: Value) -> Value {
        let Definition { ty, ref operation } = self.old.values[old];
        match *operation {
            Operation::Constant(constant) => self.rule.constant(&mut self.builder, constant),
            Operation::Parameter(_) => self.builder.compute(ty, operation.clone()),
            Operation::LoopIndex(label) => {
                let index = Operation::LoopIndex(renamed(&self.labels, label));
                self.builder.compute(ty, index)
            }
            _ => renamed(&self.values, old),
        }
    }

    fn block(&mut self, block: &Block) -> Block {
        self.builder.open_block();
        self.statements(block);
        self.builder.close_block()
    }

    fn statements(&mut self, block: &Block) {
        for statement in block {
            let Some(mut copy) = self.without_blocks(statement) else {
                continue;
            };
            for (new, old) in copy.blocks_mut().zip(statement.blocks()) {
                *new = self.block(old);
            }
            self.builder.push(copy);
        }
    }

    fn fresh_label(&mut self, old: Label) -> Label {
        *self.labels[old.index()].insert(self.builder.label())
    }

    /// The new statement with its blocks left empty, unless it is already written.
    fn without_blocks(&mut self, statement: &Statement) -> Option<Statement> {
        Some(match *statement {
            Statement::Let(value) => {
                self.values[value.index()] = Some(self.define(value));
                return None;
            }
            Statement::Store {
                memory,
                index,
                value,
                aligned,
                ..
            } => {
                let place = Place {
                    memory,
                    index: self.value(index),
                    aligned,
                };
                let (ty, value) = (self.old.type_of(value), self.value(value));
                self.rule.store(&mut self.builder, place, value, ty);
                return None;
            }
            Statement::Declare(old) => {
                let ty = self.rule.variable_type(self.old.variables[old]);
                let variable = self.builder.kernel.variables.push(ty);
                Statement::Declare(*self.variables[old.index()].insert(variable))
            }
            Statement::Set(variable, value) => {
                Statement::Set(renamed(&self.variables, variable), self.value(value))
            }
            Statement::If { condition, .. } => Statement::If {
                condition: self.value(condition),
                then: Block::new(),
                otherwise: Block::new(),
            },
            Statement::For(ref range) => {
                let (start, end) = (self.value(range.start), self.value(range.end));
                let empty = self.builder.empty_loop(start, end);
                self.labels[range.label.index()] = Some(empty.label);
                Statement::For(For {
                    unroll: range.unroll,
                    ..empty
                })
            }
            Statement::Loop { label, .. } => Statement::Loop {
                label: self.fresh_label(label),
                body: Block::new(),
            },
            Statement::Scope { label, .. } => Statement::Scope {
                label: self.fresh_label(label),
                body: Block::new(),
            },
            Statement::Break(label) => Statement::Break(renamed(&self.labels, label)),
            Statement::Continue(label) => Statement::Continue(renamed(&self.labels, label)),
            Statement::Matrix(ref matrix) => {
                let mut matrix = matrix.clone();
                for operand in matrix.operands_mut() {
                    *operand = self.value(*operand);
                }
                Statement::Matrix(matrix)
            }
            Statement::Reserve(_) | Statement::Barrier | Statement::Fence => statement.clone(),
            Statement::Check { .. } | Statement::Print { .. } => {
                unreachable!("schedules turn checks and prints into plain statements")
            }
        })
    }

    fn define(&mut self, value: Value) -> Value {
        let Definition { ty, mut operation } = self.old.values[value].clone();
        operation.for_each_operand(|operand| *operand = self.value(*operand));
        if let Operation::Get(variable) = &mut operation {
            *variable = renamed(&self.variables, *variable);
        }
        if self.rule.wants(self.old, value) {
            let original = Original {
                value,
                ty,
                operation,
            };
            return self.rule.replace(&mut self.builder, self.old, original);
        }
        let copy = (self.builder.kernel.values).push(Definition { ty, operation });
        self.builder.push(Statement::Let(copy));
        copy
    }
}
