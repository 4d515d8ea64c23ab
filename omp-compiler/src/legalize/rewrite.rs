//! Copies a kernel while a [`Rule`] replaces some of its operations.

use crate::ir::cloner::{Cloner, Names};
use crate::ir::{
    Builder, Constant, Definition, Kernel, Memory, Operation, Statement, Type, Value, Variable,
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
        names: Names::default(),
    };
    let mut builder = Builder::new(Kernel {
        name: old.name.clone(),
        fp_model: old.fp_model,
        parameters: old.parameters.clone(),
        memories: old.memories.clone(),
        group_size: old.group_size,
        groups_per_unit: old.groups_per_unit,
        is_cooperative: old.is_cooperative,
        polled: old.polled,
        ..Kernel::default()
    });
    rewriter.statements(&mut builder, &old.body);
    builder.finish()
}

/// Copies to a kernel with tables of its own, but for the memories.
struct Rewriter<'a> {
    old: &'a Kernel,
    rule: &'a dyn Rule,
    names: Names,
}

impl Cloner for Rewriter<'_> {
    fn names(&mut self) -> &mut Names {
        &mut self.names
    }

    fn operand(&mut self, builder: &mut Builder, value: Value) -> Value {
        let Definition { ty, ref operation } = self.old.values[value];
        match *operation {
            Operation::Constant(constant) => self.rule.constant(builder, constant),
            Operation::Parameter(_) => builder.compute(ty, operation.clone()),
            Operation::LoopIndex(label) => {
                builder.compute(ty, Operation::LoopIndex(self.names.labels.of(label)))
            }
            _ => (self.names.values.get(value)).expect("a value is computed before it is used"),
        }
    }

    fn define(&mut self, builder: &mut Builder, value: Value) -> Value {
        let Definition { ty, operation } = self.old.values[value].clone();
        let operation = self.renamed(builder, operation);
        if self.rule.wants(self.old, value) {
            let original = Original {
                value,
                ty,
                operation,
            };
            return self.rule.replace(builder, self.old, original);
        }
        let copy = builder.kernel.values.push(Definition { ty, operation });
        builder.push(Statement::Let(copy));
        copy
    }

    fn variable_type(&self, _: &Builder, variable: Variable) -> Type {
        self.rule.variable_type(self.old.variables[variable])
    }

    fn statement(&mut self, builder: &mut Builder, statement: &Statement) -> bool {
        match *statement {
            Statement::Store {
                memory,
                index,
                value,
                aligned,
                ..
            } => {
                let place = Place {
                    memory,
                    index: self.operand(builder, index),
                    aligned,
                };
                let (ty, value) = (self.old.type_of(value), self.operand(builder, value));
                self.rule.store(builder, place, value, ty);
            }
            Statement::Reserve(_) => builder.push(statement.clone()),
            _ => return self.same_statement(builder, statement),
        }
        true
    }
}
