//! The functions that a long kernel is cut into.

use rspirv::spirv::{FunctionControl, StorageClass, Word};

use super::declarations::Declared;
use super::{IN_ORDER, Writer};
use crate::ir::{Block, Handle, Label, Operation};
use crate::legalize::Name;

/// A function that has been called. It is written once its caller is complete.
pub struct Called<'a> {
    id: Word,
    label: Label,
    body: &'a Block,
}

impl<'a> Writer<'a> {
    fn id_of(&mut self, name: Name) -> &mut Word {
        match name {
            Name::Value(value) => match *self.job.kernel.operation(value) {
                Operation::Parameter(position) => &mut self.parameters[position],
                _ => &mut self.values[value.index()],
            },
            Name::Variable(variable) => &mut self.variables[variable.index()],
            Name::Memory(memory) => &mut self.memories[memory.index()],
        }
    }

    fn type_of_argument(&mut self, name: Name) -> Word {
        let kernel = self.job.kernel;
        match name {
            Name::Value(value) => self.type_id(kernel.type_of(value)),
            Name::Variable(variable) => {
                self.pointer_to(StorageClass::Function, kernel.variables[variable])
            }
            Name::Memory(memory) => self.memory_pointer(memory),
        }
    }

    pub(super) fn call_function(&mut self, label: Label, body: &'a Block) {
        let names = self.job.functions[&label].arguments.iter();
        let arguments = Vec::from_iter(names.map(|name| *self.id_of(*name)));
        let (void, id) = (self.module.type_void(), self.module.id());
        (self.module.function_call(void, None, id, arguments)).expect(IN_ORDER);
        self.called.push(Called { id, label, body });
    }

    pub(super) fn define_function(&mut self, Called { id, label, body }: Called<'a>) {
        let (kernel, function) = (self.job.kernel, &self.job.functions[&label]);
        let names = &function.arguments;
        let types = names.iter().map(|name| self.type_of_argument(*name));
        let types = types.collect();
        let parameters = self.begin_function(id, FunctionControl::DONT_INLINE, types);
        (self.declared).retain(|what, _| !matches!(what, Declared::HalfBuffer(_)));
        self.body(|this| {
            // A driver keeps a function's own variables in registers.
            let mut assigned = Vec::new();
            for (name, parameter) in names.iter().zip(parameters) {
                *this.id_of(*name) = match *name {
                    Name::Variable(variable) => {
                        let ty = kernel.variables[variable];
                        let own = this.variable(ty);
                        this.copy(ty, parameter, own);
                        if function.assigned.contains(&variable) {
                            assigned.push((ty, own, parameter));
                        }
                        own
                    }
                    _ => parameter,
                };
            }
            this.scope(label, body);
            if this.is_reachable() {
                for (ty, own, parameter) in assigned {
                    this.copy(ty, own, parameter);
                }
            }
        });
    }
}
