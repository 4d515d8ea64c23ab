//! The rules of functions and their calls.

use super::{Verdict, Verifier, VerifyError, introduce, require};
use crate::ir::{Call, FunctionId, Handle, Variable};

impl Verifier<'_> {
    pub(super) fn function(&mut self, name: FunctionId) -> Result<(), VerifyError> {
        let function = &self.kernel.functions[name];
        let variables = || function.parameters.iter().copied().chain(function.zeroed());
        let mut memories = function.memories.iter();
        (variables().try_for_each(|variable| introduce(&mut self.declared, variable)))
            .and_then(|()| memories.try_for_each(|memory| introduce(&mut self.reserved, *memory)))
            .map_err(|rule| VerifyError {
                rule,
                place: format!("fn {name}"),
            })?;
        self.function = Some(name);
        self.block(&function.body)?;
        variables().for_each(|variable| self.declared[variable.index()] = false);
        (function.memories.iter()).for_each(|memory| self.reserved[memory.index()] = false);
        Ok(())
    }

    pub(super) fn call(&self, call: &Call) -> Verdict {
        let earlier = (self.function).map_or(self.kernel.functions.len(), Handle::index);
        require(
            call.function.index() < earlier,
            "only an earlier function can be called",
        )?;
        let function = &self.kernel.functions[call.function];
        let types = |variables: &[Variable]| {
            Verdict::<Vec<_>>::from_iter(variables.iter().map(|variable| {
                let is_own = self.declared.get(variable.index()) == Some(&false);
                require(is_own, "a function's variables must be its own")?;
                Ok(self.kernel.variables[*variable])
            }))
        };
        let arguments = call.arguments.iter().map(|value| self.operand(*value));
        let results = call.results.iter().map(|variable| self.variable(*variable));
        require(
            Verdict::<Vec<_>>::from_iter(arguments)? == types(&function.parameters)?
                && Verdict::<Vec<_>>::from_iter(results)? == types(&function.results)?,
            "arguments and results must have the function's types",
        )?;
        (function.memories.iter()).try_for_each(|memory| self.memory(*memory).map(drop))
    }
}
