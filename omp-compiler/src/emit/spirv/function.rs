//! Functions and their calls. Results come back through pointers to the caller's variables.

use rspirv::spirv::{FunctionControl, StorageClass};

use super::declarations::Declared;
use super::{IN_ORDER, Writer};
use crate::ir::{Call, Function, FunctionId, Handle, Statement};

impl Writer<'_> {
    pub(super) fn call_function(&mut self, call: &Call) {
        let memories = self.job.kernel.functions[call.function].memories.iter();
        let mut arguments = Vec::from_iter(call.arguments.iter().map(|own| self.operand(*own)));
        arguments.extend(call.results.iter().map(|own| self.variables[own.index()]));
        arguments.extend(memories.map(|own| self.memories[own.index()]));
        let (void, id) = (
            self.module.type_void(),
            self.functions[call.function.index()],
        );
        (self.module.function_call(void, None, id, arguments)).expect(IN_ORDER);
    }

    pub(super) fn define_function(&mut self, name: FunctionId, function: &Function) {
        let (id, type_of) = (self.functions[name.index()], &self.job.kernel.variables);
        let parameters = function.parameters.iter();
        let mut types = Vec::from_iter(parameters.map(|own| self.type_id(type_of[*own])));
        let results = function.results.iter();
        types.extend(results.map(|own| self.pointer_to(StorageClass::Function, type_of[*own])));
        types.extend(
            function
                .memories
                .iter()
                .map(|own| self.memory_pointer(*own)),
        );
        let ids = self.begin_function(id, FunctionControl::DONT_INLINE, types);
        let (arguments, rest) = ids.split_at(function.parameters.len());
        let (results, memories) = rest.split_at(function.results.len());
        for (memory, id) in function.memories.iter().zip(memories) {
            self.memories[memory.index()] = *id;
        }
        (self.declared).retain(|what, _| !matches!(what, Declared::HalfBuffer(_)));
        self.body(|this| {
            for (parameter, argument) in function.parameters.iter().zip(arguments) {
                this.variables[parameter.index()] = this.variable(type_of[*parameter]);
                this.assign(this.variables[parameter.index()], *argument);
            }
            (function.zeroed()).for_each(|result| this.plain(&Statement::Declare(result)));
            this.statements(&function.body);
            for (result, outer) in function.results.iter().zip(results) {
                if this.is_reachable() {
                    let own = this.variables[result.index()];
                    let value = this.read_variable(type_of[*result], own, false);
                    this.assign(*outer, value);
                }
            }
        });
    }
}
