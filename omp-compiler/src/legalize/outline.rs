//! Cuts a very long kernel into functions, since a driver's time grows faster than a function's
//! length.
//!
//! A function is a `Scope` that no jump leaves, so the kernel means what it did.

use std::collections::{BTreeSet, HashMap, HashSet};

use crate::ir::structure::{any, exits, is_loop, operands, outer_assignments, replace_jump};
use crate::ir::{
    Block, CompareOp, Constant, Definition, For, Kernel, Label, Memory, Operation, Scalar,
    Statement, Type, Value, Variable,
};

/// In statements.
#[derive(Clone, Copy)]
pub struct Lengths {
    /// A kernel or a loop that is no longer than this stays whole, as calls would slow it.
    pub whole: usize,
    pub function: usize,
}

impl Lengths {
    pub const USUAL: Self = Self {
        whole: 8000,
        function: 600,
    };
}

/// SPIR-V's limit.
const MAX_ARGUMENTS: usize = 255;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Name {
    Value(Value),
    Variable(Variable),
    Memory(Memory),
}

pub struct Function {
    /// All that it uses from outside. Variables go by reference.
    pub arguments: Vec<Name>,
    /// Those of the variables that it may change.
    pub assigned: BTreeSet<Variable>,
}

/// By the label of the scope that each is.
pub type Functions = HashMap<Label, Function>;

pub fn outline(kernel: &mut Kernel, lengths: Lengths) -> Functions {
    let mut body = std::mem::take(&mut kernel.body);
    let mut outliner = Outliner {
        kernel,
        lengths,
        functions: Functions::new(),
    };
    // Intel's CPU runtime miscompiles pointers to variables that live across a barrier. Such a
    // kernel is also often long only for being tiled, and then needs its variables in registers.
    let has_barrier = any(&body, |statement| matches!(statement, Statement::Barrier));
    if !has_barrier && outliner.length(&body) > lengths.whole {
        outliner.shorten(&mut body);
    }
    outliner.kernel.body = body;
    outliner.functions
}

struct Outliner<'a> {
    kernel: &'a mut Kernel,
    lengths: Lengths,
    functions: Functions,
}

/// What the statement itself brings into being.
fn introduces(statement: &Statement) -> Option<Name> {
    match *statement {
        Statement::Let(value) | Statement::For(For { index: value, .. }) => {
            Some(Name::Value(value))
        }
        Statement::Declare(variable) => Some(Name::Variable(variable)),
        Statement::Reserve(memory) => Some(Name::Memory(memory)),
        _ => None,
    }
}

