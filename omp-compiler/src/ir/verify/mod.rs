//! Checks that a kernel is well formed, in time linear in its size.

mod function;
mod matrix;
mod operations;
#[cfg(test)]
mod tests;

use std::fmt;

use super::print::Line;
use super::{
    Block, For, FunctionId, Handle, Kernel, Label, Memory, Operation, Scalar, Space, Statement,
    Type, Value, Variable,
};

/// The first rule that a kernel breaks. It is always the fault of the pass that wrote the kernel.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct VerifyError {
    pub rule: &'static str,
    /// The statement that breaks it, as text IR.
    pub place: String,
}

impl fmt::Display for VerifyError {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "invalid IR at `{}`: {}", self.place, self.rule)
    }
}

impl std::error::Error for VerifyError {}

/// Checks types, visibility, labels, terminators and memory spaces.
///
/// A block may be copied to a place from which the original is not visible.
pub fn verify(kernel: &Kernel) -> Result<(), VerifyError> {
    verify_signature(kernel).map_err(|rule| VerifyError {
        rule,
        place: format!("kernel {}", kernel.name),
    })?;
    let mut verifier = Verifier {
        kernel,
        function: None,
        computed: vec![false; kernel.values.len()],
        declared: vec![false; kernel.variables.len()],
        reserved: vec![false; kernel.memories.len()],
        open: vec![None; kernel.labels.len()],
        shared_loops: 0,
    };
    verifier.block(&kernel.body)?;
    (kernel.functions.iter()).try_for_each(|(name, _)| verifier.function(name))
}

type Verdict<T = ()> = Result<T, &'static str>;

fn require(holds: bool, rule: &'static str) -> Verdict {
    if holds { Ok(()) } else { Err(rule) }
}

fn verify_signature(kernel: &Kernel) -> Verdict {
    let is_passable = |scalar: &Scalar| *scalar != Scalar::Bool && scalar.bits() <= 64;
    require(
        kernel.parameters.iter().all(is_passable),
        "a parameter can't be a bool or wider than 64 bits",
    )?;
    require(
        kernel.group_size.is_none_or(|size| !size.contains(&0))
            && kernel.groups_per_unit != Some(0),
        "groups can't be empty",
    )?;
    let mut memories = kernel.memories.iter();
    require(
        memories.all(|(_, info)| info.element != Some(Scalar::Bool)),
        "a bool is never in memory",
    )
}

fn verify_lanes(ty: Type) -> Verdict {
    require(
        matches!(ty.lanes, 1 | 2 | 4 | 8 | 16) && ty.bytes() <= 128,
        "a vector has 2, 4, 8 or 16 lanes, and at most 128 bytes",
    )
}

/// A loop or a scope that encloses the statement in hand.
#[derive(Clone, Copy)]
struct Open {
    is_loop: bool,
    index: Option<Type>,
    /// How many loops with a directive enclose it, and how many enclose its body.
    shared_outside: usize,
    shared_inside: usize,
}

struct Verifier<'a> {
    kernel: &'a Kernel,
    /// The one that the statement in hand is in.
    function: Option<FunctionId>,
    computed: Vec<bool>,
    declared: Vec<bool>,
    reserved: Vec<bool>,
    open: Vec<Option<Open>>,
    shared_loops: usize,
}

/// Makes a name visible.
fn introduce(visible: &mut [bool], name: impl Handle) -> Verdict {
    let entry = visible
        .get_mut(name.index())
        .ok_or("the name is not in the kernel's tables")?;
    require(
        !std::mem::replace(entry, true),
        "the name is already visible",
    )
}

