//! Turns runs of statements into one function and its calls.

use std::collections::HashSet;

use super::{Name, Outliner, introduced};
use crate::ir::cloner::Names;
use crate::ir::structure::{exits, outer_assignments, rename_operands, replace_jump, walk};
use crate::ir::walk::walk_mut;
use crate::ir::{
    Block, Call, CompareOp, Constant, Definition, Function, FunctionId, Memory, Operation, Scalar,
    Statement, Type, Value, Variable,
};

/// SPIR-V's limit, less one for the jump that the function asks for.
const MAX_ARGUMENTS: usize = 254;

/// The names of each statement of a run in turn.
struct Mentions {
    names: Vec<Name>,
    /// For each, whether code outside the run has it too.
    is_wanted: Vec<bool>,
}

/// What crosses the edge of a run.
#[derive(Default)]
struct Interface {
    /// Values and variables, as positions in [`Mentions::names`].
    inputs: Vec<usize>,
    outputs: Vec<usize>,
    memories: Vec<Memory>,
    /// Those of the memories that the run reserves for later statements.
    reserved: Vec<Memory>,
}

impl Outliner<'_> {
    /// Replaces each run with a call of one new function, unless that needs over `most` arguments
    /// and results.
    ///
    /// The runs must differ only by a renaming, which may change constants but no outer memory.
    pub(super) fn extract(&mut self, runs: &mut [Block], most: usize) {
        let mentions = Vec::from_iter(runs.iter().map(|run| self.mentions_in(run)));
        let Some(interface) = self.interface(&runs[0], &mentions, most.min(MAX_ARGUMENTS)) else {
            return;
        };
        let jumps = Vec::from_iter(runs.iter().map(|run| exits(run)));
        let function = self.function(std::mem::take(&mut runs[0]), &mentions[0].names, &interface);
        let function = self.kernel.functions.push(function);
        for ((run, mentions), jumps) in runs.iter_mut().zip(&mentions).zip(jumps) {
            *run = self.call(function, mentions, &interface, jumps);
            self.count(&mentions.names, -1);
            self.count(&self.mentioned(run), 1);
        }
    }

    fn mentions_in(&mut self, run: &Block) -> Mentions {
        let names = self.mentioned(run);
        self.count(&names, -1);
        let is_wanted = names.iter().map(|name| self.mentions[name] > 0).collect();
        self.count(&names, 1);
        Mentions { names, is_wanted }
    }

    fn interface(&self, first: &Block, runs: &[Mentions], most: usize) -> Option<Interface> {
        let (mut inner, mut nested, mut seen) = (HashSet::new(), HashSet::new(), HashSet::new());
        for statement in first {
            inner.extend(introduced(statement));
            for block in statement.blocks() {
                walk(block, |statement| nested.extend(introduced(statement)));
            }
        }
        let (assigned, mut interface) = (outer_assignments(first), Interface::default());
        for (at, &name) in (runs[0].names.iter().enumerate()).filter(|own| seen.insert(own.1)) {
            let mut all = runs.iter();
            match name {
                Name::Label(_) => {}
                _ if nested.contains(&name) && !inner.contains(&name) => {}
                _ if inner.contains(&name) && !all.any(|run| run.is_wanted[at]) => {}
                // The caller would have to reserve it, and a function names just one.
                Name::Memory(_) if inner.contains(&name) && runs.len() > 1 => return None,
                // Copies of a block share their arrays, and none may be reserved inside itself.
                Name::Memory(_) if nested.contains(&name) => return None,
                Name::Memory(memory) => {
                    interface.memories.push(memory);
                    (interface.reserved).extend(inner.contains(&name).then_some(memory));
                }
                _ if inner.contains(&name) => interface.outputs.push(at),
                Name::Value(value)
                    if self.kernel.as_constant(value).is_some()
                        && all.all(|run| run.names[at] == name) => {}
                Name::Value(_) => interface.inputs.push(at),
                Name::Variable(variable) => {
                    interface.inputs.push(at);
                    (interface.outputs).extend(assigned.contains(&variable).then_some(at));
                }
            }
        }
        let size = interface.inputs.len() + interface.outputs.len() + interface.memories.len();
        (size <= most).then_some(interface)
    }

    /// Statements keep the names of their values and labels, so that `volatile` holds.
    fn function(&mut self, mut run: Block, names: &[Name], interface: &Interface) -> Function {
        let (mut function, mut own) = (Function::default(), Names::default());
        for &at in &interface.inputs {
            let parameter = self.variable_for(names[at]);
            function.parameters.push(parameter);
            match names[at] {
                Name::Value(outer) => {
                    _ = (own.values).insert(outer, self.read(parameter, &mut function.body));
                }
                Name::Variable(outer) => _ = own.variables.insert(outer, parameter),
                _ => unreachable!("an input is a value or a variable"),
            }
        }
        for &at in &interface.outputs {
            function.results.push(match names[at] {
                Name::Variable(outer) => match own.variables.get(outer) {
                    Some(parameter) => parameter,
                    None => own.variables.insert(outer, self.variable_for(names[at])),
                },
                // The caller keeps the value's name, for the statements that follow.
                Name::Value(outer) => {
                    let inner = self.kernel.values.push(self.kernel.values[outer].clone());
                    if self.volatile.reads.contains(&outer) {
                        self.volatile.reads.insert(inner);
                    }
                    own.values.insert(outer, inner);
                    let result = self.variable_for(names[at]);
                    run.push(Statement::Set(result, inner));
                    result
                }
                _ => unreachable!("an output is a value or a variable"),
            });
        }
        function.memories.clone_from(&interface.memories);
        run.retain(|statement| match statement {
            Statement::Declare(variable) => own.variables.get(*variable).is_none(),
            Statement::Reserve(memory) => !function.memories.contains(memory),
            _ => true,
        });
        walk_mut(&mut run, &mut |statement| self.rename(statement, &own));
        self.catch_jumps(run, &mut function);
        function
    }

    fn rename(&mut self, statement: &mut Statement, own: &Names) {
        let rename = |variable: &mut Variable| *variable = own.variables.of(*variable);
        match statement {
            Statement::Let(value) => {
                *value = own.values.of(*value);
                if let Operation::Get(variable) = &mut self.kernel.values[*value].operation {
                    rename(variable);
                }
            }
            Statement::Set(variable, _) => rename(variable),
            Statement::Call(call) => call.results.iter_mut().for_each(rename),
            _ => {}
        }
        rename_operands(self.kernel, statement, |value| own.values.of(value));
    }

    /// Ends `function` with `run`. Where a jump leaves that, one more result says which, from 1.
    fn catch_jumps(&mut self, mut run: Block, function: &mut Function) {
        let jumps = exits(&run);
        if jumps.is_empty() {
            return function.body.append(&mut run);
        }
        let label = self.kernel.labels.push(());
        let exit = self.kernel.variables.push(Scalar::U32.into());
        for (jump, number) in jumps.iter().zip(1..) {
            let leave = [
                Statement::Set(exit, self.number(number)),
                Statement::Break(label),
            ];
            replace_jump(&mut run, jump, &leave);
        }
        function.results.push(exit);
        function.body.push(Statement::Scope { label, body: run });
    }

    /// What stands for a run, which these jumps leave.
    fn call(
        &mut self,
        function: FunctionId,
        run: &Mentions,
        interface: &Interface,
        jumps: Block,
    ) -> Block {
        let (names, mut arguments, mut results) = (&run.names, Vec::new(), Vec::new());
        let (mut block, mut after) = (Block::new(), Block::new());
        for &at in &interface.inputs {
            arguments.push(match names[at] {
                Name::Value(value) => value,
                Name::Variable(variable) => self.read(variable, &mut block),
                _ => unreachable!("an input is a value or a variable"),
            });
        }
        for &at in &interface.outputs {
            let result = match names[at] {
                Name::Variable(variable) => variable,
                name => self.variable_for(name),
            };
            results.push(result);
            if !interface.inputs.contains(&at) {
                block.push(Statement::Declare(result));
            }
            if let Name::Value(value) = names[at]
                && run.is_wanted[at]
            {
                self.kernel.values[value].operation = Operation::Get(result);
                self.volatile.reads.remove(&value);
                after.push(Statement::Let(value));
            }
        }
        let reserved = interface.reserved.iter();
        block.extend(reserved.copied().map(Statement::Reserve));
        let exit = (!jumps.is_empty()).then(|| self.kernel.variables.push(Scalar::U32.into()));
        block.extend(exit.map(Statement::Declare));
        results.extend(exit);
        block.push(Statement::Call(Call {
            function,
            arguments,
            results,
        }));
        let taken = exit.map(|exit| self.read(exit, &mut block));
        for ((jump, number), taken) in jumps.into_iter().zip(1..).zip(taken.into_iter().cycle()) {
            let test = Operation::Compare(CompareOp::Eq, taken, self.number(number));
            let condition = self.define(Scalar::Bool.into(), test);
            block.push(Statement::Let(condition));
            block.push(Statement::If {
                condition,
                then: vec![jump],
                otherwise: Block::new(),
            });
        }
        block.append(&mut after);
        block
    }

    fn variable_for(&mut self, name: Name) -> Variable {
        let ty = self.type_of(name).expect("it is a value or a variable");
        self.kernel.variables.push(ty)
    }

    pub(super) fn type_of(&self, name: Name) -> Option<Type> {
        match name {
            Name::Value(value) => Some(self.kernel.type_of(value)),
            Name::Variable(variable) => Some(self.kernel.variables[variable]),
            Name::Memory(_) | Name::Label(_) => None,
        }
    }

    fn read(&mut self, variable: Variable, block: &mut Block) -> Value {
        let value = self.define(self.kernel.variables[variable], Operation::Get(variable));
        block.push(Statement::Let(value));
        value
    }

    fn number(&mut self, number: u128) -> Value {
        let constant = Constant::from_bits(Scalar::U32, number);
        self.define(Scalar::U32.into(), Operation::Constant(constant))
    }

    fn define(&mut self, ty: Type, operation: Operation) -> Value {
        self.kernel.values.push(Definition { ty, operation })
    }
}
