//! The functions that a long kernel is cut into.

use std::mem::replace;

use super::Writer;
use crate::ir::{Block, Label, Space};
use crate::legalize::{Function, Name};

impl Writer<'_> {
    /// Defines the function, and calls it here.
    pub(super) fn call(&mut self, label: Label, function: &Function, body: &Block) {
        let Self { job, dialect, .. } = *self;
        let caller = (
            std::mem::take(&mut self.lines),
            replace(&mut self.depth, 1),
            self.innermost_loop.take(),
        );
        let (mut parameters, mut arguments) = (Vec::new(), Vec::new());
        for name in &function.arguments {
            let (parameter, argument) = match *name {
                Name::Value(value) => {
                    let (ty, name) = (self.name_of(job.kernel.type_of(value)), self.operand(value));
                    (format!("{ty} {name}"), name)
                }
                Name::Variable(variable) => {
                    let ty = self.name_of(job.kernel.variables[variable]);
                    let space = dialect.address_space(Space::Private { bytes: 0 });
                    self.line(format!("{ty} {variable} = *outer_{variable};"));
                    let parameter = format!("{space}{ty}* outer_{variable}");
                    (parameter, format!("&{variable}"))
                }
                Name::Memory(memory) => (self.memory_parameter(memory), memory.to_string()),
            };
            // Two values can be one parameter of the kernel.
            if !parameters.contains(&parameter) {
                parameters.push(parameter);
                arguments.push(argument);
            }
        }
        self.scope(label, body);
        for variable in &function.assigned {
            self.line(format!("*outer_{variable} = {variable};"));
        }
        let (head, parameters) = (dialect.function_head(), parameters.join(", "));
        let body = self.lines.concat();
        self.functions += &format!("\n{head} void part_{label}({parameters})\n{{\n{body}}}\n");
        (self.lines, self.depth, self.innermost_loop) = caller;
        self.line(format!("part_{label}({});", arguments.join(", ")));
    }
}
