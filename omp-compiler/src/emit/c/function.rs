//! Functions and their calls. Results come back in a struct, which a driver keeps in registers.

use super::Writer;
use crate::ir::{Call, Function, FunctionId, Statement, Variable};

/// `f32` and its kin are types.
fn identifier(name: FunctionId) -> String {
    format!("part_{name}")
}

impl Writer<'_> {
    /// Gives the function's definition.
    pub(super) fn function(&mut self, name: FunctionId, function: &Function) -> String {
        let (name, head) = (identifier(name), self.dialect.function_head());
        let typed =
            |own: &Variable| format!("{} {own}", self.name_of(self.job.kernel.variables[*own]));
        let memories = function
            .memories
            .iter()
            .map(|own| self.memory_parameter(*own));
        let parameters = Vec::from_iter(function.parameters.iter().map(typed).chain(memories));
        let fields = String::from_iter(function.results.iter().map(|own| typed(own) + "; "));
        (function.zeroed()).for_each(|result| self.plain(&Statement::Declare(result)));
        self.statements(&function.body);
        let (mut result, mut declaration) = ("void".to_owned(), String::new());
        if !function.results.is_empty() {
            result = format!("struct {name}_results");
            declaration = format!("{result} {{ {fields}}};\n");
            let values = Vec::from_iter(function.results.iter().map(Variable::to_string));
            self.line(format!("{result} results = {{{}}};", values.join(", ")));
            self.line("return results;");
        }
        let (parameters, body) = (
            parameters.join(", "),
            std::mem::take(&mut self.lines).concat(),
        );
        format!("\n{declaration}{head} {result} {name}({parameters})\n{{\n{body}}}\n")
    }

    pub(super) fn call(&mut self, call: &Call) {
        let (name, function) = (
            identifier(call.function),
            &self.job.kernel.functions[call.function],
        );
        let values = call.arguments.iter().map(|value| self.operand(*value));
        let memories = function.memories.iter().map(ToString::to_string);
        let invocation = format!(
            "{name}({});",
            Vec::from_iter(values.chain(memories)).join(", ")
        );
        let pairs = call.results.iter().zip(&function.results);
        let copies =
            String::from_iter(pairs.map(|(outer, inner)| format!(" {outer} = got.{inner};")));
        self.line(match copies.is_empty() {
            true => invocation,
            false => format!("{{ struct {name}_results got = {invocation}{copies} }}"),
        });
    }
}