impl Outliner<'_> {
    fn called(&self, statement: &Statement) -> Option<&Function> {
        match statement {
            Statement::Scope { label, .. } => self.functions.get(label),
            _ => None,
        }
    }

    /// Visits every statement that is not inside a function.
    fn visit(&self, block: &[Statement], visit: &mut impl FnMut(&Statement)) {
        for statement in block {
            visit(statement);
            if self.called(statement).is_none() {
                statement
                    .blocks()
                    .for_each(|inner| self.visit(inner, visit));
            }
        }
    }

    fn length(&self, block: &[Statement]) -> usize {
        let mut length = 0;
        self.visit(block, &mut |_| length += 1);
        length
    }

    /// What the statement itself uses.
    fn uses(&self, statement: &Statement) -> Vec<Name> {
        let kernel = &*self.kernel;
        let values = operands(kernel, statement).into_iter();
        let values = values.filter(|value| kernel.as_constant(*value).is_none());
        let mut names = Vec::from_iter(values.map(Name::Value));
        match *statement {
            Statement::Set(variable, _) => names.push(Name::Variable(variable)),
            Statement::Store { memory, .. } => names.push(Name::Memory(memory)),
            Statement::Let(value) => match *kernel.operation(value) {
                Operation::Get(variable) => names.push(Name::Variable(variable)),
                Operation::Load { memory, .. } | Operation::Atomic { memory, .. } => {
                    names.push(Name::Memory(memory));
                }
                _ => {}
            },
            Statement::Matrix(ref matrix) => {
                let memories = matrix.memories().into_iter();
                names.extend(memories.map(|(memory, _)| Name::Memory(memory)));
            }
            _ => names.extend(self.called(statement).iter().flat_map(|own| &own.arguments)),
        }
        names
    }

    fn outer_names(&self, block: &[Statement]) -> BTreeSet<Name> {
        let (mut inner, mut outer) = (HashSet::new(), BTreeSet::new());
        self.visit(block, &mut |statement| {
            let names = self.uses(statement).into_iter();
            outer.extend(names.filter(|name| !inner.contains(name)));
            inner.extend(introduces(statement));
        });
        outer
    }

    /// Drivers inline whatever involves a thread's group, and a jump ends its block.
    fn is_movable(&self, statement: &Statement) -> bool {
        let involves_group = |statement: &Statement| match statement {
            Statement::Fence | Statement::Matrix(_) => true,
            Statement::Let(value) => matches!(
                self.kernel.operation(*value),
                Operation::Builtin(_) | Operation::ShuffleXor { .. }
            ),
            _ => false,
        };
        !matches!(statement, Statement::Break(_) | Statement::Continue(_))
            && (self.called(statement).is_some()
                || !any(std::slice::from_ref(statement), involves_group))
    }

    /// Gives the length that is left.
    fn shorten(&mut self, block: &mut Block) -> usize {
        let mut length = block.len();
        for statement in block.iter_mut() {
            if is_loop(statement) {
                let inside: usize = statement.blocks().map(|body| self.length(body)).sum();
                if inside <= self.lengths.whole {
                    length += inside;
                    continue;
                }
            }
            for inner in statement.blocks_mut() {
                length += self.shorten(inner);
            }
        }
        while length > self.lengths.function {
            self.cut(block);
            let before = std::mem::replace(&mut length, self.length(block));
            if length > before / 2 {
                break;
            }
        }
        length
    }

    /// Makes a function of each long run of statements.
    fn cut(&mut self, block: &mut Block) {
        let mut last_uses = HashMap::new();
        for (position, statement) in block.iter().enumerate() {
            self.visit(std::slice::from_ref(statement), &mut |inner| {
                last_uses.extend(self.uses(inner).into_iter().map(|name| (name, position)));
            });
        }
        let (count, mut run, mut length) = (block.len(), Block::new(), 0);
        for (position, statement) in std::mem::take(block).into_iter().enumerate() {
            let mut fixed = None;
            if self.is_movable(&statement) {
                length += self.length(std::slice::from_ref(&statement));
                run.push(statement);
            } else {
                fixed = Some(statement);
            }
            if fixed.is_some() || length >= self.lengths.function || position + 1 == count {
                let end = position + usize::from(fixed.is_none());
                let outlives = |name: &Name| last_uses.get(name).is_some_and(|last| *last >= end);
                let results = Vec::from_iter(run.iter().filter_map(introduces).filter(outlives));
                if 2 * std::mem::take(&mut length) >= self.lengths.function
                    && self.outer_names(&run).len() + results.len() < MAX_ARGUMENTS
                {
                    self.call(std::mem::take(&mut run), &results, block);
                }
                block.append(&mut run);
                block.extend(fixed);
            }
        }
    }

    /// Appends `run` to `block` as a function. Later statements use its `results`.
    fn call(&mut self, mut run: Block, results: &[Name], block: &mut Block) {
        let label = self.kernel.labels.push(());
        block.extend(run.extract_if(.., |statement| {
            matches!(statement, Statement::Declare(_) | Statement::Reserve(_))
                && introduces(statement).is_some_and(|name| results.contains(&name))
        }));
        // Later statements keep each value's name, which then reads a variable.
        let (mut renamed, mut after) = (HashMap::new(), Block::new());
        for name in results {
            if let Name::Value(value) = *name {
                let definition = self.kernel.values[value].clone();
                let variable = self.declare(definition.ty, block);
                let inner = self.kernel.values.push(definition);
                self.kernel.values[value].operation = Operation::Get(variable);
                renamed.insert(value, inner);
                run.push(Statement::Set(variable, inner));
                after.push(Statement::Let(value));
            }
        }
        self.rename(&mut run, &renamed);
        let mut jumps = self.catch_jumps(&mut run, label, block);
        let function = Function {
            arguments: Vec::from_iter(self.outer_names(&run)),
            assigned: outer_assignments(&run),
        };
        self.functions.insert(label, function);
        block.push(Statement::Scope { label, body: run });
        block.append(&mut jumps);
        block.append(&mut after);
    }

    fn declare(&mut self, ty: Type, block: &mut Block) -> Variable {
        let variable = self.kernel.variables.push(ty);
        block.push(Statement::Declare(variable));
        variable
    }

    fn rename(&mut self, block: &mut Block, renamed: &HashMap<Value, Value>) {
        let rename = |value: &mut Value| *value = *renamed.get(value).unwrap_or(value);
        for statement in block {
            match statement {
                Statement::Let(value) => {
                    rename(value);
                    (self.kernel.values[*value].operation).for_each_operand(rename);
                }
                Statement::Set(_, value)
                | Statement::If {
                    condition: value, ..
                } => rename(value),
                Statement::Store { index, value, .. } => {
                    [index, value].into_iter().for_each(rename)
                }
                Statement::For(For { start, end, .. }) => [start, end].into_iter().for_each(rename),
                Statement::Scope { label, .. } if let Some(own) = self.functions.get_mut(label) => {
                    for argument in &mut own.arguments {
                        if let Name::Value(value) = argument {
                            rename(value);
                        }
                    }
                }
                _ => {}
            }
            for inner in statement.blocks_mut() {
                self.rename(inner, renamed);
            }
        }
    }

    /// Turns each jump out of `run` into a number and a break from the scope `label`. Gives the
    /// statements that then make the jump.
    fn catch_jumps(&mut self, run: &mut Block, label: Label, block: &mut Block) -> Block {
        let jumps = exits(run);
        if jumps.is_empty() {
            return jumps;
        }
        let exit = self.declare(Scalar::U32.into(), block);
        let taken = self.define(Scalar::U32, Operation::Get(exit));
        let mut after = vec![Statement::Let(taken)];
        for (jump, number) in jumps.into_iter().zip(1..) {
            let number = Operation::Constant(Constant::from_bits(Scalar::U32, number));
            let number = self.define(Scalar::U32, number);
            let leave = [Statement::Set(exit, number), Statement::Break(label)];
            replace_jump(run, &jump, &leave);
            let test = Operation::Compare(CompareOp::Eq, taken, number);
            let condition = self.define(Scalar::Bool, test);
            after.push(Statement::Let(condition));
            after.push(Statement::If {
                condition,
                then: vec![jump],
                otherwise: Block::new(),
            });
        }
        after
    }

    fn define(&mut self, scalar: Scalar, operation: Operation) -> Value {
        let ty = scalar.into();
        self.kernel.values.push(Definition { ty, operation })
    }
}