impl Verifier<'_> {
    fn block(&mut self, block: &Block) -> Result<(), VerifyError> {
        for (position, statement) in block.iter().enumerate() {
            self.statement(statement, position + 1 == block.len())
                .map_err(|rule| VerifyError {
                    rule,
                    place: Line(self.kernel, statement).to_string(),
                })?;
            for inner in statement.blocks() {
                self.block(inner)?;
            }
            self.leave(statement);
        }
        for statement in block {
            match statement {
                Statement::Let(value) => self.computed[value.index()] = false,
                Statement::Declare(variable) => self.declared[variable.index()] = false,
                Statement::Reserve(memory) => self.reserved[memory.index()] = false,
                _ => {}
            }
        }
        Ok(())
    }

    /// Checks all but the blocks inside, and opens the statement's label.
    fn statement(&mut self, statement: &Statement, is_last: bool) -> Verdict {
        match statement {
            Statement::Let(value) => {
                self.definition(*value)?;
                introduce(&mut self.computed, *value)
            }
            Statement::Declare(variable) => {
                introduce(&mut self.declared, *variable)?;
                verify_lanes(self.kernel.variables[*variable])
            }
            Statement::Reserve(memory) => {
                introduce(&mut self.reserved, *memory)?;
                require(
                    matches!(self.kernel.memories[*memory].space, Space::Private { .. }),
                    "only private memory is reserved",
                )
            }
            Statement::Set(variable, value) => require(
                self.variable(*variable)? == self.operand(*value)?,
                "the value must have the variable's type",
            ),
            Statement::Store {
                memory,
                index,
                value,
                ..
            } => {
                let ty = self.operand(*value)?;
                self.writable(*memory, *index)?;
                self.holds(*memory, ty.scalar)
            }
            Statement::If { condition, .. } => self.condition(*condition),
            Statement::For(range) => self.range(range),
            Statement::Loop { label, .. } => self.enter(*label, true, None, false),
            Statement::Scope { label, .. } => self.enter(*label, false, None, false),
            Statement::Break(label) | Statement::Continue(label) => {
                require(is_last, "a jump must end its block")?;
                let open = self.enclosing(*label)?;
                let shared_at_target = match statement {
                    Statement::Break(_) => open.shared_outside,
                    _ if open.is_loop => open.shared_inside,
                    _ => return Err("only a loop can be continued"),
                };
                require(
                    shared_at_target == self.shared_loops,
                    "nothing breaks out of a loop with a directive",
                )
            }
            Statement::Check {
                condition,
                operands,
                ..
            } => self.condition(*condition).and(self.reported(operands)),
            Statement::Print { operands, .. } => self.reported(operands),
            Statement::Barrier | Statement::Fence => Ok(()),
            Statement::Call(call) => self.call(call),
            Statement::Matrix(matrix) => self.matrix(matrix),
        }
    }

    fn range(&mut self, range: &For) -> Verdict {
        let ty = self.operand(range.start)?;
        require(
            ty == self.operand(range.end)?
                && ty.lanes == 1
                && ty.scalar.is_integer()
                && ty.scalar.bits() <= 64,
            "the bounds must have one integer type of at most 64 bits",
        )?;
        for reduction in range.sharing.iter().flat_map(|sharing| &sharing.reductions) {
            self.variable(reduction.variable)?;
        }
        self.enter(range.label, true, Some(ty), range.sharing.is_some())?;
        self.operand(range.index)?;
        require(
            *self.kernel.operation(range.index) == Operation::LoopIndex(range.label),
            "the index must be this loop's",
        )
    }

    fn enter(&mut self, label: Label, is_loop: bool, index: Option<Type>, shared: bool) -> Verdict {
        let entry = self
            .open
            .get_mut(label.index())
            .ok_or("the label is not in the kernel's tables")?;
        let shared_outside = self.shared_loops;
        self.shared_loops += usize::from(shared);
        let outer = entry.replace(Open {
            is_loop,
            index,
            shared_outside,
            shared_inside: self.shared_loops,
        });
        require(outer.is_none(), "the label is already open")
    }

    fn leave(&mut self, statement: &Statement) {
        if let Statement::For(For { label, .. })
        | Statement::Loop { label, .. }
        | Statement::Scope { label, .. } = statement
            && let Some(open) = self.open[label.index()].take()
        {
            self.shared_loops = open.shared_outside;
        }
    }

    fn enclosing(&self, label: Label) -> Verdict<Open> {
        let open = self.open.get(label.index()).copied().flatten();
        open.ok_or("the label must enclose its use")
    }

    /// The type of a value that must be visible here.
    fn operand(&self, value: Value) -> Verdict<Type> {
        let computed = self
            .computed
            .get(value.index())
            .ok_or("an operand is not in the kernel's tables")?;
        let ty = self.kernel.type_of(value);
        let expected = match *self.kernel.operation(value) {
            Operation::Constant(constant) => Some(constant.scalar().into()),
            Operation::Parameter(position) => {
                require(
                    self.function.is_none(),
                    "a function doesn't see the kernel's parameters",
                )?;
                let scalar = self.kernel.parameters.get(position);
                scalar.copied().map(Type::from)
            }
            Operation::LoopIndex(label) => self.enclosing(label)?.index,
            _ => return require(*computed, "an operand is not visible here").map(|()| ty),
        };
        require(
            expected == Some(ty),
            "a constant, parameter or loop index has the wrong type",
        )?;
        Ok(ty)
    }

    fn variable(&self, variable: Variable) -> Verdict<Type> {
        require(
            self.declared.get(variable.index()) == Some(&true),
            "the variable is not declared here",
        )?;
        Ok(self.kernel.variables[variable])
    }

    fn condition(&self, value: Value) -> Verdict {
        require(
            self.operand(value)? == Scalar::Bool.into(),
            "a condition must be one bool",
        )
    }

    fn reported(&self, operands: &[Value]) -> Verdict {
        operands.iter().try_for_each(|operand| {
            require(
                self.operand(*operand)?.lanes == 1,
                "only scalars are reported",
            )
        })
    }

    fn memory(&self, memory: Memory) -> Verdict<Space> {
        let reserved = self
            .reserved
            .get(memory.index())
            .ok_or("the memory is not in the kernel's tables")?;
        let space = self.kernel.memories[memory].space;
        require(
            *reserved || !matches!(space, Space::Private { .. }),
            "the private memory is not reserved here",
        )?;
        require(
            *reserved || self.function.is_none(),
            "the function doesn't list the memory",
        )?;
        Ok(space)
    }

    fn readable(&self, memory: Memory, index: Value) -> Verdict<Space> {
        let space = self.memory(memory)?;
        let index = self.operand(index)?;
        require(
            index.lanes == 1 && index.scalar.is_integer(),
            "an index must be one integer",
        )?;
        Ok(space)
    }

    fn writable(&self, memory: Memory, index: Value) -> Verdict {
        require(
            self.readable(memory, index)? != Space::Global { writable: false },
            "the memory is read-only",
        )
    }

    fn holds(&self, memory: Memory, scalar: Scalar) -> Verdict {
        require(scalar != Scalar::Bool, "a bool is never in memory")?;
        let element = self.kernel.memories[memory].element;
        require(
            element.is_none_or(|element| element == scalar),
            "the access must have the memory's element type",
        )
    }
}
